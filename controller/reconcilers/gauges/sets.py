"""A PodCliqueSet's samples."""

from collections.abc import Mapping
from datetime import timedelta

from controller.api import labels
from controller.api.grove.podcliqueset import PodCliqueSet, SetProgress
from controller.api.rollout import Stopwatch
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.workload.summary import ComponentSummary
from controller.reconcilers.gauges.common import (
    PodsOf,
    note_clock,
    note_disruptions,
    note_failing,
    note_progress,
    note_refused_writes,
    note_rollouts,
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
    note_disruptions(workload, status)
    note_refused_writes(workload, status.last_errors)
    note_rollouts(workload, [stored_rollout(status)])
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
        pods = pods_of(owner) if update.timed else ()
        new = (pod for pod in pods if pod.metadata.labels.get(labels.REVISION) == update.revision)
        note_failing(workload, new)


def _note_progress_clock(component: Labelled, progress: SetProgress, limit: float) -> None:
    if since := progress.last_progressed_at:
        deadline = since + timedelta(seconds=limit)
        note_clock(component, "progress", Stopwatch(since), deadline, "Report")
