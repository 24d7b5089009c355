"""Runs the controller: the admin port in every replica, and all else in the one that leads."""

import asyncio
import socket
import uuid
from collections.abc import Coroutine
from typing import Any, Protocol

import structlog
from prometheus_client import CollectorRegistry, Gauge

from controller.api.crds import CRDS
from controller.api.kserve import service as inferenceservice
from controller.api.lws import leaderworkerset
from controller.kube.admin import Address, serve_admin
from controller.kube.client import Client
from controller.kube.leader import LeaderElector
from controller.reconcilers.cluster import Cluster, Settings
from controller.reconcilers.gauges.collector import WorkloadGauges
from controller.reconcilers.inferenceservice.reconciler import InferenceReconciler
from controller.reconcilers.leaderworkerset.reconciler import LeaderWorkerSetReconciler
from controller.reconcilers.optional import OptionalKind
from controller.reconcilers.placement import PlacementReconciler
from controller.reconcilers.podclique import CliqueReconciler
from controller.reconcilers.podgang import GangReconciler
from controller.reconcilers.scalinggroup import GroupReconciler
from controller.reconcilers.serving.reconciler import ServiceReconciler
from controller.reconcilers.sets.reconciler import SetReconciler
from controller.reconcilers.topology import BindingReconciler

LEASE_NAME = "tidegate-controller"

log = structlog.get_logger()


class Runnable(Protocol):
    def run(self) -> Coroutine[Any, Any, None]: ...


class Manager:
    def __init__(
        self, client: Client, registry: CollectorRegistry, settings: Settings, lease: float | None
    ) -> None:
        """`lease` is the Lease's duration in seconds, or None to lead without one."""
        self._registry = registry
        cluster = self._cluster = Cluster(client, registry, settings)
        placement = PlacementReconciler(cluster)
        services = ServiceReconciler(cluster, placement)
        inference = InferenceReconciler(cluster, services.services)
        self._leaders_work: list[Runnable] = [
            cluster.pod_events,
            SetReconciler(cluster, placement),
            placement,
            CliqueReconciler(cluster),
            GroupReconciler(cluster),
            GangReconciler(cluster),
            BindingReconciler(cluster),
            services,
            OptionalKind(cluster, leaderworkerset.CRD, LeaderWorkerSetReconciler(cluster)),
            OptionalKind(cluster, inferenceservice.CRD, inference),
            cluster.recorder,
            cluster.routers,
        ]
        self._informers = [*cluster.informers, *services.informers]
        self._leading = lease is None
        registry.register(
            WorkloadGauges(cluster, services.services, inference.owners, placement.queue)
        )
        Gauge(
            "tidegate_controller_leading",
            "1 in the replica that reconciles, with or without a Lease.",
            registry=registry,
        ).set_function(lambda: self._leading)
        self._elector = None
        if lease is not None:
            identity = f"{socket.gethostname()}_{uuid.uuid4()}"
            self._elector = LeaderElector(
                client,
                settings.namespace,
                LEASE_NAME,
                identity,
                lease=lease,
                renew=lease * 2 / 3,
                retry=lease * 2 / 15,
                registry=registry,
            )

    async def run(self, listen: Address, stop: asyncio.Event) -> None:
        await self._cluster.client.require(*(crd.resource for crd in CRDS))
        async with (
            serve_admin(listen, self._registry, live=self._why_dead, ready=self._why_unready),
            asyncio.TaskGroup() as tasks,
        ):
            elector = self._elector
            working = tasks.create_task(elector.run(self._lead) if elector else self._lead())
            await stop.wait()
            working.cancel()

    async def _lead(self) -> None:
        """Lists only now: a cache filled earlier could trail the last leader's writes."""
        self._leading = True
        self._cluster.runtime_metrics.watch(self._informers)
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run())
            for informer in self._informers:
                await informer.synced.wait()
            log.info("reconciling")
            for each in self._leaders_work:
                tasks.create_task(each.run())

    def _why_dead(self) -> str | None:
        dead = [each.resource.plural for each in self._informers if not each.healthy]
        return f"informers have stopped: {', '.join(dead)}" if dead else None

    def _why_unready(self) -> str | None:
        waiting = [each.resource.plural for each in self._informers if not each.synced.is_set()]
        return f"still listing {', '.join(waiting)}" if waiting and self._leading else None
