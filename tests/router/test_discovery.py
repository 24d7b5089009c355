"""Which pods the router finds on a real API server."""

import msgspec
import pytest

from controller.api import labels
from controller.api.core.pod import POD
from controller.api.kfservice.routing import ROUTED_SERVICE
from controller.kube.objects import Key
from controller.router.discovery import Discovery
from tests.router.cluster import background
from tests.router.rig import until


@pytest.fixture
async def answering(cluster, rig):
    discovery = Discovery(cluster.client, rig.table)
    background(rig, discovery.run())

    async def caught_up(informer):
        live = await cluster.client.list(informer.resource, cluster.namespace)
        wanted = {each.metadata.key: each.metadata.resource_version for each in live}
        await until(
            lambda: (
                wanted
                == {
                    each.metadata.key: each.metadata.resource_version
                    for each in informer.all()
                    if each.metadata.namespace == cluster.namespace
                }
            )
        )

    async def who_answers():
        """The pods that answer once the router has seen all of the test's writes."""
        await discovery.synced.wait()
        for informer in discovery.informers:
            await caught_up(informer)
        discovery.catch_up()
        service = rig.table.services[Key(cluster.namespace, "iris")]
        if not any(revision.usable for revision in service.revisions.values()):
            return set()
        return {(await rig.call(host=cluster.host))[1] for _ in range(8)}

    return who_answers


async def test_only_ready_pods_that_are_staying_answer(cluster, answering):
    _, clique = await cluster.simple()
    a, b, c = [await cluster.pod(name, clique) for name in "abc"]
    loading = await cluster.pod("loading", clique, ready=False)
    assert await answering() == {"a", "b", "c"}

    await cluster.drain(a)
    await cluster.set_ready(b, False)
    await cluster.set_ready(loading, True)
    await cluster.client.patch(POD, c.metadata.key, {"metadata": {"finalizers": ["test.io/x"]}})
    await cluster.client.delete(POD, c.metadata.key)
    assert await answering() == {"loading"}

    await cluster.client.patch(POD, c.metadata.key, {"metadata": {"finalizers": None}})
    await cluster.drain(a, None)
    assert await answering() == {"a", "loading"}


async def test_a_held_request_is_served_by_the_first_pod_to_get_ready(cluster, rig, answering):
    _, clique = await cluster.simple()
    assert await answering() == set()
    held = rig.later(host=cluster.host)
    await until(lambda: rig.table.services[Key(cluster.namespace, "iris")].held)
    await cluster.pod("first", clique)
    assert await held == (200, "first")


async def test_labels_attract_nothing_without_the_chain_of_owners(cluster, answering):
    service, clique = await cluster.simple()
    genuine = await cluster.pod("genuine", clique)
    imitation = {labels.PART_OF: "v1", labels.CLIQUE: "v1-0-server", labels.SET_REPLICA: "0"}
    await cluster.pod("ownerless", None, extra_labels=imitation)
    stray = await cluster.clique("v1-1-server", None, replica=1)
    await cluster.pod("stray", stray, extra_labels=imitation)
    assert await answering() == {"genuine"}

    await cluster.client.patch(POD, genuine.metadata.key, {"metadata": {"ownerReferences": None}})
    assert await answering() == set()

    foreign, its_clique = await cluster.revision(await cluster.service("other"), "foreign")
    await cluster.pod("foreign", its_clique)
    await cluster.route(service, cluster.target(foreign))
    assert await answering() == set()


async def test_a_set_of_the_same_name_but_another_uid_is_not_the_target(cluster, answering):
    service = await cluster.service()
    pod_set, clique = await cluster.revision(service, "v1")
    await cluster.pod("a", clique)
    await cluster.route(service, msgspec.structs.replace(cluster.target(pod_set), uid="earlier"))
    assert await answering() == set()
    await cluster.route(service, cluster.target(pod_set))
    assert await answering() == {"a"}


async def test_a_gang_answers_only_while_it_is_whole(cluster, answering):
    service = await cluster.service()
    pod_set = await cluster.set("g", service, ["front", "lead", "work"], {"tp": ["lead", "work"]})
    await cluster.route(service, cluster.target(pod_set, clique="front", gang=True))
    await cluster.pod("front-0", await cluster.clique("g-0-front", pod_set))
    await cluster.pod("front-1", await cluster.clique("g-1-front", pod_set, replica=1), ready=True)
    assert await answering() == set()

    group = await cluster.group("g-0-tp", pod_set, ["lead", "work"], replicas=2)
    workers = []
    for copy in (0, 1):
        await cluster.pod(
            f"lead-{copy}", await cluster.clique(f"g-0-tp-{copy}-lead", group, copy=copy)
        )
    assert await answering() == set()
    for copy in (0, 1):
        clique = await cluster.clique(f"g-0-tp-{copy}-work", group, copy=copy)
        workers.append(await cluster.pod(f"work-{copy}", clique))
    assert await answering() == {"front-0"}

    await cluster.set_ready(workers[0], False)
    assert await answering() == {"front-0"}  # the group still meets its minAvailable of 1
    await cluster.route(service, cluster.target(pod_set, clique="lead", gang=True))
    assert await answering() == {"lead-1"}
    await cluster.drain(workers[1])
    assert await answering() == set()


def container(**state):
    status = {"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
    return {"containerStatuses": [status | {"started": "running" in state, "state": state}]}


@pytest.mark.parametrize(
    ("status", "falls_back"),
    [
        (container(running={}), False),
        (container(waiting={"reason": "ContainerCreating"}), False),
        (container(terminated={"exitCode": 1, "reason": "Error"}), True),
        (container(waiting={"reason": "ImagePullBackOff"}), True),
        (None, True),
    ],
    ids=["loading", "creating", "crashed", "no image", "was ready"],
)
async def test_a_canary_falls_back_when_broken_but_not_when_starting(
    cluster, rig, answering, status, falls_back
):
    service = await cluster.service()
    default, _ = await cluster.revision(service, "v1")
    canary, clique = await cluster.revision(service, "v2")
    await cluster.route(service, cluster.target(default, 0), cluster.target(canary, fallback="v1"))
    pod = await cluster.pod("canary", clique, ready=status is None)
    await (cluster.set_status(pod, **status) if status else cluster.set_ready(pod, False))
    assert await answering() == set()
    _, revision = rig.table.services[service.metadata.key].choose(False, "")
    assert revision.name == ("v1" if falls_back else "v2")


async def test_a_deleted_service_leaves_the_table(cluster, rig, answering):
    service, clique = await cluster.simple()
    await cluster.pod("a", clique)
    assert await answering() == {"a"}
    await cluster.client.delete(ROUTED_SERVICE, service.metadata.key)
    await until(lambda: service.metadata.key not in rig.table.services)
    assert (await rig.call(host=cluster.host))[0] == 404
