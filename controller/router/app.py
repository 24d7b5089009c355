"""Puts the router together, and takes it apart in an order that loses no request."""

import asyncio
import resource
from contextlib import suppress
from dataclasses import dataclass

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry

from controller.api.kfservice.routing import REPORTS_PATH
from controller.kube.admin import Address, serve_admin
from controller.kube.client import Client
from controller.kube.metrics import RuntimeMetrics
from controller.router.discovery import WATCHED, Discovery
from controller.router.grpc_listener import GrpcListener
from controller.router.limits import Limits
from controller.router.listener import Listener
from controller.router.metrics import RouterMetrics
from controller.router.proxy import Proxy
from controller.router.reports import Reports
from controller.router.table import Table

log = structlog.get_logger()


@dataclass(frozen=True)
class Settings:
    listen: Address
    admin_listen: Address
    limits: Limits
    shutdown_delay: float
    shutdown_timeout: float
    grpc_listen: Address | None = None


async def run_router(
    client: Client, registry: CollectorRegistry, settings: Settings, stop: asyncio.Event
) -> None:
    await client.require(*WATCHED)
    _raise_open_file_limit()
    table = Table()
    discovery = Discovery(client, table)
    reports = Reports(table, discovery.synced, discovery.catch_up)
    proxy = Proxy(table, settings.limits)
    listener = Listener(proxy, *settings.listen)
    grpc = [GrpcListener(proxy, *settings.grpc_listen)] if settings.grpc_listen else []
    listeners: list[GrpcListener | Listener] = [*grpc, listener]  # readiness goes by the last
    registry.register(RouterMetrics(table))
    RuntimeMetrics(registry).watch(discovery.informers)

    def live() -> str | None:
        dead = [each.resource.plural for each in discovery.informers if not each.healthy]
        return f"stopped watching {', '.join(dead)}" if dead else None

    def ready() -> str | None:
        if stop.is_set():
            return "shutting down"
        return None if listener.started else "has not listed the cluster yet"

    async def start_once_synced() -> None:
        await discovery.synced.wait()
        for each in listeners:
            await each.start()
        log.info("routing", listen=str(settings.listen._replace(port=listener.port)))

    # Reports and watches go on until the last request ends: drains and held requests need them.
    routes = [web.get(REPORTS_PATH, reports.stream, allow_head=False)]
    async with (
        serve_admin(settings.admin_listen, registry, live=live, ready=ready, routes=routes),
        asyncio.TaskGroup() as group,
    ):
        watching = group.create_task(discovery.run())
        starting = group.create_task(start_once_synced())
        await stop.wait()
        starting.cancel()
        log.info("shutting down")
        stops = (x.stop(settings.shutdown_delay, settings.shutdown_timeout) for x in listeners)
        if cut := sum(await asyncio.gather(*stops)):
            log.warning("cut off requests that outlasted --shutdown-timeout", requests=cut)
        reports.close()
        watching.cancel()


def _raise_open_file_limit() -> None:
    """A request takes two sockets, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
