import gzip
import json
import struct
from contextlib import closing

import pytest

from tests.harness.serving_models import INSTANCES, train
from tests.modelserver.running import V1, V2, serving


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train("xgboost", tmp_path_factory.mktemp("protocols") / "model")


@pytest.fixture(scope="module")
def server(model):
    with serving("xgboost", model.folder, "--max-body-mib", "1") as server:
        yield server


def tensor(**changes):
    return {"name": "x", "shape": [1, 4], "datatype": "FP32", "data": [1, 2, 3, 4]} | changes


def test_health_and_metadata(server):
    ready = (200, {"name": "iris", "ready": True})
    for path in ("/v1/models/iris", "/models/iris", "/v2/models/iris/versions/1/ready"):
        assert server.get(path) == ready
    assert server.get("/v1/models") == (200, {"models": ["iris"]})
    assert server.get("/v2")[1]["name"] == "tidegate"
    _, metadata = server.get("/v2/models/iris")
    assert metadata["inputs"] == [{"name": "input-0", "datatype": "FP32", "shape": [-1, 4]}]


def test_what_is_not_served_is_named(server):
    assert "this server has 'iris'" in server.refusal("/v1/models/rose:predict", {}, 404)
    assert "only version 1" in server.refusal("/v2/models/iris/versions/2/infer", {}, 404)
    assert "POST /v1/models/iris:explain" in server.refusal("/v1/models/iris:explain", {}, 404)
    assert server.get(V1) == (405, {"error": f"Method Not Allowed: GET {V1}"})


def test_v1_takes_columns(model, server):
    assert server.post(V1, {"inputs": INSTANCES}) == {"outputs": model.predictions}


def test_v2_takes_nested_data_and_echoes_the_id(model, server):
    request = {"id": "42", "inputs": [tensor(shape=[3.0, 4], data=INSTANCES)]}
    reply = server.post(V2, request | {"outputs": [{"name": "output-0"}], "parameters": {}})
    assert (reply["id"], reply["model_name"]) == ("42", "iris")
    assert reply["outputs"][0]["data"] == model.flat_predictions


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_saved_on_windows_is_read(model, server, encoding):
    body = json.dumps(model.v1_request(), indent=2).replace("\n", "\r\n").encode(encoding)
    assert server.post(V1, body) == {"predictions": model.predictions}


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (V1, b"", "not valid JSON"),
        (V1, b'{"instances": [[1, 2,', "line 1 column 22"),
        (V1, b'{"instances": ["\xff"]}', "not valid JSON"),
        (V1, b"[" * 100_000, "nested too deeply"),
        (V1, b'{"instances": ' + b"[" * 100 + b"1" + b"]" * 100 + b"}", "instances: "),
        (V1, b'{"instances": [[1, 2, 3, Infinity]]}', "infinite"),
        (V1, b'{"instances": [{"\\ud800": 1, "b": 2}]}', "without feature names"),
        (V1, [[1, 2, 3, 4]], '"instances"'),
        (V1, {"instances": []}, "instances: must be a list with at least one item"),
        (V1, {"instances": [[]]}, "instances: is empty"),
        (V1, {"instances": [1, 2, 3, 4]}, "takes shape [rows, 4], got [4]"),
        (V1, {"instances": [[1, 2, 3, 4], [1]]}, "instances: rows differ"),
        (V1, {"instances": [{"a": 1}, {"b": 1}]}, "instances[1]: must have the same keys"),
        (V1, {"instances": [[{"a": 1}]]}, "instances: holds an object"),
        (V1, {"instances": [{"b64": "?"}]}, "not valid base64"),
        (V1, {"instances": INSTANCES, "signature_name": "other"}, "signature_name"),
        (V2, {"instances": INSTANCES}, "`inputs`"),
        (V2, {"inputs": [tensor(shape=[-1, 4])]}, "inputs[0].shape[0]"),
        (V2, {"inputs": [tensor(shape=[10**12, 4])]}, "but data has shape [4]"),
        (V2, {"inputs": [tensor(data=[[1], [2], [3], [4]])]}, "but data has shape [4, 1]"),
        (V2, {"inputs": [tensor(datatype="float")]}, "inputs[0].datatype"),
        (V2, {"inputs": [tensor(datatype="INT32", data=[1, 2, 3, 4.5])]}, "INT32 can't represent"),
        (V2, {"inputs": [tensor(datatype="UINT8", data=[1, 2, 3, 256])]}, "UINT8 can't represent"),
        (V2, {"inputs": [tensor(data=[1, 2, 3, 1e300])]}, "FP32 can't represent"),
        (V2, {"inputs": [tensor(datatype="BYTES")]}, "BYTES needs text"),
        (V2, {"inputs": [tensor()], "id": "\ud800"}, "half of a surrogate pair"),
        (V2, {"inputs": [tensor()], "\ud800": 1}, "half of a surrogate pair"),
        (V2, {"inputs": [tensor(), tensor()]}, "inputs[1].name"),
        (V2, {"inputs": [tensor()], "outputs": [{"name": "y"}]}, "outputs[0].name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_gets_400_with_the_cause(server, path, body, cause):
    assert cause in server.refusal(path, body)
    assert server.status("/v1/models/iris") == 200


def test_a_connection_that_a_body_has_broken_is_not_offered_again(server):
    connection = server.connect()
    connection.request("POST", V1, b"{}" * 20, {"Content-Encoding": "gzip"})
    response = connection.getresponse()
    assert (response.status, response.will_close) == (400, True)
    connection.close()
    assert server.get("/") == (200, {"live": True, "status": "alive"})


ROW = struct.pack("<4f", 5.1, 3.5, 1.4, 0.2)


def in_binary(data=ROW, size=16, datatype="FP32", length=None, **fields):
    described = {"name": "x", "shape": [1, 4], "datatype": datatype}
    described["parameters"] = {"binary_data_size": size}
    text = json.dumps({"inputs": [described], **fields}).encode()
    return text + data, {"Inference-Header-Content-Length": length or str(len(text))}


def test_tensors_come_and_go_in_binary(server):
    outputs = [{"name": "output-0", "parameters": {"binary_data": False}}, {"name": "predict"}]
    with closing(server.connect()) as connection:
        request = in_binary(outputs=outputs, parameters={"binary_data_output": True})
        connection.request("POST", V2, *request)
        response = connection.getresponse()
        body, end = response.read(), int(response.headers["Inference-Header-Content-Length"])
    as_json, as_bytes = json.loads(body[:end])["outputs"]
    assert as_bytes["parameters"] == {"binary_data_size": 12}
    assert [*struct.unpack("<3f", body[end:])] == as_json["data"]
    assert [as_json["data"]] == server.post(V1, {"instances": [[5.1, 3.5, 1.4, 0.2]]})[
        "predictions"
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"length": "-1"}, "must be a whole number"),
        ({"length": "999"}, "is 999, but the body has"),
        ({"size": 20}, "inputs[0]: has 20 bytes of data, but 16 are left"),
        ({"size": 12}, "inputs[0].shape: is [1, 4] of FP32, but it has 12 bytes"),
        ({"data": ROW + b"x"}, "1 bytes that belong to no input"),
        ({"datatype": "BYTES"}, "a text runs past the end"),
    ],
)
def test_binary_data_that_does_not_add_up_is_refused(server, fields, cause):
    body, headers = in_binary(**fields)
    assert cause in server.refusal(V2, body, headers=headers)


@pytest.mark.parametrize("sent", ["whole", "chunked", "compressed"])
def test_an_oversized_body_gets_413(model, server, sent):
    spaces = b" " * (2**20 + 1)
    body = {"whole": spaces, "chunked": iter([spaces]), "compressed": gzip.compress(spaces)}[sent]
    headers = {"Content-Encoding": "gzip"} if sent == "compressed" else {}
    assert "limit of 1048576 bytes" in server.refusal(V1, body, 413, headers)
    assert server.post(V1, model.v1_request()) == {"predictions": model.predictions}
