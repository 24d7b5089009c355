"""What `status` and `plan --drain` say of drains and lost nodes."""

import json

from tests.disruption.support import SURGE, drain, node_of, until_held
from tests.harness.objects import name, ready_pods
from tests.harness.serving import Served, custom
from tests.sets.manifests import clique, group, pcs, pods_of, roll_out, stalled, standalone


async def screen(world, *arguments, exit_code):
    done = await world.tidegate(*arguments)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return " ".join(done.stdout.split())


async def test_a_blocked_drain_names_the_node_the_holders_and_the_ways_out(world):
    await world.start(nodes=3, gpus=8)
    await roll_out(world, standalone(name="neighbour", replicas=1))
    update = SURGE | {"scheduleTimeout": "1s"}
    await roll_out(world, standalone(replicas=2, update=update))
    node = node_of(pods_of(world)[0])
    await world.nodes.cordon(node)
    await world.until(lambda: stalled(world))

    said = await screen(world, "status", "llm", exit_code=3)

    for part in (
        "llm: DrainBlocked",
        f"{node} is draining, with 1 pod of this workload",
        "0 nvidia.com/gpu free on the 2 nodes it can use",
        f"{world.namespace}/pcs/neighbour: 8",
        f"kubectl uncordon {node}",
        "ContinueWithoutSurge",
    ):
        assert part in said
    for part in ("describe nodes", "tidegate abort", "tidegate pause"):
        assert part not in said


async def test_a_lost_node_is_named_with_the_gpus_that_idle_for_it(world):
    await world.start(nodes=4, gpus=8)
    cliques = [clique("leader", gpus=8), clique("worker", gpus=8)]
    manifest = pcs("llm", cliques, [group("main", ["leader", "worker"], replicas=2)])
    worker = (await roll_out(world, manifest))[3]
    await world.nodes.lose(node_of(worker))
    await world.until(lambda: len(ready_pods(pods_of(world))) == 3)

    said = await screen(world, "status", "llm", exit_code=3)
    assert f"{node_of(worker)} is lost" in said and f"delete node {node_of(worker)}" in said
    assert "kubectl logs" not in said

    await world.delete("pod", name(worker))
    await world.until(lambda: "stuck" in world.get("pcs", "llm")["status"])
    await world.quiet()
    said = await screen(world, "status", "llm", exit_code=3)
    assert "Idle 8 nvidia.com/gpu" in said and f"{node_of(worker)} is lost" in said


async def test_plan_says_what_a_drain_then_does(world):
    await world.start(nodes=0, routers=1)
    (node,) = await world.nodes.add(1, gpus=8)
    await roll_out(world, pcs("llm", [clique("main", gpus=2, update=SURGE)]))
    await roll_out(world, pcs("plain", [clique("main", gpus=2)]))
    service = Served(world)
    await service.apply(custom("model:v1", gpus=4), rollout=SURGE)
    await service.settled()
    await until_held(world, 2, budgets=2)
    await world.nodes.add(1, gpus=6)
    await world.quiet()
    writes = len(world.writes())

    said = await screen(world, "plan", "--drain", node, exit_code=4)
    assert f"3. PodCliqueSet {world.namespace}/llm: would move, but it does not fit" in said
    assert "needs 2 nvidia.com/gpu, 0 free" in said and len(world.writes()) == writes

    (idle,) = await world.nodes.add(1)
    await world.nodes.add(1, gpus=4)
    await screen(world, "plan", "--drain", node, exit_code=0)
    done = await world.tidegate("plan", "--drain", idle, f"node/{node}", "-o", "json")
    plans = {each["name"]: each for each in json.loads(done.stdout)["items"]}
    assert [(x, y["action"]) for x, y in plans.items()] == [
        ("plain", "evict"),
        ("model", "move"),
        ("llm", "move"),
    ]
    assert plans["llm"]["steps"] == [
        ["add surge pod 1 of llm-0-main"],
        ["replace pod 0 of llm-0-main"],
        ["remove surge pod 1 of llm-0-main"],
    ]
    assert [step[0].split(" 1 ")[0] for step in plans["model"]["steps"]] == [
        "start",
        "drain and stop",
    ]
    await drain(world, node)

    for arguments, exit_code, message in (
        (["--drain", "node-O"], 1, "no node named node-O; did you mean node-"),
        (["--drain", node, "--offline"], 2, "--drain NODE... without"),
        ([], 2, "give -f"),
    ):
        done = await world.tidegate("plan", *arguments)
        assert (done.returncode, message in done.stderr) == (exit_code, True), done.stderr
