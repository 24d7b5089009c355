"""What every framework must do, with a real trained model of each."""

import shutil

import numpy as np
import pytest

from controller.failure import Failure
from controller.modelserver.frameworks import Framework, SavedModel
from tests.harness.serving_models import FRAMEWORKS, train
from tests.modelserver.running import V1, V2, load_failure, serving


@pytest.fixture(scope="module", params=FRAMEWORKS)
def model(request, tmp_path_factory):
    return train(request.param, tmp_path_factory.mktemp(request.param) / "model")


@pytest.fixture(scope="module")
def server(model):
    with serving(model.framework, model.folder) as server:
        yield server


def test_the_model_has_learnt_the_species(model):
    predictions = np.array(model.predictions)
    species = predictions if predictions.ndim == 1 else predictions.argmax(axis=1)
    assert (species[0], species[2]) == (0, 2)


@pytest.mark.parametrize("path", [V1, "/models/iris:predict"])
def test_v1_predictions_equal_the_frameworks_own(model, server, path):
    assert server.post(path, model.v1_request()) == {"predictions": model.predictions}


@pytest.mark.parametrize("datatype", ["FP32", "FP64"])
def test_v2_predictions_equal_the_frameworks_own(model, server, datatype):
    request = model.v2_request()
    request["inputs"][0]["datatype"] = datatype
    (output,) = server.post(V2, request)["outputs"]
    assert output["data"] == model.flat_predictions
    assert output["shape"] == list(np.shape(model.predictions))
    assert output["datatype"] == ("INT64" if model.framework == "sklearn" else "FP32")


def test_whole_numbers_mean_the_same_with_no_decimal_point(server):
    with_point = server.post(V1, {"instances": [[5.0, 3.0, 1.0, 0.0]]})
    assert server.post(V1, {"instances": [[5, 3, 1, 0]]}) == with_point


@pytest.mark.parametrize(
    ("instances", "cause"),
    [
        ([[1.0, 2.0, 3.0]], "[1, 3]"),
        ([[1, 2, 3, 4, 5]], "[1, 5]"),
        ([[1.0, 2.0, 3.0, "four"]], "four"),
        ([{"a": 1.0, "b": 2.0}], ""),
        ([[10**400, 1, 1, 1]], ""),
    ],
    ids=["short row", "long row", "text", "unknown names", "overflow"],
)
def test_input_that_does_not_fit_is_refused_and_the_server_lives(model, server, instances, cause):
    assert cause in server.refusal(V1, {"instances": instances})
    assert server.post(V1, model.v1_request()) == {"predictions": model.predictions}


def test_a_truncated_model_exits_with_one_line(model, tmp_path):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    (file,) = [*folder.glob("model.*"), *folder.glob("1/saved_model.pb")]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert f"{file.name} is corrupt" in load_failure(model.framework, folder)


def test_a_folder_with_no_model_is_refused_with_what_it_holds(model, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "model.onnx").write_text("another framework's")
    with pytest.raises(Failure) as refusal:
        SavedModel(Framework(model.framework), folder, "").load()
    line = str(refusal.value)
    assert line.startswith(f"cannot load the {model.framework} model in {folder}: no ")
    assert line.endswith("the folder holds model.onnx")
