"""The promise watcher catches each kind of violation, and nothing else."""

import asyncio

import pytest

from controller.kube.client import connect
from tests.harness.budgets import budget
from tests.harness.objects import is_ready, name
from tests.harness.world import open_world
from tests.local.puppet import CLIQUE, GROUP, Puppet

SURGE = {"maxSurge": 1, "maxUnavailable": 0}
both = pytest.mark.parametrize("component", [CLIQUE, GROUP])


@pytest.fixture
async def controller_client(control_plane):
    async with connect(control_plane.kubeconfig_for("tidegate-controller")) as client:
        yield client


@pytest.fixture
async def puppet(world, controller_client):
    await world.nodes.add()
    world.promises.lag = 0
    return Puppet(world, controller_client)


async def assert_broken(world, promise, *messages):
    found = await world.promises.violations()
    assert [each.promise for each in found] == [promise] * len(messages), found
    for violation, message in zip(found, messages, strict=True):
        assert message in violation.message
    if messages:
        world.promises.expect(promise)


async def assert_kept(world):
    assert await world.promises.violations() == []


@pytest.mark.parametrize(
    ("block", "replicas", "min_available", "floor", "ceiling"),
    [
        ({}, 3, 3, 2, 3),
        ({}, 1, 1, 0, 1),
        ({"maxSurge": 1}, 3, 1, 3, 4),
        ({"maxSurge": 1, "maxUnavailable": 2}, 3, 2, 2, 4),
        ({"maxSurge": 1, "maxUnavailable": 1}, 3, 5, 3, 4),
        ({"maxSurge": "25%", "maxUnavailable": "25%"}, 10, 1, 8, 13),
        ({"maxUnavailable": "10%"}, 3, 1, 2, 3),
        ({"maxSurge": "50%"}, 0, 1, 0, 0),
    ],
)
def test_floor_and_ceiling(block, replicas, min_available, floor, ceiling):
    assert budget(block, replicas, min_available)[:2] == (floor, ceiling)


@both
async def test_a_clean_surge_is_recorded_and_passes(world, puppet, component):
    await puppet.running(component, **SURGE)
    await puppet.add(component, 3, "v2")
    for index in range(3):
        await puppet.delete(component, index)
        await puppet.add(component, index, "v2")
    await puppet.delete(component, 3)

    await assert_kept(world)
    replaced = [(action, index) for index in range(3) for action in ("delete", "create", "ready")]
    assert world.promises.steps(component) == [
        ("create", 3),
        ("ready", 3),
        *replaced,
        ("delete", 3),
    ]
    assert (world.promises.fewest_ready(component), world.promises.most_units(component)) == (3, 4)


@both
async def test_p1_deleting_before_the_surge_is_ready(world, puppet, component):
    await puppet.running(component, **SURGE)
    await puppet.apply("v3-never-ready", **SURGE)
    await puppet.add(component, 3, "v3-never-ready")
    await puppet.delete(component, 0)
    await assert_broken(world, "P1", "leaving ready units [1, 2] under a floor of 3")
    assert world.promises.fewest_ready(component) == 2


@both
async def test_p1_deleting_the_surge_unit_too_soon(world, puppet, component):
    await puppet.running(component, **SURGE)
    await puppet.add(component, 3, "v2")
    await puppet.delete(component, 0)
    await puppet.delete(component, 3)
    await assert_broken(world, "P1", "unit 3")


async def test_p1_min_available_raises_the_floor(world, puppet):
    await puppet.running(CLIQUE, maxUnavailable=3, min_available=2)
    await puppet.delete(CLIQUE, 0)
    await assert_kept(world)
    await puppet.delete(CLIQUE, 1)
    await assert_broken(world, "P1", "floor of 2")


@pytest.mark.parametrize("lag", [0, 60])
async def test_p1_a_unit_that_fell_counts_only_until_the_controller_can_know(world, puppet, lag):
    world.promises.lag = lag
    await puppet.running(CLIQUE)
    world.nodes.hold(puppet.pods(CLIQUE, 2)[0])
    await world.until(lambda: not is_ready(puppet.pods(CLIQUE, 2)[0]))
    await puppet.delete(CLIQUE, 2)
    await assert_kept(world)
    await puppet.delete(CLIQUE, 0)
    await assert_broken(world, "P1", *([] if lag else ["floor of 2"]))


async def test_p1_an_old_budget_holds_until_the_new_one_is_acknowledged(world, puppet):
    await puppet.running(CLIQUE)
    await puppet.apply("v2", acknowledge=False, **SURGE)
    await puppet.delete(CLIQUE, 0)
    await puppet.add(CLIQUE, 0, "v2")
    await assert_kept(world)
    await puppet.apply("v2", **SURGE)
    await puppet.delete(CLIQUE, 1)
    await assert_broken(world, "P1", "unit 1")


async def test_p1_continuing_without_surge_lowers_the_floor_by_one(world, puppet):
    await puppet.running(CLIQUE, **SURGE)
    update = {"revision": "v2", "startedAt": "2026-01-01T00:00:00Z"}
    await puppet.set_status(
        update={**update, "components": [{"name": "web", "withoutSurge": True}]}
    )
    await puppet.delete(CLIQUE, 0)
    await assert_kept(world)
    await puppet.delete(CLIQUE, 1)
    await assert_broken(world, "P1", "floor of 2")


@both
async def test_p1_scale_in_may_drop_only_the_units_above_the_new_count(world, puppet, component):
    await puppet.running(component, **SURGE)
    await world.scale("pclq" if component == CLIQUE else "pcsg", component, 1)
    for index in (2, 1):
        await puppet.delete(component, index)
    await assert_kept(world)
    await puppet.delete(component, 0)
    await assert_broken(world, "P1", "floor of 1")


@pytest.mark.parametrize("cause", ["test", "kubectl", "clique", "node", "set", "set replica"])
async def test_p1_deletions_that_are_not_an_updates(world, puppet, cause):
    await puppet.running(CLIQUE, **SURGE)
    if cause == "test":
        await world.delete("pod", name(world.pods()[0]))
    elif cause == "kubectl":
        await world.kubectl("delete", "pods", "--all", "--wait=false")
    elif cause == "clique":
        await world.delete("pclq", CLIQUE)
    elif cause == "node":
        await world.nodes.remove("node-0")
    elif cause == "set":
        await world.delete("pcs", "s")
    else:
        await puppet.apply("v2", replicas=0, **SURGE)
        await puppet.delete(CLIQUE, 0)
    await world.until(lambda: world.promises.fewest_ready(CLIQUE) < 3)
    await assert_kept(world)


async def test_p1_gang_termination_is_allowed_only_after_its_delay(world, puppet):
    await puppet.running(CLIQUE, min_available=3, delay="2500ms", **SURGE)
    await puppet.delete(CLIQUE, 0)
    await asyncio.sleep(2.5)
    await puppet.delete(CLIQUE, 1)
    await assert_broken(world, "P1", "unit 0")


async def test_p1_a_gang_that_was_never_whole_may_give_its_nodes_back(world, puppet):
    await puppet.apply("v1", **SURGE)
    await puppet.add_pod("leader", 0, "v1", bound=False)
    await puppet.add(CLIQUE, 0, "v1")
    await puppet.delete(CLIQUE, 0)
    assert world.promises.steps(CLIQUE)[-2:] == [("ready", 0), ("delete", 0)]
    await assert_kept(world)


@both
async def test_p2_a_second_surge_unit(world, puppet, component):
    await puppet.running(component, **SURGE)
    for index in (3, 4):
        await puppet.add(component, index, "v2")
    await assert_broken(world, "P2", "units [0, 1, 2, 3, 4] over a ceiling of 4")


async def test_p2_a_replacement_that_finds_its_place_taken_by_surge(world, puppet):
    await puppet.running(CLIQUE, **SURGE)
    await puppet.add(CLIQUE, 3, "v2")
    await puppet.delete(CLIQUE, 0)
    await puppet.add(CLIQUE, 4, "v2")
    await puppet.add(CLIQUE, 0, "v2")
    await assert_broken(world, "P2", "unit 0")


async def test_p2_follows_scale_and_allows_what_a_lowered_budget_left_over(world, puppet):
    await puppet.running(CLIQUE, maxSurge=2)
    await world.scale("pclq", CLIQUE, 4)
    for index in (3, 4, 5):
        await puppet.add(CLIQUE, index, "v2")
    await puppet.apply("v2", maxSurge=1)
    await puppet.delete(CLIQUE, 0)
    await puppet.add(CLIQUE, 0, "v2")
    await assert_kept(world)
    await puppet.add(CLIQUE, 6, "v2")
    await assert_broken(world, "P2", "ceiling of 5")


async def test_p2_an_index_is_free_only_once_its_pod_terminates(world, puppet):
    await puppet.running(CLIQUE)
    world.nodes.override(lambda pod: True, "stuck")
    await puppet.delete(CLIQUE, 0)
    await puppet.add(CLIQUE, 0, "v2")
    await assert_kept(world)
    await puppet.add(CLIQUE, 1, "v2")
    await assert_broken(world, "P2", "shares index 1")


@pytest.mark.parametrize(
    ("unit_hash", "message"),
    [("v2", "is of revision v2"), ("v1", "has other images than an earlier pod")],
)
async def test_p4_a_lost_member_returns_on_another_revision(world, puppet, unit_hash, message):
    await puppet.running(GROUP, **SURGE)
    await world.delete("pod", name(world.pods({"grove.io/podclique": f"{GROUP}-1-worker"})[0]))
    await puppet.add_pod("worker", 1, "v2", unit_hash=unit_hash)
    await assert_broken(world, "P4", message)


async def test_p4_mixed_images_under_one_new_hash(world, puppet):
    await puppet.running(GROUP, **SURGE)
    await puppet.add_pod("leader", 3, "v2")
    await puppet.add_pod("worker", 3, "v1", unit_hash="v2")
    await assert_broken(world, "P4", "no single template")


async def test_a_violation_fails_the_test_at_teardown(control_plane, controller_client):
    with pytest.raises(AssertionError, match=f"P1: {CLIQUE} unit 0"):
        async with open_world(control_plane) as world:
            await world.nodes.add()
            puppet = Puppet(world, controller_client)
            await puppet.running(CLIQUE, **SURGE)
            await puppet.delete(CLIQUE, 0)
