"""What differs in a container: no writable HOME, being PID 1, and either address family."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from controller.local.children import TIDEGATE, Child
from tests.harness.serving_models import train
from tests.modelserver.hub import CHUNK, xet_hub
from tests.modelserver.running import until
from tests.modelserver.trees import read_tree

UNSHARE = ("unshare", "--user", "--map-root-user", "--pid", "--kill-child")
BOTH_FAMILIES = """
import fcntl, socket, struct, sys
from functools import partial
from controller.kube.process import run
from controller.modelserver.server import Settings, serve_model

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", IFF_UP))

def probe():
    for address in ("127.0.0.1", "::1"):
        socket.create_connection((address, 8080), timeout=30).close()
    sys.exit(0)

run(partial(serve_model, Settings("iris", "*", 8080, 1, 1024), probe))
"""


@pytest.fixture(scope="module")
def namespaces():
    try:
        subprocess.run([*UNSHARE, "--net", "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"unshare can't make namespaces here: {error}")


def test_files_in_xet_arrive_with_no_writable_home(tmp_path):
    home, out = tmp_path / "home", tmp_path / "out"
    home.touch()  # not even root can make a folder in a file
    names = ["model.safetensors", "text/encoder.bin"]
    with xet_hub(names) as env:
        command = [*TIDEGATE, "download", "hf://owner/model", out]
        result = subprocess.run(command, env=env | {"HOME": home}, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert read_tree(out) == dict.fromkeys(names, CHUNK * 4)


def as_pid_1(tmp_path, *arguments, **env):
    return Child([*UNSHARE, *TIDEGATE, *arguments], tmp_path / "log", env=os.environ | env)


def terminate(unshare):
    [first] = Path(f"/proc/{unshare.pid}/task/{unshare.pid}/children").read_text().split()
    os.kill(int(first), signal.SIGTERM)
    until(lambda: not unshare.running, timeout=20)


@pytest.mark.parametrize("uri", ["{url}/model.bst", "s3://models/iris"])
async def test_sigterm_ends_a_stalled_download(namespaces, cloud_env, tmp_path, uri):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        cloud_env(AWS_ENDPOINT_URL=url, AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="secret")
        process = as_pid_1(tmp_path, "download", uri.format(url=url), tmp_path / "out")
        try:
            with silent.accept()[0]:
                terminate(process)
        finally:
            process.kill()
    assert await process.wait() == 143


async def test_a_server_still_stops_in_its_own_way(namespaces, tmp_path):
    folder = train("sklearn", tmp_path / "model").folder
    flags = ["--framework=sklearn", "--model-name=iris", f"--model-dir={folder}", "--port=0"]
    process = as_pid_1(tmp_path, "serve", *flags, TIDEGATE_GPU="true")
    try:
        until(lambda: "uses only the CPU" in process.output() or not process.running)
        terminate(process)
    finally:
        process.kill()
    assert await process.wait() == 0


@pytest.mark.skipif(not Path("/proc/net/if_inet6").exists(), reason="the kernel has no IPv6")
def test_a_star_listens_on_ipv4_and_ipv6(namespaces):
    command = [*UNSHARE, "--net", sys.executable, "-c", BOTH_FAMILIES]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
