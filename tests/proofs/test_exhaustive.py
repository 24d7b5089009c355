"""A slice of the search in `space.py`, and proof that its checks can fail."""

import pytest

from controller.planning.rollout import budget, crashes, deadlines, lifecycle, steps, transition
from controller.planning.serving import handover
from controller.planning.workload import components, evictions, layout, restarts, turns
from controller.reconcilers import refusals
from controller.reconcilers.sets import apply, drain
from tests.proofs import moves as m
from tests.proofs.explorer import CUT, EARLY, explore
from tests.proofs.promises import Violation
from tests.proofs.sabotage import sabotage
from tests.proofs.space import (
    BOTH,
    NO_SURGE,
    a_service,
    a_set,
    component,
    every_component,
    scenario,
)


def calm(*workloads, **more):
    return scenario(*workloads, disturbances=0, **more)


def disturbed(*workloads, by, times=1, **more):
    return scenario(*workloads, moves=by, disturbances=times, **more)


RESTARTING = component(1, grouped=True, restarts=True)
KEEPING = component(1, grouped=True, keeps=True)
SLICE = {
    "a-set": (
        scenario(component(1)),
        {"complete", "rolled back", "paused", "invalid", "on delete", "at zero", "refused"},
    ),
    "a-service": (
        scenario(a_service(1)),
        {"complete", "rolled back", "paused", "invalid", "refused"},
    ),
    "a-service-and-a-set": (
        disturbed(a_service(1), component(1), by=(m.pause,)),
        {"complete", "paused", "stalled"},
    ),
    "a-drain": (
        disturbed(component(1, grouped=True, moves=True), by=m.DRAINS, times=3, image="v1"),
        {"complete", "moved"},
    ),
    "a-blocked-drain": (
        disturbed(a_service(1, moves=True), by=m.DRAINS, times=2, image="v1", spare=0),
        {"complete", "blocked"},
    ),
    "a-restart": (
        disturbed(RESTARTING, by=(m.crash, m.lose, m.abort), times=2, lingering=True),
        {"complete", "rolled back"},
    ),
    "a-kept-surge": (
        disturbed(KEEPING, by=(CUT, m.crash, m.abort, m.scale, m.on_delete, m.keep), hurried=True),
        {"complete", "rolled back", "on delete"},
    ),
    "a-kept-move": (
        disturbed(KEEPING._replace(moves=True), by=(*m.DRAINS, CUT), times=2, image="v1"),
        {"complete"},
    ),
    "two-at-once": (
        disturbed(a_set(component(1), replicas=2, at_once=2), by=(EARLY, m.abort, m.at_once)),
        {"complete", "rolled back"},
    ),
    "four-steers": (
        disturbed(component(1), by=(m.abort, m.retry), times=4),
        {"complete", "rolled back"},
    ),
}


@pytest.mark.parametrize("name", SLICE)
def test_no_disturbance_breaks_a_promise(name):
    where, endings = SLICE[name]
    assert set(explore(where).endings) >= endings


@pytest.mark.parametrize(("image", "ending"), [("v2", "complete"), ("bad", "rolled back")])
def test_every_budget_ends_as_it_should_when_undisturbed(image, ending):
    for each in every_component(max_replicas=2):
        if not each.grouped:
            assert set(explore(calm(each, spare=each.surge, image=image)).endings) == {ending}, each


FAULTS = {
    "goes-one-below-the-floor": (
        (steps._Planner, "_take_out", "<= self.budget.floor", "< self.budget.floor"),
        calm(component(2)),
        "P1",
    ),
    "ignores-min-available": (
        (budget, "budget_for", "unavailable, min_available)", "unavailable, 0)"),
        calm(component(2, BOTH, minimum=2)),
        "P1",
    ),
    "counts-a-unit-once-placed": (
        (components, "_assess", "unit.ready and now >= counts_at", "unit.placed"),
        calm(component(2)),
        "P1",
    ),
    "ignores-min-ready-seconds": (
        (components, "_assess", "if soak and updated", "if False and updated"),
        calm(component(2, min_ready=10)),
        "P1",
    ),
    "counts-a-unit-as-soon-as-it-restarts": (
        (components, "_assess", "counts_at = unit.steady_at", "counts_at = 0"),
        disturbed(component(2), by=(m.crash,)),
        "P1",
    ),
    "hands-over-below-the-floor": (
        (handover, "_step", "units, budget, goal", "units, budget._replace(floor=0), goal"),
        calm(a_service(2, (1, 0))),
        "P1",
    ),
    "surges-one-too-far": (
        (steps._Planner, "_add_surge", "self.budget.surge", "self.budget.surge + 1"),
        calm(component(2)),
        "P2",
    ),
    "keeps-a-surge-that-is-loading": (
        (steps._Planner, "_can_swap", "self.successors[0].available", "True"),
        calm(component(2, BOTH, keeps=True)),
        "P1: unit 2 of main is kept",
    ),
    "leaves-a-kept-replica-out-of-the-base-gang": (
        (layout, "_planned", "index not in owner.base", "index >= owner.base_replicas"),
        calm(KEEPING),
        "P3",
    ),
    "repairs-a-member-on-the-target": (
        (
            layout,
            "_planned",
            "revisions.history.get(view.label(labels.REVISION))",
            "revisions.spec",
        ),
        disturbed(component(2, grouped=True), by=(m.lose,)),
        "P4",
    ),
    "sets-no-alarm": (
        (deadlines, "wake_times", "> now", "< 0"),
        calm(component(2), spare=0),
        "P5: s0 waits, and no clock",
    ),
    "never-times-an-unplaced-surge": (
        (steps._Planner, "_name_awaited", "else self.steps.awaited", "else []"),
        calm(component(2), spare=0),
        "P5: s0 waits, and no clock",
    ),
    "forgets-the-abort": (
        (
            transition,
            "transition",
            "_end(Phase.ABORTED, rollout)",
            "_update_to(rollout.target, rollout, now)",
        ),
        calm(component(1, NO_SURGE), spare=0, image="bad"),
        "P5: calm moves go round",
    ),
    "only-reports": (
        (deadlines, "policy_for", "not rollout.can_abort", "True"),
        calm(component(1), spare=0),
        "P5: s0 stalled where",
    ),
    "deletes-without-draining": (
        (drain.RequestDrain, "_is_drained", "not (self._routed and pod.ip)", "True"),
        calm(a_service(1)),
        "P6",
    ),
    "ignores-version-skew": (
        (turns, "_in_step_with", "if not peers:", "if True:"),
        calm(a_set(component(2, name="a"), component(2, name="b")), spare=2),
        "Skew",
    ),
    "ignores-the-abort-annotation": (
        (lifecycle, "follow_intent", "if vetoed:", "if False:"),
        disturbed(component(1), by=(m.abort,)),
        "P9: a person aborted",
    ),
    "ends-a-veto-on-a-settings-edit": (
        (transition, "transition", " and abort.kind is AbortKind.TIMED_OUT", ""),
        disturbed(component(1), by=(m.abort, m.surge), times=2),
        "P9: a person's abort",
    ),
    "completes-at-zero-replicas": (
        (components, "facts_of", "idle=idle", "idle=False"),
        disturbed(component(1), by=(m.zero,), image="bad"),
        "P9: s0 says that an update is complete",
    ),
    "skips-probation": (
        (transition, "transition", "if rollout.can_abort else _trust", "if False else _trust"),
        calm(component(1)),
        "P9: s0 would return",
    ),
    "ignores-crash-loops": (
        (crashes, "crash_abort", "if not looping or", "if True or"),
        calm(a_set(component(1), probation=1500), image="flaky"),
        "P9: every unit",
    ),
    "times-a-paused-update": (
        (deadlines, "time_unit", "if rollout.frozen else", "if False else"),
        disturbed(component(1), by=(m.pause, EARLY), times=2),
        "P10",
    ),
    "blames-the-revision-for-a-paused-rival": (
        (deadlines, "policy_for", "deadline.blocked or", "False or"),
        disturbed(component(1), component(1), by=(m.pause,)),
        "P10",
    ),
    "leaves-slack-in-the-budget": (
        (evictions, "protect", "count, ", "count - 1, "),
        calm(component(2, moves=True)),
        "P1: .* can be evicted",
    ),
    "holds-a-broken-gang": (
        (evictions, "protect", "serving and slot.pod", "slot.pod"),
        calm(component(1, grouped=True, moves=True, chained=True)),
        "Drain: .* is down",
    ),
    "starts-beside-the-old-pods": (
        (restarts, "why_held", "max(stopping, default=0.0)", "0.0"),
        disturbed(RESTARTING, by=(m.crash,), image="v1", lingering=True),
        "Restart: a new pod",
    ),
    "hides-a-refused-write": (
        (
            refusals.RefusedWrites,
            "note",
            "self._answers.setdefault((code, subject), answer)",
            "pass",
        ),
        disturbed(component(1), by=(m.refuse,)),
        "P11: s0 has",
    ),
    "stops-repairs-at-a-refused-write": (
        (
            apply.SetApplier,
            "_create_pods",
            "while pod_creates",
            "while pod_creates and not self._refused.any_of('')",
        ),
        disturbed(component(1), by=(m.refuse, m.lose), times=2),
        "P11",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_deliberate_fault_is_caught(monkeypatch, fault):
    change, where, promise = FAULTS[fault]
    sabotage(monkeypatch, *change)
    with pytest.raises(Violation, match=f"^{promise}"):
        explore(where)
