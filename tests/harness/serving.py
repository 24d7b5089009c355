"""KFServices for tests: builders for their manifests, and a handle on one that is applied.

service = await serve(world, custom("model:v1", replicas=2))
async with service.load() as load:  # fails the test if any request does
    await service.apply(custom("model:v2", replicas=2))
    await service.settled()
    assert await answers(load, 20) == {"model:v2": 20}
"""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass

from controller.api import labels
from tests.harness.objects import annotation, condition, images, is_ready, name
from tests.harness.serving_load import SteadyLoad

SHORT_WINDOW = {"autoscaling.knative.dev/window": "6s"}


def _bounds(replicas):
    low, high = replicas if isinstance(replicas, tuple) else (replicas, replicas)
    return {"minReplicas": low, "maxReplicas": high}


def _container(image, gpus):
    return {"image": image} | ({"resources": {"limits": {"nvidia.com/gpu": gpus}}} if gpus else {})


def custom(image, replicas=1, gpus=0, **fields):
    """`replicas` is a fixed count, or (min, max). `fields` go into the container."""
    return _bounds(replicas) | {"custom": {"container": _container(image, gpus) | fields}}


def framework(kind, uri, replicas=1, **fields):
    return _bounds(replicas) | {kind: {"modelUri": uri, **fields}}


def gang(image, replicas=1, gpus=0):
    """A leader that serves, and two workers. The three are one scaling group."""

    def clique(role, pods):
        pod_spec = {"containers": [{"name": role} | _container(image, gpus)]}
        return {"name": role, "spec": {"roleName": role, "replicas": pods, "podSpec": pod_spec}}

    template = {
        "cliques": [clique("leader", 1), clique("worker", 2)],
        "podCliqueScalingGroups": [{"name": "shard", "cliqueNames": ["leader", "worker"]}],
    }
    serving = {"clique": "leader", "port": 8080}
    return _bounds(replicas) | {"gang": {"template": template, "serve": serving}}


def kfservice(default, canary=None, percent=0, *, name="model", rollout=None, **metadata):
    spec = {
        "default": default,
        "canary": canary,
        "canaryTrafficPercent": percent,
        "rollout": rollout,
    }
    return {
        "apiVersion": "serving.kubeflow.org/v1alpha1",
        "kind": "KFService",
        "metadata": {"name": name, **metadata},
        "spec": {key: value for key, value in spec.items() if value},
    }


async def serve(world, *model, nodes=2, gpus=0, routers=1, flags=(), **options):
    """Starts the world, applies `kfservice(*model, **options)` and waits until it is ready."""
    await world.start(nodes=nodes, gpus=gpus, routers=routers, flags=flags)
    service = Served(world, options.pop("name", "model"))
    await service.apply(*model, **options)
    await service.settled()
    return service


def by_image(headers, body):
    return json.loads(body)["image"]


async def answers(load, count):
    """Who answers the next `count` requests that are sent."""
    await load.more(8)  # those that were already on their way
    start = len(load.answered)
    await load.more(count)
    return dict(Counter(load.answered[start : start + count]))


@dataclass
class Extremes:
    fewest_ready: int = 10**6  # pods that take requests
    most_pods: int = 0


class Served:
    def __init__(self, world, name="model"):
        self.world, self.name = world, name

    async def apply(self, *model, **options):
        return await self.world.apply(kfservice(*model, name=self.name, **options))

    @property
    def object(self):
        return self.world.get("kfservice", self.name)

    @property
    def status(self):
        return self.object["status"]

    @property
    def traffic(self):
        """Default's percent and the canary's, which is None with no canary."""
        return self.status["default"]["traffic"], self.status.get("canary", {}).get("traffic")

    def condition(self, type):
        return condition(self.object, type)

    def sets(self):
        return {name(each) for each in self.world.list("pcs", {labels.KFSERVICE: self.name})}

    def pods(self, image=None, *, terminating=False):
        pods = self.world.pods({labels.KFSERVICE: self.name}, terminating=terminating)
        return [pod for pod in pods if image is None or image in images([pod])]

    async def settled(self, timeout=60):
        """Ready for its current spec, with nothing left over but the empty sets of ways back."""

        def only_the_slots_have_pods():
            status, rollout = self.status, self.status.get("rollout", {})
            slots = {status[slot]["name"] for slot in ("default", "canary") if slot in status}
            ways_back = {rollout.get("stable")}
            if "stableWatchedSince" in rollout:
                ways_back.add(rollout["previous"])
            running = {
                pod["metadata"]["labels"][labels.PART_OF]
                for pod in self.pods(terminating=True)
                for owner in pod["metadata"].get("ownerReferences", ())
                if owner["kind"] == "PodClique"
            }
            return running <= slots <= self.sets() <= slots | ways_back

        await self.world.until(lambda: is_ready(self.object), timeout)
        await self.world.until(only_the_slots_have_pods)

    async def until(self, type, status, reason=None, timeout=30):
        """Waits for a condition of the current spec, and returns its message."""

        def holds():
            found = self.condition(type)
            assert found["observedGeneration"] == self.object["metadata"]["generation"]
            assert (found["status"], found["reason"]) == (status, reason or found["reason"])
            return found

        return (await self.world.until(holds, timeout)).get("message", "")

    def host(self, *, canary=False):
        return ("canary." if canary else "") + self.world.host(self.name)

    async def call(self, path="/", *, canary=False, router=None, **request):
        """Returns the status and the JSON body. It is a POST if `request` has a body."""
        url, headers = (router or self.world.router).url + path, {"Host": self.host(canary=canary)}
        method = "POST" if request else "GET"
        async with self.world.http.request(method, url, headers=headers, **request) as response:
            return response.status, await response.json(content_type=None)

    @asynccontextmanager
    async def long_requests(self, count=1):
        """Requests that stay in flight for the whole block. Then the list gets their replies."""
        may_end, replies = asyncio.Event(), []

        async def body():
            yield b"begun"
            await may_end.wait()

        async def all_sent():
            return await self.world.router.metric("tidegate_router_requests_in_flight") == count

        async with asyncio.TaskGroup() as tasks:
            calls = [tasks.create_task(self.call(data=body())) for _ in range(count)]
            await self.world.until(all_sent)
            yield replies
            may_end.set()
        assert [call.result()[0] for call in calls] == [200] * count
        replies += [call.result()[1] for call in calls]

    @asynccontextmanager
    async def load(self, path="/", *, canary=False, router=None, identify=by_image, **options):
        url = (router or self.world.router).url + path
        async with SteadyLoad(url, self.host(canary=canary), identify=identify, **options) as load:
            await load.more(1)
            yield load
        assert not load.failures

    @asynccontextmanager
    async def extremes(self):
        """Watches the pods of all revisions together."""
        seen = Extremes()

        async def watch():
            while True:
                pods = self.pods()
                ready = sum(is_ready(pod) and not annotation(pod, labels.DRAINING) for pod in pods)
                seen.fewest_ready = min(seen.fewest_ready, ready)
                seen.most_pods = max(seen.most_pods, len(pods))
                await self.world.mirror.next_change(at_most=1)

        watching = asyncio.create_task(watch())
        try:
            yield seen
        finally:
            watching.cancel()
            await asyncio.wait([watching])
