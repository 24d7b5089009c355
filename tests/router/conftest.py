import pytest
import uvloop

from tests.router.cluster import Cluster
from tests.router.rig import Rig


def pytest_asyncio_loop_factories(config, item):
    """The router runs on uvloop, whose transports differ from asyncio's in small ways."""
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
async def new_rig():
    async with Rig() as rig:
        yield rig.start


@pytest.fixture
async def rig(new_rig):
    return await new_rig()


@pytest.fixture
async def cluster(client, namespace, rig):
    yield Cluster(client, namespace, rig)
    await rig.aclose()  # its informers end before their client does
