"""P7: the controller dies after write k of an update, whose reply it never gets."""

import asyncio
import random
from functools import partial
from itertools import count, takewhile

import pytest

from tests.faults.lanes import open_lanes, share_out
from tests.faults.scenarios import (
    DISRUPTIONS,
    FEWEST_LOADS,
    SCENARIOS,
    ends_as,
    prepare,
    run_without_fault,
    staged,
)
from tests.faults.scope import EVERYTHING, SEED, time_limit

LANES = 16 if EVERYTHING else 3
DOWNTIME = 1.1  # a clock that started afresh would then show it, even in whole seconds
CASES = SCENARIOS | DISRUPTIONS | (FEWEST_LOADS if EVERYTHING else {})


@time_limit
@pytest.mark.parametrize("name", CASES)
async def test_a_new_controller_finishes_the_update_as_the_old_would_have(world, tmp_path, name):
    scenario, crashed_at, beyond_the_end = CASES[name], [], []

    async def crash_after(k, lane):
        async with staged(lane, scenario):
            lane.proxy.cut_after(k)
            await scenario.begin(lane)
            await lane.until(lambda: lane.proxy.severed.is_set() or scenario.has_ended(lane))
            if not lane.proxy.severed.is_set():
                await lane.quiet()
            (crashed_at if lane.proxy.severed.is_set() else beyond_the_end).append(k)
            await lane.kill()
            await asyncio.sleep(DOWNTIME)
            await lane.start()
            await ends_as(lane, scenario, expected)

    await prepare(world, routers=scenario.serves)
    async with open_lanes(world, tmp_path, LANES) as lanes:
        expected = await run_without_fault(lanes[0], scenario)
        # Status writes are coalesced, so runs differ in length: go on until one ends before k.
        every = takewhile(lambda k: k <= expected.writes or not beyond_the_end, count(1))
        # One from each third of the update.
        chance, third = random.Random(f"{SEED} {name}"), expected.writes / 3
        sample = [1 + int((part + chance.random()) * third) for part in range(3)]
        points = every if EVERYTHING else sample
        await share_out(lanes, ((f"write {k}", partial(crash_after, k)) for k in points))

    assert crashed_at
    print(f"\n{name}: {expected.writes} writes with no fault; crashed after {sorted(crashed_at)}")
