"""The states that an upgrade can find an object in.

Each is a generator. Up to its `yield` it runs under the old controller, and leaves its object in a
state that lasts. After that it runs under today's controller, and takes the object to its end.
"""

import asyncio
from functools import partial

from tests.harness.objects import is_ready, ready_pods, uids
from tests.harness.workloads import GroupWorkload, ServiceWorkload, SetWorkload

V1, V2 = "model:v1", "model:v2"
SURGE_ONE = {"maxSurge": 1, "maxUnavailable": 0}
IN_PLACE = {"maxSurge": 0, "maxUnavailable": 1}
BLUE_GREEN = {}


async def start_held_update(app, **rollout):
    await app.roll_out(V1)
    loading = app.hold(V2)
    await app.apply(V2, **rollout)
    await app.until(lambda: app.pods(V2))
    return loading


async def scales_out_on_the_old_revision(app, reason):
    """Shows that the abort is in force, and that the stored revision can still make pods."""
    await app.apply(replicas=app.replicas + 1)
    await app.until_rolled_back(V1, reason)


async def settled(app):
    await app.roll_out(V1)
    await app.roll_out(V2)
    yield
    await app.tidegate("undo")
    await app.until(lambda: is_ready(app.object) and app.serves_only(V1))


async def creating(app):
    loading = app.hold(V1)
    await app.apply(V1)
    await app.until(lambda: app.ready_clock)
    yield
    loading.release()
    await app.until_complete()


async def updating(app):
    """No new unit has been ready yet."""
    loading = await start_held_update(app)
    await app.until(lambda: app.ready_clock)
    yield
    loading.release()
    await app.until_complete()


async def half_way(app):
    """One new unit serves, and the next is loading."""
    loading = await start_held_update(app)
    unit = app.pod_count // app.replicas
    await app.until(lambda: len(app.pods(V2)) == unit)
    for pod in app.pods(V2):
        loading.release(pod)
    await app.until(lambda: len(app.pods(V2)) == 2 * unit and app.ready_clock)
    yield
    loading.release()
    await app.until_complete()


async def paused(app):
    """The new pods are ready, so only the pause holds the update."""
    loading = await start_held_update(app)
    await app.until(lambda: app.ready_clock)
    await app.pause()
    loading.release()
    await app.until(lambda: all(map(is_ready, app.pods())))
    yield
    await app.resume()
    await app.until_complete()


async def aborted_by_hand(app):
    loading = await start_held_update(app)
    await app.abort()
    await app.until_rolled_back(V1, "AbortRequested")
    loading.release()
    yield
    await scales_out_on_the_old_revision(app, "AbortRequested")
    await app.annotate("retry", "1")
    await app.until_complete()


async def timed_out(app):
    loading = await start_held_update(app)
    await app.apply(readyTimeout="2s")
    await app.until_rolled_back(V1, "NotReady")
    loading.release()
    yield
    await scales_out_on_the_old_revision(app, "NotReady")
    await app.roll_out(readyTimeout="1h")


async def retried(app):
    """The abort annotation still names the revision, and a retry has overruled it."""
    loading = await start_held_update(app)
    await app.abort()
    await app.until_rolled_back(V1, "AbortRequested")
    await app.annotate("retry", "1")
    await app.until(lambda: app.pods(V2) and app.ready_clock)
    yield
    loading.release()
    await app.until_complete()


async def rolling_back(app):
    await start_held_update(app)
    returning = app.hold(V1)
    await app.abort()
    await app.until(lambda: len(app.pods(V1)) == app.replicas and app.ready_clock)
    yield
    returning.release()
    await app.until_rolled_back(V1, "AbortRequested")


async def rollback_stuck(app):
    await start_held_update(app)
    returning = app.hold(V1)
    await app.apply(readyTimeout="2s")
    await app.until_stalled("RollbackStuck")
    yield
    returning.release()
    await app.until_rolled_back(V1, "NotReady")


async def overdue(app):
    """Past its deadline under the policy Wait."""
    loading = await start_held_update(app, readyTimeout="2s", onReadyTimeout="Wait")
    await app.until_stalled("NotReady")
    yield
    loading.release()
    await app.until_complete()


async def without_surge(app):
    """There is no spare node, so it can only end if ContinueWithoutSurge stays in force."""
    await app.add_nodes(app.replicas)
    await app.roll_out(V1)
    loading = app.hold(V2)
    await app.apply(V2, scheduleTimeout="10s", onScheduleTimeout="ContinueWithoutSurge")
    await app.until(lambda: len(app.pods(V1)) < app.replicas)
    await app.apply(scheduleTimeout="1h")
    await app.until(lambda: app.observed and app.ready_clock)
    yield
    loading.release()
    await app.until_complete()


async def queued(ahead, app):
    await app.add_nodes(3)
    await asyncio.gather(ahead.roll_out(V1, replicas=1), app.roll_out(V1, replicas=1))
    loading = ahead.hold(V2)
    await ahead.apply(V2)
    await ahead.until(lambda: ahead.ready_clock)
    await app.apply(V2)
    await app.until(lambda: f"{app.world.namespace}/{ahead.name}" in str(app.status))
    yield
    loading.release()
    await asyncio.gather(ahead.until_complete(), app.until_complete())


async def canary_serving(app):
    await app.roll_out(V1)
    await app.apply_canary(V2)
    await app.until(lambda: is_ready(app.object) and app.status["canary"]["traffic"] == 20)
    yield
    pods = uids(app.pods(V2))
    await app.promote()
    await app.until_complete()
    assert pods < uids(app.pods(V2))


async def canary_aborted(app):
    await app.roll_out(V1)
    loading = app.hold(V2)
    await app.apply_canary(V2)
    await app.until(lambda: app.pods(V2))
    await app.abort()
    await app.until_rolled_back(V1, "AbortRequested")
    loading.release()
    yield
    await app.annotate("retry", "1")
    await app.until(lambda: ready_pods(app.pods(V2)) and app.status["canary"]["traffic"] == 20)


async def promoting(app):
    await app.roll_out(V1)
    await app.apply_canary(V2)
    await app.until(lambda: is_ready(app.object) and app.status["canary"]["traffic"] == 20)
    loading = app.hold(V2)
    await app.promote()
    await app.until(lambda: len(app.pods(V2)) == app.replicas and app.ready_clock)
    yield
    loading.release()
    await app.until_complete()


def every_state(world):
    """Returns the objects, each named after its state, and the generators that drive them."""
    apps, drivers = [], []

    def add(kind, prefix, state, rollout, *, names=(), pool=False):
        names = [f"{prefix}-{each}" for each in names or [state.__name__.replace("_", "-")]]
        made = [kind(world, name, rollout=rollout, pool=names[0] if pool else "") for name in names]
        apps.extend(made)
        drivers.append(state(*made))

    for kind, prefix, usual in (
        (SetWorkload, "set", SURGE_ONE),
        (ServiceWorkload, "service", BLUE_GREEN),
    ):
        add_one = partial(add, kind, prefix)
        for state in (settled, creating, updating, paused, overdue):
            add_one(state, usual)
        for state in (aborted_by_hand, timed_out, retried):
            add_one(state, usual)
        for state in (rolling_back, rollback_stuck):
            add_one(state, IN_PLACE)
        add_one(without_surge, usual, pool=True)
        add_one(queued, usual, names=["ahead", "queued"], pool=True)
    add(SetWorkload, "set", half_way, SURGE_ONE)
    add(GroupWorkload, "set", half_way, SURGE_ONE, names=["group-half-way"])
    add(ServiceWorkload, "service", half_way, SURGE_ONE, names=["hand-over"])
    for state in (canary_serving, canary_aborted, promoting):
        add(ServiceWorkload, "service", state, BLUE_GREEN)
    return apps, drivers


async def advance(drivers):
    """Runs every generator to its `yield`, or from there to its end, side by side."""

    async def step(driver):
        await anext(driver, None)

    async with asyncio.TaskGroup() as tasks:
        for driver in drivers:
            tasks.create_task(step(driver))
