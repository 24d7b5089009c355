"""Whether pods fit, and the words for why not."""

from itertools import product

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.api.core.builtin import Taint
from controller.api.core.demand import Constraints, SchedulingSpec, demand_of
from controller.planning.placement.eligibility import objection
from controller.planning.placement.fit import FreeCapacity
from controller.planning.placement.shortfall import explain
from tests.planning.support import GPU, demand, node, pod, room_of, seeded

IN_ZONE = Constraints(node_selector=(("zone", "a"),))


def fit(room, demands, **more):
    return FreeCapacity(room, demands, **more).fit(demands)


def holds(nodes, pods, chosen):
    for position, (gpus, cpu, in_zone) in enumerate(nodes):
        own = [each for each, where in zip(pods, chosen, strict=True) if where == position]
        too_much = sum(each[0] for each in own) > gpus or sum(each[1] for each in own) > cpu
        if too_much or (not in_zone and any(each[2] for each in own)):
            return False
    return True


@settings(seeded, max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(2, 8), st.integers(3, 8), st.booleans()), min_size=1, max_size=3
    ),
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 4), st.booleans()), min_size=1, max_size=5
    ),
)
def test_fit_agrees_with_trying_every_arrangement(nodes, pods):
    room = room_of(
        node(str(position), gpus, cpu, labelled={"zone": "a" if in_zone else "b"})
        for position, (gpus, cpu, in_zone) in enumerate(nodes)
    )
    demands = [
        demand(gpus, cpu, constraints=IN_ZONE if picky else Constraints())
        for gpus, cpu, picky in pods
    ]
    arrangements = product(range(len(nodes)), repeat=len(pods))
    found = fit(room, demands)
    assert (found is not None) == any(holds(nodes, pods, each) for each in arrangements)
    assert found is None or holds(nodes, pods, list(map(int, found)))


def test_a_packing_that_first_fit_misses_is_found():
    room = room_of([node("a", 7), node("b", 7)])
    found = fit(room, [demand(gpus) for gpus in (3, 3, 2, 2, 2, 2)])
    assert sorted(found[:2]) == ["a", "b"]


def test_a_search_that_takes_too_long_counts_as_fitting():
    room = room_of(node(str(each), 9) for each in range(30))
    assert fit(room, [demand(6)] * 20 + [demand(4)] * 21) == [""] * 41


def test_promised_freed_and_preemptible_room():
    room = room_of([node("a")], [pod("a", 4, priority=5)])
    four = {"a": {GPU: 4000}}
    assert fit(room, [demand(4)]) == ["a"]
    assert fit(room, [demand(4)], reserved=four) is None
    assert fit(room, [demand(8)], freed=four) == ["a"]
    assert fit(room, [demand(8, priority=5)]) is None
    assert fit(room, [demand(8, priority=6)]) == ["a"]
    assert fit(room, [demand(8, priority=6, preempts=False)]) is None


@seeded
@given(st.lists(st.tuples(st.sampled_from(["bind", "end", "drop", "size"]), st.integers(0, 3))))
def test_the_running_account_matches_a_recount(events):
    pods = [pod("a", gpus) for gpus in (1, 2, 3, 4)]
    room, size, bound = room_of([node("a", 8)]), 8, set()
    for event, which in events:
        if event == "size":
            size = 8 + which
            room.remove_node("a")
            room.set_node(node("a", size))
        elif event == "bind":
            room.set_pod(pods[which])
            bound.add(which)
        else:
            finished = msgspec.structs.replace(pods[which], finished=True)
            room.set_pod(finished) if event == "end" else room.remove_pod(pods[which])
            bound.discard(which)
    assert room.nodes["a"].free[GPU] == 1000 * (size - sum(each + 1 for each in bound))


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 11), st.sampled_from(["free", "fill", "shrink", "lose"]))),
    st.integers(1, 8),
    st.integers(0, 11),
)
def test_on_a_nearly_full_cluster_the_offers_are_those_of_a_full_scan(events, gpus, freed_on):
    names = [f"node{number}" for number in range(12)]
    tenants = [pod(name, 7) for name in names]
    room = room_of(map(node, names), tenants)
    for which, event in events:
        match event:
            case "free":
                room.remove_pod(tenants[which])
            case "fill":
                room.set_pod(tenants[which])
            case "shrink":
                room.set_node(node(names[which], 4))
            case "lose":
                room.remove_node(names[which])
    space = FreeCapacity(room, [], freed={names[freed_on]: {GPU: 4000}})
    scanned = [
        each.name
        for each in room.nodes.values()
        if each.node and space.free(each)[GPU] >= 1000 * gpus
    ]
    assert [each.name for each in space.offers(demand(gpus))] == scanned


def requiring(*terms):
    terms = [{"matchExpressions": each} for each in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def expression(operator, *values, key="size"):
    return {"key": key, "operator": operator, "values": values}


TAINTED = {"taints": (Taint("gpu", "yes", "NoSchedule"),)}
OUTSIDE = "outside the node affinity"


@pytest.mark.parametrize(
    ("node_spec", "pod_spec", "expected"),
    [
        ({}, {"nodeSelector": {"size": "9"}}, "without the label size=9"),
        ({"unschedulable": True}, {}, "cordoned"),
        ({"unschedulable": True}, {"tolerations": [{"operator": "Exists"}]}, None),
        (TAINTED, {}, "with the taint gpu"),
        (TAINTED, {"tolerations": [{"key": "gpu", "value": "yes"}]}, None),
        (TAINTED, {"tolerations": [{"key": "gpu", "value": "no"}]}, "with the taint gpu"),
        (
            TAINTED,
            {"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]},
            "with the taint gpu",
        ),
        ({"taints": (Taint("gpu", effect="PreferNoSchedule"),)}, {}, None),
        ({}, requiring([expression("In", "8")]), None),
        ({}, requiring([expression("NotIn", "8")]), OUTSIDE),
        ({}, requiring([expression("NotIn", "8", key="other")]), None),
        ({}, requiring([expression("Exists"), expression("Lt", "8")]), OUTSIDE),
        ({}, requiring([expression("DoesNotExist")], [expression("Gt", "7")]), None),
        ({}, requiring([]), OUTSIDE),
    ],
)
def test_eligibility(node_spec, pod_spec, expected):
    constraints = demand_of(msgspec.convert(pod_spec, SchedulingSpec)).constraints
    assert objection(node("a", labelled={"size": "8"}, **node_spec), constraints) == expected


@pytest.mark.parametrize(
    ("groups", "reason", "words"),
    [
        ({"w": [demand(4)] * 4}, "Unschedulable", f"needs 16 {GPU}, 8 free"),
        ({"w": [demand(8)]}, "Unschedulable", f"needs 8 {GPU} on one node, at most 4 free"),
        ({"l": [demand(1)], "w": [demand(8)]}, "GangIncomplete", "PodGroup w is short"),
        ({"l": [demand(3)] * 2, "w": [demand(2)]}, "Unschedulable", "too scattered"),
        ({"w": [demand(1, constraints=IN_ZONE)]}, "Unschedulable", "2 without the label zone=a"),
    ],
)
def test_the_shortfall_is_named(groups, reason, words):
    cause = explain(FreeCapacity(room_of([node("a", 4), node("b", 4)]), []), groups)
    assert cause.reason == reason
    assert words in cause.message
