"""Parts of the cluster die in the middle of an update. Controller and routers are processes."""

import asyncio

import aiohttp
import pytest

from controller.api import labels
from tests.faults.scenarios import V1, V2, one_group
from tests.harness.fault_proxy import fault_proxy
from tests.harness.objects import annotation, images, is_terminating, label, name, uids
from tests.harness.serving import answers, custom, serve
from tests.sets.manifests import (
    grouped,
    pods_of,
    roll_out,
    serves_only,
    stalled,
    standalone,
    surge_pods,
    unit_indices,
    until_ready,
)


def is_new(pod):
    return images([pod]) == {V2}


def is_new_and_no_surge(pod):
    return is_new(pod) and not label(pod, labels.SURGE)


async def stays_quiet(world, controller=None):
    """The writes end, and a new controller finds nothing to write either."""
    await world.quiet(1.5)
    written, pods = len(world.writes()), uids(world.pods())
    await (controller or world.controller).stop()
    await world.add_controller().start()
    await world.quiet()
    assert (world.writes()[written:], uids(world.pods())) == ([], pods)


@pytest.mark.parametrize("program", ["kube-apiserver", "etcd"])
async def test_updates_go_on_and_no_request_fails_through_a_restart_of(world, program):
    service = await serve(world, custom(V1, 2))
    await roll_out(world, one_group(V1))
    async with service.load() as load:
        starting = world.nodes.hold(is_new_and_no_surge)
        await world.apply(one_group(V2))
        await service.apply(custom(V2, 2))
        await world.until(lambda: sum(map(is_new_and_no_surge, world.pods())) == 4)

        await asyncio.to_thread(world.control_plane.kill, program)
        assert await answers(load, 30) == {V1: 30}
        await asyncio.to_thread(world.control_plane.revive, program)
        starting.release()

        await until_ready(world, timeout=120)
        await service.settled()
        assert await answers(load, 20) == {V2: 20}
    assert (images(world.pods()), unit_indices(world)) == ({V2}, [0, 1])
    await stays_quiet(world)


async def test_a_leader_frozen_past_its_lease_writes_nothing_when_it_thaws(world, tmp_path):
    first, second = world.controller, world.add_controller()
    identity = world.control_plane.kubeconfig_for("tidegate-controller")
    await world.nodes.add(2)
    async with fault_proxy(identity, tmp_path) as proxy:
        await first.start("--lease-duration=6s", kubeconfig=proxy.kubeconfig, leader_elect=True)
        await roll_out(world, one_group(V1))
        await second.start(leader_elect=True)
        starting = world.nodes.hold(is_new)
        await world.apply(one_group(V2))
        await world.until(lambda: len(surge_pods(world)) == 2)
        await world.quiet()

        first.freeze()
        starting.release()  # it will wake to this news, and to an old unit to replace
        await until_ready(world)
        sent = len(proxy.calls)
        first.thaw()

        assert await first.exited() == 1
        assert "lost the Lease" in first.log()
        late = [call for call in proxy.calls[sent:] if call.is_write]
        assert [call for call in late if call.resource != "leases" or call.code < 300] == []
    assert (images(pods_of(world)), unit_indices(world)) == ({V2}, [0, 1])
    await stays_quiet(world, second)


@pytest.mark.parametrize("victim", ["an old unit", "the surge unit"])
async def test_an_update_ends_although_it_loses_the_node_of(world, victim):
    await world.start(nodes=4, gpus=8)
    old = await roll_out(world, grouped(replicas=2))
    starting = world.nodes.hold(is_new)
    await world.apply(grouped(V2, replicas=2))
    pod = old[-1] if victim == "an old unit" else await world.until(lambda: _bound_surge(world))

    await world.nodes.lose(node := pod["spec"]["nodeName"])
    await world.until(lambda: world.get("node", node)["spec"].get("taints"))
    for each in world.pods():  # as the taint manager does after five minutes
        if each["spec"].get("nodeName") == node and is_new(each):
            await world.delete("pod", name(each))
    starting.release()

    await until_ready(world)
    assert (images(pods_of(world)), unit_indices(world)) == ({V2}, [0, 1])
    assert node not in {each["spec"]["nodeName"] for each in pods_of(world)}
    await world.nodes.recover(node)
    await world.until(lambda: len(world.pods(terminating=True)) == 4)
    await stays_quiet(world)


def _bound_surge(world):
    first, second = surge_pods(world)[0], surge_pods(world)[1]
    return second["spec"]["nodeName"] and first["spec"]["nodeName"] and first


async def test_a_pod_stuck_terminating_does_not_hold_up_an_update_that_has_room(world):
    await world.start(nodes=4, gpus=8)
    old = await roll_out(world, standalone(replicas=2))
    world.nodes.override(old[0], "stuck")

    await roll_out(world, standalone(V2, replicas=2))

    assert is_terminating(world.get("pod", name(old[0])))
    assert (images(pods_of(world)), unit_indices(world)) == ({V2}, [0, 1])
    await stays_quiet(world)


async def test_a_pod_stuck_terminating_on_the_only_room_ends_the_update_with_the_cause(world):
    def manifest(image):
        brief = {"terminationGracePeriodSeconds": 1}
        return standalone(image, replicas=2, update={"scheduleTimeout": "2s"}, pod=brief)

    await world.start(nodes=2, gpus=8)
    old = await roll_out(world, manifest(V1))
    stuck = world.nodes.override(old[0], "stuck")

    await world.apply(manifest(V2))

    await world.until(lambda: stalled(world)["reason"] == "RollbackStuck")
    assert "nvidia.com/gpu" in stalled(world)["message"]
    assert uids(old[1:]) < uids(pods_of(world))
    stuck.release()
    await world.until(lambda: serves_only(world, V1) and len(pods_of(world)) == 2)
    await stays_quiet(world)


async def test_a_killed_router_holds_up_no_drain_and_costs_the_other_no_request(world):
    service = await serve(world, custom(V1), routers=2)
    doomed, survivor = world.routers
    (old,) = service.pods()
    endless = asyncio.create_task(service.call("/?delay=200", router=doomed))
    await world.until(lambda: doomed.metric("tidegate_router_requests_in_flight"))
    async with service.load(router=survivor) as load:
        await service.apply(custom(V2))
        await world.until(lambda: annotation(world.get("pod", name(old)), labels.DRAINING))
        await world.holds(lambda: service.pods(V1), 1)

        await doomed.kill()

        with pytest.raises(aiohttp.ClientError):
            await endless
        await service.settled()
        assert await answers(load, 20) == {V2: 20}
    await doomed.restart()
    assert (await service.call(router=doomed))[1]["image"] == V2
    await stays_quiet(world)


@pytest.mark.parametrize("resource", ["pods", "kfservices"])
async def test_old_pods_stay_for_as_long_as_a_router_has_not_heard_of(world, tmp_path, resource):
    identity = world.control_plane.kubeconfig_for("tidegate-router")
    async with fault_proxy(identity, tmp_path) as proxy:
        await world.router.start(kubeconfig=proxy.kubeconfig)
        service = await serve(world, custom(V1, 2), routers=0)
        async with service.load() as load:
            proxy.lag_watches(resource)
            await service.apply(custom(V2, 2))
            await world.until(lambda: len(service.pods(V2)) == 2)
            await world.holds(lambda: len(service.pods(V1)) == 2, 2)

            proxy.heal()
            proxy.expire_watches(times=proxy.watching())

            await service.settled()
            assert await answers(load, 20) == {V2: 20}
        await stays_quiet(world)
