"""Sorts the seats that have no node into batches, each of which is placed whole or not at all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from controller.api import labels
from controller.planning.placement.claims import Purpose
from controller.planning.sets.layout import Layout, PlannedUnit, Seat
from controller.planning.sets.view import Children


@dataclass(slots=True, eq=False)
class Batch:
    """A base gang, a group replica, or one pod of something that is already placed."""

    name: str
    minimum: list[Seat]  # what must be placed together
    followers: list[Seat] = field(default_factory=list)  # its other pods, which go afterwards
    dependants: list[Seat] = field(default_factory=list)  # scaled gangs that wait on a base gang
    stamp: str = ""  # its epoch or attempt
    lone: bool = False

    @property
    def seats(self) -> list[Seat]:
        return self.minimum + self.followers

    @property
    def unit(self) -> PlannedUnit:
        return self.minimum[0].unit

    @property
    def purpose(self) -> Purpose:
        purposes = {seat.unit.purpose for seat in self.minimum}
        return next(each for each in Purpose if each in purposes)

    @property
    def released(self) -> bool:
        return any(seat.released for seat in self.minimum)


@dataclass(slots=True)
class Batching:
    batches: list[Batch] = field(default_factory=list)
    marks: dict[str, set[str]] = field(default_factory=dict)  # by gang: what has been whole


def placed_marks(children: Children, gang: str) -> set[str]:
    found = children.gangs.get(gang)
    text = found.metadata.annotations.get(labels.PLACED, "") if found else ""
    return set(filter(None, text.split(",")))


def sort_into_batches(layout: Layout, children: Children) -> Batching:
    """What has once been whole stays marked so. Its later pods are repairs, and go one by one."""
    result = Batching(marks={unit.gang: set() for unit in layout.units} | {layout.name: set()})
    stored = {gang: placed_marks(children, gang) for gang in result.marks}
    for unit in layout.units:
        # Somebody deleted the PodGang, and its marks with it. What serves is not given up for that.
        if unit.gang not in children.gangs and any(pod.ready for pod in unit.pods):
            stored[unit.gang] |= {layout.epoch, unit.attempt}
    base = [seat for unit in layout.units if unit.gang == layout.name for seat in unit.seats]
    if layout.epoch not in stored[layout.name]:
        minimum = _minimum(seat for seat in base if not seat.unit.surge)
        if not all(seat.bound for seat in minimum):
            batch = _batch(layout.name, base, minimum, layout.epoch)
            batch.dependants = [seat for seat in layout.seats() if seat.unit.gang != layout.name]
            result.batches.append(batch)
            return result
    if any(unit.pods for unit in layout.units):
        result.marks[layout.name].add(layout.epoch)
    for unit in layout.units:
        if unit.attempt and not (unit.placed or unit.attempt in stored[unit.gang]):
            name = f"{unit.component.view.object_name}-{unit.index}"
            if minimum := _minimum(unit.seats):
                result.batches.append(_batch(name, unit.seats, minimum, unit.attempt))
            continue
        if unit.attempt and unit.pods:
            result.marks[unit.gang].add(unit.attempt)
        for seat in unit.seats:
            if not seat.bound:
                result.batches.append(
                    Batch(f"{seat.member.clique}/{seat.index}", [seat], lone=True)
                )
    return result


def _batch(name: str, seats: Sequence[Seat], minimum: list[Seat], stamp: str) -> Batch:
    chosen = set(minimum)
    return Batch(name, minimum, [seat for seat in seats if seat not in chosen], stamp=stamp)


def _minimum(seats: Iterable[Seat]) -> list[Seat]:
    """Each PodGroup's `minReplicas` seats, taking first those that have come furthest."""
    by_clique: dict[str, list[Seat]] = {}
    for seat in seats:
        by_clique.setdefault(seat.member.clique, []).append(seat)
    minimum = []
    for own in by_clique.values():
        component = own[0].unit.component.view
        needed = own[0].member.minimum if component.group else component.minimum
        own.sort(key=lambda seat: (not seat.bound, not seat.released, seat.pod is None))
        minimum += own[:needed]
    return minimum
