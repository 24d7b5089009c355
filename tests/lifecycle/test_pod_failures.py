"""What a kubelet does to a pod reaches status, Events, `tidegate status` and the abort."""

import asyncio
import json

from tests.harness.objects import condition, is_ready, name, ready_pods, uids
from tests.harness.workloads import ServiceWorkload, SetWorkload
from tests.lifecycle.support import KINDS, SURGE_ONE, V1, V2
from tests.sets.manifests import clique, group, pcs, stuck


def warnings(app):
    return [
        each["message"]
        for each in app.world.list("event")
        if (each["type"], each["reason"], each["involvedObject"]["name"])
        == ("Warning", "PodFailed", app.name)
    ]


async def blocker(world, reference):
    done = await world.tidegate("status", reference, "-o", "json")
    return json.loads(done.stdout)["blockers"][0]


async def test_an_abort_blames_the_eviction_and_quotes_the_end_of_the_log(world):
    async def evicted(app):
        await app.roll_out(V1)
        app.hold(V2)
        await app.apply(V2)
        await app.until(lambda: app.condition("Ready")["message"].endswith(" is starting"))
        (first,) = app.pods(V2)
        eviction = world.nodes.override(lambda pod: uids([pod]) == uids([first]), "evicted")
        await app.until(lambda: "since then" in app.condition("Ready")["message"])
        eviction.release()
        assert [each["reason"] for each in app.status["failures"]] == ["Evicted"]
        assert "Evicted" in (await blocker(world, f"{app.kind}/{app.name}"))["message"]

        await app.apply(readyTimeout="1s")
        await app.until_rolled_back(V1, "NotReady")
        assert f"in time: pod {name(first)} on node" in app.stalled["message"]
        assert "Evicted: Pod ephemeral local storage" in app.stalled["message"]
        await app.until(lambda: "failures" not in app.status and warnings(app))
        assert ["Evicted" in each for each in warnings(app)] == [True]

        await app.apply("model:v3-fatal", readyTimeout="10m")
        await app.until(
            lambda: any(x.endswith("| FATAL: CUDA out of memory") for x in warnings(app))
        )

    await world.start(nodes=1, routers=1)
    apps = (make(world, f"a-{kind}", replicas=1, rollout=SURGE_ONE) for kind, make in KINDS.items())
    await asyncio.gather(*map(evicted, apps))


async def test_an_eviction_that_only_an_event_tells_of_is_named(world):
    await world.start(nodes=1)
    app = SetWorkload(world, "llm", replicas=1)

    await app.apply("model:v1-evicted-graceful")

    [first, *_] = await app.until(lambda: warnings(app))
    assert "Evicted: Pod ephemeral local storage" in first
    assert [each["reason"] for each in app.status["failures"]] == ["Evicted"]


async def test_a_rejected_pod_goes_to_another_node_or_backs_off(world):
    await world.start(nodes=0, routers=1)
    # The scheduler prefers the emptier node, so only the steering can get a pod off it.
    (broken,) = await world.nodes.add(cpu="512", memory="4096Gi")
    world.nodes.override(lambda pod: pod["spec"].get("nodeName") == broken, "rejected")
    await world.nodes.add(cpu="4", memory="8Gi")
    moved = ServiceWorkload(world, "moved", replicas=1)
    hopeless = SetWorkload(world, "hopeless", replicas=1)
    await moved.apply(V1)
    await hopeless.apply("model:v1-rejected")

    await moved.until_complete()
    await moved.until(lambda: "failures" not in moved.status and warnings(moved))
    assert [f"{broken}: UnexpectedAdmissionError" in each for each in warnings(moved)] == [True]

    await hopeless.until(lambda: hopeless.status["failures"][0]["failedPods"] == 2)
    assert set(hopeless.status["failures"][0]["rejectedBy"]) == set(world.nodes.names)
    await hopeless.until(lambda: hopeless.status["rollout"]["timed"][0]["clocks"]["error"])
    started, deadline = hopeless.ready_clock
    assert (deadline - started).total_seconds() < 400  # not the 30 minutes of a slow start


async def test_causes_that_no_pod_status_shows(world):
    await world.start(nodes=1, gpus=2, routers=1)
    volume = {"volumes": [{"name": "key", "secret": {"secretName": "licence"}}]}
    keyed = pcs("keyed", [clique("main", pod=volume)])
    container = keyed["spec"]["template"]["cliques"][0]["spec"]["podSpec"]["containers"][0]
    container["volumeMounts"] = [{"name": "key", "mountPath": "/key"}]
    await world.apply(keyed)
    served = ServiceWorkload(world, "served", replicas=1).manifest()
    serve = {"clique": "main", "port": 8080}
    served["spec"]["default"] = {
        "minReplicas": 1,
        "maxReplicas": 1,
        "gang": {"template": keyed["spec"]["template"], "serve": serve},
    }
    await world.apply(served)
    workers = clique("worker", replicas=3, gpus=1, minAvailable=2)
    await world.apply(pcs("short", [workers], [group("main", ["worker"])]))

    missing = 'FailedMount: MountVolume.SetUp failed for volume "key" : secret "licence" not found'
    for kind, each in ("pcs", "keyed"), ("kfservice", "served"):
        await world.until(lambda: missing in condition(world.get(kind, each), "Ready")["message"])
        assert "error" in world.get(kind, each)["status"]["rollout"]["timed"][0]["clocks"]
        shown = await blocker(world, f"{kind}/{each}")
        assert shown["stuck"]
        assert missing in shown["message"]

    await world.until(lambda: len(ready_pods(world.pods())) == 2)
    await world.until(lambda: world.get("pcs", "short")["status"]["state"] == "Degraded")
    assert "nvidia.com/gpu" in stuck(world, "Unschedulable", "short")
    assert condition(world.get("pcs", "short"), "Available")["status"] == "True"
    assert "above minAvailable" in (await blocker(world, "pcs/short"))["unit"]

    await world.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "licence"}})
    await world.nodes.add(gpus=1)
    await world.until(lambda: all(map(is_ready, [*world.list("pcs"), *world.list("kfservice")])))
