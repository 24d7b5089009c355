import os
import re
import signal
import socket
import subprocess
from http.client import HTTPConnection
from pathlib import Path

from controller.local import tools
from controller.local.children import TIDEGATE


def environment(home):
    return {**os.environ, "HOME": str(home), "TIDEGATE_CACHE_DIR": str(tools.cache_directory())}


def test_up_prints_a_working_cluster_and_ctrl_c_removes_it(tmp_path):
    command = [*TIDEGATE, "local", "up", "--nodes=2", "--gpus=3"]
    up = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment(tmp_path))
    try:
        printed = {}
        for line in up.stdout:
            printed.update(re.findall(r"^(\w+)  +(\S+)$", line))
            if "router" in printed:
                break
        kubectl = [printed["kubectl"], f"--kubeconfig={printed['kubeconfig']}"]
        gpus = r"-ojsonpath={.items[*].status.allocatable.nvidia\.com/gpu}"
        cache = f"--cache-dir={Path(printed['kubeconfig']).parent}"
        assert subprocess.check_output([*kubectl, cache, "get", "nodes", gpus], text=True) == "3 3"
        router = HTTPConnection(printed["router"].removeprefix("http://"))
        router.request("GET", "/", headers={"Host": "absent.default"})
        assert router.getresponse().status == 404
        router.close()
        tasks = Path(f"/proc/{up.pid}/task").glob("*/children")
        children = [pid for task in tasks for pid in task.read_text().split()]

        up.send_signal(signal.SIGINT)
        assert up.wait(30) == 0
    finally:
        up.kill()
        up.communicate()
    assert not Path(printed["kubeconfig"]).parent.exists()
    assert not (tmp_path / ".kube").exists()
    # The guardian is a child too, and ends just after its parent.
    assert sum(Path(f"/proc/{pid}").exists() for pid in children) <= 1


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = [*TIDEGATE, "local", "up", f"--port={port}"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment(tmp_path))
    assert done.returncode == 1
    assert done.stderr == f"tidegate: cannot listen on 127.0.0.1:{port}: choose another --port\n"
