"""Makes a CPU build of PyTorch importable from the virtual environment that runs this script.

PyPI's build for Linux needs gigabytes of CUDA libraries. conda-forge's is a 200 MB download.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import rattler

from controller.local.tools import cache_directory, require_supported_platform

PYTHON = sysconfig.get_python_version()
PACKAGES = [f"python {PYTHON}.*", "pytorch ==2.13.0 cpu_generic*", "libopenblas ==0.3.34"]
PREFIX = Path(sys.prefix, "pytorch")
PATH_FILE = Path(sysconfig.get_path("purelib"), "conda-pytorch.pth")


async def install() -> None:
    downloads = cache_directory() / "downloads"
    records = await rattler.solve(
        [os.environ.get("TIDEGATE_CONDA_CHANNEL", "conda-forge")],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, PREFIX, cache_dir=downloads / "packages", show_progress=False)


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("run this with a virtual environment's Python")
    require_supported_platform()
    PATH_FILE.unlink(missing_ok=True)
    shutil.rmtree(PREFIX, ignore_errors=True)
    asyncio.run(install())
    # The folder comes last on the path, so the environment's own packages win. A process loads one
    # libstdc++: if NumPy brought in the system's first, it could be too old for PyTorch.
    runtime = str(PREFIX / "lib/libstdc++.so.6")
    PATH_FILE.write_text(
        f"{PREFIX}/lib/python{PYTHON}/site-packages\nimport ctypes; ctypes.CDLL({runtime!r})\n"
    )
    subprocess.run([sys.executable, "-c", "import numpy, torch"], check=True)


if __name__ == "__main__":
    main()
