"""Routes, their acceptance and a pod's way through the endpoints, with no cluster."""

import math
import random
from collections import Counter

import msgspec
import pytest

from controller.api import labels
from controller.api.core.pod import decode_pod
from controller.api.kfservice.routing import REVISION_HEADER, ROUTER_NAME, Routing, Target
from controller.api.labels import ENDPOINT_OF, EXPOSED
from controller.backends.gateway.acceptance import acceptance_of
from controller.backends.gateway.resources import HttpRoute
from controller.backends.gateway.specs import route_specs
from controller.kube.objects import Key, ObjectMeta
from controller.planning.serving.gateway_pods import (
    endpoint_patch,
    left_endpoints_at,
)
from controller.planning.serving.gateway_routes import (
    MAX_BACKENDS,
    MAX_WEIGHT,
    GatewaySettings,
    Route,
    Routes,
    plan_routes,
)
from controller.router.hosts import parse_host
from controller.router.table import Service
from controller.router.tally import Outbox

PARENT = Key("infra", "public")
TO_ROUTER = Route(router_weight=100)


def routing(canary="", **weights):
    targets = (Target(name, name, weight, 8080, "model") for name, weight in weights.items())
    return Routing(tuple(targets), canary)


def specs(routes, **settings):
    service, gateway = ObjectMeta("iris", "team"), GatewaySettings(PARENT, **settings)
    return route_specs(service, routes, gateway=gateway, domain="m.test", router_namespace="system")


@pytest.mark.parametrize(
    ("weights", "direct", "expected"),
    [
        ({"a": 90, "b": 10}, "ab", Route((("a", 90), ("b", 10)))),
        ({"a": 100, "b": 0}, "ab", Route((("a", 100), ("b", 0)))),
        ({"a": 90, "b": 10}, "a", Route((("a", 90),), 10, "b")),
        ({"a": 100, "b": 0}, "a", Route((("a", 100),), 0)),
        ({"a": 100, "b": 0}, "b", Route((("b", 0),), 100)),
        ({"a": 90, "b": 10}, "", TO_ROUTER),
        ({"a": 50, "b": 40, "c": 10}, "c", TO_ROUTER),
        ({"a": 0}, "a", TO_ROUTER),
        ({}, "", TO_ROUTER),
    ],
)
def test_the_shared_route(weights, direct, expected):
    assert plan_routes(routing(**weights), set(direct)).shared == expected


def test_the_canary_route_is_direct_only_for_a_direct_canary():
    assert plan_routes(routing("b", a=100, b=0), {"b"}).canary == Route((("b", 100),))
    assert plan_routes(routing("b", a=100, b=0), {"a"}).canary == TO_ROUTER
    assert plan_routes(routing(a=100), {"a"}).canary == TO_ROUTER


@pytest.mark.parametrize("seed", range(60))
def test_a_gateway_and_a_router_together_give_the_routings_split(seed):
    chance = random.Random(seed)
    scale = chance.choice([1, 1, 30_000])
    names = [f"r{number}" for number in range(chance.choice([1, 2, 2, 3, 4, 20]))]
    weights = {name: scale * chance.choice([0, 1, 20, 75]) for name in names} | {"r0": 50 * scale}
    direct = {name for name in names if chance.random() < (1 if len(names) > 4 else 0.6)}
    wanted = routing(**weights)
    [rule] = specs(plan_routes(wanted, direct))["iris"]["rules"]
    backends = {each["name"]: each["weight"] for each in rule["backendRefs"]}
    assert len(backends) <= MAX_BACKENDS
    assert max(backends.values()) <= MAX_WEIGHT
    assert backends.keys() <= direct | {ROUTER_NAME}

    router = Service(Key("team", "iris"), "uid", Outbox(lambda: None))
    router.update(wanted, {})
    hint = rule["filters"][0]["requestHeaderModifier"].get("set", [{"value": ""}])[0]["value"]
    shares = Counter({name: weight / sum(backends.values()) for name, weight in backends.items()})
    routed = shares.pop(ROUTER_NAME, 0)
    for _ in range(1000):
        shares[router.choose(canary=False, preferred=hint)[1].name] += routed / 1000
    for name, weight in weights.items():
        assert shares[name] == pytest.approx(weight / sum(weights.values()), abs=0.002)


@pytest.mark.parametrize("direct", ["", "a", "b", "ab"])
def test_every_route_replaces_or_removes_a_callers_hint(direct):
    for spec in specs(plan_routes(routing("b", a=70, b=30), set(direct))).values():
        [rule] = spec["rules"]
        change = rule["filters"][0]["requestHeaderModifier"]
        touched = change.get("remove") or [each["name"] for each in change["set"]]
        assert touched == [REVISION_HEADER]


def test_the_router_reads_each_hostname_as_its_route_means_it():
    for name, spec in specs(plan_routes(Routing(), ())).items():
        addresses = set(map(parse_host, spec["hostnames"]))
        assert addresses == {(Key("team", "iris"), name == "iris-canary")}


def answer(accepted="True", resolved="True", generation=2, parent=PARENT, reason="Because"):
    said = {"Accepted": accepted, "ResolvedRefs": resolved}
    conditions = [
        {"type": kind, "status": status, "reason": reason, "observedGeneration": generation}
        for kind, status in said.items()
        if status
    ]
    return {"parentRef": parent._asdict(), "conditions": conditions}


def judge(*parents, spec="new"):
    body = {
        "metadata": {"name": "iris", "namespace": "team", "generation": 2},
        "spec": {"is": spec},
        "status": {"parents": parents},
    }
    live = {"iris": msgspec.convert(body, HttpRoute)}
    return acceptance_of({"iris": {"is": "new"}}, live, PARENT)


@pytest.mark.parametrize(
    ("parents", "holds"),
    [
        ([answer()], True),
        ([], None),
        ([answer(generation=1)], None),
        ([answer(accepted="False", generation=1)], None),
        ([answer(resolved="")], None),
        ([answer(accepted="Unknown")], None),
        ([answer(accepted="False", reason="Pending")], None),
        ([answer(parent=Key("infra", "other"))], None),
        ([answer(parent=Key("", "public"))], None),
        ([answer(), answer(accepted="False", parent=Key("infra", "other"))], True),
        ([answer(accepted="False", resolved="")], False),
        ([answer(resolved="False")], False),
        ([answer(), answer(resolved="False")], False),
    ],
)
def test_acceptance_needs_both_conditions_from_our_gateway_at_this_generation(parents, holds):
    assert judge(*parents).holds is holds


def test_acceptance_of_another_spec_or_of_no_route_is_none_of_ours():
    assert judge(answer(), spec="old").holds is None
    assert acceptance_of({"iris": {}}, {}, PARENT).holds is None


def test_a_refusal_passes_on_the_gateways_reason():
    message = judge(answer(resolved="False", reason="RefNotPermitted")).message
    assert message.endswith("the HTTPRoute iris ResolvedRefs=False: RefNotPermitted")


class Walker:
    """A pod that takes each patch that is planned for it."""

    def __init__(self):
        self.keys = {"labels": {}, "annotations": {}}
        self.ready = True

    @property
    def pod(self):
        status = {"conditions": [{"type": "Ready", "status": str(self.ready)}]}
        return decode_pod(msgspec.json.encode({"metadata": self.keys, "status": status}))

    def walk(self, revision="a", *, listed=False, now=100):
        while patch := endpoint_patch(self.pod, revision, listed=listed, now=now):
            for part, values in patch.items():
                merged = self.keys[part] | values
                self.keys[part] = {key: value for key, value in merged.items() if value}
        return self.keys["labels"].get(ENDPOINT_OF), left_endpoints_at(self.pod)


def test_a_pods_drain_period_starts_when_no_slice_lists_it_and_anew_if_it_returns():
    pod = Walker()
    pod.ready = False
    assert pod.walk() == (None, -math.inf)
    pod.ready = True
    assert pod.walk() == ("a", math.inf)
    pod.keys["annotations"][labels.DRAINING] = "now"
    assert pod.walk(listed=True) == (None, math.inf)
    assert pod.walk(now=200) == (None, 200)
    assert pod.walk(now=300) == (None, 200)
    del pod.keys["annotations"][labels.DRAINING]
    assert pod.walk() == ("a", math.inf)
    assert pod.walk(revision="", now=400) == (None, 400)


def test_a_pod_that_was_never_an_endpoint_gets_no_patch_and_no_wait():
    pod = Walker()
    assert pod.walk(revision="") == (None, -math.inf)
    pod.keys["annotations"][labels.DRAINING] = "now"
    assert pod.walk() == (None, -math.inf)
    assert EXPOSED not in pod.keys["annotations"]


@pytest.mark.parametrize("timeouts", [True, False])
def test_a_gateway_that_lacks_timeouts_can_be_given_routes_without(timeouts):
    spec = specs(Routes(Route(router_weight=1), Route(router_weight=1)), timeouts=timeouts)["iris"]
    refused = {"parents": [answer(accepted="False", reason="UnsupportedValue")]}
    metadata = {"name": "iris", "namespace": "team", "generation": 2}
    live = msgspec.convert({"metadata": metadata, "spec": spec, "status": refused}, HttpRoute)

    assert ("timeouts" in spec["rules"][0]) == timeouts
    message = acceptance_of({"iris": spec}, {"iris": live}, PARENT).message
    assert ("--no-gateway-timeouts" in message) == timeouts
