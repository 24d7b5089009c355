"""What a kubelet does for one pod: run its containers in order, report, and finish its deletion."""

import asyncio
import secrets
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

from controller.api import labels
from controller.kube.client import Client
from controller.kube.errors import ApiError, Conflict, Invalid, NotFound, Unavailable
from controller.kube.objects import Json, Key
from controller.local.admission import BROKEN_DEVICE, Rejection, forbidden_sysctl
from controller.local.behaviours import behaviour_of
from controller.local.containers import (
    KILLED,
    Container,
    Forced,
    LivePod,
    SimulatedContainer,
    StartupWaiter,
)
from controller.local.documents import EVENT, POD
from controller.local.mounts import mount_failure
from controller.local.pod_status import Exit, PodStatus, timestamp
from controller.local.process_container import ProcessContainer, really_runs
from controller.local.sandbox import Sandbox

_RETRY_SECONDS = 0.25
_COALESCE_SECONDS = 0.002  # lets containers that start together share one write
_MOUNT_RETRY_SECONDS = 0.5
_SECONDS_BEFORE_EVICTION = 1


class PodWriter:
    """The nodes' writes to pods. Each outlasts an outage of the API server."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._turns = asyncio.Semaphore(16)

    async def patch_status(self, pod: Json, status: Json) -> None:
        body = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        try:
            await self._insist(
                lambda: self.client.patch(
                    POD, _key(pod), body, kind="strategic", subresource="status"
                )
            )
        except Invalid as error:
            if "metadata.uid" not in str(error):  # otherwise a new pod has taken the name
                raise

    async def warn(self, pod: Json, reason: str, message: str) -> None:
        named = {field: pod["metadata"][field] for field in ("namespace", "name", "uid")}
        node, now = pod["spec"]["nodeName"], timestamp()
        event = {
            "metadata": {
                "namespace": named["namespace"],
                "name": f"{named['name'][:200].rstrip('.-')}.{secrets.token_hex(8)}",
            },
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **named},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "source": {"component": "kubelet", "host": node},
            "reportingComponent": "kubelet",
            "reportingInstance": node,
        }
        await self._insist(lambda: self.client.create(EVENT, event))

    async def delete(self, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        await self._insist(lambda: self.client.delete(POD, _key(pod), uid=uid, grace_period=0))

    async def _insist(self, write: Callable[[], Awaitable[object]]) -> None:
        while True:
            try:
                async with self._turns:
                    await write()
            except (NotFound, Conflict):
                return  # that pod is gone
            except Invalid:
                raise
            except (Unavailable, ApiError):
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                return


def _key(pod: Json) -> Key:
    return Key(pod["metadata"]["namespace"], pod["metadata"]["name"])


def log_file(folder: Path, pod: Json) -> Path:
    return folder / "logs" / "{namespace}_{name}.log".format_map(pod["metadata"])


class PodRunner:
    """`folder` is the nodes' own. Cancelling `run` kills the containers and writes nothing."""

    def __init__(self, writer: PodWriter, body: Json, address: str, folder: Path) -> None:
        self._writer = writer
        self._folder = folder
        self.pod = LivePod(body, address)
        self._sandbox: Sandbox | None = None
        spec = body["spec"]
        self._inits = [self._container(each, init=True) for each in spec.get("initContainers", ())]
        self._mains = [self._container(each, init=False) for each in spec["containers"]]
        self._tags = [behaviour_of(each.spec) for each in (*self._inits, *self._mains)]
        self._admitted = False
        self._status = PodStatus(
            address, [each.status for each in self._inits], [each.status for each in self._mains]
        )

    def update(self, body: Json, forced: frozenset[Forced]) -> None:
        self.pod.body, self.pod.forced = body, forced
        self.pod.wake()
        if self._admitted and "readinessGates" in body["spec"]:
            self.pod.report()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                reporting = tasks.create_task(self._report())
                living = tasks.create_task(self._live())
                await self.pod.until(lambda: self.pod.terminating)
                reporting.cancel()
                grace = self.pod.body["metadata"].get("deletionGracePeriodSeconds", 0)
                for container in (*self._mains, *self._inits):
                    await container.terminate(grace)
                living.cancel()
            await self.pod.until(lambda: "stuck" not in self.pod.forced)
            await self._writer.delete(self.pod.body)
        finally:
            if self._sandbox:
                shutil.rmtree(self._sandbox.folder, ignore_errors=True)

    def _container(self, spec: Json, *, init: bool) -> Container:
        if init and spec["name"] == labels.STARTUP_WAITER:
            return StartupWaiter(self.pod, spec, init=True)
        if not really_runs(spec):
            return SimulatedContainer(self.pod, spec, init=init)
        if not self._sandbox:
            own = self._folder / "pods" / self.pod.address
            self._sandbox = Sandbox(self._writer.client, self.pod, own, self._folder / "claims")
        log = log_file(self._folder, self.pod.body)
        return ProcessContainer(self.pod, spec, self._sandbox, log, init=init)

    async def _live(self) -> None:
        if self.pod.body["status"]["phase"] in ("Failed", "Succeeded"):
            return  # it ended before its node came back
        if rejection := self._rejection():
            await self._writer.warn(self.pod.body, *rejection)
            await self._writer.patch_status(self.pod.body, rejection.status(timestamp()))
            return
        self._admitted = True
        await self._await_volumes()
        self._status.has_sandbox = True
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(self._run_containers())
            eviction = tasks.create_task(self._evict_when_due(running))
            running.add_done_callback(lambda _: running.cancelled() or eviction.cancel())

    def _rejection(self) -> Rejection | None:
        if "rejected" in self.pod.forced or any(each.rejected for each in self._tags):
            return BROKEN_DEVICE
        return forbidden_sysctl(self.pod.body)

    async def _await_volumes(self) -> None:
        told = None
        while failure := await mount_failure(self._writer.client, self.pod.body):
            if failure != told:
                await self.pod.publish()
                await self._writer.warn(self.pod.body, "FailedMount", failure)
                told = failure
            await asyncio.sleep(_MOUNT_RETRY_SECONDS)

    async def _evict_when_due(self, running: asyncio.Task[None]) -> None:
        tagged = any(each.evicted for each in self._tags)
        await self.pod.until(lambda: tagged or "evicted" in self.pod.forced)
        await asyncio.sleep(_SECONDS_BEFORE_EVICTION)
        limits = self._mains[0].spec.get("resources", {}).get("limits", {})
        message = (
            "Pod ephemeral local storage usage exceeds the total limit of containers "
            f"{limits.get('ephemeral-storage', '1Gi')}. "
        )
        await self._writer.warn(self.pod.body, "Evicted", message)
        running.cancel()
        await asyncio.wait([running])
        graceful = any(each.graceful for each in self._tags)
        for container in (*self._mains, *self._inits):
            if "running" in container.status.state:
                container.status.end(Exit(0) if graceful else KILLED)
        if graceful:  # the pod succeeds, and only the Event tells of the eviction
            self._status.succeeded = True
        else:
            self._status.eviction = message
        self.pod.report()

    async def _run_containers(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for container in self._inits:
                if not container.runs_to_completion:
                    tasks.create_task(container.run())
                    await self._await_started(container)
                    continue
                await container.run()
                if container.status.final_code != 0:
                    self.pod.report()
                    return
            for container in self._mains:
                tasks.create_task(self._run_to_end(container))

    async def _await_started(self, sidecar: Container) -> None:
        await self.pod.until(lambda: sidecar.status.started)

    async def _run_to_end(self, container: Container) -> None:
        await container.run()
        self.pod.report()

    async def _report(self) -> None:
        written = None
        while True:
            await self.pod.unreported.wait()
            await asyncio.sleep(_COALESCE_SECONDS)
            self.pod.unreported.clear()
            if (status := self._status.render(self.pod.body)) != written:
                await self._writer.patch_status(self.pod.body, status)
                written = status
            if not self.pod.unreported.is_set():
                self.pod.reported.set()
