"""The cluster's one queue for room: who is let through, who waits, and what is reserved for whom.

It holds only what sets and KFServices submit, so it is rebuilt after a restart. Nobody is let
through until all have been heard, or a waiting gang could take a replacement's room.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto

from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.api.times import to_seconds
from controller.planning.diagnosis import UNSCHEDULABLE, Cause, Queued
from controller.planning.placement.capacity import (
    Capacity,
    PerNode,
    add,
    add_all,
    taken_by,
    without,
)
from controller.planning.placement.claims import (
    UNJUDGED,
    Claim,
    Holding,
    Needs,
    Owner,
    Purpose,
    Verdict,
)
from controller.planning.placement.fit import FreeCapacity, Surroundings
from controller.planning.placement.shortfall import explain, left_to_scheduler
from controller.planning.placement.topology import needs_pins, place

_BEHIND_TERMINATING = Cause(UNSCHEDULABLE, "waits for terminating pods to free its room", True)
_BEHIND_SPARE = Cause(UNSCHEDULABLE, "waits for warm replicas to give up their room", True)
_ELASTIC_HINT = "held until it fits; with a node autoscaler, use --capacity=elastic"
_PINNED_HINT = "held until it fits"  # a node autoscaler can't be told which domain to grow


class _Rank(IntEnum):
    """How an update that holds room stands to one that waits for it."""

    EARLIER = auto()
    LATER = auto()
    STOPPED = auto()


@dataclass(slots=True, eq=False)
class Entry:
    owner: Owner
    claim: Claim
    verdict: Verdict = UNJUDGED
    reservation: PerNode = field(default_factory=dict)
    wants: frozenset[str] = frozenset()  # nodes from which spare pods have to go for it
    # Each pod with its reserved node, if they have rules or scopes that bear on others.
    planned: Sequence[tuple[str, Demand]] = ()

    @property
    def order(self) -> tuple[bool, bool, int, float, Owner, str]:
        claim = self.claim
        behind = claim.purpose is not Purpose.REPLACEMENT
        return not claim.released, behind, -claim.priority, claim.since, self.owner, claim.name


class Queue:
    def __init__(self, capacity: Capacity, *, elastic: bool = False) -> None:
        self.capacity = capacity
        self._elastic = elastic
        self._entries: dict[Owner, dict[str, Entry]] = {}
        self._needs: dict[Owner, Needs] = {}
        self._spare: dict[Owner, Sequence[Pod]] = {}
        self._by_heir: dict[Owner, Entry] = {}
        self._unsettled: set[Entry] = set()  # those whose verdict may change when room does
        self._reserved: PerNode = {}
        self._planning: set[Entry] = set()
        self._unheard: set[Owner] = set()
        self._changes = 0
        self._reviewed = 0
        self._lapses_at: float | None = None

    @property
    def needs_review(self) -> bool:
        return bool(self._unsettled) and self._changes != self._reviewed and not self._unheard

    def wait_for(self, owners: Iterable[Owner]) -> None:
        self._unheard.update(owners)

    def heard(self, owner: Owner) -> None:
        self._unheard.discard(owner)

    def capacity_changed(self) -> None:
        self._changes += 1

    def verdicts(self, owner: Owner) -> dict[str, Verdict]:
        return {name: entry.verdict for name, entry in self._entries.get(owner, {}).items()}

    def behind_own_set(self, owner: Owner) -> set[str]:
        """The set's components that wait for room which another of them holds."""
        entries = self._entries.get(owner, {}).values()
        return {entry.claim.component for entry in entries if entry.verdict.ahead == owner}

    def waiting(self) -> list[Entry]:
        return [entry for entry in self._unsettled if not entry.verdict.admitted]

    def wanted_nodes(self) -> set[str]:
        return {node for entry in self._unsettled for node in entry.wants}

    def asked_to_yield(self) -> list[Owner]:
        """Those with spare pods whose room is wanted."""
        nodes = self.wanted_nodes() if self._spare else set()
        return [x for x, pods in self._spare.items() if any(pod.node in nodes for pod in pods)]

    def next_lapse(self, now: float) -> float | None:
        """When a terminating pod that someone may be counting on overstays its grace period."""
        leaving = self.capacity.leaving(now) if self._unsettled else []
        ends = (to_seconds(pod.metadata.deletion_timestamp) for pod in leaving)
        self._lapses_at = min(ends, default=None)
        return self._lapses_at

    def lapsed(self, now: float) -> bool:
        return self._lapses_at is not None and now >= self._lapses_at

    def would_fit(self, demands: Sequence[Demand], more: PerNode, now: float) -> list[str] | None:
        """Where they would go once terminating pods have, given `more` room. It reserves none."""
        leaving = list(self._leaving(now))
        freed, demands = taken_by(leaving), self._countable(demands)
        add_all(freed, more)
        around = Surroundings({pod.metadata.uid for pod in leaving})
        return _nodes(FreeCapacity(self.capacity, demands, freed=freed, around=around), demands)

    def submit(self, owner: Owner, needs: Needs, now: float) -> dict[str, Verdict]:
        """Replaces the owner's needs. A new claim is judged at once, unless others are ahead."""
        self.heard(owner)
        before = self._needs.pop(owner, Needs())
        if any(needs):
            self._needs[owner] = needs
        self._spare.pop(owner, None)
        if needs.spare:
            self._spare[owner] = needs.spare
        if _footprint(before) != _footprint(needs):
            self.capacity_changed()
        changed = self._replace_entries(owner, needs.claims)
        for entry in sorted(changed, key=lambda each: each.order):
            if self._may_judge_now(entry):
                self._judge(entry, now)
            else:
                self._unsettled.add(entry)
                self.capacity_changed()
        return self.verdicts(owner)

    def review(self, now: float) -> Iterator[Owner | None]:
        """Judges the waiting claims again, in order, one for each step of the iterator.

        A step yields the claim's owner if its verdict changed. Owners may submit between steps.
        """
        changes = self._changes
        entries = sorted(self._unsettled, key=lambda each: each.order)
        for entry in entries:
            if not entry.verdict.admitted and entry.claim.purpose is not Purpose.REPLACEMENT:
                self._reserve(entry, {})
        gains = self.capacity.gains
        for position, entry in enumerate(entries):
            before = entry.verdict
            if entry in self._unsettled:
                self._judge(entry, now)
            if entry.verdict.admitted and not before.admitted and gains != self.capacity.gains:
                gains = self.capacity.gains
                yield from self._offer_to_earlier(entries[:position], entry, now)
            yield entry.owner if entry.verdict != before else None
        self._reviewed = changes

    def _offer_to_earlier(self, earlier: list[Entry], entry: Entry, now: float) -> list[Owner]:
        """Room that appears in mid-review is first for the claims that have been passed over."""
        self._reserve(entry, {})
        passed_over = {e: e.verdict for e in earlier if e in self._unsettled}
        for each in (*passed_over, entry):
            self._judge(each, now)
        return [each.owner for each, before in passed_over.items() if each.verdict != before]

    def _replace_entries(self, owner: Owner, claims: Sequence[Claim]) -> list[Entry]:
        gone = self._entries.pop(owner, {})
        for entry in gone.values():
            if entry.claim.heir:
                self._by_heir.pop(entry.claim.heir, None)
        entries: dict[str, Entry] = {}
        changed = []
        for claim in claims:
            entry = gone.pop(claim.name) if claim.name in gone else Entry(owner, claim)
            entries[claim.name] = entry
            if entry.verdict is UNJUDGED or _substance(entry.claim) != _substance(claim):
                if entry not in self._unsettled or entry.claim != claim:
                    changed.append(entry)
                if entry.reservation:
                    self.capacity_changed()
            entry.claim = claim
            if claim.heir:
                self._by_heir[claim.heir] = entry
        for entry in gone.values():
            self._reserve(entry, {})
            self._unsettled.discard(entry)
            self.capacity_changed()
        if entries:
            self._entries[owner] = entries
        return changed

    def _may_judge_now(self, entry: Entry) -> bool:
        claim = entry.claim
        if claim.released or entry.verdict.admitted:
            return True
        return not self._unheard and (claim.purpose is Purpose.REPLACEMENT or not self.needs_review)

    def _judge(self, entry: Entry, now: float) -> None:
        claim = entry.claim
        demands = self._countable(demand for _, demand in claim.pods)
        freeing = self._needs[entry.owner].freeing
        prefer = [*claim.awaits, *entry.reservation, *(pod.node for pod in freeing if pod.node)]
        self._reserve(entry, {})
        entry.wants = frozenset()
        shared = self._shared_with(entry)
        found = None
        for skipped in dict.fromkeys([claim.tried, ()]):  # elsewhere first, after a failed try
            view = self._view(entry, demands, shared, skipped=skipped)
            if found := place(view, demands, [*prefer, *shared]):
                break
        if found and claim.awaits and self._gains_by_waiting(entry, demands, found.nodes, now):
            found = None
        if found:
            doubt = left_to_scheduler(self.capacity, [demand for _, demand in claim.pods])
            reservation = _spread(demands, found.nodes)
            verdict = Verdict(True, doubt, nodes=tuple(found.nodes), pins=tuple(found.pins))
        else:
            reservation, verdict = self._judge_without_room(entry, demands, prefer, now)
            if needs_pins(demands):  # there is no domain to pin it to yet
                verdict = verdict._replace(admitted=False)
        if claim.rollback:
            _widen(reservation, self._rollback_room(entry, [*reservation, *prefer], now))
        self._reserve(entry, reservation)
        if found and any(any(each.rules) or each.scopes for each in demands):
            entry.planned = list(zip(found.nodes, demands, strict=True))
            self._planning.add(entry)
        entry.verdict = verdict
        if verdict.cause is None:
            self._unsettled.discard(entry)
        else:
            self._unsettled.add(entry)

    def _gains_by_waiting(
        self, entry: Entry, demands: list[Demand], nodes: Sequence[str], now: float
    ) -> bool:
        """Whether more of its pods would get the nodes that it awaits, once pods have left them."""
        claim = entry.claim
        leaving = [pod for pod in self._leaving(now) if pod.node in claim.awaits]
        if claim.released or not leaving:
            return False
        view = self._view(entry, demands, taken_by(leaving), leaving)
        later = _nodes(view, demands, claim.awaits) or ()
        return sum(x in claim.awaits for x in later) > sum(x in claim.awaits for x in nodes)

    def _view(
        self,
        entry: Entry,
        demands: Sequence[Demand],
        freed: PerNode,
        gone: Iterable[Pod] = (),
        skipped: Container[str] = (),
    ) -> FreeCapacity:
        """`freed` includes the room of the pods that are `gone`."""
        planned = [each for other in self._planning for each in other.planned if each[0]]
        around = Surroundings(
            {pod.metadata.uid for pod in gone},
            planned,
            {scope.name: node for node, each in planned for scope in each.scopes},
            entry.claim.tried,
            skipped,
        )
        reserved = self._reserved
        return FreeCapacity(self.capacity, demands, reserved=reserved, freed=freed, around=around)

    def _countable(self, demands: Iterable[Demand]) -> list[Demand]:
        """Without the resources that no node lists, which would otherwise hold a gang for good.

        Under a node autoscaler they count as lacking, as in a pool that is scaled to zero. Gangs
        without room are let through there, one at a time.
        """
        demands = map(self.capacity.volumes.applied_to, demands)
        if self._elastic:
            return list(demands)
        return [without(each, self.capacity.unlisted(each)) for each in demands]

    def _judge_without_room(
        self, entry: Entry, demands: list[Demand], prefer: list[str], now: float
    ) -> tuple[PerNode, Verdict]:
        claim = entry.claim
        freed = taken_by(leaving := list(self._leaving(now)))
        add_all(freed, self._shared_with(entry))
        view = self._view(entry, demands, freed, leaving)
        ordinary_pod = claim.single and claim.purpose is Purpose.GROWTH
        if freed and (nodes := _nodes(view, demands, prefer)) is not None:
            admitted = claim.released or ordinary_pod
            return _spread(demands, nodes), Verdict(admitted, _BEHIND_TERMINATING, Queued.EXCUSED)
        if self._spare and (nodes := self._fit_without_spare(entry, demands, prefer, freed)):
            admitted = claim.released or ordinary_pod
            return _spread(demands, nodes), Verdict(admitted, _BEHIND_SPARE, Queued.EXCUSED)
        groups: dict[str, list[Demand]] = {}
        for (group, _), demand in zip(claim.pods, demands, strict=True):
            groups.setdefault(group, []).append(demand)
        cause = explain(view, groups)
        if claim.released:
            return {}, Verdict(True, cause)
        unreserved = FreeCapacity(self.capacity, demands, freed=freed, around=view.around)
        if (ordinary_pod or self._elastic) and _nodes(unreserved, demands):
            message = f"{cause.message}; the rest is reserved for others"
            return {}, Verdict(False, cause._replace(message=message))
        overflows = self._elastic and (claim.single or self._may_overflow(entry))
        if ordinary_pod or (overflows and not needs_pins(demands)):
            return {}, Verdict(True, cause)
        return self._held(entry, demands, cause, freed, leaving)

    def _fit_without_spare(
        self, entry: Entry, demands: list[Demand], prefer: list[str], freed: PerNode
    ) -> list[str] | None:
        """Notes in the entry the nodes on which its pods fit only that way."""
        more = taken_by(spare := [pod for own in self._spare.values() for pod in own])
        add_all(more, freed)
        nodes = _nodes(self._view(entry, demands, more, spare), demands, [*prefer, *freed])
        without = FreeCapacity(self.capacity, demands, reserved=self._reserved, freed=freed)
        entry.wants = frozenset(
            node
            for node, amounts in _spread(demands, nodes or ()).items()
            if any(
                n > without.free(self.capacity.nodes[node]).get(x, 0) for x, n in amounts.items()
            )
        )
        return nodes

    def _may_overflow(self, entry: Entry) -> bool:
        """A node autoscaler sees only ungated pods, so one gang at a time goes without room."""
        return not any(
            other is not entry and other.verdict.admitted and not other.claim.single
            for other in self._unsettled
        )

    def _held(
        self, entry: Entry, demands: list[Demand], cause: Cause, freed: PerNode, leaving: list[Pod]
    ) -> tuple[PerNode, Verdict]:
        """The claim doesn't fit. If it would once other updates end, it queues behind them."""
        claim, holdings = entry.claim, self._needs[entry.owner].holdings
        own = next((each for each in holdings if each.component == claim.component), None)
        # A component's own surge units can take turns in the same room.
        coming = self._reserved_by(entry.owner, claim.component, admitted_only=False)
        add_all(freed, coming)
        for rank, holders in self._holders(entry, own) if own else ():
            for holder, room in holders.items():
                add_all(coming, room)
                add_all(freed, room)
                held = (pod for each in self._needs[holder].holdings for pod in each.pods)
                leaving = [*leaving, *(pod for pod in held if pod.node in room)]
            if nodes := _nodes(self._view(entry, demands, freed, leaving), demands, coming):
                ahead = min(
                    holders, key=lambda each: (holders[each].keys().isdisjoint(nodes), each)
                )
                # It may need more than the update ahead will free. That is reserved now, or
                # smaller surges that come later would keep taking it.
                reserves = rank is _Rank.EARLIER and own is not None and not own.stopped
                rest = _beyond(_spread(demands, nodes), coming) if reserves else {}
                return rest, _behind(ahead, cause, stopped=rank is _Rank.STOPPED)
        hint = "another gang is waiting for new nodes" if self._elastic else _ELASTIC_HINT
        hint = _PINNED_HINT if needs_pins(demands) else hint
        return {}, Verdict(False, cause._replace(message=f"{cause.message}; {hint}"))

    def _holders(self, entry: Entry, own: Holding) -> list[tuple[_Rank, dict[Owner, PerNode]]]:
        """The surge room that the claim may wait for.

        If two updates each waited for the other's room, both clocks would stand still for good. So
        an update that holds room waits only for earlier or stopped ones. One that holds nothing
        may wait for any.
        """
        claim = entry.claim
        empty_handed = not own.pods and (claim.purpose is Purpose.SURGE or claim.heir is not None)
        found: dict[_Rank, dict[Owner, PerNode]] = {}
        for owner, needs in self._needs.items():
            for holding in needs.holdings:
                if holding is own or not (
                    holding.stopped or holding.since < claim.since or empty_handed
                ):
                    continue
                later = holding.since > claim.since
                rank = _Rank.STOPPED if holding.stopped else _Rank.LATER if later else _Rank.EARLIER
                room = self._reserved_by(owner, holding.component, admitted_only=later)
                # Until a KFService's new pods are placed, its set has reserved their room as well.
                for each in self._entries.get(owner, {}).values() if room else ():
                    add_all(room, self._shared_with(each) if each.claim.heir else {})
                add_all(room, taken_by(holding.pods))
                if room:
                    add_all(found.setdefault(rank, {}).setdefault(owner, {}), room)
        return sorted(found.items())

    def _reserved_by(self, owner: Owner, component: str, *, admitted_only: bool) -> PerNode:
        """The room reserved for the component's surge. Any claim of a KFService counts as one."""
        room: PerNode = {}
        for entry in self._entries.get(owner, {}).values():
            claim = entry.claim
            surge = claim.component == component and (claim.purpose is Purpose.SURGE or claim.heir)
            if surge and (entry.verdict.admitted or not admitted_only):
                add_all(room, entry.reservation)
        return room

    def _shared_with(self, entry: Entry) -> PerNode:
        """A KFService and its set claim room for the same pods, so they share a reservation."""
        if heir := entry.claim.heir:
            kin = list(self._entries.get(heir, {}).values())
        else:
            kin = [self._by_heir[entry.owner]] if entry.owner in self._by_heir else []
        room: PerNode = {}
        for each in kin:
            add_all(room, each.reservation)
        return room

    def _rollback_room(self, entry: Entry, prefer: list[str], now: float) -> PerNode:
        """What a rollback of the unit would need beyond the room that the unit has."""
        claim = entry.claim
        own, gone = taken_by(claim.placed), [*self._leaving(now), *claim.placed]
        demands = self._countable(claim.rollback)
        view = self._view(entry, demands, taken_by(gone), gone)
        return _beyond(_spread(demands, _nodes(view, demands, [*own, *prefer]) or ()), own)

    def _leaving(self, now: float) -> Iterable[Pod]:
        doomed = [
            pod
            for needs in self._needs.values()
            for pod in needs.freeing
            if self.capacity.holds(pod)
        ]
        return {pod.metadata.uid: pod for pod in (*doomed, *self.capacity.leaving(now))}.values()

    def _reserve(self, entry: Entry, reservation: PerNode) -> None:
        add_all(self._reserved, entry.reservation, -1)
        add_all(self._reserved, reservation)
        entry.reservation, entry.planned = reservation, ()
        self._planning.discard(entry)


def _nodes(
    view: FreeCapacity, demands: Sequence[Demand], prefer: Iterable[str] = ()
) -> list[str] | None:
    found = place(view, demands, prefer)
    return found.nodes if found else None


def _behind(ahead: Owner, cause: Cause, *, stopped: bool) -> Verdict:
    message = f"{cause.message}; in line behind the update of {ahead.key}"
    message += ", which is paused or stalled" if stopped else ""
    queued = Queued.BLOCKED if stopped else Queued.EXCUSED
    return Verdict(False, Cause(UNSCHEDULABLE, message, expected=True), queued, ahead)


def _spread(demands: Sequence[Demand], nodes: Sequence[str]) -> PerNode:
    spread: PerNode = {}
    for demand, node in zip(demands, nodes, strict=False):
        if node:
            add(spread.setdefault(node, {}), demand.requests)
    return spread


def _beyond(needed: PerNode, had: PerNode) -> PerNode:
    return {
        node: {
            name: max(0, amount - had.get(node, {}).get(name, 0))
            for name, amount in amounts.items()
        }
        for node, amounts in needed.items()
    }


def _widen(reservation: PerNode, other: PerNode) -> None:
    for node, amounts in other.items():
        mine = reservation.setdefault(node, {})
        for name, amount in amounts.items():
            mine[name] = max(mine.get(name, 0), amount)


def _substance(claim: Claim) -> tuple[object, ...]:
    return *claim._replace(placed=()), [pod.node for pod in claim.placed]


def _footprint(needs: Needs) -> tuple[object, ...]:
    held = [(each.component, each.since, len(each.pods), each.stopped) for each in needs.holdings]
    return held, len(needs.freeing), len(needs.spare)
