"""Whether a controller is running, as far as its Lease tells."""

from datetime import datetime

from controller.api.times import format_duration
from controller.cli.installation import system_namespace
from controller.kube.client import Client
from controller.kube.errors import KubeError
from controller.kube.leader import LEASE
from controller.kube.objects import Key

_LEASE_NAME = "tidegate-controller"
_GRACE_SECONDS = 15  # for a hand-over, and for this machine's clock being a little ahead


async def controller_warning(client: Client, now: float) -> str:
    """Empty if the Lease is fresh, absent, or not ours to read."""
    try:
        spec = (await client.get(LEASE, Key(system_namespace(), _LEASE_NAME))).spec
    except KubeError:
        return ""
    silent = now - datetime.fromisoformat(spec.renew_time).timestamp() if spec.renew_time else 0
    if silent < spec.lease_duration_seconds + _GRACE_SECONDS:
        return ""
    return (
        f"No controller has run for {format_duration(silent)}. Counts are current, but no step "
        "is taken and no deadline is enforced."
    )
