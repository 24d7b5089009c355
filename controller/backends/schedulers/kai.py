"""NVIDIA's KAI Scheduler."""

from collections.abc import Mapping

from controller.api.grove.scheduler_group import scheduler_groups
from controller.kube.objects import Json
from controller.planning.workload.gang_scheduler import GroupRequest
from controller.planning.workload.metadata import Wanted


class Kai:
    resource = scheduler_groups("scheduling.run.ai/v2alpha2")
    queue_key = "kai.scheduler/queue"
    needs_queue = True
    owns = frozenset({"queue", queue_key, "kai.scheduler/node-pool"})
    # Or KAI's own pod-grouper would make a second PodGroup for the same pods.
    annotations: Mapping[str, str] = {"kai.scheduler/skip-podgrouper": "true"}

    def spec(self, request: GroupRequest) -> Json:
        sub_groups = [
            {"name": name, "minMember": count} for name, count in sorted(request.minimums.items())
        ]
        return {
            "minMember": request.total,
            "queue": request.queue or None,
            "priorityClassName": request.priority_class or None,
            "subGroups": sub_groups or None,
        }

    def pod_marks(self, group: str, clique: str) -> Wanted:
        return Wanted(
            {"kai.scheduler/subgroup-name": clique}, {"pod-group-name": group, **self.annotations}
        )
