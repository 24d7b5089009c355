"""The samples that PodCliqueSets and KFServices have in common."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from controller.api import conditions
from controller.api.conditions import Condition
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.rolling_update import Stopwatch
from controller.planning.diagnosis import has_lasting_error
from controller.planning.workload.summary import ComponentSummary
from controller.reconcilers.gauges.families import Family, Subject

PodsOf = Callable[[PodCliqueSet], Sequence[Pod]]

_STATE_OF_ACTIVITY = {
    "Creating": "Creating",
    "Updating": "Updating",
    "Progressing": "Updating",
    "RoutingPending": "Updating",
    "Paused": "Paused",
    "RollingBack": "RollingBack",
}


def note_state(
    workload: Subject, found: Sequence[Condition], *, has_served: bool, timing: bool, aborted: bool
) -> None:
    """`timing` says that a Stalled condition would be about a deadline, not about the past."""
    by_type = {each.type: each for each in found}
    ready, available = by_type.get(conditions.READY), by_type.get(conditions.AVAILABLE)
    if stalled := by_type.get(conditions.STALLED):
        state = _stalled_state(stalled.reason, timing=timing, aborted=aborted)
    elif ready and ready.status == "True":
        state = "Ready"
    elif not has_served:
        state = "Creating"
    else:
        activity = by_type.get(conditions.RECONCILING)
        state = _STATE_OF_ACTIVITY.get(activity.reason if activity else "", "Degraded")
    workload.set(Family.WORKLOAD_STATE, 1, state=state, reason=ready.reason if ready else "")
    expected = has_served and available and available.reason != "ScaledToZero"
    if expected and available and available.status != "Unknown":
        workload.set(Family.WORKLOAD_SERVING, available.status == "True")


def _stalled_state(reason: str, *, timing: bool, aborted: bool) -> str:
    if reason == conditions.ROLLBACK_STUCK:
        return "RollbackStuck"
    if reason == conditions.INVALID_SPEC or not (timing or aborted):
        return "Refused"
    return "Overdue" if timing else "Aborted"


def note_units(component: Subject, units: ComponentSummary, *, updating: bool) -> None:
    """A settled component has four series, which is what keeps a large cluster's scrape small."""
    component.set(Family.UNITS_WANTED, units.wanted)
    component.set(Family.UNITS_FLOOR, units.floor)
    component.set(Family.UNITS_CEILING, units.ceiling)
    component.set(Family.UNITS_READY, units.new_ready, age="new")
    if updating or units.old_ready:
        component.set(Family.UNITS_READY, units.old_ready, age="old")
    if updating:
        component.set(Family.UNITS_SURGE, units.surge_pending, state="pending")
        component.set(Family.UNITS_SURGE, units.surge_placed, state="starting")
        component.set(Family.UNITS_SURGE, units.surge_ready, state="ready")
    if units.replicas_below_floor:
        component.set(Family.COMPONENT_BELOW_FLOOR, units.replicas_below_floor)


def note_progress(component: Subject, done: int, wanted: int) -> None:
    component.set(Family.UPDATE_PROGRESS_RATIO, min(1, max(0, done) / wanted) if wanted else 1)


def note_failing(workload: Subject, new_pods: Iterable[Pod]) -> None:
    """A failing probe doesn't count: that is also how a model that is still loading looks."""
    failing = sum(
        pod.trouble.exit_code is not None or has_lasting_error(pod)
        for pod in new_pods
        if pod.trouble and not pod.ready
    )
    if failing:
        workload.set(Family.UPDATE_PODS_FAILING, failing)


def note_clock(
    component: Subject, clock: str, watch: Stopwatch, deadline: datetime, action: str
) -> None:
    for family, at in (
        (Family.UPDATE_CLOCK_START_TIMESTAMP_SECONDS, watch.started_at),
        (Family.UPDATE_DEADLINE_TIMESTAMP_SECONDS, deadline),
    ):
        component.set(family, at.timestamp(), clock=clock, action=action)
