"""The port that gRPC clients call, from binding it to the last response."""

import asyncio
from time import monotonic

from controller.router import limits
from controller.router.http2 import ServerPeer
from controller.router.listener import BACKLOG, bind, wait_while
from controller.router.proxy import Proxy
from controller.router.upstream import detect_lost_node

_LEAVE_SECONDS = 2.0


class _Client(ServerPeer):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        detect_lost_node(transport)
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self) -> None:
        left = limits.CLIENT_IDLE_SECONDS - (0 if self.streams else monotonic() - self.idle_since)
        if left > 0:
            self._next_check = self._loop.call_later(left, self._close_if_idle)
        else:
            self.close()


class GrpcListener:
    """Binds at once, and accepts only from `start`."""

    def __init__(self, proxy: Proxy, host: str, port: int) -> None:
        self._proxy = proxy
        self._socket = bind(host, port)
        self.port: int = self._socket.getsockname()[1]
        self._clients: set[ServerPeer] = set()
        self._accepting: asyncio.Server | None = None

    async def start(self) -> None:
        self._accepting = await asyncio.get_running_loop().create_server(
            lambda: _Client(self._proxy.handle_call, self._clients),
            sock=self._socket,
            backlog=BACKLOG,
        )

    async def stop(self, delay: float = 0.0, timeout: float = 0.0) -> int:
        """Accepts for `delay` more, then waits `timeout` for calls. Returns how many it cut."""
        if self._accepting is None:
            self._socket.close()
            return 0
        await asyncio.sleep(delay)
        self._accepting.close()
        for client in list(self._clients):
            client.ask_to_leave()

        def calls() -> int:
            return sum(len(client.streams) for client in self._clients)

        until = monotonic() + timeout
        while self._clients and monotonic() < until:
            await wait_while(calls, until - monotonic())
            # A client closes once it has read all. Until then, a call may still be on its way.
            await wait_while(lambda: self._clients and not calls(), _LEAVE_SECONDS)
            if not calls():
                break
        cut = calls()
        for client in list(self._clients):
            client.close()
        return cut
