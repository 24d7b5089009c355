"""Routing by Host: the router's throughput, and the latency that it adds."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from itertools import cycle, islice
from statistics import quantiles

from benchmarks import servers
from benchmarks.results import Row, ratio, spread
from benchmarks.rig import NAMESPACE, Rig, cpu_seconds, open_rig
from benchmarks.servers import Server
from benchmarks.serving import PORT, serve
from controller.api.core.pod import POD
from controller.api.kfservice.service import KFSERVICE
from controller.kube.objects import Key

_CONNECTIONS, _REQUESTS = 32, 12_000
_TIMED_REQUESTS = 2_000
_RATE = "Router requests per CPU-second"


async def router(pairs: int) -> AsyncIterator[Row]:
    async with open_rig(nodes=2) as rig:
        ours, names = await _start(rig), ["model"]
        async with rig.tidegate():
            await serve(rig, names, replicas=1)
            backend = await _a_pod(rig)
            async with servers.bare_proxy(backend) as bare, servers.nginx(backend) as nginx:
                mine, plain, native = await _rates([ours, bare, nginx], names, pairs)
                yield ratio(f"{_RATE}, 1 service", mine, plain, "", at_least=2)
                yield ratio("The same, against nginx", mine, native, "")
                for row in await _latencies(backend, ours, nginx, names[0], pairs):
                    yield row
                mine, plain = await _rates_under_analysis(rig, [ours, bare], pairs)
                yield ratio(f"{_RATE}, by Host with analysis on", mine, plain, "", at_least=2)


async def many_services(pairs: int) -> AsyncIterator[Row]:
    async with open_rig(nodes=20) as rig:
        ours, names = await _start(rig), [f"model{number}" for number in range(1000)]
        async with rig.tidegate():
            await serve(rig, names, replicas=1)
            await rig.quiet()
        async with servers.bare_proxy(await _a_pod(rig)) as bare:
            rates = await _rates([ours, bare], names, pairs)
        yield ratio(f"{_RATE}, 1,000 services", *rates, "", at_least=0.8)


async def _start(rig: Rig) -> Server:
    await (ours := rig.cluster.router).start()
    return Server(ours.pid, int(ours.address.rpartition(":")[2]))


async def _a_pod(rig: Rig) -> str:
    return f"{next(iter((await rig.watch(POD)).all())).ip}:{PORT}"


async def _rates_under_analysis(
    rig: Rig, proxies: Sequence[Server], pairs: int
) -> list[list[float]]:
    """A canary has half of the requests, and the controller judges it all the while."""
    services, key = await rig.watch(KFSERVICE), Key(NAMESPACE, "judged")
    await serve(rig, [key.name], replicas=1, judged=True)
    await rig.until(lambda: services.get(key).status.routing.comparisons)
    rates = await _rates(proxies, [key.name], pairs)
    await rig.until(lambda: services.get(key).status.trials[0].new.timed)
    if not services.get(key).status.routing.comparisons:
        raise RuntimeError("the analysis ended before the measurement did")
    return rates


async def _rates(proxies: Sequence[Server], names: Sequence[str], pairs: int) -> list[list[float]]:
    rounds = [[await _per_core(each, names) for each in proxies] for _ in range(pairs)]
    return [list(each) for each in zip(*rounds, strict=True)]


async def _per_core(proxy: Server, names: Sequence[str]) -> float:
    """The load and the pods share the machine with the proxy, so its CPU time is what counts."""
    turns = islice(cycle(names), _REQUESTS)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
        for name in turns:
            await _call(reader, writer, name)
        writer.close()

    before = cpu_seconds(proxy.pid)
    await asyncio.gather(*(client() for _ in range(_CONNECTIONS)))
    return _REQUESTS / (cpu_seconds(proxy.pid) - before)


async def _call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, name: str) -> None:
    request = f"POST /predict HTTP/1.1\r\nHost: {name}.{NAMESPACE}\r\nContent-Length: 2\r\n\r\n{{}}"
    writer.write(request.encode())
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    if not head.startswith(b"http/1.1 200"):
        raise RuntimeError(f"a request failed: {head!r}")
    await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))


async def _latencies(pod: str, ours: Server, nginx: Server, name: str, pairs: int) -> list[Row]:
    addresses = [pod.split(":"), ("127.0.0.1", ours.port), ("127.0.0.1", nginx.port)]
    rounds = [await _percentiles(addresses, name) for _ in range(pairs)]
    rows = []
    for percent in (50, 99):
        added = ([x[side][percent - 1] - x[0][percent - 1] for x in rounds] for side in (1, 2))
        work = f"Latency added at p{percent}, one request at a time, against nginx"
        rows.append(Row(work, *(spread(each, " ms") for each in added), "", "report", None))
    return rows


async def _percentiles(addresses: Sequence[Sequence[object]], name: str) -> list[list[float]]:
    """In milliseconds. The addresses take turns, so that they meet the same noise."""
    connections = [await asyncio.open_connection(*each) for each in addresses]
    times: list[list[float]] = [[] for _ in addresses]
    for _ in range(_TIMED_REQUESTS):
        for connection, own in zip(connections, times, strict=True):
            began = time.perf_counter()
            await _call(*connection, name)
            own.append(1000 * (time.perf_counter() - began))
    for _, writer in connections:
        writer.close()
    return [quantiles(each, n=100) for each in times]
