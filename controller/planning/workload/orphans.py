"""Lets one broken replica of a set give up its nodes, when that makes another whole.

After two gangs each lose a node, their other pods hold the very room that either needs. Neither
serves, and the scheduler can mend neither.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from controller.api.core.pod import Pod
from controller.planning.placement.capacity import PerNode, add, add_all, taken_by
from controller.planning.placement.claims import Purpose
from controller.planning.placement.queue import Queue
from controller.planning.workload.batches import Batching, minimum_of
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot, slot_demand


@dataclass(frozen=True, slots=True)
class Orphan:
    """A group replica or set replica that was placed whole, and is now short of its minimum."""

    name: str
    slots: Sequence[PodSlot]
    missing: Sequence[Pod]  # they exist, and have no node

    @property
    def held(self) -> list[Pod]:
        return [slot.pod for slot in self.slots if slot.pod and slot.bound]

    @property
    def since(self) -> float:
        return max(pod.created_at for pod in self.missing)


def who_gives_way(
    layouts: Sequence[tuple[Layout, Batching]],
    queue: Queue,
    timeout: float,
    now: float,
    wake_at: list[float],
) -> Iterator[tuple[Orphan, Orphan]]:
    """Each orphan that is to go, with the one that it makes room for. The least short is mended."""
    orphans = [each for layout, batching in layouts for each in _orphans(layout, batching)]
    if len(orphans) < 2:
        return
    wake_at += [at for each in orphans if (at := each.since + 1 + timeout) > now]
    due = [each for each in orphans if now >= each.since + 1 + timeout]
    due.sort(key=lambda each: (len(each.missing), each.name))
    freed: PerNode = {}
    while len(due) > 1:
        mended = due.pop(0)
        demands = [slot_demand(slot, {}) for slot in mended.slots if slot.pod in mended.missing]
        victims: list[Orphan] = []
        room: PerNode = {}
        add_all(room, freed)
        while (nodes := queue.would_fit(demands, room, now)) is None and len(victims) < len(due):
            victims.append(due[-1 - len(victims)])
            add_all(room, taken_by(victims[-1].held))
        if nodes is not None:
            yield from ((victim, mended) for victim in victims)
            del due[len(due) - len(victims) :]
            for demand, node in zip(demands, nodes, strict=True):
                add(room.setdefault(node, {}), demand.requests, -1)
            freed = room


def _orphans(layout: Layout, batching: Batching) -> Iterator[Orphan]:
    """Only a gang that has been placed whole has its pods repaired one by one."""
    units = {batch.unit: None for batch in batching.batches if batch.single}
    if not units:
        return
    standalone = [unit for unit in layout.units if not unit.component.view.group]
    if _short(standalone):
        base = [unit for unit in layout.units if unit.gang == layout.name]
        yield from _orphan(layout.name, layout.units, _short(base))
    else:
        for unit in (each for each in units if each.component.view.group):
            name = f"{unit.component.view.object_name}-{unit.index}"
            yield from _orphan(name, [unit], _short([unit]))


def _short(units: Sequence[PlannedUnit]) -> list[PodSlot]:
    return [s for s in minimum_of(s for unit in units for s in unit.slots) if not s.bound]


def _orphan(name: str, units: Sequence[PlannedUnit], short: list[PodSlot]) -> Iterator[Orphan]:
    """None if a pod can't even be made, or if an update or a drain is replacing it."""
    missing = [slot.pod for slot in short if slot.pod and slot.unit.purpose is Purpose.GROWTH]
    orphan = Orphan(name, [slot for unit in units for slot in unit.slots], missing)
    if missing and len(missing) == len(short) and orphan.held:
        yield orphan
