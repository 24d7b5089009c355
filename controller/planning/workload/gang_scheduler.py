"""What planning needs of a gang scheduler, and the PodGroups that one is asked to place."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from controller.api.grove.scheduler_group import SchedulerGroup
from controller.api.grove.template import Template
from controller.api.grove.validation import TEMPLATE
from controller.api.hashing import content_hash
from controller.kube.objects import Json, ObjectMeta, Resource
from controller.planning.placement.claims import Purpose
from controller.planning.placement.levels import Packing, Topology
from controller.planning.workload.batches import Batch, Batching
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.metadata import Copied, Wanted, inherited

_DIGEST_LENGTH = 8
_STEM_LENGTH = 63 - 1 - _DIGEST_LENGTH  # a PodGroup's name may have to fit in a label


class GroupPacking(NamedTuple):
    """The topology constraints within one PodGroup."""

    topology: str
    whole: Packing | None
    replicas: Mapping[str, tuple[Packing, Sequence[str]]]  # by group replica, with its PodCliques
    cliques: Mapping[str, Packing]


class GroupRequest(NamedTuple):
    minimums: Mapping[str, int]  # by PodClique; each at least 1
    queue: str
    priority_class: str
    optional: tuple[str, ...] = ()  # its other PodCliques, of which no pod is demanded for now
    packing: GroupPacking | None = None

    @property
    def total(self) -> int:
        return max(1, sum(self.minimums.values()))


class Quirks(NamedTuple):
    """Where a scheduler needs other treatment than most."""

    # It counts a pod under the PodGroup that this label named when the pod was placed, for good.
    pinning_label: str = ""
    # It evicts the rest of a PodGroup that stays below one of its minimums.
    evicts_short_gangs: bool = False
    # If the scheduler has put this pod in a PodGroup of its own making: what to tell the user.
    regrouped: Callable[[ObjectMeta], str] = lambda _pod: ""


class GangScheduler(Protocol):
    """It may also have an attribute `quirks`."""

    resource: Resource[SchedulerGroup]
    queue_key: str  # the label or annotation that names the queue; empty if it has no queues
    needs_queue: bool
    owns: frozenset[str]  # spec fields and labels that are the scheduler's once it is created
    annotations: Mapping[str, str]  # for the PodGroup and the PodGang

    def spec(self, request: GroupRequest) -> Json:
        """A field that is None is left out, or removed."""

    def pod_marks(self, group: str, clique: str) -> Wanted: ...


def quirks_of(scheduler: GangScheduler | None) -> Quirks:
    return getattr(scheduler, "quirks", Quirks())


@dataclass(slots=True)
class Grouping:
    """The scheduler's PodGroups for one set replica."""

    homes: dict[PlannedUnit, str] = field(default_factory=dict)
    minimums: dict[str, dict[str, int]] = field(default_factory=dict)  # by PodClique; may be 0
    gangs: dict[str, str] = field(default_factory=dict)  # the PodGang that owns each
    regrouped: set[PodSlot] = field(default_factory=set)  # taking these back would never end

    def judged_as(self, batch: Batch) -> str:
        """The PodGroup whose status says why the batch has no nodes, if any does.

        A pod that joins a placed gang has none. Schedulers don't keep such a PodGroup's
        conditions current, and write their reason on the pod.
        """
        return "" if batch.single else self.homes.get(batch.unit, "")


def group_for_scheduler(layout: Layout, batching: Batching, scheduler: GangScheduler) -> Grouping:
    """One PodGroup for each gang, and one for each unit that is being recreated.

    The gang's PodGroup stops demanding such a unit, which is placed whole through its own. It
    then moves back, unless the scheduler can't follow a move.
    """
    grouping, quirks = Grouping(), quirks_of(scheduler)
    bound = Counter(slot.member.clique for slot in layout.slots() if slot.bound)
    apart = {batch.unit for batch in batching.batches if _goes_apart(batch, layout, bound)}
    for unit in layout.units:
        component = unit.component.view
        if quirks.pinning_label:
            home = _lasting_home(unit, quirks.pinning_label, apart=unit in apart)
        else:
            home = _own_group(unit) if unit in apart else unit.gang
        grouping.homes[unit] = home
        grouping.gangs |= {home: unit.gang, unit.gang: unit.gang}
        grouping.minimums.setdefault(unit.gang, {})
        minimums = grouping.minimums.setdefault(home, {})
        for member in unit.view.members:
            if component.group:
                needed = member.minimum
            else:  # a surge pod counts toward the minimum only once it is placed
                available = minimums.get(member.clique, 0) + (unit.placed or not unit.surge)
                needed = max(1, min(available, component.minimum))
            if needed:
                minimums[member.clique] = needed
    _relax_for_single_pods(grouping, layout, batching, quirks)
    grouping.regrouped = {
        slot for slot in layout.slots() if slot.pod and quirks.regrouped(slot.pod.metadata)
    }
    return grouping


def packing_of(pod_group: str, grouping: Grouping, topology: Topology) -> GroupPacking | None:
    """The set's constraint holds for each of its PodGroups, so that one can't span two domains."""
    if not (packings := topology.packings):
        return None
    replicas, cliques = {}, dict[str, Packing]()
    for unit in (unit for unit, home in grouping.homes.items() if home == pod_group):
        view, members = unit.component.view, unit.view.members
        cliques |= {
            x.clique: packings[x.template.name] for x in members if x.template.name in packings
        }
        if view.group and view.name in packings:
            names = [each.clique for each in members]
            replicas[f"{view.object_name}-{unit.index}"] = packings[view.name], names
    return GroupPacking(topology.reference, packings.get(""), replicas, cliques)


def regrouping_problem(scheduler: GangScheduler | None, layouts: Iterable[Layout]) -> str:
    regrouped = quirks_of(scheduler).regrouped
    pods = (slot.pod for layout in layouts for slot in layout.slots() if slot.pod)
    return next(filter(None, (regrouped(pod.metadata) for pod in pods)), "")


def _own_group(unit: PlannedUnit) -> str:
    return f"{unit.component.view.object_name}-new-{unit.index}"


def _lasting_home(unit: PlannedUnit, label: str, *, apart: bool) -> str:
    """A unit stays in the PodGroup that its first pod was made for.

    A new PodGroup is named after the revision too, or the terminating pods of the unit's
    predecessor would count toward its minimum. One pod needs no PodGroup to be placed whole.
    """
    stem = _own_group(unit)[:_STEM_LENGTH]
    for pod in unit.pods:
        home = pod.metadata.labels.get(label, "")
        if home == unit.gang or home.startswith(stem):
            return home
    if apart and unit.component.view.group and unit.revision:
        digest = content_hash([_own_group(unit), unit.revision.hash], _DIGEST_LENGTH)
        return f"{stem}-{digest}"
    return unit.gang


def _relax_for_single_pods(
    grouping: Grouping, layout: Layout, batching: Batching, quirks: Quirks
) -> None:
    """Lowers the minimums of a running PodGroup while one of its pods has no node.

    One that has lost every pod, as to preemption, keeps them, and so comes back whole.
    """
    for home in {grouping.homes[batch.unit] for batch in batching.batches if batch.single}:
        slots = (slot for slot in layout.slots() if grouping.homes[slot.unit] == home)
        bound = Counter(slot.member.clique for slot in slots if slot.bound)
        minimums = grouping.minimums[home]
        if bound and quirks.pinning_label:
            # Its count misses any pod that was ever relabelled, so the pod must not depend on it.
            minimums.clear()
        elif bound and quirks.evicts_short_gangs:
            # When to give up on a short gang is for `terminationDelay` to say.
            minimums |= {clique: min(count, bound[clique]) for clique, count in minimums.items()}


def _goes_apart(batch: Batch, layout: Layout, bound: Counter[str]) -> bool:
    unit = batch.unit
    if batch.name == layout.name:
        return False
    component = unit.component.view
    if not batch.single:
        # Under `keepSurge` a surge replica reuses the index, and so the gang, of one that is going.
        follows = unit.surge and component.settings.keep_surge
        return unit.gang == layout.name or unit.purpose is Purpose.REPLACEMENT or follows
    short = not component.group and bound[component.object_name] < component.minimum
    return short and unit.purpose is Purpose.REPLACEMENT


def queue_of(scheduler: GangScheduler, owner: ObjectMeta, template: Template) -> str:
    return next((queue for _, queue in _queues(scheduler, owner, template)), "")


def queue_problem(scheduler: GangScheduler, owner: ObjectMeta, template: Template) -> str | None:
    chosen = queue_of(scheduler, owner, template)
    if scheduler.needs_queue and not chosen:
        return f"metadata.labels[{scheduler.queue_key}]: {template.scheduler_name} needs a queue"
    for path, queue in _queues(scheduler, owner, template):
        if queue != chosen:
            return f"{path}[{scheduler.queue_key}]: {queue} differs from {chosen}; all must agree"
    return None


def _queues(
    scheduler: GangScheduler, owner: ObjectMeta, template: Template
) -> Iterator[tuple[str, str]]:
    passed_down = inherited(owner)
    places = [("metadata", passed_down.under(owner.labels, owner.annotations))]
    places += [
        (f"{TEMPLATE}.cliques[{position}]", Copied(each.labels, each.annotations))
        for position, each in enumerate(template.cliques)
    ]
    for path, place in places:
        for name, values in (("labels", place.labels), ("annotations", place.annotations)):
            if queue := values.get(scheduler.queue_key):
                yield f"{path}.{name}", queue
