"""Finds the rollouts that compete for room, and wakes those that wait when the line moves."""

from collections.abc import Callable, Iterable

from controller.api.core.builtin import Node
from controller.api.grove.template import DEFAULT_SCHEDULER
from controller.api.kfservice.service import KFService
from controller.kube.informer import Informer
from controller.kube.objects import Key
from controller.kube.watch_events import Added, Updated, WatchEvent
from controller.planning.placement.capacity import Capacity
from controller.planning.serving import line
from controller.reconcilers.cluster import Cluster

_CONTENDING, _WITHOUT_ROOM = "contending", "without room"


class Turns:
    def __init__(
        self,
        cluster: Cluster,
        room: Capacity,
        services: Informer[KFService],
        enqueue: Callable[[Key], None],
    ) -> None:
        self._cluster, self._room, self._enqueue = cluster, room, enqueue
        self._index = services.add_index(_standing)
        services.subscribe(self._on_service)
        cluster.nodes.subscribe(self._on_node)

    def ahead_of(self, service: KFService) -> str:
        # A node autoscaler adds room only for pods that it can see.
        me = None if self._cluster.settings.placement.elastic else self._contender(service)
        if me is None or not line.may_wait(service, me.rollout):
            return ""
        if not (me.rollout.waiting_for or line.is_short(self._room, me)):
            return ""
        others = map(self._contender, self._index.get(_CONTENDING))
        return line.ahead_of(self._room, me, filter(None, others))

    def _contender(self, service: KFService) -> line.Contender | None:
        cluster, key = self._cluster, service.metadata.key
        rollout = line.contending_rollout(service)
        owner = cluster.sets.get(Key(key.namespace, rollout.to_revision)) if rollout else None
        if not (rollout and owner) or owner.spec.template.scheduler_name != DEFAULT_SCHEDULER:
            return None
        cliques = cluster.cliques_of_set(owner.metadata)
        pods = [pod for clique in cliques for pod in cluster.live_pods(clique)]
        return line.Contender(str(key), rollout, owner.spec.template, pods)

    def _on_service(self, event: WatchEvent[KFService]) -> None:
        before = _position(event.old) if isinstance(event, Updated) else None
        if _position(event.obj) != before:
            self._wake()

    def _on_node(self, event: WatchEvent[Node]) -> None:
        if isinstance(event, Added) or (
            isinstance(event, Updated) and _offer(event.old) != _offer(event.obj)
        ):
            self._wake()

    def _wake(self) -> None:
        for service in self._index.get(_WITHOUT_ROOM):
            self._enqueue(service.metadata.key)


def _standing(service: KFService) -> Iterable[str]:
    if rollout := line.contending_rollout(service):
        yield _CONTENDING
        if rollout.waiting_for or any(each.clocks.ready is None for each in rollout.timed):
            yield _WITHOUT_ROOM


def _position(service: KFService) -> object:
    rollout = line.contending_rollout(service)
    if rollout is None:
        return None
    placed = sum(each.clocks.ready is not None for each in rollout.timed)
    return rollout.started_at, rollout.waiting_for, placed, tuple(_standing(service))


def _offer(node: Node) -> object:
    return node.spec, node.status, node.metadata.labels
