"""Rollouts under load through real Traefik. A single failed request fails the test."""

import asyncio
import json
import time

import pytest

from controller.api import labels
from controller.api.kfservice.routing import REVISION_HEADER, ROUTER_NAME
from tests.gateway.isolation import isolated
from tests.gateway.rig import DOMAIN, DRAIN_PERIOD
from tests.harness.objects import images, label, name, uids
from tests.harness.serving import SHORT_WINDOW, answers, custom, gang

V1, V2, V3 = (f"model:v{number}" for number in (1, 2, 3))
DIRECT, ROUTED = "direct", "routed"


def by_image_and_path(headers, body):
    return json.loads(body)["image"], ROUTED if REVISION_HEADER in headers else DIRECT


async def assert_split(service, percents, **options):
    brisk = {"clients": 4, "pause": 0, "limit": 2000, "identify": by_image_and_path}
    async with service.load(**brisk, **options) as load:
        await load.more(2000, timeout=120)
    print(dict(load.answers))
    seen = {who: 100 * load.share(who) for who in load.answers}
    assert seen == pytest.approx(percents, abs=2)


@isolated
async def test_fixed_counts_are_split_promoted_and_aborted_without_the_router(world, gateway):
    await gateway.start()
    service = await gateway.serve(custom(V1, 2))
    await service.routed(default=100)
    async with service.load("/?delay=0.1", clients=4) as load:
        await service.apply(custom(V1, 2), custom(V2))
        await service.routed(default=100, canary=0)
        assert await answers(load, 30) == {V1: 30}
        for host in (service.host(canary=True), f"model-canary.{world.namespace}.{DOMAIN}"):
            assert (await service.get(headers={"Host": host}))[1]["image"] == V2

        await service.apply(custom(V1, 2), custom(V2), 20)
        await service.routed(default=80, canary=20)
        assert service.traffic == (80, 20)
        await assert_split(service, {(V1, DIRECT): 80, (V2, DIRECT): 20})

        warm = uids(service.pods(V2))
        await service.apply(custom(V2, 2))
        await world.until(lambda: any("leaving" in one for one in service.status["directBackends"]))
        await world.controller.restart()
        await service.routed(default=100)
        assert warm < uids(service.pods())
        assert await answers(load, 30) == {V2: 30}

        await service.apply(custom(V2, 2), custom(V3), 50)
        await service.routed(default=50, canary=50)
        await world.annotate("kfservice", "model", {labels.ABORT: service.revision("canary")})
        way_back = {service.status["previousRevision"]}  # its set stays during probation
        await world.until(lambda: service.sets() - way_back == {service.revision("default")})
        assert service.traffic == (100, 0)
        assert await answers(load, 30) == {V2: 30}
        assert service.services() - way_back == service.sets() - way_back
        assert (await service.get(canary=True))[0] == 404

        await service.apply(custom(f"{V3}-never-ready", 2), rollout={"readyTimeout": "3s"})
        await service.until("Stalled", "True", "NotReady")
        await world.until(lambda: service.sets() - way_back == set(service.backends()))
        await world.until(lambda: service.services() - way_back == set(service.backends()))
        assert await answers(load, 30) == {V2: 30}

    await world.quiet()
    written = len(world.writes())
    await world.controller.restart()
    await world.quiet(2)
    assert world.writes()[written:] == []


@isolated
async def test_mixed_and_autoscaled_revisions_keep_the_split_and_ignore_a_callers_hint(
    world, gateway
):
    await gateway.start()
    other = await gateway.serve(custom(V3, (1, 2)), name="other")
    service = await gateway.serve(custom(V1, 2), custom(V2, (1, 2)), 30)
    await service.routed(default=70, router=30)
    foreign = {REVISION_HEADER: other.revision("default")}
    async with service.load("/?delay=0.1"):
        await assert_split(service, {(V1, DIRECT): 70, (V2, ROUTED): 30}, headers=foreign)

        await service.apply(custom(V1, (1, 2)), custom(V2, 1), 10)
        await service.routed(router=90, canary=10)
        await assert_split(service, {(V1, ROUTED): 90, (V2, DIRECT): 10})

        await service.apply(custom(V1, (1, 2)), custom(V2, (1, 2)), 25)
        await service.routed(router=100)
        own = {REVISION_HEADER: service.revision("canary")}
        await assert_split(service, {(V1, ROUTED): 75, (V2, ROUTED): 25}, headers=own)

        # A header that Connection names is dropped at the next hop, whoever set it.
        async with service.load(headers=foreign | {"Connection": REVISION_HEADER}) as load:
            assert set(await answers(load, 40)) == {V1, V2}

        await service.apply(custom(V2, (1, 2)))
        await service.routed(router=100)
    assert (images(service.pods()), service.services()) == ({V2}, set())


@isolated
async def test_a_revision_wakes_from_zero_alone_and_beside_a_direct_one(world, gateway):
    await gateway.start()
    slow = f"{V2}-ready-after-2s"
    alone = await gateway.serve(custom(slow, (0, 2)), name="alone", annotations=SHORT_WINDOW)
    mixed = await gateway.serve(custom(V1), custom(slow, (0, 2)), 50, annotations=SHORT_WINDOW)
    await mixed.routed(default=50, router=50)
    await world.until(lambda: images(world.pods(terminating=True)) == {V1}, 60)
    assert mixed.traffic == (50, 50)

    async with alone.load(clients=4) as first, mixed.load(clients=4) as second:
        await asyncio.gather(first.more(100), second.more(100))
    assert set(first.answered) == {slow}
    assert second.share(slow) == pytest.approx(0.5, abs=0.05)
    assert min(first.slowest, second.slowest) > 2


@isolated
async def test_a_direct_pod_leaves_the_endpoints_and_gets_the_drain_period(world, gateway):
    await gateway.start()
    service = await gateway.serve(custom(V1, 3))
    await service.routed(default=100)
    before = set(map(name, service.pods()))
    assert service.endpoints() == before
    async with service.load("/?delay=0.5", clients=6) as load:
        await load.more(6)
        await asyncio.to_thread(world.control_plane.kill, "kube-controller-manager")
        await service.apply(custom(V1, 1))
        await world.holds(lambda: len(service.pods()) == 3, DRAIN_PERIOD + 1)  # still listed

        still_listed_at = time.monotonic()
        await asyncio.to_thread(world.control_plane.revive, "kube-controller-manager")
        await world.until(lambda: len(service.endpoints()) == 1)
        await world.controller.restart()
        await world.until(lambda: len(service.pods()) < 3)
        assert time.monotonic() - still_listed_at >= DRAIN_PERIOD
        await world.until(lambda: len(service.pods(terminating=True)) == 1)

        # One replica and no surge: for a while nothing is ready, and the router has to hold.
        await service.apply(custom(V2, 1), rollout={"maxSurge": 0, "maxUnavailable": 1})
        await service.routed(default=100)
        assert await answers(load, 6) == {V2: 6}

        await service.apply(custom(V2, (0, 1)), annotations=SHORT_WINDOW)
        kept = uids(service.pods())
        await service.routed(router=100)
        await world.until(lambda: not service.services())
        assert uids(service.pods()) == kept


@isolated
async def test_a_gang_takes_requests_only_while_it_is_whole(world, gateway):
    await gateway.start()
    service = await gateway.serve(gang(V1, 2))
    await service.routed(router=100)
    assert service.backends(canary=True) == {ROUTER_NAME: 100}
    leaders = {
        label(pod, labels.SET_REPLICA): name(pod) for pod in service.pods() if "leader" in name(pod)
    }
    async with service.load(identify=lambda _, body: json.loads(body)["pod"]) as load:
        assert set(await answers(load, 20)) == set(leaders.values())
        world.nodes.hold(
            lambda pod: label(pod, labels.SET_REPLICA) == "0" and "worker" in name(pod)
        )

        async def only_the_whole_one_answers():
            return set(await answers(load, 20)) == {leaders["1"]}

        await world.until(only_the_whole_one_answers)
