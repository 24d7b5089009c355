"""A PodCliqueSet's samples."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from controller.api import labels
from controller.api.grove.podcliqueset import PodCliqueSet, SetProgress
from controller.api.rollout import Stopwatch, TimedUnit
from controller.api.times import to_seconds
from controller.planning.rollout.clocks import watch_of
from controller.planning.workload.summary import ComponentSummary
from controller.reconcilers.gauges.common import (
    PodsOf,
    note_clock,
    note_failing,
    note_progress,
    note_state,
    note_units,
)
from controller.reconcilers.gauges.families import Family, Labelled


def note_set(
    workload: Labelled,
    owner: PodCliqueSet,
    components: Mapping[str, ComponentSummary],
    pods_of: PodsOf,
) -> None:
    status, update = owner.status, owner.status.update
    note_state(workload, status)
    if status.abort:
        workload.set(Family.UPDATE_ABORTED, 1, reason=status.abort.reason)
    changing = {each.name for each in update.components} if update else set()
    for name, units in components.items():
        component = workload.component(name)
        note_units(component, units, updating=name in changing)
        if name in changing:
            done = min(units.new, units.new_ready - units.surge_ready)
            note_progress(component, done, units.wanted)
            if units.progress_limit and status.update_progress:
                _note_progress_clock(component, status.update_progress, units.progress_limit)
    if update:
        workload.set(Family.UPDATE_START_TIMESTAMP_SECONDS, update.started_at.timestamp())
        _note_clocks(workload, update.timed)
        pods = pods_of(owner) if update.timed else ()
        new = (pod for pod in pods if pod.metadata.labels.get(labels.REVISION) == update.revision)
        note_failing(workload, new)


def _note_progress_clock(component: Labelled, progress: SetProgress, limit: float) -> None:
    if since := progress.last_progressed_at:
        deadline = since + timedelta(seconds=limit)
        note_clock(component, "progress", Stopwatch(since), deadline, "Report")


def _note_clocks(workload: Labelled, timed: Iterable[TimedUnit]) -> None:
    """Of a component's units, the one whose deadline comes first stands for each clock."""
    noted = set()
    for unit in sorted(timed, key=lambda each: to_seconds(each.deadline)):
        clock = unit.clock or "schedule"
        watch = watch_of(unit.clocks, clock)
        if unit.deadline and watch and (unit.component, clock) not in noted:
            noted.add((unit.component, clock))
            note_clock(workload.component(unit.component), clock, watch, unit.deadline, unit.policy)
