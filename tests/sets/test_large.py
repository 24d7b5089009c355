"""A set with enough pods for a focus, and for a pass in a thread."""

from tests.harness.objects import images, label, name, ready_pods, uids
from tests.sets.manifests import clique, pcs, pods_of, roll_out, status, until_ready


async def test_units_at_rest_are_still_repaired_scaled_updated_and_rolled_back(world):
    def large(image, replicas=130):
        main = clique("main", image, replicas=replicas, minAvailable=1, update={"maxSurge": 2})
        return pcs("llm", [main])

    def at(index):
        return {x["spec"]["hostname"]: x for x in pods_of(world)}[f"llm-0-main-{index}"]

    await world.start(nodes=2)
    await world.apply(large("model:v1"))
    await world.until(lambda: len(ready_pods(pods_of(world))) == 130, 120)
    await until_ready(world)
    await world.quiet()

    lost = at(60)
    await world.delete("pod", name(lost))
    await world.patch("pod", name(at(70)), {"metadata": {"labels": {"tidegate.io/in-dns": None}}})
    await world.until(lambda: len(ready_pods(pods_of(world))) == 130)
    await world.until(lambda: uids([at(60)]) != uids([lost]))
    await world.until(lambda: label(at(70), "tidegate.io/in-dns"))
    await world.scale("pclq", "llm-0-main", 129)
    await world.until(lambda: len(pods_of(world)) == 129)

    kept = uids(await roll_out(world, large("model:v1", 30)))
    loading = world.nodes.hold(
        lambda x: x["spec"]["hostname"] == "llm-0-main-9" and uids([x]) - kept
    )
    await world.apply(large("model:v2", 30))
    await world.until(lambda: at(15)["spec"]["containers"][0]["image"] == "model:v2", 60)
    await world.annotate("pcs", "llm", {"tidegate.io/abort": status(world)["rollout"]["target"]})
    loading.release()
    await world.until(lambda: status(world)["rollout"]["phase"] == "Aborted", 60)
    assert set(images(pods_of(world))) == {"model:v1"} and len(ready_pods(pods_of(world))) == 30
