"""Aborts and hand-overs on a real control plane, under load."""

import asyncio

import pytest

from controller.api import labels
from tests.harness.objects import images, is_ready, uids
from tests.harness.serving import Served, answers, custom, gang, serve

V1, V2 = "model:v1", "model:v2"
HAND_OVER = {"maxSurge": 1, "maxUnavailable": 0}


def on_gpus(image, replicas):
    return custom(image, replicas, gpus=1)


@pytest.mark.parametrize(
    ("image", "gpus", "reason", "condition", "cause"),
    [
        ("model:v2-crash", 4, "NotReady", "ContainersHealthy", "exit code 1"),
        (V2, 3, "Unschedulable", "ResourcesProvisioned", "nvidia.com/gpu"),
    ],
)
async def test_a_stuck_default_is_aborted_and_reverting_restarts_nothing(
    world, image, gpus, reason, condition, cause
):
    service = await serve(world, on_gpus(V1, 2), nodes=1, gpus=gpus)
    pods, old = uids(service.pods()), service.status["default"]["name"]
    series = {"name": "model", "reason": reason}
    timeout = "readyTimeout" if reason == "NotReady" else "scheduleTimeout"
    async with service.load() as load:
        await service.apply(on_gpus(image, 2))
        assert cause in await service.until(condition, "False", reason)
        [stuck] = service.status["rollouts"]
        assert (stuck["fromRevision"], stuck["blocker"]["onDeadline"]) == (old, "Abort")
        assert await world.controller.metric("tidegate_update_stuck", component="default", **series)

        await service.apply(on_gpus(image, 2), rollout={timeout: "3s"})
        assert cause in await service.until("Stalled", "True", reason)
        await world.until(lambda: uids(service.pods(terminating=True)) == pods)
        await world.until(lambda: service.sets() == {old})
        assert service.status["abortedRevision"] == stuck["toRevision"]
        assert cause in service.condition(condition)["message"]
        assert service.condition("Available")["status"] == "True"
        assert await world.controller.metric("tidegate_update_aborts_total", **series) == 1

        await service.apply(on_gpus(V1, 2))
        await service.settled()
        assert await answers(load, 10) == {V1: 10}
    assert uids(service.pods()) == pods


async def test_a_restart_resets_no_clock_and_people_can_steer(world):
    service = await serve(world, custom(V1))
    loading = world.nodes.hold(lambda pod: V2 in images([pod]))

    def blocker():
        return service.status["rollouts"][0]["blocker"]

    async with service.load() as load:
        await service.apply(custom(V2))
        await world.until(lambda: blocker()["clock"] == "Ready")
        deadline, revision = blocker()["deadline"], service.status["rollouts"][0]["toRevision"]
        await world.controller.restart()
        await world.quiet()
        assert blocker()["deadline"] == deadline

        await world.annotate("kfservice", "model", {labels.ABORT: revision})
        await service.until("Stalled", "True", "AbortRequested")
        await world.until(lambda: revision not in service.sets())

        await world.annotate("kfservice", "model", {labels.RETRY: "1"})
        await world.until(lambda: service.pods(V2))
        await world.annotate("kfservice", "model", {labels.PAUSED: "true"})
        await service.until("Reconciling", "True", "Paused")
        loading.release()
        await world.until(lambda: is_ready(service.pods(V2)[0]))
        assert await answers(load, 20) == {V1: 20}

        await world.annotate("kfservice", "model", {labels.PAUSED: None})
        await service.settled()
        assert await answers(load, 10) == {V2: 10}


async def test_a_hand_over_completes_with_one_spare_gpu(world):
    service = await serve(world, on_gpus(V1, 3), rollout=HAND_OVER, nodes=1, gpus=4)
    async with service.load() as load, service.extremes() as seen:
        await service.apply(on_gpus(V2, 3), rollout=HAND_OVER)
        await service.settled()
        assert await answers(load, 10) == {V2: 10}
    assert (seen.fewest_ready, seen.most_pods, images(service.pods())) == (3, 4, {V2})


async def test_a_hand_over_that_breaks_half_way_returns_without_going_below_the_floor(world):
    service = await serve(world, on_gpus(V1, 3), rollout=HAND_OVER, nodes=1, gpus=4)
    world.nodes.hold(lambda pod: V2 in images([pod]) and pod["spec"]["hostname"][-1] != "0")
    async with service.load() as load, service.extremes() as seen:
        await service.apply(on_gpus(V2, 3), rollout=HAND_OVER)
        await world.until(lambda: len(service.pods(V2)) == 2)
        assert abs((await answers(load, 60))[V2] - 20) <= 2
        await service.apply(on_gpus(V2, 3), rollout=HAND_OVER | {"readyTimeout": "3s"})
        await service.until("Stalled", "True", "NotReady")
        await world.until(lambda: len(service.sets()) == 1)
        assert await answers(load, 10) == {V1: 10}
    assert (seen.fewest_ready, seen.most_pods, len(service.pods(V1))) == (3, 4, 3)


async def test_continue_without_surge_finishes_on_a_full_cluster(world):
    rollout = {"scheduleTimeout": "5s", "onScheduleTimeout": "ContinueWithoutSurge"}
    service = await serve(world, on_gpus(V1, 2), rollout=rollout, nodes=1, gpus=2)
    async with service.load(), service.extremes() as seen:
        await service.apply(on_gpus(V2, 2), rollout=rollout)
        await world.until(lambda: service.status["rollouts"][0]["withoutSurge"])
        await service.apply(on_gpus(V2, 2))  # a busy machine must not time out the replacements
        await service.settled()
    assert (seen.fewest_ready, images(service.pods())) == (1, {V2})


@pytest.mark.parametrize(
    ("model", "spare", "budget"),
    [(on_gpus, 2, {}), (on_gpus, 1, HAND_OVER), (lambda image, _: gang(image, gpus=1), 3, {})],
    ids=["blue-green", "hand-over", "gangs"],
)
async def test_rollouts_with_room_for_one_take_turns(world, model, spare, budget):
    services = [Served(world, f"model-{number}") for number in range(3)]
    await world.start(nodes=1, gpus=len(services) * max(2, spare) + spare, routers=1)
    await asyncio.gather(*(each.apply(model(V1, 2), rollout=budget) for each in services))
    for service in services:
        await service.settled()

    def the_others_wait_in_one_line_with_no_pods_and_no_clock():
        rollouts = [each.status["rollouts"][0] for each in services[1:]]
        assert {rollout["waitingFor"] for rollout in rollouts} == {f"{world.namespace}/model-0"}
        assert not any("deadline" in rollout["blocker"] for rollout in rollouts)
        return not any(each.pods(V2) for each in services[1:])

    loading = world.nodes.hold(lambda pod: V2 in images([pod]))
    async with services[-1].load():
        await services[0].apply(model(V2, 2), rollout=budget)
        await world.until(lambda: services[0].pods(V2)[spare - 1]["spec"]["nodeName"])
        await asyncio.gather(*(each.apply(model(V2, 2), rollout=budget) for each in services[1:]))
        await world.until(the_others_wait_in_one_line_with_no_pods_and_no_clock)
        loading.release()
        for service in services:
            await service.settled()
    assert images(world.pods()) == {V2}


async def test_a_rollout_in_line_goes_ahead_when_room_appears(world):
    first = await serve(world, on_gpus(V1, 1), nodes=1, gpus=3, name="first")
    second = Served(world, "second")
    await second.apply(on_gpus(V1, 1))
    await second.settled()
    await first.apply(on_gpus("model:v2-never-ready", 1))
    await world.until(lambda: first.status["rollouts"][0]["blocker"]["clock"] == "Ready")
    await second.apply(on_gpus(V2, 1))
    await world.until(lambda: second.status["rollouts"][0]["waitingFor"].endswith("/first"))
    assert "in line" in second.condition("Reconciling")["message"]
    await world.quiet()
    await world.nodes.add(1, gpus=2)
    await second.settled()
