"""A keyed work queue: no key runs twice at once, and no request for a pass is lost."""

import asyncio
import math
from collections import OrderedDict
from dataclasses import dataclass

from controller.kube.metrics import QueueMetrics
from controller.kube.objects import Key
from controller.kube.ratelimit import backoff

_FIRST_RETRY = 0.005
_LONGEST_RETRY = 30.0


@dataclass(slots=True)
class _Alarm:
    """A key's one timer, which rings at the earlier of two times."""

    asked: float = math.inf  # by `add_after`; it stands until it has rung
    planned: float = math.inf  # by the key's last pass; the next pass replaces it
    low_priority: bool = False
    handle: asyncio.TimerHandle | None = None


@dataclass(slots=True)
class _Held:
    since: float
    low_priority: bool
    again: bool | None = None  # if it was added meanwhile, whether only at low priority


class WorkQueue:
    def __init__(self, metrics: QueueMetrics) -> None:
        self._metrics = metrics
        self._urgent: OrderedDict[Key, float] = OrderedDict()  # each with when it was added
        self._low: OrderedDict[Key, float] = OrderedDict()
        self._held: dict[Key, _Held] = {}
        self._alarms: dict[Key, _Alarm] = {}
        self._failures: dict[Key, int] = {}
        self._ready = asyncio.Semaphore(0)  # counts the waiting keys
        self._closed = False
        metrics.depth.set_function(lambda: len(self._urgent))
        metrics.low_depth.set_function(lambda: len(self._low))
        metrics.unfinished.set_function(lambda: sum(self._ages()))
        metrics.longest.set_function(lambda: max(self._ages(), default=0.0))

    def __len__(self) -> int:
        return len(self._urgent) + len(self._low)

    @property
    def active(self) -> int:
        return len(self._held)

    @property
    def timers(self) -> int:
        return len(self._alarms)

    def add(self, key: Key, *, low_priority: bool = False) -> None:
        """Ask for a pass now, even if the key is backing off. The higher priority wins."""
        if self._closed or key in self._urgent:
            return
        if held := self._held.get(key):
            if held.again is None:
                self._metrics.adds.inc()
            held.again = low_priority and held.again is not False
        elif key not in self._low:
            self._metrics.adds.inc()
            self._push(key, low_priority)
        elif not low_priority:
            self._urgent[key] = self._low.pop(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Ask for a pass later. Of several such requests the earliest is kept."""
        if seconds <= 0:
            self.add(key)
            return
        alarm = self._alarms.get(key) or _Alarm()
        if (due := _now() + seconds) < alarm.asked:
            alarm.asked, alarm.low_priority = due, False
            self._arm(key, alarm)

    def plan(self, key: Key, seconds: float | None) -> None:
        """A pass succeeded: forget its failures, and replace the deadline that the last one set."""
        self._failures.pop(key, None)
        if seconds is None and key not in self._alarms:
            return
        alarm = self._alarms.get(key) or _Alarm()
        alarm.planned = math.inf if seconds is None else _now() + seconds
        alarm.low_priority = False
        self._arm(key, alarm)

    def retry(self, key: Key) -> float:
        """A pass failed: come back after the returned wait, or at an earlier deadline."""
        failures = self._failures.get(key, 0)
        self._failures[key] = failures + 1
        self._metrics.retries.inc()
        wait = backoff(failures, _FIRST_RETRY, _LONGEST_RETRY)
        alarm = self._alarms.get(key) or _Alarm(low_priority=self.is_low_priority(key))
        alarm.planned = min(alarm.planned, _now() + wait)
        self._arm(key, alarm)
        return wait

    def forget(self, key: Key) -> None:
        """Drop the key's timer and its failures."""
        self._failures.pop(key, None)
        if (alarm := self._alarms.pop(key, None)) and alarm.handle:
            alarm.handle.cancel()

    def is_low_priority(self, key: Key) -> bool:
        return key in self._held and self._held[key].low_priority

    async def get(self) -> Key | None:
        """The next key, which must be given to `done`; None after `shut_down`."""
        await self._ready.acquire()  # the only wait, so a cancelled caller takes no key with it
        if self._closed:
            self._ready.release()  # for the next idle worker
            return None
        low_priority = not self._urgent
        key, added_at = (self._low if low_priority else self._urgent).popitem(last=False)
        now = _now()
        self._held[key] = _Held(now, low_priority)
        self._metrics.waited.observe(now - added_at)
        return key

    def done(self, key: Key) -> None:
        held = self._held.pop(key)
        self._metrics.worked.observe(_now() - held.since)
        if held.again is not None and not self._closed:
            self._push(key, held.again)

    def shut_down(self) -> None:
        self._closed = True
        for key in list(self._alarms):
            self.forget(key)
        self._ready.release()

    def _push(self, key: Key, low_priority: bool) -> None:
        (self._low if low_priority else self._urgent)[key] = _now()
        self._ready.release()

    def _arm(self, key: Key, alarm: _Alarm) -> None:
        if alarm.handle:
            alarm.handle.cancel()
        due = min(alarm.asked, alarm.planned)
        if due == math.inf or self._closed:
            self._alarms.pop(key, None)
            return
        alarm.handle = asyncio.get_running_loop().call_at(due, self._ring, key, due)
        self._alarms[key] = alarm

    def _ring(self, key: Key, due: float) -> None:
        alarm = self._alarms[key]
        if alarm.asked <= due:
            alarm.asked = math.inf
        if alarm.planned <= due:
            alarm.planned = math.inf
        self._arm(key, alarm)
        self.add(key, low_priority=alarm.low_priority)

    def _ages(self) -> list[float]:
        return [_now() - held.since for held in self._held.values()]


def _now() -> float:
    return asyncio.get_running_loop().time()
