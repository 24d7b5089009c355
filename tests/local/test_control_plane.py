import os
import signal
import ssl
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from pathlib import Path

import pytest

from controller.failure import Failure
from controller.local import tools
from controller.local.addresses import PodAddresses, free_port
from controller.local.control_plane import ControlPlane
from controller.local.credentials import Authority


def tcp_listeners(pid):
    """The addresses on which a process listens, in the kernel's hexadecimal."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        try:
            sockets.add(str(descriptor.readlink()))
        except FileNotFoundError:
            continue
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def status_of(plane, path, certificate=None):
    context = ssl.create_default_context(cafile=plane.ca_file)
    if certificate:
        context.load_cert_chain(certificate)
    connection = HTTPSConnection(plane.server.removeprefix("https://"), context=context)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


def test_only_the_api_server_has_a_port_and_it_is_on_loopback(control_plane):
    port = int(control_plane.server.rpartition(":")[2])
    assert tcp_listeners(control_plane.pid("kube-apiserver")) == [f"0100007F:{port:04X}"]
    for program in ("etcd", "kube-scheduler", "kube-controller-manager"):
        assert tcp_listeners(control_plane.pid(program)) == []


def test_sockets_and_credentials_are_in_folders_that_only_we_can_enter(control_plane):
    etcd_folder = Path(f"/proc/{control_plane.pid('etcd')}/cwd").resolve()
    assert any(path.is_socket() for path in etcd_folder.iterdir())
    for folder in (etcd_folder, control_plane.folder):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(control_plane.kubeconfig.stat().st_mode) == 0o600


@pytest.mark.parametrize("path", ["/api/v1/secrets", "/version", "/readyz"])
def test_the_api_server_refuses_a_caller_without_credentials(control_plane, path):
    assert status_of(control_plane, path) == 401


def test_the_api_server_refuses_the_administrator_of_another_cluster(control_plane, tmp_path):
    certificate = tmp_path / "other.pem"
    certificate.write_text("".join(Authority().client_pair("admin")))
    assert status_of(control_plane, "/api/v1/secrets", certificate) == 401


PARENT = """
import time
from controller.local.children import Child, private_folder
folder = private_folder()
print(Child(["sleep", "600"], folder / "log").pid, folder, flush=True)
time.sleep(600)
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("frozen", [False, True])
def test_children_and_folders_go_when_the_parent_is_killed(frozen):
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        pid, folder = parent.stdout.readline().decode().split()
        assert is_running(pid)
        if frozen:
            os.kill(int(pid), signal.SIGSTOP)
        parent.kill()
    deadline = time.monotonic() + 20
    while is_running(pid) or Path(folder).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_another_platform_is_told_what_to_do_instead(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(Failure, match=r"needs Linux on x86-64.*aarch64.*kubectl apply"):
        ControlPlane()


def test_concurrent_fetches_install_once(monkeypatch, tmp_path):
    installs = []

    async def install(package):
        installs.append(package)
        (package.prefix / "bin").mkdir(parents=True)

    monkeypatch.setenv("TIDEGATE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tools, "_install", install)
    (tools.ETCD.prefix / "bin").mkdir(parents=True)  # left by an install that was interrupted
    with ThreadPoolExecutor(8) as threads:
        folders = set(threads.map(tools.fetch, [tools.ETCD] * 8))
    assert installs == [tools.ETCD]
    assert folders == {tmp_path / "tools" / "etcd-3.4.16" / "bin"}


def test_a_failed_fetch_is_one_line_that_names_the_package(monkeypatch, tmp_path):
    monkeypatch.setenv("TIDEGATE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TIDEGATE_CONDA_CHANNEL", (tmp_path / "empty").as_uri())
    with pytest.raises(Failure, match=r"^cannot install etcd 3\.4\.16 [^\n]+$"):
        tools.fetch(tools.ETCD)
    assert not tools.ETCD.installed


def test_clusters_share_no_port_or_pod_address():
    assert len({free_port() for _ in range(100)}) == 100
    ranges = [PodAddresses() for _ in range(40)]
    assert len({each.take() for each in ranges}) == 40
    for each in ranges:
        each.close()


def test_an_address_is_reused_only_when_the_range_has_run_out():
    addresses = PodAddresses("10.1.0.0/30")
    addresses.give_back(addresses.take())
    assert [addresses.take() for _ in range(3)] == ["10.1.0.2", "10.1.0.1", None]
