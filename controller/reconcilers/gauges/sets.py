"""A PodCliqueSet's samples."""

from collections.abc import Iterable, Mapping

from controller.api import conditions
from controller.api.podcliqueset import SetStatus, TimedUnit
from controller.api.times import to_seconds
from controller.planning.diagnosis import NOT_READY
from controller.planning.sets.summary import ComponentSummary
from controller.reconcilers.gauges.common import note_clock, note_progress, note_state, note_units
from controller.reconcilers.gauges.families import Family, Subject


def note_set(
    workload: Subject, status: SetStatus, components: Mapping[str, ComponentSummary]
) -> None:
    update = status.update
    note_state(
        workload,
        status.conditions,
        has_served=bool(status.completed_revision),
        timing=update is not None,
        aborted=status.abort is not None,
    )
    if status.abort:
        workload.set(Family.UPDATE_ABORTED, 1, reason=status.abort.reason)
    if _has_failing_container(status):
        workload.set(Family.WORKLOAD_CONTAINERS_FAILING, 1)
    changing = {each.name for each in update.components} if update else set()
    for name, units in components.items():
        component = workload.component(name)
        note_units(component, units, updating=name in changing)
        if name in changing:
            done = min(units.new, units.new_ready - units.surge_ready)
            note_progress(component, done, units.wanted)
    if update:
        workload.set(Family.UPDATE_START_TIMESTAMP_SECONDS, update.started_at.timestamp())
        _note_clocks(workload, update.timed)


def _has_failing_container(status: SetStatus) -> bool:
    """While the set is working on it, Ready names NotReady only for more than a slow start."""
    ready = conditions.find(status.conditions, conditions.READY)
    working = conditions.is_true(status.conditions, conditions.RECONCILING)
    return working and ready is not None and ready.reason == NOT_READY


def _note_clocks(workload: Subject, timed: Iterable[TimedUnit]) -> None:
    """Of a component's units, the one whose deadline comes first stands for each clock."""
    noted = set()
    for unit in sorted(timed, key=lambda each: to_seconds(each.deadline)):
        schedule = unit.clocks.schedule
        unplaced = schedule is not None and schedule.stopped_at is None
        clock, watch = ("schedule", schedule) if unplaced else ("ready", unit.clocks.ready)
        if unit.deadline and watch and (unit.component, clock) not in noted:
            noted.add((unit.component, clock))
            note_clock(workload.component(unit.component), clock, watch, unit.deadline, unit.policy)
