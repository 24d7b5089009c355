"""`restartPolicy`, replicas that give way, and `terminationDelay`."""

import pytest

from tests.disruption.support import events, node_of
from tests.harness.objects import images, is_terminating, label, name, ready_pods, uids
from tests.harness.serving import gang, serve
from tests.sets.manifests import (
    SURGE_ONE,
    bound,
    clique,
    group,
    pcs,
    pods_of,
    roll_out,
    running,
    stalled,
    status,
    until_ready,
)

ALWAYS, AFTER_START = "RecreateGroupOnPodRestart", "RecreateGroupAfterStart"


def gangs(policy=ALWAYS, image="model:v1", *, replicas=2, gpus=8, **template):
    cliques = [clique("leader", image, gpus=gpus), clique("worker", image, gpus=gpus)]
    fields = {"replicas": replicas, "update": SURGE_ONE, "restartPolicy": policy}
    return pcs("llm", cliques, [group("main", ["leader", "worker"], **fields)], **template)


def set_replicas(policy=ALWAYS, *, replicas=2):
    cliques = [clique("leader", gpus=8), clique("worker", gpus=8)]
    return pcs("llm", cliques, replicas=replicas, restartPolicy=policy)


async def watched(world, manifest):
    pods = await roll_out(world, manifest)
    await world.quiet(0.5)
    return pods


async def until_replaced(world, pods, count=4):
    await world.until(
        lambda: uids(pods).isdisjoint(uids(pods_of(world))) and len(pods_of(world)) == count
    )
    await until_ready(world)


@pytest.mark.parametrize("manifest", [gangs, set_replicas])
async def test_a_crash_restarts_its_replica_whole_and_no_other(world, manifest):
    await world.start(nodes=4, gpus=8)
    before = await watched(world, manifest())
    leader, worker = before[:2]

    world.nodes.override(worker, "crash-once")

    await until_replaced(world, [leader, worker])
    assert uids(before[2:]) <= uids(pods_of(world))
    (record,) = status(world)["restarts"]
    cause = {key: record["cause"][key] for key in ("pod", "node", "exitCode")}
    assert cause == {"pod": name(worker), "node": node_of(worker), "exitCode": 1}
    assert record["count"] == 1
    await world.until(lambda: events(world, "GroupRestarted"))


async def test_new_pods_wait_for_the_old_and_keep_their_room_across_a_controller_restart(world):
    await world.start(nodes=4, gpus=8)
    leader, worker, *others = await watched(world, gangs())
    await world.apply(pcs("rival", [clique("main", replicas=2, gpus=4)]))
    slow = world.nodes.override(leader, "stuck")

    world.nodes.override(worker, "crash-once")

    await world.until(lambda: is_terminating(world.get("pod", name(leader))))
    await world.until(lambda: len(pods_of(world)) == 4)
    await world.controller.restart()
    await world.holds(lambda: uids(bound(world.pods())) == uids(others), 2)
    slow.release()
    await until_replaced(world, [leader, worker])
    assert not bound(pods_of(world, "rival"))


async def test_editing_the_policy_restarts_nothing_and_none_repairs_the_pod_alone(world):
    await world.start(nodes=4, gpus=8)
    before = await watched(world, gangs("None"))
    world.nodes.override(before[1], "crash-once")
    await world.until(lambda: pods_of(world)[1]["status"]["containerStatuses"][0]["restartCount"])
    revision = status(world)["completedRevision"]

    for policy in (ALWAYS, AFTER_START, "None"):
        assert uids(await watched(world, gangs(policy))) == uids(before)
    assert status(world)["completedRevision"] == revision

    await world.delete("pod", name(before[1]))
    await until_replaced(world, before[1:2])
    assert uids(before[:1]) <= uids(pods_of(world)) and "restarts" not in status(world)


async def test_after_start_spares_a_replica_whose_pods_have_not_all_started(world):
    await world.start(nodes=2, gpus=8)
    manifest = gangs(AFTER_START, replicas=1)
    pod_spec = manifest["spec"]["template"]["cliques"][1]["spec"]["podSpec"]
    pod_spec["initContainers"] = [{"name": "pull", "image": "pull:ready-after-5s"}]
    await world.apply(manifest)
    (leader,) = await world.until(lambda: ready_pods(pods_of(world)))
    world.nodes.override(leader, "crash-once")
    await until_ready(world)
    await world.quiet(0.5)
    assert uids([leader]) <= uids(pods_of(world)) and "restarts" not in status(world)

    await world.delete("pod", name(pods_of(world)[1]))
    await until_replaced(world, [leader], count=2)


async def test_scaling_and_updating_are_no_failures(world):
    await world.start(nodes=8, gpus=8)
    await watched(world, gangs())
    for member in (2, 1):
        await world.scale("pclq", "llm-0-main-0-worker", member)
        await world.until(lambda: len(ready_pods(pods_of(world))) == 3 + member)
        await world.quiet(0.5)
    for manifest in (gangs(replicas=3), gangs(replicas=1), gangs(image="model:v2")):
        await watched(world, manifest)
    assert not events(world, "GroupRestarted")


async def test_a_restart_during_a_paused_update_keeps_the_replicas_revision(world):
    await world.start(nodes=4, gpus=8)
    before = await watched(world, gangs())
    await world.annotate("pcs", "llm", {"tidegate.io/paused": "true"})
    await world.apply(gangs(image="model:v2"))
    await world.quiet(0.5)

    await world.delete("pod", name(before[1]))

    await world.until(lambda: status(world)["restarts"][0]["recoveredAt"])
    assert status(world)["restarts"][0]["cause"]["reason"] == "Deleted"
    assert images(pods_of(world)) == {"model:v1"}
    assert uids(before[:2]).isdisjoint(uids(pods_of(world)))


async def test_a_restart_loop_backs_off_and_is_stalled_until_it_recovers(world):
    await world.start(nodes=2, gpus=8, flags=["--placement-timeout=6s"])
    await watched(world, gangs(replicas=1))
    crashing = world.nodes.override(lambda pod: "worker" in name(pod), "crash")

    loop = await world.until(lambda: stalled(world))
    assert loop["reason"] == "RestartLoop" and "exit code 1" in loop["message"]
    (record,) = status(world)["restarts"]
    assert record["inARow"] >= 3 and record["notBefore"] > record["at"]
    shown = await world.tidegate("status", "llm")
    assert "RestartLoop" in shown.stdout and shown.returncode == 4

    crashing.release()
    await until_ready(world)
    assert not stalled(world)


async def test_a_revision_that_crashes_is_aborted_and_not_restarted_for_ever(world):
    await world.start(nodes=6, gpus=8, flags=["--placement-timeout=3s"])
    await watched(world, gangs())
    await roll_out(world, gangs(image="model:v2"))

    world.nodes.override(running("model:v2"), "crash-after-2s")

    await world.until(lambda: stalled(world)["reason"] == "CrashLooping", 90)
    await world.until(lambda: images(ready_pods(pods_of(world))) == {"model:v1"})


async def test_a_services_broken_gang_leaves_routing_and_the_policy_is_no_new_revision(world):
    model = gang("model:v1", 2)
    service = await serve(world, model)
    before, revisions = service.pods(), service.sets()
    model["gang"]["template"]["restartPolicy"] = ALWAYS
    await service.apply(model)
    await service.settled()
    await world.quiet(0.5)
    assert (uids(service.pods()), service.sets()) == (uids(before), revisions)
    leader, worker = before[:2]
    slow = world.nodes.override(leader, "stuck")

    async with service.load(identify=lambda headers, body: name(leader) in body.decode()) as load:
        await world.delete("pod", name(worker))
        await world.until(lambda: service.status["restarts"])
        await world.until(lambda: is_terminating(world.get("pod", name(leader))))
        await load.more(8)
        load.mark()
        await load.more(20)
        assert set(load.answers) == {False}
        slow.release()
        await world.until(lambda: service.status["restarts"][0]["recoveredAt"])
    await service.settled()


@pytest.mark.parametrize("manifest", [gangs, set_replicas])
async def test_after_two_nodes_are_lost_two_gangs_of_three_serve(world, manifest):
    await world.start(nodes=6, gpus=8, flags=["--placement-timeout=2s"])
    before = await roll_out(world, manifest("None", replicas=3))

    await world.nodes.remove(node_of(before[1]), node_of(before[3]))

    await world.until(lambda: events(world, "GaveWay"))
    await world.until(lambda: len(ready_pods(pods_of(world))) == 4)
    await world.quiet()
    gangs_up = {label(pod, "grove.io/podgang") for pod in bound(pods_of(world))}
    assert len(gangs_up) == 2 and uids(before[4:]) <= uids(pods_of(world))
    assert len(events(world, "GaveWay")) == 1


async def test_termination_delay_lets_a_gang_load_for_the_first_time(world):
    await world.start(nodes=4, gpus=8)
    manifest = gangs("None", "model:v1-ready-after-4s", terminationDelay="1s", replicas=1)
    await world.apply(manifest)
    first = await world.until(lambda: len(bound(pods_of(world))) == 2 and pods_of(world))
    await until_ready(world)
    await world.scale("pcsg", "llm-0-main", 2)
    both = await world.until(lambda: len(bound(pods_of(world))) == 4 and pods_of(world))
    await world.until(lambda: len(ready_pods(pods_of(world))) == 4)
    assert uids(first) < uids(both) == uids(pods_of(world))

    world.nodes.override(both[3], "crash")
    await until_replaced(world, both[2:])
    assert len(events(world, "GangTerminated")) == 1
