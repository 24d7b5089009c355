"""A unit's clocks. They live in status, so neither a restart nor a lost pod resets them."""

from typing import NamedTuple

from controller.api.rollout import ClockName, Clocks, Stopwatch
from controller.api.times import to_datetime
from controller.planning.diagnosis import Queued
from controller.planning.rollout.budget import Timeouts


class Wait(NamedTuple):
    """Where an awaited unit stands. The two times start clocks that were not stored yet."""

    since: float
    placed_at: float | None = None  # None while it is not placed
    lasting_error: bool = False  # an error that loading time can't cure shows now
    started: bool = False  # every container got past such errors
    standing_still: bool = False
    queued: Queued = Queued.NO
    pulling: bool = False  # an image is being pulled, which may be the cure


class Deadline(NamedTuple):
    at: float
    clock: ClockName
    blocked: bool = False  # another update is to blame


def advance(clocks: Clocks, wait: Wait, now: float) -> Clocks:
    """Starts and stops the clocks to match the wait. An unchanged wait changes nothing."""
    running = not wait.standing_still
    unplaced = running and wait.placed_at is None
    schedule, ready, error = clocks.schedule, clocks.ready, clocks.error
    if wait.placed_at is None:
        schedule = schedule or _started(min(wait.since, now))
    else:
        ready = ready or _started(min(max(wait.since, wait.placed_at), now))
    if wait.lasting_error:
        error = error or _started(now)
    elif wait.started:
        error = None
    blocked = unplaced and wait.queued is Queued.BLOCKED
    return Clocks(
        run(schedule, now, running=unplaced and wait.queued is Queued.NO),
        # Once started it runs through the loss of the pod, or deleting one would buy time.
        run(ready, now, running=running),
        run(error, now, running=running and (wait.lasting_error or not wait.pulling)),
        (clocks.blocked or _started(now)) if blocked else None,
    )


def halt(clocks: Clocks, now: float) -> Clocks:
    watches = clocks.schedule, clocks.ready, clocks.error
    return Clocks(*(run(each, now, running=False) for each in watches))


def next_deadline(clocks: Clocks, timeouts: Timeouts, *, lasting_error: bool) -> Deadline | None:
    """The first deadline among the running clocks."""
    candidates: list[tuple[Stopwatch | None, float, ClockName, bool]] = [
        (clocks.schedule, timeouts.schedule, "schedule", False),
        (clocks.blocked, timeouts.schedule, "schedule", True),
        (clocks.ready, timeouts.ready, "ready", False),
        (clocks.error if lasting_error else None, timeouts.error, "ready", False),
    ]
    return min(
        (
            Deadline(watch.started_at.timestamp() + allowed, clock, blocked)
            for watch, allowed, clock, blocked in candidates
            if watch and watch.stopped_at is None
        ),
        default=None,
    )


def watch_of(clocks: Clocks, clock: ClockName) -> Stopwatch | None:
    return clocks.ready if clock == "ready" else clocks.blocked or clocks.schedule


def elapsed(watch: Stopwatch, now: float) -> float:
    end = watch.stopped_at.timestamp() if watch.stopped_at else now
    return end - watch.started_at.timestamp()


def run(watch: Stopwatch | None, now: float, *, running: bool) -> Stopwatch | None:
    if watch is None or running == (watch.stopped_at is None):
        return watch
    if running:
        return _started(now - elapsed(watch, now))
    return Stopwatch(watch.started_at, to_datetime(now))


def _started(at: float) -> Stopwatch:
    return Stopwatch(to_datetime(at))
