"""Seeded pools of sets and services, in which every node is drained in turn."""

import random

import pytest

from tests.proofs.fleet import Fleet
from tests.proofs.space import SURGE_ONE, a_service, a_set, component
from tests.proofs.workloads import TICK

GPUS = 2  # of a node


def a_workload(chance):
    shape = {"grouped": chance.random() < 0.5, "moves": True}
    if chance.random() < 0.5:
        return a_service(chance.randint(1, 3), chance.choice([SURGE_ONE, (None, 0)]), **shape)
    return a_set(component(chance.randint(1, 2), **shape), replicas=chance.randint(1, 2))


def settle(fleet, chance):
    """Pods are placed and get ready in any order, and no time passes."""
    cluster = fleet.cluster
    while True:
        fleet.reconcile()
        pods = list(cluster.pods.values())
        moves = [(cluster.schedule, each) for each in pods if cluster.schedulable(each)]
        moves += [(cluster.make_ready, each) for each in pods if cluster.startable(each)]
        moves += [(lambda _: cluster.reap(), None)] * bool(cluster.terminating)
        if not moves:
            return
        act, live = chance.choice(moves)
        act(live)
        if chance.random() < 0.05:
            fleet.restart()


@pytest.mark.parametrize("seed", range(12))
def test_a_node_and_a_gangs_room_is_enough_to_drain_them_all(seed):
    chance = random.Random(seed)
    workloads = [a_workload(chance) for _ in range(4)]
    used = sum(x.replicas * x.components[0].replicas * x.components[0].pods for x in workloads)
    nodes = [f"n{number}" for number in range(-(-used // GPUS) + 2)]
    fleet = Fleet.on(dict.fromkeys(nodes, GPUS), lingering=True)
    cluster = fleet.cluster
    for number, workload in enumerate(workloads):
        fleet.apply(f"s{number}", workload)
    fleet.calm_down()
    fleet.pass_time(TICK)

    for node in nodes:
        cluster.cordon(node)
        settle(fleet, chance)
        assert not any(each.pod.node == node for each in cluster.pods.values()), cluster.describe()
        cluster.uncordon()
        if chance.random() < 0.5:
            settle(fleet, chance)

    assert set(fleet.calm_down().values()) == {"complete"}
    assert len(cluster.pods) == used
