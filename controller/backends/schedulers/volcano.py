"""Volcano, from 1.14, which added `subGroupPolicy`."""

from collections.abc import Mapping

from controller.api import labels
from controller.api.grove.scheduler_group import scheduler_groups
from controller.kube.objects import Json
from controller.planning.workload.gang_scheduler import GroupRequest
from controller.planning.workload.metadata import Wanted


class Volcano:
    resource = scheduler_groups("scheduling.volcano.sh/v1beta1")
    queue_key = "scheduling.grove.io/volcano-queue"
    needs_queue = False
    owns: frozenset[str] = frozenset()
    annotations: Mapping[str, str] = {}

    def spec(self, request: GroupRequest) -> Json:
        policies = [
            {
                "name": name,
                "subGroupSize": count,
                "minSubGroups": 1,
                "labelSelector": {"matchLabels": {labels.CLIQUE: name}},
                "matchLabelKeys": [labels.CLIQUE],
            }
            for name, count in sorted(request.minimums.items())
        ]
        # With no queue given, Volcano's webhook picks the namespace's, and that must stand.
        return ({"queue": request.queue} if request.queue else {}) | {
            "minMember": request.total,
            "priorityClassName": request.priority_class or None,
            "subGroupPolicy": policies or None,
        }

    def pod_marks(self, group: str, clique: str) -> Wanted:
        keys = ("scheduling.volcano.sh/group-name", "scheduling.k8s.io/group-name")
        return Wanted({}, dict.fromkeys(keys, group))
