"""What one step of a roll costs the controller, by the size of the set."""

import asyncio
import sys
from collections.abc import AsyncIterator
from subprocess import PIPE

from benchmarks.results import Row, bound, ratio
from benchmarks.rig import Rig, cpu_seconds, open_rig
from benchmarks.workloads import TIDEGATE, clique_set
from controller.api.core.pod import POD
from controller.kube.objects import Json
from controller.kube.watch_events import Added

_TARGETS = {100: None, 1000: 2, 10_000: 4}
_PODS_PER_NODE = 100
_FIRST_STEPS = 5  # an edit of the spec costs one full pass, which is no part of a step
_MOST_STEPS = 400  # long enough for the large sets' rarer reports to count


async def steps(pairs: int) -> AsyncIterator[Row]:
    costs: dict[int, list[float]] = {}
    async with open_rig(nodes=max(_TARGETS) // _PODS_PER_NODE) as rig, rig.tidegate():
        roller = _Roller(rig)
        (await rig.watch(POD)).subscribe(roller.count)
        for size, at_most in _TARGETS.items():
            await roller.grow(size)
            costs[size] = [await roller.cpu_ms_per_step() for _ in range(pairs)]
            if at_most:
                work = f"CPU per step in a set of {size:,} pods, against 100"
                yield ratio(work, costs[size], costs[100], " ms", at_most=at_most)
        stalls = [await roller.longest_stall_ms() for _ in range(pairs)]
    yield bound("Longest stall of the event loop in that set's roll", stalls, " ms", at_most=50)


class _Roller:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._size, self._made = rig, 0, 0

    def count(self, event: object) -> None:
        self._made += isinstance(event, Added)

    async def grow(self, size: int) -> None:
        self._size = size
        await TIDEGATE.until_done(self._rig, await self._apply("model:v1"))

    async def cpu_ms_per_step(self) -> float:
        pid, steps = self._rig.cluster.controller.pid, min(_MOST_STEPS, self._size - 20)
        await self._apply("model:v2")
        await self._steps(_FIRST_STEPS)
        before, made = cpu_seconds(pid), self._made
        await self._steps(steps)
        cost = 1000 * (cpu_seconds(pid) - before) / (self._made - made)
        await self.grow(self._size)
        return cost

    async def longest_stall_ms(self) -> float:
        """The slowest answer to a health check, from an edit until its rollback has ended."""
        # In a process of its own, as this one is busy with the simulated nodes.
        address = self._rig.cluster.controller.admin_address
        prober = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "benchmarks.prober", address, stdin=PIPE, stdout=PIPE
        )
        assert prober.stdout is not None
        await prober.stdout.readline()
        await self._apply("model:v2")
        await self._steps(100)
        await self.grow(self._size)
        return 1000 * float((await prober.communicate(b"stop"))[0])

    async def _apply(self, image: str) -> list[Json]:
        manifest = clique_set("large", image, pods=self._size, probation="0s")
        manifest["spec"]["template"]["cliques"][0]["spec"]["minAvailable"] = 1
        return await self._rig.apply(TIDEGATE.resource, [manifest])

    async def _steps(self, count: int) -> None:
        goal = self._made + count
        await self._rig.until(lambda: self._made >= goal)
