"""Chooses a domain for each scope of a gang, and then a node for each pod.

A domain is chosen by adding its labels to the node selectors of the scope's pods, so the rest of
the fit knows nothing of topology. Outer scopes choose first, and try again if an inner one fails.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from controller.api.core.demand import Demand, Scope, is_accelerator
from controller.planning.placement.capacity import Amounts, add
from controller.planning.placement.claims import Pin, Selector
from controller.planning.placement.fit import FreeCapacity
from controller.planning.placement.peers import Peers

# Beyond this the answer is no. A yes would need domains to pin the pods to.
_MOST_RETRIES = 500


class Placement(NamedTuple):
    nodes: list[str]  # empty names if the search gave up
    pins: list[Pin]  # empty if the scheduler needs no help


class Pack(NamedTuple):
    scope: Scope
    members: list[int]  # positions in the gang


class Offer(NamedTuple):
    """A domain, and how much it has free of the resource that the pods need most."""

    selector: Selector
    free: int
    nodes: frozenset[str]


def place(
    view: FreeCapacity, demands: Sequence[Demand], prefer: Iterable[str] = ()
) -> Placement | None:
    """None if they don't fit."""
    return Packer(view, demands, prefer).place()


def needs_pins(demands: Iterable[Demand]) -> bool:
    """Whether the scheduler, left alone, could break a required constraint."""
    return any(scope.required for each in demands for scope in each.scopes)


def anchored_domain(keys: Sequence[str], anchors: Iterable[Mapping[str, str]]) -> Selector | None:
    """Where most of the nodes with these labels are. None if no node says."""
    labelled = (each for each in anchors if all(key in each for key in keys))
    found = Counter(tuple((key, each[key]) for key in keys) for each in labelled)
    return found.most_common(1)[0][0] if found else None


def main_resource(demands: Iterable[Demand]) -> tuple[str, int]:
    """The accelerator that they ask for, or else CPU, and their total of it."""
    needed: Amounts = {}
    for each in demands:
        add(needed, each.requests)
    name = min(needed, key=lambda each: (not is_accelerator(each), each != "cpu", each))
    return name, needed[name]


def within(demand: Demand, selector: Selector) -> Demand:
    both = tuple(sorted({*demand.constraints.node_selector, *selector}))
    return demand._replace(constraints=demand.constraints._replace(node_selector=both))


class Packer:
    def __init__(
        self, view: FreeCapacity, demands: Sequence[Demand], prefer: Iterable[str]
    ) -> None:
        self._view, self._demands, self._prefer = view, demands, list(prefer)
        self.peers = Peers(view, demands)
        packs: dict[str, Pack] = {}
        for position, demand in enumerate(demands):
            for scope in demand.scopes:
                packs.setdefault(scope.name, Pack(scope, [])).members.append(position)
        self.packs = [*packs.values(), *(Pack(*each) for each in self.peers.implied_scopes())]
        self._offers: dict[object, list[Offer]] = {}
        self._retries = 0

    def place(self) -> Placement | None:
        found = self._choose(self._demands, 0, {})
        if found is None:
            return None
        narrowed, nodes = found
        if not (self.packs or (self.peers.matter and len(nodes) > 1)):
            return Placement(nodes, [])
        # Within a domain the scheduler can't go wrong with pods that are all alike.
        exact = self.peers.matter or len({each.room for each in self._demands}) > 1
        exact &= len(nodes) > 1 and self.peers.certain
        exact &= not any(each.has_devices for each in narrowed)
        pins = [
            Pin(
                tuple(
                    x
                    for x in new.constraints.node_selector
                    if x not in old.constraints.node_selector
                ),
                # A pin would leave such a pod one domain to spread over, and so nothing to obey.
                node if exact and not any(x.honors_affinity for x in old.rules.spread) else "",
                wave,
            )
            for old, new, node, wave in zip(
                self._demands, narrowed, nodes, self.peers.waves, strict=True
            )
        ]
        return Placement(nodes, pins)

    def anchor(self, scope: Scope, keys: Sequence[str]) -> Selector | None:
        view = self._view
        nodes = scope.anchors or (view.around.anchors.get(scope.name, ""),)
        return anchored_domain(keys, map(view.capacity.labels_of, nodes))

    def offers(self, keys: Sequence[str], demands: Sequence[Demand]) -> list[Offer]:
        """The domains that have a node for these pods, best first."""
        view, (resource, _) = self._view, main_resource(demands)
        pools = tuple({each.constraints: None for each in demands})
        if (keys, pools, resource) in self._offers:
            return self._offers[keys, pools, resource]
        domains: dict[tuple[str | None, ...], dict[str, int]] = {}
        for entry in (each for pool in pools for each in view.capacity.eligible(pool)):
            assert entry.node is not None
            values = tuple(map(entry.node.metadata.labels.get, keys))
            domains.setdefault(values, {})[entry.name] = max(0, view.free(entry).get(resource, 0))
        for key in keys:
            view.capacity.index_by(key)
        found = self._offers[keys, pools, resource] = [
            Offer(
                tuple(zip(keys, map(str, values), strict=True)), sum(own.values()), frozenset(own)
            )
            for values, own in domains.items()
            if None not in values
        ]
        # The tightest fit leaves whole domains to larger gangs.
        found.sort(
            key=lambda each: (
                not each.nodes.isdisjoint(view.around.tried),
                each.nodes.isdisjoint(self._prefer),
                each.free,
                each.selector,
            )
        )
        return found

    def _choose(
        self, demands: Sequence[Demand], depth: int, taken: Mapping[object, int]
    ) -> tuple[Sequence[Demand], list[str]] | None:
        """`taken` has, for each shape of pack, the turn of the domain that the last one took."""
        if depth == len(self.packs):
            nodes = self.peers.fit(demands, self._prefer)
            return None if nodes is None else (demands, nodes)
        scope, members = self.packs[depth]
        own = [demands[position] for position in members]
        # Twins take domains in order, so that no arrangement is tried twice.
        shape = scope[1:], tuple((demands[x].room, self.peers.traits[x]) for x in members)
        free_twin = not (scope.anchors or scope.name in self._view.around.anchors or scope.later)
        first = taken.get(shape, 0) if free_twin else 0
        for turn, selector in enumerate(self._domains(scope, own)):
            narrowed = list(demands)
            for position in members:
                narrowed[position] = within(demands[position], selector)
            if turn < first or self._view.fit(narrowed, self._prefer) is None:
                continue
            more: dict[object, int] = {shape: turn} if free_twin else {}
            if found := self._choose(narrowed, depth + 1, {**taken, **more}):
                return found
            self._retries += depth + 1 < len(self.packs)
            if self._retries > _MOST_RETRIES:
                break
        return None

    def _domains(self, scope: Scope, own: Sequence[Demand]) -> Iterator[Selector]:
        """Those that could hold the pack by itself, in the order in which to try them."""
        outer = own[0].constraints.node_selector
        shared = tuple(x for x in outer if all(x in d.constraints.node_selector for d in own))
        for keys in scope.levels:
            if not keys:
                yield ()
            elif anchor := self.anchor(scope, keys):
                yield anchor
            else:
                seen = set()
                for later in (*scope.later, ()):
                    demands = [*own, *(within(each, shared) for each in later)]
                    for selector in self._holding(keys, demands):
                        if selector not in seen:
                            seen.add(selector)
                            yield selector

    def _holding(self, keys: Sequence[str], demands: Sequence[Demand]) -> Iterator[Selector]:
        _, needed = main_resource(demands)
        shapes = Counter(each.room for each in demands)
        for offer in self.offers(keys, demands):
            if offer.free >= needed:
                narrowed = [x for d, n in shapes.items() for x in [within(d, offer.selector)] * n]
                if self._view.fit(narrowed) is not None:
                    yield offer.selector
