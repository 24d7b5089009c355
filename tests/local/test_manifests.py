import json

import pytest

from controller.kube.errors import Forbidden
from controller.local.control_plane import SYSTEM_NAMESPACE, KubectlFailed, manifests_folder
from controller.local.documents import POD


@pytest.fixture(scope="module")
def deployments(control_plane):
    found = {
        each["metadata"]["name"]: each
        for each in control_plane.manifests()
        if each["kind"] == "Deployment"
    }
    assert found.keys() == {"tidegate-controller", "tidegate-router"}
    return found


def test_the_documented_install_is_accepted_without_a_warning(control_plane):
    flags = ("--server-side", "--dry-run=server", "--warnings-as-errors")
    applied = control_plane.kubectl("apply", *flags, "-k", manifests_folder())
    assert applied.count("deployment.apps/") == 2


@pytest.mark.parametrize("name", ["tidegate-controller", "tidegate-router"])
async def test_the_pods_pass_the_restricted_level(client, deployments, name):
    spec = deployments[name]["spec"]["template"]["spec"]
    metadata = {"name": name, "namespace": SYSTEM_NAMESPACE}
    await client.create(POD, {"metadata": metadata, "spec": spec}, dry_run=True, strict=True)
    lax = {"metadata": metadata, "spec": {**spec, "securityContext": {}}}
    with pytest.raises(Forbidden, match='violates PodSecurity "restricted'):
        await client.create(POD, lax, dry_run=True)


@pytest.mark.parametrize(
    ("account", "request_", "allowed"),
    [
        ("controller", "delete pods -n default", True),
        ("controller", "update leases -n tidegate-system", True),
        ("controller", "update leases -n kube-system", False),
        ("controller", "get configmaps -n default", False),
        ("controller", "list secrets -n default", False),
        ("controller", "patch kfservices -n default", False),
        ("controller", "create pods --subresource=exec -n default", False),
        ("controller", "patch nodes", False),
        ("router", "watch pods -A", True),
        ("router", "get secrets -n tidegate-system", False),
        ("router", "patch pods -n default", False),
    ],
)
def test_service_accounts_have_no_more_rights_than_they_need(
    control_plane, account, request_, allowed
):
    user = f"--as=system:serviceaccount:{SYSTEM_NAMESPACE}:tidegate-{account}"
    try:
        answer = control_plane.kubectl("auth", "can-i", *request_.split(), user)
    except KubectlFailed:
        answer = "no"
    assert answer.strip() == ("yes" if allowed else "no")


def test_uninstalling_deletes_no_crd_and_nothing_in_a_users_namespace(control_plane):
    base = manifests_folder() / "base"
    listed = json.loads(control_plane.kubectl("get", "-k", base, "--ignore-not-found", "-ojson"))
    outside = {
        each["kind"]
        for each in listed["items"]
        if each["metadata"].get("namespace") != SYSTEM_NAMESPACE
    }
    assert outside == {"Namespace", "ClusterRole", "ClusterRoleBinding"}
