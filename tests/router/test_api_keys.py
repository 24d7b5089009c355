"""With `apiKeys`, no route leads to a pod without one."""

from unittest.mock import Mock

import pytest
from grpc import StatusCode

from controller.api.kfservice.routing import REVISION_HEADER, Comparison
from controller.api.times import to_datetime
from controller.kube.objects import ObjectMeta
from controller.router import api_keys
from tests.router.engine import BASE, CHAT, Engine, ask, chat, digest, publish, who
from tests.router.rig import IRIS, target, until
from tests.router.test_grpc import Pod, listen

KEYS = (digest("sesame"), digest(""))
WRONG = ["", "Bearer", "Bearer ", "Bearer wrong", "Basic sesame", "sesame", f"Bearer {KEYS[0]}"]
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket"}


async def test_every_http_route_needs_a_key_and_a_refusal_is_no_demand_and_has_no_copy(rig):
    old, new = Engine(), Engine()
    publish(
        rig,
        {"v1": [await rig.pod(old)], "v2": [await rig.pod(new)]},
        targets=(target("v1"), target("v2", 0)),
        canary="v2",
        comparisons=(Comparison("t", "v2", "v1", mirror=100),),
        api_keys=KEYS,
        hosts=("iris-ns.example.com",),
    )
    publish(rig, [], "open")  # so that the base URL has to read the body
    metadata = ObjectMeta("iris", "ns", creation_timestamp=to_datetime(0))
    rig.table.aliases.claim(metadata, rig.table.services[IRIS].routing)
    routes = [
        *((host, CHAT, {}) for host in ("iris.ns", "canary.iris.ns", "iris-ns.example.com")),
        ("iris.ns", "/", {REVISION_HEADER: "v1"}),
        ("router", BASE + CHAT, {}),
    ]
    for authorization in WRONG:
        for host, path, headers in routes:
            headers = headers | {"Authorization": authorization}
            async with rig.open("POST", path, host, headers, json=chat("hi")) as reply:
                assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await rig.call(headers=WEBSOCKET))[0] == 401
    assert not old.seen and not new.seen
    assert rig.meter("v1").request_seconds(1e12) == rig.meter("v2").request_seconds(1e12) == 0

    for host, path, headers in routes:
        headers = headers | {"Authorization": "bearer sesame"}
        assert (await rig.call("POST", path, host, headers, json=chat("hi")))[0] == 200
    await until(lambda: (len(old.seen), len(new.seen)) == (4, 4))


@pytest.mark.parametrize(("host", "path"), [("iris.ns", CHAT), ("router", BASE + CHAT)])
async def test_a_key_is_hashed_once(rig, monkeypatch, host, path):
    monkeypatch.setattr(api_keys, "digest_of", digest_of := Mock(wraps=api_keys.digest_of))
    publish(rig, [await rig.pod(Engine())], api_keys=KEYS)
    headers = {"Authorization": "Bearer sesame"}
    assert (await rig.call("POST", path, host, headers, json=chat("hi")))[0] == 200
    assert digest_of.call_count == 1


async def test_a_key_that_is_removed_while_the_body_comes_opens_nothing(rig):
    pods = [await rig.pod(engine := Engine())]
    publish(rig, pods, api_keys=KEYS)
    reader, writer = await rig.connect(
        b"POST / HTTP/1.1\r\nHost: iris.ns\r\nAuthorization: Bearer sesame\r\n"
        b"Content-Length: 2\r\n\r\n"
    )
    await until(lambda: rig.proxy.in_flight)
    publish(rig, pods, api_keys=(digest("other"),))
    writer.write(b"{}")
    assert b" 401 " in await reader.readline() and not engine.seen


async def test_a_grpc_call_needs_a_key(rig):
    caller, pod = await listen(rig), Pod(rig)
    publish(rig, [pod.backend], models=(), api_keys=KEYS)
    for metadata in ((), [("authorization", "Bearer wrong")]):
        assert (await caller.call(metadata=metadata)).code() is StatusCode.UNAUTHENTICATED
    assert not pod.calls
    assert (await caller.call(metadata=[("authorization", "Bearer sesame")])).result() == b"hello"


async def test_a_request_that_was_held_before_the_keys_came_needs_one_too(rig):
    rig.route()
    waiting = rig.later()
    await until(lambda: rig.table.services[IRIS].held)
    publish(rig, [await rig.pod(engine := Engine())], models=(), api_keys=KEYS)
    assert (await waiting)[0] == 401 and not engine.seen


@pytest.mark.parametrize(("key", "listed"), [("", ["open"]), ("sesame", ["iris", "open"])])
async def test_a_caller_is_shown_only_the_models_that_it_may_use(rig, key, listed):
    publish(rig, [await rig.pod(Engine())], api_keys=KEYS)
    status, reply = await ask(rig, None, "/v1/models")
    assert (status, reply["error"]["code"]) == (401, "invalid_api_key")
    assert await who(rig, chat("hi"), key="sesame") == "engine"
    publish(rig, [], "open")
    assert [x["id"] for x in (await ask(rig, None, "/v1/models", key))[1]["data"]] == listed
