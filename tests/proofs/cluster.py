"""A cluster as plain data, and all that can happen in it apart from the controller's passes."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from controller.api import labels
from controller.api.core.pod import Pod, Trouble
from controller.api.grove.podcliqueset import SetStatus
from controller.api.times import to_datetime
from tests.proofs.workloads import Workload

GRACE_PERIOD = 30
_CRASHING = Trouble("main", "CrashLoopBackOff", exit_code=1, failing=True)


class UnitId(NamedTuple):
    owner: str
    replica: int
    component: str
    index: int

    def __str__(self):
        return "/".join(map(str, self))


class Live(NamedTuple):
    """A pod, with the facts that the world and the checks go by."""

    unit: UnitId
    clique: str
    image: str
    gpus: int
    has_waiter: bool
    pod: Pod

    @property
    def name(self):
        return self.pod.metadata.name

    @property
    def crashed(self):
        return self.pod.trouble is not None


class StoredSet(NamedTuple):
    workload: Workload
    status: SetStatus = SetStatus()
    revisions: dict = {}
    children: dict = {}  # by kind and name; replaced, never changed


@dataclass(slots=True)
class Cluster:
    nodes: dict[str, int]  # GPUs
    lingering: bool = False  # whether a deleted pod keeps its room until `reap`
    now: float = 1_000_000.0
    sets: dict[str, StoredSet] = field(default_factory=dict)
    pods: dict[str, Live] = field(default_factory=dict)
    terminating: dict[str, Live] = field(default_factory=dict)

    def copy(self):
        parts = (self.sets, self.pods, self.terminating)
        return Cluster(dict(self.nodes), self.lingering, self.now, *map(dict, parts))

    def store(self, owner, **changes):
        self.sets[owner] = self.sets[owner]._replace(**changes)

    def apply(self, owner, workload):
        self.sets[owner] = self.sets.get(owner, StoredSet(workload))._replace(workload=workload)

    def units(self):
        found = {}
        for live in self.pods.values():
            found.setdefault(live.unit, []).append(live)
        return found

    def free(self, node):
        tenants = (*self.pods.values(), *self.terminating.values())
        return self.nodes[node] - sum(each.gpus for each in tenants if each.pod.node == node)

    def schedulable(self, live):
        """Whether the scheduler has something to do or to say about the pod."""
        if live.pod.node or live.pod.gates:
            return False
        return not live.pod.scheduler_message or max(map(self.free, self.nodes)) >= live.gpus

    def schedule(self, live):
        """Spreads pods, as kube-scheduler does."""
        node = max(self.nodes, key=self.free)
        if self.free(node) < live.gpus:
            self.change(live, scheduler_message="Insufficient nvidia.com/gpu")
        else:
            trouble = _CRASHING if live.image.startswith("bad") else None
            at = int(self.now)
            self.change(live, node=node, scheduled_at=at, scheduler_message="", trouble=trouble)

    def startable(self, live):
        pod = live.pod
        waiting = live.has_waiter and labels.MAY_START not in pod.metadata.annotations
        return bool(pod.node) and not (pod.ready or waiting or live.image.startswith("bad"))

    def make_ready(self, live):
        self.change(live, ready=True, trouble=None, ready_changed_at=int(self.now))

    def crash(self, live):
        changed_at = int(self.now) if live.pod.ready else live.pod.ready_changed_at
        self.change(live, ready=False, trouble=_CRASHING, ready_changed_at=changed_at)

    def delete(self, name):
        live = self.pods.pop(name)
        if self.lingering and live.pod.node:
            ends = to_datetime(int(self.now) + GRACE_PERIOD)
            pod = replace(live.pod, metadata=replace(live.pod.metadata, deletion_timestamp=ends))
            self.terminating[name] = live._replace(pod=pod)

    def reap(self):
        self.terminating.clear()

    def change(self, live, **changes):
        self.pods[live.name] = live._replace(pod=replace(live.pod, **changes))

    def describe(self):
        lines = [f"GPUs {self.nodes}, {len(self.terminating)} terminating"]
        for owner, stored in self.sets.items():
            status = stored.status
            ready = [each for each in status.conditions if each.type == "Ready"]
            lines += [f"{owner}: {stored.workload}", f"  {status.update}", f"  {ready}"]
        return "\n".join([*lines, self.sketch()])

    def sketch(self):
        ordered = sorted(self.pods.values(), key=lambda each: each[:2])
        return " ".join(f"{each.unit}:{each.image}:{_phase(each)}" for each in ordered)


def _phase(live):
    pod = live.pod
    phases = {"ready": pod.ready, "crashed": live.crashed, "placed": pod.node, "gated": pod.gates}
    phase = next((name for name, holds in phases.items() if holds), "pending")
    return phase + "+surge" * (labels.SURGE in pod.metadata.labels)
