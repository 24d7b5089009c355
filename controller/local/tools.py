"""Fetches pinned programs from conda-forge into a per-user cache. Needs neither conda nor root."""

import asyncio
import os
import platform
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from controller.failure import Failure


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str = "*"  # a pattern, where a version has builds for several kinds of hardware

    @property
    def prefix(self) -> Path:
        return cache_directory() / "tools" / f"{self.name}-{self.version}"

    @property
    def installed(self) -> bool:
        return (self.prefix / _COMPLETE).exists()


ETCD = Package("etcd", "3.4.16")
KUBERNETES_SERVER = Package("kubernetes-server", "1.34.3")
KUBERNETES_CLIENT = Package("kubernetes-client", "1.34.3")
LLAMA_CPP = Package("llama.cpp", "9222", "cpu_*")

_COMPLETE = ".complete"


def cache_directory() -> Path:
    if chosen := os.environ.get("TIDEGATE_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidegate"


def require_supported_platform() -> None:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        raise Failure(
            f"the local cluster needs Linux on x86-64, and this is {platform.system()} on "
            f"{platform.machine()}. Use such a virtual machine, or install into a cluster of your "
            "own (kind, minikube) with `kubectl apply --server-side -k manifests/`"
        )


def fetch(package: Package) -> Path:
    """Returns the package's `bin` folder, installing it first if need be. Blocks."""
    require_supported_platform()
    if not package.installed:
        try:
            _install_once(package)
        except Exception as error:  # rattler's errors have no common base
            cause = " ".join(str(error).split())
            raise Failure(
                f"cannot install {package.name} {package.version} from conda-forge into "
                f"{package.prefix.parent}: {cause}"
            ) from error
    return package.prefix / "bin"


def _install_once(package: Package) -> None:
    import fcntl  # absent on Windows, where this module must still import to say so

    package.prefix.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{package.prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if package.installed:
            return
        # Conda packages embed their prefix, so they can't be built aside and renamed into place.
        shutil.rmtree(package.prefix, ignore_errors=True)
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            thread.submit(asyncio.run, _install(package)).result()
        (package.prefix / _COMPLETE).touch()


async def _install(package: Package) -> None:
    import rattler

    downloads = cache_directory() / "downloads"
    records = await rattler.solve(
        [os.environ.get("TIDEGATE_CONDA_CHANNEL", "conda-forge")],
        [f"{package.name} =={package.version} {package.build}"],
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, package.prefix, cache_dir=downloads / "packages", show_progress=False
    )
