"""The supervisor: times the units that a rollout waits for, and acts when one runs out of time."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from controller.api.rolling_update import Policy, RollingUpdate
from controller.api.rollout import AbortKind, Clocks, DroppedSurge, Rollout, TimedUnit
from controller.api.times import format_duration, to_datetime, to_seconds
from controller.planning.diagnosis import NOT_READY, UNSCHEDULABLE, Cause, Queued
from controller.planning.rollout import events as e
from controller.planning.rollout.budget import Timeouts
from controller.planning.rollout.clocks import Deadline, Wait, advance, halt, next_deadline
from controller.planning.rollout.lifecycle import abort_now
from controller.planning.rollout.transition import transition

UnitKey = tuple[int, str, int]  # set replica, component and index

_NO_ANSWER = {
    "schedule": Cause(UNSCHEDULABLE, "no scheduler has placed it or said why not"),
    "ready": Cause(NOT_READY, "it is still starting"),
}


@dataclass(frozen=True, slots=True)
class Awaited:
    """A unit on the revision that the rollout heads for, which does not count yet."""

    key: UnitKey
    name: str  # for messages
    wait: Wait
    settings: RollingUpdate
    timeouts: Timeouts
    cause: Cause | None
    created_at: float  # of its newest pod
    may_expire: bool  # False while it is ready and only waits to count
    may_drop_surge: bool
    room_is_evidence: bool  # whether finding no room says anything against the revision


def supervise(
    rollout: Rollout,
    awaited: Sequence[Awaited],
    *,
    kept: Container[UnitKey],
    waiting_for: str,
    settings: str,
    now: float,
) -> Rollout:
    """Units in `kept` count now, and keep their clocks. Every other stored clock ends.

    Without that, a unit whose readiness flickers would start afresh each time and never be due.
    """
    stored = {each.key: each for each in rollout.timed}
    timed = []
    for unit in awaited:
        before = stored.pop(unit.key, None)
        if unit.wait.queued is not Queued.UNJUDGED or rollout.frozen:
            timed.append(time_unit(rollout, unit, before, now))
        else:  # the queue answers in a moment; until then nothing starts, stops or expires
            timed += [before] if before else []
            waiting_for = waiting_for or rollout.waiting_for
    timed += [
        TimedUnit(each.component, each.index, halt(each.clocks, now), each.replica, available=True)
        for key, each in stored.items()
        if key in kept
    ]
    timed.sort(key=lambda each: each.key)
    rollout = transition(rollout, e.Timed(tuple(timed), waiting_for), now)
    for each in timed:
        if each.reason and each.policy != "Wait":
            return transition(rollout, _at_deadline(each, settings, now), now)
    return rollout


def wake_times(rollout: Rollout, now: float) -> list[float]:
    moments = (rollout.probation_ends_at, *(each.deadline for each in rollout.timed))
    return [at for each in moments if (at := to_seconds(each)) > now]


def has_new_goal(before: Rollout, after: Rollout) -> bool:
    """Whether steps that were planned for `before` no longer apply."""
    return (before.heading, before.without_surge) != (after.heading, after.without_surge)


def _inherited(before: TimedUnit | None, unit: Awaited) -> Clocks:
    """A unit that counted and then lost a pod did not fail, so its successor gets the full time."""
    if before is None:
        return Clocks()
    counted_at = to_seconds(before.clocks.ready.stopped_at if before.clocks.ready else None)
    lost = unit.wait.placed_at is None or unit.created_at > counted_at
    return Clocks() if before.available and lost else before.clocks


def time_unit(rollout: Rollout, unit: Awaited, before: TimedUnit | None, now: float) -> TimedUnit:
    replica, component, index = unit.key
    wait = unit.wait._replace(standing_still=True) if rollout.frozen else unit.wait
    timed = TimedUnit(component, index, advance(_inherited(before, unit), wait, now), replica)
    deadline = next_deadline(timed.clocks, unit.timeouts, lasting_error=wait.lasting_error)
    if deadline is None:
        return timed
    due, policy = to_datetime(deadline.at), policy_for(rollout, unit, deadline)
    timed = replace(timed, deadline=due, clock=deadline.clock, policy=policy)
    if now < due.timestamp():
        return timed
    if not unit.may_expire:
        # One that is ready only between crashes stays overdue, or Stalled would come and go.
        if before and policy == "Wait":
            return replace(timed, reason=before.reason, message=before.message)
        return timed
    cause = unit.cause or _NO_ANSWER[deadline.clock]
    missed = "did not get ready in time"
    if deadline.clock == "schedule":
        missed = f"was not placed within {format_duration(unit.timeouts.schedule)}"
    message = f"{unit.name} {missed}: {cause.overdue or cause.message}"
    return replace(timed, reason=cause.reason, message=message)


def policy_for(rollout: Rollout, unit: Awaited, deadline: Deadline) -> Policy:
    """What really happens at the deadline, which is not always what the settings ask for."""
    for_room = deadline.clock == "schedule"
    asked = unit.settings.on_schedule_timeout if for_room else unit.settings.on_ready_timeout
    if asked == "ContinueWithoutSurge" and unit.may_drop_surge:
        return asked
    blameless = deadline.blocked or (for_room and not unit.room_is_evidence)
    return "Wait" if asked == "Wait" or blameless or not rollout.can_abort else "Abort"


def _at_deadline(unit: TimedUnit, settings: str, now: float) -> e.Event:
    if unit.policy == "ContinueWithoutSurge":
        return e.SurgeDropped(DroppedSurge(unit.component, f"{unit.reason}: {unit.message}"))
    kind, name = AbortKind.TIMED_OUT, unit.component
    return e.GivenUp(
        abort_now(kind, unit.reason, unit.message, now, settings=settings, component=name)
    )
