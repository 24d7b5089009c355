"""Which revisions a gateway reaches without the router, and what it has made of the routes.

`status.directBackends` is stored before any route is written, and a revision stays in it until no
proxy can be using a route that names it.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from controller.api.conditions import Finding, find
from controller.api.kfservice_status import DirectBackend, RevisionStatus, ServiceStatus
from controller.api.routing import Routing
from controller.api.times import format_duration, to_datetime, to_seconds
from controller.planning.diagnosis import Cause
from controller.planning.serving.draft import Draft
from controller.planning.serving.gateway_routes import (
    ROUTES_ACCEPTED,
    GatewayView,
    Routes,
    awaiting,
    plan_routes,
)

# A gateway may refuse a route for the moment before it sees the route's ReferenceGrant.
PATIENCE_SECONDS = 30.0


def routes_of(status: ServiceStatus) -> Routes:
    direct = {each.revision for each in status.direct_backends if not each.leaving}
    return plan_routes(status.routing, direct)


def revisions_with_service(status: ServiceStatus, gangs: set[str]) -> set[str]:
    """A Service is made early, so that it has endpoints by the time that a route could use it."""
    fixed = {each.name for each in status.revisions if _is_fixed(each)}
    return (fixed - gangs) | {each.revision for each in status.direct_backends}


def choose_backends(draft: Draft, routing: Routing) -> None:
    view = draft.situation.gateway
    if view is None:
        return
    direct = plan_routes(routing, set(_may_skip_router(draft, routing, view))).direct
    backends = {name: DirectBackend(name) for name in direct}
    for earlier in draft.situation.previous.direct_backends:
        if earlier.revision not in direct and (kept := _see_out(draft, earlier, view)):
            backends[earlier.revision] = kept
    draft.direct_backends = tuple(backends[name] for name in sorted(backends))


def acceptance(draft: Draft, routing: Routing) -> Finding | None:
    view, previous = draft.situation.gateway, draft.situation.previous
    if view is None:
        return None
    planned = replace(previous, routing=routing, direct_backends=draft.direct_backends)
    if view.acceptance.holds and routes_of(planned) != routes_of(previous):
        return awaiting(view.settings.parent)
    return view.acceptance


def refusal(found: Finding | None) -> Cause | None:
    return Cause(found.reason, found.message) if found and found.holds is False else None


def stall(draft: Draft, found: Finding | None) -> Cause | None:
    """The routes have been refused, or have had no answer, for too long."""
    if found is None or found.holds:
        return None
    before = find(draft.situation.previous.conditions, ROUTES_ACCEPTED)
    unchanged = before and before.status == ("Unknown" if found.holds is None else "False")
    since = to_seconds(before.last_transition_time) if before and unchanged else int(draft.now)
    draft.wake(since + PATIENCE_SECONDS)
    if draft.now < since + PATIENCE_SECONDS:
        return None
    advice = "check that it exists and that its controller runs"
    silence = f"{found.message} for over {format_duration(PATIENCE_SECONDS)}; {advice}"
    return refusal(found) or Cause("GatewaySilent", silence)


def _is_fixed(record: RevisionStatus) -> bool:
    return 0 < record.min_replicas == record.max_replicas


def _may_skip_router(draft: Draft, routing: Routing, view: GatewayView) -> Iterator[str]:
    """Only the router counts load, holds a request, and knows whether a gang is whole."""
    members = draft.default_members
    sized_as_one = members if any(draft.records[name].shares_default for name in members) else []
    for target in routing.targets:
        name = target.revision
        peers = sized_as_one if name in sized_as_one else [name]
        fixed = all(_is_fixed(draft.records[each]) for each in peers)
        if fixed and not target.gang and name in view.reachable and draft.ready(name):
            yield name


def _see_out(draft: Draft, backend: DirectBackend, view: GatewayView) -> DirectBackend | None:
    if not backend.leaving:
        return replace(backend, leaving=True)
    if backend.kept_until is None and view.acceptance.holds:
        backend = replace(backend, kept_until=to_datetime(draft.now + view.settings.switch_seconds))
    if backend.kept_until is None:
        return backend
    if draft.now < to_seconds(backend.kept_until):
        draft.wake(to_seconds(backend.kept_until))
        return backend
    if backend.revision in draft.active:  # only from now on do the routers see all of its load
        draft.set(backend.revision, routed_at=draft.moment)
    return None
