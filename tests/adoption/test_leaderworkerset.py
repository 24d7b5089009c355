"""Taking over what LeaderWorkerSet's own operator made."""

import json
from functools import partial

import pytest

from tests.adoption.left_behind import (
    ADOPT,
    LWS,
    MANAGED_BY,
    find,
    install,
    left_by_leader_worker_set,
    made,
    needs_recordings,
    recorded,
)
from tests.adoption.support import DnsWatch, events, is_refused
from tests.faults.lanes import open_lanes, share_out
from tests.harness.objects import is_ready, is_true, label, uids
from tests.leaderworkerset.support import enable, groups_of, leader_worker_set, pod_template


def written_out():
    """Its pods have a `managed-by` of their user's."""
    pods = pod_template(labels={MANAGED_BY: "Helm"})
    return left_by_leader_worker_set(leader_worker_set(name="llm", replicas=2, workerTemplate=pods))


def with_a_claim(objects):
    """One that its StatefulSet owns, as under `whenDeleted: Delete`."""
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    owner = find(objects, "StatefulSet", "llm")
    return [*objects, made("v1", "PersistentVolumeClaim", "data-llm-0", owner, {}, spec=spec)]


def their_revisions(revisions):
    return [each for each in revisions if label(each, LWS + "name")]


@pytest.mark.parametrize(
    "source", [written_out, pytest.param(lambda: recorded("lws"), marks=needs_recordings)]
)
async def test_it_is_adopted_with_no_restart_and_then_lives_as_our_own(world, source):
    await enable(world)
    await world.nodes.add(6, gpus=8)
    pods = await install(world, with_a_claim(source()))
    service, stateful_sets = world.get("service", "llm"), await world.read_all("statefulset")
    await world.controller.start()
    await world.until(lambda: is_refused(world.get("lws", "llm"), "ManagedByAnotherOperator"))
    await world.quiet()
    assert (world.pods(), world.list("service"), world.list("pclq")) == (pods, [service], [])
    assert await world.read_all("statefulset") == stateful_sets
    await world.until(lambda: world.get("lws", "llm")["status"]["readyReplicas"] == 2)
    assert is_true(world.get("lws", "llm"), "Available")
    assert "Serving   Yes" in (await world.tidegate("status", "lws/llm")).stdout
    manifest = json.dumps(leader_worker_set(name="llm", replicas=2))
    assert "until it is adopted" in (await world.tidegate("plan", "-f-", stdin=manifest)).stdout

    dns = DnsWatch(world)
    command = await world.tidegate("adopt", "lws/llm")
    assert (command.returncode, command.stdout.splitlines()) == (
        0,
        [
            f"lws/llm in {world.namespace} can be adopted, with 4 pods.",
            f"lws/llm in {world.namespace} is adopted.",
        ],
    )
    await world.until(lambda: is_ready(world.get("lws", "llm")))
    await world.quiet()
    assert uids(world.pods() + world.list("service")) == uids([*pods, service])
    assert not dns.gaps()
    assert world.get("lws", "llm")["status"]["updatedReplicas"] == 2
    assert not await world.read_all("statefulset")
    assert not their_revisions(world.list("controllerrevision"))
    assert "deletionTimestamp" not in (await world.read("pvc", "data-llm-0"))["metadata"]
    assert events(world, "Adopted") == ["took over 4 running pods"]

    # Its restart policy makes the whole group again.
    await world.delete("pod", "llm-1-1")
    await world.until(lambda: uids(world.pods()) & uids(pods) == uids(pods[:2]))
    await world.until(lambda: len(groups_of(world, "llm")) == 2)

    path = "/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image"
    await world.patch("lws", "llm", [{"op": "add", "path": path, "value": "m:v2"}], type="json")
    await world.until(lambda: groups_of(world, "llm") == {0: "m:v2", 1: "m:v2"}, timeout=60)

    # The garbage collector may take 30 s to hear of the new kind, so its set is deleted by hand.
    await world.delete("lws", "llm")
    await world.delete("pcs", "llm")
    await world.until(lambda: not (world.list("pod") or world.list("service")))


async def test_a_crash_in_any_step_restarts_no_pod(world, tmp_path):
    async def crash_after(count, lane):
        pods = await install(world, written_out(), lane.namespace)
        await lane.start()
        await lane.until(lambda: is_refused(lane.get("lws", "llm"), "ManagedByAnotherOperator"))
        lane.proxy.cut_after(count, ignore=("events", "leaderworkersets"))
        asked = {"metadata": {"annotations": ADOPT}}
        await world.patch("lws", "llm", asked, namespace=lane.namespace)
        await lane.until(lane.proxy.severed.is_set)
        await lane.kill()
        await lane.start()
        await lane.until(lambda: is_ready(lane.get("lws", "llm")))
        await lane.quiet()
        assert uids(lane.list("pod")) == uids(pods)
        assert not await world.read_all("statefulset", namespace=lane.namespace)
        assert not their_revisions(lane.list("controllerrevision"))
        await world.delete("lws", "llm", namespace=lane.namespace)

    await enable(world)
    await world.nodes.add(6, gpus=8)
    # Amid the PodCliques, the pods and the StatefulSets, and after the last of those.
    async with open_lanes(world, tmp_path, 2) as lanes:
        await share_out(lanes, ((f"write {k}", partial(crash_after, k)) for k in (5, 9, 13, 15)))
