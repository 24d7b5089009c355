"""What has been submitted to the queue for room, and what is reserved for each claim."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.planning.placement.capacity import (
    Capacity,
    PerNode,
    add_all,
)
from controller.planning.placement.claims import (
    UNJUDGED,
    Claim,
    Needs,
    Owner,
    Purpose,
    Verdict,
)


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


class Bookings:
    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.entries: dict[Owner, dict[str, Entry]] = {}
        self.needs: dict[Owner, Needs] = {}
        self.spare: dict[Owner, Sequence[Pod]] = {}
        self.by_heir: dict[Owner, Entry] = {}
        self.unsettled: set[Entry] = set()  # those whose verdict may change when room does
        self.reserved: PerNode = {}  # the sum of the entries' reservations
        self.planning: set[Entry] = set()  # those with `planned` pods

    def reserve(self, entry: Entry, reservation: PerNode) -> None:
        add_all(self.reserved, entry.reservation, -1)
        add_all(self.reserved, reservation)
        entry.reservation, entry.planned = reservation, ()
        self.planning.discard(entry)

    def reserved_by(self, owner: Owner, component: str, *, admitted_only: bool) -> PerNode:
        """The room reserved for the component's surge. Any claim of a KFService counts as one."""
        room: PerNode = {}
        for entry in self.entries.get(owner, {}).values():
            claim = entry.claim
            surge = claim.component == component and (claim.purpose is Purpose.SURGE or claim.heir)
            if surge and (entry.verdict.admitted or not admitted_only):
                add_all(room, entry.reservation)
        return room

    def shared_with(self, entry: Entry) -> PerNode:
        """A KFService and its set claim room for the same pods, so they share a reservation."""
        if heir := entry.claim.heir:
            kin = list(self.entries.get(heir, {}).values())
        else:
            kin = [self.by_heir[entry.owner]] if entry.owner in self.by_heir else []
        room: PerNode = {}
        for each in kin:
            add_all(room, each.reservation)
        return room

    def leaving(self, now: float) -> Iterable[Pod]:
        doomed = [
            pod
            for needs in self.needs.values()
            for pod in needs.freeing
            if self.capacity.holds(pod)
        ]
        return {pod.metadata.uid: pod for pod in (*doomed, *self.capacity.leaving(now))}.values()
