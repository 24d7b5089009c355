"""What goes over the wire, in both directions."""

import asyncio
import gzip
import hashlib
import os
import random
from contextlib import suppress

import aiohttp
import pytest
from aiohttp import web

from tests.router.rig import HOST, Gate, saying, until

EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
GET = b"GET / HTTP/1.1\r\nHost: iris.ns\r\n\r\n"
LAST_GET = b"GET / HTTP/1.1\r\nHost: iris.ns\r\nConnection: close\r\n\r\n"
CHUNKED_POST = b"POST / HTTP/1.1\r\nHost: iris.ns\r\nTransfer-Encoding: chunked\r\n\r\n"
MEBIBYTE = b"x" * (1 << 20)


async def replying(rig, response):
    """Serves a pod that gives one fixed answer. Returns the heads that it receives."""
    heads = []

    async def converse(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(response)

    rig.serve(await rig.raw_pod(converse))
    return heads


async def echo(request):
    response = web.StreamResponse()
    await response.prepare(request)
    async for data in request.content.iter_any():
        await response.write(data)
    return response


async def stalls(progress):
    """Waits until `progress()` has begun and then stopped moving, and returns it."""
    before = await until(progress)
    while True:
        await asyncio.sleep(0.3)
        if progress() == before:
            return before
        before = progress()


async def test_a_request_keeps_its_bytes_and_loses_its_hop_by_hop_headers(rig):
    heads = await replying(rig, EMPTY)
    await rig.raw(
        b"GET //a/../b%2f%7e;c?x=%20+&&y? HTTP/1.1\r\nHost: iris.ns\r\n"
        b"x-odd: caf\xe9\r\nX-Twice: 1\r\nX-Twice: 2\r\nCookie: a=b\r\n"
        b"Connection: close, X-Private, Host\r\nX-Private: 1\r\nKeep-Alive: 5\r\nTE: trailers\r\n"
        b"Proxy-Authorization: x\r\ntidegate-revision: v1\r\nUpgrade: h2c\r\n"
        b"X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nForwarded: for=x\r\n\r\n"
    )
    assert heads == [
        b"GET //a/../b%2f%7e;c?x=%20+&&y? HTTP/1.1\r\nHost: iris.ns\r\n"
        b"x-odd: caf\xe9\r\nX-Twice: 1\r\nX-Twice: 2\r\nCookie: a=b\r\n"
        b"X-Forwarded-Proto: https\r\nForwarded: for=x\r\n"
        b"X-Forwarded-For: 192.0.2.1, 127.0.0.1\r\nVia: 1.1 tidegate\r\n"
        b"X-Forwarded-Host: iris.ns\r\nForwarded: for=127.0.0.1\r\n\r\n"
    ]


async def test_a_response_keeps_its_bytes_and_gains_only_its_revision(rig):
    body = gzip.compress(b"hello")
    kept = (
        b"HTTP/1.1 302 Gone Fishing\r\nLocation: /x\r\nSet-Cookie: a=1\r\nSet-Cookie: b=\xe9\r\n"
        b"Content-Encoding: gzip\r\nContent-Length: %d\r\n" % len(body)
    )
    dropped = b"Connection: X-Private\r\nX-Private: 1\r\nTidegate-Revision: forged\r\n"
    await replying(rig, b"HTTP/1.1 103 Early Hints\r\n\r\n" + kept + dropped + b"\r\n" + body)
    added = b"Connection: close\r\nTidegate-Revision: v1\r\n"
    assert await rig.raw(LAST_GET) == kept + added + b"\r\n" + body


async def test_an_absolute_target_names_the_host(rig):
    heads = await replying(rig, EMPTY)
    await rig.raw(b"GET http://iris.ns/a?b HTTP/1.1\r\nHost: other.ns\r\nConnection: close\r\n\r\n")
    assert heads[0].startswith(b"GET /a?b HTTP/1.1\r\nHost: iris.ns\r\n")


async def test_connection_cannot_strip_the_bodys_length(rig):
    rig.serve(await rig.pod(echo))
    headers = {"Connection": "Content-Length"}
    assert await rig.call("POST", headers=headers, data=GET) == (200, GET.decode())


@pytest.mark.parametrize("size", [0, 1, 65_536, 65_537, 3_000_000])
@pytest.mark.parametrize("chunked", [None, True])
async def test_bodies_pass_untouched_on_reused_connections(rig, size, chunked):
    rig.serve(await rig.pod(echo))
    body = os.urandom(size)
    headers = {"Content-Encoding": "gzip"}  # it isn't, so decompressing it would fail
    for _ in range(3):
        async with rig.open("POST", data=body, headers=headers, chunked=chunked) as response:
            assert hashlib.sha256(await response.read()).digest() == hashlib.sha256(body).digest()
    assert rig.table.busy == {}


async def test_connections_to_a_pod_are_reused_and_closed_once_idle(rig):
    transports = set()

    async def handle(request):
        transports.add(request.transport)
        return web.Response(status=int(request.path[1:]), text="body")

    rig.serve(await rig.pod(handle))
    assert await rig.call("HEAD", "/200") == (200, "")
    assert await rig.call("GET", "/204") == (204, "")
    assert await rig.call("GET", "/304") == (304, "")
    assert await rig.call("GET", "/500") == (500, "body")
    assert len(transports) < 4
    await until(lambda: all(transport.is_closing() for transport in transports))


@pytest.mark.parametrize(
    ("method", "first"),
    [
        (b"GET", EMPTY),
        (b"GET", EMPTY + b"H"),
        (b"GET", EMPTY + b"HTTP/1.1 500 Stray\r\nX-Stray: 1\r\n"),
        (b"GET", EMPTY + b"HTTP/1.1 500 Stray\r\nX-Stray: \0"),
        (b"GET", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Late: 1\r\n\r\n"),
        (b"GET", b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nX-Empty:\r\n\r\n"),
        (b"GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n"),
        (b"HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"),
    ],
)
async def test_nothing_of_a_response_reaches_the_next_on_its_connection(rig, method, first):
    async def converse(reader, writer):
        for response in (first, b"HTTP/1.1 201 \r\nContent-Length: 2\r\n\r\nok"):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(response)

    rig.serve(await rig.raw_pod(converse))
    answer = await rig.raw(GET.replace(b"GET", method) + LAST_GET)
    added = b"Connection: close\r\nTidegate-Revision: v1\r\n"
    assert answer.endswith(b"HTTP/1.1 201 \r\nContent-Length: 2\r\n" + added + b"\r\nok")


async def test_a_body_that_ends_with_the_connection_reaches_old_and_new_clients(rig):
    await replying(rig, b"HTTP/1.0 200 OK\r\n\r\n" + MEBIBYTE)
    assert await rig.call() == (200, MEBIBYTE.decode())
    answer = await rig.raw(b"GET / HTTP/1.0\r\nHost: iris.ns\r\nConnection: keep-alive\r\n\r\n")
    assert answer.partition(b"\r\n\r\n")[2] == MEBIBYTE


async def test_pipelined_requests_are_answered_in_order(rig):
    async def say_path(request):
        return web.Response(text=request.path)

    rig.serve(await rig.pod(say_path))
    answer = await rig.raw(GET.replace(b" / ", b" /one ") + LAST_GET.replace(b" / ", b" /two "))
    assert b"/oneHTTP/1.1 200" in answer and answer.endswith(b"/two")


@pytest.mark.parametrize("size", [2, 200_000])
async def test_a_pipeline_that_fills_the_queue_is_answered_to_its_end(rig, size):
    rig.serve(await rig.pod(saying("ok")))
    post = b"POST / HTTP/1.1\r\nHost: iris.ns\r\nContent-Length: %d\r\n\r\n" % size + bytes(size)
    assert (await rig.raw(post * 70 + LAST_GET)).count(b"HTTP/1.1 200") == 71


async def test_expect_continue_is_answered(rig):
    rig.serve(await rig.pod(echo))
    assert await rig.call("POST", data=b"body", expect100=True) == (200, "body")


async def test_each_event_arrives_before_the_next_is_written(rig):
    events = asyncio.Queue()

    async def stream(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        while event := await events.get():
            await response.write(event)
        return response

    rig.serve(await rig.pod(stream))
    async with asyncio.timeout(20), rig.open() as response:
        for event in (b"data: 1\n\n", b"data: 2\n\n"):
            events.put_nowait(event)
            assert await response.content.readuntil(b"\n\n") == event
        assert rig.meter().in_flight == 1
        events.put_nowait(b"")
        assert await response.read() == b""


async def test_a_client_that_does_not_read_slows_the_pod(rig):
    written = 0

    async def flood(request):
        nonlocal written
        response = web.StreamResponse()
        await response.prepare(request)
        for written in range(1, 129):  # noqa: B007
            await response.write(MEBIBYTE)
        return response

    rig.serve(await rig.pod(flood))
    async with rig.open() as response:
        assert await stalls(lambda: written) < 64
        assert sum([len(data) async for data in response.content.iter_any()]) == 128 << 20


async def test_a_pod_that_does_not_read_slows_the_client(rig):
    sent, go = 0, asyncio.Event()

    async def flood():
        nonlocal sent
        for sent in range(1, 129):  # noqa: B007
            yield MEBIBYTE

    async def read_late(request):
        await go.wait()
        sizes = [len(data) async for data in request.content.iter_any()]
        return web.Response(text=str(sum(sizes)))

    rig.serve(await rig.pod(read_late))
    call = rig.later("POST", data=flood())
    assert await stalls(lambda: sent) < 64
    go.set()
    assert await call == (200, str(128 << 20))


async def test_an_answer_that_comes_before_the_body_ends_is_passed_on(rig):
    async def refuse(request):
        return web.Response(status=413, text="too large")

    rig.serve(await rig.pod(refuse))
    reader, writer = await rig.connect(CHUNKED_POST + b"1\r\nx\r\n")
    assert (await reader.readuntil(b"too large")).startswith(b"HTTP/1.1 413")
    writer.write(b"0\r\n\r\n" + GET)
    assert (await reader.readuntil(b"too large")).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("start", [GET, CHUNKED_POST + b"1\r\nx\r\n"])
async def test_a_client_that_leaves_is_no_longer_served_or_counted(rig, start):
    gate = Gate()
    rig.serve(await rig.pod(gate))
    _, writer = await rig.connect(start)
    await until(lambda: gate.waiting)
    writer.close()
    await until(lambda: not gate.waiting)
    assert (rig.table.busy, rig.meter().in_flight, rig.meter().codes) == ({}, 0, {499: 1})


@pytest.mark.parametrize(
    "start", [b"Content-Length: 9\r\n\r\npart", b"Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n"]
)
@pytest.mark.parametrize("rest", [b"", b"zz\r\n"])
async def test_a_broken_off_answer_never_looks_complete(rig, start, rest):
    go = asyncio.Event()

    async def break_off(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n" + start)
        await go.wait()
        writer.write(rest)

    rig.serve(await rig.raw_pod(break_off))
    async with asyncio.timeout(20), rig.open() as response:
        go.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
    assert rig.meter().errors == {"BrokenResponse": 1}


@pytest.mark.parametrize(
    "response",
    [b"", b"nonsense\r\n\r\n", b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: tcp\r\n\r\n"],
)
async def test_no_valid_answer_is_502(rig, response):
    await replying(rig, response)
    assert (await rig.call())[0] == 502


@pytest.mark.parametrize(
    ("request_bytes", "code"),
    [
        (b"\x16\x03\x01 not http\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\n\r\n", 400),
        (GET[:-2] + b"Host: other.ns\r\n\r\n", 400),
        (GET[:-2] + b"X: " + b"x" * 33_000 + b"\r\n\r\n", 400),
        (GET[:-2] + b"X: x\r\n" * 129 + b"\r\n", 400),
        (GET[:-2] + (b"X: " + b"x" * 30_000 + b"\r\n") * 3 + b"\r\n", 431),
        (GET.replace(b" / ", b" /" + b"x" * 17_000 + b" "), 400),
        (CHUNKED_POST[:-2] + b"Content-Length: 1\r\n\r\nx", 400),
        (b"CONNECT iris.ns:80 HTTP/1.1\r\nHost: iris.ns\r\n\r\n", 405),
        (GET[:-2] + b"Content-Length: 5\r\n\r\nx", 408),
        (CHUNKED_POST + b"1\r\nx\r\n", 408),
    ],
    ids=range(11),
)
async def test_a_bad_request_is_refused_quietly(new_rig, caplog, request_bytes, code):
    rig = await new_rig(body_pause_seconds=0.1)
    rig.serve(await rig.pod(saying("fine")))
    reader, _ = await rig.connect(request_bytes)
    assert int((await reader.readline()).split()[1]) == code
    assert await rig.call() == (200, "fine")
    assert not [record for record in caplog.records if record.name.startswith("controller")]


async def chat(request):
    socket = web.WebSocketResponse(protocols=["chat"], max_msg_size=0)
    await socket.prepare(request)
    await socket.send_str("welcome")
    async for message in socket:
        if message.data == "bye":
            await socket.close(code=4001)
        else:
            await socket.send_bytes(message.data)
    return socket


def dial(rig, **options):
    return rig.http.ws_connect(rig.url, headers={"Host": HOST}, max_msg_size=0, **options)


@pytest.mark.parametrize("compress", [0, 15])
async def test_a_websocket_passes_through_and_counts_as_in_flight(rig, compress):
    rig.serve(await rig.pod(chat))
    async with dial(rig, protocols=["chat"], compress=compress) as socket:
        assert (socket.protocol, await socket.receive_str()) == ("chat", "welcome")
        data = os.urandom(3_000_000)
        await socket.send_bytes(data)
        assert await socket.receive_bytes() == data
        assert rig.meter().in_flight == 1
        await socket.send_str("bye")
        assert (await socket.receive()).data == 4001
    await until(lambda: not rig.meter().in_flight)
    assert (rig.table.busy, rig.meter().codes) == ({}, {101: 1})


async def test_a_declined_upgrade_is_an_ordinary_answer(rig):
    rig.serve(await rig.pod(saying("no")))
    with pytest.raises(aiohttp.WSServerHandshakeError) as error:
        await dial(rig)
    assert error.value.status == 200
    assert await rig.call() == (200, "no")


async def test_shutdown_waits_for_uploads_and_websockets(rig):
    async def either(request):
        return await (chat if "Upgrade" in request.headers else echo)(request)

    rig.serve(await rig.pod(either))
    reader, writer = await rig.connect(CHUNKED_POST + b"3\r\none\r\n")
    await reader.readuntil(b"one")
    async with dial(rig) as socket:
        await socket.receive_str()
        stopping = asyncio.create_task(rig.listener.stop(timeout=60))
        await asyncio.sleep(0.1)
        with pytest.raises(ConnectionRefusedError):
            await rig.connect()
        await socket.send_bytes(b"still here")
        assert await socket.receive_bytes() == b"still here"
    writer.write(b"3\r\ntwo\r\n0\r\n\r\n")
    assert (await reader.read()).endswith(b"two\r\n0\r\n\r\n")
    assert await stopping == 0


async def test_shutdown_first_asks_clients_to_reconnect(rig):
    rig.serve(await rig.pod(saying("ok")))
    stopping = asyncio.create_task(rig.listener.stop(delay=60))
    rig.callback(stopping.cancel)
    assert b"Connection: close" in await rig.raw(GET)


async def test_shutdown_cuts_what_outlasts_its_timeout(rig):
    gate = Gate()
    rig.serve(await rig.pod(gate))
    reader, _ = await rig.connect(GET)
    await until(lambda: gate.waiting)
    assert await rig.listener.stop(timeout=0.1) == 1
    assert await reader.read() == b""


async def test_requests_cut_off_at_any_point_leave_nothing_behind(rig, caplog):
    chance = random.Random(7)
    pods = [await rig.pod(echo), await rig.pod(echo), rig.dead_pod()]
    whole = []

    async def call_and_maybe_leave():
        body = chance.randbytes(chance.choice([10, 70_000, 600_000]))
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(chance.choice([0.001, 0.01, 0.05, 20])),
                rig.open("POST", data=body, chunked=chance.choice([None, True])) as response,
            ):
                whole.append(await response.read() == body)

    for _ in range(40):
        rig.serve(*chance.sample(pods, chance.randrange(3)))
        calls = asyncio.gather(*(call_and_maybe_leave() for _ in range(8)))
        await asyncio.sleep(chance.random() / 200)
        rig.serve(*pods)
        await calls

    await until(lambda: not rig.proxy.in_flight)
    meter = rig.meter()
    assert len(whole) > 40 and all(whole) and meter.codes[499]
    assert (rig.table.busy, meter.in_flight, meter.held, meter.errors) == ({}, 0, 0, {})
    assert not [each for each in caplog.records if each.name.startswith(("controller", "asyncio"))]


@pytest.mark.parametrize("trailer", [b"", b"X-Late: 0\r\n"])
@pytest.mark.parametrize("at_once", [False, True])
async def test_a_trailer_does_not_become_a_header_of_the_next_request(rig, trailer, at_once):
    seen = []

    async def pod(request):
        seen.append(request.headers.get("X-Late"))
        return web.Response(body=await request.read())

    rig.serve(await rig.pod(pod))
    end = b"0\r\n" + trailer + b"\r\n"
    reader, writer = await rig.connect(CHUNKED_POST + b"2\r\nhi\r\n" + end * at_once)
    if not at_once:
        await until(lambda: seen)
        writer.write(end)
    head = await reader.readuntil(b"\r\n\r\nhi")
    assert (b"Connection: close" in head) == bool(trailer)
    writer.write(LAST_GET)
    with suppress(ConnectionError):
        await reader.read()
    assert seen == ([None] if trailer else [None, None])
