"""Conversations through each way of choosing a pod, and the cost of open token streams."""

import asyncio
import json
import random
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from statistics import mean, median
from typing import NamedTuple

import aiohttp

from benchmarks import servers
from benchmarks.engine import EVENT_SECONDS, MODEL, PIECE
from benchmarks.fixed_router import BASE_PATH
from benchmarks.results import Row, ratio, spread
from benchmarks.rig import cpu_seconds
from controller.local.addresses import free_port

_CHAT = "/v1/chat/completions"
_PODS, _USERS, _CONVERSATIONS, _TURNS = 8, 96, 288, 6
_SYSTEM_CHARACTERS, _USER_CHARACTERS = 2_000, 800
_EVENTS = (2, 8)  # of an answer
_THINK_SECONDS = 0.5  # at most
_STREAMS, _STREAM_SECONDS = 1_000, 5.0


class _Run(NamedTuple):
    cached_percent: float
    busiest: float  # its mean requests in flight, over those of all pods
    cpu_ms: float  # for each request


async def prefix(pairs: int) -> AsyncIterator[Row]:
    routers = (
        (partial(servers.fixed_router, "Prefix"), BASE_PATH),
        (servers.sglang_router, ""),
        (partial(servers.fixed_router, "LeastBusy"), BASE_PATH),
    )
    for shared, case in ((True, "one system prompt"), (False, "a system prompt each")):
        rounds = [[await _run(*each, shared, seed) for each in routers] for seed in range(pairs)]
        ours, theirs, plain = (_Run(*zip(*runs, strict=True)) for runs in zip(*rounds, strict=True))
        for name, other, target in (("sglang-router", theirs, 1.0), ("LeastBusy", plain, None)):
            where = f"{case}, Prefix against {name}"
            cached = ours.cached_percent, other.cached_percent
            yield ratio(f"Prompt tokens found cached, {where}", *cached, "%", at_least=target)
            loads = spread(ours.busiest, "x"), spread(other.busiest, "x")
            even = median(ours.busiest) <= 1.25
            yield Row(f"Busiest pod over the mean, {where}", *loads, "", "at most 1.25x", even)
            yield ratio(f"Router CPU a request, {where}", ours.cpu_ms, other.cpu_ms, " ms")


async def _run(
    start: Callable[[Sequence[int]], servers.Running], base_path: str, shared: bool, seed: int
) -> _Run:
    pods = [free_port() for _ in range(_PODS)]
    async with (
        servers.engines(pods),
        start(pods) as router,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        url = f"http://127.0.0.1:{router.port}"
        if not base_path:
            await _await_workers(http, url)
        numbers = iter(range(_CONVERSATIONS))

        async def user() -> None:
            for number in numbers:
                chance = random.Random(f"{seed}/{number}")
                system = _text(random.Random(seed) if shared else chance, _SYSTEM_CHARACTERS)
                await _converse(http, url + base_path + _CHAT, system, chance)

        before = cpu_seconds(router.pid)
        await asyncio.gather(*(user() for _ in range(_USERS)))
        cpu = cpu_seconds(router.pid) - before
        totals = [await (await http.get(f"http://127.0.0.1:{each}")).json() for each in pods]
    cached, prompt, busy = (
        [x[key] for x in totals] for key in ("cached", "prompt", "busy_seconds")
    )
    requests = _CONVERSATIONS * _TURNS
    return _Run(100 * sum(cached) / sum(prompt), max(busy) / mean(busy), 1000 * cpu / requests)


async def _await_workers(http: aiohttp.ClientSession, url: str) -> None:
    """sglang-router listens before it has registered them."""
    async with asyncio.timeout(120):
        while True:
            workers = (await (await http.get(f"{url}/workers")).json())["workers"]
            if sum(each["is_healthy"] for each in workers) == _PODS:
                return
            await asyncio.sleep(0.2)


def _text(chance: random.Random, characters: int) -> str:
    return chance.randbytes(characters // 2).hex()


async def _converse(
    http: aiohttp.ClientSession, url: str, system: str, chance: random.Random
) -> None:
    messages = [{"role": "system", "content": system}]
    for _ in range(_TURNS):
        await asyncio.sleep(chance.uniform(0, _THINK_SECONDS))
        messages.append({"role": "user", "content": _text(chance, _USER_CHARACTERS)})
        events = chance.randint(*_EVENTS)
        body = {
            "model": MODEL,
            "messages": messages,
            "stream": True,
            "max_completion_tokens": events,
        }
        async with http.post(url, json=body) as reply:
            if not (text := await reply.read()).endswith(b"data: [DONE]\n\n"):
                raise RuntimeError(f"a request failed: {reply.status} {text!r}")
        messages.append({"role": "assistant", "content": PIECE * events})


async def streams(pairs: int) -> AsyncIterator[Row]:
    ours, theirs = [], []
    for _ in range(pairs):
        ours.append(
            await _stream_cost(lambda pod: servers.fixed_router("Prefix", [pod]), BASE_PATH)
        )
        theirs.append(await _stream_cost(lambda pod: servers.nginx(f"127.0.0.1:{pod}"), ""))
    work = "CPU for 1,000 open streams of 10 tokens a second, against nginx"
    yield ratio(work, ours, theirs, "% of a core")


async def _stream_cost(start: Callable[[int], servers.Running], base_path: str) -> float:
    """Scaled by the events that came, as a busy machine makes the engine send fewer."""
    events, open_streams = 0, 0

    async def listen(port: int, number: int) -> None:
        nonlocal events, open_streams
        messages = [{"role": "user", "content": str(number)}]
        body = json.dumps(
            {"model": MODEL, "messages": messages, "stream": True, "max_completion_tokens": 9999}
        )
        head = f"POST {base_path}{_CHAT} HTTP/1.1\r\nHost: router\r\nContent-Length: {len(body)}"
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            writer.write(f"{head}\r\n\r\n{body}".encode())
            if b" 200 " not in (status := await reader.readline()):
                raise RuntimeError(f"a request failed: {status!r}")
            open_streams += 1
            while data := await reader.read(1 << 16):
                events += data.count(b"data: ")
            raise RuntimeError("a stream was cut")
        finally:
            writer.close()

    async with (
        servers.engines([pod := free_port()]),
        start(pod) as proxy,
        asyncio.TaskGroup() as group,
    ):
        tasks = [group.create_task(listen(proxy.port, number)) for number in range(_STREAMS)]
        while open_streams < _STREAMS:
            await asyncio.sleep(0.1)
        before, events = cpu_seconds(proxy.pid), 0
        await asyncio.sleep(_STREAM_SECONDS)
        each_event = (cpu_seconds(proxy.pid) - before) / events
        for task in tasks:
            task.cancel()
    return 100 * each_event * _STREAMS / EVENT_SECONDS
