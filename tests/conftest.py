"""Fixtures for tests on a real control plane; see tests/harness/README.md.

They import what they need when first used, so unit tests load and start nothing.
"""

import secrets

import pytest


@pytest.fixture(scope="session")
def control_plane():
    from controller.local.control_plane import ControlPlane
    from tests.harness.audit import POLICY

    with ControlPlane(audit_policy=POLICY) as plane:
        yield plane


@pytest.fixture
async def client(control_plane):
    from controller.kube.client import connect

    async with connect(control_plane.kubeconfig) as client:
        yield client


@pytest.fixture
def namespace(control_plane):
    name = f"test-{secrets.token_hex(4)}"
    objects = f"""
        {{"apiVersion": "v1", "kind": "Namespace", "metadata": {{"name": "{name}"}}}}
        {{"apiVersion": "v1", "kind": "ServiceAccount",
          "metadata": {{"name": "default", "namespace": "{name}"}}}}
    """
    control_plane.kubectl("apply", "--server-side", "--validate=false", "-f-", stdin=objects)
    yield name
    # Left to the namespace controller, these would linger for seconds into the next test.
    kinds = "podcliquesets,podcliquescalinggroups,podcliques,podgangs,pods"
    control_plane.kubectl("delete", kinds, "--all", "-n", name, "--force", "--wait=false")
    control_plane.kubectl("delete", "namespace", name, "--wait=false")
