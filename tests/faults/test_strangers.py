"""A pod is ours by its chain of owner UIDs, never by its labels or its name."""

from controller.api import labels
from tests.faults.lanes import create_namespace
from tests.faults.scenarios import V1, V2, one_group
from tests.harness.objects import images, is_ready, name
from tests.harness.serving import answers, custom, serve
from tests.sets.manifests import roll_out

STRANGER = "stranger:v1"


def imitation(pod, called, **metadata):
    copied = {part: pod["metadata"].get(part, {}) for part in ("labels", "annotations")}
    container = {"name": "main", "image": STRANGER, "ports": [{"containerPort": 8080}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": called, **copied, **metadata},
        "spec": {"hostname": pod["spec"]["hostname"], "containers": [container]},
    }


async def imitate(world, pod):
    """With no owner, with an owner of its own, and from another namespace."""
    settings = {"apiVersion": "v1", "kind": "ConfigMap"}
    owner = await world.apply(settings | {"metadata": {"name": "owner"}})
    reference = settings | {"name": "owner", "uid": owner["metadata"]["uid"], "controller": True}
    return [
        await world.create(imitation(pod, f"{name(pod)}-bare")),
        await world.create(imitation(pod, f"{name(pod)}-owned", ownerReferences=[reference])),
        await world.create(imitation(pod, name(pod), namespace=f"{world.namespace}-other")),
    ]


async def test_imitations_get_no_request_and_no_write_from_creation_to_deletion(world):
    service = await serve(world, custom(V1, 2))
    await create_namespace(world, f"{world.namespace}-other")
    originals = [service.pods()[0], (await roll_out(world, one_group(V1)))[0]]
    made = [each for pod in originals for each in await imitate(world, pod)]

    def strangers():
        return [world.get("pod", name(p), namespace=p["metadata"]["namespace"]) for p in made]

    await world.until(lambda: all(map(is_ready, strangers())))
    before = strangers()
    async with world.http.get(f"http://{before[0]['status']['podIP']}:8080") as direct:
        assert (await direct.json())["image"] == STRANGER

    async with service.load() as load:
        assert await answers(load, 40) == {V1: 40}
        assert service.status["default"]["replicas"] == 2
        await service.apply(custom(V2, 1), labels={"team": "search"})
        await world.apply(one_group(V2, replicas=1))
        await service.settled()
        await world.until(lambda: images(world.pods({labels.PART_OF: "llm"})) == {V2, STRANGER})
    assert set(load.answered) <= {V1, V2}
    await world.delete("pcs", "llm")
    await world.delete("kfservice", "model")
    await world.until(lambda: images(world.pods()) == {STRANGER})
    await world.quiet()

    assert strangers() == before
