"""A KFService's conditions."""

from collections.abc import Iterator

from controller.api.conditions import (
    AVAILABLE,
    INVALID_SPEC,
    READY,
    RECONCILING,
    ROLLBACK_STUCK,
    STALLED,
    UPDATE_IN_PROGRESS,
    Finding,
)
from controller.api.kfservice.status import CONTAINERS_HEALTHY, RESOURCES_PROVISIONED, Rollout
from controller.api.times import parse_duration, to_seconds
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.serving import gateway
from controller.planning.serving.observed import Replica
from controller.planning.serving.records import ABORT_REQUESTED
from controller.planning.serving.state import ServiceState
from controller.planning.serving.supervisor import is_paused


def never_valid(problem: str) -> list[Finding]:
    return [
        Finding(READY, False, INVALID_SPEC, problem),
        Finding(AVAILABLE, False, INVALID_SPEC, "nothing runs, as no spec has been valid yet"),
        Finding(STALLED, True, INVALID_SPEC, problem),
    ]


def findings(state: ServiceState, *, available: bool, routes: Finding | None) -> list[Finding]:
    stall = _stall(state) or gateway.stall(state, routes)
    progress = None if stall else gateway.refusal(routes) or _progress(state)
    unready = stall or progress or _shortcoming(state)
    found = [
        Finding(READY, False, *unready[:2]) if unready else Finding(READY, True, "Serving"),
        _availability(state, available=available),
        _containers(state),
        _resources(state),
    ]
    if routes:
        found.append(routes)
    if stall:
        found.append(Finding(STALLED, True, stall.reason, stall.message))
    if progress:
        found.append(Finding(RECONCILING, True, progress.reason, progress.message))
    if state.rollouts:
        found.append(_update_in_progress(state))
    return found


def stuck(state: ServiceState) -> frozenset[tuple[str, str]]:
    """Each slot with a replica at fault, and why. One that is merely starting is not stuck."""
    return frozenset(
        ("canary" if name == state.canary else "default", replica.cause.reason)
        for name, replica in _unready(state)
        if replica.cause and (replica.refused or not replica.cause.expected)
    )


def _stall(state: ServiceState) -> Cause | None:
    if state.inputs.invalid:
        return Cause(INVALID_SPEC, state.inputs.invalid)
    for rollout in state.rollouts.values():
        if rollout.blocker and rollout.blocker.expired:
            reason = ROLLBACK_STUCK if rollout.rollback else rollout.blocker.reason
            return Cause(reason, f"{rollout.to_revision} is overdue: {rollout.blocker.message}")
    rolling_back = any(rollout.rollback for rollout in state.rollouts.values())
    return None if rolling_back else next(_aborts(state), None)


def _aborts(state: ServiceState) -> Iterator[Cause]:
    for name, record in state.records.items():
        if record.abort:
            yield Cause(record.abort.reason, f"{name} was aborted: {record.abort.message}")


def _progress(state: ServiceState) -> Cause | None:
    for rollout in state.rollouts.values():
        reason = "RollingBack" if rollout.rollback else "Progressing"
        return Cause("Paused" if is_paused(state, rollout) else reason, _describe(state, rollout))
    if state.routing_pending_since:
        return Cause("RoutingPending", "the new traffic split is not yet in force everywhere")
    return None


def _describe(state: ServiceState, rollout: Rollout) -> str:
    ready = min(state.available(rollout.to_revision), rollout.replicas)
    text = f"{rollout.to_revision} has {ready} of {rollout.replicas} replicas ready"
    blocker = rollout.blocker
    return f"{text}; {blocker.message}" if blocker and blocker.message else text


def _shortcoming(state: ServiceState) -> Cause | None:
    for name in state.active:
        record = state.records[name]
        if record.failing or record.ready_replicas < record.min_replicas:
            return _why_down(state, name)
        if not state.observed(name).uid:
            return Cause(NOT_READY, f"the PodCliqueSet {name} is missing")
    conflict = state.inputs.conflict
    return Cause("ServiceConflict", conflict) if conflict else None


def _why_down(state: ServiceState, name: str) -> Cause:
    record = state.records[name]
    text = f"{name} has {record.ready_replicas} of {record.replicas} replicas ready"
    causes = [replica.cause for replica in state.replicas(name) if replica.cause]
    cause = min(causes, key=lambda each: each.expected, default=None)
    return Cause(cause.reason, f"{text}; {cause.message}") if cause else Cause(NOT_READY, text)


def _availability(state: ServiceState, *, available: bool) -> Finding:
    if available:
        return Finding(AVAILABLE, True, "Serving")
    name = state.completed or state.destination
    name = name if state.records[name].replicas else state.destination
    return Finding(AVAILABLE, False, *_why_down(state, name)[:2])


def _unready(state: ServiceState) -> Iterator[tuple[str, Replica]]:
    for name in state.active:
        yield from ((name, replica) for replica in state.replicas(name) if not replica.ready)


def _containers(state: ServiceState) -> Finding:
    for name, replica in _unready(state):
        if replica.placed and replica.cause and _is_unhealthy(state, name, replica):
            return Finding(CONTAINERS_HEALTHY, False, NOT_READY, f"{name}: {replica.cause.message}")
    for abort in _aborts(state):
        if abort.reason == NOT_READY:
            return Finding(CONTAINERS_HEALTHY, False, abort.reason, abort.message)
    for name, _ in _unready(state):
        if not state.records[name].verified:
            return Finding(CONTAINERS_HEALTHY, None, "Starting", f"{name} is starting")
    return Finding(CONTAINERS_HEALTHY, True, "Healthy")


def _is_unhealthy(state: ServiceState, name: str, replica: Replica) -> bool:
    fell_back = state.records[name].lost_replicas > 0 and replica.started
    return replica.broken or fell_back or state.is_overdue(name, replica)


def _resources(state: ServiceState) -> Finding:
    for name, replica in _unready(state):
        if replica.cause and not replica.placed:
            message = f"{name}: {replica.cause.message}"
            return Finding(RESOURCES_PROVISIONED, False, replica.cause.reason, message)
    for rollout in state.rollouts.values():
        if rollout.waiting_for and (blocker := rollout.blocker):
            return Finding(RESOURCES_PROVISIONED, False, blocker.reason, blocker.message)
    for abort in _aborts(state):
        if abort.reason not in (NOT_READY, ABORT_REQUESTED):
            return Finding(RESOURCES_PROVISIONED, False, abort.reason, abort.message)
    for name in state.active:
        record = state.records[name]
        placed = sum(replica.placed for replica in state.replicas(name))
        if placed < min(record.replicas, record.min_replicas):
            return Finding(RESOURCES_PROVISIONED, None, "Placing", f"{name} is being placed")
    return Finding(RESOURCES_PROVISIONED, True, "Placed")


def _update_in_progress(state: ServiceState) -> Finding:
    if allowed := state.intent.rollout.progress_deadline:
        for rollout in state.rollouts.values():
            due = to_seconds(rollout.last_progressed_at or rollout.started_at)
            due += parse_duration(allowed)
            state.wake(due)
            if state.now >= due and not is_paused(state, rollout):
                message = f"{rollout.to_revision} has made no progress for {allowed}"
                return Finding(UPDATE_IN_PROGRESS, None, "ProgressDeadlineExceeded", message)
    return Finding(UPDATE_IN_PROGRESS, True, "Progressing")
