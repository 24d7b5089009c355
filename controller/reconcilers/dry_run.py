"""Asks the API server whether it would take a pod."""

from controller.api.core.pod import POD
from controller.kube.client import Client
from controller.kube.errors import Denied
from controller.planning.workload.trial import TrialPod


async def try_pod(client: Client, pod: TrialPod) -> None:
    """Raises Denied only if the real pod would be: a policy may want what we add to its spec."""
    try:
        await client.create(POD, pod.as_written, dry_run=True, strict=True)
    except Denied:
        await client.create(POD, pod.as_made, dry_run=True, strict=True)
