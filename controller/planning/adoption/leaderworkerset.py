"""What LeaderWorkerSet's operator leaves: a StatefulSet of leaders, and one for each's workers."""

from collections.abc import Mapping
from functools import cache

import msgspec
from msgspec.structs import replace

from controller.api.core.builtin import CONTROLLER_REVISION, SERVICE
from controller.api.core.pod import POD
from controller.api.grove.podclique import POD_CLIQUE, PodClique
from controller.api.grove.revision import PodTemplate, Revision
from controller.api.grove.scalinggroup import SCALING_GROUP, ScalingGroup
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import LeaderWorkerSet, LeaderWorkerSetSpec
from controller.kube.objects import Bare, ObjectMeta, Resource
from controller.planning.adoption.found import Found, Handover, Whole, is_adopted, owned_by
from controller.planning.adoption.slots import Place
from controller.planning.kinds.leaderworkerset import set_for
from controller.planning.workload.observed import Children

OPERATOR = "LeaderWorkerSet's own operator"
STATEFUL_SET = Resource("apps/v1", "StatefulSet", "statefulsets", msgspec.json.Decoder(Bare).decode)
# Part of our revisions, and not of those that its operator stores.
_ONLY_ON_PODS = (identity.EXCLUSIVE_TOPOLOGY, identity.SUBGROUP_EXCLUSIVE_TOPOLOGY)


def is_held(written: ObjectMeta, found: Found) -> bool:
    """Its operator stores a revision before all else, and an adoption deletes that after all."""
    return bool(owned_by([written], [*found[STATEFUL_SET], *found[CONTROLLER_REVISION]]))


class StatefulSets:
    def __init__(self, owner: ObjectMeta, written: ObjectMeta, found: Found) -> None:
        """`owner` is the set that is to run the LeaderWorkerSet, `written`."""
        self._owner, self._written, self._found = owner, written, found
        self._groups = owned_by([owner], found[SCALING_GROUP])
        self._cliques = owned_by(_metadata(self._groups), found[POD_CLIQUE])

    def children(self) -> Children:
        """Those that an earlier step has made, with no pods."""
        cliques = {x.metadata.name: msgspec.convert(x.body, PodClique) for x in self._cliques}
        groups = {x.metadata.name: msgspec.convert(x.body, ScalingGroup) for x in self._groups}
        return Children(cliques, groups, {}, {})

    def handover(self, places: Mapping[str, Place]) -> Handover:
        found = self._found
        of_leaders = owned_by([self._written], found[STATEFUL_SET])
        pods = owned_by(_metadata(of_leaders + self._cliques), found[POD])
        of_workers = owned_by(_metadata(pods), found[STATEFUL_SET])
        pods += owned_by(_metadata(of_workers), found[POD])
        result = Handover([each for each in pods if not each.metadata.terminating])
        result.services = owned_by([self._written, self._owner, *_metadata(pods)], found[SERVICE])

        revisions = owned_by([self._written], found[CONTROLLER_REVISION])
        by_hash = {each.metadata.labels.get(identity.REVISION): each for each in revisions}
        templates = cache(lambda hashed, notes: self._read(by_hash.get(hashed), dict(notes)))
        for pod in (each for each in result.pods if not is_adopted(each.metadata)):
            name, keys = pod.metadata.name, pod.metadata.labels
            role = identity.LEADER if keys.get(identity.WORKER_INDEX) == "0" else identity.WORKER
            if not keys.keys() >= {identity.GROUP_INDEX, identity.WORKER_INDEX}:
                result.problems.append(f"pod {name} was made while the webhook was off")
            notes = tuple(x for x in pod.metadata.annotations.items() if x[0] in _ONLY_ON_PODS)
            if template := templates(keys.get(identity.REVISION), notes).get(role):
                result.made_from[name] = template

        # A StatefulSet makes its revision again if that goes first. Its claims must outlive it.
        if stateful_sets := of_workers + of_leaders:
            result.deletes = [
                (STATEFUL_SET, x) for x in stateful_sets if not x.metadata.terminating
            ]
            result.is_final = False
        else:
            orphans = [x for x in found[CONTROLLER_REVISION] if not x.metadata.owner_references]
            result.deletes = [(CONTROLLER_REVISION, each) for each in orphans + revisions]
        return result

    def _read(self, revision: Whole | None, notes: dict[str, str]) -> Mapping[str, PodTemplate]:
        """The templates of the set that would have run that revision, with these annotations."""
        if revision is None:
            return {}
        try:
            spec = msgspec.convert(revision.body.get("data", {}).get("spec"), LeaderWorkerSetSpec)
        except msgspec.ValidationError:
            return {}
        written = LeaderWorkerSet(replace(self._written, annotations=notes), spec)
        return Revision.of(set_for(written).spec.template).data.cliques


def _metadata(objects: list[Whole]) -> list[ObjectMeta]:
    return [each.metadata for each in objects]
