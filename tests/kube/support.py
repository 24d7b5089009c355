"""Kinds and waits shared by the runtime's tests."""

import asyncio
import inspect
from contextlib import asynccontextmanager

import msgspec

from controller.kube.client import decode_bare, untyped
from controller.kube.objects import Model, ObjectMeta, Resource


class ConfigMap(Model, frozen=True):
    metadata: ObjectMeta
    data: dict[str, str] = {}


MAPS = Resource("v1", "ConfigMap", "configmaps", msgspec.json.Decoder(ConfigMap).decode)
PODS = untyped(Resource("v1", "Pod", "pods", decode_bare))
CRDS = Resource(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    decode_bare,
    namespaced=False,
)
OURS = "suite=kube"


def config_map(namespace, name, *, labels=None, owner=None, **data):
    labels = {"suite": "kube"} if labels is None else labels
    metadata = {"namespace": namespace, "name": name, "labels": labels}
    if owner:
        metadata["ownerReferences"] = [MAPS.owner_reference(owner.metadata)]
    return {"metadata": metadata, "data": data}


def pod(namespace, name, **metadata):
    spec = {"schedulerName": "none", "containers": [{"name": "main", "image": "model:v1"}]}
    return {"metadata": {"namespace": namespace, "name": name, **metadata}, "spec": spec}


def widgets(namespace):
    """A custom kind in a group that only this test uses."""
    return untyped(Resource(f"{namespace}.example.com/v1", "Widget", "widgets", decode_bare))


async def install(client, resource):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    spec = {
        "group": resource.group,
        "scope": "Namespaced",
        "names": {"kind": resource.kind, "plural": resource.plural},
        "versions": [version],
    }
    name = f"{resource.plural}.{resource.group}"
    crd = await client.create(CRDS, {"metadata": {"name": name}, "spec": spec})
    await until(lambda: client.serves(resource))
    return crd


async def until(predicate, timeout=20):
    async with asyncio.timeout(timeout):
        while True:
            value = predicate()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.01)


@asynccontextmanager
async def running(*coroutines):
    """Run them for the length of the block, and raise what any of them raised."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome


def names(objects):
    return sorted(each.metadata.name for each in objects)
