"""What people do about a stuck update, and what must not fool its clocks."""

from datetime import datetime

import pytest

from tests.harness.objects import condition, images, is_ready, name, ready_pods, uids
from tests.sets.manifests import (
    SURGE_ONE,
    clique,
    grouped,
    pcs,
    pods_of,
    roll_out,
    running,
    serves_only,
    stalled,
    standalone,
    status,
    stuck,
    surge_pods,
    until_ready,
)

MAIN = "llm-0-main"


def deadline(world):
    (unit,) = status(world)["update"]["timed"]
    return datetime.fromisoformat(unit["deadline"])


def aborted_at(world):
    return datetime.fromisoformat(status(world)["abort"]["at"])


@pytest.mark.parametrize("timeout", ["1h", "1s"], ids=["before the deadline", "after it"])
@pytest.mark.parametrize("remedy", ["nodes", "image", "minAvailable", "maxSurge", "abort"])
async def test_each_remedy_for_a_stuck_surge(world, remedy, timeout):
    """The floor is `minAvailable` here, so lowering that lets the update go on in place."""
    update = {"maxSurge": 1, "maxUnavailable": 1, "scheduleTimeout": timeout, "readyTimeout": "1h"}
    broken = remedy == "image"
    await world.start(nodes=4 if broken else 3, gpus=8)
    await roll_out(world, grouped(update=update, minAvailable=3))
    v2 = "model:v2-pull-error" if broken else "model:v2"
    await world.apply(
        grouped(v2, update=update | ({"readyTimeout": timeout} if broken else {}), minAvailable=3)
    )
    if timeout == "1s":
        await world.until(lambda: stalled(world))
    else:
        await world.until(lambda: stuck(world, "NotReady" if broken else "Unschedulable"))
    update["scheduleTimeout"] = timeout

    match remedy:
        case "nodes":
            await world.nodes.add(gpus=8)
            if timeout == "1s":
                await world.annotate("pcs", "llm", {"tidegate.io/retry": "1"})
        case "image":
            await world.apply(grouped("model:v2", update=update, minAvailable=3))
        case "minAvailable":
            await world.apply(grouped(v2, update=update, minAvailable=2))
        case "maxSurge":
            await world.apply(grouped(v2, update=update | {"maxSurge": 0}, minAvailable=3))
        case "abort":
            await world.annotate(
                "pcs", "llm", {"tidegate.io/abort": status(world)["currentGenerationHash"]}
            )

    if remedy == "abort":
        reason = "Unschedulable" if timeout == "1s" else "AbortRequested"
        await world.until(
            lambda: stalled(world)["reason"] == reason and serves_only(world, "model:v1")
        )
    else:
        await until_ready(world)
        assert images(pods_of(world)) == {"model:v2"}
        assert "abortedRevision" not in status(world)


@pytest.mark.parametrize("nodes", [3, 4], ids=["unplaced", "unready"])
async def test_deleting_the_stuck_pod_and_restarting_reset_no_clock(world, nodes):
    update = SURGE_ONE | {"scheduleTimeout": "1h", "readyTimeout": "1h"}
    await world.start(nodes=nodes, gpus=8)
    await roll_out(world, standalone(update=update))
    await world.apply(standalone("model:v2-never-ready", update=update))
    await world.until(lambda: stuck(world, "NotReady" if nodes == 4 else "Unschedulable"))
    await world.quiet()
    due, (first,) = deadline(world), surge_pods(world)

    await world.delete("pod", name(first))
    await world.until(lambda: uids(surge_pods(world)) - uids([first]))
    await world.controller.restart()

    await world.quiet()
    assert deadline(world) == due


async def test_a_surge_that_flickers_ready_still_aborts_on_time(world):
    update = SURGE_ONE | {"readyTimeout": "6s", "minReadySeconds": 60}
    await world.start(nodes=2, gpus=8)
    await world.apply(standalone(replicas=1, update=update))
    before = await world.until(lambda: status(world)["completedRevision"] and pods_of(world))
    await world.apply(standalone("model:v2-never-ready", replicas=1, update=update))
    due = await world.until(lambda: stuck(world, "NotReady") and deadline(world))

    for _ in range(2):
        flicker = world.nodes.override(running("model:v2-never-ready"), "ready")
        await world.until(lambda: ready_pods(surge_pods(world)) or "abort" in status(world))
        flicker.release()
        await world.until(lambda: not ready_pods(surge_pods(world)))
        await world.until(lambda: "abort" in status(world) or deadline(world) == due)

    await world.until(lambda: status(world)["abort"]["reason"] == "NotReady")
    await world.until(lambda: uids(pods_of(world)) == uids(before))


@pytest.mark.parametrize(("make", "kind"), [(standalone, "pclq"), (grouped, "pcsg")])
async def test_an_aborted_revision_never_returns(world, make, kind):
    update = SURGE_ONE | {"readyTimeout": "1s"}
    await world.start(nodes=5, gpus=8)
    before = await roll_out(world, make(update=update))
    await world.apply(make("model:v2-crash", update=update))
    await world.until(lambda: stalled(world) and serves_only(world, "model:v1"))
    world.promises.mark()

    def has_units(count):
        return len(pods_of(world)) == count * len(before) // 3 and serves_only(world, "model:v1")

    await world.scale(kind, MAIN, 4)
    await world.until(lambda: has_units(4))
    await world.delete("pod", name(before[0]))
    await world.until(lambda: has_units(4))
    await world.controller.restart()
    await world.apply(make("model:v2-crash", replicas=5, update=update))
    await world.until(lambda: has_units(5))

    await world.quiet()
    assert stalled(world)["reason"] == "NotReady"
    assert ("create", 5) not in world.promises.steps(MAIN)
    assert world.promises.steps(MAIN).count(("create", 3)) == 1


async def test_a_second_broken_revision_gets_a_clock_of_its_own(world):
    update = SURGE_ONE | {"readyTimeout": "3s"}
    await world.start(nodes=4, gpus=8)
    await roll_out(world, standalone(update=update))
    await world.apply(standalone("model:v2-never-ready", update=update))
    await world.until(lambda: stalled(world))
    first_abort = aborted_at(world)

    await world.apply(standalone("model:v3-crash", update=update))

    assert "exit code 1" in (await world.until(lambda: stalled(world)))["message"]
    assert (aborted_at(world) - first_abort).total_seconds() >= 3
    assert await world.controller.metric("tidegate_update_aborts_total", name="llm") == 2


async def test_retry_acts_once_for_each_value_and_outranks_an_old_abort_request(world):
    await world.start(nodes=4, gpus=8)
    await roll_out(world, standalone())
    starting = world.nodes.hold(running("model:v2"))
    await world.apply(standalone("model:v2"))
    await world.until(lambda: stuck(world, "NotReady"))
    await world.annotate("pcs", "llm", {"tidegate.io/retry": "old"})
    await world.until(lambda: status(world)["observedRetry"] == "old")
    await world.annotate(
        "pcs", "llm", {"tidegate.io/abort": status(world)["currentGenerationHash"]}
    )
    await world.until(lambda: stalled(world))
    await world.controller.restart()
    await world.quiet()
    assert stalled(world)["reason"] == "AbortRequested"

    starting.release()
    await world.annotate("pcs", "llm", {"tidegate.io/retry": "new"})

    await until_ready(world)
    assert images(pods_of(world)) == {"model:v2"}


async def test_a_pause_stops_steps_and_clocks_but_not_repairs(world):
    update = SURGE_ONE | {"readyTimeout": "1h"}
    await world.start(nodes=4, gpus=8)
    before = await roll_out(world, standalone(update=update))
    starting = world.nodes.hold(running("model:v2"))
    await world.apply(standalone("model:v2", update=update))
    due = await world.until(lambda: stuck(world, "NotReady") and deadline(world))

    await world.annotate("pcs", "llm", {"tidegate.io/paused": "true"})
    await world.until(
        lambda: condition(world.get("pcs", "llm"), "Reconciling")["reason"] == "Paused"
    )
    await world.delete("pod", name(before[2]))
    await world.until(lambda: len(ready_pods(pods_of(world))) == 3)
    await world.quiet()
    await world.annotate("pcs", "llm", {"tidegate.io/paused": None})
    assert (await world.until(lambda: deadline(world)) - due).total_seconds() >= 1

    await world.annotate("pcs", "llm", {"tidegate.io/paused": "true"})
    await world.until(
        lambda: condition(world.get("pcs", "llm"), "Reconciling")["reason"] == "Paused"
    )
    starting.release()
    await world.until(lambda: len(ready_pods(pods_of(world))) == 4)
    await world.quiet()
    assert uids(before[:2]) <= uids(pods_of(world))
    await world.annotate("pcs", "llm", {"tidegate.io/paused": None})
    await until_ready(world)


async def test_the_ready_clock_stands_still_behind_a_parent_that_is_being_timed(world):
    def ordered(tag):
        parent = clique("parent", f"parent:{tag}", update={"readyTimeout": "1h"})
        child = clique("child", f"child:{tag}", update={"readyTimeout": "2s"})
        return pcs("llm", [parent, child], cliqueStartupType="CliqueStartupTypeInOrder")

    await world.start(nodes=1)
    await roll_out(world, ordered("v1"))
    loading = world.nodes.hold(running("parent:v2"))

    await world.apply(ordered("v2"))

    await world.until(lambda: len(status(world)["update"]["timed"]) == 2)
    await world.holds(lambda: "abort" not in status(world), 4)
    loading.release()
    await world.until(lambda: is_ready(world.get("pcs", "llm")))
