"""The specs that are written. Each spells out the API's defaults, so it reads back unchanged."""

from controller.api.kfservice.routing import REVISION_HEADER, ROUTER_NAME
from controller.api.kserve.hosts import alias_of, outer_hosts
from controller.api.labels import ENDPOINT_OF
from controller.backends.gateway.resources import GROUP, HTTP_ROUTE
from controller.kube.objects import Json, ObjectMeta
from controller.planning.serving.children import service_names
from controller.planning.serving.gateway_routes import GatewaySettings, Route, Routes

_PORT = 80


def route_specs(
    service: ObjectMeta,
    routes: Routes,
    *,
    gateway: GatewaySettings,
    domain: str,
    router_namespace: str,
) -> dict[str, Json]:
    """By the name of the HTTPRoute."""
    shared, canary = service_names(service)
    suffix = f"{service.namespace}.{domain}"
    reference = {"group": GROUP, "kind": "Gateway", **gateway.parent._asdict()}
    # No limit: a gateway's own default would cut off a cold start or a long stream.
    limits = {"timeouts": {"request": "0s"}} if gateway.timeouts else {}

    def spec(route: Route, *names: str, hosts: tuple[str, ...] = ()) -> Json:
        hostnames = (*(f"{name}.{suffix}" for name in names if name), *hosts)
        return {
            "parentRefs": [reference],
            "hostnames": list(dict.fromkeys(hostnames)),
            "rules": [_rule(route, router_namespace) | limits],
        }

    return {
        shared: spec(routes.shared, shared, alias_of(service), hosts=outer_hosts(service, domain)),
        canary: spec(routes.canary, canary, f"canary.{shared}"),
    }


def service_spec(revision: str, port: int) -> Json:
    return {
        "selector": {ENDPOINT_OF: revision},
        "ports": [{"name": "http", "port": _PORT, "targetPort": port}],
    }


def grant_spec(namespace: str) -> Json:
    return {
        "from": [{"group": GROUP, "kind": HTTP_ROUTE.kind, "namespace": namespace}],
        "to": [{"group": "", "kind": "Service", "name": ROUTER_NAME}],
    }


def _rule(route: Route, router_namespace: str) -> Json:
    backends = [_backend(revision, weight) for revision, weight in route.direct]
    if route.router_weight is not None:
        router = _backend(ROUTER_NAME, route.router_weight)
        backends.append(router | {"namespace": router_namespace})
    # Either way, a hint that the caller sent is gone.
    header: Json = {"remove": [REVISION_HEADER]}
    if route.hint:
        header = {"set": [{"name": REVISION_HEADER, "value": route.hint}]}
    return {
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "filters": [{"type": "RequestHeaderModifier", "requestHeaderModifier": header}],
        "backendRefs": backends,
    }


def _backend(name: str, weight: int) -> Json:
    return {"group": "", "kind": "Service", "name": name, "port": _PORT, "weight": weight}
