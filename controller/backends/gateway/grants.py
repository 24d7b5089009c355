"""Lets the routes of each namespace that has a KFService lead to the router's Service."""

from controller.api.kfservice.service import KFService
from controller.backends.gateway.backend import GatewayBackend, granted_namespace
from controller.backends.gateway.caches import Caches
from controller.backends.gateway.resources import ReferenceGrant
from controller.kube.informer import Informer
from controller.kube.objects import Key
from controller.kube.watch_events import Updated, WatchEvent


class GrantReconciler:
    """Its keys name namespaces. An owner reference can't cross them, so it also cleans up."""

    def __init__(
        self, cluster: Caches, backend: GatewayBackend, services: Informer[KFService]
    ) -> None:
        self._backend, self._services = backend, services
        self._by_namespace = services.add_index(lambda each: (each.metadata.namespace,))
        self._controller = cluster.controller("referencegrant", self._reconcile, workers=2)
        services.subscribe(self._on_service)
        backend.grants.subscribe(self._on_grant)
        backend.grants.on_installed(self._on_installed)

    async def run(self) -> None:
        await self._controller.run()

    async def _reconcile(self, key: Key) -> None:
        wanted = bool(self._by_namespace.get(key.name))
        await self._backend.write_grant(self._controller.writer(key), key.name, wanted=wanted)

    def _on_service(self, event: WatchEvent[KFService]) -> None:
        if not isinstance(event, Updated):
            self._controller.enqueue(Key("", event.obj.metadata.namespace))

    def _on_grant(self, event: WatchEvent[ReferenceGrant]) -> None:
        if namespace := granted_namespace(event.obj.metadata):
            self._controller.enqueue(Key("", namespace))

    def _on_installed(self) -> None:
        for service in self._services.all():
            self._controller.enqueue(Key("", service.metadata.namespace))
