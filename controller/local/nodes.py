"""Simulated nodes: Node objects for the real scheduler, and one stand-in for all their kubelets."""

import asyncio
import itertools
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, get_args

import structlog

from controller.kube.client import Client, Document, connect
from controller.kube.informer import Informer
from controller.kube.objects import Json, Key
from controller.kube.watch_events import Deleted, WatchEvent
from controller.local import tools
from controller.local.addresses import PodAddresses
from controller.local.children import private_folder
from controller.local.containers import Forced
from controller.local.control_plane import ControlPlane
from controller.local.documents import NODE, POD
from controller.local.pod_runner import PodRunner, PodWriter, log_file
from controller.local.pod_status import HOST_ADDRESS, timestamp

GPU = "nvidia.com/gpu"
_UNREACHABLE = "node.kubernetes.io/unreachable"
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}

Which = Json | str | Callable[[Json], object]

log = structlog.get_logger()


def _predicate(which: Which) -> Callable[[Json], object]:
    if isinstance(which, str):
        return lambda pod: pod["metadata"]["name"] == which
    if isinstance(which, dict):
        return lambda pod: pod["metadata"]["uid"] == which["metadata"]["uid"]
    return which


def _holds(predicate: Callable[[Json], object], pod: Json) -> bool:
    try:
        return bool(predicate(pod))
    except KeyError:  # it asks about a label that this pod lacks
        return False


class Override:
    """Forces a state on the pods that it matches, now and later, until it is released."""

    def __init__(self, which: Which, state: Forced, changed: Callable[[], None]) -> None:
        if state not in get_args(Forced):
            raise ValueError(f"state must be one of {get_args(Forced)}, not {state!r}")
        self.state = state
        self._matches = _predicate(which)
        self._released: list[Callable[[Json], object]] = []
        self._changed = changed

    def applies_to(self, pod: Json) -> bool:
        return _holds(self._matches, pod) and not any(_holds(each, pod) for each in self._released)

    def release(self, which: Which = lambda _: True) -> None:
        self._released.append(_predicate(which))
        self._changed()


class Nodes:
    """Get one from `simulated_nodes`. It runs the pods bound to the nodes that it added."""

    def __init__(self, client: Client, addresses: PodAddresses) -> None:
        self.folder = private_folder()
        (self.folder / "logs").mkdir()
        self.faults: list[BaseException] = []  # the simulation's own, never a pod's
        self._client = client
        self._writer = PodWriter(client)
        self._addresses = addresses
        self._numbers = itertools.count()
        self._present: dict[str, None] = {}
        self._lost: set[str] = set()
        self._removed: set[str] = set()
        self._overrides: list[Override] = []
        self._runners: dict[str, tuple[PodRunner, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._pods = Informer(client, POD, fields="spec.nodeName!=")
        self._pods_by_node = self._pods.add_index(lambda pod: [pod.body["spec"]["nodeName"]])
        self._pods.subscribe(self._on_pod)
        self._nodes = Informer(client, NODE)
        self._nodes.subscribe(self._on_node)

    @property
    def names(self) -> list[str]:
        return list(self._present)

    async def add(
        self,
        count: int = 1,
        *,
        gpus: int = 0,
        cpu: str = "64",
        memory: str = "512Gi",
        pods: int = 110,
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Json] = (),
        resources: Mapping[str, str | int] | None = None,
    ) -> list[str]:
        names = [f"node-{next(self._numbers)}" for _ in range(count)]
        amounts = {"cpu": cpu, "memory": memory, "pods": pods, "ephemeral-storage": "1Ti"}
        amounts |= {**({GPU: gpus} if gpus else {}), **(resources or {})}
        capacity = {name: str(amount) for name, amount in amounts.items()}
        self._present.update(dict.fromkeys(names))
        await _in_batches(
            self._client.create(NODE, _node(name, capacity, labels or {}, taints)) for name in names
        )
        return names

    async def cordon(self, *names: str) -> None:
        await _in_batches(
            self._retaint(name, [_CORDON], on=True, unschedulable=True) for name in names
        )

    async def uncordon(self, *names: str) -> None:
        await _in_batches(
            self._retaint(name, [_CORDON], on=False, unschedulable=False) for name in names
        )

    async def remove(self, *names: str) -> None:
        """Deletes the nodes and then their pods, as Kubernetes' pod garbage collector would."""
        await _in_batches(self._client.delete(NODE, Key("", name)) for name in names)
        await asyncio.gather(*(deletion for name in names for deletion in self._forget(name)))

    async def lose(self, name: str) -> None:
        """Kills the node's pods, and marks what the node lifecycle controller would."""
        self._lost.add(name)
        pods = self._pods_on(name)
        for pod in pods:
            self._kill(pod)
        await self._set_reachable(name, reachable=False)
        unready = {"type": "Ready", "status": "False", "lastTransitionTime": timestamp()}
        await _in_batches(self._writer.patch_status(pod, {"conditions": [unready]}) for pod in pods)

    async def recover(self, name: str) -> None:
        """As after a reboot: its pods start afresh."""
        await self._set_reachable(name, reachable=True)
        self._lost.discard(name)
        for pod in self._pods_on(name):
            self._sync(pod)

    def override(self, which: Which, state: Forced) -> Override:
        override = Override(which, state, self._apply_overrides)
        self._overrides.append(override)
        self._apply_overrides()
        return override

    def hold(self, which: Which) -> Override:
        return self.override(which, "unready")

    def log(self, pod: Json) -> str:
        path = log_file(self.folder, pod)
        return path.read_text(errors="replace") if path.exists() else ""

    async def start(self) -> None:
        for informer in (self._pods, self._nodes):
            self._spawn(informer.run())
        await self._pods.synced.wait()
        await self._nodes.synced.wait()

    async def stop(self) -> None:
        """Kills every container. The Node and Pod objects stay."""
        self._present.clear()
        self._removed.clear()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, work: Awaitable[None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (fault := task.exception()):
            self.faults.append(fault)
            log.error("simulated node failed", exc_info=fault)

    def _on_pod(self, event: WatchEvent[Document]) -> None:
        if isinstance(event, Deleted):
            self._kill(event.obj.body)
        else:
            self._sync(event.obj.body)

    def _on_node(self, event: WatchEvent[Document]) -> None:
        if isinstance(event, Deleted):
            self._forget(event.obj.metadata.name)

    def _pods_on(self, node: str) -> list[Json]:
        return [pod.body for pod in self._pods_by_node.get(node)]

    def _forget(self, node: str) -> list[asyncio.Task[None]]:
        if node in self._present:
            del self._present[node]
            self._removed.add(node)
        pods = self._pods_on(node) if node in self._removed else []
        return [self._spawn(self._writer.delete(pod)) for pod in pods]

    def _sync(self, pod: Json) -> None:
        node, uid = pod["spec"]["nodeName"], pod["metadata"]["uid"]
        if node in self._removed:  # bound by a scheduler that had not heard yet
            self._spawn(self._writer.delete(pod))
        elif node in self._present and node not in self._lost:
            if uid not in self._runners:
                self._admit(pod)
            if uid in self._runners:
                self._runners[uid][0].update(pod, self._forced_on(pod))

    def _admit(self, pod: Json) -> None:
        address = self._addresses.take()
        if address is None:
            log.error("no pod address is left", network=str(self._addresses.network))
            return
        runner = PodRunner(self._writer, pod, address, self.folder)
        task = self._spawn(runner.run())
        task.add_done_callback(lambda _: self._addresses.give_back(address))
        self._runners[pod["metadata"]["uid"]] = runner, task

    def _kill(self, pod: Json) -> None:
        if running := self._runners.pop(pod["metadata"]["uid"], None):
            running[1].cancel()

    def _forced_on(self, pod: Json) -> frozenset[Forced]:
        try:
            return frozenset(each.state for each in self._overrides if each.applies_to(pod))
        except Exception as fault:  # in a caller's predicate, and an informer would only log it
            self.faults.append(fault)
            return frozenset()

    def _apply_overrides(self) -> None:
        for runner, _ in self._runners.values():
            runner.update(runner.pod.body, self._forced_on(runner.pod.body))

    async def _set_reachable(self, name: str, *, reachable: bool) -> None:
        status = {"status": {"conditions": [_ready_condition(reachable=reachable)]}}
        await self._client.patch(NODE, Key("", name), status, subresource="status")
        taints = [{"key": _UNREACHABLE, "effect": each} for each in ("NoSchedule", "NoExecute")]
        await self._retaint(name, taints, on=not reachable)

    async def _retaint(self, name: str, taints: list[Json], *, on: bool, **spec: bool) -> None:
        node = await self._client.get(NODE, Key("", name))
        present = node.body["spec"].get("taints", ())
        others = [each for each in present if each["key"] != taints[0]["key"]]
        body = {"spec": {**spec, "taints": others + taints if on else others}}
        await self._client.patch(NODE, Key("", name), body)


@asynccontextmanager
async def simulated_nodes(
    plane: ControlPlane, pod_network: str | None = None
) -> AsyncIterator[Nodes]:
    """Addresses in `pod_network` must be local, as all of 127.0.0.0/8 is."""
    _allow_many_sockets()
    addresses = PodAddresses(pod_network)
    async with connect(plane.administrator_kubeconfig("nodes")) as client:
        nodes = Nodes(client, addresses)
        try:
            await nodes.start()
            yield nodes
        finally:
            await nodes.stop()
            addresses.close()


def _allow_many_sockets() -> None:
    """Each simulated HTTP pod holds one, and the usual soft limit is 1,024."""
    import resource  # absent on Windows

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


async def _in_batches(calls: Iterable[Awaitable[Any]]) -> None:
    pending = iter(calls)
    while batch := list(itertools.islice(pending, 16)):
        await asyncio.gather(*batch)


def _ready_condition(*, reachable: bool) -> Json:
    return {
        "type": "Ready",
        "status": "True" if reachable else "Unknown",
        "reason": "KubeletReady" if reachable else "NodeStatusUnknown",
        "lastHeartbeatTime": timestamp(),
        "lastTransitionTime": timestamp(),
    }


def _node(name: str, capacity: Json, labels: Mapping[str, str], taints: Sequence[Json]) -> Json:
    usual = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
    }
    return {
        "metadata": {"name": name, "labels": {**usual, **labels}},
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [_ready_condition(reachable=True)],
            "addresses": [{"type": "InternalIP", "address": HOST_ADDRESS}],
            "nodeInfo": {"kubeletVersion": f"v{tools.KUBERNETES_SERVER.version}-simulated"},
        },
    }
