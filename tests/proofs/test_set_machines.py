"""Random histories of sets too large to search: several components, replicas and rivals."""

import sys

import pytest
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.proofs.fleet import Fleet
from tests.proofs.seeded import run_machine
from tests.proofs.workloads import POLICIES, TICK, Component, Workload

AMPLE = 1000
picks = st.integers(0, 63)
budgets = st.sampled_from([(1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1)])
policies = st.sampled_from(POLICIES)


@st.composite
def workloads(draw, *, components, replicas, ordered):
    made = []
    for name in "abc"[: draw(components)]:
        count, grouped = draw(st.integers(1, 4)), draw(st.booleans())
        made.append(
            Component(
                name,
                grouped,
                count,
                draw(st.integers(1, count)),
                *draw(budgets),
                draw(policies),
                draw(policies),
                min_ready=draw(st.sampled_from([0, 0, 10])),
                gpus=draw(st.integers(1, 2)),
                after=made[-1].name if ordered and made else "",
                chained=ordered and grouped and draw(st.booleans()),
            )
        )
    delay = draw(st.sampled_from(["4h", "5m"]))
    return Workload(tuple(made), draw(replicas), termination_delay=delay)


def pick(choices, position):
    choices = list(choices)
    return choices[position % len(choices)] if choices else None


class Sets(RuleBasedStateMachine):
    fleet = None

    def start_an_update(self, sets, spare, lingering):
        self.fleet = fleet = Fleet({"one": AMPLE, "two": AMPLE}, lingering=lingering)
        for number, workload in enumerate(sets):
            fleet.apply(f"s{number}", workload)
        assert set(fleet.calm_down().values()) == {"complete"}
        for name, extra in (("one", spare), ("two", 0)):
            fleet.resize(name, AMPLE - fleet.cluster.free(name) + extra)
        for owner in fleet.cluster.sets:
            fleet.apply(owner, fleet.workload(owner).edit(image="v2"))

    @rule(rounds=st.integers(1, 4))
    def go_on(self, rounds):
        for _ in range(rounds):
            self.fleet.reconcile()
            self.fleet.advance()

    @rule(which=picks, crash_after=st.none() | st.integers(0, 6))
    def run_one_pass(self, which, crash_after):
        self.fleet.run_pass(pick(self.fleet.cluster.sets, which), crash_after=crash_after)

    @rule(seconds=st.sampled_from([5, 100, TICK]))
    def pass_time(self, seconds):
        self.fleet.pass_time(seconds)

    @rule(which=picks, move=st.sampled_from(["place", "ready", "crash", "lose"]))
    def touch_a_pod(self, which, move):
        cluster = self.fleet.cluster
        may, act = {
            "place": (cluster.schedulable, cluster.schedule),
            "ready": (cluster.startable, cluster.make_ready),
            "crash": (lambda live: live.pod.node, cluster.crash),
            "lose": (bool, lambda live: cluster.delete(live.name)),
        }[move]
        if live := pick(filter(may, cluster.pods.values()), which):
            act(live)

    @rule(name=st.sampled_from(["one", "two"]), change=st.sampled_from([-4, -1, 2, 8]))
    def change_capacity(self, name, change):
        self.fleet.resize(name, max(0, self.fleet.cluster.nodes[name] + change))

    @rule(
        which=picks,
        part=st.none() | picks,
        changes=st.one_of(
            st.fixed_dictionaries({"image": st.sampled_from(["v1", "v2", "v3+", "bad", "bad+"])}),
            st.fixed_dictionaries({"replicas": st.integers(1, 5)}),
            budgets.map(lambda budget: {"surge": budget[0], "unavailable": budget[1]}),
        ),
    )
    def edit(self, which, part, changes):
        owner = pick(self.fleet.cluster.sets, which)
        workload = self.fleet.workload(owner)
        name = None if part is None else pick(workload.components, part).name
        self.fleet.apply(owner, workload.edit(name, **changes))

    @rule(which=picks, how=st.sampled_from(["pause", "retry", "grow", "shrink"]))
    def steer(self, which, how):
        owner = pick(self.fleet.cluster.sets, which)
        workload = self.fleet.workload(owner)
        changes = {
            "pause": {"paused": not workload.paused},
            "retry": {"retry": workload.retry + 1},
            "grow": {"replicas": min(3, workload.replicas + 1)},
            "shrink": {"replicas": max(1, workload.replicas - 1)},
        }[how]
        self.fleet.apply(owner, workload._replace(**changes))

    def teardown(self):
        if self.fleet is None:
            return
        try:
            if sys.exception() is None:
                self._end()
        finally:
            for moment, sketch in self.fleet.history[-12:]:
                note(f"{moment:.0f} {sketch}")
            note(self.fleet.cluster.describe())

    def _end(self):
        """Every update ends as things are, and a good revision with room then completes."""
        fleet = self.fleet
        fleet.calm_down()
        fleet.resize("one", AMPLE)
        for owner in fleet.cluster.sets:
            fleet.apply(owner, fleet.workload(owner).edit(image="v9")._replace(paused=False))
        assert set(fleet.calm_down().values()) == {"complete"}


def machine_for(sets):
    class Machine(Sets):
        @initialize(sets=sets, spare=st.sampled_from([0, 2, 4, 8]), lingering=st.booleans())
        def start(self, sets, spare, lingering):
            self.start_an_update(sets, spare, lingering)

    return Machine


def sets_of(count=1, components=(1, 1), replicas=(1, 1), *, ordered=False):
    each = workloads(
        components=st.integers(*components), replicas=st.integers(*replicas), ordered=ordered
    )
    return st.lists(each, min_size=count, max_size=count)


SHAPES = {
    "components": sets_of(components=(2, 3)),
    "set-replicas": sets_of(components=(1, 2), replicas=(2, 3)),
    "rival-sets": sets_of(count=3),
    "startup-order": sets_of(components=(2, 3), ordered=True),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_history_keeps_the_promises(shape):
    run_machine(machine_for(SHAPES[shape]), examples=10, steps=25)
