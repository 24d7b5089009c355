"""The supervisor's clocks. They live in status, so nothing that befalls a pod resets them."""

from typing import Literal, NamedTuple

from controller.api.rolling_update import Clocks, Policy, RollingUpdate, Stopwatch
from controller.api.times import to_datetime
from controller.planning.rollout.budget import Timeouts


class Wait(NamedTuple):
    """Where an awaited unit stands. The two times start clocks that were not stored yet."""

    since: float
    placed_at: float | None = None  # None while it is not placed
    lasting_error: bool = False  # an image or container-config error shows now
    started: bool = False  # every container got past such errors
    standing_still: bool = False
    queued: bool = False  # it waits its turn for room, which stops the schedule clock alone


class Deadline(NamedTuple):
    at: float
    clock: Literal["schedule", "ready"]

    def policy(self, settings: RollingUpdate) -> Policy:
        return (
            settings.on_schedule_timeout if self.clock == "schedule" else settings.on_ready_timeout
        )


def advance(clocks: Clocks, wait: Wait, now: float) -> Clocks:
    """Starts and stops the clocks to match the wait. An unchanged wait changes nothing."""
    running = not wait.standing_still
    schedule, ready, error = clocks.schedule, clocks.ready, clocks.error
    if wait.placed_at is None:
        schedule = schedule or _started(min(wait.since, now))
    else:
        ready = ready or _started(min(max(wait.since, wait.placed_at), now))
    if wait.lasting_error:
        error = error or _started(now)
    elif wait.started:
        error = None
    return Clocks(
        _set(schedule, running and wait.placed_at is None and not wait.queued, now),
        # Once started it runs through the loss of the pod, or deleting one would buy time.
        _set(ready, running, now),
        _set(error, running, now),
    )


def halt(clocks: Clocks, now: float) -> Clocks:
    return Clocks(
        *(_set(each, False, now) for each in (clocks.schedule, clocks.ready, clocks.error))
    )


def next_deadline(clocks: Clocks, timeouts: Timeouts, *, lasting_error: bool) -> Deadline | None:
    """The first deadline among the running clocks."""
    candidates: list[tuple[Stopwatch | None, float, Literal["schedule", "ready"]]] = [
        (clocks.schedule, timeouts.schedule, "schedule"),
        (clocks.ready, timeouts.ready, "ready"),
        (clocks.error if lasting_error else None, timeouts.error, "ready"),
    ]
    return min(
        (
            Deadline(watch.started_at.timestamp() + allowed, clock)
            for watch, allowed, clock in candidates
            if watch and watch.stopped_at is None
        ),
        default=None,
    )


def elapsed(watch: Stopwatch, now: float) -> float:
    end = watch.stopped_at.timestamp() if watch.stopped_at else now
    return end - watch.started_at.timestamp()


def _started(at: float) -> Stopwatch:
    return Stopwatch(to_datetime(at))


def _set(watch: Stopwatch | None, running: bool, now: float) -> Stopwatch | None:
    if watch is None or running == (watch.stopped_at is None):
        return watch
    if running:
        return _started(now - elapsed(watch, now))
    return Stopwatch(watch.started_at, to_datetime(now))
