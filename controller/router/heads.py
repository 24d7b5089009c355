"""Rewrites the heads of requests and responses. What isn't the proxy's business keeps its bytes."""

from aiohttp import HttpVersion11, web
from aiohttp.http import RawResponseMessage
from multidict import CIMultiDictProxy

from controller.api.kfservice.routing import REVISION_HEADER
from controller.router.limits import MAX_HEAD_BYTES, Refusal

_REVISION = REVISION_HEADER.encode()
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
        _REVISION.lower(),
    }
)
_REWRITTEN = _HOP_BY_HOP | {b"expect", b"host", b"x-forwarded-for"}
_WEBSOCKET = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _options(headers: CIMultiDictProxy[str]) -> set[bytes]:
    listed = _bytes(",".join(headers.getall("Connection", ())))
    return {name.strip() for name in listed.lower().split(b",")}


def _dropped(headers: CIMultiDictProxy[str], always: frozenset[bytes]) -> frozenset[bytes]:
    if "Connection" not in headers:
        return always
    # Without its length, a body would be read as the next message.
    return always | (_options(headers) - {b"content-length"})


def _lines(fields: tuple[tuple[bytes, bytes], ...], dropped: frozenset[bytes]) -> list[bytes]:
    return [b"%s: %s\r\n" % field for field in fields if field[0].lower() not in dropped]


def destination(request: web.BaseRequest) -> tuple[str, str]:
    """The host and the request target. An absolute target overrides Host (RFC 9112, 3.2.2)."""
    target = request.raw_path
    if target.startswith("/") or target == "*":
        if request.method != "CONNECT":
            return request.headers.get("Host", ""), target
    elif request.method != "CONNECT":
        url = request.url
        return url.raw_authority.rpartition("@")[2], url.raw_path_qs
    raise Refusal(405, "BadRequest", "CONNECT is not supported")


def wants_websocket(headers: CIMultiDictProxy[str]) -> bool:
    return headers.get("Upgrade", "").lower() == "websocket" and b"upgrade" in _options(headers)


def request_head(request: web.BaseRequest, host: str, target: str, *, websocket: bool) -> bytes:
    headers = request.headers
    peer = request.remote or "unknown"
    chain = ", ".join([*headers.getall("X-Forwarded-For", ()), peer])
    major, minor = request.version
    dropped = _dropped(headers, _REWRITTEN)
    added = f"X-Forwarded-For: {chain}\r\nVia: {major}.{minor} tidegate\r\n"
    if "X-Forwarded-Host" not in headers or b"x-forwarded-host" in dropped:
        added += f"X-Forwarded-Host: {host}\r\n"
    if "X-Forwarded-Proto" not in headers or b"x-forwarded-proto" in dropped:
        added += "X-Forwarded-Proto: http\r\n"
    if "Forwarded" in headers:
        added += f'Forwarded: for="[{peer}]"\r\n' if ":" in peer else f"Forwarded: for={peer}\r\n"
    if "Transfer-Encoding" in headers:
        added += f"Transfer-Encoding: {', '.join(headers.getall('Transfer-Encoding'))}\r\n"
    head = b"".join(
        [
            _bytes(f"{request.method} {target} HTTP/1.1\r\nHost: {host}\r\n"),
            *_lines(request.raw_headers, dropped),
            _bytes(added),
            _WEBSOCKET if websocket else b"",
            b"\r\n",
        ]
    )
    if len(head) > MAX_HEAD_BYTES:
        raise Refusal(431, "BadRequest", f"the headers exceed {MAX_HEAD_BYTES} bytes")
    return head


def response_head(
    request: web.BaseRequest,
    message: RawResponseMessage,
    revision: str,
    *,
    chunked: bool,
    keep_alive: bool,
) -> bytes:
    lines = _lines(message.raw_headers, _dropped(message.headers, _HOP_BY_HOP))
    if chunked:
        codings = message.headers["Transfer-Encoding"] if message.chunked else "chunked"
        lines.append(_bytes(f"Transfer-Encoding: {codings}\r\n"))
    if message.code == 101:
        lines.append(_WEBSOCKET)
    elif not keep_alive:
        lines.append(b"Connection: close\r\n")
    elif request.version < HttpVersion11:
        lines.append(b"Connection: keep-alive\r\n")
    return b"HTTP/1.1 %d %s\r\n%s%s: %s\r\n\r\n" % (
        message.code,
        _bytes(message.reason),
        b"".join(lines),
        _REVISION,
        revision.encode(),
    )
