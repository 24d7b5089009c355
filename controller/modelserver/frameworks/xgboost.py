"""XGBoost boosters, saved with `save_model`."""

import json
from collections.abc import Callable

import numpy as np
import xgboost

from controller.modelserver.frameworks import SavedModel
from controller.modelserver.frameworks.categories import categories_of
from controller.modelserver.frameworks.files import model_file, reading
from controller.modelserver.frameworks.table import as_table
from controller.modelserver.model import (
    SOLE_INPUT,
    SOLE_OUTPUT,
    Array,
    BadInput,
    Model,
    Tensors,
    TensorSpec,
)
from controller.modelserver.tensors import DTYPES, cast, datatype_of


class Booster(Model):
    platform = "xgboost"

    def __init__(self, booster: xgboost.Booster) -> None:
        self._booster = booster
        self._width = booster.num_features()
        self._names = list(booster.feature_names or ())
        self._categories = categories_of(booster)
        # After early stopping an estimator predicts with its best trees, and a booster with all.
        best = booster.attr("scikit_learn") and booster.attr("best_iteration")
        self._trees = (0, int(best) + 1 if best else 0)
        self.inputs = [TensorSpec(SOLE_INPUT, "FP32", (-1, self._width))]
        self.methods = {"predict": self._scores}
        if "classifier" in (booster.attr("scikit_learn") or ""):
            self.methods = self._classifier_methods()
        blank = {SOLE_INPUT: np.full((1, self._width), np.nan)}
        results = self.predict(blank) | {name: each(blank) for name, each in self.methods.items()}
        self.outputs = [
            TensorSpec(name, datatype_of(each.dtype), (-1, *each.shape[1:]))
            for name, each in results.items()
        ]

    def predict(self, inputs: Tensors) -> Tensors:
        return {SOLE_OUTPUT: self._scores(inputs)}

    def _classifier_methods(self) -> dict[str, Callable[[Tensors], Array]]:
        """As XGBClassifier has them, for the objectives whose scores are probabilities."""

        def probabilities(inputs: Tensors) -> Array:
            scores = self._scores(inputs)
            return scores if scores.ndim > 1 else np.column_stack([1 - scores, scores])

        def labels(inputs: Tensors) -> Array:
            scores = self._scores(inputs)
            chosen: Array = scores.argmax(axis=1) if objective == "multi:softprob" else scores > 0.5
            return chosen.astype(np.int64)

        objective = json.loads(self._booster.save_config())["learner"]["objective"]["name"]
        if objective not in ("binary:logistic", "multi:softprob"):
            return {}
        return {"predict": labels, "predict_proba": probabilities}

    def _scores(self, inputs: Tensors) -> Array:
        # XGBoost itself would take a short row, and treat the rest as missing values.
        table = as_table(inputs, self._width, self._names)
        if self._categories:
            table = table.astype(object)
            for index, categories in self._categories.items():
                table[:, index] = categories.encode(table[:, index])
        table = cast(table, DTYPES["FP32"], "the input")
        if np.isinf(table).any():
            raise BadInput("the input holds an infinite value")
        matrix = xgboost.DMatrix(table)
        result = self._booster.predict(matrix, validate_features=False, iteration_range=self._trees)
        return np.asarray(result)


def load(saved: SavedModel) -> Model:
    path = model_file(saved.folder, ".bst", ".json", ".ubj", signature=rb"\s*\{.{1,32}learner")
    with reading(path):
        # From memory the format is told by content; a .bst file may hold either.
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
        return Booster(xgboost.Booster(model_file=bytearray(content)))
