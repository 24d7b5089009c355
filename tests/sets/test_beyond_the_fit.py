"""Placement where the scheduler knows more than the nodes' `allocatable` tells."""

from tests.harness.objects import name, uids
from tests.sets.manifests import GPU, clique, pcs, pods_of, roll_out, status, stuck, until_ready
from tests.sets.test_placement import gang, priority_class


async def preempt_pods_that_do_not_stop(world, timeout):
    await world.start(nodes=2, gpus=8, flags=[f"--placement-timeout={timeout}"])
    victims = uids(await roll_out(world, gang("batch", 2)))
    stopping = world.nodes.override(lambda pod: pod["metadata"]["uid"] in victims, "stuck")
    urgent = {"priorityClassName": name(await world.apply(priority_class(world, 100)))}
    await world.apply(pcs("llm", [clique("main", replicas=2, gpus=8, pod=urgent)]))
    await world.until(lambda: sum("nominatedNodeName" in p["status"] for p in pods_of(world)) == 2)
    return uids(pods_of(world)), stopping


async def test_a_gang_outwaits_slow_victims(world):
    nominated, stopping = await preempt_pods_that_do_not_stop(world, "1s")

    await world.until(lambda: "waits for preempted pods" in stuck(world, "Unschedulable"))
    await world.holds(lambda: uids(pods_of(world)) == nominated, 2.5)
    stopping.release()

    await until_ready(world)
    assert uids(pods_of(world)) == nominated


async def test_a_gang_gives_up_on_victims_that_never_stop(world):
    nominated, stopping = await preempt_pods_that_do_not_stop(world, "300ms")

    await world.until(lambda: not nominated & uids(pods_of(world)))

    assert status(world)["backoffs"]
    stopping.release()


async def test_the_scheduler_is_asked_about_a_resource_that_no_node_lists(world):
    await world.start(nodes=1, gpus=0)

    await world.apply(gang("llm", 2, gpus=4))

    await world.until(lambda: f"Insufficient {GPU}" in stuck(world, "Unschedulable"))
    assert f"needs 8 {GPU}, which no node that it selects lists" in stuck(world, "Unschedulable")
    await world.nodes.add(gpus=8)
    await until_ready(world)
