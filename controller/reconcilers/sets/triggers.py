"""Which events call for a pass over which set."""

from collections.abc import Callable
from functools import partial

from controller.api import labels
from controller.api.conditions import MIN_AVAILABLE_BREACHED, find
from controller.api.core.builtin import PriorityClass
from controller.api.core.disruption_budget import DisruptionBudget
from controller.api.core.pod import Pod
from controller.api.grove.fixed_fields import parts
from controller.api.grove.podclique import PodClique
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.scalinggroup import ScalingGroup
from controller.api.grove.scheduler_group import SchedulerGroup
from controller.api.lws import identity, leaderworkerset
from controller.kube.objects import HasMetadata, Key
from controller.kube.watch_events import Added, Deleted, Updated, WatchEvent
from controller.reconcilers.cluster import Cluster, is_ours, owner_in


class Triggers:
    def __init__(self, cluster: Cluster, enqueue: Callable[[Key], None]) -> None:
        self._cluster, self._enqueue = cluster, enqueue
        cluster.pods.subscribe(self._on_pod)
        cluster.cliques.subscribe(self._on_child)
        cluster.groups.subscribe(self._on_child)
        for informer in (cluster.gangs, cluster.services, cluster.autoscalers, cluster.revisions):
            informer.subscribe(self._on_child)
        for shared in (cluster.resource_claims, cluster.compute_domains):
            shared.subscribe(self._on_child)
            shared.on_installed(self._enqueue_those_with_dependencies)
        cluster.bindings.subscribe(lambda event: self._enqueue_those_with_dependencies())
        cluster.claim_templates.subscribe(lambda event: self._enqueue_those_with_dependencies())
        for name, scheduler in cluster.schedulers.items():
            groups = cluster.informer(scheduler.resource)
            groups.subscribe(self._on_scheduler_group)
            groups.on_installed(partial(self._enqueue_users_of, name))
        cluster.priority_classes.subscribe(self._on_priority_class)
        cluster.disruption_budgets.subscribe(self._on_budget)
        cluster.on_drain_marks(self._enqueue_those_that_move)
        cluster.routers.subscribe(on_drain=enqueue)
        cluster.on_definition(leaderworkerset.CRD, self._enqueue_those_of_leader_worker_sets)

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        before = event.old if isinstance(event, Updated) else event.obj
        if isinstance(event, Deleted) and (name := before.metadata.labels.get(identity.NAME)):
            # Whoever's it was, a LeaderWorkerSet's next pod may be waiting for its name.
            self._enqueue(Key(before.metadata.namespace, identity.set_name(name)))
        if before.metadata.terminating:  # the set has already done without it
            key = Key(before.metadata.namespace, identity.set_of_pod(before.metadata))
            if (owner := self._cluster.sets.get(key)) and owner.spec.template.restarts_whole:
                self._enqueue(key)  # a restart may be waiting for it to stop
            return
        self._enqueue_set_of(event.obj)

    def _on_child(self, event: WatchEvent[HasMetadata]) -> None:
        if matters(event):
            self._enqueue_set_of(event.obj)

    def _on_budget(self, event: WatchEvent[DisruptionBudget]) -> None:
        if isinstance(event, Updated) and event.old.spec == event.obj.spec:
            return
        if is_ours(event.obj.metadata):
            self._enqueue_set_of(event.obj)
        else:
            self._enqueue_those_that_move(event.obj.metadata.namespace)

    def _enqueue_those_that_move(self, namespace: str = "") -> None:
        for each in self._cluster.sets.all():
            metadata = each.metadata
            moves = (
                labels.HOLD_EVICTIONS in metadata.annotations or each.spec.template.moves_for_drains
            )
            if moves and namespace in ("", metadata.namespace):
                self._enqueue(metadata.key)

    def _enqueue_those_of_leader_worker_sets(self) -> None:
        for each in self._cluster.sets.all():
            if leaderworkerset.leader_worker_set_of(each.metadata):
                self._enqueue(each.metadata.key)

    def _enqueue_those_with_dependencies(self) -> None:
        for each in self._cluster.sets.all():
            template, rollout = each.spec.template, each.status.rollout
            shares = any(part.resource_sharing for _, part in parts(template))
            if shares or template.topology_name or (rollout and rollout.frozen):
                self._enqueue(each.metadata.key)

    def _on_scheduler_group(self, event: WatchEvent[SchedulerGroup]) -> None:
        if gang := owner_in(self._cluster.gangs, event.obj.metadata):
            self._enqueue_set_of(gang)

    def _enqueue_users_of(self, scheduler: str) -> None:
        for each in self._cluster.sets.all():
            if each.spec.template.scheduler_name == scheduler:
                self._enqueue(each.metadata.key)

    def _on_priority_class(self, event: WatchEvent[PriorityClass]) -> None:
        if not (isinstance(event, Added) and event.initial):
            for each in self._cluster.sets.all():
                if each.status.stuck:
                    self._enqueue(each.metadata.key)

    def _enqueue_set_of(self, child: HasMetadata) -> None:
        if key := set_of(self._cluster, child):
            self._enqueue(key)


def set_of(cluster: Cluster, obj: HasMetadata) -> Key | None:
    """A label may lie, but all that it can get here is a pass that finds nothing to do."""
    clique = cluster.clique_of(obj) if isinstance(obj, Pod) else None
    child = (clique or obj).metadata
    owner = child.controller
    if owner is None or owner.api_version != POD_CLIQUE_SET.api_version:
        return None
    name = owner.name if owner.kind == POD_CLIQUE_SET.kind else child.labels.get(labels.PART_OF)
    return Key(child.namespace, name) if name else None


def matters(event: WatchEvent[HasMetadata]) -> bool:
    """Whether it changes anything that a set's pass reads."""
    if not isinstance(event, Updated) or isinstance(event.obj, Pod):
        return True
    return _read_by_set(event.old) != _read_by_set(event.obj)


def _read_by_set(child: HasMetadata) -> tuple[object, ...]:
    metadata = child.metadata
    marks = metadata.labels, metadata.annotations, metadata.owner_references, metadata.terminating
    if not isinstance(child, PodClique | ScalingGroup):
        return marks
    breach = find(child.status.conditions, MIN_AVAILABLE_BREACHED)
    breached_at = breach.last_transition_time if breach and breach.status == "True" else None
    return *marks, child.spec, breached_at
