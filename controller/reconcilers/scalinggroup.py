"""Reports on a PodCliqueScalingGroup's replicas."""

from collections.abc import Iterable, Sequence

from controller.api import labels
from controller.api.grove.podclique import POD_CLIQUE, PodClique
from controller.api.grove.scalinggroup import ScalingGroup
from controller.planning.workload.child_status import CliqueWithPods, group_status
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.reporter import Change, Reporter


class GroupReconciler(Reporter[ScalingGroup]):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, cluster.groups)

    def name_for(self, clique: PodClique) -> str | None:
        return clique.metadata.labels.get(labels.GROUP)

    def cliques_of(self, obj: ScalingGroup) -> Iterable[PodClique]:
        return self.cluster.owned(POD_CLIQUE, obj.metadata)

    def change(
        self, obj: ScalingGroup, members: Sequence[CliqueWithPods], now: float
    ) -> Change | None:
        status = group_status(obj, members, now)
        if status == obj.status:
            return None
        whole = status.updated_replicas == obj.spec.replicas
        settled = whole and labels.UPDATE not in obj.metadata.annotations
        # Gang termination reads this, and the group may not stay healthy for long.
        first_healthy = status.healthy_epoch != obj.status.healthy_epoch
        return Change(
            lambda writer: writer.update_status(self.informer, obj, status),
            settled or first_healthy,
        )
