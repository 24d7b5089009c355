"""Reads what another operator has left. The caches have only our objects, or only parts."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from controller.api import labels
from controller.api.core.builtin import AUTOSCALER, CONTROLLER_REVISION, SERVICE
from controller.api.core.pod import POD
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import leader_worker_set_of
from controller.kube.client import Client, Document, untyped
from controller.kube.errors import NotFound
from controller.kube.objects import ObjectMeta, Resource
from controller.planning.adoption.found import Found
from controller.planning.adoption.leaderworkerset import STATEFUL_SET, is_held


async def read_found(
    client: Client, owner: ObjectMeta, pod_groups: Iterable[Resource[Any]] = ()
) -> Found:
    selectors: dict[Resource[Any], str] = dict.fromkeys((SERVICE, *pod_groups), "")
    of_set = f"{labels.PART_OF}={owner.name}"
    selectors |= dict.fromkeys((SCALING_GROUP, POD_CLIQUE), of_set)
    if written := leader_worker_set_of(owner):
        # Pods last, so that none is missed which one of these StatefulSets has just made.
        kinds = (STATEFUL_SET, CONTROLLER_REVISION, POD)
        selectors |= dict.fromkeys(kinds, f"{identity.NAME}={written.name}")
    else:
        selectors |= dict.fromkeys((POD_GANG, AUTOSCALER, POD), of_set)
    return await _read(client, owner.namespace, selectors)


async def is_held_by_stateful_sets(client: Client, written: ObjectMeta) -> bool:
    kinds: list[Resource[Any]] = [STATEFUL_SET, CONTROLLER_REVISION]
    selectors = dict.fromkeys(kinds, f"{identity.NAME}={written.name}")
    return is_held(written, await _read(client, written.namespace, selectors))


async def _read(client: Client, namespace: str, selectors: Mapping[Resource[Any], str]) -> Found:
    found: dict[Resource[Any], list[Document]] = {resource: [] for resource in selectors}
    for resource, selector in selectors.items():
        with suppress(NotFound):  # `tidegate adopt` may be run before our CRDs are installed
            found[resource] = await client.list(untyped(resource), namespace, labels=selector)
    return found
