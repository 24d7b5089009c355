"""KServe's own Python SDK, with real models."""

import pytest

from tests.harness.clients import with_clients
from tests.harness.serving_models import INSTANCES, train


async def deploy_and_canary(kubeconfig, namespace, router, uris, instances):
    import kserve
    from kubernetes.client import V1ObjectMeta

    client = kserve.KServeClient(config_file=kubeconfig)
    rest = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v1"))

    def manifest(uri, **fields):
        model = kserve.V1beta1ModelSpec(
            model_format=kserve.V1beta1ModelFormat(name="sklearn"), storage_uri=uri
        )
        return kserve.V1beta1InferenceService(
            api_version=kserve.constants.KSERVE_V1BETA1,
            kind=kserve.constants.KSERVE_KIND_INFERENCESERVICE,
            metadata=V1ObjectMeta(name="iris", namespace=namespace),
            spec=kserve.V1beta1InferenceServiceSpec(
                predictor=kserve.V1beta1PredictorSpec(model=model, **fields)
            ),
        )

    async def predictions(applied):
        generation = applied["metadata"]["generation"]
        client.wait_isvc_ready(
            "iris",
            namespace,
            timeout_seconds=90,
            polling_interval=0.2,
            expected_generation=generation,
        )
        client.wait_isvc_ready("iris", namespace, watch=True, expected_generation=generation)
        host = client.get("iris", namespace)["status"]["url"].removeprefix("http://")
        request = {
            "data": {"instances": instances},
            "model_name": "iris",
            "headers": {"Host": host},
        }
        return [(await rest.infer(router, **request))["predictions"] for _ in range(20)]

    seen = [await predictions(client.create(manifest(uris[0])))]
    for percent in (25, 100):
        patch = manifest(uris[1], canary_traffic_percent=percent)
        seen.append(await predictions(client.patch("iris", patch)))
    client.delete("iris", namespace)
    return seen


@pytest.mark.heavy
async def test_it_creates_one_waits_patches_in_a_canary_and_calls_it(world, tmp_path):
    old, new = (train("sklearn", tmp_path / str(seed), seed=seed) for seed in (1, 2))
    await world.start(routers=1)
    where = str(world.control_plane.kubeconfig), world.namespace, world.router.url
    seen = await with_clients(deploy_and_canary, *where, [old.uri, new.uri], INSTANCES)
    counts = [(each.count(old.predictions), each.count(new.predictions)) for each in seen]
    assert counts == [(20, 0), (15, 5), (0, 20)]
    await world.until(lambda: not world.pods())
