"""How a routing is laid out at a gateway: which revisions it reaches itself, and at what weight."""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from controller.api.conditions import Finding
from controller.api.kfservice.routing import Routing, Target
from controller.kube.objects import Key

ROUTES_ACCEPTED = "RoutesAccepted"
MAX_BACKENDS = 16
MAX_WEIGHT = 1_000_000
_WHOLE = 100
_LONGEST_SWITCH_SECONDS = 5.0


@dataclass(frozen=True)
class GatewaySettings:
    parent: Key
    drain_period: float = 30.0
    timeouts: bool = True  # whether routes may use that optional feature of Gateway API

    @property
    def switch_seconds(self) -> float:
        """No status says that the proxies have switched, so an accepted route gets this long."""
        return min(self.drain_period, _LONGEST_SWITCH_SECONDS)


@dataclass(frozen=True)
class GatewayView:
    settings: GatewaySettings
    acceptance: Finding  # of the routes that the stored status asks for
    reachable: frozenset[str] = frozenset()  # revisions whose Service has a ready endpoint


class Route(NamedTuple):
    """One host's backends. The router is at most one of them.

    A header for each backend is an optional feature of Gateway API, and one for the whole rule is
    not. So a route can name only one revision to the router; with no `hint`, the router splits.
    """

    direct: tuple[tuple[str, int], ...] = ()  # revisions and their weights
    router_weight: int | None = None
    hint: str = ""


class Routes(NamedTuple):
    shared: Route
    canary: Route

    @property
    def direct(self) -> frozenset[str]:
        return frozenset(revision for route in self for revision, _ in route.direct)


_TO_ROUTER = Route(router_weight=_WHOLE)


def awaiting(parent: Key) -> Finding:
    return Finding(ROUTES_ACCEPTED, None, "Pending", f"waiting for the Gateway {parent}")


def plan_routes(routing: Routing, direct: Container[str]) -> Routes:
    """`direct` has the revisions that may skip the router. With no canary, the router says so."""
    canary = Route(((routing.canary, _WHOLE),)) if routing.canary in direct else _TO_ROUTER
    return Routes(_shared(routing.targets, direct), canary)


def _shared(targets: tuple[Target, ...], direct: Container[str]) -> Route:
    weights = _within_limit({target.revision: target.weight for target in targets})
    backends = tuple((name, weight) for name, weight in weights.items() if name in direct)
    others = {name: weight for name, weight in weights.items() if name not in direct}
    weighted = [name for name, weight in others.items() if weight]
    if not any(weights.values()) or len(weighted) > 1 or len(backends) >= MAX_BACKENDS:
        return _TO_ROUTER
    is_mixed = weighted and any(weight for _, weight in backends)
    router_weight = sum(others.values()) if others else None
    return Route(backends, router_weight, weighted[0] if is_mixed else "")


def _within_limit(weights: dict[str, int]) -> dict[str, int]:
    """Rounds up, so that no share becomes none."""
    largest = max(MAX_WEIGHT, *weights.values(), 0)
    return {name: -(-weight * MAX_WEIGHT // largest) for name, weight in weights.items()}
