"""The shape shared by the reconcilers of a set's children: they report, and decide nothing."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.podclique import PodClique
from controller.kube.errors import Forbidden, Invalid, NotFound
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Key
from controller.kube.watch_events import Updated, WatchEvent
from controller.kube.writer import Writer
from controller.planning.workload.child_status import CliqueWithPods
from controller.reconcilers.cluster import Cluster, is_ours
from controller.reconcilers.pacing import Pacer

T = TypeVar("T", bound=HasMetadata)

_DEBOUNCE = 0.02  # a burst of pod events makes one pass
_DEBOUNCE_PER_POD = 0.002  # a pass reads all of the object's pods, so a large one's are rarer
_LONGEST_DEBOUNCE = 15.0
_PODS_FOR_A_THREAD = 1000  # a report on these takes some 5 ms


class Change(NamedTuple):
    write: Callable[[Writer], Awaitable[object]]
    settled: bool  # no further change is expected, so there is nothing to wait for


class Reporter(ABC, Generic[T]):
    def __init__(self, cluster: Cluster, informer: Informer[T]) -> None:
        self.cluster, self.informer = cluster, informer
        self._pacer = Pacer()
        self._debounces: dict[Key, float] = {}  # where it is not the shortest
        self._controller = cluster.controller(
            informer.resource.kind.lower(), self._reconcile, workers=8
        )
        informer.subscribe(
            lambda event: self._controller.enqueue(event.obj.metadata.key, low_priority=True)
        )
        cluster.cliques.subscribe(self._on_clique)
        cluster.pods.subscribe(self._on_pod)

    @abstractmethod
    def name_for(self, clique: PodClique) -> str | None:
        """The object of this kind that the clique is part of."""

    @abstractmethod
    def cliques_of(self, obj: T) -> Iterable[PodClique]: ...

    @abstractmethod
    def change(self, obj: T, members: Sequence[CliqueWithPods], now: float) -> Change | None:
        """What to write, if the object is out of date. It may run in a thread: read no cache."""

    async def run(self) -> None:
        await self._controller.run()

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        if clique := self.cluster.clique_of(event.obj):
            self._enqueue_for(clique)

    def _on_clique(self, event: WatchEvent[PodClique]) -> None:
        if not isinstance(event, Updated) or event.old.spec != event.obj.spec:
            self._enqueue_for(event.obj)
        if isinstance(event, Updated) and self.name_for(event.old) != self.name_for(event.obj):
            self._enqueue_for(event.old)
            self._enqueue_for(event.obj)

    def _enqueue_for(self, clique: PodClique) -> None:
        if name := self.name_for(clique):
            key = Key(clique.metadata.namespace, name)
            self._controller.enqueue_after(key, self._debounces.get(key, _DEBOUNCE))

    async def _look_at(self, obj: T, now: float) -> Change | None:
        members = [CliqueWithPods(x, self.cluster.live_pods(x)) for x in self.cliques_of(obj)]
        pods = sum(len(each.pods) for each in members)
        if (seconds := pods * _DEBOUNCE_PER_POD) > _DEBOUNCE:
            self._debounces[obj.metadata.key] = min(seconds, _LONGEST_DEBOUNCE)
        if pods < _PODS_FOR_A_THREAD:
            return self.change(obj, members, now)
        return await asyncio.to_thread(self.change, obj, members, now)

    async def _reconcile(self, key: Key) -> float | None:
        obj, now = self.informer.get(key), self.cluster.clock()
        if obj and self._pacer.busy and key in self._pacer and (wait := self._pacer.wait(key, now)):
            return wait  # whatever has changed will not be written any sooner
        ours = obj is not None and is_ours(obj.metadata) and not obj.metadata.terminating
        self._debounces.pop(key, None)
        if obj and ours and (change := await self._look_at(obj, now)):
            at_once = change.settled and not self._pacer.busy
            if not at_once and (wait := self._pacer.wait(key, now, in_flux=not change.settled)):
                return wait
            try:
                with suppress(NotFound):
                    await change.write(self._controller.writer(key))
            except (Forbidden, Invalid) as error:
                owner = Key(key.namespace, obj.metadata.labels.get(labels.PART_OF, ""))
                self.cluster.child_refusals.note(self.informer.resource, key, owner, str(error))
                raise
        self.cluster.child_refusals.clear(self.informer.resource, key)
        self._pacer.forget(key)
        return None
