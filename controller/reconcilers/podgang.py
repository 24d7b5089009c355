"""Keeps a PodGang's PodGroups, pod references and phase in line with its cliques."""

from collections.abc import Iterable, Sequence

from controller.api import labels
from controller.api.grove.podclique import PodClique
from controller.api.grove.podgang import PodGang
from controller.kube.objects import Key, ObjectMeta
from controller.kube.writer import Writer
from controller.planning.workload.child_status import CliqueWithPods, gang_status, pod_groups
from controller.reconcilers.cluster import Cluster, owner_in
from controller.reconcilers.reporter import Change, Reporter


class GangReconciler(Reporter[PodGang]):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.gangs)
        self._cliques_by_gang = cluster.cliques.add_index(self._gang_keys)

    def name_for(self, clique: PodClique) -> str | None:
        return clique.metadata.labels.get(labels.GANG)

    def cliques_of(self, obj: PodGang) -> Iterable[PodClique]:
        owner, named = obj.metadata.controller, self._cliques_by_gang.get(obj.metadata.key)
        return [each for each in named if owner and self._set_uid(each.metadata) == owner.uid]

    def change(self, obj: PodGang, members: Sequence[CliqueWithPods], now: float) -> Change | None:
        groups, status = pod_groups(members), gang_status(obj, members, now)
        if (groups, status) == (obj.spec.podgroups, obj.status):
            return None

        async def write(writer: Writer) -> None:
            gang = obj
            if groups != gang.spec.podgroups:
                gang = await writer.patch(self.informer, gang, {"spec": {"podgroups": groups}})
            if status != gang.status:
                await writer.update_status(self.informer, gang, status)

        return Change(write, settled=status.phase == "Running" != obj.status.phase)

    def _gang_keys(self, clique: PodClique) -> Iterable[Key]:
        name = self.name_for(clique)
        return (Key(clique.metadata.namespace, name),) if name else ()

    def _set_uid(self, clique: ObjectMeta) -> str | None:
        group = owner_in(self.cluster.groups, clique)
        owner = (group.metadata if group else clique).controller
        return owner.uid if owner else None
