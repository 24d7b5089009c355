"""Simulated updates, from a set that an earlier simulation created."""

import dataclasses

import msgspec
import pytest

from controller.api.core.builtin import Node, NodeStatus
from controller.api.grove.podcliqueset import SetSpec, SetStatus
from controller.api.grove.revision import Revision, with_defaults
from controller.kube.objects import ObjectMeta
from controller.planning.changes import changes
from controller.planning.simulation.ledger import ClusterState, Ledger, Lowest
from controller.planning.simulation.sets import SetSimulation
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.observed import Children
from tests.sets.manifests import GPU, SURGE_ONE, clique, grouped, pcs, standalone, with_image

IN_PLACE = {"maxUnavailable": 1}


def stage(before, after, *, nodes):
    """`after` about to be applied over `before`, on nodes of 8 GPUs."""
    allocatable = NodeStatus({GPU: 8, "pods": 10_000})
    machines = [Node(ObjectMeta(f"node-{n}"), status=allocatable) for n in range(nodes)]
    old, new = (with_defaults(msgspec.convert(m["spec"], SetSpec), None) for m in (before, after))
    revisions = [Revision.of(spec.template) for spec in (old, new)]
    history = {each.hash: each for each in revisions}
    empty = Children({}, {}, {}, {})
    start = SetPlanInput(ObjectMeta("llm"), old, revisions[0], SetStatus(), history, empty, 1e9)
    creation = SetSimulation(start, Ledger(ClusterState(machines, [], {})))
    assert not creation.update().shortfall
    running = creation.inputs
    pods = [
        msgspec.structs.replace(
            pod, metadata=msgspec.structs.replace(pod.metadata, uid=str(id(pod)))
        )
        for each in running.children.pods.values()
        for pod in each
    ]
    by_clique = {name: [] for name in running.children.pods}
    for pod in pods:
        by_clique[pod.metadata.labels["grove.io/podclique"]].append(pod)
    children = dataclasses.replace(running.children, pods=by_clique)
    inputs = dataclasses.replace(running, spec=new, revision=revisions[1], children=children)
    return SetSimulation(inputs, Ledger(ClusterState(machines, pods, {})))


def test_with_no_surge_it_needs_no_room_and_dips_by_one():
    before = standalone(update=IN_PLACE)
    update = stage(before, with_image(before, "model:v2"), nodes=3).update()
    assert update.steps == [[f"replace pod {index} of llm-0-main"] for index in range(3)]
    assert (update.shortfall, update.extra_accelerators) == ("", {})
    assert update.lowest == [Lowest("main", 2, 3)]


@pytest.mark.parametrize(
    ("replicas", "update", "outages"),
    [(1, IN_PLACE, ["main"]), (1, SURGE_ONE, []), (2, IN_PLACE, [])],
)
def test_an_update_that_leaves_nothing_ready_is_found(replicas, update, outages):
    before = standalone(replicas=replicas, update=update)
    assert stage(before, with_image(before, "model:v2"), nodes=3).update().outages == outages


def test_a_surge_with_no_room_is_no_obstacle_if_the_budget_has_another_way():
    before = standalone(update={"maxSurge": 1, "maxUnavailable": 1}, minAvailable=1)
    update = stage(before, with_image(before, "model:v2"), nodes=3).update()
    assert (update.shortfall, update.cut_short) == ("", False)


def test_larger_pods_can_run_out_of_room_half_way():
    before, after = (
        pcs("llm", [clique("main", replicas=4, gpus=gpus, update=SURGE_ONE)]) for gpus in (4, 8)
    )
    update = stage(before, after, nodes=3).update()
    assert f"pod 0 of llm-0-main: needs 8 {GPU}" in update.shortfall
    assert stage(before, after, nodes=5).update().extra_accelerators == {GPU: 24}


def test_a_rollback_to_larger_pods_may_not_fit_although_the_update_does():
    before, after = (
        pcs("llm", [clique("a", replicas=2, gpus=a, update=SURGE_ONE), clique("b", gpus=4)])
        for a in (8, 4)
    )
    played = stage(before, after, nodes=3)
    assert not played.update().shortfall
    assert f"needs 8 {GPU}" in played.rollback().shortfall


def test_components_take_turns_when_there_is_room_for_one_surge():
    before = pcs("llm", [clique(name, replicas=2, gpus=8, update=SURGE_ONE) for name in "ab"])
    update = stage(before, with_image(before, "model:v2"), nodes=5).update()
    assert (update.shortfall, update.extra_accelerators) == ("", {GPU: 8})


def test_set_replicas_go_one_after_another():
    before = pcs("llm", [clique("main")], replicas=2)
    update = stage(before, with_image(before, "model:v2"), nodes=1).update()
    assert update.steps == [[f"replace pod 0 of llm-{index}-main"] for index in range(2)]


def test_a_kept_surge_shows_in_the_steps_and_saves_a_load():
    before = standalone(replicas=2)
    assert stage(before, with_image(before, "model:v2"), nodes=3).update().loads == 3
    kept = standalone("model:v2", replicas=2, update={"keepSurge": True})
    played = stage(before, kept, nodes=3)
    update = played.update()
    assert [[each.removesuffix(" of llm-0-main") for each in step] for step in update.steps] == [
        ["add surge pod 2"],
        ["keep surge pod 2", "remove pod 0", "add surge pod 0"],
        ["keep surge pod 0", "remove pod 1"],
    ]
    assert (update.loads, update.lowest) == (2, [Lowest("main", 2, 2)])
    assert played.rollback().loads == 2


@pytest.mark.parametrize(
    ("replicas", "spare", "loads"), [(5, 1, 5), (5, 2, 3), (5, 9, 2), (10, 2, 5), (9, 3, 3)]
)
def test_the_count_of_loads_goes_by_the_room_and_the_limit(replicas, spare, loads):
    before = grouped(replicas=1, update={"keepSurge": True})
    before["spec"] |= {"replicas": replicas, "updateStrategy": {"maxConcurrentReplicas": 3}}
    update = stage(before, with_image(before, "model:v2"), nodes=replicas + spare).update()
    assert (update.loads, update.shortfall) == (loads, "")


def test_a_very_long_update_is_cut_short():
    before = pcs("llm", [clique("main", replicas=1000, update=SURGE_ONE)])
    update = stage(before, with_image(before, "model:v2"), nodes=1).update()
    assert update.cut_short and 8 <= len(update.steps) < 1000


def test_changes_follow_names_and_notice_order():
    a, b = {"name": "A", "value": "1"}, {"name": "B"}
    assert list(map(str, changes("env", [a, b], [b, a | {"value": "2"}]))) == [
        "env[A].value: 1 -> 2",
        'env (order): ["A", "B"] -> ["B", "A"]',
    ]
