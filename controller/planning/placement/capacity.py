"""A running account of what each node has free, fed with nodes and pods as they change."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

from controller.api import labels
from controller.api.core.builtin import Node
from controller.api.core.demand import Constraints, Demand, is_accelerator
from controller.api.core.pod import Pod
from controller.api.core.quantity import parse_milli
from controller.api.times import to_seconds
from controller.planning.placement.eligibility import objection, why_not_selected
from controller.planning.placement.tenants import Tenants
from controller.planning.placement.volumes import BoundVolumes

Amounts = dict[str, int]
PerNode = dict[str, Amounts]

_MAX_CACHED_CONSTRAINTS = 256
# If more than this share of the nodes has room, a plain scan is cheaper than using the index.
_FEW = 0.25


def add(amounts: Amounts, requests: Iterable[tuple[str, int]], times: int = 1) -> None:
    for resource, amount in requests:
        amounts[resource] = amounts.get(resource, 0) + amount * times


def add_all(total: PerNode, part: PerNode, times: int = 1) -> None:
    for node, amounts in part.items():
        add(total.setdefault(node, {}), amounts.items(), times)
        if not any(total[node].values()):
            del total[node]


def lists(node: Node, resource: str) -> bool:
    """A device plug-in that has been removed leaves its resource behind, at 0."""
    return parse_milli(node.status.allocatable.get(resource, 0)) > 0


def without(demand: Demand, resources: Collection[str]) -> Demand:
    if not resources:
        return demand
    return demand._replace(requests=tuple(e for e in demand.requests if e[0] not in resources))


def is_ours(pod: Pod) -> bool:
    """A LeaderWorkerSet's pods may have a `managed-by` of their user's."""
    managed = pod.metadata.labels.get(labels.MANAGED_BY) == labels.MANAGER
    return managed or labels.LEADER_WORKER_SET in pod.metadata.annotations


def taken_by(pods: Iterable[Pod]) -> PerNode:
    taken: PerNode = {}
    for pod in pods:
        if pod.node and not pod.finished:
            add(taken.setdefault(pod.node, {}), pod.demand.requests)
    return taken


@dataclass(slots=True, eq=False)
class NodeCapacity:
    name: str
    rank: int  # its place in the order in which nodes are tried
    node: Node | None = None  # None while only its pods are known
    free: Amounts = field(default_factory=dict)
    tenants: dict[str, Pod] = field(default_factory=dict)


class Capacity:
    def __init__(self, volumes: BoundVolumes | None = None) -> None:
        self.nodes: dict[str, NodeCapacity] = {}
        self.volumes = volumes or BoundVolumes.of((), ())
        self.tenants = Tenants()
        self._by_label: dict[str, dict[str, list[NodeCapacity]]] = {}
        self._leaving: dict[str, Pod] = {}
        self._priorities: Counter[int] = Counter()
        self._eligible: dict[Constraints, list[NodeCapacity]] = {}
        self._unlisted: dict[Demand, tuple[str, ...]] = {}
        self._by_free_accelerators: dict[tuple[str, int], set[str]] = {}
        self._ranks = count()
        self.gains = 0  # counts the changes that may have made room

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
        self._unindex(entry)
        entry.free = {name: parse_milli(amount) for name, amount in node.status.allocatable.items()}
        for pod in entry.tenants.values():
            add(entry.free, pod.demand.requests, -1)
        self._index(entry)
        self._forget_nodes()
        self.gains += 1
        return True

    def remove_node(self, name: str) -> None:
        entry = self._entry(name)
        entry.node = None
        self._forget_nodes()
        self._drop_if_empty(entry)

    def set_pod(self, pod: Pod) -> bool:
        """Returns whether anything that bears on placement changed."""
        if not pod.node or pod.finished:
            return self.remove_pod(pod)
        uid, entry = pod.metadata.uid, self._entry(pod.node)
        before, entry.tenants[uid] = entry.tenants.get(uid), pod
        self.tenants.set(pod, before)
        if pod.metadata.terminating and is_ours(pod):
            # The final delete backdates the deadline, a moment before the pod goes. If that ended
            # the wait, whoever is owed this room would lose it to the next in line.
            self._leaving.setdefault(uid, pod)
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
        self.tenants.remove(before)
        self._book(entry, before, -1)
        self._drop_if_empty(entry)
        self.gains += 1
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

    def eligible(self, constraints: Constraints) -> list[NodeCapacity]:
        found = self._eligible.get(constraints)
        if found is None and (domain := self._domain_of(constraints)) is not None:
            return [each for each in domain if each.node and not objection(each.node, constraints)]
        if found is None:
            if len(self._eligible) >= _MAX_CACHED_CONSTRAINTS:
                self._eligible.clear()
            found = self._eligible[constraints] = [
                entry
                for entry in self.nodes.values()
                if entry.node and objection(entry.node, constraints) is None
            ]
        return found

    def index_by(self, key: str) -> None:
        """Until a node changes, a pod that selects on this label then needs no scan."""
        if key not in self._by_label:
            domains = self._by_label[key] = {}
            for entry in self.nodes.values():
                if entry.node and (value := entry.node.metadata.labels.get(key)) is not None:
                    domains.setdefault(value, []).append(entry)

    def labels_of(self, node: str) -> Mapping[str, str]:
        entry = self.nodes.get(node)
        return entry.node.metadata.labels if entry and entry.node else {}

    def eligible_among(self, names: Iterable[str], constraints: Constraints) -> list[NodeCapacity]:
        entries = (self.nodes[name] for name in names if name in self.nodes)
        return [each for each in entries if each.node and not objection(each.node, constraints)]

    def unlisted(self, demand: Demand) -> tuple[str, ...]:
        """The pod's extended resources that none of the nodes it selects has in `allocatable`.

        A DRA driver or a scheduler extender may provide those, so only the scheduler knows whether
        there are any. Empty if no node may take the pod anyway.
        """
        found = self._unlisted.get(demand := demand.room)
        if found is None:
            if len(self._unlisted) >= _MAX_CACHED_CONSTRAINTS:
                self._unlisted.clear()
            found = self._unlisted[demand] = tuple(
                name
                for name, _ in demand.requests
                if "/" in name
                and not self._is_listed(name, demand.constraints)
                and self.eligible(demand.constraints)
            )
        return found

    def candidates(self, demand: Demand, freed_on: Collection[str]) -> list[NodeCapacity]:
        """The eligible nodes in order, less some that have too few accelerators free.

        On a nearly full cluster that leaves few, and finding them takes no scan.
        """
        scans = self._domain_of(demand.constraints) is None
        for wanted, least in demand.requests:
            if scans and is_accelerator(wanted):
                index = self._by_free_accelerators
                roomy = [
                    index[name, free] for name, free in index if name == wanted and free >= least
                ]
                if sum(map(len, roomy)) <= _FEW * len(self.nodes):
                    found = self.eligible_among(set(freed_on).union(*roomy), demand.constraints)
                    return sorted(found, key=lambda entry: entry.rank)
        return self.eligible(demand.constraints)

    def _domain_of(self, constraints: Constraints) -> list[NodeCapacity] | None:
        indexed = (each for each in constraints.node_selector if each[0] in self._by_label)
        return min((self._by_label[k].get(v, []) for k, v in indexed), key=len, default=None)

    def _forget_nodes(self) -> None:
        self._eligible.clear()
        self._unlisted.clear()
        self._by_label.clear()

    def _is_listed(self, resource: str, constraints: Constraints) -> bool:
        nodes = (entry.node for entry in self.nodes.values() if entry.node)
        return any(
            lists(node, resource) and not why_not_selected(node, constraints) for node in nodes
        )

    def _entry(self, name: str) -> NodeCapacity:
        if name not in self.nodes:
            self.nodes[name] = NodeCapacity(name, next(self._ranks))
        return self.nodes[name]

    def _index(self, entry: NodeCapacity) -> None:
        for key in _free_accelerators(entry):
            self._by_free_accelerators.setdefault(key, set()).add(entry.name)

    def _unindex(self, entry: NodeCapacity) -> None:
        for key in _free_accelerators(entry):
            self._by_free_accelerators[key].remove(entry.name)
            if not self._by_free_accelerators[key]:
                del self._by_free_accelerators[key]

    def _book(self, entry: NodeCapacity, pod: Pod, times: int) -> None:
        self._unindex(entry)
        add(entry.free, pod.demand.requests, -times)
        self._index(entry)
        self._priorities[pod.demand.priority] += times
        if not self._priorities[pod.demand.priority]:
            del self._priorities[pod.demand.priority]

    def _drop_if_empty(self, entry: NodeCapacity) -> None:
        if entry.node is None and not entry.tenants:
            self._unindex(entry)
            del self.nodes[entry.name]


def _free_accelerators(entry: NodeCapacity) -> list[tuple[str, int]]:
    return [(name, free) for name, free in entry.free.items() if free > 0 and is_accelerator(name)]
