"""How soon 100 updates that run out of time together are aborted."""

import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from msgspec.structs import replace

from benchmarks.results import Row, bound, ratio
from benchmarks.rig import NAMESPACE, Rig, open_rig, timed
from benchmarks.workloads import clique_set
from controller.api import labels
from controller.api.conditions import READY, is_true
from controller.api.core.pod import POD
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.kube.writer import run_all

NAMES = [f"set{number}" for number in range(100)]
_LEAD_TIME = 8.0


async def deadlines(pairs: int) -> AsyncIterator[Row]:
    delays, floors = [], []
    async with open_rig(nodes=10) as rig:
        await rig.watch(POD_CLIQUE_SET)
        for run in range(pairs):
            async with rig.tidegate():
                sets = (clique_set(name, "model:v1", pods=1) for name in NAMES)
                await rig.apply(POD_CLIQUE_SET, sets)
                await _until_all(rig, lambda each: is_true(each.status.conditions, READY))
                delays.append(await _p99_delay(rig, f"model:v{run + 2}-never-ready"))
            floors.append(await _bare_writes(rig))
    yield bound(
        "Deadline to the abort's first delete, p99 of 100 due at once", delays, " s", at_most=1
    )
    work = "The same, against a client that only makes those writes"
    yield ratio(work, delays, floors, " s", at_most=1.3)


async def _bare_writes(rig: Rig) -> float:
    """For each set a status write and then a delete, with no controller running."""
    pods = {pod.metadata.labels[labels.PART_OF]: pod for pod in (await rig.watch(POD)).all()}

    async def abort(each: PodCliqueSet) -> None:
        status = replace(each.status, replicas=each.status.replicas + 1)
        body = {"metadata": each.metadata, "status": status}
        await rig.client.replace(POD_CLIQUE_SET, body, subresource="status")
        await rig.client.delete(POD, pods[each.metadata.name].metadata.key)

    sets = await rig.client.list(POD_CLIQUE_SET, NAMESPACE)
    return await timed(run_all([partial(abort, each) for each in sets], limit=32))


async def _p99_delay(rig: Rig, image: str) -> float:
    await rig.apply(POD_CLIQUE_SET, (clique_set(name, image, pods=1) for name in NAMES))
    await _until_all(rig, _ready_clock_start)
    due_at = time.time() + _LEAD_TIME
    # Each clock started at another time, so each gets the timeout that ends at the same instant.
    timeouts = {
        each.metadata.name: f"{due_at - _ready_clock_start(each):.3f}s"
        for each in (await rig.watch(POD_CLIQUE_SET)).all()
    }
    await rig.apply(
        POD_CLIQUE_SET,
        (clique_set(name, image, pods=1, readyTimeout=timeouts[name]) for name in NAMES),
    )
    if time.time() > due_at:
        raise RuntimeError("the machine is too slow to line up the deadlines")
    rig.pod_events.clear()
    await _until_all(rig, lambda each: each.status.abort and not each.status.update)
    await rig.quiet()
    deleted_at: dict[str, float] = {}
    for seen_at, event in rig.pod_events:
        if event.obj.metadata.terminating:
            deleted_at.setdefault(event.obj.metadata.labels[labels.PART_OF], seen_at)
    return sorted(deleted_at[name] for name in NAMES)[98] - due_at


def _ready_clock_start(each: PodCliqueSet) -> float:
    timed = each.status.update.timed if each.status.update else ()
    return next(
        (unit.clocks.ready.started_at.timestamp() for unit in timed if unit.clocks.ready), 0.0
    )


async def _until_all(rig: Rig, holds: Callable[[PodCliqueSet], object]) -> None:
    sets = await rig.watch(POD_CLIQUE_SET)
    await rig.until(lambda: sum(bool(holds(each)) for each in sets.all()) == len(NAMES), pause=0.2)
