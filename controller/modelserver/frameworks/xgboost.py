"""XGBoost boosters, saved with `save_model`."""

import numpy as np
import xgboost

from controller.modelserver.frameworks import SavedModel
from controller.modelserver.frameworks.categories import categories_of
from controller.modelserver.frameworks.files import model_file, reading
from controller.modelserver.frameworks.table import as_table
from controller.modelserver.model import (
    SOLE_INPUT,
    SOLE_OUTPUT,
    BadInput,
    Model,
    Tensors,
    TensorSpec,
)
from controller.modelserver.tensors import DTYPES, cast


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

    def predict(self, inputs: Tensors) -> Tensors:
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
        return {SOLE_OUTPUT: np.asarray(result)}


def load(saved: SavedModel) -> Model:
    path = model_file(saved.folder, ".bst", ".json", ".ubj", signature=rb"\s*\{.{1,32}learner")
    with reading(path):
        # From memory the format is told by content; a .bst file may hold either.
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
        return Booster(xgboost.Booster(model_file=bytearray(content)))
