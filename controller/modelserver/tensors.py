"""JSON to arrays and back."""

import base64
import json
from typing import Any

import msgspec
import numpy as np

from controller.modelserver.model import Array, BadInput

# The Open Inference Protocol's names. Text and bytes are held as Python objects.
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BYTES": np.dtype(object),
}
NUMERIC_KINDS = "biuf"


def datatype_of(dtype: np.dtype[Any]) -> str:
    return next((name for name, known in DTYPES.items() if known == dtype), "BYTES")


def parse_json(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    # The slower parser also reads NaN, a byte order mark and UTF-16, and names an error's place.
    try:
        return json.loads(body)
    except ValueError as error:
        raise BadInput(f"the body is not valid JSON: {error}") from None
    except RecursionError:
        raise BadInput("the body's JSON is nested too deeply") from None


def is_binary(value: Any) -> bool:
    """TensorFlow Serving's spelling of bytes."""
    return isinstance(value, dict) and value.keys() == {"b64"}


def to_array(values: Any, field: str) -> Array:
    """Numbers give a numeric array, with NaN for null. Any text gives an array of objects."""
    # Letting NumPy infer the type would pad every cell to the length of the longest string.
    try:
        cells = np.array(values, dtype=object)
    except ValueError:
        raise BadInput(f"{field}: is nested too deeply") from None
    if cells.size == 0:
        raise BadInput(f"{field}: is empty")
    flat = cells.reshape(-1)
    kinds = set(map(type, flat))
    if list in kinds:
        raise BadInput(f"{field}: rows differ in length or depth")
    if dict in kinds:
        return np.array([_unwrap(cell, field) for cell in flat], dtype=object).reshape(cells.shape)
    if str in kinds:
        return cells
    dtype = bool if kinds == {bool} else np.int64 if kinds <= {bool, int} else np.float64
    try:
        return cells.astype(dtype)
    except OverflowError:
        return cells  # beyond int64; `cast` accepts it where the wanted type can hold it


def _unwrap(cell: Any, field: str) -> Any:
    if not isinstance(cell, dict):
        return cell
    if not is_binary(cell):
        raise BadInput(f'{field}: holds an object where a number, text or {{"b64": ...}} belongs')
    try:
        return base64.b64decode(cell["b64"].replace("\n", ""), altchars=b"-_", validate=True)
    except (ValueError, AttributeError):
        raise BadInput(f"{field}: b64 is not valid base64") from None


def cast(array: Array, dtype: np.dtype[Any], field: str) -> Array:
    """Converts as NumPy does, but refuses to truncate, wrap around or parse text."""
    wanted = datatype_of(dtype)
    is_text = array.dtype.kind == "O" and [isinstance(x, str | bytes) for x in array.reshape(-1)]
    if dtype.kind == "O":
        if not is_text or not all(is_text):
            raise BadInput(f"{field}: {wanted} needs text")
        return array
    if is_text and any(is_text):
        text = array.reshape(-1)[is_text.index(True)]
        raise BadInput(f"{field}: {wanted} needs numbers, got the text {text[:40]!r}")
    try:
        with np.errstate(over="raise", invalid="raise"):
            converted = array.astype(dtype, copy=False)
        if dtype.kind == "f" or np.array_equal(converted, array):
            return converted
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise BadInput(f"{field}: holds a value that {wanted} can't represent")


def to_json(array: Array) -> Any:
    if array.dtype.kind in NUMERIC_KINDS:
        return array.tolist()
    return np.asarray(np.frompyfunc(_plain, 1, 1)(array), dtype=object).tolist()


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if not isinstance(cell, bytes):
        return cell
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(cell).decode()}
