"""What the machine that runs QEMU needs: Debian's tools, a cache and a network namespace."""

import ctypes
import fcntl
import hashlib
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from controller.failure import Failure
from controller.local.tools import cache_directory, require_supported_platform
from tests.image.buildah import run

_PACKAGE_OF = {
    "buildah": "buildah",
    "debootstrap": "debootstrap",
    "depmod": "kmod",
    "ip": "iproute2",
    "mke2fs": "e2fsprogs",
    "qemu-system-x86_64": "qemu-system-x86",
}
_CLONE_NEWNET = 0x40000000


def install_tools():
    require_supported_platform()
    if os.geteuid() or not shutil.which("apt-get"):
        raise Failure("the real node needs root on Debian 12, for apt and a network namespace")
    if missing := [package for tool, package in _PACKAGE_OF.items() if not shutil.which(tool)]:
        apt("update")
        apt("install", "--yes", "--no-install-recommends", *missing)


def apt(*arguments, folder="/"):
    run("env", f"--chdir={folder}", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments)


def cache():
    folder = cache_directory() / "node"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(name, inputs, build):
    """The folder that `build(folder)` filled for these inputs. It replaces any built for others."""
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    folder = cache() / name / digest
    with (cache() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Building {name} in {folder.parent}", flush=True)
            shutil.rmtree(folder.parent, ignore_errors=True)
            partial = folder.with_suffix(".partial")
            partial.mkdir(parents=True)
            build(partial)
            partial.rename(folder)
    return folder


def make_disk(files, disk, size):
    """A sparse ext4 image of the folder `files`, made without mounting anything."""
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-m", "0", "-d", files, disk, size)


@contextmanager
def own_network():
    """Moves this thread, and all that it starts, to a network that has only loopback.

    QEMU gives the guest the network that it runs in, so the guest can reach nothing else either.
    """
    libc = ctypes.CDLL(None, use_errno=True)  # os.unshare and os.setns need Python 3.12
    with Path("/proc/thread-self/ns/net").open() as original:
        if libc.unshare(_CLONE_NEWNET):
            raise Failure(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            libc.setns(original.fileno(), _CLONE_NEWNET)
