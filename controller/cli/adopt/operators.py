"""Whether the other operator is out of the way."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from controller.api.core.builtin import CUSTOM_RESOURCE_DEFINITION
from controller.api.crds import is_served
from controller.api.grove import podcliqueset
from controller.api.lws import leaderworkerset
from controller.api.schema import Crd
from controller.kube.client import Client, decode_bare, untyped
from controller.kube.errors import NotFound
from controller.kube.objects import Key, Resource

_ADMISSION = "admissionregistration.k8s.io/v1"
_WEBHOOKS = [
    untyped(Resource(_ADMISSION, kind, f"{kind.lower()}s", decode_bare, namespaced=False))
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
]
_LEASE = untyped(Resource("coordination.k8s.io/v1", "Lease", "leases", decode_bare))


@dataclass(frozen=True)
class Operator:
    name: str
    crd: Crd  # ours, of the kind that users write
    short_name: str
    lease: str
    webhooks: str  # a pattern of their names
    manifests: str


GROVE = Operator(
    "Grove",
    podcliqueset.CRD,
    "pcs",
    "grove-operator-leader-election",
    r".+\.webhooks\.grove\.io",
    "manifests",
)
LEADER_WORKER_SET = Operator(
    "LeaderWorkerSet",
    leaderworkerset.CRD,
    "lws",
    "b8b2488c.x-k8s.io",
    r"[mv]leaderworkerset\.kb\.io",
    "manifests/leaderworkerset",
)


async def steps_left(client: Client, operator: Operator, now: float) -> AsyncIterator[str]:
    """What must be done to the cluster before any of this operator's workloads is adopted."""
    for lease in await client.list(_LEASE, fields=f"metadata.name={operator.lease}"):
        spec = lease.body.get("spec", {})
        if spec.get("holderIdentity") and (renewed := spec.get("renewTime")):
            lasts = spec.get("leaseDurationSeconds", 0)
            if datetime.fromisoformat(renewed).timestamp() + lasts > now:
                yield f"Stop {operator.name}'s operator. It holds the Lease {lease.metadata.key}."
    for resource in _WEBHOOKS:
        for each in await client.list(resource):
            names = (hook["name"] for hook in each.body.get("webhooks", ()))
            if any(re.fullmatch(operator.webhooks, name) for name in names):
                yield f"Delete {operator.name}'s {resource.kind} {each.metadata.name}."
    if not await _is_ours(client, operator.crd):
        command = f"kubectl apply --server-side --force-conflicts -k {operator.manifests}"
        yield f"Replace {operator.name}'s CRDs: `{command}`."


async def _is_ours(client: Client, crd: Crd) -> bool:
    try:
        definition = await client.get(untyped(CUSTOM_RESOURCE_DEFINITION), Key("", crd.name))
    except NotFound:
        return False
    if crd.optional_in:
        return is_served(definition.metadata)
    # Only ours has a place in status for the rollout.
    schema = definition.body["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return "rollout" in schema.get("properties", {}).get("status", {}).get("properties", ())
