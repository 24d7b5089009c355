"""A container's life on a simulated node, and the containers that only pretend to run."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from controller.api import labels
from controller.api.kfservice.ports import is_grpc_port
from controller.kube.objects import Json
from controller.local.behaviours import Behaviour, behaviour_of
from controller.local.echo import Echo
from controller.local.pod_status import ContainerStatus, Exit, is_sidecar

Forced = Literal[
    "ready",
    "unready",
    "crash",
    "crash-once",
    "crash-after-2s",
    "oom",
    "evicted",
    "rejected",
    "stuck",
]

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
CRASH = Exit(1, "simulated crash")
KILLED = Exit(137)
OOM_KILLED = Exit(137, reason="OOMKilled")
FATAL = Exit(
    1,
    log="".join(f"INFO: loading shard {shard} of 40\n" for shard in range(1, 41))
    + "FATAL: CUDA out of memory\n",
)
_DEFAULT_SERVING_PORT = 8080
# A kubelet backs off from 10 s to 5 min. Nobody wants to wait that long here.
_LONGEST_BACKOFF = 30
_FIRST_RESTART_SECONDS = 0.2


class CannotStart(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class LivePod:
    """What a pod's containers share: its latest JSON, its address and the states forced on it."""

    def __init__(self, body: Json, address: str) -> None:
        self.body = body
        self.address = address
        self.forced: frozenset[Forced] = frozenset()
        self.unreported = asyncio.Event()
        self.reported = asyncio.Event()
        self._changed = asyncio.Event()

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def forced_exit(self) -> Exit | None:
        return OOM_KILLED if "oom" in self.forced else CRASH if "crash" in self.forced else None

    def report(self) -> None:
        self.reported.clear()
        self.unreported.set()

    async def publish(self) -> None:
        """Returns once the API server has the present status, so that no later one hides it."""
        self.report()
        await self.reported.wait()

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await self._changed.wait()

    async def until_forced_otherwise(self, timeout: float | None = None) -> None:
        before = self.forced
        await self.until(lambda: self.forced != before, timeout)


class Container(ABC):
    """Restarts with back-off. It reports only before it waits, so a quick start is one write."""

    def __init__(self, pod: LivePod, spec: Json, *, init: bool) -> None:
        self.pod = pod
        self.spec = spec
        self.runs_to_completion = init and not is_sidecar(spec)
        has_inits = "initContainers" in pod.body["spec"]
        self.status = ContainerStatus(spec, "PodInitializing" if has_inits else "ContainerCreating")

    async def prepare(self) -> None:  # noqa: B027 - most containers need nothing
        """Raises CannotStart while something that the container needs is missing."""

    @abstractmethod
    async def execute(self) -> Exit:
        """One run. Cancelling it kills the container."""

    async def terminate(self, grace: float) -> None:  # noqa: B027 - most end at once
        """Asks the present run to end, and waits for at most `grace` seconds."""

    async def run(self) -> None:
        """Returns when the container is not to be restarted."""
        while not self.pod.terminating:
            await self._await_prepared()
            self.status.begin()
            exit = await self.execute()
            was_ready = self.status.ready
            self.status.end(exit)
            if not self._restarts_after(exit):
                self.status.final_code = exit.code
                self.status.ready = self.runs_to_completion and not exit.code
                return
            if was_ready and self.status.runs == 1:
                # A kubelet reports the exit before it restarts, so the pod's Ready condition flips.
                self.pod.report()
                await asyncio.sleep(_FIRST_RESTART_SECONDS)
            await self._back_off()

    def set_health(self, *, started: bool, ready: bool) -> None:
        forced = self.pod.forced
        self.status.started = started or "ready" in forced
        self.status.ready = (ready or "ready" in forced) and "unready" not in forced
        self.pod.report()
        self.pod.wake()

    def _restarts_after(self, exit: Exit) -> bool:
        policy = self.spec.get("restartPolicy") or self.pod.body["spec"]["restartPolicy"]
        if exit.code:
            return bool(policy != "Never")
        return policy == "Always" and not self.runs_to_completion

    async def _await_prepared(self) -> None:
        while True:
            try:
                return await self.prepare()
            except CannotStart as obstacle:
                again = self.status.state.get("waiting", {}).get("reason", "")
                if obstacle.reason == "ErrImagePull" and "ImagePull" in again:
                    image = self.spec["image"]
                    message = f'Back-off pulling image "{image}": ErrImagePull: {obstacle}'
                    self.status.wait("ImagePullBackOff", message)
                else:
                    self.status.wait(obstacle.reason, str(obstacle))
            self.pod.report()
            await self.pod.until_forced_otherwise(timeout=1)

    async def _back_off(self) -> None:
        if self.status.runs == 1:
            return  # as under a kubelet, the first restart is immediate
        seconds = min(2 ** min(self.status.runs - 2, 10), _LONGEST_BACKOFF)
        metadata = self.pod.body["metadata"]
        self.status.wait(
            "CrashLoopBackOff",
            f"back-off {seconds}s restarting failed container={self.status.name} "
            f"pod={metadata['name']}_{metadata['namespace']}({metadata['uid']})",
        )
        self.pod.report()
        await self.pod.until_forced_otherwise(timeout=seconds)


class StartupWaiter(Container):
    """Holds a pod in init until the controller says that its `startsAfter` parents are ready."""

    async def execute(self) -> Exit:
        if not self._may_start():
            self.status.started = True
            self.pod.report()
            await self.pod.until(self._may_start)
        return Exit(0)

    def _may_start(self) -> bool:
        annotations = self.pod.body["metadata"].get("annotations", {})
        return bool(annotations.get(labels.MAY_START) == "true")


class SimulatedContainer(Container):
    """Acts as its image's tag says. Its command is never run."""

    def __init__(self, pod: LivePod, spec: Json, *, init: bool) -> None:
        super().__init__(pod, spec, init=init)
        self._tagged = behaviour_of(spec)
        self._crashed_once = False

    @property
    def _behaviour(self) -> Behaviour:
        return Behaviour() if "ready" in self.pod.forced else self._tagged

    @property
    def _failure(self) -> Exit:
        tagged = OOM_KILLED if self._tagged.oom else FATAL if self._tagged.fatal else CRASH
        return self.pod.forced_exit or tagged

    async def prepare(self) -> None:
        if self._behaviour.pull_error:
            image = self.spec["image"]
            raise CannotStart("ErrImagePull", f'failed to pull image "{image}": not found')
        if self._behaviour.config_error:
            raise CannotStart("CreateContainerConfigError", 'secret "simulated" not found')

    async def execute(self) -> Exit:
        if self.status.runs <= self._behaviour.crashes and not self._behaviour.crash_after:
            return self._failure
        if self.runs_to_completion:
            return await self._work()
        if self.pod.forced_exit:
            return self._failure
        if not (ports := self._ports()):
            return await self._serve(None)
        metadata = self.pod.body["metadata"]
        identity = {"pod": metadata["name"], "namespace": metadata["namespace"]}
        echo = Echo({**identity, "image": self.spec["image"]}, behaviour_of(self.spec))
        try:
            await echo.open(self.pod.address, ports, self._grpc_ports())
            return await self._serve(echo)
        finally:
            echo.cut()

    async def terminate(self, grace: float) -> None:
        if "running" in self.status.state:
            await asyncio.sleep(min(self._tagged.stop_after, grace))

    async def _work(self) -> Exit:
        if self.status.runs <= self._behaviour.crashes:
            self.status.started = True
            self.pod.report()
            await asyncio.sleep(self._behaviour.crash_after)
            return self._failure
        began = asyncio.get_running_loop().time()
        while (left := self._time_left(began)) != 0:
            self.status.started = True
            self.pod.report()
            await self.pod.until_forced_otherwise(left)
        return Exit(0)

    async def _serve(self, echo: Echo | None) -> Exit:
        began = asyncio.get_running_loop().time()
        if "readinessProbe" in self.spec or "startupProbe" in self.spec:
            self.status.started = "startupProbe" not in self.spec
            await self.pod.publish()
        while (life := began + self._lifetime() - asyncio.get_running_loop().time()) > 0:
            left = self._time_left(began)
            self.set_health(started=left == 0 or "startupProbe" not in self.spec, ready=left == 0)
            if echo and self.status.ready:
                echo.loaded = True
            wait = min(left or math.inf, life)
            await self.pod.until_forced_otherwise(None if wait == math.inf else wait)
        self._crashed_once |= "crash-once" in self.pod.forced
        return self._failure

    def _lifetime(self) -> float:
        """Seconds from the start of this run to its crash."""
        forced = self.pod.forced
        if self.pod.forced_exit or ("crash-once" in forced and not self._crashed_once):
            return 0
        if "crash-after-2s" in forced:
            return 2
        fails = self.status.runs <= self._behaviour.crashes
        return self._behaviour.crash_after if fails else math.inf

    def _time_left(self, began: float) -> float | None:
        """Until it has loaded; None for never."""
        left = began + self._behaviour.ready_after - asyncio.get_running_loop().time()
        return None if left == float("inf") else max(0.0, left)

    def _grpc_ports(self) -> set[int]:
        declared = self.spec.get("ports", ())
        return {each["containerPort"] for each in declared if is_grpc_port(each.get("name"))}

    def _ports(self) -> set[int]:
        declared = self.spec.get("ports", ())
        ports = {each["containerPort"] for each in declared if each["protocol"] == "TCP"}
        probed = (self.spec.get(probe, {}).get("httpGet", {}).get("port") for probe in PROBES)
        ports.update(port for port in probed if isinstance(port, int))
        body = self.pod.body
        serves = labels.KFSERVICE in body["metadata"].get("labels", {})
        if serves and not declared and self.spec["name"] == body["spec"]["containers"][0]["name"]:
            ports.add(_DEFAULT_SERVING_PORT)
        return ports
