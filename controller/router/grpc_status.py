"""gRPC's statuses and deadlines. Metrics and analysis count a status as its HTTP equivalent."""

import math
import re
from urllib.parse import quote

from controller.router.http2 import Fields

INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
UNAUTHENTICATED = 16
# By status, as google.rpc.Code has them. CANCELLED is the exception: from a pod whose caller is
# still there, it is a failure.
_HTTP = (200, 500, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401)
_BY_STATUS = {b"%d" % status: code for status, code in enumerate(_HTTP)}
_OF_REFUSAL = {401: UNAUTHENTICATED, 404: NOT_FOUND, 501: UNIMPLEMENTED, 504: DEADLINE_EXCEEDED}
_UNIT_SECONDS = {b"n": 1e-9, b"u": 1e-6, b"m": 1e-3, b"S": 1.0, b"M": 60.0, b"H": 3600.0}
_TIMEOUT = re.compile(rb"([0-9]{1,8})([numSMH])")
_PRINTABLE = bytes(range(0x20, 0x7F)).replace(b"%", b"")

HEAD: Fields = ((b":status", b"200"), (b"content-type", b"application/grpc"))


def http_code(headers: Fields, trailers: Fields) -> int:
    """A response with no message may have its status among its headers."""
    if status := dict(trailers or headers).get(b"grpc-status"):
        return _BY_STATUS.get(status, 500)
    code = dict(headers).get(b":status", b"")
    return int(code) if re.fullmatch(rb"[45][0-9][0-9]", code) else 502


def of_refusal(code: int) -> int:
    return _OF_REFUSAL.get(code, UNAVAILABLE)


def status_fields(status: int, message: str) -> Fields:
    text = quote(message, _PRINTABLE, errors="replace")
    return (b"grpc-status", b"%d" % status), (b"grpc-message", text.encode())


def parse_timeout(value: bytes) -> float | None:
    match = _TIMEOUT.fullmatch(value)
    return int(match[1]) * _UNIT_SECONDS[match[2]] if match else None


def format_timeout(seconds: float) -> bytes:
    """Rounded up, so that the pod never gives up before its caller does."""
    for unit in (b"m", b"S", b"M"):
        if (count := max(1, math.ceil(seconds / _UNIT_SECONDS[unit]))) < 10**8:
            return b"%d%s" % (count, unit)
    return b"%dH" % (seconds // 3600)
