"""Leader election on a Lease. Expiry is judged on our own clock, never by the Lease's times."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog
from prometheus_client import CollectorRegistry, Gauge

from controller.failure import Failure
from controller.kube.client import Client
from controller.kube.clock import Clock
from controller.kube.errors import AlreadyExists, Conflict, KubeError, NotFound, NotLeader
from controller.kube.informer import Informer, version_number
from controller.kube.objects import Key, Model, ObjectMeta, Resource
from controller.kube.watch_events import WatchEvent

_JITTER = 1.2
_TIMER_SLACK = 0.01  # the loop may wake a little early

log = structlog.get_logger()


class LeaseSpec(Model, frozen=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int = 0


class Lease(Model, frozen=True):
    metadata: ObjectMeta
    spec: LeaseSpec = LeaseSpec()


LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases", msgspec.json.Decoder(Lease).decode)


class LeaderElector:
    """Others take over `lease` seconds after a renewal; we stop writing after only `renew`."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        *,
        lease: float = 15,
        renew: float = 10,
        retry: float = 2,
        registry: CollectorRegistry,
        clock: Clock = time.monotonic,  # not the loop's, which uvloop reads only between callbacks
    ) -> None:
        if not lease > renew > _JITTER * retry > 0:
            raise Failure(
                f"leader election needs lease ({lease:g}s) > renew deadline ({renew:g}s) "
                f"> {_JITTER} x retry period ({retry:g}s) > 0"
            )
        if not identity:
            raise ValueError("an empty identity stands for a Lease that nobody holds")
        self._client = client
        self._leases = client.for_leases(timeout=renew / 2)
        self._key = Key(namespace, name)
        self._identity = identity
        self._lease, self._renew, self._retry = lease, renew, retry
        self._clock = clock
        self._seen: Lease | None = None
        self._changed_at = 0.0
        self._leading_until = -math.inf
        gauge = Gauge(
            "leader_election_master_status",
            "1 while this process holds the Lease.",
            ("name",),
            registry=registry,
        )
        gauge.labels(name).set_function(lambda: self.leading)

    @property
    def leading(self) -> bool:
        return self._clock() < self._leading_until

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Wait for the Lease and run `lead`. Raises Failure if the Lease is lost.

        However it ends, `lead` has ended before the Lease is given up.
        """
        self._client.write_guard = self._guard
        try:
            if not await self._try_to_hold(self._renew):
                await self._stand_by()
            log.info("became the leader", lease=str(self._key), identity=self._identity)
            await self._lead(lead)
        finally:
            self._leading_until = -math.inf
            await self._release()

    async def _stand_by(self) -> None:
        """Polling alone would see each renewal late, and so take over late. It is the fallback."""
        changed = asyncio.Event()

        def on_change(event: WatchEvent[Lease]) -> None:
            if self._seen is None or _version(event.obj) > _version(self._seen):
                self._observe(event.obj)
                changed.set()

        namespace, name = self._key
        watch = Informer(self._leases, LEASE, namespace=namespace, fields=f"metadata.name={name}")
        watch.subscribe(on_change)
        watching = asyncio.create_task(watch.run())
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._until_next_try()):
                        await changed.wait()
                renewed = changed.is_set() and self._held_by_another()
                changed.clear()
                if not renewed and await self._try_to_hold(self._renew):
                    return
        finally:
            watching.cancel()
            await asyncio.wait((watching,))

    def _until_next_try(self) -> float:
        """A retry period, or less if the Lease runs out before that."""
        period = self._retry * random.uniform(1, _JITTER)
        duration = self._seen.spec.lease_duration_seconds if self._seen else 0
        left = self._changed_at + duration - self._clock()
        return min(period, left + _TIMER_SLACK) if left > 0 else period

    async def _lead(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        work = asyncio.create_task(lead())
        renewal = asyncio.create_task(self._keep_renewing())
        try:
            await asyncio.wait((work, renewal), return_when=asyncio.FIRST_COMPLETED)
        finally:
            lost = renewal.done()
            try:
                work.cancel()
                await asyncio.wait((work,))  # renewing still, while the workers wind down
            finally:
                renewal.cancel()
                await asyncio.wait((renewal,))
        if not work.cancelled():
            work.result()
        if lost:
            renewal.result()
            raise Failure(f"lost the Lease {self._key}: stopping, so that another replica can lead")

    async def _keep_renewing(self) -> None:
        try:
            while True:
                await asyncio.sleep(min(self._retry, self._leading_until - self._clock()))
                if not self.leading:
                    return
                await self._try_to_hold(self._leading_until - self._clock())
        finally:
            self._leading_until = -math.inf

    def _guard(self) -> None:
        if not self.leading:
            raise NotLeader(f"not writing: this process does not hold the Lease {self._key}")

    async def _try_to_hold(self, seconds: float) -> bool:
        started = self._clock()  # others may count from the moment that the write lands
        try:
            async with asyncio.timeout(seconds):
                held = await self._claim()
        except (Conflict, AlreadyExists):  # another candidate was quicker
            return False
        except (KubeError, TimeoutError) as error:
            cause = str(error) or "no answer in time"
            log.warning("cannot take or renew the Lease", lease=str(self._key), error=cause)
            return False
        self._leading_until = started + self._renew if held else -math.inf
        return held

    async def _claim(self) -> bool:
        if self.leading and self._seen:  # usually nobody else has written: skip the read
            try:
                await self._write(self._seen, self._our_spec(self._seen.spec))
                return True
            except (Conflict, NotFound):
                pass
        try:
            current = await self._leases.get(LEASE, self._key)
        except NotFound:
            # Deleting the Lease doesn't stop its holder, who will make it again.
            if self._held_by_another():
                return False
            await self._write(None, self._our_spec(None))
            return True
        self._observe(current)
        if self._held_by_another():
            return False
        await self._write(current, self._our_spec(current.spec))
        return True

    def _held_by_another(self) -> bool:
        if self._seen is None or self._seen.spec.holder_identity in ("", self._identity):
            return False
        return self._clock() < self._changed_at + self._seen.spec.lease_duration_seconds

    def _our_spec(self, previous: LeaseSpec | None) -> LeaseSpec:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")  # six digits, as the API demands
        acquired, transitions = now, 0
        if previous and previous.holder_identity == self._identity:
            acquired, transitions = previous.acquire_time or now, previous.lease_transitions
        elif previous:
            transitions = previous.lease_transitions + 1
        return LeaseSpec(self._identity, math.ceil(self._lease), acquired, now, transitions)

    async def _write(self, current: Lease | None, spec: LeaseSpec) -> None:
        if current is None:
            body = {"metadata": self._key._asdict(), "spec": spec}
            self._observe(await self._leases.create(LEASE, body))
        else:
            body = {"metadata": current.metadata, "spec": spec}
            self._observe(await self._leases.replace(LEASE, body))

    def _observe(self, lease: Lease) -> None:
        if self._seen is None or lease.spec != self._seen.spec:
            self._changed_at = self._clock()
        self._seen = lease

    async def _release(self) -> None:
        """Let the next candidate in at once. If this fails, the Lease simply runs out."""
        if self._seen is None or self._seen.spec.holder_identity != self._identity:
            return
        try:
            async with asyncio.timeout(self._renew / 2):
                current = await self._leases.get(LEASE, self._key)  # a renewal may have been cut
                if current.spec.holder_identity == self._identity:
                    vacant = msgspec.structs.replace(
                        current.spec, holder_identity="", lease_duration_seconds=1
                    )
                    await self._write(current, vacant)
        except (KubeError, TimeoutError) as error:
            cause = str(error) or "no answer in time"
            log.warning("could not release the Lease", lease=str(self._key), error=cause)


def _version(lease: Lease) -> int:
    return version_number(lease.metadata.resource_version)
