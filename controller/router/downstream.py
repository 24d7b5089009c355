"""Connections from HTTP clients."""

import asyncio

from aiohttp import StreamReader, web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import RawRequestMessage

from controller.router.flow import ResumesOnDemand


class Request(web.BaseRequest):
    """Has its parts as plain attributes: each of aiohttp's properties costs a call and a cache."""

    ATTRS = web.BaseRequest.ATTRS | {"head", "body", "client"}

    head: RawRequestMessage
    body: StreamReader
    client: "Client"


class Client(ResumesOnDemand, web.RequestHandler):
    """aiohttp's handler of one connection, with less to do for each request."""

    address = "unknown"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._request_factory = self._make_request
        if peer := self.peername:
            self.address = peer[0]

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
        request = Request(head, body, protocol, writer, task, self._loop)
        request.head, request.body, request.client = head, body, self
        return request
