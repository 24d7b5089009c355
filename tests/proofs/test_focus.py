"""In random histories of large sets, each narrow pass gives what a full one would."""

import dataclasses
from collections import Counter

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from controller.planning.workload.plan import plan_set
from controller.planning.workload.summary import summarize
from controller.reconcilers.sets import large, reconciler
from controller.reconcilers.sets.observe import observe_children
from tests.proofs import moves
from tests.proofs.driving import updating
from tests.proofs.seeded import run_machine
from tests.proofs.test_histories import History, budgets, picks, policies
from tests.proofs.workloads import Component, Workload


class Replay:
    """A queue that is asked once, and then expects the same questions again."""

    def __init__(self, queue):
        self._queue, self._calls = queue, []

    def again(self):
        self._queue = None
        return self

    def __getattr__(self, name):
        def call(*arguments):
            if self._queue:
                self._calls.append((name, arguments, getattr(self._queue, name)(*arguments)))
                return self._calls[-1][2]
            *asked, answer = self._calls.pop(0)
            assert asked == [name, arguments]
            return answer

        return call


def outcome(desired, plan):
    """The order in which the caches list objects means nothing."""
    parts = {each.name: getattr(plan, each.name) for each in dataclasses.fields(plan)}
    parts["children"] = [
        sorted(map(repr, getattr(plan.children, x))) for x in ("creates", "patches", "deletes")
    ]
    parts["wake_at"] = set(plan.wake_at)
    return parts | {"summary": summarize(desired), "warnings": desired.warnings}


@pytest.fixture
def passes(monkeypatch):
    """Counts the pods that passes saw, and those that they were spared."""
    counts, whole = Counter(), {}

    def observe(cluster, owner, narrow=None):
        whole["children"] = observe_children(cluster, owner)
        return observe_children(cluster, owner, narrow)

    def plan_twice(inputs, queue, settings):
        replay = Replay(queue)
        planned = plan_set(inputs, replay, settings)
        if inputs.children.window:
            full = dataclasses.replace(inputs, children=whole["children"])
            assert outcome(*planned) == outcome(*plan_set(full, replay.again(), settings))
        counts["seen"] += large._pods_in(inputs.children)
        counts["hidden"] += large._pods_in(whole["children"]) - large._pods_in(inputs.children)
        return planned

    monkeypatch.setattr(large, "observe_children", observe)
    monkeypatch.setattr(reconciler, "plan_set", plan_twice)
    return counts


@st.composite
def components(draw, name, sizes):
    count, grouped = draw(sizes), draw(st.booleans())
    return Component(
        name,
        grouped,
        count,
        draw(
            st.sampled_from([1, 1, min(2, count), count if not grouped else 1, max(1, count - 2)])
        ),
        *draw(budgets),
        draw(policies),
        draw(policies),
        min_ready=draw(st.sampled_from([0, 0, 10])),
        moves=draw(st.booleans()),
        restarts=grouped and draw(st.booleans()),
        keeps=count < 4 and draw(st.booleans()),
    )


@st.composite
def large_sets(draw, sizes, replicas):
    made = [draw(components("a", sizes))]
    if draw(st.booleans()):
        other = draw(components("b", st.integers(1, 2)))
        made.append(other._replace(after=draw(st.sampled_from(["", "a"]))))
    delay = draw(st.sampled_from([None, 300]))
    at_once = draw(st.sampled_from([1, 1, 3]))
    return Workload(tuple(made), draw(replicas), termination_delay=delay, at_once=at_once)


SHAPES = {
    "units": large_sets(st.integers(34, 38), st.just(1)),
    "set-replicas": large_sets(st.integers(2, 3), st.just(12)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_narrow_pass_plans_what_a_full_one_would(passes, shape):
    class Machine(History):
        @initialize(workload=SHAPES[shape], spare=st.sampled_from([0, 2, 8]), slow=st.booleans())
        def start(self, workload, spare, slow):
            self.start_an_update([workload], spare, slow)

        @rule(kind=st.sampled_from(moves.DRAINS), which=picks)
        def drain(self, kind, which):
            self.make_a_move(kind, 0, which)

        def end(self):
            self.go_on(8)

    run_machine(Machine, examples=3, steps=12, shrink=False)
    assert passes["hidden"] > passes["seen"] / 10


@pytest.mark.parametrize(
    "workload",
    [
        Workload((Component(replicas=60),)),
        Workload((Component(grouped=True, replicas=50),)),
        Workload((Component(replicas=2),), replicas=50),
    ],
    ids=["pods", "group-replicas", "set-replicas"],
)
def test_a_step_sees_few_of_the_pods(passes, workload):
    fleet = updating([workload], spare=2)
    fleet.reconcile()
    passes.clear()
    for _ in range(12):
        fleet.advance()
        fleet.reconcile()
    assert passes["hidden"] > 2 * passes["seen"] > 0
