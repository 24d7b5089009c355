"""Holds the simulated kubelet to what a real one reported, in tests/node/recorded/.

A kubelet reports what it finds when it looks, so it may skip a state. It may not invent one.
"""

import asyncio
import json
from itertools import groupby
from pathlib import Path

import msgspec

from controller.api.core.pod import decode_pod
from tests.harness.objects import condition, name

RECORDED = Path(__file__).parents[1] / "node" / "recorded"
# For each recording: the tag that imitates its containers, and states that must not be skipped.
CASES = {
    "admission-rejection": ("v1", []),
    "crash-without-probe": ("crash-after-1s", [("running", 0, True), ("running", 2, True)]),
    "eviction": ("never-ready-evicted", []),
    "eviction-with-a-clean-exit": ("never-ready-evicted-graceful", []),
    "init-container": ("ready-after-1s", [("waiting", 0, False)]),
    "late-readiness": ("v1", [("running", 0, False)]),
    "log-tail": ("fatal", []),
    "missing-secret": ("v1", []),
    "oom-kill": ("oom", []),
    "pull-error": ("pull-error", []),
}


def outline(status):
    """All that the controller decides on, less times and free text."""

    def state(each):
        return [(kind, said.get("reason"), said.get("exitCode")) for kind, said in each.items()]

    containers = [
        (state(each["state"]), state(each["lastState"]), milestone(each), each["started"])
        for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    ]
    conditions = [
        condition({"status": status}, kind).get("status")
        for kind in ("Ready", "Initialized", "PodReadyToStartContainers")
    ]
    return status["phase"], status.get("reason"), "podIP" in status, conditions, containers


def milestone(container):
    return *container["state"], container["restartCount"], container["ready"]


def last_words(status):
    pod = decode_pod(msgspec.json.encode({"metadata": {}, "status": status}))
    return pod.last_crash and pod.last_crash.message.rpartition(" | ")[2]


def imitation(title, spec, tag):
    """Only the first container to run has the tag."""
    spec = json.loads(json.dumps(spec))
    (spec.get("initContainers") or spec["containers"])[0]["image"] = f"model:{tag}"
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": title}, "spec": spec}


async def replay(world, title, tag, milestones):
    recording = json.loads((RECORDED / f"{title}.json").read_text())
    real, seen = [outline(each) for each in recording["statuses"]], []

    def note(change):
        is_over = seen and outline(seen[-1]) == real[-1]
        if change.obj["kind"] == "Pod" and name(change.obj) == title and not is_over:
            seen.append(change.obj["status"])

    def warnings():
        about = (each for each in world.list("event") if each["involvedObject"]["name"] == title)
        return {(each["reason"], each["message"]) for each in about if each["type"] == "Warning"}

    world.mirror.listeners.append(note)
    await world.create(imitation(title, recording["spec"], tag))
    await world.until(lambda: outline(seen[-1]) == real[-1])

    remaining = iter(real)
    for state, _ in groupby(map(outline, seen)):
        assert state in remaining, f"{title}: the real kubelet did not report this here"
    passed = [milestone(main) for each in seen for main in each.get("containerStatuses", ())]
    assert [each for each in milestones if each not in passed] == []
    assert seen[-1].get("message") == recording["statuses"][-1].get("message")
    if title == "log-tail":
        assert last_words(seen[-1]) == last_words(recording["statuses"][-1])
    read_by_the_controller = {
        (each["reason"], each["message"])
        for each in recording["events"]
        if each["reason"] in ("Evicted", "FailedMount") and "kube-api-access" not in each["message"]
    }
    await world.until(lambda: read_by_the_controller <= warnings())


async def test_the_simulated_kubelet_reports_what_the_real_one_did(world):
    assert {path.stem for path in RECORDED.glob("*.json")} == CASES.keys()
    await world.nodes.add()
    await world.watch("event")
    await asyncio.gather(*(replay(world, title, *case) for title, case in CASES.items()))
