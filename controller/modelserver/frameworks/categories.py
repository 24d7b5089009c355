"""XGBoost's trees split on a category's position in the training data, and not on its value."""

import json
from itertools import pairwise
from typing import Any

import numpy as np
import xgboost

from controller.modelserver.model import Array, BadInput


class Categories:
    """Those of one feature, as the saved model lists them."""

    def __init__(self, feature: str, saved: dict[str, list[int]]) -> None:
        self._feature, self.is_text = feature, "offsets" in saved
        values: list[Any] = saved["values"]
        self._count = len(saved["offsets"]) - 1 if self.is_text else len(values)
        if self.is_text:
            text = bytes(each % 256 for each in values)
            # From pandas, XGBoost counts characters as bytes, which garbles any other names.
            spans = pairwise(saved["offsets"]) if text.isascii() else ()
            values = [text[start:end].decode() for start, end in spans]
        self._codes = {value: code for code, value in enumerate(values)}

    def encode(self, column: Array) -> Array:
        return np.array([self._code(each) for each in column.tolist()], dtype=np.float32)

    def _code(self, value: Any) -> float:
        if value is None or (isinstance(value, float) and np.isnan(value)):
            return np.nan
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        if value in self._codes:
            return self._codes[value]
        if self.is_text and not isinstance(value, str) and value in range(self._count):
            return float(value)
        if not self._codes:
            raise BadInput(
                f"{self._feature}: XGBoost does not save the names of categories whole unless "
                "they are ASCII: send the category's position, from 0"
            )
        raise BadInput(f"{self._feature}: the model knows no category {str(value)[:40]!r}")


def categories_of(booster: xgboost.Booster) -> dict[int, Categories]:
    """By column. A model that was given codes, or is older than XGBoost 3.1, lists none."""
    if "c" not in (booster.feature_types or ()):
        return {}
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    listed = trees.get("gbtree", trees)["model"].get("cats", {}).get("enc", ())
    names = booster.feature_names or [f"column {index}" for index in range(len(listed))]
    return {i: Categories(names[i], each) for i, each in enumerate(listed) if each["values"]}
