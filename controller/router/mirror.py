"""Sends copies of requests to a new revision. No caller waits for one, or sees its reply."""

import asyncio
from time import monotonic

from controller.api.kfservice.routing import Sample
from controller.api.kfservice.trial import Counts
from controller.router.answers import Answer
from controller.router.carrier import Carrier
from controller.router.predictions import Reply, agree
from controller.router.table import Endpoint, Revision, Table
from controller.router.tally import CLIENT_LEFT, Tally
from controller.router.ticket import Ticket

MAX_COPIES = 64  # in flight, for each service
MAX_COPIES_IN_ALL = 512
COPY_SECONDS = 300.0


class Mirror:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._tasks: set[asyncio.Task[None]] = set()

    def copy(self, ticket: Ticket, tally: Tally) -> Sample | None:
        """Starts a copy if this request is to have one. Returns the label for the original."""
        service, carrier = ticket.service, ticket.carrier
        revision = service.revisions.get(tally.comparison.new)
        if revision is None or not tally.wants_copy():
            return None
        if not carrier.repeatable:
            dropped = "TooLarge"
        elif not revision.usable_for(grpc=carrier.grpc):
            dropped = "NoPod"
        elif service.copies >= MAX_COPIES or len(self._tasks) >= MAX_COPIES_IN_ALL:
            dropped = "TooMany"
        else:
            # Each copy has its own original, so a caller's many requests favour neither side.
            label = tally.label("")
            self._start(ticket, tally, revision, label)
            return label
        revision.meter.copies[dropped] += 1
        return None

    def _start(
        self, ticket: Ticket, tally: Tally, revision: Revision, label: Sample | None
    ) -> None:
        service, carrier = ticket.service, ticket.carrier
        endpoint = revision.choose_pod(self._table.busy, ticket.turn, grpc=carrier.grpc)
        self._table.occupy(endpoint.uid)
        service.copies += 1
        carrier.expect_copy()
        answer = Answer(monotonic()) if carrier.prompt else None
        seen = ticket.observation(tally, label, answer, new=True) if label else None

        async def run() -> None:
            if seen and endpoint.served > tally.comparison.warmup_requests:
                seen.time(service)
            try:
                code, reply = await _send(endpoint, carrier, answer)
            finally:
                self._table.release(endpoint.uid)
            if code >= 400:  # if the original fails too, that must not count a moment later
                await carrier.kept_reply()
            if seen:
                seen.finish(code)
            outcome = "Failed" if code >= 400 else "Answered"
            original = await carrier.kept_reply()
            if label and original and reply and code < 300:
                same = agree(original, reply, tally.comparison.tolerance)
                if same is not None:
                    outcome = "Agreed" if same else "Differed"
                    tally.outbox.add(label, Counts(compared=1, differed=int(not same)), new=True)
            revision.meter.copies["Cut" if code == CLIENT_LEFT else outcome] += 1

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            service.copies -= 1

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(ended)


async def _send(
    endpoint: Endpoint, carrier: Carrier, answer: Answer | None
) -> tuple[int, Reply | None]:
    try:
        async with asyncio.timeout(COPY_SECONDS):
            return await carrier.send_copy(endpoint, answer)
    except TimeoutError:
        return 502, None
