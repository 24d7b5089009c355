"""Which restarts delay a unit, and which crashes are evidence against its revision."""

import msgspec
import pytest

from controller.api.core.pod import decode_pod
from controller.api.rolling_update import RollingUpdate
from controller.api.rollout import Phase, Rollout, Stopwatch
from controller.api.times import to_datetime
from controller.planning.rollout.budget import budget_for
from controller.planning.rollout.crashes import crash_abort, looping_pod

COMPLETED, NOW = 10_000, 10_100
ON_PROBATION = Rollout(
    Phase.PROBATION,
    "v2",
    "v1",
    watched_since=to_datetime(COMPLETED),
    probation=Stopwatch(to_datetime(COMPLETED)),
)


def at(seconds):
    return to_datetime(seconds).isoformat()


def pod(*runs, running_since=None, reason="Error", created=9000, ready=None, field="container"):
    """`runs` are those that have ended, each as its start and its length."""
    running = running_since is not None
    ready = running if ready is None else ready
    container = {"name": "main", "ready": running, "restartCount": len(runs) - (not running)}
    container["state"] = (
        {"running": {"startedAt": at(running_since)}}
        if running
        else {"waiting": {"reason": "CrashLoopBackOff"}}
    )
    if runs:
        start, length = runs[-1]
        times = {"startedAt": at(start), "finishedAt": at(start + length)}
        container["lastState"] = {"terminated": {"exitCode": 1, "reason": reason, **times}}
    conditions = [
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": at(created)},
        {"type": "Ready", "status": str(ready)},
    ]
    body = {
        "metadata": {"name": "pod", "creationTimestamp": at(created)},
        "spec": {"nodeName": "node"},
        "status": {"conditions": conditions, f"{field}Statuses": [container]},
    }
    return decode_pod(msgspec.json.encode(body))


HEALTHY = pod(running_since=9000)
LOOPING = pod((9000, 1050), (10_060, 3))


@pytest.mark.parametrize(
    ("runs", "delay"), [([], None), ([(9000, 3)], 11), ([(9000, 60)], 125), ([(100, 9000)], 600)]
)
@pytest.mark.parametrize("field", ["container", "initContainer"])
def test_a_restarted_container_counts_once_it_has_clearly_outlasted_its_last_run(
    runs, delay, field
):
    steady_at = pod(*runs, running_since=9500, field=field).steady_at
    assert steady_at == (9500 + delay if delay else 0)


@pytest.mark.parametrize(
    ("seen", "is_loop"),
    [
        (LOOPING, True),
        (pod((9000, 1050), (10_090, 3), running_since=10_098), True),
        (pod((9000, 1050), (10_060, 3), running_since=10_070), False),
        (pod((9000, 1050), running_since=10_060), False),
        (pod((10_010, 3)), False),
        (pod((9000, 3), (9010, 3), (9030, 1050)), False),
        (pod((9000, 1050), (10_060, 3), reason="Unknown"), False),
    ],
    ids=[
        "backing off",
        "ready between crashes",
        "recovered",
        "a single restart",
        "a new pod's first crash",
        "one crash, after several while it started",
        "its node rebooted",
    ],
)
def test_a_loop_is_two_crashes_since_the_update_completed(seen, is_loop):
    assert (looping_pod(ON_PROBATION, [seen], NOW) is not None) == is_loop


@pytest.mark.parametrize(
    ("leader", "is_loop"),
    [
        (HEALTHY, True),
        (pod(running_since=9000, ready=False), False),
        (pod(created=10_050), False),
        (pod(), True),
    ],
    ids=["ready", "on a lost node", "back from an eviction", "waiting for the worker"],
)
def test_a_worker_that_crashes_for_want_of_its_leader_is_no_evidence(leader, is_loop):
    assert (looping_pod(ON_PROBATION, [leader, LOOPING], NOW) is not None) == is_loop


@pytest.mark.parametrize(
    ("pods", "replicas", "settings", "aborts"),
    [
        ([LOOPING, HEALTHY, HEALTHY], 3, {"max_surge": 1}, True),
        ([LOOPING, HEALTHY, HEALTHY], 3, {}, False),
        ([LOOPING], 3, {}, False),  # the other two were evicted
        ([LOOPING, LOOPING, HEALTHY], 3, {}, True),
        ([LOOPING], 1, {}, True),
        ([LOOPING], 1, {"probation": "1m"}, False),
        ([LOOPING], 1, {"probation": 0}, False),
    ],
)
def test_only_loops_that_alone_break_the_floor_abort(pods, replicas, settings, aborts):
    settings = RollingUpdate(**settings)
    abort = crash_abort(
        ON_PROBATION,
        "main",
        ([each] for each in pods),
        settings=settings,
        budget=budget_for(settings, replicas, 1),
        planned=replicas,
        now=NOW,
    )
    assert (abort is not None) == aborts
    if aborts:
        assert "1m40s after revision v2 took over" in abort.message
        assert "container main crashed 2 times, last after 3s with exit code 1" in abort.message
