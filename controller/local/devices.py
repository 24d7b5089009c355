"""Pretend devices that the real scheduler allocates to ResourceClaims. No driver is behind them."""

from contextlib import suppress
from functools import partial

from controller.kube.client import Client
from controller.kube.errors import AlreadyExists
from controller.kube.objects import ObjectMeta
from controller.kube.writer import run_all
from controller.local.documents import DEVICE_CLASS, NODE, RESOURCE_SLICE

DRIVER = "gpu.example.com"  # also the name of their DeviceClass
_MOST_IN_A_SLICE = 128


async def publish_devices(client: Client, each: int) -> None:
    """Gives every node a ResourceSlice, which goes when the node does."""

    async def publish(node: ObjectMeta) -> None:
        spec = {
            "driver": DRIVER,
            "nodeName": node.name,
            "pool": {"name": node.name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": f"gpu-{n}"} for n in range(min(each, _MOST_IN_A_SLICE))],
        }
        owners = [NODE.owner_reference(node)]
        metadata = {"generateName": f"{node.name}-", "ownerReferences": owners}
        await client.create(RESOURCE_SLICE, {"metadata": metadata, "spec": spec})

    selectors = [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]
    with suppress(AlreadyExists):
        body = {"metadata": {"name": DRIVER}, "spec": {"selectors": selectors}}
        await client.create(DEVICE_CLASS, body)
    await run_all(partial(publish, node.metadata) for node in await client.list(NODE))
