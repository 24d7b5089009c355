"""Empties the cluster after a test, sooner than the namespace controller would."""

import asyncio
from contextlib import suppress

from controller.kube.errors import NotFound
from controller.kube.objects import Key
from controller.local.control_plane import SYSTEM_NAMESPACE
from controller.local.documents import NODE
from tests.harness import kinds
from tests.harness.mirror import key_of


class Cleanup:
    def __init__(self, client, mirror, namespace):
        self._client = client
        self._mirror = mirror
        self._namespaces = {namespace}
        self._originals = {(kinds.NAMESPACE, Key("", namespace)): None}

    async def before_write(self, resource, key):
        """Remembers how to put back an object that will not go with the test's namespaces."""
        if key.namespace in self._namespaces or (resource, key) in self._originals or not key.name:
            return
        try:
            self._originals[resource, key] = (await self._client.get(resource, key)).body
        except NotFound:
            self._originals[resource, key] = None
            if resource == kinds.NAMESPACE:
                self._namespaces.add(key.name)

    async def run(self):
        await self._sweep()
        for lease in await self._client.list(kinds.LEASE, SYSTEM_NAMESPACE):
            await self._client.delete(kinds.LEASE, lease.metadata.key)
        for (resource, key), original in reversed(self._originals.items()):
            if original is None:
                await self._client.delete(resource, key, grace_period=0)
            elif resource != NODE:
                await self._restore(resource, original)
        for resource, key in self._originals:
            if resource.kind == "CustomResourceDefinition" and not self._originals[resource, key]:
                await self._await_gone(resource, key)

    async def _sweep(self):
        while True:
            await self._mirror.catch_up()
            left = [
                (resource, obj)
                for resource in kinds.WATCHED
                if resource != kinds.EVENT
                for key, obj in self._mirror.watches[resource].objects.items()
                if key.namespace in self._namespaces or resource == NODE
            ]
            if not left:
                return
            for start in range(0, len(left), 32):
                await asyncio.gather(*(self._remove(*each) for each in left[start : start + 32]))

    async def _remove(self, resource, obj):
        if obj["metadata"].get("finalizers"):
            with suppress(NotFound):
                await self._client.patch(resource, key_of(obj), {"metadata": {"finalizers": None}})
        await self._client.delete(resource, key_of(obj), grace_period=0)

    async def _restore(self, resource, original):
        metadata = {**original["metadata"], "resourceVersion": None, "uid": None}
        try:
            live = await self._client.get(resource, key_of(original))
        except NotFound:
            await self._client.create(resource, {**original, "metadata": metadata})
        else:
            metadata["resourceVersion"] = live.metadata.resource_version
            await self._client.replace(resource, {**original, "metadata": metadata})

    async def _await_gone(self, resource, key):
        with suppress(NotFound):
            while True:
                await self._client.get(resource, key)
                await asyncio.sleep(0.05)
