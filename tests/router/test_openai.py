"""The base URL, and the bodies that it reads."""

import asyncio
import io
import json

import openai
import pytest

from controller.router.limits import MAX_PROMPT_BYTES
from tests.router.engine import BASE, CHAT, Engine, ask, chat, publish, token, who
from tests.router.rig import IRIS, until


async def stock_client(rig):
    http = openai.DefaultAsyncHttpxClient(trust_env=False)
    client = openai.AsyncOpenAI(
        base_url=f"{rig.url}{BASE}/v1", api_key="none", max_retries=0, http_client=http
    )
    return await rig.enter_async_context(client)


async def test_the_stock_client_lists_and_calls_a_namespaces_models(rig):
    big = Engine("big")
    publish(rig, [await rig.pod(Engine("small"))], "small")
    publish(rig, [await rig.pod(big)], "big", models=("org/big", "alias"))
    publish(rig, [], "elsewhere", namespace="other")
    publish(rig, [], "classifier", models=())
    client = await stock_client(rig)

    assert [each.id async for each in client.models.list()] == ["alias", "org/big", "small"]
    assert (await client.models.retrieve("org/big")).owned_by == "big"
    for model, name in (("org/big", "big"), ("small", "small")):
        reply = await client.chat.completions.create(**chat("hi", model=model))
        assert reply.choices[0].message.content == name
    assert big.seen[0][0] == CHAT
    for model in ("elsewhere", "classifier"):
        with pytest.raises(openai.NotFoundError) as refusal:
            await client.chat.completions.create(**chat("hi", model=model))
        assert (refusal.value.code, refusal.value.param) == ("model_not_found", "model")


async def test_the_stock_client_raises_if_a_stream_stops_short(rig):
    publish(rig, [await rig.pod(Engine(between=0.02, ending=token()))])
    stream = await (await stock_client(rig)).chat.completions.create(**chat("hi"), stream=True)
    with pytest.raises(openai.APIError, match="ended its stream unfinished"):
        async for _ in stream:
            pass


async def test_the_older_of_two_claims_has_the_model_until_it_goes(rig):
    publish(rig, [await rig.pod(Engine("young"))], "young", models=("m",))
    publish(rig, [await rig.pod(Engine("old"))], "old", models=("m",), age=5)
    assert await who(rig, chat("hi", model="m")) == "old"
    publish(rig, [], "old", models=("n",), age=5)
    assert await who(rig, chat("hi", model="m")) == "young"


async def test_a_services_host_leads_to_no_other_whatever_the_path(rig):
    own, other = Engine(), Engine()
    publish(rig, [await rig.pod(own)], models=())
    publish(rig, [await rig.pod(other)], "other")
    await rig.call("POST", BASE + CHAT, json=chat("hi", model="other"))
    assert [path for path, _ in own.seen] == [BASE + CHAT] and not other.seen


async def test_bad_requests_are_refused_in_openais_shape_and_reach_no_pod(rig):
    publish(rig, [await rig.pod(engine := Engine())])
    bodies = [b"", b"[]", b"{}", b'{"model": 1}', b'{"model": "\xff"}', b'{"a":' + b"[" * 10**5]
    replies = [await ask(rig, None, data=body) for body in bodies]
    assert {(code, x["error"]["type"]) for code, x in replies} == {(400, "invalid_request_error")}
    for path in ("/v2/models", "/v1/files", "/v1/models/absent"):
        assert (await ask(rig, None, path))[0] == 404
    status, reply = await ask(rig, {"model": "x" * 100_000})
    assert status == 404 and len(reply["error"]["message"]) < 400 and not engine.seen


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [100, 5 << 20])
async def test_a_body_keeps_its_bytes_though_the_model_comes_last(rig, size, chunked):
    publish(rig, [await rig.pod(engine := Engine())], affinity="Prefix")
    body = json.dumps({"messages": chat("x" * size)["messages"], "model": "iris"}).encode()

    async def pieces():
        yield body[:50]
        yield body[50:]

    assert await who(rig, None, path=f"{CHAT}?a=1", data=pieces() if chunked else io.BytesIO(body))
    assert engine.seen == [(f"{CHAT}?a=1", body)] and rig.proxy.spool.used == 0


async def test_a_body_past_the_limit_is_refused_before_it_is_sent(rig):
    publish(rig, [])
    head = (
        f"POST {BASE}{CHAT} HTTP/1.1\r\nHost: r\r\nContent-Length: {MAX_PROMPT_BYTES + 1}\r\n\r\n"
    )
    reader, _ = await rig.connect(head.encode())
    assert b" 413 " in await reader.readline()


async def test_a_full_spool_refuses_only_large_bodies(new_rig):
    rig = await new_rig(spool_bytes=1 << 20)
    publish(rig, [await rig.pod(Engine())])
    status, reply = await ask(rig, chat("x" * (2 << 20)))
    assert (status, reply["error"]["code"], rig.proxy.spool.used) == (503, "SpoolFull", 0)
    assert await who(rig, chat("x" * 500_000)) == "engine"


@pytest.mark.parametrize("path", ["/", CHAT])
async def test_a_held_client_that_hangs_up_stops_counting_whatever_its_body(rig, path):
    publish(rig, [])
    head = f"POST {path} HTTP/1.1\r\nHost: iris.ns\r\nContent-Length: {8 << 20}\r\n\r\n"
    writers = [(await rig.connect(head.encode() + bytes(8 << 20)))[1] for _ in range(3)]
    await until(lambda: rig.meter().held == 3)
    for writer in writers:
        writer.close()  # which follows the body, as a process's exit does
    await until(lambda: rig.meter().codes == {499: 3})
    assert (rig.table.services[IRIS].held, rig.proxy.spool.used) == (0, 0)


@pytest.mark.parametrize("spool_bytes", [0, 1 << 20, 1 << 30])
async def test_a_held_body_arrives_whole_however_much_of_it_was_read_ahead(new_rig, spool_bytes):
    rig, engine = await new_rig(spool_bytes=spool_bytes), Engine()
    publish(rig, [])
    body = b"".join(b"%d," % number for number in range(500_000))
    head = f"POST / HTTP/1.1\r\nHost: iris.ns\r\nContent-Length: {len(body)}\r\n\r\n"
    reader, _ = await rig.connect(head.encode() + body)
    await until(lambda: rig.meter().held and rig.proxy.spool.used >= min(spool_bytes / 4, 2e6))
    publish(rig, [await rig.pod(engine)])
    assert b" 200 " in await reader.readline()
    assert engine.seen == [("/", body)]


async def test_a_service_has_its_own_hold_timeout(new_rig):
    rig = await new_rig(hold_seconds=0.05)
    publish(rig, [], hold_seconds=600)
    publish(rig, [], "brief")
    waiting = asyncio.create_task(who(rig, chat("hi")))
    await until(lambda: rig.meter().held)
    status, reply = await ask(rig, chat("hi", model="brief"))
    assert (status, reply["error"]["code"]) == (504, "HoldTimeout")
    publish(rig, [await rig.pod(Engine())], hold_seconds=600)
    assert await waiting == "engine"
