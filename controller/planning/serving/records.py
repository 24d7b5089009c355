"""Brings the stored record of each revision up to date with the spec, the pods and people."""

from msgspec.structs import replace

from controller.api.kfservice.status import RevisionAbort, RevisionStatus, Wanted
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState

ABORT_REQUESTED = "AbortRequested"
# Well inside the routers' 300 s, so that default can still wake for the requests that were held.
CANARY_WAKE_SECONDS = 120.0


def follow_spec(state: ServiceState) -> None:
    intent = state.intent
    in_spec = {wanted.revision for wanted in (intent.default, intent.canary) if wanted}
    for name in sorted((in_spec | state.inputs.revisions.keys()) - state.records.keys()):
        state.records[name] = RevisionStatus(name, replicas=len(state.observed(name).replicas))
    for name in state.records:
        gone = not state.observed(name).uid
        if gone or state.ready(name):
            state.set(name, remake=False)
        if name not in in_spec:
            state.set(name, abort=None)
        if name not in in_spec and gone:  # nothing is left to make it from
            state.set(name, shares_default=False)
            state.completed = "" if state.completed == name else state.completed
    _keep_a_first_revision_that_serves(state)
    if not state.completed:
        state.set(intent.default.revision, abort=None)  # there is nothing to go back to
    _follow_bounds(state)


def follow_steering(state: ServiceState) -> None:
    steering, previous = state.inputs.steering, state.inputs.previous
    retry = bool(steering.retry) and steering.retry != previous.observed_retry
    if retry or (previous.accepted and previous.accepted.rollout != state.intent.rollout):
        for name in state.records:
            state.set(name, abort=None)
    if retry:
        _start_over(state)
    if steering.abort != state.observed_abort:
        state.observed_abort = ""
        for name in _abortable(state):
            if steering.abort in (name, name.rpartition("-")[2]):
                abort(state, name, ABORT_REQUESTED, "the annotation tidegate.io/abort names it")
                state.observed_abort = steering.abort


def abort(state: ServiceState, name: str, reason: str, message: str) -> None:
    state.set(name, abort=RevisionAbort(reason, message, state.moment))


def follow_health(state: ServiceState) -> None:
    for name, record in state.records.items():
        replicas, ready = state.replicas(name), state.ready(name)
        lost = max(0, min(record.lost_replicas + record.ready_replicas, record.replicas) - ready)
        faults = [_is_at_fault(state, name, replica) for replica in replicas]
        down = bool(replicas) and not ready
        failing = down and (record.failing or lost > 0 or all(faults))
        state.set(name, ready_replicas=ready, lost_replicas=lost, failing=failing)


def follow_sizes(state: ServiceState) -> None:
    """A ready replica that we scale away is not lost."""
    for name, record in state.records.items():
        ready = state.ready(name)
        lost = min(record.lost_replicas, record.replicas - ready)
        failing = record.failing and record.replicas > 0 and not ready
        state.set(name, ready_replicas=ready, lost_replicas=lost, failing=failing)


def retire_the_rest(state: ServiceState) -> None:
    """A revision that comes back later proves itself again."""
    active = state.active
    for name, record in list(state.records.items()):
        if name in active:
            continue
        if record.abort or record.routed or state.observed(name).uid:
            state.records[name] = RevisionStatus(
                name,
                routed=record.routed,
                traffic=record.traffic,
                abort=record.abort,
                remake=record.remake,
            )
        else:
            del state.records[name]


def _keep_a_first_revision_that_serves(state: ServiceState) -> None:
    """Though short of its minimum, it is what a second revision has to take over from."""
    creation = state.rollouts.get("default")
    if state.completed or not creation or creation.to_revision == state.intent.default.revision:
        return
    if state.ready(creation.to_revision):
        state.prove("default", creation.to_revision)


def _follow_bounds(state: ServiceState) -> None:
    """An outgoing default keeps the bounds that it had, but follows edits made meanwhile."""

    def bind(name: str, wanted: Wanted) -> None:
        state.set(name, min_replicas=wanted.min_replicas, max_replicas=wanted.max_replicas)

    default, canary = state.intent.default, state.intent.canary
    before = state.inputs.previous.accepted
    if canary and canary.revision not in state.default_members:
        bind(canary.revision, canary)
    bind(default.revision, default)
    edited = before and before.default.revision == default.revision and before.default != default
    if edited and state.completed:
        bind(state.completed, default)


def _start_over(state: ServiceState) -> None:
    """What never got ready is made anew, with today's catalog and credentials."""
    for slot, rollout in state.rollouts.items():
        state.rollouts[slot] = replace(rollout, timed=(), blocker=None, without_surge=False)
    for name, record in state.records.items():
        if not record.verified and state.observed(name).uid and not state.ready(name):
            state.set(name, remake=True)


def _abortable(state: ServiceState) -> list[str]:
    rolling = state.completed and state.destination != state.completed
    return list(filter(None, [state.destination if rolling else "", state.canary]))


def _is_at_fault(state: ServiceState, name: str, replica: Replica) -> bool:
    if replica.broken or replica.refused or state.is_overdue(name, replica):
        return True
    waking = state.records[name].canary_percent and not replica.ready
    if not waking or replica.created_at is None:
        return False
    state.wake(replica.created_at + CANARY_WAKE_SECONDS)
    return state.now >= replica.created_at + CANARY_WAKE_SECONDS
