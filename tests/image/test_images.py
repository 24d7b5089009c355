"""The images, built by buildah on a Debian base and run as a kubelet would run them."""

import asyncio
import shutil
import ssl
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
import pytest

from controller.local.addresses import free_port
from controller.local.children import Child
from controller.local.control_plane import SYSTEM_NAMESPACE
from tests.harness.objects import is_ready
from tests.harness.serving_models import train
from tests.image.buildah import Buildah, why_unavailable
from tests.modelserver.running import V1, Server

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.long,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable() or ""),
]

# The image's /var/run links to /run, and buildah would follow that link outside the container.
SERVICE_ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
UNCOMPILED = """
from importlib.util import cache_from_source
from pathlib import Path
sources = list(Path("/opt/tidegate/lib").rglob("*.py"))
assert sources
print([path for path in sources if not Path(cache_from_source(path)).exists()])
"""


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    folder = tmp_path_factory.mktemp("buildah")
    yield Buildah(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def operator(buildah):
    return buildah.build("operator")


@asynccontextmanager
async def running(command, log):
    process = Child(command, log)
    try:
        yield process
    finally:
        await process.stop(grace=30)
        print(process.output())


def clique_set(name):
    pod = {"containers": [{"name": "model", "image": "model:v1"}]}
    clique = {"name": "worker", "spec": {"roleName": "worker", "replicas": 2, "podSpec": pod}}
    return {
        "apiVersion": "grove.io/v1alpha1",
        "kind": "PodCliqueSet",
        "metadata": {"name": name},
        "spec": {"replicas": 1, "template": {"cliques": [clique]}},
    }


def shipped_pod(plane):
    (deployment,) = [
        each
        for each in plane.manifests()
        if (each["kind"], each["metadata"]["name"]) == ("Deployment", "tidegate-controller")
    ]
    return deployment["spec"]["template"]["spec"]


async def mount_token(world, folder, account, holder):
    """The token is valid for as long as the Secret `holder` exists."""
    metadata = {"name": holder, "namespace": SYSTEM_NAMESPACE}
    await world.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    create = ["create", "token", account, "-n", SYSTEM_NAMESPACE]
    bound = ["--bound-object-kind=Secret", f"--bound-object-name={holder}"]
    token = (await asyncio.to_thread(world.control_plane.kubectl, *create, *bound)).strip()
    (folder / "next").write_text(token)
    (folder / "next").chmod(0o644)
    (folder / "next").replace(folder / "token")
    return token


async def is_refused(plane, token):
    trust = ssl.create_default_context(cafile=plane.ca_file)
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession() as http,
        http.get(f"{plane.server}/api", headers=headers, ssl=trust) as response,
    ):
        return response.status == 401


async def reconciles(world, process, name):
    await world.apply(clique_set(name))
    await world.until(lambda: is_ready(world.get("pcs", name)) or not process.running, timeout=90)
    assert process.running, process.output()


def test_the_operator_image_is_non_root_precompiled_and_has_the_waiters_tools(operator):
    assert operator.config["User"] == "65532:65532"
    assert operator.run("/bin/sh", "-c", "id -u | grep -x 65532") == "65532"
    assert operator.run("python", "-c", UNCOMPILED) == "[]"
    # Each must import in an image that has no extra.
    for command in ("controller", "router", "serve", "download"):
        assert f"tidegate {command}" in operator.run("tidegate", command, "--help")


async def test_the_operator_reconciles_in_cluster_and_follows_its_token(operator, world, tmp_path):
    plane, mount = world.control_plane, tmp_path / "serviceaccount"
    pod = shipped_pod(plane)
    mount.mkdir()
    (mount / "ca.crt").write_bytes(plane.ca_file.read_bytes())
    (mount / "namespace").write_text(SYSTEM_NAMESPACE)
    first = await mount_token(world, mount, pod["serviceAccountName"], "first-token")
    (container,) = pod["containers"]
    listen = f"--listen=127.0.0.1:{free_port()}"
    arguments = [listen if each.startswith("--listen=") else each for each in container["args"]]
    assert listen in arguments
    api = urlsplit(plane.server)
    command = operator.command(
        *container["command"],
        *arguments,
        env={"KUBERNETES_SERVICE_HOST": api.hostname, "KUBERNETES_SERVICE_PORT": api.port},
        volumes={mount: f"{SERVICE_ACCOUNT}:ro"},
    )
    await world.nodes.add(1)

    async with running(command, tmp_path / "controller.log") as process:
        await reconciles(world, process, "before")

        await mount_token(world, mount, pod["serviceAccountName"], "second-token")
        await world.delete("secret", "first-token", namespace=SYSTEM_NAMESPACE)
        await world.until(lambda: is_refused(plane, first), timeout=60)
        await reconciles(world, process, "after")


async def test_the_storage_and_sklearn_images_serve_a_model(buildah, tmp_path):
    model, volume, port = train("sklearn", tmp_path / "claim"), tmp_path / "volume", free_port()
    volume.mkdir()
    volume.chmod(0o777)  # as an emptyDir is
    storage = buildah.build("storage")
    volumes = {model.folder: "/mnt/pvc:ro", volume: "/mnt/models"}
    storage.run("tidegate", "download", "file:///mnt/pvc", "/mnt/models", volumes=volumes)
    storage.run("python", "-c", "from controller.modelserver.storage import buckets, hub")

    serve = ["tidegate", "serve", "--framework=sklearn", "--model-name=iris", f"--port={port}"]
    command = buildah.build("sklearn").command(*serve, volumes={volume: "/mnt/models:ro"})
    async with running(command, tmp_path / "server.log") as process:
        server = Server(process, port)
        server.wait_for("/v1/models/iris")
        assert server.post(V1, model.v1_request()) == {"predictions": model.predictions}
