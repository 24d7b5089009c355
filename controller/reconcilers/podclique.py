"""Reports on a PodClique's pods."""

from collections.abc import Iterable, Sequence

from controller.api import labels
from controller.api.grove.podclique import PodClique
from controller.planning.workload.child_status import CliqueWithPods, clique_status
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.reporter import Change, Reporter


class CliqueReconciler(Reporter[PodClique]):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.cliques)

    def name_for(self, clique: PodClique) -> str:
        return clique.metadata.name

    def cliques_of(self, obj: PodClique) -> Iterable[PodClique]:
        return (obj,)

    def change(
        self, obj: PodClique, members: Sequence[CliqueWithPods], now: float
    ) -> Change | None:
        status = clique_status(members[0], now)
        if status == obj.status:
            return None
        whole = status.ready_replicas == status.updated_replicas == obj.spec.replicas
        settled = whole and labels.UPDATE not in obj.metadata.annotations
        return Change(lambda writer: writer.update_status(self.informer, obj, status), settled)
