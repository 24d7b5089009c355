"""Says why pods are not serving. Messages hold no times or counts of tries, so they stay put."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from controller.api import labels
from controller.api.core.pod import PROBE_FAILING, PULLING, STARTING, Pod
from controller.api.failures import PodFailure
from controller.api.times import format_duration

UNSCHEDULABLE = "Unschedulable"
GANG_INCOMPLETE = "GangIncomplete"
BASE_GANG_NOT_PLACED = "BaseGangNotPlaced"
NOT_READY = "NotReady"

_MAX_DETAIL = 400


class Cause(NamedTuple):
    reason: str
    message: str
    expected: bool = False  # nothing has gone wrong yet: it is starting, or waiting its turn
    overdue: str = ""  # the message once its time is up, if that is another


class Queued(Enum):
    """What the queue for room says of a unit's wait, which decides what its clock does."""

    NO = auto()  # nobody is ahead of it, so its schedule clock runs
    EXCUSED = auto()  # behind a progressing update or a terminating pod: the clock stands still
    BLOCKED = auto()  # behind a paused or stalled update: it is reported in time, never aborted
    UNJUDGED = auto()  # the queue has not got to it yet


def why_unplaced(pods: Iterable[Pod]) -> Cause | None:
    """What the pods themselves show: a gate that is not ours, or the scheduler's refusal."""
    for pod in pods:
        name = pod.metadata.name
        if foreign := pod.other_gates:
            return Cause(UNSCHEDULABLE, f"pod {name} waits behind the gate {', '.join(foreign)}")
        if pod.scheduler_message and pod.nominated_node:
            message = f"pod {name} waits for preempted pods to leave node {pod.nominated_node}"
            return Cause(UNSCHEDULABLE, message, expected=True)
        if pod.scheduler_message:
            said = pod.scheduler_message[:_MAX_DETAIL]
            return Cause(UNSCHEDULABLE, f"the scheduler says of pod {name}: {said}")
    return None


def why_unready(pods: Sequence[Pod]) -> Cause | None:
    """The most telling trouble among the pods that are placed."""
    unready = [pod for pod in pods if pod.node and not pod.ready]
    if not unready:
        return None
    pod = max(unready, key=_severity)
    trouble = pod.trouble
    if trouble is None:
        return Cause(NOT_READY, f"{_where(pod)} has not started", expected=True)
    if trouble.container == labels.STARTUP_WAITER and trouble.starting:
        message = f"{_where(pod)} waits for the cliques it starts after"
        return Cause(NOT_READY, message, expected=True)
    where = _where(pod, trouble.container)
    if trouble.reason == STARTING:
        overdue = f"{where}: {PROBE_FAILING}" if trouble.failing else ""
        return Cause(NOT_READY, f"{where} is starting", expected=True, overdue=overdue)
    said = _said(trouble.reason, trouble.exit_code, trouble.message)
    return Cause(NOT_READY, f"{where}: {said}", expected=trouble.starting)


def failure_of(pod: Pod) -> Cause | None:
    """What would be lost with the pod: how it ended, or how its container last did."""
    trouble, crash = pod.trouble, pod.last_crash
    if trouble is None:
        return None
    if crash and trouble.container and trouble.exit_code is not None:
        return last_crash_of(pod)
    if pod.finished:
        said = _said(trouble.reason, trouble.exit_code, trouble.message)
        return Cause(trouble.reason, f"{_where(pod, trouble.container)}: {said}")
    return None


def last_crash_of(pod: Pod) -> Cause:
    crash = pod.last_crash
    assert crash is not None
    said = _said(crash.reason, crash.exit_code, crash.message)
    return Cause(crash.reason, f"{_where(pod, crash.container)}: {said}")


def after_failure(
    cause: Cause | None, failure: PodFailure | None, pods: Iterable[Pod]
) -> Cause | None:
    """Leads with how an earlier pod of the unit failed, which its successor can't show."""
    if failure is None or any(pod.metadata.uid == failure.uid for pod in pods):
        return cause
    once = failure.failed_pods < 2
    if cause is None:
        return Cause(NOT_READY, failure.message, expected=once)
    if cause.reason == NOT_READY and not cause.expected:
        return cause  # the successor has a fault of its own
    message = f"{failure.message.rstrip('.')}; since then, {cause.message}"
    return Cause(cause.reason, message, expected=cause.expected and once)


def describe_crash(pod: Pod) -> str:
    crash = pod.last_crash
    assert crash is not None
    return (
        f"{_where(pod, crash.container)} crashed {crash.count} times, last after "
        f"{format_duration(crash.seconds)} with exit code {crash.exit_code}: {crash.message}"
    )


def has_lasting_error(pod: Pod) -> bool:
    return pod.trouble is not None and pod.trouble.lasting


def has_started(pod: Pod) -> bool:
    return pod.ready or (pod.trouble is not None and pod.trouble.failing)


def is_pulling(pod: Pod) -> bool:
    return pod.trouble is not None and pod.trouble.reason == PULLING


def _where(pod: Pod, container: str = "") -> str:
    where = f"pod {pod.metadata.name} on node {pod.node}"
    return f"{where}, container {container}" if container else where


def _said(reason: str, exit_code: int | None, message: str) -> str:
    detail = "" if message == reason else message.removeprefix(f"{reason}: ")
    code = "" if exit_code is None else f", exit code {exit_code}"
    return reason + code + (f": {detail}" if detail else "")


def _severity(pod: Pod) -> tuple[bool, ...]:
    trouble = pod.trouble
    crashed = trouble is not None and trouble.exit_code is not None
    wrong = trouble is not None and not trouble.starting
    waits = trouble is not None and trouble.container == labels.STARTUP_WAITER
    return has_lasting_error(pod), pod.finished, crashed, wrong, has_started(pod), not waits
