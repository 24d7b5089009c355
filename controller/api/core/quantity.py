"""Kubernetes resource quantities, such as `500m` and `2Gi`."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_BINARY = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)}
_DECIMAL = {prefix: Fraction(1000) ** power for power, prefix in enumerate("num kMGTPE", start=-3)}
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40}))(?:([KMGTPE]i)|[eE]([+-]?\d{1,2})|([numkMGTPE]))?",
    re.ASCII,
)


@lru_cache(maxsize=1024)
def parse_milli(quantity: str | int | float) -> int:
    """The quantity in thousandths, rounded up. Raises ValueError if it is not one."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        raise ValueError(f"{quantity!r} is not a quantity such as 2, 500m or 4Gi")
    number, binary, exponent, decimal = match.groups()
    value = Fraction(number)
    if binary:
        value *= _BINARY[binary]
    elif exponent:
        value *= Fraction(10) ** int(exponent)
    elif decimal:
        value *= _DECIMAL[decimal]
    return math.ceil(value * 1000)


def format_milli(resource: str, milli: int) -> str:
    """An amount of the resource as a person would write it."""
    if milli % 1000:
        return f"{milli}m"
    whole = milli // 1000
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for suffix, size in reversed(_BINARY.items()):
            if whole >= size:
                return f"{whole / size:.4g}{suffix}"
    return str(whole)
