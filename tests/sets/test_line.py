"""Updates that compete for surge room take turns, and each of them ends."""

import asyncio

import pytest

from tests.harness.objects import images, is_ready, label, ready_pods
from tests.sets.manifests import (
    SURGE_ONE,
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


def two_cliques(image, replicas=2, update=SURGE_ONE):
    roles = ("decode", "prefill")
    return pcs(
        "llm", [clique(role, image, replicas=replicas, gpus=8, update=update) for role in roles]
    )


async def test_two_cliques_with_room_for_one_surge_take_turns(world):
    await world.start(nodes=5, gpus=8)
    await roll_out(world, two_cliques("model:v1"))
    world.promises.mark()

    pods = await roll_out(world, two_cliques("model:v2"))

    assert images(pods) == {"model:v2"}
    assert [world.promises.fewest_ready(f"llm-0-{role}") for role in ("decode", "prefill")] == [
        2,
        2,
    ]


async def test_five_sets_with_room_for_one_surge_all_complete(world):
    def two_nodes(name, image):
        update = SURGE_ONE | {"scheduleTimeout": "4s"}
        cliques = [clique(role, image, gpus=8) for role in ("leader", "worker")]
        return pcs(name, cliques, [group("main", ["leader", "worker"], update=update)])

    names = [f"set{number}" for number in range(5)]
    await world.start(nodes=12, gpus=8)
    await asyncio.gather(*(roll_out(world, two_nodes(name, "model:v1")) for name in names))

    # Each update takes at least two seconds, so the last waits twice its timeout.
    await asyncio.gather(
        *(world.apply(two_nodes(name, "model:v2-ready-after-1s")) for name in names)
    )

    def ended(name):
        return is_ready(world.get("pcs", name)) or stalled(world, name)

    await world.until(lambda: all(map(ended, names)), timeout=120)
    assert [stalled(world, name) for name in names] == [{}] * 5
    assert images(world.pods()) == {"model:v2-ready-after-1s"}


@pytest.mark.parametrize(
    ("spare_gpus", "completed"),
    [pytest.param(10, {"small"}, id="one fits"), pytest.param(5, set(), id="none fits")],
)
async def test_updates_that_grow_their_pods_all_end(world, spare_gpus, completed):
    def sized(name, gpus):
        update = SURGE_ONE | {"scheduleTimeout": "3s"}
        return pcs(name, [clique("main", replicas=2, gpus=gpus, update=update)])

    await world.start(nodes=1, gpus=12 + spare_gpus)
    await asyncio.gather(roll_out(world, sized("large", 4)), roll_out(world, sized("small", 2)))

    await world.apply(sized("large", 8))
    await world.apply(sized("small", 4))

    await world.until(
        lambda: all(is_ready(world.get("pcs", n)) or stalled(world, n) for n in ("large", "small"))
    )
    assert {name for name in ("large", "small") if not stalled(world, name)} == completed
    await world.until(lambda: len(ready_pods(world.pods())) == len(world.pods()) == 4)


async def test_an_update_waits_its_turn_for_room_that_only_the_other_order_frees(world):
    """`grows` fits only once `shrinks` is done, which holds the spare room until then."""

    def sized(name, image, gpus):
        update = SURGE_ONE | {"scheduleTimeout": "2s"}
        return pcs(name, [clique("main", image, replicas=2, gpus=gpus, update=update)])

    await world.start(nodes=1, gpus=18)
    await asyncio.gather(
        roll_out(world, sized("shrinks", "a:v1", 5)), roll_out(world, sized("grows", "b:v1", 2))
    )
    starting = world.nodes.hold(running("a:v2"))
    await world.apply(sized("shrinks", "a:v2", 2))
    await world.until(lambda: status(world, "shrinks")["surge"]["scheduled"])
    await world.apply(sized("grows", "b:v2", 4))

    await world.until(lambda: "in line behind" in status(world, "grows")["stuck"][0]["message"])
    await world.holds(lambda: not stalled(world, "grows"), 3.5)
    starting.release()

    await asyncio.gather(until_ready(world, "shrinks"), until_ready(world, "grows"))


async def test_a_paused_update_excuses_nobody(world):
    def one(name, image):
        return pcs(
            name, [clique("main", image, gpus=8, update=SURGE_ONE | {"scheduleTimeout": "2s"})]
        )

    await world.start(nodes=3, gpus=8)
    await asyncio.gather(
        roll_out(world, one("first", "a:v1")), roll_out(world, one("second", "b:v1"))
    )
    await world.apply(one("first", "a:v2-never-ready"))
    await world.until(lambda: status(world, "first")["surge"]["scheduled"])
    await world.apply(one("second", "b:v2"))
    await world.until(lambda: "in line behind" in status(world, "second")["stuck"][0]["message"])

    await world.annotate("pcs", "first", {"tidegate.io/paused": "true"})

    assert (await world.until(lambda: stalled(world, "second")))["reason"] == "Unschedulable"


async def test_no_component_runs_ahead_of_one_that_has_no_new_ready_unit(world):
    def on(role, image):
        return [
            pod
            for pod in pods_of(world)
            if label(pod, "grove.io/podclique") == f"llm-0-{role}" and running(image)(pod)
        ]

    await world.start(nodes=10, gpus=8)
    await roll_out(world, two_cliques("model:v1", replicas=4))
    slow = world.nodes.hold(
        lambda pod: running("model:v2")(pod) and "prefill" in pod["metadata"]["name"]
    )

    await world.apply(two_cliques("model:v2", replicas=4))

    await world.until(lambda: len(ready_pods(on("decode", "model:v2"))) == 2)
    await world.quiet()
    assert len(on("decode", "model:v1")) == 3
    slow.release()
    await until_ready(world)
