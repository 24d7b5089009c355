"""A set's revisions, stored as ControllerRevisions."""

from collections.abc import Collection, Iterable
from functools import partial

import msgspec

from controller.api import labels, names
from controller.api.core.builtin import CONTROLLER_REVISION, ControllerRevision
from controller.api.core.pod import Pod
from controller.api.core.stable_json import stable_json
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.revision import Revision
from controller.api.limits import REVISION_HISTORY
from controller.kube.objects import Json, ObjectMeta
from controller.kube.writer import Writer, run_all
from controller.planning.workload.admitted import as_running
from controller.planning.workload.metadata import Wanted, common_labels
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.revisions import renumber


class History:
    """Holds those in use decoded, which also lets it put back one that somebody deletes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.in_use: dict[str, Revision] = {}

    def find(self, owner: ObjectMeta, wanted: str) -> Revision | None:
        if wanted in self.in_use:
            return self.in_use[wanted]
        stored = self._stored(owner).get(wanted)
        try:
            revision = Revision.decode(stored.encoded) if stored else None
        except msgspec.DecodeError:
            return None
        return revision if revision and revision.hash == wanted else None

    def load(
        self, owner: ObjectMeta, current: Revision, others: Iterable[str], pods: Collection[Pod]
    ) -> None:
        """What `pods` ask for is remembered, as a rollback needs that room after they are gone."""
        found = filter(None, (self.find(owner, each) for each in others if each))
        revisions = {each.hash: each for each in (*found, self.in_use.get(current.hash, current))}
        self.in_use = {name: as_running(each, pods) for name, each in revisions.items()}

    def is_stored(self, owner: ObjectMeta, revision: str) -> bool:
        return revision in self._stored(owner)

    async def store(self, writer: Writer, owner: ObjectMeta, current: str) -> None:
        """The spec's revision gets the highest number, also when it is an old one come back."""
        informer, stored = self._cluster.revisions, self._stored(owner)
        latest = max((each.revision for each in stored.values()), default=0)
        bodies = [
            _body(owner, revision, latest + 1 if revision.hash == current else 0)
            for revision in self.in_use.values()
            if revision.hash not in stored
        ]
        if bodies:
            await run_all(partial(writer.create, informer, body) for body in bodies)
        others = (each.revision for name, each in stored.items() if name != current)
        if current in stored and stored[current].revision <= max(others, default=-1):
            await renumber(self._cluster, writer, stored[current], latest + 1)

    async def prune(self, writer: Writer, owner: ObjectMeta) -> None:
        stored = self._stored(owner)
        newest_first = sorted(stored, key=lambda each: -stored[each].revision)
        for each in newest_first[REVISION_HISTORY:]:
            if each not in self.in_use:
                await writer.delete(self._cluster.revisions, stored[each])

    def _stored(self, owner: ObjectMeta) -> dict[str, ControllerRevision]:
        owned: Collection[ControllerRevision] = self._cluster.owned(CONTROLLER_REVISION, owner)
        return {each.metadata.labels.get(labels.REVISION, ""): each for each in owned}


def _body(owner: ObjectMeta, revision: Revision, number: int) -> Json:
    own = common_labels(owner, "pcs-revision", None, None) | {labels.REVISION: revision.hash}
    return {
        "metadata": {
            "name": names.revision(owner.name, revision.hash),
            "namespace": owner.namespace,
            "ownerReferences": [POD_CLIQUE_SET.owner_reference(owner)],
            **Wanted(own).for_create(),
        },
        "revision": number,
        "data": stable_json(revision.data),
    }
