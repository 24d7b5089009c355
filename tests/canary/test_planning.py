"""Steps, warm replicas and the pace of traffic, in the pure planner."""

import math
import random

import pytest

from controller.api.kfservice.rollout import Analysis, Step
from controller.api.kfservice.routing import Sample
from controller.api.kfservice.trial import Counts
from tests.serving.simulation import Simulation

CLEAN = Counts(400, timed=400)


def serving(count=4, gpus=100, **rollout):
    world = Simulation(gpus).apply("a", replicas=(count, count), **rollout).run(10)
    world.mark()
    return world


def shares(status):
    targets = status.routing.targets
    total = sum(each.weight for each in targets) or 1
    return {each.revision: 100 * each.weight / total for each in targets if each.weight}


def feed(world, new, old=CLEAN, seconds=20):
    (comparison,) = world.status.routing.comparisons
    share = 0.5 if comparison.mirror else shares(world.status)[comparison.new] / 100
    world.samples = [Sample("", "", comparison.id, share, "", new, old)]
    return world.run(seconds)


def at_step(world):
    step = world.status.rollout.step
    return step and (step.index, step.waits_for)


def test_each_step_ends_on_its_time_its_verdict_and_its_pause():
    steps = (
        Step(mirror=20, duration="2m"),
        Step(5),
        Step(25, duration="10m"),
        Step(50, pause=True),
    )
    rollout = {"max_surge": 1, "steps": steps, "analysis": Analysis()}
    world = serving(gpus=5, **rollout).apply("b", replicas=(4, 4), **rollout).run(20)
    assert (world.pods(), world.split()) == ({"a": 4, "b": 1}, {"a": 100})
    assert world.status.routing.comparisons[0].mirror == 20

    assert at_step(feed(world, CLEAN)) == (0, "Duration")
    assert at_step(world.run(600)) == (1, "Analysis")
    assert (world.pods(), world.split()) == ({"a": 4, "b": 1}, {"a": 95, "b": 5})
    assert at_step(feed(world, CLEAN)) == (2, "Duration")
    assert (world.pods(), world.split()) == ({"a": 3, "b": 1}, {"a": 75, "b": 25})
    assert at_step(feed(feed(world, CLEAN, seconds=620), CLEAN)) == (3, "Promotion")
    assert (world.pods(), world.split()) == ({"a": 2, "b": 2}, {"a": 50, "b": 50})
    assert (world.status.state, world.status.rollout.holds) == ("Paused", ("StepPause",))

    assert at_step(world.steer(promote="b/3/stale").run(3600)) == (3, "Promotion")
    world.steer(promote="b/4/now").run(60)
    assert (world.pods(), world.status.completed_revision) == ({"b": 4}, "b")
    assert (world.fewest_ready, world.most_pods) == (4, 5)

    world.apply("a", replicas=(4, 4), **rollout).run(60)
    assert (world.pods(), world.status.completed_revision) == ({"a": 4}, "a")


def half_way(gpus=5, **more):
    rollout = {"max_surge": 1, "steps": (Step(50, pause=True),), "analysis": Analysis()} | more
    world = serving(gpus=gpus, **rollout).apply("b", replicas=(4, 4), **rollout).run(30)
    assert world.split() == {"a": 50, "b": 50}
    return world, rollout


def test_a_revision_that_mostly_fails_loses_its_traffic_at_once_even_under_a_pause():
    world, _ = half_way()
    feed(feed(world, CLEAN).steer(paused=True), Counts(40, 40), Counts(40), seconds=0)
    assert shares(world.status) == {"a": 100}
    assert world.status.rollout.abort.reason == "AnalysisFailed"
    assert "40 of 440 failed, against 0 of 440" in world.status.rollout.abort.message
    assert world.steer(paused=False).run(60).pods() == {"a": 4}


def test_one_that_is_only_worse_keeps_traffic_until_the_old_one_has_grown():
    world, _ = half_way()
    world.slow.add("a")
    feed(world, Counts(400, 40), Counts(400))
    assert world.status.rollout.abort and world.split() == {"a": 50, "b": 50}
    world.slow.clear()
    assert (world.run(60).pods(), world.fewest_ready) == ({"a": 4}, 4)


@pytest.mark.parametrize(
    ("policy", "ending"),
    [("Wait", ("Overdue", "a")), ("Continue", ("Ready", "b")), ("Abort", ("Aborted", "a"))],
)
def test_too_little_traffic_is_a_verdict_of_its_own(policy, ending):
    rollout = {"steps": (Step(10),), "analysis": Analysis("5m", policy)}
    world = serving(**rollout).apply("b", replicas=(4, 4), **rollout).run(20)
    assert feed(world, Counts(3), Counts(27), seconds=250).status.state == "Updating"
    assert (world.run(100).status.state, world.status.completed_revision) == ending
    assert policy == "Continue" or world.condition("Stalled")[1] == "AnalysisInconclusive"


def test_a_new_revision_half_way_starts_again_and_so_does_a_retry():
    world, rollout = half_way(steps=(Step(mirror=10), Step(50, pause=True)), analysis=None)
    rollout["steps"] = (Step(mirror=10, pause=True), Step(50))
    world.apply("c", replicas=(4, 4), **rollout).run(60)
    assert (world.pods(), at_step(world)) == ({"a": 4, "c": 1}, (0, "Promotion"))
    assert world.steer(abort="c").run(30).pods() == {"a": 4}
    assert at_step(world.steer(retry="1").run(30)) == (0, "Promotion")
    assert (world.fewest_ready, world.most_pods) == (4, 5)


def test_scaling_at_a_step_keeps_the_shares():
    world, rollout = half_way(gpus=100)
    for count, pods in ((8, {"a": 4, "b": 4}), (1, {"a": 1, "b": 1})):
        world.apply("b", replicas=(count, count), **rollout).run(60)
        assert (world.pods(), world.split()) == (pods, {"a": 50, "b": 50})


def test_steps_give_way_when_the_old_revision_is_down():
    world, _ = half_way()
    world.broken.add("a")
    assert world.run(60).status.completed_revision == "b"


def test_with_no_room_for_the_first_step_it_is_aborted():
    rollout = {"steps": (Step(10),), "schedule_timeout": "1m"}
    world = serving(gpus=4, **rollout).apply("b", replicas=(4, 4), **rollout).run(100)
    assert (world.condition("Stalled"), world.pods()) == (("True", "Unschedulable"), {"a": 4})


def test_a_promoted_canary_skips_the_steps_that_it_has_earned():
    rollout = {"steps": (Step(mirror=10), Step(10), Step(50, pause=True))}
    world = serving(**rollout).apply("a", "b", 20, replicas=(4, 4), **rollout).run(20)
    world.on_plan = lambda _, after: shares(after)["b"] >= 20 or pytest.fail(str(shares(after)))
    assert at_step(world.apply("b", replicas=(4, 4), **rollout).run(30)) == (2, "Promotion")


@pytest.mark.parametrize("analysis", [Analysis(), None])
def test_a_worse_canary_is_aborted_only_under_analysis(analysis):
    world = serving().apply("a", "b", 20, replicas=(4, 4), analysis=analysis).run(20)
    feed(world, Counts(20, 20), Counts(80))
    assert world.status.trial("canary").verdict == "Failed"
    assert world.split() == ({"a": 100} if analysis else {"a": 80, "b": 20})


@pytest.mark.parametrize("rollout", [{}, {"max_surge": 1}, {"steps": (Step(50),)}])
@pytest.mark.parametrize("way_back", ["abort", "undo", "none"])
def test_the_previous_revision_stays_warm(rollout, way_back):
    rollout = rollout | {"keep_previous": "5m"}
    world = serving(**rollout).apply("b", replicas=(4, 4), **rollout).run(60)
    assert (world.pods(), world.split()) == ({"a": 4, "b": 4}, {"b": 100})
    assert world.status.state == "Ready"
    if way_back == "none":
        assert world.run(300).pods() == {"b": 4}
        return
    world.steer(abort="b") if way_back == "abort" else world.apply("a", replicas=(4, 4), **rollout)
    assert world.run(0).split() == {"a": 100}


def test_a_hand_over_takes_the_room_of_its_own_warm_replicas():
    rollout = {"max_surge": 1, "keep_previous": "5m"}
    world = serving(gpus=5, **rollout).apply("b", replicas=(4, 4), **rollout).run(90)
    assert (world.pods(), world.fewest_ready) == ({"a": 1, "b": 4}, 4)


def test_dropping_a_busy_canary_needs_no_spare_room():
    bounds = {"replicas": (1, 10), "canary_replicas": (1, 10)}
    world = Simulation(gpus=7).apply("a", "b", 95, **bounds).run(10)
    world.demand = 6
    assert world.run(200).pods() == {"a": 1, "b": 6}
    assert world.apply("a", **bounds).run(1).split() == {"a": 16, "b": 84}
    assert world.condition("Reconciling") == ("True", "ShiftingTraffic")
    assert (world.run(60).pods(), world.split()) == ({"a": 6}, {"a": 100})


@pytest.mark.parametrize("seed", range(40))
def test_a_share_grows_only_as_far_as_its_replicas_can_carry_it(seed):
    chance, bounds = random.Random(seed), {"replicas": (1, 12), "canary_replicas": (1, 12)}
    world = Simulation().apply("a", **bounds).run(10)
    world.demand = demand = chance.randint(4, 10)
    world.run(100)

    def check(before, after):
        for name, share in shares(after).items():
            if share > shares(before).get(name, 0) + 1:
                ready = after.revision(name).ready_replicas
                assert ready >= math.floor(demand * share / 100), (name, share, ready, demand)

    world.on_plan, default, canary = check, "a", None
    for number in range(6):
        edit = chance.choice(["shift", "shift", "drop", "promote", "replace", "roll"])
        if edit == "promote":
            default, canary = canary or default, None
        elif edit == "roll":
            default = f"d{number}"
        else:
            fresh = edit == "replace" or not canary
            canary = None if edit == "drop" else f"c{number}" if fresh else canary
        percent = chance.choice([0, 5, 50, 95, 100]) if canary else 0
        steps = chance.choice([(), (Step(30), Step(80), Step(10))])
        settings = {"max_surge": chance.choice([None, 1]), "steps": steps}
        world.apply(default, canary, percent, **bounds, **settings).run(chance.choice([2, 7, 200]))
    world.run(400)
    assert world.status.state == "Ready"
    wanted = {default: 100 - percent, canary: percent}
    assert world.split() == {name: share for name, share in wanted.items() if share}


@pytest.mark.parametrize("change", ["force", "raise", "remove"])
def test_under_a_pause_a_step_is_left_only_on_the_resume(change):
    world, rollout = half_way(analysis=None)
    world.steer(paused=True).run(5)
    if change == "force":
        world.steer(promote="b/1/now/force")
    else:
        rollout["steps"] = (Step(90, pause=True),) * (change == "raise")
        world.apply("b", replicas=(4, 4), **rollout)
    assert (world.run(100).pods(), world.split()) == ({"a": 2, "b": 2}, {"a": 50, "b": 50})
    assert world.steer(paused=False).run(100).split()["b"] == (90 if change == "raise" else 100)


def test_with_no_verdict_it_does_not_continue_to_a_revision_that_only_fails():
    rollout = {"steps": (Step(50),), "analysis": Analysis("5m", "Continue")}
    world = serving(**rollout).apply("b", replicas=(4, 4), **rollout).run(20)
    assert feed(world, Counts(3, 3), Counts(3), seconds=400).status.completed_revision == "a"
    assert world.condition("Stalled") == ("True", "AnalysisInconclusive")
