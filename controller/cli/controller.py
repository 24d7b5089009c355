"""`tidegate controller`."""

import asyncio
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from prometheus_client import CollectorRegistry
from typer import Option

from controller.cli.flags import seconds
from controller.failure import Failure
from controller.kube import process
from controller.kube.admin import parse_address
from controller.kube.client import connect
from controller.kube.logs import configure_logging
from controller.kube.objects import Key
from controller.planning.serving.gateway_routes import GatewaySettings
from controller.planning.workload.inputs import PlacementSettings
from controller.planning.workload.pods import PodSettings
from controller.planning.workload.waiter import UNPRIVILEGED_USER, Waiter
from controller.reconcilers.cluster import Settings
from controller.reconcilers.manager import Manager

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"


class CapacityMode(StrEnum):
    fixed = "fixed"
    elastic = "elastic"


def controller(
    kubeconfig: Annotated[
        Path | None, Option(help="Default: the pod's credentials, else kubectl's.")
    ] = None,
    context: Annotated[str | None, Option(help="The kubeconfig's context to use.")] = None,
    listen: Annotated[
        str, Option(help="HOST:PORT for /metrics, /healthz and /readyz.")
    ] = "127.0.0.1:8081",
    leader_elect: Annotated[bool, Option(help="Reconcile only while holding the Lease.")] = True,
    lease_duration: Annotated[str, Option(help="How soon another replica takes over.")] = "15s",
    router: Annotated[
        list[str] | None,
        Option(help="Admin HOST:PORT of a router outside the cluster. Repeatable."),
    ] = None,
    capacity: Annotated[
        CapacityMode,
        Option(help="elastic shows gangs that don't fit to the node autoscaler, one at a time."),
    ] = CapacityMode.fixed,
    placement_timeout: Annotated[
        str, Option(help="How long a partly placed gang keeps its nodes.")
    ] = "60s",
    elastic_placement_timeout: Annotated[
        str, Option(help="The same, with --capacity=elastic.")
    ] = "10m",
    coscheduler_name: Annotated[
        str, Option(help="The schedulerName under which coscheduling runs.")
    ] = Settings.coscheduler,
    drain_timeout: Annotated[
        str, Option(help="The longest wait for a pod's requests to end.")
    ] = "300s",
    domain: Annotated[str, Option(help="The domain of KFService URLs.")] = Settings.domain,
    gateway: Annotated[
        str | None, Option(help="NAMESPACE/NAME of a Gateway to give each KFService routes on.")
    ] = None,
    gateway_drain_period: Annotated[
        str, Option(help="How long a pod stays once the Gateway no longer sends it requests.")
    ] = "30s",
    namespace: Annotated[
        str, Option(help="Where the Lease, the routers and the catalog are.")
    ] = Settings.namespace,
    image: Annotated[
        str, Option(help="Image for the startup waiter; it needs sh and grep.")
    ] = Waiter().image,
    kube_api_qps: Annotated[
        float, Option(help="Requests per second to the API server. 0 lifts the limit.")
    ] = 200,
    log_level: Annotated[str, Option(help="debug, info, warning or error.")] = "info",
) -> None:
    """Reconcile PodCliqueSets and KFServices."""
    address = parse_address(listen)
    placement = PlacementSettings(
        timeout=seconds("--placement-timeout", placement_timeout),
        elastic=capacity is CapacityMode.elastic,
        elastic_timeout=seconds("--elastic-placement-timeout", elastic_placement_timeout),
    )
    settings = Settings(
        namespace=namespace,
        pods=PodSettings(Waiter(image, None if image == Waiter().image else UNPRIVILEGED_USER)),
        domain=domain,
        coscheduler=coscheduler_name,
        routers=[str(parse_address(each)) for each in router or ()],
        drain_timeout=seconds("--drain-timeout", drain_timeout),
        placement=placement,
        gateway=_gateway_settings(gateway, gateway_drain_period, domain),
    )
    lease = seconds("--lease-duration", lease_duration) if leader_elect else None
    configure_logging(log_level)

    async def main(stop: asyncio.Event) -> None:
        registry = CollectorRegistry()
        async with connect(
            kubeconfig,
            context=context,
            qps=kube_api_qps,
            user_agent="tidegate-controller",
            registry=registry,
        ) as client:
            await Manager(client, registry, settings, lease).run(address, stop)

    process.run(main)


def _gateway_settings(gateway: str | None, period: str, domain: str) -> GatewaySettings | None:
    drain_period = seconds("--gateway-drain-period", period)
    if gateway is None:
        return None
    name = rf"{_LABEL}(?:\.{_LABEL})*"
    if not re.fullmatch(f"{_LABEL}/{name}", gateway):
        raise Failure(f"--gateway: {gateway!r} is not NAMESPACE/NAME, such as infra/public")
    if not re.fullmatch(name, domain):
        raise Failure(f"--domain: {domain!r} is not a lower-case DNS name, which --gateway needs")
    return GatewaySettings(Key(*gateway.split("/")), drain_period)
