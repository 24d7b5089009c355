"""The KFService planner behind a gateway that takes its time, with no cluster."""

import random

import pytest
from msgspec.structs import replace

from controller.api.conditions import Finding
from controller.api.kfservice.routing_spec import RoutingSpec, Warmup
from controller.kube.objects import Key
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.queue import Queue
from controller.planning.serving.gateway import PATIENCE_SECONDS, revisions_with_service, routes_of
from controller.planning.serving.gateway_routes import (
    ROUTES_ACCEPTED,
    GatewaySettings,
    GatewayView,
    Route,
    awaiting,
)
from controller.planning.serving.plan import plan_service
from controller.planning.serving.state import ServicePlanInput
from tests.serving.simulation import Simulation

SETTINGS = GatewaySettings(Key("infra", "public"))
PROXY_LAG = 3


class BehindGateway(Simulation):
    """Fails if the proxies ever send a share straight to a revision that has no pod left."""

    def __init__(self):
        super().__init__()
        self.answers = True
        self.refuses = False
        self.accepted = self.in_force = None
        self._switches = []

    def plan(self):
        found = awaiting(SETTINGS.parent)
        if self.refuses:
            found = Finding(ROUTES_ACCEPTED, False, "RouteRefused", "no")
        elif self.accepted == routes_of(self.status):
            found = Finding(ROUTES_ACCEPTED, True, "Accepted")
        revisions = {name: self._observe(name, each) for name, each in self.sets.items()}
        view = GatewayView(SETTINGS, found, frozenset(filter(self._has_endpoint, self.sets)))
        known = self.intent, self.status, revisions, self.now, self.steering
        return plan_service(ServicePlanInput(*known, gateway=view), Queue(Capacity()))

    def _has_endpoint(self, name):
        owner = self.sets.get(name)
        return owner and any(owner.pods[index].ready for index in owner.wanted)

    def _move_pods(self):
        wanted = routes_of(self.status)
        accepts = self.answers and not self.refuses and self.accepted != wanted
        if accepts:
            self.accepted = wanted
            self._switches.append((self.now + PROXY_LAG, wanted))
        while self._switches and self._switches[0][0] <= self.now:
            self.in_force = self._switches.pop(0)[1]
        for name in self.in_force.direct if self.in_force else ():
            assert self._has_endpoint(name) or name in self.broken, f"{name} was left too soon"
        return super()._move_pods() or accepts


def test_a_fixed_count_is_direct_and_an_autoscaled_canary_is_named_to_the_router():
    world = BehindGateway().apply("a", "b", 20, replicas=(2, 2), canary_replicas=(1, 3)).run()
    assert world.in_force.shared == Route((("a", 80),), 20, "b")
    assert world.condition("Ready") == ("True", "Serving")
    assert world.plan().status == world.status
    assert world.wake_at is None


@pytest.mark.parametrize(
    ("fault", "reason"),
    [({"answers": False}, "GatewaySilent"), ({"refuses": True}, "RouteRefused")],
)
def test_the_old_split_and_its_pods_outlast_any_wait_for_the_gateway(fault, reason):
    world = BehindGateway().apply("a", replicas=(2, 2)).run()
    vars(world).update(fault)
    world.apply("b", replicas=(2, 2)).run(PATIENCE_SECONDS - 5)
    assert world.condition("Stalled") is None
    assert world.condition("Ready")[0] == "False"
    world.run(20)
    assert world.condition("Stalled") == ("True", reason)
    world.run(3600)
    assert (world.split(), world.pods()) == ({"a": 100}, {"a": 2, "b": 2})
    assert world.status.default.name == "a"

    world.answers, world.refuses = True, False
    world.run(3)
    assert (world.split(), world.pods()) == ({"b": 100}, {"a": 2, "b": 2})
    world.run(10)
    assert world.pods() == {"b": 2}
    assert world.condition("Stalled") is None


def test_a_direct_revision_that_starts_to_autoscale_is_not_taken_for_idle():
    world = BehindGateway().apply("a", replicas=(4, 4)).run(600)
    world.apply("a", replicas=(0, 4)).run(55)
    assert (world.pods(), world.in_force.direct) == ({"a": 4}, set())
    assert world.run(120).pods() == {}


def test_a_revision_with_no_ready_pod_is_left_to_the_router_until_it_recovers():
    world = BehindGateway().apply("a").run()
    world.broken.add("a")
    assert world.run(10).in_force.shared == Route(router_weight=100)
    world.broken.clear()
    assert world.run(20).in_force.shared == Route((("a", 100),))


def test_a_hand_over_to_an_autoscaled_revision_shows_the_routers_all_of_its_load():
    world = BehindGateway().apply("a", replicas=(3, 3)).run()
    world.slow.add("b")
    world.apply("b", replicas=(1, 3), max_surge=1).run(10)
    assert world.in_force.direct == set()


def test_with_no_gateway_the_status_says_nothing_of_one():
    world = Simulation().apply("a", "b", 20).run()
    assert (world.status.direct_backends, world.condition(ROUTES_ACCEPTED)) == ((), None)


@pytest.mark.parametrize("seed", range(80))
def test_no_sequence_of_edits_takes_the_last_pod_from_a_route_in_force(seed):
    chance, world = random.Random(seed), BehindGateway()
    bounds = [(1, 1), (1, 1), (3, 3), (0, 2), (1, 3)]
    for _ in range(12):
        world.answers = chance.random() < 0.8
        rollout = chance.choice([{}, {"max_surge": 1}, {"max_surge": 0, "max_unavailable": 1}])
        world.apply(
            chance.choice("abc"),
            chance.choice([None, "b", "c", "d"]),
            chance.choice([0, 30, 100]),
            replicas=chance.choice(bounds),
            canary_replicas=chance.choice(bounds),
            **rollout,
        )
        world.steer(abort=chance.choice(["", "", "b", "c"])).run(chance.choice([1, 4, 9, 40]))
    world.answers = True
    world.run(400)
    assert world.in_force == routes_of(world.status)
    assert world.condition(ROUTES_ACCEPTED) == ("True", "Accepted")
    assert not any(each.leaving for each in world.status.direct_backends)
    assert not world.status.rollouts


@pytest.mark.parametrize(
    "routing",
    [
        RoutingSpec(api_keys=("0" * 64,)),
        RoutingSpec(protocol="OpenAI"),
        RoutingSpec(warmup=Warmup()),
        RoutingSpec(drain_timeout="1h"),
    ],
)
def test_what_only_the_router_does_ends_a_direct_route_and_keys_are_waited_for(routing):
    world = BehindGateway().apply("a", replicas=(2, 2)).run()
    assert world.in_force.direct == {"a"}
    world.intent, world.answers = replace(world.intent, routing=routing), False
    assert world.run(10).condition("Ready")[0] == "False" or not routing.api_keys
    world.answers = True
    assert world.run().condition("Ready")[0] == "True" and not world.in_force.direct
    assert revisions_with_service(world.status, set()) == (set() if routing.api_keys else {"a"})
