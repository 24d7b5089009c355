import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from controller.cli.demo import command as demo_command
from controller.cli.demo.stage import DemoStage
from controller.failure import Failure
from controller.local import tools
from controller.local.children import TIDEGATE
from tests.cli.support import environment

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run_demo(command, folder):
    (scratch := folder / "scratch").mkdir()
    env = environment(TMPDIR=str(scratch))
    done = subprocess.run([*command, "demo"], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert max(map(len, done.stdout.splitlines())) <= 80
    said = " ".join(done.stdout.split())
    assert re.search(r"ok 0 of \d{3,} requests failed", said)
    assert "ok the fewest ready replicas seen was 3" in said
    assert "ok aborted, Unschedulable" in said and "ok aborted, NotReady" in said
    assert "ok aborted, AnalysisFailed" in said and "ok it gave 0 of the" in said
    assert "ok kubectl drain ended with 0 pods on the node" in said
    assert not list(scratch.iterdir())


def descendants(pid):
    children = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += task.read_text().split()
    return [each for child in children for each in (child, *descendants(child))]


def runs(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.timeout(600)
def test_the_demo_passes(tmp_path):
    run_demo(TIDEGATE, tmp_path)


def test_ctrl_c_leaves_no_process_and_no_file(tmp_path):
    with subprocess.Popen(
        [*TIDEGATE, "demo"],
        env=environment(TMPDIR=str(tmp_path)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as demo:
        try:
            assert any("Starting a real" in line for line in demo.stdout)
            while len(started := descendants(demo.pid)) < 3 and demo.poll() is None:
                time.sleep(0.05)
            os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
            _, errors = demo.communicate(timeout=120)
        finally:
            demo.kill()
    assert demo.returncode == 130
    assert errors.endswith("tidegate: interrupted; the cluster is deleted\n")
    assert "Traceback" not in errors
    give_up_at = time.monotonic() + 10  # the guardian ends just after its parent
    while any(map(runs, started)) and time.monotonic() < give_up_at:
        time.sleep(0.05)
    assert not any(map(runs, started))
    assert not list(tmp_path.iterdir())


async def test_ctrl_c_waits_for_the_scene_to_clean_up(monkeypatch):
    stop, cleaned = asyncio.Event(), []

    async def scene():
        try:
            stop.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            cleaned.append("cluster")

    monkeypatch.setattr(demo_command, "_show", scene)
    with pytest.raises(Failure, match="interrupted") as raised:
        await demo_command._until_stopped(stop)
    assert (raised.value.exit_code, cleaned) == (130, ["cluster"])


def test_a_false_claim_ends_the_demo_with_an_error(capsys):
    with pytest.raises(Failure, match="is false: 3 requests failed") as raised:
        DemoStage(cluster=None).claim(False, "3 requests failed")
    assert raised.value.exit_code == 1
    assert "FALSE 3 requests failed" in capsys.readouterr().out


def test_without_scikit_learn_it_says_what_to_install():
    program = "import sys; sys.modules['sklearn'] = None; import controller.__main__"
    command = [sys.executable, "-c", program, "demo"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert done.returncode == 1
    assert re.fullmatch(r"tidegate: the demo needs scikit-learn: .*\n", done.stderr)


def git_url(folder):
    """A repository of the working tree, so that what is tested is what is here."""
    for part in ("controller", "manifests"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for part in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / part, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *arguments], check=True)
    return f"git+{folder.as_uri()}"


def wheel_url(folder):
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    [wheel] = folder.glob("*.whl")
    return wheel.as_uri()


@pytest.mark.heavy
@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [wheel_url, git_url])
def test_it_runs_when_installed_outside_the_checkout(tmp_path, monkeypatch, source):
    monkeypatch.setenv("TIDEGATE_CACHE_DIR", str(tools.cache_directory()))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv, requirement = tmp_path / "venv", f"tidegate[demo] @ {source(tmp_path / 'source')}"
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, venv], check=True)
    install = [UV, "pip", "install", "--quiet", "--python", venv, requirement]
    subprocess.run(install, check=True, cwd=tmp_path)

    run_demo([venv / "bin" / "tidegate"], tmp_path)
    plan = [
        venv / "bin" / "kubectl-tidegate",
        "plan",
        "--offline",
        "-f",
        ROOT / "manifests/examples",
    ]
    subprocess.run(plan, check=True, cwd=tmp_path, env=environment())
