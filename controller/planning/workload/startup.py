"""Startup order: which cliques a pod starts after, and whether they are ready."""

from collections.abc import Mapping, Sequence

from controller.api import labels
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot


class StartupOrder:
    def __init__(self, layout: Layout, parents: Mapping[str, Sequence[str]]) -> None:
        self._parents, self._base_gang = parents, layout.name
        self._in_base: dict[str, dict[str, None]] = {}  # template name to its PodCliques, in order
        self._missing: dict[str, int] = {}  # by PodClique: ready pods still to come
        self._unready: dict[str, set[PlannedUnit]] = {}
        for slot in layout.slots() if parents else ():
            member, component = slot.member, slot.unit.component.view
            if slot.unit.gang == layout.name:
                self._in_base.setdefault(member.template.name, {})[member.clique] = None
            self._missing.setdefault(
                member.clique, member.minimum if component.group else component.minimum
            )
            if slot.pod and slot.pod.ready:
                self._missing[member.clique] -= 1
            else:
                self._unready.setdefault(member.clique, set()).add(slot.unit)

    def parents_of(self, unit: PlannedUnit, template_name: str) -> list[str]:
        """Full PodClique names. In a scaled gang, only parents in the same group replica count."""
        if unit.gang == self._base_gang:
            return self.parents_in_base(template_name)
        names = self._parents.get(template_name, ())
        return [member.clique for member in unit.view.members if member.template.name in names]

    def parents_in_base(self, template_name: str) -> list[str]:
        names = self._parents.get(template_name, ())
        return [clique for name in names for clique in self._in_base.get(name, ())]

    def has_waiter(self, slot: PodSlot) -> bool:
        return slot.member.template.name in self._parents

    def may_start(self, slot: PodSlot) -> bool:
        return not self._unmet(slot)

    def awaited_by(self, unit: PlannedUnit) -> set[PlannedUnit]:
        """The units that this one waits for. Empty if it is also unready for another reason."""
        others: set[PlannedUnit] = set()
        for slot in unit.slots:
            if slot.pod and slot.pod.ready:
                continue
            unmet = self._unmet(slot)
            if not slot.pod or not unmet or labels.MAY_START in slot.pod.metadata.annotations:
                return set()
            others.update(*(self._unready.get(clique, ()) for clique in unmet))
        return others - {unit}

    def _unmet(self, slot: PodSlot) -> list[str]:
        parents = self.parents_of(slot.unit, slot.member.template.name)
        return [clique for clique in parents if self._missing.get(clique, 0) > 0]
