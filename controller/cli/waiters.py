"""Finds the other updates that a pause keeps waiting for room."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.kfservice.service import KFSERVICE
from controller.api.rollout import Hold, Rollout
from controller.cli.snapshot import Workload, reference_to, rollouts_of, serving_owner
from controller.kube.client import Client, decode_bare
from controller.kube.errors import Forbidden, KubeError
from controller.kube.objects import Resource

_NAMESPACE = Resource("v1", "Namespace", "namespaces", decode_bare, namespaced=False)
_MOST_NAMES = 10


async def pause_warnings(client: Client, paused: Workload) -> list[str]:
    if not rollouts_of(paused)["default"].moving:
        return []
    try:
        others, everywhere = await _visible_workloads(client)
    except KubeError as error:  # the pause itself has worked
        return [f"Warning: can't tell who is waiting for its room: {error}"]
    return describe_waiters(paused, others, everywhere=everywhere)


def describe_waiters(
    paused: Workload, workloads: Sequence[Workload], *, everywhere: bool
) -> list[str]:
    waiting, moving, owner = [], [], paused.metadata.controller
    for each in workloads:
        rollout = rollouts_of(each)["default"]
        paused_with_it = owner is not None and each.metadata.controller == owner
        if each.metadata.uid == paused.metadata.uid or paused_with_it or serving_owner(each):
            continue
        name = f"{reference_to(each)} in {each.metadata.namespace}"
        if rollout.waiting_for == str(paused.metadata.key):
            waiting.append(name)
        elif _may_need_room(rollout):
            moving.append(name)
    if not (waiting or _holds_room(paused)):
        return []
    lines = [
        "Warning: its update keeps the spare room that it holds. Another update that needs this "
        "room waits until you resume or abort, and reports Stalled after its scheduleTimeout."
    ]
    if waiting:
        lines.append(f"Waiting for it now: {_some(waiting)}.")
    if moving:
        lines.append(f"Also updating, and would wait if they need it: {_some(moving)}.")
    if not everywhere:
        lines.append("Others may be waiting in namespaces that you can't list.")
    return lines


def _may_need_room(rollout: Rollout) -> bool:
    at_rest = {Hold.USER_PAUSE, Hold.SCALED_TO_ZERO, Hold.ON_DELETE}
    return rollout.moving and bool(rollout.stable) and at_rest.isdisjoint(rollout.holds)


def _holds_room(workload: Workload) -> bool:
    if isinstance(workload, PodCliqueSet):
        return bool(workload.status.surge and workload.status.surge.scheduled)
    move = workload.status.move("default")
    if move is None or move.strategy == "Create" or move.without_surge:
        return False
    return bool(move.most_ready) or any(each.clocks.ready for each in move.timed)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(sorted(names)[:_MOST_NAMES]) + (f", and {more} more" if more > 0 else "")


async def _visible_workloads(client: Client) -> tuple[list[Workload], bool]:
    """Those that the caller may list, and whether that is all of them."""
    if (found := await _workloads_in(client, "")) is not None:
        return found, True
    names = {client.namespace}
    with suppress(Forbidden):
        names |= {each.metadata.name for each in await client.list(_NAMESPACE)}
    lists = await asyncio.gather(*(_workloads_in(client, name) for name in names))
    return [each for found in lists for each in found or ()], False


async def _workloads_in(client: Client, namespace: str) -> list[Workload] | None:
    try:
        sets = await client.list(POD_CLIQUE_SET, namespace)
        return [*sets, *await client.list(KFSERVICE, namespace)]
    except Forbidden:
        return None
