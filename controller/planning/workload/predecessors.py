"""A replacement prefers the node that its predecessor left, where images and weights are cached."""

from controller.api import labels
from controller.kube.objects import Json
from controller.planning.placement.claims import Purpose
from controller.planning.workload.failures import with_preference
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import PlannedUnit, PodSlot
from controller.planning.workload.observed import Member

_WEIGHT = 1  # the least, so that the pod's own preferences come first
_MOST_NOTED = 256  # of one PodClique, as annotations end at 256 KiB


def node_to_return_to(slot: PodSlot, inputs: SetPlanInput) -> str:
    if slot.pod:
        node = slot.pod.metadata.annotations.get(labels.PREFERS, "")
    else:
        node = slot.left_node or _noted_node(slot, inputs)
    return "" if node in inputs.draining_nodes else node


def prefer(pod: Json, node: str) -> None:
    there = [{"key": "metadata.name", "operator": "In", "values": [node]}]
    pod["spec"]["affinity"] = with_preference(pod["spec"].get("affinity", {}), there, _WEIGHT)
    pod["metadata"]["annotations"][labels.PREFERS] = node


def note_of_nodes(unit: PlannedUnit, member: Member) -> dict[str, str | None]:
    """For its PodClique, as a LeaderWorkerSet's pod is made only once its predecessor has gone."""
    if unit.pods or not (unit.revision and unit.revision.identity):
        return {}
    nodes = [slot.left_node for slot in unit.slots if slot.member is member][:_MOST_NOTED]
    return {labels.LEFT_NODES: ",".join(nodes)} if any(nodes) else {}


def _noted_node(slot: PodSlot, inputs: SetPlanInput) -> str:
    clique = inputs.children.cliques.get(slot.member.clique)
    text = clique.metadata.annotations.get(labels.LEFT_NODES) if clique else None
    if not text or slot.unit.purpose is not Purpose.REPLACEMENT:
        return ""
    return "".join(text.split(",")[slot.index : slot.index + 1])
