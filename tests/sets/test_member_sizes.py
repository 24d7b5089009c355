"""The size of a group's members is edited, alone or together with their pods."""

from collections import defaultdict

import pytest

from tests.harness.objects import images, is_ready, label, name, uids
from tests.sets.manifests import (
    SURGE_ONE,
    clique,
    group,
    pcs,
    pods_of,
    roll_out,
    stalled,
    status,
    until_ready,
)

V1, V2 = "model:v1", "model:v2"
GROUP_REPLICA = "grove.io/podcliquescalinggroup-replica-index"


def sized(image, workers, update=SURGE_ONE, strategy=None):
    cliques = [clique("worker", image, replicas=workers, minAvailable=workers), clique("z", image)]
    shards = group("main", ["worker", "z"], replicas=2, update=update)
    return pcs("llm", cliques, [shards], strategy=strategy)


def replicas(world):
    """By index: the image, the number of pods, and the number that they were told of."""
    by_index = defaultdict(list)
    for pod in pods_of(world):
        by_index[int(label(pod, GROUP_REPLICA))].append(pod)
    return {
        index: (*images(pods), len(pods), *set(map(told_size, pods)))
        for index, pods in by_index.items()
    }


def told_size(pod):
    variables = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
    return int(variables["GROVE_PCSG_TEMPLATE_NUM_PODS"])


@pytest.mark.parametrize("workers", [1, 3])
async def test_a_size_that_comes_with_a_revision_rolls_and_rolls_back_with_it(world, workers):
    old, new = (V1, 3, 3), (V2, workers + 1, workers + 1)
    await world.start(nodes=1)
    await roll_out(world, sized(V1, 2))
    world.promises.mark()
    held = world.nodes.hold(lambda pod: images([pod]) == {V2} and label(pod, GROUP_REPLICA) == "0")

    await world.apply(sized(V2, workers))
    await world.until(lambda: replicas(world) == {0: new, 1: old, 2: new})

    revision = status(world)["currentGenerationHash"]
    await world.annotate("pcs", "llm", {"tidegate.io/abort": revision})
    await world.until(lambda: stalled(world) and replicas(world) == {0: old, 1: old})

    held.release()
    await world.annotate("pcs", "llm", {"tidegate.io/retry": "1"})
    await world.until(lambda: replicas(world) == {0: new, 1: new})
    await until_ready(world)
    assert world.promises.fewest_ready("llm-0-main") == 2


async def test_under_on_delete_an_outdated_replica_keeps_its_size(world):
    await world.start(nodes=1)
    before = await roll_out(world, sized(V1, 2, None, "OnDelete"))

    assert uids(await roll_out(world, sized(V2, 3, None, "OnDelete"))) == uids(before)

    await world.until(lambda: images([{"spec": member(world)["spec"]["podSpec"]}]) == {V2})
    await world.delete("pod", name(before[0]))
    await world.until(lambda: replicas(world) == {0: (V2, 4, 4), 1: (V1, 3, 3)})
    await world.until(lambda: all(map(is_ready, pods_of(world))))


def member(world):
    return world.get("pclq", "llm-0-main-1-worker")


async def test_a_size_alone_restarts_nothing_and_ranks_stay_distinct(world):
    def ranks():
        rank = "grove.io/podcliquescalinggroup-pod-index"
        return [int(label(pod, rank)) for pod in pods_of(world)]

    await world.start(nodes=1)
    before = await roll_out(world, sized(V1, 1))

    after = await roll_out(world, sized(V1, 2))

    assert uids(before) < uids(after)
    await world.until(lambda: ranks() == [0, 1, 2, 0, 1, 2])
