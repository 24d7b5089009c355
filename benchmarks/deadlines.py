"""How soon 100 updates that run out of time together are aborted."""

import time
from collections.abc import AsyncIterator, Callable

from benchmarks.results import Row, bound
from benchmarks.rig import Rig, open_rig
from benchmarks.workloads import clique_set
from controller.api import labels
from controller.api.podcliqueset import POD_CLIQUE_SET, PodCliqueSet

NAMES = [f"set{number}" for number in range(100)]
_LEAD_TIME = 8.0


async def deadlines(pairs: int) -> AsyncIterator[Row]:
    async with open_rig(nodes=10) as rig, rig.tidegate():
        await rig.watch(POD_CLIQUE_SET)
        sets = (clique_set(name, "model:v1", pods=1) for name in NAMES)
        await rig.apply(POD_CLIQUE_SET, sets)
        await _until_all(rig, lambda each: each.status.completed_revision)
        delays = [await _p99_delay(rig, f"model:v{run + 2}-never-ready") for run in range(pairs)]
    yield bound(
        "Deadline to the abort's first delete, p99 of 100 due at once", delays, " s", at_most=1
    )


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
