"""Every command against PodCliqueSets on a real cluster."""

import asyncio
import json
import signal
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from controller.cli import status
from controller.cli.kubectl import Access, Format
from controller.kube.errors import Unavailable
from controller.local.children import TIDEGATE
from controller.reconcilers.cluster import Settings
from controller.reconcilers.manager import LEASE_NAME
from tests.cli.support import Cli, environment, reader
from tests.harness.objects import condition, images, name
from tests.sets import manifests as sets
from tests.sets.manifests import GPU, SURGE_ONE, grouped, roll_out, standalone


async def test_a_reader_learns_all_of_a_stuck_update_also_with_the_controller_down(world):
    await world.start(nodes=3, gpus=8)
    await roll_out(world, grouped())
    cli = await reader(world, sees_room=False)
    assert "Ready Serving Yes: main has 3 ready of 3 wanted" in await cli("status", "llm")

    await world.apply(grouped("model:v2"))
    await world.until(lambda: sets.status(world)["update"]["timed"][0]["deadline"])
    await world.until(
        lambda: condition(world.get("pcs", "llm"), "Ready")["reason"] == "Unschedulable"
    )
    old, new = (sets.status(world)[key] for key in ("completedRevision", "currentGenerationHash"))
    screen = await cli("status", "llm", code=3)
    for fact in (
        "Stuck (Unschedulable)",
        "Serving Yes",
        f"{old} -> {new}",
        "image: model:v1 -> model:v2",
        "main 3 3 3 0 1 not placed",
        "surge replica 3 of llm-0-main",
        f"needs 8 {GPU}, 0 free",
        "of scheduleTimeout used",
        f"{new} is aborted and {old} stays in service",
        f"tidegate abort pcs/llm -n {world.namespace}",
    ):
        assert fact in screen
    assert "pcs/llm Stuck yes 3/3 0/3 abort in " in await cli("status", code=3)
    assert "forbidden" in await cli("pause", "llm", code=1)

    await world.controller.stop()
    world.nodes.hold(lambda pod: True)
    await world.until(lambda: not sets.ready_pods(world.pods()))
    report = await cli.json("status", "llm", code=4)
    assert (report["serving"], report["components"][0]["oldReady"]) == ("no", 0)
    assert condition(world.get("pcs", "llm"), "Available")["status"] == "True"  # it is stale
    plan = await cli.plan(grouped("model:v3"))
    assert plan["steps"] and plan["fit"] is None
    assert any("Room was not checked" in note for note in plan["notes"])


async def test_status_notices_that_no_controller_runs(world):
    await world.apply(standalone())
    renewed = (datetime.now(UTC) - timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    await world.apply(
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"namespace": Settings.namespace, "name": LEASE_NAME},
            "spec": {"holderIdentity": "gone", "leaseDurationSeconds": 15, "renewTime": renewed},
        }
    )
    screen = await Cli(world)("status", "llm", code=4)
    assert "No controller has run for 5m" in screen
    assert "The controller has not seen it yet" in screen


async def test_a_pod_cannot_write_to_the_terminal(world):
    await world.start(nodes=2, gpus=8)
    await roll_out(world, standalone(replicas=1))
    await world.apply(standalone("model:v2-crash", replicas=1))
    await world.until(lambda: "exit code 1" in sets.stuck(world, "NotReady"))
    [pod] = sets.surge_pods(world)
    assert f"kubectl logs {name(pod)}" in await Cli(world)("status", "llm", code=3)

    hostile = standalone("model:v3-crash", replicas=1)
    hostile["spec"]["template"]["cliques"][0]["annotations"] = {"a": "\x1b[2J[red]\u202e:x:\x9b"}
    await world.patch("pcs", "llm", {"spec": hostile["spec"]})
    await world.until(lambda: images(sets.surge_pods(world)) == {"model:v3-crash"})
    assert r"[2J[red]\u202e:x:\x9b" in await Cli(world)("history", "llm")


async def test_pause_abort_retry_history_and_undo(world):
    cli = Cli(world)
    await world.start(nodes=3, gpus=8)
    await roll_out(world, standalone(replicas=2))
    old = sets.status(world)["completedRevision"]
    assert "no update under way" in await cli("abort", "llm", code=1)
    assert "no earlier revision" in await cli("undo", "llm", code=1)

    await cli("pause", "llm")
    await world.apply(standalone("model:v2-never-ready", replicas=2))
    await world.until(lambda: condition(world.get("pcs", "llm"), "Ready")["reason"] == "Paused")
    assert "stand still until you resume it" in await cli("status", "llm")
    assert not sets.surge_pods(world)
    await cli("resume", "pcs/llm")
    await world.until(lambda: sets.surge_pods(world))

    await world.annotate("pcs", "llm", {"tidegate.io/paused": "true"})
    assert "The pause is lifted" in await cli("abort", "llm")
    await world.until(lambda: sets.stalled(world) and sets.serves_only(world, "model:v1"))
    assert f"It stays on {old} until you retry or apply a new revision." in await cli(
        "status", "llm", code=3
    )

    await cli("retry", "llm")
    await world.until(lambda: sets.surge_pods(world))
    await cli("abort", "llm")
    await world.until(lambda: sets.stalled(world) and not sets.surge_pods(world))
    settings = SURGE_ONE | {"readyTimeout": "1h"}
    await world.apply(standalone("model:v2-never-ready", replicas=2, update=settings))
    # A retry by annotation ends the abort, and leaves the abort's annotation behind, consumed.
    await world.annotate("pcs", "llm", {"tidegate.io/retry": "by hand"})
    await world.until(lambda: sets.surge_pods(world))
    await cli("abort", "llm")
    await world.until(lambda: sets.stalled(world) and not sets.surge_pods(world))

    first, second = (await cli.json("history", "llm"))["items"]
    assert (first["revision"], first["roles"], first["pods"]) == (old, ["completed"], 2)
    assert second["roles"] == ["in spec", "aborted"]
    assert f"back to {old}" in await cli("undo", "llm")
    await sets.until_ready(world)
    assert world.get("pcs", "llm")["spec"]["template"]["cliques"][0]["rollingUpdate"] == settings

    await roll_out(world, standalone("model:v3", replicas=2))
    assert "nothing to retry" in await cli("retry", "llm", code=1)  # despite the old annotation
    assert "has no revision 99" in await cli("undo", "llm", "--to-revision", "99", code=1)
    await world.apply(standalone("model:v4-never-ready", replicas=2))
    await world.until(lambda: sets.surge_pods(world))
    third = sets.status(world)["completedRevision"]
    await roll_out(world, standalone("model:v5", replicas=2))
    assert f"back to {third}" in await cli("undo", "llm")  # and not to the one that failed
    await cli("undo", "llm", "--to-revision", old)
    await world.until(lambda: sets.serves_only(world, "model:v1"))


async def test_status_offers_no_abort_on_the_way_back_to_the_completed_revision(world):
    cli = Cli(world)
    await world.start(nodes=3, gpus=8)
    await roll_out(world, standalone(replicas=2))
    in_place = {"maxSurge": 0, "maxUnavailable": 1}
    await world.apply(standalone("model:v2-never-ready", replicas=2, update=in_place))
    await world.until(lambda: "model:v2-never-ready" in images(world.pods()))
    await cli("pause", "llm")
    await cli("undo", "llm")
    await world.until(
        lambda: (
            sets.status(world)["currentGenerationHash"] == sets.status(world)["completedRevision"]
        )
    )
    screen = await cli("status", "llm")
    assert "tidegate resume" in screen and "tidegate abort" not in screen
    assert "already on its way" in await cli("abort", "llm", code=1)


async def test_plan_foretells_what_the_controller_then_does(world):
    await world.start(nodes=4, gpus=8)
    cli = await reader(world)
    created = await cli.plan(grouped())
    assert (created["action"], created["peakExtraAccelerators"]) == ("create", {GPU: 24})
    await roll_out(world, grouped())
    assert "no change" in await cli("plan", "-f", "-", stdin=json.dumps(grouped()))

    await cli("plan", "-f", "-", stdin=yaml.safe_dump(grouped("model:v2")))
    plan = await cli.plan(grouped("model:v2"))
    assert [each["path"] for each in plan["restartingChanges"]] == [
        f"cliques[{role}].podSpec.containers[main].image" for role in ("leader", "worker")
    ]
    assert plan["steps"] == [
        [f"{action} of llm-0-main"]
        for action in (
            "add surge replica 3",
            *(f"replace replica {index}" for index in range(3)),
            "remove surge replica 3",
        )
    ]
    assert plan["peakExtraAccelerators"] == {GPU: 8}
    assert plan["fit"]["fits"] and plan["rollbackFit"]["fits"]

    world.promises.mark()
    await roll_out(world, grouped("model:v2"))
    assert sets.status(world)["completedRevision"] == plan["toRevision"]
    taken = world.promises.steps("llm-0-main")
    assert [index for verb, index in taken if verb == "delete"] == [0, 1, 2, 3]
    assert world.promises.fewest_ready("llm-0-main") == plan["lowestCapacity"][0]["ready"]

    await world.until(lambda: len(world.pods(terminating=True)) == 6)
    await world.nodes.remove(
        *set(world.nodes.names) - {p["spec"]["nodeName"] for p in world.pods()}
    )
    await world.nodes.cordon(*world.nodes.names)
    screen = await cli("plan", "-f", "-", code=4, stdin=yaml.safe_dump(grouped("model:v3")))
    assert f"NO ROOM for surge replica 3 of llm-0-main: needs 8 {GPU}, 0 free" in screen
    [problem] = (await cli.plan(standalone(), code=3))["problems"][:1]
    assert "cannot be added, removed or renamed" in problem


async def test_watch_prints_each_new_state_until_ctrl_c(world):
    await world.start(nodes=2, gpus=8)
    await roll_out(world, standalone(replicas=1))
    arguments = ["status", "llm", "--watch", "-ojson", *Cli(world).flags]
    watch = await asyncio.create_subprocess_exec(
        *TIDEGATE, *arguments, stdout=asyncio.subprocess.PIPE, env=environment()
    )

    async def until(state):
        while json.loads(await watch.stdout.readline())["state"] != state:
            pass

    try:
        await until("Ready")
        await world.apply(standalone("model:v2-pull-error", replicas=1))
        await until("Stuck")
        watch.send_signal(signal.SIGINT)
        assert await watch.wait() == 3
    finally:
        if watch.returncode is None:
            watch.kill()
            await watch.wait()


async def test_a_watch_that_has_lost_the_cluster_does_not_exit_as_if_all_were_well(monkeypatch):
    endings = [Unavailable("no answer"), asyncio.CancelledError()]

    async def read(client):
        raise endings.pop(0)

    query = status.Query(Access(), exit_code=0)
    monkeypatch.setattr(query, "read", read)
    monkeypatch.setattr(status, "_WATCH_SECONDS", 0)
    with pytest.raises(asyncio.CancelledError):
        await status._watch(None, query, Format.json)
    assert query.exit_code == 1
