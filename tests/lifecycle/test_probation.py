"""A revision that breaks only after it has been ready still has a way back."""

import json

import pytest

from tests.harness.objects import images, is_ready, name, uids
from tests.lifecycle.support import V1, V2, both_kinds, is_aborted, restarts, serving_v1


@both_kinds
async def test_a_crash_loop_after_the_update_completed_rolls_back(world, kind):
    app = await serving_v1(world, kind)
    await app.roll_out(V2)

    world.nodes.override(app.runs(V2), "crash-after-2s")

    await app.until_rolled_back(V1, "CrashLooping", timeout=40)
    assert "exit code 1" in app.stalled["message"]


@both_kinds
async def test_a_unit_that_is_ready_only_between_crashes_never_counts(world, kind):
    crashing = "model:v2-crash-after-2s"
    app = await serving_v1(world, kind)
    old = uids(app.pods())
    first_run = app.hold(crashing)
    await app.apply(crashing)
    await app.until(lambda: min(map(restarts, app.pods(crashing)), default=0) >= 1)

    first_run.release()

    await app.until(
        lambda: is_aborted(app) or max(map(restarts, app.pods(crashing)), default=0) > 2
    )
    assert old <= uids(app.pods())
    await app.apply(readyTimeout="2s")
    await app.until(lambda: is_aborted(app) and uids(app.pods()) == old)


@both_kinds
async def test_abort_works_after_evictions_and_single_restarts_that_were_no_evidence(world, kind):
    app = await serving_v1(world, kind)
    await app.roll_out(V2)
    evicted = app.pods()

    for pod in evicted:
        path = f"/api/v1/namespaces/{world.namespace}/pods/{name(pod)}/eviction"
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)}}
        await world.kubectl("create", "--raw", path, "-f-", stdin=json.dumps(eviction))
    await app.until(lambda: app.serves_only(V2) and not uids(evicted) & uids(app.pods()))
    world.nodes.override(app.runs(V2), "crash-once")
    await app.until(lambda: app.serves_only(V2) and set(map(restarts, app.pods())) == {1})
    await app.until_complete()
    await world.quiet()
    assert not is_aborted(app)

    await app.tidegate("abort")

    await app.until_rolled_back(V1, "AbortRequested")
    assert V2 in json.dumps(app.object["spec"])


@both_kinds
@pytest.mark.parametrize("probation", [0, "2s"], ids=["turned off", "over"])
async def test_without_probation_a_completed_update_stays(world, kind, probation):
    app = await serving_v1(world, kind)
    await app.roll_out(V2, probation=probation)
    await app.until(lambda: is_ready(app.object) and app.status["rollout"]["phase"] == "Stable")

    world.nodes.override(app.runs(V2), "crash")

    await app.until(lambda: is_aborted(app) or min(map(restarts, app.pods())) >= 3)
    assert not is_aborted(app)
    assert images(app.pods()) == {V2}
    assert (await world.tidegate("abort", "llm")).returncode == 1


@both_kinds
async def test_a_new_revision_on_top_of_one_on_probation_keeps_the_way_back(world, kind):
    app = await serving_v1(world, kind)
    first = app.status["completedRevision"]
    await app.roll_out(V2)
    await app.apply("model:v3-never-ready")
    await app.until(lambda: app.pods("model:v3-never-ready"))

    world.nodes.override(app.runs(V2), "crash-after-2s")
    await app.abort()

    await app.until(lambda: app.status["rollout"]["stable"] == first, timeout=60)
    await app.until_rolled_back(V1, "AbortRequested")
    await app.until(lambda: "ProbationFailed" in {each["reason"] for each in world.list("event")})
