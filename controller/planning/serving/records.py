"""Brings the stored record of each revision up to date with the spec, the pods and people."""

from msgspec.structs import replace

from controller.api.kfservice_status import RevisionAbort, RevisionStatus, Wanted
from controller.planning.serving.draft import Draft
from controller.planning.serving.observed import Replica

ABORT_REQUESTED = "AbortRequested"
# Well inside the routers' 300 s, so that default can still wake for the requests that were held.
CANARY_WAKE_SECONDS = 120.0


def follow_spec(draft: Draft) -> None:
    intent = draft.intent
    in_spec = {wanted.revision for wanted in (intent.default, intent.canary) if wanted}
    for name in sorted((in_spec | draft.situation.revisions.keys()) - draft.records.keys()):
        draft.records[name] = RevisionStatus(name, replicas=len(draft.observed(name).replicas))
    for name in draft.records:
        gone = not draft.observed(name).uid
        if gone or draft.ready(name):
            draft.set(name, remake=False)
        if name not in in_spec:
            draft.set(name, abort=None)
        if name not in in_spec and gone:  # nothing is left to make it from
            draft.set(name, shares_default=False)
            draft.completed = "" if draft.completed == name else draft.completed
    _keep_a_first_revision_that_serves(draft)
    if not draft.completed:
        draft.set(intent.default.revision, abort=None)  # there is nothing to go back to
    _follow_bounds(draft)


def follow_steering(draft: Draft) -> None:
    steering, previous = draft.situation.steering, draft.situation.previous
    retry = bool(steering.retry) and steering.retry != previous.observed_retry
    if retry or (previous.accepted and previous.accepted.rollout != draft.intent.rollout):
        for name in draft.records:
            draft.set(name, abort=None)
    if retry:
        _start_over(draft)
    if steering.abort != draft.observed_abort:
        draft.observed_abort = ""
        for name in _abortable(draft):
            if steering.abort in (name, name.rpartition("-")[2]):
                abort(draft, name, ABORT_REQUESTED, "the annotation tidegate.io/abort names it")
                draft.observed_abort = steering.abort


def abort(draft: Draft, name: str, reason: str, message: str) -> None:
    draft.set(name, abort=RevisionAbort(reason, message, draft.moment))


def follow_health(draft: Draft) -> None:
    for name, record in draft.records.items():
        replicas, ready = draft.replicas(name), draft.ready(name)
        lost = max(0, min(record.lost_replicas + record.ready_replicas, record.replicas) - ready)
        faults = [_is_at_fault(draft, name, replica) for replica in replicas]
        down = bool(replicas) and not ready
        failing = down and (record.failing or lost > 0 or all(faults))
        draft.set(name, ready_replicas=ready, lost_replicas=lost, failing=failing)


def follow_sizes(draft: Draft) -> None:
    """A ready replica that we scale away is not lost."""
    for name, record in draft.records.items():
        ready = draft.ready(name)
        lost = min(record.lost_replicas, record.replicas - ready)
        failing = record.failing and record.replicas > 0 and not ready
        draft.set(name, ready_replicas=ready, lost_replicas=lost, failing=failing)


def retire_the_rest(draft: Draft) -> None:
    """A revision that comes back later proves itself again."""
    active = draft.active
    for name, record in list(draft.records.items()):
        if name in active:
            continue
        if record.abort or record.routed or draft.observed(name).uid:
            draft.records[name] = RevisionStatus(
                name,
                routed=record.routed,
                traffic=record.traffic,
                abort=record.abort,
                remake=record.remake,
            )
        else:
            del draft.records[name]


def _keep_a_first_revision_that_serves(draft: Draft) -> None:
    """Though short of its minimum, it is what a second revision has to take over from."""
    creation = draft.rollouts.get("default")
    if draft.completed or not creation or creation.to_revision == draft.intent.default.revision:
        return
    if draft.ready(creation.to_revision):
        draft.prove("default", creation.to_revision)


def _follow_bounds(draft: Draft) -> None:
    """An outgoing default keeps the bounds that it had, but follows edits made meanwhile."""

    def bind(name: str, wanted: Wanted) -> None:
        draft.set(name, min_replicas=wanted.min_replicas, max_replicas=wanted.max_replicas)

    default, canary = draft.intent.default, draft.intent.canary
    before = draft.situation.previous.accepted
    if canary and canary.revision not in draft.default_members:
        bind(canary.revision, canary)
    bind(default.revision, default)
    edited = before and before.default.revision == default.revision and before.default != default
    if edited and draft.completed:
        bind(draft.completed, default)


def _start_over(draft: Draft) -> None:
    """What never got ready is made anew, with today's catalog and credentials."""
    for slot, rollout in draft.rollouts.items():
        draft.rollouts[slot] = replace(rollout, timed=(), blocker=None, without_surge=False)
    for name, record in draft.records.items():
        if not record.proven and draft.observed(name).uid and not draft.ready(name):
            draft.set(name, remake=True)


def _abortable(draft: Draft) -> list[str]:
    rolling = draft.completed and draft.destination != draft.completed
    return list(filter(None, [draft.destination if rolling else "", draft.canary]))


def _is_at_fault(draft: Draft, name: str, replica: Replica) -> bool:
    if replica.broken or replica.refused or draft.is_overdue(name, replica):
        return True
    waking = draft.records[name].canary_percent and not replica.ready
    if not waking or replica.created_at is None:
        return False
    draft.wake(replica.created_at + CANARY_WAKE_SECONDS)
    return draft.now >= replica.created_at + CANARY_WAKE_SECONDS
