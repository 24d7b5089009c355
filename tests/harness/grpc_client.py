"""gRPC's own client, sending messages as plain bytes. It blocks, so it runs on threads."""

import asyncio
import queue
from contextlib import suppress

import grpc

ECHO = "/test.Service/Echo"


class GrpcClient:
    def __init__(self, address, host=None):
        options = {
            "grpc.enable_http_proxy": 0,
            "grpc.enable_retries": 0,  # which would hide a lost call
            "grpc.max_receive_message_length": -1,
            "grpc.use_local_subchannel_pool": 1,
        } | ({"grpc.default_authority": host} if host else {})
        self.channel = grpc.insecure_channel(address, list(options.items()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def begin(self, message=b"hello", method=ECHO, timeout=60, **options):
        return self.channel.unary_unary(method).future(message, timeout=timeout, **options)

    async def call(self, *arguments, **options):
        return await ended(self.begin(*arguments, **options))

    def stream(self, method=ECHO):
        return Conversation(self.channel.stream_stream(method))


async def ended(call):
    """The call, for its `code()`, `details()`, `result()` and metadata."""
    with suppress(grpc.FutureCancelledError):
        await asyncio.to_thread(call.exception)
    return call


def said(call, name):
    return dict(call.initial_metadata()).get(name)


class Conversation:
    def __init__(self, method):
        self._outbox = queue.SimpleQueue()
        self.call = method(iter(self._outbox.get, None), timeout=120)
        self.call.add_callback(lambda: self._outbox.put(None))

    def send(self, message):
        self._outbox.put(message)

    async def receive(self):
        return await asyncio.to_thread(next, self.call, None)

    async def ask(self, message):
        self.send(message)
        return await self.receive()

    async def end(self):
        self._outbox.put(None)
        return await asyncio.to_thread(self.call.code)
