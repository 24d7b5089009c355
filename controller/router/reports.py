"""The stream of reports that the controller pulls from the admin port."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from aiohttp import web

from controller.api.kfservice.routing import (
    HEARTBEAT_SECONDS,
    Report,
    RevisionReport,
    RoutingReport,
    WarmupReport,
)
from controller.kube.objects import Key
from controller.router.meter import Meter
from controller.router.table import Table

_TICK_SECONDS = 1.0
_REST_RATIO = 10  # rest this many times as long as a report took, so that requests come first
_LEAST_REST_SECONDS = 0.002


class _Reader:
    """What one stream has been told so far."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._digests: dict[Key, str] = {}
        now = time.monotonic()
        self._areas: dict[Meter, float] = {
            revision.meter: revision.meter.request_seconds(now)
            for service in table.services.values()
            for revision in service.revisions.values()
        }

    def next_report(self, pods_version: int) -> Report:
        return Report(
            revisions=self._load(),
            busy_pods=dict(self._table.busy),
            draining_pods=dict(self._table.draining),
            pods_version=pods_version,
            routings=self._routings(),
            samples=self._table.outbox.take(self),
            warmups=tuple(
                WarmupReport(*key, dict(each.warmer.problems))
                for key, each in self._table.services.items()
                if each.warmer.problems
            ),
        )

    def _load(self) -> tuple[RevisionReport, ...]:
        now = time.monotonic()
        before, self._areas = self._areas, {}
        reports = []
        for key, service in self._table.services.items():
            for name, revision in service.revisions.items():
                meter = revision.meter
                area = self._areas[meter] = meter.request_seconds(now)
                added = area - before.get(meter, 0.0)
                if added > 0 or meter.in_flight:
                    reports.append(RevisionReport(*key, name, added, meter.in_flight, meter.held))
        return tuple(reports)

    def _routings(self) -> tuple[RoutingReport, ...]:
        before = self._digests
        self._digests = now = {key: each.digest for key, each in self._table.services.items()}
        if now == before:
            return ()
        changed = [key for key in now.keys() | before.keys() if now.get(key) != before.get(key)]
        return tuple(RoutingReport(*key, now.get(key, "")) for key in changed)


class Reports:
    """`catch_up` applies all that the informers have seen, and returns the pods' version."""

    def __init__(self, table: Table, ready: asyncio.Event, catch_up: Callable[[], int]) -> None:
        self._table = table
        self._ready = ready
        self._catch_up = catch_up
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._table.announce()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        if not self._ready.is_set():
            return web.Response(status=503, text="the router has not listed the cluster yet\n")
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await response.prepare(request)
        news = asyncio.Event()
        reader = _Reader(self._table)
        self._table.listeners.add(news.set)
        try:
            with suppress(ConnectionError):
                await self._send_reports(response, reader, news)
        finally:
            self._table.outbox.readers.pop(reader, None)
            self._table.listeners.discard(news.set)
        return response

    async def _send_reports(
        self, response: web.StreamResponse, reader: _Reader, news: asyncio.Event
    ) -> None:
        last, sent_at = None, 0.0
        while not self._closed:
            began = time.monotonic()
            version = self._catch_up()
            news.clear()
            report = reader.next_report(version)
            rest = max(_LEAST_REST_SECONDS, _REST_RATIO * (time.monotonic() - began))
            if (
                report.samples
                or report != last
                or began - sent_at >= HEARTBEAT_SECONDS - _TICK_SECONDS
            ):
                await response.write(msgspec.json.encode(report) + b"\n")
                last, sent_at = report, began
            await asyncio.sleep(min(rest, _TICK_SECONDS / 4))
            with suppress(TimeoutError):
                async with asyncio.timeout(began + _TICK_SECONDS - time.monotonic()):
                    await news.wait()
