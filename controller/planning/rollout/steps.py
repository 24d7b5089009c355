"""The update planner: what to do next with one component's units.

A unit is a pod of a standalone clique or a replica of a scaling group; the planner can't tell
which. The same units and goal give the same steps, so a restart loses nothing.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count, islice
from typing import NamedTuple

from controller.planning.rollout.budget import Budget


class Because(Enum):
    """Why a unit must be replaced whatever its revision. Such a replacement keeps that revision."""

    NODE_DRAINING = auto()  # it is ready, so it goes only within the budget
    MEMBER_LOST = auto()  # its restart policy has given it up, so it no longer counts as ready


@dataclass(frozen=True, slots=True, order=True)
class Unit:
    index: int
    updated: bool  # on the target revision
    ready: bool
    available: bool  # it counts: it has been ready for long enough
    placed: bool = True
    surge: bool = False  # it was a surge unit after the last pass
    fallback: bool = False  # made or repaired on an earlier revision despite this target
    draining: bool = False
    discredited: bool = False  # it crash-loops on a revision that is neither stable nor the target
    replace_because: Because | None = None
    retired: bool = False  # a surge unit has been kept in its place, so it only waits to go


class Goal(NamedTuple):
    """What the set's update allows this component to do now."""

    has_turn: bool = True  # without it, the component only keeps its wanted units filled
    paused: bool = False
    rolling_back: bool = False
    verified: bool = True  # whether units that are lost or added take the target
    replacing: Collection[int] = ()  # indices that take it regardless
    max_updated: int | None = None  # keeps it in step with the other components
    keep_last_old: bool = False
    base: Collection[int] = ()  # the base gang's indices, which no surge unit takes
    roomless: Collection[int] = ()  # wanted indices that had no room before the update either
    linked: bool = False  # the base gang's units start after one another's pods
    partition: int = 0  # so many of the first units stay as they are, and return as they were
    highest_first: bool = False
    keep_surge: bool = False
    first_free: int = 0  # all indices below this are in use, whether or not the planner sees them


@dataclass(slots=True)
class Steps:
    replace: list[int] = field(default_factory=list)  # delete, then create on the target
    remake: list[int] = field(default_factory=list)  # delete, then create on its own revision
    remove: list[int] = field(default_factory=list)
    create: list[int] = field(default_factory=list)  # on the target
    fallback: list[int] = field(default_factory=list)  # create on the stable revision
    # Old index to surge index: that one is wanted in its place, and a later pass removes the old.
    swap: dict[int, int] = field(default_factory=dict)
    surge: list[int] = field(default_factory=list)  # the surge units, once the steps are taken
    awaited: list[int] = field(default_factory=list)  # on the target, and yet to count
    blocking: list[int] = field(default_factory=list)  # those that the update can't do without


def is_done(wanted: Collection[int], units: Collection[Unit], roomless: Collection[int]) -> bool:
    """A unit that never had room need only be on the target, or absent."""
    present = {unit.index for unit in units}
    return all(index in present or index in roomless for index in wanted) and all(
        unit.updated and unit.index in wanted and (unit.available or unit.index in roomless)
        for unit in units
    )


def plan_steps(wanted: Sequence[int], units: Iterable[Unit], budget: Budget, goal: Goal) -> Steps:
    """The steps to take now. Removals and the deletes of replacements come before any create."""
    return _Planner(wanted, units, budget, goal).plan()


class _Planner:
    def __init__(
        self, wanted: Sequence[int], units: Iterable[Unit], budget: Budget, goal: Goal
    ) -> None:
        by_index = {unit.index: unit for unit in sorted(units)}
        self.wanted, self.budget, self.goal = wanted, budget, goal
        self.advancing = goal.has_turn and not goal.paused
        self.ready = sum(unit.ready for unit in by_index.values())
        self.available = sum(unit.available for unit in by_index.values())
        self.vacant = [index for index in wanted if index not in by_index]
        ordinary = [by_index.pop(index) for index in wanted if index in by_index]
        self.extras = list(by_index.values())
        old = [unit for unit in ordinary[:: -1 if goal.highest_first else 1] if not unit.updated]
        self.partitioned = set(wanted[: goal.partition])
        # A kept surge unit needs an old one to replace, so none is made for these.
        self.held_back = [u for u in old if u.index in self.partitioned and not goal.keep_surge]
        old = [unit for unit in old if unit.index not in self.partitioned]
        self.old_ready = [unit for unit in old if unit.ready]
        # One that doesn't count goes first, and then one that a drain is waiting for.
        self.old_ready.sort(key=lambda unit: (unit.available, unit.replace_because is None))
        self.old_broken = [unit for unit in old if not unit.ready]
        self.lost = [
            u for u in (*ordinary, *self.extras) if u.replace_because is Because.MEMBER_LOST
        ]
        self.updated = sum(unit.updated for unit in ordinary)
        pending = [unit.index for unit in ordinary if unit.updated and not unit.available]
        self.in_flight = [index for index in pending if index not in goal.roomless]
        self.roomless = [index for index in pending if index in goal.roomless]
        self.tried = any(unit.updated and unit.available for unit in (*ordinary, *self.extras))
        self.successors: list[Unit] = []  # surge units that will be kept, the best first
        self.steps = Steps()

    def plan(self) -> Steps:
        self._fill_vacancies()
        self._trim_extras()
        if self.advancing or (self.goal.rolling_back and not self.goal.paused):
            self._replace_broken()
        if self.advancing:
            self._replace_ready()
            self._add_surge()
        gone = {*self.steps.remove, *self.steps.replace}
        self.steps.remake = [unit.index for unit in self.lost if unit.index not in gone]
        self._name_awaited()
        return self.steps

    def _fill_vacancies(self) -> None:
        for index in self.vacant:
            # A gap that the update would open anyway serves as its first replacement.
            first_try = self.advancing and not self.updated and not self._surges()
            takes_target = self.goal.verified or index in self.goal.replacing or first_try
            if takes_target and index not in self.partitioned:
                self._start(index, self.steps.create)
            else:
                self.steps.fallback.append(index)

    def _trim_extras(self) -> None:
        """Keeps the extras that are of use as surge, and drops the rest as the floor allows."""
        if not self.goal.has_turn:
            for unit in self.extras[::-1]:
                self._drop(unit)
            self.steps.surge = [unit.index for unit in self.extras if unit.surge]
            return
        old = self.old_ready or self.old_broken or self.held_back
        needed = old or self.steps.fallback or self.goal.paused
        usable = list(filter(self._is_usable, self.extras))
        usable.sort(key=lambda unit: (not unit.available, not unit.updated, not unit.placed))
        kept = set(usable[: self.budget.surge if needed else 0])
        for unit in sorted(set(self.extras) - kept, reverse=True):
            self._drop(unit)
        for unit in sorted(kept, reverse=True):  # what the floor holds back counts as surge first
            if len(self.extras) > self.budget.surge and not unit.ready:
                self._drop(unit)
        self.steps.surge = [unit.index for unit in self.extras if unit in kept or unit.surge]
        if self.goal.keep_surge and self.advancing:
            self.successors = [u for u in usable if u in kept and u.placed and u in self.extras]

    def _is_usable(self, extra: Unit) -> bool:
        """A surge unit of an earlier target can stand in for an old unit, but can't be kept."""
        stands_in = extra.surge and extra.ready and (self.goal.paused or not self.goal.keep_surge)
        return stands_in or (extra.updated and not extra.retired)

    def _drop(self, extra: Unit) -> None:
        if self._is_last_resort(extra):
            return
        if self._take_out(extra):
            self.extras.remove(extra)
            self.steps.remove.append(extra.index)

    def _is_last_resort(self, extra: Unit) -> bool:
        """On scale-in, one ready unit stays beyond the count until a wanted one counts."""
        last = self.available == 1 if extra.available else extra.ready and self.ready == 1
        return last and bool(self.wanted) and not extra.draining

    def _replace_broken(self) -> None:
        """Old units that are not ready cost no budget."""
        broken = [unit for unit in self.old_broken if unit.replace_because is None]
        if not self.goal.verified and (self.in_flight or self.roomless or self._surges()):
            # A fallback unit is only starting. It keeps its revision while the new one is tried.
            replacing = self.goal.replacing
            # One that has no future goes, and the next pass fills its gap on the stable revision.
            self.steps.remove += [unit.index for unit in broken if unit.discredited]
            broken = [unit for unit in broken if not unit.discredited]
            broken = [unit for unit in broken if not unit.fallback or unit.index in replacing]
        if not self.goal.rolling_back and self.ready >= self.budget.min_available:
            # Linked units go together, or the first would wait for ever on the next.
            linked = sum(unit.index in self.goal.base for unit in broken) if self.goal.linked else 0
            broken = broken[: max(linked, self.budget.batch - len(self.in_flight))]
        for unit in broken:
            self._replace(unit)

    def _replace_ready(self) -> None:
        limit = self.goal.max_updated
        # A surge unit of an earlier target is an old one too, and leaves no slot for a new one.
        old_surge = any(unit.ready and not unit.updated for unit in self.extras)
        while len(self.old_ready) > int(self.goal.keep_last_old and not old_surge):
            if limit is not None and self.updated >= limit:
                return
            # If each has a successor that is loading, replacing one in place would gain nothing.
            covered = len(self.old_ready) <= len(self.successors) and not self._can_swap()
            if covered or not self._take_out(self.old_ready[0]):
                return
            self._replace(self.old_ready.pop(0))

    def _replace(self, old: Unit) -> None:
        if self._can_swap():
            self.steps.swap[old.index] = self.successors.pop(0).index
            self.updated += 1
        else:
            self._start(old.index, self.steps.replace)

    def _can_swap(self) -> bool:
        return bool(self.successors) and self.successors[0].available

    def _add_surge(self) -> None:
        missing = min(self.budget.surge, self._old_serving()) - len(self.extras)
        if missing <= 0:
            return
        # The lowest that are free, so that the indices of kept units stay below the ceiling.
        taken = {*self.wanted, *self.goal.base, *(unit.index for unit in self.extras)}
        free = (index for index in count(self.goal.first_free) if index not in taken)
        for index in islice(free, missing):
            reused = index in self.steps.remove
            if reused:
                self.steps.remove.remove(index)
            (self.steps.replace if reused else self.steps.create).append(index)
            self.steps.surge.append(index)
            self.extras.append(Unit(index, True, ready=False, available=False, placed=False))

    def _name_awaited(self) -> None:
        surging = [unit for unit in self.extras if unit.updated and not unit.available]
        self.steps.awaited = self.in_flight + [unit.index for unit in surging]
        under_way = self.in_flight + [unit.index for unit in surging if unit.placed]
        # A surge unit with no room blocks nothing while the update can move without it.
        can_move = under_way or self.steps.swap or self.available > self.budget.floor
        self.steps.blocking = under_way if can_move else self.steps.awaited
        # So does a unit that never had room, unless the update can't end without it.
        left_to_do = self.old_ready or self.extras
        if not self.steps.awaited and not (can_move if left_to_do else self.tried):
            self.steps.awaited = self.steps.blocking = self.roomless

    def _surges(self) -> bool:
        """Whether a surge unit is trying the target, or is about to."""
        on_trial = any(unit.updated for unit in self.extras)
        return bool(self.budget.surge and (self._old_serving() or on_trial))

    def _old_serving(self) -> int:
        return len(self.old_ready) + sum(unit.ready for unit in self.held_back)

    def _start(self, index: int, step: list[int]) -> None:
        step.append(index)
        (self.roomless if index in self.goal.roomless else self.in_flight).append(index)
        self.updated += 1

    def _take_out(self, unit: Unit) -> bool:
        """Books the unit's deletion, unless that would break the floor."""
        left = self.available if unit.available else self.ready
        # A surge unit stands in for another, also after a switch to OnDelete has ended the turn.
        guarded = self.goal.has_turn or unit.surge or unit.retired
        if guarded and unit.ready and left <= self.budget.floor:
            return False
        self.ready -= unit.ready
        self.available -= unit.available
        return True
