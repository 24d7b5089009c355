"""A `rollingUpdate` block turned into numbers for one component."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from controller.api.rolling_update import RollingUpdate
from controller.api.times import parse_duration
from controller.kube.objects import Json

SCHEDULE_TIMEOUT = 600.0
READY_TIMEOUT = 1800.0
STARTUP_MARGIN = 600.0
ERROR_TIMEOUT = 300.0
PROBATION = 600.0


class Budget(NamedTuple):
    replicas: int
    surge: int
    floor: int  # ready units that an update never goes below
    min_available: int
    batch: int  # broken old units that may be in replacement at once

    @property
    def ceiling(self) -> int:
        return self.replicas + self.surge

    def shifted(self, ready: int) -> "Budget":
        """For so many more units, or fewer, all of which are ready and stay."""
        return self._replace(
            replicas=self.replicas + ready,
            floor=self.floor + ready,
            min_available=self.min_available + ready,
        )


class Timeouts(NamedTuple):
    schedule: float
    ready: float

    @property
    def error(self) -> float:
        return min(self.ready, ERROR_TIMEOUT)


def budget_for(
    settings: RollingUpdate, replicas: int, min_available: int, *, without_surge: bool = False
) -> Budget:
    written = settings.default_surge if settings.max_surge is None else settings.max_surge
    surge = 0 if without_surge else _count(written, replicas, round_up=True)
    unavailable = _count(settings.max_unavailable, replicas, round_up=False)
    if surge == 0:
        unavailable = max(1, unavailable)
    min_available = min(min_available, replicas)
    floor = max(replicas - unavailable, min_available)
    if surge == 0:
        floor = max(0, min(floor, replicas - 1))
    return Budget(replicas, surge, floor, min_available, surge + unavailable)


def timeouts_for(settings: RollingUpdate, pod_specs: Iterable[Json]) -> Timeouts:
    schedule, ready = settings.schedule_timeout, settings.ready_timeout
    return Timeouts(
        parse_duration(schedule) if schedule else SCHEDULE_TIMEOUT,
        parse_duration(ready) if ready else _default_ready_timeout(pod_specs),
    )


def probation_for(settings: RollingUpdate) -> float:
    written = settings.probation
    if written is None:
        return PROBATION
    return 0.0 if written in (0, "0") else parse_duration(str(written))


def _count(value: int | str | None, replicas: int, *, round_up: bool) -> int:
    if not isinstance(value, str):
        return value or 0
    hundredths = int(value.removesuffix("%")) * replicas
    return (hundredths + 99) // 100 if round_up else hundredths // 100


def _default_ready_timeout(pod_specs: Iterable[Json]) -> float:
    budgets = [
        _probe_budget(probe)
        for spec in pod_specs
        for container in (*(spec.get("initContainers") or ()), *(spec.get("containers") or ()))
        if (probe := container.get("startupProbe"))
    ]
    return max(READY_TIMEOUT, max(budgets, default=0) + STARTUP_MARGIN)


def _probe_budget(probe: dict[str, Any]) -> float:
    attempts, period = probe.get("failureThreshold") or 3, probe.get("periodSeconds") or 10
    # A probe may allow for centuries; a deadline must still be a date.
    return min(float((probe.get("initialDelaySeconds") or 0) + attempts * period), 1e9)
