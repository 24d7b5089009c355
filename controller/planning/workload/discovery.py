"""Lets a pod find the pods of its own revision, as an engine can't pair with another version.

In each set replica, every revision that a pod was made on has a headless Service, which selects on
a label of its own. Labels can change while a pod runs, so a pod that an update leaves as it is
becomes a peer of the new revision too, with no restart.

Its variables can't change, and go on naming the revision that it was made on. So once no pod needs
that revision apart from the others, its Service follows the one that serves.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from controller.api import labels, names
from controller.api.grove.revision import Revision
from controller.kube.objects import Json
from controller.planning.serving.observed import serving_of
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.metadata import Values
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.window import TooNarrow

_Part = tuple[str, str]  # a component, and a unit hash
_Parts = Mapping[str, frozenset[_Part]]  # by revision


@dataclass(frozen=True, slots=True)
class Discovery:
    """Of one set replica."""

    replica: str
    selected: _Parts  # the units that each revision's Service selects

    def labels_of(self, slot: PodSlot) -> Values:
        """Any other such label goes, or each update would leave one more on the pods that stay."""
        part, present = _part_of(slot.unit), slot.pod.metadata.labels if slot.pod else ()
        keys: Values = {key: None for key in present if key.startswith(labels.PEER_OF)}
        for revision, parts in self.selected.items():
            if part in parts:
                keys[labels.PEER_OF + revision] = self.replica
        return keys

    def variables(self, revision: str, dns_suffix: str) -> dict[str, str]:
        service = names.revision_service(self.replica, revision)
        return {
            "TIDEGATE_REVISION_SERVICE": f"{service}.{dns_suffix}",
            "TIDEGATE_REVISION_SELECTOR": f"{labels.PEER_OF}{revision}={self.replica}",
        }

    def service_spec(self, revision: str, *, publish_unready: bool) -> Json:
        return {
            "clusterIP": "None",
            "selector": {labels.PEER_OF + revision: self.replica, labels.IN_DNS: "true"},
            "publishNotReadyAddresses": publish_unready,
        }


def plan_discovery(layout: Layout, revisions: Revisions, inputs: SetPlanInput) -> Discovery | None:
    """None for a LeaderWorkerSet, which has its own variables, and for a model of one pod."""
    notes = inputs.owner.annotations
    if revisions.spec.identity or (labels.SERVE in notes and not serving_of(notes).gang):
        return None
    made_on = _made_on(layout)
    # Where all was made on one revision, there is nothing to choose.
    selected = _choose(made_on, layout, revisions) if len(made_on) > 1 else made_on
    found, window = Discovery(layout.name, selected), inputs.children.window
    if window and window.discovery.get(layout.name, found) != found:
        raise TooNarrow
    return found


def _made_on(layout: Layout) -> _Parts:
    """The units whose pods name each revision, with pods that are about to go or to be made."""
    found: dict[str, set[_Part]] = defaultdict(set)
    for component in layout.plan.view.components:
        for unit in component.units.values():
            for keys in (pod.metadata.labels for pod in unit.pods):
                part = component.name, keys.get(labels.UNIT_HASH, "")
                found[keys.get(labels.REVISION, "")].add(part)
    for slot in layout.slots():
        if slot.pod is None and slot.unit.revision:
            found[slot.unit.revision.hash].add(_part_of(slot.unit))
    return {revision: frozenset(parts) for revision, parts in sorted(found.items()) if revision}


def _choose(made_on: _Parts, layout: Layout, revisions: Revisions) -> _Parts:
    """For each Service, the revision that serves best among those that all of its users are of."""
    known = {**revisions.history, revisions.spec.hash: revisions.spec}
    whole = {name: _parts_of(known[name], layout) for name in sorted(known)}
    present = set(map(_part_of, layout.units))
    ready = Counter(_part_of(unit) for unit in layout.units if unit.ready)
    for view in layout.plan.view.components:
        ready.update({(view.name, each): count for each, count in view.hidden_by_hash.items()})

    def standing(parts: frozenset[_Part]) -> tuple[int, int, int]:
        counts = [ready[each] for each in parts]
        return sum(map(bool, counts)), len(present & parts), sum(counts)

    selected = {}
    for name, users in made_on.items():
        own = whole.get(name, frozenset()) | users
        selected[name] = max([own, *(x for x in whole.values() if users <= x)], key=standing)
    return selected


def _parts_of(revision: Revision, layout: Layout) -> frozenset[_Part]:
    components = layout.plan.view.components
    return frozenset((each.name, revision.unit_hash(each.clique_names)) for each in components)


def _part_of(unit: PlannedUnit) -> _Part:
    component = unit.component.view
    if unit.pods or unit.revision is None:
        return component.name, unit.view.label(labels.UNIT_HASH)
    return component.name, unit.revision.unit_hash(component.clique_names)
