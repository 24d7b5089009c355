"""Starts the reconciler of an optional kind once its CRD is labelled as Tidegate's."""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol

import structlog

from controller.api.schema import Crd
from controller.kube.informer import Informer
from controller.reconcilers.cluster import Cluster

log = structlog.get_logger()


class OptionalReconciler(Protocol):
    """The label can go again, so each pass must ask `Cluster.serves`."""

    @property
    def informers(self) -> Sequence[Informer[Any]]: ...

    async def run(self) -> None: ...


class OptionalKind:
    """Its informers start late too, as the rights that they need come with the CRD."""

    def __init__(self, cluster: Cluster, crd: Crd, reconciler: OptionalReconciler) -> None:
        self._cluster, self._crd, self._reconciler = cluster, crd, reconciler

    async def run(self) -> None:
        changed = asyncio.Event()
        self._cluster.on_definition(self._crd, changed.set)
        while not self._cluster.serves(self._crd):
            await changed.wait()
            changed.clear()
        async with asyncio.TaskGroup() as tasks:
            for informer in self._reconciler.informers:
                tasks.create_task(informer.run())
            for informer in self._reconciler.informers:
                await informer.synced.wait()
            log.info("serving an optional kind", kind=self._crd.resource.kind)
            await self._reconciler.run()
