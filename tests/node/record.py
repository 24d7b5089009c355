"""Saves what a real kubelet reports about plain pods, in tests/node/recorded/.

    python -m tests.node.record [CASE ...]

Each file has the pod's `spec`, its distinct `statuses` in order, and its `events`.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.harness.mirror import version_of
from tests.harness.objects import is_ready, name
from tests.node import machine, pods
from tests.node.cluster import real_cluster
from tests.node.world import open_world

FOLDER = Path(__file__).with_name("recorded")
# They differ from run to run, or repeat the spec.
_NOISE = {
    *("containerID", "imageID", "hostIPs", "podIPs", "lastProbeTime", "observedGeneration"),
    *("allocatedResources", "resources", "user", "volumeMounts"),
}
# The kubelet reports only what it finds when it looks, and a busy one misses short states.
_AT_ONCE = 3


@dataclass(frozen=True)
class Case:
    spec: dict
    is_over: Callable[[dict, list[dict]], bool]  # given the pod and its Events


def _container(pod):
    return pod["status"]["containerStatuses"][0]


def _waits(reason, restarts=0):
    def is_over(pod, events):
        container = _container(pod)
        waiting = container["state"]["waiting"]
        return container["restartCount"] >= restarts and waiting["reason"] == reason

    return is_over


def _ready(pod, events):
    return is_ready(pod)


def _ended(pod, events):
    return pod["status"]["phase"] in ("Failed", "Succeeded")


def _mount_failed(pod, events):
    return _container(pod) and any(each["reason"] == "FailedMount" for each in events)


CASES = {
    "crash-without-probe": Case(pods.running("sleep 3; exit 1"), _waits("CrashLoopBackOff", 2)),
    "eviction": Case(pods.fills_its_disk(then="exec sleep 86400"), _ended),
    "eviction-with-a-clean-exit": Case(pods.fills_its_disk(), _ended),
    "late-readiness": Case(
        pods.probed(f"serve; sleep 8; touch /tmp/ready; {pods.STAY_UP}"), _ready
    ),
    "oom-kill": Case(pods.out_of_memory(), _waits("CrashLoopBackOff", 1)),
    "admission-rejection": Case(pods.rejected(), _ended),
    "log-tail": Case(
        pods.logs_then_crashes(terminationMessagePolicy="FallbackToLogsOnError"),
        _waits("CrashLoopBackOff", 1),
    ),
    "pull-error": Case(pods.cannot_be_pulled(), _waits("ImagePullBackOff")),
    "missing-secret": Case(pods.lacks_a_secret(), _mount_failed),
    "init-container": Case(
        pods.running(pods.STAY_UP) | {"initContainers": [pods.container("sleep 4", name="fetch")]},
        _ready,
    ),
}


async def record(world, title, case):
    seen = []

    def note(change):
        if change.obj["kind"] == "Pod" and name(change.obj) == title:
            status = _trimmed(change.obj["status"])
            if status not in seen[-1:]:
                seen.append(status)

    def events():
        about = (each for each in world.list("event") if each["involvedObject"]["name"] == title)
        return sorted(about, key=version_of)

    world.mirror.listeners.append(note)
    metadata = {"name": title}
    await world.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": case.spec})
    await world.until(lambda: case.is_over(world.get("pod", title), events()))
    node = world.get("node", machine.NAME)["status"]["nodeInfo"]
    fields = ("type", "reason", "message", "count", "source", "firstTimestamp", "lastTimestamp")
    recording = {
        "kubelet": node["kubeletVersion"],
        "runtime": node["containerRuntimeVersion"],
        "spec": case.spec,
        "statuses": seen,
        "events": [{key: each[key] for key in fields if each.get(key)} for each in events()],
    }
    text = json.dumps(recording, indent=1).replace(world.namespace, "default")
    (FOLDER / f"{title}.json").write_text(text + "\n")
    print(f"{title}: {len(seen)} statuses", flush=True)
    await world.delete("pod", title)


def _trimmed(value):
    if isinstance(value, dict):
        return {key: _trimmed(each) for key, each in value.items() if key not in _NOISE}
    return list(map(_trimmed, value)) if isinstance(value, list) else value


async def record_all(plane, cases):
    turns = asyncio.Semaphore(_AT_ONCE)

    async def take_turn(title, case):
        async with turns:
            await record(world, title, case)

    async with open_world(plane) as world:
        await asyncio.gather(*(take_turn(*each) for each in cases.items()))


def main(titles):
    if unknown := set(titles) - CASES.keys():
        sys.exit(f"no case {', '.join(sorted(unknown))}; there are {', '.join(CASES)}")
    with real_cluster(tidegate=False) as plane:
        asyncio.run(record_all(plane, {title: CASES[title] for title in titles or CASES}))


if __name__ == "__main__":
    main(sys.argv[1:])
