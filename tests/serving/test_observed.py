"""What the planner makes of a revision's pods."""

from dataclasses import replace

import msgspec
import pytest

from controller.api import labels
from controller.api.core.pod import decode_pod
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.times import to_datetime
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.queue import Queue
from controller.planning.serving.autoscaling import Load
from controller.planning.serving.observed import observe_revision
from controller.planning.serving.plan import plan_service
from controller.planning.serving.state import ServicePlanInput
from tests.serving.simulation import START, Simulation


def draining_revision(uid):
    """Its set wants one replica again, and that replica's old pod is still marked as draining."""
    clique = {"name": "model", "spec": {"roleName": "model", "replicas": 1, "podSpec": {}}}
    spec = {"replicas": 1, "template": {"cliques": [clique]}}
    owner = msgspec.convert({"metadata": {"uid": uid}, "spec": spec}, PodCliqueSet)
    then = to_datetime(START)
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": then}
        for kind in ("PodScheduled", "Ready")
    ]
    pod = {
        "metadata": {
            "creationTimestamp": then,
            "labels": {labels.POD_INDEX: "0"},
            "annotations": {labels.DRAINING: then},
        },
        "spec": {"nodeName": "node"},
        "status": {"conditions": conditions},
    }
    return observe_revision(owner, [decode_pod(msgspec.json.encode(pod))], {}, Load())


@pytest.mark.parametrize("waking", ["a", "b"])
def test_a_revision_that_wakes_while_its_last_pod_drains_is_not_failing(waking):
    world = Simulation().apply("a", "b", 20, replicas=(0, 0), canary_replicas=(0, 0)).run(4000)
    revisions = {name: world._observe(name, each) for name, each in world.sets.items()}
    revisions[waking] = replace(draining_revision(revisions[waking].uid), load=Load(1, 1, 1))
    status = world.status
    for _ in range(2):
        status = plan_service(
            ServicePlanInput(world.intent, status, revisions, world.now), Queue(Capacity())
        ).status
    assert status.revision(waking).replicas == 1
    assert {each.status for each in status.conditions} == {"True"}
    assert status.routing == world.status.routing
