"""`keepSurge`, `maxConcurrentReplicas` and a predecessor's nodes, on the real scheduler."""

from tests.cli.support import Cli
from tests.disruption.support import node_of, nodes_of
from tests.harness.objects import images, label, name, uids
from tests.sets.manifests import (
    clique,
    group,
    pcs,
    pods_of,
    roll_out,
    running,
    serves_only,
    standalone,
    status,
    surge_pods,
    unit_indices,
    until_ready,
)

KEEP = {"keepSurge": True}
MAIN = "llm-0-main"


def gangs(world):
    """By PodGang: the group replicas that it lists."""
    return {
        name(gang): {each["name"].split("-")[3] for each in gang["spec"]["podgroups"]}
        for gang in world.list("podgang")
    }


async def test_a_kept_surge_joins_the_base_gang_and_survives_a_drain_and_a_rollback(world):
    def manifest(image):
        members, update = ["leader", "worker"], KEEP | {"onNodeDrain": "Surge"}
        main = group("main", members, replicas=2, update=update)
        return pcs("llm", [clique(each, image, gpus=8) for each in members], [main])

    await world.start(nodes=6, gpus=8)
    await roll_out(world, manifest("model:v1"))
    world.promises.mark()
    assert (await Cli(world).plan(manifest("model:v2")))["loads"] == 2

    pods = await roll_out(world, manifest("model:v2"))

    first, second = (
        [("create", new), ("ready", new), ("delete", old)] for new, old in ((2, 0), (0, 1))
    )
    assert world.promises.steps(MAIN) == first + second
    await world.until(lambda: gangs(world) == {"llm-0": {"2"}, f"{MAIN}-0-low": {"0"}})
    assert {label(pod, "grove.io/podgang") for pod in pods_of(world)} == set(gangs(world))
    await world.until(lambda: world.get("pcsg", MAIN)["status"]["updatedReplicas"] == 2)
    assert not surge_pods(world) and "surge" not in world.get("pcsg", MAIN)["status"]

    world.promises.mark()
    await world.nodes.cordon(node_of(pods[0]))
    await world.until(lambda: unit_indices(world) == [1, 2])
    await until_ready(world)
    assert world.promises.steps(MAIN) == [("create", 1), ("ready", 1), ("delete", 0)]

    await world.nodes.uncordon(node_of(pods[0]))
    await world.annotate("pcs", "llm", {"tidegate.io/abort": status(world)["rollout"]["target"]})
    await world.until(lambda: status(world)["state"] == "Aborted")
    assert serves_only(world, "model:v1") and unit_indices(world) == [0, 2]
    assert (world.promises.fewest_ready(MAIN), world.promises.most_units(MAIN)) == (2, 3)
    await world.quiet()


async def test_a_partition_holds_back_as_many_units_whatever_their_indices(world):
    def old():
        return [pod["spec"]["hostname"] for pod in filter(running("model:v2"), pods_of(world))]

    await world.start(nodes=4, gpus=8)
    await roll_out(world, standalone(update=KEEP))
    await roll_out(world, standalone("model:v2", update=KEEP))
    assert unit_indices(world) == [0, 1, 3]

    await world.apply(standalone("model:v3", update=KEEP | {"partition": 1}))
    await world.until(lambda: status(world)["state"] == "Paused")
    await world.quiet()
    assert (old(), len(pods_of(world)), surge_pods(world)) == ([f"{MAIN}-3"], 3, [])

    assert images(await roll_out(world, standalone("model:v3", update=KEEP))) == {"model:v3"}
    assert world.promises.most_units(MAIN) == 4


async def test_replicas_update_at_once_up_to_the_limit_across_a_restart(world):
    def manifest(image):
        made = pcs("llm", [clique("main", image, gpus=8, update=KEEP)], replicas=3)
        made["spec"]["updateStrategy"] = {"maxConcurrentReplicas": 2}
        return made

    def turns():
        return [x["replicaIndex"] for x in status(world)["updateProgress"]["currentlyUpdating"]]

    await world.start(nodes=6, gpus=8)
    await roll_out(world, manifest("model:v1"))
    assert (await Cli(world).plan(manifest("model:v2")))["loads"] == 2
    loading = world.nodes.hold(running("model:v2"))

    await world.apply(manifest("model:v2"))
    await world.until(lambda: turns() == [0, 1] and len(status(world)["rollout"]["timed"]) == 2)
    surge = await world.until(lambda: len(surge_pods(world)) == 2 and surge_pods(world))
    await world.controller.restart()
    loading.release(surge[1])
    await world.until(lambda: turns() == [0, 2])
    loading.release()

    await until_ready(world)
    assert serves_only(world, "model:v2") and set(uids(surge)) < set(uids(pods_of(world)))


async def test_replacements_go_to_their_predecessors_nodes_although_others_are_emptier(world):
    def manifest(image, gpus, **update):
        return pcs("llm", [clique("main", image, replicas=3, gpus=gpus, update=update)])

    await world.start(nodes=3, gpus=8)
    before = await roll_out(world, manifest("model:v1", 4))
    await world.nodes.add(6, gpus=8)
    after = await roll_out(world, manifest("model:v2-stop-after-1s", 4))
    assert list(map(node_of, after)) == list(map(node_of, before))

    # These fit only once the old pod has stopped, which a surge unit waits for.
    kept = await roll_out(world, manifest("model:v3", 8, **KEEP))
    assert nodes_of(kept) & nodes_of(before) == nodes_of(before[:2])
