"""A set replica as it will be once the steps are taken: a slot for every pod that should exist."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from controller.api import labels, names
from controller.api.core.builtin import PriorityClass, with_priority
from controller.api.core.demand import Demand, SchedulingSpec, Subject, demand_of
from controller.api.core.pod import Pod
from controller.api.grove.revision import Revision
from controller.kube.objects import ObjectMeta
from controller.planning.leaderworkerset.member import GroupMember, member_at
from controller.planning.placement.claims import Pin, Purpose
from controller.planning.workload.admitted import like
from controller.planning.workload.components import ComponentPlan, ReplicaPlan
from controller.planning.workload.observed import ComponentView, Member, UnitView
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.sizes import as_stable


@dataclass(slots=True, eq=False)
class PodSlot:
    unit: "PlannedUnit" = field(repr=False)
    member: Member
    index: int
    pod: Pod | None
    representative: bool = False  # an HPA on the set reads this pod for the whole set replica
    protected: bool = False  # our disruption budget holds its eviction
    earlier_crash: str = ""  # what a new pod here carries over
    left_node: str = ""  # where the ready pod ran that this pass deletes for it
    subject: Subject | None = None  # for the fit, while it has no node
    pin: Pin = Pin()  # what the fit chose, once its gate may lift

    @property
    def bound(self) -> bool:
        return self.pod is not None and bool(self.pod.node)

    @property
    def released(self) -> bool:
        return self.pod is not None and not self.pod.held

    @property
    def group_member(self) -> GroupMember | None:
        """Its place in a LeaderWorkerSet, if the set runs one."""
        revision, clique = self.unit.revision, self.member.template.name
        return member_at(revision, self.unit.index, clique, self.index) if revision else None


@dataclass(slots=True, eq=False)
class PlannedUnit:
    component: ComponentPlan = field(repr=False)
    view: UnitView
    gang: str
    revision: Revision | None  # None if its ControllerRevision is lost; then it can't be repaired
    pods: list[Pod]  # those of `view` that stay
    surge: bool = False
    fallback: bool = False
    attempt: str = ""
    base_gang: str = ""
    slots: list[PodSlot] = field(default_factory=list)

    @property
    def index(self) -> int:
        return self.view.index

    @property
    def placed(self) -> bool:
        return self.view.placed and len(self.pods) == len(self.view.pods)

    @property
    def ready(self) -> bool:
        return self.view.ready and len(self.pods) == len(self.view.pods)

    @property
    def purpose(self) -> Purpose:
        if self.surge:
            return Purpose.SURGE
        steps = self.component.steps
        replaced = self.index in steps.replace or (
            self.component.has_turn and self.index in steps.awaited
        )
        owed_room = replaced and self.index not in self.component.roomless
        return Purpose.REPLACEMENT if owed_room or self.returning else Purpose.GROWTH

    @property
    def returning(self) -> bool:
        """A drain or a restart is making it again, on the revision that it had."""
        return self.index in self.component.kept and self.index not in self.component.steps.replace

    @property
    def name(self) -> str:
        view = self.component.view
        noun = ("surge " if self.surge else "") + ("replica" if view.group else "pod")
        return f"{noun} {self.index} of {view.object_name}"


@dataclass(slots=True)
class Layout:
    plan: ReplicaPlan
    epoch: str = ""
    units: list[PlannedUnit] = field(default_factory=list)
    removals: list[list[Pod]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.plan.view.name

    def slots(self) -> Iterator[PodSlot]:
        return (slot for unit in self.units for slot in unit.slots)

    def discard_units(self) -> None:
        """Units and slots refer to each other, so only a garbage collection would free them."""
        while self.units:
            self.units.pop().slots.clear()


def lay_out(plan: ReplicaPlan, revisions: Revisions, now: float) -> Layout:
    layout = Layout(plan)
    stamp = f"{int(now * 1000):x}"
    for position, component in enumerate(plan.components):
        steps, view = component.steps, component.view
        gone = (*steps.remove, *steps.replace, *steps.remake)
        fresh = {*steps.create, *steps.replace, *steps.remake}
        layout.removals += [view.units[index].pods for index in gone]
        for index in sorted((view.units.keys() - gone) | fresh):
            unit = _planned(
                component, view.unit(index), layout.name, revisions, fresh=index in fresh
            )
            if view.group:
                inherited = unit.view.annotation(labels.ATTEMPT) if unit.pods else ""
                unit.attempt = inherited or f"{stamp}.{position}.{index}"
            layout.units.append(unit)
    epochs = (
        pod.metadata.annotations.get(labels.EPOCH) for unit in layout.units for pod in unit.pods
    )
    layout.epoch = next(filter(None, epochs), stamp)
    if chosen := _representative(layout.units, has_served=bool(revisions.rollout.stable)):
        chosen.representative = True
    return layout


def began_at(epoch_or_attempt: str) -> float:
    try:
        return int(epoch_or_attempt.partition(".")[0], 16) / 1000
    except ValueError:
        return 0.0


def slot_demand(slot: PodSlot, priorities: Mapping[str, PriorityClass]) -> Demand:
    """A pod that doesn't exist yet asks for what its template does."""
    if slot.pod:
        return slot.pod.demand._replace(subject=slot.subject)
    assert slot.unit.revision is not None
    name = slot.member.template.name
    demand = slot.unit.revision.pod_demand(name)
    pod_spec = slot.unit.revision.data.cliques[name].pod_spec
    if (member := slot.group_member) and slot.subject and member.has_own_demand:
        own = demand_of(
            msgspec.convert(member.spec(pod_spec, slot.subject.namespace), SchedulingSpec)
        )
        demand = like(own, demand)
    demand = demand._replace(subject=slot.subject)
    return with_priority(demand, priorities.get(pod_spec.get("priorityClassName", "")))


def slot_name(slot: PodSlot, owner: ObjectMeta, taken: Container[str], salt: str = "") -> str:
    assert slot.unit.revision is not None
    unit_hash = slot.unit.revision.unit_hash(slot.unit.component.view.clique_names)
    return names.pod(owner.uid, slot.member.clique, slot.index, unit_hash + salt, taken)


def _representative(units: list[PlannedUnit], *, has_served: bool) -> PodSlot | None:
    """The first pod of the first component's first ready unit.

    An HPA counts a replica only while this pod is ready. If it were always at index 0, replacing
    that one unit would hide the whole replica's load, and the set would scale in. A set that has
    yet to serve has no load, so there the label doesn't chase its pods as they get ready.
    """
    filled = [unit for unit in units if unit.slots]
    peers = (unit for unit in filled if unit.component is filled[0].component)
    first = min(peers, key=lambda unit: has_served and not unit.ready, default=None)
    return first.slots[0] if first else None


def _planned(
    component: ComponentPlan,
    view: UnitView,
    base_gang: str,
    revisions: Revisions,
    *,
    fresh: bool,
) -> PlannedUnit:
    index, owner, steps = view.index, component.view, component.steps
    fallback = index in steps.fallback
    revision: Revision | None
    if (fresh or not view.pods) and index in component.kept and index not in steps.replace:
        revision = component.kept[index]
        fallback = revision is not revisions.heading
    elif fallback:
        revision = revisions.stable
    elif fresh or not view.pods or view.label(labels.UNIT_HASH) == component.target_hash:
        revision = revisions.heading
    else:
        revision = revisions.history.get(view.label(labels.REVISION))
        fallback = view.is_fallback_for(component.target_hash)
    scaled = owner.group is not None and index not in owner.base
    gang = names.scaled_gang(owner.object_name, index, owner.base_replicas) if scaled else base_gang
    pods = [] if fresh else view.pods
    if owner.group and revision and not pods:
        view = _sized_for(revision, view, owner, revisions)
    surge = index in steps.surge
    unit = PlannedUnit(component, view, gang, revision, pods, surge, fallback, base_gang=base_gang)
    for member in view.members:
        for pod_index in member.indices:
            pod = None if fresh else member.pods.get(pod_index)
            if pod or revision:
                unit.slots.append(PodSlot(unit, member, pod_index, pod))
    for slot in unit.slots if fresh else ():
        # One that was not ready may have been so because of its node.
        if (old := slot.member.pods.get(slot.index)) and old.ready:
            slot.left_node = old.node
    return unit


def _sized_for(
    revision: Revision, view: UnitView, group: ComponentView, revisions: Revisions
) -> UnitView:
    """A group replica that is about to be made, with the member counts of its revision."""
    templates = group.cliques
    if revision.unit_hash(group.clique_names) != revisions.spec.unit_hash(group.clique_names):
        templates = [as_stable(each, revisions.stable_members) for each in templates]
    return UnitView(view.index, list(map(Member.sized_by, view.members, templates)))
