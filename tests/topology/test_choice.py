"""The fit's choices, against brute force on small random clusters."""

import random
from collections import Counter
from itertools import permutations, product

import pytest

from controller.api.core.builtin import Node, NodeStatus
from controller.api.core.demand import Demand, Scope, Subject
from controller.kube.objects import Key, ObjectMeta
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.claims import Claim, Needs, Owner
from controller.planning.placement.queue import Queue
from tests.topology.clusters import GPU, REQUIRED, random_trial

RACK = Scope("gang", (("rack",),), "rack")


def queue_over(nodes):
    """`nodes` has the free GPUs of each, by a name whose first letter is its rack's."""
    capacity = Capacity()
    for name, gpus in nodes.items():
        keys = {"zone": "1" if name[0] in "ab" else "2", "rack": name[0], "host": name}
        capacity.set_node(Node(ObjectMeta(name, labels=keys), status=NodeStatus({GPU: gpus})))
    return Queue(capacity)


def pod(gpus, *scopes):
    return "main", Demand(((GPU, gpus * 1000),), subject=Subject("ml", {}, scopes))


def verdict(queue, pods, owner="llm", **fields):
    claim = Claim("gang", tuple(pods), **fields)
    return queue.submit(Owner("PodCliqueSet", Key("ml", owner)), Needs((claim,)), 0)["gang"]


def holds(nodes, sizes, chosen):
    used = Counter()
    for size, node in zip(sizes, chosen, strict=True):
        used[node] += size
    return all(nodes[node] >= amount for node, amount in used.items())


def random_nodes(chance, most):
    racks = "abcd"[: chance.randint(2, 4)]
    return {f"{r}{n}": chance.randint(1, 8) for r in racks for n in range(chance.randint(1, most))}


def test_it_takes_the_tightest_rack_that_fits():
    fitted = 0
    for chance in map(random.Random, range(1500)):
        nodes = random_nodes(chance, 3)
        sizes = [chance.choice([1, 2, 3, 4, 8]) for _ in range(chance.randint(1, 4))]
        racks = {rack: [x for x in nodes if x[0] == rack] for rack in {x[0] for x in nodes}}
        fitting = {
            rack: sum(nodes[x] for x in own)
            for rack, own in racks.items()
            if any(holds(nodes, sizes, each) for each in product(own, repeat=len(sizes)))
        }
        found = verdict(queue_over(nodes), [pod(size, RACK) for size in sizes])
        assert found.admitted == bool(fitting)
        if fitting:
            [((_, rack),)] = {each.selector for each in found.pins}
            assert fitting[rack] == min(fitting.values())
            assert holds(nodes, sizes, found.nodes) and {x[0] for x in found.nodes} == {rack}
            fitted += 1
    assert 500 < fitted < 1400


def test_replicas_in_racks_within_one_zone_fit_whenever_they_can():
    zone, fitted = Scope("set", (("zone",),), "zone"), 0

    def obeyed(chosen):
        one_zone = len({x[0] in "ab" for x in chosen}) == 1
        return one_zone and chosen[0][0] == chosen[1][0] and chosen[2][0] == chosen[3][0]

    for chance in map(random.Random, range(300)):
        nodes, sizes = random_nodes(chance, 2), [chance.choice([2, 3, 4]) for _ in range(4)]
        pods = [pod(x, zone, RACK._replace(name=f"r{n // 2}")) for n, x in enumerate(sizes)]
        found = verdict(queue_over(nodes), pods)
        every = product(nodes, repeat=4)
        assert found.admitted == any(obeyed(x) and holds(nodes, sizes, x) for x in every)
        assert not found.admitted or (obeyed(found.nodes) and holds(nodes, sizes, found.nodes))
        fitted += found.admitted
    assert 50 < fitted < 280


NODES = {"a0": 8, "a1": 8, "b0": 8, "b1": 8, "b2": 8, "c0": 8, "c1": 4}


def racks_of(found):
    return {node[0] for node in found.nodes}


def test_a_preferred_level_gives_way_to_a_wider_one_and_then_to_none():
    preferring = Scope("gang", (("host",), ("rack",), ()), "")
    assert verdict(queue_over(NODES), [pod(2, preferring)] * 2).nodes == ("c1", "c1")
    assert racks_of(verdict(queue_over(NODES), [pod(8, preferring)] * 2)) == {"a"}
    assert len(racks_of(verdict(queue_over(NODES), [pod(8, preferring)] * 4))) == 2


def test_room_is_reserved_in_the_chosen_rack_and_left_for_the_pods_that_follow():
    queue = queue_over(NODES)
    assert racks_of(verdict(queue, [pod(8, RACK)] * 2)) == {"a"}
    other = RACK._replace(name="other")
    assert racks_of(verdict(queue, [pod(8, other)] * 2, "other")) == {"b"}

    growing = RACK._replace(later=((pod(8)[1].room,),))
    assert racks_of(verdict(queue_over(NODES), [pod(8, growing)] * 2)) == {"b"}


def test_two_claims_of_one_scope_go_to_one_rack():
    queue = queue_over(NODES)
    assert racks_of(verdict(queue, [pod(8, RACK)])) == {"c"}
    assert not verdict(queue, [pod(8, RACK)], "its other pod", single=True).admitted


def test_after_a_failed_try_the_next_goes_elsewhere_if_it_can():
    assert racks_of(verdict(queue_over(NODES), [pod(8, RACK)] * 2, tried=("a0",))) == {"b"}
    assert racks_of(verdict(queue_over(NODES), [pod(8, RACK)] * 3, tried=("b0",))) == {"b"}
    assert verdict(queue_over(NODES), [pod(8)] * 2, tried=("a0", "a1")).nodes == ("b0", "b1")


@pytest.mark.parametrize(
    ("pods", "said"),
    [
        ([pod(8, RACK)] * 4, f"needs 32 {GPU} in one rack; the best, b, has 24 free; held"),
        ([pod(8, RACK._replace(anchors=("c0",)))] * 2, "in rack c, where its other pods are"),
        ([pod(5, RACK)] * 4, "b, has 24 free, but on no nodes that its pods fit"),
        ([pod(1, Scope("x", (("row",),), "row"))], "no node that may take it has the label row"),
        ([pod(8, RACK._replace(name=str(n // 2))) for n in range(6)], "not all of them at once"),
    ],
)
def test_a_shortfall_is_worded_in_topology(pods, said):
    found = verdict(queue_over(NODES), pods)
    assert not found.admitted and said in found.cause.message


def passes_filters(trial, pod, node, placed):
    """The scheduler's filters, written apart from the fit's. `placed` has pods and their nodes."""
    spec, keys = pod["spec"], node["metadata"]["labels"]

    def gpus(each):
        return each["spec"]["containers"][0]["resources"]["limits"][GPU]

    def terms(each, kind):
        return each["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, [])

    def selects(term, each):
        return term["labelSelector"]["matchLabels"] == each["metadata"]["labels"]

    def near(term, there):
        key = term["topologyKey"]
        return key in keys and there["metadata"]["labels"].get(key) == keys[key]

    here, ports = [x for x, there in placed if there is node], spec["containers"][0].get("ports")
    ok = gpus(pod) + sum(map(gpus, here)) <= int(node["status"]["allocatable"][GPU])
    ok &= not (ports and any(x["spec"]["containers"][0].get("ports") == ports for x in here))
    ok &= "volumes" not in spec or keys.get(f"{trial.name}-zone") == "x"
    for other, there in placed:
        for a, b in ((pod, other), (other, pod)):
            ok &= not any(selects(x, b) and near(x, there) for x in terms(a, "podAntiAffinity"))
    for term in terms(pod, "podAffinity"):
        key = term["topologyKey"]
        found = [n for x, n in placed if selects(term, x) and key in n["metadata"]["labels"]]
        ok &= any(near(term, n) for n in found) if found else key in keys and selects(term, pod)
    for term in spec.get("topologySpreadConstraints", ()):
        key = term["topologyKey"]
        values = [n["metadata"]["labels"].get(key) for x, n in placed if selects(term, x)]
        domains = {n["metadata"]["labels"].get(key) for n in trial.nodes} - {None}
        least = min(map(values.count, domains), default=0)
        ok &= key in keys and values.count(keys[key]) + selects(term, pod) - least <= 1
    return ok


def can_bind(trial, pods, placed):
    return not pods or any(
        passes_filters(trial, pods[0], node, placed)
        and can_bind(trial, pods[1:], [*placed, (pods[0], node)])
        for node in trial.nodes
    )


def test_pods_with_rules_fit_exactly_when_some_order_and_choice_of_nodes_binds_them():
    fitted = 0
    for seed in range(1500):
        trial = random_trial(random.Random(seed), "t")
        nodes = {each["metadata"]["name"]: each for each in trial.nodes}
        placed = [(each, nodes[each["spec"]["nodeName"]]) for each in trial.tenants]
        possible = any(can_bind(trial, order, placed) for order in permutations(trial.gang))
        assert (trial.placement() is not None) == possible, seed
        fitted += possible
    assert 500 < fitted < 1200
