"""Whether the nodes have room for a set of pods. `topology.place` adds all that ties pods together.

The check may say yes wrongly, which costs one placement timeout. It never says no wrongly, which
would hold a gang for good. So where first-fit fails it searches, and if that takes too long the
answer is yes. Resources that only the scheduler can count (`Capacity.unlisted`) must be taken out
of the demands first.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from controller.api.core.demand import Demand, is_accelerator
from controller.api.core.pod import Pod
from controller.planning.placement.capacity import Amounts, Capacity, NodeCapacity, PerNode, add

_SEARCH_STEPS = 2000
_MAX_SEARCHED_PODS = 256


def size(demand: Demand) -> tuple[int, int, int]:
    """Orders pods by how hard they are to place."""
    requests = dict(demand.requests)
    accelerators = sum(amount for name, amount in demand.requests if is_accelerator(name))
    return accelerators, requests.get("cpu", 0), requests.get("memory", 0)


def copies(free: Amounts, demand: Demand) -> int:
    """How many such pods the amounts can hold."""
    return max(0, min(free.get(name, 0) // amount for name, amount in demand.requests))


class Surroundings(NamedTuple):
    """What bears on a gang's placement beside amounts and the pods that have nodes."""

    gone: Container[str] = ()  # UIDs of the pods whose room it counts on
    planned: Sequence[tuple[str, Demand]] = ()  # others' pods, with the nodes reserved for them
    anchors: Mapping[str, str] = {}  # by scope: a node that was chosen for one of its other pods
    tried: Collection[str] = ()  # nodes of failed tries, whose domains come last
    skipped: Container[str] = ()  # nodes that it must not use


class FreeCapacity:
    """The room as one gang sees it: less what is reserved, plus what it may count on or preempt."""

    def __init__(
        self,
        capacity: Capacity,
        demands: Iterable[Demand],
        *,
        reserved: PerNode | None = None,
        freed: PerNode | None = None,
        around: Surroundings = Surroundings(),  # noqa: B008
    ) -> None:
        self.capacity, self.around = capacity, around
        self._reserved, self._freed = reserved or {}, freed or {}
        priority = max((each.priority for each in demands if each.preempts), default=None)
        preempts = priority is not None and capacity.has_pods_below(priority)
        self._preempts_below = priority if preempts else None
        self._adjusted: PerNode = {}
        self._offers: dict[Demand, list[NodeCapacity]] = {}

    def stays(self, pod: Pod) -> bool:
        """False for a pod that is leaving, or that the gang may preempt."""
        preempted = self._preempts_below is not None and pod.demand.priority < self._preempts_below
        return not (preempted or pod.metadata.uid in self.around.gone)

    def free(self, entry: NodeCapacity) -> Amounts:
        """The result may be shared, so the caller must not change it."""
        name = entry.name
        if self._preempts_below is None and name not in self._reserved and name not in self._freed:
            return entry.free
        if name not in self._adjusted:
            free = self._adjusted[name] = dict(entry.free)
            add(free, self._freed.get(name, {}).items())
            add(free, self._reserved.get(name, {}).items(), -1)
            if self._preempts_below is not None:
                for pod in entry.tenants.values():
                    if pod.demand.priority < self._preempts_below:
                        add(free, pod.demand.requests)
        return self._adjusted[name]

    def offers(self, demand: Demand) -> Iterator[NodeCapacity]:
        """The nodes with room for one such pod. A scan that ran to its end is not repeated."""
        if demand in self._offers:
            yield from self._offers[demand]
            return
        scarce_first = sorted(demand.requests, key=lambda each: not is_accelerator(each[0]))
        found = []
        if self._preempts_below is None:
            candidates = self.capacity.candidates(demand, self._freed)
        else:
            candidates = self.capacity.eligible(demand.constraints)
        for entry in candidates:
            free = {} if entry.name in self.around.skipped else self.free(entry)
            for name, amount in scarce_first:
                if free.get(name, 0) < amount:
                    break
            else:
                found.append(entry)
                yield entry
        self._offers[demand] = found

    def fit(self, demands: Sequence[Demand], prefer: Iterable[str] = ()) -> list[str] | None:
        """A node for each pod, or None if they don't fit. Names are empty if the search gave up."""
        demands = [each.room for each in demands]
        order = sorted(
            range(len(demands)), key=lambda position: size(demands[position]), reverse=True
        )
        shapes = Counter(demands[position] for position in order)
        placed = self._first_fit(shapes, [x for x in prefer if x not in self.around.skipped])
        if placed is None and len(shapes) > 1:
            placed = self._search(shapes)
        if placed is None:
            return None
        nodes = {demand: iter(names) for demand, names in placed.items()}
        return [next(nodes[demand], "") for demand in demands]

    def _first_fit(
        self, shapes: Counter[Demand], prefer: list[str]
    ) -> dict[Demand, list[str]] | None:
        left: PerNode = {}
        placed: dict[Demand, list[str]] = {}
        for demand, wanted in shapes.items():
            nodes = placed[demand] = []
            for entry in chain(
                self.capacity.eligible_among(prefer, demand.constraints), self.offers(demand)
            ):
                free = left.get(entry.name) or left.setdefault(entry.name, dict(self.free(entry)))
                taken = min(wanted - len(nodes), copies(free, demand))
                add(free, demand.requests, -taken)
                nodes += [entry.name] * taken
                if len(nodes) == wanted:
                    break
            else:
                return None
        return placed

    def _search(self, shapes: Counter[Demand]) -> dict[Demand, list[str]] | None:
        total = shapes.total()
        candidates: dict[Demand, list[str]] = {}
        left: PerNode = {}
        for demand, wanted in shapes.items():
            # N pods use at most N nodes, so N candidates for each kind of pod are enough.
            entries = [entry for _, entry in zip(range(total), self.offers(demand), strict=False)]
            if sum(copies(self.free(entry), demand) for entry in entries) < wanted:
                return None
            candidates[demand] = [entry.name for entry in entries]
            left |= {entry.name: dict(self.free(entry)) for entry in entries}
        needed: Amounts = {}
        for demand, wanted in shapes.items():
            add(needed, demand.requests, wanted)
        for name, amount in needed.items():
            if sum(max(0, free.get(name, 0)) for free in left.values()) < amount:
                return None
        unknown: dict[Demand, list[str]] = {demand: [] for demand in shapes}
        if total > _MAX_SEARCHED_PODS:
            return unknown
        search = _Search(list(shapes.elements()), candidates, left)
        if search.place(0, 0):
            return search.placed
        return unknown if search.steps > _SEARCH_STEPS else None


class _Search:
    """Backtracking over pods, largest first."""

    def __init__(
        self, pods: list[Demand], candidates: dict[Demand, list[str]], left: PerNode
    ) -> None:
        self.pods, self.candidates, self.left = pods, candidates, left
        self.placed: dict[Demand, list[str]] = {demand: [] for demand in candidates}
        self.steps = 0

    def place(self, position: int, first_candidate: int) -> bool:
        if position == len(self.pods):
            return True
        demand = self.pods[position]
        twin_follows = self.pods[position + 1 : position + 2] == [demand]
        nodes = self.candidates[demand]
        for offset in range(first_candidate, len(nodes)):
            self.steps += 1
            if self.steps > _SEARCH_STEPS:
                return False
            free = self.left[nodes[offset]]
            if not copies(free, demand):
                continue
            add(free, demand.requests, -1)
            self.placed[demand].append(nodes[offset])
            # Identical pods take nodes in order, so that no arrangement is tried twice.
            if self.place(position + 1, offset if twin_follows else 0):
                return True
            self.placed[demand].pop()
            add(free, demand.requests)
        return False
