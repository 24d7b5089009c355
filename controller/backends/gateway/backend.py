"""The caches and writes of Gateway API. Its CRDs may come and go while the controller runs."""

from collections.abc import Iterable, Mapping
from typing import Any

from controller.api import labels
from controller.api.conditions import Finding
from controller.backends.gateway.acceptance import acceptance_of
from controller.backends.gateway.resources import (
    ENDPOINT_SLICE,
    HTTP_ROUTE,
    REFERENCE_GRANT,
    Endpoint,
    HttpRoute,
)
from controller.backends.gateway.specs import grant_spec, route_specs
from controller.kube.client import Client
from controller.kube.errors import Forbidden, Foreign, Invalid
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Json, Key, ObjectMeta
from controller.kube.writer import Writer
from controller.planning.serving import children
from controller.planning.serving.gateway_routes import ROUTES_ACCEPTED, GatewaySettings, Routes

_GRANT_PREFIX = "tidegate-router-from-"


class GatewayBackend:
    def __init__(
        self, client: Client, gateway: GatewaySettings, domain: str, router_namespace: str
    ) -> None:
        self._gateway, self._domain, self._router_namespace = gateway, domain, router_namespace
        ours = labels.MANAGED_SELECTOR
        self.routes = Informer(client, HTTP_ROUTE, labels=ours, optional=True)
        self.grants = Informer(
            client, REFERENCE_GRANT, namespace=router_namespace, labels=ours, optional=True
        )
        # A slice has the labels of its Service.
        self.slices = Informer(client, ENDPOINT_SLICE, labels=f"{ours},{labels.KFSERVICE}")
        self.informers: list[Informer[Any]] = [self.routes, self.grants, self.slices]
        self._routes_by_owner = self.routes.add_index(_owner_uid)
        self._slices_by_owner = self.slices.add_index(_owner_uid)

    @property
    def missing_crds(self) -> list[str]:
        absent = (each.resource for each in self.informers if not each.installed)
        return [f"{resource.plural}.{resource.group}" for resource in absent]

    def acceptance(self, service: ObjectMeta, routes: Routes) -> Finding:
        if missing := self.missing_crds:
            message = f"--gateway needs Gateway API's CRDs; install {' and '.join(missing)}"
            return Finding(ROUTES_ACCEPTED, False, "MissingCRD", message)
        return acceptance_of(
            self._specs(service, routes), self._live(service), self._gateway.parent
        )

    def backends_in_use(self, service: ObjectMeta) -> set[str]:
        """The Services in its namespace that its live routes name."""
        return {name for route in self._live(service).values() for name in route.local_backends}

    def endpoints(self, backend: ObjectMeta) -> list[Endpoint]:
        slices = self._slices_by_owner.get(backend.uid)
        return [endpoint for each in slices for endpoint in each.endpoints or ()]

    async def write_routes(
        self, writer: Writer, service: ObjectMeta, routes: Routes, *, relabel: bool
    ) -> str:
        """Returns why the API server refuses one, if it does."""
        if self.missing_crds:
            return ""
        live, refusal = self._live(service), ""
        for name, spec in self._specs(service, routes).items():
            try:
                if route := live.get(name):
                    edits = children.relabel(service, route.metadata) if relabel else []
                    if edits := edits + _spec_edits(route.spec, spec):
                        await writer.patch(self.routes, route, edits, kind="json", strict=True)
                else:
                    body = {"metadata": children.child_metadata(service, name), "spec": spec}
                    await writer.create(self.routes, body, strict=True)
            except (Forbidden, Foreign, Invalid) as error:
                refusal = refusal or f"the HTTPRoute {name} can't be written: {error}"
        return refusal

    async def write_grant(self, writer: Writer, namespace: str, *, wanted: bool) -> None:
        """One for each namespace: `from` holds only 16, and no entry ever has to move."""
        key = Key(self._router_namespace, _GRANT_PREFIX + namespace)
        live, spec = self.grants.get(key), grant_spec(namespace)
        if not wanted or namespace == self._router_namespace:
            if live:
                await writer.delete(self.grants, live)
        elif live:
            if edits := _spec_edits(live.spec, spec):
                await writer.patch(self.grants, live, edits, kind="json", strict=True)
        elif self.grants.installed:
            metadata = {**key._asdict(), "labels": {labels.MANAGED_BY: labels.MANAGER}}
            await writer.create(self.grants, {"metadata": metadata, "spec": spec}, strict=True)

    def _live(self, service: ObjectMeta) -> dict[str, HttpRoute]:
        owned = self._routes_by_owner.get(service.uid)
        namespace = service.namespace
        return {each.metadata.name: each for each in owned if each.metadata.namespace == namespace}

    def _specs(self, service: ObjectMeta, routes: Routes) -> Mapping[str, Json]:
        return route_specs(
            service,
            routes,
            gateway=self._gateway,
            domain=self._domain,
            router_namespace=self._router_namespace,
        )


def granted_namespace(grant: ObjectMeta) -> str:
    """Empty for a grant that is not one of these."""
    return grant.name.removeprefix(_GRANT_PREFIX) if grant.name.startswith(_GRANT_PREFIX) else ""


def _spec_edits(live: Json, wanted: Json) -> list[Json]:
    return [] if live == wanted else [{"op": "add", "path": "/spec", "value": wanted}]


def _owner_uid(obj: HasMetadata) -> Iterable[str]:
    return (owner.uid,) if (owner := obj.metadata.controller) else ()
