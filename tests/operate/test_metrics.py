"""The controller's gauges, against what is really in the cluster."""

import asyncio
import re
import time

import pytest

from controller.reconcilers.gauges.families import Family
from tests.harness.objects import images
from tests.harness.serving import custom, serve
from tests.harness.workloads import ServiceWorkload, SetWorkload
from tests.operate import shipped
from tests.sets.manifests import (
    GPU,
    SURGE_ONE,
    grouped,
    roll_out,
    stalled,
    standalone,
    until_ready,
)


async def gauges(world, name):
    """The workload's samples, keyed as in `units_ready main new`: labels go in order of name."""
    found = {}
    for sample in await world.controller.metrics():
        labels = dict(sample.labels)
        if (labels.pop("namespace", ""), labels.pop("name", "")) == (world.namespace, name):
            labels.pop("kind", None)
            component = [labels.pop("component")] if "component" in labels else []
            words = [sample.name.removeprefix("tidegate_"), *component]
            key = " ".join(words + [labels[each] for each in sorted(labels)])
            assert key not in found
            found[key] = sample.value
    return found


async def shows(world, name, expected):
    """Waits for these values, where None is for no such series, and returns all that it saw."""

    async def matches():
        found = await gauges(world, name)
        assert {key: found.get(key) for key in expected} == expected
        return [found]

    return (await world.until(matches))[0]


def is_new(pod):
    return images([pod]) == {"model:v2"}


async def test_a_set_is_followed_from_its_surge_to_its_deletion(world):
    await world.start(nodes=3, gpus=8)
    await roll_out(world, grouped())
    settled = {
        "workload_state AllReplicasReady Ready": 1,
        "workload_serving": 1,
        "units_wanted main": 3,
        "units_floor main": 3,
        "units_ceiling main": 4,
        "units_ready main new": 3,
    }
    assert await shows(world, "llm", settled) == settled

    held = world.nodes.hold(is_new)
    await world.apply(grouped("model:v2", update=SURGE_ONE | {"progressDeadline": "1h"}))
    found = await shows(
        world,
        "llm",
        {
            "workload_state Unschedulable Updating": 1,
            "units_ready main old": 3,
            "units_ready main new": 0,
            "units_surge main pending": 1,
            "update_progress_ratio main": 0,
            "gangs_waiting Unschedulable": 1,
            f"gangs_waiting_accelerators {GPU}": 8,
            "update_aborts_total Unschedulable": 0,
        },
    )
    deadline = "update_deadline_timestamp_seconds main Abort"
    began = found["update_clock_start_timestamp_seconds main Abort schedule"]
    assert found[f"{deadline} schedule"] - began == pytest.approx(600)
    assert began == pytest.approx(time.time(), abs=60)
    report = "update_deadline_timestamp_seconds main Report progress"
    assert found[report] == pytest.approx(began + 3600, abs=60)

    await world.annotate("pcs", "llm", {"tidegate.io/paused": "true"})
    await shows(
        world,
        "llm",
        {"workload_state Paused Paused": 1, f"{deadline} schedule": None, report: None},
    )
    await world.annotate("pcs", "llm", {"tidegate.io/paused": None})

    await world.nodes.add(1, gpus=8)
    found = await shows(
        world,
        "llm",
        {
            "workload_state Updating Updating": 1,
            "units_surge main starting": 1,
            "gangs_waiting Unschedulable": None,
            "update_pods_failing": None,
            f"{deadline} schedule": None,
        },
    )
    assert found[f"{deadline} ready"] == pytest.approx(time.time() + 1800, abs=60)

    held.release()
    await until_ready(world)
    found = await shows(world, "llm", settled)
    ends_at = found.pop("probation_end_timestamp_seconds")
    assert found == settled and ends_at == pytest.approx(time.time() + 600, abs=60)

    await world.delete("pcs", "llm")
    await shows(world, "llm", {"units_wanted main": None})
    assert await gauges(world, "llm") == {}


async def test_a_queued_update_has_no_deadline_until_the_one_ahead_is_paused(world):
    await world.start(nodes=3, gpus=8)
    for name in ("first", "second"):
        await roll_out(world, standalone(name=name, replicas=1))
    world.nodes.hold(is_new)

    await world.apply(standalone("model:v2", name="first", replicas=1))
    await shows(world, "first", {"units_surge main starting": 1})
    await world.apply(standalone("model:v2", name="second", replicas=1))

    deadline = "update_deadline_timestamp_seconds main Abort schedule"
    queued = {f"update_queued {world.namespace}/first": 1}
    await shows(world, "second", queued | {"gangs_waiting InLine": 1, deadline: None})

    await world.annotate("pcs", "first", {"tidegate.io/paused": "true"})
    await shows(world, "first", {"workload_state Paused Paused": 1})
    update = SURGE_ONE | {"scheduleTimeout": "1s"}
    await world.apply(standalone("model:v2", name="second", replicas=1, update=update))
    await shows(world, "second", queued | {"workload_state Unschedulable Overdue": 1})


async def test_a_crash_abort_and_a_refused_write_show_for_both_kinds(world):
    await world.start(routers=1)
    apps = [SetWorkload(world, "set", replicas=1), ServiceWorkload(world, "service", replicas=1)]
    for image in ("model:v1", "model:v2"):
        await asyncio.gather(*(app.roll_out(image) for app in apps))

    world.nodes.override(is_new, "crash")
    for app in apps:
        crashed = {"update_aborted CrashLooping": 1, "probation_end_timestamp_seconds": None}
        await shows(world, app.name, crashed)
        await app.until_rolled_back("model:v1", "CrashLooping")

    await world.watch("resourcequota")
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    await world.apply(quota | {"spec": {"hard": {"pods": "0"}}})
    await world.until(lambda: world.get("resourcequota", "none")["status"]["used"])
    refused = "write_refused_timestamp_seconds PodCreateFailed"
    for app in apps:
        await app.apply(replicas=2)
        await world.delete("pod", app.pods()[0]["metadata"]["name"])

        async def since(name=app.name):
            return (await gauges(world, name))[refused]

        assert await world.until(since) == pytest.approx(time.time(), abs=60)
        assert "A write is refused" in (await world.tidegate("status", app.name)).stdout


async def test_an_abort_still_shows_after_a_restart(world):
    await world.start(nodes=2, gpus=8)
    await roll_out(world, standalone(replicas=1))
    await world.apply(standalone("model:v2-crash", replicas=1))
    await shows(world, "llm", {"update_pods_failing": 1})

    update = SURGE_ONE | {"readyTimeout": "1s"}
    await world.apply(standalone("model:v2-crash", replicas=1, update=update))
    await world.until(lambda: stalled(world))
    await world.controller.restart()

    aborted = {"workload_state NotReady Aborted": 1, "update_aborted NotReady": 1}
    await shows(world, "llm", aborted | {"workload_serving": 1, "units_ready main old": 1})


async def test_a_kfservice_answers_for_its_revisions(world):
    v1 = custom("model:v1", replicas=2, gpus=8)
    service = await serve(world, v1, nodes=3, gpus=8)
    old = service.status["default"]["name"]
    world.nodes.hold(is_new)

    await service.apply(custom("model:v2", replicas=2, gpus=8))

    found = await shows(
        world,
        "model",
        {
            "workload_state Progressing Updating": 1,
            "workload_serving": 1,
            "units_wanted default": 2,
            "units_floor default": 2,
            "units_ceiling default": 4,
            "units_ready default old": 2,
            "units_surge default pending": 1,
            "units_surge default starting": 1,
            f"traffic_routed_ratio {old}": 1,
            f"traffic_requested_ratio {old}": None,
        },
    )
    assert "update_deadline_timestamp_seconds default Abort schedule" in found
    assert await gauges(world, old) == {}

    assert "update_pods_failing" not in found
    await service.apply(custom("model:v2-pull-error", gpus=8))
    await shows(world, "model", {"update_pods_failing": 1})

    await service.apply(v1, custom("model:v3", gpus=8), 25)
    await service.settled()
    canary = service.status["canary"]["name"]
    split = {
        f"traffic_{which}_ratio {revision}": share
        for which in ("requested", "routed")
        for revision, share in ((old, 0.75), (canary, 0.25))
    }
    await shows(world, "model", split | {"units_ready canary new": 1})

    await world.delete("kfservice", "model")
    await shows(world, "model", {"workload_serving": None})
    assert await gauges(world, "model") == {}


async def test_a_hand_over_shows_its_budget(world):
    rollout = {"maxSurge": 1, "maxUnavailable": 1}
    service = await serve(world, custom("model:v1", replicas=4), rollout=rollout)
    world.nodes.hold(is_new)

    await service.apply(custom("model:v2", replicas=4), rollout=rollout)

    await shows(
        world,
        "model",
        {
            "units_wanted default": 4,
            "units_floor default": 3,
            "units_ceiling default": 5,
            "units_surge default starting": 1,
            "update_progress_ratio default": 0,
            "component_below_floor default": None,
        },
    )


def test_the_manual_lists_every_gauge():
    documented = set(re.findall(r"^\| `(tidegate_\w+)", shipped.document("metrics.md"), re.M))
    assert {family.metric for family in Family} <= documented
