"""Which revision and pod get a request, and what happens while there is none."""

import asyncio
import socket
import struct
from collections import Counter

import pytest
from aiohttp import web

from controller.api.kfservice.routing import REVISION_HEADER
from controller.kube.objects import Key
from controller.router.table import Backend
from tests.harness.serving_load import SteadyLoad
from tests.router.rig import HOST, IRIS, Gate, saying, target, until

OTHER = Key("ns", "other")


async def answers(rig, count, **options):
    return Counter([(await rig.call(**options))[1] for _ in range(count)])


@pytest.fixture
async def pods(rig):
    return {name: [await rig.pod(saying(name))] for name in ("v1", "v2")}


async def test_the_split_is_exact_though_the_table_keeps_changing(rig, pods):
    seen = Counter()
    for _ in range(50):
        rig.route(target("v1", 80), target("v2", 20), **pods)
        seen += await answers(rig, 1)
    assert seen == {"v1": 40, "v2": 10}


async def test_the_load_generator_counts_answers_and_failures(rig, pods):
    rig.route(target("v1", 90), target("v2", 10), **pods)
    async with SteadyLoad(rig.url, HOST, json={}, clients=4, pause=0, limit=200) as load:
        await load.more(200)
    assert (load.answers, load.failures) == ({"v1": 180, "v2": 20}, [])
    async with SteadyLoad(rig.url, "absent.ns", limit=3) as load:
        await load.more(3)
    assert [failure.status for failure in load.failures] == [404] * 3


async def test_a_pinned_canary_answers_only_at_its_own_address(rig, pods):
    rig.route(target("v1"), target("v2", 0), canary="v2", **pods)
    assert await answers(rig, 5) == {"v1": 5}
    assert await rig.call(host="canary.iris.ns") == (200, "v2")
    assert await rig.call(host="iris-canary.ns.svc.cluster.local:80") == (200, "v2")


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        ("iris", "has no namespace"),
        ("iris.elsewhere", "no KFService iris in namespace elsewhere"),
        ("canary.iris.ns", "has no canary"),
    ],
)
async def test_a_host_that_leads_nowhere_gets_404_and_the_cause(rig, pods, host, cause):
    rig.route(target("v1"), **pods)
    status, text = await rig.call(host=host)
    assert status == 404 and cause in text


async def test_a_gateways_choice_counts_only_among_the_hosts_weighted_targets(rig, pods):
    secret = [await rig.pod(saying("secret"))]
    rig.route(target("secret"), key=OTHER, secret=secret)
    rig.route(target("v1", 99), target("v2", 1), **pods)
    assert await answers(rig, 5, headers={REVISION_HEADER: "v2"}) == {"v2": 5}
    assert await answers(rig, 5, headers={REVISION_HEADER: "secret"}) == {"v1": 5}
    rig.route(target("v1"), target("v2", 0), **pods)
    assert await answers(rig, 5, headers={REVISION_HEADER: "v2"}) == {"v1": 5}


async def test_idle_pods_take_turns_and_a_busy_one_is_passed_over(rig):
    gate = Gate()
    slow, one, two = [await rig.pod(each) for each in (gate, saying("one"), saying("two"))]
    rig.serve(slow)
    rig.later()
    await until(lambda: gate.waiting)
    rig.serve(slow, one, two)
    assert await answers(rig, 10) == {"one": 5, "two": 5}


async def test_requests_at_zero_are_held_and_keep_their_split(rig, pods):
    targets = target("v1", 50), target("v2", 50, fallback="v1")
    rig.route(*targets)
    calls = [rig.later("POST", data=b"x" * size) for size in (1, 1, 300_000, 300_000)]
    await until(lambda: rig.meter("v1").held == rig.meter("v2").held == 2)
    rig.route(*targets, v1=pods["v1"])
    await until(lambda: rig.meter("v1").in_flight == 0)
    assert rig.meter("v2").held == 2
    rig.route(*targets, **pods)
    assert Counter(await asyncio.gather(*calls)) == {(200, "v1"): 2, (200, "v2"): 2}


@pytest.mark.parametrize("how", ["failing", "weightless", "removed", "refusing"])
async def test_a_failed_canarys_held_requests_and_share_go_to_default(rig, pods, how):
    default, canary = target("v1", 1), target("v2", 99, fallback="v1")
    rig.route(default, canary, v1=pods["v1"])
    held = rig.later()
    await until(lambda: rig.meter("v2").held)
    targets = {"weightless": [default, target("v2", 0)], "removed": [default]}
    rig.route(
        *targets.get(how, [default, canary]),
        failing=["v2"] if how == "failing" else [],
        v1=pods["v1"],
        v2=[rig.dead_pod()] if how == "refusing" else [],
    )
    assert await held == (200, "v1")
    assert await answers(rig, 3) == {"v1": 3}
    assert rig.table.services[IRIS].held == rig.meter().held == rig.meter().in_flight == 0


async def test_the_canary_address_never_falls_back(new_rig):
    rig = await new_rig(hold_seconds=0.05)
    default = [await rig.pod(saying("v1"))]
    rig.route(target("v1"), target("v2", fallback="v1"), canary="v2", failing=["v2"], v1=default)
    assert (await rig.call(host="canary.iris.ns"))[0] == 504
    assert rig.meter("v2").errors == {"HoldTimeout": 1}


async def test_the_canary_address_waits_for_a_canary_that_is_no_target_yet(rig, pods):
    rig.route(target("v1"), canary="v2", **pods)
    held = rig.later(host="canary.iris.ns")
    await until(lambda: held.done() or rig.table.services[IRIS].held)
    rig.route(target("v1"), target("v2", 0), canary="v2", **pods)
    assert await held == (200, "v2")


async def test_requests_wait_for_a_new_services_first_routing(rig, pods):
    rig.route()
    held = rig.later()
    await until(lambda: rig.table.services[IRIS].held)
    rig.route(target("v1", 0), **pods)
    await until(lambda: rig.meter().held)
    rig.route(target("v1"), **pods)
    assert await held == (200, "v1")


async def test_deleting_a_service_answers_its_held_requests(rig):
    rig.serve()
    held = rig.later()
    await until(lambda: rig.meter().held)
    rig.table.remove_service(IRIS)
    status, text = await held
    assert status == 404 and "deleted" in text


async def test_a_full_queue_refuses_only_its_own_service(new_rig):
    rig = await new_rig(max_held=2)
    rig.serve()
    rig.route(target("o"), key=OTHER)
    first, _ = rig.later(), rig.later()
    await until(lambda: rig.meter().held == 2)
    async with rig.open() as response:
        assert (response.status, response.headers["Retry-After"]) == (503, "1")
    other = rig.later(host="other.ns")
    await until(lambda: rig.table.services[OTHER].held)
    rig.route(target("o"), key=OTHER, o=[await rig.pod(saying("o"))])
    assert await other == (200, "o")

    first.cancel()
    await until(lambda: rig.meter().held == 1)
    assert rig.meter().codes == {503: 1, 499: 1}


async def test_held_requests_share_a_memory_budget_that_shuts_no_service_out(new_rig):
    rig = await new_rig(held_bytes=120_000, assured_held=1)
    rig.serve()
    rig.route(target("o"), key=OTHER)
    for _ in range(2):  # the budget is given back
        calls = [rig.later("POST", data=b"x" * 30_000) for _ in range(5)]
        await until(lambda calls=calls: sum(call.done() for call in calls) == 2)
        assert rig.meter().held == 3
        calls.append(rig.later(host="other.ns"))
        await until(lambda: rig.table.services[OTHER].held)
        for call in calls:
            call.cancel()
        await until(lambda: not rig.proxy.in_flight)
    assert rig.meter().errors == {"QueueFull": 4}


async def test_a_slow_service_does_not_starve_another(new_rig):
    rig = await new_rig(max_in_flight=150)
    gate = Gate()
    rig.serve(await rig.pod(gate))
    rig.route(target("o"), key=OTHER, o=[await rig.pod(saying("o"))])
    slow = [rig.later() for _ in range(150)]
    await until(lambda: gate.waiting == 150)
    assert (await rig.call())[0] == 503
    assert await rig.call(host="other.ns") == (200, "o")
    gate.opened.set()
    assert set(await asyncio.gather(*slow)) == {(200, "late")}


@pytest.mark.parametrize("size", [10, 1_000_000])
async def test_a_refused_connection_is_retried_on_another_pod(rig, size):
    async def measure(request):
        return web.Response(text=str(len(await request.content.read())))

    rig.serve(await rig.pod(measure), rig.dead_pod())
    assert await answers(rig, 4, method="POST", data=b"x" * size) == {str(size): 4}


async def test_a_silent_pod_delays_one_request_and_is_then_left_out(rig, monkeypatch):
    monkeypatch.setattr("controller.router.upstream.CONNECT_SECONDS", 0.3)
    listening = rig.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    rig.enter_context(socket.create_connection(listening.getsockname()))  # fills its backlog
    rig.serve(await rig.pod(saying("ok")), Backend("silent", *listening.getsockname()))
    assert await answers(rig, 4) == {"ok": 4}
    assert len(rig.table.services[IRIS].revisions["v1"].usable) == 1


async def test_a_pod_that_never_accepts_ends_in_504(new_rig):
    rig = await new_rig(hold_seconds=0.4)
    rig.serve(rig.dead_pod())
    assert (await rig.call())[0] == 504
    assert rig.table.busy == {}


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("ending", ["close", "reset"])
async def test_a_request_that_a_pod_has_read_is_never_sent_again(rig, method, ending):
    read = []

    async def answer_once_then_die(reader, writer):
        read.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        read.append(await reader.readuntil(b"\r\n\r\n"))
        if ending == "reset":
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)

    rig.serve(await rig.raw_pod(answer_once_then_die))
    assert [(await rig.call(method))[0] for _ in range(2)] == [200, 502]
    assert len(read) == 2


async def test_a_connection_closed_just_before_reuse_costs_no_request(rig, monkeypatch):
    listening = rig.enter_context(socket.create_server(("127.0.0.1", 0)))
    listening.setblocking(False)
    loop = asyncio.get_running_loop()

    async def answer_one():
        connection = rig.enter_context((await loop.sock_accept(listening))[0])
        await loop.sock_recv(connection, 4096)
        await loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        return connection

    rig.serve(Backend("pod", *listening.getsockname()))
    first, _ = await asyncio.gather(answer_one(), rig.call("POST"))
    pool = rig.table.services[IRIS].revisions["v1"].usable[0].pool
    taken = pool.take()

    def take_as_the_server_closes():
        first.shutdown(socket.SHUT_RDWR)
        return taken

    monkeypatch.setattr(pool, "take", take_as_the_server_closes)
    server = asyncio.create_task(answer_one())
    rig.callback(server.cancel)
    assert await rig.call("POST") == (200, "ok")
    assert taken.unsent
