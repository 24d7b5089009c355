"""The shipped examples, which are also the manifests in the docs."""

import json
import re
from pathlib import Path

import pytest
import yaml
from obstore.store import S3Store

from tests.harness.objects import images, uids
from tests.harness.serving import Served, answers
from tests.harness.serving_models import train
from tests.modelserver.test_download_buckets import KEYS, s3  # noqa: F401 - a fixture

ROOT = Path(__file__).parents[2]


def example(name):
    return (ROOT / "manifests" / "examples" / f"kfservice-{name}.yaml").read_text()


@pytest.mark.parametrize("page", ["serving.md", "rollouts.md", "service-updates.md"])
def test_every_manifest_in_the_docs_is_a_shipped_example(page):
    shipped = [example(name) for name in ("sklearn", "canary", "custom", "gang", "s3")]
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        assert any(block in text for text in shipped), block


async def test_a_scikit_learn_model_is_canaried_and_promoted(world):
    claim = await world.claim("models")
    old, new = (train("sklearn", claim / "iris" / f"v{seed}", seed=seed) for seed in (1, 2))
    await world.start(routers=1)
    service = Served(world, "iris")
    await world.apply(example("sklearn"))
    await service.settled()

    def identify(_, body):
        return {str(old.predictions): "old", str(new.predictions): "new"}[
            str(json.loads(body)["predictions"])
        ]

    request = {"json": old.v1_request(), "identify": identify, "clients": 1}
    async with service.load("/v1/models/iris:predict", **request) as load:
        first = uids(service.pods())
        await world.apply(example("canary"))
        await service.settled()
        assert await answers(load, 100) == {"old": 80, "new": 20}

        warm = uids(service.pods()) - first
        await world.apply(example("sklearn").replace("iris/v1", "iris/v2"))
        await service.settled()
        assert (await answers(load, 10), uids(service.pods())) == ({"new": 10}, warm)


async def test_a_custom_container_is_reached_on_its_port(world):
    await world.start(routers=1)
    service = Served(world, "ranker")
    await world.apply(example("custom"))
    await service.settled()
    assert (await service.call())[1]["image"] == "example.com/ranker:v1"


async def test_a_gang_is_handed_over_with_room_for_one_more(world):
    await world.start(nodes=6, gpus=8, routers=1)
    service = Served(world, "llm")
    await world.apply(example("gang"))
    await service.settled()
    async with service.load(), service.extremes() as seen:
        await world.apply(example("gang").replace("engine:v1", "engine:v2"))
        await service.settled()
    assert (seen.fewest_ready, seen.most_pods) == (4, 6)
    assert images(service.pods()) == {"example.com/engine:v2"}


async def test_s3_credentials_come_from_the_accounts_secret(world, s3, tmp_path):  # noqa: F811
    model = train("xgboost", tmp_path)
    config = {"access_key_id": KEYS["AWS_ACCESS_KEY_ID"]}
    config |= {"secret_access_key": KEYS["AWS_SECRET_ACCESS_KEY"]}
    store = S3Store(
        "private", endpoint=f"http://{s3}", client_options={"allow_http": True}, **config
    )
    store.put("churn/model.bst", (tmp_path / "model.bst").read_bytes())
    secret, account, manifest = yaml.safe_load_all(example("s3"))
    secret["stringData"] = KEYS
    secret["metadata"]["annotations"] |= {
        "serving.kubeflow.org/s3-endpoint": s3,
        "serving.kubeflow.org/s3-usehttps": "0",
    }
    await world.start(routers=1)
    service = Served(world, "churn")

    await world.apply(manifest)
    assert "ServiceAccount" in await service.until("ResourcesProvisioned", "False")
    await world.apply(account)
    await world.until(lambda: "Secret model-store" in service.condition("Ready")["message"])
    await world.apply(secret)
    await service.settled()

    _, reply = await service.call("/v1/models/churn:predict", json=model.v1_request())
    assert reply["predictions"][0] == pytest.approx(model.predictions[0])
    [pod] = service.pods()
    assert KEYS["AWS_SECRET_ACCESS_KEY"] not in json.dumps([pod, service.object])
    assert "AWS" not in json.dumps(pod["spec"]["containers"])
