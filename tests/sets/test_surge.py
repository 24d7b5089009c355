"""The surge sequence and the supervisor's three policies, for both kinds of unit."""

import pytest

from tests.harness.objects import condition, images, is_true, label, ready_pods, uids
from tests.sets.manifests import (
    SURGE_ONE,
    grouped,
    pods_of,
    roll_out,
    serves_only,
    stalled,
    standalone,
    status,
    stuck,
    surge_pods,
    unit_indices,
    until_ready,
)

both_kinds = pytest.mark.parametrize("make", [standalone, grouped])
MAIN = "llm-0-main"


@pytest.mark.parametrize(("make", "min_available"), [(standalone, 3), (grouped, 1), (grouped, 3)])
async def test_a_surge_replaces_each_unit_in_turn(world, make, min_available):
    await world.start(nodes=4, gpus=8)
    await roll_out(world, make(minAvailable=min_available))
    world.promises.mark()

    pods = await roll_out(world, make("model:v2", minAvailable=min_available))

    replaced = [(step, index) for index in range(3) for step in ("delete", "create", "ready")]
    assert world.promises.steps(MAIN) == [("create", 3), ("ready", 3), *replaced, ("delete", 3)]
    assert (world.promises.fewest_ready(MAIN), world.promises.most_units(MAIN)) == (3, 4)
    assert images(pods) == {"model:v2"}
    assert unit_indices(world) == [0, 1, 2]
    assert status(world)["completedRevision"] == status(world)["currentGenerationHash"]


@both_kinds
async def test_a_surge_with_no_room_is_aborted(world, make):
    await world.start(nodes=3, gpus=8)
    update = SURGE_ONE | {"scheduleTimeout": "3s"}
    before = await roll_out(world, make(update=update, minAvailable=3))

    await world.apply(make("model:v2", update=update, minAvailable=3))

    assert "needs 8 nvidia.com/gpu, 0 free" in await world.until(
        lambda: stuck(world, "Unschedulable")
    )
    series = {"name": "llm", "reason": "Unschedulable"}
    assert await world.controller.metric("tidegate_update_stuck", component="main", **series) == 1
    verdict = await world.until(lambda: stalled(world))
    assert verdict["reason"] == "Unschedulable"
    assert "needs 8 nvidia.com/gpu, 0 free" in verdict["message"]
    assert is_true(world.get("pcs", "llm"), "Available")
    assert not condition(world.get("pcs", "llm"), "Reconciling")
    assert status(world)["abortedRevision"] == status(world)["currentGenerationHash"]
    await world.until(lambda: uids(pods_of(world)) == uids(before))
    assert await world.controller.metric("tidegate_update_aborts_total", **series) == 1
    await world.quiet()


@pytest.mark.parametrize(
    ("make", "tag", "says"),
    [
        (grouped, "never-ready", "ReadinessProbeFailing"),
        (standalone, "crash", "exit code 1"),
        (grouped, "pull-error", "Pull"),
    ],
)
async def test_a_surge_that_never_gets_ready_is_aborted(world, make, tag, says):
    await world.start(nodes=4, gpus=8)
    update = SURGE_ONE | {"readyTimeout": "2s"}
    before = await roll_out(world, make(update=update))

    await world.apply(make(f"model:v2-{tag}", update=update))

    verdict = await world.until(lambda: stalled(world))
    assert verdict["reason"] == "NotReady"
    assert says in verdict["message"]
    assert "container main" in verdict["message"]
    assert any(node in verdict["message"] for node in world.nodes.names)
    await world.until(lambda: uids(pods_of(world)) == uids(before))
    assert is_true(world.get("pcs", "llm"), "Available")


async def test_an_abort_half_way_rolls_back_and_the_serving_surge_goes_last(world):
    await world.start(nodes=4, gpus=8)
    update = SURGE_ONE | {"readyTimeout": "3s"}
    await roll_out(world, standalone(update=update))
    world.nodes.hold(
        lambda pod: (
            "-1-" in f"{pod['spec']['hostname']}-"[len(MAIN) :] and images([pod]) == {"model:v2"}
        )
    )
    world.promises.mark()

    await world.apply(standalone("model:v2", update=update))

    await world.until(lambda: stalled(world))
    await world.until(lambda: serves_only(world, "model:v1"))
    assert world.promises.fewest_ready(MAIN) == 3
    deleted = [index for step, index in world.promises.steps(MAIN) if step == "delete"]
    assert deleted == [0, 1, 1, 0, 3]


async def test_continue_without_surge_replaces_in_place(world):
    await world.start(nodes=3, gpus=8)
    update = SURGE_ONE | {"scheduleTimeout": "2s", "onScheduleTimeout": "ContinueWithoutSurge"}
    await roll_out(world, grouped(update=update, minAvailable=3))
    world.promises.mark()

    pods = await roll_out(world, grouped("model:v2", update=update, minAvailable=3))

    assert images(pods) == {"model:v2"}
    assert world.promises.fewest_ready(MAIN) == 2


async def test_continue_without_surge_aborts_when_a_replacement_times_out_too(world):
    await world.start(nodes=4, gpus=8)
    update = SURGE_ONE | {"readyTimeout": "2s", "onReadyTimeout": "ContinueWithoutSurge"}
    await roll_out(world, standalone(update=update))
    world.promises.mark()

    await world.apply(standalone("model:v2-never-ready", update=update))

    assert (await world.until(lambda: stalled(world)))["reason"] == "NotReady"
    await world.until(lambda: serves_only(world, "model:v1"))
    assert world.promises.fewest_ready(MAIN) == 2
    assert status(world)["abortedRevision"]


async def test_wait_reports_and_goes_on_when_the_cause_goes(world):
    await world.start(nodes=3, gpus=8)
    update = SURGE_ONE | {"scheduleTimeout": "1s", "onScheduleTimeout": "Wait"}
    await roll_out(world, standalone(update=update))
    await world.apply(standalone("model:v2", update=update))

    assert (await world.until(lambda: stalled(world)))["reason"] == "Unschedulable"
    assert "abortedRevision" not in status(world)
    assert surge_pods(world)
    await world.nodes.add(gpus=8)

    await until_ready(world)
    assert images(pods_of(world)) == {"model:v2"}
    assert not condition(world.get("pcs", "llm"), "Stalled")


async def test_a_rollback_that_times_out_says_so_and_waits(world):
    await world.start(nodes=3, gpus=8)
    update = {"readyTimeout": "2s"}
    before = await roll_out(world, standalone(update=update))
    returning = world.nodes.hold(lambda pod: pod["metadata"]["uid"] not in uids(before))

    await world.apply(standalone("model:v2", update=update))

    assert (await world.until(lambda: stalled(world)))["reason"] == "RollbackStuck"
    assert images(pods_of(world)) == {"model:v1"}
    returning.release()
    await world.until(lambda: stalled(world)["reason"] == "NotReady")


async def test_a_first_revision_only_reports(world):
    await world.start(nodes=3, gpus=8)

    await world.apply(standalone("model:v1-never-ready", update={"readyTimeout": "1s"}))

    assert (await world.until(lambda: stalled(world)))["reason"] == "NotReady"
    assert "abortedRevision" not in status(world)
    assert len(pods_of(world)) == 3
    assert not is_true(world.get("pcs", "llm"), "Available")


async def test_a_surge_pod_joins_its_pod_group_and_stays_out_of_replicas(world):
    await world.start(nodes=4, gpus=8)
    await roll_out(world, standalone())
    world.nodes.hold(
        lambda pod: label(pod, "tidegate.io/surge") is None and images([pod]) == {"model:v2"}
    )

    await world.apply(standalone("model:v2"))

    def settled_mid_update():
        (pod_group,) = world.get("podgang", "llm-0")["spec"]["podgroups"]
        assert (len(pod_group["podReferences"]), pod_group["minReplicas"]) == (4, 3)
        child = world.get("pclq", MAIN)
        assert (child["spec"]["replicas"], child["status"]["replicas"]) == (3, 3)
        assert child["status"]["surge"] == {"replicas": 1, "scheduled": 1, "ready": 1}
        assert child["status"]["readyReplicas"] == 2
        assert is_true(child, "UpdateInProgress")
        return status(world)["availableReplicas"] == 1

    await world.until(settled_mid_update)
    assert len(ready_pods(surge_pods(world))) == 1


async def test_a_surge_replica_gets_a_scaled_gang_of_its_own(world):
    await world.start(nodes=4, gpus=8)
    await roll_out(world, grouped(minAvailable=3))
    starting = world.nodes.hold(lambda pod: images([pod]) == {"model:v2"})

    await world.apply(grouped("model:v2", minAvailable=3))

    surge = {"replicas": 1, "scheduled": 1, "ready": 0}
    await world.until(lambda: world.get("pcsg", MAIN)["status"]["surge"] == surge)
    assert world.get("pcsg", MAIN)["status"]["replicas"] == 3
    pod_groups = world.get("podgang", "llm-0-main-0")["spec"]["podgroups"]
    assert [each["name"] for each in pod_groups] == ["llm-0-main-3-leader", "llm-0-main-3-worker"]
    starting.release()
    await world.until(lambda: len(world.list("podgang")) == 1 and len(world.list("pclq")) == 6)
