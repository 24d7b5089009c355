"""A cluster of one KFService for the pure planner: one GPU a replica, and time that jumps."""

from dataclasses import dataclass, field, replace

import msgspec

from controller.api.conditions import find
from controller.api.kfservice.rollout import ServiceRollout
from controller.api.kfservice.status import AcceptedSpec, ServiceStatus, SlotSpec
from controller.planning.diagnosis import NOT_READY, UNSCHEDULABLE, Cause
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.queue import Queue
from controller.planning.rollout.lifecycle import Steering
from controller.planning.serving.autoscaling import Load
from controller.planning.serving.events import events_between
from controller.planning.serving.observed import ObservedRevision, Replica
from controller.planning.serving.plan import plan_service
from controller.planning.serving.state import ServicePlanInput

START = 1_000_000.0
STARTUP_SECONDS = 3


@dataclass
class FakeSet:
    uid: str
    wanted: tuple = ()
    pods: dict = field(default_factory=dict)  # index to Replica, the draining ones included


class Simulation:
    """A revision named `crash...` never gets ready. `broken` does that to any, at any time."""

    def __init__(self, gpus=100):
        self.gpus = gpus
        self.now = START
        self.status = ServiceStatus()
        self.intent = None
        self.steering = Steering()
        self.sets = {}
        self.broken = set()
        self.slow = set()
        self.demand = 0.0  # requests in flight at the shared address
        self.routers_obey = True
        self.drains_end = True
        self.events = []
        self.samples = []  # for the next pass
        self.on_plan = lambda before, after: None
        self.wake_at = None
        self._panics = {}
        self._made = 0
        self.mark()

    def mark(self):
        self.fewest_ready, self.most_pods = 10**6, 0

    def apply(self, default, canary=None, percent=0, *, replicas=(1, 1), canary_replicas=(1, 1),
              **rollout):  # fmt: skip
        self.intent = AcceptedSpec(
            SlotSpec(default, *replicas),
            SlotSpec(canary, *canary_replicas) if canary else None,
            percent,
            ServiceRollout(**rollout),
        )
        return self

    def steer(self, **changes):
        self.steering = self.steering._replace(**changes)
        return self

    def run(self, seconds=60):
        """Plans only when something changed or the plan asked for it, as the reconciler does."""
        end = self.now + seconds
        self._reconcile()
        while self.now < end:
            self.now += 1
            if self._move_pods() or (self.wake_at and self.now >= self.wake_at):
                self._reconcile()
        return self

    def pods(self):
        return {name: len(each.pods) for name, each in self.sets.items() if each.pods}

    def split(self):
        return {each.name: each.traffic for each in self.status.revisions if each.traffic}

    def condition(self, type):
        found = find(self.status.conditions, type)
        return (found.status, found.reason) if found else None

    def plan(self):
        revisions = {name: self._observe(name, each) for name, each in self.sets.items()}
        inputs = ServicePlanInput(
            self.intent, self.status, revisions, self.now, self.steering, self.routers_obey
        )
        inputs = replace(inputs, samples=self.samples)
        return plan_service(inputs, Queue(Capacity()))

    def _reconcile(self):
        for _ in range(50):
            plan, self.samples = self.plan(), []
            self.on_plan(self.status, plan.status)
            before = self.status, {name: each.wanted for name, each in self.sets.items()}
            self.events += events_between(self.status, plan.status)
            self.status = msgspec.json.decode(msgspec.json.encode(plan.status), type=ServiceStatus)
            self._panics, self.wake_at = plan.panics, plan.wake_at
            self._carry_out(plan)
            if before == (self.status, {name: each.wanted for name, each in self.sets.items()}):
                return
        raise AssertionError(f"the planner does not come to rest: {self.status}")

    def _carry_out(self, plan):
        for name in plan.delete:
            assert not self.sets.pop(name).pods, f"{name} was deleted with its pods"
        for name, indices in plan.indices.items():
            self._made += name not in self.sets
            owner = self.sets.setdefault(name, FakeSet(f"uid-{self._made}"))
            owner.wanted = indices
            for index in indices:
                owner.pods.setdefault(index, Replica(index, self.now))
        self._measure()

    def _measure(self):
        serving = [each.pods[index] for each in self.sets.values() for index in each.wanted]
        self.fewest_ready = min(self.fewest_ready, sum(each.ready for each in serving))
        self.most_pods = max(self.most_pods, sum(self.pods().values()))

    def _observe(self, name, owner):
        load = self.demand * self.split().get(name, 0) / 100
        return ObservedRevision(
            uid=owner.uid,
            replicas=tuple(owner.pods[index] for index in owner.wanted),
            draining=len(owner.pods) - len(owner.wanted),
            has_pods=bool(owner.pods),
            load=Load(load, load, round(load), self.now - START, self._panics.get(name)),
        )

    def _move_pods(self):
        before = [dict(each.pods) for each in self.sets.values()]
        for name, owner in self.sets.items():
            for index, pod in list(owner.pods.items()):
                if index in owner.wanted:
                    owner.pods[index] = self._next(name, pod)
                elif self.drains_end or not pod.ready:
                    del owner.pods[index]
        return before != [each.pods for each in self.sets.values()]

    def _next(self, name, pod):
        if not pod.placed:
            used = sum(each.placed for owner in self.sets.values() for each in owner.pods.values())
            if used < self.gpus:
                return Replica(pod.index, pod.created_at, self.now)
            return replace(pod, cause=Cause(UNSCHEDULABLE, "needs 1 nvidia.com/gpu, 0 free"))
        if name.startswith("crash") or name in self.broken:
            cause = Cause(NOT_READY, "CrashLoopBackOff, exit code 1")
            return replace(pod, ready_since=None, cause=cause, crashed=True, started=True)
        if pod.ready or name in self.slow or self.now < pod.placed_at + STARTUP_SECONDS:
            return pod
        return Replica(pod.index, pod.created_at, pod.placed_at, self.now, started=True)
