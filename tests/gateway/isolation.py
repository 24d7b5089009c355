"""Runs a test in a network namespace of its own, with no root and no way out.

An EndpointSlice refuses loopback addresses, so pods need others. In there, they can have any.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from controller.local import tools
from controller.local.control_plane import PACKAGES

REPOSITORY = Path(__file__).parents[2]
CRDS = REPOSITORY.parent / "shared" / "crds" / "gateway-api"
TRAEFIK = tools.Package("traefik", "3.7.1")
POD_NETWORK = "10.244.0.0/16"
ROUTER_HOST = "10.245.0.1"

_INSIDE = "TIDEGATE_TEST_ISOLATED"
_UNSHARE = ("unshare", "--user", "--map-root-user", "--net")
_SET_FLAGS, _SET_ADDRESS, _SET_NETMASK = 0x8914, 0x8916, 0x891C  # linux/sockios.h
_UP = 1


def isolated(test):
    """Outside, it stands for a pytest run of the same test inside the namespace."""
    if os.environ.get(_INSIDE):
        return test

    @pytest.mark.heavy
    def outside(request):
        if reason := _why_not():
            pytest.skip(reason)
        for package in (*PACKAGES, TRAEFIK):
            tools.fetch(package)
        inherited = {key: value for key, value in os.environ.items() if "PYTEST" not in key}
        pytest_run = (sys.executable, "-m", "pytest", "-qrP", "-pno:cacheprovider")
        done = subprocess.run(
            [*_UNSHARE, *pytest_run, f"{request.path}::{test.__name__}"],
            cwd=REPOSITORY,
            env=inherited | {_INSIDE: "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode or "1 passed" not in done.stdout:
            pytest.fail(done.stdout, pytrace=False)
        print(done.stdout)

    return outside


def raise_network():
    """Makes every address of the pods' and the router's networks local."""
    assert os.environ.get(_INSIDE), "the test needs @isolated"
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        for request, address in ((_SET_ADDRESS, "10.244.0.1"), (_SET_NETMASK, "255.254.0.0")):
            value = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(address))
            fcntl.ioctl(control, request, value)


@cache
def _why_not():
    if not CRDS.is_dir():
        return f"Gateway API's CRDs are not in {CRDS}"
    if not shutil.which("unshare"):
        return "there is no unshare command to make a network namespace with"
    probe = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return f"no network namespace can be made: {probe.stderr.strip()}" if probe.returncode else ""
