"""Builds the rollout record for a status that was stored before there was one."""

from msgspec.structs import replace

from controller.api.conditions import ABORT_REQUESTED, RECONCILING, Condition, find
from controller.api.grove.podcliqueset import SetStatus
from controller.api.kfservice.status import ServiceStatus, Slot
from controller.api.rollout import (
    Abort,
    AbortKind,
    DroppedSurge,
    Hold,
    Phase,
    Rollout,
    Stopwatch,
    TimedUnit,
)
from controller.planning.rollout.transition import UNSEEN


def rollout_of_set(status: SetStatus) -> Rollout:
    update, progress, abort = status.update, status.update_progress, status.abort
    target, stable = status.current_generation_hash, status.completed_revision
    rollout = Rollout(
        _at_rest(target, stable, abort),
        target,
        stable,
        status.previous_revision,
        abort=replace(abort, kind=_kind(abort.reason)) if abort else None,
    )
    if update is None:
        return rollout
    progressed_at = progress.last_progressed_at if progress and not update.creation else None
    rollout = replace(
        rollout,
        phase=Phase.CREATING if update.creation else _moving(abort),
        started_at=update.started_at,
        progress=Stopwatch(progressed_at or update.started_at),
        most_available=progress.updated_units if progress else 0,
        without_surge=tuple(
            DroppedSurge(each.name, each.surge_failure)
            for each in update.components
            if each.without_surge
        ),
        timed=tuple(replace(each, replica=update.replica) for each in update.timed),
    )
    return _with_pause(rollout, status.conditions)


def rollouts_of_service(status: ServiceStatus, settings: str) -> dict[Slot, Rollout]:
    """`settings` is the hash of those that were accepted last."""
    accepted = status.accepted
    if accepted is None:
        return {"default": UNSEEN}
    default = accepted.default.revision
    ends: dict[Slot, tuple[str, str]] = {"default": (default, status.completed_revision)}
    if accepted.canary:
        ends["canary"] = accepted.canary.revision, default
    return {slot: _of_slot(status, slot, *each, settings) for slot, each in ends.items()}


def _of_slot(status: ServiceStatus, slot: Slot, target: str, stable: str, settings: str) -> Rollout:
    move, record = status.move(slot), status.revision(target)
    abort = None
    if record and (given := record.abort):
        abort = Abort(given.reason, given.message, given.at, settings, slot, _kind(given.reason))
    phase = _at_rest(target, stable, abort)
    rollout = Rollout(phase, target, stable, status.previous_revision, abort=abort)
    if move is None:
        return rollout
    rollout = replace(
        rollout,
        phase=Phase.CREATING if move.strategy == "Create" else _moving(abort),
        waiting_for=move.waiting_for,
        started_at=move.started_at,
        progress=Stopwatch(move.last_progressed_at or move.started_at),
        most_available=move.most_ready,
        without_surge=(DroppedSurge(slot),) if move.without_surge else (),
        timed=tuple(TimedUnit(slot, each.index, each.clocks) for each in move.timed),
    )
    return _with_pause(rollout, status.conditions)


def _at_rest(target: str, stable: str, abort: Abort | None) -> Phase:
    if abort:
        return Phase.ABORTED
    if not stable:
        return Phase.CREATING
    return Phase.PROGRESSING if target != stable else Phase.STABLE


def _moving(abort: Abort | None) -> Phase:
    return Phase.ROLLING_BACK if abort else Phase.PROGRESSING


def _kind(reason: str) -> AbortKind:
    return AbortKind.VETOED if reason == ABORT_REQUESTED else AbortKind.TIMED_OUT


def _with_pause(rollout: Rollout, conditions: tuple[Condition, ...]) -> Rollout:
    """Nothing says when the pause began, so the progress clock starts afresh when it ends."""
    reconciling, watch = find(conditions, RECONCILING), rollout.progress
    if not (reconciling and reconciling.reason == "Paused" and watch):
        return rollout
    stopped = Stopwatch(watch.started_at, watch.started_at)
    return replace(rollout, holds=(Hold.USER_PAUSE,), progress=stopped)
