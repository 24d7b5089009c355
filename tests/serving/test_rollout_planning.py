"""Rollouts, driven through the pure planner."""

import random

import pytest

from controller.planning.serving.awaited import MAX_TIMED
from controller.planning.serving.records import CANARY_WAKE_SECONDS
from tests.serving.simulation import Simulation

READY = ("True", "Serving")
THREE = (3, 3)


def serving(replicas=(1, 1), gpus=100, **more):
    world = Simulation(gpus).apply("a", replicas=replicas, **more).run(10)
    assert world.condition("Ready") == READY
    world.mark()
    return world


def test_blue_green_flips_once_the_new_replicas_are_ready():
    world = serving(THREE)
    world.slow.add("b")
    world.apply("b", replicas=THREE).run()
    assert (world.pods(), world.split()) == ({"a": 3, "b": 3}, {"a": 100})
    assert world.condition("Reconciling") == ("True", "Progressing")
    world.slow.clear()
    world.run()
    assert (world.pods(), world.split(), world.fewest_ready) == ({"b": 3}, {"b": 100}, 3)
    assert set(world.sets) == {"a", "b"}  # the way back, until probation ends
    assert set(world.run(600).sets) == {"b"}
    assert [record.name for record in world.status.revisions] == ["b"]


@pytest.mark.parametrize(("bounds", "held"), [((2, 0), 6), ((1, 4), 4), ((8, 0), 8)])
def test_a_new_default_is_held_at_the_busy_old_ones_count_within_its_bounds(bounds, held):
    world = serving((1, 0))
    world.demand = 6
    world.run(20).slow.add("b")
    world.apply("b", replicas=bounds).run()
    assert world.pods() == {"a": 6, "b": held}


def test_the_new_default_does_not_shrink_before_it_has_a_window_of_its_own_load():
    world = serving((1, 0))
    world.demand = 6
    world.run(100).apply("b", replicas=(1, 0)).run(10)
    world.demand = 0
    assert world.run(40).pods() == {"b": 6}
    assert world.run(40).pods() == {"b": 1}


def test_a_superseded_revision_with_no_traffic_goes_at_once():
    world = serving()
    world.slow |= {"b", "c"}
    assert world.apply("b").run(5).apply("c").run(2).pods() == {"a": 1, "c": 1}


def test_a_revision_stays_until_the_routing_in_force_no_longer_names_it():
    world = serving()
    world.routers_obey = False
    world.apply("b").run(100)
    assert (world.pods(), world.split()) == ({"a": 1, "b": 1}, {"a": 100})
    assert world.status.default.name == "a"
    assert world.condition("Ready") == ("False", "RoutingPending")
    assert world.run(250).pods() == {"b": 1}


def test_min_ready_seconds_delays_the_flip():
    world = serving().apply("b", min_ready_seconds=30)
    assert world.run(25).split() == {"a": 100}
    assert world.run(15).split() == {"b": 100}


def test_a_promoted_canary_keeps_its_pods_and_its_share_until_the_flip():
    world = serving(THREE).apply("a", "b", 20, replicas=THREE).run()
    warm = world.sets["b"].pods[0]
    world.slow.add("b")
    world.apply("b", replicas=THREE).run()
    assert world.split() == {"a": 80, "b": 20}
    assert (world.status.default.traffic, world.status.canary.traffic) == (80, 20)
    world.slow.clear()
    world.run()
    assert (world.split(), world.sets["b"].pods[0], world.status.canary) == ({"b": 100}, warm, None)


def test_swapping_the_slots_keeps_both_revisions():
    world = serving(THREE).apply("a", "b", 20, replicas=THREE).run()
    uids = {name: each.uid for name, each in world.sets.items()}
    world.mark()
    world.apply("b", "a", 10, replicas=THREE).run()
    assert (world.pods(), world.split()) == ({"a": 1, "b": 3}, {"a": 10, "b": 90})
    assert {name: each.uid for name, each in world.sets.items()} == uids
    assert world.fewest_ready == 4


def test_the_same_content_in_both_slots_is_one_revision_with_defaults_bounds():
    world = serving(THREE).apply("a", "a", 20, replicas=THREE, canary_replicas=(5, 5)).run()
    assert (world.pods(), world.status.routing.canary) == ({"a": 3}, "a")
    assert (world.status.default.traffic, world.status.canary.traffic) == (100, 0)


@pytest.mark.parametrize("change", ["replaced", "made anew"])
def test_the_canary_address_stays_while_the_canarys_set_is_being_made(change):
    world = serving().apply("a", "crash").run(10)
    world.apply("a", "b") if change == "replaced" else world.steer(retry="1")
    routing = world.plan().status.routing
    assert [target.revision for target in routing.targets] == ["a"]
    assert routing.canary == world.intent.canary.revision
    assert world.apply("a", "crash").run(1900).status.routing.canary == ""  # aborted


def test_a_canary_keeps_its_share_at_zero_replicas():
    world = serving().apply("a", "b", 20, canary_replicas=(0, 0)).run(200)
    assert (world.pods(), world.split()) == ({"a": 1}, {"a": 80, "b": 20})
    assert {each.status for each in world.status.conditions} == {"True"}
    assert world.wake_at is None


@pytest.mark.parametrize("trouble", ["crash", "no room", "slow"])
def test_a_canary_that_cannot_wake_gives_its_share_back_and_keeps_one_replica(trouble):
    world = serving().apply("a", "b", 50, canary_replicas=(0, 0)).run(200)
    world.broken, world.slow = {"b"} if trouble == "crash" else set(), {"b"}
    world.gpus, world.demand = 1 if trouble == "no room" else 100, 6
    world.run(CANARY_WAKE_SECONDS + 5 if trouble == "slow" else 5)
    assert (world.pods(), world.split()) == ({"a": 1, "b": 1}, {"a": 100})
    assert world.condition("Ready")[0] == "False"
    world.broken, world.slow, world.gpus = set(), set(), 100
    assert world.run(10).split() == {"a": 50, "b": 50}


@pytest.mark.parametrize(
    ("name", "gpus", "seconds", "reason", "condition"),
    [
        ("crash", 100, 1800, "NotReady", "ContainersHealthy"),
        ("b", 1, 600, "Unschedulable", "ResourcesProvisioned"),
    ],
)
@pytest.mark.parametrize("slot", ["default", "canary"])
def test_a_stuck_revision_is_aborted_at_its_deadline(slot, name, gpus, seconds, reason, condition):
    world = serving(gpus=gpus)
    world.apply(name) if slot == "default" else world.apply("a", name, 10)
    world.run(seconds - 5)
    blocker = world.status.move(slot).blocker
    assert (blocker.reason, blocker.on_deadline, blocker.expired) == (reason, "Abort", False)
    assert world.condition(condition) == ("False", reason)
    world.run(10)
    assert (set(world.sets), world.status.aborted_revision) == ({"a"}, name)
    assert world.condition("Stalled") == ("True", reason)
    assert world.condition(condition) == ("False", reason)
    assert (world.condition("Available"), world.condition("Reconciling")) == (READY, None)
    assert [event.reason for event in world.events if event.warning] == ["RolloutAborted"]
    assert world.apply("a").run(1).condition("Ready") == READY


@pytest.mark.parametrize("way", ["retry", "rollout", "leaving the spec"])
def test_an_abort_holds_until(way):
    world = serving(gpus=1).apply("b").run(700)
    world.gpus = 100
    assert world.apply("b", replicas=(2, 2)).run().pods() == {"a": 2}
    if way == "retry":
        world.steer(retry="1")
    elif way == "rollout":
        world.apply("b", replicas=(2, 2), ready_timeout="1h")
    else:
        world.apply("a").run(1).apply("b", replicas=(2, 2))
    assert world.run().pods() == {"b": 2}


def test_a_retry_acts_once_and_overrules_the_abort_annotation():
    world = serving().apply("crash").run(5).steer(abort="crash").run(5)
    assert world.condition("Stalled") == ("True", "AbortRequested")
    assert world.steer(retry="1").run(100).pods() == {"a": 1, "crash": 1}
    assert world.run(1800).condition("Stalled") == ("True", "NotReady")
    assert world.run(100).pods() == {"a": 1}


def test_a_first_revision_only_reports_and_a_retry_makes_it_anew():
    world = Simulation().apply("crash").run(1900)
    assert (world.pods(), world.condition("Stalled")) == ({"crash": 1}, ("True", "NotReady"))
    first = world.sets["crash"].uid
    world.steer(retry="1").run(10)
    assert world.sets["crash"].uid != first
    assert world.condition("Stalled") is None


def test_wait_stalls_and_goes_on_when_the_cause_is_gone():
    world = serving(gpus=1).apply("b", on_schedule_timeout="Wait").run(700)
    assert world.condition("Stalled") == ("True", "Unschedulable")
    world.gpus = 2
    assert (world.run().pods(), world.condition("Ready")) == ({"b": 1}, READY)


def test_a_pause_stops_the_clock_and_the_flip():
    world = serving(gpus=1).apply("b").run(300).steer(paused=True).run(1000)
    assert world.condition("Reconciling") == ("True", "Paused")
    assert world.steer(paused=False).run(290).status.aborted_revision == ""
    world.gpus = 2
    assert world.steer(paused=True).run().split() == {"a": 100}
    assert world.steer(paused=False).run(5).split() == {"b": 100}


def test_the_schedule_clock_stands_still_behind_our_own_draining_pod():
    world = serving(gpus=2)
    world.drains_end = False
    world.apply("b").run(10).apply("c", schedule_timeout="30s").run(200)
    world.drains_end = True
    assert world.run(10).pods() == {"c": 1}


def test_the_progress_deadline_only_reports():
    world = serving().apply("crash", progress_deadline="1m").run(70)
    assert world.condition("UpdateInProgress") == ("Unknown", "ProgressDeadlineExceeded")
    assert world.pods() == {"a": 1, "crash": 1}


def test_broken_old_replicas_give_way_on_a_full_cluster():
    world = serving(THREE, gpus=3)
    world.broken.add("a")
    assert world.run(5).apply("b", replicas=THREE).run().pods() == {"b": 3}


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize(("surge", "unavailable"), [(1, 0), (0, 1), (1, 1), (2, 0), (0, 2)])
def test_a_hand_over_keeps_its_floor_and_ceiling(count, surge, unavailable):
    world = serving((count, count), gpus=count + surge)
    world.apply("b", replicas=(count, count), max_surge=surge, max_unavailable=unavailable).run(120)
    assert (world.pods(), world.split()) == ({"b": count}, {"b": 100})
    assert world.most_pods <= count + surge
    assert world.fewest_ready >= max(count - unavailable, 1 if surge else 0)


def test_hand_over_weights_follow_ready_replicas_beside_a_canary():
    world = serving(THREE).apply("a", "c", 10, replicas=THREE).run()
    world.apply("b", "c", 10, replicas=THREE, max_surge=1).run(5).slow.add("b")
    assert world.run().split() == {"a": 60, "b": 30, "c": 10}
    assert (world.status.default.traffic, world.status.default.replicas) == (90, 3)


def test_a_hand_over_that_runs_out_of_luck_returns_without_going_below_the_floor():
    world = serving(THREE, gpus=4).apply("b", replicas=THREE, max_surge=1).run(5)
    world.slow.add("b")
    assert world.run(100).pods() == {"a": 2, "b": 2}
    world.run(1800)
    assert (world.pods(), world.fewest_ready, world.most_pods) == ({"a": 3}, 3, 4)
    assert world.condition("Stalled") == ("True", "NotReady")


def test_a_rollback_that_times_out_says_so_and_waits():
    world = serving(THREE, gpus=4).apply("b", replicas=THREE, max_surge=1).run(5)
    world.slow |= {"a", "b"}
    assert world.run(4000).condition("Stalled") == ("True", "RollbackStuck")
    world.slow.clear()
    assert (world.run().pods(), world.fewest_ready) == ({"a": 3}, 3)


def test_scale_out_goes_to_the_old_revision_while_the_new_one_is_unproven():
    world = serving(THREE).apply("crash", replicas=THREE, max_surge=1).run()
    assert world.apply("crash", replicas=(5, 5), max_surge=1).run().pods() == {"a": 5, "crash": 1}


def test_continue_without_surge_replaces_in_place():
    policy = {"on_schedule_timeout": "ContinueWithoutSurge"}
    world = serving(THREE, gpus=3).apply("b", replicas=THREE, **policy).run(700)
    assert (world.pods(), world.fewest_ready) == ({"b": 3}, 2)


def test_continue_without_surge_aborts_if_a_replacement_times_out_too():
    policy = {"on_schedule_timeout": "ContinueWithoutSurge", "ready_timeout": "1m"}
    world = serving(THREE, gpus=3).apply("crash", replicas=THREE, **policy).run(800)
    assert (world.pods(), world.fewest_ready) == ({"a": 3}, 2)
    assert world.status.aborted_revision == "crash"


@pytest.mark.parametrize("seed", range(30))
def test_any_history_ends_as_a_fresh_service_would(seed):
    chance = random.Random(seed)
    world = serving()
    for step in range(12):
        names = ["a", "b", "c", "crash"]
        canary = chance.choice([None, *names])
        low = chance.randint(0, 3)
        world.apply(
            chance.choice(names),
            canary,
            chance.choice([0, 30, 100]) if canary else 0,
            replicas=(low, chance.choice([0, low, low + 2])),
            max_surge=chance.choice([None, 0, 1, "50%"]),
            schedule_timeout="20s",
            ready_timeout="20s",
            on_ready_timeout=chance.choice(["Abort", "Wait", "ContinueWithoutSurge"]),
            on_schedule_timeout=chance.choice(["Abort", "Wait", "ContinueWithoutSurge"]),
        )
        world.steer(paused=chance.random() < 0.15, abort=chance.choice(["", "", "b"]))
        if chance.random() < 0.2:
            world.steer(retry=str(step))
        world.gpus, world.demand = chance.choice([2, 4, 100]), chance.choice([0, 1, 5])
        world.broken = {chance.choice(names)} if chance.random() < 0.2 else set()
        world.routers_obey = chance.random() < 0.85
        world.run(chance.choice([0, 2, 5, 40]))
        slots = [world.status.default, world.status.canary]
        assert sum(slot.traffic for slot in slots if slot) == 100
        assert any(target.weight for target in world.status.routing.targets)

    world.gpus, world.demand, world.broken, world.routers_obey = 100, 0, set(), True
    world.steer(paused=False, abort="", retry="last")
    world.apply("b", "c", 25, replicas=(2, 4), probation="1m").run(200)
    assert (world.pods(), world.split()) == ({"b": 2, "c": 1}, {"b": 75, "c": 25})
    assert set(world.sets) == {record.name for record in world.status.revisions} == {"b", "c"}
    assert {each.status for each in world.status.conditions} == {"True"}
    assert world.wake_at is None


def test_a_promoted_canary_keeps_pods_that_its_new_bounds_do_not_ask_for():
    world = serving().apply("a", "b", canary_replicas=THREE).run(200)
    assert world.apply("b", replicas=(1, 0)).run(30).pods() == {"b": 3}


def test_status_stays_small_and_a_large_rollout_still_ends():
    many = (MAX_TIMED + 50,) * 2
    world = serving(many, gpus=many[0] * 2 - 1).apply("b", replicas=many, schedule_timeout="20s")
    assert len(world.run(1).status.move("default").timed) == MAX_TIMED
    assert world.run(30).condition("Stalled") == ("True", "Unschedulable")


def test_a_percentage_surge_from_zero_wakes_the_old_revision_and_not_the_unproven_one():
    world = serving((0, 0)).run(200)
    world.apply("crash", replicas=(0, 0), max_surge="25%").run(5).demand = 1
    world.run(200)
    assert (world.pods(), world.split()) == ({"a": 1, "crash": 1}, {"a": 100})


def test_a_hand_over_leaves_old_replicas_that_wait_for_room_alone():
    world = serving((3, 0), gpus=4)
    world.slow.add("b")
    world.apply("b", replicas=(3, 0), max_surge=1).run(5).demand = 5
    world.run(30).events.clear()
    assert world.run(120).events == []


def test_traffic_leaves_a_dead_default_for_the_first_ready_new_replica():
    world = serving(THREE, gpus=3)
    world.broken.add("a")
    world.gpus = 2
    assert world.run(5).apply("b", replicas=THREE).run(300).split() == {"b": 100}


def test_a_pause_holds_a_promotion_under_a_hand_over():
    world = serving(THREE).apply("a", "b", 10, replicas=THREE, canary_replicas=THREE).run(20)
    world.steer(paused=True).apply("b", replicas=THREE, max_surge=1).run(20)
    assert (world.pods(), world.split()) == ({"a": 3, "b": 3}, {"a": 90, "b": 10})
    assert world.steer(paused=False).run().split() == {"b": 100}


def test_a_revision_that_a_hand_over_left_behind_can_start_as_a_canary():
    world = serving(THREE)
    world.slow |= {"b", "c"}
    world.apply("b", replicas=THREE, max_surge=1).run(10).slow.remove("b")
    assert world.apply("c", "b", 10, replicas=THREE, max_surge=1).run().split() == {
        "a": 90,
        "b": 10,
    }


@pytest.mark.parametrize(("first", "rollout"), [("a", {"max_surge": 1}), ("crash", {})])
def test_a_promotion_keeps_the_canarys_warm_replicas(first, rollout):
    world = Simulation().apply(first, "b", 10, replicas=THREE, canary_replicas=THREE).run(100)
    assert world.apply("b", replicas=(1, 0), **rollout).run(10).pods()["b"] == 3
