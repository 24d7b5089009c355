"""Times the units that an update waits for, and applies its policy when one runs out of time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api.conditions import ROLLBACK_STUCK
from controller.api.grove.podcliqueset import Abort, SetSpec, SetStatus, TimedUnit, Update
from controller.api.rolling_update import Clocks
from controller.api.times import format_duration, to_datetime, to_seconds
from controller.planning.diagnosis import (
    UNSCHEDULABLE,
    Cause,
    has_lasting_error,
    has_started,
    why_unready,
)
from controller.planning.rollout.budget import Timeouts, timeouts_for
from controller.planning.rollout.clocks import Deadline, Wait, advance, halt, next_deadline
from controller.planning.workload.course import Course, abort_settings
from controller.planning.workload.gates import NO_HOLD, Hold
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.turns import ComponentPlan

# Bounds the status. A unit that is left out is timed once an earlier one counts.
MAX_TIMED_UNITS = 16
_NO_ANSWER = Cause(UNSCHEDULABLE, "no scheduler has placed it or said why not", expected=True)


@dataclass(frozen=True, slots=True)
class Overdue:
    unit: PlannedUnit
    deadline: Deadline
    cause: Cause


@dataclass(slots=True)
class Supervision:
    timed: list[TimedUnit] = field(default_factory=list)
    overdue: list[Overdue] = field(default_factory=list)
    wake_at: list[float] = field(default_factory=list)


def why_waiting(unit: PlannedUnit, hold: Hold) -> Cause | None:
    if unit.ready:
        return None
    if unit.placed:
        return why_unready(unit.pods) or hold.cause
    return hold.cause


def supervise(
    layout: Layout,
    update: Update,
    course: Course,
    holds: Mapping[PlannedUnit, Hold],
    order: StartupOrder,
    now: float,
) -> Supervision:
    result = Supervision()
    stored = {(each.component, each.index): each for each in update.timed}
    chosen = _units_to_time(layout, update)
    stepping = any(each.steps.replace for each in layout.plan.components)
    blocking = {
        (each.view.name, index) for each in layout.plan.components for index in each.steps.blocking
    }
    blockers = {unit for unit in layout.units if (unit.component.view.name, unit.index) in blocking}
    listed = Counter(each.component for each in update.timed)
    for unit in chosen:
        name, hold = unit.component.view.name, holds.get(unit, NO_HOLD)
        before = stored.pop((name, unit.index), None)
        if hold.excused is None and not unit.placed:
            # The queue will answer in a moment; until then nothing starts, stops or expires.
            result.timed += [before] if before else []
            continue
        # Nothing says how long a unit that was left out stood still, so it gets a full clock.
        not_before = (
            now if listed[name] >= MAX_TIMED_UNITS else to_seconds(update.components[0].joined_at)
        )
        parents = order.awaited_by(unit) if unit.placed else set()
        backing_off = (
            course.paused or unit not in blockers or (bool(parents) and parents <= blockers)
        )
        wait = _wait(unit, not_before, now, standing_still=backing_off, queued=bool(hold.excused))
        clocks = advance(before.clocks if before else Clocks(), wait, now)
        timeouts = _timeouts(unit.component, course)
        deadline = next_deadline(clocks, timeouts, lasting_error=wait.lasting_error)
        result.timed.append(_timed(unit, clocks, deadline, course))
        if deadline and now < deadline.at:
            result.wake_at.append(deadline.at)
        elif deadline and not stepping and not unit.ready:
            cause = why_waiting(unit, hold) or _NO_ANSWER
            result.overdue.append(
                Overdue(unit, deadline, _with_deadline(unit, cause, deadline, timeouts))
            )
    if not stepping:
        # A unit that counted keeps its time until the update moves, or flickering would never end.
        kept = [
            TimedUnit(each.component, each.index, halt(each.clocks, now))
            for each in stored.values()
        ]
        result.timed += kept[:MAX_TIMED_UNITS]
    result.timed.sort(key=lambda each: (each.component, each.index))
    return result


def rule(
    overdue: list[Overdue], course: Course, spec: SetSpec, status: SetStatus, now: float
) -> SetStatus | None:
    """The status with the policy applied, or None if all that can be done is to report."""
    assert status.update is not None
    for each in overdue:
        name, (reason, message, _) = each.unit.component.view.name, each.cause
        match _policy(each.unit, each.deadline, course):
            case "ContinueWithoutSurge":
                components = tuple(
                    replace(state, without_surge=True, surge_failure=f"{reason}: {message}")
                    if state.name == name
                    else state
                    for state in status.update.components
                )
                return replace(status, update=replace(status.update, components=components))
            case "Abort":
                abort = Abort(reason, message, to_datetime(int(now)), abort_settings(spec), name)
                return replace(status, abort=abort, aborted_revision=course.revision.hash)
    return None


def stall(overdue: list[Overdue], course: Course) -> Cause | None:
    if not overdue:
        return None
    cause = overdue[0].cause
    if course.abort:
        return Cause(ROLLBACK_STUCK, f"{cause.reason}: {cause.message}")
    return cause


def _policy(unit: PlannedUnit, deadline: Deadline, course: Course) -> str:
    """What really happens at the deadline, which is not always what the settings ask for."""
    policy = deadline.policy(unit.component.view.settings)
    if policy == "ContinueWithoutSurge" and unit.surge and unit.component.budget.surge:
        return policy
    return "Abort" if policy != "Wait" and course.may_abort else "Wait"


def _units_to_time(layout: Layout, update: Update) -> list[PlannedUnit]:
    known = {(each.component, each.index) for each in update.timed}
    concerned = {each.name for each in update.components}
    chosen: list[PlannedUnit] = []
    for component in layout.plan.components:
        name, steps = component.view.name, component.steps
        if name in concerned and steps.awaited:
            awaited, blocking = set(steps.awaited), set(steps.blocking)
            units = [
                each
                for each in layout.units
                if each.component is component and each.index in awaited
            ]
            units.sort(
                key=lambda each: (each.index not in blocking, (name, each.index) not in known)
            )
            chosen += units[:MAX_TIMED_UNITS]
    return chosen


def _wait(
    unit: PlannedUnit, not_before: float, now: float, *, standing_still: bool, queued: bool
) -> Wait:
    unplaced = [pod.created_at for pod in unit.pods if not pod.node]
    # A unit that fell back is timed from its fall, not from when it was placed.
    fell = [
        max(pod.scheduled_at, pod.ready_changed_at)
        for pod in unit.pods
        if pod.node and not pod.ready
    ]
    placed_at = max([min(fell, default=now), *(pod.scheduled_at for pod in unit.pods)])
    # Pods' timestamps are cut to the second; rounding up never shortens a timeout.
    return Wait(
        since=not_before if unit.placed else max(not_before, min(unplaced, default=now) + 1),
        placed_at=placed_at + 1 if unit.placed else None,
        lasting_error=any(map(has_lasting_error, unit.pods)),
        started=bool(unit.pods) and all(map(has_started, unit.pods)),
        standing_still=standing_still,
        queued=queued,
    )


def _timeouts(component: ComponentPlan, course: Course) -> Timeouts:
    templates = course.target.data.cliques
    pod_specs = (templates[name].pod_spec for name in component.view.clique_names)
    return timeouts_for(component.view.settings, pod_specs)


def _timed(
    unit: PlannedUnit, clocks: Clocks, deadline: Deadline | None, course: Course
) -> TimedUnit:
    name = unit.component.view.name
    if deadline is None:
        return TimedUnit(name, unit.index, clocks)
    return TimedUnit(
        name, unit.index, clocks, to_datetime(deadline.at), _policy(unit, deadline, course)
    )


def _with_deadline(
    unit: PlannedUnit, cause: Cause, deadline: Deadline, timeouts: Timeouts
) -> Cause:
    view = unit.component.view
    what = f"{'surge ' if unit.surge else ''}{'replica' if view.group else 'pod'} {unit.index}"
    if deadline.clock == "schedule":
        missed = f"was not placed within {format_duration(timeouts.schedule)}"
    else:
        missed = "did not get ready in time"
    return Cause(cause.reason, f"{what} of {view.object_name} {missed}: {cause.message}")
