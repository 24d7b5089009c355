"""The controller at 10,000 pods, 1,000 sets and 500 nodes, against itself at a tenth of that."""

import asyncio
from collections.abc import AsyncIterator

from benchmarks.results import Row, bound, ratio
from benchmarks.rig import Rig, cpu_seconds, open_rig, peak_resident_mib
from benchmarks.workloads import DEPLOYMENTS, PODS_PER_SET, TIDEGATE

NAMES = [f"set{number}" for number in range(1000)]
ROLLED = NAMES[:15]
_IDLE_SECONDS = 10


async def scale(pairs: int) -> AsyncIterator[Row]:
    async with open_rig(nodes=50) as rig:
        controller = rig.cluster.controller
        async with rig.tidegate():
            await TIDEGATE.roll_out(rig, NAMES[:100], "model:v1")
            small = [await _cpu_per_pod(rig, f"model:small{run}") for run in range(pairs)]
            await rig.cluster.nodes.add(450)
            for start in range(100, len(NAMES), 100):
                await TIDEGATE.roll_out(rig, NAMES[start : start + 100], "model:v1")
            large = [await _cpu_per_pod(rig, f"model:large{run}") for run in range(pairs)]
            resident = [peak_resident_mib(controller.pid)]
        ours, theirs, restart_writes, idle = [], [], [], []
        for _ in range(pairs):
            theirs.append(await DEPLOYMENTS.first_pod_ms(rig, samples=5))
            writes = rig.writes()
            async with rig.tidegate():
                await _until_each_set_had_a_pass(rig)
                idle.append(await _idle_percent(controller.pid))
                restart_writes.append(rig.writes() - writes)
                ours.append(await TIDEGATE.first_pod_ms(rig, samples=5))
                resident.append(peak_resident_mib(controller.pid))
    yield ratio("Apply to first pod, 10,000 pods present", ours, theirs, " ms", at_most=3)
    yield bound("Peak resident memory at 10,000 pods", [max(resident)], " MiB", at_most=200)
    yield ratio(
        "CPU per replaced pod at 10,000 pods, against 1,000", large, small, " ms", at_most=1.3
    )
    yield bound("Idle CPU at 10,000 pods", idle, "%", at_most=1)
    yield bound("Writes after a restart at 10,000 pods", [max(restart_writes)], "", at_most=0)


async def _cpu_per_pod(rig: Rig, image: str) -> float:
    await rig.quiet(4)
    before = cpu_seconds(rig.cluster.controller.pid)
    await TIDEGATE.roll_out(rig, ROLLED, image)
    await rig.quiet(4)
    return 1000 * (cpu_seconds(rig.cluster.controller.pid) - before) / (len(ROLLED) * PODS_PER_SET)


async def _until_each_set_had_a_pass(rig: Rig) -> None:
    controller = rig.cluster.controller
    for kind in ("podcliqueset", "podclique", "podgang"):
        while (
            await controller.metric("controller_runtime_reconcile_total", controller=kind) or 0
        ) < len(NAMES):
            await asyncio.sleep(1)
    await asyncio.sleep(1)


async def _idle_percent(pid: int) -> float:
    before = cpu_seconds(pid)
    await asyncio.sleep(_IDLE_SECONDS)
    return 100 * (cpu_seconds(pid) - before) / _IDLE_SECONDS
