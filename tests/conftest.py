"""Fixtures for tests on a real control plane; see tests/harness/README.md.

They import what they need when first used, so unit tests load and start nothing.
"""

import secrets
import signal

import pytest

LONGEST = ("tests/cli/test_demo.py", "tests/upgrade/", "tests/faults/")


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, which tested programs would inherit.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker runs one alone at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.fixture(scope="session")
def control_plane():
    from tests.harness.shared_plane import SharedPlane

    with SharedPlane() as plane:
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
    control_plane.revive_all()
    # Left to the namespace controller, these would linger for seconds into the next test.
    kinds = "kfservices,podcliquesets,podcliquescalinggroups,podcliques,podgangs,pods"
    control_plane.kubectl("delete", kinds, "--all", "-n", name, "--force", "--wait=false")
    control_plane.kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture
async def world(control_plane):
    from tests.harness.world import open_world

    async with open_world(control_plane) as world:
        yield world


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    world = getattr(item, "funcargs", None) and item.funcargs.get("world")
    if report.failed:
        for program in getattr(world, "programs", ()):
            if log := program.recent_log():
                report.sections.append((f"{program.command} on {program.admin_address}", log))
    return report
