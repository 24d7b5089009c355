"""The routing table: services, their revisions, and the pods that may be sent requests."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from controller.api.kfservice.routing import Routing
from controller.api.times import parse_duration
from controller.kube.admin import Address
from controller.kube.objects import Key
from controller.router.base_url import Catalog
from controller.router.grpc_upstream import GrpcConnection
from controller.router.hosts import Aliases
from controller.router.meter import Measure, Meter
from controller.router.picking import Candidate, Turn, next_average, pick, slow_start_weight
from controller.router.split import ShuffledSplit, Split
from controller.router.tally import Outbox, Tally
from controller.router.upstream import Connection, Pool
from controller.router.warmer import Warmer


class Backend(NamedTuple):
    uid: str
    host: str
    port: int
    grpc_port: int = 0


class Backends(NamedTuple):
    """What the cluster says of a target."""

    usable: tuple[Backend, ...] = ()
    failing: bool = False  # some pod of it is broken, not merely starting
    starting: int = 0  # pods that would serve, and are on their way
    lacks_grpc: bool = False  # its template names no gRPC port


class Endpoint:
    def __init__(self, backend: Backend) -> None:
        self.uid = backend.uid
        self.pool = Pool(Connection, backend.host, backend.port)
        self.grpc_pool = Pool(GrpcConnection, backend.host, backend.grpc_port)
        # Apart, so that a caller who speaks the wrong protocol takes no pod from the others.
        self.shunned = self.grpc_shunned = False
        self.served = 0  # requests that this router has given it
        self.warm_since = 0.0  # when its slow start began, in epoch seconds
        self.average_load = 0.0


class Revision:
    def __init__(self, name: str) -> None:
        self.name = name
        self.fallback = ""
        self.routed = True
        self.meter = Meter()
        self.usable: list[Endpoint] = []
        self.grpc_usable: list[Endpoint] = []
        self.lacks_grpc = False
        self.starting = 0
        self._slow_start = self._slow_until = 0.0
        self._endpoints: dict[Backend, Endpoint] = {}
        self._broken = False
        self._turn = 0

    def usable_for(self, *, grpc: bool) -> list[Endpoint]:
        return self.grpc_usable if grpc else self.usable

    def is_failing(self, *, grpc: bool) -> bool:
        """One with no gRPC port keeps its calls and refuses them, so that analysis sees it."""
        if grpc and self.lacks_grpc:
            grpc = False
        return not self.usable_for(grpc=grpc) and (self._broken or bool(self._endpoints))

    def update(self, backends: Backends) -> None:
        known = self._endpoints
        self._endpoints = {each: known.get(each) or Endpoint(each) for each in backends.usable}
        self._broken, self.starting = backends.failing, backends.starting
        self.lacks_grpc = backends.lacks_grpc
        self._slow_until = 0.0
        self.list_usable()

    def update_warm(self, backends: Backends, warmer: Warmer, slow_start: float) -> None:
        warm = tuple(each for each in backends.usable if each.uid in warmer.warm_since)
        cold = len(backends.usable) - len(warm)
        failing = backends.failing or any(warmer.problems.get(x.uid) for x in backends.usable)
        self.update(
            backends._replace(usable=warm, failing=failing, starting=backends.starting + cold)
        )
        self._slow_start = slow_start
        for each in self._endpoints.values():
            each.warm_since = warmer.warm_since[each.uid]
            self._slow_until = max(self._slow_until, each.warm_since + slow_start)

    def list_usable(self) -> None:
        self.usable = [each for each in self._endpoints.values() if not each.shunned]
        with_grpc = () if self.lacks_grpc else self._endpoints.values()
        self.grpc_usable = [each for each in with_grpc if not each.grpc_shunned]

    def choose_pod(self, busy: Mapping[str, int], turn: Turn | None, *, grpc: bool) -> Endpoint:
        usable = self.grpc_usable if grpc else self.usable
        if turn or (self._slow_until and time.time() < self._slow_until):
            chosen = usable[pick(turn or Turn(random.randbytes(8)), self._weighed(usable, busy))]
        else:
            chosen = self._least_busy(usable, busy)
        chosen.served += 1
        return chosen

    def _weighed(self, usable: list[Endpoint], busy: Mapping[str, int]) -> list[Candidate]:
        now, candidates = time.time(), []
        for each in usable:
            load = busy.get(each.uid, 0)
            each.average_load = next_average(each.average_load, load, self.meter.in_flight)
            weight = slow_start_weight(now - each.warm_since, self._slow_start)
            candidates.append(Candidate(each.uid, load, weight, each.average_load))
        return candidates

    def _least_busy(self, usable: list[Endpoint], busy: Mapping[str, int]) -> Endpoint:
        """Equally busy pods take turns."""
        if len(usable) == 1:
            self._turn = 0
            return usable[0]
        best, fewest = 0, -1
        for step in range(self._turn + 1, self._turn + 1 + len(usable)):
            index = step % len(usable)
            requests = busy.get(usable[index].uid, 0)
            if fewest < 0 or requests < fewest:
                best, fewest = index, requests
                if not requests:
                    break
        self._turn = best
        return usable[best]

    def is_crowded(self, busy: Mapping[str, int], *, grpc: bool) -> bool:
        """Whether every usable pod has its part of the requests, counting those that will come."""
        if not self.starting:
            return False
        usable = self.usable_for(grpc=grpc)
        part = self.meter.in_flight / (len(usable) + self.starting)
        return all(busy.get(each.uid, 0) >= part for each in usable)


class Service:
    def __init__(self, key: Key, uid: str, outbox: Outbox) -> None:
        self.key = key
        self.uid = uid
        self.gone = False
        self.routing = Routing()
        self.digest = self.routing.digest
        self.revisions: dict[str, Revision] = {}  # the targets, and former ones still in use
        self.unrouted = Revision("")  # counts the requests that have no target
        self.in_flight = 0
        self.held = 0
        self.copies = 0  # mirrored requests in flight
        self.tallies: list[Tally] = []
        self.api_keys: frozenset[str] = frozenset()
        self.inspects = False  # it needs a request's key or body, and not only its Host
        self.conversations: set[bytes] = set()  # those with a request open
        self.warmer = Warmer(f"{key.name}.{key.namespace}", self._on_warmup)
        self._backends: Mapping[str, Backends] = {}
        self._outbox = outbox
        self._split = Split({})
        self._waiters: dict[asyncio.Future[None], None] = {}  # in order of arrival

    def choose(
        self, canary: bool, preferred: str, caller: str = "", *, grpc: bool = False
    ) -> tuple[str, Revision]:
        """The target whose share a request is, and the revision that is to serve it now.

        `preferred` is a gateway's choice, or the target from an earlier call for this request.
        """
        if canary:
            revision = self.revisions.get(self.routing.canary, self.unrouted)
            return revision.name, revision
        if preferred in self._split.weights:
            name = preferred
        else:
            name = self._split.pick_for(caller) if caller else self._split.pick()
        if not name:
            targets = self.routing.targets
            return "", self.revisions[targets[0].revision] if targets else self.unrouted
        revision = self.revisions[name]
        if revision.fallback and revision.is_failing(grpc=grpc):
            fallback = self.revisions.get(revision.fallback)
            if fallback and fallback.routed:
                return name, fallback
        return name, revision

    def update(self, routing: Routing, backends: Mapping[str, Backends]) -> None:
        if routing != self.routing:
            self.routing, self.digest = routing, routing.digest
            self.api_keys = frozenset(routing.api_keys)
            self.inspects = bool(routing.api_keys or routing.models)
            self._follow_weights(routing)
        self._backends = backends
        ready = (x for each in backends.values() for x in each.usable) if routing.warmup else ()
        self.warmer.follow(routing, {x.uid: Address(x.host, x.port) for x in ready})
        targets = {target.revision: target for target in routing.targets}
        for name in targets.keys() - self.revisions.keys():
            self.revisions[name] = Revision(name)
        for name, revision in self.revisions.items():
            target = targets.get(name)
            revision.routed = target is not None
            revision.fallback = target.fallback if target else ""
            found = backends.get(name, Backends()) if target else Backends()
            if routing.warmup:
                revision.update_warm(found, self.warmer, parse_duration(routing.warmup.slow_start))
            else:
                revision.update(found)
        self.forget_retired()
        self._wake()

    def admits(self, key_digest: str) -> bool:
        return not self.api_keys or key_digest in self.api_keys

    def cold_pods(self) -> dict[str, int]:
        """By revision, the ready pods that have yet to answer their warm-up."""
        return {
            name: sum(each.uid not in self.warmer.warm_since for each in backends.usable)
            for name, backends in self._backends.items()
            if self.routing.warmup
        }

    def _on_warmup(self) -> None:
        self.update(self.routing, self._backends)
        self._outbox.announce()

    def _follow_weights(self, routing: Routing) -> None:
        weights = {target.revision: target.weight for target in routing.targets}
        judged = any(each.judged for each in routing.comparisons)
        split = ShuffledSplit(weights) if judged else Split(weights)
        # Otherwise the split goes on where it was.
        if (type(split), split.weights) != (type(self._split), self._split.weights):
            self._split = split
        known, self.tallies = {each.comparison.id: each for each in self.tallies}, []
        for each in routing.comparisons:
            if each.new in weights and each.old in weights:
                self.tallies.append(known.get(each.id) or Tally(self.key, each, self._outbox))
                self.tallies[-1].follow(each, weights[each.new], weights[each.old])

    def latency_limit(self, tally: Tally, new: bool, measure: Measure) -> float | None:
        old = self.revisions.get(tally.comparison.old)
        return tally.limit(old.meter.recent[measure], measure, new=new) if old else None

    def forget_retired(self) -> None:
        for revision in list(self.revisions.values()):
            if not (revision.routed or revision.meter.in_flight):
                del self.revisions[revision.name]

    def shun(self, revision: Revision, endpoint: Endpoint, seconds: float, *, grpc: bool) -> None:
        def set_shunned(shunned: bool) -> None:
            if grpc:
                endpoint.grpc_shunned = shunned
            else:
                endpoint.shunned = shunned
            revision.list_usable()
            self._wake()

        if not (endpoint.grpc_shunned if grpc else endpoint.shunned):
            set_shunned(True)
            asyncio.get_running_loop().call_later(seconds, set_shunned, False)

    async def changed(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = None
        try:
            await waiter
        finally:
            del self._waiters[waiter]

    def wake_next(self) -> None:
        """A pod has room for one more held request."""
        if waiter := next((each for each in self._waiters if not each.done()), None):
            waiter.set_result(None)

    def _wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)


class Table:
    def __init__(self) -> None:
        self.services: dict[Key, Service] = {}
        self.aliases = Aliases()
        self.catalog = Catalog()
        # By pod UID, apart from the services: a request outlives the route that it took.
        self.busy: dict[str, int] = {}
        self.draining: dict[str, str] = {}
        self.unmatched: Counter[str] = Counter()  # requests for no service, by reason
        self.listeners: set[Callable[[], None]] = set()
        self.outbox = Outbox(self.announce)

    def set_service(
        self, key: Key, uid: str, routing: Routing, backends: Mapping[str, Backends]
    ) -> None:
        service = self.services.get(key)
        if service is None or service.uid != uid:
            self.remove_service(key)
            service = self.services[key] = Service(key, uid, self.outbox)
        service.update(routing, backends)
        self.announce()

    def remove_service(self, key: Key) -> None:
        if service := self.services.pop(key, None):
            service.gone = True
            service.update(Routing(), {})
            self.announce()

    def occupy(self, uid: str) -> None:
        self.busy[uid] = self.busy.get(uid, 0) + 1

    def release(self, uid: str) -> None:
        if left := self.busy[uid] - 1:
            self.busy[uid] = left
            return
        del self.busy[uid]
        if uid in self.draining:
            self.announce()

    def announce(self) -> None:
        """Something happened that the controller is waiting for."""
        for listener in self.listeners:
            listener()
