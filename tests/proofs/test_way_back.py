"""Mixes of ordinary edits that must not lose the way back, nor give up a good revision."""

import pytest

from controller.api.conditions import find
from tests.proofs.driving import NODE, TIMEOUT, place_all, start, updating
from tests.proofs.fleet import Fleet
from tests.proofs.space import BLUE_GREEN, NO_SURGE, SURGE_ONE, a_service, a_set, component

both_kinds = pytest.mark.parametrize(
    "workload", [a_set(component(2)), a_service(2, SURGE_ONE)], ids=["set", "service"]
)


def edit(fleet, owner="s0", **changes):
    fleet.apply(owner, fleet.workload(owner).edit(**changes))


def steer(fleet, owner="s0", **changes):
    fleet.apply(owner, fleet.workload(owner)._replace(**changes))


def abort(fleet):
    steer(fleet, abort=fleet.workload("s0").revision)


def serving(fleet, owner="s0"):
    units = fleet.cluster.units(owner).values()
    return sorted(pods[0].image for pods in units if all(each.pod.ready for each in pods))


def condition(fleet, kind, owner="s0"):
    return find(fleet.cluster.status(owner).conditions, kind)


def lose(fleet, image):
    fleet.cluster.lose(next(each for each in fleet.cluster.pods.values() if each.image == image))


@both_kinds
@pytest.mark.parametrize("write", ["create ControllerRevision", "status"])
def test_a_lost_pod_is_repaired_while_a_write_is_refused(workload, write):
    fleet = updating([workload], spare=0)
    fleet.cluster.refused = frozenset({write})
    fleet.run()
    lose(fleet, "v1")
    fleet.run()
    assert len(serving(fleet)) == 2
    shown = [each.code for each in fleet.cluster.status("s0").last_errors]
    assert shown == ([] if write == "status" else ["ControllerRevisionCreateFailed"])
    fleet.cluster.refused = frozenset()
    fleet.cluster.resize(NODE, 3)
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
def test_a_revision_that_is_ready_between_crashes_is_rolled_back_on_probation(workload):
    fleet = updating([workload], spare=1, image="flaky")
    assert fleet.calm_down() == {"s0": "complete"}
    fleet.pass_time(520, Fleet.run)
    assert condition(fleet, "Stalled").reason == "CrashLooping"
    assert serving(fleet) == ["v1", "v1"]


@both_kinds
@pytest.mark.parametrize(("seconds", "image"), [(590, "v1"), (610, "v2")])
def test_an_abort_works_until_probation_ends(workload, seconds, image):
    fleet = updating([workload], spare=1)
    fleet.calm_down()
    fleet.pass_time(seconds)
    abort(fleet)
    fleet.calm_down()
    assert serving(fleet) == [image, image]


@pytest.mark.parametrize("paused", [False, True])
def test_scaling_to_zero_and_back_earns_a_broken_revision_no_trust(paused):
    fleet = updating([a_set(component(2))], spare=1, image="bad")
    steer(fleet, paused=paused)
    for replicas in (1, 0):
        steer(fleet, replicas=replicas)
        fleet.pass_time(100, Fleet.run)
    fleet.pass_time(3600)
    steer(fleet, replicas=1, paused=False)
    assert fleet.calm_down() == {"s0": "rolled back"}
    assert serving(fleet) == ["v1", "v1"]


@both_kinds
@pytest.mark.parametrize("change", [{"surge": 0, "unavailable": 1}, {"replicas": 1}])
def test_a_persons_abort_outlasts_a_settings_edit_and_ends_on_a_retry(workload, change):
    fleet = updating([workload.edit(min_available=2)], spare=1)
    place_all(fleet)
    abort(fleet)
    fleet.calm_down()
    edit(fleet, min_available=1, **change)
    assert fleet.calm_down() == {"s0": "rolled back"}
    assert set(serving(fleet)) == {"v1"}
    steer(fleet, retry=1)
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
def test_a_timeouts_abort_ends_on_a_settings_edit(workload):
    fleet = updating([workload], spare=0)
    assert fleet.calm_down() == {"s0": "rolled back"}
    edit(fleet, surge=0, unavailable=1)
    assert fleet.calm_down() == {"s0": "complete"}


@both_kinds
@pytest.mark.parametrize("pause", [0, 60, 150])
def test_a_pod_that_needs_400_s_of_500_inherits_no_clock(workload, pause):
    fleet = updating([workload], spare=4, image="slow")
    for replicas in (3, 2, 3):
        fleet.pass_time(pause + 150, Fleet.run)
        edit(fleet, replicas=replicas)
    assert fleet.calm_down() == {"s0": "complete"}


def test_a_scale_in_while_paused_keeps_a_ready_pod():
    fleet = updating([a_set(component(3, NO_SURGE))], spare=0, image="bad")
    fleet.run()
    steer(fleet, paused=True)
    edit(fleet, replicas=1)
    fleet.calm_down()
    assert serving(fleet) == ["v1"]


def test_a_set_replica_that_never_had_room_does_not_abort_a_good_update():
    fleet = updating([a_set(component(2, minimum=2))], spare=1, image="v1")
    steer(fleet, replicas=2)
    fleet.run()
    edit(fleet, image="v2")
    assert fleet.calm_down() == {"s0": "complete"}
    assert serving(fleet) == ["v2", "v2"]
    assert {each.image for each in fleet.cluster.pods.values()} == {"v2"}


@both_kinds
def test_a_scale_out_with_no_room_does_not_abort_a_good_update(workload):
    fleet = updating([workload], spare=1)
    place_all(fleet)
    start(fleet)
    edit(fleet, replicas=4)
    fleet.pass_time(4 * TIMEOUT, Fleet.run)
    assert fleet.cluster.status("s0").rollout.abort is None
    assert len(serving(fleet)) == 3


@both_kinds
@pytest.mark.parametrize("rival", [a_set(component(1)), a_service(1)], ids=["set", "service"])
def test_an_update_behind_a_paused_one_names_it_and_goes_on_by_itself(workload, rival):
    fleet = updating([workload, rival], spare=1, image="v1")
    edit(fleet, image="bad")
    place_all(fleet)
    steer(fleet, paused=True)
    edit(fleet, "s1", image="v2")
    assert fleet.calm_down() == {"s0": "paused", "s1": "stalled"}
    assert fleet.cluster.status("s1").rollout.waiting_for == "proof/s0"
    assert "proof/s0" in condition(fleet, "Stalled", "s1").message
    steer(fleet, paused=False)
    fleet.pass_time(2 * TIMEOUT, Fleet.run)
    assert fleet.calm_down() == {"s0": "rolled back", "s1": "complete"}


def test_a_promoted_canary_hands_over_where_a_second_copy_does_not_fit():
    fleet = updating([a_service(3, BLUE_GREEN)], spare=1, image="v1")
    steer(fleet, canary="v2")
    fleet.run()
    assert serving(fleet) == ["v1", "v1", "v1", "v2"]
    fleet.apply("s0", fleet.workload("s0").edit(image="v2")._replace(canary=""))
    assert fleet.calm_down() == {"s0": "complete"}
    assert serving(fleet) == ["v2", "v2", "v2"]


def test_a_pause_with_an_invalid_edit_does_not_count_against_the_progress_deadline():
    fleet = updating([a_set(component(2, progress_deadline="1m"))], spare=1)
    for change in ({}, {"paused": True}, {"invalid": True}, {"invalid": False}):
        steer(fleet, **change)
        fleet.pass_time(3600 if change else 20)
    steer(fleet, paused=False)
    reasons = []
    for seconds in (30, 20):
        fleet.pass_time(seconds)
        reasons.append(condition(fleet, "UpdateInProgress").reason)
    assert reasons == ["Progressing", "ProgressDeadlineExceeded"]


def test_an_abort_under_on_delete_says_what_still_runs():
    fleet = updating([a_set(component(2), on_delete=True)], spare=0)
    lose(fleet, "v1")
    fleet.run()
    abort(fleet)
    assert fleet.calm_down() == {"s0": "on delete"}
    assert serving(fleet) == ["v1", "v2"]
    assert "still runs in 1 unit" in condition(fleet, "Stalled").message
    lose(fleet, "v2")
    assert fleet.calm_down() == {"s0": "rolled back"}


def test_a_waiting_scale_out_that_takes_a_replacements_room_does_not_abort_the_update():
    fleet = updating([a_set(component(1, name="a"), component(1, name="b"))], spare=1, image="v1")
    fleet.apply("s0", fleet.workload("s0").edit("a", image="v2"))
    place_all(fleet)
    fleet.apply("s0", fleet.workload("s0").edit("b", replicas=2))
    fleet.pass_time(4 * TIMEOUT, Fleet.run)
    assert serving(fleet) == ["v1", "v1", "v2"]
    assert fleet.cluster.status("s0").rollout.abort is None
    fleet.cluster.resize(NODE, 4)
    fleet.run()
    assert fleet.calm_down() == {"s0": "complete"}


@pytest.mark.parametrize("rival", [a_set(component(1)), a_service(1)], ids=["set", "service"])
def test_an_update_is_in_line_behind_a_service_whose_pods_are_not_placed_yet(rival):
    fleet = updating([a_service(1), rival], spare=1, image="v1")
    for owner in ("s0", "s1"):
        edit(fleet, owner, image="v2")
        fleet.reconcile()
    assert fleet.cluster.status("s1").rollout.waiting_for == "proof/s0"


@pytest.mark.parametrize("rival", [a_set(component(1)), a_service(1)], ids=["set", "service"])
def test_a_restart_does_not_reset_the_wait_behind_a_paused_update(rival):
    fleet = updating([a_service(1), rival], spare=1, image="v1")
    edit(fleet, image="v2")
    place_all(fleet)
    steer(fleet, paused=True)
    edit(fleet, "s1", image="v2")
    for _ in range(2):
        fleet.pass_time(0.6 * TIMEOUT)
        fleet.restart()
    fleet.reconcile()
    assert condition(fleet, "Stalled", "s1").reason == "Unschedulable"
    assert fleet.cluster.status("s1").rollout.waiting_for == "proof/s0"


def test_a_switch_to_on_delete_keeps_the_surge_pod_that_the_floor_needs():
    fleet = updating([a_set(component(3, (1, 1), minimum=2))], spare=1)
    place_all(fleet)
    (surge,) = fleet.cluster.units()["s0", 0, "main", 3]
    fleet.cluster.make_ready(surge)
    place_all(fleet)
    steer(fleet, on_delete=True)
    fleet.reconcile()
    assert serving(fleet) == ["v1", "v2"]
    assert fleet.calm_down() == {"s0": "on delete"}
    assert serving(fleet) == ["v1", "v2", "v2"]


@both_kinds
@pytest.mark.parametrize("successor", ["bad", "v3"], ids=["broken", "with no room"])
def test_a_sound_revision_serves_if_the_second_crashes_under_a_third(workload, successor):
    fleet = updating([workload], spare=1, image="flaky")
    assert fleet.calm_down() == {"s0": "complete"}
    fleet.cluster.resize(NODE, 3 if successor == "bad" else 2)
    edit(fleet, image=successor, on_schedule="Wait", on_ready="Wait")
    fleet.pass_time(900, Fleet.run)
    assert {"v1", "v3"} & set(serving(fleet))  # a service's broken pods give their room to v3


@both_kinds
def test_a_crash_loop_under_a_pause_says_stalled(workload):
    fleet = updating([workload], spare=1, image="flaky")
    assert fleet.calm_down() == {"s0": "complete"}
    steer(fleet, paused=True)
    fleet.pass_time(520, Fleet.run)
    assert condition(fleet, "Stalled").reason == "CrashLooping"
