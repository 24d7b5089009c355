"""Bad revisions, as a real kubelet reports them: each is aborted, and the abort names its cause."""

import pytest

from tests.harness.objects import is_ready, name, uids
from tests.node import pods
from tests.sets.manifests import SURGE_ONE, clique, pcs, stalled, status, stuck


def model(pod_spec, **settings):
    return pcs("llm", [clique("main", pod=pod_spec, update=SURGE_ONE | settings)])


async def serve(world, manifest):
    await world.apply(manifest)
    await world.until(lambda: is_ready(world.get("pcs", "llm")))
    await world.until(lambda: len(world.pods(terminating=True)) == 1)
    return world.pods()


async def rolled_back(world):
    await world.until(lambda: status(world)["rollout"]["phase"] == "Aborted")
    await world.until(lambda: stalled(world) and len(world.pods()) == 1)
    return status(world)["rollout"]["abort"]


def warnings(world):
    events = (each for each in world.list("event") if each["type"] == "Warning")
    return [each["message"] for each in events if each["involvedObject"]["kind"] != "Pod"]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        pytest.param(pods.logs_then_crashes(), ["exit code 1", pods.FATAL_LINE], id="crash"),
        pytest.param(pods.cannot_be_pulled(), ["registry.invalid/model:v2"], id="pull-error"),
        pytest.param(pods.out_of_memory(), ["OOMKilled", "exit code 137"], id="oom-kill"),
        pytest.param(pods.fills_its_disk(), ["Evicted", "ephemeral"], id="eviction"),
        pytest.param(pods.lacks_a_secret(), ['secret "hub-token" not found'], id="missing-secret"),
    ],
)
async def test_a_revision_that_never_serves_is_aborted_with_its_cause(world, bad, words):
    old = await serve(world, model(pods.healthy()))

    await world.apply(model(bad))
    await world.until(lambda: all(word in stuck(world, "NotReady") for word in words))
    # The node's speed varies too much for a timeout that is chosen in advance.
    await world.apply(model(bad, readyTimeout="1s"))
    abort = await rolled_back(world)

    assert (abort["kind"], abort["reason"]) == ("TimedOut", "NotReady")
    assert all(word in abort["message"] for word in words), abort
    assert "\n" not in abort["message"]
    await world.until(lambda: any(words[-1] in message for message in warnings(world)))
    assert uids(world.pods()) == uids(old)


async def test_a_pod_that_the_kubelet_rejects_is_made_again_ever_more_slowly(world):
    made = {}

    def note(change):
        if change.obj["kind"] == "Pod" and change.obj["metadata"]["namespace"] == world.namespace:
            made.setdefault(change.obj["metadata"]["uid"], change.seen_at)

    world.mirror.listeners.append(note)
    await world.apply(model(pods.rejected()))
    await world.until(lambda: len(made) >= 5)

    *_, fourth, fifth = sorted(made.values())[:5]
    assert fifth - fourth > 30
    await world.until(lambda: "SysctlForbidden" in stuck(world, "NotReady"))


async def test_a_revision_that_crashes_after_it_completed_is_rolled_back(world):
    script = (
        "echo v2 > /tmp/ready; serve; trap 'exit 0' TERM; "
        "until [ -e /state/broken ]; do sleep 1; done; exit 3"
    )
    fragile = pods.probed(script, volumeMounts=[{"name": "state", "mountPath": "/state"}])
    fragile["volumes"] = [{"name": "state", "emptyDir": {}}]
    await serve(world, model(pods.healthy("v1")))
    (new,) = await serve(world, model(fragile, probation="1h"))
    assert status(world)["rollout"]["phase"] == "Probation"

    await world.run_in(new, "touch", "/state/broken")
    abort = await rolled_back(world)

    assert (abort["kind"], abort["reason"]) == ("Crashed", "CrashLooping")
    assert name(new) in abort["message"] and "exit code 3" in abort["message"]
    (restored,) = await world.until(lambda: all(map(is_ready, world.pods())) and world.pods())
    assert await world.run_in(restored, "cat", "/tmp/ready") == "v1\n"
