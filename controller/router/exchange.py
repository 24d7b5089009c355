"""Carries one HTTP request to a pod and its response back, at the pace of the slower side."""

import asyncio
import socket
import struct
from contextlib import suppress

from aiohttp import EMPTY_PAYLOAD, ClientError, HttpVersion11, StreamReader, hdrs, web
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import HttpProcessingError, RawResponseMessage

from controller.router import base_url, heads
from controller.router.answers import Answer
from controller.router.carrier import CONNECTION_BYTES, Carrier, NeverSent
from controller.router.downstream import Request
from controller.router.limits import (
    BUFFER_BYTES,
    MAX_PROMPT_BYTES,
    MAX_READ_AHEAD_BYTES,
    Limits,
    Refusal,
)
from controller.router.predictions import MAX_COMPARED_BYTES, Reply
from controller.router.spool import Backlog, Spool
from controller.router.table import Endpoint
from controller.router.tally import CLIENT_LEFT
from controller.router.upstream import Connection, Unreachable

_UPSTREAM_ERRORS = (ClientError, HttpProcessingError, OSError)
_PAUSED_BODY_BYTES = 2 * BUFFER_BYTES + (256 << 10)  # the buffer, and the read that overfills it
_LAST_CHUNK = b"0\r\n\r\n"


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""


def _reset_on_close(transport: asyncio.Transport | None, reset: bool) -> None:
    if transport is not None:
        with suppress(OSError):
            linger = struct.pack("ii", reset, 0)
            transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, linger
            )


def _require_prompt_size(size: int) -> None:
    if size > MAX_PROMPT_BYTES:
        raise Refusal(413, "BadRequest", f"the body may have {MAX_PROMPT_BYTES >> 20} MiB")


def _require_end(answer: Answer, revision: str) -> None:
    answer.end()
    if answer.cut:
        raise Refusal(502, "BrokenResponse", f"a pod of {revision} ended its stream unfinished")


class Exchange(Carrier):
    _backlog: Backlog | None = None  # the part of a streamed body that has been read already

    def __init__(
        self, request: Request, host: str, target: str, limits: Limits, spool: Spool
    ) -> None:
        self._request = request
        self._limits = limits
        self._spool = spool
        self._head = head = request.head
        self._websocket = head.method == "GET" and heads.wants_websocket(head.headers)
        self._chunked = hdrs.TRANSFER_ENCODING in head.headers
        self._opening = heads.request_head(request, host, target, websocket=self._websocket)
        self._upload_error: Refusal | None = None
        self.reusable = False  # the connection to the pod is at a message boundary
        self.keep_alive = not head.should_close
        self._kept: bytearray | None = None  # the reply so far, if a copy's is to be compared

    @property
    def repeatable(self) -> bool:
        return not (self.streamed or self._websocket)

    def header(self, name: str) -> str:
        return self._head.headers.get(name, "")

    def expect_copy(self) -> None:
        super().expect_copy()
        self._kept = bytearray()

    async def send_copy(
        self, endpoint: Endpoint, answer: Answer | None
    ) -> tuple[int, Reply | None]:
        """A reply that is too long to compare is read to its end all the same."""
        connection, whole = None, False
        try:
            connection = await endpoint.pool.get(reuse=True)
            connection.begin(self._opening, head_only=self._head.method == "HEAD")
            message, body = await connection.response()
            kept = await _read_copy(message, body, answer)
            whole = True
        except (Unreachable, *_UPSTREAM_ERRORS):
            # A connection that the pod had already closed says nothing about its answers.
            return CLIENT_LEFT if connection is not None and connection.unsent else 502, None
        finally:
            if connection is not None and whole:
                endpoint.pool.give_back(connection)
            elif connection is not None:
                connection.abort()
        if answer and (answer.cut or answer.errored):
            return 502, None
        reply = Reply(bytes(kept), message.headers.get("Content-Encoding", ""))
        return message.code, reply if len(kept) <= MAX_COMPARED_BYTES else None

    @property
    def footprint(self) -> int:
        return CONNECTION_BYTES + len(self._opening) + self.streamed * _PAUSED_BODY_BYTES

    async def read_small_body(self) -> None:
        body = self._request.body
        if body is EMPTY_PAYLOAD:
            return
        if body.is_eof():
            self._send_with_head(body.read_nowait())
            return
        await self._invite_body()
        if self._chunked or (self._request.content_length or 0) > BUFFER_BYTES:
            self.streamed = True
            return
        parts = []
        while not body.at_eof():
            parts.append(body.read_nowait() if body.is_eof() else await self._read_body())
        self._send_with_head(b"".join(parts))

    async def read_whole_body(self) -> bytes:
        """A large one then waits in the spool, so the caller should not keep what it gets."""
        request, backlog = self._request, Backlog(self._spool)
        self._backlog = backlog
        _require_prompt_size(request.content_length or 0)
        if not request.body.is_eof():
            await self._invite_body()
        while not request.body.at_eof():
            data = await self._read_body()
            _require_prompt_size(len(backlog) + len(data))
            if not backlog.add(data):
                raise Refusal(503, "SpoolFull", "the router has no room for a body of this size")
        self.streamed = len(backlog) > BUFFER_BYTES
        if self.streamed:
            return backlog.peek()
        self._send_with_head(whole := backlog.take())
        return whole

    async def read_ahead(self) -> None:
        """TCP tells of a close only after all that was sent before it has been read."""
        body, backlog = self._request.body, self._backlog or Backlog(self._spool)
        self._backlog = backlog
        with suppress(web.RequestPayloadError, HttpProcessingError, OSError):  # raised again later
            while not (body.is_eof() or self._spool.crowded):
                if not backlog.add(await body.readany()) or len(backlog) >= MAX_READ_AHEAD_BYTES:
                    return

    def end(self) -> None:
        super().end()
        if self._backlog is not None:
            self._backlog.clear()

    async def _invite_body(self) -> None:
        expects = self.header(hdrs.EXPECT).lower() == "100-continue"
        if expects and self._head.version >= HttpVersion11:
            await self._request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _send_with_head(self, body: bytes) -> None:
        self._opening += _chunk(body) + _LAST_CHUNK if self._chunked else body

    async def send(self, endpoint: Endpoint, revision: str, *, reuse: bool, last: bool) -> None:
        connection = await endpoint.pool.get(reuse=reuse)
        try:
            self._begin(connection, last=last)
            respond = self._respond_and_upload if self.streamed else self._respond
            await respond(connection, revision)
        finally:
            if self.reusable:
                endpoint.pool.give_back(connection)
            else:
                connection.abort()  # which tells the server that nobody awaits the answer

    def _begin(self, connection: Connection, *, last: bool) -> None:
        """With `last`, the client is told to close its connection afterwards."""
        try:
            connection.begin(self._opening, head_only=self._head.method == "HEAD")
        except ConnectionError:
            raise NeverSent from None
        if last:
            self.keep_alive = False

    async def _respond_and_upload(self, connection: Connection, revision: str) -> None:
        """A server may answer before it has read the body, so both directions run at once."""
        upload = asyncio.create_task(self._upload(connection))
        try:
            await self._respond(connection, revision)
        finally:
            if not (upload.done() and upload.result()):
                self.reusable = False
                upload.cancel()
                await asyncio.wait([upload])

    async def _read_body(self) -> bytes:
        try:
            async with asyncio.timeout(self._limits.body_pause_seconds):
                return await self._request.body.readany()
        except TimeoutError:
            raise Refusal(408, "BadRequest", "the request's body stopped arriving") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise Refusal(400, "BadRequest", "the request's body is malformed") from None

    async def _upload(self, connection: Connection) -> bool:
        backlog = self._backlog
        try:
            while data := (backlog is not None and backlog.take()) or await self._read_body():
                await connection.write(_chunk(data) if self._chunked else data)
            if self._chunked:
                await connection.write(_LAST_CHUNK)
        except Refusal as refusal:
            self._upload_error = refusal
            connection.abort()
            return False
        except OSError:
            return False
        return True

    async def _respond(self, connection: Connection, revision: str) -> None:
        try:
            message, body = await connection.response()
        except _UPSTREAM_ERRORS:
            if connection.unsent and not self.streamed:
                raise NeverSent from None
            raise self._upload_error or Refusal(
                502, "NoResponse", f"a pod of {revision} took the request and gave no valid answer"
            ) from None
        if message.code == 101:
            await self._tunnel(connection, message, revision)
        else:
            await self._relay(message, body, revision)

    async def _relay(self, message: RawResponseMessage, body: StreamReader, revision: str) -> None:
        request = self._request
        unsized = not (
            hdrs.CONTENT_LENGTH in message.headers
            or self._head.method == "HEAD"
            or message.code in (204, 304)
        )
        chunked = unsized and self._head.version >= HttpVersion11
        ends_by_closing = unsized and not chunked
        if ends_by_closing or request.client.spent:
            self.keep_alive = False
        if self.answer:
            self.answer.begin(message.code, message.headers)
        pending = heads.response_head(
            request, message, revision, chunked=chunked, keep_alive=self.keep_alive
        )
        # The head goes out with whatever of the body is here, and never waits for more.
        data = await self._read_response(body, revision) if body.is_eof() else b""
        if self.answer and body.at_eof():
            _require_end(self.answer, revision)
        self.code = message.code
        if ends_by_closing:  # so that a cut, even by the router's death, can't pass for the end
            _reset_on_close(request.transport, True)
        if not body.at_eof():
            await request.writer.write(pending)
            pending, data = (
                b"",
                await self._pump(body, revision, chunked=chunked, sized=not unsized),
            )
        self.reusable = True
        await request.writer.write(pending + (_chunk(data) + _LAST_CHUNK if chunked else data))
        if ends_by_closing and request.transport is not None:
            request.transport.set_write_buffer_limits(0)
            await request.writer.drain()
            _reset_on_close(request.transport, False)
        if self._reply and self._kept is not None and message.code < 300:
            encoding = message.headers.get("Content-Encoding", "")
            self._reply.set_result(Reply(bytes(self._kept), encoding))

    async def _pump(
        self, body: StreamReader, revision: str, *, chunked: bool, sized: bool
    ) -> bytes:
        """Relays all but the last piece, which it returns once the response has proved whole."""
        writer, answer = self._request.writer, self.answer
        try:
            while True:
                data = b""
                data = await self._read_response(body, revision)
                if body.at_eof():
                    break
                await writer.write(_chunk(data) if chunked else data)
            if answer:
                _require_end(answer, revision)
        except Refusal as refusal:
            if answer and answer.streamed and not sized:
                data += answer.last_words(base_url.error_body(refusal))
                with suppress(ConnectionError):
                    await writer.write(_chunk(data) if chunked else data)
            raise
        return data

    async def _read_response(self, body: StreamReader, revision: str) -> bytes:
        try:
            data = await body.readany()
        except _UPSTREAM_ERRORS:
            raise self._upload_error or Refusal(
                502, "BrokenResponse", f"a pod of {revision} broke off its answer"
            ) from None
        if self.answer:
            self.answer.feed(data)
        if self._kept is not None:
            self._kept += data
            self._kept = self._kept if len(self._kept) <= MAX_COMPARED_BYTES else None
        return data

    async def _tunnel(
        self, connection: Connection, message: RawResponseMessage, revision: str
    ) -> None:
        """Passes WebSocket bytes both ways unparsed, so extensions and subprotocols just work."""
        if not (self._websocket and connection.upgraded) or self.streamed:
            raise Refusal(502, "NoResponse", f"a pod of {revision} switched protocols unasked")
        request = self._request
        self.code, self.keep_alive = message.code, False
        await request.writer.write(
            heads.response_head(request, message, revision, chunked=False, keep_alive=False)
        )
        from_client, from_pod = _Tap(request.protocol), _Tap(connection)
        request.protocol.set_parser(from_client)  # type: ignore[arg-type]
        connection.set_parser(from_pod, None)
        if not connection.connected:
            from_pod.feed_eof()

        async def to_pod() -> None:
            with suppress(OSError):
                while data := await from_client.reader.readany():
                    await connection.write(data)

        sending = asyncio.create_task(to_pod())
        try:
            while data := await from_pod.reader.readany():
                await request.writer.write(data)
        finally:
            sending.cancel()
            await asyncio.wait([sending])
            # A client may leave right behind its closing frame.
            if connection.transport is not None and connection.is_connected():
                connection.transport.write(from_client.reader.read_nowait())
            connection.close()


async def _read_copy(
    message: RawResponseMessage, body: StreamReader, answer: Answer | None
) -> bytearray:
    kept = bytearray()
    if answer:
        answer.begin(message.code, message.headers)
    while data := await body.readany():
        kept += data if len(kept) <= MAX_COMPARED_BYTES else b""
        if answer:
            answer.feed(data)
    if answer:
        answer.end()
    return kept


class _Tap:
    """Stands where aiohttp expects a WebSocket parser, and yields the raw bytes."""

    def __init__(self, protocol: BaseProtocol) -> None:
        self.reader = StreamReader(protocol, BUFFER_BYTES, loop=asyncio.get_running_loop())

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        self.reader.feed_data(data)
        return False, b""

    def feed_eof(self) -> None:
        self.reader.feed_eof()
