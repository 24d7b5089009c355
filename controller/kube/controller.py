"""Runs a reconciler over a work queue, and turns each outcome into a requeue, metric and log."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable

import structlog

from controller.kube.client import Client
from controller.kube.errors import Conflict, KubeError
from controller.kube.expectations import Expectations
from controller.kube.metrics import PassMetrics, QueueMetrics, RuntimeMetrics
from controller.kube.objects import Key
from controller.kube.queue import WorkQueue
from controller.kube.writer import Writer

Reconcile = Callable[[Key], Awaitable[float | None]]

_LONGEST_PASS = 600.0  # a pass that hangs would hold its key for ever

log = structlog.get_logger()


class Terminal(Exception):
    """Raised by a reconciler when trying again can't help. The next event still gets a pass."""


class Controller:
    """`reconcile` returns the seconds until it wants another pass, or None.

    Each answer replaces the last, so a pass that finds its object gone leaves no timer behind.
    Start `run` only once the informers that `reconcile` reads have synced.
    """

    def __init__(
        self,
        name: str,
        reconcile: Reconcile,
        *,
        workers: int,
        client: Client,
        metrics: RuntimeMetrics,
    ) -> None:
        self.name = name
        self.expectations = Expectations()
        self.queue = WorkQueue(QueueMetrics(metrics, name))
        self._reconcile = reconcile
        self._workers = workers
        self._client = client
        self._metrics = PassMetrics(metrics, name)
        self._metrics.workers.set(workers)
        self._metrics.active.set_function(lambda: self.queue.active)

    def enqueue(self, key: Key, *, low_priority: bool = False) -> None:
        self.queue.add(key, low_priority=low_priority)

    def enqueue_after(self, key: Key, seconds: float) -> None:
        """Passes that happen meanwhile don't cancel this. The earliest such request is kept."""
        self.queue.add_after(key, seconds)

    def writer(self, key: Key) -> Writer:
        return Writer(self._client, self.expectations, key)

    def stop(self) -> None:
        """Make `run` return once the passes under way have ended. Cancelling it cuts them off."""
        self.queue.shut_down()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                checker = tasks.create_task(self.expectations.run())
                await asyncio.wait([tasks.create_task(self._work()) for _ in range(self._workers)])
                checker.cancel()
        finally:
            self.stop()

    async def _work(self) -> None:
        while (key := await self.queue.get()) is not None:
            try:
                if self.expectations.satisfied(key):
                    await self._pass(key)
                else:
                    self._come_back(key)
            finally:
                self.queue.done(key)
            # Passes that write nothing never wait, and would starve the watches and the Lease.
            await asyncio.sleep(0)

    def _come_back(self, key: Key) -> None:
        low_priority = self.queue.is_low_priority(key)
        self.expectations.call_when_satisfied(
            key, lambda: self.queue.add(key, low_priority=low_priority)
        )

    async def _pass(self, key: Key) -> None:
        structlog.contextvars.bind_contextvars(
            controller=self.name, key=str(key), reconcile_id=f"{random.getrandbits(48):012x}"
        )
        started = time.monotonic()
        limit = asyncio.timeout(_LONGEST_PASS)
        try:
            async with limit:
                again_in = await self._reconcile(key)
        except Exception as error:
            result = self._failed(key, error, timed_out=limit.expired())
        else:
            self.queue.plan(key, again_in)
            result = "success" if again_in is None else "requeue_after"
        self._metrics.results[result].inc()
        self._metrics.duration.observe(time.monotonic() - started)

    def _failed(self, key: Key, error: Exception, *, timed_out: bool) -> str:
        if isinstance(error, Conflict):  # routine: the cache was a moment behind
            log.debug("pass lost a race", error=str(error), retry_in=self.queue.retry(key))
            return "requeue"
        self._metrics.errors.inc()
        if isinstance(error, Terminal):
            self._metrics.terminal.inc()
            self.queue.plan(key, None)
            log.error("pass failed and will not be retried", error=str(error))
        elif timed_out:
            self._metrics.timeouts.inc()
            log.error("pass took too long", retry_in=self.queue.retry(key))
        elif isinstance(error, KubeError):
            log.warning("pass failed", error=str(error), retry_in=self.queue.retry(key))
        else:
            self._metrics.panics.inc()
            log.error("pass crashed", exc_info=error, retry_in=self.queue.retry(key))
        return "error"
