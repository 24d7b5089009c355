"""What planning needs of a gang scheduler, and the PodGroups that one is asked to place."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from controller.api.grove.scheduler_group import SchedulerGroup
from controller.api.grove.template import Template
from controller.api.grove.validation import TEMPLATE
from controller.kube.objects import Json, ObjectMeta, Resource
from controller.planning.placement.claims import Purpose
from controller.planning.workload.batches import Batch, Batching
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.metadata import Copied, Wanted, inherited


class GroupRequest(NamedTuple):
    minimums: Mapping[str, int]  # by PodClique; each at least 1
    queue: str
    priority_class: str

    @property
    def total(self) -> int:
        return max(1, sum(self.minimums.values()))


class GangScheduler(Protocol):
    resource: Resource[SchedulerGroup]
    queue_key: str  # the label or annotation that names the queue; empty if it has no queues
    needs_queue: bool
    owns: frozenset[str]  # spec fields and labels that are the scheduler's once it is created
    annotations: Mapping[str, str]  # for the PodGroup and the PodGang

    def spec(self, request: GroupRequest) -> Json:
        """A field that is None is left out, or removed."""

    def pod_marks(self, group: str, clique: str) -> Wanted: ...


@dataclass(slots=True)
class Grouping:
    """The scheduler's PodGroups for one set replica."""

    homes: dict[PlannedUnit, str] = field(default_factory=dict)
    minimums: dict[str, dict[str, int]] = field(default_factory=dict)
    gangs: dict[str, str] = field(default_factory=dict)  # the PodGang that owns each


def group_for_scheduler(layout: Layout, batching: Batching) -> Grouping:
    """One PodGroup for each gang, and a temporary one for each unit that is being recreated.

    KAI evicts a gang that stays short, so the gang's PodGroup stops demanding such a unit. The
    unit is placed whole through its own PodGroup, and then moves back.
    """
    grouping = Grouping()
    bound = Counter(slot.member.clique for slot in layout.slots() if slot.bound)
    apart = {batch.unit for batch in batching.batches if _goes_apart(batch, layout, bound)}
    for unit in layout.units:
        component = unit.component.view
        home = f"{component.object_name}-new-{unit.index}" if unit in apart else unit.gang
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
    return grouping


def _goes_apart(batch: Batch, layout: Layout, bound: Counter[str]) -> bool:
    unit = batch.unit
    if batch.name == layout.name:
        return False
    if not batch.single:
        return unit.gang == layout.name or unit.purpose is Purpose.REPLACEMENT
    component = unit.component.view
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
