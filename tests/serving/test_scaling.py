"""Autoscaling on a real control plane. The window is the shortest allowed, 6 s."""

import asyncio
import time
from datetime import datetime

import pytest

from controller.api import labels
from tests.harness.objects import annotation, images, name, ready_pods, uids
from tests.harness.serving import SHORT_WINDOW, Served, answers, custom, gang, serve

V1, V2 = "model:v1", "model:v2"
BUSY = {"path": "/?delay=0.5", "pause": 0}


async def test_an_idle_service_goes_to_zero_rests_and_wakes_for_a_request(world):
    service = await serve(world, custom(V1, (0, 0)), annotations=SHORT_WINDOW)

    async def scraped_and_gone():  # the node's probes go on too
        await world.router.metrics()
        return not service.pods(terminating=True)

    await world.until(scraped_and_gone)
    await world.quiet()
    assert {each["status"] for each in service.status["conditions"]} == {"True"}
    assert (service.status["default"]["replicas"], service.traffic) == (0, (100, None))

    async def activity():
        passes = await world.controller.metric("controller_runtime_reconcile_total")
        return passes, len(world.writes())

    at_rest = await activity()
    assert at_rest[0]
    await asyncio.sleep(2.5)  # longer than a tick
    assert await activity() == at_rest

    assert (await service.call())[0] == 200
    assert len(service.pods()) == 1


async def test_a_start_slower_than_the_idle_window_is_not_killed(world):
    await world.start(routers=1)
    service = Served(world)
    await service.apply(custom("model:v1-ready-after-9s", (0, 0)), annotations=SHORT_WINDOW)
    pods = uids(await world.until(service.pods))
    await service.settled()
    routed_at = datetime.fromisoformat(service.status["revisions"][0]["routedAt"])
    assert uids(service.pods()) == pods
    await world.until(lambda: not service.pods())
    assert time.time() - routed_at.timestamp() >= 6


async def test_load_is_summed_over_routers_and_survives_a_restart_and_a_rollout(world):
    service = await serve(world, custom(V1, (1, 6)), annotations=SHORT_WINDOW, routers=2)
    async with (
        service.load(clients=4, **BUSY) as load,
        service.load(clients=3, router=world.routers[1], **BUSY),
    ):
        await world.until(lambda: service.status["default"]["replicas"] == 6)
        pods = uids(service.pods())
        await world.controller.restart()
        await world.holds(lambda: uids(service.pods()) == pods, 4)

        late = world.nodes.hold(
            lambda pod: V2 in images([pod]) and pod["spec"]["hostname"][-1] > "1"
        )
        await service.apply(custom(V2, (2, 6)), annotations=SHORT_WINDOW)
        await world.until(lambda: len(ready_pods(service.pods(V2))) == 2)
        assert await answers(load, 8) == {V1: 8}
        assert len(service.pods(V2)) == 6
        late.release()
        await service.settled()
        assert len(service.pods(V2)) == 6
    await world.until(lambda: len(service.pods()) == 2)


@pytest.mark.parametrize("model", [custom, gang])
async def test_idle_replicas_go_first(world, model):
    service = await serve(world, model(V1, 3))

    def servers():
        return [name(pod) for pod in service.pods() if "worker" not in name(pod)]

    async def all_usable():
        return await world.router.metric("tidegate_router_usable_pods") == 3

    await world.until(all_usable)
    streams = []
    for _ in range(3):  # the least busy pod takes each
        url, headers = f"{world.router.url}/?stream=1000&interval=0.2", {"Host": service.host()}
        response = await world.http.get(url, headers=headers)
        streams.append((await response.content.readline(), response))
    last = servers()[-1]
    [kept] = [response for first, response in streams if last.encode() in first]
    for _, response in streams:
        if response is not kept:
            response.close()

    async def reported():
        return await world.router.metric("tidegate_router_requests_in_flight") == 1

    await world.until(reported)
    await asyncio.sleep(2.5)  # a router reports once a second
    await service.apply(model(V1, 1))
    await world.until(lambda: servers() == [last])
    assert (await service.call())[1]["pod"] == last
    kept.close()


async def test_a_busy_pod_that_must_go_is_drained_first(world):
    service = await serve(world, custom(V1, 2))
    async with service.long_requests(2) as replies:
        await service.apply(custom(V1, 1))
        await world.until(lambda: any(annotation(pod, labels.DRAINING) for pod in service.pods()))
        await world.holds(lambda: len(service.pods()) == 2, 1)
    assert len({reply["pod"] for reply in replies}) == 2
    await world.until(lambda: len(service.pods()) == 1)


async def test_a_gang_goes_to_zero_and_wakes_whole(world):
    annotations = SHORT_WINDOW | {"autoscaling.knative.dev/target": "4"}
    service = await serve(world, gang(V1, (0, 2)), annotations=annotations)
    await world.until(lambda: not service.pods(terminating=True))
    assert (await service.call())[0] == 200
    await world.until(lambda: len(ready_pods(service.pods())) == 3)


async def test_a_canary_keeps_its_share_at_zero_and_default_takes_it_if_it_cannot_wake(world):
    service = await serve(world, custom(V1), custom(V2, (0, 0)), 50, annotations=SHORT_WINDOW)
    await world.until(lambda: not service.pods(V2, terminating=True))
    assert service.traffic == (50, 50)
    await world.nodes.cordon(*world.nodes.names)
    async with service.load() as load:
        await world.until(lambda: service.traffic == (100, 0))
        assert await answers(load, 10) == {V1: 10}
        assert await service.until("ResourcesProvisioned", "False", "Unschedulable")
        assert len(service.pods(V2)) == 1
        await world.nodes.uncordon(*world.nodes.names)
        await service.settled()
        assert set(await answers(load, 10)) == {V1, V2}


async def test_with_no_maximum_it_stays_near_the_room_and_follows_new_room(world):
    service = await serve(world, custom(V1, (1, 0), gpus=1), nodes=1, gpus=2)
    async with service.extremes() as seen, service.load(clients=50, **BUSY):
        await world.until(lambda: (len(service.pods()), len(ready_pods(service.pods()))) == (6, 2))
        await world.holds(lambda: seen.most_pods == 6, 3)  # longer than a tick
        await world.nodes.add(gpus=10)
        await world.until(lambda: len(ready_pods(service.pods())) == 12)
        await world.until(lambda: len(service.pods()) == 18)
    assert seen.most_pods == 18
