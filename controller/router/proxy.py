"""The life of a request: find its service, wait for a pod, forward it, count it."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from aiohttp import web

from controller.api.kfservice.routing import REVISION_HEADER, Sample
from controller.router import grpc_status
from controller.router.carrier import Carrier, NeverSent
from controller.router.exchange import Exchange
from controller.router.grpc_call import Call
from controller.router.heads import destination
from controller.router.hosts import BadHost
from controller.router.http2 import Stream
from controller.router.limits import Limits, Refusal
from controller.router.mirror import Mirror
from controller.router.table import Endpoint, Service, Table
from controller.router.tally import CLIENT_LEFT, Observation, Tally
from controller.router.upstream import Unreachable

# Seconds for which a pod that took no connection is left out. Trying one that refuses costs
# nothing; trying one on a lost node costs a request the connect timeout.
_SHUN_REFUSING = 0.25
_SHUN_SILENT = 5.0
# Once some pod is usable, a held request waits this part of its wait so far for one of its own.
_SPREAD_SHARE = 0.25
_SPREAD_SECONDS = (2.0, 30.0)  # at least, and at most


class _Written(web.StreamResponse):
    """Tells aiohttp that the response is on the wire already, with no header added to it."""

    def __init__(self, *, keep_alive: bool) -> None:
        super().__init__()
        self._reuse = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._reuse

    async def prepare(self, request: web.BaseRequest) -> None:
        return None

    async def write_eof(self, data: bytes = b"") -> None:
        return None


_WRITTEN = {keep_alive: _Written(keep_alive=keep_alive) for keep_alive in (False, True)}


class _Ticket:
    """A request's place in its service. It is always counted against exactly one revision."""

    __slots__ = (
        *("caller", "canary", "deadline", "grpc", "held", "observations"),
        *("revision", "sent_at", "service", "target"),
    )

    def __init__(
        self, service: Service, canary: bool, hint: str, caller: str, now: float, *, grpc: bool
    ) -> None:
        self.grpc = grpc
        self.service = service
        self.canary = canary
        self.held = False
        self.deadline: float | None = None
        self.caller = caller
        self.sent_at = 0.0  # set if it went to a warm pod at the first try
        self.observations: list[tuple[Tally, Observation]] = []
        self.target, self.revision = service.choose(canary, hint, caller, grpc=grpc)
        self.revision.meter.change(1, now)
        service.in_flight += 1

    @property
    def servable(self) -> bool:
        return bool(self.target and self.revision.usable_for(grpc=self.grpc))

    def choose_again(self) -> bool:
        """Follows the present routing, and says whether that changed the revision."""
        self.target, revision = self.service.choose(
            self.canary, self.target, self.caller, grpc=self.grpc
        )
        if revision is self.revision:
            return False
        self.stop_timing()
        self.observations = []  # chance did not choose this one
        now = monotonic()
        for meter, step in ((self.revision.meter, -1), (revision.meter, 1)):
            meter.change(step, now)
            meter.held += step * self.held
        self.revision = revision
        return True

    def observe(self, tally: Tally, label: Sample | None) -> None:
        if label:
            new = self.target == tally.comparison.new
            self.observations.append((tally, Observation(tally.outbox, label, new=new)))

    def start_timing(self, endpoint: Endpoint, now: float) -> None:
        self.sent_at = now
        for tally, observation in self.observations:
            if endpoint.served > tally.comparison.warmup_requests:
                new = self.target == tally.comparison.new
                observation.time(self.service.latency_limit(tally, new=new))

    def stop_timing(self) -> None:
        self.sent_at = 0.0
        for _, observation in self.observations:
            observation.stop_timing()

    def shun(self, endpoint: Endpoint, seconds: float) -> None:
        self.service.shun(self.revision, endpoint, seconds, grpc=self.grpc)

    def set_held(self, held: bool) -> None:
        step = held - self.held
        self.held = held
        self.service.held += step
        self.revision.meter.held += step

    def finish(self, code: int, started: float) -> None:
        now = monotonic()
        self.revision.meter.change(-1, now)
        self.revision.meter.record(code, now - started)
        self.service.in_flight -= 1
        if self.sent_at and 200 <= code < 400:
            self.revision.meter.recent.append(now - self.sent_at)
        for _, observation in self.observations:
            observation.finish(code)
        if self.service.held:
            self.service.wake_next()


class Proxy:
    def __init__(self, table: Table, limits: Limits) -> None:
        self._table = table
        self._limits = limits
        self._mirror = Mirror(table)
        self._held_bytes = 0
        self.in_flight = 0
        self.closing = False  # ask each client to reconnect, which leads it to another router

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.in_flight += 1
        try:
            host, target = destination(request)
            service, canary = self._find(host)
            exchange = Exchange(request, host, target, self._limits)
            await exchange.read_small_body()
        except Refusal as refusal:
            self._table.unmatched[refusal.reason] += 1
            return self._refuse(refusal)
        else:
            return await self._answer(exchange, service, canary)
        finally:
            self.in_flight -= 1

    async def _answer(
        self, exchange: Exchange, service: Service, canary: bool
    ) -> web.StreamResponse:
        try:
            await self._serve(exchange, service, canary)
        except Refusal as refusal:
            # Closing with the body unfinished is the only way left to tell the client.
            return _WRITTEN[False] if exchange.code else self._refuse(refusal)
        except ConnectionError:  # those of the pod have become refusals by now
            return _WRITTEN[False]
        return _WRITTEN[exchange.keep_alive]

    async def handle_call(self, stream: Stream) -> None:
        call = Call(stream)
        if not call.is_grpc:
            self._table.unmatched["BadRequest"] += 1
            stream.send_headers([(b":status", b"415")], end=True)
            return
        try:
            service, canary = self._find(call.host)
        except Refusal as refusal:
            self._table.unmatched[refusal.reason] += 1
            call.fail(grpc_status.of_refusal(refusal.code), str(refusal))
            return
        try:
            async with asyncio.timeout_at(call.deadline):
                if any(each.comparison.mirror for each in service.tallies):
                    await call.settle()
                await self._serve(call, service, canary)
        except Refusal as refusal:
            call.fail(grpc_status.of_refusal(refusal.code), str(refusal))
        except TimeoutError:
            call.fail(grpc_status.DEADLINE_EXCEEDED, "the call's deadline has passed")

    def _find(self, host: str) -> tuple[Service, bool]:
        try:
            key, canary = self._table.aliases.find(host, self._table.services)
        except BadHost as error:
            raise Refusal(404, "BadHost", str(error)) from None
        service = self._table.services.get(key)
        if service is None:
            message = f"there is no KFService {key.name} in namespace {key.namespace}"
            raise Refusal(404, "UnknownService", message)
        return service, canary

    async def _serve(self, carrier: Carrier, service: Service, canary: bool) -> None:
        started = monotonic()
        hint, sticky = carrier.header(REVISION_HEADER), service.routing.sticky_header
        caller = _digest(carrier.header(sticky)) if sticky else ""
        ticket = _Ticket(service, canary, hint, caller, started, grpc=carrier.grpc)
        code = 0
        try:
            if service.in_flight > self._limits.max_in_flight:
                limit = self._limits.max_in_flight
                raise Refusal(503, "Overloaded", f"{service.key} has {limit} requests in flight")
            # A request that chose its revision, or fell back on it, is no fair sample.
            if service.tallies and not canary and hint != ticket.target == ticket.revision.name:
                self._compare(carrier, ticket)
            forward = self._forward_in_time if service.routing.timeout_seconds else self._forward
            await forward(carrier, ticket, started)
        except Refusal as refusal:
            code = refusal.code
            ticket.revision.meter.errors[refusal.reason] += 1
            raise
        finally:
            carrier.end()
            ticket.finish(code or carrier.code or CLIENT_LEFT, started)

    def _compare(self, carrier: Carrier, ticket: _Ticket) -> None:
        for tally in ticket.service.tallies:
            comparison = tally.comparison
            if comparison.mirror and ticket.target == comparison.old:
                ticket.observe(tally, self._mirror.copy(ticket.service, tally, carrier))
            elif not comparison.mirror and ticket.target in (comparison.new, comparison.old):
                ticket.observe(tally, tally.label(ticket.caller))

    async def _forward_in_time(self, carrier: Carrier, ticket: _Ticket, started: float) -> None:
        seconds = ticket.service.routing.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                await self._forward(carrier, ticket, started)
        except TimeoutError:
            message = f"{ticket.service.key} did not answer within its timeout of {seconds}s"
            raise Refusal(504, "RequestTimeout", message) from None

    async def _forward(self, carrier: Carrier, ticket: _Ticket, started: float) -> None:
        table = self._table
        reuse = not carrier.streamed  # a stale connection must not cost the only copy of a body
        while True:
            if not ticket.servable:
                await self._hold(ticket, carrier.footprint)
            # No await lies between the choice and `occupy`, so no report can miss the request.
            revision = ticket.revision
            endpoint = revision.least_busy(table.busy, grpc=ticket.grpc)
            table.occupy(endpoint.uid)
            if ticket.deadline is None:  # it was neither held nor sent before
                ticket.start_timing(endpoint, started)
            try:
                await carrier.send(endpoint, revision.name, reuse=reuse, last=self.closing)
                return
            except NeverSent:
                if not reuse:
                    ticket.shun(endpoint, _SHUN_REFUSING)
                reuse = False
            except Unreachable as error:
                silent = isinstance(error.__cause__, TimeoutError)
                ticket.shun(endpoint, _SHUN_SILENT if silent else _SHUN_REFUSING)
            finally:
                table.release(endpoint.uid)
            ticket.stop_timing()
            if asyncio.get_running_loop().time() >= self._deadline(ticket):
                raise self._timed_out(ticket)
            ticket.choose_again()

    async def _hold(self, ticket: _Ticket, footprint: int) -> None:
        service = ticket.service
        _require_address(ticket)
        limits = self._limits
        crowded = self._held_bytes >= limits.held_bytes and service.held >= limits.assured_held
        if crowded or service.held >= limits.max_held:
            message = f"{service.key} has no ready pod, and {service.held} requests are waiting"
            raise Refusal(503, "QueueFull", message)
        ticket.set_held(True)
        self._held_bytes += footprint
        if ticket.revision.meter.held == 1:
            self._table.announce()
        try:
            began = monotonic()
            async with asyncio.timeout_at(self._deadline(ticket)):
                await self._until(ticket, lambda: ticket.servable)
                await self._spread(ticket, monotonic() - began)
                await self._until(ticket, lambda: ticket.servable)
        except TimeoutError:
            raise self._timed_out(ticket) from None
        finally:
            ticket.set_held(False)
            self._held_bytes -= footprint

    async def _until(self, ticket: _Ticket, ready: Callable[[], bool]) -> None:
        while not ready():
            await ticket.service.changed()
            if ticket.choose_again():
                self._table.announce()
            _require_address(ticket)

    async def _spread(self, ticket: _Ticket, waited: float) -> None:
        """Leaves the first pod to others, as more were started for the requests that were held."""
        (least, most), busy = _SPREAD_SECONDS, self._table.busy
        left = self._deadline(ticket) - asyncio.get_running_loop().time()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(max(least, _SPREAD_SHARE * waited), most, left / 2)):
                await self._until(
                    ticket, lambda: not ticket.revision.is_crowded(busy, grpc=ticket.grpc)
                )

    def _deadline(self, ticket: _Ticket) -> float:
        if ticket.deadline is None:
            ticket.deadline = asyncio.get_running_loop().time() + self._limits.hold_seconds
        return ticket.deadline

    def _timed_out(self, ticket: _Ticket) -> Refusal:
        seconds = self._limits.hold_seconds
        message = f"no pod of {ticket.service.key} took the request within {seconds:g}s"
        return Refusal(504, "HoldTimeout", message)

    def _refuse(self, refusal: Refusal) -> web.Response:
        response = web.Response(
            status=refusal.code,
            text=json.dumps({"error": str(refusal)}) + "\n",
            content_type="application/json",
            headers={"Retry-After": "1"} if refusal.code == 503 else None,
        )
        if self.closing or refusal.reason == "BadRequest":
            response.force_close()
        return response


def _digest(value: str) -> str:
    """The header may hold a secret, such as an API key."""
    raw = value.encode("utf-8", "surrogateescape")
    return hashlib.blake2b(raw, digest_size=6).hexdigest() if raw else ""


def _require_address(ticket: _Ticket) -> None:
    service = ticket.service
    if service.gone:
        raise Refusal(404, "UnknownService", f"KFService {service.key} was deleted")
    if ticket.canary and service.routing.targets and not service.routing.canary:
        raise Refusal(404, "NoCanary", f"KFService {service.key} has no canary")
    if ticket.grpc and ticket.revision.lacks_grpc:
        message = f"{ticket.revision.name} has no container port named grpc or h2c"
        raise Refusal(501, "NoGrpcPort", message)
