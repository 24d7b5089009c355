"""Why a pod does not run, from what a real kubelet writes in its status and its Events."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.api import labels
from controller.api.core.event import POD_EVENT
from controller.api.core.excerpt import MAX_LENGTH, excerpt
from controller.api.core.pod import decode_pod
from controller.api.failures import new_failures
from controller.api.rollout import Clocks
from controller.api.times import to_datetime
from controller.planning.diagnosis import (
    after_failure,
    describe_crash,
    has_lasting_error,
    is_pulling,
    why_unready,
)
from controller.planning.pod_events import needs_events, trouble_in, with_trouble
from controller.planning.rollout.budget import Timeouts
from controller.planning.rollout.clocks import Wait, advance, next_deadline
from controller.planning.workload.failures import MAX_FAILURES, log_failures
from tests.planning.support import seeded

LOG = "".join(f"INFO loading shard {n}\n" for n in range(40)) + "FATAL: CUDA out of memory\n"
REJECTED = {"phase": "Failed", "reason": "SysctlForbidden", "message": "Pod was rejected: no"}
MULTI_ATTACH = 'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) old'


def pod(name="p", node="n1", created=0, index=0, revision="v2", **status):
    marks = {labels.POD_INDEX: str(index), labels.UNIT_HASH: revision}
    metadata = {"name": name, "uid": name, "creationTimestamp": to_datetime(created)}
    body = {"metadata": metadata | {"labels": marks}, "spec": {"nodeName": node}, "status": status}
    return decode_pod(msgspec.json.encode(body))


def container(state, **more):
    return {"containerStatuses": [{"name": "main", "state": state, **more}]}


def waiting(reason, **more):
    return container({"waiting": {"reason": reason}}, **more)


def crashed(reason, code, message="", state="CrashLoopBackOff"):
    ended = {"reason": reason, "exitCode": code, "message": message}
    return waiting(state, lastState={"terminated": ended}, restartCount=1)


def conditions(**changed_at):
    return [
        {"type": kind, "status": "False", "lastTransitionTime": to_datetime(at)}
        for kind, at in changed_at.items()
    ]


def explained(subject, *events):
    bodies = (
        {
            "metadata": {},
            "lastTimestamp": to_datetime(at),
            "reason": reason,
            "message": "".join(said),
        }
        for at, reason, *said in events
    )
    return with_trouble(
        subject, trouble_in(POD_EVENT.decode(msgspec.json.encode(x)) for x in bodies)
    )


EVICTED = {"phase": "Failed", "reason": "Evicted", "message": "too much ephemeral storage. "}
EVICTED |= container({"terminated": {"reason": "Error", "exitCode": 137}})
READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def test_a_message_keeps_the_end_of_the_log_on_one_line():
    subject = pod(**crashed("Error", 1, LOG))
    for message in why_unready([subject]).message, describe_crash(subject):
        assert message.endswith("INFO loading shard 39 | FATAL: CUDA out of memory")
        assert "shard 0 " not in message
        assert "\n" not in message


def test_a_log_does_not_hide_that_the_container_ran_out_of_memory():
    message = why_unready([pod(**crashed("OOMKilled", 137, LOG))]).message
    assert "exit code 137: OOMKilled: ... INFO" in message


def test_one_long_line_keeps_both_ends_and_colours_are_dropped():
    cut = excerpt("cannot download " + "x" * 900 + ": access denied")
    assert cut.startswith("cannot download")
    assert cut.endswith(": access denied")
    assert excerpt("10%\r99%\n\n\x1b[31mfailed\x1b[0m\x07\n") == "10% | 99% | failed"


@seeded
@given(st.lists(st.text(), max_size=5), st.integers(1, 80))
def test_an_excerpt_is_short_and_printable(lines, repeats):
    cut = excerpt("\n".join(line * repeats for line in lines))
    assert cut.isprintable()
    assert len(cut) <= MAX_LENGTH + len("... ")


@pytest.mark.parametrize(
    ("status", "lasting"),
    [
        (waiting("CreateContainerError"), True),
        (waiting("ImageInspectError"), True),
        (waiting("RegistryUnavailable"), True),
        (waiting("SignatureValidationFailed"), True),
        (waiting("PostStartHookError"), True),
        (crashed("StartError", 128, state="RunContainerError"), True),
        (crashed("StartError", 128), True),
        (REJECTED, True),
        (EVICTED | {"message": "Pod was rejected: The node had condition: [DiskPressure]. "}, True),
        (EVICTED, False),
        (crashed("Error", 1), False),
    ],
)
def test_which_errors_no_loading_time_cures(status, lasting):
    assert has_lasting_error(pod(**status)) == lasting
    assert not why_unready([pod(**status)]).expected


def test_a_model_is_starting_until_it_has_been_ready_or_its_time_is_up():
    running = container({"running": {"startedAt": to_datetime(110)}}, started=True)
    loading = why_unready([pod(conditions=conditions(Initialized=105, Ready=100), **running)])
    assert loading.message.endswith("container main is starting")
    assert loading.overdue.endswith("container main: ReadinessProbeFailing")
    assert loading.expected

    fallen = why_unready([pod(conditions=conditions(Initialized=105, Ready=200), **running)])
    assert fallen.message.endswith("container main: ReadinessProbeFailing")
    assert not fallen.expected


@pytest.mark.parametrize(
    ("events", "ending", "lasting"),
    [
        ([], "ContainerCreating", False),
        (
            [(1, "FailedMount", 'secret "key" not found')],
            'FailedMount: secret "key" not found',
            True,
        ),
        ([(1, "FailedMount", "a"), (9, "FailedCreatePodSandBox", "b")], "SandBox: b", True),
        ([(1, "FailedAttachVolume", MULTI_ATTACH), (99, "FailedMount")], MULTI_ATTACH, True),
        (
            [
                (1, "FailedAttachVolume", MULTI_ATTACH),
                (9, "SuccessfulAttachVolume", 'for volume "x"'),
            ],
            MULTI_ATTACH,
            True,
        ),
        (
            [
                (1, "FailedAttachVolume", MULTI_ATTACH),
                (9, "SuccessfulAttachVolume", 'Attach succeeded for volume "pvc-1" '),
            ],
            "ContainerCreating",
            False,
        ),
        ([(1, "Pulling", "big"), (1, "FailedMount", "cache not synced")], "Pulling: big", False),
        ([(1, "FailedMount"), (2, "Pulling"), (3, "Pulled")], "ContainerCreating", False),
    ],
)
def test_events_name_an_error_until_the_kubelet_gets_past_it(events, ending, lasting):
    subject = explained(pod(**waiting("ContainerCreating")), *events)
    assert why_unready([subject]).message.endswith(ending)
    assert has_lasting_error(subject) == lasting


def test_only_a_pod_that_waits_on_a_node_needs_its_events():
    assert needs_events(pod())
    others = pod(node=""), pod(**READY), pod(**REJECTED), pod(**container({"running": {}}))
    assert not any(map(needs_events, others))
    assert not has_lasting_error(explained(others[-1], (1, "FailedMount")))


def test_a_pull_under_way_stops_the_clock_of_the_pull_that_failed():
    def deadline(now, *events):
        nonlocal clocks
        subject = explained(pod(**waiting("ImagePullBackOff")), *events)
        wait = Wait(0, 0, has_lasting_error(subject), pulling=is_pulling(subject))
        clocks = advance(clocks, wait, now)
        return next_deadline(clocks, Timeouts(600, 1800), lasting_error=wait.lasting_error).at

    clocks = Clocks()
    assert deadline(10, (10, "Failed"), (10, "Pulling")) == 310
    assert deadline(30, (10, "Failed"), (30, "Pulling")) == 1800
    # A new leader has yet to read the Events, and must not find the time spent.
    assert deadline(1000) == 1280
    assert deadline(1002, (10, "Failed"), (30, "Pulling")) == 1800
    assert deadline(1100, (1100, "Failed"), (30, "Pulling")) == 1378


def logged(stored, *pods, now=0):
    return list(log_failures(stored, {"llm-0-main": pods}, now).records.values())


def test_rejected_pods_are_replaced_ever_more_slowly_and_their_nodes_remembered():
    stored, now, delays = [], 1000, []
    for attempt in range(8):
        rejected = pod(f"p{attempt}", f"n{attempt % 2}", created=now, **REJECTED)
        stored = logged(stored, rejected, now=now)
        assert logged(stored, rejected, now=now + 3) == stored
        delays.append(stored[0].replace_at.timestamp() - now)
        now += delays[-1]
    assert delays == [5, 10, 20, 40, 80, 160, 300, 300]
    assert log_failures(stored, {}, now).avoided_nodes == ["n0", "n1"]

    (fresh,) = logged(stored, pod("next", "n2", revision="v3", **REJECTED))
    assert (fresh.failed_pods, fresh.rejected_by) == (1, ("n2",))
    assert logged(stored, pod("next", **READY), now=now) == []


def test_a_pod_that_the_log_has_no_room_for_backs_off_with_the_rest():
    stored = []
    for attempt in range(3):
        pods = [pod(f"{attempt}-{n}", index=n, **REJECTED) for n in range(MAX_FAILURES + 1)]
        stored = logged(stored, *pods)
    assert len(stored) == MAX_FAILURES
    assert log_failures(stored, {}, 0).replace_at(("llm-0-main", MAX_FAILURES), pods[-1]) == 20


def test_a_crash_loop_is_news_once_and_an_eviction_of_that_pod_again():
    first = logged([], pod(**crashed("OOMKilled", 137)))
    again = logged(first, pod(**crashed("OOMKilled", 137, LOG)), now=60)
    evicted = logged(again, pod(**EVICTED), now=90)
    assert [each.reason for each in new_failures([], first)] == ["OOMKilled"]
    assert new_failures(first, again) == []
    assert [(x.reason, x.failed_pods, x.rejected_by) for x in new_failures(again, evicted)] == [
        ("Evicted", 1, ())
    ]


def test_a_successor_that_is_starting_does_not_hide_the_eviction():
    def cause(successor):
        return after_failure(why_unready([successor]), failure, [successor]).message

    (failure,) = logged([], pod("first", **EVICTED))
    assert cause(pod("second", **waiting("ContainerCreating"))) == (
        "pod first on node n1: Evicted: too much ephemeral storage; "
        "since then, pod second on node n1, container main: ContainerCreating"
    )
    assert "Evicted" not in cause(pod("second", **waiting("ErrImagePull")))
