"""Runs a test in a network namespace of its own, with no root and no way out."""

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

_INSIDE = "TIDEGATE_TEST_ISOLATED"
_UNSHARE = ("unshare", "--user", "--map-root-user", "--net")
_SET_FLAGS, _SET_ADDRESS, _SET_NETMASK = 0x8914, 0x8916, 0x891C  # linux/sockios.h
_UP = 1


def isolated(test, *, packages=(), skip=""):
    """Outside, it stands for a pytest run of the same test inside the namespace."""
    if os.environ.get(_INSIDE):
        return test

    @pytest.mark.heavy
    def outside(request):
        if reason := skip or _why_not():
            pytest.skip(reason)
        for package in (*PACKAGES, *packages):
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


def raise_loopback():
    _ioctl(socket.AF_INET, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def add_ipv4_network(address, netmask):
    """Makes every address in it local."""
    for request, value in ((_SET_ADDRESS, address), (_SET_NETMASK, netmask)):
        packed = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(value))
        _ioctl(socket.AF_INET, request, packed)


def add_ipv6_address(address):
    packed = struct.pack("16sIi", address.packed, 128, socket.if_nametoindex("lo"))
    _ioctl(socket.AF_INET6, _SET_ADDRESS, packed)


def _ioctl(family, request, value):
    assert os.environ.get(_INSIDE), "the test needs @isolated"
    with socket.socket(family) as control:
        fcntl.ioctl(control, request, value)


@cache
def _why_not():
    if not shutil.which("unshare"):
        return "there is no unshare command to make a network namespace with"
    probe = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return f"no network namespace can be made: {probe.stderr.strip()}" if probe.returncode else ""
