"""The controller's view of the routers: their load, and what they have seen.

Each router's admin port is asked for a stream of reports. Nothing is ever pushed to the
controller, so nobody can forge demand or the end of a drain.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import aiohttp
import msgspec
import structlog

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.kfservice.routing import (
    ADMIN_PORT,
    HEARTBEAT_SECONDS,
    REPORTS_PATH,
    ROUTER_NAME,
    Report,
    RevisionReport,
    Routing,
)
from controller.kube.admin import Address
from controller.kube.clock import Clock
from controller.kube.informer import Informer, version_number
from controller.kube.objects import Key
from controller.kube.watch_events import Deleted, WatchEvent
from controller.reconcilers.samples import Samples

log = structlog.get_logger()

LONGEST_WINDOW = 3600.0
_RECONNECT_SECONDS = 0.5
_BUCKET_SECONDS = 1.0
_LONGEST_REPORT = 64 << 20
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=3, sock_read=3 * HEARTBEAT_SECONDS)
_decode_report = msgspec.json.Decoder(Report).decode


@dataclass(frozen=True)
class RouterLoad:
    """A revision's load, summed over the routers that report.

    Unless `known`, the figures are lower bounds: good for growing, not for shrinking.
    """

    known: bool = False  # some router reports, and no live one is silent
    known_for: float = 0.0  # seconds for which that has been so; earlier load may be missing
    in_flight: int = 0  # now, held requests included
    held: int = 0  # now
    idle_for: float = 0.0  # seconds with no request, at most `known_for`
    request_seconds: float = 0.0  # a running total; it restarts after LONGEST_WINDOW of idleness


@dataclass
class _Bucket:
    start: float
    end: float
    request_seconds: float


@dataclass
class _History:
    """A revision's recent load, about a second to a bucket. Idle seconds have none."""

    service: Key
    buckets: deque[_Bucket] = field(default_factory=deque)
    total: float = 0.0

    def add(self, request_seconds: float, now: float) -> None:
        self.total += request_seconds
        if self.buckets and now - self.buckets[-1].start < _BUCKET_SECONDS:
            self.buckets[-1].end = now
            self.buckets[-1].request_seconds += request_seconds
        else:
            self.buckets.append(_Bucket(now, now, request_seconds))
        while now - self.buckets[0].end > LONGEST_WINDOW:
            self.buckets.popleft()

    def average(self, window: float, now: float, quiet: float = 0.0) -> float:
        total, age = 0.0, _BUCKET_SECONDS
        for bucket in reversed(self.buckets):
            if now - bucket.end > window:
                # Load just before the window shows that the window is not young.
                age = window if now - bucket.end < window + max(window, quiet) else age
                break
            total += bucket.request_seconds
            age = now - bucket.start + _BUCKET_SECONDS  # a report covers the second before it
        return total / max(age, _BUCKET_SECONDS)


@dataclass
class _Router:
    address: str
    refuses: bool = False  # nothing listens there, so it has no requests
    report: Report | None = None  # the latest, while its stream is open
    revisions: dict[Key, RevisionReport] = field(default_factory=dict)
    routings: dict[Key, str] = field(default_factory=dict)
    warmups: dict[Key, dict[str, str]] = field(default_factory=dict)

    def released(self, pod: Pod) -> bool:
        if self.report is None or pod.metadata.uid in self.report.busy_pods:
            return False
        seen = self.report.draining_pods.get(pod.metadata.uid)
        if seen is not None:
            return seen == pod.metadata.annotations.get(labels.DRAINING)
        # A router that is past this version of the pod and doesn't list it has seen it go.
        closed = pod.draining or pod.metadata.terminating
        return closed and self.report.pods_version >= version_number(pod.metadata.resource_version)


class Routers:
    """Follows the routers at `addresses` and the router pods in `namespace`.

    A router is live unless its pod is gone or its admin port refuses connections. One that
    can't be reached may still be serving, so it holds up drains and makes load unknown.
    """

    def __init__(
        self,
        addresses: Sequence[str],
        pods: Informer[Pod],
        namespace: str,
        *,
        clock: Clock = time.monotonic,
    ) -> None:
        self._pods = pods
        self._namespace = namespace
        self._clock = clock
        # By address for those that were named, by UID for pods.
        self._routers = {address: _Router(address) for address in addresses}
        self._roster_changed = asyncio.Event()
        self._draining: dict[str, Pod] = {}
        self._drained: set[str] = set()  # those of them that were, at the last announcement
        self._histories: dict[Key, _History] = {}
        self._announced: dict[Key, float] = {}  # service to when its demand was last announced
        self.samples = Samples()
        self._known_since: float | None = None
        self._swept_at = clock()
        self._on_drain: list[Callable[[Key], None]] = []
        self._on_demand: list[Callable[[Key], None]] = []
        pods.subscribe(self._on_pod)

    def subscribe(
        self,
        *,
        on_drain: Callable[[Key], None] | None = None,
        on_demand: Callable[[Key], None] | None = None,
    ) -> None:
        """`on_drain` gets a PodCliqueSet's key when one of its draining pods becomes drained.

        `on_demand` gets a KFService's key at once when a request is held, a router sees a new
        routing or load becomes known or unknown, and about once a second while it has load.
        """
        if on_drain:
            self._on_drain.append(on_drain)
        if on_demand:
            self._on_demand.append(on_demand)

    def drained(self, pod: Pod) -> bool:
        """No live router has a request on the pod, or will send it another."""
        return self._pods.synced.is_set() and all(each.released(pod) for each in self._live())

    def have_seen(self, service: Key, routing: Routing) -> bool:
        """Every live router obeys this routing. True with no routers."""
        digest = routing.digest
        return self._pods.synced.is_set() and all(
            each.routings.get(service) == digest for each in self._live()
        )

    def load(self, revision: Key) -> RouterLoad:
        """`revision` is the key of the revision's PodCliqueSet."""
        now = self._clock()
        known_for = 0.0 if self._known_since is None else now - self._known_since
        reports = [each.revisions[revision] for each in self._live() if revision in each.revisions]
        in_flight = sum(report.in_flight for report in reports)
        history = self._histories.get(revision)
        idle_for = min(known_for, now - history.buckets[-1].end) if history else known_for
        return RouterLoad(
            known=self._known_since is not None,
            known_for=known_for,
            in_flight=in_flight,
            held=sum(report.held for report in reports),
            idle_for=0.0 if in_flight else idle_for,
            request_seconds=history.total if history else 0.0,
        )

    def average(self, revision: Key, window: float, quiet: float = 0.0) -> float:
        """Requests in flight, held ones included, averaged over the last `window` seconds.

        Load that began within the window, after `quiet` idle seconds, is averaged over its own age.
        """
        history = self._histories.get(revision)
        return history.average(window, self._clock(), quiet) if history else 0.0

    def in_flight(self, pod: Pod) -> int:
        uid = pod.metadata.uid
        return sum(each.report.busy_pods.get(uid, 0) for each in self._live() if each.report)

    def warmups(self, service: Key) -> dict[str, str]:
        """By pod UID, why its warm-up fails. One router's success, which is "", settles it."""
        found: dict[str, str] = {}
        for router in self._live():
            for uid, problem in router.warmups.get(service, {}).items():
                found[uid] = min(problem, found.get(uid, problem))
        return found

    def busy_pods(self) -> Mapping[str, int]:
        """Pod UID to requests in flight, for the pods that have any."""
        total: Counter[str] = Counter()
        for router in self._live():
            if router.report:
                total.update(router.report.busy_pods)
        return total

    async def run(self) -> None:
        await self._pods.synced.wait()
        connector = aiohttp.TCPConnector(limit=0)
        async with (
            aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT) as session,
            asyncio.TaskGroup() as group,
        ):
            optional: dict[str, asyncio.Task[None]] = {}
            while True:
                self._roster_changed.clear()
                for name in optional.keys() - self._routers.keys():
                    optional.pop(name).cancel()
                for name in self._routers.keys() - optional.keys():
                    optional[name] = group.create_task(self._follow(session, self._routers[name]))
                self._liveness_changed()
                await self._roster_changed.wait()

    def _live(self) -> Iterator[_Router]:
        return (router for router in self._routers.values() if not router.refuses)

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        pod, gone = event.obj, isinstance(event, Deleted)
        metadata = pod.metadata
        self._drained.discard(metadata.uid)
        if pod.draining and not gone:
            self._draining[metadata.uid] = pod
        else:
            self._draining.pop(metadata.uid, None)
        if metadata.namespace != self._namespace:
            return
        is_router = metadata.labels.get(labels.NAME) == ROUTER_NAME
        if is_router and pod.ip and not (gone or pod.finished):
            address = str(Address(pod.ip, ADMIN_PORT))
            if metadata.uid not in self._routers:
                self._routers[metadata.uid] = _Router(address)
                self._roster_changed.set()
            self._routers[metadata.uid].address = address
        elif self._routers.pop(metadata.uid, None):
            self._roster_changed.set()

    async def _follow(self, session: aiohttp.ClientSession, router: _Router) -> None:
        complaint = ""
        while True:
            try:
                await self._read_reports(session, router)
                refuses, cause = False, "the stream ended"
            except (aiohttp.ClientError, OSError, ValueError, msgspec.DecodeError) as error:
                refuses = isinstance(error, aiohttp.ClientConnectorError) and isinstance(
                    error.os_error, ConnectionRefusedError
                )
                cause = str(error) or type(error).__name__
            was_reporting = router.report is not None
            if was_reporting or cause != complaint:
                complaint = cause
                log.warning("no reports from a router", address=router.address, cause=cause)
            if was_reporting or refuses != router.refuses:
                services = list(router.routings)
                router.refuses, router.report = refuses, None
                router.revisions, router.routings, router.warmups = {}, {}, {}
                self._liveness_changed(services)
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _read_reports(self, session: aiohttp.ClientSession, router: _Router) -> None:
        url = f"http://{router.address}{REPORTS_PATH}"
        async with session.get(url, allow_redirects=False) as response:
            if router.refuses:
                router.refuses = False
                self._liveness_changed()
            response.raise_for_status()
            pending = b""
            async for chunk in response.content.iter_any():
                *lines, pending = (pending + chunk).split(b"\n")
                if len(pending) > _LONGEST_REPORT:
                    raise ValueError("the report is too long")
                for line in lines:
                    self._take(router, _decode_report(line))

    def _take(self, router: _Router, report: Report) -> None:
        first = router.report is None
        router.report = report
        changed = self._take_load(router, report)
        warmups = {Key(each.namespace, each.service): each.problems for each in report.warmups}
        changed.update(key for key, each in warmups.items() if each != router.warmups.get(key))
        router.warmups = warmups
        for sample in report.samples:
            self.samples.add(sample, router.address)
            changed.add(Key(sample.namespace, sample.service))
        for routing in report.routings:
            service = Key(routing.namespace, routing.service)
            changed.add(service)
            if routing.digest:
                router.routings[service] = routing.digest
            else:
                router.routings.pop(service, None)
        if first:
            self._liveness_changed(list(changed))
        else:
            self._announce(changed)
        self._forget_load_of({service for service in changed if service not in router.routings})
        self._forget_old_load()

    def _take_load(self, router: _Router, report: Report) -> set[Key]:
        """Records the load, and returns the services whose demand is worth announcing."""
        now = self._clock()
        before = router.revisions
        router.revisions = {Key(each.namespace, each.revision): each for each in report.revisions}
        changed = set()
        for key, load in router.revisions.items():
            service = Key(load.namespace, load.service)
            self._histories.setdefault(key, _History(service)).add(load.request_seconds, now)
            earlier = before.get(key)
            newly_held = load.held and not (earlier and earlier.held)
            announced = self._announced.get(service)
            if newly_held or announced is None or now - announced >= 0.9 * _BUCKET_SECONDS:
                changed.add(service)
        for key in before.keys() - router.revisions.keys():
            changed.add(Key(key.namespace, before[key].service))
        self._announced.update(dict.fromkeys(changed, now))
        return changed

    def _liveness_changed(self, services: Sequence[Key] = ()) -> None:
        live = list(self._live())
        if not (live and all(router.report for router in live)):
            self._known_since = None
        elif self._known_since is None:
            self._known_since = self._clock()
        self._announce(set(services).union(*(router.routings for router in live)))

    def _announce(self, services: set[Key]) -> None:
        # A router that joins or reconnects undoes a drain, which is then announced again.
        before = self._drained
        self._drained = {uid for uid, pod in self._draining.items() if self.drained(pod)}
        pods = (self._draining[uid].metadata for uid in self._drained - before)
        sets = {Key(pod.namespace, pod.labels.get(labels.PART_OF, "")) for pod in pods}
        for keys, callbacks in ((sets, self._on_drain), (services, self._on_demand)):
            for key in keys:
                for callback in callbacks:
                    callback(key)

    def _forget_load_of(self, deleted: set[Key]) -> None:
        for service in deleted:
            self._announced.pop(service, None)
        if deleted:
            self._histories = {
                key: each for key, each in self._histories.items() if each.service not in deleted
            }

    def _forget_old_load(self) -> None:
        now = self._clock()
        if now - self._swept_at < 60:
            return
        self._swept_at = now
        self._announced.clear()
        self._histories = {
            key: history
            for key, history in self._histories.items()
            if now - history.buckets[-1].end <= LONGEST_WINDOW
        }
