"""Other people's manifests, read from beside the repository, and our example."""

import json
from pathlib import Path

import pytest
import yaml
from obstore.store import S3Store

from tests.cli.support import EXAMPLES, Cli
from tests.harness.serving_models import train
from tests.inferenceservice.support import Inference, isvc, model
from tests.modelserver.test_download_buckets import KEYS, s3  # noqa: F401 - a fixture

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "inferenceservice"


def storage_config(**entries):
    data = {key: json.dumps(entry) for key, entry in entries.items()}
    metadata = {"name": "storage-config"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not in ../shared")
async def test_every_sample_yields_the_right_pods(world):
    await world.start(nodes=0)  # with a node, the pods would try to download from the internet
    for path in SAMPLES.iterdir():
        text = path.read_text().replace("{username}", "someone")
        await Cli(world)("plan", "--offline", "-f", "-", stdin=text)
        await world.apply(text)
    docling, missing = Inference(world, "docling"), "the Secret storage-config does not exist"
    await world.until(lambda: missing in docling.condition("Ready")["message"])
    await world.create(storage_config(**{"aws-connection-models": {"type": "s3"}}))

    async def pod_of(name, component="predictor"):
        [pod] = await world.until(lambda: Inference(world, name).pods(component))
        [server] = pod["spec"]["containers"]
        assert server["name"] == "kserve-container"
        downloads = [each["args"][0] for each in pod["spec"].get("initContainers", ())]
        return pod["spec"], server, downloads

    _, server, _ = await pod_of("flowers-sample-gpu")
    assert server["image"] == "tensorflow/serving:1.13.0-gpu"
    assert "--model_name=flowers-sample-gpu" in server["args"]
    assert (
        world.get("kfservice", "flowers-sample-gpu-predictor")["status"]["accepted"].get(
            "target", 1
        )
        == 1
    )
    assert (await pod_of("my-model"))[2] == ["gs://kfserving-examples/models/tensorflow/flowers-2"]
    spec, _, downloads = await pod_of("torchserve-custom-pv")
    assert downloads == ["file:///mnt/pvc"] and "model-pv-claim" in json.dumps(spec["volumes"])
    _, server, _ = await pod_of("torch-transformer", "transformer")
    assert f"torch-transformer-predictor.{world.namespace}" in server["args"]
    spec, server, downloads = await pod_of("docling")
    assert downloads == ["storage-config://aws-connection-models/dummy/"]
    assert server["image"].endswith("docling-server:cuda-0.0.7")
    assert server["resources"]["limits"] == {"cpu": "6", "memory": "24Gi", "nvidia.com/gpu": "1"}
    assert server["volumeMounts"][0]["mountPath"] == "/dev/shm"
    assert spec["tolerations"][0]["value"] == "Tesla-T4-SHARED"


async def test_the_example_serves_and_so_does_a_model_from_storage_config(world, s3, tmp_path):  # noqa: F811
    first = train("sklearn", await world.claim("models") / "iris" / "v1")
    second = train("sklearn", tmp_path, seed=1)
    entry = {"access_key_id": "trainer", "secret_access_key": KEYS["AWS_SECRET_ACCESS_KEY"]}
    store = S3Store(
        "private",
        endpoint=f"http://{s3}",
        region="us-east-1",
        client_options={"allow_http": True},
        **entry,
    )
    store.put("second/model.joblib", second.folder / "model.joblib")
    entry |= {"type": "s3", "endpoint_url": f"http://{s3}", "bucket": "private"}
    await world.create(storage_config(minio=entry))
    await world.start(routers=1)
    service, text = Inference(world), (EXAMPLES / "inferenceservice-canary.yaml").read_text()
    docs = (Path(__file__).parents[2] / "docs" / "inferenceservice.md").read_text()
    assert yaml.safe_load(docs.split("```yaml")[1].split("```")[0]) == yaml.safe_load(text)
    stored = isvc(model("sklearn", storage={"key": "minio", "path": "second"}))
    for manifest, trained in ((text, first), (stored, second)):
        await world.apply(manifest)
        await service.settled()
        reply = await service.call("/v1/models/iris:predict", json=trained.v1_request())
        assert reply == (200, {"predictions": trained.predictions})
