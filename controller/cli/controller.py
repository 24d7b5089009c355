"""`tidegate controller`."""

import asyncio
import dataclasses
import gc
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from prometheus_client import CollectorRegistry
from typer import Option

from controller.cli import installation
from controller.cli.flags import seconds
from controller.failure import Failure
from controller.kube import process
from controller.kube.admin import parse_address
from controller.kube.client import Client, connect
from controller.kube.logs import configure_logging
from controller.kube.objects import Key
from controller.planning.serving.gateway_routes import GatewaySettings
from controller.planning.workload.inputs import PlacementSettings
from controller.planning.workload.pods import PodSettings
from controller.planning.workload.waiter import UNPRIVILEGED_USER, Waiter
from controller.reconcilers.cluster import Settings
from controller.reconcilers.manager import Manager

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_DNS_NAME = rf"{_LABEL}(?:\.{_LABEL})*"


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
    gateway_timeouts: Annotated[
        bool, Option(help="Lift the Gateway's request timeout in each route. GKE refuses that.")
    ] = True,
    prometheus: Annotated[
        str | None, Option(help="URL of the Prometheus that answers analysis.queries.")
    ] = None,
    namespace: Annotated[
        str | None, Option(help="Where the Lease, routers and catalog are. Default: its pod's.")
    ] = None,
    image: Annotated[
        str | None, Option(help="For the startup waiter, with sh and grep. Default: its pod's.")
    ] = None,
    cluster_domain: Annotated[
        str | None, Option(help="The cluster's DNS domain. Default: its pod's.")
    ] = None,
    kube_api_qps: Annotated[
        float, Option(help="Requests per second to the API server. 0 lifts the limit.")
    ] = 200,
    log_level: Annotated[str, Option(help="debug, info, warning or error.")] = "info",
) -> None:
    """Reconcile PodCliqueSets, KFServices and the optional kinds that are enabled."""
    address = parse_address(listen)
    placement = PlacementSettings(
        timeout=seconds("--placement-timeout", placement_timeout),
        elastic=capacity is CapacityMode.elastic,
        elastic_timeout=seconds("--elastic-placement-timeout", elastic_placement_timeout),
    )
    settings = Settings(
        namespace=namespace or installation.system_namespace(),
        domain=domain,
        coscheduler=coscheduler_name,
        routers=[str(parse_address(each)) for each in router or ()],
        drain_timeout=seconds("--drain-timeout", drain_timeout),
        placement=placement,
        gateway=_gateway_settings(gateway, gateway_drain_period, domain, timeouts=gateway_timeouts),
        prometheus=_prometheus(prometheus),
    )
    dns_domain = _cluster_domain(cluster_domain)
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
            pods = PodSettings(await _waiter(client, image), dns_domain)
            manager = Manager(client, registry, dataclasses.replace(settings, pods=pods), lease)
            # A collection stops the loop, so it skips what lives for good. Young ones are kept
            # small, and full ones rare.
            gc.freeze()
            gc.set_threshold(4000, 2, 500)
            # While a thread plans a large set, the loop waits this long after each system call.
            sys.setswitchinterval(0.0002)
            await manager.run(address, stop)

    process.run(main)


def _prometheus(given: str | None) -> str:
    if given is not None and not re.fullmatch(r"https?://[^/?#\s]+(/[^?#\s]*)?", given):
        raise Failure("--prometheus: give a URL such as http://prometheus.monitoring:9090")
    return given or ""


def _cluster_domain(given: str | None) -> str:
    if given is None:
        return installation.own_cluster_domain() or PodSettings().cluster_domain
    if not re.fullmatch(rf"{_DNS_NAME}\.?", given):
        raise Failure(f"--cluster-domain: {given!r} is not a DNS name, such as cluster.local")
    return given.rstrip(".")


async def _waiter(client: Client, image: str | None) -> Waiter:
    """Tidegate's own image names a user. Another may default to root."""
    if image:
        return Waiter(image, UNPRIVILEGED_USER)
    return Waiter(await installation.own_image(client) or Waiter().image)


def _gateway_settings(
    gateway: str | None, period: str, domain: str, *, timeouts: bool
) -> GatewaySettings | None:
    drain_period = seconds("--gateway-drain-period", period)
    if gateway is None:
        return None
    if not re.fullmatch(f"{_LABEL}/{_DNS_NAME}", gateway):
        raise Failure(f"--gateway: {gateway!r} is not NAMESPACE/NAME, such as infra/public")
    if not re.fullmatch(_DNS_NAME, domain):
        raise Failure(f"--domain: {domain!r} is not a lower-case DNS name, which --gateway needs")
    return GatewaySettings(Key(*gateway.split("/")), drain_period, timeouts)
