"""Pods that vanish under a request, with no orderly close."""

import asyncio
import ctypes
import socket
import struct
import sys

import aiohttp
import pytest

from controller.router import upstream
from controller.router.table import Backend
from tests.router.rig import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's TCP")

SO_ATTACH_FILTER = 26
BPF_RETURN = 6
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture
def accept(rig, monkeypatch):
    """Gives the pod's end of the next connection, once a request has begun on it."""
    monkeypatch.setattr(upstream, "IDLE_SECONDS", 600)
    monkeypatch.setattr(upstream, "LOST_SECONDS", 0.3)
    listening = rig.enter_context(socket.create_server(("127.0.0.1", 0)))
    listening.setblocking(False)
    rig.serve(Backend("pod", *listening.getsockname()))

    async def accepted():
        loop = asyncio.get_running_loop()
        connection = rig.enter_context((await loop.sock_accept(listening))[0])
        await loop.sock_recv(connection, 4096)
        return connection

    return accepted


def lose_node(connection):
    """The socket drops every packet from now on, so nothing is acknowledged."""
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(drop_all))
    connection.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)


async def test_a_request_on_an_open_connection_to_a_lost_node_ends(rig, accept):
    first = rig.later()
    connection = await accept()
    connection.send(OK)
    assert await first == (200, "ok")
    lose_node(connection)
    second = rig.later()
    await until(second.done)
    assert (second.result()[0], rig.table.busy) == (502, {})


async def test_a_pod_that_is_only_slow_to_read_is_not_taken_for_lost(rig, accept):
    size = 1 << 24
    call = rig.later("POST", data=aiohttp.BytesPayload(b"x" * (size - 1) + b"\0"))
    connection = await accept()
    await asyncio.sleep(3 * upstream.LOST_SECONDS)
    while not (data := await asyncio.get_running_loop().sock_recv(connection, size)).endswith(
        b"\0"
    ):
        assert data
    connection.send(OK)
    assert await call == (200, "ok")


async def test_a_reset_is_not_the_end_of_a_body_that_ends_with_the_connection(rig, accept):
    opening = asyncio.ensure_future(rig.open())
    connection = await accept()
    connection.send(b"HTTP/1.0 200 OK\r\n\r\nhalf")
    async with await opening as response:
        assert await response.content.readexactly(4) == b"half"
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
