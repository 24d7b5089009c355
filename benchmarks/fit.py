"""The longest that judging one 16-pod gang holds the event loop, on nearly full clusters."""

import time
from collections.abc import AsyncIterator
from statistics import median

from benchmarks.results import Row, bound, ratio
from controller.api.core.builtin import Node, NodeStatus
from controller.api.core.demand import Constraints, Demand
from controller.api.core.pod import Pod
from controller.kube.objects import Key, ObjectMeta
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.claims import Claim, Needs
from controller.planning.placement.queue import Queue

_GPU = "nvidia.com/gpu"
_ALLOCATABLE = {"cpu": "64", "memory": "512Gi", "pods": "110", _GPU: "8"}


async def fit(pairs: int) -> AsyncIterator[Row]:
    small, large = [], []
    for _ in range(pairs):
        for nodes, times in ((500, small), (5000, large)):
            # The free nodes come last. With 16 the gang fits; with 15 that must be explained too.
            times.append([max(_judge_ms(nodes, free) for free in (16, 15)) for _ in range(5)])
    typical = ([median(each) for each in side] for side in (large, small))
    yield ratio("Fit check on 5,000 nodes, against 500", *typical, " ms", at_most=10)
    yield bound("Longest fit check on 5,000 nodes", [max(map(max, large))], " ms", at_most=50)


def _demand(gpus: int, cpus: int) -> Demand:
    requests = {"cpu": cpus * 1000, "memory": 2**35 * 1000, _GPU: gpus * 1000, "pods": 1000}
    return Demand(tuple(sorted(requests.items())), Constraints(node_selector=(("pool", "gpu"),)))


def _judge_ms(nodes: int, free: int) -> float:
    room = Capacity()
    for number in range(nodes):
        name = f"node{number}"
        room.set_node(
            Node(ObjectMeta(name, labels={"pool": "gpu"}), status=NodeStatus(_ALLOCATABLE))
        )
        if number < nodes - free:
            room.set_pod(Pod(ObjectMeta(name, uid=name), _demand(7, 8), node=name))
    gang = Claim("gang", (("leader", _demand(8, 16)), *[("workers", _demand(8, 8))] * 15))
    began = time.perf_counter()
    verdict = Queue(room).submit(Key("default", "llm"), Needs((gang,)), now=0)["gang"]
    spent = time.perf_counter() - began
    if verdict.admitted != (free >= len(gang.pods)):
        raise RuntimeError(f"wrong verdict with {free} free nodes: {verdict}")
    return 1000 * spent
