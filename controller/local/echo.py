"""The HTTP and gRPC servers of a simulated container. They say who they are and what was asked."""

import asyncio
import json
from collections.abc import Container, Iterable
from contextlib import suppress

import structlog
from aiohttp import WSMsgType, web

from controller.kube.objects import Json
from controller.local.behaviours import Behaviour
from controller.router import grpc_status
from controller.router.http2 import ServerPeer, Stream

_ECHOED_BYTES = 1 << 16
_GRPC_STATUS = {4: grpc_status.INVALID_ARGUMENT, 5: grpc_status.INTERNAL}  # for 4xx and 5xx

log = structlog.get_logger()


class Echo:
    def __init__(self, identity: Json, behaviour: Behaviour) -> None:
        self._behaviour = behaviour
        self.loaded = False  # the port opens first, as that of a server still loading its model
        self._identity = identity
        self._server = web.Server(self._answer, handler_cancellation=True, access_log=None)
        self._listeners: list[asyncio.Server] = []
        self._grpc_clients: set[ServerPeer] = set()

    async def open(self, address: str, ports: Iterable[int], grpc_ports: Container[int]) -> None:
        loop = asyncio.get_running_loop()
        for port in ports:
            server = self._grpc_server if port in grpc_ports else self._server
            try:
                listener = await loop.create_server(
                    server, address, port, backlog=1024, start_serving=False
                )
            except OSError as error:  # a port below 1024, or one the host holds on every address
                log.warning("simulated pod cannot listen", **self._identity, error=str(error))
            else:
                self._listeners.append(listener)
                await listener.start_serving()

    def cut(self) -> None:
        """Ends as a killed process does: requests in flight get no reply."""
        self.loaded = False  # for a connection that was accepted and is not yet listed
        for listener in self._listeners:
            listener.close()
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        for client in list(self._grpc_clients):
            client.abort()

    def _grpc_server(self) -> asyncio.Protocol:
        return ServerPeer(self._answer_call, self._grpc_clients)

    async def _answer_call(self, call: Stream) -> None:
        """Any method sends each message back."""
        identity = [(name.encode(), value.encode()) for name, value in self._identity.items()]
        if not self.loaded:
            status = grpc_status.status_fields(grpc_status.UNAVAILABLE, "not ready yet")
            call.send_headers([*grpc_status.HEAD, *identity, *status], end=True)
            return
        await asyncio.sleep(self._behaviour.reply_after)
        call.send_headers([*grpc_status.HEAD, *identity])
        while data := await call.read():
            await call.write(data)
        code = _GRPC_STATUS.get(self._behaviour.status // 100, 0)
        call.send_headers(grpc_status.status_fields(code, "simulated" if code else ""), end=True)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self.loaded:
            return web.json_response({**self._identity, "error": "not ready yet"}, status=503)
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self._mirror(request)
        try:
            delay = float(request.query.get("delay", 0)) + self._behaviour.reply_after
            status = int(request.query.get("status", self._behaviour.status))
            events = int(request.query.get("stream", 0))
            interval = float(request.query.get("interval", 0.1))
        except ValueError as error:
            return web.json_response({**self._identity, "error": str(error)}, status=400)
        reply = {**self._identity, **await _describe(request)}
        if self._behaviour.prediction is not None:
            reply["predictions"] = [self._behaviour.prediction]
        if delay:
            await asyncio.sleep(delay)
        if events:
            return await self._stream(request, events, interval)
        return web.json_response(reply, status=status)

    async def _stream(
        self, request: web.BaseRequest, events: int, interval: float
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        chat = request.path.endswith("/v1/chat/completions")
        with suppress(ConnectionError):
            await response.prepare(request)
            for index in range(events):
                await asyncio.sleep(interval if index else 0)
                event = {**self._identity, "event": index} | (_token(index) if chat else {})
                await response.write(f"data: {json.dumps(event)}\n\n".encode())
            if chat:
                await response.write(b"data: [DONE]\n\n")
        return response

    async def _mirror(self, request: web.BaseRequest) -> web.StreamResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            if message.type is WSMsgType.TEXT:
                await socket.send_str(message.data)
            elif message.type is WSMsgType.BINARY:
                await socket.send_bytes(message.data)
        return socket


def _token(index: int) -> Json:
    usage = {"prompt_tokens": 1, "completion_tokens": index + 1}
    return {"choices": [{"index": 0, "delta": {"content": f"{index} "}}], "usage": usage}


async def _describe(request: web.BaseRequest) -> Json:
    head, size = b"", 0
    async for chunk in request.content.iter_any():
        head += chunk[: _ECHOED_BYTES - len(head)]
        size += len(chunk)
    return {
        "method": request.method,
        "path": request.raw_path,
        "headers": {name.lower(): value for name, value in request.headers.items()},
        "body": head.decode(errors="replace"),
        "size": size,
    }
