"""Visits every state that one set's update can reach within a number of disturbances.

Calm moves are free. The fastest go first: a pass, then placing the unit that has waited longest,
then units getting ready and terminating pods ending in any order, and last the passing of time.
A crashed unit may recover, but need not. Any other move is a disturbance, and so is a calm move
out of turn, unless the scenario is `racing`.
"""

from collections import Counter, deque
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import product
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from controller.planning.kinds.podcliqueset import settings_hash
from tests.proofs import promises
from tests.proofs.cluster import Cluster
from tests.proofs.fingerprint import fingerprint
from tests.proofs.passes import plan_alone, writes
from tests.proofs.promises import Violation
from tests.proofs.workloads import POLICIES, TICK, Workload, compiled

OWNER, NODE = "s", "node"
MAX_REPLICAS = 3
_PASS_SECONDS = 0.002  # the planner stamps attempts with the time, so no two passes share one


class Scenario(NamedTuple):
    """A settled set on `v1`, whose template has just been changed."""

    workload: Workload
    spare: int  # GPUs free at the start
    image: str = "v2"
    disturbances: float = 1  # with `inf`, the search goes on until they lead to nothing new
    racing: bool = False
    lingering: bool = False
    gpus: int = 1  # for each new pod
    max_replicas: int = MAX_REPLICAS
    max_gpus: float = inf


@dataclass
class Tally:
    states: int = 0
    moves: int = 0
    endings: Counter = field(default_factory=Counter)


def explore(scenario):
    """Raises a Violation, with the moves that lead to it, if a promise can be broken."""
    return _Explorer(scenario).run()


def settled(workload, *, lingering=False):
    used = workload.replicas * sum(each.replicas * each.unit_gpus for each in workload.components)
    cluster = Cluster({NODE: used}, lingering)
    cluster.apply(OWNER, workload)
    for _ in range(50):
        for _, write in writes(cluster, OWNER, *plan_alone(cluster, OWNER)):
            write(cluster)
        if cluster.sets[OWNER].status.update is None:
            return cluster
        for live in list(cluster.pods.values()):
            if cluster.schedulable(live):
                cluster.schedule(live)
            elif cluster.startable(live):
                cluster.make_ready(live)
        cluster.now += 10
    raise Violation(f"P5: creation does not end\n{cluster.describe()}")


class _Explorer:
    def __init__(self, scenario):
        self.scenario = scenario
        self.numbers = {}  # by fingerprint
        self.origins = []  # by number: the state before, the move, and the cluster
        self.calm = {}  # by number: where calm moves lead
        self.queue = deque()
        self.tally = Tally()

    def run(self):
        scenario = self.scenario
        start = settled(scenario.workload, lingering=scenario.lingering)
        start.now += 10 * TICK
        start.nodes[NODE] += scenario.spare
        start.apply(OWNER, scenario.workload.edit(image=scenario.image, gpus=scenario.gpus))
        self._reach(None, "start", start)
        # Layer by layer, so each state is first met with the most disturbances still to come.
        left = scenario.disturbances
        while self.queue:
            disturbed = []
            while self.queue:
                number = self.queue.popleft()
                try:
                    disturbed += self._expand(number, disturb=left > 0)
                except Violation as violation:
                    raise self._traced(violation, number) from None
            for each in disturbed:
                self._reach(*each)
            left -= 1
        self._check_for_livelock()
        self.tally.states = len(self.origins)
        return self.tally

    def _expand(self, number, *, disturb):
        """Follows the free moves, and returns the disturbances."""
        cluster, scenario = self.origins[number][2], self.scenario
        passed, cuts, wakes = self._pass(number, cut=disturb)
        quiet = self.numbers.get(fingerprint(passed)) == number
        if quiet:
            cluster = passed
        passes = [] if quiet else [("pass", passed)]
        placings, slow = list(_placings(cluster)), list(_slow_moves(cluster))
        progress = passes + placings + slow
        calm = progress if scenario.racing else passes or placings[:1] or slow
        late, recoveries = progress[len(calm) :], list(_recoveries(cluster))
        ticks = list(_ticks(cluster)) if quiet and wakes else []
        self.calm[number] = {self._reach(number, *each) for each in calm}
        if not calm:
            ticked = {self._reach(number, *each) for each in ticks}
            ending, ticks = promises.outcome(cluster, OWNER), []
            if ending or not ticked:
                promises.check_ending(cluster, OWNER)
                self.tally.endings[ending] += 1
            else:
                self.calm[number] = ticked
        for each in recoveries:
            self._reach(number, *each)
        if not disturb:
            return []
        moves = (*cuts, *late, *ticks, *_mishaps(cluster, scenario), *_edits(cluster, scenario))
        return [(number, *each) for each in moves]

    def _pass(self, number, *, cut):
        """The cluster after a whole pass and after each part of it, and whether a clock runs."""
        cluster = self.origins[number][2].copy()
        desired, plan = plan_alone(cluster, OWNER)
        planned, cuts = writes(cluster, OWNER, desired, plan), []
        cluster.now += _PASS_SECONDS
        for done, (kind, write) in enumerate(planned, start=1):
            write(cluster)
            if cut and done < len(planned):
                cuts.append((f"cut the pass after write {done} ({kind})", cluster.copy()))
        churns = any(kind == "create" for kind, _ in planned)
        if churns and self.numbers.get(fingerprint(cluster)) == number:
            raise Violation("P5: a pass deletes and creates pods, and changes nothing")
        return cluster, cuts, bool(plan.wake_at)

    def _reach(self, origin, move, cluster):
        self.tally.moves += 1
        number = self.numbers.setdefault(fingerprint(cluster), len(self.origins))
        if number == len(self.origins):
            self.origins.append((origin, move, cluster))
            self.queue.append(number)
        return number

    def _check_for_livelock(self):
        try:
            TopologicalSorter(self.calm).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            loop = "\n".join(f"  {self.origins[each][2].sketch()}" for each in cycle)
            raise self._traced(f"P5: calm moves go round for ever:\n{loop}", cycle[0]) from None

    def _traced(self, problem, number):
        lines = [self.origins[number][2].describe()]
        while number is not None:
            number, move, cluster = self.origins[number]
            lines.append(f"  {move:<36} {cluster.sketch()}")
        return Violation("\n".join([str(problem), str(self.scenario), *reversed(lines)]))


def _after(cluster, act, subjects):
    changed = cluster.copy()
    for subject in subjects:
        act(changed, subject)
    return changed


def _placings(cluster):
    for unit, pods in cluster.units().items():
        if waiting := [each for each in pods if cluster.schedulable(each)]:
            yield f"place {unit}", _after(cluster, Cluster.schedule, waiting)


def _slow_moves(cluster):
    for unit, pods in cluster.units().items():
        if starting := [each for each in pods if cluster.startable(each) and not each.crashed]:
            yield f"ready {unit}", _after(cluster, Cluster.make_ready, starting)
    if cluster.terminating:
        reaped = cluster.copy()
        reaped.reap()
        yield "terminating pods end", reaped


def _recoveries(cluster):
    for live in cluster.pods.values():
        if live.crashed and cluster.startable(live):
            yield f"recover {live.unit}", _after(cluster, Cluster.make_ready, [live])


def _ticks(cluster):
    """A policy has no effect before its clock runs, so that is where the search tries all three."""
    stored = cluster.sets[OWNER]
    undecided = {
        (unit.component, setting)
        for unit in (stored.status.update.timed if stored.status.update else ())
        for setting, clock in (
            ("on_schedule", unit.clocks.schedule),
            ("on_ready", unit.clocks.ready),
        )
        if clock
        and not clock.stopped_at
        and getattr(stored.workload.component(unit.component), setting) is None
    }
    for policies in product(POLICIES, repeat=len(undecided)):
        later, workload = cluster.copy(), stored.workload
        for (name, setting), policy in zip(sorted(undecided), policies, strict=True):
            workload = workload.edit(name, **{setting: policy})
        later.now += TICK
        later.apply(OWNER, workload)
        if abort := stored.status.abort:  # as if the policy had been there all along
            abort = replace(abort, settings=settings_hash(compiled(workload)[0]))
            rollout = replace(stored.status.rollout, abort=abort)
            later.store(OWNER, status=replace(stored.status, abort=abort, rollout=rollout))
        yield " ".join(["time passes", *policies]), later


def _mishaps(cluster, scenario):
    for unit, pods in cluster.units().items():
        last = max(pods, key=lambda each: each.clique)
        if last.pod.node and not last.crashed:
            yield f"crash {unit}", _after(cluster, Cluster.crash, [last])
        yield f"lose {unit}", _after(cluster, Cluster.delete, [each.name for each in pods])
        if len(pods) > 1:
            yield f"lose a pod of {unit}", _after(cluster, Cluster.delete, [last.name])
            if cluster.schedulable(last):
                yield f"place a pod of {unit}", _after(cluster, Cluster.schedule, [last])
    workload = cluster.sets[OWNER].workload
    step = workload.components[0].unit_gpus
    for change in {-step, -1, step}:
        resized = cluster.copy()
        resized.nodes[NODE] = min(max(0, resized.nodes[NODE] + change), scenario.max_gpus)
        yield f"capacity {change:+}", resized


def _edits(cluster, scenario):
    workload = cluster.sets[OWNER].workload
    edits = {
        f"scale {each.name} to {replicas}": workload.edit(each.name, replicas=replicas)
        for each in workload.components
        for replicas in (each.replicas - 1, each.replicas + 1)
        if 1 <= replicas <= scenario.max_replicas
    }
    edits["revert to v1"] = workload.edit(image="v1", gpus=scenario.workload.components[0].gpus)
    edits["edit to v3"] = workload.edit(image="v3")
    edits["pause or resume"] = workload._replace(paused=not workload.paused)
    for move, edited in edits.items():
        changed = cluster.copy()
        changed.apply(OWNER, edited)
        yield move, changed
