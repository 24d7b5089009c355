"""Places pods that have rules about one another, as kube-scheduler's filters read those rules.

The scheduler binds one pod at a time and retries the rest. So pods fit if there is some order in
which each passes the filters, and the search looks for such an order.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from controller.api.core.demand import Demand, Scope
from controller.api.core.peer_rules import NO_RULES, HostPort, PeerRules, Spread, Term
from controller.planning.placement.capacity import NodeCapacity, PerNode, add
from controller.planning.placement.eligibility import why_not_selected, why_not_tolerated
from controller.planning.placement.fit import FreeCapacity, copies, size

_SEARCH_STEPS = 50_000
_MAX_SEARCHED_PODS = 256
_HOSTNAME = "kubernetes.io/hostname"

Domain = tuple[str, str]  # a node label's key and value


class _Peer(NamedTuple):
    """A pod that has a node, or has one reserved."""

    node: str
    namespace: str
    labels: Mapping[str, str]
    rules: PeerRules
    stays: bool = True
    terminating: bool = False


class _Traits(NamedTuple):
    """All that the rules can tell of one of the gang's pods. Pods with the same are twins."""

    rules: PeerRules
    selected_by: frozenset[Term]  # of the gang's own terms
    barred: frozenset[Domain]  # by others' anti-affinity


class Peers:
    """The rules that bear on one gang, and the pods that they are about."""

    def __init__(self, view: FreeCapacity, demands: Sequence[Demand]) -> None:
        self._view = view
        self._planned = [
            _Peer(node, who.namespace, who.labels, each.rules.of_pod(who.namespace, who.labels))
            for node, each in view.around.planned
            if (who := each.subject) and who.labels is not None
        ]
        self.waves = [0] * len(demands)  # of the last fit: the order that its rules need
        self._selected: dict[Term, list[_Peer]] = {}
        known = [
            (who.namespace, who.labels) if (who := x.subject) and who.labels is not None else None
            for x in demands
        ]
        rules = [
            _decidable(each.rules.of_pod(*who)) if who and any(each.rules) else NO_RULES
            for each, who in zip(demands, known, strict=True)
        ]
        # Otherwise a rule may forbid the very nodes that the search finds.
        self.certain = all(x.decidable for each in {d.rules for d in demands} for x in _terms(each))
        terms = {term for each in set(rules) for term in _terms(each)}
        self.traits = [
            _Traits(
                own,
                frozenset(term for term in terms if who and term.selects(*who)),
                frozenset(self._barred(*who)) if who else frozenset(),
            )
            for own, who in zip(rules, known, strict=True)
        ]

    @property
    def matter(self) -> bool:
        return any(any(each.rules) or each.barred for each in self.traits)

    def implied_scopes(self) -> Iterator[tuple[Scope, list[int]]]:
        """Pods whose affinity only one another can meet must all be in one domain."""
        if any(spread.honors_affinity for each in self.traits for spread in each.rules.spread):
            return  # a domain in its node selector would change what the constraint counts
        for terms in dict.fromkeys(each.rules.affinity for each in self.traits):
            if not terms or self.attracting(terms):
                continue
            having = {at for at, each in enumerate(self.traits) if each.rules.affinity == terms}
            meeting = {at for at, x in enumerate(self.traits) if x.selected_by.issuperset(terms)}
            if meeting and (len(meeting) == 1 or meeting <= having):
                keys = tuple(dict.fromkeys(each.key for each in terms))
                noun = "node" if keys[0] == _HOSTNAME else keys[0].rpartition("/")[2]
                yield Scope("", (keys,), noun), sorted(having | meeting)

    def fit(self, demands: Sequence[Demand], prefer: Sequence[str]) -> list[str] | None:
        """As `FreeCapacity.fit`, for the gang's demands or narrower ones."""
        nodes = self._view.fit(demands, prefer)
        if nodes is None or not self.matter:
            return nodes
        if len(demands) > _MAX_SEARCHED_PODS:
            return [""] * len(demands)
        search = _Search(self, self._view, demands, prefer)
        nodes = search.run()
        self.waves = search.waves()
        return nodes

    def selected_by(self, term: Term) -> list[_Peer]:
        if term not in self._selected:
            view = self._view
            self._selected[term] = [
                _Peer(x.node, m.namespace, m.labels, x.demand.rules, view.stays(x), m.terminating)
                for x in view.capacity.tenants.selected_by(term)
                if (m := x.metadata).uid not in view.around.gone
            ] + [each for each in self._planned if term.selects(each.namespace, each.labels)]
        return self._selected[term]

    def attracting(self, terms: Sequence[Term]) -> set[Domain]:
        """The scheduler counts only pods that match every one of a pod's affinity terms."""
        peers = self.selected_by(terms[0])
        matching = (x for x in peers if all(t.selects(x.namespace, x.labels) for t in terms))
        return {domain for x in matching for t in terms for domain in self.domain(x.node, t.key)}

    def ports_on(self, entry: NodeCapacity) -> Iterator[HostPort]:
        for pod in entry.tenants.values():
            yield from pod.demand.rules.ports if self._view.stays(pod) else ()
        yield from (port for x in self._planned if x.node == entry.name for port in x.rules.ports)

    def domain(self, node: str, key: str) -> list[Domain]:
        """Empty if the node lacks the label."""
        value = self._view.capacity.labels_of(node).get(key)
        return [] if value is None else [(key, value)]

    def _barred(self, namespace: str, labels: Mapping[str, str]) -> Iterator[Domain]:
        for term, pods in self._view.capacity.tenants.repelling(namespace):
            for pod in pods if term.selects(namespace, labels) else ():
                yield from self.domain(pod.node, term.key) if self._view.stays(pod) else ()
        for peer in self._planned:
            for term in peer.rules.anti_affinity:
                yield from (
                    self.domain(peer.node, term.key) if term.selects(namespace, labels) else ()
                )


@dataclass(slots=True, eq=False)
class _Twins:
    room: Demand
    traits: _Traits
    waiting: list[int] = field(default_factory=list)  # positions in the gang
    candidates: list[NodeCapacity] = field(default_factory=list)
    attracting: set[Domain] = field(default_factory=set)
    counts: list[Counter[str]] = field(default_factory=list)  # for each spread, by domain
    counted: list[set[str]] = field(default_factory=list)  # and the nodes that make those up


class _Placed(NamedTuple):
    twins: _Twins
    node: str
    position: int


class _Search:
    def __init__(
        self, peers: Peers, view: FreeCapacity, demands: Sequence[Demand], prefer: Sequence[str]
    ) -> None:
        self._peers, self._view = peers, view
        self._nodes = [""] * len(demands)
        self._placed: list[_Placed] = []
        self._left: PerNode = {}
        self._dead_ends: set[tuple[tuple[int, str], ...]] = set()
        self._steps = 0
        kinds: dict[tuple[Demand, _Traits], _Twins] = {}
        for position, (demand, traits) in enumerate(zip(demands, peers.traits, strict=True)):
            twins = kinds.setdefault((demand.room, traits), _Twins(demand.room, traits))
            twins.waiting.append(position)
        self._kinds = sorted(kinds.values(), key=lambda each: size(each.room), reverse=True)
        self._order_matters = any(x.rules.affinity or x.rules.spread for x in peers.traits)
        for each in self._kinds:
            self._prepare(each, set(prefer))

    def run(self) -> list[str] | None:
        if any(len(each.waiting) > self._most(each) for each in self._kinds):
            return None
        if self._extend():
            return self._nodes
        return [""] * len(self._nodes) if self._steps > _SEARCH_STEPS else None

    def waves(self) -> list[int]:
        """An unlike pod that is bound too soon can break an affinity or a spread for good."""
        waves = [0] * len(self._nodes)
        if self._order_matters:
            for wave, (_, run) in enumerate(groupby(self._placed, lambda each: each.twins)):
                for each in run:
                    waves[each.position] = wave
        return waves

    def _prepare(self, twins: _Twins, prefer: set[str]) -> None:
        """Works out all that doesn't depend on where the gang's other pods go."""
        peers, rules = self._peers, twins.traits.rules
        barred = twins.traits.barred | {
            domain
            for term in rules.anti_affinity
            for peer in peers.selected_by(term)
            if peer.stays
            for domain in peers.domain(peer.node, term.key)
        }
        keys = {each.key for each in (*rules.affinity, *(each.term for each in rules.spread))}
        for entry in self._view.offers(twins.room):
            labels = self._view.capacity.labels_of(entry.name)
            taken = rules.ports and _clash(rules.ports, list(peers.ports_on(entry)))
            if keys <= labels.keys() and barred.isdisjoint(labels.items()) and not taken:
                twins.candidates.append(entry)
        twins.candidates.sort(key=lambda entry: entry.name not in prefer)
        twins.attracting = peers.attracting(rules.affinity) if rules.affinity else set()
        for spread in rules.spread:
            values = self._domains_of(spread, twins)
            counts = Counter(dict.fromkeys(values.values(), 0))
            for peer in peers.selected_by(spread.term) if spread.term.selector else ():
                if peer.node in values and peer.stays and not peer.terminating:
                    counts[values[peer.node]] += 1
            twins.counts.append(counts)
            twins.counted.append(set(values))

    def _domains_of(self, spread: Spread, twins: _Twins) -> dict[str, str]:
        """By node, for the nodes whose pods the constraint counts."""
        keys, wanted = {x.term.key for x in twins.traits.rules.spread}, twins.room.constraints
        nodes = (entry.node for entry in self._view.capacity.nodes.values() if entry.node)
        return {
            node.metadata.name: node.metadata.labels[spread.term.key]
            for node in nodes
            if keys <= node.metadata.labels.keys()
            and not (spread.honors_affinity and why_not_selected(node, wanted))
            and not (spread.honors_taints and why_not_tolerated(node, wanted))
        }

    def _most(self, twins: _Twins) -> int:
        """A bound that spares the search the commonest case: more pods than nodes or zones."""
        traits, labels_of = twins.traits, self._view.capacity.labels_of
        each = (copies(self._view.free(entry), twins.room) for entry in twins.candidates)
        most = len(twins.candidates) if traits.rules.ports else sum(each)
        for term in traits.selected_by.intersection(traits.rules.anti_affinity):
            values = {labels_of(entry.name).get(term.key) for entry in twins.candidates}
            most = most if None in values else min(most, len(values))
        return most

    def _extend(self) -> bool:
        remaining = [each for each in self._kinds if each.waiting]
        state = tuple(sorted((id(twins), node) for twins, node, _ in self._placed))
        if not remaining or state in self._dead_ends:
            return not remaining
        for twins in remaining if self._order_matters else remaining[:1]:
            for entry in twins.candidates:
                self._steps += 1
                if self._steps > _SEARCH_STEPS:
                    return False
                free = self._left.setdefault(entry.name, dict(self._view.free(entry)))
                if copies(free, twins.room) and self._allows(twins, entry.name):
                    self._nodes[position := twins.waiting.pop()] = entry.name
                    self._placed.append(_Placed(twins, entry.name, position))
                    add(free, twins.room.requests, -1)
                    if self._extend():
                        return True
                    add(free, twins.room.requests)
                    self._placed.pop()
                    twins.waiting.append(position)
        self._dead_ends.add(state)
        return False

    def _allows(self, twins: _Twins, node: str) -> bool:
        own = twins.traits
        for other, there, _ in self._placed:
            theirs = other.traits
            terms = [
                *theirs.selected_by.intersection(own.rules.anti_affinity),
                *own.selected_by.intersection(theirs.rules.anti_affinity),
            ]
            if any(self._together(node, there, term.key) for term in terms):
                return False
            if node == there and _clash(own.rules.ports, theirs.rules.ports):
                return False
        return self._is_attracted(twins, node) and self._is_spread(twins, node)

    def _together(self, node: str, other: str, key: str) -> bool:
        domain = self._peers.domain(node, key)
        return bool(domain) and domain == self._peers.domain(other, key)

    def _is_attracted(self, twins: _Twins, node: str) -> bool:
        terms, domain = twins.traits.rules.affinity, self._peers.domain
        if not terms:
            return True
        near = (there for x, there, _ in self._placed if x.traits.selected_by.issuperset(terms))
        found = twins.attracting.union(*(domain(there, t.key) for there in near for t in terms))
        if not found:  # the first of pods that want one another may go anywhere
            return twins.traits.selected_by.issuperset(terms)
        return all(found.issuperset(domain(node, term.key)) for term in terms)

    def _is_spread(self, twins: _Twins, node: str) -> bool:
        labels_of = self._view.capacity.labels_of
        spreads = zip(twins.traits.rules.spread, twins.counts, twins.counted, strict=True)
        for spread, before, counted in spreads:
            term, counts = spread.term, before.copy()
            for other, there, _ in self._placed if term.selector else ():
                if there in counted and term in other.traits.selected_by:
                    counts[labels_of(there)[term.key]] += 1
            least = min(counts.values()) if len(counts) >= spread.min_domains else 0
            here = counts[labels_of(node)[term.key]] + (term in twins.traits.selected_by)
            if here - least > spread.max_skew:
                return False
        return True


def _terms(rules: PeerRules) -> Iterator[Term]:
    yield from (*rules.affinity, *rules.anti_affinity, *(each.term for each in rules.spread))


def _decidable(rules: PeerRules) -> PeerRules:
    """Affinity that depends on namespaces' labels is taken to be met."""
    return rules if all(x.decidable for x in rules.affinity) else rules._replace(affinity=())


def _clash(ports: Sequence[HostPort], others: Sequence[HostPort]) -> bool:
    return any(port.conflicts(other) for port in ports for other in others)
