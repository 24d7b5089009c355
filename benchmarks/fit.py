"""The longest that judging one 16-pod gang holds the event loop, on nearly full clusters."""

import gc
import time
from collections.abc import AsyncIterator
from statistics import median

from benchmarks.results import Row, bound, ratio
from controller.api.core.builtin import Node, NodeStatus
from controller.api.core.demand import Constraints, Demand, Scope, Subject
from controller.api.core.pod import Pod
from controller.kube.objects import Key, ObjectMeta
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.claims import Claim, Needs
from controller.planning.placement.queue import Queue

_GPU = "nvidia.com/gpu"
_ALLOCATABLE = {"cpu": "64", "memory": "512Gi", "pods": "110", _GPU: "8"}
_RACK_SIZE = 20
_IN_ONE_RACK = Subject("default", {}, (Scope("gang", (("rack",),), "rack"),))


async def fit(pairs: int) -> AsyncIterator[Row]:
    small, large, racked = [], [], []
    for _ in range(pairs):
        for nodes, times in ((500, small), (5000, large)):
            # The free nodes come last. With 16 the gang fits; with 15 that must be explained too.
            times.append([max(_judge_ms(nodes, free) for free in (16, 15)) for _ in range(5)])
        # One rack has room, or none has, or they all have and the tightest must be found.
        racked += [_judge_ms(5000, free, _IN_ONE_RACK) for free in (16, 15, 5000) for _ in range(3)]
    typical = ([median(each) for each in side] for side in (large, small))
    yield ratio("Fit check on 5,000 nodes, against 500", *typical, " ms", at_most=10)
    yield bound("Longest fit check on 5,000 nodes", [max(map(max, large))], " ms", at_most=50)
    yield bound("Longest topology fit on 5,000 nodes", [max(racked)], " ms", at_most=50)


def _demand(gpus: int, cpus: int) -> Demand:
    requests = {"cpu": cpus * 1000, "memory": 2**35 * 1000, _GPU: gpus * 1000, "pods": 1000}
    return Demand(tuple(sorted(requests.items())), Constraints(node_selector=(("pool", "gpu"),)))


def _judge_ms(nodes: int, free: int, subject: Subject | None = None) -> float:
    room = Capacity()
    for number in range(nodes):
        name = f"node{number}"
        keys = {"pool": "gpu", "rack": f"r{number // _RACK_SIZE}"}
        room.set_node(Node(ObjectMeta(name, labels=keys), status=NodeStatus(_ALLOCATABLE)))
        if number < nodes - free:
            room.set_pod(Pod(ObjectMeta(name, uid=name), _demand(7, 8), node=name))
    leader, worker = (_demand(8, cpus)._replace(subject=subject) for cpus in (16, 8))
    gang = Claim("gang", (("leader", leader), *[("workers", worker)] * 15))
    gc.collect()  # or building the cluster brings on a collection in the middle of the fit
    began = time.perf_counter()
    verdict = Queue(room).submit(Key("default", "llm"), Needs((gang,)), now=0)["gang"]
    spent = time.perf_counter() - began
    if verdict.admitted != (free >= len(gang.pods)):
        raise RuntimeError(f"wrong verdict with {free} free nodes: {verdict}")
    return 1000 * spent
