"""The V2 protocol's binary tensors: little-endian, in row order, each text after its length."""

import math
from collections.abc import Iterator

import numpy as np

from controller.modelserver.model import Array, BadInput
from controller.modelserver.tensors import DTYPES, NUMERIC_KINDS

JSON_LENGTH_HEADER = "Inference-Header-Content-Length"
_LENGTH_BYTES = 4


def decode(data: memoryview, datatype: str, shape: list[int], field: str) -> Array:
    dtype, count = DTYPES[datatype], math.prod(shape)
    if not count:
        raise BadInput(f"{field}: is empty")
    if dtype.kind == "O":
        array = np.array(list(_texts(data, field)), dtype=object)
        if array.size != count:
            raise BadInput(f"{field}.shape: is {shape}, but its data holds {array.size} texts")
        return array.reshape(shape)
    if len(data) != count * dtype.itemsize:
        raise BadInput(f"{field}.shape: is {shape} of {datatype}, but it has {len(data)} bytes")
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(shape)


def encode(array: Array) -> bytes:
    if array.dtype.kind in NUMERIC_KINDS:
        return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return b"".join(len(each).to_bytes(_LENGTH_BYTES, "little") + each for each in texts_of(array))


def texts_of(array: Array) -> list[bytes]:
    return [x if isinstance(x, bytes) else str(x).encode() for x in array.reshape(-1).tolist()]


def as_text(raw: bytes) -> str | bytes:
    """What is UTF-8 reaches the model as text, as it would from JSON."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def _texts(data: memoryview, field: str) -> Iterator[str | bytes]:
    while data:
        end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
        if end > len(data):
            raise BadInput(f"{field}: a text runs past the end of its data")
        raw, data = bytes(data[_LENGTH_BYTES:end]), data[end:]
        yield as_text(raw)
