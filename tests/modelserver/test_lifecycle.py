import json
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from controller.modelserver.cpu_limit import fit_threads_to_cpu_limit
from tests.modelserver.gated import Gated
from tests.modelserver.running import V1, V2, failure_line, serve_command, serving, until

BODY = b'{"instances": [[4]]}'


@pytest.fixture
def loading(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "model.pkl").write_bytes(pickle.dumps(Gated(tmp_path)))
    env = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with serving("sklearn", folder, env=env, wait_for="/") as server:
        until((tmp_path / "at-load").exists)
        yield server


@pytest.fixture
def loaded(loading, tmp_path):
    (tmp_path / "load").touch()
    loading.wait_for("/v1/models/iris")
    return loading


def test_it_is_live_but_not_ready_until_the_model_has_loaded(loading, tmp_path):
    readiness = ("/v1/models/iris", "/v2/health/ready", "/v2/models/iris/ready")
    assert loading.status("/v2/health/live") == 200
    assert [loading.status(path) for path in readiness] == [503] * 3
    for path in (V1, V2):
        assert "still loading" in loading.refusal(path, BODY, 503)

    (tmp_path / "load").touch()
    until(lambda: [loading.status(path) for path in readiness] == [200] * 3)


async def test_sigterm_does_not_wait_for_a_load(loading):
    assert await loading.process.stop(grace=30) == 0


async def test_probes_answer_during_a_prediction_and_sigterm_lets_it_finish(loaded, tmp_path):
    with closing(loaded.connect()) as predicting, closing(loaded.connect()) as uploading:
        predicting.request("POST", V1, BODY)
        uploading.request("POST", V1, BODY[:5], {"Content-Length": str(len(BODY))})
        until((tmp_path / "at-predict").exists)
        assert loaded.status("/v1/models/iris") == 200

        loaded.process.send(signal.SIGTERM)
        until(lambda: loaded.status("/") is None)
        (tmp_path / "predict").touch()
        assert json.load(predicting.getresponse()) == {"predictions": [0.25]}
        uploading.send(BODY[5:])
        assert json.load(uploading.getresponse()) == {"predictions": [0.25]}
    assert await loaded.process.wait() == 0


def test_a_fault_in_the_model_is_a_500_and_the_server_lives(loaded, tmp_path):
    (tmp_path / "predict").touch()
    assert "ZeroDivisionError" in loaded.refusal(V1, {"instances": [[0]]}, 500)
    assert loaded.post(V1, BODY) == {"predictions": [0.25]}


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = failure_line(serve_command("sklearn", tmp_path, "--port", str(port)), tmp_path)
    assert f"cannot listen on 127.0.0.1:{port}" in line


def without(*modules):
    """`tidegate`, as it runs where the modules are not installed."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    return [sys.executable, "-c", f"{hide}; import controller.__main__"]


@pytest.mark.parametrize("missing", ["numpy", "xgboost"])
def test_a_missing_framework_names_its_extra(tmp_path, missing):
    command = [*without(missing), *serve_command("xgboost", tmp_path, "--port", "0")[3:]]
    assert "needs Tidegate's `xgboost` extra" in failure_line(command, tmp_path)


def test_only_remote_downloads_need_the_storage_extra(tmp_path):
    source, folder = tmp_path / "model.bst", tmp_path / "out"
    source.write_text("trees")
    download = [*without("obstore", "huggingface_hub", "numpy"), "download"]
    subprocess.run([*download, source.as_uri(), folder], check=True)
    assert (folder / "model.bst").read_text() == "trees"
    assert "`storage` extra" in failure_line([*download, "s3://models/iris", folder], tmp_path)


@pytest.mark.parametrize(
    ("cpu_max", "given", "threads"),
    [("150000 100000", None, "2"), ("50000 100000", "8", "8"), ("max 100000", None, None)],
)
def test_threads_follow_the_cpu_limit(tmp_path, cpu_max, given, threads):
    (tmp_path / "cpu.max").write_text(f"{cpu_max}\n")
    env = {"OMP_NUM_THREADS": given} if given else {}
    fit_threads_to_cpu_limit(env, tmp_path / "cpu.max")
    assert env.get("OMP_NUM_THREADS") == threads
