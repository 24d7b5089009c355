"""Reports on a PodClique's pods."""

from controller.api import labels
from controller.api.grove.podclique import PodClique
from controller.planning.workload.child_status import clique_status
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.reporter import Change, Reporter


class CliqueReconciler(Reporter[PodClique]):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.cliques)

    def name_for(self, clique: PodClique) -> str:
        return clique.metadata.name

    def change(self, obj: PodClique, now: float) -> Change | None:
        status = clique_status(self.with_pods(obj), now)
        if status == obj.status:
            return None
        whole = status.ready_replicas == status.updated_replicas == obj.spec.replicas
        settled = whole and labels.UPDATE not in obj.metadata.annotations
        return Change(lambda writer: writer.update_status(self.informer, obj, status), settled)
