import asyncio
import json
from datetime import datetime

import aiohttp
import pytest

from controller.local.behaviours import Behaviour, behaviour_of
from tests.harness.objects import condition, is_ready, is_terminating, is_true, ready_pods
from tests.harness.world import open_world
from tests.local.pods import container_status, pod, ready_pod, url

INFINITE = float("inf")
HTTP = {"ports": [{"containerPort": 8080}]}


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("model:v1", Behaviour()),
        ("crash/crash", Behaviour()),
        ("localhost:5000/crash", Behaviour()),
        ("model:crashproof", Behaviour()),
        ("model:v2-crash", Behaviour(crashes=INFINITE)),
        ("model:crash-once@sha256:00", Behaviour(crashes=1)),
        ("model:v2-crash-after-2s", Behaviour(crashes=INFINITE, crash_after=2)),
        ("model:never-ready", Behaviour(ready_after=INFINITE)),
        ("model:ready-after-1.5s-stop-after-200ms", Behaviour(ready_after=1.5, stop_after=0.2)),
        ("model:v1.pull-error", Behaviour(pull_error=True)),
    ],
)
def test_whole_words_of_the_tag_choose_the_behaviour(image, expected):
    assert behaviour_of({"image": image}) == expected


def test_a_variable_chooses_the_behaviour_too():
    env = [{"name": "TIDEGATE_SIMULATE", "value": "crash-once ready-after-2s"}]
    assert behaviour_of({"image": "model", "env": env}) == Behaviour(crashes=1, ready_after=2)


async def test_a_pod_that_is_ready_at_once_costs_one_status_write(world):
    await world.nodes.add()
    changes = []
    world.mirror.listeners.append(changes.append)
    inits = [{"name": "init", "image": "tools:v1"}]
    running = await ready_pod(world, pod(container=HTTP, initContainers=inits))
    await world.holds(lambda: world.get("pod", "p") == running, 0.3)

    assert sum("podIP" in change.obj.get("status", {}) for change in changes) == 1
    assert running["status"]["phase"] == "Running"
    assert {
        each["type"]: each["status"] for each in running["status"]["conditions"]
    } == dict.fromkeys(
        ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"],
        "True",
    )
    assert running["status"]["initContainerStatuses"][0]["state"]["terminated"]["exitCode"] == 0


async def test_a_simulated_image_never_runs_its_command(world, tmp_path):
    await world.nodes.add()
    await ready_pod(world, pod(container={"command": ["touch", str(tmp_path / "ran")]}))
    assert not (tmp_path / "ran").exists()


async def test_failing_images_look_as_they_do_under_a_kubelet(world):
    await world.nodes.add()
    for tag in ("crash", "crash-once", "pull-error", "config-error", "never-ready"):
        await world.create(pod(tag, f"model:{tag}"))

    def status(name):
        return container_status(world.get("pod", name))

    await world.until(
        lambda: status("pull-error")["state"]["waiting"]["reason"] == "ImagePullBackOff"
    )
    assert world.get("pod", "pull-error")["status"]["phase"] == "Pending"
    await world.until(lambda: status("crash")["restartCount"] >= 2)
    assert status("crash")["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    assert status("crash")["lastState"]["terminated"]["exitCode"] == 1
    assert status("config-error")["state"]["waiting"]["reason"] == "CreateContainerConfigError"
    assert (status("never-ready")["started"], status("never-ready")["ready"]) == (True, False)
    assert condition(world.get("pod", "never-ready"), "Ready")["reason"] == "ContainersNotReady"
    assert ready_pods(world.pods()) == [world.get("pod", "crash-once")]
    assert status("crash-once")["restartCount"] == 1
    assert status("crash-once")["lastState"]["terminated"]["exitCode"] == 1


async def test_a_container_that_crashes_late_is_ready_between_crashes(world):
    def status(name):
        return container_status(world.get("pod", name))

    await world.nodes.add()
    first = {name: await ready_pod(world, pod(name)) for name in ("forced", "once")}
    await world.create(pod("tagged", "model:crash-after-2s"))
    world.nodes.override("forced", "crash-after-2s")
    world.nodes.override("once", "crash-once")

    async def crash_loops(name):
        await world.until(lambda: status(name)["state"]["waiting"]["reason"] == "CrashLoopBackOff")
        again = await world.until(
            lambda: status(name)["restartCount"] >= 2 and status(name)["ready"] and status(name)
        )
        last = again["lastState"]["terminated"]
        began, ended = (datetime.fromisoformat(last[key]) for key in ("startedAt", "finishedAt"))
        assert last["exitCode"] == 1
        assert (ended - began).total_seconds() >= 2
        assert datetime.fromisoformat(again["state"]["running"]["startedAt"]) > ended

    await asyncio.gather(crash_loops("tagged"), crash_loops("forced"))
    assert (status("once")["restartCount"], status("once")["ready"]) == (1, True)
    assert status("once")["containerID"] != container_status(first["once"])["containerID"]


async def test_a_pod_that_may_not_restart_fails(world):
    await world.nodes.add()
    await world.create(pod(image="model:crash", restartPolicy="Never"))
    await world.until(lambda: world.get("pod", "p")["status"]["phase"] == "Failed")
    await world.delete("pod", "p")
    await world.until(lambda: not world.get("pod", "p"))


async def test_a_slow_starter_opens_its_port_before_it_is_ready(world):
    await world.nodes.add()
    hold = world.nodes.hold("p")
    await world.create(pod(container=HTTP))
    address = await world.until(lambda: url(world.get("pod", "p")))
    async with world.http.get(address) as response:
        assert response.status == 503

    hold.release()
    await world.until(lambda: is_ready(world.get("pod", "p")))
    assert "reason" not in condition(world.get("pod", "p"), "Ready")
    async with world.http.post(f"{address}/predict?status=201", data="input") as response:
        reply = await response.json()
    assert response.status == 201
    assert (reply["pod"], reply["image"], reply["body"]) == ("p", "model:v1", "input")


async def test_delays_in_the_tag_are_kept(world):
    await world.nodes.add()
    clock = asyncio.get_running_loop().time
    began = clock()
    await ready_pod(world, pod(image="model:ready-after-500ms-stop-after-700ms"))
    assert clock() - began >= 0.5
    began = clock()
    await world.delete("pod", "p")
    await world.until(lambda: not world.get("pod", "p"))
    assert clock() - began >= 0.7


async def test_pods_share_a_port_and_stream(world):
    await world.nodes.add()
    pods = [await ready_pod(world, pod(name, container=HTTP)) for name in "ab"]
    for name, each in zip("ab", pods, strict=True):
        async with world.http.get(f"{url(each)}/?stream=3&interval=0") as response:
            lines = (await response.text()).split("\n\n")[:-1]
        events = [json.loads(line.removeprefix("data: ")) for line in lines]
        assert [(event["pod"], event["event"]) for event in events] == [(name, n) for n in range(3)]
    async with world.http.ws_connect(url(pods[0])) as socket:
        await socket.send_str("hello")
        assert await socket.receive_str() == "hello"


async def test_deleting_a_pod_cuts_its_requests(world):
    await world.nodes.add()
    address = url(await ready_pod(world, pod(container=HTTP)))
    async with world.http.get(f"{address}/?stream=600") as response:
        await world.delete("pod", "p")
        with pytest.raises(aiohttp.ClientError):
            await response.read()
    with pytest.raises(aiohttp.ClientConnectorError):
        await world.http.get(address)


async def test_the_startup_waiter_holds_a_pod_until_its_annotation(world):
    await world.nodes.add()
    await world.create(pod(initContainers=[{"name": "tidegate-wait", "image": "tidegate:0.1.0"}]))
    waiting = await world.until(lambda: container_status(world.get("pod", "p")))
    assert waiting["state"] == {"waiting": {"reason": "PodInitializing"}}
    assert not is_true(world.get("pod", "p"), "Initialized")
    await world.annotate("pod", "p", {"tidegate.io/may-start": "true"})
    await world.until(lambda: is_ready(world.get("pod", "p")))


async def test_sidecars_and_readiness_gates_count_toward_ready(world):
    await world.nodes.add()
    sidecar = {"name": "mesh", "image": "mesh:v1", "restartPolicy": "Always"}
    await world.create(pod(initContainers=[sidecar], readinessGates=[{"conditionType": "a/b"}]))
    await world.until(lambda: is_true(world.get("pod", "p"), "ContainersReady"))
    assert not is_ready(world.get("pod", "p"))
    opened = {"status": {"conditions": [{"type": "a/b", "status": "True"}]}}
    await world.patch("pod", "p", opened, type="strategic", subresource="status")
    await world.until(lambda: is_ready(world.get("pod", "p")))


async def test_overrides_change_a_running_pod(world):
    await world.nodes.add()
    await world.create(pod(image="model:never-ready"))
    world.nodes.override(lambda pod: True, "ready")
    await world.until(lambda: is_ready(world.get("pod", "p")))

    crash = world.nodes.override(world.get("pod", "p"), "crash")
    await world.until(lambda: container_status(world.get("pod", "p"))["state"]["waiting"])
    crash.release()
    await world.until(lambda: is_ready(world.get("pod", "p")))
    assert container_status(world.get("pod", "p"))["restartCount"] >= 2

    stuck = world.nodes.override("p", "stuck")
    await world.delete("pod", "p")
    await world.holds(lambda: is_terminating(world.get("pod", "p")), 0.3)
    stuck.release()
    await world.until(lambda: not world.get("pod", "p"))


async def test_a_hold_can_be_released_pod_by_pod(world):
    await world.nodes.add()
    hold = world.nodes.hold(lambda pod: True)
    world.nodes.override(lambda pod: pod["metadata"]["labels"]["absent"], "crash")
    for name in "ab":
        await world.create(pod(name))
    hold.release("b")
    await world.until(lambda: is_ready(world.get("pod", "b")) and url(world.get("pod", "a")))
    assert not is_ready(world.get("pod", "a"))


async def test_the_scheduler_honours_gpus_labels_taints_and_cordons(world):
    taint = {"key": "reserved", "effect": "NoSchedule"}
    await world.nodes.add(gpus=8, labels={"pool": "a"}, taints=[taint])
    await world.nodes.add(gpus=8, labels={"pool": "b"})
    await world.nodes.add(gpus=4, labels={"pool": "a"})
    [fitting] = await world.nodes.add(gpus=8, labels={"pool": "a"})
    await world.nodes.cordon(fitting)
    await asyncio.sleep(0.2)  # the scheduler's watch of nodes is independent of its watch of pods
    gpus = {"resources": {"limits": {"nvidia.com/gpu": 8}}}
    await world.create(pod(container=gpus, nodeSelector={"pool": "a"}))
    await world.until(lambda: condition(world.get("pod", "p"), "PodScheduled")["status"] == "False")

    await world.nodes.uncordon(fitting)
    await world.until(lambda: is_ready(world.get("pod", "p")))
    assert world.get("pod", "p")["spec"]["nodeName"] == fitting


async def test_a_lost_node_strands_its_pods_until_it_recovers(world):
    [node] = await world.nodes.add()
    first = await ready_pod(world, pod("a", container=HTTP))
    await ready_pod(world, pod("b"))

    await world.nodes.lose(node)
    await world.until(lambda: not ready_pods(world.pods()))
    with pytest.raises(aiohttp.ClientConnectorError):
        await world.http.get(url(first))
    await world.delete("pod", "b")
    await world.holds(lambda: is_terminating(world.get("pod", "b")), 0.3)

    await world.nodes.recover(node)
    await world.until(lambda: is_ready(world.get("pod", "a")) and not world.get("pod", "b"))
    async with world.http.get(url(world.get("pod", "a"))) as response:
        assert response.status == 200


async def test_kubectl_can_drain_a_node(world):
    [node] = await world.nodes.add()
    await ready_pod(world, pod())
    await world.kubectl("drain", node, "--force", "--timeout=30s")
    await world.until(lambda: not world.get("pod", "p"))


async def test_the_pod_network_can_be_chosen(control_plane):
    async with open_world(control_plane, pod_network="127.8.9.0/24") as world:
        await world.nodes.add()
        assert (await ready_pod(world, pod()))["status"]["podIP"] == "127.8.9.1"


@pytest.mark.parametrize("with_kubectl", [False, True])
async def test_a_removed_node_takes_its_pods_along(world, with_kubectl):
    [node] = await world.nodes.add()
    await ready_pod(world, pod())
    await (world.kubectl("delete", "node", node) if with_kubectl else world.nodes.remove(node))
    await world.until(lambda: not world.get("pod", "p") and not world.nodes.names)


async def test_nodes_and_watches_outlast_a_restart_of_the_api_server(world):
    await world.nodes.add()
    await ready_pod(world, pod())
    world.control_plane.kill("kube-apiserver")
    world.nodes.hold("p")
    await asyncio.to_thread(world.control_plane.revive, "kube-apiserver")
    await world.until(lambda: not is_ready(world.get("pod", "p")))
    await ready_pod(world, pod("later"))
