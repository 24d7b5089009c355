"""Sorts pod slots that have no node into batches, each of which is placed whole or not at all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from controller.api import labels
from controller.planning.placement.claims import Purpose
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.observed import Children


@dataclass(slots=True, eq=False)
class Batch:
    """A base gang, a group replica, or one pod of something that is already placed."""

    name: str
    minimum: list[PodSlot]  # what must be placed together
    optional: list[PodSlot] = field(default_factory=list)  # its other pods, which go afterwards
    scaled: list[PodSlot] = field(default_factory=list)  # scaled gangs that wait on a base gang
    stamp: str = ""  # the base gang's epoch, or the group replica's attempt
    single: bool = False

    @property
    def slots(self) -> list[PodSlot]:
        return self.minimum + self.optional

    @property
    def unit(self) -> PlannedUnit:
        return self.minimum[0].unit

    @property
    def purpose(self) -> Purpose:
        purposes = {slot.unit.purpose for slot in self.minimum}
        return next(each for each in Purpose if each in purposes)

    @property
    def scoped(self) -> bool:
        return any(slot.subject and slot.subject.scopes for slot in self.minimum)

    @property
    def released(self) -> bool:
        return any(slot.released for slot in self.minimum)


@dataclass(slots=True)
class Batching:
    batches: list[Batch] = field(default_factory=list)
    marks: dict[str, set[str]] = field(default_factory=dict)  # by gang: stamps once placed whole


def placed_marks(children: Children, gang: str) -> set[str]:
    found = children.gangs.get(gang)
    text = found.metadata.annotations.get(labels.PLACED, "") if found else ""
    return set(filter(None, text.split(",")))


def sort_into_batches(layout: Layout, children: Children) -> Batching:
    """A gang that has been placed whole is marked so on its PodGang.

    If it then loses pods, those are placed one by one, and the rest keep their nodes.
    """
    result = Batching(marks={unit.gang: set() for unit in layout.units} | {layout.name: set()})
    stored = {gang: placed_marks(children, gang) for gang in result.marks}
    for unit in layout.units:
        # If somebody deleted the PodGang and its marks, a gang that serves still counts as placed.
        if unit.gang not in children.gangs and any(pod.ready for pod in unit.pods):
            stored[unit.gang] |= {layout.epoch, unit.attempt}
    base = [slot for unit in layout.units if unit.gang == layout.name for slot in unit.slots]
    if layout.epoch not in stored[layout.name]:
        minimum = minimum_of(slot for slot in base if not slot.unit.surge)
        if not all(slot.bound for slot in minimum):
            batch = _batch(layout.name, base, minimum, layout.epoch)
            batch.scaled = [slot for slot in layout.slots() if slot.unit.gang != layout.name]
            result.batches.append(batch)
            return result
    if any(unit.pods for unit in layout.units):
        result.marks[layout.name].add(layout.epoch)
    for unit in layout.units:
        if unit.attempt and not (unit.placed or unit.attempt in stored[unit.gang]):
            name = f"{unit.component.view.object_name}-{unit.index}"
            if minimum := minimum_of(unit.slots):
                result.batches.append(_batch(name, unit.slots, minimum, unit.attempt))
            continue
        if unit.attempt and unit.pods:
            result.marks[unit.gang].add(unit.attempt)
        for slot in unit.slots:
            if not slot.bound:
                result.batches.append(
                    Batch(f"{slot.member.clique}/{slot.index}", [slot], single=True)
                )
    return result


def _batch(name: str, slots: Sequence[PodSlot], minimum: list[PodSlot], stamp: str) -> Batch:
    chosen = set(minimum)
    return Batch(name, minimum, [slot for slot in slots if slot not in chosen], stamp=stamp)


def minimum_of(slots: Iterable[PodSlot]) -> list[PodSlot]:
    """Each PodGroup's `minReplicas` slots, preferring bound pods, then ungated ones."""
    by_clique: dict[str, list[PodSlot]] = {}
    for slot in slots:
        by_clique.setdefault(slot.member.clique, []).append(slot)
    minimum = []
    for own in by_clique.values():
        component = own[0].unit.component.view
        needed = own[0].member.minimum if component.group else component.minimum
        own.sort(key=lambda slot: (not slot.bound, not slot.released, slot.pod is None))
        minimum += own[:needed]
    return minimum
