"""Real models, downloaded and served by real processes behind a KFService."""

import json

import pytest

from controller.modelserver import grpc_messages
from tests.harness.grpc_client import GrpcClient
from tests.harness.objects import uids
from tests.harness.serving import framework, serve
from tests.harness.serving_models import FRAMEWORKS, train

PREDICT = "/v1/models/model:predict"


@pytest.mark.parametrize("kind", FRAMEWORKS)
async def test_predictions_equal_the_frameworks_own_and_bad_input_harms_nothing(
    world, tmp_path, kind
):
    model = train(kind, tmp_path / "model")
    service = await serve(world, framework(kind, model.uri))
    options = {"json": model.v1_request(), "identify": lambda _, body: json.loads(body)}
    async with service.load(PREDICT, **options) as load:
        status, reply = await service.call("/v2/models/model/infer", json=model.v2_request())
        assert status == 200
        assert reply["outputs"][0]["data"] == pytest.approx(model.flat_predictions, abs=1e-6)
        if kind != "tensorflow":  # the stand-in for TensorFlow Serving has no gRPC
            values = await over_grpc(service, model)
            assert values == pytest.approx(model.flat_predictions, abs=1e-6)
        for bad in (b'{"instances": [[1, 2', b'{"instances": [[1.0, 2.0]]}'):
            status, reply = await service.call(PREDICT, data=bad)
            assert (status, bool(reply["error"])) == (400, True)
        assert (await service.call(PREDICT, data=oversized()))[0] == 413
        await load.more(10)
    for reply in load.answered:
        for got, expected in zip(reply["predictions"], model.predictions, strict=True):
            assert got == pytest.approx(expected, abs=1e-6)
    [pod] = service.pods()
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0


async def over_grpc(service, model):
    [tensor] = model.v2_request()["inputs"]
    tensor["contents"] = {"fp64_contents": tensor.pop("data")}
    request = grpc_messages.InferRequest(model_name="model", inputs=[tensor]).SerializeToString()
    with GrpcClient(service.world.router.grpc_address, service.host()) as caller:
        call = await caller.call(request, f"/{grpc_messages.SERVICE}/ModelInfer")
    reply = grpc_messages.InferResponse.FromString(call.result())
    [(_, values)] = reply.outputs[0].contents.ListFields()
    return list(values)


async def oversized():
    for _ in range(17):
        yield b" " * 2**20


async def test_a_missing_or_corrupt_model_is_named_while_the_old_one_serves(world, tmp_path):
    model = train("sklearn", tmp_path / "good")
    corrupt = tmp_path / "corrupt"
    corrupt.mkdir()
    (corrupt / "model.joblib").write_bytes(b"not a pickle")
    service = await serve(world, framework("scikitlearn", model.uri))
    pods = uids(service.pods())
    async with service.load(PREDICT, json=model.v1_request(), identify=lambda *_: ""):
        await service.apply(framework("scikitlearn", (tmp_path / "absent").as_uri()))
        assert "absent does not exist" in await service.until("ContainersHealthy", "False")
        await service.apply(framework("scikitlearn", corrupt.as_uri()))
        assert "model.joblib" in await service.until("ContainersHealthy", "False")
        await service.apply(framework("sklearn", model.uri))  # the other name is the same content
        await service.settled()
    assert uids(service.pods()) == pods
