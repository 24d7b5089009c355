"""Containers that really run: Tidegate's own model server and download, and llama.cpp's server."""

import asyncio
import os
import signal
from pathlib import Path, PurePosixPath

from controller.failure import Failure
from controller.kube.errors import KubeError
from controller.kube.objects import Json
from controller.local import tools
from controller.local.children import TIDEGATE, Child
from controller.local.containers import CannotStart, Container, LivePod
from controller.local.pod_status import Exit
from controller.local.probes import Probe
from controller.local.sandbox import Sandbox, expand, to_container_paths, to_host_paths

# What a node would provide: how to find libraries, whom to trust, and the way out.
_FROM_HOST = [
    "PATH",
    "LANG",
    "PYTHONPATH",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
]
# In a pod these refer to its image. Here they would choose which of the host's code runs.
_NOT_FROM_POD = ("PATH", "PYTHON", "LD_")
_LLAMA_SERVER = "llama-server"


def really_runs(container: Json) -> bool:
    return bool(tidegate_arguments(container)) or _words(container)[0] == _LLAMA_SERVER


def _words(container: Json) -> list[str]:
    """The program's name, and its arguments."""
    words: list[str] = [*(container.get("command") or [""]), *container.get("args", ())]
    return [PurePosixPath(words[0]).name, *words[1:]]


def tidegate_arguments(container: Json) -> list[str] | None:
    """The arguments for `tidegate` that do this container's job, if it can."""
    program, *arguments = _words(container)
    if program == "tidegate" and arguments[:1] in (["serve"], ["download"]):
        return arguments
    if program == "tensorflow_model_server":
        flags = {name: value for name, _, value in (each.partition("=") for each in arguments)}
        return [
            "serve",
            "--framework=tensorflow",
            "--as-tensorflow-serving",
            f"--model-name={flags.get('--model_name', 'default')}",
            f"--model-dir={flags.get('--model_base_path', '')}",
            f"--port={flags.get('--rest_api_port', 8501)}",
        ]
    return None


class ProcessContainer(Container):
    def __init__(
        self, pod: LivePod, spec: Json, sandbox: Sandbox, log: Path, *, init: bool
    ) -> None:
        super().__init__(pod, spec, init=init)
        self._sandbox = sandbox
        self._log = log
        self._message_file = sandbox.folder / f"{spec['name']}.termination-log"
        self._variables: dict[str, str] = {}
        self._mounts: dict[str, Path] = {}
        self._child: Child | None = None
        self._started = self._ready = False

    async def prepare(self) -> None:
        try:
            self._sandbox.folder.mkdir(parents=True, exist_ok=True)
            self._mounts = await self._sandbox.mounts(self.spec)
            self._variables = await self._sandbox.variables(self.spec)
        except (KubeError, OSError) as error:
            raise CannotStart("CreateContainerConfigError", str(error)) from error
        if _words(self.spec)[0] == _LLAMA_SERVER:
            try:
                await asyncio.to_thread(tools.fetch, tools.LLAMA_CPP)
            except Failure as error:
                raise CannotStart("ErrImagePull", str(error)) from error

    async def execute(self) -> Exit:
        if forced := self._forced_exit():
            return forced
        self._message_file.write_text("")
        try:
            child = self._child = Child(
                self._command(), self._log, env=self._environment(), cwd=self._sandbox.folder
            )
        except (OSError, ValueError) as error:
            return Exit(128, f"cannot start the process: {error}")
        try:
            async with asyncio.TaskGroup() as tasks:
                watchers = [
                    tasks.create_task(each) for each in (self._probe(child), self._obey(child))
                ]
                code = await child.wait()
                for watcher in watchers:
                    watcher.cancel()
        finally:
            child.kill()
        return self._forced_exit() or Exit(
            code if code >= 0 else 128 - code,
            to_container_paths(self._message_file.read_text(errors="replace"), self._mounts),
            to_container_paths(child.output(), self._mounts),
        )

    async def terminate(self, grace: float) -> None:
        if self._child:
            await self._child.stop(grace)

    def _forced_exit(self) -> Exit | None:
        return None if self.runs_to_completion else self.pod.forced_exit

    def _command(self) -> list[str]:
        program, *written = _words(self.spec)
        arguments = [
            to_host_paths(expand(each, self._variables), self._mounts)
            for each in tidegate_arguments(self.spec) or written
        ]
        # The last --host wins, so no manifest opens a port to the network.
        if program == _LLAMA_SERVER:
            server = tools.LLAMA_CPP.prefix / "bin" / program
            return [str(server), *arguments, "--host", self.pod.address]
        if arguments[0] == "serve":
            arguments.append(f"--host={self.pod.address}")
        return [*TIDEGATE, *arguments]

    def _environment(self) -> dict[str, str]:
        return {
            **{name: os.environ[name] for name in _FROM_HOST if name in os.environ},
            **{
                name: to_host_paths(value, self._mounts)
                for name, value in self._variables.items()
                if not name.startswith(_NOT_FROM_POD)
            },
            "HOME": str(self._sandbox.folder),
            "TMPDIR": str(self._sandbox.folder),
            "TIDEGATE_HOST": self.pod.address,
            "TIDEGATE_TERMINATION_LOG": str(self._message_file),
        }

    def _note(self, *, started: bool, ready: bool) -> None:
        self._started, self._ready = started, ready
        if self.runs_to_completion:
            self.status.started = True
            self.pod.report()
        else:
            self.set_health(started=started, ready=ready)

    async def _obey(self, child: Child) -> None:
        while True:
            await self.pod.until_forced_otherwise()
            if self._forced_exit():
                child.send(signal.SIGKILL)
            self._note(started=self._started, ready=self._ready)

    async def _probe(self, child: Child) -> None:
        if "startupProbe" in self.spec:
            self._note(started=False, ready=False)
            if not await Probe(self.spec, "startupProbe", self.pod.address).passes_in_time():
                await self._put_down(child)
                return
        self._note(started=True, ready="readinessProbe" not in self.spec)
        async with asyncio.TaskGroup() as tasks:
            if "readinessProbe" in self.spec:
                tasks.create_task(self._follow_readiness())
            if "livenessProbe" in self.spec:
                tasks.create_task(self._follow_liveness(child))

    async def _follow_readiness(self) -> None:
        probe = Probe(self.spec, "readinessProbe", self.pod.address)
        async for ready in probe.verdicts(assume_healthy=False):
            self._note(started=True, ready=ready)

    async def _follow_liveness(self, child: Child) -> None:
        probe = Probe(self.spec, "livenessProbe", self.pod.address)
        await anext(probe.verdicts(assume_healthy=True))
        await self._put_down(child)

    async def _put_down(self, child: Child) -> None:
        await child.stop(self.pod.body["spec"]["terminationGracePeriodSeconds"])
