"""Containers that run Tidegate's own commands are real processes."""

from pathlib import Path

import aiohttp
import joblib
import pytest

from controller.local.process_container import tidegate_arguments
from controller.local.sandbox import expand, to_host_paths
from tests.harness.objects import is_ready
from tests.local.pods import container_status, pod, ready_pod, url

MODELS = {"name": "models", "mountPath": "/mnt/models"}
SERVE = {
    "command": ["tidegate", "serve"],
    "args": [
        "--framework=sklearn",
        "--model-name=$(MODEL)",
        "--model-dir=/mnt/models",
        "--port=8080",
    ],
    "env": [
        {"name": "TIDEGATE_HOST", "value": "0.0.0.0"},
        {"name": "MODEL", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ],
    "ports": [{"name": "http", "containerPort": 8080}],
    "volumeMounts": [MODELS],
    "startupProbe": {"tcpSocket": {"port": "http"}, "failureThreshold": 10},
    "readinessProbe": {"httpGet": {"path": "/v1/models/p", "port": "http"}},
}


def download(uri, *mounts, **fields):
    return {
        "name": "download",
        "image": "tidegate-storage:0.1.0",
        "command": ["tidegate", "download"],
        "args": [uri, "/mnt/models"],
        "volumeMounts": [MODELS, *mounts],
        **fields,
    }


def model_pod(init, *volumes, container=None):
    return pod(container=container, initContainers=[init], volumes=[{"name": "models"}, *volumes])


def download_status(world):
    return world.get("pod", "p")["status"]["initContainerStatuses"][0]


def downloaded(world):
    return {
        path.name: path.read_text() for path in world.nodes.folder.glob("pods/*/volumes/models/*")
    }


async def test_a_model_is_downloaded_served_crashed_and_stopped(world):
    from sklearn.tree import DecisionTreeClassifier

    await world.nodes.add()
    model = DecisionTreeClassifier().fit([[0], [10]], [7, 9])
    joblib.dump(model, await world.claim("store") / "model.joblib")
    init = download("file:///mnt/pvc", {"name": "pvc", "mountPath": "/mnt/pvc"})
    claim = {"name": "pvc", "persistentVolumeClaim": {"claimName": "store"}}
    address = url(await ready_pod(world, model_pod(init, claim, container=SERVE)))

    inputs = {"instances": [[1], [9]]}
    async with world.http.post(f"{address}/v1/models/p:predict", json=inputs) as response:
        assert (await response.json())["predictions"] == [7, 9]
    await world.create(pod("neighbour", container={"ports": [{"containerPort": 8080}]}))
    neighbour = await world.until(lambda: url(world.get("pod", "neighbour")))
    async with world.http.get(neighbour) as response:  # so the server took only its own address
        assert (await response.json())["pod"] == "neighbour"

    crash = world.nodes.override("p", "crash")
    await world.until(lambda: container_status(world.get("pod", "p"))["restartCount"])
    crash.release()
    await world.until(lambda: is_ready(world.get("pod", "p")), timeout=60)

    await world.delete("pod", "p")
    await world.until(lambda: not world.get("pod", "p"), timeout=20)  # well within its grace
    with pytest.raises(aiohttp.ClientError):
        await world.http.get(address)
    await world.until(lambda: not list(world.nodes.folder.glob("pods/*")))


async def test_a_failed_download_leaves_its_cause_in_the_status(world, tmp_path):
    await world.nodes.add()
    await world.create(model_pod(download((tmp_path / "absent").as_uri())))
    ended = await world.until(lambda: download_status(world)["lastState"]["terminated"], timeout=60)
    assert ended["exitCode"] != 0
    assert "absent" in ended["message"]
    assert "absent" in world.nodes.log(world.get("pod", "p"))
    assert world.get("pod", "p")["status"]["phase"] == "Pending"


async def test_a_container_waits_for_its_secret_and_then_reads_it(world):
    await world.nodes.add()
    source = {"name": "FILE", "valueFrom": {"secretKeyRef": {"name": "where", "key": "file"}}}
    init = download("file:///keys/$(FILE)", {"name": "keys", "mountPath": "/keys"}, env=[source])
    secret = {"apiVersion": "v1", "kind": "Secret"}
    await world.create({**secret, "metadata": {"name": "keys"}, "stringData": {"a": "1", "b": "2"}})
    await world.create(model_pod(init, {"name": "keys", "secret": {"secretName": "keys"}}))
    missing = {"reason": "CreateContainerConfigError", "message": 'secret "where" not found'}
    await world.until(lambda: download_status(world)["state"]["waiting"] == missing)

    await world.create({**secret, "metadata": {"name": "where"}, "stringData": {"file": "b"}})
    await world.until(lambda: is_ready(world.get("pod", "p")), timeout=60)
    assert downloaded(world) == {"b": "2"}


async def test_a_server_that_fails_its_startup_probe_is_restarted(world):
    await world.nodes.add()
    probe = {"httpGet": {"path": "/no", "port": 8080}, "periodSeconds": 1, "failureThreshold": 1}
    volumes = [{"name": "models"}]
    await world.create(pod(container={**SERVE, "startupProbe": probe}, volumes=volumes))
    await world.until(lambda: container_status(world.get("pod", "p"))["restartCount"], timeout=60)
    assert not container_status(world.get("pod", "p"))["started"]


def test_only_our_own_commands_really_run():
    for command in (["sh", "-c", "tidegate serve"], ["tidegate", "local", "up"], ["tidegate"], []):
        assert tidegate_arguments({"command": command}) is None
    assert tidegate_arguments({"args": ["tidegate", "serve"]}) is None
    serving = {
        "command": ["/usr/bin/tensorflow_model_server"],
        "args": ["--model_name=m", "--port=9000", "--rest_api_port=8080", "--model_base_path=/m"],
    }
    assert tidegate_arguments(serving) == [
        "serve",
        "--framework=tensorflow",
        "--as-tensorflow-serving",
        "--model-name=m",
        "--model-dir=/m",
        "--port=8080",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/mnt", "/a"),
        ("/mnt/models/x", "/b/x"),
        ("--dir=/mnt/models", "--dir=/b"),
        ("file:///mnt/modelsx", "file:///a/modelsx"),
        ("/mntx", "/mntx"),
        ("s3://bucket/mnt/models", "s3://bucket/mnt/models"),
    ],
)
def test_mount_paths_are_rewritten_only_where_a_path_begins(text, expected):
    assert to_host_paths(text, {"/mnt": Path("/a"), "/mnt/models": Path("/b")}) == expected


def test_variables_expand_as_in_kubernetes():
    assert expand("$(A) $$(A) $(B) $A", {"A": "1"}) == "1 $(A) $(B) $A"
