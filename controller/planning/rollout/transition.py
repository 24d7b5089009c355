"""The state machine: the only code that changes a `Rollout`.

docs/rollouts.md has the same table. An event that no case names changes nothing.
"""

import math

from msgspec.structs import replace

from controller.api.rollout import AbortKind, Hold, Phase, Rollout, StepWait, Stopwatch
from controller.api.times import to_datetime
from controller.planning.rollout import events as e
from controller.planning.rollout.clocks import elapsed, run

UNSEEN = Rollout(Phase.CREATING)  # of an object that no pass has seen


def transition(rollout: Rollout, event: e.Event, now: float) -> Rollout:  # noqa: C901
    abort, moment = rollout.abort, to_datetime(now)
    match rollout.phase, event:
        # The spec, and people.
        case Phase.PROBATION, e.NewRevision(revision):
            watched = replace(_trust(rollout), stable_watched_since=rollout.watched_since)
            after = _update_to(revision, watched, now)
        case Phase.CREATING, e.NewRevision(revision) if not rollout.stable:
            after = replace(_update_to(revision, rollout, now), phase=Phase.CREATING)
        case _, e.NewRevision(revision):
            after = _update_to(revision, rollout, now)
        case Phase.CREATING, e.Retried():
            after = _begin(Phase.CREATING, rollout, now)
        case _, e.Retried() if abort or rollout.moving:
            after = _update_to(rollout.target, rollout, now)
        case _, e.SettingsEdited() if abort and abort.kind is AbortKind.TIMED_OUT:
            after = _update_to(rollout.target, rollout, now)

        # Giving up.
        case Phase.PROGRESSING | Phase.PROBATION, e.GivenUp(cause) if rollout.can_abort:
            after = replace(_begin(Phase.ROLLING_BACK, rollout, now), abort=cause)
        case _, e.GivenUp(cause) if abort and cause.kind is AbortKind.VETOED:
            after = replace(rollout, abort=replace(abort, kind=AbortKind.VETOED))
        case Phase.PROBATION, e.StableLost():
            after = _trust(rollout)
        case _, e.StableLost() if not (abort and abort.kind is AbortKind.VETOED):
            after = replace(_begin(Phase.CREATING, rollout, now), stable="", abort=None)
            after = replace(after, stable_watched_since=None)
        case _, e.StableCrashed(message) if _may_fall_back(rollout) and abort:
            after = _begin(Phase.ROLLING_BACK, _fall_back(rollout), now)
            after = replace(after, abort=replace(abort, message=f"{abort.message}; then {message}"))
        case _, e.StableCrashed() if _may_fall_back(rollout):
            after = _fall_back(rollout)

        # What the units show.
        case Phase.CREATING | Phase.PROGRESSING, e.Served() if not rollout.stable:
            after = replace(rollout, stable=rollout.target)
        case _, e.Progressed(count) if rollout.moving and count > rollout.most_available:
            after = replace(rollout, most_available=count, progress=Stopwatch(moment))
        case Phase.PROGRESSING, e.Verified() if rollout.can_abort and not rollout.watched_since:
            after = replace(rollout, watched_since=moment)
        case Phase.CREATING | Phase.STABLE | Phase.PROBATION, e.Drifted():
            after = _begin(Phase.PROGRESSING, rollout, now)
        case Phase.ABORTED, e.Drifted():
            after = _begin(Phase.ROLLING_BACK, rollout, now)

        # Arriving. Only a revision that has been seen to serve, unpaused, earns trust.
        case Phase.ROLLING_BACK | Phase.ROLLBACK_STUCK, e.Completed() if _has_way_back(rollout):
            watch = Stopwatch(moment) if rollout.stable_watched_since else None
            after = replace(_end(Phase.ABORTED, rollout), probation=watch)
        case Phase.PROGRESSING, e.Completed() if rollout.target == rollout.stable:
            unfinished = rollout.stable_watched_since is not None
            after = _put_on_probation(_fall_back(rollout), now) if unfinished else _trust(rollout)
        case _, e.Completed() if Hold.SCALED_TO_ZERO in rollout.holds:
            after = rollout
        case Phase.CREATING, e.Completed():
            after = _trust(rollout)
        case Phase.PROGRESSING, e.Completed() if not rollout.frozen:
            after = _put_on_probation(rollout, now) if rollout.can_abort else _trust(rollout)
        case _, e.ProbationTimed(allowed) if rollout.probation:
            after = _time_probation(rollout, allowed, now)

        # Waiting.
        case _, e.Held(hold):
            after = _with_hold(rollout, hold, held=True)
        case Phase.CREATING | Phase.PROGRESSING, e.Released(Hold.SCALED_TO_ZERO):
            after = _with_hold(_begin(rollout.phase, rollout, now), Hold.SCALED_TO_ZERO, held=False)
        case _, e.Released(hold):
            after = _with_hold(rollout, hold, held=False)
        case _, e.Timed(units, waiting_for) if rollout.moving:
            after = replace(rollout, timed=units, waiting_for=waiting_for)
        case _, e.SurgeDropped(dropped) if rollout.moving:
            others = tuple(each for each in rollout.timed if each.component != dropped.component)
            after = replace(rollout, without_surge=(*rollout.without_surge, dropped), timed=others)
        case Phase.PROGRESSING, e.Stepped(step):
            after = replace(rollout, step=step)
        case _:
            return rollout
    return _consistent(after, now)


def _begin(phase: Phase, rollout: Rollout, now: float) -> Rollout:
    """Clocks belong to one move, so a new move starts them afresh."""
    moment = to_datetime(now)
    return replace(_end(phase, rollout), started_at=moment, progress=Stopwatch(moment))


def _end(phase: Phase, rollout: Rollout) -> Rollout:
    """A dropped surge is remembered: the way back has no more room than the way there had."""
    return Rollout(
        phase,
        rollout.target,
        rollout.stable,
        rollout.previous,
        rollout.holds,
        abort=rollout.abort,
        started_at=rollout.started_at,
        stable_watched_since=rollout.stable_watched_since,
        without_surge=rollout.without_surge,
    )


def _update_to(revision: str, rollout: Rollout, now: float) -> Rollout:
    begun = _begin(Phase.PROGRESSING, rollout, now)
    return replace(begun, target=revision, abort=None, without_surge=())


def _trust(rollout: Rollout) -> Rollout:
    previous = rollout.previous if rollout.stable == rollout.target else rollout.stable
    ended = _end(Phase.STABLE, rollout)
    return replace(
        ended, stable=rollout.target, previous=previous, stable_watched_since=None, without_surge=()
    )


def _may_fall_back(rollout: Rollout) -> bool:
    """After an undo the previous revision is the target, which helps only until its move ends."""
    too_late = rollout.previous == rollout.target and rollout.phase is not Phase.PROGRESSING
    return rollout.stable_watched_since is not None and not too_late


def _fall_back(rollout: Rollout) -> Rollout:
    found = _with_hold(rollout, Hold.REVISION_LOST, held=False)  # that was about the other one
    return replace(found, stable=rollout.previous, previous="", stable_watched_since=None)


def _put_on_probation(rollout: Rollout, now: float) -> Rollout:
    """Crashes from before now are forgiven: the units that had them have since come to count."""
    moment = to_datetime(now)
    ended = _end(Phase.PROBATION, rollout)
    return replace(ended, watched_since=moment, probation=Stopwatch(moment))


def _time_probation(rollout: Rollout, allowed: float, now: float) -> Rollout:
    watch = rollout.probation
    if watch is None or not allowed or elapsed(watch, now) >= allowed:
        if rollout.abort:  # it was the stable revision's, which serves again
            return replace(_end(rollout.phase, rollout), stable_watched_since=None)
        return _trust(rollout)
    if watch.stopped_at or allowed == math.inf:
        return replace(rollout, probation_ends_at=None)
    return replace(rollout, probation_ends_at=to_datetime(watch.started_at.timestamp() + allowed))


def _has_way_back(rollout: Rollout) -> bool:
    return Hold.REVISION_LOST not in rollout.holds


def _with_hold(rollout: Rollout, hold: Hold, *, held: bool) -> Rollout:
    holds = {*rollout.holds, hold} if held else set(rollout.holds) - {hold}
    return replace(rollout, holds=tuple(sorted(holds)))


def _consistent(rollout: Rollout, now: float) -> Rollout:
    """What follows from the other fields, whichever event changed them."""
    phase, idle = rollout.phase, Hold.SCALED_TO_ZERO in rollout.holds
    if rollout.abort and rollout.moving:
        stuck = rollout.overdue or not _has_way_back(rollout)
        phase = Phase.ROLLBACK_STUCK if stuck else Phase.ROLLING_BACK
    step = rollout.step
    rollout = _with_hold(rollout, Hold.QUEUED, held=bool(rollout.waiting_for))
    for hold, wait in ((Hold.STEP_PAUSE, StepWait.PROMOTION), (Hold.ANALYSIS, StepWait.ANALYSIS)):
        rollout = _with_hold(rollout, hold, held=step is not None and step.waits_for is wait)
    if phase is not Phase.PROGRESSING:
        rollout = _with_hold(rollout, Hold.PARTITION, held=False)
    at_a_step = step is not None and step.waits_for not in (None, StepWait.REPLICAS)
    return replace(
        rollout,
        phase=phase,
        step=step and replace(step, clock=run(step.clock, now, running=not rollout.frozen)),
        progress=run(rollout.progress, now, running=not (rollout.resting or idle or at_a_step)),
        probation=run(rollout.probation, now, running=not idle),
    )
