"""Whether two JSON replies make the same prediction."""

import math
import zlib
from typing import Any, NamedTuple

import msgspec

MAX_COMPARED_BYTES = 256 << 10  # parsing more would hold up other requests
# These differ between two replies of one model, or between any two models.
_INCIDENTAL = ("id", "created", "model", "model_name", "model_version", "system_fingerprint")


class Reply(NamedTuple):
    body: bytes
    encoding: str = ""


def agree(old: Reply, new: Reply, tolerance: float) -> bool | None:
    """None if the old reply is no JSON. If only the new one is not, they differ."""
    try:
        expected = _prediction(old)
    except (ValueError, zlib.error, RecursionError):
        return None
    try:
        return old == new or _is_close(expected, _prediction(new), tolerance)
    except (ValueError, zlib.error, RecursionError, OverflowError):
        return False


def _prediction(reply: Reply) -> Any:
    body = reply.body
    if reply.encoding:  # gzip or deflate, by its own header
        body = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, MAX_COMPARED_BYTES)
    document = msgspec.json.decode(body)
    if not isinstance(document, dict):
        return document
    if "predictions" in document:
        return document["predictions"]
    if "choices" in document:
        return document["choices"]
    outputs = document.get("outputs")
    if isinstance(outputs, list) and all(isinstance(x, dict) and "data" in x for x in outputs):
        return [each["data"] for each in outputs]
    return {key: value for key, value in document.items() if key not in _INCIDENTAL}


def _is_close(old: Any, new: Any, tolerance: float) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_is_close(old[x], new[x], tolerance) for x in old)
    if isinstance(old, list) and isinstance(new, list):
        pairs = zip(old, new, strict=False)
        return len(old) == len(new) and all(_is_close(*pair, tolerance) for pair in pairs)
    types = {type(old), type(new)}
    if float in types and types <= {int, float}:  # two integers are labels, and must be equal
        return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance)
    return len(types) == 1 and bool(old == new)
