"""V2 over gRPC. test_stock_clients.py checks the messages against other people's definitions."""

import pickle
import signal
import socket
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from grpc import StatusCode

from controller.local.addresses import free_port
from controller.modelserver import grpc_messages as messages
from controller.modelserver import grpc_tensors
from controller.modelserver.model import BadInput, Model
from controller.modelserver.tensors import DTYPES
from tests.harness.grpc_client import GrpcClient, ended
from tests.modelserver.gated import Gated
from tests.modelserver.running import serve_command, serving, until

INFER, READY, LIVE = (
    f"/{messages.SERVICE}/{x}" for x in ("ModelInfer", "ModelReady", "ServerLive")
)


class Identity(Model):
    def predict(self, inputs):
        return inputs


def request(*, raw=(), model="iris", **tensor):
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 1]} | tensor
    return messages.InferRequest(model_name=model, inputs=[tensor], raw_input_contents=raw)


def of(value, **options):
    return request(contents={"fp32_contents": [value]}, **options).SerializeToString()


@pytest.mark.parametrize(
    ("datatype", "field", "values"),
    [
        ("BOOL", "bool_contents", [True, False]),
        ("INT8", "int_contents", [-128, 127]),
        ("INT64", "int64_contents", [-(2**63), 2**63 - 1]),
        ("UINT16", "uint_contents", [0, 65535]),
        ("UINT64", "uint64_contents", [1, 2**64 - 1]),
        ("FP32", "fp32_contents", [0.5, float("inf")]),
        ("FP64", "fp64_contents", [0.1, 1e300]),
        ("BYTES", "bytes_contents", ["é".encode(), b"\xff\x00"]),
    ],
)
def test_a_tensor_comes_back_in_the_form_that_it_was_sent(datatype, field, values):
    typed = request(datatype=datatype, shape=[2, 1], contents={field: values})
    assert list(grpc_tensors.infer(Identity(), typed).outputs) == list(typed.inputs)
    if datatype == "BYTES":
        data = b"".join(len(each).to_bytes(4, "little") + each for each in values)
    else:
        data = np.array(values, DTYPES[datatype]).tobytes()
    reply = grpc_tensors.infer(Identity(), request(datatype=datatype, shape=[2], raw=[data]))
    assert list(reply.raw_output_contents) == [data]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (messages.InferRequest(), "inputs: is empty"),
        (request(), "contents.fp32_contents has 0 values"),
        (request(datatype="FP8"), "inputs[0].datatype"),
        (request(datatype="FP16"), "only be given in raw_input_contents"),
        (request(shape=[-1, -1], raw=[bytes(4)]), "inputs[0].shape"),
        (request(shape=[1] * 99, raw=[bytes(4)]), "inputs[0].shape"),
        (request(shape=[2**62, 2**62], raw=[bytes(4)]), "but it has 4 bytes"),
        (request(raw=[bytes(4)] * 2), "2 entries for 1 inputs"),
        (request(raw=[bytes(4)], contents={"fp32_contents": [1]}), "can't be given with raw"),
        (request(datatype="INT8", contents={"int_contents": [128]}), "INT8 can't represent"),
    ],
)
def test_a_bad_tensor_is_refused_by_its_field(bad, words):
    with pytest.raises(BadInput) as refusal:
        grpc_tensors.infer(Identity(), bad)
    assert words in str(refusal.value)


async def test_its_life_from_loading_to_a_sigterm_during_a_prediction(tmp_path):
    folder, port = tmp_path / "model", free_port()
    folder.mkdir()
    (folder / "model.pkl").write_bytes(pickle.dumps(Gated(tmp_path)))
    env = {"PYTHONPATH": str(Path(__file__).parents[2]), "TIDEGATE_GRPC_PORT": str(port)}

    async def flag(method, message=b""):
        return messages.Flag.FromString((await caller.call(message, method)).result()).value

    async def refusal(message, **options):
        call = await caller.call(message, INFER, **options)
        return call.code(), call.details()

    with (
        serving("sklearn", folder, "--max-body-mib=1", env=env, wait_for="/") as server,
        GrpcClient(f"127.0.0.1:{port}") as caller,
    ):
        iris = messages.Model(name="iris").SerializeToString()
        until((tmp_path / "at-load").exists)
        assert (await flag(LIVE), await flag(READY, iris)) == (True, False)
        assert await refusal(of(4)) == (StatusCode.UNAVAILABLE, "model 'iris' is still loading")
        (tmp_path / "load").touch()
        (tmp_path / "predict").touch()
        server.wait_for("/v1/models/iris")
        assert await flag(READY, iris)

        assert (await refusal(b"\xff"))[0] is StatusCode.INVALID_ARGUMENT
        assert (await refusal(of(4, model="😀" * 9999)))[0] is StatusCode.NOT_FOUND
        bomb = request(raw=[bytes(2 << 20)]).SerializeToString()
        code, _ = await refusal(bomb, compression=grpc.Compression.Gzip)
        assert code is StatusCode.RESOURCE_EXHAUSTED
        code, text = await refusal(of(0))
        assert code is StatusCode.INTERNAL and "ZeroDivisionError" in text

        for gate in ("predict", "at-predict"):
            (tmp_path / gate).unlink()
        predicting = caller.begin(of(4), INFER)
        until((tmp_path / "at-predict").exists)
        assert await flag(LIVE)
        server.process.send(signal.SIGTERM)
        until(lambda: server.status("/") is None)
        (tmp_path / "predict").touch()
        reply = messages.InferResponse.FromString((await ended(predicting)).result())
        assert list(reply.outputs[0].contents.fp64_contents) == [0.25]
        assert await server.process.wait() == 0


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        command = serve_command("sklearn", tmp_path, "--port=0", f"--grpc-port={port}")
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    last = done.stderr.splitlines()[-1]
    assert (done.returncode, last) == (1, f"tidegate: cannot listen on 127.0.0.1:{port} for gRPC")
