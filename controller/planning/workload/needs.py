"""Turns a set's batches into claims on the cluster's room."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from controller.api import labels
from controller.api.core.builtin import PriorityClass
from controller.api.core.demand import Demand, Subject
from controller.api.grove.podcliqueset import Update
from controller.api.times import to_seconds
from controller.planning.placement.claims import Claim, Holding, Purpose
from controller.planning.workload.batches import Batch
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot, began_at, slot_demand
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.sizes import as_stable

# In placement timeouts. Preempted pods may take minutes to stop, as jobs that checkpoint do.
_PREEMPTION_PATIENCE = 10

# For a unit, and then for one of its cliques: who the pods of its rollback would be.
WayBack = Callable[[PlannedUnit], Callable[[str], Subject | None]]


def claim_for(
    batch: Batch,
    revisions: Revisions,
    update: Update | None,
    priorities: Mapping[str, PriorityClass],
    now: float,
    way_back: WayBack,
) -> Claim:
    unplaced = [slot for slot in batch.minimum if not slot.bound]
    pods = tuple((slot.member.clique, slot_demand(slot, priorities)) for slot in unplaced)
    purpose = batch.purpose
    first = batch.minimum[0].pod
    since = began_at(batch.stamp) if batch.stamp else first.created_at if first else now
    if update and purpose is not Purpose.GROWTH:
        since = _joined_at(update)
    gang_class = revisions.heading.data.priority_class_name
    priority = max(demand.priority for _, demand in pods)
    if gang_class and gang_class in priorities:
        priority = priorities[gang_class].value
    replacing = purpose is Purpose.REPLACEMENT and not batch.unit.returning
    rollback = _rollback(batch.minimum, revisions, way_back) if replacing else ()
    placed = (
        tuple(slot.pod for slot in batch.minimum if slot.pod and slot.bound) if rollback else ()
    )
    component = batch.unit.component.claimant
    return Claim(
        batch.name,
        pods,
        purpose,
        component,
        since,
        priority,
        batch.single,
        batch.released,
        rollback,
        placed,
    )


def keep_room(batch: Batch, revisions: Revisions, way_back: WayBack) -> Claim:
    """While a replacement backs off, the old unit's room stays reserved for a rollback."""
    return Claim(
        batch.name,
        (),
        Purpose.REPLACEMENT,
        rollback=_old_demands(batch.minimum, revisions, way_back),
    )


def rollback_claims(layout: Layout, revisions: Revisions, way_back: WayBack) -> list[Claim]:
    """A placed replacement that has yet to count keeps the room that its rollback would need."""
    return [
        Claim(
            _rollback_name(unit), (), Purpose.REPLACEMENT, rollback=demands, placed=tuple(unit.pods)
        )
        for unit in layout.units
        if unit.placed
        and unit.purpose is Purpose.REPLACEMENT
        and not unit.returning
        and (demands := _rollback(unit.slots, revisions, way_back))
    ]


def holdings(
    layout: Layout, units: Sequence[PlannedUnit], update: Update, *, stopped: bool
) -> tuple[Holding, ...]:
    """`units` may be other replicas' too, as one whose turn was interrupted keeps its surge."""
    return tuple(
        Holding(
            component.claimant,
            _joined_at(update),
            tuple(
                pod
                for unit in units
                if (unit.surge or unit.index in unit.component.view.retired)
                and unit.component.view.name == component.view.name
                for pod in unit.pods
                if pod.node
            ),
            stopped,
        )
        for component in layout.plan.components
        if component.has_turn
    )


def released_at(slots: Sequence[PodSlot]) -> float:
    """When the first of their gates lifted. A pod that never had one counts from its creation."""
    pods = [slot.pod for slot in slots if slot.pod and slot.released]
    notes = [(pod.metadata.annotations.get(labels.RELEASED_AT, ""), pod) for pod in pods]
    return min(int(note) if note.isdecimal() else pod.created_at for note, pod in notes)


def placement_deadline(slots: Sequence[PodSlot], began: float, timeout: float) -> float:
    """When a gang whose gates lifted at `began` must be placed.

    Giving up while the scheduler preempts for it would only have the victims killed again. Once
    a pod has got its node that way, the others have the usual time from then.
    """
    pods = [slot.pod for slot in slots if slot.pod]
    usual, latest = began + 1 + timeout, began + 1 + _PREEMPTION_PATIENCE * timeout
    if any(pod.nominated_node for pod in pods):
        return latest
    last_bound = max((pod.scheduled_at for pod in pods), default=began)
    return min(latest, last_bound + 1 + timeout) if last_bound >= int(usual) else usual


def _joined_at(update: Update) -> float:
    return to_seconds(update.components[0].joined_at)


def _rollback_name(unit: PlannedUnit) -> str:
    return f"{unit.component.view.object_name}/{unit.index}/rollback"


def _rollback(
    slots: Sequence[PodSlot], revisions: Revisions, way_back: WayBack
) -> tuple[Demand, ...]:
    """The room to reserve for a rollback. None is needed if old and new pods ask for the same."""
    if not revisions.rollout.can_abort or revisions.stable is None:
        return ()
    demands = _old_demands(slots, revisions, way_back)
    new = [revisions.heading.pod_demand(slot.member.template.name).room for slot in slots]
    return () if [each.room for each in demands] == new else demands


def _old_demands(
    slots: Sequence[PodSlot], revisions: Revisions, way_back: WayBack
) -> tuple[Demand, ...]:
    revision, demands = revisions.stable or revisions.heading, []
    subject_of = way_back(slots[0].unit) if slots else None
    for member, count in Counter(slot.member for slot in slots).items():
        size = as_stable(member.template, revisions.stable_members).spec.replicas
        resized = size != member.template.spec.replicas
        name = member.template.name
        demand = revision.pod_demand(name)._replace(
            subject=subject_of(name) if subject_of else None
        )
        demands += [demand] * (size if resized else count)
    return tuple(demands)
