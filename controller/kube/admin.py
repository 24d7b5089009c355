"""The admin port: /metrics, /healthz and /readyz."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import (
    CollectorRegistry,
    GCCollector,
    PlatformCollector,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from controller.failure import Failure

ALL_ADDRESSES = "*"  # of every family that the kernel has: a pod may have IPv4, IPv6 or both
Check = Callable[[], str | None]  # None if all is well, or else why not

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """`HOST:PORT`, with an IPv6 host in brackets, or `*` for all. The host is never implied."""
    host, _, port = text.rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    host = host[1:-1] if bracketed else host
    good_host = host and not set(host) & set("/[] ") and (bracketed or ":" not in host)
    good_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535
    if not (good_host and good_port):
        raise Failure(f"{text!r} is not an address: write HOST:PORT, such as 127.0.0.1:8081")
    return Address(host, int(port))


@asynccontextmanager
async def serve_admin(
    address: tuple[str, int] | str,
    registry: CollectorRegistry,
    *,
    live: Check,
    ready: Check,
    routes: Iterable[web.AbstractRouteDef] = (),
) -> AsyncIterator[Address]:
    """Serve for the length of the block. Yields the address, with the real port if 0 was given."""
    address = parse_address(address) if isinstance(address, str) else Address(*address)
    _add_process_metrics(registry)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=await _render(registry), headers={"Content-Type": _TEXT_FORMAT})

    host = None if address.host == ALL_ADDRESSES else address.host
    app = web.Application()
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/healthz", _probe(live))
    app.router.add_get("/readyz", _probe(ready))
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, address.port).start()
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number).lower() if number > 0 else str(error)
            raise Failure(f"cannot listen on {address}: {cause}") from error
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()


class _Collected(Collector):
    def __init__(self, family: Metric) -> None:
        self._family = family

    def collect(self) -> Iterable[Metric]:
        return (self._family,)


async def _render(registry: CollectorRegistry) -> bytes:
    """Collects in one step on the loop, which owns the caches. Formatting is the slow part."""
    parts = []
    for family in list(registry.collect()):
        parts.append(generate_latest(_Collected(family)))
        await asyncio.sleep(0)
    return b"".join(parts)


def _probe(check: Check) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        problem = check()
        if problem is None:
            return web.Response(text="ok\n")
        return web.Response(status=503, text=f"{problem}\n")

    return handle


def _add_process_metrics(registry: CollectorRegistry) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    if registry.get_sample_value("python_gc_collections_total", {"generation": "0"}) is None:
        for collector in (ProcessCollector, PlatformCollector, GCCollector):
            with suppress(ValueError):  # the caller has registered this one
                collector(registry=registry)
