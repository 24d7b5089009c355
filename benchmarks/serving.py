"""The router's throughput, and the first reply from a service at zero."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Sequence
from itertools import cycle, islice
from statistics import median

import aiohttp

from benchmarks.results import Row, ratio, spread
from benchmarks.rig import NAMESPACE, Rig, cpu_seconds, open_rig, timed
from controller.api.conditions import READY, is_true
from controller.api.core.pod import POD
from controller.api.kfservice.service import KFSERVICE
from controller.kube.objects import Json, Key
from controller.local.addresses import can_bind, free_port
from controller.local.children import Child

_PORT = 8080
_CONTAINER = {"name": "main", "image": "model:v1", "ports": [{"containerPort": _PORT}]}
_CONNECTIONS, _REQUESTS = 32, 12_000
_WAKES = 5


def _service(name: str, replicas: int) -> Json:
    small = {"cpu": "10m", "memory": "16Mi"}
    container = _CONTAINER | {"resources": {"requests": small, "limits": small}}
    model = {"minReplicas": replicas, "maxReplicas": 1, "custom": {"container": container}}
    return {
        "metadata": {"name": name, "annotations": {"autoscaling.knative.dev/window": "6s"}},
        "spec": {"default": model},
    }


async def _serve(rig: Rig, names: Sequence[str], replicas: int) -> None:
    services = await rig.watch(KFSERVICE)
    await rig.apply(KFSERVICE, (_service(name, replicas) for name in names))
    await rig.until(
        lambda: (
            sum(is_true(each.status.conditions, READY) for each in services.all()) == len(names)
        ),
        pause=0.2,
    )


async def router(pairs: int) -> AsyncIterator[Row]:
    async with open_rig(nodes=20) as rig:
        ours, port = rig.cluster.router, free_port()
        await ours.start()
        for count, label in ((1, "1 service"), (1000, "1,000 services")):
            names = [f"model{number}" for number in range(count)]
            async with rig.tidegate():
                await _serve(rig, names, replicas=1)
                await rig.quiet()
            backend = next(iter((await rig.watch(POD)).all())).ip
            command = [
                sys.executable,
                "-m",
                "benchmarks.bare_proxy",
                str(port),
                f"http://{backend}:{_PORT}",
            ]
            bare = Child(
                command, rig.cluster.control_plane.folder / "bare-proxy.log", env=dict(os.environ)
            )
            try:
                while bare.running and can_bind(port):
                    await asyncio.sleep(0.1)
                mine, theirs = [], []
                for _ in range(pairs):
                    theirs.append(await _per_core(bare.pid, port, names))
                    mine.append(
                        await _per_core(ours.pid, int(ours.address.rpartition(":")[2]), names)
                    )
            finally:
                bare.kill()
            port = free_port()
            yield ratio(f"Router requests per CPU-second, {label}", mine, theirs, "", at_least=0.8)


async def _per_core(pid: int, port: int, names: Sequence[str]) -> float:
    """The load and the pods share the machine with the proxy, so its CPU time is what counts."""
    hosts = islice(cycle(f"{name}.{NAMESPACE}" for name in names), _REQUESTS)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for host in hosts:
            writer.write(
                f"POST /predict HTTP/1.1\r\nHost: {host}\r\nContent-Length: 2\r\n\r\n{{}}".encode()
            )
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not head.startswith(b"http/1.1 200"):
                raise RuntimeError(f"a request failed: {head!r}")
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        writer.close()

    before = cpu_seconds(pid)
    await asyncio.gather(*(client() for _ in range(_CONNECTIONS)))
    return _REQUESTS / (cpu_seconds(pid) - before)


async def wake(pairs: int) -> AsyncIterator[Row]:
    names = [f"model{number}" for number in range(pairs * _WAKES)]
    ours, theirs = [], []
    async with open_rig(nodes=2) as rig, aiohttp.ClientSession(raise_for_status=True) as http:
        await rig.cluster.router.start()
        pods = await rig.watch(POD)

        async def through_router(name: str) -> None:
            async with http.get(
                rig.cluster.router.url, headers={"Host": f"{name}.{NAMESPACE}"}
            ) as reply:
                await reply.read()

        async def directly(name: str) -> None:
            await rig.client.create(
                POD,
                {
                    "metadata": {"name": name, "namespace": NAMESPACE},
                    "spec": {"containers": [_CONTAINER]},
                },
            )
            key = Key(NAMESPACE, name)
            await rig.until(lambda: (pod := pods.get(key)) and pod.ready, pause=0)
            async with http.get(f"http://{pods.get(key).ip}:{_PORT}") as reply:
                await reply.read()

        async with rig.tidegate():
            await _serve(rig, names, replicas=0)
            await rig.until(lambda: not pods.all())
            for start in range(0, len(names), _WAKES):
                for call, results in ((directly, theirs), (through_router, ours)):
                    times = []
                    for name in names[start : start + _WAKES]:
                        await rig.quiet(0.4)
                        times.append(1000 * await timed(call(name)))
                    results.append(median(times))
    extra = [mine - baseline for mine, baseline in zip(ours, theirs, strict=True)]
    figures = (spread(ours, " ms"), spread(theirs, " ms"), spread(extra, " ms more"))
    yield Row(
        "First reply from zero, against a pod made directly",
        *figures,
        "at most 150 ms more",
        median(extra) <= 150,
    )
