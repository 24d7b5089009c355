"""The life of a request: find its service, wait for a pod, forward it, count it."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from aiohttp import web
from multidict import istr

from controller.api.kfservice.routing import REVISION_HEADER
from controller.kube.objects import ObjectMeta
from controller.router import api_keys, base_url, grpc_status
from controller.router.carrier import Carrier, NeverSent
from controller.router.downstream import Request
from controller.router.exchange import Exchange
from controller.router.grpc_call import Call
from controller.router.heads import destination
from controller.router.hosts import BadHost
from controller.router.http2 import Stream
from controller.router.limits import Limits, Refusal
from controller.router.mirror import Mirror
from controller.router.prompts import BadPrompt, generates_tokens, read_prompt
from controller.router.spool import Spool
from controller.router.table import Service, Table
from controller.router.tally import CLIENT_LEFT
from controller.router.ticket import Ticket, TokenTicket
from controller.router.upstream import Unreachable

# Seconds for which a pod that took no connection is left out. Trying one that refuses costs
# nothing; trying one on a lost node costs a request the connect timeout.
_SHUN_REFUSING = 0.25
_SHUN_SILENT = 5.0
# Once some pod is usable, a held request waits this part of its wait so far for one of its own.
_SPREAD_SHARE = 0.25
_SPREAD_SECONDS = (2.0, 30.0)  # at least, and at most
_REVISION = istr(REVISION_HEADER)  # which is quicker to look up than a str
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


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


class Proxy:
    def __init__(self, table: Table, limits: Limits) -> None:
        self._table = table
        self._limits = limits
        self._mirror = Mirror(table)
        self._held_bytes = 0
        self.spool = Spool(limits.spool_bytes)
        self.in_flight = 0
        self.closing = False  # ask each client to reconnect, which leads it to another router

    async def handle(self, request: Request) -> web.StreamResponse:
        self.in_flight += 1
        try:
            host, target = destination(request)
            try:
                service, canary = self._find(host)
            except Refusal:
                # Host comes first, so that one service's public name leads to no other.
                if not target.startswith(base_url.PREFIX):
                    raise
                return await self._handle_by_model(request, host, target)
            exchange = Exchange(request, host, target, self._limits, self.spool)
            if service.inspects:
                generates = request.head.method == "POST" and generates_tokens(target)
                return await self._handle_inspected(exchange, service, canary, generates=generates)
            await exchange.read_small_body()
        except Refusal as refusal:
            self._table.unmatched[refusal.reason] += 1
            return self._refuse(refusal)
        else:
            return await self._answer(exchange, service, canary)
        finally:
            self.in_flight -= 1

    async def _handle_inspected(
        self, exchange: Exchange, service: Service, canary: bool, *, generates: bool
    ) -> web.StreamResponse:
        try:
            _require_key(exchange, service)  # before any of the body is read
            if generates and service.routing.models:
                with suppress(BadPrompt):  # which is for the model to refuse
                    exchange.prompt = read_prompt(await exchange.read_whole_body())
            else:
                await exchange.read_small_body()
        except Refusal as refusal:
            _count_unrouted(service, refusal)
            return self._refuse(refusal, openai=bool(service.routing.models))
        else:
            return await self._answer(exchange, service, canary)
        finally:
            exchange.end()

    async def _handle_by_model(
        self, request: Request, host: str, target: str
    ) -> web.StreamResponse:
        try:
            path = base_url.parse_path(target)
            key = api_keys.digest_of(request.headers.get("Authorization", ""))
            models = self._models_for(key, path.namespace)
            if request.method == "GET":
                return web.json_response(base_url.describe_models(path, models))
            if request.method != "POST":
                raise base_url.only_posts()
            exchange = Exchange(request, host, path.rest, self._limits, self.spool)
            exchange.key_digest = key
            try:
                return await self._answer(
                    exchange, await self._find_by_model(exchange, path), False
                )
            finally:
                exchange.end()
        except Refusal as refusal:
            self._table.unmatched[refusal.reason] += 1
            return self._refuse(refusal, openai=True)

    def _models_for(self, key: str, namespace: str) -> dict[str, ObjectMeta]:
        """Those that the caller may use. One who may use none is refused, with the body unread."""
        holders, services = self._table.catalog.holders(namespace), self._table.services
        models = {name: each for name, each in holders.items() if services[each.key].admits(key)}
        if holders and not models:
            raise api_keys.unauthorized()
        return models

    async def _find_by_model(self, exchange: Exchange, path: base_url.Path) -> Service:
        generates = generates_tokens(path.rest)
        try:
            prompt = read_prompt(await exchange.read_whole_body(), generates=generates)
        except BadPrompt as error:
            raise Refusal(400, "BadRequest", str(error)) from None
        if not prompt.model:
            raise Refusal(400, "BadRequest", "the body must name a model")
        holder = self._table.catalog.holders(path.namespace).get(prompt.model)
        if holder is None:
            raise base_url.unknown_model(path, prompt.model)
        exchange.prompt = prompt if generates else None
        return self._table.services[holder.key]

    async def _answer(
        self, exchange: Exchange, service: Service, canary: bool
    ) -> web.StreamResponse:
        try:
            await self._serve(exchange, service, canary)
        except Refusal as refusal:
            if exchange.code:  # closing with the body unfinished is the only way left to say so
                return _WRITTEN[False]
            return self._refuse(refusal, openai=bool(service.routing.models))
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
        # Every route ends here, before anything counts as demand. One that has checked the key
        # already has read the body since, and the keys may have changed meanwhile.
        if service.api_keys:
            try:
                _require_key(carrier, service)
            except Refusal as refusal:
                _count_unrouted(service, refusal)
                raise
        started = monotonic()
        hint, sticky = carrier.header(_REVISION), service.routing.sticky_header
        caller = _digest(carrier.header(sticky)) if sticky else ""
        if carrier.prompt:
            ticket: Ticket = TokenTicket(
                carrier.prompt, carrier, service, canary, hint, caller, started
            )
        else:
            ticket = Ticket(carrier, service, canary, hint, caller, started)
        code = 0
        try:
            if service.in_flight > self._limits.max_in_flight:
                limit = self._limits.max_in_flight
                raise Refusal(503, "Overloaded", f"{service.key} has {limit} requests in flight")
            # A request that chose its revision, or fell back on it, is no fair sample.
            if service.tallies and not canary and hint != ticket.target == ticket.revision.name:
                self._compare(ticket)
            forward = self._forward_in_time if service.routing.timeout_seconds else self._forward
            await forward(carrier, ticket, started)
        except Refusal as refusal:
            code = refusal.code
            ticket.revision.meter.errors[refusal.reason] += 1
            raise
        finally:
            carrier.end()
            ticket.finish(code or carrier.code or CLIENT_LEFT, started)

    def _compare(self, ticket: Ticket) -> None:
        for tally in ticket.service.tallies:
            comparison = tally.comparison
            if comparison.mirror and ticket.target == comparison.old:
                ticket.observe(tally, self._mirror.copy(ticket, tally))
            elif not comparison.mirror and ticket.target in (comparison.new, comparison.old):
                ticket.observe(tally, tally.label(ticket.caller))

    async def _forward_in_time(self, carrier: Carrier, ticket: Ticket, started: float) -> None:
        seconds = ticket.service.routing.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                await self._forward(carrier, ticket, started)
        except TimeoutError:
            message = f"{ticket.service.key} did not answer within its timeout of {seconds}s"
            raise Refusal(504, "RequestTimeout", message) from None

    async def _forward(self, carrier: Carrier, ticket: Ticket, started: float) -> None:
        table = self._table
        reuse = not carrier.streamed  # a stale connection must not cost the only copy of a body
        while True:
            if not ticket.servable:
                await self._hold(ticket)
            # No await lies between the choice and `occupy`, so no report can miss the request.
            revision = ticket.revision
            endpoint = ticket.choose_pod(table.busy)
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

    async def _hold(self, ticket: Ticket) -> None:
        service, carrier = ticket.service, ticket.carrier
        _require_address(ticket)
        limits = self._limits
        crowded = self._held_bytes >= limits.held_bytes or (carrier.streamed and self.spool.crowded)
        if service.held >= (
            min(limits.assured_held, limits.max_held) if crowded else limits.max_held
        ):
            message = f"{service.key} has no ready pod, and {service.held} requests are waiting"
            raise Refusal(503, "QueueFull", message)
        ticket.set_held(True)
        self._held_bytes += (footprint := carrier.footprint)
        reading = asyncio.create_task(carrier.read_ahead()) if carrier.streamed else None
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
            if reading:
                reading.cancel()

    async def _until(self, ticket: Ticket, ready: Callable[[], bool]) -> None:
        while not ready():
            await ticket.service.changed()
            _require_key(ticket.carrier, ticket.service)  # it may have come before the keys did
            if ticket.choose_again():
                self._table.announce()
            _require_address(ticket)

    async def _spread(self, ticket: Ticket, waited: float) -> None:
        """Leaves the first pod to others, as more were started for the requests that were held."""
        (least, most), busy = _SPREAD_SECONDS, self._table.busy
        left = self._deadline(ticket) - asyncio.get_running_loop().time()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(max(least, _SPREAD_SHARE * waited), most, left / 2)):
                await self._until(
                    ticket, lambda: not ticket.revision.is_crowded(busy, grpc=ticket.grpc)
                )

    def _deadline(self, ticket: Ticket) -> float:
        if ticket.deadline is None:
            ticket.deadline = asyncio.get_running_loop().time() + self._hold_seconds(ticket)
        return ticket.deadline

    def _hold_seconds(self, ticket: Ticket) -> float:
        return ticket.service.routing.hold_seconds or self._limits.hold_seconds

    def _timed_out(self, ticket: Ticket) -> Refusal:
        seconds = self._hold_seconds(ticket)
        message = f"no pod of {ticket.service.key} took the request within {seconds:g}s"
        return Refusal(504, "HoldTimeout", message)

    def _refuse(self, refusal: Refusal, *, openai: bool = False) -> web.Response:
        body = base_url.error_body(refusal) if openai else {"error": str(refusal)}
        response = web.Response(
            status=refusal.code,
            text=json.dumps(body) + "\n",
            content_type="application/json",
            headers=_ERROR_HEADERS.get(refusal.code),
        )
        if self.closing or refusal.reason == "BadRequest":
            response.force_close()
        return response


def _digest(value: str) -> str:
    """The header may hold a secret, such as an API key."""
    raw = value.encode("utf-8", "surrogateescape")
    return hashlib.blake2b(raw, digest_size=6).hexdigest() if raw else ""


def _require_key(carrier: Carrier, service: Service) -> None:
    if service.api_keys and not service.admits(carrier.key_digest):
        raise api_keys.unauthorized()


def _count_unrouted(service: Service, refusal: Refusal) -> None:
    service.unrouted.meter.codes[refusal.code] += 1
    service.unrouted.meter.errors[refusal.reason] += 1


def _require_address(ticket: Ticket) -> None:
    service = ticket.service
    if service.gone:
        raise Refusal(404, "UnknownService", f"KFService {service.key} was deleted")
    if ticket.canary and service.routing.targets and not service.routing.canary:
        raise Refusal(404, "NoCanary", f"KFService {service.key} has no canary")
    if ticket.grpc and ticket.revision.lacks_grpc:
        message = f"{ticket.revision.name} has no container port named grpc or h2c"
        raise Refusal(501, "NoGrpcPort", message)
