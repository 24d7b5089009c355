"""A set's rollout, with the revisions that it names decoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from controller.api.grove.podcliqueset import MemberSize
from controller.api.grove.revision import Revision
from controller.api.rollout import Rollout


@dataclass(frozen=True, slots=True)
class Revisions:
    rollout: Rollout
    spec: Revision
    history: Mapping[str, Revision]
    member_sizes: Mapping[str, tuple[MemberSize, ...]]  # by revision

    @property
    def stable_members(self) -> tuple[MemberSize, ...]:
        return self.member_sizes.get(self.rollout.stable, ())

    @property
    def stable(self) -> Revision | None:
        """None if no revision has served yet, or its ControllerRevision has been deleted."""
        return self.history.get(self.rollout.stable)

    @property
    def heading(self) -> Revision:
        return (self.stable if self.rollout.abort else None) or self.spec

    def to_keep(self, revision: str, cliques: Sequence[str]) -> Revision:
        """For the successor of a unit that ran `revision`, under the heading's name if it can.

        No unit is made again on a revision that is being rolled back.
        """
        found = self.history.get(revision) or self.stable or self.heading
        same = found.unit_hash(cliques) == self.heading.unit_hash(cliques)
        return self.heading if same or self.rollout.abort else found

    def changes(self, cliques: Sequence[str]) -> bool:
        """Whether a unit of these cliques differs between the stable revision and the heading."""
        stable = self.stable
        return stable is None or stable.unit_hash(cliques) != self.heading.unit_hash(cliques)

    def same_demands(self, cliques: Sequence[str]) -> bool:
        """Whether such a unit would need the same room on either."""
        stable, heading = self.stable, self.heading
        return stable is not None and all(stable.demands[n] == heading.demands[n] for n in cliques)
