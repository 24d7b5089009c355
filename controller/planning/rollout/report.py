"""A workload's state and conditions, from its rollouts. No decision reads these back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from controller.api import conditions
from controller.api.conditions import Finding, LastError
from controller.api.rollout import AbortKind, Hold, Phase, Rollout
from controller.api.times import to_seconds
from controller.planning.diagnosis import Cause

PROGRESSING = "Progressing"
PROBATION_PASSED = "ProbationPassed"
PROBATION_FAILED = "ProbationFailed"
DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
_PAUSES = frozenset({Hold.USER_PAUSE, Hold.STEP_PAUSE, Hold.PARTITION})


class State(StrEnum):
    READY = "Ready"
    CREATING = "Creating"
    UPDATING = "Updating"
    PAUSED = "Paused"
    ROLLING_BACK = "RollingBack"
    DEGRADED = "Degraded"
    OVERDUE = "Overdue"
    ABORTED = "Aborted"
    ROLLBACK_STUCK = "RollbackStuck"
    REFUSED = "Refused"
    DRAINING = "Draining"
    DRAIN_BLOCKED = "DrainBlocked"
    RESTART_LOOP = "RestartLoop"


@dataclass(frozen=True, slots=True)
class Symptoms:
    """What a kind adds, in its own words."""

    healthy: str  # the reason of Ready=True
    moving: bool = False  # pods or traffic are on their way to a revision
    unready: Cause | None = None
    reconciling: Cause | None = None
    refusal: Cause | None = None  # why the spec can't be put in force
    lasting_error: Cause | None = None  # a refused write that has held up the move for too long
    rejection: Cause | None = None  # another controller won't take what we wrote
    aborted_units: int = 0  # those that still run an aborted revision
    disruption: Cause | None = None  # a blocked drain or a restart loop, which names the state
    draining: bool = False  # units are on their way off draining nodes


def report(rollouts: Sequence[Rollout], symptoms: Symptoms) -> tuple[State, list[Finding]]:
    """The state, with the conditions Ready, Stalled and Reconciling. The main rollout is first."""
    if stall := _stall(rollouts, symptoms):
        state, (reason, message, *_) = stall
        return state, [
            Finding(conditions.READY, False, reason, message),
            Finding(conditions.STALLED, True, reason, message),
        ]
    if symptoms.unready is None:
        return State.READY, [Finding(conditions.READY, True, symptoms.healthy)]
    found = [Finding(conditions.READY, False, *symptoms.unready[:2])]
    if symptoms.reconciling:
        found.append(Finding(conditions.RECONCILING, True, *symptoms.reconciling[:2]))
    if symptoms.draining and not symptoms.moving:
        return State.DRAINING, found
    moving = next((each for each in rollouts if each.moving), rollouts[0])
    return activity(moving) if symptoms.moving else _at_rest(rollouts[0]), found


def activity(rollout: Rollout) -> State:
    """Of a rollout that is moving and not stalled."""
    if rollout.phase is Phase.CREATING or not rollout.stable:
        return State.CREATING
    if rollout.moving and not _PAUSES.isdisjoint(rollout.holds):
        return State.PAUSED
    return State.ROLLING_BACK if rollout.abort else State.UPDATING


def progress_due_at(rollout: Rollout, allowed: float | None) -> float | None:
    """When `progressDeadline` passes. None while it doesn't apply or its clock stands still."""
    watch = rollout.progress
    if allowed is None or watch is None or watch.stopped_at:
        return None
    return watch.started_at.timestamp() + allowed


def update_in_progress(due_at: float | None, now: float) -> Finding:
    if due_at is not None and now >= due_at:
        message = "no new unit has become ready in time"
        return Finding(conditions.UPDATE_IN_PROGRESS, None, DEADLINE_EXCEEDED, message)
    return Finding(conditions.UPDATE_IN_PROGRESS, True, PROGRESSING)


def lasting_error(
    rollout: Rollout, errors: Sequence[LastError], patience: float, now: float
) -> Cause | None:
    """A move whose writes are refused gets nowhere, even if it has no new unit to time."""
    if rollout.moving and Hold.USER_PAUSE not in rollout.holds:
        for error in errors:
            if not error.subject and now >= to_seconds(error.observed_at) + patience:
                return Cause(error.code, error.description)
    return None


def passed_probation(before: Rollout | None, after: Rollout | None) -> str:
    """The message for an Event, if that happened between two statuses."""
    if before and after and (before.phase, after.phase) == (Phase.PROBATION, Phase.STABLE):
        return f"revision {after.stable} is now the one to return to"
    return ""


def fell_back(before: Rollout | None, after: Rollout | None) -> str:
    """The message for an Event, if that happened between two statuses."""
    if not (before and after and before.stable_watched_since):
        return ""
    if before.stable != after.target and after.stable == before.previous != before.target:
        return f"revision {before.stable} is crash-looping; the way back is now {after.stable}"
    return ""


def _at_rest(rollout: Rollout) -> State:
    return State.DEGRADED if rollout.stable else State.CREATING


def _stall(rollouts: Sequence[Rollout], symptoms: Symptoms) -> tuple[State, Cause] | None:
    if symptoms.refusal:
        return State.REFUSED, symptoms.refusal
    for rollout in rollouts:
        if rollout.abort and Hold.REVISION_LOST in rollout.holds:
            lost = f"the stored copy of revision {rollout.stable} is gone; apply a spec that works"
            return State.ROLLBACK_STUCK, Cause(conditions.ROLLBACK_STUCK, lost)
        if (unit := rollout.overdue) and rollout.abort:
            message = f"{unit.reason}: {unit.message}"
            return State.ROLLBACK_STUCK, Cause(conditions.ROLLBACK_STUCK, message)
        if unit:
            return State.OVERDUE, Cause(unit.reason, unit.message)
        abort = rollout.abort
        crashed = abort is not None and abort.kind in (AbortKind.CRASHED, AbortKind.ANALYSIS_FAILED)
        # Whoever paused it can't have known of this, so it must not pass for an ordinary pause.
        if abort and crashed and rollout.moving and Hold.USER_PAUSE in rollout.holds:
            message = f"revision {rollout.target} was aborted, and the pause holds its rollback"
            return State.PAUSED, Cause(abort.reason, f"{message}: {abort.message}")
    returning = any(
        each.abort and each.moving and Hold.ON_DELETE not in each.holds for each in rollouts
    )
    for rollout in () if returning else rollouts:
        if abort := rollout.abort:
            outcome = f"revision {rollout.target} was aborted"
            if rollout is rollouts[0]:
                outcome += _way_back(rollout, symptoms.aborted_units)
            return State.ABORTED, Cause(abort.reason, f"{outcome}: {abort.message}")
    if symptoms.disruption:
        return State(symptoms.disruption.reason), symptoms.disruption
    if symptoms.lasting_error:
        return State.OVERDUE, symptoms.lasting_error
    return (State.REFUSED, symptoms.rejection) if symptoms.rejection else None


def _way_back(rollout: Rollout, left: int) -> str:
    if not left:
        return f", and was rolled back to {rollout.stable}"
    units = "1 unit" if left == 1 else f"{left} units"
    return (
        f", and still runs in {units}; under OnDelete, "
        f"a unit returns to {rollout.stable} when you delete its pod"
    )
