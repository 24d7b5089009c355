"""A new pod's first requests."""

import json
import time
from collections import Counter

from aiohttp import web

from controller.api.kfservice.routing import WarmupResult
from controller.api.kfservice.routing_spec import Warmup, WarmupRequest
from controller.api.times import to_datetime
from tests.router.engine import CHAT, Engine, chat, publish
from tests.router.rig import IRIS, Gate, saying, until

WARMUP = Warmup((WarmupRequest("/health?deep=1"), WarmupRequest(CHAT, chat("hi"))), "1h")


async def test_a_pod_answers_its_warm_up_in_order_before_any_caller(rig):
    engine, gate = Engine(), Gate()

    async def slow(request):
        await gate(request)
        return await engine(request)

    publish(rig, [await rig.pod(slow)], warmup=WARMUP)
    waiting = rig.later(path="/caller")
    await until(lambda: rig.meter().held == gate.waiting == 1)
    assert rig.table.services[IRIS].cold_pods() == {"v1": 1}
    gate.opened.set()
    assert (await waiting)[0] == 200
    assert [path for path, _ in engine.seen] == ["/health?deep=1", CHAT, "/caller"]
    assert json.loads(engine.seen[1][1]) == chat("hi")


async def test_a_failure_is_reported_and_tried_again_until_the_controller_has_a_success(rig):
    codes = [500]

    async def failing(request):
        return web.Response(status=codes[0])

    pod = await rig.pod(failing)
    publish(rig, [pod], warmup=WARMUP)
    service = rig.table.services[IRIS]
    await until(lambda: service.warmer.problems == {pod.uid: "/health?deep=1 got a 500"})
    assert service.revisions["v1"].is_failing(grpc=False)
    codes[0] = 200
    await until(lambda: service.warmer.problems == {pod.uid: ""})
    publish(rig, [pod], warmup=WARMUP, warmups=(WarmupResult(pod.uid),))
    assert not service.warmer.problems and service.revisions["v1"].usable


async def test_a_pod_that_is_on_record_as_warm_starts_slowly_from_that_time(rig):
    pods = [await rig.pod(saying(name)) for name in ("old", "new")]

    async def shares(age):
        began = to_datetime(time.time() - age)
        known = WarmupResult(pods[0].uid), WarmupResult(pods[1].uid, at=began)
        publish(rig, pods, warmup=WARMUP, warmups=known)
        return Counter([(await rig.call())[1] for _ in range(300)])

    assert 2 < (await shares(0))["new"] < 70  # an eleventh
    assert await shares(3601) == {"old": 150, "new": 150}
