"""Times the replicas that a rollout waits for, and decides what happens at a deadline."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from controller.api.kfservice.status import Blocker, Rollout, TimedReplica
from controller.api.rolling_update import Clocks, Policy
from controller.api.times import format_duration, to_datetime, to_seconds
from controller.planning.diagnosis import NOT_READY, UNSCHEDULABLE
from controller.planning.rollout.clocks import Deadline, Wait, advance, halt, next_deadline
from controller.planning.serving.observed import Replica
from controller.planning.serving.records import abort
from controller.planning.serving.state import ServiceState

MAX_TIMED = 100  # keeps status small; further replicas are timed as these come to count


def supervise(state: ServiceState) -> None:
    for slot, rollout in list(state.rollouts.items()):
        if rollout.to_revision == (state.destination if slot == "default" else state.canary):
            state.rollouts[slot] = _enforce(state, _time(state, rollout))


def is_paused(state: ServiceState, rollout: Rollout) -> bool:
    """A first revision is no update, so it can't be paused."""
    return state.inputs.steering.paused and rollout.strategy != "Create"


def _time(state: ServiceState, rollout: Rollout) -> Rollout:
    if rollout.slot == "default" and state.waiting_for:
        return replace(rollout, timed=(), blocker=_in_line(state, rollout))
    name, now = rollout.to_revision, state.now
    stored = {each.index: each.clocks for each in rollout.timed}
    replicas = state.replicas(name)
    paused, room_is_coming = is_paused(state, rollout), _room_is_coming(state, rollout, replicas)
    timeouts = state.timeouts(name)
    # The clocks of one that counts are kept, or replicas that take turns to fail would never run
    # out of time.
    watched = [each for each in replicas if each.index in stored or not state.counts(each)]
    watched.sort(key=lambda each: (state.counts(each), each.index not in stored, each.index))
    timed, blockers = {}, []
    for replica in sorted(watched[:MAX_TIMED], key=lambda each: each.index):
        clocks = stored.get(replica.index, Clocks())
        if state.counts(replica):
            timed[replica.index] = halt(clocks, now)
            continue
        still = paused or (room_is_coming and not replica.placed)
        wait = Wait(now, replica.placed_at, replica.lasting_error, replica.started, still)
        timed[replica.index] = clocks = advance(clocks, wait, now)
        if replica.ready_since is None:
            deadline = next_deadline(clocks, timeouts, lasting_error=replica.lasting_error)
            blockers.append(_blocker(state, rollout, replica, deadline))
        else:
            state.wake(replica.ready_since + state.intent.rollout.min_ready_seconds)
    return replace(
        rollout,
        timed=tuple(TimedReplica(*each) for each in timed.items()),
        blocker=min(blockers, key=_urgency, default=None),
    )


def _in_line(state: ServiceState, rollout: Rollout) -> Blocker:
    policy = _policy(rollout, state.intent.rollout.on_schedule_timeout)
    message = f"there is no spare room; in line behind the rollout of {state.waiting_for}"
    return Blocker(0, "Schedule", policy, reason=UNSCHEDULABLE, message=message)


def _room_is_coming(state: ServiceState, rollout: Rollout, replicas: Sequence[Replica]) -> bool:
    """Our own pods are on their way out, or will be once a replica that is being timed counts."""
    revisions = state.inputs.revisions.values()
    grace_ends = max((each.terminating_until for each in revisions), default=0.0)
    state.wake(grace_ends)
    if grace_ends > state.now or any(each.draining for each in revisions):
        return True
    under_way = any(each.placed and not state.counts(each) for each in replicas)
    return rollout.strategy == "HandOver" and under_way


def _blocker(
    state: ServiceState, rollout: Rollout, replica: Replica, deadline: Deadline | None
) -> Blocker:
    clock = deadline.clock if deadline else "ready" if replica.placed else "schedule"
    expired = deadline is not None and state.now >= deadline.at
    reason, message = "", ""
    if replica.cause:
        reason, message = replica.cause.reason, replica.cause.message
    elif expired:
        timeouts = state.timeouts(rollout.to_revision)
        reason, missed, allowed = (
            (NOT_READY, "ready", timeouts.ready)
            if clock == "ready"
            else (UNSCHEDULABLE, "placed", timeouts.schedule)
        )
        message = f"replica {replica.index} was not {missed} within {format_duration(allowed)}"
    state.wake(deadline.at if deadline else None)
    return Blocker(
        replica=replica.index,
        clock="Ready" if clock == "ready" else "Schedule",
        on_deadline=_policy(rollout, Deadline(0.0, clock).policy(state.intent.rollout)),
        deadline=to_datetime(deadline.at) if deadline else None,
        expired=expired,
        reason=reason,
        message=message,
    )


def _policy(rollout: Rollout, asked: Policy) -> Policy:
    if rollout.strategy == "Create" or rollout.rollback:
        return "Wait"
    # A canary replaces nothing, so it can't go on without room of its own.
    no_way_on = rollout.without_surge or rollout.strategy == "Canary"
    return "Abort" if asked == "ContinueWithoutSurge" and no_way_on else asked


def _urgency(blocker: Blocker) -> tuple[bool, float]:
    """A deadline that only reports must not hide a later one that acts."""
    acts = blocker.expired and blocker.on_deadline != "Wait"
    return not acts, to_seconds(blocker.deadline) or math.inf


def _enforce(state: ServiceState, rollout: Rollout) -> Rollout:
    blocker = rollout.blocker
    if blocker is None or not blocker.expired or blocker.on_deadline == "Wait":
        return rollout
    if blocker.on_deadline == "Abort":
        abort(state, rollout.to_revision, blocker.reason, blocker.message)
        return rollout
    return replace(rollout, without_surge=True, timed=(), blocker=None)
