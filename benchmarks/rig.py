"""The cluster that a benchmark runs on, and the means to watch and measure it."""

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from controller.api.core.pod import POD
from controller.kube.informer import Informer
from controller.kube.objects import Json, Key, Resource
from controller.kube.watch_events import WatchEvent
from controller.kube.writer import run_all
from controller.local.cluster import LocalCluster
from controller.local.control_plane import DEPLOYMENT_CONTROLLERS

NAMESPACE = "default"
PATIENCE = 900.0

_CONTROLLERS = [
    "system:serviceaccount:tidegate-system:tidegate-controller",
    "kube-controller-manager",
]
_WRITES = {
    "level": "Metadata",
    "users": _CONTROLLERS,
    "verbs": ["create", "update", "patch", "delete"],
}
_AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [_WRITES],
}


class Rig:
    def __init__(self, cluster: LocalCluster, tasks: asyncio.TaskGroup) -> None:
        self.cluster, self.client = cluster, cluster.client
        self.pod_events: deque[tuple[float, WatchEvent[Any]]] = deque(
            maxlen=2000
        )  # with their times
        self._tasks = tasks
        self._watches: dict[Resource[Any], Informer[Any]] = {}
        self._running: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()

    async def watch(self, resource: Resource[Any]) -> Informer[Any]:
        if resource not in self._watches:
            informer = self._watches[resource] = Informer(
                self.client, resource, namespace=NAMESPACE
            )
            informer.subscribe(lambda _: self._changed.set())
            self._running.append(self._tasks.create_task(informer.run()))
            await informer.synced.wait()
        return self._watches[resource]

    async def until(self, holds: Callable[[], object], *, pause: float = 0.02) -> None:
        """`pause` keeps a costly check from taking the CPU that is being measured."""
        async with asyncio.timeout(PATIENCE):
            while True:
                self._changed.clear()
                if holds():
                    return
                await asyncio.sleep(pause)
                await self._changed.wait()

    async def apply(self, resource: Resource[Any], bodies: Iterable[Json]) -> list[Any]:
        def put(body: Json) -> Awaitable[Any]:
            key = Key(NAMESPACE, body["metadata"]["name"])
            typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
            return self.client.patch(resource, key, typed, kind="apply")

        return await run_all([partial(put, body) for body in bodies], limit=8)

    async def remove(
        self, resource: Resource[Any], names: Iterable[str], pods_left: int = 0
    ) -> None:
        await run_all(
            [partial(self.client.delete, resource, Key(NAMESPACE, name)) for name in names]
        )
        pods = await self.watch(POD)
        await self.until(lambda: len(pods.all()) <= pods_left, pause=0.2)
        await self.quiet()

    @asynccontextmanager
    async def tidegate(self) -> AsyncIterator[None]:
        """The controller runs only in its own turns. Its rate limit is lifted, like the other's."""
        await self.cluster.controller.start("--kube-api-qps=0", "--log-level=warning")
        try:
            yield
        finally:
            await self.cluster.controller.stop()

    def writes(self) -> int:
        """By either side's controllers, from the API server's audit log."""
        log = self.cluster.control_plane.audit_log
        return log.read_bytes().count(b"\n") if log.exists() else 0

    async def quiet(self, seconds: float = 1.0) -> None:
        """Waits for the writes that trail a change, so they are counted and disturb nothing."""
        log, size = self.cluster.control_plane.audit_log, -1
        while size != (size := log.stat().st_size):
            await asyncio.sleep(seconds)

    def close(self) -> None:
        for task in self._running:
            task.cancel()


@asynccontextmanager
async def open_rig(nodes: int) -> AsyncIterator[Rig]:
    cluster = LocalCluster(
        nodes=nodes, tidegate=False, extra_controllers=DEPLOYMENT_CONTROLLERS, audit_policy=_AUDIT
    )
    async with cluster, asyncio.TaskGroup() as tasks:
        rig = Rig(cluster, tasks)
        try:
            pods = await rig.watch(POD)
            pods.subscribe(lambda event: rig.pod_events.append((time.time(), event)))
            yield rig
            cluster.check()
        finally:
            rig.close()


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_resident_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024
