"""The tests' own view of the cluster. It shares no cache code with the controller."""

import asyncio
import time
from contextlib import aclosing, suppress
from typing import NamedTuple

from msgspec import json

from controller.kube.errors import Gone, KubeError, error_from
from controller.kube.objects import Key


class Change(NamedTuple):
    version: int  # all kinds share one etcd, so versions order changes across kinds
    seen_at: float
    obj: dict
    gone: bool = False
    witnessed: bool = True  # False if found by a list, so that what came between is unknown


def key_of(obj):
    return Key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


class Watch:
    """The objects of one kind. It outlasts restarts of the API server."""

    def __init__(self, client, resource, namespace, on_change):
        self.resource = resource
        self.objects = {}
        self.version = 0
        self._client = client
        self._namespace = namespace
        self._on_change = on_change

    async def snapshot(self):
        objects, version = {}, 0
        async for page in self._client.pages(self.resource, self._namespace):
            version = int(page.metadata.resource_version)
            for raw in page.items or ():
                obj = json.decode(raw)
                obj.update(apiVersion=self.resource.api_version, kind=self.resource.kind)
                objects[key_of(obj)] = obj
        return objects, version

    def has_caught_up(self, objects, version):
        if self.version >= version:
            return True
        newest = max(map(version_of, objects.values()), default=0)
        stale = (
            key not in objects and version_of(obj) <= version for key, obj in self.objects.items()
        )
        return self.version >= newest and not any(stale)

    async def relist(self):
        objects, version = await self.snapshot()
        for key, old in list(self.objects.items()):
            if key not in objects or objects[key]["metadata"]["uid"] != old["metadata"]["uid"]:
                self._note(self.version, old, gone=True, witnessed=False)
        for key, obj in objects.items():
            if key not in self.objects or version_of(self.objects[key]) != version_of(obj):
                self._note(version_of(obj), obj, witnessed=False)
        self.version = version

    async def follow(self):
        expired = False
        while True:
            try:
                if expired:
                    await self.relist()
                    expired = False
                await self._stream()
            except KubeError as error:
                expired = expired or isinstance(error, Gone)
                await asyncio.sleep(0.1)

    async def _stream(self):
        stream = self._client.watch(
            self.resource, self._namespace, version=str(self.version), seconds=300
        )
        async with aclosing(stream):
            async for lines in stream:
                for event in json.Decoder().decode_lines(lines):
                    if event["type"] == "ERROR":
                        raise error_from(json.encode(event["object"]))
                    self.version = version_of(event["object"])
                    if event["type"] != "BOOKMARK":
                        self._note(self.version, event["object"], gone=event["type"] == "DELETED")

    def _note(self, version, obj, *, gone=False, witnessed=True):
        obj["metadata"].pop("managedFields", None)
        if gone:
            self.objects.pop(key_of(obj), None)
        else:
            self.objects[key_of(obj)] = obj
        self._on_change(Change(version, time.monotonic(), obj, gone, witnessed))


class Mirror:
    """Watches of several kinds. Each of `listeners` is called with every change."""

    def __init__(self, client):
        self.watches = {}
        self.listeners = []
        self._client = client
        self._tasks = []
        self._changed = asyncio.Event()

    @property
    def version(self):
        return max(watch.version for watch in self.watches.values())

    async def watch(self, resource, namespace=""):
        if resource not in self.watches:
            watch = Watch(self._client, resource, namespace, self._on_change)
            await watch.relist()
            self.watches[resource] = watch
            self._tasks.append(asyncio.create_task(watch.follow()))

    async def close(self):
        for task in self._tasks:
            task.cancel()
        for task in self._tasks:
            with suppress(asyncio.CancelledError):
                await task

    async def next_change(self, at_most):
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                await self._changed.wait()

    async def reach(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await self.next_change(at_most=0.1)

    async def catch_up(self):
        """Returns once every watch has seen all that happened before the call."""
        watches = list(self.watches.values())
        snapshots = await asyncio.gather(*(watch.snapshot() for watch in watches))
        for watch, snapshot in zip(watches, snapshots, strict=True):
            await self.reach(lambda watch=watch, snapshot=snapshot: watch.has_caught_up(*snapshot))

    def _on_change(self, change):
        for listener in self.listeners:
            listener(change)
        self._changed.set()
        self._changed = asyncio.Event()
