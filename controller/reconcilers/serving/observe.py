"""Reads a KFService's revisions from the caches and the routers, and says when to read again."""

from collections.abc import Callable, Iterable, Mapping

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.service import KFSERVICE
from controller.api.kfservice.status import AcceptedSpec
from controller.kube.objects import HasMetadata, Key, ObjectMeta
from controller.kube.watch_events import Updated, WatchEvent
from controller.planning.serving.autoscaling import PANIC_WINDOW_SHARE, Load
from controller.planning.serving.observed import ObservedRevision, observe_revision
from controller.reconcilers.cluster import Cluster


class Observer:
    def __init__(self, cluster: Cluster, enqueue: Callable[[Key], None]) -> None:
        self._cluster, self._enqueue = cluster, enqueue
        # A terminating pod may outlive its PodClique, and holds its room until it is gone.
        self._terminating = cluster.pods.add_index(_set_if_terminating)
        cluster.sets.subscribe(self._on_child)
        cluster.services.subscribe(self._on_child)
        cluster.pods.subscribe(self._on_pod)
        cluster.cliques.subscribe(self._on_link)
        cluster.groups.subscribe(self._on_link)
        cluster.routers.subscribe(on_demand=enqueue)

    def revisions(
        self, sets: Mapping[str, PodCliqueSet], spec: AcceptedSpec, panics: Mapping[str, float]
    ) -> dict[str, ObservedRevision]:
        draining = self._cluster.draining_nodes() if spec.rollout.moves_for_drains else {}
        revisions = {}
        for name, owner in sets.items():
            pods = self._pods(owner.metadata)
            busy = {pod.metadata.uid: self._cluster.routers.in_flight(pod) for pod in pods}
            load = self._load(owner.metadata.key, spec.window_seconds, panics.get(name))
            revisions[name] = observe_revision(owner, pods, busy, load, draining)
        return revisions

    def _pods(self, owner: ObjectMeta) -> list[Pod]:
        return [*self._cluster.pods_of_set(owner), *self._terminating.get(owner.key)]

    def _load(self, revision: Key, window: float, panicked_at: float | None) -> Load:
        routers = self._cluster.routers
        load = routers.load(revision)
        return Load(
            stable=routers.average(revision, window),
            panic=routers.average(revision, max(1.0, window * PANIC_WINDOW_SHARE), quiet=window),
            in_flight=load.in_flight,
            known_for=load.known_for if load.known else None,
            panicked_at=panicked_at,
        )

    def _on_child(self, event: WatchEvent[HasMetadata]) -> None:
        self._enqueue_owner(event.obj.metadata)

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        self._enqueue_owner_of_set(event.obj.metadata)

    def _on_link(self, event: WatchEvent[HasMetadata]) -> None:
        """Pods count only through their owners, whose cache may be the one behind."""
        if not isinstance(event, Updated):
            self._enqueue_owner_of_set(event.obj.metadata)

    def _enqueue_owner_of_set(self, part: ObjectMeta) -> None:
        name = part.labels.get(labels.PART_OF)
        if name and (owner := self._cluster.sets.get(Key(part.namespace, name))):
            self._enqueue_owner(owner.metadata)

    def _enqueue_owner(self, child: ObjectMeta) -> None:
        if (owner := child.controller) and owner.kind == KFSERVICE.kind:
            self._enqueue(Key(child.namespace, owner.name))


def _set_if_terminating(pod: Pod) -> Iterable[Key]:
    metadata = pod.metadata
    if metadata.terminating and labels.KFSERVICE in metadata.labels:
        return (Key(metadata.namespace, metadata.labels.get(labels.PART_OF, "")),)
    return ()
