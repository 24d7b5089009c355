"""The revision to return to has served, and a person's abort lasts (P9)."""

import pytest

from tests.harness.objects import images, name, ready_pods, uids
from tests.lifecycle.support import V1, V2, is_aborted, serving_v1

CRASHING = "model:v2-crash"


async def scale_to_zero(app):
    await app.world.scale("pcs", app.name, 0)
    app.set_replicas = 0
    await app.until(lambda: app.observed and not app.pods())


@pytest.mark.parametrize("applied", ["on trial", "while paused", "at zero"])
async def test_scaling_to_zero_and_back_completes_no_revision(world, applied):
    app = await serving_v1(world)
    served = app.status["completedRevision"]
    if applied == "at zero":
        await scale_to_zero(app)
    if applied == "while paused":
        await app.annotate("paused", "true")
    await app.apply(CRASHING)
    await app.until(lambda: app.observed and (applied != "on trial" or app.pods(CRASHING)))

    await scale_to_zero(app)
    await world.quiet()
    assert app.status["completedRevision"] == served
    await world.scale("pcs", "llm", 1)
    app.set_replicas = 1

    if applied == "while paused":
        await app.until(lambda: app.serves_only(V1))
        await app.resume()
    await app.until(lambda: app.pods(CRASHING))
    await app.apply(readyTimeout="3s")
    await app.until(lambda: is_aborted(app) and app.serves_only(V1))
    assert app.status["completedRevision"] == served


@pytest.mark.parametrize(
    ("kind", "edit"), [("set", "no surge"), ("set", "scale in"), ("service", "no surge")]
)
async def test_a_persons_abort_outlasts_an_edit_of_the_settings(world, kind, edit):
    app = await serving_v1(world, kind, replicas=3, min_available=3 if kind == "set" else 0)
    loading = app.hold(V2)
    await app.apply(V2)
    await app.until(lambda: app.pods(V2))
    await app.abort()
    await app.until_rolled_back(V1, "AbortRequested")
    loading.release()

    if edit == "no surge":
        await app.apply(maxSurge=0, maxUnavailable=1)
    else:
        app.clique_spec["minAvailable"] = 2
        await app.apply(replicas=2)

    await app.until(lambda: app.observed)
    await world.quiet()
    assert images(app.pods()) == {V1}
    await app.until_rolled_back(V1, "AbortRequested")
    await app.annotate("retry", "1")
    await app.until_complete()


async def test_scale_in_during_a_paused_broken_update_keeps_a_ready_unit(world):
    app = await serving_v1(world, replicas=3, min_available=1, rollout={"maxSurge": 0})
    await app.apply(CRASHING)
    await app.until(lambda: app.pods(CRASHING))
    await app.pause()
    world.promises.mark()

    await world.scale("pclq", "llm-0-main", 1)

    await app.until(lambda: len(app.pods()) < 3)
    await world.holds(lambda: ready_pods(app.pods()), 2)
    assert world.promises.fewest_ready("llm-0-main") == 1


async def test_an_abort_under_on_delete_is_no_rollback_until_its_pods_are_deleted(world):
    async def what_people_read():
        messages = [each.get("message", "") for each in app.status["conditions"]]
        return " ".join([*messages, *(await world.tidegate("status", "llm")).stdout.split()])

    app = await serving_v1(world, rollout={}, strategy="OnDelete")
    await app.apply(V2)
    await app.until(lambda: app.observed)
    await world.delete("pod", name(app.pods()[0]))
    await app.until(lambda: ready_pods(app.pods(V2)))
    pods = uids(app.pods())

    await app.abort()

    await world.quiet()
    assert uids(app.pods()) == pods
    assert "rolled back" not in (await what_people_read()).lower()
    assert "RolledBack" not in {each["reason"] for each in world.list("event")}
    await world.delete("pod", name(app.pods(V2)[0]))
    await app.until_rolled_back(V1, "AbortRequested")
