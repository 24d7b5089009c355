"""Random histories of one KFService, with its traffic checked after every plan."""

import sys

import pytest
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from controller.planning.rollout.budget import PROBATION
from controller.planning.serving import slots, traffic
from tests.proofs.sabotage import sabotage
from tests.proofs.seeded import run_machine
from tests.proofs.workloads import POLICIES
from tests.serving.simulation import Simulation

names = st.sampled_from(["a", "b", "c", "crash"])
bounds = st.sampled_from([(0, 0), (0, 2), (1, 1), (2, 2), (3, 3), (1, 4)])
rollouts = st.fixed_dictionaries(
    {
        "max_surge": st.sampled_from([None, 0, 1, "50%"]),
        "min_ready_seconds": st.sampled_from([0, 4]),
        "on_schedule_timeout": st.sampled_from(POLICIES),
        "on_ready_timeout": st.sampled_from(POLICIES),
    }
)
TIMEOUTS = {"schedule_timeout": "20s", "ready_timeout": "20s"}


class Watched(Simulation):
    def __init__(self):
        super().__init__()
        self.ever_ready = set()
        self.always_warm = False  # no spec so far lets the default go without a ready replica

    def plan(self):
        self.ever_ready &= set(self.sets)
        self.ever_ready |= {name for name in self.sets if self.ready(name)}
        plan = super().plan()
        self._check_routing(plan)
        self._check_shown_split(plan.status)
        if self.always_warm:
            self._check_floor(plan)
        return plan

    def ready(self, name):
        owner = self.sets[name]
        return sum(owner.pods[index].ready for index in owner.wanted)

    def _check_routing(self, plan):
        targets = plan.status.routing.targets
        before = {each.revision for each in self.status.routing.targets}
        for target in targets:
            assert target.revision not in plan.delete, "deletes a revision that it routes to"
            assert target.revision in self.sets, "routes to a revision that does not exist"
        assert not before & set(plan.delete), "deletes a revision that routers may still use"
        carriers = {each.revision for each in targets if each.weight}
        assert carriers or not before, "routes the shared address to nothing"
        served = any(
            each.weight and each.revision in self.sets and self.ready(each.revision)
            for each in self.status.routing.targets
        )
        if served and self.status.completed_revision:
            assert carriers <= self.ever_ready, "moves traffic to a revision that was never ready"

    def _check_floor(self, plan):
        completed = self.status.completed_revision
        if completed in self.sets and self.ready(completed):
            kept = (
                pod.ready and index in plan.indices.get(name, ())
                for name, owner in self.sets.items()
                for index, pod in owner.pods.items()
            )
            assert any(kept), "P1: takes away the last ready replica"

    def _check_shown_split(self, status):
        shown = [slot.traffic for slot in (status.default, status.canary) if slot]
        assert min(shown) >= 0
        assert sum(shown) == 100 or not self.status.completed_revision


class Service(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = Watched().apply("a", **TIMEOUTS).run(10)

    @initialize(always_warm=st.booleans())
    def choose_the_kind_of_specs(self, always_warm):
        self.world.always_warm = always_warm

    @rule(
        default=names,
        canary=st.none() | names,
        percent=st.sampled_from([0, 30, 100]),
        replicas=bounds,
        canary_replicas=bounds,
        rollout=rollouts,
    )
    def apply(self, default, canary, percent, rollout, **sizes):
        if self.world.always_warm:
            sizes = {slot: (low or 1, high) for slot, (low, high) in sizes.items()}
            rollout = {
                key: value
                for key, value in rollout.items()
                if value not in (0, "ContinueWithoutSurge")
            }
        self.world.apply(default, canary, percent if canary else 0, **sizes, **rollout, **TIMEOUTS)

    @rule(seconds=st.sampled_from([0, 1, 4, 12, 30, 90]))
    def pass_time(self, seconds):
        self.world.run(seconds)

    @rule(gpus=st.sampled_from([1, 3, 4, 100]), demand=st.sampled_from([0, 1, 5]))
    def change_capacity_and_load(self, gpus, demand):
        self.world.gpus, self.world.demand = gpus, demand

    @rule(broken=st.sets(names, max_size=1), slow=st.sets(names, max_size=1))
    def break_revisions(self, broken, slow):
        self.world.broken, self.world.slow = broken, slow

    @rule(obey=st.booleans(), drain=st.booleans())
    def lag(self, obey, drain):
        self.world.routers_obey, self.world.drains_end = obey, drain

    @rule(paused=st.booleans(), abort=st.just("") | names, retry=st.sampled_from(["", "1", "2"]))
    def steer(self, **steering):
        self.world.steer(**steering)

    def teardown(self):
        try:
            if sys.exception() is None:
                self._end()
        finally:
            note(f"{self.world.pods()} {self.world.intent} {self.world.status}")

    def _end(self):
        """The rollout ends as things are, and a good spec then gets what a fresh one would."""
        world = self.world.steer(paused=False)
        world.routers_obey = world.drains_end = True
        world.run(400)
        assert world.condition("Stalled") or not world.status.rollouts, "P5: still rolling"
        world.gpus, world.demand, world.broken, world.slow = 100, 0, set(), set()
        world.steer(abort="", retry="last").apply("b", "c", 25, replicas=(2, 4)).run(
            200 + PROBATION
        )
        assert (world.pods(), world.split()) == ({"b": 2, "c": 1}, {"b": 75, "c": 25})
        assert set(world.sets) == {"b", "c"}
        assert {each.status for each in world.status.conditions} == {"True"}


def test_any_history_keeps_traffic_on_revisions_that_serve():
    run_machine(Service, examples=40, steps=20)


FAULTS = {
    "flips-before-ready": (
        (slots, "_blue_green", "state.available(new) >=", "1000 >="),
        "routes the shared address to nothing",
    ),
    "ignores-the-canary-percent": (
        (traffic, "_weights", "min(left, record.canary_percent)", "50"),
        "'c': 50",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_deliberate_fault_is_caught(monkeypatch, fault):
    change, words = FAULTS[fault]
    sabotage(monkeypatch, *change)
    with pytest.raises(AssertionError, match=words):
        run_machine(Service, examples=200, steps=20, shrink=False)
