"""`tidegate controller` says in one line why it can't start."""

import socket

import pytest

from controller.local.control_plane import ControlPlane
from controller.local.programs import local_environment
from tests.harness.forked import run_tidegate


def only_line(kubeconfig, *flags, command="controller"):
    own = [f"--kubeconfig={kubeconfig}", "--listen=127.0.0.1:0"]
    done = run_tidegate(command, *own, *flags, env=local_environment())
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("content", [None, "", "not: [yaml", "clusters: 7"])
def test_a_missing_or_wrong_kubeconfig(tmp_path, content):
    path = tmp_path / "kubeconfig"
    if content is not None:
        path.write_text(content)
    assert str(path) in only_line(path)


@pytest.mark.parametrize("flag", ["--placement-timeout", "--drain-timeout", "--lease-duration"])
def test_a_bad_duration(tmp_path, flag):
    assert flag in only_line(tmp_path / "kubeconfig", f"{flag}=soon")


def test_a_port_in_use(control_plane):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot listen on {address}" in only_line(
            control_plane.kubeconfig, f"--listen={address}"
        )


def test_missing_crds_also_for_the_router():
    with ControlPlane(install=False) as bare:
        assert "podcliquesets.grove.io" in only_line(bare.kubeconfig)
        line = only_line(bare.kubeconfig, "--admin-listen=127.0.0.1:0", command="router")
        assert "lacks the CRDs kfservices.serving.kubeflow.org" in line
