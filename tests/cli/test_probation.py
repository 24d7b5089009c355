"""The commands on probation, at zero replicas and under OnDelete, on a real cluster."""

import pytest

from tests.cli.support import Cli
from tests.harness.objects import name, ready_pods
from tests.harness.workloads import ServiceWorkload, SetWorkload

V1, V2 = "model:v1", "model:v2"
both_kinds = pytest.mark.parametrize("kind", [SetWorkload, ServiceWorkload])


async def serving_v1(world, kind, **options):
    await world.start(routers=int(kind is ServiceWorkload))
    app = kind(world, "llm", **options)
    await app.roll_out(V1)
    return app, Cli(world), app.status["completedRevision"]


async def roles(cli):
    return [each["roles"] for each in (await cli.json("history", "llm"))["items"]]


@both_kinds
async def test_probation_is_planned_shown_and_ended_by_a_crash_loop(world, kind):
    app, cli, old = await serving_v1(world, kind, replicas=1)
    app.image, app.rollout = V2, {"maxSurge": 0, "probation": "20m"}
    plan = await cli.plan(app.manifest())
    assert plan["probationSeconds"] == 1200
    assert any("with nothing ready" in each for each in plan["warnings"])

    await app.roll_out()
    new = app.status["completedRevision"]
    screen = await cli("status", "llm")
    assert f"A crash loop or an abort returns it to {old}" in screen
    assert "llm: Ready" in screen and "tidegate abort" in screen
    assert await roles(cli) == [["way back"], ["in spec", "completed", "on probation"]]

    crashing = world.nodes.override(app.runs(V2), "crash")
    await app.until_rolled_back(V1, "CrashLooping")
    ending = "until you retry or apply a new revision."
    assert f"It stays on {old} {ending}" in await cli("status", "llm", code=3)
    assert await roles(cli) == [["completed"], ["in spec", "aborted"]]
    app.rollout["maxSurge"] = 1
    assert (await cli.plan(app.manifest()))["notes"] == [f"{new} stays aborted {ending}"]

    crashing.release()
    assert f"trying {new} again" in await cli("retry", "llm")
    await app.until_complete()
    assert f"back to {old}" in await cli("undo", "llm")


async def test_abort_takes_a_newer_canary_and_then_on_request_the_default(world):
    app, cli, old = await serving_v1(world, ServiceWorkload, replicas=1)
    await app.roll_out(V2)
    await app.apply_canary("model:v3")
    await app.until(lambda: app.status["canary"]["ready"])

    assert "aborting the canary" in await cli("abort", "llm")
    await app.until_rolled_back(V2, "AbortRequested")
    assert "already aborted" in await cli("abort", "llm")
    assert f"returning to {old}" in await cli("abort", "llm", "--default")
    await app.until_rolled_back(V1, "AbortRequested")


@both_kinds
async def test_status_says_why_a_ready_unit_does_not_count_yet(world, kind):
    app, _, _ = await serving_v1(world, kind, replicas=1, rollout={"maxSurge": 1})
    await app.apply("model:v2-crash-after-3s", minReadySeconds=600)

    async def restarted():
        done = await world.tidegate("status", "llm")
        return "a container restarted" in " ".join(done.stdout.split())

    await world.until(restarted)


async def test_status_shows_an_untried_revision_and_what_runs_under_on_delete(world):
    app, cli, old = await serving_v1(world, SetWorkload, strategy="OnDelete")
    await app.apply(V2)
    await app.until(lambda: app.observed)
    await world.delete("pod", name(app.pods()[0]))
    await app.until(lambda: ready_pods(app.pods(V2)))
    assert "runs on until you delete it" in await cli("abort", "llm")
    await app.until_stalled("AbortRequested")
    screen = await cli("status", "llm", code=3)
    assert "still runs in 1 unit" in screen and "rolled back" not in screen

    app.set_replicas, app.strategy = 0, None
    await app.apply("model:v3")
    await app.until(lambda: app.observed and not app.pods() and not app.stalled)
    await world.quiet()
    screen = await cli("status", "llm")
    assert "untried: it has yet to serve" in screen and f"If it fails, {old} comes back" in screen
    assert (await roles(cli))[-1] == ["in spec", "untried"]
    assert f"back to {old}" in await cli("undo", "llm")
