"""A set's children arranged as replicas, components and units. Nothing is decided here."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from math import inf

from controller.api import labels, names
from controller.api.core.disruption_budget import DisruptionBudget
from controller.api.core.pod import Pod
from controller.api.grove.indices import decode, first_indices
from controller.api.grove.podclique import PodClique
from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.podgang import PodGang
from controller.api.grove.scalinggroup import ScalingGroup
from controller.api.grove.scheduler_group import SchedulerGroup
from controller.api.grove.template import CliqueTemplate, GroupTemplate
from controller.api.limits import MAX_PODS_PER_SET
from controller.api.rolling_update import SetRollingUpdate
from controller.kube.objects import Bare, ObjectMeta
from controller.planning.rollout.steps import Because
from controller.planning.workload.failures import FailureLog
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.sizes import as_made
from controller.planning.workload.window import Window

_DEFAULT_SETTINGS = SetRollingUpdate()


@dataclass(frozen=True, slots=True)
class Children:
    """What the set owns, by name."""

    cliques: Mapping[str, PodClique]
    groups: Mapping[str, ScalingGroup]
    gangs: Mapping[str, PodGang]
    pods: Mapping[str, Sequence[Pod]]  # by PodClique; none is terminating
    services: Mapping[str, Bare] = field(default_factory=dict)
    autoscalers: Mapping[str, Bare] = field(default_factory=dict)
    scheduler_groups: Mapping[str, SchedulerGroup] = field(default_factory=dict)
    resource_claims: Mapping[str, Bare] = field(default_factory=dict)
    compute_domains: Mapping[str, Bare] = field(default_factory=dict)
    terminating: Sequence[Pod] = ()  # only where a restart policy may wait for them
    disruption_budgets: Sequence[DisruptionBudget] = ()  # all of the namespace's
    pod_names: Container[str] = ()  # every name in use in the namespace
    stopping: Callable[[str], Pod | None] = lambda name: None  # the terminating pod of that name
    window: Window | None = None  # if the rest leaves out what is at rest


@dataclass(slots=True, eq=False)
class Member:
    """One PodClique's share of a unit."""

    clique: str
    template: CliqueTemplate
    indices: Sequence[int]
    minimum: int
    pods: dict[int, Pod]

    def sized_by(self, template: CliqueTemplate) -> "Member":
        """Takes the template's count only if that has changed, so that a `/scale` is not undone."""
        unchanged = template.spec.replicas == self.template.spec.replicas
        size = len(self.indices) if unchanged else template.spec.replicas
        return replace(_member(self.clique, template, size), pods=self.pods)

    def ready_since(self) -> float | None:
        times = sorted(pod.ready_changed_at for pod in self.pods.values() if pod.ready)
        if len(times) < self.minimum:
            return None
        return times[self.minimum - 1] if self.minimum else 0.0

    @property
    def placed(self) -> bool:
        return sum(bool(pod.node) for pod in self.pods.values()) >= self.minimum


class UnitView:
    """A pod of a standalone clique, or a replica of a scaling group. It may have no pods yet."""

    __slots__ = ("index", "members", "placed", "pods", "ready_since", "replace_because")

    def __init__(self, index: int, members: list[Member]) -> None:
        self.index, self.members = index, members
        self.pods = [pod for member in members for pod in member.pods.values()]
        self.replace_because: Because | None = None  # marked later, by drains and restarts
        self.placed = all(member.placed for member in members)
        times = [since for member in members if (since := member.ready_since()) is not None]
        self.ready_since = max(times) if len(times) == len(members) else None

    @property
    def ready(self) -> bool:
        return self.ready_since is not None

    @property
    def steady_at(self) -> float:
        return max((pod.steady_at for pod in self.pods if pod.ready), default=0.0)

    @property
    def crashes_again(self) -> bool:
        return any(pod.last_crash and pod.last_crash.count > 1 for pod in self.pods)

    @property
    def draining(self) -> bool:
        return any(pod.draining for pod in self.pods)

    @property
    def vacant(self) -> bool:
        return not self.pods and any(member.indices for member in self.members)

    def is_fallback_for(self, target: str) -> bool:
        """Whether it lacks a pod, or got one on its old revision during the update to `target`."""
        return any(len(member.pods) < len(member.indices) for member in self.members) or any(
            pod.metadata.annotations.get(labels.STAND_IN_FOR) == target for pod in self.pods
        )

    def label(self, key: str) -> str:
        return self.pods[0].metadata.labels.get(key, "") if self.pods else ""

    def annotation(self, key: str) -> str:
        return self.pods[0].metadata.annotations.get(key, "") if self.pods else ""


@dataclass(slots=True)
class ComponentView:
    """A standalone clique or a scaling group, in one set replica."""

    name: str
    object_name: str
    group: GroupTemplate | None
    cliques: Sequence[CliqueTemplate]
    wanted: Sequence[int]
    min_available: int
    base_replicas: int = 0
    units: dict[int, UnitView] = field(default_factory=dict)  # all wanted ones, and any with pods
    order: str = ""  # the annotation INDICES, which `wanted` follows
    retired: Collection[int] = ()  # unless a surge unit has taken the index since
    # By unit hash: ready units that a narrow pass doesn't see. `wanted`, `minimum` and the budget
    # leave them out too, so counts still compare as they would with them.
    hidden_by_hash: Mapping[str, int] = field(default_factory=dict)

    @property
    def base(self) -> Sequence[int]:
        """The indices of a group's replicas in the base gang."""
        return first_indices(self.order, self.base_replicas)

    def follow(self, child: PodClique | ScalingGroup | None) -> None:
        """Takes the indices that kept surge units have left it with."""
        if child and (order := _order_of(child)):
            self.order, self.wanted = order, first_indices(order, len(self.wanted))
            retired = decode(child.metadata.annotations.get(labels.RETIRED, ""))
            self.retired = {index for index in retired if index not in self.wanted}

    @property
    def hidden(self) -> int:
        return sum(self.hidden_by_hash.values())

    @property
    def size(self) -> int:
        return len(self.wanted) + self.hidden

    def narrow(self, window: Window | None) -> None:
        if window and self.object_name in window.units:
            self.wanted, self.hidden_by_hash = window.units[self.object_name]

    @property
    def settings(self) -> SetRollingUpdate:
        return (self.group or self.cliques[0]).rolling_update or _DEFAULT_SETTINGS

    @property
    def clique_names(self) -> Sequence[str]:
        return self.group.clique_names if self.group else (self.name,)

    @property
    def minimum(self) -> int:
        whole = min(self.min_available, self.size)
        return max(whole - self.hidden, min(whole, 1))

    @property
    def ready_units(self) -> int:
        return sum(unit.ready for unit in self.units.values())

    def unit(self, index: int) -> UnitView:
        return self.units.get(index) or UnitView(index, self.blank_members(index))

    def blank_members(self, index: int) -> list[Member]:
        if self.group is None:
            return [Member(self.object_name, self.cliques[0], (index,), 1, {})]
        return [
            _member(names.member(self.object_name, index, each.name), each, each.spec.replicas)
            for each in self.cliques
        ]


@dataclass(slots=True)
class ReplicaView:
    index: int
    name: str
    components: list[ComponentView]
    wanted: bool = True  # False if it is kept after a scale-in, as no wanted replica serves
    weight: int = 1  # itself, and those just like it that a narrow pass doesn't see

    @property
    def available(self) -> bool:
        return all(each.ready_units >= each.minimum for each in self.components)

    def pods(self) -> Iterator[Pod]:
        return (
            pod for each in self.components for unit in each.units.values() for pod in unit.pods
        )


@dataclass(slots=True)
class SetView:
    replicas: list[ReplicaView]
    # Pods that belong to no unit, in the bundles in which they should be deleted.
    strays: list[list[Pod]]
    wake_at: list[float]
    oversized: bool  # /scale asks for more pods than a set may have, so it is not followed


def observe(
    owner: ObjectMeta,
    spec: SetSpec,
    revisions: Revisions,
    children: Children,
    failures: FailureLog,
    now: float,
) -> SetView:
    return _Observer(owner, spec, revisions, children, failures, now).observe()


def passes_down(child: ObjectMeta, template_replicas: int, *, autoscaled: bool) -> bool:
    """Whether the template's count overrides the child's: only when it has just changed.

    An HPA neither scales to zero nor away from it, so those changes reach its target too.
    """
    counts = child.annotations.get(labels.TEMPLATE_REPLICAS), str(template_replicas)
    return counts[0] != counts[1] and (not autoscaled or "0" in counts)


def index_label(metadata: ObjectMeta, key: str) -> int:
    value = metadata.labels.get(key, "")
    return int(value) if value.isdecimal() else -1


def _member(clique: str, template: CliqueTemplate, replicas: int) -> Member:
    minimum = min(template.spec.min_available or replicas, replicas)
    return Member(clique, template, range(replicas), minimum, {})


def _order_of(child: PodClique | ScalingGroup | None) -> str:
    return child.metadata.annotations.get(labels.INDICES, "") if child else ""


def _indices_except(how_many: int, vacant: str | None) -> Sequence[int]:
    if not vacant:
        return range(how_many)
    skipped = {part.strip() for part in vacant.split(",")}
    return list(islice((index for index in count() if str(index) not in skipped), how_many))


class _Observer:
    def __init__(
        self,
        owner: ObjectMeta,
        spec: SetSpec,
        revisions: Revisions,
        children: Children,
        failures: FailureLog,
        now: float,
    ) -> None:
        self.owner, self.spec, self.children, self.now = owner, spec, children, now
        self.revisions, self.failures = revisions, failures
        self.templates = {each.name: each for each in spec.template.cliques}
        groups = spec.template.pod_clique_scaling_groups
        grouped = {name for group in groups for name in group.clique_names}
        self.standalone = [each for each in spec.template.cliques if each.name not in grouped]
        self.unclaimed = dict(children.pods)
        self.group_replicas: dict[str, set[int]] = {}
        for clique in children.cliques.values():
            if group := clique.metadata.labels.get(labels.GROUP):
                index = index_label(clique.metadata, labels.GROUP_REPLICA)
                self.group_replicas.setdefault(group, set()).add(index)
        self.indices = _indices_except(spec.replicas, owner.annotations.get(labels.VACANT_REPLICAS))
        self.weights = children.window.replicas if children.window else {}
        self.indices = list(self.weights) or self.indices
        self.view = SetView([], [], [], oversized=False)
        asked_for = (self._pods_asked_for(x) * self.weights.get(x, 1) for x in self.indices)
        self.view.oversized = sum(asked_for) > MAX_PODS_PER_SET

    def observe(self) -> SetView:
        self.view.replicas = [self._replica(index) for index in self.indices]
        leftovers: dict[int, list[Pod]] = {}
        for pods in self.unclaimed.values():
            for pod in pods:
                leftovers.setdefault(index_label(pod.metadata, labels.SET_REPLICA), []).append(pod)
        if leftovers and self.indices and not any(map(self._serves, self.view.replicas)):
            self._keep_one_that_serves(leftovers)
        self.view.strays += leftovers.values()
        return self.view

    def _replica(self, index: int) -> ReplicaView:
        groups = self.spec.template.pod_clique_scaling_groups
        components = [self._clique(index, each) for each in self.standalone]
        components += [self._group(index, each) for each in groups]
        name = names.set_replica(self.owner.name, index)
        return ReplicaView(index, name, components, weight=self.weights.get(index, 1))

    def _serves(self, replica: ReplicaView) -> bool:
        steady_at = max((pod.steady_at for pod in replica.pods() if pod.ready), default=0.0)
        if steady_at > self.now:
            self.view.wake_at.append(steady_at)
        return replica.available and steady_at <= self.now

    def _keep_one_that_serves(self, leftovers: dict[int, list[Pod]]) -> None:
        """Scale-in drops the highest indices. If only those serve, one of them stays for now."""
        for index in sorted(leftovers.keys() - {-1, *self.indices}):
            pods = leftovers[index]
            if any(pod.ready for pod in pods) and not any(pod.draining for pod in pods):
                strays = len(self.view.strays)
                replica = self._replica(index)
                if self._serves(replica):
                    self.view.replicas.append(replace(replica, wanted=False))
                    del leftovers[index]
                    return
                del self.view.strays[strays:]  # they go with the rest of the replica

    def _pods_asked_for(self, replica: int) -> int:
        total = 0
        for clique in self.standalone:
            total += self._clique_size(
                names.component(self.owner.name, replica, clique.name), clique
            )
        for group in self.spec.template.pod_clique_scaling_groups:
            name = names.component(self.owner.name, replica, group.name)
            members = [self.templates[each] for each in group.clique_names]
            replicas = self._group_size(name, group)
            wanted = first_indices(_order_of(self.children.groups.get(name)), replicas)
            made = [index for index in self.group_replicas.get(name, ()) if index in wanted]
            total += (replicas - len(made)) * sum(each.spec.replicas for each in members)
            for index in made:
                total += sum(
                    self._clique_size(names.member(name, index, each.name), each)
                    for each in members
                )
        return total

    def _clique_size(self, name: str, template: CliqueTemplate) -> int:
        child, spec = self.children.cliques.get(name), template.spec
        autoscaled = spec.auto_scaling_config is not None
        if child is None or passes_down(child.metadata, spec.replicas, autoscaled=autoscaled):
            return spec.replicas
        if self.view.oversized:
            pods = self.children.pods.get(name, ())
            present = sum(labels.SURGE not in pod.metadata.labels for pod in pods)
            return min(child.spec.replicas, max(spec.replicas, present))
        return child.spec.replicas

    def _group_size(self, name: str, template: GroupTemplate) -> int:
        child, autoscaled = self.children.groups.get(name), template.scale_config is not None
        if child is None or passes_down(child.metadata, template.replicas, autoscaled=autoscaled):
            return template.replicas
        if self.view.oversized:
            return min(child.spec.replicas, max(template.replicas, child.status.scheduled_replicas))
        return child.spec.replicas

    def _clique(self, replica: int, template: CliqueTemplate) -> ComponentView:
        name = names.component(self.owner.name, replica, template.name)
        vacant = self.owner.annotations.get(labels.VACANT_PODS)
        wanted = _indices_except(self._clique_size(name, template), vacant)
        minimum = template.spec.min_available or 1
        component = ComponentView(template.name, name, None, (template,), wanted, minimum)
        component.follow(self.children.cliques.get(name))
        component.narrow(self.children.window)
        pods = self._claim_pods(name)
        for index in sorted({*component.wanted, *pods}):
            own = {index: pods[index]} if index in pods else {}
            component.units[index] = UnitView(index, [Member(name, template, (index,), 1, own)])
        return component

    def _group(self, replica: int, template: GroupTemplate) -> ComponentView:
        name = names.component(self.owner.name, replica, template.name)
        cliques = [self.templates[each] for each in template.clique_names]
        wanted = range(self._group_size(name, template))
        child = self.children.groups.get(name)
        created_with = child.metadata.annotations.get(labels.BASE_REPLICAS, "") if child else ""
        base = int(created_with) if created_with.isdecimal() else template.min_available
        component = ComponentView(
            template.name, name, template, cliques, wanted, template.min_available, base
        )
        component.follow(child)
        component.narrow(self.children.window)
        for index in sorted({*component.wanted, *self.group_replicas.get(name, ())}):
            members = self._members(
                {names.member(name, index, each.name): each for each in cliques}
            )
            self._drop_minority_revisions(members)
            unit = UnitView(index, members)
            if unit.pods or index in component.wanted:
                component.units[index] = unit
        return component

    def _members(self, templates: dict[str, CliqueTemplate]) -> list[Member]:
        """By PodClique. Only a replica that runs the spec's revision takes the spec's counts."""
        current = self.revisions.spec.unit_hash([each.name for each in templates.values()])
        pods = [pod for name in templates for pod in self.unclaimed.get(name, ())]
        if not pods or min(pods, key=_seniority).metadata.labels.get(labels.UNIT_HASH) != current:
            children, completed = self.children.cliques, self.revisions.stable_members
            templates = {
                name: as_made(each, children.get(name), completed)
                for name, each in templates.items()
            }
        return [self._member(name, each) for name, each in templates.items()]

    def _member(self, name: str, template: CliqueTemplate) -> Member:
        member = _member(name, template, self._clique_size(name, template))
        for index, pod in self._claim_pods(name).items():
            if index in member.indices:
                member.pods[index] = pod
            else:
                self.view.strays.append([pod])
        return member

    def _drop_minority_revisions(self, members: list[Member]) -> None:
        """A former leader's late create can mix revisions in a unit. Ready, older pods win."""
        pods = [pod for member in members for pod in member.pods.values()]
        if len({pod.metadata.labels.get(labels.UNIT_HASH) for pod in pods}) <= 1:
            return
        kept = min(pods, key=_seniority).metadata.labels.get(labels.UNIT_HASH)
        for member in members:
            for index, pod in list(member.pods.items()):
                if pod.metadata.labels.get(labels.UNIT_HASH) != kept:
                    self.view.strays.append([member.pods.pop(index)])

    def _claim_pods(self, clique: str) -> dict[int, Pod]:
        by_index: dict[int, Pod] = {}
        for pod in sorted(self.unclaimed.pop(clique, ()), key=_seniority):
            index = index_label(pod.metadata, labels.POD_INDEX)
            replace_at = self.failures.replace_at((clique, index), pod) if pod.finished else inf
            if self.now >= replace_at or index < 0 or index in by_index:
                self.view.strays.append([pod])
                continue
            by_index[index] = pod
            if pod.finished:
                self.view.wake_at.append(replace_at)
        return dict(sorted(by_index.items()))


def _seniority(pod: Pod) -> tuple[bool, float, str]:
    return not pod.ready, pod.created_at, pod.metadata.name
