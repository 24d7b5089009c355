"""Objects come and go, and the controller and the router end up holding what they held before."""

import asyncio
import json
import os
import signal
import sys
import time
from dataclasses import dataclass

from controller.local import programs
from tests.faults import census
from tests.faults.scope import EVERYTHING, time_limit
from tests.harness.objects import is_ready
from tests.harness.serving import Served, custom, kfservice
from tests.sets.manifests import SURGE_ONE, clique, group, pcs

CYCLES = int(os.environ.get("TIDEGATE_SOAK_CYCLES", 2000 if EVERYTHING else 20))
AT_ONCE = WARM_UP = 100 if EVERYTHING else 20
# Idle workers and connections hold the last key that they had. A leak holds the older ones too.
FIRST_RECENT = WARM_UP + max(0, CYCLES - 2 * AT_ONCE)
SPARE_OLD_NAMES = 19  # a leak of every object leaves 20 in the sample; of one in ten, 190 in all
SPARE_BLOCKS = 0.03  # for connection pools and the interpreter's own caches
SPARE_MALLOC = 0.2  # each open connection has large TLS buffers
SPARE_TIMERS = 3  # a pool of connections has one while any of them is idle


@dataclass
class Holdings:
    blocks: int
    malloc_bytes: int
    tasks: int
    timers: int
    names: list  # of the soak's objects, anywhere in memory
    series: set

    def __str__(self):
        return (
            f"{self.blocks} blocks, {self.malloc_bytes / 2**20:.1f} MiB from malloc, "
            f"{self.tasks} tasks, "
            f"{self.timers} timers, {len(self.series)} series, {len(self.names)} names"
        )


async def holdings(program):
    def reports():
        return [line for line in program.log().split("\n")[:-1] if line.startswith(census.MARK)]

    earlier = len(reports())
    os.kill(program.pid, signal.SIGUSR1)
    async with asyncio.timeout(60):
        while len(reports()) == earlier:
            await asyncio.sleep(0.1)
    samples = await program.metrics()
    return Holdings(
        **json.loads(reports()[-1])["census"],
        # A status code gets its series when it is first met.
        series={
            (each.name, *(v for k, v in each.labels.items() if k != "code")) for each in samples
        },
    )


async def resident(world):
    """Reported only: the allocator keeps freed pages, and each census adds some."""
    sizes = [await each.metric("process_resident_memory_bytes") for each in world.programs]
    return " and ".join(f"{size / 2**20:.1f}" for size in sizes)


def manifest(number, image):
    """Of ten, one is a KFService, one a group that surges, and one is deleted while it is stuck."""
    name = f"soak-{number}"
    if number % 10 == 0:
        return kfservice(custom(image), name=name)
    if number % 10 == 1:
        members = [clique("leader", image), clique("worker", image)]
        return pcs(name, members, [group("main", ["leader", "worker"], update=SURGE_ONE)])
    if number % 10 == 2 and image == "model:v2":
        return pcs(name, [clique("main", image, gpus=1, update=SURGE_ONE)])
    return pcs(name, [clique("main", image)])


async def cycle(world, number):
    name, kind = f"soak-{number}", manifest(number, "model:v1")["kind"]

    def has_settled():
        obj = world.get(kind, name)
        return is_ready(obj) or any(
            "nvidia.com/gpu" in each["message"] for each in obj.get("status", {}).get("stuck", ())
        )

    for image in ("model:v1", "model:v2"):
        await world.apply(manifest(number, image))
        deadline = time.monotonic() + 300
        while not has_settled():  # `world.until` lists the whole cluster each time
            assert time.monotonic() < deadline, world.get(kind, name).get("status")
            await asyncio.sleep(0.1)
    if kind == "KFService":
        assert (await Served(world, name).call())[1]["image"] == "model:v2"
    await world.delete(kind, name)


async def churn(world, numbers):
    async def work():
        for number in remaining:
            await cycle(world, number)

    remaining = iter(numbers)
    async with asyncio.TaskGroup() as tasks:
        for _ in range(AT_ONCE):
            tasks.create_task(work())
    kinds = ("pod", "pclq", "pcsg", "podgang", "pcs", "service", "controllerrevision")
    await world.until(lambda: not any(map(world.list, kinds)), timeout=300)
    await world.quiet(timeout=300)


async def back_to(before, world, program):
    async def is_back():
        await asyncio.sleep(1)  # a census keeps the program from its work
        after = await holdings(program)
        both = f"the {program.command} had {before}, and has {after}"
        old = [each for each in after.names if int(each.partition("-")[2]) < FIRST_RECENT]
        assert len(old) <= SPARE_OLD_NAMES, f"{both}, with {old}"
        assert after.series == before.series, both
        assert after.tasks <= before.tasks, both
        assert after.timers <= before.timers + SPARE_TIMERS, both
        assert after.blocks <= before.blocks * (1 + SPARE_BLOCKS), both
        assert after.malloc_bytes <= before.malloc_bytes * (1 + SPARE_MALLOC), both
        return f"{both}, {len(old)} of them old"

    return await world.until(is_back, timeout=45)


@time_limit
async def test_memory_tasks_timers_and_series_return_to_their_baseline(world, monkeypatch):
    monkeypatch.setattr(programs, "TIDEGATE", (sys.executable, "-P", census.__file__))
    await world.start(nodes=4, routers=1)
    await churn(world, range(WARM_UP))
    baselines = {program: await holdings(program) for program in world.programs}
    resident_before = await resident(world)

    await churn(world, range(WARM_UP, WARM_UP + CYCLES))

    print(f"\nMiB resident: {resident_before}, then {await resident(world)}")
    for program, before in baselines.items():
        print(f"\nOver {CYCLES} cycles {await back_to(before, world, program)}")
