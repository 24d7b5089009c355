"""Every command against KFServices on a real cluster."""

import yaml

from tests.cli.support import Cli, reader
from tests.harness.objects import images, is_ready, uids
from tests.harness.serving import custom, gang, kfservice, serve
from tests.harness.workloads import ServiceWorkload, SetWorkload
from tests.sets.manifests import GPU, standalone


async def test_a_canary_is_planned_shown_promoted_and_undone(world):
    cli, v1, v2 = Cli(world), custom("model:v1", replicas=2), custom("model:v2")
    service = await serve(world, v1)
    old = service.status["default"]["name"]
    assert "no canary to promote" in await cli("promote", "model", code=1)
    assert "use kfservice/model" in await cli("pause", old, code=1)

    await cli("plan", "-f", "-", stdin=yaml.safe_dump(kfservice(v1, v2, 20)))
    plan = await (await reader(world)).plan(kfservice(v1, v2, 20))
    await service.apply(v1, v2, 20)
    await service.settled()
    new = service.status["canary"]["name"]
    assert plan["steps"] == [
        [f"start 1 replica of {new}"],
        [f"send 80% to {old} and 20% to {new}"],
    ]
    screen = await cli("status", "model")
    assert f"80% to {old} (default) 20% to {new} (canary)" in screen
    assert old not in await cli("status")

    warm = uids(service.pods("model:v2"))
    await cli("promote", "model")
    await world.until(lambda: is_ready(service.object) and not service.pods("model:v1"))
    assert len(service.pods()) == 2 and set(warm) <= set(uids(service.pods()))

    assert "model:v1 -> model:v2" in await cli("history", "model")
    assert f"back to {old}" in await cli("undo", "model")
    await world.until(lambda: is_ready(service.object) and images(service.pods()) == {"model:v1"})

    await service.apply(v1, custom("model:v3-crash"), 10)
    await service.until("ContainersHealthy", "False")
    assert "is not ready" in await cli("promote", "model", code=1)
    await cli("abort", "model")
    await service.until("Stalled", "True", "AbortRequested")
    assert "the canary is removed" in await cli("undo", "model")
    await world.until(lambda: is_ready(service.object) and images(service.pods()) == {"model:v1"})

    await service.apply(v1, custom("model:v4-crash"), 10)
    await service.until("ContainersHealthy", "False")
    await cli("abort", "model")
    await service.until("Stalled", "True", "AbortRequested")
    assert "waits until you retry" in await cli("promote", "model", "--force")


async def test_a_rollout_with_no_room_is_foretold_explained_aborted_and_retried(world):
    cli, v1, v2 = Cli(world), *(custom(f"model:v{n}", replicas=2, gpus=4) for n in (1, 2))
    service = await serve(world, v1, nodes=1, gpus=8)
    looking = await reader(world)
    plan = await looking.plan(kfservice(v2), code=4)
    assert f"needs 4 {GPU}, 0 free" in plan["fit"]["shortfall"]
    assert plan["peakExtraAccelerators"] == {GPU: 8}
    in_place = kfservice(v2, rollout={"maxSurge": 0, "maxUnavailable": 1})
    await looking("plan", "-f", "-", stdin=yaml.safe_dump(in_place))
    plan = await looking.plan(in_place)
    assert plan["lowestCapacity"] == [{"component": "service", "ready": 1, "wanted": 2}]
    assert plan["peakExtraAccelerators"] == {} and plan["rollbackFit"]["fits"]

    await service.apply(v2)
    await world.until(lambda: service.status["rollouts"][0]["blocker"]["reason"])
    await world.controller.stop()
    screen = await looking("status", "kfservice/model", code=3)
    for fact in ("Stuck (Unschedulable)", "Serving Yes", "default 2 2 2 0 2 not placed", "aborted"):
        assert fact in screen
    assert "set maxSurge: 1" in screen
    await cli("pause", "model")
    await world.controller.restart()
    await service.until("Ready", "False", "Paused")
    await cli("abort", "model")
    await service.until("Stalled", "True", "AbortRequested")
    screen = await looking("status", "model", code=3)
    assert "Aborted (AbortRequested)" in screen and "maxSurge" not in screen

    await world.nodes.add(1, gpus=8)
    await cli("retry", "model")
    await world.until(lambda: is_ready(service.object) and images(service.pods()) == {"model:v2"})


async def test_a_gang_is_planned_whole_and_a_shared_name_needs_its_kind(world):
    cli = Cli(world)
    await serve(world, gang("model:v1", gpus=4), nodes=2, gpus=8)
    plan = await cli.plan(kfservice(gang("model:v2", gpus=4)), code=4)
    assert plan["peakExtraAccelerators"] == {GPU: 12}

    await world.apply(standalone(name="model", replicas=1))
    assert "say pcs/model or kfservice/model" in await cli("status", "model", code=1)
    assert "has no canary" in await cli("promote", "pcs/model", code=1)
    assert "no PodCliqueSet or KFService named other" in await cli("status", "other", code=1)


async def test_history_keeps_ten_defaults_and_the_one_that_serves(world):
    service = await serve(world, custom("model:v0"))
    serving = service.status["default"]["name"]

    def numbers():
        stored = world.list("controllerrevision", {"serving.kubeflow.org/kfservice": "model"})
        return sorted(each["revision"] for each in stored if "model" in each["data"])

    for number in range(2, 14):
        await service.apply(custom(f"model:v{number}-never-ready"))
        await world.until(lambda number=number: number in numbers())
    await world.until(lambda: numbers() == [1, *range(4, 14)])
    assert f"back to {serving}" in await Cli(world)("undo", "model")
    await world.until(lambda: numbers() == [*range(5, 15)])


async def test_plan_hands_over_to_a_promoted_canary_that_has_no_room_for_a_second_copy(world):
    app = ServiceWorkload(world, "llm", replicas=3, pool="gpu")
    await world.start(nodes=0, routers=1)
    await app.add_nodes(4)
    await app.roll_out("model:v1")
    await app.apply_canary("model:v2")
    await app.until(lambda: is_ready(app.object) and app.status["canary"]["ready"])
    old, new = (app.status[slot]["name"] for slot in ("default", "canary"))

    app.image, app.canary, app.canary_percent = "model:v2", "", 0
    plan = await Cli(world).plan(app.manifest())

    assert plan["fit"]["fits"] and plan["rollbackFit"]["fits"]
    assert plan["peakExtraAccelerators"] == {}
    assert plan["lowestCapacity"] == [{"component": "service", "ready": 3, "wanted": 3}]
    steps = [action for step in plan["steps"] for action in step]
    assert steps.count(f"drain and stop 1 replica of {old}") == 3
    assert f"send 100% to {new}" in steps


async def test_a_user_of_one_namespace_sees_who_waits_for_whom(world):
    await world.start(nodes=0, routers=1)
    first = SetWorkload(world, "first", replicas=1, pool="gpu", rollout={"maxSurge": 1})
    second = ServiceWorkload(world, "second", replicas=1, pool="gpu")
    await first.add_nodes(3)
    for app in (first, second):
        await app.roll_out("model:v1")
    first.hold("model:v2")
    await first.apply("model:v2")
    await first.until(lambda: first.ready_clock)
    await second.apply("model:v2")
    await second.until(lambda: second.status["rollout"]["waitingFor"])
    cli, namespace = await reader(world, sees_room=False, steers=True), world.namespace

    screen = await cli("status", "second")
    assert f"Queued behind {namespace}/first" in screen and "It waits its turn" in screen
    assert f"tidegate status first -n {namespace}" in screen
    said = await cli("pause", "first")
    assert f"Waiting for it now: kfservice/second in {namespace}." in said
    assert "namespaces that you can't list" in said

    await second.apply(scheduleTimeout="1s")
    await second.until_stalled("Unschedulable")
    screen = await cli("status", "second", code=3)
    assert "Stalled (Unschedulable)" in screen and "goes on by itself" in screen
