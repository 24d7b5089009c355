"""HTTP/2 streams on asyncio. The `h2` library does the protocol, and this its I/O.

gRPC's own asyncio server is not used, as it doesn't show a call's authority, which names the
service. It would also hold and decompress whole messages.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hyperframe.frame import Frame, GoAwayFrame

from controller.router.limits import MAX_HEAD_BYTES, MAX_STREAMS, STREAM_WINDOW_BYTES

Fields = Sequence[tuple[bytes, bytes]]

LARGEST = 2**31 - 1  # of a window, and of a stream's number
# Streams stop writing long before this, so only replies to pings that nobody reads can reach it.
_MAX_UNSENT_BYTES = 16 << 20


class Broken(ConnectionError):
    """The stream was reset, or its connection is gone."""


class Refused(Broken):
    """The peer says that it has not acted on the stream."""


class _Machine(H2Connection):
    def _receive_goaway_frame(self, frame: GoAwayFrame) -> tuple[list[Frame], list[events.Event]]:
        """h2 would end the connection, but a graceful GOAWAY lets the open streams finish."""
        event = events.ConnectionTerminated()
        event.last_stream_id = frame.last_stream_id
        return [], [event]


class Stream:
    """One task may read it while another writes."""

    def __init__(self, peer: "Peer", number: int) -> None:
        self._peer, self.number = peer, number
        self.headers: Fields = ()
        self.trailers: Fields = ()
        self.unread = bytearray()
        self.unacknowledged = 0  # `unread` with its padding
        self.ended = False  # the peer has sent all of its side
        self.finished = False  # and we have of ours
        self.error: Broken | None = None
        self.task: asyncio.Task[None] | None = None  # cancelled if the stream breaks
        self.readable, self.writable = asyncio.Event(), asyncio.Event()

    @property
    def remote(self) -> str:
        return self._peer.remote

    async def until(self, ready: Callable[[], object]) -> None:
        """What arrived before the stream broke can still be read."""
        while not (ready() or self.ended):
            self._require_sound()
            self.readable.clear()
            await self.readable.wait()

    async def read(self) -> bytes:
        """Empty at the end. The peer may send only as much as has been read, and one window."""
        while True:
            await self.until(lambda: self.unacknowledged)
            data, self.unread = bytes(self.unread), bytearray()
            self._peer.acknowledge(self)
            if data or self.ended:
                return data

    def send_headers(self, fields: Fields, *, end: bool = False) -> None:
        self._require_sound()
        self._peer.machine.send_headers(self.number, fields, end_stream=end)
        self.finished = end
        self._peer.flush_soon()

    async def write(self, data: bytes, *, end: bool = False) -> None:
        peer, rest = self._peer, memoryview(data)
        while rest or (end and not self.finished):
            self._require_sound()
            window = peer.machine.local_flow_control_window(self.number)
            if peer.paused or window < min(1, len(rest)):
                self.writable.clear()
                await self.writable.wait()
                continue
            size = min(window, peer.machine.max_outbound_frame_size)
            part, rest = rest[:size], rest[size:]
            self.finished = end and not rest
            peer.machine.send_data(self.number, bytes(part), end_stream=self.finished)
            peer.flush_soon(len(part))

    def fail(self, error: Broken) -> None:
        self.error = self.error or error
        self.readable.set()
        self.writable.set()
        if self.task:
            self.task.cancel()

    def _require_sound(self) -> None:
        if self.error:
            raise self.error


class Peer(asyncio.Protocol):
    """Either end of a connection."""

    transport: asyncio.Transport

    def __init__(self, *, client: bool) -> None:
        # h2 ends the whole connection for one odd header, even a trailing space, which gRPC allows.
        self.machine = _Machine(
            H2Configuration(
                client_side=client,
                validate_inbound_headers=False,
                normalize_inbound_headers=False,
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
            )
        )
        self.machine.local_settings = Settings(
            client,
            {
                SettingCodes.ENABLE_PUSH: 0,
                SettingCodes.MAX_CONCURRENT_STREAMS: MAX_STREAMS,
                SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
                SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW_BYTES,
            },
        )
        self.streams: dict[int, Stream] = {}
        self.remote = "unknown"
        self.connected = False
        self.paused = False
        self.leaving = False  # the peer wants no new stream
        self.greeted = asyncio.Event()  # the peer's settings have come, or never will
        self.idle_since = monotonic()
        self._loop = asyncio.get_running_loop()
        self._unflushed: int | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.connected = True
        if address := transport.get_extra_info("peername"):
            self.remote = address[0]
        self.machine.initiate_connection()
        # Only the streams' own windows limit them, so a held or slow one stalls no other.
        self.machine.increment_flow_control_window(
            LARGEST - self.machine.inbound_flow_control_window
        )
        self.flush()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self.machine.receive_data(data):
                self._handle(event)
        except ProtocolError:
            self.flush()  # h2 has written why
            self.abort()
        else:
            self.flush_soon()

    def connection_lost(self, exc: Exception | None) -> None:
        self.connected, self.leaving = False, True
        self.greeted.set()
        for stream in self.streams.values():
            stream.fail(Broken("the connection is closed"))

    def is_connected(self) -> bool:
        return self.connected and not self.transport.is_closing()

    def pause_writing(self) -> None:
        self.paused = True

    def resume_writing(self) -> None:
        self.paused = False
        self._wake_writers(0)

    def flush_soon(self, size: int = 0) -> None:
        """Small frames of one turn of the loop go in one packet."""
        if self._unflushed is None:
            self._loop.call_soon(self.flush)
        self._unflushed = (self._unflushed or 0) + size
        if self._unflushed >= STREAM_WINDOW_BYTES:
            self.flush()

    def flush(self) -> None:
        self._unflushed = None
        if (data := self.machine.data_to_send()) and self.is_connected():
            self.transport.write(data)
            if self.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
                self.abort()

    def acknowledge(self, stream: Stream) -> None:
        size, stream.unacknowledged = stream.unacknowledged, 0
        if size:
            self.machine.acknowledge_received_data(size, stream.number)
            self.flush_soon()

    def release(self, stream: Stream) -> None:
        del self.streams[stream.number]
        self.idle_since = monotonic()
        if not (stream.error or (stream.ended and stream.finished)):
            code = ErrorCodes.NO_ERROR if stream.finished else ErrorCodes.INTERNAL_ERROR
            self.machine.reset_stream(stream.number, code)
            self.flush_soon()
        self.acknowledge(stream)

    def close(self) -> None:
        self.machine.close_connection()
        self.flush()
        self.transport.close()
        self.connection_lost(None)

    def abort(self) -> None:
        if self.connected:
            self.transport.abort()
        self.connection_lost(None)

    def accept(self, stream: Stream) -> None:
        """The peer has opened it."""

    def _handle(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived():
                stream = self.streams[event.stream_id] = Stream(self, event.stream_id)
                stream.headers = event.headers
                self.accept(stream)
            case events.RemoteSettingsChanged():
                self.greeted.set()
                self._wake_writers(0)
            case events.WindowUpdated():
                self._wake_writers(event.stream_id)
            case events.ConnectionTerminated():
                self.leaving = True
                for number, stream in self.streams.items():
                    if self.machine.config.client_side and number > (event.last_stream_id or 0):
                        stream.fail(Refused("the server is going away"))
            case _ if known := self.streams.get(getattr(event, "stream_id", 0)):
                _deliver(event, known)

    def _wake_writers(self, number: int) -> None:
        for each in [number] if number else self.streams:
            if stream := self.streams.get(each):
                stream.writable.set()


def _deliver(event: events.Event, stream: Stream) -> None:
    match event:
        case events.ResponseReceived():
            stream.headers = event.headers
        case events.DataReceived():
            stream.unread += event.data
            stream.unacknowledged += event.flow_controlled_length
        case events.TrailersReceived():
            stream.trailers = event.headers
        case events.StreamEnded():
            stream.ended = True
        case events.StreamReset():
            refused = event.error_code == ErrorCodes.REFUSED_STREAM
            stream.fail((Refused if refused else Broken)("the stream was reset"))
    stream.readable.set()


Handler = Callable[[Stream], Coroutine[Any, Any, None]]


class ServerPeer(Peer):
    """Runs `handle` for each stream, and is in `connections` while it is open."""

    def __init__(self, handle: Handler, connections: set["ServerPeer"]) -> None:
        super().__init__(client=False)
        self._handler, self._connections = handle, connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connections.add(self)
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        super().connection_lost(exc)

    def accept(self, stream: Stream) -> None:
        async def run() -> None:
            with suppress(Broken):
                await self._handler(stream)

        stream.task = asyncio.create_task(run())
        stream.task.add_done_callback(lambda _: self.release(stream))

    def ask_to_leave(self) -> None:
        """The client finishes its open streams here, and takes new ones elsewhere."""
        self.flush()
        if self.is_connected():
            self.transport.write(GoAwayFrame(last_stream_id=LARGEST).serialize())
