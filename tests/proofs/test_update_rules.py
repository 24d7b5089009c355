"""Rules of an update that go beyond the promises: which revision, in which order."""

from itertools import product

import pytest
from msgspec.structs import replace

from tests.proofs import promises
from tests.proofs.driving import NODE, TIMEOUT, place_all, start, updating
from tests.proofs.passes import CLIQUE, GROUP, refresh_child_statuses
from tests.proofs.workloads import Component, Workload

both_kinds = pytest.mark.parametrize("grouped", [False, True])


def images(fleet, *, ready=False):
    """By component and index."""
    return {
        unit[2:]: pods[0].image
        for unit, pods in fleet.cluster.units().items()
        if not ready or all(each.pod.ready for each in pods)
    }


def lose(fleet, *indices):
    for live in list(fleet.cluster.pods.values()):
        if live.unit.index in indices:
            fleet.cluster.delete(live.name)


def edit(fleet, **changes):
    fleet.apply("s0", fleet.workload("s0").edit(**changes))


@both_kinds
@pytest.mark.parametrize(("replicas", "lost"), [(3, [1]), (1, [0]), (2, [0, 1])])
def test_units_lost_while_the_surge_is_on_trial_return_on_the_old_revision(grouped, replicas, lost):
    component = Component(grouped=grouped, replicas=replicas)
    fleet = updating([Workload((component,))], spare=2, image="bad")
    place_all(fleet)
    lose(fleet, *lost)
    place_all(fleet)
    start(fleet)
    assert images(fleet, ready=True) == {("main", index): "v1" for index in range(replicas)}


@both_kinds
def test_an_abort_holds_through_scaling_pod_loss_and_a_restart_until_a_retry(grouped):
    fleet = updating([Workload((Component(grouped=grouped, replicas=2),))], spare=0)
    assert fleet.calm_down() == {"s0": "rolled back"}
    fleet.resize(NODE, 100)
    edit(fleet, replicas=3)
    lose(fleet, 0)
    fleet.restart()
    assert fleet.calm_down() == {"s0": "rolled back"}
    assert list(images(fleet, ready=True).values()) == ["v1"] * 3
    fleet.apply("s0", fleet.workload("s0")._replace(retry=1))
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
def test_in_a_rollback_the_serving_surge_unit_goes_last(grouped):
    fleet = updating([Workload((Component(grouped=grouped),))], spare=2)
    for _ in range(2):
        place_all(fleet)
        start(fleet)
    place_all(fleet)
    fleet.pass_time(TIMEOUT + 5)
    rows = []
    for _ in range(3):
        place_all(fleet)
        rows.append([image for _, image in sorted(images(fleet).items())])
        start(fleet)
    assert rows == [["v2", "v1", "v1", "v2"], ["v1", "v1", "v1", "v2"], ["v1", "v1", "v1"]]


@both_kinds
@pytest.mark.parametrize("replicas", [2, 4])
@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_scaling_in_the_middle_of_an_update_replaces_no_new_pod(grouped, replicas, rounds):
    fleet = updating([Workload((Component(grouped=grouped),))], spare=10)
    for _ in range(rounds):
        place_all(fleet)
        start(fleet)
    kept = {
        each.pod.metadata.uid
        for each in fleet.cluster.pods.values()
        if each.image == "v2" and each.unit.index < replicas
    }
    edit(fleet, replicas=replicas)
    assert fleet.calm_down() == {"s0": "complete"}
    assert kept <= {each.pod.metadata.uid for each in fleet.cluster.pods.values()}


SIZES = [(1, 1, 1, 0), (3, 1, 1, 0), (2, 1, 0, 1), (4, 1, 0, 3), (3, 1, 3, 0)]


@pytest.mark.parametrize(("quick", "slow"), list(product(SIZES, repeat=2)))
def test_no_component_loses_its_last_old_unit_before_each_has_a_new_one(quick, slow):
    pair = Component("quick", False, *quick), Component("slow", False, *slow)
    fleet = updating([Workload(pair)], spare=10)
    for _ in range(5):
        place_all(fleet)
        for live in list(fleet.cluster.pods.values()):
            if live.unit.component == "quick" and fleet.cluster.startable(live):
                fleet.cluster.make_ready(live)
    serving = {(name, image) for (name, _), image in images(fleet, ready=True).items()}
    assert serving == {("quick", "v1"), ("quick", "v2"), ("slow", "v1")}
    assert fleet.calm_down() == {"s0": "complete"}


def test_set_replicas_update_one_after_another():
    fleet = updating([Workload((Component(replicas=2),), replicas=3)], spare=10)
    turns = []
    while not turns or promises.outcome(fleet.cluster, "s0") is None:
        place_all(fleet)
        (busy,) = {each.unit.replica for each in fleet.cluster.pods.values() if not each.pod.ready}
        turns.append(busy)
        start(fleet)
    assert turns == [0, 0, 0, 1, 1, 1, 2, 2, 2]


@both_kinds
def test_continue_without_surge_finishes_on_a_full_cluster(grouped):
    component = Component(grouped=grouped, min_available=3, on_schedule="ContinueWithoutSurge")
    assert updating([Workload((component,))], spare=0).calm_down() == {"s0": "complete"}


def test_wait_goes_on_once_there_is_room():
    fleet = updating([Workload((Component(on_schedule="Wait"),))], spare=0)
    assert fleet.calm_down() == {"s0": "stalled"}
    fleet.resize(NODE, 4)
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
def test_a_gang_that_stays_broken_is_recreated_after_the_termination_delay(grouped):
    component = Component(grouped=grouped, replicas=2, min_available=2)
    fleet = updating([Workload((component,), termination_delay="5m")], spare=0, image="v1")
    pods = fleet.cluster.pods
    before = {each.pod.metadata.uid for each in pods.values()}
    fleet.cluster.crash(next(iter(pods.values())))
    fleet.pass_time(295)
    assert {each.pod.metadata.uid for each in pods.values()} == before
    fleet.pass_time(10)
    assert len(pods) == len(before)
    assert before.isdisjoint(each.pod.metadata.uid for each in pods.values())


@both_kinds
def test_a_component_reports_an_update_that_fell_between_two_of_its_statuses(grouped):
    fleet = updating([Workload((Component(grouped=grouped),))], spare=2, image="v1")
    kind, cluster = GROUP if grouped else CLIQUE, fleet.cluster

    def component():
        refresh_child_statuses(cluster, "s0")
        return cluster.sets["s0"].children[kind]["s0-0-main"]

    before = component().status
    assert before.update_progress is None
    edit(fleet, image="v2")
    assert fleet.calm_down() == {"s0": "complete"}
    unreported = {"s0-0-main": replace(component(), status=before)}
    cluster.store("s0", children=cluster.sets["s0"].children | {kind: unreported})

    after = component().status
    assert after.update_progress.update_ended_at
    revision = cluster.sets["s0"].status.completed_revision
    assert after.update_progress.pod_clique_set_generation_hash == revision
    cluster.now += 10
    assert component().status == after
