"""Sends copies of requests to a new revision. No caller waits for one, or sees its reply."""

import asyncio

from aiohttp import ClientError
from aiohttp.http import HttpProcessingError

from controller.api.kfservice.routing import Sample
from controller.api.kfservice.trial import Counts
from controller.router.exchange import Exchange
from controller.router.predictions import MAX_COMPARED_BYTES, Reply, agree
from controller.router.table import Endpoint, Revision, Service, Table
from controller.router.tally import CLIENT_LEFT, Observation, Tally

MAX_COPIES = 64  # in flight, for each service
MAX_COPIES_IN_ALL = 512
COPY_SECONDS = 300.0


class Mirror:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._tasks: set[asyncio.Task[None]] = set()

    def copy(self, service: Service, tally: Tally, exchange: Exchange) -> Sample | None:
        """Starts a copy if this request is to have one. Returns the label for the original."""
        revision = service.revisions.get(tally.comparison.new)
        if revision is None or not tally.wants_copy():
            return None
        if not exchange.repeatable:
            dropped = "TooLarge"
        elif not revision.usable:
            dropped = "NoPod"
        elif service.copies >= MAX_COPIES or len(self._tasks) >= MAX_COPIES_IN_ALL:
            dropped = "TooMany"
        else:
            # Each copy has its own original, so a caller's many requests favour neither side.
            label = tally.label("")
            self._start(service, tally, revision, exchange, label)
            return label
        revision.meter.copies[dropped] += 1
        return None

    def _start(
        self,
        service: Service,
        tally: Tally,
        revision: Revision,
        exchange: Exchange,
        label: Sample | None,
    ) -> None:
        endpoint = revision.least_busy(self._table.busy)
        self._table.occupy(endpoint.uid)
        service.copies += 1
        exchange.keep_reply()
        seen = Observation(tally.outbox, label, new=True) if label else None

        async def run() -> None:
            if seen and endpoint.served > tally.comparison.warmup_requests:
                seen.time(service.latency_limit(tally, new=True))
            try:
                code, reply = await _send(endpoint, exchange)
            finally:
                self._table.release(endpoint.uid)
            if code >= 400:  # if the original fails too, that must not count a moment later
                await exchange.kept_reply()
            if seen:
                seen.finish(code)
            outcome = "Failed" if code >= 400 else "Answered"
            original = await exchange.kept_reply()
            if label and original and reply and code < 300:
                same = agree(original, reply, tally.comparison.tolerance)
                if same is not None:
                    outcome = "Agreed" if same else "Differed"
                    tally.outbox.add(label, Counts(compared=1, differed=int(not same)), Counts())
            revision.meter.copies["Cut" if code == CLIENT_LEFT else outcome] += 1

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            service.copies -= 1

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(ended)


async def _send(endpoint: Endpoint, exchange: Exchange) -> tuple[int, Reply | None]:
    """A reply that is too long to compare is read to its end all the same."""
    connection, whole = None, False
    try:
        async with asyncio.timeout(COPY_SECONDS):
            connection = endpoint.pool.take() or await endpoint.pool.connect()
            exchange.repeat_on(connection)
            message, body = await connection.response()
            kept = bytearray()
            while data := await body.readany():
                kept += data if len(kept) <= MAX_COMPARED_BYTES else b""
            whole = True
    except (ClientError, HttpProcessingError, OSError):
        # A connection that the pod had already closed says nothing about its answers.
        return CLIENT_LEFT if connection and connection.unsent else 502, None
    finally:
        if connection and whole:
            endpoint.pool.give_back(connection)
        elif connection:
            connection.abort()
    reply = Reply(bytes(kept), message.headers.get("Content-Encoding", ""))
    return message.code, reply if len(kept) <= MAX_COMPARED_BYTES else None
