"""Today's catalog and templates reach only revisions that are made after the upgrade."""

import pytest

from tests.harness.objects import uids
from tests.harness.serving import Served, framework
from tests.harness.serving_models import train
from tests.upgrade.release import upgrade
from tests.upgrade.test_upgrade import until_idle, world  # noqa: F401


@pytest.mark.timeout(300)
async def test_a_frameworks_pods_keep_their_template(world, tmp_path):  # noqa: F811
    model, service = train("sklearn", tmp_path / "model"), Served(world)
    await service.apply(framework("sklearn", model.uri))
    await service.settled()

    def stored():
        [each] = world.list("pcs")
        return each["spec"], each["status"]["currentGenerationHash"], uids(service.pods())

    def users(pods):
        return {pod["spec"]["containers"][0]["securityContext"].get("runAsUser") for pod in pods}

    before = stored()
    await world.controller.stop()
    await upgrade(world)
    await until_idle(world)
    assert stored() == before
    assert users(service.pods()) == {1000}

    later = Served(world, "later")
    await later.apply(framework("sklearn", model.uri))
    assert users(await world.until(later.pods)) == {None}
