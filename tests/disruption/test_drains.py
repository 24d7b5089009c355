"""`onNodeDrain`, with the real disruption controller and the real `kubectl drain`."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.disruption.support import SURGE, drain, events, evict, node_of, nodes_of, until_held
from tests.harness.objects import condition, is_ready, label, name, ready_pods, uids
from tests.harness.serving import Served, custom, gang, serve
from tests.harness.workloads import ServiceWorkload, SetWorkload
from tests.sets.manifests import (
    clique,
    group,
    grouped,
    pcs,
    pods_of,
    roll_out,
    serves_only,
    stalled,
    standalone,
    status,
    surge_pods,
    unit_indices,
    until_ready,
)

both_kinds = pytest.mark.parametrize("kind", [SetWorkload, ServiceWorkload])


def two_node_gangs(image="model:v1", *, name="llm", replicas=2, update=SURGE):
    cliques = [clique("leader", image, gpus=8), clique("worker", image, gpus=8)]
    return pcs(
        name, cliques, [group("main", ["leader", "worker"], replicas=replicas, update=update)]
    )


async def running(world, kind, *, spare=0, **rollout):
    await world.start(nodes=0, routers=1)
    llm = kind(world, "llm", pool="a", rollout=SURGE | rollout)
    await llm.add_nodes(2 + spare)
    await llm.roll_out("model:v1")
    await until_held(world, 2)
    return llm


@pytest.mark.parametrize("manifest", [standalone, grouped, two_node_gangs])
async def test_a_drain_ends_by_itself_and_no_unit_is_missed(world, manifest):
    await world.start(nodes=7, gpus=8)
    before = await roll_out(world, manifest(replicas=2, update=SURGE))
    await until_held(world, len(before))
    node = node_of(before[0])
    world.promises.mark()

    await drain(world, node)

    await world.until(lambda: "drains" not in status(world) and not surge_pods(world))
    await until_ready(world)
    after = pods_of(world)
    assert node not in nodes_of(after) and len(after) == len(before)
    assert unit_indices(world) == [0, 1]
    assert {label(pod, "tidegate.io/revision") for pod in (*before, *after)} == {
        status(world)["completedRevision"]
    }
    assert world.promises.fewest_ready("llm-0-main") == 2
    assert world.promises.most_units("llm-0-main") == 3
    await until_held(world, len(before))
    await world.until(lambda: events(world, "DrainStarted") and events(world, "DrainEnded"))


@pytest.mark.parametrize("taint", ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"])
async def test_an_autoscalers_taint_moves_even_a_pod_that_tolerates_it(world, taint):
    await world.start(nodes=2, gpus=16)
    tolerant = {"tolerations": [{"operator": "Exists"}]}
    (pod,) = await roll_out(world, pcs("llm", [clique("main", gpus=1, update=SURGE, pod=tolerant)]))

    await world.kubectl("taint", "node", node_of(pod), f"{taint}:NoSchedule")

    await world.until(lambda: nodes_of(pods_of(world)) == set(world.nodes.names) - {node_of(pod)})
    await world.until(lambda: "drains" not in status(world) and len(pods_of(world)) == 1)
    assert ready_pods(pods_of(world)) and not surge_pods(world)


async def test_by_default_nothing_moves_and_nothing_is_held(world):
    await world.start(nodes=4, gpus=8)
    pods = await roll_out(world, standalone(replicas=2))
    await world.nodes.cordon(node_of(pods[0]))
    await world.quiet()
    assert uids(pods_of(world)) == uids(pods) and not world.list("pdb")
    assert await evict(world, pods[0])

    await roll_out(world, standalone(replicas=2, update=SURGE))
    await world.until(lambda: node_of(pods[0]) not in nodes_of(pods_of(world)))
    await until_held(world, 2)
    await roll_out(world, standalone(replicas=2))
    await world.until(lambda: not world.list("pdb"))
    await world.until(lambda: not any(label(x, "tidegate.io/protected") for x in pods_of(world)))


async def test_a_surge_opens_the_budget_for_no_pod_and_a_broken_gang_is_never_held(world):
    await world.start(nodes=6, gpus=8)
    before = await roll_out(world, two_node_gangs())
    slow = world.nodes.hold(lambda pod: pod["metadata"]["uid"] not in uids(before))
    await world.nodes.cordon(node_of(before[0]))
    await world.until(lambda: len(surge_pods(world)) == 2 and None not in nodes_of(pods_of(world)))
    slow.release(surge_pods(world)[0])
    await world.until(lambda: len(ready_pods(pods_of(world))) == 5)
    await until_held(world, 4)
    assert [await evict(world, pod) for pod in before] == [False] * 4

    leader, worker = before[2:]
    world.nodes.hold(worker)
    await world.until(lambda: evict(world, leader))
    assert await evict(world, worker)
    assert [await evict(world, pod) for pod in before[:2]] == [False] * 2


@both_kinds
async def test_with_no_room_it_serves_on_and_says_so_until_an_uncordon(world, kind):
    llm = await running(world, kind, scheduleTimeout="2s")
    before = llm.pods()
    await world.nodes.cordon(node_of(before[0]))

    await llm.until_stalled("DrainBlocked")
    assert llm.status["state"] == "DrainBlocked"
    for part in (node_of(before[0]), "8 nvidia.com/gpu"):
        assert part in llm.stalled["message"]
    assert uids(ready_pods(llm.pods())) == uids(before)
    assert not await evict(world, before[0])
    await world.controller.restart()
    await world.holds(lambda: llm.stalled["reason"] == "DrainBlocked", 1)

    await world.nodes.uncordon(node_of(before[0]))
    await llm.until_complete()
    assert uids(llm.pods()) == uids(before) and "drains" not in llm.status


@both_kinds
async def test_a_blocked_drain_goes_on_once_there_is_room(world, kind):
    llm = await running(world, kind, scheduleTimeout="1s")
    node = node_of(llm.pods()[0])
    draining = asyncio.create_task(drain(world, node))
    await llm.until_stalled("DrainBlocked")
    await llm.add_nodes(1)
    await llm.until(lambda: node not in nodes_of(llm.pods()))
    await llm.add_nodes(1)  # a set's unit returns to its own index while the surge serves
    await draining
    await llm.until_complete()


@both_kinds
async def test_continue_without_surge_moves_one_unit_at_a_time(world, kind):
    policy = {"scheduleTimeout": "1s", "onScheduleTimeout": "ContinueWithoutSurge"}
    llm = await running(world, kind, **policy)
    nodes = nodes_of(llm.pods())
    await world.nodes.cordon(*nodes)

    await llm.until(lambda: len(ready_pods(llm.pods())) == 1)
    await world.holds(lambda: len(ready_pods(llm.pods())) == 1, 3)
    await world.until(lambda: events(world, "ContinuingWithoutSurge"))
    await llm.add_nodes(2)
    await llm.until(lambda: nodes_of(llm.pods()).isdisjoint(nodes))
    await llm.until_complete()


async def test_continue_without_surge_also_applies_to_a_unit_that_cannot_return(world):
    await world.start(nodes=1, gpus=16)
    update = SURGE | {"scheduleTimeout": "1s", "onScheduleTimeout": "ContinueWithoutSurge"}
    node = node_of((await roll_out(world, standalone(replicas=2, update=update)))[0])
    await until_held(world, 2)
    await world.nodes.add(1, gpus=8)

    await drain(world, node)

    await world.until(lambda: len(ready_pods(pods_of(world))) == 1)


async def test_a_successor_never_has_a_name_that_the_drain_is_still_evicting(world):
    service = await serve(world, custom("model:v1", 2), nodes=1, rollout=SURGE | {"maxSurge": 1})
    before = service.pods()
    await until_held(world, 2)
    await world.nodes.add(1)

    await drain(world, node_of(before[0]), 30)

    assert set(map(name, before)).isdisjoint(map(name, service.pods()))


@both_kinds
async def test_a_paused_update_that_has_the_surge_blocks_a_drain_and_plan_says_so(world, kind):
    llm = await running(world, kind, spare=3, maxSurge=1, scheduleTimeout="3s")
    node = node_of(llm.pods()[0])
    await llm.apply("model:v2-never-ready")
    await llm.until(lambda: node_of(llm.pods(llm.image)[0]))
    await llm.pause()
    planned = await world.tidegate("plan", "--drain", node)
    assert planned.returncode == 4 and "paused update" in planned.stdout

    await world.nodes.cordon(node)

    await llm.until_stalled("DrainBlocked", 30)
    assert "the update is paused" in llm.stalled["message"]


async def test_beside_a_users_budget_it_makes_none_and_says_so(world):
    await world.start(nodes=4, gpus=8)
    pods = await roll_out(world, standalone(replicas=2, update=SURGE))
    await until_held(world, 2)
    selector = {"matchLabels": {"app.kubernetes.io/part-of": "llm"}}
    await world.apply(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "mine"},
            "spec": {"minAvailable": 2, "selector": selector},
        }
    )

    await world.until(lambda: [name(each) for each in world.list("pdb")] == ["mine"])
    held = await world.until(lambda: events(world, "UserBudget") and world.get("pcs", "llm"))
    assert condition(held, "EvictionsHeld")["status"] == "False"
    assert "PodDisruptionBudget mine" in condition(held, "EvictionsHeld")["message"]
    await drain(world, node_of(pods[0]))

    await world.delete("pdb", "mine")
    await world.until(lambda: [name(each) for each in world.list("pdb")] == ["llm-drain"])


async def test_a_request_keeps_its_gang_on_the_node_and_status_counts_it(world):
    service = await serve(world, gang("model:v1", gpus=8), nodes=6, gpus=8, rollout=SURGE)
    before = service.pods()
    await until_held(world, 3)

    async with service.long_requests(2) as replies:
        draining = asyncio.create_task(drain(world, node_of(before[1])))
        owner = await world.until(lambda: next(iter(service.sets())))
        await world.until(lambda: status(world, owner)["openRequests"]["requests"] == 2)
        assert uids(before) <= uids(service.pods())
        assert not await evict(world, before[1])
        shown = (await world.tidegate("status", "model")).stdout
        assert "2 open requests" in shown and node_of(before[1]) in shown
    await draining

    assert {each["pod"] for each in replies} == {name(before[0])}
    await service.settled()
    assert len(service.pods()) == 3 and uids(before).isdisjoint(uids(service.pods()))


@both_kinds
async def test_a_drain_during_an_update_and_then_an_abort_keep_the_floor(world, kind):
    llm = await running(world, kind, spare=2, maxSurge=1)
    node = node_of(llm.pods()[1])
    llm.hold("model:v2")
    await llm.apply("model:v2")
    await llm.until(lambda: llm.pods("model:v2"))
    draining = asyncio.create_task(drain(world, node))
    await llm.until(lambda: llm.status["drains"])
    assert len(ready_pods(llm.pods("model:v1"))) == 2

    await llm.abort()
    await draining
    await llm.until_rolled_back("model:v1", "AbortRequested")
    assert node not in nodes_of(llm.pods())


@both_kinds
async def test_a_paused_update_holds_up_no_drain_and_is_not_advanced_by_it(world, kind):
    llm = await running(world, kind, spare=2, maxSurge=1)
    await llm.annotate("paused", "true")
    await llm.apply("model:v2")
    await llm.until(lambda: llm.observed)

    await drain(world, node_of(llm.pods()[0]))

    await llm.until(lambda: "drains" not in llm.status and llm.serves_only("model:v1"))
    await llm.resume()
    await llm.until_complete()


async def streams(world, service, stop):
    """Streams of a second each, one after another. Returns how many there were."""
    url, count = f"{world.router.url}/?stream=10&interval=0.1", 0
    while not stop.is_set():
        async with world.http.get(url, headers={"Host": service.host()}) as response:
            assert (response.status, (await response.text()).count("data:")) == (200, 10)
        count += 1
    return count


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "updating",
    [False, pytest.param(True, marks=pytest.mark.long)],
    ids=["at-rest", "during-an-update"],
)
async def test_a_whole_pool_is_drained_in_turn_with_one_gangs_room_to_spare(world, updating):
    """Five workloads take 56 of 72 GPUs, and the largest gang needs 12."""
    await world.start(nodes=9, gpus=8, routers=1)
    rollout = SURGE | {"maxSurge": 1}
    models = {
        "gangs": lambda image: gang(image, 2, gpus=4),
        "pods": lambda image: custom(image, 2, gpus=4),
        "single": lambda image: custom(image, 1, gpus=4),
    }
    services = {each: Served(world, each) for each in models}

    async def apply_all(image):
        for each, model in models.items():
            await services[each].apply(model(image), rollout=rollout)
        await world.apply(grouped(image, name="groups", replicas=2, update=rollout))
        await world.apply(pcs("plain", [clique("main", image, gpus=4, update=rollout)]))

    async def settled():
        for each in services.values():
            await each.settled(120)
        for each in ("groups", "plain"):
            await until_ready(world, each, 120)

    await apply_all("model:v1")
    await settled()
    await until_held(world, 14, budgets=5)
    original, stop = uids(world.pods()), asyncio.Event()
    world.promises.mark()

    async with AsyncExitStack() as stack:
        seen = {x: await stack.enter_async_context(y.extremes()) for x, y in services.items()}
        for each in services.values():
            await stack.enter_async_context(each.load(clients=1, pause=0.1))
        streaming = [asyncio.create_task(streams(world, x, stop)) for x in services.values()]
        stack.callback(stop.set)
        if updating:
            await apply_all("model:v2-ready-after-1s")
        for node in list(world.nodes.names):
            await drain(world, node, 60)
            await world.nodes.uncordon(node)
        await settled()
    assert all(await asyncio.gather(*streaming))

    assert len(world.pods()) == 14 and original.isdisjoint(uids(world.pods()))
    assert {each: found.fewest_ready for each, found in seen.items()} == {
        "gangs": 6,
        "pods": 2,
        "single": 1,
    }
    assert world.promises.fewest_ready("groups-0-main") == 2
    assert world.promises.fewest_ready("plain-0-main") == 1
    for each in ("groups", "plain"):
        assert serves_only(world, "model:v2-ready-after-1s" if updating else "model:v1", each)
        assert is_ready(world.get("pcs", each)) and not stalled(world, each)
