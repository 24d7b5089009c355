"""Builds PodCliqueSets for tests, and drives them."""

import copy

from tests.harness.objects import condition, images, is_ready, is_true, label, ready_pods

GPU = "nvidia.com/gpu"
SURGE_ONE = {"maxSurge": 1, "maxUnavailable": 0}


def clique(name, image="model:v1", *, replicas=1, gpus=0, update=None, pod=None, **spec):
    container = {"name": "main", "image": image}
    if gpus:
        container["resources"] = {"limits": {GPU: gpus}}
    pod_spec = {"containers": [container], **(pod or {})}
    built = {
        "name": name,
        "spec": {"roleName": name, "replicas": replicas, "podSpec": pod_spec, **spec},
    }
    return built | ({"rollingUpdate": dict(update)} if update else {})


def group(name, members, *, replicas=1, update=None, **fields):
    built = {"name": name, "cliqueNames": members, "replicas": replicas, **fields}
    return built | ({"rollingUpdate": dict(update)} if update else {})


def pcs(name, cliques, groups=(), *, replicas=1, strategy=None, **template):
    spec = {"replicas": replicas, "template": {"cliques": list(cliques), **template}}
    if groups:
        spec["template"]["podCliqueScalingGroups"] = list(groups)
    if strategy:
        spec["updateStrategy"] = {"type": strategy}
    return {
        "apiVersion": "grove.io/v1alpha1",
        "kind": "PodCliqueSet",
        "metadata": {"name": name},
        "spec": spec,
    }


def with_image(manifest, image):
    changed = copy.deepcopy(manifest)
    for each in changed["spec"]["template"]["cliques"]:
        for container in each["spec"]["podSpec"]["containers"]:
            container["image"] = image
    return changed


def standalone(image="model:v1", *, name="llm", replicas=3, update=SURGE_ONE, **counts):
    """Component `main`, whose unit is one pod that fills an 8-GPU node."""
    return pcs(name, [clique("main", image, replicas=replicas, gpus=8, update=update, **counts)])


def grouped(image="model:v1", *, name="llm", replicas=3, update=SURGE_ONE, **counts):
    """Component `main`, whose unit is a leader and a worker that fill an 8-GPU node together."""
    cliques = [clique("leader", image, gpus=4), clique("worker", image, gpus=4)]
    return pcs(
        name,
        cliques,
        [group("main", ["leader", "worker"], replicas=replicas, update=update, **counts)],
    )


def status(world, name="llm"):
    return world.get("pcs", name).get("status", {})


def pods_of(world, name="llm", **more):
    return world.pods({"app.kubernetes.io/part-of": name}, **more)


def surge_pods(world, name="llm"):
    return [pod for pod in pods_of(world, name) if label(pod, "tidegate.io/surge")]


def unit_indices(world, name="llm"):
    group_key, pod_key = (
        "grove.io/podcliquescalinggroup-replica-index",
        "grove.io/podclique-pod-index",
    )
    return sorted(
        {int(label(pod, group_key) or label(pod, pod_key)) for pod in pods_of(world, name)}
    )


def stuck(world, reason, name="llm"):
    """The message of the unit that is stuck for that reason, if there is one."""
    found = (each for each in status(world, name).get("stuck", []) if each["reason"] == reason)
    return next(found, {}).get("message", "")


def stalled(world, name="llm"):
    """The Stalled condition, if it is about the current generation."""
    obj = world.get("pcs", name)
    current = obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
    return condition(obj, "Stalled") if current and is_true(obj, "Stalled") else {}


def serves_only(world, image, name="llm"):
    pods = pods_of(world, name)
    return images(pods) == {image} and len(ready_pods(pods)) == len(pods)


async def until_ready(world, name="llm", timeout=60):
    await world.until(lambda: is_ready(world.get("pcs", name)), timeout=timeout)
    await world.until(lambda: all(map(is_ready, pods_of(world, name))))


async def roll_out(world, manifest, timeout=60):
    await world.apply(manifest)
    await until_ready(world, manifest["metadata"]["name"], timeout)
    return pods_of(world, manifest["metadata"]["name"])


def bound(pods):
    return [pod for pod in pods if pod["spec"].get("nodeName")]


def gates(pod):
    return [gate["name"] for gate in pod["spec"].get("schedulingGates", [])]


def running(image):
    """A predicate on pods, for `world.nodes.hold`."""
    return lambda pod: images([pod]) == {image}


async def lift_gate(world, pod, gate):
    body = {"spec": {"schedulingGates": [{"name": gate, "$patch": "delete"}]}}
    await world.patch("pod", pod["metadata"]["name"], body, type="strategic")
