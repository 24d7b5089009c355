"""A gRPC service's life on a real control plane, with simulated pods."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

from grpc import StatusCode

from controller.api import labels
from tests.harness.grpc_client import GrpcClient, said
from tests.harness.objects import annotation, name, ready_pods
from tests.harness.serving import SHORT_WINDOW, Served, custom, gang, serve
from tests.serving.test_examples import example

GRPC = {"name": "h2c", "containerPort": 9001}


def model(tag, replicas=1):
    return custom(f"model:{tag}", replicas, ports=[GRPC, {"containerPort": 8000}])


@asynccontextmanager
async def steady_calls(caller):
    codes, stop = Counter(), asyncio.Event()

    async def call():
        while not stop.is_set():
            codes[(await caller.call()).code()] += 1
            await asyncio.sleep(0.01)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(call())
        yield codes
        stop.set()


async def test_the_example_wakes_for_a_call_and_grows_with_its_streams(world):
    await world.start(routers=1)
    service = Served(world, "speech")
    await world.apply(example("grpc"))
    await service.settled()
    await world.annotate("kfservice", "speech", SHORT_WINDOW)
    await world.until(lambda: not service.pods(terminating=True))
    with GrpcClient(world.router.grpc_address, service.host()) as caller:
        assert (await caller.call()).result() == b"hello"
        streams = [caller.stream() for _ in range(20)]
        assert [await each.ask(b"1") for each in streams] == [b"1"] * 20
        await world.until(lambda: len(ready_pods(service.pods())) == 3)
        assert {await each.end() for each in streams} == {StatusCode.OK}
    assert await world.router.metric("tidegate_router_requests_total", code="200") == 21


async def test_calls_are_split_drained_and_judged(world):
    service = await serve(world, model("v1"), model("v2"), 20)
    assert (await service.call())[0] == 200  # HTTP has the other port, though it is listed second
    with GrpcClient(world.router.grpc_address, service.host()) as caller:
        images = Counter([said(await caller.call(), "image") for _ in range(50)])
        assert images == {"model:v1": 40, "model:v2": 10}

        await service.apply(model("v1"))
        await service.settled()
        stream, [old] = caller.stream(), service.pods()
        await stream.ask(b"1")
        async with steady_calls(caller) as codes:
            await service.apply(model("v3"))
            await world.until(lambda: annotation(world.get("pod", name(old)), labels.DRAINING))
            await world.holds(lambda: service.pods("model:v1"), 1)
            assert (await stream.ask(b"2"), await stream.end()) == (b"2", StatusCode.OK)
            await service.settled()
        assert set(codes) == {StatusCode.OK}

        async with steady_calls(caller) as codes:
            rollout = {"steps": [{"traffic": 20}], "analysis": {}}
            await service.apply(model("v4-answers-500"), rollout=rollout)
            assert "failed, against" in await service.until("Stalled", "True", "AnalysisFailed")
            await world.until(lambda: not service.pods("model:v4-answers-500", terminating=True))
        assert set(codes) == {StatusCode.OK, StatusCode.INTERNAL}

    whole, plain = gang("model:v1"), Served(world, "plain")
    whole["gang"]["template"]["cliques"][0]["spec"]["podSpec"]["containers"][0]["ports"] = [GRPC]
    await Served(world, "gang").apply(whole)
    await plain.apply(custom("model:v1"))
    await Served(world, "gang").settled()
    await plain.settled()
    with GrpcClient(world.router.grpc_address, plain.host()) as caller:
        assert "no container port named grpc" in (await caller.call()).details()
    with GrpcClient(world.router.grpc_address, world.host("gang")) as caller:
        assert "leader" in said(await caller.call(), "pod")

        stream = caller.stream()
        await stream.ask(b"1")
        stopping = asyncio.create_task(world.router.stop())

        async def takes_no_call():
            return (await caller.call()).code() is StatusCode.UNAVAILABLE

        await world.until(takes_no_call)
        assert (await stream.ask(b"2"), await stream.end()) == (b"2", StatusCode.OK)
        assert await stopping == 0
