"""Holds a key's next pass back until the caches show the writes of its last one.

Nearly always the watch delivers the write within milliseconds. When a write's outcome is unknown,
or its event is overdue (the informer's selector may not match the object), the object is read
live, and the cache is then expected to reach that state instead. Nothing lapses on time alone.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import structlog

from controller.kube.errors import KubeError, NotFound
from controller.kube.informer import Informer, version_number
from controller.kube.objects import Key, ObjectMeta
from controller.kube.ratelimit import backoff

_SWEEP_SECONDS = 0.5
_FIRST_CHECK = 2.0  # a watch that is merely busy is seldom this far behind
_LONGEST_CHECK = 30.0
_CONCURRENT_READS = 8

log = structlog.get_logger()


@dataclass(slots=True, eq=False)
class _Expectation:
    """Met by either of `version` and `uid`. With neither, only a live read can settle it."""

    informer: Informer[Any]
    key: Key
    version: int = 0  # the informer has reached this
    uid: str = ""  # this object has left the cache
    terminating_counts: bool = False
    checks: int = 0
    check_at: float = 0.0

    @property
    def in_doubt(self) -> bool:
        return not self.version and not self.uid

    def met(self) -> bool:
        if self.version and self.informer.resource_version >= self.version:
            return True
        if not self.uid:
            return False
        cached = self.informer.get(self.key)
        if cached is None or cached.metadata.uid != self.uid:
            return True
        return self.terminating_counts and bool(cached.metadata.terminating)


@dataclass(slots=True)
class _Wait:
    callback: Callable[[], None]
    blocker: _Expectation
    wake: Callable[[], None]


class Expectations:
    """Keyed by the reconciled object. `run` makes the live reads and drops what nobody asks for."""

    def __init__(self) -> None:
        self._pending: dict[Key, list[_Expectation]] = {}
        self._waits: dict[Key, _Wait] = {}
        self._verifying: set[Key] = set()
        self._reads = asyncio.Semaphore(_CONCURRENT_READS)
        self._any_pending = asyncio.Event()
        self._any_doubt = asyncio.Event()

    def __len__(self) -> int:
        return len(self._pending)

    def expect_version(self, key: Key, informer: Informer[Any], written: ObjectMeta) -> None:
        version = version_number(written.resource_version)
        if version > informer.resource_version:
            self._add(key, _Expectation(informer, written.key, version=version))

    def expect_deletion(self, key: Key, informer: Informer[Any], deleted: ObjectMeta) -> None:
        self._add(
            key, _Expectation(informer, deleted.key, uid=deleted.uid, terminating_counts=True)
        )

    def doubt(self, key: Key, informer: Informer[Any], target: Key) -> None:
        """The cached state of `target` can't be trusted until it has been read live."""
        self._add(key, _Expectation(informer, target))

    def satisfied(self, key: Key) -> bool:
        pending = self._pending.get(key)
        if pending is None:
            return True
        pending[:] = [expectation for expectation in pending if not expectation.met()]
        if not pending:
            del self._pending[key]
        return not pending

    def call_when_satisfied(self, key: Key, callback: Callable[[], None]) -> None:
        """Call back once, perhaps at once. This replaces the key's earlier callback."""
        self._stop_waiting(key)
        if self.satisfied(key):
            callback()
            return
        blocker = self._pending[key][-1]  # the latest write is likely the last to show
        wait = self._waits[key] = _Wait(callback, blocker, lambda: self._recheck(key))
        blocker.informer.add_waiter(blocker.key, wait.wake)

    def forget(self, key: Key) -> None:
        self._pending.pop(key, None)
        self._recheck(key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                if not self._pending:
                    self._any_pending.clear()
                    await self._any_pending.wait()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_SECONDS):
                        await self._any_doubt.wait()
                self._any_doubt.clear()
                for key in list(self._pending):
                    if self.satisfied(key):
                        self._recheck(key)
                    elif key not in self._verifying and self._due(key):
                        self._verifying.add(key)
                        tasks.create_task(self.verify(key))

    async def verify(self, key: Key) -> None:
        """Make the live reads that are due for this key. One that fails is made again later."""
        try:
            async with self._reads:
                while not self.satisfied(key) and (expectation := self._due(key)):
                    await self._verify_one(key, expectation)
        except KubeError as error:
            log.debug("could not check a write", key=str(key), error=str(error))
        finally:
            self._verifying.discard(key)
        self._recheck(key)

    async def _verify_one(self, key: Key, expectation: _Expectation) -> None:
        informer, target = expectation.informer, expectation.key
        # The read speaks only for writes that ended before it began.
        settled = [e for e in self._pending[key] if e.informer is informer and e.key == target]
        try:
            live, list_version = await informer.read_live(target)
        except NotFound:  # the kind is not installed, so there is nothing to wait for
            self._swap(key, settled, None)
            return
        successor = _Expectation(informer, target, checks=expectation.checks + 1)
        if live is not None:
            successor.version = version_number(live.resource_version)
        elif (cached := informer.get(target)) is not None:
            successor.version, successor.uid = list_version, cached.metadata.uid
        self._swap(key, settled, None if successor.in_doubt else successor)
        if not successor.in_doubt and not successor.met():
            self._postpone(key, informer, successor.checks)

    def _swap(self, key: Key, old: list[_Expectation], new: _Expectation | None) -> None:
        if (pending := self._pending.get(key)) is not None:
            pending[:] = [each for each in pending if each not in old] + ([new] if new else [])

    def _postpone(self, key: Key, informer: Informer[Any], checks: int) -> None:
        """The watch is behind, which explains the key's other writes too: spare the server."""
        check_at = time.monotonic() + backoff(checks, _FIRST_CHECK, _LONGEST_CHECK)
        for each in self._pending.get(key, ()):
            if each.informer is informer and not each.in_doubt:
                each.checks, each.check_at = checks, check_at

    def _due(self, key: Key) -> _Expectation | None:
        now = time.monotonic()
        return next((each for each in self._pending[key] if each.check_at <= now), None)

    def _add(self, key: Key, expectation: _Expectation) -> None:
        if expectation.informer.namespace not in ("", expectation.key.namespace):
            return
        if expectation.in_doubt:
            self._any_doubt.set()
        else:
            expectation.check_at = time.monotonic() + _FIRST_CHECK
        self._pending.setdefault(key, []).append(expectation)
        self._any_pending.set()

    def _recheck(self, key: Key) -> None:
        if wait := self._waits.get(key):
            self.call_when_satisfied(key, wait.callback)

    def _stop_waiting(self, key: Key) -> None:
        if wait := self._waits.pop(key, None):
            wait.blocker.informer.remove_waiter(wait.blocker.key, wait.wake)
