"""These tests share one virtual machine. `make test-node` runs them, and nothing else does."""

import pytest

from controller.local.control_plane import SYSTEM_NAMESPACE
from tests.node.cluster import real_cluster
from tests.node.world import open_world


@pytest.fixture(scope="session")
def node_plane():
    with real_cluster(tidegate=True) as plane:
        yield plane


@pytest.fixture
async def world(node_plane):
    async with open_world(node_plane) as world:
        yield world
        for pod in world.pods(namespace=SYSTEM_NAMESPACE):
            logs = ("logs", f"--namespace={SYSTEM_NAMESPACE}", pod["metadata"]["name"])
            log = await world.kubectl(*logs, f"--since-time={world.opened_at}")
            print(log)
            assert "Traceback" not in log
            assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
