"""The PersistentVolumeClaims of a LeaderWorkerSet's pods, kept as a StatefulSet keeps them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from controller.api.core.pod import Pod
from controller.api.core.volume_claim import VolumeClaim
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import LEADER_WORKER_SET, LeaderWorkerSet
from controller.kube.objects import Json
from controller.planning.leaderworkerset.member import claim_name


@dataclass(slots=True)
class ClaimWrites:
    creates: list[Json] = field(default_factory=list)
    owners: list[tuple[VolumeClaim, list[Json]]] = field(default_factory=list)
    deletes: list[VolumeClaim] = field(default_factory=list)


def plan_claims(
    written: LeaderWorkerSet, pods: Collection[Pod], claims: Collection[VolumeClaim]
) -> ClaimWrites:
    """`pods` includes the terminating ones. `claims` are those with its name label."""
    metadata, spec = written.metadata, written.spec
    policy = spec.leader_worker_template.persistent_volume_claim_retention_policy
    reference = LEADER_WORKER_SET.owner_reference(metadata) | {"controller": False}
    owners = [reference] if policy.when_deleted == "Delete" else []
    writes, existing, mounted = ClaimWrites(), {each.metadata.name for each in claims}, set()
    for pod in pods:
        shared = identity.identity_in(pod.metadata.annotations)
        for template in shared.volume_claim_templates if shared else ():
            mounted.add(name := claim_name(template["metadata"]["name"], pod.metadata.name))
            if name not in existing and not pod.metadata.terminating:
                own = {"name": name, "namespace": metadata.namespace, "ownerReferences": owners}
                keys = template["metadata"].get("labels", {}) | {identity.NAME: metadata.name}
                writes.creates.append(
                    template | {"metadata": template["metadata"] | own | {"labels": keys}}
                )
    for claim in claims:
        name, references = claim.metadata.name, claim.metadata.owner_references
        group = _group_of(name, written)
        if claim.metadata.terminating or (group is None and name not in mounted):
            continue
        others = [each for each in references if each.uid != metadata.uid]
        if policy.when_scaled == "Delete" and name not in mounted and (group or 0) >= spec.replicas:
            writes.deletes.append(claim)
        elif len(references) - len(others) != len(owners):
            writes.owners.append((claim, [*msgspec.to_builtins(others), *owners]))
    return writes


def _group_of(claim: str, written: LeaderWorkerSet) -> int | None:
    """None if none of the spec's templates gives such a name, as a label alone proves nothing."""
    for template in written.spec.leader_worker_template.volume_claim_templates:
        stem = re.escape(claim_name(template.metadata.name, written.metadata.name))
        if found := re.fullmatch(rf"{stem}-(\d+)(-\d+)?", claim):
            return int(found[1])
    return None
