"""`partition` in a set's `rollingUpdate`."""

from tests.harness.objects import condition, images, label
from tests.sets.manifests import clique, pcs, pods_of, roll_out


def partitioned(image, partition):
    front, main = clique("front", image, replicas=3), clique("main", image, replicas=2)
    main["rollingUpdate"] = {"partition": partition, "maxSurge": 1}
    manifest = pcs("llm", [front, main])
    manifest["spec"]["replicas"] = 2
    return manifest


async def test_every_replica_goes_as_far_as_its_partition_and_an_abort_ignores_it(world):
    def status():
        return world.get("pcs", "llm")["status"]

    def old():
        pods = (pod for pod in pods_of(world) if images([pod]) == {"model:v1"})
        return sorted(pod["spec"]["hostname"] for pod in pods)

    await world.start(nodes=4, gpus=8)
    await roll_out(world, partitioned("model:v1", 1))

    await world.apply(partitioned("model:v2", 1))
    await world.until(lambda: status()["state"] == "Paused", 60)
    assert old() == ["llm-0-main-0", "llm-1-main-0"]
    assert status()["rollout"]["holds"] == ["Partition"]
    assert "partition" in condition(world.get("pcs", "llm"), "Ready")["message"]
    await world.quiet()

    await world.annotate("pcs", "llm", {"tidegate.io/abort": status()["rollout"]["target"]})
    await world.until(lambda: status()["state"] == "Aborted", 60)
    assert len(old()) == len(pods_of(world)) == 10
    assert not any(label(pod, "tidegate.io/surge") for pod in pods_of(world))
