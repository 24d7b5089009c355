"""`tritonclient` and `kserve` with their defaults, at a model's pod and through the router.

A client that calls the router by its address must also name the service, which DNS does in a
cluster. That is the only setting that these tests give.
"""

import joblib
import numpy as np
import pytest

from tests.harness.clients import with_clients
from tests.harness.serving import framework, serve
from tests.harness.serving_models import INSTANCES, train


def triton(places, rows):
    import queue

    import numpy as np
    from tritonclient import grpc, http
    from tritonclient.utils import InferenceServerException

    def tensors(api, array):
        tensor = api.InferInput("input-0", list(array.shape), "FP32")
        return [tensor.set_data_from_numpy(array)]

    def use(api, client, **options):
        inputs, proba = tensors(api, np.float32(rows)), [api.InferRequestedOutput("predict_proba")]
        as_json = {"as_json": True} if api is grpc else {}
        metadata = client.get_model_metadata("iris", **as_json, **options)
        try:
            client.infer("iris", tensors(api, np.float32([[1, 2]])), **options)
        except InferenceServerException as error:
            refusal = error.message()
        probabilities = client.infer("iris", inputs, outputs=proba, **options)
        return {
            "healthy": [
                client.is_server_live(**options),
                client.is_server_ready(**options),
                client.is_model_ready("iris", **options),
            ],
            "server": client.get_server_metadata(**as_json, **options)["name"],
            "inputs": [[int(n) for n in each["shape"]] for each in metadata["inputs"]],
            "predict": client.infer("iris", inputs, **options).as_numpy("output-0").tolist(),
            "proba": probabilities.as_numpy("predict_proba").tolist(),
            "refusal": refusal,
        }

    def stream(client):
        replies = queue.SimpleQueue()
        client.start_stream(lambda result, error: replies.put(result or error))
        for each in (rows[:1], [[1, 2]], rows[1:]):
            client.async_stream_infer("iris", tensors(grpc, np.float32(each)))
        first, refusal, rest = (replies.get(timeout=60) for _ in range(3))
        client.stop_stream()
        assert isinstance(refusal, InferenceServerException)
        return [*first.as_numpy("output-0").tolist(), *rest.as_numpy("output-0").tolist()]

    seen = []
    for http_address, grpc_address, host in places:
        headers = {"headers": {"Host": host}} if host else {}
        seen.append(use(http, http.InferenceServerClient(http_address), **headers))
        authority = {"channel_args": [("grpc.default_authority", host)]} if host else {}
        with grpc.InferenceServerClient(grpc_address, **authority) as client:
            seen.append(use(grpc, client))
            assert stream(client) == seen[-1]["predict"]
    return seen


async def kserve(places, rows):
    from copy import deepcopy

    import numpy as np
    from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest
    from kserve import RESTConfig as Config

    def requests():
        raw = InferInput("input-0", [3, 4], "FP32")
        raw.set_data_from_numpy(np.float32(rows))
        listed = InferInput("input-0", [3, 4], "FP32", data=np.ravel(rows).tolist())
        return [InferRequest("iris", [each]) for each in (raw, listed)]

    healthy, predictions = [], []
    for http_address, grpc_address, host in places:
        url, options = f"http://{http_address}", {"headers": {"Host": host}} if host else {}
        v1, v2 = InferenceRESTClient(), InferenceRESTClient(Config(protocol="v2"))
        for client in (v1, v2):
            healthy.append(await client.is_server_live(url, **options))
            healthy.append(await client.is_model_ready(url, "iris", **options))
        healthy.append(await v2.is_server_ready(url, **options))
        reply = await v1.infer(url, {"instances": rows}, "iris", **options)
        predictions.append(reply["predictions"])
        # It adds one request's own headers to the dict that it is given.
        replies = [await v2.infer(url, each, "iris", **deepcopy(options)) for each in requests()]

        authority = {"channel_args": [("grpc.default_authority", host)]} if host else {}
        async with InferenceGRPCClient(grpc_address, **authority) as client:
            healthy += [await client.is_server_live(), await client.is_server_ready()]
            healthy.append(await client.is_model_ready("iris"))
            replies += [await client.infer(each) for each in requests()]
        predictions += [each.outputs[0].as_numpy().tolist() for each in replies]
    return healthy, predictions


async def serve_iris(world, tmp_path):
    model = train("sklearn", tmp_path)
    return model, await serve(world, framework("sklearn", model.uri), name="iris")


@pytest.mark.heavy
async def test_both_get_the_models_own_answers_over_http_and_grpc(world, tmp_path):
    model, service = await serve_iris(world, tmp_path)
    pod = service.pods()[0]["status"]["podIP"]
    places = [
        (f"{pod}:8080", f"{pod}:8081", None),
        (world.router.address, world.router.grpc_address, service.host()),
    ]
    proba = joblib.load(tmp_path / "model.joblib").predict_proba(INSTANCES)

    seen = await with_clients(triton, places, INSTANCES)
    assert len(seen) == 4
    for each in seen:
        assert np.array(each.pop("proba")) == pytest.approx(proba, abs=1e-5)
        assert "takes shape [rows, 4]" in each.pop("refusal")
        assert each == {
            "healthy": [True] * 3,
            "server": "tidegate",
            "inputs": [[-1, 4]],
            "predict": model.predictions,
        }

    healthy, predictions = await with_clients(kserve, places, INSTANCES)
    assert (healthy, predictions) == ([True] * 16, [model.predictions] * 10)


async def test_a_body_that_only_claims_to_be_gzip_fails_no_other_request(world, tmp_path):
    model, service = await serve_iris(world, tmp_path)
    path, good = "/v1/models/iris:predict", model.v1_request()
    url, headers = world.router.url + path, {"Host": service.host(), "Content-Encoding": "gzip"}

    async def lie(size):
        async with world.http.post(url, data=b" " * size, headers=headers) as response:
            return response.status

    for size in [40] * 20 + [60_000] * 10:
        assert await lie(size) == 400
        assert await service.call(path, json=good) == (200, {"predictions": model.predictions})
    async with service.load(path, json=good, identify=lambda *_: "", clients=4, pause=0):
        for size in [40, 60_000, 1 << 20] * 10:
            assert await lie(size) in (400, 502)  # the pod may close while a large one is sent
