"""Rows of features, as scikit-learn and XGBoost take them."""

from collections.abc import Sequence

import numpy as np

from controller.modelserver.model import Array, BadInput, Tensors


def as_table(inputs: Tensors, width: int | None, names: Sequence[str]) -> Array:
    """Takes one matrix, or one column for each feature that the model was fitted with by name."""
    if len(inputs) > 1 or inputs.keys() <= set(names):
        return _join_columns(inputs, names)
    (table,) = inputs.values()
    if width is not None and (table.ndim != 2 or table.shape[1] != width):
        raise BadInput(f"the model takes shape [rows, {width}], got {list(table.shape)}")
    return table


def _join_columns(columns: Tensors, names: Sequence[str]) -> Array:
    if not names:
        raise BadInput("the model was fitted without feature names: send one list for each row")
    if missing := [name for name in names if name not in columns]:
        raise BadInput(f"features are missing: {', '.join(missing)}")
    if unknown := sorted(columns.keys() - set(names)):
        raise BadInput(f"features are unknown to the model: {', '.join(unknown)}")
    first = columns[names[0]]
    # An instance may hold a list for each name, which is that many rows.
    shapes = ((first.size,), (first.size, 1), first.shape[:2])
    for name, column in columns.items():
        if column.shape not in shapes or column.size != first.size or not column.ndim:
            raise BadInput(f"{name}: needs one value for each row, got shape {list(column.shape)}")
    return np.column_stack([columns[name].reshape(-1) for name in names])
