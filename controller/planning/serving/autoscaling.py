"""How many replicas a load needs, by Knative's stable and panic windows."""

import math
from dataclasses import dataclass, replace

PANIC_WINDOW_SHARE = 0.1
PANIC_THRESHOLD = 2
TICK_SECONDS = 2.0
_MAX_GROWTH = 1000
# With no maximum, replicas that wait for a node: this share of those that have one, or this many.
_UNPLACED_SHARE = 0.5
_UNPLACED_REPLICAS = 4
# Averages come from reports that straddle the window's edge, so one steady request may read 1.02.
_TOLERANCE = 0.05


@dataclass(frozen=True)
class Load:
    """Requests in flight, held ones included, summed over the routers."""

    stable: float = 0.0  # averaged over the stable window
    panic: float = 0.0  # averaged over the panic window
    in_flight: int = 0
    known_for: float | None = None  # seconds with every router reporting; None while one is not
    panicked_at: float | None = None  # from the last decision; `known_for` covers a restart

    def incomplete(self) -> "Load":
        """Good for growing, and not for shrinking."""
        return replace(self, known_for=None)

    def __add__(self, other: "Load") -> "Load":
        """The load of two revisions that are sized as one. Its history is this one's."""
        return Load(
            self.stable + other.stable,
            self.panic + other.panic,
            self.in_flight + other.in_flight,
            self.known_for,
            self.panicked_at,
        )


@dataclass(frozen=True)
class Scaling:
    minimum: int
    maximum: int
    target: float
    window: float
    unbounded: bool = False  # the spec has no maximum, so the cluster's room is the limit

    def bound(self, count: int) -> int:
        return max(self.minimum, min(count, self.maximum))


@dataclass(frozen=True)
class Scale:
    replicas: int
    panicked_at: float | None = None
    recheck_at: float | None = None  # None: only new load or a change to the pods can move it


def autoscale(
    scaling: Scaling,
    load: Load,
    *,
    current: int,
    placed: int,
    ready_since: tuple[float, ...],
    routed_at: float,
    now: float,
) -> Scale:
    """`placed` replicas have their nodes. `ready_since` has one time for each ready replica."""
    if scaling.minimum == scaling.maximum:
        return Scale(scaling.minimum)
    ready = max(1, len(ready_since))
    steady, burst = (replicas_for(average, scaling.target) for average in (load.stable, load.panic))
    panicked_at = now if burst >= PANIC_THRESHOLD * ready else load.panicked_at
    if panicked_at is not None and now >= panicked_at + scaling.window:
        panicked_at = None

    count = steady if panicked_at is None else max(steady, burst)
    count = min(max(count, len(ready_since) // 2), _MAX_GROWTH * ready)
    if load.in_flight:  # with no replica they are all held, and no average will show fewer
        count = max(count, 1 if ready_since else replicas_for(load.in_flight, scaling.target))
    if scaling.unbounded:
        unplaced = max(_UNPLACED_REPLICAS, int(_UNPLACED_SHARE * placed))
        count = min(count, max(current, placed + unplaced))

    shrink_at = _may_shrink_at(scaling.window, load, panicked_at, routed_at, now)
    if now < shrink_at:
        count = max(count, current)
    # The last replica's idle time counts from when it got ready, so a slow start is never killed.
    zero_at = min(ready_since, default=math.inf) + scaling.window
    if current and now < zero_at:
        count = max(count, 1)
    count = scaling.bound(count)

    if load.stable or load.in_flight:
        return Scale(count, panicked_at, now + TICK_SECONDS)
    idle_at = max(shrink_at, zero_at if count == 1 else 0.0, now + TICK_SECONDS)
    waits = count > scaling.minimum and idle_at < math.inf
    return Scale(count, panicked_at, idle_at if waits else None)


def replicas_for(average: float, target: float) -> int:
    return max(1, math.ceil(average / target - _TOLERANCE)) if average > 0 else 0


def _may_shrink_at(
    window: float, load: Load, panicked_at: float | None, routed_at: float, now: float
) -> float:
    """Shrinking takes a whole window of known load, with today's traffic and no panic."""
    if load.known_for is None:
        return math.inf
    return max(now - load.known_for, routed_at, panicked_at or 0.0) + window
