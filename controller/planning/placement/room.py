"""A running account of what each node has free, fed with nodes and pods as they change."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from controller.api import labels
from controller.api.builtin import Node
from controller.api.demand import Constraints
from controller.api.pod import Pod
from controller.api.quantity import parse_milli
from controller.api.times import to_seconds
from controller.planning.placement.eligibility import objection

Amounts = dict[str, int]
PerNode = dict[str, Amounts]

_MAX_CACHED_CONSTRAINTS = 256


def add(amounts: Amounts, requests: Iterable[tuple[str, int]], times: int = 1) -> None:
    for resource, amount in requests:
        amounts[resource] = amounts.get(resource, 0) + amount * times


def add_all(total: PerNode, part: PerNode, times: int = 1) -> None:
    for node, amounts in part.items():
        add(total.setdefault(node, {}), amounts.items(), times)
        if not any(total[node].values()):
            del total[node]


def taken_by(pods: Iterable[Pod]) -> PerNode:
    taken: PerNode = {}
    for pod in pods:
        if pod.node and not pod.finished:
            add(taken.setdefault(pod.node, {}), pod.demand.requests)
    return taken


@dataclass(slots=True)
class NodeRoom:
    name: str
    node: Node | None = None  # None while only its pods are known
    free: Amounts = field(default_factory=dict)
    tenants: dict[str, Pod] = field(default_factory=dict)


class Room:
    def __init__(self) -> None:
        self.nodes: dict[str, NodeRoom] = {}
        self._leaving: dict[str, Pod] = {}
        self._priorities: Counter[int] = Counter()
        self._eligible: dict[Constraints, list[NodeRoom]] = {}

    def set_node(self, node: Node) -> bool:
        """Returns whether anything that bears on placement changed."""
        entry = self._entry(node.metadata.name)
        before, entry.node = entry.node, node
        if before and (before.spec, before.status, before.metadata.labels) == (
            node.spec,
            node.status,
            node.metadata.labels,
        ):
            return False
        entry.free = {name: parse_milli(amount) for name, amount in node.status.allocatable.items()}
        for pod in entry.tenants.values():
            add(entry.free, pod.demand.requests, -1)
        self._eligible.clear()
        return True

    def remove_node(self, name: str) -> None:
        entry = self._entry(name)
        entry.node = None
        self._eligible.clear()
        self._drop_if_empty(entry)

    def set_pod(self, pod: Pod) -> bool:
        """Returns whether anything that bears on placement changed."""
        if not pod.node or pod.finished:
            return self.remove_pod(pod)
        uid, entry = pod.metadata.uid, self._entry(pod.node)
        before, entry.tenants[uid] = entry.tenants.get(uid), pod
        if (
            pod.metadata.terminating
            and pod.metadata.labels.get(labels.MANAGED_BY) == labels.MANAGER
        ):
            self._leaving[uid] = pod
        if before and before.demand == pod.demand:
            return before.metadata.deletion_timestamp != pod.metadata.deletion_timestamp
        if before:
            self._book(entry, before, -1)
        self._book(entry, pod, 1)
        return True

    def remove_pod(self, pod: Pod) -> bool:
        entry = self.nodes.get(pod.node)
        before = entry.tenants.pop(pod.metadata.uid, None) if entry else None
        if entry is None or before is None:
            return False
        self._leaving.pop(pod.metadata.uid, None)
        self._book(entry, before, -1)
        self._drop_if_empty(entry)
        return True

    def holds(self, pod: Pod) -> bool:
        entry = self.nodes.get(pod.node)
        return entry is not None and pod.metadata.uid in entry.tenants

    def leaving(self, now: float) -> list[Pod]:
        """Our own terminating pods that are still within their grace period."""
        pods = self._leaving.values()
        return [pod for pod in pods if to_seconds(pod.metadata.deletion_timestamp) > now]

    def has_pods_below(self, priority: int) -> bool:
        return any(each < priority for each in self._priorities)

    def eligible(self, constraints: Constraints) -> list[NodeRoom]:
        found = self._eligible.get(constraints)
        if found is None:
            if len(self._eligible) >= _MAX_CACHED_CONSTRAINTS:
                self._eligible.clear()
            found = self._eligible[constraints] = [
                entry
                for entry in self.nodes.values()
                if entry.node and objection(entry.node, constraints) is None
            ]
        return found

    def eligible_among(self, names: Iterable[str], constraints: Constraints) -> list[NodeRoom]:
        entries = (self.nodes[name] for name in names if name in self.nodes)
        return [each for each in entries if each.node and not objection(each.node, constraints)]

    def _entry(self, name: str) -> NodeRoom:
        return self.nodes.get(name) or self.nodes.setdefault(name, NodeRoom(name))

    def _book(self, entry: NodeRoom, pod: Pod, times: int) -> None:
        add(entry.free, pod.demand.requests, -times)
        self._priorities[pod.demand.priority] += times
        if not self._priorities[pod.demand.priority]:
            del self._priorities[pod.demand.priority]

    def _drop_if_empty(self, entry: NodeRoom) -> None:
        if entry.node is None and not entry.tenants:
            del self.nodes[entry.name]
