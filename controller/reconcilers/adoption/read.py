"""Reads what another operator has left. The caches have only our objects, or only parts."""

from collections.abc import Iterable
from typing import Any

from controller.api import labels
from controller.api.core.builtin import AUTOSCALER, SERVICE
from controller.api.core.pod import POD
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.kube.client import Client, untyped
from controller.kube.objects import ObjectMeta, Resource
from controller.planning.adoption.found import Found


async def read_found(
    client: Client, owner: ObjectMeta, pod_groups: Iterable[Resource[Any]] = ()
) -> Found:
    selectors: dict[Resource[Any], str] = dict.fromkeys((SERVICE, *pod_groups), "")
    for resource in (SCALING_GROUP, POD_CLIQUE, POD_GANG, AUTOSCALER, POD):
        selectors[resource] = f"{labels.PART_OF}={owner.name}"
    return {
        resource: await client.list(untyped(resource), owner.namespace, labels=selector)
        for resource, selector in selectors.items()
    }
