"""Counts two revisions' replies side by side, for the controller to judge."""

from collections import defaultdict, deque
from collections.abc import Callable

from msgspec.structs import astuple, replace

from controller.api.kfservice.routing import MAX_CALLERS, Comparison, Sample
from controller.api.kfservice.trial import Counts
from controller.kube.objects import Key
from controller.router.alarms import Alarms
from controller.router.meter import Measure
from controller.router.split import ShuffledSplit

CLIENT_LEFT = 499  # as nginx has it; only the metrics see this code
_QUANTILE = 0.9
_ENOUGH = 20  # old replies to fix a latency limit from, and after which it is fixed again
# A revision with little traffic has cold caches and connections, which costs about this much.
_SLACK_SECONDS = 0.005
_BATCH = 128  # counts that are added up at once, which is far cheaper than one at a time


class Outbox:
    """The samples that each open stream of reports has yet to send."""

    def __init__(self, announce: Callable[[], None]) -> None:
        self.announce = announce
        self.readers: dict[object, dict[Sample, tuple[list[Counts], list[Counts]]]] = {}

    def add(self, label: Sample, counts: Counts, *, new: bool) -> None:
        for pending in self.readers.values():
            of_new, of_old = pending[label]
            batch = of_new if new else of_old
            batch.append(counts)
            if len(batch) >= _BATCH:
                batch[:] = [_total(batch)]
        # Each bad reply that a verdict waits for is one that a caller gets.
        if new and _is_bad(counts):
            self.announce()

    def take(self, reader: object) -> tuple[Sample, ...]:
        """What was added since the reader's last call. Its first call starts the counting."""
        pending = self.readers.get(reader, {})
        self.readers[reader] = defaultdict(lambda: ([], []))
        return tuple(
            replace(label, new=_total(new), old=_total(old))
            for label, (new, old) in pending.items()
        )


def _total(batch: list[Counts]) -> Counts:
    return Counts(*map(sum, zip(*map(astuple, batch), strict=True)))


def _is_bad(counts: Counts) -> bool:
    errors = counts.failed or counts.rejected or counts.empty
    return bool(errors or counts.slow or counts.lagged or counts.differed)


class Tally:
    """One comparison at this router."""

    def __init__(self, service: Key, comparison: Comparison, outbox: Outbox) -> None:
        self.comparison, self.outbox = comparison, outbox
        self.share = 0.0
        self.alarms = Alarms()
        self._label = Sample(*service, comparison.id, self.share)
        self._callers: set[str] = set()
        self._copies = ShuffledSplit({})
        self._limits: dict[Measure, tuple[float | None, int]] = {}  # each with its age

    def follow(self, comparison: Comparison, new_weight: int, old_weight: int) -> None:
        self.comparison = comparison
        percent = comparison.mirror
        if self._copies.weights.get("copy", 0) != percent:
            self._copies = ShuffledSplit({"copy": percent, "": 100 - percent})
        # A copy and its original are one request on each side.
        self.share = 0.5 if percent else new_weight / ((new_weight + old_weight) or 1)
        self._label = replace(self._label, share=self.share)

    def wants_copy(self) -> bool:
        return bool(self._copies.pick())

    def label(self, caller: str) -> Sample | None:
        """None if the request is not to count. A caller's requests are one piece of evidence."""
        if not (self.outbox.readers and 0 < self.share < 1):
            return None
        if not caller:
            return self._label
        if caller in self._callers or len(self._callers) >= MAX_CALLERS:
            return None
        self._callers.add(caller)
        return replace(self._label, caller=caller)

    def limit(
        self, old_latencies: deque[float], measure: Measure = "Reply", *, new: bool
    ) -> float | None:
        """Past this a request is slow. Earlier replies set it, so it favours neither side."""
        limit, age = self._limits.get(measure) or (None, 0)
        age += 1
        if (limit is None or age >= _ENOUGH) and len(old_latencies) >= _ENOUGH:
            ordered = sorted(old_latencies)
            limit, age = ordered[int(_QUANTILE * len(ordered))], 0
        self._limits[measure] = limit, age
        if limit is None or not new:
            return limit
        return max(limit * self.comparison.max_slowdown, limit + _SLACK_SECONDS)
