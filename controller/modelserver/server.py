"""The model server's life: listen at once, load in the background, finish requests on stop."""

import asyncio
import gc
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from controller.failure import Failure
from controller.modelserver.model import Model
from controller.modelserver.routes import Endpoint, errors_as_json
from controller.modelserver.served import Served

log = structlog.get_logger()

# Longer than a proxy keeps an idle connection, so that it never sends on one that we are closing.
KEEPALIVE_SECONDS = 3600


@dataclass(frozen=True)
class Settings:
    model_name: str
    host: str
    port: int
    workers: int
    max_body_bytes: int
    needs_gpu: bool = False
    grpc_port: int | None = None


class InFlight:
    """Lets requests end before aiohttp's shutdown, which stops reading unfinished uploads."""

    def __init__(self) -> None:
        self._count = 0
        self._draining = False
        self._idle = asyncio.Event()

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._count += 1
        try:
            response = await handler(request)
            if self._draining:
                response.force_close()
            return response
        finally:
            self._count -= 1
            if not self._count:
                self._idle.set()

    async def drain(self) -> None:
        """Has no deadline of its own: the pod's termination grace period is the deadline."""
        self._draining = True
        while self._count:
            self._idle.clear()
            await self._idle.wait()


async def serve_model(settings: Settings, load: Callable[[], Model], stop: asyncio.Event) -> None:
    workers = ThreadPoolExecutor(settings.workers, thread_name_prefix="model")
    served, in_flight = Served(settings.model_name, workers), InFlight()
    app = web.Application(
        middlewares=[in_flight.track, errors_as_json], client_max_size=settings.max_body_bytes
    )
    app.add_routes(Endpoint(served).routes())
    # Cancelling a handler takes its prediction off the queue when the caller has gone.
    runner = web.AppRunner(
        app, access_log=None, handler_cancellation=True, keepalive_timeout=KEEPALIVE_SECONDS
    )
    await runner.setup()
    async with AsyncExitStack() as exits:
        exits.callback(workers.shutdown, wait=False, cancel_futures=True)
        exits.push_async_callback(runner.cleanup)
        site = await _listen(runner, settings)
        drains, ports = [in_flight.drain], {"port": runner.addresses[0][1]}
        if settings.grpc_port is not None:
            # Importing gRPC takes time and memory that a server without it need not spend.
            from controller.modelserver.grpc_server import GrpcServer

            grpc = GrpcServer(served, settings.max_body_bytes)
            ports["grpc_port"] = await grpc.listen(settings.host, settings.grpc_port)
            exits.push_async_callback(grpc.close)
            drains.append(grpc.drain)
        started = time.monotonic()
        served.model = await _load_unless_stopped(workers, load, stop)
        _collect_garbage_rarely()
        log.info(
            "model loaded",
            model=settings.model_name,
            device=served.model.device,
            **ports,
            seconds=round(time.monotonic() - started, 2),
        )
        if settings.needs_gpu and served.model.device == "cpu":
            log.warning("a GPU was asked for, but this framework's server uses only the CPU")
        await stop.wait()
        await site.stop()
        await asyncio.gather(*(drain() for drain in drains))


def _collect_garbage_rarely() -> None:
    """Decoding holds the interpreter, probes included, and collections would dominate it."""
    gc.freeze()
    gc.set_threshold(100_000)


async def _listen(runner: web.AppRunner, settings: Settings) -> web.TCPSite:
    # With no host there is a socket for each address family that the kernel has.
    site = web.TCPSite(runner, None if settings.host == "*" else settings.host, settings.port)
    try:
        await site.start()
    except OSError as error:
        address = f"{settings.host}:{settings.port}"
        raise Failure(f"cannot listen on {address}: {error.strerror}") from None
    return site


async def _load_unless_stopped(
    workers: ThreadPoolExecutor, load: Callable[[], Model], stop: asyncio.Event
) -> Model:
    loading = asyncio.get_running_loop().run_in_executor(workers, load)
    stopping = asyncio.ensure_future(stop.wait())
    either: list[asyncio.Future[object]] = [loading, stopping]  # type: ignore[list-item]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    stopping.cancel()
    if not loading.done():
        # A thread can't be interrupted, and no request has been accepted that could be lost.
        os._exit(0)
    return loading.result()
