"""scikit-learn estimators and pipelines, saved with joblib or pickle."""

import os
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from controller.failure import Failure
from controller.modelserver.frameworks import SavedModel
from controller.modelserver.frameworks.files import model_file, reading
from controller.modelserver.frameworks.sources import unpickling_from
from controller.modelserver.frameworks.table import as_table
from controller.modelserver.model import (
    SOLE_INPUT,
    SOLE_OUTPUT,
    BadInput,
    Model,
    Tensors,
    TensorSpec,
)

_PICKLE = rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]"  # plain, or as joblib compresses it


class Estimator(Model):
    platform = "sklearn"

    def __init__(self, estimator: Any, method: str) -> None:
        self._predict = getattr(estimator, method)
        self._width: int | None = getattr(estimator, "n_features_in_", None)
        self._names = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
        # A pipeline that picks columns by name needs a data frame; others do without pandas.
        self._pandas = import_module("pandas") if self._names and find_spec("pandas") else None
        if self._width is not None:
            self.inputs = [TensorSpec(SOLE_INPUT, "FP64", (-1, int(self._width)))]

    def predict(self, inputs: Tensors) -> Tensors:
        table = as_table(inputs, self._width, self._names)
        try:
            if self._pandas:
                table = self._pandas.DataFrame(table, columns=self._names).infer_objects()
            return {SOLE_OUTPUT: np.asarray(self._predict(table))}
        except (ValueError, TypeError, OverflowError) as error:
            raise BadInput(str(error)) from None
        except AttributeError as error:
            if self._width is None:  # a text pipeline's answer to anything but text
                raise BadInput(f"the model can't take these values: {error}") from None
            raise


def load(saved: SavedModel) -> Model:
    path = model_file(saved.folder, ".joblib", ".pkl", ".pickle", signature=_PICKLE)
    with reading(path), unpickling_from(path.parent):
        estimator = joblib.load(path)
    wants_probabilities = os.environ.get("PREDICT_PROBA", "").lower() in ("true", "1")
    method = "predict_proba" if wants_probabilities else "predict"
    if not hasattr(estimator, method):
        raise Failure(f"{path.name} holds a {type(estimator).__name__}, which has no {method}()")
    if type(estimator).__module__.startswith("sklearn."):
        _require_fitted(estimator, path.name)
    # Columns are put in the fitted order here, so this would only repeat on every request.
    warnings.filterwarnings("ignore", message="X does not have valid feature names")
    return Estimator(estimator, method)


def _require_fitted(estimator: Any, file_name: str) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        # A pipeline's last step may be the user's own class, which need not mark itself fitted.
        if not hasattr(estimator, "n_features_in_"):
            raise Failure(f"{file_name} holds an estimator that was never fitted") from None
