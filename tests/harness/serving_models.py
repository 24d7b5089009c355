"""Small real models of each framework, saved as a model server expects them.

    model = train("sklearn", tmp_path / "iris")
    reply = post(f"{url}/v1/models/iris:predict", model.v1_request())
    assert reply["predictions"] == model.predictions

Another `seed` gives a model with other predictions, which tells revisions apart. PyTorch and
TensorFlow come with `make test-all`, so tests that use them are `heavy`: parametrize by FRAMEWORKS.
"""

import json
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

FRAMEWORKS = [
    "sklearn",
    "xgboost",
    pytest.param("pytorch", marks=pytest.mark.heavy),
    pytest.param("tensorflow", marks=pytest.mark.heavy),
]
INSTANCES = [[5.1, 3.5, 1.4, 0.2], [6.0, 2.9, 4.5, 1.5], [7.7, 3.0, 6.1, 2.3]]

PYTORCH_SOURCE = """\
import torch


class PyTorchModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Dropout(0.2), torch.nn.Linear(8, 3)
        )

    def forward(self, features):
        return self.layers(features)
"""


@dataclass(frozen=True)
class TrainedModel:
    framework: str
    folder: Path
    predictions: list
    """The framework's own, for INSTANCES, from the model as it was before it was saved."""

    @property
    def uri(self):
        return self.folder.as_uri()

    @property
    def flat_predictions(self):
        """As a V2 reply's `outputs[0]["data"]` holds them."""
        return np.ravel(self.predictions).tolist()

    def v1_request(self):
        return {"instances": INSTANCES}

    def v2_request(self):
        data = np.ravel(INSTANCES).tolist()
        return {"inputs": [{"name": "input-0", "shape": [3, 4], "datatype": "FP64", "data": data}]}


def train(framework, folder, *, seed=0):
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if framework in ("pytorch", "tensorflow"):
        # In a process of their own: the two are large, and each brings its own native runtime.
        output = run_python(Path(__file__).read_text(), framework, folder, seed)
        return TrainedModel(framework, folder, json.loads(output.splitlines()[-1]))
    return TrainedModel(framework, folder, TRAINERS[framework](folder, seed))


def run_python(source, *arguments):
    command = [sys.executable, "-c", source, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def iris(seed):
    """Fisher's irises, with the species renumbered by the seed."""
    from sklearn.datasets import load_iris

    features, species = load_iris(return_X_y=True)
    return features, (species + seed) % 3


def train_sklearn(folder, seed):
    import joblib
    from sklearn.linear_model import LogisticRegression

    features, species = iris(0)
    model = LogisticRegression(max_iter=500).fit(features, species + seed)
    joblib.dump(model, folder / "model.joblib")
    return model.predict(INSTANCES).tolist()


def train_xgboost(folder, seed):
    import xgboost

    settings = {"objective": "multi:softprob", "num_class": 3, "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(*iris(seed)), num_boost_round=5 + seed)
    (folder / "model.bst").write_bytes(booster.save_raw())
    return booster.predict(xgboost.DMatrix(np.array(INSTANCES))).tolist()


def train_pytorch(folder, seed):
    import torch

    torch.manual_seed(seed)
    (folder / "net.py").write_text(PYTORCH_SOURCE)
    model = runpy.run_path(str(folder / "net.py"))["PyTorchModel"]()
    features, species = map(torch.tensor, iris(seed))
    for _ in range(100):
        model.zero_grad()
        torch.nn.functional.cross_entropy(model(features.float()), species).backward()
        for weight in model.parameters():
            weight.data -= 0.05 * weight.grad
    torch.save(model.state_dict(), folder / "model.pt")
    return model.eval()(torch.tensor(INSTANCES)).tolist()


def train_tensorflow(folder, seed):
    import tensorflow as tf

    model = tf.Module()
    model.weights = tf.Variable(tf.random.stateless_normal([4, 3], [seed, 0], stddev=0.1))
    model.bias = tf.Variable(tf.zeros([3]))

    @tf.function(input_signature=[tf.TensorSpec([None, 4], tf.float32)])
    def classify(features):
        return {"scores": tf.nn.softmax(features @ model.weights + model.bias)}

    features, species = iris(seed)
    for _ in range(50):
        with tf.GradientTape() as tape:
            scores = classify(features.astype("float32"))["scores"]
            loss = -tf.reduce_mean(tf.math.log(tf.gather(scores, species, batch_dims=1)))
        for weight, slope in zip(
            model.variables, tape.gradient(loss, model.variables), strict=True
        ):
            weight.assign_sub(0.05 * slope)
    tf.saved_model.save(model, str(folder / "1"), signatures=classify)
    return classify(tf.constant(INSTANCES))["scores"].numpy().tolist()


TRAINERS = {
    "sklearn": train_sklearn,
    "xgboost": train_xgboost,
    "pytorch": train_pytorch,
    "tensorflow": train_tensorflow,
}

if __name__ == "__main__":
    print(json.dumps(TRAINERS[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))))
