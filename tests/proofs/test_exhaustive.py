"""A slice of the search in `space.py`, and proof that its checks can fail."""

import pytest

from controller.planning.rollout import budget, deadlines, steps, transition
from controller.planning.workload import components, layout
from tests.proofs.explorer import explore
from tests.proofs.promises import Violation
from tests.proofs.sabotage import sabotage
from tests.proofs.space import BOTH, NO_SURGE, SURGE_ONE, component, every_component, scenario

EVERY_ENDING = {"complete", "rolled back", "stalled", "paused"}
SLICE = {
    "pods-surge": scenario(component(3, SURGE_ONE), spare=1),
    "pods-no-room": scenario(component(2, BOTH), spare=0),
    "group-surge": scenario(component(2, SURGE_ONE, grouped=True), spare=1),
    "group-in-place": scenario(component(2, NO_SURGE, grouped=True), spare=0, lingering=True),
    "broken-revision": scenario(component(2, SURGE_ONE, min_ready=10), spare=1, image="bad"),
    "set-replicas": scenario(component(1, SURGE_ONE), spare=1, replicas=2),
}


@pytest.mark.parametrize("name", SLICE)
def test_no_single_disturbance_breaks_a_promise(name):
    assert set(explore(SLICE[name]).endings) == EVERY_ENDING


@pytest.mark.parametrize("image", ["v2", "bad"])
def test_every_budget_ends_as_it_should_when_undisturbed(image):
    expected = {"v2": {"complete"}, "bad": {"rolled back", "stalled"}}[image]
    for each in every_component(max_replicas=2):
        tally = explore(scenario(each, spare=each.surge, image=image, disturbances=0))
        assert set(tally.endings) == expected, each


PODS = scenario(component(2, SURGE_ONE), spare=1)
FAULTS = {
    "goes-one-below-the-floor": (
        (steps._Planner, "_take_out", "<= self.budget.floor", "< self.budget.floor"),
        PODS,
        "P1",
    ),
    "ignores-min-available": (
        (budget, "budget_for", "unavailable, min_available)", "unavailable, 0)"),
        scenario(component(2, BOTH, minimum=2), spare=1),
        "P1",
    ),
    "counts-a-unit-once-placed": (
        (components, "_assess", "unit.ready and now >= counts_at", "unit.placed"),
        PODS,
        "P1",
    ),
    "surges-one-too-far": (
        (steps._Planner, "_add_surge", "self.budget.surge", "self.budget.surge + 1"),
        PODS,
        "P2",
    ),
    "repairs-a-member-on-the-target": (
        (
            layout,
            "_planned",
            "revisions.history.get(view.label(labels.REVISION))",
            "revisions.heading",
        ),
        scenario(component(2, SURGE_ONE, grouped=True), spare=1),
        "P4",
    ),
    "sets-no-alarm": (
        (deadlines, "wake_times", "> now", "< 0"),
        scenario(component(2, SURGE_ONE), spare=0),
        "P5: s waits, and no clock",
    ),
    "never-times-an-unplaced-surge": (
        (steps._Planner, "_name_awaited", "else self.steps.awaited", "else []"),
        scenario(component(2, SURGE_ONE), spare=0),
        "P5: s waits, and no clock",
    ),
    "forgets-the-abort": (
        (
            transition,
            "transition",
            "_end(Phase.ABORTED, rollout)",
            "_update_to(rollout.target, rollout, now)",
        ),
        scenario(component(1, NO_SURGE), spare=0, image="bad", disturbances=0),
        "P5: calm moves go round",
    ),
    "only-reports": (
        (deadlines, "policy_for", "not rollout.can_abort", "True"),
        scenario(component(1, SURGE_ONE), spare=0),
        "P5: s stalled where",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_deliberate_fault_is_caught(monkeypatch, fault):
    change, where, promise = FAULTS[fault]
    sabotage(monkeypatch, *change)
    with pytest.raises(Violation, match=f"^{promise}"):
        explore(where)
