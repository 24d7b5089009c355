"""The port that HTTP clients call, from binding it to the last response."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from controller.failure import Failure
from controller.kube.admin import ALL_ADDRESSES, Address
from controller.router import limits
from controller.router.downstream import Client
from controller.router.proxy import Proxy

BACKLOG = 2048
_POLL_SECONDS = 0.02
_FLUSH_SECONDS = 5.0


def _not_a_clients_mistake(record: logging.LogRecord) -> bool:
    """A malformed request gets its 400; it must not also fill the log with tracebacks."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


_log = logging.getLogger(__name__)
_log.addFilter(_not_a_clients_mistake)


class Listener:
    """Binds at once, so that a port in use is known at once, and accepts only from `start`."""

    def __init__(self, proxy: Proxy, host: str, port: int) -> None:
        self._proxy = proxy
        self._socket = bind(host, port)
        self.port: int = self._socket.getsockname()[1]
        handle: Any = proxy.handle  # each Client makes the kind of request that it takes
        self._server = web.Server(handle, handler_cancellation=True)
        self._accepting: asyncio.Server | None = None

    def _client(self) -> Client:
        return Client(
            self._server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            logger=_log,
            auto_decompress=False,
            keepalive_timeout=limits.CLIENT_IDLE_SECONDS,
            read_bufsize=limits.BUFFER_BYTES,
            max_line_size=limits.MAX_TARGET_BYTES,
            max_field_size=limits.MAX_FIELD_BYTES,
            max_headers=limits.MAX_FIELDS,
        )

    @property
    def started(self) -> bool:
        return self._accepting is not None

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._accepting = await loop.create_server(self._client, sock=self._socket, backlog=BACKLOG)

    async def stop(self, delay: float = 0.0, timeout: float = 0.0) -> int:
        """Accepts for `delay` more, then waits `timeout` for requests. Returns how many it cut."""
        self._proxy.closing = True
        if self._accepting is None:
            self._socket.close()
            return 0
        await asyncio.sleep(delay)
        self._accepting.close()
        # aiohttp's own shutdown stops reading, which would stall uploads and WebSockets.
        await asyncio.sleep(min(timeout, _POLL_SECONDS))
        await wait_while(lambda: self._proxy.in_flight, timeout)
        cut = self._proxy.in_flight
        await self._close_connections(0.0 if cut else _FLUSH_SECONDS)
        return cut

    async def _close_connections(self, patience: float) -> None:
        transports = [each.transport for each in self._server.connections if each.transport]
        for transport in transports:
            transport.close()
        await wait_while(lambda: any(x.get_write_buffer_size() for x in transports), patience)
        for transport in transports:
            transport.abort()
        await self._server.shutdown(_FLUSH_SECONDS)


async def wait_while(busy: Callable[[], object], seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while busy():
                await asyncio.sleep(_POLL_SECONDS)


def bind(host: str, port: int) -> socket.socket:
    if host == ALL_ADDRESSES:
        host = "::" if socket.has_dualstack_ipv6() else ""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server(
            (host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::"
        )
    except (OSError, UnicodeError, TypeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise Failure(f"cannot listen on {Address(host, port)}: {cause.lower()}") from None
