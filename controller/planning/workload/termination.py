"""Gang termination: a gang that stays below `minAvailable` for too long is recreated whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from controller.api import labels
from controller.api.conditions import MIN_AVAILABLE_BREACHED, Condition, find
from controller.api.core.pod import Pod
from controller.api.times import to_seconds
from controller.planning.workload.batches import placed_marks
from controller.planning.workload.observed import (
    Children,
    ComponentView,
    Member,
    ReplicaView,
    UnitView,
)


@dataclass(slots=True)
class Terminations:
    whole_replica: bool = False
    units: list[tuple[str, int]] = field(default_factory=list)  # component and index
    wake_at: list[float] = field(default_factory=list)


def plan_termination(
    replica: ReplicaView, children: Children, delay: float, now: float
) -> Terminations:
    """A gang that was never placed, a group that was never healthy, and a first load are spared."""
    result = Terminations()

    def is_due(conditions: Sequence[Condition], pods: Iterable[Pod]) -> bool:
        breach = find(conditions, MIN_AVAILABLE_BREACHED)
        if breach is None or breach.status != "True":
            return False
        # The condition may date from pods that are gone. Their replacements get the full delay.
        oldest = min((pod.created_at for pod in pods), default=now)
        due_at = max(to_seconds(breach.last_transition_time), oldest) + 1 + delay
        if now < due_at:
            result.wake_at.append(due_at)
        return now >= due_at

    if all(unit.ready for each in replica.components for unit in each.units.values()):
        return result
    placed_at = _first_placed_at(replica.pods())
    for component in replica.components:
        healthy = [unit for unit in component.units.values() if _is_sound(unit, placed_at)]
        if len(healthy) < component.minimum:
            conditions = _regression(component, replica, children)
            result.whole_replica |= is_due(conditions, replica.pods())
        elif component.group:
            for unit in component.units.values():
                if _is_sound(unit, placed_at):
                    continue
                short = [each for each in unit.members if _is_short(each)]
                cliques = [
                    children.cliques[each.clique]
                    for each in short
                    if each.clique in children.cliques
                ]
                if _was_whole(unit, children) and any(
                    is_due(each.status.conditions, unit.pods) for each in cliques
                ):
                    result.units.append((component.name, unit.index))
    return result


def _is_short(member: Member) -> bool:
    return sum(pod.healthy for pod in member.pods.values()) < member.minimum


def _is_sound(unit: UnitView, replica_placed_at: float) -> bool:
    if unit.ready or not any(map(_is_short, unit.members)):
        return True
    # A gang's first pods all exist before any is placed. One that was made later is a repair, and
    # may be waiting for ever on peers that have no idea of it.
    grouped = bool(unit.annotation(labels.ATTEMPT))
    placed_at = _first_placed_at(unit.pods) if grouped else replica_placed_at
    return unit.placed and any(pod.loading and pod.created_at <= placed_at for pod in unit.pods)


def _first_placed_at(pods: Iterable[Pod]) -> float:
    return min((pod.scheduled_at for pod in pods if pod.scheduled_at), default=0.0)


def _was_whole(unit: UnitView, children: Children) -> bool:
    marks = placed_marks(children, unit.label(labels.GANG))
    return unit.placed or unit.annotation(labels.ATTEMPT) in marks


def _regression(
    component: ComponentView, replica: ReplicaView, children: Children
) -> Sequence[Condition]:
    """The component's conditions, if it has been better than it is now."""
    epochs = {pod.metadata.annotations.get(labels.EPOCH) for pod in replica.pods()}
    if component.group:
        group = children.groups.get(component.object_name)
        return group.status.conditions if group and group.status.healthy_epoch in epochs else ()
    clique = children.cliques.get(component.object_name)
    return (
        clique.status.conditions if clique and epochs & placed_marks(children, replica.name) else ()
    )
