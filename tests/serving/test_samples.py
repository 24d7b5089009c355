"""KFServing's own sample manifests, read from beside the repository."""

import json
from pathlib import Path

import pytest
import yaml

from controller.api import labels
from tests.harness.objects import is_true, label
from tests.harness.serving import Served, answers
from tests.harness.serving_models import train

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "kfservice"
TENSORFLOW = "tensorflow/serving:2.20.0"
IMAGES = {
    "autoscale_gpu": "tensorflow/serving:1.13.0-gpu",
    "custom": "seldonio/mock_classifier:1.0",
    "pytorch": "tidegate-pytorch:0.1.0",
    "sklearn": "tidegate-sklearn:0.1.0",
    "tensorflow-gpu": "tensorflow/serving:1.11.0-gpu",
    "tensorrt": "nvcr.io/nvidia/tritonserver:23.05-py3",
    "xgboost": "tidegate-xgboost:0.1.0",
    "xgboost-gpu": "tidegate-xgboost:0.1.0",
}

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not in ../shared")


def model_uris(manifest):
    slots = (manifest["spec"].get(slot, {}) for slot in ("default", "canary"))
    return [part["modelUri"] for slot in slots for part in slot.values() if "modelUri" in part]


async def test_every_sample_yields_the_right_pods(world):
    await world.start(nodes=0)  # with a node, the pods would try to download from the internet
    await world.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "sa"}})
    samples = {path.stem: yaml.safe_load(path.read_text()) for path in SAMPLES.glob("*.yaml")}
    assert len(samples) >= 15
    specs = {}
    for stem, manifest in samples.items():
        manifest["metadata"]["name"] = stem.replace("_", "-") + "-model"  # several share a name
        await world.apply(manifest)
    for stem, manifest in samples.items():
        service, uris = Served(world, manifest["metadata"]["name"]), model_uris(manifest)
        await world.until(lambda s=service, uris=uris: len(s.pods()) == max(1, len(uris)))
        assert not is_true(service.object, "Stalled")
        pods = [pod["spec"] for pod in service.pods()]
        downloads = [init["args"] for pod in pods for init in pod.get("initContainers", ())]
        assert sorted(downloads) == [[uri, "/mnt/models"] for uri in sorted(uris)]
        specs[stem] = spec = pods[0]
        [server] = spec["containers"]
        gpus = {"nvidia.com/gpu": "1"} if "gpu" in stem else {}
        amounts = {"cpu": "1", "memory": "2Gi"} | gpus
        assert server["image"] == IMAGES.get(stem, TENSORFLOW), stem
        assert server["resources"] == {"requests": amounts, "limits": amounts}
        assert (server["ports"][0]["containerPort"], spec["enableServiceLinks"]) == (8080, False)
        assert server["readinessProbe"]

    assert "--model_name=tensorflow-model" in specs["tensorflow"]["containers"][0]["args"]
    assert specs["pytorch"]["containers"][0]["args"][-2:] == ["--model-class-name", "Net"]
    selector = {"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"}
    assert specs["tensorflow-gpu"]["nodeSelector"] == selector
    assert specs["tensorflow_s3"]["serviceAccountName"] == "sa"
    [pod] = world.pods({labels.KFSERVICE: "custom-model"})
    assert label(pod, "controller-tools.k8s.io") == "1.0"
    assert Served(world, "autoscale-custom-model").status["accepted"]["target"] == 10


async def test_the_custom_sample_serves_as_it_is(world):
    await world.start(routers=1)
    await world.apply(SAMPLES / "custom.yaml")
    service = Served(world, "service-custom-sample")
    await service.settled()
    async with service.load() as load:
        await load.more(10)


@pytest.mark.parametrize("kind", ["sklearn", "xgboost"])
async def test_an_iris_sample_answers_its_own_input_from_a_local_model(world, tmp_path, kind):
    manifest = yaml.safe_load((SAMPLES / f"{kind}.yaml").read_text())
    manifest["spec"]["default"][kind]["modelUri"] = train(kind, tmp_path).uri
    await world.start(routers=1)
    await world.apply(manifest)
    service = Served(world, manifest["metadata"]["name"])
    await service.settled()
    request = json.loads((SAMPLES / f"{kind}-iris-input.json").read_text())

    def rows(_, body):
        return len(json.loads(body)["predictions"])

    path = f"/v1/models/{service.name}:predict"
    async with service.load(path, json=request, identify=rows) as load:
        assert await answers(load, 10) == {len(request["instances"]): 10}
