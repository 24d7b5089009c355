"""What people do about a stuck update, and what must not fool its clocks."""

from datetime import datetime

import pytest

from tests.harness.objects import condition, images, name, ready_pods, uids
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
REMEDIES = ["nodes", "image", "minAvailable", "maxSurge", "abort"]


def deadline(world):
    (unit,) = status(world)["update"]["timed"]
    return datetime.fromisoformat(unit["deadline"])


def aborted_at(world):
    return datetime.fromisoformat(status(world)["abort"]["at"])


async def run_out_of_time(world, manifest, before):
    """Applies the stuck revision with a timeout that is over, and returns the abort."""
    await world.apply(manifest)
    abort = await world.until(lambda: status(world)["abort"])
    assert status(world)["abortedRevision"] == status(world)["currentGenerationHash"]
    await world.until(lambda: uids(pods_of(world)) == uids(before))
    return abort


@pytest.mark.parametrize(
    ("make", "remedy", "timeout"),
    [
        *((standalone, remedy, "1h") for remedy in REMEDIES),
        *((grouped, remedy, "3s") for remedy in REMEDIES),
        # Only this remedy works differently for the two kinds of unit.
        (grouped, "minAvailable", "1h"),
    ],
    ids={"1h": "before the deadline", "3s": "after it"}.get,
)
async def test_each_remedy_for_a_stuck_surge(world, make, remedy, timeout):
    """The floor is `minAvailable` here, so lowering that lets the update go on in place."""
    update = {"maxSurge": 1, "maxUnavailable": 1, "scheduleTimeout": "1h", "readyTimeout": "1h"}
    broken = remedy == "image"
    await world.start(nodes=4 if broken else 3, gpus=8)
    await roll_out(world, make(update=update, minAvailable=3))
    v2 = "model:v2-pull-error" if broken else "model:v2"
    timed = update | {"readyTimeout" if broken else "scheduleTimeout": timeout}
    await world.apply(make(v2, update=timed, minAvailable=3))
    if timeout == "3s":
        await world.until(lambda: stalled(world))
    else:
        await world.until(lambda: stuck(world, "NotReady" if broken else "Unschedulable"))

    match remedy:
        case "nodes":
            await world.nodes.add(gpus=8)
            if timeout == "3s":
                await world.annotate("pcs", "llm", {"tidegate.io/retry": "1"})
        case "image":
            await world.apply(make("model:v2", update=update, minAvailable=3))
        case "minAvailable":
            await world.apply(make(v2, update=timed, minAvailable=2))
        case "maxSurge":
            await world.apply(make(v2, update=update | {"maxSurge": 0}, minAvailable=3))
        case "abort":
            await world.annotate(
                "pcs", "llm", {"tidegate.io/abort": status(world)["currentGenerationHash"]}
            )

    if remedy == "abort":
        reason = "Unschedulable" if timeout == "3s" else "AbortRequested"
        await world.until(
            lambda: stalled(world)["reason"] == reason and serves_only(world, "model:v1")
        )
    else:
        await until_ready(world)
        assert images(pods_of(world)) == {"model:v2"}
        assert "abortedRevision" not in status(world)


@pytest.mark.parametrize(
    ("make", "nodes", "reason", "clock"),
    [(standalone, 3, "Unschedulable", "scheduleTimeout"), (grouped, 4, "NotReady", "readyTimeout")],
    ids=["unplaced", "unready"],
)
async def test_deleting_the_stuck_pod_and_restarting_reset_no_clock(
    world, make, nodes, reason, clock
):
    update = SURGE_ONE | {"scheduleTimeout": "1h", "readyTimeout": "2h"}
    await world.start(nodes=nodes, gpus=8)
    before = await roll_out(world, make(update=update))
    await world.apply(make("model:v2-never-ready", update=update))
    await world.until(lambda: stuck(world, reason) and len(surge_pods(world)) == len(before) // 3)
    await world.quiet()
    due, surge = await world.until(lambda: deadline(world)), surge_pods(world)

    await world.delete("pod", name(surge[0]))
    await world.until(lambda: uids(surge_pods(world)) - uids(surge))
    await world.controller.restart()

    await world.quiet()
    await world.until(lambda: stuck(world, reason) and deadline(world) == due)
    shortened = make("model:v2-never-ready", update=update | {clock: "1s"})
    assert (await run_out_of_time(world, shortened, before))["reason"] == reason


async def test_a_surge_that_flickers_ready_still_aborts_on_time(world):
    def broken(timeout):
        return standalone(
            "model:v2-never-ready", replicas=1, update=update | {"readyTimeout": timeout}
        )

    update = SURGE_ONE | {"minReadySeconds": 600}
    await world.start(nodes=2, gpus=8)
    await world.apply(standalone(replicas=1, update=update))
    before = await world.until(lambda: status(world)["completedRevision"] and pods_of(world))
    await world.apply(broken("1h"))
    due = await world.until(lambda: stuck(world, "NotReady") and deadline(world))

    for _ in range(2):
        flicker = world.nodes.override(running("model:v2-never-ready"), "ready")
        await world.until(lambda: status(world)["surge"]["ready"] == 1)
        flicker.release()
        await world.until(lambda: stuck(world, "NotReady") and not status(world)["surge"]["ready"])
        assert deadline(world) == due

    assert (await run_out_of_time(world, broken("1s"), before))["reason"] == "NotReady"


async def test_an_abort_rolls_back_the_set_replicas_that_were_already_updated(world):
    def twice(image):
        return pcs("llm", [clique("main", image, replicas=2, gpus=8, update=SURGE_ONE)], replicas=2)

    await world.start(nodes=5, gpus=8)
    await roll_out(world, twice("model:v1"))
    world.nodes.hold(
        lambda pod: running("model:v2")(pod) and pod["spec"]["hostname"] == "llm-1-main-1"
    )
    world.promises.mark()
    await world.apply(twice("model:v2"))
    await world.until(lambda: [images([pod]) for pod in pods_of(world)] == [{"model:v2"}] * 5)

    await world.annotate(
        "pcs", "llm", {"tidegate.io/abort": status(world)["currentGenerationHash"]}
    )

    await world.until(lambda: stalled(world) and serves_only(world, "model:v1"))
    assert stalled(world)["reason"] == "AbortRequested"
    await world.until(lambda: len(pods_of(world)) == 4 and not surge_pods(world))
    for main in (MAIN, "llm-1-main"):
        assert (world.promises.fewest_ready(main), world.promises.most_units(main)) == (2, 3)


async def test_an_aborted_revision_never_returns(world):
    update = SURGE_ONE | {"readyTimeout": "1s"}
    await world.start(nodes=5, gpus=8)
    before = await roll_out(world, grouped(update=update))
    await world.apply(grouped("model:v2-crash", update=update))
    await world.until(lambda: stalled(world) and serves_only(world, "model:v1"))
    world.promises.mark()

    def has_units(count):
        return len(pods_of(world)) == count * len(before) // 3 and serves_only(world, "model:v1")

    await world.scale("pcsg", MAIN, 4)
    await world.until(lambda: has_units(4))
    await world.delete("pod", name(before[0]))
    await world.until(lambda: has_units(4))
    await world.controller.restart()
    await world.apply(grouped("model:v2-crash", replicas=5, update=update))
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
