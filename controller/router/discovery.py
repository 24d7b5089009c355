"""Keeps the table in step with the cluster. With the API server down, the table stands as it is.

A service's pods are found by walking owner UIDs down from the KFService, within its namespace.
Labels only narrow what is watched; they never make a pod a backend.
"""

import asyncio
from collections.abc import Iterator
from typing import Any

from controller.api import labels
from controller.api.core.pod import POD, Pod
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.kfservice.routing import ROUTED_SERVICE, RoutedService, Target
from controller.kube.client import Client
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Key, ObjectMeta
from controller.kube.watch_events import Deleted, Updated, WatchEvent
from controller.router.eligibility import SET_OUTLINE, Member, backends_of
from controller.router.table import Backends, Table

WATCHED = (ROUTED_SERVICE, SET_OUTLINE, SCALING_GROUP, POD_CLIQUE, POD)
_LONGEST_CHAIN = 4  # Pod, PodClique, PodCliqueScalingGroup, PodCliqueSet


def _owner(obj: HasMetadata) -> Iterator[tuple[str, str]]:
    if owner := obj.metadata.controller:
        yield obj.metadata.namespace, owner.uid


def _identity(metadata: ObjectMeta) -> tuple[str, str]:
    return metadata.namespace, metadata.uid


class Discovery:
    def __init__(self, client: Client, table: Table) -> None:
        self._table = table
        self._services = Informer(client, ROUTED_SERVICE)
        self._sets = Informer(client, SET_OUTLINE)
        self._groups = Informer(client, SCALING_GROUP, labels=labels.MANAGED_SELECTOR)
        self._cliques = Informer(client, POD_CLIQUE, labels=labels.MANAGED_SELECTOR)
        self._pods = Informer(client, POD, labels=f"{labels.MANAGED_SELECTOR},{labels.KFSERVICE}")
        self._groups_of = self._groups.add_index(_owner)
        self._cliques_of = self._cliques.add_index(_owner)
        self._pods_of = self._pods.add_index(_owner)
        owned: list[Informer[Any]] = [self._sets, self._groups, self._cliques]
        self._owners = {informer.resource.kind: informer for informer in owned}
        self.informers: list[Informer[Any]] = [self._services, *owned, self._pods]
        self.synced = asyncio.Event()
        self._once_ready: set[str] = set()
        self._stale: set[Key] = set()
        self._services.subscribe(lambda event: self._mark(event.obj.metadata.key))
        self._pods.subscribe(self._on_pod)
        for informer in owned:
            informer.subscribe(self._on_descendant)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for informer in self.informers:
                group.create_task(informer.run())
            for informer in self.informers:
                await informer.synced.wait()
            self.synced.set()
            self.catch_up()

    def catch_up(self) -> int:
        """Applies every change seen so far, and returns the resourceVersion that pods are at."""
        while self.synced.is_set() and self._stale:
            key = self._stale.pop()
            if service := self._services.get(key):
                routing = service.status.routing
                targets = (*routing.targets, *routing.warming)
                found = {each.revision: self._backends(service, each) for each in targets}
                self._table.set_service(key, service.metadata.uid, routing, found)
                self._table.aliases.claim(service.metadata, routing)
                self._table.catalog.claim(service.metadata, routing.models)
            else:
                self._table.aliases.release(key)
                self._table.catalog.release(key)
                self._table.remove_service(key)
        return self._pods.resource_version

    def _backends(self, service: RoutedService, target: Target) -> Backends:
        outline = self._sets.get(Key(service.metadata.namespace, target.revision))
        if outline is None or outline.metadata.uid != target.uid:
            return Backends()
        if _identity(service.metadata) not in _owner(outline):
            return Backends()
        groups = self._groups_of.get(_identity(outline.metadata))
        members = [
            Member(clique, group, self._pods_of.get(_identity(clique.metadata)))
            for group in (None, *groups)
            for clique in self._cliques_of.get(_identity((group or outline).metadata))
        ]
        return backends_of(target, outline, members, self._once_ready)

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        pod, uid = event.obj, event.obj.metadata.uid
        gone = isinstance(event, Deleted)
        if gone:
            self._once_ready.discard(uid)
        elif pod.ready:
            self._once_ready.add(uid)
        if pod.draining and not gone:
            self._table.draining[uid] = pod.metadata.annotations[labels.DRAINING]
        else:
            self._table.draining.pop(uid, None)
        self._on_descendant(event)
        if gone or pod.draining:  # even if it leads to no service, its drain waits for a report
            self._table.announce()

    def _on_descendant(self, event: WatchEvent[Any]) -> None:
        self._mark_ancestor(event.obj.metadata)
        if isinstance(event, Updated):
            before = event.old.metadata
            if before.owner_references != event.obj.metadata.owner_references:
                self._mark_ancestor(before)

    def _mark_ancestor(self, metadata: ObjectMeta) -> None:
        """Where a link is missing, its own arrival or deletion marks the service."""
        for _ in range(_LONGEST_CHAIN):
            owner = metadata.controller
            if owner is None:
                return
            key = Key(metadata.namespace, owner.name)
            if owner.kind == ROUTED_SERVICE.kind:
                self._mark(key)
                return
            informer = self._owners.get(owner.kind)
            parent = informer.get(key) if informer else None
            if parent is None:
                return
            metadata = parent.metadata

    def _mark(self, key: Key) -> None:
        if not self._stale:  # a burst of events costs one pass
            asyncio.get_running_loop().call_soon(self.catch_up)
        self._stale.add(key)
