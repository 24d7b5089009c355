"""Rewrites the heads of requests and responses. What isn't the proxy's business keeps its bytes."""

from functools import cache

from aiohttp import HttpVersion, HttpVersion11, hdrs
from aiohttp.http import RawResponseMessage
from multidict import CIMultiDictProxy

from controller.api.kfservice.routing import REVISION_HEADER
from controller.router.downstream import Request
from controller.router.limits import MAX_HEAD_BYTES, Refusal

_HOP_BY_HOP = frozenset(
    {
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"trailer",
        b"transfer-encoding",
        b"upgrade",
        REVISION_HEADER.lower().encode(),
    }
)
_REWRITTEN = _HOP_BY_HOP | {b"expect", b"host", b"x-forwarded-for"}
_WEBSOCKET = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _options(headers: CIMultiDictProxy[str]) -> set[bytes]:
    listed = _bytes(",".join(headers.getall(hdrs.CONNECTION, ())))
    return {name.strip() for name in listed.lower().split(b",")}


def _dropped(headers: CIMultiDictProxy[str], always: frozenset[bytes]) -> frozenset[bytes]:
    if hdrs.CONNECTION not in headers:
        return always
    # Without its length, a body would be read as the next message.
    return always | (_options(headers) - {b"content-length"})


def _lines(fields: tuple[tuple[bytes, bytes], ...], dropped: frozenset[bytes]) -> bytes:
    lines: list[bytes] = []
    for name, value in fields:
        if name.lower() not in dropped:
            lines += (name, b": ", value, b"\r\n")
    return b"".join(lines)


@cache
def _via(version: HttpVersion) -> str:
    return f"{version.major}.{version.minor} tidegate"


def destination(request: Request) -> tuple[str, str]:
    """The host and the request target. An absolute target overrides Host (RFC 9112, 3.2.2)."""
    head = request.head
    if head.method != "CONNECT":
        if head.path.startswith("/") or head.path == "*":
            return head.headers.get(hdrs.HOST, ""), head.path
        url = request.url
        return url.raw_authority.rpartition("@")[2], url.raw_path_qs
    raise Refusal(405, "BadRequest", "CONNECT is not supported")


def wants_websocket(headers: CIMultiDictProxy[str]) -> bool:
    return headers.get(hdrs.UPGRADE, "").lower() == "websocket" and b"upgrade" in _options(headers)


def request_head(request: Request, host: str, target: str, *, websocket: bool) -> bytes:
    message, peer = request.head, request.client.address
    headers, chain = message.headers, peer
    if hdrs.X_FORWARDED_FOR in headers:
        chain = ", ".join([*headers.getall(hdrs.X_FORWARDED_FOR), peer])
    dropped = _dropped(headers, _REWRITTEN)
    added = f"X-Forwarded-For: {chain}\r\nVia: {_via(message.version)}\r\n"
    if hdrs.X_FORWARDED_HOST not in headers or b"x-forwarded-host" in dropped:
        added += f"X-Forwarded-Host: {host}\r\n"
    if hdrs.X_FORWARDED_PROTO not in headers or b"x-forwarded-proto" in dropped:
        added += "X-Forwarded-Proto: http\r\n"
    if hdrs.FORWARDED in headers:
        added += f'Forwarded: for="[{peer}]"\r\n' if ":" in peer else f"Forwarded: for={peer}\r\n"
    if hdrs.TRANSFER_ENCODING in headers:
        added += f"Transfer-Encoding: {', '.join(headers.getall(hdrs.TRANSFER_ENCODING))}\r\n"
    head = b"".join(
        (
            _bytes(f"{message.method} {target} HTTP/1.1\r\nHost: {host}\r\n"),
            _lines(message.raw_headers, dropped),
            _bytes(added),
            _WEBSOCKET if websocket else b"",
            b"\r\n",
        )
    )
    if len(head) > MAX_HEAD_BYTES:
        raise Refusal(431, "BadRequest", f"the headers exceed {MAX_HEAD_BYTES} bytes")
    return head


def response_head(
    request: Request,
    message: RawResponseMessage,
    revision: str,
    *,
    chunked: bool,
    keep_alive: bool,
) -> bytes:
    lines = _lines(message.raw_headers, _dropped(message.headers, _HOP_BY_HOP))
    if chunked:
        codings = message.headers[hdrs.TRANSFER_ENCODING] if message.chunked else "chunked"
        lines += _bytes(f"Transfer-Encoding: {codings}\r\n")
    if message.code == 101:
        lines += _WEBSOCKET
    elif not keep_alive:
        lines += b"Connection: close\r\n"
    elif request.head.version < HttpVersion11:
        lines += b"Connection: keep-alive\r\n"
    status = _bytes(f"HTTP/1.1 {message.code} {message.reason}\r\n")
    return status + lines + f"{REVISION_HEADER}: {revision}\r\n\r\n".encode()
