"""The cluster's one queue for room: who is let through, who waits, and what is reserved for whom.

It holds only what sets and KFServices submit, so it is rebuilt after a restart. Nobody is let
through until all have been heard, or a waiting gang could take a replacement's room.
"""

from collections.abc import Iterable, Iterator, Sequence

from controller.api.core.demand import Demand
from controller.api.times import to_seconds
from controller.planning.placement.bookings import Bookings, Entry
from controller.planning.placement.capacity import Capacity, PerNode
from controller.planning.placement.claims import UNJUDGED, Claim, Needs, Owner, Purpose, Verdict
from controller.planning.placement.judge import Judge


class Queue:
    def __init__(self, capacity: Capacity, *, elastic: bool = False) -> None:
        self.capacity = capacity
        self._bookings = Bookings(capacity)
        self._judge = Judge(self._bookings, elastic=elastic)
        self._unheard: set[Owner] = set()
        self._changes = 0
        self._reviewed = 0
        self._lapses_at: float | None = None

    @property
    def needs_review(self) -> bool:
        return (
            bool(self._bookings.unsettled) and self._changes != self._reviewed and not self._unheard
        )

    def wait_for(self, owners: Iterable[Owner]) -> None:
        self._unheard.update(owners)

    def heard(self, owner: Owner) -> None:
        self._unheard.discard(owner)

    def capacity_changed(self) -> None:
        self._changes += 1

    def verdicts(self, owner: Owner) -> dict[str, Verdict]:
        return {
            name: entry.verdict for name, entry in self._bookings.entries.get(owner, {}).items()
        }

    def behind_own_set(self, owner: Owner) -> set[str]:
        """The set's components that wait for room which another of them holds."""
        entries = self._bookings.entries.get(owner, {}).values()
        return {entry.claim.component for entry in entries if entry.verdict.ahead == owner}

    def waiting(self) -> list[Entry]:
        return [entry for entry in self._bookings.unsettled if not entry.verdict.admitted]

    def wanted_nodes(self) -> set[str]:
        return {node for entry in self._bookings.unsettled for node in entry.wants}

    def asked_to_yield(self) -> list[Owner]:
        """Those with spare pods whose room is wanted."""
        nodes = self.wanted_nodes() if self._bookings.spare else set()
        return [
            x for x, pods in self._bookings.spare.items() if any(pod.node in nodes for pod in pods)
        ]

    def next_lapse(self, now: float) -> float | None:
        """When a terminating pod that someone may be counting on overstays its grace period."""
        leaving = self.capacity.leaving(now) if self._bookings.unsettled else []
        ends = (to_seconds(pod.metadata.deletion_timestamp) for pod in leaving)
        self._lapses_at = min(ends, default=None)
        return self._lapses_at

    def lapsed(self, now: float) -> bool:
        return self._lapses_at is not None and now >= self._lapses_at

    def would_fit(self, demands: Sequence[Demand], more: PerNode, now: float) -> list[str] | None:
        return self._judge.would_fit(demands, more, now)

    def submit(self, owner: Owner, needs: Needs, now: float) -> dict[str, Verdict]:
        """Replaces the owner's needs. A new claim is judged at once, unless others are ahead."""
        self.heard(owner)
        before = self._bookings.needs.pop(owner, Needs())
        if any(needs):
            self._bookings.needs[owner] = needs
        self._bookings.spare.pop(owner, None)
        if needs.spare:
            self._bookings.spare[owner] = needs.spare
        if _footprint(before) != _footprint(needs):
            self.capacity_changed()
        changed = self._replace_entries(owner, needs.claims)
        for entry in sorted(changed, key=lambda each: each.order):
            if self._may_judge_now(entry):
                self._judge.decide(entry, now)
            else:
                self._bookings.unsettled.add(entry)
                self.capacity_changed()
        return self.verdicts(owner)

    def review(self, now: float) -> Iterator[Owner | None]:
        """Judges the waiting claims again, in order, one for each step of the iterator.

        A step yields the claim's owner if its verdict changed. Owners may submit between steps.
        """
        changes = self._changes
        entries = sorted(self._bookings.unsettled, key=lambda each: each.order)
        for entry in entries:
            if not entry.verdict.admitted and entry.claim.purpose is not Purpose.REPLACEMENT:
                self._bookings.reserve(entry, {})
        gains = self.capacity.gains
        for position, entry in enumerate(entries):
            before = entry.verdict
            if entry in self._bookings.unsettled:
                self._judge.decide(entry, now)
            if entry.verdict.admitted and not before.admitted and gains != self.capacity.gains:
                gains = self.capacity.gains
                yield from self._offer_to_earlier(entries[:position], entry, now)
            yield entry.owner if entry.verdict != before else None
        self._reviewed = changes

    def _offer_to_earlier(self, earlier: list[Entry], entry: Entry, now: float) -> list[Owner]:
        """Room that appears in mid-review is first for the claims that have been passed over."""
        self._bookings.reserve(entry, {})
        passed_over = {e: e.verdict for e in earlier if e in self._bookings.unsettled}
        for each in (*passed_over, entry):
            self._judge.decide(each, now)
        return [each.owner for each, before in passed_over.items() if each.verdict != before]

    def _replace_entries(self, owner: Owner, claims: Sequence[Claim]) -> list[Entry]:
        gone = self._bookings.entries.pop(owner, {})
        for entry in gone.values():
            if entry.claim.heir:
                self._bookings.by_heir.pop(entry.claim.heir, None)
        entries: dict[str, Entry] = {}
        changed = []
        for claim in claims:
            entry = gone.pop(claim.name) if claim.name in gone else Entry(owner, claim)
            entries[claim.name] = entry
            if entry.verdict is UNJUDGED or _substance(entry.claim) != _substance(claim):
                if entry not in self._bookings.unsettled or entry.claim != claim:
                    changed.append(entry)
                if entry.reservation:
                    self.capacity_changed()
            entry.claim = claim
            if claim.heir:
                self._bookings.by_heir[claim.heir] = entry
        for entry in gone.values():
            self._bookings.reserve(entry, {})
            self._bookings.unsettled.discard(entry)
            self.capacity_changed()
        if entries:
            self._bookings.entries[owner] = entries
        return changed

    def _may_judge_now(self, entry: Entry) -> bool:
        claim = entry.claim
        if claim.released or entry.verdict.admitted:
            return True
        return not self._unheard and (claim.purpose is Purpose.REPLACEMENT or not self.needs_review)


def _substance(claim: Claim) -> tuple[object, ...]:
    return *claim._replace(placed=()), [pod.node for pod in claim.placed]


def _footprint(needs: Needs) -> tuple[object, ...]:
    held = [(each.component, each.since, len(each.pods), each.stopped) for each in needs.holdings]
    return held, len(needs.freeing), len(needs.spare)
