"""What a large set needs beyond a small one: a focus, and a thread for its long passes."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from controller.api.grove.podcliqueset import PodCliqueSet
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Key
from controller.kube.watch_events import Updated, WatchEvent
from controller.planning.placement.queue import Queue
from controller.planning.workload.focus import Focus
from controller.planning.workload.observed import Children
from controller.reconcilers.cluster import Cluster, is_ours
from controller.reconcilers.sets.observe import observe_children
from controller.reconcilers.sets.triggers import matters, set_of

T = TypeVar("T")

_PODS_FOR_A_FOCUS = 24
_PODS_FOR_A_THREAD = 128  # a pass over these takes some 20 ms


class Focuses:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_set: dict[Key, tuple[object, Focus]] = {}  # each with what it holds for
        informers: list[Informer[Any]] = [cluster.pods, cluster.cliques, cluster.groups]
        for informer in (*informers, cluster.gangs, cluster.services, cluster.autoscalers):
            informer.subscribe(partial(self._on_event, informer.resource.kind))

    def observe(self, owner: PodCliqueSet, spec: object) -> tuple[Children, Focus | None]:
        """`spec` is equal for as long as the set is. The focus must `learn` from this pass."""
        cluster, key = self._cluster, owner.metadata.key
        if known := self._by_set.pop(key, None):
            basis, focus = known
            if basis == self._basis(key, spec) and (narrow := focus.narrow()):
                self._by_set[key] = known
                return observe_children(cluster, owner, narrow), focus
        children = observe_children(cluster, owner)
        if _pods_in(children) < _PODS_FOR_A_FOCUS:
            return children, None
        self._by_set[key] = self._basis(key, spec), (focus := Focus())
        return children, focus

    def forget(self, key: Key) -> None:
        self._by_set.pop(key, None)

    def _basis(self, key: Key, spec: object) -> object:
        budgets = self._cluster.budgets_in(key.namespace)
        theirs = [each.spec.selector for each in budgets if not is_ours(each.metadata)]
        return spec, theirs, set(self._cluster.draining_nodes())

    def _on_event(self, kind: str, event: WatchEvent[HasMetadata]) -> None:
        if self._by_set and matters(event):
            for obj in (event.old, event.obj) if isinstance(event, Updated) else (event.obj,):
                if (key := set_of(self._cluster, obj)) in self._by_set:
                    self._by_set[key][1].touch(kind, obj.metadata)


async def with_queue(children: Children, queue: Queue, work: Callable[[Queue], T]) -> T:
    """Long work runs in a thread, so that watches, the Lease and other sets go on meanwhile."""
    if _pods_in(children) < _PODS_FOR_A_THREAD:
        return work(queue)
    return await asyncio.to_thread(work, cast(Queue, _OnLoop(queue, asyncio.get_running_loop())))


class _OnLoop:
    """Lets a thread call the methods of an object that only the event loop may touch."""

    def __init__(self, target: object, loop: asyncio.AbstractEventLoop) -> None:
        self._target, self._loop = target, loop

    def __getattr__(self, name: str) -> Callable[..., object]:
        async def call(*arguments: object) -> object:
            return getattr(self._target, name)(*arguments)

        return lambda *each: asyncio.run_coroutine_threadsafe(call(*each), self._loop).result()


def _pods_in(children: Children) -> int:
    return sum(map(len, children.pods.values()))
