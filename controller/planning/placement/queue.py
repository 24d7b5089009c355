"""The cluster's one queue for room: who is let through, who waits, and what is reserved to whom.

Everything here is derived from what sets submit, so it is rebuilt after a restart. Nobody is let
through until every set has been heard, or a waiting gang could take a replacement's room.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.api.times import to_seconds
from controller.kube.objects import Key
from controller.planning.diagnosis import UNSCHEDULABLE, Cause
from controller.planning.placement.capacity import Capacity, PerNode, add, add_all, taken_by
from controller.planning.placement.claims import UNJUDGED, Claim, Needs, Purpose, Verdict
from controller.planning.placement.fit import FreeCapacity
from controller.planning.placement.shortfall import explain

_BEHIND_TERMINATING = Cause(UNSCHEDULABLE, "waits for terminating pods to free its room", True)
_ELASTIC_HINT = "held until it fits; with a node autoscaler, use --capacity=elastic"


@dataclass(slots=True, eq=False)
class Entry:
    owner: Key
    claim: Claim
    verdict: Verdict = UNJUDGED
    reservation: PerNode = field(default_factory=dict)

    @property
    def order(self) -> tuple[bool, bool, int, float, Key, str]:
        claim = self.claim
        behind = claim.purpose is not Purpose.REPLACEMENT
        return not claim.released, behind, -claim.priority, claim.since, self.owner, claim.name


class Queue:
    def __init__(self, capacity: Capacity, *, elastic: bool = False) -> None:
        self.capacity = capacity
        self._elastic = elastic
        self._entries: dict[Key, dict[str, Entry]] = {}
        self._needs: dict[Key, Needs] = {}
        self._unsettled: set[Entry] = set()  # those whose verdict may change when room does
        self._reserved: PerNode = {}
        self._unheard: set[Key] = set()
        self._changes = 0
        self._reviewed = 0
        self._lapses_at: float | None = None

    @property
    def needs_review(self) -> bool:
        return bool(self._unsettled) and self._changes != self._reviewed and not self._unheard

    def wait_for(self, owners: Iterable[Key]) -> None:
        self._unheard.update(owners)

    def heard(self, owner: Key) -> None:
        self._unheard.discard(owner)

    def capacity_changed(self) -> None:
        self._changes += 1

    def verdicts(self, owner: Key) -> dict[str, Verdict]:
        return {name: entry.verdict for name, entry in self._entries.get(owner, {}).items()}

    def behind_own_set(self, owner: Key) -> set[str]:
        """The set's components that wait for room which another of them holds."""
        entries = self._entries.get(owner, {}).values()
        return {entry.claim.component for entry in entries if entry.verdict.behind_own_set}

    def waiting(self) -> list[Entry]:
        return [entry for entry in self._unsettled if not entry.verdict.admitted]

    def next_lapse(self, now: float) -> float | None:
        """When a terminating pod that someone may be counting on overstays its grace period."""
        leaving = self.capacity.leaving(now) if self._unsettled else []
        ends = (to_seconds(pod.metadata.deletion_timestamp) for pod in leaving)
        self._lapses_at = min(ends, default=None)
        return self._lapses_at

    def lapsed(self, now: float) -> bool:
        return self._lapses_at is not None and now >= self._lapses_at

    def submit(self, owner: Key, needs: Needs, now: float) -> dict[str, Verdict]:
        """Replaces the set's needs. A new claim is judged at once, unless that jumps the queue."""
        before = self._needs.pop(owner, Needs())
        if any(needs):
            self._needs[owner] = needs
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

    def review(self, now: float) -> Iterator[Key | None]:
        """Judges the waiting claims again, in order, one for each step of the iterator.

        A step yields the claim's owner if its verdict changed. Sets may submit between steps.
        """
        changes = self._changes
        entries = sorted(self._unsettled, key=lambda each: each.order)
        for entry in entries:
            if not entry.verdict.admitted and entry.claim.purpose is not Purpose.REPLACEMENT:
                self._reserve(entry, {})
        for entry in entries:
            before = entry.verdict
            if entry in self._unsettled:
                self._judge(entry, now)
            yield entry.owner if entry.verdict != before else None
        self._reviewed = changes

    def _replace_entries(self, owner: Key, claims: Sequence[Claim]) -> list[Entry]:
        gone = self._entries.pop(owner, {})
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
        demands = [demand for _, demand in claim.pods]
        freeing = self._needs[entry.owner].freeing
        prefer = [*entry.reservation, *(pod.node for pod in freeing if pod.node)]
        self._reserve(entry, {})
        nodes = FreeCapacity(self.capacity, demands, reserved=self._reserved).fit(demands, prefer)
        if nodes is not None:
            reservation, verdict = (
                _spread(demands, nodes),
                Verdict(admitted=True, nodes=tuple(nodes)),
            )
        else:
            reservation, verdict = self._judge_without_room(entry, demands, prefer, now)
        if claim.rollback:
            _widen(reservation, self._rollback_room(claim, [*reservation, *prefer], now))
        self._reserve(entry, reservation)
        entry.verdict = verdict
        if verdict.cause is None:
            self._unsettled.discard(entry)
        else:
            self._unsettled.add(entry)

    def _judge_without_room(
        self, entry: Entry, demands: list[Demand], prefer: list[str], now: float
    ) -> tuple[PerNode, Verdict]:
        claim = entry.claim
        freed = taken_by(self._leaving(now))
        view = FreeCapacity(self.capacity, demands, reserved=self._reserved, freed=freed)
        ordinary_pod = claim.single and claim.purpose is Purpose.GROWTH
        if freed and (nodes := view.fit(demands, prefer)) is not None:
            admitted = claim.released or ordinary_pod
            return _spread(demands, nodes), Verdict(admitted, _BEHIND_TERMINATING, excused=True)
        groups: dict[str, list[Demand]] = {}
        for group, demand in claim.pods:
            groups.setdefault(group, []).append(demand)
        cause = explain(view, groups)
        if claim.released:
            return {}, Verdict(True, cause)
        if (ordinary_pod or self._elastic) and FreeCapacity(
            self.capacity, demands, freed=freed
        ).fit(demands):
            message = f"{cause.message}; the rest is promised to others"
            return {}, Verdict(False, cause._replace(message=message))
        if ordinary_pod or (self._elastic and (claim.single or self._may_overflow(entry))):
            return {}, Verdict(True, cause)
        return self._held(entry, demands, cause, freed)

    def _may_overflow(self, entry: Entry) -> bool:
        """One gang at a time is shown to the node autoscaler."""
        return not any(
            other is not entry and other.verdict.admitted and not other.claim.single
            for other in self._unsettled
        )

    def _held(
        self, entry: Entry, demands: list[Demand], cause: Cause, freed: PerNode
    ) -> tuple[PerNode, Verdict]:
        ahead = self._held_ahead(entry)
        coming: PerNode = {}
        # A component's own surge units can take turns in the same room.
        for held in (
            *ahead.values(),
            *self._surge_reservations(entry.owner, entry.claim.component),
        ):
            add_all(coming, held)
        add_all(freed, coming)
        view = FreeCapacity(self.capacity, demands, reserved=self._reserved, freed=freed)
        if ahead and (nodes := view.fit(demands, coming)):
            message = f"{cause.message}; in line behind the update of {min(ahead)}"
            verdict = Verdict(
                False, Cause(UNSCHEDULABLE, message, True), True, entry.owner in ahead
            )
            # The rest of its room is reserved now, or later and smaller surges would starve it.
            return _beyond(_spread(demands, nodes), coming), verdict
        hint = "another gang is waiting for new nodes" if self._elastic else _ELASTIC_HINT
        return {}, Verdict(False, cause._replace(message=f"{cause.message}; {hint}"))

    def _held_ahead(self, entry: Entry) -> dict[Key, PerNode]:
        """The surge room of progressing updates that joined earlier.

        Nobody waits on a later update, so there is no cycle in which every clock stands still.
        Nor can a component that holds nothing close one, so it may also wait on its equals.
        """
        claim = entry.claim
        own = [
            each for each in self._needs[entry.owner].holdings if each.component == claim.component
        ]
        if not own:
            return {}
        yields_to_equals = claim.purpose is Purpose.SURGE and not own[0].pods
        ahead: dict[Key, PerNode] = {}
        for owner, needs in self._needs.items():
            for holding in needs.holdings:
                equal = holding.since == claim.since and holding is not own[0]
                if holding.since < claim.since or (equal and yields_to_equals):
                    for held in (
                        taken_by(holding.pods),
                        *self._surge_reservations(owner, holding.component),
                    ):
                        if held:
                            add_all(ahead.setdefault(owner, {}), held)
        return ahead

    def _surge_reservations(self, owner: Key, component: str) -> list[PerNode]:
        return [
            entry.reservation
            for entry in self._entries.get(owner, {}).values()
            if entry.claim.component == component and entry.claim.purpose is Purpose.SURGE
        ]

    def _rollback_room(self, claim: Claim, prefer: list[str], now: float) -> PerNode:
        """What a rollback of the unit would need beyond the room that the unit has."""
        own = taken_by(claim.placed)
        freed = taken_by([*self._leaving(now), *claim.placed])
        view = FreeCapacity(self.capacity, claim.rollback, reserved=self._reserved, freed=freed)
        return _beyond(
            _spread(claim.rollback, view.fit(claim.rollback, [*own, *prefer]) or ()), own
        )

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
        entry.reservation = reservation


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
    held = [(each.component, each.since, len(each.pods)) for each in needs.holdings]
    return held, len(needs.freeing)
