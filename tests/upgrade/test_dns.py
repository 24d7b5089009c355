"""A pod's name resolves to that pod alone, by the real EndpointSlice controller's account."""

import pytest

from tests.harness.objects import name, uids
from tests.harness.workloads import GroupWorkload
from tests.upgrade.release import FORMAT_1, NoHistory, unpack, upgrade, world_of
from tests.upgrade.states import V1, V2

IN_DNS = "tidegate.io/in-dns"
# An EndpointSlice refuses loopback. These pods have no port, so nothing binds or dials an address.
POD_NETWORK = "192.0.2.0/24"


@pytest.fixture
async def world(tmp_path):
    try:
        checkout = unpack(FORMAT_1, tmp_path)
    except NoHistory as why:
        pytest.skip(str(why))
    async with world_of(checkout, ["endpointslice"], POD_NETWORK) as world:
        await world.watch("endpointslices")
        yield world


def records(world):
    """What cluster DNS answers: the hostname and pod of each ready endpoint."""
    return sorted(
        (endpoint["hostname"], endpoint["targetRef"]["uid"])
        for each in world.list("endpointslices", {"kubernetes.io/service-name": "llm-0"})
        for endpoint in each.get("endpoints") or ()
        if endpoint["conditions"]["ready"]
    )


def only_live_pods_resolve(world):
    live = sorted((pod["spec"]["hostname"], pod["metadata"]["uid"]) for pod in world.pods())
    return records(world) == live


async def test_names_last_through_the_upgrade_and_never_lead_to_a_predecessor(world):
    app = GroupWorkload(world, "llm")
    await app.roll_out(V1)
    await world.until(lambda: only_live_pods_resolve(world))
    assert IN_DNS not in world.get("service", "llm-0")["spec"]["selector"]
    before, seen = records(world), []
    world.mirror.listeners.append(lambda _: seen.append(records(world)))

    await world.controller.stop()
    await upgrade(world)

    await world.until(lambda: IN_DNS in world.get("service", "llm-0")["spec"]["selector"])
    await world.quiet()
    assert seen and all(each == before for each in seen)
    assert only_live_pods_resolve(world)

    world.nodes.override(app.runs(V1), "stuck")
    await app.roll_out(V2)
    await world.until(lambda: only_live_pods_resolve(world))
    assert len(world.pods(terminating=True)) == 2 * app.pod_count

    evicted = app.pods()[0]
    await world.nodes.cordon(evicted["spec"]["nodeName"])
    await world.nodes.lose(evicted["spec"]["nodeName"])
    lost = [pod for pod in app.pods() if pod["spec"]["nodeName"] == evicted["spec"]["nodeName"]]
    for pod in lost:
        await world.delete("pod", name(pod))
    await world.until(lambda: app.serves_only(V2) and only_live_pods_resolve(world))
    assert uids(lost) <= uids(world.pods(terminating=True)) - uids(world.pods())

    # The pods of a deleted set are selected by the Service of a new one with the same name.
    world.nodes.override(app.runs(V2), "stuck")
    await world.delete("pcs", "llm")
    await world.until(lambda: not world.pods() and not world.list("service"))
    await app.roll_out("model:v3")
    await world.until(lambda: only_live_pods_resolve(world))
    for answer in seen:
        assert len(dict(answer)) == len(answer)
