"""Counts two revisions' replies side by side, for the controller to judge."""

import asyncio
from collections import deque
from collections.abc import Callable
from time import monotonic

from controller.api.kfservice.routing import MAX_CALLERS, Comparison, Sample
from controller.api.kfservice.trial import Counts
from controller.kube.objects import Key
from controller.router.split import ShuffledSplit

CLIENT_LEFT = 499  # as nginx has it; only the metrics see this code
_QUANTILE = 0.9
_ENOUGH = 20  # old replies to fix a latency limit from, and after which it is fixed again
# A revision with little traffic has cold caches and connections, which costs about this much.
_SLACK_SECONDS = 0.005
_NOTHING = Counts()


class Outbox:
    """The samples that each open stream of reports has yet to send."""

    def __init__(self, announce: Callable[[], None]) -> None:
        self._announce = announce
        self.readers: dict[object, dict[Sample, tuple[Counts, Counts]]] = {}

    def add(self, label: Sample, new: Counts, old: Counts) -> None:
        for pending in self.readers.values():
            before = pending.get(label)
            pending[label] = (before[0] + new, before[1] + old) if before else (new, old)
        # Each bad reply that a verdict waits for is one that a caller gets.
        if new.failed or new.rejected or new.slow or new.differed:
            self._announce()


class Tally:
    """One comparison at this router."""

    def __init__(self, service: Key, comparison: Comparison, outbox: Outbox) -> None:
        self.comparison, self.outbox = comparison, outbox
        self.share = 0.0
        self._service = service
        self._callers: set[str] = set()
        self._copies = ShuffledSplit({})
        self._limit: float | None = None
        self._limit_age = 0

    def follow(self, comparison: Comparison, new_weight: int, old_weight: int) -> None:
        self.comparison = comparison
        percent = comparison.mirror
        if self._copies.weights.get("copy", 0) != percent:
            self._copies = ShuffledSplit({"copy": percent, "": 100 - percent})
        # A copy and its original are one request on each side.
        self.share = 0.5 if percent else new_weight / ((new_weight + old_weight) or 1)

    def wants_copy(self) -> bool:
        return bool(self._copies.pick())

    def label(self, caller: str) -> Sample | None:
        """None if the request is not to count. A caller's requests are one piece of evidence."""
        if not (self.outbox.readers and 0 < self.share < 1):
            return None
        if caller:
            if caller in self._callers or len(self._callers) >= MAX_CALLERS:
                return None
            self._callers.add(caller)
        return Sample(*self._service, self.comparison.id, self.share, caller)

    def limit(self, old_latencies: deque[float], *, new: bool) -> float | None:
        """Past this a request is slow. Earlier replies set it, so it favours neither side."""
        self._limit_age += 1
        due = self._limit is None or self._limit_age >= _ENOUGH
        if due and len(old_latencies) >= _ENOUGH:
            ordered = sorted(old_latencies)
            self._limit, self._limit_age = ordered[int(_QUANTILE * len(ordered))], 0
        if self._limit is None or not new:
            return self._limit
        return max(self._limit * self.comparison.max_slowdown, self._limit + _SLACK_SECONDS)


class Observation:
    """One request in one comparison."""

    __slots__ = ("_began", "_label", "_limit", "_new", "_outbox", "_timer")

    def __init__(self, outbox: Outbox, label: Sample, *, new: bool) -> None:
        self._outbox, self._label, self._new = outbox, label, new
        self._began: float | None = None
        self._limit: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    def time(self, limit: float | None) -> None:
        """A slow request counts when it passes the limit, since it may never end."""
        self._began, self._limit = monotonic(), limit
        if limit is not None:
            self._timer = asyncio.get_running_loop().call_later(limit, self._passed_limit)

    def stop_timing(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._began = self._timer = None

    def finish(self, code: int) -> None:
        began, undecided = self._began, self._timer is not None
        self.stop_timing()
        if code == CLIENT_LEFT:
            return
        if began is None or not 200 <= code < 400:
            self._add(Counts(1, failed=int(code >= 500), rejected=int(400 <= code < 500)))
            return
        seconds = monotonic() - began
        slow = undecided and seconds > (self._limit or 0.0)
        self._add(Counts(1, timed=int(undecided), slow=int(slow), measured=1, seconds=seconds))

    def _passed_limit(self) -> None:
        self._timer = None
        self._add(Counts(timed=1, slow=1))

    def _add(self, counts: Counts) -> None:
        self._outbox.add(self._label, *((counts, _NOTHING) if self._new else (_NOTHING, counts)))
