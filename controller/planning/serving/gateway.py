"""Which revisions a gateway reaches without the router, and what it has made of the routes.

`status.directBackends` is stored before any route is written, and a revision stays in it until no
proxy can be using a route that names it.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from controller.api.conditions import Finding, find
from controller.api.kfservice.routing import Routing
from controller.api.kfservice.status import DirectBackend, RevisionStatus, ServiceStatus
from controller.api.times import format_duration, to_datetime, to_seconds
from controller.planning.diagnosis import Cause
from controller.planning.serving import analysis
from controller.planning.serving.gateway_routes import (
    ROUTES_ACCEPTED,
    GatewayView,
    Routes,
    awaiting,
    plan_routes,
)
from controller.planning.serving.state import ServiceState

# A gateway may refuse a route for the moment before it sees the route's ReferenceGrant.
PATIENCE_SECONDS = 30.0


def routes_of(status: ServiceStatus) -> Routes:
    direct = {each.revision for each in status.direct_backends if not each.leaving}
    return plan_routes(status.routing, direct)


def revisions_with_service(status: ServiceStatus, gangs: set[str]) -> set[str]:
    """A Service is made early, so that it has endpoints by the time that a route could use it.

    Under `apiKeys` none is, as it would be a way around them.
    """
    fixed = {x.name for x in status.revisions if _is_fixed(x) and not status.routing.api_keys}
    return (fixed - gangs) | {each.revision for each in status.direct_backends}


def choose_backends(state: ServiceState, routing: Routing) -> None:
    view = state.inputs.gateway
    if view is None:
        return
    direct = plan_routes(routing, set(_may_skip_router(state, routing, view))).direct
    backends = {name: DirectBackend(name) for name in direct}
    for earlier in state.inputs.previous.direct_backends:
        if earlier.revision not in direct and (kept := _see_out(state, earlier, view)):
            backends[earlier.revision] = kept
    state.direct_backends = tuple(backends[name] for name in sorted(backends))


def acceptance(state: ServiceState, routing: Routing) -> Finding | None:
    view, previous = state.inputs.gateway, state.inputs.previous
    if view is None:
        return None
    planned = replace(previous, routing=routing, direct_backends=state.direct_backends)
    if view.acceptance.holds and routes_of(planned) != routes_of(previous):
        return awaiting(view.settings.parent)
    return view.acceptance


def refusal(found: Finding | None) -> Cause | None:
    return Cause(found.reason, found.message) if found and found.holds is False else None


def stall(state: ServiceState, found: Finding | None) -> Cause | None:
    """The routes have been refused, or have had no answer, for too long."""
    if found is None or found.holds:
        return None
    before = find(state.inputs.previous.conditions, ROUTES_ACCEPTED)
    unchanged = before and before.status == ("Unknown" if found.holds is None else "False")
    since = to_seconds(before.last_transition_time) if before and unchanged else int(state.now)
    state.wake(since + PATIENCE_SECONDS)
    if state.now < since + PATIENCE_SECONDS:
        return None
    advice = "check that it exists and that its controller runs"
    silence = f"{found.message} for over {format_duration(PATIENCE_SECONDS)}; {advice}"
    return refusal(found) or Cause("GatewaySilent", silence)


def _is_fixed(record: RevisionStatus) -> bool:
    return 0 < record.min_replicas == record.max_replicas


def _may_skip_router(state: ServiceState, routing: Routing, view: GatewayView) -> Iterator[str]:
    """Only the router counts load, holds and times a request, and knows if a gang is whole."""
    if analysis.needs_the_routers(state) or state.intent.routing.needs_the_routers:
        return
    members = state.default_members
    sized_as_one = members if any(state.records[name].shares_default for name in members) else []
    for target in routing.targets:
        name = target.revision
        peers = sized_as_one if name in sized_as_one else [name]
        fixed = all(_is_fixed(state.records[each]) for each in peers)
        if fixed and not target.gang and name in view.reachable and state.ready(name):
            yield name


def _see_out(
    state: ServiceState, backend: DirectBackend, view: GatewayView
) -> DirectBackend | None:
    if not backend.leaving:
        return replace(backend, leaving=True)
    if backend.kept_until is None and view.acceptance.holds:
        backend = replace(backend, kept_until=to_datetime(state.now + view.settings.switch_seconds))
    if backend.kept_until is None:
        return backend
    if state.now < to_seconds(backend.kept_until):
        state.wake(to_seconds(backend.kept_until))
        return backend
    if backend.revision in state.active:  # only from now on do the routers see all of its load
        state.set(backend.revision, routed_at=state.moment)
    return None
