"""The part of a KFService's pass that concerns the Gateway: its routes, Services and endpoints."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from controller.api import labels
from controller.api.conditions import Finding
from controller.api.core.builtin import SERVICE, Service
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import ServiceStatus
from controller.backends.gateway.backend import GatewayBackend
from controller.backends.gateway.caches import Caches
from controller.backends.gateway.grants import GrantReconciler
from controller.backends.gateway.specs import service_spec
from controller.kube.errors import Conflict, Forbidden, Foreign, Invalid, NotFound
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Json, Key, ObjectMeta
from controller.kube.watch_events import WatchEvent
from controller.kube.writer import Writer, run_all
from controller.planning.serving import children
from controller.planning.serving.gateway import revisions_with_service, routes_of
from controller.planning.serving.gateway_pods import endpoint_patch
from controller.planning.serving.gateway_routes import ROUTES_ACCEPTED, GatewaySettings, GatewayView
from controller.planning.serving.observed import serving_of

# What stands in the way of a refused write is not watched, so it has to be tried again.
_RETRY_SECONDS = 10.0


@dataclass(slots=True)
class GatewayRefusals:
    """What the API server last said to one KFService's writes."""

    route: str = ""
    service: str = ""
    service_retry_at: float = 0.0


class GatewaySync:
    def __init__(
        self,
        cluster: Caches,
        settings: GatewaySettings,
        backend: GatewayBackend,
        services: Informer[KFService],
        enqueue: Callable[[Key], None],
    ) -> None:
        self._cluster, self._settings = cluster, settings
        self._services, self._enqueue = services, enqueue
        self._backend = backend
        self.informers = backend.informers
        self.grants = GrantReconciler(cluster, backend, services)
        backend.routes.subscribe(self._on_child)
        backend.slices.subscribe(self._on_child)
        backend.routes.on_installed(self._on_installed)
        backend.grants.on_installed(self._on_installed)

    def observe(self, service: KFService, refusals: GatewayRefusals) -> GatewayView:
        backend = self._backend
        found = backend.acceptance(service.metadata, routes_of(service.status))
        if refusals.route and found.holds is None:
            found = Finding(ROUTES_ACCEPTED, False, "RouteNotWritten", refusals.route)
        elif found.holds:
            found = found._replace(message=refusals.service)
        reachable = frozenset(
            name
            for name, each in self._revision_services(service.metadata).items()
            if any(endpoint.conditions.ready for endpoint in backend.endpoints(each.metadata))
        )
        return GatewayView(self._settings, found, reachable)

    async def apply(
        self,
        writer: Writer,
        service: ObjectMeta,
        status: ServiceStatus,
        sets: Mapping[str, PodCliqueSet],
        refusals: GatewayRefusals,
        *,
        relabel: bool,
    ) -> float:
        """Carries out the stored status. Returns when to come back."""
        backend, said_before = self._backend, (refusals.route, refusals.service)
        routes = routes_of(status)
        refusals.route = await backend.write_routes(writer, service, routes, relabel=relabel)
        gangs = {name for name, each in sets.items() if serving_of(each.metadata.annotations).gang}
        wanted = set() if backend.missing_crds else revisions_with_service(status, gangs)
        live = self._revision_services(service)
        wanted |= backend.backends_in_use(service) & live.keys()
        absent = [sets[name] for name in sorted(wanted - live.keys()) if name in sets]
        await self._make_services(writer, service, absent, refusals)
        # Pods first: a refused write to a Service must not keep a repaired pod from its traffic.
        for name, owner in sets.items():
            await self._move_pods(writer, owner.metadata, live.get(name), wanted=name in wanted)
        for name, each in live.items():
            if name not in wanted:
                await writer.delete(self._cluster.services, each)
            elif relabel and (edits := children.relabel(service, each.metadata)):
                await writer.patch(self._cluster.services, each, edits, kind="json")

        now = self._cluster.clock()
        if (refusals.route, refusals.service) != said_before:
            return now
        return now + _RETRY_SECONDS if any(said_before) else math.inf

    async def _make_services(
        self,
        writer: Writer,
        service: ObjectMeta,
        owners: list[PodCliqueSet],
        refusals: GatewayRefusals,
    ) -> None:
        now = self._cluster.clock()
        if owners and now < refusals.service_retry_at:
            return
        refusals.service = ""
        for owner in owners:
            name, port = owner.metadata.name, serving_of(owner.metadata.annotations).port
            metadata = children.child_metadata(service, name)
            try:
                body = {"metadata": metadata, "spec": service_spec(name, port)}
                await writer.create(self._cluster.services, body)
            except (Forbidden, Foreign, Invalid) as error:
                refusals.service = f"{name} goes through the router, as it has no Service: {error}"
                refusals.service_retry_at = now + _RETRY_SECONDS

    async def _move_pods(
        self, writer: Writer, owner: ObjectMeta, service: Service | None, *, wanted: bool
    ) -> None:
        cluster, now = self._cluster, self._cluster.clock()
        endpoints = self._backend.endpoints(service.metadata) if service else []
        listed = {endpoint.target_ref.uid for endpoint in endpoints}
        revision = owner.name if wanted else ""

        async def move(pod: Pod, patch: Json) -> None:
            # Guarded, so that a pod whose drain has begun never joins. Its change brings us back.
            with suppress(Conflict, NotFound):
                await writer.patch(cluster.pods, pod, {"metadata": patch}, guarded=True)

        moves = [
            partial(move, pod, patch)
            for pod in cluster.pods_of_set(owner)
            if (patch := endpoint_patch(pod, revision, listed=pod.metadata.uid in listed, now=now))
        ]
        if moves:
            await run_all(moves)

    def _revision_services(self, service: ObjectMeta) -> dict[str, Service]:
        aliases = children.service_names(service)
        owned = self._cluster.owned(SERVICE, service)
        return {each.metadata.name: each for each in owned if each.metadata.name not in aliases}

    def _on_child(self, event: WatchEvent[HasMetadata]) -> None:
        metadata = event.obj.metadata
        if name := metadata.labels.get(labels.KFSERVICE):
            self._enqueue(Key(metadata.namespace, name))

    def _on_installed(self) -> None:
        for service in self._services.all():
            self._enqueue(service.metadata.key)
