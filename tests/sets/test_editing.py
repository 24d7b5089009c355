"""Templates, counts and pods change in the middle of an update."""

import time

import pytest

from tests.harness.objects import (
    condition,
    images,
    is_ready,
    is_true,
    label,
    name,
    ready_pods,
    uids,
)
from tests.sets.manifests import (
    SURGE_ONE,
    clique,
    grouped,
    pcs,
    pods_of,
    roll_out,
    running,
    standalone,
    status,
    stuck,
    surge_pods,
    unit_indices,
    until_ready,
)

both_kinds = pytest.mark.parametrize(("make", "kind"), [(standalone, "pclq"), (grouped, "pcsg")])
MAIN = "llm-0-main"


def at_index(index):
    return lambda pod: f"{pod['spec']['hostname']}-".startswith(f"{MAIN}-{index}-")


async def stop_at(world, make, index):
    """Rolls v1 toward v2 until the unit at `index` is made, and keeps that one unready."""
    held = world.nodes.hold(lambda pod: running("model:v2")(pod) and at_index(index)(pod))
    await world.apply(make("model:v2"))
    await world.until(
        lambda: any(running("model:v2")(pod) and at_index(index)(pod) for pod in pods_of(world))
    )
    await world.until(lambda: stuck(world, "NotReady"))
    return held


@pytest.mark.parametrize(("make", "last"), [(standalone, "model:v3"), (grouped, "model:v1")])
async def test_a_new_template_at_any_step_becomes_the_target(world, make, last):
    await world.start(nodes=4, gpus=8)
    await roll_out(world, make())
    world.promises.mark()
    for index in (3, 0, 1, 2):
        held = await stop_at(world, make, index)

        await world.apply(make(last))

        await world.until(lambda: is_ready(world.get("pcs", "llm")))
        now = [
            pod for pod in await world.read_all("pod") if "deletionTimestamp" not in pod["metadata"]
        ]
        assert images(now) == {last}
        assert [is_true(pod, "Ready") for pod in now] == [True] * (3 if make is standalone else 6)
        held.release()
    assert (world.promises.fewest_ready(MAIN), world.promises.most_units(MAIN)) == (3, 4)


@pytest.mark.parametrize("make", [standalone, grouped])
@pytest.mark.parametrize("update", [SURGE_ONE, {}], ids=["surge", "in place"])
async def test_a_fix_rolls_over_the_only_replica_on_a_full_cluster(world, make, update):
    await world.start(nodes=1, gpus=8)
    await world.apply(make("model:v1-crash", replicas=1, update=update))
    await world.until(lambda: "exit code 1" in stuck(world, "NotReady"))

    pods = await roll_out(world, make("model:v2", replicas=1, update=update))

    assert images(pods) == {"model:v2"}


@pytest.mark.parametrize(
    ("make", "kind", "mid_surge"),
    [(standalone, "pclq", False), (standalone, "pclq", True), (grouped, "pcsg", True)],
)
async def test_five_quick_scales_replace_no_surviving_pod(world, make, kind, mid_surge):
    await world.start(nodes=8, gpus=8)
    before = await roll_out(world, make(minAvailable=1))
    starting = world.nodes.hold(running("model:v2"))
    if mid_surge:
        await world.apply(make("model:v2", minAvailable=1))
        await world.until(lambda: stuck(world, "NotReady"))

    for replicas in (5, 2, 6, 4, 2):
        await world.scale(kind, MAIN, replicas)

    await world.quiet()
    survivors = [pod for pod in before if at_index(0)(pod) or at_index(1)(pod)]
    assert uids(survivors) <= uids(pods_of(world))
    starting.release()
    await until_ready(world)
    assert [world.promises.steps(MAIN).count(("delete", index)) for index in (0, 1)] == [
        mid_surge
    ] * 2
    assert unit_indices(world) == [0, 1]
    assert not surge_pods(world)
    assert world.get(kind, MAIN)["spec"]["replicas"] == 2


@both_kinds
async def test_scale_out_makes_a_surge_unit_ordinary(world, make, kind):
    await world.start(nodes=5, gpus=8)
    await roll_out(world, make())
    held = await stop_at(world, make, 3)
    surge = surge_pods(world)

    await world.scale(kind, MAIN, 4)

    await world.until(lambda: not uids(surge) & uids(surge_pods(world)))
    held.release()
    await until_ready(world)
    assert uids(surge) <= uids(pods_of(world))
    assert unit_indices(world) == [0, 1, 2, 3]


async def test_a_lost_unit_takes_the_target_only_once_that_is_proven(world):
    async def lose_unit_2():
        lost = list(filter(at_index(2), pods_of(world)))
        await world.controller.stop()
        for pod in lost:
            await world.delete("pod", name(pod))
        await world.controller.start()
        await world.until(lambda: len(ready_pods(filter(at_index(2), pods_of(world)))) == len(lost))
        return images(filter(at_index(2), pods_of(world)))

    await world.start(nodes=4, gpus=8)
    await roll_out(world, standalone())
    surge = await stop_at(world, standalone, 3)
    assert await lose_unit_2() == {"model:v1"}

    world.nodes.hold(lambda pod: running("model:v2")(pod) and at_index(0)(pod))
    surge.release()
    await world.until(lambda: images(filter(at_index(0), pods_of(world))) == {"model:v2"})
    assert await lose_unit_2() == {"model:v2"}


async def test_a_lost_member_returns_on_its_replicas_revision(world):
    await world.start(nodes=4, gpus=8)
    await roll_out(world, grouped())
    await stop_at(world, grouped, 0)
    leader, worker = filter(at_index(2), pods_of(world))

    await world.delete("pod", name(worker))

    await world.until(
        lambda: len(uids(ready_pods(filter(at_index(2), pods_of(world)))) - uids([worker])) == 2
    )
    assert images(filter(at_index(2), pods_of(world))) == {"model:v1"}
    assert uids([leader]) < uids(pods_of(world))


async def test_a_new_unit_counts_only_after_min_ready_seconds(world):
    update = SURGE_ONE | {"minReadySeconds": 2}
    await world.start(nodes=2, gpus=8)
    (old,) = await roll_out(world, standalone(replicas=1, update=update))
    starting = world.nodes.hold(running("model:v2"))
    await world.apply(standalone("model:v2", replicas=1, update=update))
    await world.until(lambda: stuck(world, "NotReady"))

    released_at = time.monotonic()
    starting.release()

    await world.until(lambda: name(old) not in map(name, pods_of(world)))
    assert time.monotonic() - released_at >= 2


async def test_set_replicas_update_one_after_another(world):
    def replicated(image):
        return pcs("llm", [clique("main", image, replicas=2, update=SURGE_ONE)], replicas=3)

    def of_replica(index):
        return [
            pod
            for pod in pods_of(world)
            if label(pod, "grove.io/podcliqueset-replica-index") == str(index)
        ]

    await world.start(nodes=2)
    await roll_out(world, replicated("model:v1"))
    second = world.nodes.hold(
        lambda pod: running("model:v2")(pod) and name(pod).startswith("llm-1-")
    )

    await world.apply(replicated("model:v2"))

    await world.until(
        lambda: status(world)["updateProgress"]["currentlyUpdating"][0]["replicaIndex"] == 1
    )
    await world.quiet()
    assert [images(of_replica(index)) for index in range(3)] == [
        {"model:v2"},
        {"model:v1", "model:v2"},
        {"model:v1"},
    ]
    assert (status(world)["updatedReplicas"], status(world)["availableReplicas"]) == (1, 3)
    second.release()
    await until_ready(world)
    progress = status(world)["updateProgress"]
    assert progress["updateEndedAt"]
    assert progress["updatedPodCliquesCount"] == progress["totalPodCliquesCount"] == 3


async def test_ready_pods_with_an_earlier_crash_count_as_ready(world):
    def once(image):
        return pcs(
            "llm", [clique("main", image, replicas=2, update=SURGE_ONE)], terminationDelay="1h"
        )

    await world.start(nodes=1)
    await roll_out(world, once("model:v1-crash-once"))

    pods = await roll_out(world, once("model:v2-crash-once"))

    assert [
        pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] for pod in pods
    ] == [1, 1]
    await world.until(
        lambda: condition(world.get("pclq", MAIN), "MinAvailableBreached")["status"] == "False"
    )


async def test_editing_budgets_or_min_available_restarts_nothing(world):
    await world.start(nodes=3, gpus=8)
    before = await roll_out(world, standalone())
    revision = status(world)["currentGenerationHash"]

    after = await roll_out(world, standalone(update={"maxUnavailable": "70%"}, minAvailable=1))

    assert uids(after) == uids(before)
    assert status(world)["currentGenerationHash"] == revision
    await world.until(
        lambda: world.get("podgang", "llm-0")["spec"]["podgroups"][0]["minReplicas"] == 1
    )


async def test_progress_deadline_only_reports(world):
    update = SURGE_ONE | {"progressDeadline": "1s"}
    await world.start(nodes=4, gpus=8)
    await roll_out(world, standalone(update=update))
    starting = world.nodes.hold(running("model:v2"))

    await world.apply(standalone("model:v2", update=update))

    for kind, named in (("pcs", "llm"), ("pclq", MAIN)):
        await world.until(
            lambda: (
                condition(world.get(kind, named), "UpdateInProgress")["reason"]
                == "ProgressDeadlineExceeded"
            )
        )
    assert is_true(world.get("pcs", "llm"), "Reconciling")
    starting.release()
    await until_ready(world)


async def test_history_keeps_ten_revisions(world):
    await world.start(nodes=1)
    for number in range(12):
        await roll_out(world, pcs("llm", [clique("main", f"model:v{number}")]))

    await world.until(
        lambda: (
            sorted(each["revision"] for each in world.list("controllerrevision"))
            == list(range(3, 13))
        )
    )
