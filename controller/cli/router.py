"""`tidegate router`."""

import asyncio
from pathlib import Path
from typing import Annotated

from prometheus_client import CollectorRegistry
from typer import Option

from controller.api.times import format_duration
from controller.cli.flags import seconds
from controller.kube import process
from controller.kube.admin import parse_address
from controller.kube.client import connect
from controller.kube.logs import configure_logging
from controller.router.app import Settings, run_router
from controller.router.limits import Limits

_HOLD_TIMEOUT = format_duration(Limits.hold_seconds)


def router(
    kubeconfig: Annotated[
        Path | None, Option(help="Default: the pod's credentials, else kubectl's.")
    ] = None,
    context: Annotated[str | None, Option(help="The kubeconfig's context to use.")] = None,
    listen: Annotated[str, Option(help="HOST:PORT that HTTP clients call.")] = "127.0.0.1:8080",
    grpc_listen: Annotated[
        str | None, Option(help="HOST:PORT that gRPC clients call. Default: none.")
    ] = None,
    admin_listen: Annotated[
        str, Option(help="HOST:PORT for /metrics, /healthz, /readyz and the controller.")
    ] = "127.0.0.1:8082",
    hold_timeout: Annotated[
        str, Option(help="How long a request waits for a ready pod before it gets 504.")
    ] = _HOLD_TIMEOUT,
    max_held: Annotated[
        int, Option(min=1, help="Requests that may wait for one service; more get 503.")
    ] = Limits.max_held,
    max_in_flight: Annotated[
        int, Option(min=1, help="Requests that one service may have open; more get 503.")
    ] = Limits.max_in_flight,
    shutdown_delay: Annotated[
        str, Option(help="How long to accept connections after SIGTERM, with /readyz failing.")
    ] = "0s",
    shutdown_timeout: Annotated[
        str, Option(help="How long to wait for open requests and streams after that.")
    ] = "5m",
    log_level: Annotated[str, Option(help="debug, info, warning or error.")] = "info",
) -> None:
    """Route requests to the pods of KFServices, by Host."""
    settings = Settings(
        listen=parse_address(listen),
        admin_listen=parse_address(admin_listen),
        limits=Limits(seconds("--hold-timeout", hold_timeout), max_held, max_in_flight),
        shutdown_delay=seconds("--shutdown-delay", shutdown_delay),
        shutdown_timeout=seconds("--shutdown-timeout", shutdown_timeout),
        grpc_listen=parse_address(grpc_listen) if grpc_listen else None,
    )
    configure_logging(log_level)

    async def main(stop: asyncio.Event) -> None:
        registry = CollectorRegistry()
        async with connect(
            kubeconfig, context=context, user_agent="tidegate-router", registry=registry
        ) as client:
            await run_router(client, registry, settings, stop)

    process.run(main)
