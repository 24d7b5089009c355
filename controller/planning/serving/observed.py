"""A revision as it is in the cluster, reduced to replicas: single pods, or whole gangs."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

import msgspec

from controller.api import labels, names
from controller.api.conditions import EVICTIONS_HELD, INVALID_SPEC, STALLED, Condition, find
from controller.api.core.demand import Demand, SchedulingSpec, demand_of
from controller.api.core.pod import Pod
from controller.api.disruptions import Restart
from controller.api.failures import PodFailure
from controller.api.grove.podcliqueset import PodCliqueSet, Stuck
from controller.api.grove.template import CliqueTemplate, GroupTemplate, Template
from controller.api.kfservice.service import DEFAULT_PORT
from controller.api.times import to_seconds
from controller.kube.objects import Json, Model
from controller.planning.diagnosis import (
    NOT_READY,
    UNSCHEDULABLE,
    Cause,
    after_failure,
    has_lasting_error,
    has_started,
    why_unplaced,
    why_unready,
)
from controller.planning.serving.autoscaling import Load
from controller.planning.serving.revisions import MODEL_CLIQUE


class ServeAnnotation(Model, frozen=True):
    """The SERVE annotation. It outlives the revision's place in the spec."""

    clique: str
    port: int
    gang: bool


_ONE_POD = ServeAnnotation(MODEL_CLIQUE, DEFAULT_PORT, gang=False)


@dataclass(frozen=True)
class Replica:
    index: int
    created_at: float | None = None  # None while it has no pod
    placed_at: float | None = None
    ready_since: float | None = None
    cause: Cause | None = None  # why it is not placed, or not ready
    crashed: bool = False
    lasting_error: bool = False
    started: bool = False  # every container is past image and config errors
    in_flight: int = 0
    pods: tuple[Pod, ...] = ()
    failure: PodFailure | None = None  # the last, unless it has been ready since
    draining_nodes: tuple[str, ...] = ()  # those that it is on, if it moves for drains
    restarting: bool = False  # its restart holds its gates

    @property
    def ready(self) -> bool:
        return self.ready_since is not None

    @property
    def placed(self) -> bool:
        return self.placed_at is not None

    @property
    def broken(self) -> bool:
        """A failing probe alone doesn't count: a model that is loading looks the same."""
        return self.crashed or self.lasting_error

    @property
    def refused(self) -> bool:
        return not (self.placed or self.restarting) and self.cause is not None

    @property
    def must_move(self) -> bool:
        return self.ready and bool(self.draining_nodes)

    def counts_at(self, min_ready_seconds: float) -> float:
        if self.ready_since is None:
            return math.inf
        # With no wait asked for, a node whose clock runs ahead must not delay anything.
        soaked_at = self.ready_since + min_ready_seconds if min_ready_seconds else 0.0
        return max([soaked_at, *(pod.steady_at for pod in self.pods if pod.ready)])


class CliqueDemand(NamedTuple):
    """One PodClique's share of the least that a replica needs."""

    name: str  # as `place_in_gang` gives it
    minimum: int
    demand: Demand
    priority_class: str
    place: tuple[str, int, str]  # its group, that group's replica, and its template


@dataclass(frozen=True)
class ObservedRevision:
    """With no `uid`, its PodCliqueSet does not exist."""

    uid: str = ""
    serving: ServeAnnotation = _ONE_POD
    replicas: tuple[Replica, ...] = ()  # one for each index that its set wants
    draining: int = 0  # replicas that are no longer wanted, and not yet deleted
    terminating_until: float = 0.0  # when the last grace period of its placed pods ends
    has_pods: bool = False
    pods: tuple[Pod, ...] = ()  # none is terminating
    template: Template | None = None
    load: Load = field(default_factory=Load)
    obstacle: Cause | None = None  # why its set can't be made
    failures: tuple[PodFailure, ...] = ()
    restarts: tuple[Restart, ...] = ()
    stuck: tuple[Stuck, ...] = ()
    evictions: Condition | None = None  # its set's EvictionsHeld
    # By index: the draining nodes of replicas that have moved, and only finish their requests.
    moved: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def demands(self) -> list[CliqueDemand]:
        demands, template = [], self.template
        if template is None:
            return []
        for clique in template.cliques:
            spec, group = clique.spec, template.group_of(clique.name)
            minimum = (spec.min_available or spec.replicas or 1) if self.serving.gang else 1
            demand = demand_of(msgspec.convert(spec.pod_spec, SchedulingSpec))
            priority = spec.pod_spec.get("priorityClassName", "")
            for copy in range(group.min_available if group else 1):
                name = f"{group.name}-{copy}-{clique.name}" if group else clique.name
                place = group.name if group else "", copy, clique.name
                demands.append(CliqueDemand(name, minimum, demand, priority, place))
        return demands

    def best(
        self, wanted: int, counts: Callable[[Replica], bool] = lambda _: True
    ) -> tuple[Replica, ...]:
        """What it has after scaling to `wanted`. Unready replicas go first, then idle ones.

        One that must move is worth less than another that counts. That is how a drain ends.
        """

        def worth(each: Replica) -> tuple[int, ...]:
            standing = 1 if each.must_move else 2 * (not draining or counts(each))
            return each.ready, standing, not each.broken, each.placed, each.in_flight, -each.index

        if wanted < len(self.replicas):
            draining = any(each.must_move for each in self.replicas)
            return tuple(sorted(self.replicas, key=worth, reverse=True)[:wanted])
        return (*self.replicas, *self.new_replicas(wanted - len(self.replicas)))

    def new_replicas(self, how_many: int, taken: Iterable[Replica] = ()) -> list[Replica]:
        """At the lowest free indices. One that has moved is not called back."""
        used = {*self.moved, *(each.index for each in (*self.replicas, *taken))}
        free = (index for index in count() if index not in used)
        return [Replica(index, cause=self.obstacle) for index in islice(free, how_many)]


def serving_of(annotations: Mapping[str, str]) -> ServeAnnotation:
    try:
        return msgspec.json.decode(annotations.get(labels.SERVE, ""), type=ServeAnnotation)
    except msgspec.DecodeError:
        return _ONE_POD


def observe_revision(
    owner: PodCliqueSet,
    pods: Collection[Pod],
    busy: Mapping[str, int],
    load: Load,
    draining_nodes: Container[str] = (),
) -> ObservedRevision:
    """`busy` has the requests in flight by pod UID."""
    serving = serving_of(owner.metadata.annotations)
    index_label = labels.SET_REPLICA if serving.gang else labels.POD_INDEX
    by_index: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if not pod.metadata.terminating:
            by_index[pod.metadata.labels.get(index_label, "")].append(pod)
    replicas = tuple(
        _replica(owner, index, by_index.pop(str(index), []), busy, gang=serving.gang)
        for index in wanted_indices(owner, gang=serving.gang)
    )
    moved = {}
    if draining_nodes:
        replicas = tuple(
            replace(each, draining_nodes=_among(each.pods, draining_nodes)) for each in replicas
        )
        unwanted = ((index, own) for index, own in by_index.items() if index.isdecimal())
        moved = {int(n): nodes for n, own in unwanted if (nodes := _among(own, draining_nodes))}
    grace_ends = (to_seconds(pod.metadata.deletion_timestamp) for pod in pods if pod.node)
    return ObservedRevision(
        uid=owner.metadata.uid,
        serving=serving,
        replicas=replicas,
        draining=len(by_index),
        terminating_until=max(grace_ends, default=0.0),
        has_pods=bool(pods),
        pods=tuple(pod for pod in pods if not pod.metadata.terminating),
        template=owner.spec.template,
        load=load,
        failures=owner.status.failures,
        restarts=owner.status.restarts,
        stuck=owner.status.stuck,
        evictions=find(owner.status.conditions, EVICTIONS_HELD),
        moved=moved,
    )


def _among(pods: Iterable[Pod], nodes: Container[str]) -> tuple[str, ...]:
    return tuple(pod.node for pod in pods if pod.node in nodes)


def unmade_revision(body: Json) -> ObservedRevision:
    """From the PodCliqueSet that is about to be made, so that its room can be claimed first."""
    template = msgspec.convert(body["spec"]["template"], Template)
    return ObservedRevision(serving=serving_of(body["metadata"]["annotations"]), template=template)


def wanted_indices(owner: PodCliqueSet, *, gang: bool) -> list[int]:
    wanted = owner.spec.replicas
    if wanted and not gang:
        wanted = max(1, owner.spec.template.cliques[0].spec.replicas)
    key = labels.VACANT_REPLICAS if gang else labels.VACANT_PODS
    vacant = set(owner.metadata.annotations.get(key, "").split(","))
    return list(islice((index for index in count() if str(index) not in vacant), wanted))


def _replica(
    owner: PodCliqueSet, index: int, pods: list[Pod], busy: Mapping[str, int], *, gang: bool
) -> Replica:
    def suffice(some: list[Pod]) -> bool:
        return _is_whole(owner.spec.template, some) if gang else bool(some)

    # A pod that is wanted again in mid-drain is old and takes no request, but it hasn't failed.
    pods = [pod for pod in pods if not pod.draining]
    placed = [pod for pod in pods if pod.node]
    ready = [pod for pod in placed if pod.ready]
    created_at = min((pod.created_at for pod in pods), default=None)
    in_flight = sum(busy.get(pod.metadata.uid, 0) for pod in pods)
    failure = _last_failure(owner, index, gang=gang)
    if not suffice(placed):
        cause = _why_not_placed(owner, index, gang=gang) or why_unplaced(pods)
        restart = None if cause else _restart_under_way(owner, index)
        return Replica(
            index,
            created_at,
            cause=cause or restart,
            crashed=restart is not None and not restart.expected,
            in_flight=in_flight,
            pods=tuple(pods),
            failure=failure,
            restarting=restart is not None,
        )
    placed_at = max(pod.scheduled_at or pod.created_at for pod in placed)
    if suffice(ready):
        since = _ready_since(owner.spec.template, ready) if gang else ready[0].ready_changed_at
        return Replica(
            index, created_at, placed_at, since, started=True, in_flight=in_flight, pods=tuple(pods)
        )
    return Replica(
        index,
        created_at,
        placed_at,
        cause=after_failure(why_unready(pods), failure, pods),
        crashed=any(
            pod.finished or (pod.trouble is not None and pod.trouble.exit_code is not None)
            for pod in placed
        ),
        lasting_error=any(map(has_lasting_error, placed)),
        started=all(map(has_started, placed)),
        in_flight=in_flight,
        pods=tuple(pods),
        failure=failure,
    )


def _restart_under_way(owner: PodCliqueSet, index: int) -> Cause | None:
    name = names.set_replica(owner.metadata.name, index)
    for each in owner.status.restarts:
        if each.recovered_at is None and f"{each.name}-".startswith(f"{name}-"):
            message = f"{each.name} is being restarted: {each.cause.message}"
            return Cause(NOT_READY, message, expected=each.in_a_row < 2)
    return None


def _last_failure(owner: PodCliqueSet, index: int, *, gang: bool) -> PodFailure | None:
    prefix = f"{names.set_replica(owner.metadata.name, index)}-"
    own = (
        each
        for each in owner.status.failures
        if (each.clique.startswith(prefix) if gang else each.index == index)
    )
    return max(own, key=lambda each: each.at, default=None)


def _why_not_placed(owner: PodCliqueSet, index: int, *, gang: bool) -> Cause | None:
    """The set names one unit for each reason, which then speaks for the others too."""
    stuck = [each for each in owner.status.stuck if each.reason != NOT_READY]
    stuck.sort(key=lambda each: (each.replica if gang else each.index) != index)
    if stuck:
        return Cause(stuck[0].reason, stuck[0].message)
    stalled = find(owner.status.conditions, STALLED)
    if stalled and stalled.reason == INVALID_SPEC:  # admission refused our dry run before checking
        return Cause(INVALID_SPEC, stalled.message)
    errors = owner.status.last_errors
    return Cause(UNSCHEDULABLE, errors[0].description) if errors else None


def _ready_since(template: Template, ready: list[Pod]) -> float:
    """A spare pod that got ready later doesn't move it."""
    ready = sorted(ready, key=lambda pod: pod.ready_changed_at)
    enough = bisect_left(range(len(ready)), True, key=lambda n: _is_whole(template, ready[: n + 1]))
    return ready[enough].ready_changed_at


def _is_whole(template: Template, pods: Iterable[Pod]) -> bool:
    """Whether these pods of one set replica meet every minAvailable."""
    tally = Counter(place_in_gang(pod) for pod in pods)
    groups = template.pod_clique_scaling_groups
    if any(whole_copies(template, each, tally) < each.min_available for each in groups):
        return False
    standalone = (each for each in template.cliques if not template.group_of(each.name))
    return all(tally[each.name, ""] >= _minimum(each) for each in standalone)


def whole_copies(template: Template, group: GroupTemplate, tally: Counter[tuple[str, str]]) -> int:
    """Of the group's replicas, how many meet their minAvailable. `tally` is by `place_in_gang`."""
    members = [each for each in template.cliques if each.name in group.clique_names]
    return sum(
        all(tally[f"{group.name}-{copy}-{each.name}", copy] >= _minimum(each) for each in members)
        for copy in {copy for _, copy in tally if copy}
    )


def _minimum(clique: CliqueTemplate) -> int:
    return clique.spec.min_available or max(1, clique.spec.replicas)


def place_in_gang(pod: Pod) -> tuple[str, str]:
    """Its PodClique's name without the set replica's, and its group replica if it has one."""
    keys = pod.metadata.labels
    prefix = f"{keys.get(labels.PART_OF)}-{keys.get(labels.SET_REPLICA)}-"
    return keys.get(labels.CLIQUE, "").removeprefix(prefix), keys.get(labels.GROUP_REPLICA, "")
