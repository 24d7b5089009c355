"""Brings the stored record of each revision up to date with the spec and the pods."""

from controller.api.kfservice.status import RevisionAbort, RevisionStatus, SlotSpec
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState

# Well inside the routers' 300 s, so that default can still wake for the requests that were held.
CANARY_WAKE_SECONDS = 120.0


def follow_sets(state: ServiceState) -> None:
    """Before the rollouts take in the spec."""
    intent = state.intent
    in_spec = {wanted.revision for wanted in (intent.default, intent.canary) if wanted}
    for name in sorted((in_spec | state.inputs.revisions.keys()) - state.records.keys()):
        state.records[name] = RevisionStatus(name, replicas=len(state.observed(name).replicas))
    for name in state.records:
        gone = not state.observed(name).uid
        if gone or state.ready(name):
            state.set(name, remake=False)
        if name not in in_spec and gone:  # nothing is left to make it from
            state.set(name, shares_default=False, canary_percent=0)
    _keep_a_first_revision_that_serves(state)


def follow_aborts(state: ServiceState) -> None:
    aborts = {each.target: each.abort for each in state.rollouts.values()}
    for name in state.records:
        abort = aborts.get(name)
        state.set(
            name, abort=RevisionAbort(abort.reason, abort.message, abort.at) if abort else None
        )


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
    """A revision that comes back later has to get ready again before it gets traffic."""
    active = state.active
    for name, record in list(state.records.items()):
        if name in active:
            continue
        if record.abort or record.routed or name in state.kept or state.observed(name).uid:
            bounds = (record.min_replicas, record.max_replicas) if name in state.kept else (0, 0)
            state.records[name] = RevisionStatus(
                name,
                *bounds,
                routed=record.routed,
                traffic=record.traffic,
                abort=record.abort,
                remake=record.remake,
                warm_replicas=record.warm_replicas,
                warm_until=record.warm_until if record.warm_replicas else None,
            )
        else:
            del state.records[name]


def _keep_a_first_revision_that_serves(state: ServiceState) -> None:
    """Though short of its minimum, it is what a second revision has to take over from."""
    rollout = state.rollouts["default"]
    superseded = not rollout.stable and rollout.target not in ("", state.intent.default.revision)
    if superseded and state.ready(rollout.target) and state.follow("default", complete=True):
        state.take_over("default")


def follow_bounds(state: ServiceState) -> None:
    """An outgoing default keeps the bounds that it had, but follows edits made meanwhile."""

    def bind(name: str, wanted: SlotSpec) -> None:
        state.set(name, min_replicas=wanted.min_replicas, max_replicas=wanted.max_replicas)

    default, canary = state.intent.default, state.intent.canary
    before = state.inputs.previous.accepted
    if canary and canary.revision not in state.default_members:
        bind(canary.revision, canary)
    bind(default.revision, default)
    edited = before and before.default.revision == default.revision and before.default != default
    if edited and (stable := state.rollouts["default"].stable) in state.records:
        bind(stable, default)


def remake_failed_sets(state: ServiceState) -> None:
    """On a retry, what never got ready is made anew, with today's catalog and credentials."""
    for name, record in state.records.items():
        failed = not record.verified and not state.ready(name) and name not in state.kept
        if failed and state.observed(name).uid:
            state.set(name, remake=True)


def _is_at_fault(state: ServiceState, name: str, replica: Replica) -> bool:
    if replica.broken or replica.refused or state.is_overdue(name, replica):
        return True
    waking = state.records[name].canary_percent and not replica.ready
    if not waking or replica.created_at is None:
        return False
    state.wake(replica.created_at + CANARY_WAKE_SECONDS)
    return state.now >= replica.created_at + CANARY_WAKE_SECONDS
