"""The samples that PodCliqueSets and KFServices have in common."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from controller.api import conditions
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import PodCliqueSet, SetStatus
from controller.api.kfservice.status import ServiceStatus
from controller.api.rollout import Rollout, Stopwatch, TimedUnit
from controller.api.times import to_seconds
from controller.planning.diagnosis import has_lasting_error
from controller.planning.rollout.clocks import watch_of
from controller.planning.rollout.disruptions import is_looping
from controller.planning.rollout.report import State
from controller.planning.workload.summary import ComponentSummary
from controller.reconcilers.gauges.families import Family, Labelled

PodsOf = Callable[[PodCliqueSet], Sequence[Pod]]


def note_state(workload: Labelled, status: SetStatus | ServiceStatus) -> None:
    ready, available = (
        conditions.find(status.conditions, each)
        for each in (conditions.READY, conditions.AVAILABLE)
    )
    state, reason = status.state or State.CREATING.value, ready.reason if ready else ""
    # A status from before `state` existed gets one with the next pass.
    if status.state or not status.conditions:
        workload.set(Family.WORKLOAD_STATE, 1, state=state, reason=reason)
    expected = status.completed_revision and available and available.reason != "ScaledToZero"
    if expected and available and available.status != "Unknown":
        workload.set(Family.WORKLOAD_SERVING, available.status == "True")


def note_disruptions(workload: Labelled, status: SetStatus | ServiceStatus) -> None:
    if held := conditions.find(status.conditions, conditions.EVICTIONS_HELD):
        workload.set(Family.EVICTIONS_HELD, held.status == "True")
    leaving = sorted((x for x in status.drains if x.nodes), key=lambda x: x.since, reverse=True)
    for name, since in {each.component: each.since for each in leaving}.items():
        workload.component(name).set(Family.DRAIN_START_TIMESTAMP_SECONDS, since.timestamp())
    for name in {each.component for each in leaving if each.blocked}:
        workload.component(name).set(Family.DRAIN_BLOCKED, 1)
    if status.restarts:
        workload.set(Family.GROUP_RESTARTS, sum(each.count for each in status.restarts))
    if loops := sum(map(is_looping, status.restarts)):
        workload.set(Family.RESTART_LOOPS, loops)


def note_rollouts(workload: Labelled, rollouts: Sequence[Rollout]) -> None:
    """The main one comes first. A canary has no end to its probation, and joins no queue."""
    main = rollouts[0]
    if main.probation_ends_at:
        workload.set(Family.PROBATION_END_TIMESTAMP_SECONDS, main.probation_ends_at.timestamp())
    if main.waiting_for:
        workload.set(Family.UPDATE_QUEUED, 1, behind=main.waiting_for)
    for reason in {each.abort.reason for each in rollouts if each.abort}:
        workload.set(Family.UPDATE_ABORTED, 1, reason=reason)
    _note_clocks(workload, (unit for each in rollouts for unit in each.timed))


def note_refused_writes(workload: Labelled, errors: Iterable[conditions.LastError]) -> None:
    """Several errors can share a code, and then the oldest stands for them."""
    errors = sorted(errors, key=lambda each: -to_seconds(each.observed_at))
    for code, since in {each.code: to_seconds(each.observed_at) for each in errors}.items():
        workload.set(Family.WRITE_REFUSED_TIMESTAMP_SECONDS, since, code=code)


def note_units(component: Labelled, units: ComponentSummary, *, updating: bool) -> None:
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


def note_progress(component: Labelled, done: int, wanted: int) -> None:
    component.set(Family.UPDATE_PROGRESS_RATIO, min(1, max(0, done) / wanted) if wanted else 1)


def note_failing(workload: Labelled, new_pods: Iterable[Pod]) -> None:
    """A failing probe doesn't count: that is also how a model that is still loading looks."""
    failing = sum(
        pod.trouble.exit_code is not None or has_lasting_error(pod)
        for pod in new_pods
        if pod.trouble and not pod.ready
    )
    if failing:
        workload.set(Family.UPDATE_PODS_FAILING, failing)


def note_clock(
    component: Labelled, clock: str, watch: Stopwatch, deadline: datetime, action: str
) -> None:
    for family, at in (
        (Family.UPDATE_CLOCK_START_TIMESTAMP_SECONDS, watch.started_at),
        (Family.UPDATE_DEADLINE_TIMESTAMP_SECONDS, deadline),
    ):
        component.set(family, at.timestamp(), clock=clock, action=action)


def _note_clocks(workload: Labelled, timed: Iterable[TimedUnit]) -> None:
    """Of a component's units, the one whose deadline comes first stands for each clock."""
    noted = set()
    for unit in sorted(timed, key=lambda each: to_seconds(each.deadline)):
        clock = unit.clock or "schedule"
        watch = watch_of(unit.clocks, clock)
        if unit.deadline and watch and (unit.component, clock) not in noted:
            noted.add((unit.component, clock))
            note_clock(workload.component(unit.component), clock, watch, unit.deadline, unit.policy)
