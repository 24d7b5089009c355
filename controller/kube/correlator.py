"""Decides which Events are new, which repeat an earlier one, and which are too many to send."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from controller.kube.ratelimit import TokenBucket

_OBJECTS = 4096
_SERIES_PER_OBJECT = 64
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

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, V] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        if key not in self._entries:
            self._entries[key] = make()
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        self._entries.move_to_end(key)
        return self._entries[key]

    def drop(self, key: Hashable) -> None:
        self._entries.pop(key, None)


@dataclass(slots=True)
class _Past:
    """The Events of one object."""

    uid: str
    similar: dict[tuple[str, str], _Similar] = field(default_factory=dict)  # by type and reason
    series: _Recent[Series] = field(default_factory=lambda: _Recent(_SERIES_PER_OBJECT))
    # One for each reason, so that a long update's progress can't crowd out how it ends.
    budgets: dict[tuple[str, str], TokenBucket] = field(default_factory=dict)


class Correlator:
    def __init__(self) -> None:
        self._pasts: _Recent[_Past] = _Recent(_OBJECTS)

    def observe(self, event: Occurrence) -> Series | None:
        """The series to send for this occurrence, or None if its reason has had its share."""
        past, group = self._past_of(event.subject), (event.type, event.reason)
        combined = _is_one_of_many(past.similar.setdefault(group, _Similar(event.time)), event)
        identity = group if combined else (group, event.message)
        series = past.series.get(identity, lambda: Series(event.time))
        series.count += 1
        series.message = ("(combined from similar events): " if combined else "") + event.message
        budget = past.budgets.setdefault(group, TokenBucket(1 / _REFILL_SECONDS, _BURST))
        return series if budget.try_take(event.time) else None

    def forget(self, subject: Subject) -> None:
        """Whatever its UID."""
        self._pasts.drop(subject._replace(uid=""))

    def _past_of(self, subject: Subject) -> _Past:
        name = subject._replace(uid="")
        if self._pasts.get(name, lambda: _Past(subject.uid)).uid != subject.uid:
            self._pasts.drop(name)
        return self._pasts.get(name, lambda: _Past(subject.uid))


def _is_one_of_many(similar: _Similar, event: Occurrence) -> bool:
    if event.time - similar.last_time > _SIMILAR_SECONDS:
        similar.messages.clear()
    similar.last_time = event.time
    if len(similar.messages) < _SIMILAR_LIMIT:
        similar.messages.add(event.message)
    return len(similar.messages) == _SIMILAR_LIMIT
