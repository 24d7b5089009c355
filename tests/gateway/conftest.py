"""Fixtures for `@isolated` tests. Each has a control plane to itself."""

import pytest


@pytest.fixture
async def gateway(world):
    from tests.gateway.rig import Gateway

    gateway = Gateway(world)
    yield gateway
    gateway.stop()


@pytest.fixture
def isolated_plane():
    from controller.local.control_plane import ControlPlane
    from tests.gateway.isolation import raise_network
    from tests.harness.audit import POLICY

    raise_network()
    with ControlPlane(audit_policy=POLICY, extra_controllers=["endpointslice"]) as plane:
        yield plane


@pytest.fixture
async def world(isolated_plane):
    from tests.gateway.isolation import POD_NETWORK
    from tests.harness.world import open_world

    async with open_world(isolated_plane, pod_network=POD_NETWORK) as world:
        yield world
