"""A scaling group with `replicas: 0` in the template."""

import pytest

from controller.kube.errors import Invalid
from tests.harness.objects import uids
from tests.sets.manifests import clique, group, pcs, pods_of, roll_out, stalled

RANGE = {"minReplicas": 2, "maxReplicas": 4}


def manifest(replicas, image="model:v1", scaling=RANGE):
    groups = [
        group("plain", ["a"], replicas=replicas, minAvailable=2),
        group("scaled", ["b"], replicas=replicas, scaleConfig=scaling),
    ]
    return pcs("llm", [clique("front"), clique("a", image), clique("b", image)], groups)


async def test_groups_park_and_return_while_the_rest_of_the_set_stays(world):
    await world.start(nodes=1)
    front = uids(await roll_out(world, manifest(0)))
    assert len(front) == 1

    for replicas, image in [(2, "model:v1"), (0, "model:v1"), (0, "model:v2"), (2, "model:v2")]:
        await roll_out(world, manifest(replicas, image))
        await world.until(lambda: len(pods_of(world)) == 1 + 2 * replicas)
        assert front <= uids(pods_of(world))
        assert [each["spec"]["replicas"] for each in world.list("pcsg")] == [replicas] * 2

    with pytest.raises(Invalid, match="minAvailable must not exceed replicas"):
        await world.apply(manifest(1))
    await world.apply(manifest(0, "model:v2", {"maxReplicas": 4}))
    refusal = await world.until(lambda: stalled(world))
    assert "[1].scaleConfig.minReplicas: is required while replicas is 0" in refusal["message"]


async def test_a_set_can_begin_with_its_only_group_parked(world):
    def only(replicas):
        return pcs("llm", [clique("a", replicas=2)], [group("main", ["a"], replicas=replicas)])

    await world.start(nodes=1)
    assert await roll_out(world, only(0)) == []
    assert len(await roll_out(world, only(2))) == 4
