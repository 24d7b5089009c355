"""From a pod's status, as the kubelet and scheduler write it, to a cause."""

import msgspec
import pytest

from controller.api import labels
from controller.api.core.pod import decode_pod
from controller.planning.diagnosis import has_lasting_error, why_unplaced, why_unready


def pod(name="p", spec=None, **status):
    spec = {"nodeName": "n1"} if spec is None else spec
    body = {"metadata": {"name": name}, "spec": spec, "status": status}
    return decode_pod(msgspec.json.encode(body))


def with_container(state, name="p", **more):
    return pod(name, containerStatuses=[{"name": "main", "state": state, **more}])


PULLING = with_container({"waiting": {"reason": "ContainerCreating"}}, "pulling")
NO_IMAGE = with_container({"waiting": {"reason": "ErrImagePull", "message": "not found"}}, "typo")
CRASHING = with_container(
    {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s"}},
    "crashing",
    lastState={"terminated": {"reason": "OOMKilled", "exitCode": 137}},
)
WAITING = pod(initContainerStatuses=[{"name": labels.STARTUP_WAITER, "state": {"running": {}}}])


@pytest.mark.parametrize(
    ("subject", "ending", "expected"),
    [
        (pod(), "pod p on node n1 has not started", True),
        (PULLING, "container main: ContainerCreating", True),
        (WAITING, "waits for the cliques it starts after", True),
        (NO_IMAGE, "container main: ErrImagePull: not found", False),
        (CRASHING, "on node n1, container main: CrashLoopBackOff, exit code 137: OOMKilled", False),
        (with_container({"running": {}}, started=True), "container main is starting", True),
        (pod(phase="Failed", reason="Evicted", message="low"), "n1: Evicted: low", False),
    ],
)
def test_an_unready_pod_says_why(subject, ending, expected):
    cause = why_unready([subject])
    assert (cause.reason, cause.expected) == ("NotReady", expected)
    assert cause.message.endswith(ending)


def test_the_most_telling_pod_is_named():
    assert "pod crashing" in why_unready([WAITING, PULLING, CRASHING]).message
    assert "pod typo" in why_unready([CRASHING, NO_IMAGE]).message
    assert list(map(has_lasting_error, (NO_IMAGE, CRASHING, PULLING))) == [True, False, False]


def test_ready_and_unplaced_pods_are_not_blamed_for_readiness():
    ready = pod(conditions=[{"type": "Ready", "status": "True"}])
    assert why_unready([ready, pod(spec={})]) is None


def test_an_unplaced_pod_shows_a_foreign_gate_or_the_schedulers_words():
    def unplaced(reason, *gates):
        said = {"type": "PodScheduled", "status": "False", "reason": reason, "message": "0/3 nodes"}
        spec = {"schedulingGates": [{"name": gate} for gate in gates]}
        return why_unplaced([pod(spec=spec, conditions=[said])])

    assert unplaced("SchedulingGated", labels.GATE) is None
    assert unplaced("SchedulingGated", labels.GATE, "quota").message.endswith("the gate quota")
    assert unplaced("Unschedulable").message == "the scheduler says of pod p: 0/3 nodes"
