"""A cluster as plain data, and all that can happen in it apart from the controller's passes.

An image `bad...` never gets ready. `slow...` needs 400 s to. `flaky...` has no probe: it is Ready
whenever it runs, and crashes each time that it has run for 250 s. It restarts 10 s later.
"""

from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from controller.api import labels
from controller.api.core.builtin import Node, NodeSpec, NodeStatus
from controller.api.core.pod import Crash, Pod, Trouble
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.service import KFService
from controller.api.times import to_datetime
from controller.kube.objects import ObjectMeta
from tests.harness.budgets import INDICES, in_order
from tests.proofs.witness import Witness
from tests.proofs.workloads import annotations, spec_of
from tests.sets.manifests import GPU

NAMESPACE = "proof"
SET, SERVICE, REVISION = "PodCliqueSet", "KFService", "ControllerRevision"
CLIQUE, GROUP, GANG = "PodClique", "PodCliqueScalingGroup", "PodGang"
BUDGET = "PodDisruptionBudget"
DRAINED = "drained"  # a node
START = 1_000_000.0
GRACE_PERIOD = 30
SLOW_START, FLAKY_RUN, BACK_OFF = 400, 250, 10
_CRASHING = Trouble("main", "CrashLoopBackOff", exit_code=1, failing=True)


class UnitId(NamedTuple):
    owner: str
    replica: int
    component: str
    index: int | str  # each revision of a service has its own row, so its index names that too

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
    was_cordoned: bool = False  # its unit has had a pod on a cordoned node
    lost_a_peer: str = ""  # a pod of its unit failed: "must" restart, or "may" if it was in flight
    retired: bool = False  # a surge unit was kept in its unit's place

    @property
    def name(self):
        return self.pod.metadata.name

    @property
    def set_name(self):
        return self.pod.metadata.labels[labels.PART_OF]

    @property
    def version(self):
        return self.unit.component, self.image, self.gpus

    @property
    def restarts_itself(self):
        return self.image.startswith("flaky")

    @property
    def crashed(self):
        return self.pod.trouble is not None


@dataclass(slots=True)
class Cluster:
    nodes: dict[str, int]  # GPUs
    lingering: bool = False  # whether a deleted pod keeps its room until `reap`
    now: float = START
    objects: dict = field(default_factory=dict)  # by kind and name; each kind is replaced whole
    pods: dict[str, Live] = field(default_factory=dict)
    terminating: dict[str, Live] = field(default_factory=dict)
    witnesses: dict[str, Witness] = field(default_factory=dict)  # by set or service that users own
    refused: frozenset = frozenset()  # writes, such as "create PodGang", or "status"
    routed: frozenset = frozenset()  # services' sets whose pods have been sent requests
    cordoned: frozenset = frozenset()  # nodes
    mid_run: bool = False  # the controller has written, and has not yet come to rest

    def copy(self):
        values = (getattr(self, each.name) for each in fields(self))
        return Cluster(*(dict(each) if isinstance(each, dict) else each for each in values))

    def all(self, kind):
        return self.objects.get(kind, {})

    def put(self, kind, obj):
        self.objects[kind] = self.all(kind) | {obj.metadata.name: obj}
        return obj

    def remove(self, kind, name):
        self.objects[kind] = {key: each for key, each in self.all(kind).items() if key != name}

    def workload(self, owner):
        return self.witnesses[owner].written

    def status(self, owner):
        return (self.all(SET).get(owner) or self.all(SERVICE)[owner]).status

    def tell(self, owner, news, *details):
        self.witnesses[owner] = news(self.witnesses[owner], *details)

    def apply(self, owner, workload):
        kind, make = (SERVICE, KFService) if workload.service else (SET, PodCliqueSet)
        spec, notes = spec_of(workload), annotations(owner, workload)
        stored = self.all(kind).get(owner) or make(ObjectMeta(owner, NAMESPACE, uid=owner), spec)
        generation = stored.metadata.generation + (spec != stored.spec) or 1
        metadata = replace(stored.metadata, generation=generation, annotations=notes)
        self.put(kind, replace(stored, metadata=metadata, spec=spec))
        self.witnesses.setdefault(owner, Witness(owner, workload, workload))
        self.tell(owner, Witness.edited, self, workload)

    def child(self, owner, replica, component):
        kind = GROUP if component.grouped else CLIQUE
        return self.all(kind).get(f"{owner}-{replica}-{component.name}")

    def indices(self, owner, replica, component, count):
        """Those of the component's first units, as its child lists them."""
        child = self.child(owner, replica, component)
        return in_order(child.metadata.annotations.get(INDICES, "") if child else "", count)

    def scale(self, owner, replica, component, count):
        """`/scale` on a set's PodClique or PodCliqueScalingGroup."""
        kind = GROUP if self.workload(owner).component(component).grouped else CLIQUE
        child = self.all(kind)[f"{owner}-{replica}-{component}"]
        self.put(kind, replace(child, spec=replace(child.spec, replicas=count)))
        in_template = int(child.metadata.annotations[labels.TEMPLATE_REPLICAS])
        self.tell(owner, Witness.scaled, replica, component, in_template, count)

    def resize(self, node, gpus):
        for owner in self.witnesses if gpus < self.nodes[node] else ():
            self.tell(owner, Witness.squeezed)
        self.nodes[node] = gpus

    def cordon_under(self, live):
        """The pod turns out to have been on a node of its own all along."""
        self.nodes[live.pod.node] -= live.gpus
        self.nodes[DRAINED] = live.gpus
        self.change(live, node=DRAINED)
        self.cordon()

    def cordon(self, node=DRAINED):
        self.cordoned |= {node}
        for pods in self.units().values():
            if any(each.pod.node == node for each in pods):
                self.pods |= {each.name: each._replace(was_cordoned=True) for each in pods}
        for owner in self.witnesses:
            self.tell(owner, Witness.cordoned, self)

    def uncordon(self):
        self.cordoned = frozenset()
        for owner in self.witnesses:
            self.tell(owner, Witness.surprised, self)

    def may_evict(self, live):
        """As the API server judges, once the disruption controller has caught up."""
        for budget in self.all(BUDGET).values():
            selects = budget.spec.selector.matches
            if live.pod.ready and selects(live.pod.metadata.labels):
                pods = (each.pod for each in self.pods.values())
                healthy = sum(pod.ready and selects(pod.metadata.labels) for pod in pods)
                return healthy > budget.spec.min_available
        return True

    def wait(self, seconds):
        for owner in self.witnesses:
            self.tell(owner, Witness.waited, self, seconds)
        self.now += seconds
        for live in list(self.pods.values()):
            if (due := self._crashes_at(live)) and due <= self.now:
                more, since = divmod(int(self.now - due), FLAKY_RUN + BACK_OFF)
                at = int(self.now) - since
                self._go_down(live, more + 1, at - FLAKY_RUN, at)

    def next_event(self):
        """When a pod will next do something by itself."""
        starts = (self._starts_at(each) for each in self.pods.values() if not each.pod.ready)
        moments = (*starts, *map(self._crashes_at, self.pods.values()))
        return min((at for at in moments if at and at > self.now), default=None)

    def units(self, owner=None):
        found = {}
        for live in self.pods.values():
            if owner in (None, live.unit.owner):
                found.setdefault(live.unit, []).append(live)
        return found

    def node(self, name):
        return _node(name, self.nodes[name], name in self.cordoned)

    def free(self, node):
        if node in self.cordoned:
            return 0
        tenants = (*self.pods.values(), *self.terminating.values())
        return self.nodes[node] - sum(each.gpus for each in tenants if each.pod.node == node)

    def schedulable(self, live):
        """Whether the scheduler has something to do or to say about the pod."""
        if live.pod.node or live.pod.gates:
            return False
        return not live.pod.scheduler_message or max(map(self.free, self.nodes)) >= live.gpus

    def schedule(self, live):
        """Spreads pods, as kube-scheduler does."""
        node = max(self.nodes, key=lambda name: (name not in self.cordoned, self.free(name)))
        if self.free(node) < live.gpus:
            self.change(live, scheduler_message="Insufficient nvidia.com/gpu")
        else:
            trouble = _CRASHING if live.image.startswith("bad") else None
            placed = {
                "node": node,
                "ip": "10.0.0.1",
                "scheduled_at": int(self.now),
                "started": True,
            }
            self.change(live, **placed, scheduler_message="", trouble=trouble)

    def startable(self, live):
        pod = live.pod
        waiting = live.has_waiter and labels.MAY_START not in pod.metadata.annotations
        stuck = waiting or live.image.startswith("bad") or self._starts_at(live) > self.now
        return bool(pod.node) and not (pod.ready or stuck)

    def make_ready(self, live):
        now, crash = int(self.now), live.pod.last_crash
        steady_at = _steady_at(now, crash.seconds) if crash else 0.0
        self.change(live, ready=True, trouble=None, ready_changed_at=now, steady_at=steady_at)
        if crash:
            self.tell(live.unit.owner, Witness.surprised, self)

    def crash(self, live):
        """The container stays down until `make_ready`. Its run began at least a moment ago."""
        self.now += 2
        now, pod = int(self.now), live.pod
        began = now - 1 if pod.last_crash else max(pod.scheduled_at, pod.ready_changed_at)
        self._go_down(live, 1, began, now)
        self._break_unit(live)
        self.tell(live.unit.owner, Witness.surprised, self)

    def lose(self, live):
        self._break_unit(live)
        self.delete(live.name)
        self.tell(live.unit.owner, Witness.robbed, self)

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
        lines = [f"GPUs {self.nodes}, {len(self.terminating)} terminating, {set(self.refused)}"]
        lines += [f"cordoned: {name}" for name in self.cordoned]
        for owner, witness in self.witnesses.items():
            status = self.status(owner)
            ready = [(each.reason, each.message) for each in status.conditions[:1]]
            lines += [f"{owner}: {witness}", f"  {status.rollout}", f"  {ready}"]
            lines += [f"  {each}" for each in (*status.drains, *status.restarts)]
        return "\n".join([*lines, self.sketch()])

    def sketch(self):
        ordered = sorted(self.pods.values(), key=lambda each: each[:2])
        return " ".join(f"{each.unit}:{each.image}:{_phase(each)}" for each in ordered)

    def _break_unit(self, live):
        witness, pods = self.witnesses[live.unit.owner], self.units()[live.unit]
        if witness.workload.component(live.unit.component).restarts:
            whole = len(pods) > 1 and all(each.pod.node for each in pods)
            settled = witness.trusted == {witness.workload.revision} and DRAINED not in self.nodes
            duty = "must" if whole and settled and not self.mid_run else "may"
            self.pods |= {x.name: x._replace(lost_a_peer=x.lost_a_peer or duty) for x in pods}

    def _starts_at(self, live):
        if live.crashed and live.restarts_itself:
            return live.pod.ready_changed_at + BACK_OFF
        slow = live.pod.node and live.image.startswith("slow")
        return live.pod.scheduled_at + SLOW_START if slow else 0

    def _crashes_at(self, live):
        flaky = live.pod.ready and live.image.startswith("flaky")
        return live.pod.ready_changed_at + FLAKY_RUN if flaky else None

    def _go_down(self, live, times, began, at):
        count = times + (live.pod.last_crash.count if live.pod.last_crash else 0)
        crash = Crash("main", count, began, at - began, 1, "Error")
        changed_at = at if live.pod.ready else live.pod.ready_changed_at
        down = {"ready": False, "trouble": _CRASHING, "ready_changed_at": changed_at}
        self.change(live, **down, last_crash=crash, ended_runs=live.pod.ended_runs + times)


@lru_cache
def _node(name, gpus, cordoned):
    allocatable = {GPU: gpus, "cpu": 64, "memory": "1Ti", "pods": 110}
    return Node(ObjectMeta(name), NodeSpec(unschedulable=cordoned), NodeStatus(allocatable))


def _steady_at(restarted_at, last_run):
    return restarted_at + min(2 * last_run + 5, 600)


def _phase(live):
    pod = live.pod
    phases = {"ready": pod.ready, "crashed": live.crashed, "placed": pod.node, "gated": pod.gates}
    phase = next((name for name, holds in phases.items() if holds), "pending")
    marks = {
        "+surge": labels.SURGE in pod.metadata.labels,
        "+draining": pod.draining,
        "+on-drained": pod.node == DRAINED,
        "+restarted": pod.last_crash and pod.ready,
    }
    return phase + "".join(mark for mark, holds in marks.items() if holds)
