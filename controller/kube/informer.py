"""Keeps a cache of one kind in step with the cluster: list, then watch, and list again if lost."""

import asyncio
import random
import time
from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import aclosing
from typing import Generic, TypeVar

import msgspec
import structlog

from controller.kube.client import Client, decode_bare
from controller.kube.errors import Gone, KubeError, NotFound, Undecodable, error_from
from controller.kube.objects import HasMetadata, Key, ObjectMeta, Resource
from controller.kube.ratelimit import backoff
from controller.kube.store import Index, Store
from controller.kube.watch_events import Added, Deleted, Updated, WatchEvent

__all__ = ["Index", "Informer", "version_number"]

T = TypeVar("T", bound=HasMetadata)

_FIRST_RETRY = 0.1
_LONGEST_RETRY = 1.0  # before jitter; low, so that the cache is back soon after the server is
_INSTALL_POLL = 3.0
_SHORTEST_WATCH = 1.0  # one that ends sooner, with no event, counts as a failure
_WEDGED_AFTER = 600.0  # longer than a request can take with all its retries
_SLICE = 100  # objects handled between turns of the event loop

log = structlog.get_logger()


class _Line(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


_decode_lines = msgspec.json.Decoder(_Line).decode_lines


def version_number(resource_version: str) -> int:
    """A resourceVersion as a number to compare within one kind, or 0 if it is not one."""
    return int(resource_version) if resource_version.isdecimal() else 0


class Informer(Generic[T]):
    """Cached objects are shared and read-only. Only the watch changes them, never a write's reply.

    With `optional`, a kind that the cluster doesn't serve counts as synced and empty.
    A watch is renewed within `watch_seconds`, which bounds how long a dead one goes unnoticed.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource[T],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        optional: bool = False,
        watch_seconds: int = 60,
    ) -> None:
        self.resource = resource
        self.namespace = namespace if resource.namespaced else ""
        self.synced = asyncio.Event()
        self.installed = not optional
        self.last_contact = 0.0  # epoch seconds
        self._client = client
        self._labels = labels
        self._fields = fields
        self._optional = optional
        self._watch_seconds = watch_seconds
        self._store: Store[T] = Store()
        self._version = ""
        self._handlers: list[Callable[[WatchEvent[T]], object]] = []
        self._install_handlers: list[Callable[[], object]] = []
        self._waiters: dict[Key, list[Callable[[], None]]] = {}
        self._active_at: float | None = None
        self._ended = False
        self._failures = 0

    @property
    def resource_version(self) -> int:
        """The cache holds every change up to this version."""
        return version_number(self._version)

    @property
    def healthy(self) -> bool:
        """False once `run` has ended or hangs. An informer that keeps retrying is healthy."""
        if self._active_at is None:
            return True
        return not self._ended and time.monotonic() - self._active_at < _WEDGED_AFTER

    def get(self, key: Key) -> T | None:
        return self._store.objects.get(key)

    def all(self) -> Collection[T]:
        """A snapshot, so it is safe to hold across an await."""
        return tuple(self._store.objects.values())

    def add_index(self, values_of: Callable[[T], Iterable[Hashable]]) -> Index[T]:
        return self._store.add_index(values_of)

    def subscribe(self, handler: Callable[[WatchEvent[T]], object]) -> None:
        """A late subscriber is first told of what the cache already holds."""
        self._handlers.append(handler)
        for obj in self.all():
            self._call(handler, Added(obj, initial=True))

    def resync(self, key: Key) -> None:
        """Tell the subscribers of a cached object again, as something that bears on it changed."""
        if obj := self.get(key):
            self._notify(Updated(obj, obj))

    def on_installed(self, callback: Callable[[], object]) -> None:
        """Call back whenever `installed` changes, in either direction."""
        self._install_handlers.append(callback)

    def add_waiter(self, key: Key, wake: Callable[[], None]) -> None:
        """Call `wake` once: at the next event for this key, the next bookmark or the next list."""
        self._waiters.setdefault(key, []).append(wake)

    def remove_waiter(self, key: Key, wake: Callable[[], None]) -> None:
        waiters = self._waiters.get(key, [])
        if wake in waiters:
            waiters.remove(wake)
            if not waiters:
                del self._waiters[key]

    async def read_live(self, key: Key) -> tuple[ObjectMeta | None, int]:
        """The object as a list by this informer would have it now, and that list's version."""
        fields = ",".join(filter(None, (self._fields, f"metadata.name={key.name}")))
        found, version = None, ""
        async for page in self._client.pages(
            self.resource, key.namespace, labels=self._labels, fields=fields
        ):
            version = page.metadata.resource_version
            if page.items:
                found = decode_bare(page.items[0]).metadata
        return found, version_number(version)

    async def run(self) -> None:
        """Runs until cancelled. No error from the API server ends it."""
        self._ended = False
        try:
            await self._list_and_watch()
        finally:
            self._ended = True

    async def _list_and_watch(self) -> None:
        listed = False
        while True:
            self._active_at = time.monotonic()
            try:
                if not listed:
                    await self._list()
                    listed = True
                if await self._watch():
                    continue
            except KubeError as error:
                listed = listed and not isinstance(error, Gone | NotFound | Undecodable)
                if self._optional and isinstance(error, NotFound):
                    self._touch()
                    await self._replace({}, "", installed=False)
                    await asyncio.sleep(_INSTALL_POLL)
                    continue
                self._report(error)
            wait = backoff(self._failures, _FIRST_RETRY, _LONGEST_RETRY)
            self._failures += 1
            await asyncio.sleep(wait * random.uniform(1, 2))

    def _report(self, error: KubeError) -> None:
        if isinstance(error, Gone):
            log.info("watch expired, listing again", resource=self.resource.plural)
        elif self._failures % 20 == 0:  # about every 30 s of an outage
            log.warning("cannot watch, retrying", resource=self.resource.plural, error=str(error))

    async def _list(self) -> None:
        """Build the new contents aside, so that a list that fails halfway changes nothing."""
        fresh: dict[Key, T] = {}
        version = ""
        async for page in self._client.pages(
            self.resource, self.namespace, labels=self._labels, fields=self._fields
        ):
            self._touch()
            version = page.metadata.resource_version
            for count, raw in enumerate(page.items or (), start=1):
                metadata, obj = self._decode(raw)
                if obj is not None:
                    key = metadata.key
                    cached = self.get(key)
                    # Keeping what is unchanged means that a relist doesn't double the memory.
                    same = cached is not None and cached.metadata == metadata
                    fresh[key] = cached if same and cached is not None else obj
                if count % _SLICE == 0:
                    await asyncio.sleep(0)
        await self._replace(fresh, version, installed=True)

    async def _replace(self, fresh: dict[Key, T], version: str, *, installed: bool) -> None:
        """Once the cache has readers this is one step, whose cost is in what changed."""
        initial = not self.synced.is_set()
        cached = self._store.objects
        for key in [key for key in cached if key not in fresh]:
            self._remove(key)
        for count, (key, obj) in enumerate(fresh.items(), start=1):
            if cached.get(key) is not obj:
                self._put(key, obj, initial=initial)
            if initial and count % _SLICE == 0:
                await asyncio.sleep(0)
        self._version = version
        self.synced.set()
        if installed != self.installed:
            self.installed = installed
            for callback in self._install_handlers:
                self._call(callback)
        self._wake_all()

    async def _watch(self) -> bool:
        """Follow one watch to its end. False if it ended so soon that the next should wait."""
        started, first_version = time.monotonic(), self._version
        stream = self._client.watch(
            self.resource,
            self.namespace,
            version=self._version,
            seconds=max(1, round(self._watch_seconds * random.uniform(0.75, 1))),
            labels=self._labels,
            fields=self._fields,
        )
        opened = False
        try:
            async with aclosing(stream):
                async for lines in stream:
                    opened = True
                    self._touch()
                    await self._apply_lines(lines)
        finally:
            lasted = opened and time.monotonic() - started >= _SHORTEST_WATCH
            worked = lasted or self._version != first_version
            if worked:
                self._failures = 0
        return worked

    async def _apply_lines(self, lines: bytes) -> None:
        try:
            for count, line in enumerate(_decode_lines(lines), start=1):
                self._apply(line)
                if count % _SLICE == 0:
                    await asyncio.sleep(0)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Undecodable(f"the watch sent something that is no event: {error}") from error

    def _apply(self, line: _Line) -> None:
        if line.type == "ERROR":
            raise error_from(bytes(line.object))
        if line.type == "BOOKMARK":
            self._version = decode_bare(line.object).metadata.resource_version
            self._wake_all()
            return
        if line.type == "DELETED":
            metadata, obj = decode_bare(line.object).metadata, None
        else:
            metadata, obj = self._decode(line.object)
        key = metadata.key
        self._version = metadata.resource_version
        if obj is None:
            self._remove(key)
        elif obj is not self.get(key):
            self._put(key, obj)
        for wake in self._waiters.pop(key, ()):
            wake()

    def _decode(self, raw: msgspec.Raw) -> tuple[ObjectMeta, T | None]:
        """An object that can't be decoded stays in the cache as it last could be, if ever."""
        try:
            # Copied, or a type that keeps a Raw field would keep the whole page alive.
            obj = self.resource.decode(raw.copy())
        except Exception as error:
            metadata = decode_bare(raw).metadata
            log.warning(
                "skipping an object that cannot be decoded",
                resource=self.resource.plural,
                object=str(metadata.key),
                error=str(error),
            )
            cached = self.get(metadata.key)
            same = cached is not None and cached.metadata.uid == metadata.uid
            return metadata, cached if same else None
        return obj.metadata, obj

    def _put(self, key: Key, obj: T, *, initial: bool = False) -> None:
        old = self.get(key)
        if old is not None and old.metadata.uid != obj.metadata.uid:
            self._remove(key)
            old = None
        self._store.put(key, obj)
        self._notify(Added(obj, initial) if old is None else Updated(old, obj))

    def _remove(self, key: Key) -> None:
        old = self._store.pop(key)
        if old is not None:
            self._notify(Deleted(old))

    def _notify(self, event: WatchEvent[T]) -> None:
        for handler in self._handlers:
            self._call(handler, event)

    def _call(self, handler: Callable[..., object], *arguments: object) -> None:
        try:
            handler(*arguments)
        except Exception:  # the cache and the other subscribers go on
            log.exception("an informer's subscriber failed", resource=self.resource.plural)

    def _wake_all(self) -> None:
        waiters, self._waiters = self._waiters, {}
        for wakes in waiters.values():
            for wake in wakes:
                wake()

    def _touch(self) -> None:
        self.last_contact = time.time()
        self._active_at = time.monotonic()
