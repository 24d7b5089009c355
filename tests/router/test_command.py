"""`tidegate router` as a process, under the shipped ServiceAccount."""

import asyncio
import socket
import sys

import aiohttp
import pytest

from controller.local.addresses import free_port
from tests.cli.support import tidegate
from tests.harness.serving_load import SteadyLoad
from tests.router.rig import Gate, until


class Command:
    async def start(self, rig, kubeconfig, *flags):
        self._http = rig.http
        self.url, self.admin = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "controller", "router", f"--kubeconfig={kubeconfig}"),
            f"--listen={self.url.removeprefix('http://')}",
            f"--admin-listen={self.admin.removeprefix('http://')}",
            *flags,
            stderr=asyncio.subprocess.PIPE,
        )
        rig.push_async_callback(self._kill)
        return self

    async def _kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.communicate()

    async def get(self, url, **headers):
        try:
            async with self._http.get(url, headers=headers) as response:
                return response.status, await response.text()
        except aiohttp.ClientConnectorError:
            return None, ""

    async def readiness_becomes(self, status):
        async with asyncio.timeout(60):
            while (await self.get(f"{self.admin}/readyz"))[0] != status:
                assert self.process.returncode is None, await self.process.stderr.read()
                await asyncio.sleep(0.02)


def only_line(kubeconfig, *flags):
    own = [f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]
    done = tidegate("router", *own, *flags)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


async def test_it_serves_through_an_outage_and_then_catches_up(cluster, rig, control_plane):
    _, clique = await cluster.simple()
    old = await cluster.pod("old", clique)
    router = await Command().start(rig, control_plane.kubeconfig_for("tidegate-router"))
    await router.readiness_becomes(200)

    async with SteadyLoad(router.url, cluster.host, identify=lambda _, body: body) as load:
        await load.more(5)
        await asyncio.to_thread(control_plane.kill, "kube-apiserver")
        try:
            await load.more(50)
            for probe in ("readyz", "healthz"):
                assert (await router.get(f"{router.admin}/{probe}"))[0] == 200
        finally:
            await asyncio.to_thread(control_plane.revive, "kube-apiserver")
        await cluster.pod("new", clique)
        await until(lambda: b"new" in load.answers, timeout=60)
        await cluster.drain(old)
        await until(lambda: set(load.answered[-10:]) == {b"new"})
    assert not load.failures


async def test_sigterm_fails_readiness_and_waits_for_open_requests(cluster, rig, control_plane):
    _, clique = await cluster.simple()
    gate = Gate()
    pod = await cluster.pod("a", clique, handler=gate)
    router = await Command().start(rig, control_plane.kubeconfig_for("tidegate-router"))
    await router.readiness_becomes(200)
    call = asyncio.create_task(router.get(router.url, Host=cluster.host))
    await until(lambda: gate.waiting)

    router.process.terminate()
    await router.readiness_becomes(503)
    async with rig.http.get(f"{router.admin}/reports") as reports:
        assert pod.metadata.uid.encode() in await reports.content.readline()
    _, metrics = await router.get(f"{router.admin}/metrics")
    labels = f'name="iris",namespace="{cluster.namespace}",revision="v1"'
    assert f"tidegate_router_requests_in_flight{{{labels}}} 1.0" in metrics
    assert 'tidegate_informer_last_contact_timestamp_seconds{resource="pods"}' in metrics

    gate.opened.set()
    assert await call == (200, "late")
    _, stderr = await router.process.communicate()
    assert router.process.returncode == 0 and b"Traceback" not in stderr


@pytest.mark.parametrize("flag", ["--listen", "--admin-listen"])
def test_a_port_in_use_is_one_line(control_plane, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        line = only_line(control_plane.kubeconfig, f"{flag}={address}")
        assert f"cannot listen on {address}: address already in use" in line


@pytest.mark.parametrize(
    ("flags", "cause"),
    [((), "absent"), (("--hold-timeout=soon",), "--hold-timeout"), (("--listen=80",), "HOST:PORT")],
)
def test_a_missing_kubeconfig_or_a_bad_flag_is_one_line(tmp_path, flags, cause):
    assert cause in only_line(tmp_path / "absent", *flags)
