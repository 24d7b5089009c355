"""Reads what the Gateway has said of a KFService's HTTPRoutes."""

from collections.abc import Iterator, Mapping

from controller.api.conditions import Finding, find
from controller.backends.gateway.resources import HttpRoute
from controller.kube.objects import Json, Key
from controller.planning.serving.gateway_routes import ROUTES_ACCEPTED, awaiting

_REQUIRED = ("Accepted", "ResolvedRefs")


def acceptance_of(
    wanted: Mapping[str, Json], live: Mapping[str, HttpRoute], parent: Key
) -> Finding:
    """True only if each wanted spec is live, and is the generation that the Gateway accepted."""
    objections = [
        objection
        for name, spec in wanted.items()
        for objection in _objections(live.get(name), spec, parent)
    ]
    accepted = Finding(ROUTES_ACCEPTED, True, "Accepted")
    return min(objections, key=lambda each: each.holds is None, default=accepted)


def _objections(route: HttpRoute | None, spec: Json, parent: Key) -> Iterator[Finding]:
    if route is None or route.spec != spec:
        yield awaiting(parent)
        return
    metadata = route.metadata
    answers = [
        each.conditions
        for each in route.status.parents
        if each.parent_ref.kind == "Gateway"
        and Key(each.parent_ref.namespace or metadata.namespace, each.parent_ref.name) == parent
    ]
    for conditions in answers or [()]:
        for kind in _REQUIRED:
            said = find(conditions, kind)
            is_current = said and said.observed_generation == metadata.generation
            if not (said and is_current) or said.status == "Unknown" or said.reason == "Pending":
                yield awaiting(parent)
            elif said.status != "True":
                text = f"the Gateway {parent} gives the HTTPRoute {metadata.name} {kind}=False"
                message = ": ".join(filter(None, (text, said.reason, said.message)))
                if said.reason == "UnsupportedValue" and "timeouts" in spec["rules"][0]:
                    message += "; if it lacks timeouts, run with --no-gateway-timeouts"
                yield Finding(ROUTES_ACCEPTED, False, "RouteRefused", message)
