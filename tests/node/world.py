"""The harness's `world`, on the real node: a namespace, its watches and the promise watcher."""

from contextlib import asynccontextmanager

from controller.kube.client import connect
from tests.harness import report
from tests.harness.objects import name
from tests.harness.world import World

# Only a test that fails waits this long. An emulated node on a busy host is very slow.
PATIENCE = 900


class NodeWorld(World):
    async def until(self, predicate, timeout=PATIENCE):
        __tracebackhide__ = True
        return await super().until(predicate, timeout)

    async def open(self):
        await super().open()
        namespace = await self.read("namespace", self.namespace)
        self.opened_at = namespace["metadata"]["creationTimestamp"]

    async def run_in(self, pod, *command, container="model"):
        return await self.kubectl("exec", name(pod), f"--container={container}", "--", *command)

    async def problems(self):
        refusals = (f"RBAC refused {refusal}" for refusal in self.audit.refusals())
        return [*await self.promises.problems(), *refusals]

    async def clear(self):
        """Leaves the node idle for the next test."""
        await self.delete("namespace", self.namespace)
        await self.until(lambda: not self.pods(terminating=True))


@asynccontextmanager
async def open_world(plane):
    async with connect(plane.kubeconfig, user_agent="test") as client:
        world = NodeWorld(plane, client, http=None)
        world.promises.lag = 60
        try:
            await world.open()
            yield world
            problems = await world.problems()
            assert not problems, "\n".join([*problems, report.describe(world)])
        finally:
            await world.clear()
            await world.mirror.close()
