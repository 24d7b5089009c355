"""A lack of room that is not the revision's doing is no evidence against it (P10)."""

import pytest

from tests.harness.objects import images, is_ready, ready_pods, uids
from tests.harness.serving import Served
from tests.lifecycle.support import KINDS, SURGE_ONE, V1, V2, is_aborted, serving_v1

TIMEOUT = 5  # seconds, and also what a unit that has room gets for being placed


async def goes_on_without_the_units_that_have_no_room(app):
    await app.until(
        lambda: is_aborted(app) or (images(app.pods()) == {V2} and len(ready_pods(app.pods())) == 2)
    )
    await app.world.holds(lambda: not is_aborted(app), TIMEOUT + 2)
    assert "Unschedulable" in {each["reason"] for each in app.status["stuck"]}
    await app.add_nodes(1)
    await app.until_complete()


async def test_a_set_replica_that_never_had_room_takes_the_target_and_is_reported(world):
    app = await serving_v1(world, nodes=3)
    app.set_replicas = 2
    await app.apply()
    await app.until(lambda: len(app.pods()) == 4 and app.status["stuck"])

    await app.apply(V2, scheduleTimeout=f"{TIMEOUT}s")

    await goes_on_without_the_units_that_have_no_room(app)


async def test_a_scale_out_with_no_room_takes_the_target_and_is_reported(world):
    rollout = {"maxUnavailable": 2, "scheduleTimeout": f"{TIMEOUT}s"}
    app = await serving_v1(world, nodes=2, min_available=1, rollout=rollout)
    loading = app.hold(V2)
    await app.apply(V2)
    await app.until(lambda: app.ready_clock)

    await app.apply(replicas=3)
    await app.until(lambda: len(app.pods()) == 3)
    loading.release()

    await goes_on_without_the_units_that_have_no_room(app)


@pytest.mark.parametrize(
    ("behind", "ahead"), [("set", "set"), ("service", "set"), ("set", "service")]
)
async def test_an_update_behind_a_paused_one_stalls_and_then_goes_on(world, behind, ahead):
    await world.start(nodes=0, routers=1)
    first = KINDS[ahead](world, "team-a", replicas=1, rollout=SURGE_ONE, pool="gpu")
    second = KINDS[behind](world, "team-b", replicas=1, rollout=SURGE_ONE, pool="gpu")
    await first.add_nodes(3)
    await first.roll_out(V1)
    await second.roll_out(V1)
    loading = first.hold(V2)
    await first.apply(V2)
    await first.until(lambda: first.ready_clock)
    await second.apply(V2)
    await second.until(lambda: second.observed)
    await world.quiet()

    pause = await first.tidegate("pause")
    await second.apply(scheduleTimeout=f"{TIMEOUT}s")

    await second.until_stalled("Unschedulable")
    await world.quiet()
    assert not is_aborted(second)
    assert f"{world.namespace}/team-a" in second.stalled["message"]
    assert "team-b" in pause.stdout + pause.stderr
    loading.release()
    await first.resume()
    await first.until_complete()
    await second.until_complete()


async def test_a_promotion_hands_over_where_a_second_copy_does_not_fit(world):
    app = await serving_v1(world, "service", nodes=4, replicas=3, rollout={})
    await app.apply_canary(V2)
    await app.until(lambda: is_ready(app.object) and app.status["canary"]["traffic"] == 20)
    canary = uids(await world.until(lambda: app.pods(V2)))

    async with Served(world, "llm").load():
        app.rollout["scheduleTimeout"] = f"{TIMEOUT}s"
        await app.promote()
        await app.until(lambda: is_aborted(app) or app.serves_only(V2))

    assert not is_aborted(app)
    await app.until_complete()
    assert canary < uids(app.pods())


async def test_status_suggests_a_hand_over_for_a_blue_green_that_is_stuck_for_room(world):
    app = await serving_v1(world, "service", nodes=3, rollout={})

    await app.apply(V2)

    await app.until(lambda: app.status["rollouts"][0]["blocker"]["reason"] == "Unschedulable")
    assert "maxSurge: 1" in " ".join((await world.tidegate("status", "llm")).stdout.split())
