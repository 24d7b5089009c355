"""scikit-learn and XGBoost models as people save them, loaded in this process."""

import json
import pickle
import random
import subprocess
import sys

import joblib
import numpy as np
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from controller.failure import Failure
from controller.modelserver import v1, v2
from controller.modelserver.frameworks import Framework, SavedModel
from controller.modelserver.model import BadInput
from controller.modelserver.tensors import parse_json
from tests.harness.serving_models import INSTANCES, iris, train


def load(framework, folder):
    return SavedModel(Framework(framework), folder, "").load()


def predictions(model, instances):
    return v1.predict(model, parse_json(json.dumps({"instances": instances}).encode()))[
        "predictions"
    ]


def test_a_text_pipeline_takes_and_gives_text(tmp_path):
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    pipeline.fit(["très bon", "bon film", "mauvais film", "très mauvais"], ["+", "+", "-", "-"])
    (tmp_path / "reviews.pkl").write_bytes(pickle.dumps(pipeline))
    model = load("sklearn", tmp_path)

    assert predictions(model, ["bon", "mauvais"]) == ["+", "-"]
    request = {"inputs": [{"name": "text", "shape": [1], "datatype": "BYTES", "data": ["bon"]}]}
    (output,) = v2.infer(model, request, name="reviews")["outputs"]
    assert (output["datatype"], output["data"]) == ("BYTES", ["+"])
    with pytest.raises(BadInput):
        predictions(model, [[1.5]])


def test_predict_proba_gives_probabilities(tmp_path, monkeypatch):
    train("sklearn", tmp_path)
    monkeypatch.setenv("PREDICT_PROBA", "true")
    own = joblib.load(tmp_path / "model.joblib").predict_proba(INSTANCES).tolist()
    assert predictions(load("sklearn", tmp_path), INSTANCES) == own


@pytest.mark.heavy
def test_a_pipeline_picks_mixed_columns_by_name(tmp_path):
    import pandas

    homes = pandas.DataFrame({"rooms": [1, 2, 5, 6], "town": ["Ayr", "Ely", "Ayr", "Ely"]})
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(homes, [0, 0, 1, 1])
    joblib.dump(pipeline, tmp_path / "model.joblib")
    model = load("sklearn", tmp_path)

    assert predictions(model, homes[["town", "rooms"]].to_dict("records")) == [0, 0, 1, 1]
    assert predictions(model, homes.to_numpy().tolist()) == [0, 0, 1, 1]
    assert predictions(model, [homes.to_dict("list")]) == [0, 0, 1, 1]
    with pytest.raises(BadInput, match="town: needs one value for each row"):
        predictions(model, [{"rooms": [1, 2], "town": ["Ayr"]}])
    with pytest.raises(BadInput, match="Rye"):
        predictions(model, [{"rooms": 1, "town": "Rye"}])


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
def test_a_booster_takes_named_features_and_missing_values(tmp_path, suffix):
    names = ["a", "b", "c", "d"]
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(*iris(0), feature_names=names), 3)
    booster.save_model(tmp_path / f"model{suffix}")
    (tmp_path / "metrics.json").write_text("{}")
    model = load("xgboost", tmp_path)
    row = np.array([[5.1, 3.5, np.nan, 0.2]])
    own = booster.predict(xgboost.DMatrix(row, feature_names=names)).tolist()

    assert predictions(model, row.tolist()) == own
    assert predictions(model, [{"d": 0.2, "c": None, "b": 3.5, "a": 5.1}]) == own
    with pytest.raises(BadInput, match="features are missing: c, d"):
        predictions(model, [{"a": 1, "b": 1}])
    with pytest.raises(BadInput, match="unknown to the model: e"):
        predictions(model, [dict.fromkeys("abcde", 1)])


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(24))
def test_xgboost_answers_as_the_saved_model_does(tmp_path, seed):
    import pandas

    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    columns = {"size": numbers.normal(size=120)}
    for name, values in (("zone", [30, 10, 20, 1]), ("town", ["Ely", "Ayr", "Rye", "1"])):
        if chance.random() < 0.7:
            drawn = [chance.choice([*values, None]) for _ in range(120)]
            columns[name] = pandas.Categorical(drawn, values)
    frame = pandas.DataFrame(columns)
    target = numbers.normal(size=120) + sum(getattr(x, "codes", x) for x in columns.values())
    stopping = {"early_stopping_rounds": chance.choice([None, 3])}
    settings = {"booster": chance.choice(["gbtree", "dart"]), "n_jobs": 1}
    if chance.random() < 0.6:
        own = xgboost.XGBRegressor(n_estimators=20, enable_categorical=True, **settings, **stopping)
        own.fit(frame[:80], target[:80], eval_set=[(frame[80:], target[80:])], verbose=False)
        expected = own.predict(frame)
    else:
        fit, held_out, whole = (
            xgboost.DMatrix(frame[rows], target[rows], enable_categorical=True)
            for rows in (slice(80), slice(80, None), slice(None))
        )
        own = xgboost.train(settings, fit, 20, evals=[(held_out, "v")], verbose_eval=0, **stopping)
        expected = own.predict(whole)
    saved = tmp_path / chance.choice(["model.json", "model.ubj"])
    own.save_model(saved)
    saved.rename(tmp_path / chance.choice([saved.name, "xgboost-model"]))
    (tmp_path / "metrics.json").write_text("{}")
    model = load("xgboost", tmp_path)

    for form in ("records", "values"):
        instances = json.loads(frame.to_json(orient=form, double_precision=15))
        assert predictions(model, instances) == pytest.approx(expected, abs=1e-4)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("values", "sent", "cause"),
    [
        ([10, 20, 30], 1, "zone: the model knows no category '1'"),
        (["a", "b", "c"], "d", "zone: the model knows no category 'd'"),
        (["a", "b", "\u00e9"], "a", "send the category's position"),
    ],
)
def test_a_category_that_xgboost_cannot_place_is_refused(tmp_path, values, sent, cause):
    import pandas

    frame = pandas.DataFrame({"zone": pandas.Categorical(values * 9)})
    own = xgboost.XGBRegressor(enable_categorical=True, n_jobs=1).fit(frame, [100, 500, 900] * 9)
    own.save_model(tmp_path / "model.json")
    model = load("xgboost", tmp_path)
    with pytest.raises(BadInput, match=cause):
        predictions(model, [[sent]])
    known = [[10], [20], [30]] if values[0] == 10 else [[0], [1], [2]]
    assert predictions(model, known) == pytest.approx([100, 500, 900], abs=0.1)


TRAINING = """
import joblib
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def squared(rows):
    return rows ** 2

def save():
    import numpy
    pipeline = make_pipeline(FunctionTransformer(squared), LinearRegression())
    joblib.dump(pipeline.fit(numpy.array([[1], [2], [3]]), [1, 4, 9]), "final.sav", compress=%d)

if __name__ == "__main__":
    save()
"""


@pytest.mark.parametrize(
    ("command", "compress"), [(["own_steps.py"], 0), (["-c", "from own_steps import *; save()"], 3)]
)
def test_a_pipeline_finds_its_own_code_beside_it(tmp_path, command, compress):
    (tmp_path / "own_steps.py").write_text(TRAINING % compress)
    (tmp_path / "README").write_text("x is squared")
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)
    assert predictions(load("sklearn", tmp_path), [[5]]) == pytest.approx([25])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("framework", ["sklearn", "xgboost"])
def test_a_classifiers_methods_can_be_asked_for_and_are_described(tmp_path, framework, classes):
    rows, target = iris(0)
    if framework == "sklearn":
        own = LogisticRegression(max_iter=999).fit(rows, target % classes)
        joblib.dump(own, tmp_path / "model.joblib")
    else:
        own = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(rows, target % classes)
        own.save_model(tmp_path / "model.json")
    model = load(framework, tmp_path)
    tensor = {"name": "x", "shape": list(rows.shape), "datatype": "FP64", "data": rows.tolist()}
    described = v2.metadata(model, "m")["outputs"]
    assert [each["name"] for each in described] == ["output-0", "predict", "predict_proba"]

    outputs = v2.infer(model, {"inputs": [tensor], "outputs": described}, name="m")["outputs"]
    for spec, output in zip(described, outputs, strict=True):
        assert (spec["datatype"], [*spec["shape"][1:]]) == (output["datatype"], output["shape"][1:])
    for output in outputs[1:]:
        assert output["data"] == pytest.approx(getattr(own, output["name"])(rows).reshape(-1))


def test_a_model_is_found_inside_the_folder_that_a_mac_zipped(tmp_path):
    trained = train("sklearn", tmp_path / "iris")
    (tmp_path / "__MACOSX").mkdir()
    (trained.folder / "._model.joblib").write_text("attributes")
    assert predictions(load("sklearn", tmp_path), INSTANCES) == trained.predictions


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "the folder does not exist"),
        ({}, "the folder is empty"),
        ({"model.joblib": b""}, "model.joblib is empty"),
        ({"model.pkl": b"version https://git-lfs.github.com/spec/v1\n"}, "Git LFS pointer"),
        (
            {"a.pkl": b".", "b.joblib": b"."},
            r"several files could be the model \(a.pkl, b.joblib\)",
        ),
        ({"model.pkl": pickle.dumps({})}, r"holds a dict, which has no predict\(\)"),
        ({"model.pkl": pickle.dumps(LogisticRegression())}, "never fitted"),
        ({"model.pkl": b"c__main__\nScaler\n."}, "one .py file beside it that defines Scaler"),
        ({"a.sav": b"\x80\x04", "b": b"\x80\x04"}, r"could be the model \(a.sav, b\)"),
        ({"model.pkl": b"cour_features\nScaler\n."}, "package that is missing.*our_features"),
    ],
)
def test_what_is_wrong_with_the_folder_is_named(tmp_path, files, cause):
    folder = tmp_path / "model"
    if files is not None:
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
    with pytest.raises(Failure, match=cause):
        load("sklearn", folder)
