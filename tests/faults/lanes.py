"""Runs many controllers side by side in one cluster, each confined to a namespace by its proxy.

They run in this process, so that starting one costs milliseconds. Each has a client, caches and
queues of its own, and shares nothing with the one before it.
"""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import structlog
from prometheus_client import CollectorRegistry

from controller.kube.admin import Address
from controller.kube.client import connect
from controller.reconcilers.cluster import Settings
from controller.reconcilers.manager import Manager
from tests.faults.journal import Journal
from tests.faults.state import KINDS, differences, state_of
from tests.harness.fault_proxy import fault_proxy

PATIENCE = 240  # seconds; more than it takes to notice a half-open watch, also on a busy machine
_QUIET_SECONDS = 1.0
_WORK = ("workqueue_depth", "controller_runtime_active_workers")


class Lane:
    """A namespace, with as much of a World's interface as the scenarios use."""

    def __init__(self, world, namespace, proxy, journal):
        self.world, self.namespace, self.proxy, self.journal = world, namespace, proxy, journal
        self._running = self._registry = None

    async def start(self):
        routers = [each.admin_address for each in self.world.routers if each.used]
        registry = self._registry = CollectorRegistry(auto_describe=True)

        async def run():
            async with connect(self.proxy.kubeconfig, registry=registry) as client:
                manager = Manager(client, registry, Settings(routers=routers), lease=None)
                await manager.run(Address("127.0.0.1", 0), asyncio.Event())

        self._running = asyncio.create_task(run())
        await self.until(self._has_listed)

    async def kill(self):
        """Cut off first, so that nothing it does on its way out reaches the cluster."""
        self.proxy.cut_off()
        if running := self._running:
            self._running = None
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running
        self.proxy.heal()

    async def apply(self, manifest):
        metadata = manifest["metadata"] | {"namespace": self.namespace}
        return await self.world.apply(manifest | {"metadata": metadata})

    def get(self, kind, name):
        return self.world.get(kind, name, namespace=self.namespace)

    def list(self, kind):
        return self.world.list(kind, namespace=self.namespace)

    def state(self):
        return state_of(self.world, self.namespace)

    def writes(self):
        return [call for call in self.proxy.writes() if call.resource != "events"]

    async def until(self, predicate, explain=lambda: ""):
        deadline = time.monotonic() + PATIENCE
        while not predicate():
            if self._running and self._running.done():
                self._running.result()
            assert time.monotonic() < deadline, f"gave up waiting: {explain() or self._describe()}"
            await asyncio.sleep(0.1)

    async def quiet(self):
        """Waits until the controller has had no work, and written nothing, for a second."""
        since, count = time.monotonic(), 0

        def has_rested():
            nonlocal since, count
            if (sent := sum(call.is_write for call in self.proxy.calls)) != count:
                since, count = time.monotonic(), sent
            return time.monotonic() - since > _QUIET_SECONDS and not any(self._samples(*_WORK))

        await self.until(has_rested, lambda: f"it still writes: {self.writes()[-3:]}")

    async def settles_as(self, expected):
        """It converges and stops writing."""

        def unlike():
            return "\n".join(differences(expected, self.state()))

        await self.quiet()
        if unlike():  # a status may be waiting for its turn
            await self.until(lambda: not unlike(), unlike)
            await self.quiet()
            assert not unlike()

    async def restarts_without_a_write(self):
        await self.kill()
        written = len(self.proxy.writes())
        await self.start()
        await self.quiet()
        assert self.proxy.writes()[written:] == []

    async def clear(self):
        await self.kill()
        for kind in ("kfservice", "pcs"):
            for obj in self.list(kind):
                await self.world.delete(kind, obj["metadata"]["name"], namespace=self.namespace)
        await self.until(lambda: not any(map(self.list, KINDS)))
        self.proxy.calls.clear()

    def _describe(self):
        statuses = [each.get("status") for kind in ("kfservice", "pcs") for each in self.list(kind)]
        latest = [
            f"{time.monotonic() - call.time:.1f} s ago: {call.verb} {call.resource} {call.code}"
            for call in self.proxy.calls[-12:]
        ]
        return "\n".join(map(str, [*statuses, *latest]))

    def _samples(self, *names):
        families = self._registry.restricted_registry(names).collect()
        return [sample.value for family in families for sample in family.samples]

    def _has_listed(self):
        """Workers are given their first keys as soon as the last informer has listed."""
        contacts = self._samples("tidegate_informer_last_contact_timestamp_seconds")
        return bool(contacts) and all(contacts)


@asynccontextmanager
async def open_lanes(world, folder, count):
    """Raises AssertionError on the way out if one of their controllers logged an error."""
    identity = await asyncio.to_thread(world.control_plane.kubeconfig_for, "tidegate-controller")
    async with AsyncExitStack() as exits:
        logged = exits.enter_context(structlog.testing.capture_logs())
        lanes = []
        for number in range(count):
            namespace = f"{world.namespace}-{number}"
            await create_namespace(world, namespace)
            proxy = await exits.enter_async_context(fault_proxy(identity, folder))
            proxy.confine(namespace)
            lanes.append(Lane(world, namespace, proxy, Journal(world.mirror, namespace)))
            exits.push_async_callback(lanes[-1].kill)
        yield lanes
    for entry in logged:
        if entry["log_level"] in ("error", "exception"):
            cause = entry.get("exc_info")
            raise AssertionError(entry) from cause if isinstance(cause, Exception) else None


async def create_namespace(world, namespace):
    await world.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    account = {"name": "default", "namespace": namespace}
    await world.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})


async def share_out(lanes, jobs):
    """Runs each job, a name and an async function of a lane. Fails with all that failed."""
    remaining, failures = iter(jobs), []

    async def work(lane):
        for name, job in remaining:
            try:
                await job(lane)
            except AssertionError as error:
                failures.append(f"{name}: {error}")
            await lane.clear()

    async with asyncio.TaskGroup() as tasks:
        for lane in lanes:
            tasks.create_task(work(lane))
    assert not failures, "\n\n".join(failures)
