"""Decides which Events are new, which repeat an earlier one, and which are too many to send."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from controller.kube.ratelimit import TokenBucket

_REMEMBERED = 4096
_BURST = 25
_REFILL_SECONDS = 300.0
_SIMILAR_LIMIT = 10
_SIMILAR_SECONDS = 600.0

V = TypeVar("V")


class Subject(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class Occurrence(NamedTuple):
    subject: Subject
    type: str
    reason: str
    message: str
    time: float


@dataclass(slots=True)
class Series:
    """One Event object, and the occurrences that it stands for."""

    first_time: float
    message: str = ""
    count: int = 0
    name: str = ""  # given when it is first sent


@dataclass(slots=True)
class _Similar:
    last_time: float
    messages: set[str] = field(default_factory=set)


class _Recent(Generic[V]):
    """A map that drops what was used longest ago."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, V] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        if key not in self._entries:
            self._entries[key] = make()
            if len(self._entries) > _REMEMBERED:
                self._entries.popitem(last=False)
        self._entries.move_to_end(key)
        return self._entries[key]


class Correlator:
    def __init__(self) -> None:
        self._similar: _Recent[_Similar] = _Recent()
        self._series: _Recent[Series] = _Recent()
        self._budgets: _Recent[TokenBucket] = _Recent()

    def observe(self, event: Occurrence) -> Series | None:
        """The series to send for this occurrence, or None if its object has had its share."""
        group = (event.subject, event.type, event.reason)
        combined = self._is_one_of_many(group, event)
        identity = group if combined else (group, event.message)
        series = self._series.get(identity, lambda: Series(event.time))
        series.count += 1
        series.message = ("(combined from similar events): " if combined else "") + event.message
        # A budget for each type, so that a long update's progress can't crowd out its warning.
        budget = self._budgets.get(
            (event.subject, event.type), lambda: TokenBucket(1 / _REFILL_SECONDS, _BURST)
        )
        return series if budget.try_take(event.time) else None

    def _is_one_of_many(self, group: Hashable, event: Occurrence) -> bool:
        similar = self._similar.get(group, lambda: _Similar(event.time))
        if event.time - similar.last_time > _SIMILAR_SECONDS:
            similar.messages.clear()
        similar.last_time = event.time
        if len(similar.messages) < _SIMILAR_LIMIT:
            similar.messages.add(event.message)
        return len(similar.messages) == _SIMILAR_LIMIT
