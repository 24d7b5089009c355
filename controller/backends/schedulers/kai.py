"""NVIDIA's KAI Scheduler, from 0.15, which added `skip-podgrouper` and optional subgroups."""

from collections.abc import Mapping

from controller.api import labels
from controller.api.grove.scheduler_group import scheduler_groups
from controller.kube.objects import Json, ObjectMeta
from controller.planning.placement.levels import Packing
from controller.planning.workload.gang_scheduler import GroupRequest, Quirks
from controller.planning.workload.metadata import Wanted

_GROUP = "pod-group-name"


def _regrouped(pod: ObjectMeta) -> str:
    """KAI's pod-grouper names its PodGroup `pg-PODGANG-UID`."""
    if not pod.annotations.get(_GROUP, "").startswith(f"pg-{pod.labels.get(labels.GANG)}-"):
        return ""
    return (
        "KAI's pod-grouper has moved pods to PodGroups of its own, as it does before KAI 0.15; "
        f"upgrade KAI, then remove the annotation {_GROUP} from the set's pods"
    )


def _packed(topology: str, packing: Packing | None) -> Json:
    if packing is None:
        return {}
    levels = {
        "topology": topology,
        "requiredTopologyLevel": packing.required,
        "preferredTopologyLevel": next(iter(packing.preferred), ""),
    }
    return {"topologyConstraint": {key: value for key, value in levels.items() if value}}


class Kai:
    resource = scheduler_groups("scheduling.run.ai/v2alpha2")
    queue_key = "kai.scheduler/queue"
    needs_queue = True
    owns = frozenset({"queue", queue_key, "kai.scheduler/node-pool"})
    # Or KAI's own pod-grouper would make a second PodGroup for the same pods.
    annotations: Mapping[str, str] = {"kai.scheduler/skip-podgrouper": "true"}
    quirks = Quirks(evicts_short_gangs=True, regrouped=_regrouped)

    def spec(self, request: GroupRequest) -> Json:
        # KAI doesn't place a pod whose subgroup is not listed.
        minimums = {**dict.fromkeys(request.optional, 0), **request.minimums}
        leaves: dict[str, Json] = {
            x: {"name": x, "minMember": n} for x, n in sorted(minimums.items())
        }
        parents, whole = [], {}
        if packing := request.packing:
            whole = _packed(packing.topology, packing.whole)
            for name, own in packing.cliques.items():
                leaves.get(name, {}).update(_packed(packing.topology, own))
            for name, (own, cliques) in packing.replicas.items():
                if members := [leaves[each] for each in cliques if each in leaves]:
                    parents.append(
                        {
                            "name": name,
                            "minSubGroup": len(members),
                            **_packed(packing.topology, own),
                        }
                    )
                for member in members:
                    member["parent"] = name
        sub_groups = [*parents, *leaves.values()]
        return whole | {
            "minMember": request.total,
            "queue": request.queue or None,
            "priorityClassName": request.priority_class or None,
            "subGroups": sub_groups or None,
        }

    def pod_marks(self, group: str, clique: str) -> Wanted:
        return Wanted({"kai.scheduler/subgroup-name": clique}, {_GROUP: group, **self.annotations})
