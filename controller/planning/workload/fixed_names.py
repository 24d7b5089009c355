"""A LeaderWorkerSet's pod has the name of the one that it replaces, so that must be gone first."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.disruptions import Displaced
from controller.api.lws.identity import set_of_pod
from controller.api.times import to_seconds
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import PodSlot
from controller.planning.workload.restarts import STOP_MARGIN


class NameWait(NamedTuple):
    cause: Cause
    until: float | None = None
    overstayer: Pod | None = None  # to be deleted by force


def wait_for_name(
    slot: PodSlot, doomed: Container[str], displaced: Sequence[Displaced], inputs: SetPlanInput
) -> NameWait | None:
    """None if the slot's pod exists or can be made now. `doomed` has this pass's deletions."""
    if slot.pod or (member := slot.group_member) is None:
        return None
    stopping = Cause(NOT_READY, f"it waits for the earlier pod {member.name} to stop", True)
    if member.name in doomed:
        return NameWait(stopping)
    if old := inputs.children.stopping(member.name):
        due = to_seconds(old.metadata.deletion_timestamp) + STOP_MARGIN
        if inputs.now < due:
            return NameWait(stopping, due)
        ours = (
            labels.CLIQUE in old.metadata.labels and set_of_pod(old.metadata) == inputs.owner.name
        )
        if ours and not old.metadata.finalizers:
            return NameWait(stopping, overstayer=old)
        why = f"has the finalizer {old.metadata.finalizers[0]}" if ours else "is not this set's"
        return NameWait(Cause(NOT_READY, f"the earlier pod {member.name} won't go, and {why}"))
    free_at = (each.names_free_at for each in displaced if each.index == slot.unit.index)
    until = to_seconds(next(free_at, None))
    return NameWait(stopping, until) if inputs.now < until else None
