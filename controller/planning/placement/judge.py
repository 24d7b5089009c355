"""Judges one claim: whether it fits, what to reserve for it, and else whom it waits for."""

from collections.abc import Container, Iterable, Sequence
from enum import IntEnum, auto

from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.planning.diagnosis import UNSCHEDULABLE, Cause, Queued
from controller.planning.placement.bookings import Bookings, Entry
from controller.planning.placement.capacity import PerNode, add, add_all, taken_by, without
from controller.planning.placement.claims import Holding, Owner, Purpose, Verdict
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


class Judge:
    def __init__(self, bookings: Bookings, *, elastic: bool) -> None:
        self._bookings, self._capacity, self._elastic = bookings, bookings.capacity, elastic

    def would_fit(self, demands: Sequence[Demand], more: PerNode, now: float) -> list[str] | None:
        """Where they would go once terminating pods have, given `more` room. It reserves none."""
        leaving = list(self._bookings.leaving(now))
        freed, demands = taken_by(leaving), self._countable(demands)
        add_all(freed, more)
        around = Surroundings({pod.metadata.uid for pod in leaving})
        return _nodes(FreeCapacity(self._capacity, demands, freed=freed, around=around), demands)

    def decide(self, entry: Entry, now: float) -> None:
        claim = entry.claim
        demands = self._countable(demand for _, demand in claim.pods)
        freeing = self._bookings.needs[entry.owner].freeing
        prefer = [*claim.awaits, *entry.reservation, *(pod.node for pod in freeing if pod.node)]
        self._bookings.reserve(entry, {})
        entry.wants = frozenset()
        shared = self._bookings.shared_with(entry)
        found = None
        for skipped in dict.fromkeys([claim.tried, ()]):  # elsewhere first, after a failed try
            view = self._view(entry, demands, shared, skipped=skipped)
            if found := place(view, demands, [*prefer, *shared]):
                break
        if found and claim.awaits and self._gains_by_waiting(entry, demands, found.nodes, now):
            found = None
        if found:
            doubt = left_to_scheduler(self._capacity, [demand for _, demand in claim.pods])
            reservation = _spread(demands, found.nodes)
            verdict = Verdict(True, doubt, nodes=tuple(found.nodes), pins=tuple(found.pins))
        else:
            reservation, verdict = self._without_room(entry, demands, prefer, now)
            if needs_pins(demands):  # there is no domain to pin it to yet
                verdict = verdict._replace(admitted=False)
        if claim.rollback:
            _widen(reservation, self._rollback_room(entry, [*reservation, *prefer], now))
        self._bookings.reserve(entry, reservation)
        if found and any(any(each.rules) or each.scopes for each in demands):
            entry.planned = list(zip(found.nodes, demands, strict=True))
            self._bookings.planning.add(entry)
        entry.verdict = verdict
        if verdict.cause is None:
            self._bookings.unsettled.discard(entry)
        else:
            self._bookings.unsettled.add(entry)

    def _gains_by_waiting(
        self, entry: Entry, demands: list[Demand], nodes: Sequence[str], now: float
    ) -> bool:
        """Whether more of its pods would get the nodes that it awaits, once pods have left them."""
        claim = entry.claim
        leaving = [pod for pod in self._bookings.leaving(now) if pod.node in claim.awaits]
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
        planned = [each for other in self._bookings.planning for each in other.planned if each[0]]
        around = Surroundings(
            {pod.metadata.uid for pod in gone},
            planned,
            {scope.name: node for node, each in planned for scope in each.scopes},
            entry.claim.tried,
            skipped,
        )
        reserved = self._bookings.reserved
        return FreeCapacity(self._capacity, demands, reserved=reserved, freed=freed, around=around)

    def _countable(self, demands: Iterable[Demand]) -> list[Demand]:
        """Without the resources that no node lists, which would otherwise hold a gang for good.

        Under a node autoscaler they count as lacking, as in a pool that is scaled to zero. Gangs
        without room are let through there, one at a time.
        """
        demands = map(self._capacity.volumes.applied_to, demands)
        if self._elastic:
            return list(demands)
        return [without(each, self._capacity.unlisted(each)) for each in demands]

    def _without_room(
        self, entry: Entry, demands: list[Demand], prefer: list[str], now: float
    ) -> tuple[PerNode, Verdict]:
        claim = entry.claim
        freed = taken_by(leaving := list(self._bookings.leaving(now)))
        add_all(freed, self._bookings.shared_with(entry))
        view = self._view(entry, demands, freed, leaving)
        ordinary_pod = claim.single and claim.purpose is Purpose.GROWTH
        if freed and (nodes := _nodes(view, demands, prefer)) is not None:
            admitted = claim.released or ordinary_pod
            return _spread(demands, nodes), Verdict(admitted, _BEHIND_TERMINATING, Queued.EXCUSED)
        if self._bookings.spare and (
            nodes := self._fit_without_spare(entry, demands, prefer, freed)
        ):
            admitted = claim.released or ordinary_pod
            return _spread(demands, nodes), Verdict(admitted, _BEHIND_SPARE, Queued.EXCUSED)
        groups: dict[str, list[Demand]] = {}
        for (group, _), demand in zip(claim.pods, demands, strict=True):
            groups.setdefault(group, []).append(demand)
        cause = explain(view, groups)
        if claim.released:
            return {}, Verdict(True, cause)
        unreserved = FreeCapacity(self._capacity, demands, freed=freed, around=view.around)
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
        more = taken_by(spare := [pod for own in self._bookings.spare.values() for pod in own])
        add_all(more, freed)
        nodes = _nodes(self._view(entry, demands, more, spare), demands, [*prefer, *freed])
        without = FreeCapacity(
            self._capacity, demands, reserved=self._bookings.reserved, freed=freed
        )
        entry.wants = frozenset(
            node
            for node, amounts in _spread(demands, nodes or ()).items()
            if any(
                n > without.free(self._capacity.nodes[node]).get(x, 0) for x, n in amounts.items()
            )
        )
        return nodes

    def _may_overflow(self, entry: Entry) -> bool:
        """A node autoscaler sees only ungated pods, so one gang at a time goes without room."""
        return not any(
            other is not entry and other.verdict.admitted and not other.claim.single
            for other in self._bookings.unsettled
        )

    def _held(
        self, entry: Entry, demands: list[Demand], cause: Cause, freed: PerNode, leaving: list[Pod]
    ) -> tuple[PerNode, Verdict]:
        """The claim doesn't fit. If it would once other updates end, it queues behind them."""
        claim, holdings = entry.claim, self._bookings.needs[entry.owner].holdings
        own = next((each for each in holdings if each.component == claim.component), None)
        # A component's own surge units can take turns in the same room.
        coming = self._bookings.reserved_by(entry.owner, claim.component, admitted_only=False)
        add_all(freed, coming)
        for rank, holders in self._holders(entry, own) if own else ():
            for holder, room in holders.items():
                add_all(coming, room)
                add_all(freed, room)
                held = (pod for each in self._bookings.needs[holder].holdings for pod in each.pods)
                leaving = [*leaving, *(pod for pod in held if pod.node in room)]
            if nodes := _nodes(self._view(entry, demands, freed, leaving), demands, coming):
                ahead = min(
                    holders, key=lambda each: (holders[each].keys().isdisjoint(nodes), each)
                )
                # It may need more than the update ahead will free. That is reserved now, or
                # smaller surges that come later would keep taking it.
                reserves = rank is _Rank.EARLIER and own is not None and not own.stopped
                rest = _beyond(_spread(demands, nodes), coming) if reserves else {}
                return rest, _behind(ahead, entry.owner, cause, stopped=rank is _Rank.STOPPED)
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
        for owner, needs in self._bookings.needs.items():
            for holding in needs.holdings:
                if holding is own or not (
                    holding.stopped or holding.since < claim.since or empty_handed
                ):
                    continue
                later = holding.since > claim.since
                rank = _Rank.STOPPED if holding.stopped else _Rank.LATER if later else _Rank.EARLIER
                room = self._bookings.reserved_by(owner, holding.component, admitted_only=later)
                # Until a KFService's new pods are placed, its set has reserved their room as well.
                for each in self._bookings.entries.get(owner, {}).values() if room else ():
                    add_all(room, self._bookings.shared_with(each) if each.claim.heir else {})
                add_all(room, taken_by(holding.pods))
                if room:
                    add_all(found.setdefault(rank, {}).setdefault(owner, {}), room)
        return sorted(found.items())

    def _rollback_room(self, entry: Entry, prefer: list[str], now: float) -> PerNode:
        """What a rollback of the unit would need beyond the room that the unit has."""
        claim = entry.claim
        own, gone = taken_by(claim.placed), [*self._bookings.leaving(now), *claim.placed]
        demands = self._countable(claim.rollback)
        view = self._view(entry, demands, taken_by(gone), gone)
        return _beyond(_spread(demands, _nodes(view, demands, [*own, *prefer]) or ()), own)


def _nodes(
    view: FreeCapacity, demands: Sequence[Demand], prefer: Iterable[str] = ()
) -> list[str] | None:
    found = place(view, demands, prefer)
    return found.nodes if found else None


def _behind(ahead: Owner, owner: Owner, cause: Cause, *, stopped: bool) -> Verdict:
    whom = "another part of the same update" if ahead == owner else f"the update of {ahead.key}"
    message = f"{cause.message}; in line behind {whom}"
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
