"""A client that makes Tidegate's objects and pods, and neither plans nor reports.

Its time is about the least that tuning the controller could reach.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from benchmarks.rig import NAMESPACE, Rig
from controller.api import labels
from controller.api.core.builtin import SERVICE
from controller.api.core.pod import POD, Pod
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podgang import POD_GANG
from controller.kube.client import untyped
from controller.kube.errors import NotFound
from controller.kube.objects import Json, Key, Resource
from controller.kube.watch_events import WatchEvent
from controller.kube.writer import run_all
from controller.planning.workload.dns import WITHDRAWAL

_KINDS: tuple[Resource[Any], ...] = (POD_CLIQUE, POD_GANG, SERVICE, POD)
_AT_ONCE = 32
_GATE = {"schedulingGates": [{"name": labels.GATE}]}
_UNGATE = {"spec": {"schedulingGates": [{"name": labels.GATE, "$patch": "delete"}]}}


class BareClient:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._client = rig, rig.client
        self._bodies: dict[Resource[Any], list[Json]] = {}
        self._awaited: dict[str, asyncio.Event] = {}

    async def record(self) -> None:
        """Copies what the controller has made."""
        for kind in _KINDS:
            found = await self._client.list(
                untyped(kind), NAMESPACE, labels=labels.MANAGED_SELECTOR
            )
            self._bodies[kind] = [_as_new(each.body) for each in found]

    async def create(self) -> None:
        """Each pod is made behind a gate, which is then lifted."""
        for kind, bodies in self._bodies.items():
            gated = [x | {"spec": x["spec"] | _GATE} for x in bodies] if kind is POD else bodies
            await _each(partial(self._client.create, kind), gated)
        ungate = partial(self._client.patch, POD, body=_UNGATE, kind="strategic")
        await _each(ungate, map(_key, self._bodies[POD]))
        pods = await self._rig.watch(POD)
        await self._rig.until(lambda: sum(x.ready for x in pods.all()) == len(self._bodies[POD]))

    async def roll(self) -> None:
        by_set: dict[str, list[Json]] = defaultdict(list)
        for pod in self._bodies[POD]:
            by_set[pod["metadata"]["labels"][labels.PART_OF]].append(pod)
        (await self._rig.watch(POD)).subscribe(self._on_pod)
        await asyncio.gather(*map(self._roll_set, by_set.values()))

    async def clear(self) -> None:
        for kind in _KINDS:
            found = await self._client.list(kind, NAMESPACE, labels=labels.MANAGED_SELECTOR)
            await _each(partial(self._client.delete, kind), (x.metadata.key for x in found))
        await self._rig.remove(POD, [])

    async def _roll_set(self, pods: list[Json]) -> None:
        surge = await self._start(pods[0], "surge")
        for pod in pods:
            await self._stop(_key(pod))
            await self._start(pod, "new")
        await self._stop(surge)

    async def _start(self, like: Json, suffix: str) -> Key:
        name = f"{like['metadata']['name']}-{suffix}"
        ready = self._awaited[name] = asyncio.Event()
        await self._client.create(POD, like | {"metadata": like["metadata"] | {"name": name}})
        await ready.wait()
        return Key(NAMESPACE, name)

    async def _stop(self, pod: Key) -> None:
        await self._client.delete(POD, pod)
        with suppress(NotFound):
            await self._client.patch(POD, pod, WITHDRAWAL, kind="strategic")

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        if event.obj.ready and (ready := self._awaited.pop(event.obj.metadata.name, None)):
            ready.set()


def _as_new(live: Json) -> Json:
    kept = ("name", "namespace", "labels", "annotations")
    return {
        "metadata": {key: value for key, value in live["metadata"].items() if key in kept},
        "spec": {key: value for key, value in live["spec"].items() if key != "nodeName"},
    }


def _key(body: Json) -> Key:
    return Key(NAMESPACE, body["metadata"]["name"])


async def _each(act: Callable[[Any], Awaitable[object]], items: Iterable[Any]) -> None:
    await run_all([partial(act, item) for item in items], limit=_AT_ONCE)
