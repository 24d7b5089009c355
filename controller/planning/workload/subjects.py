"""Tells the fit who each pod that has no node is: its labels, and the domains that it shares."""

from collections.abc import Callable, Iterable, Sequence

from controller.api.core.demand import Demand, Scope, Subject
from controller.planning.placement.claims import Pin
from controller.planning.placement.levels import Topology
from controller.planning.placement.topology import anchored_domain
from controller.planning.workload.batches import Batching
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.metadata import pod_labels

_MOST_ANCHORS = 8
_MOST_LATER = 256


def name_subjects(
    layout: Layout, batching: Batching, inputs: SetPlanInput, topology: Topology
) -> None:
    """Fills in `subject` for each slot of a batch."""
    if not batching.batches:
        return
    members: dict[str, list[PodSlot]] = {}
    for slot in layout.slots() if topology.packings else ():
        for scope in scopes_of(slot, layout, inputs, topology):
            members.setdefault(scope.name, []).append(slot)
    anchors = {name: _nodes_of(slots) for name, slots in members.items()}
    for batch in batching.batches:
        together, known = set(batch.minimum), dict[str, Scope]()
        for slot in (*batch.slots, *batch.scaled):
            if slot.bound or slot.unit.revision is None:
                continue
            scopes = scopes_of(slot, layout, inputs, topology) if topology.packings else []
            for scope in (each for each in scopes if each.name not in known):
                later = () if anchors[scope.name] else _later(scope, members[scope.name], together)
                known[scope.name] = scope._replace(anchors=anchors[scope.name], later=later)
            keys = slot.pod.metadata.labels if slot.pod else None
            if keys is None and _has_rules(slot):
                keys = pod_labels(slot, layout, inputs.owner)
            own = tuple(known[each.name] for each in scopes)
            slot.subject = Subject(inputs.owner.namespace, keys, own)


def scopes_of(
    slot: PodSlot, layout: Layout, inputs: SetPlanInput, topology: Topology
) -> list[Scope]:
    view, replica = slot.unit.component.view, f"{inputs.owner.namespace}/{layout.name}"
    group = view.name if view.group else ""
    return topology.scopes(replica, group, slot.unit.index, slot.member.template.name)


def rollback_subjects(
    unit: PlannedUnit, layout: Layout, inputs: SetPlanInput, topology: Topology
) -> Callable[[str], Subject | None]:
    """By clique, for the pods that would take the unit's place. Only other units anchor them."""
    if not topology.packings:
        return lambda clique: None
    anchors: dict[str, list[PodSlot]] = {}
    for slot in (each for each in layout.slots() if each.bound and each.unit is not unit):
        for scope in scopes_of(slot, layout, inputs, topology):
            anchors.setdefault(scope.name, []).append(slot)
    return {
        slot.member.template.name: Subject(
            inputs.owner.namespace,
            scopes=tuple(
                scope._replace(
                    name=f"{scope.name}/", anchors=_nodes_of(anchors.get(scope.name, ()))
                )
                for scope in scopes_of(slot, layout, inputs, topology)
            ),
        )
        for slot in unit.slots
    }.get


def anchored_pin(slot: PodSlot, inputs: SetPlanInput) -> Pin:
    """For a scheduler that packs each PodGroup by itself, and so can't keep two together."""
    domains = (
        anchored_domain(scope.levels[-1], map(inputs.node_labels, scope.anchors))
        for scope in (slot.subject.scopes if slot.subject else ())
    )
    return Pin(tuple(sorted({pair for each in domains for pair in each or ()})))


def _has_rules(slot: PodSlot) -> bool:
    assert slot.unit.revision is not None
    shared = slot.unit.revision.identity
    exclusive = shared is not None and shared.is_exclusive
    return exclusive or any(slot.unit.revision.demands[slot.member.template.name].rules)


def _nodes_of(slots: Iterable[PodSlot]) -> tuple[str, ...]:
    nodes = (slot.pod.node for slot in slots if slot.pod and slot.bound and not slot.pod.finished)
    return tuple(dict.fromkeys(nodes))[:_MOST_ANCHORS]


def _later(
    scope: Scope, slots: Sequence[PodSlot], together: set[PodSlot]
) -> tuple[tuple[Demand, ...], ...]:
    """The scope's other pods with the surge of its next update, and then without that."""
    others = [slot for slot in slots if slot not in together]
    surging = (slot.unit for slot in slots if slot.unit.component.budget.surge)
    surge = max((unit.slots for unit in surging if not scope.of_one_unit), key=len, default=[])
    tiers = dict.fromkeys([_demands([*others, *surge]), _demands(others)])
    return tuple(each for each in tiers if 0 < len(each) <= _MOST_LATER)


def _demands(slots: Iterable[PodSlot]) -> tuple[Demand, ...]:
    return tuple(
        slot.unit.revision.pod_demand(slot.member.template.name).room
        for slot in slots
        if slot.unit.revision
    )
