"""Rules of an update that go beyond the promises: which revision, in which order."""

from itertools import product

import pytest
from msgspec.structs import replace

from tests.proofs.cluster import CLIQUE, GANG, GROUP, REVISION
from tests.proofs.driving import NODE, TIMEOUT, place_all, start, updating
from tests.proofs.endings import outcome
from tests.proofs.fleet import Fleet
from tests.proofs.witness import Witness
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


def delete_child(fleet, kind, name):
    fleet.cluster.remove(kind, name)
    fleet.restart()


def pods_in(fleet, replica, owner="s0"):
    return [each for each in fleet.cluster.pods.values() if each.unit[:2] == (owner, replica)]


def pass_the_turn(fleet):
    """Updates set replica 0, and places the first new unit of replica 1."""
    while not any(each.image == "v2" for each in pods_in(fleet, 1)):
        start(fleet)
        place_all(fleet)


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


def test_a_member_lost_while_the_surge_is_on_trial_returns_on_its_replicas_revision():
    fleet = updating([Workload((Component(grouped=True),))], spare=2, image="bad")
    place_all(fleet)
    leader, worker = fleet.cluster.units()["s0", 0, "main", 1]
    fleet.cluster.delete(worker.name)
    fleet.cluster.crash(leader)  # as it would, without its worker
    place_all(fleet)
    start(fleet)
    assert images(fleet, ready=True) == {("main", index): "v1" for index in range(3)}


def test_a_fix_rolls_over_base_replicas_that_start_after_one_another():
    component = Component(grouped=True, replicas=4, min_available=2, chained=True)
    fleet = updating([Workload((component,))], spare=2)
    for live in list(fleet.cluster.pods.values()):
        if live.unit.index < 2 and live.clique.endswith("-l"):
            fleet.cluster.crash(live)
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
@pytest.mark.parametrize(("recovers", "ending"), [(True, "complete"), (False, "rolled back")])
def test_the_next_set_replica_waits_for_one_that_fell_after_its_turn(grouped, recovers, ending):
    fleet = updating([Workload((Component(grouped=grouped, replicas=2),), replicas=2)], spare=2)
    pass_the_turn(fleet)
    for live in pods_in(fleet, 0):
        fleet.cluster.crash(live)
    untouched = {each.name for each in pods_in(fleet, 1)}
    for live in pods_in(fleet, 1):
        fleet.cluster.make_ready(live)
    fleet.pass_time(TIMEOUT / 2, place_all)
    assert {each.name for each in pods_in(fleet, 1)} == untouched
    if recovers:
        start(fleet)
    assert fleet.calm_down() == {"s0": ending}


def test_a_set_in_line_waits_for_the_surge_of_a_replica_that_was_interrupted():
    slow = Workload((Component(replicas=2),), replicas=2, patience=3)
    fleet = updating([slow, Workload((Component(),))], spare=1, image="v1")
    edit(fleet, image="v2")
    pass_the_turn(fleet)
    fleet.apply("s1", fleet.workload("s1").edit(image="v2"))
    for live in pods_in(fleet, 0):
        fleet.cluster.crash(live)
    assert fleet.calm_down() == {"s0": "rolled back", "s1": "complete"}


def test_a_fix_goes_to_the_fallen_replica_before_the_one_that_it_interrupted():
    fleet = updating([Workload((Component(replicas=2),), replicas=2)], spare=1)
    pass_the_turn(fleet)
    for live in pods_in(fleet, 0):
        fleet.cluster.crash(live)
    fleet.advance()
    fleet.reconcile()
    edit(fleet, image="v3")
    place_all(fleet)
    assert {each.image for each in pods_in(fleet, 0)} == {"v3"}
    assert fleet.calm_down() == {"s0": "complete"}


def test_a_revert_does_not_wait_for_a_replica_that_is_down_on_the_old_revision():
    component = Component(replicas=2, surge=0, unavailable=1)
    fleet = updating([Workload((component,), replicas=2)], spare=0, image="bad")
    place_all(fleet)
    for live in pods_in(fleet, 1):
        fleet.cluster.crash(live)
    edit(fleet, image="v1")
    place_all(fleet)
    assert set(images(fleet).values()) == {each.image for each in pods_in(fleet, 0)} == {"v1"}


@both_kinds
def test_deleting_a_podgang_in_mid_update_costs_no_serving_pod(grouped):
    component = Component(grouped=grouped, min_available=3, surge=0, unavailable=1)
    fleet = updating([Workload((component,))], spare=0)
    fleet.cluster.wait(3600)
    fleet.reconcile()
    delete_child(fleet, GANG, "s0-0")
    fleet.reconcile()
    assert len(images(fleet, ready=True)) == 2
    assert fleet.calm_down() == {"s0": "complete"}


def test_an_aborted_revision_does_not_return_when_the_one_before_it_is_deleted():
    fleet = updating([Workload((Component(),))], spare=1, image="bad")
    assert fleet.calm_down() == {"s0": "rolled back"}
    fleet.cluster.objects[REVISION] = {}
    fleet.cluster.tell("s0", Witness.lost_history)
    lose(fleet, 0)
    fleet.restart()
    assert fleet.calm_down() == {"s0": "stalled"}
    assert list(images(fleet).values()) == ["v1", "v1"]
    edit(fleet, image="v3")
    assert fleet.calm_down() == {"s0": "complete"}


IN_PLACE = Component(grouped=True, replicas=2, surge=0, unavailable=1)


def test_the_room_of_a_replica_that_shrinks_is_kept_for_its_rollback():
    fleet = updating([Workload((IN_PLACE._replace(image="v1+"),))], spare=0, image="bad")
    fleet.apply("rival", Workload((Component(replicas=2, min_available=2),)))
    fleet.cluster.resize(NODE, 7)
    assert fleet.calm_down()["s0"] == "rolled back"
    assert len(images(fleet, ready=True)) == 2


@pytest.mark.parametrize("crash_after", range(1, 8))
def test_a_replica_keeps_its_size_if_the_update_is_paused_after_any_write(crash_after):
    fleet = updating([Workload((IN_PLACE,))], spare=2, image="v2+")
    fleet.run_pass("s0", crash_after=crash_after)
    fleet.apply("s0", fleet.workload("s0")._replace(paused=True))
    fleet.calm_down()
    sizes = {(pods[0].image, len(pods)) for pods in fleet.cluster.units().values()}
    assert sizes <= {("v1", 2), ("v2+", 3)}


def test_a_member_that_is_deleted_after_an_abort_returns_at_its_old_size():
    fleet = updating([Workload((IN_PLACE,))], spare=2, image="bad+")
    assert fleet.calm_down() == {"s0": "rolled back"}
    _, worker = fleet.cluster.units()["s0", 0, "main", 1]
    fleet.cluster.delete(worker.name)
    delete_child(fleet, CLIQUE, worker.clique)
    fleet.calm_down()
    assert len(fleet.cluster.pods) == 4


def test_a_replica_whose_members_are_scaled_to_zero_after_an_abort_stays_empty():
    fleet = updating([Workload((IN_PLACE,))], spare=2, image="bad+")
    assert fleet.calm_down() == {"s0": "rolled back"}
    for name, child in fleet.cluster.all(CLIQUE).items():
        if "-main-1-" in name:
            fleet.cluster.put(CLIQUE, replace(child, spec=replace(child.spec, replicas=0)))
    lose(fleet, 1)
    fleet.reconcile()
    assert list(images(fleet)) == [("main", 0)]


def test_a_revision_that_never_had_a_pod_is_nothing_to_return_to():
    fleet = Fleet.on({NODE: 10})
    empty = Workload((Component(image="bad"),), replicas=0)
    for workload, ending in (
        (empty, "at zero"),
        (empty._replace(replicas=1), "stalled"),
        (empty._replace(replicas=1).edit(image="bad too"), "stalled"),
    ):
        fleet.apply("s0", workload)
        assert fleet.calm_down() == {"s0": ending}


def test_a_clique_with_hundreds_of_pending_pods_does_not_keep_another_from_repair():
    large, small = Component("large", replicas=1, gpus=8), Component("small", replicas=1)
    fleet = updating([Workload((large, small))], spare=0, image="v1")
    fleet.apply("s0", fleet.workload("s0").edit("large", replicas=300))
    place_all(fleet)
    (lost,) = fleet.cluster.units()["s0", 0, "small", 0]
    fleet.cluster.delete(lost.name)
    place_all(fleet)
    start(fleet)
    assert ("small", 0) in images(fleet, ready=True)


def test_a_gang_gives_its_nodes_back_even_if_the_controller_dies_on_deciding_so():
    fleet = Fleet.on({NODE: 10})
    fleet.apply("s0", Workload((Component(replicas=2, min_available=2),)))
    fleet.reconcile()
    placed, refused = fleet.cluster.pods.values()
    fleet.cluster.schedule(placed)
    fleet.cluster.change(refused, scheduler_message="didn't match pod anti-affinity rules")
    fleet.cluster.wait(65)
    fleet.run_pass("s0", crash_after=1)
    assert fleet.cluster.status("s0").backoffs and fleet.cluster.pods
    fleet.reconcile()
    assert not fleet.cluster.pods


def test_a_gang_gets_its_whole_placement_timeout_once_another_gate_lifts():
    fleet = Fleet.on({NODE: 10})
    cluster = fleet.cluster

    def gate_all(*gates):
        for live in list(cluster.pods.values()):
            cluster.change(live, gates=gates)

    fleet.apply("s0", Workload((Component(replicas=2, min_available=2),)))
    fleet.reconcile()
    gate_all("example.com/queue")
    fleet.pass_time(300)
    gate_all()
    fleet.pass_time(55)
    assert len(cluster.pods) == 2
    assert not cluster.status("s0").backoffs
    fleet.pass_time(10)
    assert not cluster.pods


def test_a_pause_does_not_count_against_the_progress_deadline():
    def in_progress():
        found = fleet.cluster.status("s0").conditions
        return next(each.reason for each in found if each.type == "UpdateInProgress")

    fleet = updating([Workload((Component(progress_deadline="1m"),))], spare=1)
    for paused, seconds in ((True, 3600), (False, 50)):
        fleet.apply("s0", fleet.workload("s0")._replace(paused=paused))
        fleet.pass_time(seconds)
        assert in_progress() == "Progressing"
    fleet.pass_time(20)
    assert in_progress() == "ProgressDeadlineExceeded"


@both_kinds
def test_an_abort_holds_through_scaling_pod_loss_and_a_restart_until_a_retry(grouped):
    fleet = updating([Workload((Component(grouped=grouped, replicas=2),))], spare=0)
    assert fleet.calm_down() == {"s0": "rolled back"}
    fleet.cluster.resize(NODE, 100)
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


def test_components_that_each_hold_a_surge_of_an_earlier_target_do_not_wait_on_each_other():
    trio = tuple(Component(name, replicas=1) for name in "abc")
    fleet = updating([Workload(trio)], spare=3)
    place_all(fleet)
    start(fleet, limit=2)
    edit(fleet, image="v3")
    assert fleet.calm_down() == {"s0": "complete"}


def test_set_replicas_update_one_after_another():
    fleet = updating([Workload((Component(replicas=2),), replicas=3)], spare=10)
    turns = []
    while not turns or outcome(fleet.cluster, "s0") is None:
        place_all(fleet)
        (busy,) = {each.unit.replica for each in fleet.cluster.pods.values() if not each.pod.ready}
        turns.append(busy)
        start(fleet)
    assert turns == [0, 0, 0, 1, 1, 1, 2, 2, 2]


@both_kinds
def test_continue_without_surge_finishes_on_a_full_cluster(grouped):
    component = Component(grouped=grouped, min_available=3, on_schedule="ContinueWithoutSurge")
    assert updating([Workload((component,))], spare=0).calm_down() == {"s0": "complete"}


def test_the_cause_that_ended_the_surge_stays_in_status():
    fleet = updating([Workload((Component(on_schedule="ContinueWithoutSurge"),))], spare=0)
    fleet.pass_time(TIMEOUT + 5, place_all)
    (ready,) = (each for each in fleet.cluster.status("s0").conditions if each.type == "Ready")
    assert "without surge (Unschedulable: surge pod 3" in ready.message
    assert "needs 1 nvidia.com/gpu, 0 free" in ready.message


def test_wait_goes_on_once_there_is_room():
    fleet = updating([Workload((Component(on_schedule="Wait"),))], spare=0)
    assert fleet.calm_down() == {"s0": "stalled"}
    fleet.cluster.resize(NODE, 4)
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
def test_a_gang_that_stays_broken_is_recreated_after_the_termination_delay(grouped):
    component = Component(grouped=grouped, replicas=2, min_available=2)
    fleet = updating([Workload((component,), termination_delay=300)], spare=0, image="v1")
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
        fleet.refresh_child_statuses("s0")
        return cluster.all(kind)["s0-0-main"]

    before = component().status
    assert before.update_progress is None
    edit(fleet, image="v2")
    assert fleet.calm_down() == {"s0": "complete"}
    cluster.put(kind, replace(component(), status=before))

    after = component().status
    assert after.update_progress.update_ended_at
    revision = cluster.status("s0").completed_revision
    assert after.update_progress.pod_clique_set_generation_hash == revision
    cluster.wait(10)
    assert component().status == after
