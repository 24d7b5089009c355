import json
import os
import shutil
import socket

import pytest
import yaml

from controller.failure import Failure
from controller.kube import credentials
from controller.kube.client import connect, decode_bare, untyped
from controller.kube.errors import ApiError
from controller.kube.objects import Resource
from tests.harness.fault_proxy import write_kubeconfig
from tests.kube.support import until

ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts", decode_bare)
REVIEWS = untyped(
    Resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", None, False)
)


async def who_is(client):
    review = await client.create(REVIEWS, {})
    return review.body["status"]["userInfo"]["username"].rpartition(":")[2]


async def refusal(kubeconfig, **options):
    with pytest.raises(Failure) as failure:
        async with connect(kubeconfig, **options):
            pass
    assert "\n" not in str(failure.value)
    return str(failure.value)


@pytest.fixture
def cluster(control_plane):
    return {"server": control_plane.server, "certificate-authority": str(control_plane.ca_file)}


@pytest.fixture
def token_of(control_plane, client, namespace):
    async def make(name):
        await client.create(ACCOUNTS, {"metadata": {"namespace": namespace, "name": name}})
        return control_plane.token(name, namespace)

    return make


@pytest.fixture
def in_pod(control_plane, tmp_path, monkeypatch):
    """The environment and the files that a pod has. Returns the path of its token."""
    host, _, port = control_plane.server.removeprefix("https://").partition(":")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", port)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    shutil.copy(control_plane.ca_file, tmp_path / "ca.crt")
    (tmp_path / "namespace").write_text("home")
    return tmp_path / "token"


async def test_a_pod_takes_up_a_rotated_token_in_time(in_pod, token_of):
    in_pod.write_text(await token_of("first"))
    async with connect(None) as client:
        assert (client.namespace, await who_is(client)) == ("home", "first")
        in_pod.write_text(await token_of("second"))
        assert await who_is(client) == "first"
        client._pools.calls._credentials._fresh_until = 0  # a minute passes
        assert await who_is(client) == "second"


async def test_a_401_makes_it_read_the_token_file_at_once(proxy, tmp_path):
    server = json.loads(proxy.kubeconfig.read_text())["clusters"][0]["cluster"]
    path = write_kubeconfig(tmp_path / "config", server, {"tokenFile": "token"})
    (tmp_path / "token").write_text(proxy.secret + "\n")
    async with connect(path) as client:
        before = await who_is(client)
        proxy.secret = "rotated"
        with pytest.raises(ApiError) as error:
            await who_is(client)
        assert error.value.status == 401
        (tmp_path / "token").write_text("rotated\n")
        assert await who_is(client) == before


async def test_an_exec_plugin_runs_again_when_its_token_expires(cluster, token_of, tmp_path):
    version = "client.authentication.k8s.io/v1"
    output = tmp_path / "output.json"

    def issue(token):
        status = {"token": token, "expirationTimestamp": "2020-01-01T00:00:00Z"}
        reply = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        output.write_text(json.dumps(reply))

    async def is_second():
        return await who_is(client) == "second"

    issue(await token_of("first"))
    user = {"exec": {"apiVersion": version, "command": "cat", "args": [str(output)]}}
    async with connect(write_kubeconfig(tmp_path / "config", cluster, user)) as client:
        assert await who_is(client) == "first"
        issue(await token_of("second"))
        await until(is_second)


async def test_impersonation_is_honoured(control_plane, cluster, tmp_path):
    admin = yaml.safe_load(control_plane.kubeconfig.read_text())["users"][0]["user"]
    path = write_kubeconfig(tmp_path / "config", cluster, admin | {"as": "viewer"})
    async with connect(path) as client:
        assert await who_is(client) == "viewer"


async def test_the_first_file_of_a_merged_kubeconfig_wins(tmp_path, monkeypatch):
    paths = [
        write_kubeconfig(tmp_path / name, {"server": f"https://{name}.invalid"}, {}, name)
        for name in ("one", "two")
    ]
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [tmp_path / "absent", *paths])))
    loaded = await credentials.load_credentials(None)
    assert (loaded.server, loaded.namespace) == ("https://one.invalid", "one")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "does not exist"),
        ("", "no current-context"),
        ("- a list", "not a kubeconfig"),
        ("users: [{token: SECRET", "not valid YAML (line 1)"),
        ("current-context: gone", "no context named 'gone'"),
        ("contexts: [SECRET]", "not laid out"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: b}}]", "name b"),
        (
            "current-context: a\ncontexts: [{name: a, context: {cluster: b, user: c}}]\n"
            "clusters: [{name: b, cluster: {proxy: x}}]\nusers: [{name: c, token: SECRET}]",
            "users[c]",
        ),
        (
            "current-context: a\ncontexts: [{name: a, context: {cluster: b}}]\n"
            "clusters: [{name: b, cluster: {insecure-skip-tls-verify: true}}]",
            "`server` must be",
        ),
    ],
)
async def test_a_bad_kubeconfig_is_one_line_and_no_fallback(
    text, cause, control_plane, in_pod, tmp_path, monkeypatch
):
    in_pod.write_text("unused")
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)
    message = await refusal(path)
    assert cause in message
    assert str(path) in message
    assert "SECRET" not in message


async def test_a_server_that_cannot_be_used_is_one_line(cluster, tmp_path):
    path = tmp_path / "config"
    write_kubeconfig(path, cluster, {"token": "wrong"})
    assert "refused the credentials" in await refusal(path)
    write_kubeconfig(path, {"server": cluster["server"]}, {})
    assert "certificate is not trusted" in await refusal(path)
    write_kubeconfig(path, cluster, {"exec": {"apiVersion": "v1", "command": "false"}})
    assert "process returned 1" in await refusal(path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        write_kubeconfig(path, {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}, {})
        assert "connection refused" in await refusal(path)
