"""A KFService's conditions."""

from collections.abc import Iterator, Sequence

from controller.api.conditions import (
    ABORT_REQUESTED,
    ANALYSIS_FAILED,
    ANALYSIS_INCONCLUSIVE,
    AVAILABLE,
    CRASH_LOOPING,
    INVALID_SPEC,
    READY,
    STALLED,
    Finding,
    LastError,
)
from controller.api.kfservice.status import (
    CONTAINERS_HEALTHY,
    MODELS_ROUTED,
    RESOURCES_PROVISIONED,
    Move,
)
from controller.api.rollout import Abort, Hold
from controller.api.times import parse_duration
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.rollout import disruptions
from controller.planning.rollout.report import (
    State,
    Symptoms,
    lasting_error,
    progress_due_at,
    report,
    update_in_progress,
)
from controller.planning.serving import canary_steps, gateway, groups, pacing
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState

_NOT_FOR_LACK_OF_ROOM = (
    *(NOT_READY, CRASH_LOOPING, ABORT_REQUESTED),
    *(ANALYSIS_FAILED, ANALYSIS_INCONCLUSIVE),
)
_HOLD_UP_A_ROLLOUT = ("PodCliqueSet", "PodDelete", "PodUpdate")


def never_valid(problem: str) -> list[Finding]:
    return [
        Finding(READY, False, INVALID_SPEC, problem),
        Finding(AVAILABLE, False, INVALID_SPEC, "nothing runs, as no spec has been valid yet"),
        Finding(STALLED, True, INVALID_SPEC, problem),
    ]


def findings(
    state: ServiceState, *, available: bool, routes: Finding | None
) -> tuple[State, list[Finding]]:
    inputs, rollout = state.inputs, state.rollouts["default"]
    drains = list(state.drains.values())
    progress = gateway.refusal(routes) or _progress(state) or disruptions.activity(drains)
    # A refused pod has a subject, and shows as its replica's cause.
    errors = [each for each in inputs.errors if not each.subject]
    blocking = [each for each in errors if each.code.startswith(_HOLD_UP_A_ROLLOUT)]
    patience = state.timeouts(state.destination).schedule
    symptoms = Symptoms(
        "Serving",
        moving=bool(state.moves or state.routing_pending_since or pacing.is_behind(state))
        and not gateway.refusal(routes),
        unready=_first(blocking) or progress or _shortcoming(state) or _first(errors),
        reconciling=progress,
        refusal=Cause(INVALID_SPEC, inputs.invalid) if inputs.invalid else None,
        lasting_error=lasting_error(rollout, blocking, patience, state.now) or _undecided(state),
        rejection=gateway.stall(state, routes),
        disruption=disruptions.stall(drains, state.restarts),
        draining=bool(drains),
    )
    name, found = report(list(state.rollouts.values()), symptoms)
    found += [_availability(state, available=available), _containers(state), _resources(state)]
    if routes:
        found.append(routes)
    if inputs.intent.routing.protocol == "OpenAI":
        taken = _taken_models(state)
        found.append(Finding(MODELS_ROUTED, not taken, *(taken or Cause("Routed", ""))[:2]))
    said = filter(None, (state.observed(each).evictions for each in state.active))
    if held := min(said, key=lambda each: each.status, default=None):
        found.append(Finding(held.type, held.status == "True", held.reason, held.message))
    if state.moves:
        found.append(_update_in_progress(state))
    return name, found


def stuck(state: ServiceState) -> frozenset[tuple[str, str]]:
    """Each slot with a replica at fault, and why. One that is merely starting is not stuck."""
    causes = [(name, cause) for name, cause in groups.shortfalls(state) if not cause.expected]
    causes += [
        (name, replica.cause)
        for name, replica in _unready(state)
        if replica.cause
        and (replica.refused or not replica.cause.expected or _is_late(state, name, replica))
    ]
    return frozenset(
        ("canary" if name == state.canary else "default", cause.reason) for name, cause in causes
    )


def _is_late(state: ServiceState, name: str, replica: Replica) -> bool:
    return replica.started and state.is_overdue(name, replica)


def _first(errors: Sequence[LastError]) -> Cause | None:
    return Cause(errors[0].code, errors[0].description) if errors else None


def _aborts(state: ServiceState) -> Iterator[tuple[Abort, str]]:
    for rollout in state.rollouts.values():
        if abort := rollout.abort:
            yield abort, f"{rollout.target} was aborted: {abort.message}"


def _progress(state: ServiceState) -> Cause | None:
    for slot, move in state.moves.items():
        reason = "RollingBack" if move.rollback else "Progressing"
        rollout = state.rollouts[slot]
        paused = rollout.frozen or Hold.STEP_PAUSE in rollout.holds
        return Cause("Paused" if paused else reason, _describe(state, move))
    if name := pacing.is_behind(state):
        waits = f"traffic moves to {name} as its replicas get ready"
        return Cause("ShiftingTraffic", f"{waits}: {_why_down(state, name).message}")
    if state.routing_pending_since:
        return Cause("RoutingPending", "the new traffic split is not yet in force everywhere")
    return None


def _describe(state: ServiceState, move: Move) -> str:
    ready = min(state.available(move.to_revision), move.replicas)
    text = f"{move.to_revision} has {ready} of {move.replicas} replicas ready"
    if state.rollouts[move.slot].stepping:
        text = canary_steps.describe(state)
    blocker = move.blocker
    return f"{text}; {blocker.message}" if blocker and blocker.message else text


def _undecided(state: ServiceState) -> Cause | None:
    step = state.rollouts["default"].step
    if step and step.inconclusive:
        return Cause(
            ANALYSIS_INCONCLUSIVE, f"{canary_steps.describe(state)}, past analysis.timeout"
        )
    return None


def _shortcoming(state: ServiceState) -> Cause | None:
    for name in state.active:
        record = state.records[name]
        if record.failing or record.ready_replicas < record.min_replicas:
            return _why_down(state, name)
        if not state.observed(name).uid:
            return Cause(NOT_READY, f"the PodCliqueSet {name} is missing")
    for _, cause in groups.shortfalls(state):
        return cause
    conflict = state.inputs.conflict
    return Cause("ServiceConflict", conflict) if conflict else _taken_models(state)


def _taken_models(state: ServiceState) -> Cause | None:
    said = (
        f"requests for the model {model} go to the older KFService {holder}, which claims it too"
        for model, holder in sorted(state.inputs.taken_models.items())
    )
    message = "; ".join(said)
    return Cause("ModelNameTaken", message) if message else None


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
        if not replica.refused and replica.cause and _is_unhealthy(state, name, replica):
            return Finding(CONTAINERS_HEALTHY, False, NOT_READY, f"{name}: {replica.cause.message}")
    for abort, message in _aborts(state):
        if abort.reason in (NOT_READY, CRASH_LOOPING):
            return Finding(CONTAINERS_HEALTHY, False, abort.reason, message)
    for name, _ in _unready(state):
        if not state.records[name].verified:
            return Finding(CONTAINERS_HEALTHY, None, "Starting", f"{name} is starting")
    return Finding(CONTAINERS_HEALTHY, True, "Healthy")


def _is_unhealthy(state: ServiceState, name: str, replica: Replica) -> bool:
    fell_back = state.records[name].lost_replicas > 0 and replica.started
    return replica.broken or fell_back or state.is_overdue(name, replica)


def _resources(state: ServiceState) -> Finding:
    for name, replica in _unready(state):
        if replica.cause and replica.refused:
            message = f"{name}: {replica.cause.message}"
            return Finding(RESOURCES_PROVISIONED, False, replica.cause.reason, message)
    for move in state.moves.values():
        unmade = move.waiting_for or state.observed(move.to_revision).obstacle
        if unmade and (blocker := move.blocker):
            return Finding(RESOURCES_PROVISIONED, False, blocker.reason, blocker.message)
    for abort, message in _aborts(state):
        if abort.reason not in _NOT_FOR_LACK_OF_ROOM:
            return Finding(RESOURCES_PROVISIONED, False, abort.reason, message)
    for name in state.active:
        record = state.records[name]
        placed = sum(replica.placed for replica in state.replicas(name))
        if placed < min(record.replicas, record.min_replicas):
            return Finding(RESOURCES_PROVISIONED, None, "Placing", f"{name} is being placed")
    return Finding(RESOURCES_PROVISIONED, True, "Placed")


def _update_in_progress(state: ServiceState) -> Finding:
    written = state.intent.rollout.progress_deadline
    allowed = parse_duration(written) if written else None
    times = (progress_due_at(state.rollouts[slot], allowed) for slot in state.moves)
    due_at = min(filter(None, times), default=None)
    state.wake(due_at)
    return update_in_progress(due_at, state.now)
