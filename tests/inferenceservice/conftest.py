import pytest

from controller.local.control_plane import manifests_folder
from tests.harness.objects import is_true


@pytest.fixture
async def world(world):
    """With manifests/inferenceservice, which goes again after the test."""
    for path in sorted((manifests_folder() / "inferenceservice").iterdir()):
        if path.name != "kustomization.yaml":
            await world.apply(path)

    async def established():
        return all(is_true(each, "Established") for each in await world.read_all("crd"))

    await world.until(established)
    await world.watch("inferenceservice")
    return world
