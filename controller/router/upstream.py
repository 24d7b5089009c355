"""Connections to pods.

aiohttp's `ClientSession` is not used: it sends some requests twice, rewrites URLs and headers,
and can't say whether a failed request was sent. Its response parser is used.
"""

import asyncio
import fcntl
import socket
import struct
import sys
import termios
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar, cast

from aiohttp import ClientPayloadError, StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage

from controller.router.flow import ResumesOnDemand
from controller.router.limits import BUFFER_BYTES, MAX_FIELD_BYTES, MAX_FIELDS

CONNECT_SECONDS = 3.0
# Shorter than any common server's idle timeout (gunicorn's is 2 s), so that a server doesn't
# close a connection just as it is reused.
IDLE_SECONDS = 1.0
LOST_SECONDS = 60.0  # with no acknowledgement from a pod's node
# From Linux's tcp_info: retransmits, and milliseconds since the last data sent and ACK received.
_TCP_INFO = struct.Struct("=2xB41xI8xI")


class Unreachable(Exception):
    """The pod took no connection."""


class Connection(ResumesOnDemand, ResponseHandler):
    """One connection to a pod, carrying one request at a time."""

    def __init__(self) -> None:
        super().__init__(asyncio.get_running_loop())
        self.idle_since = 0.0
        self.unsent = False  # the pod closed the connection before any of the request reached it
        self._request_bytes = 0
        self._response_body: StreamReader | None = None
        self._plain = False  # the last response was neither to a HEAD nor chunked
        self._next_check: asyncio.TimerHandle | None = None

    async def establish(self) -> None:
        self._watch_node()

    def _watch_node(self) -> None:
        """TCP sends no keep-alive probe while it retransmits, which it does for 15 minutes.

        TCP_USER_TIMEOUT would end that, but also an upload to a pod that is slow to read.
        """
        if self.transport is None:
            return
        if is_unanswered(self.transport):
            self._parser = None  # as for a reset
            self.transport.abort()
        else:
            self._next_check = self._loop.call_later(LOST_SECONDS / 6, self._watch_node)

    def begin(self, data: bytes, *, head_only: bool) -> None:
        """Sends the start of a request, or all of it."""
        self._response_body = None
        if head_only or not self._parser_is_as_new():
            self.set_response_params(
                skip_payload=head_only,
                read_until_eof=True,
                auto_decompress=False,
                read_bufsize=BUFFER_BYTES,
                max_field_size=MAX_FIELD_BYTES,
                max_headers=MAX_FIELDS,
            )
        self._request_bytes = len(data)
        if self.transport is None or self.transport.is_closing():
            self.unsent = True
            raise ConnectionResetError("the connection is closed")
        self.transport.write(data)

    def _parser_is_as_new(self) -> bool:
        """A parser is costly to make, but nothing of one response may reach the next.

        It keeps the last trailer of a chunked body, and any bytes that came behind the response.
        """
        if not self._plain or self._may_be_paused or self._parser is None:
            return False
        try:
            return self._parser.feed_eof() is None  # which has no effect between messages
        except HttpProcessingError:
            return False

    async def write(self, data: bytes) -> None:
        """Sends more, and waits while the pod isn't keeping up."""
        if self.transport is None or self.transport.is_closing():
            raise ConnectionResetError("the connection is closed")
        self._request_bytes = 0
        self.transport.write(data)
        await self._drain_helper()

    async def response(self) -> tuple[RawResponseMessage, StreamReader]:
        while True:
            message, body = await self.read()
            if message.code >= 200 or message.code == 101:
                self._response_body = body
                self._plain = not (self._skip_payload or message.chunked)
                if not self.connected:
                    self._fail_unfinished_body()
                return message, body

    def eof_received(self) -> None:
        # A FIN acknowledges all that arrived before the close. If it leaves the whole request
        # unacknowledged, the server closed first and can't have read it. A reset proves nothing.
        if self._request_bytes and self.transport is not None:
            self.unsent = _unacknowledged(self.transport) >= self._request_bytes
        super().eof_received()

    def connection_lost(self, exc: BaseException | None) -> None:
        if self._next_check:
            self._next_check.cancel()
        if exc is not None:
            self._parser = None  # it would take this for the end of a body that has no length
        super().connection_lost(exc)
        self._fail_unfinished_body()

    def _fail_unfinished_body(self) -> None:
        body = self._response_body
        if body is not None and not body.is_eof() and body.exception() is None:
            body.set_exception(ClientPayloadError("the response is incomplete"))


def _unacknowledged(transport: asyncio.Transport) -> int:
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            descriptor = transport.get_extra_info("socket").fileno()
            (queued,) = struct.unpack("i", fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4)))
            return int(queued) + transport.get_write_buffer_size()
    return 0


def is_unanswered(transport: asyncio.Transport) -> bool:
    if sys.platform == "linux":
        with suppress(OSError, ValueError, struct.error):
            sock = transport.get_extra_info("socket")
            info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            retransmits, since_sent, since_ack = _TCP_INFO.unpack(info)
            return bool(retransmits and since_ack > max(since_sent, 1000 * LOST_SECONDS))
    return False


def detect_lost_node(transport: asyncio.BaseTransport) -> None:
    """A response may take any time, so only keep-alive probes tell a dead node from a slow one."""
    sock = transport.get_extra_info("socket")
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "linux":
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3)


class _Pooled(Protocol):
    idle_since: float

    @property
    def should_close(self) -> bool: ...
    async def establish(self) -> None: ...
    def is_connected(self) -> bool: ...
    def close(self) -> None: ...
    def abort(self) -> None: ...


_C = TypeVar("_C", bound=_Pooled)


class Pool(Generic[_C]):
    """The idle connections to one pod. Pods share nothing, so a slow one holds up no other."""

    def __init__(self, kind: Callable[[], _C], host: str, port: int) -> None:
        self._kind = kind
        self._host = host
        self._port = port
        self._idle: deque[_C] = deque()
        self._sweep_due = False

    async def get(self, *, reuse: bool) -> _C:
        if reuse and (idle := self.take()) is not None:
            return idle
        try:
            return await self._connect()
        except OSError as error:  # of which TimeoutError is one
            raise Unreachable from error

    def take(self) -> _C | None:
        while self._idle:
            connection = self._idle.pop()
            fresh = time.monotonic() - connection.idle_since < IDLE_SECONDS
            if fresh and connection.is_connected() and not connection.should_close:
                return connection
            connection.close()
        return None

    async def _connect(self) -> _C:
        loop, connection = asyncio.get_running_loop(), self._kind()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                transport, _ = await loop.create_connection(
                    lambda: cast(asyncio.Protocol, connection), self._host, self._port
                )
                await connection.establish()
        except BaseException:
            connection.abort()
            raise
        detect_lost_node(transport)
        return connection

    def give_back(self, connection: _C) -> None:
        if connection.should_close:
            connection.abort()
            return
        connection.idle_since = time.monotonic()
        self._idle.append(connection)
        if not self._sweep_due:
            self._sweep_later()

    def _sweep_later(self) -> None:
        self._sweep_due = True
        asyncio.get_running_loop().call_later(IDLE_SECONDS, self._sweep)

    def _sweep(self) -> None:
        self._sweep_due = False
        while self._idle and time.monotonic() - self._idle[0].idle_since >= IDLE_SECONDS:
            self._idle.popleft().close()
        if self._idle:
            self._sweep_later()
