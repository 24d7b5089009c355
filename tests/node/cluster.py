"""A cluster of one real node. The control plane and DNS run on the host, and pods in the guest."""

import json
import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from controller.failure import Failure
from controller.local import tools
from controller.local.children import Child
from controller.local.control_plane import PACKAGES, SYSTEM_NAMESPACE
from tests.harness.objects import is_ready
from tests.node import host, images, machine, system
from tests.node.plane import NodePlane

_COREDNS = tools.Package("coredns", "1.8.4")
_COREFILE = """\
cluster.local:53 {{
    bind 127.0.0.1
    kubernetes cluster.local {{
        kubeconfig {kubeconfig} tidegate-local
    }}
}}
"""
_BOOT_TIMEOUT = 1200


@contextmanager
def real_cluster(*, tidegate):
    """Yields the control plane once the node is ready and, with `tidegate`, the operator too."""
    host.install_tools()
    for package in (*PACKAGES, _COREDNS):
        tools.fetch(package)
    guest = system.build()
    wanted = images.busybox_images(guest / "busybox")
    if tidegate:
        wanted += images.tidegate_images()

    logs = host.cache() / "last-run"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(mode=0o700)
    print(f"Booting the node. Its logs are in {logs}", flush=True)
    with ExitStack() as exits:
        exits.enter_context(host.own_network())
        plane = exits.enter_context(NodePlane())
        qemu = machine.boot(guest, wanted, plane.guest_files(), logs)
        exits.callback(qemu.kill)
        exits.callback(_start_dns(plane, logs).kill)
        _await_node(plane, qemu, logs)
        if tidegate:
            install_tidegate(plane)
        yield plane


def install_tidegate(plane):
    plane.kubectl("apply", "--server-side", "-k", Path(__file__).with_name("install"))
    wait = ("rollout", "status", "deployments", f"--timeout={_BOOT_TIMEOUT}s")
    plane.kubectl(*wait, "--namespace", SYSTEM_NAMESPACE)


def _start_dns(plane, logs):
    corefile = plane.folder / "Corefile"
    corefile.write_text(_COREFILE.format(kubeconfig=plane.kubeconfig))
    command = [_COREDNS.prefix / "bin/coredns", "-conf", corefile]
    return Child(command, logs / "coredns.log", env={})


def _await_node(plane, qemu, logs):
    deadline = time.monotonic() + _BOOT_TIMEOUT
    while not any(map(is_ready, json.loads(plane.kubectl("get", "nodes", "-ojson"))["items"])):
        if not qemu.running or time.monotonic() > deadline:
            console = "".join(log.read_text()[-2000:] for log in logs.glob("console.log"))
            raise Failure(f"the node did not get ready:\n{qemu.output()}{console}")
        time.sleep(3)
