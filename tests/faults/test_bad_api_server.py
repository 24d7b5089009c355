"""An update runs while the API server misbehaves from start to end, and ends as it would have."""

import asyncio
import random
from functools import partial

import pytest

from controller.kube.informer import Informer
from tests.faults.lanes import open_lanes, share_out
from tests.faults.scenarios import SCENARIOS, ends_as, prepare, run_without_fault, staged
from tests.faults.scope import EVERYTHING, SEED, time_limit
from tests.harness.fault_proxy import WRITES

LANES = 5
LAG = 0.7


def one_in(odds):
    """By chance, since a fixed period can fall into step with the retries."""
    chance = random.Random(SEED)
    return lambda call: call.resource != "events" and chance.randrange(odds) == 0


async def lag(resource, proxy, struck):
    struck.append(proxy.lag_watches(resource, seconds=LAG))


async def drop(proxy, struck):
    struck.append(proxy.lag_watches(seconds=0.1))  # so that events are lost with the connection
    while True:
        proxy.drop_watches()
        await asyncio.sleep(1.3)


async def go_half_open(proxy, struck):
    struck.append(proxy.half_open_watches())


async def expire(in_stream, proxy, struck):
    while True:
        struck.append(proxy.expire_watches(in_stream=in_stream, times=proxy.watching()))
        await asyncio.sleep(2)


async def throttle(proxy, struck):
    struck.append(proxy.fail(status=429, retry_after=1, times=None, when=one_in(4)))


async def fail(status, proxy, struck):
    struck.append(proxy.fail(status=status, times=None, when=one_in(4)))


async def lose_replies(proxy, struck):
    struck.append(proxy.lose_reply(times=None, when=lambda call: call.is_write))


async def land_late(proxy, struck):
    """The controller reads that the write has not happened, and then it does."""
    sometimes = one_in(2)  # seeded once, or it would strike the first write of every retry
    while True:
        struck.append(late := proxy.land_late(verbs=WRITES, when=sometimes))
        while not late.hits:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3)
        late.lift()


def faults_for(scenario):
    lagging = ["pods", "podcliques", "podcliquesets"]
    if scenario.serves:
        lagging += ["kfservices"]
    else:
        lagging += ["podgangs", "controllerrevisions"]
    if scenario is SCENARIOS["group_surge"]:
        lagging += ["podcliquescalinggroups"]
    for_the_client = {
        "half-open watches": go_half_open,
        "dropped watches": drop,
        "410 in the stream": partial(expire, True),
        "410 as the status": partial(expire, False),
        "429 with Retry-After": throttle,
        "500": partial(fail, 500),
        "503": partial(fail, 503),
    }
    if not EVERYTHING:  # both reconcilers use one client, so the sample's updates share these out
        turn = (SEED + bool(scenario.serves)) % 2
        for_the_client = dict([*for_the_client.items()][turn::2])
    return for_the_client | {
        **{f"{resource} lag": partial(lag, resource) for resource in lagging},
        "lost replies": lose_replies,
        "writes that land late": land_late,
    }


@time_limit
@pytest.mark.parametrize("name", SCENARIOS if EVERYTHING else ["group_surge", "canary_promotion"])
async def test_an_update_ends_as_it_would_have_and_then_is_quiet(
    world, tmp_path, monkeypatch, name
):
    scenario = SCENARIOS[name]
    faults = faults_for(scenario)
    if not EVERYTHING:  # a half-open watch is noticed when it is due for renewal
        monkeypatch.setitem(Informer.__init__.__kwdefaults__, "watch_seconds", 8)

    async def suffer(fault, lane):
        async with staged(lane, scenario):
            struck = []
            misbehaving = asyncio.create_task(fault(lane.proxy, struck))
            try:
                await lane.apply(scenario.after)
                await lane.until(lambda: scenario.has_ended(lane))
            finally:
                misbehaving.cancel()
                lane.proxy.heal()
            assert any(each.hits for each in struck), "the fault never struck"
            await ends_as(lane, scenario, expected)
        await lane.restarts_without_a_write()

    await prepare(world, routers=scenario.serves)
    async with open_lanes(world, tmp_path, LANES) as lanes:
        expected = await run_without_fault(lanes[0], scenario)
        await share_out(lanes, ((what, partial(suffer, each)) for what, each in faults.items()))
    print(f"\n{name}: {len(faults)} faults")
