"""What keeps the controller itself running: the Lease, and the liveness probe."""

import asyncio
from datetime import datetime

import aiohttp
import pytest
from prometheus_client import CollectorRegistry

from controller.kube.admin import Address
from controller.kube.client import connect
from controller.kube.informer import Informer
from controller.local.addresses import free_port
from controller.local.control_plane import SYSTEM_NAMESPACE
from controller.reconcilers.cluster import Settings
from controller.reconcilers.manager import LEASE_NAME, Manager
from tests.harness.objects import images, is_ready, uids
from tests.sets.manifests import grouped, pods_of, roll_out, status, surge_pods, until_ready

LEASE_SECONDS = 9
MAIN = "llm-0-main"


async def lease(world):
    found = await world.read("leases.coordination.k8s.io", LEASE_NAME, namespace=SYSTEM_NAMESPACE)
    return found["spec"]


async def two_replicas(world):
    await world.nodes.add(4, gpus=8)
    await world.kubectl("delete", "lease", LEASE_NAME, "-n", SYSTEM_NAMESPACE, "--ignore-not-found")
    leader, standby = world.controller, world.add_controller()
    await leader.start(f"--lease-duration={LEASE_SECONDS}s", leader_elect=True)
    await world.until(lambda: leader.metric("tidegate_controller_leading"))
    await standby.start(f"--lease-duration={LEASE_SECONDS}s", leader_elect=True)
    return leader, standby


async def test_killing_the_leader_mid_update_hands_over_with_the_promises_kept(world):
    leader, standby = await two_replicas(world)
    await roll_out(world, grouped())
    assert await standby.metric("tidegate_workload_state") is None
    world.promises.mark()
    held = world.nodes.hold(
        lambda pod: (
            pod["spec"]["hostname"].startswith(f"{MAIN}-1-") and images([pod]) == {"model:v2"}
        )
    )
    await world.apply(grouped("model:v2"))

    def awaited_replica():
        unit = {each["index"]: each for each in status(world)["update"]["timed"]}[1]
        return unit["clocks"]["ready"] and unit

    timed = await world.until(awaited_replica)
    surge = uids(surge_pods(world))

    await leader.kill()
    last = await lease(world)
    await world.until(lambda: standby.metric("tidegate_workload_state", state="Updating"))

    taken = await lease(world)
    gap = datetime.fromisoformat(taken["acquireTime"]) - datetime.fromisoformat(last["renewTime"])
    print(f"taken {gap.total_seconds():.2f} s after the last renewal")
    assert LEASE_SECONDS <= gap.total_seconds() < 2 * LEASE_SECONDS  # no second term is waited out
    assert taken["leaseTransitions"] == last.get("leaseTransitions", 0) + 1
    await world.quiet()
    assert awaited_replica()["deadline"] == timed["deadline"]
    assert uids(surge_pods(world)) == surge

    held.release()
    await until_ready(world)
    replaced = [(step, index) for index in range(3) for step in ("delete", "create", "ready")]
    assert world.promises.steps(MAIN) == [("create", 3), ("ready", 3), *replaced, ("delete", 3)]
    assert (world.promises.fewest_ready(MAIN), world.promises.most_units(MAIN)) == (3, 4)
    assert all(map(is_ready, pods_of(world))) and images(pods_of(world)) == {"model:v2"}


async def test_a_leader_that_is_stopped_gives_up_the_lease(world):
    leader, standby = await two_replicas(world)
    holder = (await lease(world))["holderIdentity"]

    assert await leader.stop() == 0

    assert (await lease(world)).get("holderIdentity") != holder
    await world.until(lambda: standby.metric("tidegate_controller_leading"))


def task_of_informer(plural):
    for task in asyncio.all_tasks():
        coroutine = task.get_coro()
        running = coroutine.cr_code is Informer.run.__code__ and coroutine.cr_frame
        if running and running.f_locals["self"].resource.plural == plural:
            return task
    raise LookupError(plural)


@pytest.mark.parametrize("plural", ["priorityclasses", "configmaps"])
async def test_a_dead_informer_fails_liveness(world, plural):
    """In this process, as nothing outside one can end a single informer."""
    address, stop = Address("127.0.0.1", free_port()), asyncio.Event()

    async def probe(path):
        try:
            async with world.http.get(f"http://{address}{path}") as response:
                return response.status, await response.text()
        except aiohttp.ClientError:
            return None, ""

    async def is_up():
        return (await probe("/readyz"))[0] == 200

    async with connect(world.control_plane.kubeconfig) as client, asyncio.TaskGroup() as tasks:
        tasks.create_task(Manager(client, CollectorRegistry(), Settings(), None).run(address, stop))
        await world.until(is_up)
        assert (await probe("/healthz"))[0] == 200

        informer = task_of_informer(plural)
        informer.cancel()
        await asyncio.wait([informer])

        assert await probe("/healthz") == (503, f"informers have stopped: {plural}\n")
        stop.set()
