"""An informer's objects, by key and by index."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Generic, TypeVar

import structlog

from controller.kube.objects import HasMetadata, Key

T = TypeVar("T", bound=HasMetadata)

log = structlog.get_logger()


class Index(Generic[T]):
    """Objects by the values that a function gives them. The function must be pure."""

    def __init__(self, values_of: Callable[[T], Iterable[Hashable]]) -> None:
        self._values_of = values_of
        self._buckets: dict[Hashable, dict[Key, T]] = {}

    def get(self, value: Hashable) -> Collection[T]:
        """A snapshot, so it is safe to hold across an await."""
        bucket = self._buckets.get(value)
        return tuple(bucket.values()) if bucket else ()

    def count(self, value: Hashable) -> int:
        return len(self._buckets.get(value, ()))

    def move(self, key: Key, old: T | None, new: T | None) -> None:
        kept: Collection[Hashable] = ()
        if new is not None:
            kept = self._values(new)
            for value in kept:
                self._buckets.setdefault(value, {})[key] = new
        if old is not None:
            for value in self._values(old):
                if value not in kept and (bucket := self._buckets.get(value)) is not None:
                    bucket.pop(key, None)
                    if not bucket:
                        del self._buckets[value]

    def _values(self, obj: T) -> tuple[Hashable, ...]:
        try:
            return tuple(self._values_of(obj))
        except Exception:  # one odd object must not stop the cache for all the others
            log.exception("could not index an object", object=str(obj.metadata.key))
            return ()


class Store(Generic[T]):
    def __init__(self) -> None:
        self.objects: dict[Key, T] = {}
        self._indexes: list[Index[T]] = []

    def add_index(self, values_of: Callable[[T], Iterable[Hashable]]) -> Index[T]:
        index = Index(values_of)
        for key, obj in self.objects.items():
            index.move(key, None, obj)
        self._indexes.append(index)
        return index

    def put(self, key: Key, obj: T) -> None:
        old = self.objects.get(key)
        self.objects[key] = obj
        for index in self._indexes:
            index.move(key, old, obj)

    def pop(self, key: Key) -> T | None:
        old = self.objects.pop(key, None)
        for index in self._indexes:
            index.move(key, old, None)
        return old
