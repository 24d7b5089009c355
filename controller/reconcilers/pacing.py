"""Coalesces writes that only report. The API server is the bottleneck, so each one saved counts."""

from controller.kube.objects import Key

_SHORTEST_WAIT = 0.25
_WAIT_PER_OBJECT = 0.15  # so a kind gets about seven such writes a second
_LONGEST_WAIT = 15.0
_LONGEST_IN_FLUX = 60.0  # for a status that the next change will outdate anyway
_BUSY = 16  # objects with a change pending


class Pacer:
    """A change waits a moment for the next one, and longer the more objects are changing."""

    def __init__(self) -> None:
        self._pending_since: dict[Key, float] = {}

    def wait(self, key: Key, now: float, *, in_flux: bool = False) -> float | None:
        """Seconds until the object's pending change should be written, or None if that is now."""
        since = self._pending_since.setdefault(key, now)
        others = len(self._pending_since) - 1
        longest = _LONGEST_IN_FLUX if in_flux else _LONGEST_WAIT
        remaining = since + min(_SHORTEST_WAIT + _WAIT_PER_OBJECT * others, longest) - now
        # Asked again by then, as the wait shortens when the others settle.
        return min(remaining, _LONGEST_WAIT) if 0.001 < remaining <= longest + 1 else None

    def __contains__(self, key: Key) -> bool:
        return key in self._pending_since

    @property
    def busy(self) -> bool:
        return len(self._pending_since) > _BUSY

    def forget(self, key: Key) -> None:
        self._pending_since.pop(key, None)
