"""Today's controller takes over what format 1 stored, while format 1's router goes on serving."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.objects import name, ready_pods, uids
from tests.harness.serving import Served
from tests.harness.workloads import ServiceWorkload, SetWorkload
from tests.upgrade.release import FORMAT_1, NoHistory, unpack, upgrade, world_of
from tests.upgrade.states import SURGE_ONE, V1, V2, advance, every_state, start_held_update

# Status fields that people and their tools read. A path runs through every item of a list.
_SHARED = "completedRevision previousRevision abortedRevision observedRetry "
_CONDITIONS = "conditions.type conditions.status conditions.reason conditions.lastTransitionTime "
FIELDS = {
    "pcs": _SHARED
    + _CONDITIONS
    + """currentGenerationHash replicas availableReplicas updatedReplicas surge hpaPodSelector
    abort.reason abort.message abort.at stuck.component stuck.index stuck.reason
    updateProgress.updateStartedAt updateProgress.updateEndedAt update.revision
    update.timed.component update.timed.index update.timed.deadline update.timed.policy""",
    "kfservice": _SHARED
    + _CONDITIONS
    + """url default canary routing.targets routing.canary
    revisions.name revisions.replicas revisions.readyReplicas
    revisions.traffic revisions.abort.reason revisions.abort.message revisions.abort.at
    rollouts.slot rollouts.strategy rollouts.fromRevision rollouts.toRevision rollouts.rollback
    rollouts.replicas rollouts.waitingFor rollouts.blocker.replica rollouts.blocker.reason
    rollouts.blocker.clock rollouts.blocker.deadline rollouts.blocker.onDeadline""",
}
ROUNDING = timedelta(seconds=1)  # an abort's time is stored in whole seconds
TIME_LEFT_AT_THE_UPGRADE = timedelta(seconds=12)


@pytest.fixture
async def world(tmp_path):
    try:
        checkout = unpack(FORMAT_1, tmp_path)
    except NoHistory as why:
        pytest.skip(str(why))
    async with world_of(checkout) as world:
        yield world


def pick(value, path):
    if isinstance(value, list):
        # By name where the order means nothing.
        return {
            each.get("type") or each.get("name") or number: pick(each, path)
            for number, each in enumerate(value)
        }
    return pick(value.get(path[0]), path[1:]) if path and value else value


def visible_state(apps):
    state = {}
    for app in apps:
        state[app.name, "pods"] = uids(app.pods())
        state[app.name, "ready pods"] = uids(ready_pods(app.pods()))
        for field in FIELDS[app.kind].split():
            state[app.name, field] = pick(app.status, field.split("."))
    return state


def changes(before, after):
    return "\n".join(
        f"{app} {field}: {value} -> {after[app, field]}"
        for (app, field), value in before.items()
        if after[app, field] != corrected(field, value, after[app, field])
    )


def corrected(field, before, after):
    """The two results of format 1 that were wrong. docs/install.md lists them."""
    if field == "hpaPodSelector":
        return f"{before},tidegate.io/representative=true"
    if field == "conditions.reason" and before["Ready"] == "NotReady" != after["Ready"]:
        return before | {"Ready": before["Reconciling"]}  # its pod is only starting
    return before


async def until_idle(world):
    async def has_nothing_queued():
        controller = world.controller
        started = await controller.metric("workqueue_adds_total")
        return started and await controller.metric("workqueue_depth") == 0

    await world.until(has_nothing_queued, timeout=60)
    await world.quiet(2, timeout=60)
    await world.mirror.catch_up()


async def bring_deadline_near(app):
    """Returns the ready clock's start and its new deadline."""
    started, _ = app.ready_clock
    seconds = (datetime.now(UTC) - started + TIME_LEFT_AT_THE_UPGRADE).seconds
    await app.apply(readyTimeout=f"{seconds}s")
    return await app.until(lambda: app.observed and app.ready_clock)


@pytest.mark.timeout(600)
async def test_every_state_carries_over_and_runs_to_its_end(world):
    apps, drivers = every_state(world)
    timed = [
        SetWorkload(world, "set-deadline", rollout=SURGE_ONE),
        ServiceWorkload(world, "service-deadline"),
    ]
    await asyncio.gather(advance(drivers), *map(start_held_update, timed))
    await until_idle(world)
    before, router_pid = visible_state(apps), world.router.pid
    old_pods = [uids(app.pods(V1)) for app in timed]

    async with AsyncExitStack() as loads:
        for app in [*apps, *timed]:
            if app.kind == "kfservice" and ready_pods(app.pods()):
                await loads.enter_async_context(Served(world, app.name).load(clients=1, pause=0.2))
        clocks = await asyncio.gather(*map(bring_deadline_near, timed))
        await world.controller.stop()
        stopped_at = datetime.now(UTC)
        for app in timed:
            assert "abortedRevision" not in (await world.read(app.kind, app.name))["status"]
            # A pod says when it was placed. With the pods gone, only the stored clock knows.
            for pod in app.pods(V2):
                await world.delete("pod", name(pod))

        await upgrade(world)

        await until_idle(world)
        changed = changes(before, visible_state(apps))
        assert not changed, changed

        await advance(drivers)
        for app, pods, (started, deadline) in zip(timed, old_pods, clocks, strict=True):
            # The reason depends on how far the replacement pod had come at the deadline.
            await app.until(lambda: app.status["abortedRevision"] and app.serves_only(V1))
            # A clock that began again at the upgrade would run out no sooner than this.
            restarted = stopped_at + (deadline - started)
            assert deadline - ROUNDING <= app.aborted_at < restarted - ROUNDING
            assert uids(app.pods()) == pods
    assert world.router.pid == router_pid
