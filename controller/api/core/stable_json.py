"""JSON in the one spelling that the API server keeps when it decodes and encodes it again.

The server compares a ControllerRevision's `data` byte for byte and refuses any change to it. A
patch of any other field encodes `data` again, so with another spelling every patch is refused.
"""

import json
from decimal import Decimal
from typing import Any

import msgspec

# Go's encoder escapes these five, which JSON does not require.
_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}
_INT64 = range(-(2**63), 2**63)


def stable_json(value: object) -> msgspec.Raw:
    """Sorted keys, no spaces, and Go's escapes and numbers."""
    return msgspec.Raw(_encode(msgspec.to_builtins(value)).translate(_ESCAPES).encode())


def _encode(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_encode(key)}:{_encode(value[key])}" for key in sorted(value))
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_encode, value)) + "]"
    if isinstance(value, float) or (isinstance(value, int) and value not in _INT64):
        return _float(float(value))
    return json.dumps(value, ensure_ascii=False)


def _float(value: float) -> str:
    """Go writes 1.0 as 1, and uses an exponent only for very small or very large numbers."""
    if value == 0:
        return "0"  # the server reads -0 as the integer 0
    digits = Decimal(repr(value)).normalize()
    return format(digits, "f" if 1e-6 <= abs(value) < 1e21 else "e")
