"""What a simulation of an update finds, and the account of room that it keeps meanwhile.

A simulation runs the controller's own planner round after round. Between rounds it carries out the
plan on paper, and takes each unit that was placed to be ready.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import msgspec
from msgspec.structs import replace

from controller.api.core.builtin import Node, PriorityClass
from controller.api.core.demand import Demand, is_accelerator
from controller.api.core.pod import Pod
from controller.kube.objects import ObjectMeta
from controller.planning.placement.capacity import Capacity, lists, without
from controller.planning.placement.fit import FreeCapacity, Surroundings
from controller.planning.placement.levels import Bindings
from controller.planning.placement.shortfall import explain
from controller.planning.placement.topology import place
from controller.planning.placement.volumes import BoundVolumes

# A round looks at every pod, so this many looks keep a simulation to a few seconds.
MAX_POD_ROUNDS = 60_000
MIN_ROUNDS = 8
_SOME_NODE = "(any node)"


@dataclass(frozen=True)
class ClusterState:
    """The cluster as it is now."""

    nodes: Collection[Node]
    pods: Collection[Pod]
    priorities: Mapping[str, PriorityClass]
    bindings: Bindings | None = None  # None if they may not be read
    volumes: BoundVolumes | None = None


class Lowest(msgspec.Struct, frozen=True):
    component: str
    ready: int
    wanted: int


@dataclass
class Simulated:
    steps: list[list[str]] = field(default_factory=list)  # each ends once its new units are ready
    loads: int = 0  # in a row: the rounds in which units are placed, and so load their model
    lowest: list[Lowest] = field(default_factory=list)
    outages: list[str] = field(default_factory=list)  # components left with nothing ready
    extra_accelerators: dict[str, int] = field(default_factory=dict)  # at the peak
    shortfall: str = ""  # why it could not go on
    cut_short: bool = False  # it is too long to simulate to its end


class Ledger:
    """With no capacity, everything fits."""

    def __init__(self, capacity: ClusterState | None) -> None:
        self.priorities = capacity.priorities if capacity else {}
        self.bindings = capacity.bindings if capacity else None
        self._anchors: dict[str, dict[str, str]] = {}  # by scope and pod: the nodes chosen here
        self._room = room_of(capacity) if capacity else None
        self._served_unlisted = _served_unlisted(self._room) if self._room else set()
        self._extra: Counter[str] = Counter()
        self._peak: Counter[str] = Counter()
        self.placements = 0
        self._serial = count()
        self._freed: list[str] = []  # the nodes of the last release, which a successor prefers

    @property
    def extra_accelerators(self) -> dict[str, int]:
        return {name: amount // 1000 for name, amount in sorted(self._peak.items())}

    def new_pod(self, demand: Demand, metadata: ObjectMeta) -> Pod:
        if who := demand.subject:
            keys = {**(who.labels or {}), **metadata.labels}
            metadata = replace(metadata, namespace=who.namespace, labels=keys)
        return Pod(replace(metadata, uid=self.new_name()), demand)

    def new_name(self) -> str:
        return f"simulated-{next(self._serial)}"

    def place(self, groups: Mapping[str, Sequence[Pod]]) -> list[Pod] | str:
        """All the pods, placed and ready, or else why they don't fit together."""
        pods = [pod for group in groups.values() for pod in group]
        demands = [self._countable(pod.demand) for pod in pods]
        nodes = [""] * len(pods)
        if self._room:
            anchors = {name: next(iter(x.values())) for name, x in self._anchors.items() if x}
            space = FreeCapacity(self._room, demands, around=Surroundings(anchors=anchors))
            if found := place(space, demands, self._freed):
                nodes = found.nodes
            else:
                by_group = {
                    name: [self._countable(pod.demand) for pod in group]
                    for name, group in groups.items()
                }
                return explain(space, by_group).message
        placed = [
            as_ready(replace(pod, node=node or _SOME_NODE))
            for pod, node in zip(pods, nodes, strict=True)
        ]
        for pod in placed:
            self._book(pod, 1)
            if self._room:
                self._room.set_pod(pod)
        self._peak |= self._extra
        self.placements += 1
        return placed

    def anchor(self, scope: str, pod: Pod) -> None:
        """New pods of the scope must join this one, which already runs."""
        self._anchors.setdefault(scope, {})[pod.metadata.uid] = pod.node

    def release(self, pods: Iterable[Pod]) -> None:
        self._freed = []
        for pod in pods:
            if pod.node and not pod.finished:
                self._freed.append(pod.node)
                self._book(pod, -1)
                if self._room:
                    self._room.remove_pod(pod)

    def _countable(self, demand: Demand) -> Demand:
        """No scheduler can be asked here, so an unlisted resource fits only if some pod got it."""
        demand = self._room.volumes.applied_to(demand) if self._room else demand
        unlisted = self._room.unlisted(demand) if self._room else ()
        return without(demand, self._served_unlisted.intersection(unlisted))

    def _book(self, pod: Pod, times: int) -> None:
        for scope in pod.demand.scopes:
            own = self._anchors.setdefault(scope.name, {})
            own.pop(pod.metadata.uid, None)
            own |= {pod.metadata.uid: pod.node} if times > 0 else {}
        for name, amount in pod.demand.requests:
            if is_accelerator(name):
                self._extra[name] += amount * times


def as_ready(pod: Pod) -> Pod:
    """Ready since long ago, so that no `minReadySeconds` has to be waited out."""
    return Pod(pod.metadata, pod.demand, pod.node, pod.ip, ready=True, ready_changed_at=1.0)


def rounds_for(pods: int) -> int:
    return max(MIN_ROUNDS, MAX_POD_ROUNDS // max(pods, 30))


def _served_unlisted(room: Capacity) -> set[str]:
    """Resources that pods have on nodes that don't list them, as through DRA or an extender."""
    return {
        name
        for entry in room.nodes.values()
        for name, free in entry.free.items()
        if free < 0 and entry.node and not lists(entry.node, name)
    }


def room_of(capacity: ClusterState) -> Capacity:
    room = Capacity(capacity.volumes)
    for node in capacity.nodes:
        room.set_node(node)
    for pod in capacity.pods:
        if not pod.metadata.terminating:
            room.set_pod(pod)
    return room
