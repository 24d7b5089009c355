"""Gangs are placed whole, in order, and give their nodes back when they can't be."""

import pytest

from tests.harness.objects import condition, images, is_ready, label, name, uids
from tests.sets.manifests import (
    GPU,
    SURGE_ONE,
    bound,
    clique,
    gates,
    group,
    grouped,
    lift_gate,
    pcs,
    pods_of,
    roll_out,
    running,
    stalled,
    standalone,
    status,
    stuck,
    surge_pods,
    until_ready,
)

OUR_GATE = "grove.io/podgang-pending-creation"
THEIR_GATE = "example.com/admission"


def gang(set_name, pods, gpus=8, **template):
    return pcs(set_name, [clique("main", replicas=pods, gpus=gpus)], **template)


def leader_and_workers(image, update):
    cliques = [clique("leader", image, gpus=1), clique("worker", image, replicas=2, gpus=8)]
    return pcs("llm", cliques, [group("main", ["leader", "worker"], update=update)])


def apart(set_name, pods):
    """The fit doesn't know namespaces' labels, so on too few nodes the scheduler says no."""
    others = {"matchLabels": {"app.kubernetes.io/part-of": set_name}}
    rule = {"labelSelector": others, "topologyKey": "kubernetes.io/hostname"}
    rule["namespaceSelector"] = {"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}
    return pcs(set_name, [clique("main", replicas=pods, gpus=1, pod={"affinity": affinity})])


def gated(manifest):
    for each in manifest["spec"]["template"]["cliques"]:
        each["spec"]["podSpec"]["schedulingGates"] = [{"name": THEIR_GATE}]
    return manifest


async def limit_gpus(world, count):
    hard = {f"requests.{GPU}": str(count)}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team-gpus"}}
    await world.apply(quota | {"spec": {"hard": hard}})
    await world.until(lambda: world.get("resourcequota", "team-gpus")["status"]["hard"] == hard)


def priority_class(world, value):
    metadata = {"name": f"{world.namespace}-{value}"}
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": metadata,
        "value": value,
    }


async def test_a_surge_whose_workers_do_not_fit_binds_nothing(world):
    await world.start(nodes=3, gpus=8)
    update = SURGE_ONE | {"scheduleTimeout": "3s"}
    await roll_out(world, leader_and_workers("model:v1", update))

    await world.apply(leader_and_workers("model:v2", update))

    message = await world.until(lambda: stuck(world, "GangIncomplete"))
    assert "PodGroup llm-0-main-1-worker is short: it needs 16 nvidia.com/gpu, 7 free" in message
    assert "--capacity=elastic" in message
    await world.until(lambda: bound(surge_pods(world)) or stalled(world))
    assert not bound(surge_pods(world))
    assert stalled(world)["reason"] == "GangIncomplete"


async def test_the_largest_pod_goes_first(world):
    await world.start(nodes=2, gpus=8)

    pods = await roll_out(
        world, pcs("llm", [clique("small", replicas=2, gpus=4), clique("large", gpus=8)])
    )

    assert len(bound(pods)) == 3
    assert not [each for each in world.list("event") if each["reason"] == "GangReleased"]


async def test_a_gang_that_the_scheduler_strands_is_steered_on_its_next_try(world):
    """Spreading puts each 3 on a node of its own, and then only one 2 fits beside them."""
    await world.start(nodes=0, flags=["--placement-timeout=1s"])
    await world.nodes.add(gpus=6)
    await world.nodes.add(gpus=4)

    pods = await roll_out(
        world, pcs("llm", [clique("a", replicas=2, gpus=3), clique("b", replicas=2, gpus=2)])
    )

    assert len({pod["spec"]["nodeName"] for pod in pods if name(pod).startswith("llm-0-a")}) == 1


async def test_a_partly_placed_gang_gives_its_nodes_back_and_tries_again(world):
    await world.start(nodes=2, gpus=8, flags=["--placement-timeout=2s"])
    await world.apply(apart("llm", 3))
    partial = await world.until(lambda: len(bound(pods_of(world))) == 2 and bound(pods_of(world)))

    await world.until(lambda: not uids(partial) & uids(pods_of(world)))

    (backoff,) = status(world)["backoffs"]
    assert backoff["reason"] == "GangIncomplete"
    assert "PodGroup llm-0-main" in backoff["message"]
    assert "anti-affinity" in backoff["message"]
    assert set(backoff["nodes"]) == set(world.nodes.names)
    await world.nodes.add(gpus=8)
    await until_ready(world)
    assert "backoffs" not in status(world)


async def test_a_gang_that_was_whole_keeps_its_nodes_when_it_loses_a_pod(world):
    await world.start(nodes=2, gpus=8, flags=["--placement-timeout=1s"])
    lost, kept = await roll_out(world, gang("llm", 2))
    await world.until(
        lambda: "tidegate.io/placed" in world.get("podgang", "llm-0")["metadata"]["annotations"]
    )

    await world.nodes.remove(lost["spec"]["nodeName"])

    await world.until(lambda: stuck(world, "Unschedulable"))
    await world.holds(
        lambda: uids([kept]) < uids(pods_of(world)) or uids([kept]) == uids(pods_of(world)), 3
    )
    assert [gates(pod) for pod in pods_of(world)] == [[], []]


async def test_gangs_go_by_priority_then_age_and_none_blocks_one_that_fits(world):
    await world.start(nodes=0)
    urgent = name(await world.apply(priority_class(world, 100)))
    waiting = [
        gang("huge", 9),
        gang("older", 2),
        gang("newer", 2),
        gang("urgent", 2, priorityClassName=urgent),
    ]
    for manifest in waiting:
        await world.apply(manifest)
        await world.until(lambda: stuck(world, "Unschedulable", name(manifest)))

    for expected in ("urgent", "older", "newer"):
        await world.nodes.add(2, gpus=8)
        await until_ready(world, expected)

    assert not bound(pods_of(world, "huge"))


async def test_a_gang_may_count_on_pods_that_it_preempts(world):
    await world.start(nodes=2, gpus=8)
    await roll_out(world, gang("batch", 2))
    urgent = name(await world.apply(priority_class(world, 100)))

    await roll_out(
        world, pcs("llm", [clique("main", replicas=2, gpus=8, pod={"priorityClassName": urgent})])
    )

    assert not bound(pods_of(world, "batch"))


async def test_the_replacement_gets_the_node_that_an_update_frees(world):
    await world.start(nodes=3, gpus=8)
    await roll_out(world, grouped("model:v1-stop-after-500ms", update={}))
    await world.apply(gang("older", 2, gpus=4))
    await world.until(lambda: stuck(world, "Unschedulable", "older"))

    pods = await roll_out(world, grouped("model:v2", update={}))

    assert images(pods) == {"model:v2"}
    assert not bound(pods_of(world, "older"))


async def test_the_rollback_keeps_the_room_that_a_larger_replacement_cannot_use(world):
    await world.start(nodes=2, gpus=8)
    update = {"scheduleTimeout": "5s"}  # also what the rollback gets for being placed
    await roll_out(world, pcs("llm", [clique("main", replicas=2, gpus=8, update=update)]))
    await world.apply(gang("older", 2, gpus=4))
    await world.until(lambda: stuck(world, "Unschedulable", "older"))

    await world.apply(pcs("llm", [clique("main", replicas=2, gpus=16, update=update)]))

    assert (await world.until(lambda: stalled(world)))["reason"] == "Unschedulable"
    assert len(bound(pods_of(world))) == 2
    assert not bound(pods_of(world, "older"))


async def test_a_scaled_gang_waits_for_its_base_to_be_placed(world):
    await world.start(nodes=2, gpus=8)
    cliques = [clique("front", gpus=16), clique("worker", gpus=1)]

    await world.apply(pcs("llm", cliques, [group("main", ["worker"], replicas=2)]))

    assert "PodGroup llm-0-front" in await world.until(lambda: stuck(world, "BaseGangNotPlaced"))
    assert not bound(pods_of(world))


async def test_scaled_gangs_do_not_wait_for_their_base_to_be_ready(world):
    await world.start(nodes=3, gpus=8)
    base = world.nodes.hold(lambda pod: label(pod, "grove.io/podgang") == "llm-0")
    await world.apply(grouped())

    await world.until(lambda: len(bound(pods_of(world))) == 6)
    base.release()

    await until_ready(world)


@pytest.mark.parametrize("min_available", [3, 2])
async def test_a_surge_is_let_through_while_a_base_replica_is_unplaced(world, min_available):
    await world.start(nodes=3, gpus=8)
    before = await roll_out(world, grouped(minAvailable=min_available))
    first = [pod for pod in before if name(pod).startswith("llm-0-main-0-")]
    world.nodes.override(first[0], "crash")
    await world.until(lambda: stuck(world, "NotReady"))
    # The test's own gate keeps the base replica's replacement off its node.
    await world.apply(gated(grouped("model:v2", minAvailable=min_available)))
    await world.until(lambda: [OUR_GATE in gates(pod) for pod in surge_pods(world)] == [True] * 2)
    await world.until(lambda: not uids(first) & uids(pods_of(world)))

    for pod in surge_pods(world):
        await lift_gate(world, pod, THEIR_GATE)
    await world.nodes.add(gpus=8)

    await world.until(lambda: [is_ready(pod) for pod in surge_pods(world)] == [True] * 2)
    assert uids(before) - uids(first) <= uids(pods_of(world))


async def test_only_our_gate_is_lifted_and_the_other_is_named(world):
    await world.start(nodes=2, gpus=8, flags=["--placement-timeout=3s"])
    own_gate = {"schedulingGates": [{"name": THEIR_GATE}]}
    await world.apply(pcs("llm", [clique("main", replicas=2, gpus=8, pod=own_gate)]))

    await world.until(lambda: [gates(pod) for pod in pods_of(world)] == [[THEIR_GATE]] * 2)

    assert THEIR_GATE in await world.until(lambda: stuck(world, "Unschedulable"))
    waiting = pods_of(world)
    await world.holds(lambda: uids(pods_of(world)) == uids(waiting), 4.5)
    for pod in waiting:
        await lift_gate(world, pod, THEIR_GATE)
    await until_ready(world)


async def test_a_gang_that_a_quota_admits_in_part_holds_nothing_for_good(world):
    await world.start(nodes=3, gpus=8, flags=["--placement-timeout=2s"])
    await world.watch("resourcequota")
    await limit_gpus(world, 16)

    await world.apply(gang("llm", 3))

    assert "team-gpus" in await world.until(lambda: stuck(world, "Unschedulable"))
    admitted = await world.until(lambda: pods_of(world))
    assert not bound(admitted)
    await world.until(lambda: not uids(admitted) & uids(pods_of(world)))
    assert "team-gpus" in status(world)["backoffs"][0]["message"]
    await limit_gpus(world, 24)
    await until_ready(world)


async def until_aborted_for(world, culprit, before, v2):
    """Shortens the timeout of `v2(update)` only once the culprit is known."""
    await world.until(lambda: any(culprit in each["message"] for each in status(world)["stuck"]))
    await world.apply(v2(SURGE_ONE | {"scheduleTimeout": "1s"}))
    verdict = await world.until(lambda: stalled(world))
    assert verdict["reason"] == "Unschedulable"
    assert culprit in verdict["message"]
    assert status(world)["abortedRevision"] == status(world)["currentGenerationHash"]
    await world.until(lambda: uids(pods_of(world, terminating=True)) == uids(before))


@pytest.mark.parametrize("make", [standalone, grouped])
async def test_a_surge_behind_another_gate_is_aborted_and_names_it(world, make):
    def v2(update):
        return gated(make("model:v2", replicas=1, update=update))

    await world.start(nodes=2, gpus=8)
    before = await roll_out(world, make(replicas=1))

    await world.apply(v2(SURGE_ONE))

    await until_aborted_for(world, THEIR_GATE, before, v2)


async def test_a_surge_that_a_quota_admits_in_part_is_aborted_and_names_it(world):
    def v2(update):
        return grouped("model:v2", replicas=1, update=update)

    await world.start(nodes=2, gpus=8)
    await world.watch("resourcequota")
    await limit_gpus(world, 12)
    before = await roll_out(world, grouped(replicas=1))

    await world.apply(v2(SURGE_ONE))

    await world.until(lambda: [gates(pod) for pod in surge_pods(world)] == [[OUR_GATE]])
    await until_aborted_for(world, "team-gpus", before, v2)


async def test_a_selector_or_taint_is_named(world):
    await world.start(nodes=0)
    await world.nodes.add(gpus=8, taints=[{"key": "reserved", "effect": "NoSchedule"}])
    await world.apply(gang("tainted", 1))
    await world.apply(pcs("picky", [clique("main", pod={"nodeSelector": {"pool": "h100"}})]))

    assert "1 with the taint reserved" in await world.until(
        lambda: stuck(world, "Unschedulable", "tainted")
    )
    assert "1 without the label pool=h100" in await world.until(
        lambda: stuck(world, "Unschedulable", "picky")
    )


async def test_elastic_capacity_shows_the_autoscaler_one_gang_at_a_time(world):
    await world.start(nodes=0, flags=["--capacity=elastic"])
    await world.apply(gang("first", 2))
    await world.until(lambda: [gates(pod) for pod in pods_of(world, "first")] == [[], []])
    await world.apply(gang("second", 2))

    assert "another gang" in await world.until(lambda: stuck(world, "Unschedulable", "second"))
    assert [gates(pod) for pod in pods_of(world, "second")] == [[OUR_GATE]] * 2
    await world.nodes.add(2, gpus=8)
    await until_ready(world, "first")
    await world.until(lambda: [gates(pod) for pod in pods_of(world, "second")] == [[], []])


@pytest.mark.parametrize("make", [standalone, grouped])
async def test_elastic_capacity_shows_the_autoscaler_a_surge_that_does_not_fit(world, make):
    def turned_down():
        return [condition(pod, "PodScheduled")["reason"] for pod in surge_pods(world)]

    await world.start(nodes=1, gpus=8, flags=["--capacity=elastic"])
    before = await roll_out(world, make(replicas=1))
    world.promises.mark()

    await world.apply(make("model:v2", replicas=1))

    await world.until(lambda: turned_down() == ["Unschedulable"] * len(before))
    assert uids(bound(pods_of(world))) == uids(before)
    await world.nodes.add(gpus=8)
    await until_ready(world)
    assert images(pods_of(world)) == {"model:v2"}
    assert world.promises.fewest_ready("llm-0-main") == 1


async def test_a_lone_pod_is_not_held_unless_it_would_take_promised_room(world):
    await world.start(nodes=3, gpus=8)
    await roll_out(world, standalone("model:v1", replicas=2, update={}))
    (extra,) = await roll_out(world, gang("other", 1))
    world.nodes.override(running("model:v1"), "stuck")
    await world.apply(standalone("model:v2", replicas=2, update={}))
    await world.until(lambda: "terminating" in stuck(world, "Unschedulable"))

    await world.scale("pclq", "other-0-main", 2)

    assert "reserved for others" in await world.until(
        lambda: stuck(world, "Unschedulable", "other")
    )
    assert [gates(pod) for pod in pods_of(world, "other") if name(pod) != name(extra)] == [
        [OUR_GATE]
    ]
