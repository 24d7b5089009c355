"""The fit against the real kube-scheduler: it never says no to a gang that is then placed whole."""

import asyncio
import json
import random

import pytest

from controller.api.core.builtin import NODE
from controller.api.core.pod import decode_pod
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.fit import FreeCapacity
from tests.harness.objects import condition, name
from tests.sets.manifests import GPU, bound

GANGS = 14


async def add_random_nodes(world, rng):
    for _ in range(rng.randint(3, 6)):
        (node,) = await world.nodes.add(
            gpus=rng.choice([0, 4, 8, 8]),
            cpu=str(rng.choice([8, 16, 32])),
            pods=rng.choice([2, 4, 110]),
            labels={"zone": rng.choice("ab"), "generation": str(rng.randint(1, 3))},
            taints=[
                {
                    "key": "reserved",
                    "value": "x",
                    "effect": rng.choice(["NoSchedule", "PreferNoSchedule"]),
                }
            ]
            * (rng.random() < 0.3),
        )
        if rng.random() < 0.15:
            await world.nodes.cordon(node)


def random_spec(rng):
    def container(named, **more):
        cpu = {rng.choice(["requests", "limits"]): {"cpu": rng.choice(["500m", "2", "6"])}}
        return {"name": named, "image": "model:v1", "resources": cpu, **more}

    main = container("main")
    if gpus := rng.choice([0, 1, 2, 4, 8]):
        main["resources"].setdefault("limits", {})[GPU] = gpus
    expression = rng.choice(
        [
            {"key": "zone", "operator": "NotIn", "values": ["a"]},
            {"key": "generation", "operator": "Gt", "values": ["1"]},
            {"key": "zone", "operator": "Exists"},
        ]
    )
    terms = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
    optional = {
        "initContainers": rng.sample(
            [container("init"), container("sidecar", restartPolicy="Always")], rng.randint(1, 2)
        ),
        "nodeSelector": {"zone": rng.choice("ab")},
        "tolerations": [
            rng.choice([{"operator": "Exists"}, {"key": "reserved", "value": rng.choice("xy")}])
        ],
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}},
    }
    return {"containers": [main]} | {
        key: value for key, value in optional.items() if rng.random() < 0.3
    }


def room_of(world):
    room = Capacity()
    for node in world.list("node"):
        room.set_node(NODE.decode(json.dumps(node).encode()))
    for pod in world.pods(terminating=True):
        room.set_pod(decode_pod(json.dumps(pod).encode()))
    return room


@pytest.mark.parametrize("seed", range(6))
async def test_the_fit_agrees_with_the_scheduler(world, seed):
    rng = random.Random(seed)
    await add_random_nodes(world, rng)
    await world.until(lambda: len(world.list("node")) == len(world.nodes.names))
    answers = set()
    for number in range(GANGS):
        room, selector = room_of(world), {"gang": str(number)}
        specs = [
            spec
            for _ in range(rng.randint(1, 2))
            for spec in [random_spec(rng)] * rng.randint(1, 2)
        ]
        pods = [
            await world.create(
                {
                    "apiVersion": "v1",
                    "kind": "Pod",
                    "metadata": {"name": f"p{number}-{at}", "labels": selector},
                    "spec": spec,
                }
            )
            for at, spec in enumerate(specs)
        ]
        demands = [decode_pod(json.dumps(pod).encode()).demand for pod in pods]
        fits = FreeCapacity(room, demands).fit(demands) is not None
        await world.until(
            lambda: all(condition(pod, "PodScheduled") for pod in world.pods(selector))
        )
        whole = len(bound(world.pods(selector))) == len(pods)

        assert fits or not whole, specs
        assert fits == whole or len(set(demands)) > 1, specs  # with one shape, order can't matter
        answers.add(fits)
        if not whole:
            await asyncio.gather(*(world.delete("pod", name(pod), grace_period=0) for pod in pods))
            await world.until(lambda: not world.pods(selector, terminating=True))
    assert answers == {True, False}
