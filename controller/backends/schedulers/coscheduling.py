"""The coscheduling plug-in of kubernetes-sigs/scheduler-plugins. Its minimum is one flat count."""

from collections.abc import Mapping

from controller.api.grove.scheduler_group import scheduler_groups
from controller.kube.objects import Json
from controller.planning.workload.gang_scheduler import GroupRequest, Quirks
from controller.planning.workload.metadata import Wanted

_GROUP = "scheduling.x-k8s.io/pod-group"


class Coscheduling:
    resource = scheduler_groups("scheduling.x-k8s.io/v1alpha1")
    queue_key = ""
    needs_queue = False
    owns: frozenset[str] = frozenset()
    annotations: Mapping[str, str] = {}
    quirks = Quirks(pinning_label=_GROUP)

    def spec(self, request: GroupRequest) -> Json:
        return {"minMember": request.total}

    def pod_marks(self, group: str, clique: str) -> Wanted:
        return Wanted({_GROUP: group})
