"""The other ways to save a PyTorch or TensorFlow model."""

import base64
import json
import shutil

import pytest

from tests.harness.serving_models import INSTANCES, run_python, train
from tests.modelserver.running import V1, V2, load_failure, serving

pytestmark = pytest.mark.heavy

SCORER = """
import torch

class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(10, 2)

    def forward(self, tokens, weights):
        vectors = self.words(tokens) * weights.unsqueeze(-1)
        return {"mean": vectors.mean(1), "peak": vectors.amax((1, 2))}
"""
SAVE_SCORER = """
import json, sys, torch
folder, form = sys.argv[1:]
sys.path.append(folder)
from scorer import Scorer
model, example = Scorer().eval(), (torch.tensor([[1, 7]]), torch.tensor([[0.5, 2.0]]))
if form == "state dict":
    torch.save(model.state_dict(), f"{folder}/model.pt")
elif form == "whole module":
    torch.save(model, f"{folder}/model.pt")
elif form == "TorchScript":
    torch.jit.script(model).save(f"{folder}/model.pt")
else:
    torch.export.save(torch.export.export(model, example), f"{folder}/model.pt2")
print(json.dumps({name: value[0].tolist() for name, value in model(*example).items()}))
"""
SAVE_SIGNATURES = """
import sys, tensorflow as tf

@tf.function(input_signature=[tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int32)])
def measure(blob, times):
    return {"blob": blob, "length": tf.strings.length(blob) * times}

@tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
def parse(text):
    return {"number": tf.strings.to_number(text)}

tf.saved_model.save(tf.Module(), sys.argv[1], {"serving_default": measure, "parse": parse})
"""
SAVE_KERAS = """
import json, sys, keras, numpy
model = keras.Sequential([keras.Input([4]), keras.layers.Dense(3, activation="softmax")])
model.export(sys.argv[1], verbose=False)
print(json.dumps(model(numpy.array(json.loads(sys.argv[2]))).numpy().tolist()))
"""


def save_scorer(folder, form):
    folder.mkdir()
    (folder / "scorer.py").write_text(SCORER)
    (folder / "train.py").write_text("raise SystemExit('the training script was run')")
    return json.loads(run_python(SAVE_SCORER, folder, form))


@pytest.mark.parametrize("form", ["state dict", "TorchScript", "exported"])
def test_a_pytorch_model_with_named_inputs_and_outputs(tmp_path, form):
    own = save_scorer(tmp_path / "model", form)
    with serving("pytorch", tmp_path / "model", "--model-class-name", "Scorer") as server:
        instance = {"weights": [0.5, 2], "tokens": [1, 7]}
        assert server.post(V1, {"instances": [instance]}) == {"predictions": [own]}
        unknown_word = instance | {"tokens": [1, 99]}
        assert "out of range" in server.refusal(V1, {"instances": [unknown_word]})


@pytest.mark.parametrize(
    ("form", "cause"),
    [("state dict", "defines class PyTorchModel"), ("whole module", "model.state_dict()")],
)
def test_a_pytorch_model_that_cannot_be_built_says_why(tmp_path, form, cause):
    save_scorer(tmp_path / "model", form)
    assert cause in load_failure("pytorch", tmp_path / "model")


def test_tensorflow_serves_the_highest_version_by_number(tmp_path):
    folder = train("tensorflow", tmp_path / "model").folder
    shutil.move(folder / "1", folder / "9")
    own = json.loads(run_python(SAVE_KERAS, folder / "10", json.dumps(INSTANCES)))
    with serving("tensorflow", folder) as server:
        reply = server.post("/v1/models/iris/versions/10:predict", {"instances": INSTANCES})
        assert reply == {"predictions": own}
        assert server.get("/v2/models/iris")[1]["versions"] == ["10"]


def test_tensorflow_signatures_take_bytes_and_named_inputs(tmp_path):
    run_python(SAVE_SIGNATURES, tmp_path / "model")
    blob = {"b64": base64.b64encode(b"\xff\x00\xfe").decode()}
    with serving("tensorflow", tmp_path / "model") as server:
        reply = server.post(V1, {"instances": [{"blob": blob, "times": 2}]})
        assert reply == {"predictions": [{"blob": blob, "length": 6}]}

        inputs = [
            {"name": "times", "shape": [1], "datatype": "INT32", "data": [3]},
            {"name": "blob", "shape": [1], "datatype": "BYTES", "data": ["ab"]},
        ]
        assert server.post(V2, {"inputs": inputs, "outputs": [{"name": "length"}]})["outputs"] == [
            {"name": "length", "shape": [1], "datatype": "INT32", "data": [6]}
        ]

        parse = {"signature_name": "parse"}
        assert server.post(V1, parse | {"instances": ["1.5"]}) == {"predictions": [1.5]}
        assert "convert string: many" in server.refusal(V1, parse | {"instances": ["many"]})
        assert "takes inputs ['blob', 'times']" in server.refusal(V1, {"instances": ["ab"]})


def test_pytorch_does_not_take_the_cpu_for_a_gpu_that_was_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "model").mkdir()
    assert "a GPU was asked for" in load_failure("pytorch", tmp_path / "model", "--gpu")
