"""scikit-learn estimators and pipelines, saved with joblib or pickle."""

import os
import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import joblib
import numpy as np
from sklearn.base import RegressorMixin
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
    Array,
    BadInput,
    Model,
    Tensors,
    TensorSpec,
)
from controller.modelserver.tensors import datatype_of

_PICKLE = rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]"  # plain, or as joblib compresses it


class Estimator(Model):
    platform = "sklearn"

    def __init__(self, estimator: Any, method: str) -> None:
        offered = (name for name in ("predict", "predict_proba") if hasattr(estimator, name))
        self.methods = {name: partial(self._call, getattr(estimator, name)) for name in offered}
        self._method = method
        specs = {name: _output_spec(estimator, name) for name in self.methods}
        specs = {SOLE_OUTPUT: specs[method]} | specs
        self.outputs = [TensorSpec(name, *spec) for name, spec in specs.items() if spec]
        self._width: int | None = getattr(estimator, "n_features_in_", None)
        self._names = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
        # A pipeline that picks columns by name needs a data frame; others do without pandas.
        self._pandas = import_module("pandas") if self._names and find_spec("pandas") else None
        if self._width is not None:
            self.inputs = [TensorSpec(SOLE_INPUT, "FP64", (-1, int(self._width)))]

    def predict(self, inputs: Tensors) -> Tensors:
        return {SOLE_OUTPUT: self.methods[self._method](inputs)}

    def _call(self, method: Any, inputs: Tensors) -> Array:
        table = as_table(inputs, self._width, self._names)
        try:
            if self._pandas:
                table = self._pandas.DataFrame(table, columns=self._names).infer_objects()
            return np.asarray(method(table))
        except (ValueError, TypeError, OverflowError) as error:
            raise BadInput(str(error)) from None
        except AttributeError as error:
            if self._width is None:  # a text pipeline's answer to anything but text
                raise BadInput(f"the model can't take these values: {error}") from None
            raise


def _output_spec(estimator: Any, method: str) -> tuple[str, tuple[int, ...]] | None:
    """None where only a prediction would tell."""
    final = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    classes = getattr(final, "classes_", None)
    if isinstance(classes, np.ndarray):
        labels = datatype_of(classes.dtype), (-1,)
        return labels if method == "predict" else ("FP64", (-1, len(classes)))
    if not isinstance(final, RegressorMixin):
        return None
    several = np.ndim(getattr(final, "coef_", 0)) == 2 or getattr(final, "n_outputs_", 1) > 1
    return "FP64", (-1, -1) if several else (-1,)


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
