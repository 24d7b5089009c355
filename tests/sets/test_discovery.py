"""How a pod learns its rank and its leader, and finds the pods of its own revision."""

from tests.harness.objects import images, label, name, ready_pods, uids
from tests.harness.serving import Served, custom, gang
from tests.sets.manifests import (
    SURGE_ONE,
    clique,
    group,
    pcs,
    roll_out,
    running,
    stalled,
    until_ready,
)
from tests.sets.test_children import environment


def chat(front="front:v1", prefill="prefill:v1", decode="decode:v1", replicas=1):
    cliques = [
        clique("front", front, update=SURGE_ONE),
        clique("p", prefill),
        clique("d", decode),
    ]
    groups = [
        group("prefill", ["p"], update=SURGE_ONE),
        group("decode", ["d"], replicas=2, update=SURGE_ONE),
    ]
    return pcs("llm", cliques, groups, replicas=replicas)


def peers(world, pod):
    """Those that its variables lead to, both by the Service and by the selector."""
    variables = environment(pod)
    service, namespace, _ = variables["TIDEGATE_REVISION_SERVICE"].split(".", 2)
    spec = world.get("service", service)["spec"]
    key, value = variables["TIDEGATE_REVISION_SELECTOR"].split("=")
    assert (namespace, spec["clusterIP"]) == (world.namespace, "None")
    assert uids(world.pods(spec["selector"])) == uids(world.pods({key: value}))
    return world.pods(spec["selector"])


def views(world):
    """By image: the images that its pods find."""
    found = {}
    for pod in world.pods():
        found.setdefault(*images([pod]), set()).update(images(peers(world, pod)))
    return found


async def test_old_and_new_engines_never_find_each_other(world):
    await world.start()
    await roll_out(world, chat())
    old, new = ({f"{role}:{v}" for role in ("front", "prefill", "decode")} for v in ("v1", "v2"))
    await world.until(lambda: views(world) == dict.fromkeys(old, old))

    held = world.nodes.hold(lambda pod: images([pod]) <= new)
    await world.apply(chat("front:v2", "prefill:v2", "decode:v2"))
    await world.until(lambda: views(world) == dict.fromkeys(old, old) | dict.fromkeys(new, new))

    held.release()
    await until_ready(world)
    await world.until(lambda: views(world) == dict.fromkeys(new, new))
    await world.until(lambda: len(world.list("service")) == 2)


async def test_a_pod_that_updates_leave_running_always_finds_engines_that_serve(world):
    await world.start()
    [front] = filter(running("front:v1"), await roll_out(world, chat()))

    def sees(*engines):
        found = peers(world, front)
        return images(found) == images(ready_pods(found)) == {"front:v1", *engines}

    await roll_out(world, chat(prefill="prefill:v2", decode="decode:v2"))
    await world.until(lambda: sees("prefill:v2", "decode:v2"))

    # The next update leaves prefill running too. It is a peer of both decodes, which never meet.
    world.nodes.hold(running("decode:v3"))
    await world.apply(chat(prefill="prefill:v2", decode="decode:v3"))
    await world.until(lambda: views(world)["decode:v3"] == {"front:v1", "prefill:v2", "decode:v3"})
    assert views(world)["decode:v2"] == {"front:v1", "prefill:v2", "decode:v2"}
    assert sees("prefill:v2", "decode:v2")

    [third] = filter(running("decode:v3"), world.pods())
    await world.annotate("pcs", "llm", {"tidegate.io/abort": label(third, "tidegate.io/revision")})
    await world.until(lambda: stalled(world) and len(world.list("service")) == 3)
    await world.quiet()
    assert sees("prefill:v2", "decode:v2")
    now = world.get("pod", name(front))
    assert uids([now]) == uids([front])
    assert sum(key.startswith("revision.tidegate.io/") for key in now["metadata"]["labels"]) == 2


async def test_set_replicas_keep_apart_and_a_pod_without_the_label_gets_it(world):
    await world.start()
    pods = await roll_out(world, chat(replicas=2))
    key = environment(pods[0])["TIDEGATE_REVISION_SELECTOR"].split("=")[0]

    await world.patch("pod", name(pods[0]), {"metadata": {"labels": {key: None}}})

    await world.until(lambda: uids(peers(world, pods[0])) == uids(pods[:4]))
    assert uids(peers(world, pods[4])) == uids(pods[4:])


async def test_the_pods_of_a_kfservices_gang_know_their_places(world):
    await world.start(routers=1)
    whole, single = Served(world, "whole"), Served(world, "single")
    model = gang("m:v1", replicas=2)
    del model["gang"]["template"]["podCliqueScalingGroups"]
    await whole.apply(model)
    await single.apply(custom("m:v1", replicas=2))
    await whole.settled()
    await single.settled()

    def place(pod):
        return [environment(pod)[f"TIDEGATE_{x}"] for x in ("RANK", "GANG_SIZE", "LEADER_ADDRESS")]

    for pods in (whole.pods()[:3], whole.pods()[3:]):
        leader = pods[0]["spec"]
        address = f"{leader['hostname']}.{leader['subdomain']}.{world.namespace}.svc.cluster.local"
        assert leader["hostname"].endswith("-leader-0")
        assert list(map(place, pods)) == [[rank, "3", address] for rank in "012"]
    assert not any("TIDEGATE_RANK" in environment(pod) for pod in single.pods())
