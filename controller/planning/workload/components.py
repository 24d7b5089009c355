"""Each component's units as the step planner sees them, and what they show of the rollout."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from controller.api import labels
from controller.api.grove import indices
from controller.api.grove.podcliqueset import Update
from controller.api.grove.revision import Revision
from controller.api.rollout import Abort, Phase
from controller.api.times import parse_duration
from controller.planning.rollout.budget import Budget, budget_for, probation_for
from controller.planning.rollout.crashes import crash_abort, stable_on_probation
from controller.planning.rollout.lifecycle import Facts
from controller.planning.rollout.steps import Because, Steps, Unit, is_done
from controller.planning.workload.observed import ComponentView, ReplicaView, SetView
from controller.planning.workload.revisions import Revisions


@dataclass(slots=True)
class ComponentPlan:
    view: ComponentView
    target_hash: str
    units: list[Unit]
    budget: Budget
    changed: bool  # whether its units differ between the stable revision and the heading
    had_room: int
    roomless: Collection[int]
    partition: int = 0  # as written while it applies, and else 0
    has_turn: bool = False
    concurrent: bool = False  # other set replicas may have a turn too
    steps: Steps = field(default_factory=Steps)
    # By index: the revision of each unit that a drain or a restart makes. An ordinary one among
    # them is owed the room that it had.
    kept: dict[int, Revision] = field(default_factory=dict)
    displaced: Collection[int] = ()  # indices whose units left a draining node, and don't count yet

    @property
    def claimant(self) -> str:
        """Its name in the queue for room, where replicas that update at once take turns."""
        return self.view.object_name if self.concurrent else self.view.name

    def index_annotations(self) -> dict[str, str | None]:
        """Writing these to its PodClique or scaling group is what makes a swap."""
        view, swap = self.view, self.steps.swap
        order, retired = view.order, view.retired
        if swap:
            exchanged = swap | {new: old for old, new in swap.items()}
            before = indices.first_indices(order, max(len(view.wanted), view.base_replicas))
            order = indices.encode(exchanged.get(index, index) for index in before)
            retired = {*swap, *(unit.index for unit in self.units if unit.retired)}
        listed = indices.encode(sorted(retired)) if retired else None
        return {labels.INDICES: order or None, labels.RETIRED: listed}

    @property
    def outdated(self) -> bool:
        return not all(unit.updated for unit in self.units)

    @property
    def done(self) -> bool:
        return is_done(self.view.wanted, self.units, self.roomless)

    @property
    def at_partition(self) -> bool:
        """All is done but for units below the partition. Its surge stays, as in LeaderWorkerSet.

        Under `keepSurge` it has none by then.
        """
        below = set(self.view.wanted[: self.partition])
        if not below or (
            all(u.updated for u in self.units if u.index in below) and self._has(below)
        ):
            return False
        above = set(self.view.wanted[len(below) :])
        units = [unit for unit in self.units if unit.index in above]
        old = sum(not unit.updated and unit.ready for unit in self.units if unit.index in below)
        # A surge unit with no room is not waited for while the floor leaves some slack.
        slack = sum(unit.available for unit in self.units) > self.budget.floor
        if self.view.settings.keep_surge:
            left_over = slack and any(unit.index not in self.view.wanted for unit in self.units)
            return is_done(above, units, self.roomless) and not left_over
        surge = [u for u in self.units if u.surge and u.updated]
        settled = sum(unit.available or (slack and not unit.placed) for unit in surge)
        return is_done(above, units, self.roomless) and settled >= min(self.budget.surge, old)

    def _has(self, wanted: set[int]) -> bool:
        return {unit.index for unit in self.units} >= wanted

    @property
    def finished(self) -> bool:
        """It has gone as far as the spec allows."""
        return self.done or self.at_partition

    @property
    def surging(self) -> bool:
        return any(unit.surge for unit in self.units)

    @property
    def in_mid_step(self) -> bool:
        pending = (unit for unit in self.units if unit.updated and not unit.available)
        return any(unit.index not in self.roomless for unit in pending)

    @property
    def degraded(self) -> bool:
        """Wholly updated, and below `minAvailable` with pods that fail."""
        view = self.view
        pods = (pod for unit in view.units.values() for pod in unit.pods)
        short = not self.outdated and view.ready_units < view.minimum
        return short and any(pod.node and not pod.healthy for pod in pods)

    @property
    def new_available(self) -> int:
        return sum(unit.updated and unit.available for unit in self.units) + self.hidden_updated

    @property
    def hidden_updated(self) -> int:
        return self.view.hidden_by_hash.get(self.target_hash, 0)

    @property
    def outdated_units(self) -> int:
        return sum(not unit.updated for unit in self.units) + self.view.hidden - self.hidden_updated

    @property
    def whole_budget(self) -> Budget:
        return self.budget.shifted(self.view.hidden)

    @property
    def progress_limit(self) -> float | None:
        """Its `progressDeadline`, while that applies."""
        limit = self.view.settings.progress_deadline
        return parse_duration(limit) if limit and self.has_turn and not self.finished else None

    @property
    def progress(self) -> Fraction:
        wanted = self.view.wanted
        begun = sum(unit.updated and unit.index in wanted for unit in self.units)
        return Fraction(begun + self.hidden_updated, self.view.size) if wanted else Fraction(1)


@dataclass(slots=True)
class ReplicaPlan:
    view: ReplicaView
    components: list[ComponentPlan]
    has_turn: bool = False


def assess(
    view: SetView, revisions: Revisions, stored: Update | None, now: float
) -> list[ReplicaPlan]:
    """Adds to `view.wake_at` the times at which ready units come to count."""
    turns = stored.turns if stored else {}
    plans = []
    for replica in view.replicas:
        known = {name: each.had_room for name, each in turns.get(replica.index, {}).items()}
        components = [
            _assess(each, revisions, known.get(each.name, 0), now, view.wake_at)
            for each in replica.components
        ]
        plans.append(ReplicaPlan(replica, components))
    return plans


def wanted_components(replicas: Sequence[ReplicaPlan]) -> Iterator[ComponentPlan]:
    return (each for replica in replicas if replica.view.wanted for each in replica.components)


def concerned(replicas: Sequence[ReplicaPlan], stored: Update | None) -> set[str]:
    """The components that must be done before the update is complete."""
    names = {
        each.view.name for each in wanted_components(replicas) if each.changed or each.outdated
    }
    return names | {each.name for each in (stored.components if stored else ())}


def untried(replicas: Sequence[ReplicaPlan]) -> set[str]:
    """Changed components that want units, and of which no new unit counts in any replica."""
    changed = [each for each in wanted_components(replicas) if each.changed and each.view.wanted]
    tried = {each.view.name for each in changed if each.new_available}
    return {each.view.name for each in changed} - tried


def facts_of(
    replicas: Sequence[ReplicaPlan], revisions: Revisions, stored: Update | None, now: float
) -> Facts:
    rollout, components = revisions.rollout, list(wanted_components(replicas))
    outdated = any(each.outdated for each in components)
    if not (rollout.moving or rollout.probation or outdated):
        return Facts(probation=0.0)
    suspects = _changed_by_stable(components, revisions)
    changed = suspects if rollout.phase is Phase.ABORTED else [c for c in components if c.changed]
    trying = rollout.heading != rollout.stable or rollout.probation is not None
    idle = trying and not any(each.view.wanted for each in changed)
    names = concerned(replicas, stored)
    left = [each for each in components if each.view.name in names and not each.done]
    return Facts(
        probation=max((probation_for(each.view.settings) for each in changed), default=math.inf),
        idle=idle,
        outdated=outdated,
        serving=not (outdated or idle) and any(each.view.available for each in replicas),
        available=sum(
            each.new_available * replica.view.weight
            for replica in replicas
            if replica.view.wanted
            for each in replica.components
        ),
        at_floor=any(each.new_available for each in changed) and all(map(_is_at_floor, changed)),
        complete=not left and not untried(replicas),
        at_partition=bool(left) and all(each.at_partition for each in left),
        crash=_crash(replicas, revisions, stored, now) if rollout.watched_since else None,
        stable_crash=_stable_crash(suspects, revisions, now),
    )


def _assess(
    view: ComponentView, revisions: Revisions, had_room: int | None, now: float, wake: list[float]
) -> ComponentPlan:
    rollout, target = revisions.rollout, revisions.heading.unit_hash(view.clique_names)
    # Timestamps on pods are cut to the second, so one more makes sure of the full time.
    soak = view.settings.min_ready_seconds and view.settings.min_ready_seconds + 1
    stable_hash = (revisions.stable or revisions.heading).unit_hash(view.clique_names)
    units = []
    for unit in view.units.values():
        if unit.vacant:
            continue
        updated = not unit.pods or unit.label(labels.UNIT_HASH) == target
        counts_at = unit.steady_at
        if soak and updated and unit.ready_since is not None:
            counts_at = max(counts_at, unit.ready_since + soak)
        if unit.ready and now < counts_at:
            wake.append(counts_at)
        surge = unit.label(labels.SURGE) == "true"
        on_stable = unit.label(labels.UNIT_HASH) == stable_hash
        # A crash on a stable revision that is still watched must be left to show if it is a loop.
        watched = on_stable and rollout.stable_watched_since is not None
        fallback = not updated and (watched or unit.is_fallback_for(target))
        discredited = not (updated or on_stable) and stable_hash != target and unit.crashes_again
        state = unit.ready, unit.ready and now >= counts_at, unit.placed
        if (because := unit.replace_because) is Because.MEMBER_LOST:
            state, discredited = (False, False, unit.placed), False
        marks = surge, fallback, unit.draining, discredited
        retired = not surge and unit.index in view.retired
        units.append(Unit(unit.index, updated, *state, *marks, because, retired))
    without_surge = rollout.dropped_surge(view.name) is not None
    budget = budget_for(view.settings, view.size, view.min_available, without_surge=without_surge)
    budget = budget.shifted(-view.hidden)
    # If only N units have been placed at once during this replica's turn, the update waits for
    # only N. The others are `roomless`: they lacked room anyway, so they must not fail the update.
    unplaced = [index for index in view.wanted if not view.units[index].placed]
    owed = len(view.wanted) if had_room is None else min(len(view.wanted), had_room - view.hidden)
    owed = max(owed, len(view.wanted) - len(unplaced))
    roomless = unplaced[len(unplaced) - (len(view.wanted) - owed) :]
    if rollout.phase is Phase.CREATING:
        roomless = []
    changed = revisions.changes(view.clique_names)
    # It holds back only the way forward, and only if there is a revision to stay on.
    partitioned = changed and rollout.phase is Phase.PROGRESSING and revisions.stable is not None
    partition = view.settings.partition if partitioned else 0
    owed += view.hidden
    return ComponentPlan(view, target, units, budget, changed, owed, frozenset(roomless), partition)


def _is_at_floor(component: ComponentPlan) -> bool:
    return sum(unit.available for unit in component.units) >= component.budget.floor


def _crash(
    replicas: Sequence[ReplicaPlan], revisions: Revisions, stored: Update | None, now: float
) -> Abort | None:
    turns = stored.turns if stored else {}
    for replica in replicas:
        has_turn = replica.view.index in turns
        for each in (each for each in replica.components if each.changed):
            view, budget = each.view, each.whole_budget
            whole = (unit.index for unit in each.units if unit.updated and unit.placed)
            abort = crash_abort(
                revisions.rollout,
                view.name,
                (view.units[index].pods for index in whole),
                settings=view.settings,
                budget=budget,
                planned=max(
                    budget.ceiling if has_turn else budget.replicas, len(each.units) + view.hidden
                ),
                now=now,
            )
            if abort:
                return abort
    return None


def _changed_by_stable(
    components: list[ComponentPlan], revisions: Revisions
) -> list[ComponentPlan]:
    """Empty unless the stable revision has yet to finish its probation."""
    rollout, stable = revisions.rollout, revisions.stable
    previous = revisions.history.get(rollout.previous)
    if not (rollout.stable_watched_since and stable and previous):
        return []
    return [
        each
        for each in components
        if stable.unit_hash(each.view.clique_names) != previous.unit_hash(each.view.clique_names)
    ]


def _stable_crash(suspects: list[ComponentPlan], revisions: Revisions, now: float) -> Abort | None:
    judged, stable = stable_on_probation(revisions.rollout, now), revisions.stable
    if judged is None or stable is None:
        return None
    for each in suspects:
        view, its_hash = each.view, stable.unit_hash(each.view.clique_names)
        units = (unit for unit in view.units.values() if unit.label(labels.UNIT_HASH) == its_hash)
        abort = crash_abort(
            judged,
            view.name,
            (unit.pods for unit in units if unit.placed),
            settings=view.settings,
            budget=each.whole_budget,
            planned=view.size,
            now=now,
        )
        if abort:
            return abort
    return None
