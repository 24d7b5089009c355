"""The same pods as a PodCliqueSet and as a Deployment."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import msgspec

from benchmarks.rig import Rig
from controller.api.conditions import READY, Condition, is_true
from controller.api.core.pod import POD
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.kube.objects import Json, Model, ObjectMeta, Resource

PODS_PER_SET = 10
SURGE_ONE = {"maxSurge": 1, "maxUnavailable": 0}


class _Status(Model, frozen=True):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    conditions: tuple[Condition, ...] = ()


class Workload(Model, frozen=True):
    metadata: ObjectMeta
    status: _Status = _Status()


_decode = msgspec.json.Decoder(Workload).decode


def pod_spec(image: str) -> Json:
    return {
        "containers": [{"name": "main", "image": image, "resources": {"requests": {"cpu": "10m"}}}]
    }


def clique_set(
    name: str, image: str, pods: int = PODS_PER_SET, replicas: int = 1, **update: str
) -> Json:
    spec = {"replicas": pods, "podSpec": pod_spec(image)}
    clique = {"name": "main", "spec": spec, "rollingUpdate": SURGE_ONE | update}
    return {
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "template": {"cliques": [clique]}},
    }


def deployment(name: str, image: str) -> Json:
    labels = {"app": name}
    return {
        "metadata": {"name": name},
        "spec": {
            "replicas": PODS_PER_SET,
            "selector": {"matchLabels": labels},
            "strategy": {"rollingUpdate": SURGE_ONE},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec(image)},
        },
    }


@dataclass(frozen=True)
class Side:
    resource: Resource[Workload]
    manifest: Callable[[str, str], Json]
    is_done: Callable[[_Status], bool]

    async def roll_out(self, rig: Rig, names: Sequence[str], image: str) -> None:
        await self.until_done(
            rig, await rig.apply(self.resource, (self.manifest(name, image) for name in names))
        )

    async def until_done(self, rig: Rig, applied: Sequence[Any]) -> None:
        informer = await rig.watch(self.resource)

        def done(wanted: Workload) -> bool:
            seen = informer.get(wanted.metadata.key)
            current = (
                seen is not None and seen.status.observed_generation == wanted.metadata.generation
            )
            return current and self.is_done(seen.status)

        await rig.until(lambda: all(map(done, applied)))

    async def first_pod_ms(self, rig: Rig, samples: int = 9) -> float:
        """From sending the manifest to seeing its first pod in a watch."""
        pods = await rig.watch(POD)
        before, names, times = len(pods.all()), [f"probe{n}" for n in range(samples)], []
        for name in names:
            rig.pod_events.clear()
            began = time.time()
            await self.roll_out(rig, [name], "model:v1")
            times.append(1000 * (rig.pod_events[0][0] - began))
            await rig.quiet(0.3)
        await rig.remove(self.resource, names, pods_left=before)
        return median(times)


TIDEGATE = Side(
    Resource(POD_CLIQUE_SET.api_version, POD_CLIQUE_SET.kind, POD_CLIQUE_SET.plural, _decode),
    clique_set,
    lambda status: is_true(status.conditions, READY),
)
DEPLOYMENTS = Side(
    Resource("apps/v1", "Deployment", "deployments", _decode),
    deployment,
    lambda status: (
        status.replicas == status.updated_replicas == status.available_replicas == PODS_PER_SET
    ),
)
