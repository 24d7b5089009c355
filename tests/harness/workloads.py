"""One handle for a PodCliqueSet and a KFService, for tests of what the two do alike.

llm = SetWorkload(world, "llm", replicas=3, rollout={"maxSurge": 1})
await llm.roll_out("model:v1")
await llm.apply("model:v2-crash", readyTimeout="2s")
await llm.until_stalled("NotReady")
"""

import asyncio
import time
from contextlib import suppress
from datetime import datetime

from tests.harness.objects import condition, images, is_ready, is_true, ready_pods, uids
from tests.harness.serving import custom, kfservice
from tests.sets.manifests import clique, group, pcs


class Workload:
    """With a `pool`, each unit fills one of the nodes that `add_nodes` gave to that pool."""

    kind = ""
    pod_label = ""

    def __init__(self, world, name, *, replicas=2, rollout=None, pool=""):
        self.world, self.name = world, name
        self.replicas, self.rollout, self.pool = replicas, dict(rollout or {}), pool
        self.image = ""

    async def add_nodes(self, count):
        return await self.world.nodes.add(count, gpus=8, labels={"pool": self.pool})

    async def apply(self, image=None, *, replicas=None, **rollout):
        """What is not given stays as it was last applied."""
        self.image = image or self.image
        self.replicas = self.replicas if replicas is None else replicas
        self.rollout |= rollout
        await self.world.apply(self.manifest())

    async def roll_out(self, image=None, **changes):
        await self.apply(image, **changes)
        await self.until_complete()

    async def annotate(self, key, value):
        await self.world.annotate(self.kind, self.name, {f"tidegate.io/{key}": value})

    async def tidegate(self, command):
        done = await self.world.tidegate(command, f"{self.kind}/{self.name}")
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def hold(self, image):
        """Keeps pods of that image from getting ready, apart from those that exist."""
        existing = uids(self.pods())
        return self.world.nodes.hold(
            lambda pod: self.runs(image)(pod) and pod["metadata"]["uid"] not in existing
        )

    def runs(self, image):
        """A predicate on pods, for `world.nodes.override`."""
        return lambda pod: (
            pod["metadata"]["labels"][self.pod_label] == self.name and images([pod]) == {image}
        )

    @property
    def object(self):
        return self.world.get(self.kind, self.name)

    @property
    def status(self):
        return self.object["status"]

    @property
    def observed(self):
        return self.status["observedGeneration"] == self.object["metadata"]["generation"]

    def condition(self, type):
        return condition(self.object, type)

    @property
    def stalled(self):
        """The Stalled condition, if it is true of the current generation."""
        holds = self.observed and is_true(self.object, "Stalled")
        return self.condition("Stalled") if holds else {}

    def pods(self, image=None):
        pods = self.world.pods({self.pod_label: self.name})
        return [pod for pod in pods if image is None or images([pod]) == {image}]

    def serves_only(self, image):
        """Every pod that the spec asks for is ready and runs that image, and there is no other."""
        pods = self.pods()
        return images(pods) == {image} and len(ready_pods(pods)) == len(pods) == self.pod_count

    @property
    def pod_count(self):
        return self.replicas

    async def until(self, predicate, timeout=120):
        """As `world.until`, without its list of the whole cluster, so that dozens can wait."""
        __tracebackhide__ = True
        began = time.monotonic()
        while (waited := time.monotonic() - began) < timeout:
            with suppress(LookupError, AssertionError):
                if value := predicate():
                    return value
            # Ever less often, as the simulated nodes need this same event loop.
            await asyncio.sleep(min(0.1 + waited / 4, 1))
        try:
            return await self.world.until(predicate, timeout=0)  # to fail with its report
        except AssertionError as error:
            error.add_note(f"That was the last look at {self.name}, after {timeout} s of waiting.")
            raise

    async def until_complete(self):
        await self.until(lambda: is_ready(self.object) and self.serves_only(self.image))

    async def until_stalled(self, reason, timeout=120):
        await self.until(lambda: self.stalled["reason"] == reason, timeout)

    async def until_rolled_back(self, image, reason, timeout=120):
        await self.until(
            lambda: (
                self.stalled["reason"] == reason
                and self.status["abortedRevision"]
                and self.serves_only(image)
            ),
            timeout,
        )

    async def pause(self):
        await self.annotate("paused", "true")
        await self.until(lambda: self.condition("Reconciling")["reason"] == "Paused")

    async def resume(self):
        await self.annotate("paused", None)

    async def abort(self):
        await self.annotate("abort", await self.until(lambda: self.observed and self.target))
        await self.until(lambda: self.status["abortedRevision"])


class SetWorkload(Workload):
    """One standalone clique, `main`."""

    kind = "pcs"
    pod_label = "app.kubernetes.io/part-of"

    def __init__(self, world, name, *, set_replicas=1, strategy=None, **options):
        super().__init__(world, name, **options)
        self.set_replicas, self.strategy = set_replicas, strategy
        self.clique_spec = {}

    def manifest(self):
        main = clique(
            "main",
            self.image,
            replicas=self.replicas,
            gpus=8 if self.pool else 0,
            update=self.rollout,
            pod={"nodeSelector": {"pool": self.pool}} if self.pool else None,
            **self.clique_spec,
        )
        return pcs(self.name, [main], replicas=self.set_replicas, strategy=self.strategy)

    @property
    def pod_count(self):
        return self.set_replicas * self.replicas

    @property
    def target(self):
        return self.status["currentGenerationHash"]

    @property
    def ready_clock(self):
        """When the ready clock of the first unit that is timed started, and when it runs out."""
        unit = self.status["update"]["timed"][0]
        times = unit["clocks"]["ready"]["startedAt"], unit["deadline"]
        return tuple(map(datetime.fromisoformat, times))

    @property
    def aborted_at(self):
        return datetime.fromisoformat(self.status["abort"]["at"])


class GroupWorkload(SetWorkload):
    """One scaling group, `main`, of a leader and a worker."""

    def manifest(self):
        roles = ["leader", "worker"]
        main = group("main", roles, replicas=self.replicas, update=self.rollout)
        return pcs(self.name, [clique(role, self.image) for role in roles], [main])

    @property
    def pod_count(self):
        return 2 * self.replicas


class ServiceWorkload(Workload):
    kind = "kfservice"
    pod_label = "serving.kubeflow.org/kfservice"
    canary, canary_percent = "", 0

    def manifest(self):
        canary = self.canary and self._model(self.canary, 1)
        default = self._model(self.image, self.replicas)
        return kfservice(default, canary, self.canary_percent, name=self.name, rollout=self.rollout)

    def _model(self, image, replicas):
        if not self.pool:
            return custom(image, replicas)
        return custom(image, replicas, gpus=8) | {"nodeSelector": {"pool": self.pool}}

    async def apply_canary(self, image, percent=20):
        self.canary, self.canary_percent = image, percent
        await self.apply()

    async def promote(self):
        image, self.canary, self.canary_percent = self.canary, "", 0
        await self.apply(image)

    @property
    def target(self):
        return self.status["rollouts"][0]["toRevision"]

    @property
    def ready_clock(self):
        rollout = self.status["rollouts"][0]
        started = rollout["timed"][0]["clocks"]["ready"]["startedAt"]
        return tuple(map(datetime.fromisoformat, (started, rollout["blocker"]["deadline"])))

    @property
    def aborted_at(self):
        aborts = [each["abort"] for each in self.status["revisions"] if "abort" in each]
        return datetime.fromisoformat(aborts[0]["at"])
