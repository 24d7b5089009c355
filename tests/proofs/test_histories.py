"""Random histories too large to search: several components, set replicas, and rival workloads."""

import sys

import pytest
from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.proofs import moves
from tests.proofs.cluster import SERVICE, SET
from tests.proofs.fleet import Fleet
from tests.proofs.seeded import run_machine
from tests.proofs.workloads import POLICIES, TICK, Component, Workload

AMPLE = 1000
IMAGES = ("v1", "v2", "v3+", "bad", "bad+", "slow", "flaky")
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
    delay = draw(st.sampled_from([None, 300]))
    return Workload(tuple(made), draw(replicas), termination_delay=delay)


@st.composite
def services(draw):
    budget = draw(st.just((None, 0)) | budgets)
    shape = draw(st.booleans()), draw(st.integers(1, 3)), 1, *budget, draw(policies), draw(policies)
    model = Component("main", *shape, min_ready=draw(st.sampled_from([0, 0, 10])))
    return Workload((model,), service=True)


def pick(choices, position):
    choices = list(choices)
    return choices[position % len(choices)] if choices else None


class History(RuleBasedStateMachine):
    fleet = None

    def start_an_update(self, workloads, spare, lingering):
        self.fleet = fleet = Fleet.on({"one": AMPLE, "two": AMPLE}, lingering=lingering)
        self.cluster = fleet.cluster
        for number, workload in enumerate(workloads):
            fleet.apply(f"s{number}", workload)
        assert set(fleet.calm_down().values()) == {"complete"}
        fleet.pass_time(20)
        fleet.reconcile()
        for name, extra in (("one", spare), ("two", 0)):
            self.cluster.nodes[name] -= self.cluster.free(name) - extra
        for owner in self.cluster.witnesses:
            fleet.apply(owner, fleet.workload(owner).edit(image="v2"))

    @rule(rounds=st.integers(1, 4))
    def go_on(self, rounds):
        for _ in range(rounds):
            self.fleet.reconcile()
            self.fleet.advance()

    @rule(which=picks, crash_after=st.none() | st.integers(0, 6))
    def run_one_pass(self, which, crash_after):
        name = pick([*self.cluster.all(SERVICE), *self.cluster.all(SET)], which)
        self.fleet.run_pass(name, crash_after=crash_after)

    @rule(seconds=st.sampled_from([5, 100, 400, TICK]), pods_go_on=st.booleans())
    def pass_time(self, seconds, pods_go_on):
        self.fleet.pass_time(seconds, Fleet.run if pods_go_on else Fleet.reconcile)

    @rule(which=picks, place=st.booleans())
    def help_a_pod(self, which, place):
        cluster = self.cluster
        may, act = (cluster.startable, cluster.make_ready)
        if place:
            may, act = cluster.schedulable, cluster.schedule
        if live := pick(filter(may, cluster.pods.values()), which):
            act(live)

    @rule(kind=st.sampled_from(moves.WORLD), whose=picks, which=picks)
    def meet_with_a_mishap(self, kind, whose, which):
        self.make_a_move(kind, whose, which)

    @rule(kind=st.sampled_from(moves.STEERING), whose=picks, which=picks)
    def steer(self, kind, whose, which):
        self.make_a_move(kind, whose, which)

    @rule(kind=st.sampled_from(moves.EDITS), whose=picks, which=picks)
    def make_a_move(self, kind, whose, which):
        owner = pick(self.cluster.witnesses, whose)
        if case := pick(kind(self.cluster, owner), which):
            self.fleet.history.append((self.cluster.now, f"{owner}: {case[0]}"))
            case[1](self.cluster)

    @rule(whose=picks, part=st.none() | picks, image=st.sampled_from(IMAGES))
    def release(self, whose, part, image):
        owner = pick(self.cluster.witnesses, whose)
        workload = self.fleet.workload(owner)
        name = None if part is None else pick(workload.components, part).name
        if not workload.invalid:
            image = image.rstrip("+") if workload.service else image
            self.fleet.history.append((self.cluster.now, f"{owner}: {image} for {name or 'all'}"))
            self.fleet.apply(owner, workload.edit(name, image=image))

    def teardown(self):
        if self.fleet is None:
            return
        try:
            if sys.exception() is None:
                self.end()
        finally:
            for moment, sketch in self.fleet.history[-20:]:
                note(f"{moment:.0f} {sketch}")
            note(self.cluster.describe())

    def end(self):
        """Every update ends as things are, and a good revision with room then completes."""
        fleet, cluster = self.fleet, self.cluster
        fleet.calm_down()
        cluster.resize("one", AMPLE)
        cluster.refused = frozenset()
        for owner, witness in cluster.witnesses.items():
            plain = {"paused": False, "invalid": False, "on_delete": False}
            workload = witness.written._replace(**plain, replicas=witness.written.replicas or 1)
            fleet.apply(owner, workload.edit(image="v9"))
        assert set(fleet.calm_down().values()) <= {"complete", "at zero"}


class FastHistory(History):
    """With kept surge units, and set replicas that update at once."""

    @rule(kind=st.sampled_from(moves.SPEEDS), whose=picks, which=picks)
    def change_speed(self, kind, whose, which):
        self.make_a_move(kind, whose, which)


def fast(sets):
    def hasten(each):
        return each.edit(keeps=True)._replace(at_once=min(2, each.replicas))

    return sets.map(lambda drawn: list(map(hasten, drawn)))


def machine_for(sets, history=History):
    class Machine(history):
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
    "service": st.tuples(services()),
    "services-and-a-set": st.tuples(services(), sets_of().map(lambda sets: sets[0]), services()),
    "startup-order": sets_of(components=(2, 3), ordered=True),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_history_keeps_the_promises(shape):
    run_machine(machine_for(SHAPES[shape]), examples=4, steps=20)


@pytest.mark.parametrize("shape", ["set-replicas", "rival-sets", "startup-order"])
def test_so_does_any_with_the_fewest_loads(shape):
    run_machine(machine_for(fast(SHAPES[shape]), FastHistory), examples=3, steps=20)
