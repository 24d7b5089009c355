"""LeaderWorkerSet manifests, and a world that serves the kind."""

import msgspec

from controller.api.lws.leaderworkerset import LEADER_WORKER_SET
from controller.local.control_plane import manifests_folder
from tests.harness.objects import images, is_ready, label, name, ready_pods

PREFIX = "leaderworkerset.sigs.k8s.io/"
FOLDER = manifests_folder() / "leaderworkerset"
CRD = "leaderworkersets.leaderworkerset.x-k8s.io"


def pod_template(image="model:v1", gpus=4, labels=None, **container):
    resources = {"limits": {"nvidia.com/gpu": gpus}}
    main = {"name": "main", "image": image, "resources": resources} | container
    return {"metadata": {"labels": labels or {}}, "spec": {"containers": [main]}}


def leader_worker_set(
    image="model:v1", *, name="chat", replicas=1, size=2, gpus=4, update=None, spec=None, **template
):
    group = {"size": size, "workerTemplate": pod_template(image, gpus)} | template
    strategy = {"rolloutStrategy": {"rollingUpdateConfiguration": update}} if update else {}
    return {
        "apiVersion": "leaderworkerset.x-k8s.io/v1",
        "kind": "LeaderWorkerSet",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "leaderWorkerTemplate": group, **strategy, **(spec or {})},
    }


def decoded(manifest):
    metadata = {"namespace": "ml", "uid": "u"} | manifest["metadata"]
    return LEADER_WORKER_SET.decode(msgspec.json.encode(manifest | {"metadata": metadata}))


async def enable(world):
    """The rights first, as the harness takes a request that RBAC refuses for a fault."""
    await world.apply(FOLDER / "rbac.yaml")
    await world.apply(FOLDER / f"{CRD}.yaml")
    await world.kubectl("wait", f"crd/{CRD}", "--for=condition=Established")
    await world.watch("lws")


def pods_of(world, owner="chat"):
    return {name(pod): pod for pod in world.pods({PREFIX + "name": owner})}


def groups_of(world, owner="chat"):
    """Each group's image, by index, for those whose pods are all ready."""
    found = {}
    for pod in pods_of(world, owner).values():
        found.setdefault(int(label(pod, PREFIX + "group-index")), []).append(pod)
    return {
        index: images(pods).pop()
        for index, pods in found.items()
        if str(len(ready_pods(pods))) == pods[0]["metadata"]["annotations"][PREFIX + "size"]
    }


async def roll_out(world, manifest, timeout=60):
    owner = name(await world.apply(manifest))
    await world.until(lambda: is_ready(world.get("lws", owner)), timeout)
    return pods_of(world, owner)
