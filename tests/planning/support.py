"""Nodes, pods and seeded properties for tests of the pure planners."""

from itertools import count

from hypothesis import HealthCheck, settings

from controller.api import labels
from controller.api.core.builtin import Node, NodeSpec, NodeStatus
from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.api.times import to_datetime
from controller.kube.objects import ObjectMeta
from controller.planning.placement.capacity import Capacity

GPU = "nvidia.com/gpu"
seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
_serial = count()


def node(name, gpus=8, cpu=64, *, labelled=None, **spec):
    allocatable = {GPU: gpus, "cpu": cpu, "pods": 110}
    return Node(ObjectMeta(name, labels=labelled or {}), NodeSpec(**spec), NodeStatus(allocatable))


def demand(gpus=0, cpu=0, **more):
    amounts = {"cpu": cpu, GPU: gpus, "pods": 1}
    return Demand(tuple((name, each * 1000) for name, each in amounts.items() if each), **more)


def pod(on="", gpus=0, *, name="p", priority=0, leaves_at=None, **state):
    metadata = ObjectMeta(
        name,
        uid=str(next(_serial)),
        labels={labels.MANAGED_BY: labels.MANAGER},
        deletion_timestamp=leaves_at and to_datetime(leaves_at),
    )
    return Pod(metadata, demand(gpus, priority=priority), on, **state)


def room_of(nodes, pods=()):
    room = Capacity()
    for each in nodes:
        room.set_node(each)
    for each in pods:
        room.set_pod(each)
    return room
