"""Pins each image's packages in images/, at the versions that the tests run with (dev.txt)."""

import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
# A pipeline that picks columns by name can't predict without pandas.
BEYOND_THE_EXTRA = {"sklearn": ["pandas"]}


def lock(name: str, requirements: list[str]) -> None:
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--universal"]
    command += ["--python-version=3.11", "--no-header", "--no-annotate"]
    command += [f"--constraint={HERE / 'dev.txt'}", f"--output-file={HERE}/images/{name}.txt"]
    subprocess.run(command, input="\n".join(requirements), text=True, check=True)


def main() -> None:
    settings = tomllib.loads((HERE.parent / "pyproject.toml").read_text())
    core, extras = settings["project"]["dependencies"], settings["project"]["optional-dependencies"]
    lock("build", settings["build-system"]["requires"])
    lock("operator", core)
    for name in ("storage", "sklearn", "xgboost", "pytorch", "tensorflow"):
        lock(name, core + extras[name] + BEYOND_THE_EXTRA.get(name, []))


if __name__ == "__main__":
    main()
