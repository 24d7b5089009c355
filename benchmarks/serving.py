"""Services to measure, and the first reply from one that is at zero."""

from collections.abc import AsyncIterator, Sequence
from statistics import median

import aiohttp

from benchmarks.results import Row, spread
from benchmarks.rig import NAMESPACE, Rig, open_rig, timed
from controller.api.conditions import READY, is_true
from controller.api.core.pod import POD
from controller.api.kfservice.service import KFSERVICE
from controller.kube.objects import Json, Key

PORT = 8080
_CONTAINER = {"name": "main", "image": "model:v1", "ports": [{"containerPort": PORT}]}
_WAKES = 5


def _service(name: str, replicas: int, *, judged: bool) -> Json:
    small = {"cpu": "10m", "memory": "16Mi"}
    container = _CONTAINER | {"resources": {"requests": small, "limits": small}}
    model = {"minReplicas": replicas, "maxReplicas": 1, "custom": {"container": container}}
    canary = model | {"custom": {"container": container | {"image": "model:v2"}}}
    trial = {"canary": canary, "canaryTrafficPercent": 50, "rollout": {"analysis": {}}}
    return {
        "metadata": {"name": name, "annotations": {"autoscaling.knative.dev/window": "6s"}},
        "spec": {"default": model} | (trial if judged else {}),
    }


async def serve(rig: Rig, names: Sequence[str], replicas: int, *, judged: bool = False) -> None:
    services = await rig.watch(KFSERVICE)
    await rig.apply(KFSERVICE, (_service(name, replicas, judged=judged) for name in names))
    await rig.until(
        lambda: (
            {x.metadata.name for x in services.all() if is_true(x.status.conditions, READY)}
            >= set(names)
        ),
        pause=0.2,
    )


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
            async with http.get(f"http://{pods.get(key).ip}:{PORT}") as reply:
                await reply.read()

        async with rig.tidegate():
            await serve(rig, names, replicas=0)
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
