"""Timers that are set for every request, and seldom ring."""

import asyncio
from collections.abc import Callable
from time import monotonic

_TICKS_PER_SECOND = 1000  # the event loop's clock is no finer


class Alarm:
    """One timer of the event loop, for all that are due in one tick."""

    __slots__ = ("_pending", "_tick", "_timer", "callbacks")

    def __init__(self, pending: dict[int, "Alarm"], tick: int) -> None:
        self._pending, self._tick = pending, tick
        self.callbacks: set[Callable[[], None]] = set()
        delay = tick / _TICKS_PER_SECOND - monotonic()
        self._timer = asyncio.get_running_loop().call_later(delay, self._ring)

    def cancel(self, callback: Callable[[], None]) -> None:
        """Does nothing once it has rung."""
        if callback in self.callbacks:
            self.callbacks.remove(callback)
            if not self.callbacks:
                self._timer.cancel()
                del self._pending[self._tick]

    def _ring(self) -> None:
        del self._pending[self._tick]
        due, self.callbacks = self.callbacks, set()
        for callback in due:
            callback()


class Alarms:
    """A busy router starts several requests in each tick, and a timer for each is costly."""

    def __init__(self) -> None:
        self._pending: dict[int, Alarm] = {}

    def set(self, at: float, callback: Callable[[], None]) -> Alarm:
        """`at` is by `time.monotonic`."""
        tick = int(at * _TICKS_PER_SECOND + 0.5)
        alarm = self._pending.get(tick)
        if alarm is None:
            alarm = self._pending[tick] = Alarm(self._pending, tick)
        alarm.callbacks.add(callback)
        return alarm
