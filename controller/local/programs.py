"""The controller and the router as subprocesses, under the ServiceAccounts that we ship."""

import asyncio
import os
import signal
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from controller.failure import Failure
from controller.local.addresses import free_port
from controller.local.children import TIDEGATE, Child
from controller.local.control_plane import ControlPlane

_START_TIMEOUT = 60


class Program:
    """It keeps its ports and its log file through restarts."""

    command: str
    checkout: Path | None = None  # set it to run the code of another version of Tidegate

    def __init__(self, plane: ControlPlane) -> None:
        port = free_port()
        self.admin_address = f"127.0.0.1:{port}"
        self.admin_url = f"http://{self.admin_address}"
        self.log_file = plane.folder / f"{self.command}-{port}.log"
        self.log_file.write_text("")
        self._plane = plane
        self._arguments: list[str] = []
        self._child: Child | None = None
        self._end_expected = True

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    @property
    def died(self) -> bool:
        """It ended when nobody had stopped it or was waiting for that."""
        return not self.running and not self._end_expected

    @property
    def pid(self) -> int:
        return self._started.pid

    @property
    def _started(self) -> Child:
        if self._child is None:
            raise RuntimeError(f"the {self.command} was never started")
        return self._child

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def check(self) -> None:
        if self.died:
            raise Failure(f"the {self.command} stopped: {self._started.last_line()}")

    async def stop(self, grace: float = 30) -> int:
        self._end_expected = True
        return await self._started.stop(grace)

    async def kill(self) -> None:
        if self._child and self._child.running:
            self._end_expected = True
            self._child.kill()

    async def restart(self, *, wait: bool = True) -> None:
        await self.kill()
        await self._spawn(wait=wait)

    async def exited(self) -> int:
        self._end_expected = True
        return await self._started.wait()

    def freeze(self) -> None:
        self._started.send(signal.SIGSTOP)

    def thaw(self) -> None:
        self._started.send(signal.SIGCONT)

    async def metrics(self) -> list[Sample]:
        async with aiohttp.request("GET", f"{self.admin_url}/metrics") as response:
            response.raise_for_status()
            families = text_string_to_metric_families(await response.text())
        return [sample for family in families for sample in family.samples]

    async def metric(self, name: str, /, **labels: str) -> float | None:
        """The sum of the samples that have these labels, or None if there is none."""
        values = [
            sample.value
            for sample in await self.metrics()
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    async def await_ready(self) -> None:
        reason = "it does not answer"
        try:
            async with asyncio.timeout(_START_TIMEOUT):
                while reason := await self._why_unready():
                    if not self.running:
                        self._end_expected = True
                        last = self._started.last_line()
                        raise Failure(f"the {self.command} did not start: {last}")
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise Failure(
                f"the {self.command} was not ready after {_START_TIMEOUT} s: {reason}"
            ) from None

    async def _why_unready(self) -> str:
        try:
            async with aiohttp.request("GET", f"{self.admin_url}/readyz") as response:
                return "" if response.ok else f"{response.status} {await response.text()}"
        except aiohttp.ClientError:
            return "it does not answer"

    async def _launch(self, flags: list[str], kubeconfig: Path | None, *, wait: bool) -> None:
        account = f"tidegate-{self.command}"
        kubeconfig = kubeconfig or await asyncio.to_thread(self._plane.kubeconfig_for, account)
        self._arguments = [self.command, f"--kubeconfig={kubeconfig}", *flags]
        await self._spawn(wait=wait)

    async def _spawn(self, *, wait: bool) -> None:
        if self.running:
            raise RuntimeError(f"the {self.command} is already running")
        # The kubeconfig loader makes temporary files, which a killed process can't remove.
        environment = local_environment() | {"TMPDIR": str(self._plane.folder)}
        # `python -m` looks in the working folder first.
        command = [*TIDEGATE, *self._arguments]
        self._child = Child(command, self.log_file, env=environment, cwd=self.checkout)
        self._end_expected = False
        if wait:
            await self.await_ready()


def local_environment() -> dict[str, str]:
    """Ours, without what would send a local process to a proxy or to another cluster."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith("KUBE")
    }


class Router(Program):
    command = "router"

    def __init__(self, plane: ControlPlane, port: int = 0) -> None:
        super().__init__(plane)
        self.address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{self.address}"
        self.grpc_address = f"127.0.0.1:{free_port()}"

    @property
    def used(self) -> bool:
        return bool(self._arguments)

    async def start(self, *flags: str, kubeconfig: Path | None = None, wait: bool = True) -> None:
        own = [f"--listen={self.address}", f"--admin-listen={self.admin_address}"]
        if self.checkout is None:  # an earlier version has no such flag
            own.append(f"--grpc-listen={self.grpc_address}")
        await self._launch([*own, *flags], kubeconfig, wait=wait)


class Controller(Program):
    """It is told of those of `routers` that have been started before it."""

    command = "controller"

    def __init__(self, plane: ControlPlane, routers: list[Router]) -> None:
        super().__init__(plane)
        self._routers = routers

    async def start(
        self,
        *flags: str,
        kubeconfig: Path | None = None,
        wait: bool = True,
        leader_elect: bool = False,
    ) -> None:
        own = [f"--listen={self.admin_address}", *([] if leader_elect else ["--no-leader-elect"])]
        own += [f"--router={each.admin_address}" for each in self._routers if each.used]
        await self._launch([*own, *flags], kubeconfig, wait=wait)
