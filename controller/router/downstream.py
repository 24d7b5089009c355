"""Connections from HTTP clients."""

import asyncio

from aiohttp import StreamReader, web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import RawRequestMessage

from controller.router.flow import ResumesOnDemand

_NO_TRAILER = b"\r\n0\r\n\r\n"  # how a chunked body then ends


class Request(web.BaseRequest):
    """Has its parts as plain attributes: each of aiohttp's properties costs a call and a cache."""

    ATTRS = web.BaseRequest.ATTRS | {"head", "body", "client"}

    head: RawRequestMessage
    body: StreamReader
    client: "Client"


class Client(ResumesOnDemand, web.RequestHandler):
    """aiohttp's handler of one connection, with less to do for each request."""

    address = "unknown"
    spent = False  # it takes no further request
    _last_bytes = b""
    _chunked_body: StreamReader | None = None  # until it has ended

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._request_factory = self._make_request
        if peer := self.peername:
            self.address = peer[0]

    def data_received(self, data: bytes) -> None:
        size = len(_NO_TRAILER)
        self._last_bytes = self._last_bytes[-size:] + data[-size:]
        super().data_received(data)
        if self._chunked_body:
            self._close_after_trailer(self._chunked_body)

    def _close_after_trailer(self, body: StreamReader) -> None:
        """aiohttp would add the last trailer to the next request, which may be another caller's.

        A request that is pipelined behind it is the same caller's.
        """
        self._chunked_body = None if body.is_eof() else body
        if body.is_eof() and not (self._messages or self._last_bytes.endswith(_NO_TRAILER)):
            self.spent = True
            self.close()

    def _make_request(
        self,
        head: RawRequestMessage,
        body: StreamReader,
        protocol: web.RequestHandler,
        writer: AbstractStreamWriter,
        task: "asyncio.Task[None]",
    ) -> Request:
        if self._messages:  # the parser also pauses by itself, when many are pipelined
            self._may_be_paused = True
        if head.chunked:
            self._close_after_trailer(body)
        request = Request(head, body, protocol, writer, task, self._loop)
        request.head, request.body, request.client = head, body, self
        return request
