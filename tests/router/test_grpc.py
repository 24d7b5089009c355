"""gRPC through the router, between gRPC's own client and server."""

import asyncio
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode

from controller.api.kfservice.routing import Comparison, Routing
from controller.router import grpc_status
from controller.router.grpc_listener import GrpcListener
from controller.router.grpc_upstream import GrpcConnection
from controller.router.http2 import ServerPeer
from controller.router.table import Backend, Backends
from controller.router.upstream import Pool
from tests.harness.grpc_client import GrpcClient, ended, said
from tests.router.rig import HOST, IRIS, saying, target, totals, until

MIB = 1 << 20


class Pod:
    """Its `Echo` sends each message back, and `Flood` sends until it is cancelled."""

    def __init__(self, rig, status=StatusCode.OK, options=()):
        self.status, self.calls, self.open, self.flooded = status, [], set(), 0
        self.may_answer = threading.Event()
        self.may_answer.set()
        methods = {"Echo": self._echo, "Flood": self._flood}
        handlers = {x: grpc.stream_stream_rpc_method_handler(y) for x, y in methods.items()}
        self.server = grpc.server(
            ThreadPoolExecutor(32),
            [grpc.method_handlers_generic_handler("test.Service", handlers)],
            options=[("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0), *options],
        )
        port = self.server.add_insecure_port("127.0.0.1:0")
        self.backend = Backend(f"pod-{port}", "127.0.0.1", port, port)
        self.server.start()
        rig.callback(self.server.stop, None)
        rig.callback(self.may_answer.set)

    def _echo(self, messages, context):
        self.calls.append((context.invocation_metadata(), context.time_remaining()))
        self.open.add(context)
        context.add_callback(lambda: self.open.discard(context))
        self.may_answer.wait()
        context.set_trailing_metadata([("cost-bin", b"\x00\xff")])
        if self.status is not StatusCode.OK:
            context.abort(self.status, "100% naïve: ")
        yield from messages

    def _flood(self, messages, context):
        while context.is_active():
            self.flooded += 1
            yield bytes(MIB)


async def listen(rig):
    rig.grpc = GrpcListener(rig.proxy, "127.0.0.1", 0)
    await rig.grpc.start()
    rig.push_async_callback(rig.grpc.stop)
    return connect(rig)


def connect(rig, host=f"{HOST}:9000"):
    return rig.enter_context(GrpcClient(f"127.0.0.1:{rig.grpc.port}", host))


@pytest.fixture
async def caller(rig):
    return await listen(rig)


async def test_messages_metadata_and_statuses_pass_both_ways(rig, caller):
    rig.serve((pod := Pod(rig)).backend)
    sent = [("key-bin", b"\x00\xfe"), ("authorization", "Bearer "), ("twice", "1"), ("twice", "2")]
    call = await caller.call(metadata=[*sent, ("tidegate-revision", "other")])
    assert (call.result(), said(call, "tidegate-revision")) == (b"hello", "v1")
    assert dict(call.trailing_metadata()) == {"cost-bin": b"\x00\xff"}
    received = [tuple(each) for each in pod.calls[0][0] if each[0] != "user-agent"]
    assert sorted(received) == sorted([*sent, ("x-forwarded-for", "127.0.0.1")])

    for message in (b"", os.urandom(9 * MIB)):
        for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
            assert (await caller.call(message, compression=compression)).result() == message

    for pod.status in (StatusCode.INVALID_ARGUMENT, StatusCode.INTERNAL):
        call = await caller.call(bytes(MIB))  # answered before it is read
        assert (call.code(), call.details()) == (pod.status, "100% naïve: ")
    assert (await caller.call(method="/test.Service/None")).code() is StatusCode.UNIMPLEMENTED
    assert rig.meter().codes == {200: 5, 400: 1, 500: 1, 501: 1}
    assert (rig.meter().in_flight, rig.table.busy, rig.meter().errors) == (0, {}, {})


async def test_the_calls_of_one_connection_are_split_and_spread(rig, caller):
    old, new = [Pod(rig), Pod(rig)], Pod(rig)
    pods = {"v1": [each.backend for each in old], "v2": [new.backend]}
    rig.route(target("v1", 80), target("v2", 20), canary="v2", **pods)
    served = Counter([said(await caller.call(), "tidegate-revision") for _ in range(50)])
    assert (served, [len(each.calls) for each in old]) == ({"v1": 40, "v2": 10}, [20, 20])
    assert said(await connect(rig, f"canary.{HOST}").call(), "tidegate-revision") == "v2"


async def test_a_stream_is_in_flight_until_it_ends_and_a_cancel_reaches_the_pod(rig, caller):
    rig.serve((pod := Pod(rig)).backend)
    first, second = caller.stream(), caller.stream()
    assert [await each.ask(b"1") for each in (first, second)] == [b"1", b"1"]
    rig.serve()  # as in a drain
    assert (rig.table.busy, await first.ask(b"2")) == ({pod.backend.uid: 2}, b"2")
    second.call.cancel()
    await until(lambda: len(pod.open) == 1)
    assert (await first.ask(b"3"), await first.end()) == (b"3", StatusCode.OK)
    await until(lambda: not rig.table.busy)


async def test_a_call_may_be_cancelled_at_any_point_of_connecting(rig):
    faults, loop = [], asyncio.get_running_loop()
    loop.set_exception_handler(lambda _, fault: faults.append(fault))
    peers = set()
    server = await loop.create_server(lambda: ServerPeer(None, peers), "127.0.0.1", 0)
    rig.callback(server.close)
    pool = Pool(GrpcConnection, *server.sockets[0].getsockname())
    for turns in range(20):
        connecting = asyncio.create_task(pool.get(reuse=False))
        for _ in range(turns):
            await asyncio.sleep(0)
        if not connecting.cancel():
            connecting.result().close()
        await asyncio.wait([connecting])
    await until(lambda: not peers)
    assert not faults


async def test_a_slow_reader_or_a_held_call_stalls_no_other_on_its_connection(rig, caller):
    pod = Pod(rig)
    rig.route(target("v1", 1), target("v2", 1), v1=[pod.backend])
    held = caller.begin(bytes(32 * MIB), metadata=[("tidegate-revision", "v2")])
    await until(lambda: rig.meter("v2").held)
    to_v1 = {"metadata": [("tidegate-revision", "v1")]}
    flood = caller.channel.unary_stream("/test.Service/Flood")(b"", **to_v1)
    await until(lambda: pod.flooded)
    for _ in range(20):
        assert len((await caller.call(bytes(MIB), **to_v1)).result()) == MIB
    [connection] = rig.grpc._clients
    assert sum(len(each.unread) for each in connection.streams.values()) < MIB
    assert pod.flooded < 40  # the client's own window is a few MiB
    flood.cancel()
    rig.serve(pod.backend)
    assert len((await ended(held)).result()) == 32 * MIB


async def test_a_held_call_keeps_its_deadline(rig, caller):
    rig.serve()
    held = caller.begin(timeout=50)
    await until(lambda: rig.meter().held)
    assert (await caller.call(timeout=1)).code() is StatusCode.DEADLINE_EXCEEDED
    rig.serve((pod := Pod(rig)).backend)
    assert (await ended(held)).result() == b"hello"
    assert 20 < pod.calls[0][1] < 49.6

    pod.may_answer.clear()
    assert (await caller.call(timeout=0.5)).code() is StatusCode.DEADLINE_EXCEEDED
    await until(lambda: not (pod.open or rig.meter().in_flight))
    assert set(rig.meter().codes) == {200, 499}


async def test_the_routers_own_errors_are_statuses(new_rig):
    rig = await new_rig(hold_seconds=3, max_held=1)
    caller = await listen(rig)
    rig.serve()
    held = caller.begin()
    await until(lambda: rig.meter().held)
    calls = [await caller.call(), await ended(held)]
    calls += [await connect(rig, host).call() for host in (None, "other.ns", f"canary.{HOST}")]
    rig.table.set_service(IRIS, "uid", Routing((target("v1"),)), {"v1": Backends(lacks_grpc=True)})
    calls.append(await caller.call())
    expected = [
        (StatusCode.UNAVAILABLE, "1 requests are waiting"),
        (StatusCode.DEADLINE_EXCEEDED, "took the request within 3s"),
        (StatusCode.NOT_FOUND, "use NAME.NAMESPACE"),
        (StatusCode.NOT_FOUND, "no KFService other"),
        (StatusCode.NOT_FOUND, "has no canary"),
        (StatusCode.UNIMPLEMENTED, "v1 has no container port named grpc or h2c"),
    ]
    for call, (code, text) in zip(calls, expected, strict=True):
        assert call.code() is code and text in call.details(), call.details()
    assert rig.meter().errors == {"QueueFull": 1, "HoldTimeout": 1, "NoGrpcPort": 1}


async def test_the_wrong_protocol_takes_no_pod_from_the_right_one(rig, caller):
    http = await rig.pod(saying("http"))
    rig.serve(http._replace(grpc_port=http.port))
    revision = rig.table.services[IRIS].revisions["v1"]
    waiting = caller.begin()
    await until(lambda: not revision.grpc_usable)
    assert revision.usable and await rig.call() == (200, "http")

    rig.serve(rig.dead_pod(), Pod(rig).backend)
    assert (await ended(waiting)).result() == b"hello"
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.grpc.port)
    writer.write(b"GET / HTTP/1.1\r\nHost: iris.ns\r\n\r\n")
    await asyncio.wait_for(reader.read(), 20)  # it is closed
    writer.close()
    assert [(await caller.call()).result() for _ in range(4)] == [b"hello"] * 4


async def test_a_call_is_sent_again_only_if_the_pod_refused_it(rig, caller):
    async def refuse(stream):
        await stream.read()
        [peer] = peers
        peer.machine.reset_stream(stream.number, 7)  # REFUSED_STREAM
        peer.flush()
        await asyncio.Future()

    peers, loop = set(), asyncio.get_running_loop()
    server = await loop.create_server(lambda: ServerPeer(refuse, peers), "127.0.0.1", 0)
    rig.callback(server.close)
    port = server.sockets[0].getsockname()[1]
    rig.serve(Backend("refusing", "127.0.0.1", port, port))
    refused = caller.begin(b"once more")
    await until(lambda: rig.meter().held)
    rig.serve((pod := Pod(rig)).backend)
    assert (await ended(refused)).result() == b"once more"

    stream = caller.stream()
    await stream.ask(b"1")
    rig.serve(pod.backend, (spare := Pod(rig)).backend)
    pod.server.stop(None)
    assert (await asyncio.to_thread(stream.call.code), spare.calls) == (StatusCode.UNAVAILABLE, [])


async def test_a_stream_outlives_a_graceful_stop_of_its_pod_and_of_the_router(rig, caller):
    rig.serve((pod := Pod(rig)).backend)
    stream = caller.stream()
    await stream.ask(b"1")
    pod.server.stop(60)
    stopping = asyncio.create_task(rig.grpc.stop(timeout=60))
    await until(lambda: not rig.grpc._accepting.is_serving())
    assert [await stream.ask(b"2") for _ in range(20)] == [b"2"] * 20
    # It has been told to take new calls elsewhere, and here there is nowhere else.
    assert "failed to connect" in (await caller.call()).details()
    assert not stopping.done()
    assert (await stream.end(), await stopping) == (StatusCode.OK, 0)


async def test_an_idle_connection_is_closed_and_one_with_a_stream_is_not(rig, caller, monkeypatch):
    monkeypatch.setattr("controller.router.limits.CLIENT_IDLE_SECONDS", 2)
    rig.serve(Pod(rig).backend)
    stream = caller.stream()
    await stream.ask(b"1")
    await connect(rig).call()
    await until(lambda: len(rig.grpc._clients) == 1)
    assert await stream.ask(b"2") == b"2"
    assert await rig.grpc.stop(timeout=0.05) == 1


@pytest.mark.parametrize("mirror", [0, 100])
async def test_analysis_counts_statuses_of_calls_and_of_copies(rig, caller, mirror):
    rig.table.outbox.take("controller")
    old, new = Pod(rig), Pod(rig, StatusCode.INTERNAL)
    targets = (target("old", 50), target("new", 0 if mirror else 50))
    routing = Routing(targets, "", (Comparison("trial", "new", "old", mirror=mirror),))
    pods = {"old": Backends((old.backend,)), "new": Backends((new.backend,))}
    rig.table.set_service(IRIS, "uid", routing, pods)
    codes = Counter([(await caller.call()).code() for _ in range(20)])
    await until(lambda: not rig.table.busy and not rig.table.services[IRIS].copies)
    on_new, on_old = totals(rig.table.outbox.take("controller"))
    assert (on_new.failed, on_old.failed) == (len(new.calls), 0)
    assert codes[StatusCode.OK] == len(old.calls) == (20 if mirror else 10)
    if mirror:  # on a busy machine, a message may come too long after its headers
        copies = rig.meter("new").copies
        assert copies["Failed"] == len(new.calls) == 20 - copies["TooLarge"] > 0
    else:
        assert len(new.calls) == 10


@pytest.mark.parametrize("text", [b"1n", b"250m", b"99999999m", b"99999999S", b"99999999H"])
def test_a_timeout_is_passed_on_no_shorter(text):
    seconds = grpc_status.parse_timeout(text)
    assert seconds <= grpc_status.parse_timeout(grpc_status.format_timeout(seconds)) <= seconds + 60
