"""Says why pods are not serving. Messages hold no times or counts of tries, so they stay put."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from controller.api import labels
from controller.api.core.pod import LASTING_ERRORS, Pod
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
    where = f"pod {pod.metadata.name} on node {pod.node}"
    trouble = pod.trouble
    if trouble is None:
        return Cause(NOT_READY, f"{where} has not started", expected=True)
    if trouble.container == labels.STARTUP_WAITER and not _is_wrong(pod):
        return Cause(NOT_READY, f"{where} waits for the cliques it starts after", expected=True)
    message = where + (f", container {trouble.container}" if trouble.container else "")
    message += f": {trouble.reason}"
    if trouble.exit_code is not None:
        message += f", exit code {trouble.exit_code}"
    if trouble.message and trouble.message != trouble.reason:
        message += f": {trouble.message.strip()[:_MAX_DETAIL]}"
    return Cause(NOT_READY, message, expected=not _is_wrong(pod))


def describe_crash(pod: Pod) -> str:
    crash = pod.last_crash
    assert crash is not None
    return (
        f"pod {pod.metadata.name} on node {pod.node}, container {crash.container} crashed "
        f"{crash.count} times, last after {format_duration(crash.seconds)} with exit code "
        f"{crash.exit_code}: {crash.message.strip()[:_MAX_DETAIL]}"
    )


def has_lasting_error(pod: Pod) -> bool:
    return pod.trouble is not None and pod.trouble.reason in LASTING_ERRORS


def has_started(pod: Pod) -> bool:
    return pod.ready or (pod.trouble is not None and pod.trouble.failing)


def _is_wrong(pod: Pod) -> bool:
    return has_lasting_error(pod) or has_started(pod)


def _severity(pod: Pod) -> tuple[bool, ...]:
    trouble = pod.trouble
    crashed = trouble is not None and trouble.exit_code is not None
    waits = trouble is not None and trouble.container == labels.STARTUP_WAITER
    return has_lasting_error(pod), crashed, _is_wrong(pod), not waits
