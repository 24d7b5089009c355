"""Visits every state that updates can reach within a number of disturbances.

Calm moves are free. The fastest go first: the controller runs until it is at rest, then the unit
that has waited longest is placed, then units get ready and terminating pods end in any order, and
last time passes. A crashed unit may recover, but need not. The scenario chooses the disturbances.
"""

from collections import Counter, deque
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from tests.proofs import endings, moves
from tests.proofs.cluster import Cluster
from tests.proofs.driving import updating
from tests.proofs.fingerprint import fingerprint
from tests.proofs.fleet import Fleet
from tests.proofs.moves import each_of
from tests.proofs.promises import Violation
from tests.proofs.workloads import TICK, Workload

CUT = "cut"  # the controller dies after any write
EARLY = "early"  # a calm move comes out of turn, such as a deadline passing while a pod starts
EVERYTHING = (CUT, EARLY, *moves.ALL)


class Scenario(NamedTuple):
    """Settled sets and services on `v1`, whose templates have just been changed."""

    workloads: tuple[Workload, ...]
    spare: int  # GPUs free at the start
    image: str = "v2"
    disturbances: int = 1
    moves: tuple = EVERYTHING
    racing: bool = False  # calm moves come in any order for free
    hurried: bool = False  # disturbances may come before the controller has seen the last move
    lingering: bool = False
    gpus: int = 1  # for each new pod


@dataclass
class Tally:
    states: int = 0
    endings: Counter = field(default_factory=Counter)


class _State(NamedTuple):
    origin: int | None
    move: str
    cluster: Cluster
    at_rest: bool = False
    wakes: bool = False  # something is due, once it is at rest


def explore(scenario):
    """Raises a Violation, with the moves that lead to it, if a promise can be broken."""
    return _Explorer(scenario).run()


class _Explorer:
    def __init__(self, scenario):
        self.scenario = scenario
        self.numbers = {}  # by fingerprint
        self.states = []  # by number
        self.calm = {}  # by number: where calm moves lead
        self.queue = deque()
        self.tally = Tally()

    def run(self):
        scenario = self.scenario
        edit = {"image": scenario.image, "gpus": scenario.gpus}
        fleet = updating(
            scenario.workloads, spare=scenario.spare, lingering=scenario.lingering, **edit
        )
        self._reach(_State(None, "start", fleet.cluster))
        # Layer by layer, so each state is first met with the most disturbances still to come.
        for left in range(scenario.disturbances, -1, -1):
            disturbed = []
            while self.queue:
                number = self.queue.popleft()
                try:
                    disturbed += self._expand(number, disturb=left > 0)
                except Violation as violation:
                    raise self._traced(violation, number) from None
            for each in disturbed:
                self._reach(each)
        self._check_for_livelock()
        self.tally.states = len(self.states)
        return self.tally

    def _expand(self, number, *, disturb):
        """Follows the free moves, and returns the states after a disturbance."""
        state, scenario = self.states[number], self.scenario
        cluster, allowed = state.cluster, scenario.moves if disturb else ()

        def after(cases):
            for move, act in cases:
                act(changed := cluster.copy())
                yield _State(number, move, changed)

        placings, slow = list(_placings(cluster)), list(_slow_moves(cluster))
        # The controller is far quicker than any timeout, so time passes only when it is at rest.
        tick = [("time passes", lambda cluster: cluster.wait(TICK))] if state.at_rest else []
        progress, cuts = placings + slow, []
        calm = progress if scenario.racing else (placings[:1] or slow) if state.at_rest else []
        self.calm[number] = set(map(self._reach, after(calm)))
        if not state.at_rest:
            self.calm[number].add(self._run_controller(number, cuts if CUT in allowed else None))
        elif not calm:
            self._let_time_pass(number, self._reach(*after(tick)))
            tick = []
        for each in after(_recoveries(cluster)):
            self._reach(each)
        cases = [*progress[len(calm) :], *tick] if EARLY in allowed else []
        for kind in (
            filter(callable, allowed) if state.at_rest or scenario.hurried or not number else ()
        ):
            cases += (case for owner in cluster.witnesses for case in kind(cluster, owner))
        return [*cuts, *after(cases)]

    def _run_controller(self, number, cuts):
        """It has just started. Adds to `cuts` the cluster after each of its writes."""
        cluster = self.states[number].cluster.copy()

        def written(write):
            if cuts is not None:
                cut = cluster.copy()
                cut.now += 0.002
                cuts.append(_State(number, f"cut after write {len(cuts) + 1}: {write}", cut))

        fleet = Fleet(cluster, on_write=written)
        try:
            fleet.reconcile()
        except Violation as violation:
            raise Violation(f"{violation}\n{cluster.describe()}\n") from None
        return self._reach(_State(number, "controller", cluster, True, bool(fleet.next_alarm())))

    def _let_time_pass(self, number, later):
        """Time goes on after an ending too, as probation does. Without one, it has to."""
        state = self.states[number]
        for owner in state.cluster.witnesses:
            ending = endings.outcome(state.cluster, owner)
            if ending or not state.wakes:
                endings.check_ending(state.cluster, owner)
                self.tally.endings[ending] += 1
            else:
                self.calm[number] = {later}

    def _reach(self, state):
        key = fingerprint(state.cluster), state.at_rest
        number = self.numbers.setdefault(key, len(self.states))
        if number == len(self.states):
            self.states.append(state)
            self.queue.append(number)
        return number

    def _check_for_livelock(self):
        try:
            TopologicalSorter(self.calm).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            cluster = self.states[cycle[0]].cluster
            loop = "\n".join(f"  {self.states[each].cluster.sketch()}" for each in cycle)
            promise = "P11" if cluster.refused else "P5"
            problem = f"{promise}: calm moves go round for ever:\n{loop}\n{cluster.describe()}\n"
            raise self._traced(problem, cycle[0]) from None

    def _traced(self, problem, number):
        state, lines = self.states[number], []
        if state.at_rest:
            lines.append(state.cluster.describe())
        while number is not None:
            number, move, cluster, *_ = self.states[number]
            lines.append(f"  {move:<36} {cluster.sketch()}")
        return Violation("\n".join([str(problem), *reversed(lines)]))


def _placings(cluster):
    for unit, pods in cluster.units().items():
        if waiting := [each for each in pods if cluster.schedulable(each)]:
            yield f"place {unit}", each_of(waiting, Cluster.schedule)


def _slow_moves(cluster):
    for unit, pods in cluster.units().items():
        if starting := [each for each in pods if cluster.startable(each) and not each.crashed]:
            yield f"ready {unit}", each_of(starting, Cluster.make_ready)
    if cluster.terminating:
        yield "terminating pods end", Cluster.reap


def _recoveries(cluster):
    for live in cluster.pods.values():
        if live.crashed and cluster.startable(live):
            yield f"recover {live.unit}", each_of([live], Cluster.make_ready)
