"""Which units and set replicas a pass has left at rest, so that `focus.py` may hide them."""

from collections.abc import Iterable, Iterator

from controller.api import labels
from controller.api.core.pod import POD, Pod
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podgang import POD_GANG
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.workload import dns
from controller.planning.workload.awaited import unit_key
from controller.planning.workload.batches import Batching
from controller.planning.workload.components import ComponentPlan
from controller.planning.workload.desired import Desired
from controller.planning.workload.evictions import USER_BUDGET
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.plan import SetPlan

Name = tuple[str, str]  # an object's kind and name, or one of these and what it says
PODS_OF = "pods of"  # a PodClique
SLOT = "slot"  # a standalone clique and an index, as CLIQUE/INDEX
REPLICA = "replica"  # a set replica's index


def may_hide(desired: Desired, plan: SetPlan) -> bool:
    """A scheduler's PodGroups, shared claims and a clash of budgets are found from all pods."""
    clash = any(each.reason == USER_BUDGET for each in plan.status.conditions)
    return desired.inputs.places_gangs and not (desired.devices or desired.view.oversized or clash)


def may_hide_units(
    component: ComponentPlan, layout: Layout, batching: Batching, desired: Desired
) -> bool:
    """Not where one unit's fate depends on which the others are, and not just on how many."""
    inputs, view, packings = desired.inputs, component.view, desired.topology.packings
    revisions = (each.identity for each in desired.revisions.history.values())
    return layout.plan.view.wanted and not (
        any(batch.name == layout.name for batch in batching.batches)
        or view.object_name in desired.moves
        or view.settings.partition
        or view.settings.keep_surge
        or view.wanted != range(view.size)
        or inputs.spec.template.restart_policy != "None"
        or layout.name in desired.restarts
        or labels.HOLD_EVICTIONS in inputs.owner.annotations
        or any(each and each.unique_subdomain for each in revisions)
        or desired.topology.problem
        or "" in packings
        or (view.group is None and view.name in packings)
    )


def may_hide_unit(unit: PlannedUnit, layout: Layout) -> bool:
    """The base gang's group replicas are part of its marks, and of one another's startup order."""
    in_base = unit.component.view.group is not None and unit.gang == layout.name
    return not (in_base or any(slot.representative for slot in unit.slots))


def names_of(unit: PlannedUnit) -> Iterator[Name]:
    view = unit.component.view
    if view.group is None:
        yield SLOT, f"{view.object_name}/{unit.index}"
        yield from ((POD.kind, pod.metadata.name) for pod in unit.pods)
        return
    yield POD_GANG.kind, unit.gang
    for member in unit.view.members:
        yield from ((POD_CLIQUE.kind, member.clique), (PODS_OF, member.clique))


class Restless:
    """All that the plan writes to, or that a status has a record of."""

    def __init__(self, desired: Desired, plan: SetPlan) -> None:
        self._inputs = desired.inputs
        statuses, writes = (desired.inputs.status, plan.status), plan.children
        pods = [pod for bundle in plan.removals for pod in bundle]
        pods += [pod for pod, _ in plan.pod_patches]
        self._uids = {pod.metadata.uid for pod in pods}
        self._names = {(x.resource.kind, x.body["metadata"]["name"]) for x in writes.creates}
        self._names |= {(x.resource.kind, x.live.metadata.name) for x in writes.patches}
        self._names |= {(x.resource.kind, x.live.metadata.name) for x in writes.deletes}
        for pod in (pod for bundle in desired.view.strays for pod in bundle):
            clique = pod.metadata.controller.name if pod.metadata.controller else ""
            index = pod.metadata.labels.get(labels.POD_INDEX)
            self._names |= {(PODS_OF, clique), (SLOT, f"{clique}/{index}")}
        self._timed = {each.key for status in statuses for each in stored_rollout(status).timed}
        self._failed = {(x.clique, x.index) for status in statuses for x in status.failures}
        self._restarted = {each.name for status in statuses for each in status.restarts}
        self._drained = {each.name for status in statuses for each in status.drains}
        self._turns = {index for x in statuses if x.update for index in x.update.turns}

    def replica_rests(self, layout: Layout, names: Iterable[Name]) -> bool:
        inputs, components = self._inputs, layout.plan.components
        return not (
            layout.plan.view.index in self._turns
            or layout.name in self._restarted
            or not self._names.isdisjoint(names)
            or dns.wake_times([layout], inputs.children, inputs.now)
            or any(each.view.object_name in self._drained for each in components)
            or any(
                not len(each.units)
                == len(each.view.wanted)
                == len(self.resting_units(layout, each))
                for each in components
            )
        )

    def resting_units(self, layout: Layout, component: ComponentPlan) -> list[PlannedUnit]:
        wanted = set(component.view.wanted)
        counting = {x.index for x in component.units if x.available and not x.replace_because}
        return [
            unit
            for unit in layout.units
            if unit.component is component
            and unit.index in counting
            and unit.index in wanted
            and self._rests(unit, layout)
        ]

    def _rests(self, unit: PlannedUnit, layout: Layout) -> bool:
        view, cliques = unit.component.view, self._inputs.children.cliques
        return (
            bool(unit.revision and unit.slots)
            and not unit.surge
            and all(slot.pod and self._is_sound(slot.pod, layout) for slot in unit.slots)
            and all((slot.member.clique, slot.index) not in self._failed for slot in unit.slots)
            and unit_key(layout, unit) not in self._timed
            and f"{view.object_name}-{unit.index}" not in self._restarted
            and self._names.isdisjoint(names_of(unit))
            # A member with a `/scale` of its own is counted toward the set's limit of pods.
            and all(
                cliques[each.clique].spec.replicas == each.template.spec.replicas
                for each in (unit.view.members if view.group else ())
            )
        )

    def _is_sound(self, pod: Pod, layout: Layout) -> bool:
        notes = pod.metadata.annotations
        return (
            bool(pod.ready and pod.node)
            and not (pod.trouble or pod.draining)
            and pod.node not in self._inputs.draining_nodes
            and pod.metadata.uid not in self._uids
            and notes.get(labels.EPOCH) == layout.epoch
            and dns.is_selectable(pod, self._inputs.now)
        )
