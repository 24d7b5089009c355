"""gRPC connections to pods.

Each carries one call at a time. A server answers some calls, and floods of cancelled ones, by
closing the connection, which must not end another caller's call.
"""

import asyncio

from controller.router import upstream
from controller.router.http2 import LARGEST, Fields, Peer, Stream


class GrpcConnection(Peer):
    def __init__(self) -> None:
        super().__init__(client=True)
        self._next_check: asyncio.TimerHandle | None = None

    async def establish(self) -> None:
        """Until the pod's settings come, it is not known to speak HTTP/2."""
        await self.greeted.wait()
        if self.should_close:
            raise ConnectionResetError("the pod closed the connection")
        self._watch_node()

    @property
    def should_close(self) -> bool:
        used_up = self.machine.highest_outbound_stream_id >= LARGEST
        return self.leaving or used_up or not self.machine.remote_settings.max_concurrent_streams

    def begin(self, fields: Fields) -> Stream:
        stream = Stream(self, self.machine.get_next_available_stream_id())
        self.streams[stream.number] = stream
        stream.send_headers(fields)
        return stream

    def connection_lost(self, exc: Exception | None) -> None:
        if self._next_check:
            self._next_check.cancel()
        super().connection_lost(exc)

    def _watch_node(self) -> None:
        if upstream.is_unanswered(self.transport):
            self.abort()
        else:
            self._next_check = self._loop.call_later(upstream.LOST_SECONDS / 6, self._watch_node)
