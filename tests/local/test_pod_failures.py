"""The ways in which a node fails a pod."""

import pytest

from controller.local.pod_status import Exit, termination_message
from tests.harness.objects import condition, is_ready
from tests.local.pods import container_status, pod, ready_pod

FALLBACK = {"terminationMessagePolicy": "FallbackToLogsOnError"}


def warnings(world, name):
    return [
        (each["reason"], each["message"])
        for each in world.list("event")
        if each["involvedObject"]["name"] == name and each.get("reportingComponent") == "kubelet"
    ]


@pytest.mark.parametrize(
    ("policy", "exit", "expected"),
    [
        ("File", Exit(1, log="why\n"), ""),
        ("File", Exit(0, "a" + "b" * 4096), "b" * 4096),
        ("FallbackToLogsOnError", Exit(0, log="why\n"), ""),
        ("FallbackToLogsOnError", Exit(1, "written", "why\n"), "written"),
        ("FallbackToLogsOnError", Exit(1, log="a\n" + "b\n" * 80), "b\n" * 80),
        ("FallbackToLogsOnError", Exit(1, log="a" + "é" * 1024), "é" * 1024),
    ],
    ids=range(6),
)
def test_a_termination_message_has_the_kubelets_limits(policy, exit, expected):
    assert termination_message({"terminationMessagePolicy": policy}, exit) == expected


async def test_containers_are_killed_for_memory_and_leave_their_logs_tail(world):
    def last(name):
        return container_status(world.get("pod", name))["lastState"]["terminated"]

    await world.nodes.add()
    await world.create(pod("tagged", "model:oom"))
    await world.create(pod("told", "model:fatal", FALLBACK))
    await world.create(pod("silent", "model:fatal"))
    world.nodes.override(await ready_pod(world, pod("forced")), "oom")
    await world.until(lambda: all(map(last, ("tagged", "told", "silent", "forced"))))

    for name in ("tagged", "forced"):
        assert (last(name)["reason"], last(name)["exitCode"]) == ("OOMKilled", 137)
    *chatter, cause = last("told")["message"].splitlines()
    assert (len(chatter), cause) == (40, "FATAL: CUDA out of memory")
    assert "message" not in last("silent")


async def test_evicted_and_rejected_pods_fail_for_good(world):
    broken, sound = await world.nodes.add(2)
    await world.watch("event")
    before = await ready_pod(world, pod("before", nodeName=broken))
    world.nodes.override(lambda pod: pod["spec"]["nodeName"] == broken, "rejected")
    world.nodes.override("forced", "evicted")
    on_sound = {"nodeSelector": {"kubernetes.io/hostname": sound}}
    for name, sysctl in (("safe", "net.ipv4.tcp_syncookies"), ("unsafe", "net.core.somaxconn")):
        context = {"sysctls": [{"name": sysctl, "value": "1"}]}
        await world.create(pod(name, securityContext=context, **on_sound))
    for name in ("evicted", "rejected", "forced"):
        await world.create(pod(name, f"model:{name}", **on_sound))
    await world.create(pod("after", nodeName=broken))
    reasons = {
        "evicted": "Evicted",
        "forced": "Evicted",
        "rejected": "UnexpectedAdmissionError",
        "after": "UnexpectedAdmissionError",
        "unsafe": "SysctlForbidden",
    }

    def failed():
        statuses = {each["metadata"]["name"]: each["status"] for each in world.pods()}
        return {
            name: each["reason"] for name, each in statuses.items() if each["phase"] == "Failed"
        }

    await world.until(lambda: failed() == reasons and is_ready(world.get("pod", "safe")))
    assert world.get("pod", "before") == before
    for name, reason in reasons.items():
        status = world.get("pod", name)["status"]
        assert ("conditions" in status) == (reason == "Evicted")
        assert warnings(world, name) == [
            (reason, status["message"].removeprefix("Pod was rejected: "))
        ]
    evicted = world.get("pod", "evicted")
    assert container_status(evicted)["state"]["terminated"]["exitCode"] == 137
    assert condition(evicted, "Ready")["reason"] == "PodFailed"

    await world.nodes.lose(sound)
    await world.until(lambda: not is_ready(world.get("pod", "safe")))
    await world.nodes.recover(sound)
    await world.until(lambda: is_ready(world.get("pod", "safe")))
    assert failed() == reasons
    for name in reasons:
        await world.delete("pod", name)
    await world.until(lambda: not failed())


async def test_a_pod_waits_for_its_volumes_and_then_for_its_first_probe(world):
    await world.nodes.add()
    await world.watch("event")
    changes = []
    world.mirror.listeners.append(changes.append)
    item = {"key": "a", "path": "a"}
    volumes = [
        {"name": "spare", "secret": {"secretName": "absent", "optional": True}},
        {"name": "keys", "secret": {"secretName": "keys"}},
        {"name": "all", "projected": {"sources": [{"configMap": {"name": "c", "items": [item]}}]}},
    ]
    container = {
        "volumeMounts": [{"name": v["name"], "mountPath": f"/{v['name']}"} for v in volumes],
        "readinessProbe": {"exec": {"command": ["true"]}},
    }
    unused = {"name": "unused", "secret": {"secretName": "absent"}}
    await world.create(pod(container=container, volumes=[unused, *volumes]))

    async def warned(volume, cause):
        message = f'MountVolume.SetUp failed for volume "{volume}" : {cause}'
        await world.until(lambda: ("FailedMount", message) in warnings(world, "p"))

    await warned("keys", 'secret "keys" not found')
    waiting = world.get("pod", "p")
    assert container_status(waiting)["state"] == {"waiting": {"reason": "ContainerCreating"}}
    assert "podIP" not in waiting["status"]
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}
    await world.apply(config)
    await world.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}})
    await warned("all", "configmap references non-existent config key: a")
    await world.apply({**config, "data": {"a": "1"}})
    await world.until(lambda: is_ready(world.get("pod", "p")))

    running = [each.obj for each in changes if "podIP" in each.obj.get("status", {})]
    assert [container_status(each)["ready"] for each in running] == [False, True]
