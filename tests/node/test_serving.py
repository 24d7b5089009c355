"""A scikit-learn model in the shipped images, behind the router, kube-proxy and cluster DNS."""

import base64
import json

from tests.harness.objects import is_ready, name
from tests.harness.serving import Served, framework
from tests.harness.serving_load import SteadyLoad
from tests.harness.serving_models import train
from tests.node import machine, pods
from tests.node.world import PATIENCE

PREDICT = "/v1/models/iris:predict"
# The node has one CPU, and the controller and the router ask for most of it.
RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}}


def document(kind, title, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": title}, **fields}


async def store(world, models):
    """Copies the models to the claim `models`. Returns the pod that did, which stays up."""
    volume = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    size, folder = {"storage": "1Gi"}, {"path": f"/srv/{world.namespace}"}
    files = {
        version: base64.b64encode((model.folder / "model.joblib").read_bytes()).decode()
        for version, model in models.items()
    }
    copy = "cd /files; for v in *; do mkdir /models/$v; cp $v /models/$v/model.joblib; done"
    volumes = [
        {"name": "files", "configMap": {"name": "files"}},
        {"name": "models", "persistentVolumeClaim": {"claimName": "models"}},
    ]
    mounts = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
    copier = pods.probed(f"{copy}; touch /tmp/ready; serve; {pods.STAY_UP}", volumeMounts=mounts)
    on_node = volume | {"capacity": size, "hostPath": folder}
    claim = volume | {"resources": {"requests": size}, "volumeName": world.namespace}
    await world.create(document("PersistentVolume", world.namespace, spec=on_node))
    await world.create(document("PersistentVolumeClaim", "models", spec=claim))
    await world.create(document("ConfigMap", "files", binaryData=files))
    pod = await world.create(document("Pod", "client", spec=copier | {"volumes": volumes}))
    await world.until(lambda: is_ready(world.get("pod", name(pod))))
    return pod


def predictions(headers, body):
    return json.loads(body)["predictions"]


async def test_a_rollout_under_load_fails_no_request_and_pods_call_it_by_name(world, tmp_path):
    old, new = (train("sklearn", tmp_path / str(seed), seed=seed) for seed in (0, 1))
    client = await store(world, {"v1": old, "v2": new})
    service = Served(world, "iris")
    await service.apply(framework("scikitlearn", "pvc://models/v1", resources=RESOURCES))
    await service.settled(PATIENCE)

    post = f"--post-data={json.dumps(old.v1_request())}"
    url = f"http://iris.{world.namespace}{PREDICT}"
    reply = await world.run_in(client, "wget", "-qO-", post, url)
    assert json.loads(reply)["predictions"] == old.predictions

    url = f"http://127.0.0.1:{machine.ROUTER_PORT}{PREDICT}"
    options = {"json": old.v1_request(), "identify": predictions, "pause": 1, "timeout": PATIENCE}
    async with SteadyLoad(url, service.host(), **options) as load:
        await load.more(5, PATIENCE)
        await service.apply(framework("scikitlearn", "pvc://models/v2", resources=RESOURCES))
        await service.settled(PATIENCE)
        await load.more(10, PATIENCE)

    print(f"{len(load.answered)} requests were answered, the slowest in {load.slowest:.1f} s")
    assert not load.failures
    assert load.answered[:5] == [old.predictions] * 5
    assert load.answered[-5:] == [new.predictions] * 5 != load.answered[:5]
