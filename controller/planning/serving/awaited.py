"""Tells the supervisor which replicas a slot's rollout waits for, and how each stands."""

import dataclasses
import math
from collections.abc import Sequence

from msgspec.structs import replace

from controller.api.kfservice.status import Blocker, Move, Slot, TimedReplica
from controller.api.rollout import ClockName, Rollout
from controller.api.times import to_seconds
from controller.planning.diagnosis import Queued, after_failure, is_pulling
from controller.planning.kinds.kfservice import settings_hash
from controller.planning.placement.claims import UNJUDGED, Verdict
from controller.planning.rollout.clocks import Deadline, Wait
from controller.planning.rollout.deadlines import Awaited, policy_for, supervise
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState

MAX_TIMED = 100  # keeps status small; further replicas are timed as these come to count


def supervise_move(state: ServiceState, move: Move, verdict: Verdict) -> None:
    """`verdict` is the queue's, on the room for the replicas that are not placed."""
    slot, replicas = move.slot, state.replicas(move.to_revision)
    obstacle = state.observed(move.to_revision).obstacle
    if (verdict.ahead or verdict is UNJUDGED or obstacle) and not replicas:
        replicas = (Replica(0, cause=obstacle),)  # not made until it can be, and has its turn
    if not replicas and state.rollouts[slot].stepping:  # the old default has the surge for now
        causes = (each.cause for each in state.replicas(move.from_revision) if not each.ready)
        replicas = (Replica(0, cause=next(causes, None)),)
    known = {each.index for each in state.rollouts[slot].timed}
    pending = [each for each in replicas if not state.counts(each)]
    pending.sort(key=lambda each: (each.index not in known, each.index))
    still = _room_is_coming(state, move, replicas)
    awaited = _awaited(state, move, pending[:MAX_TIMED], verdict, room_is_coming=still)
    counting = [each.index for each in replicas if each.index in known and state.counts(each)]
    rollout = state.rollouts[slot] = supervise(
        state.rollouts[slot],
        awaited,
        kept={(0, slot, index) for index in counting[: MAX_TIMED - len(awaited)]},
        waiting_for=str(verdict.ahead.key) if verdict.ahead else "",
        settings=settings_hash(state.intent),
        now=state.now,
    )
    progress = rollout.progress if rollout.most_available else None
    before = state.inputs.previous.move(slot)
    still_queued = verdict is UNJUDGED and rollout.waiting_for
    state.moves[slot] = replace(
        move,
        most_ready=rollout.most_available,
        last_progressed_at=progress.started_at if progress else None,
        without_surge=bool(rollout.without_surge),
        waiting_for=rollout.waiting_for,
        timed=tuple(TimedReplica(each.index, each.clocks) for each in rollout.timed),
        blocker=before.blocker if before and still_queued else _blocker(rollout, awaited),
    )


def _awaited(
    state: ServiceState,
    move: Move,
    replicas: Sequence[Replica],
    verdict: Verdict,
    *,
    room_is_coming: bool,
) -> list[Awaited]:
    name = move.to_revision
    # A canary replaces nothing, so it can't go on without room of its own.
    replaces = move.strategy in ("BlueGreen", "HandOver")
    # Once it has served in the same room as the old one, a full cluster is not its fault.
    blameless = (
        move.strategy == "HandOver"
        and state.records[name].verified
        and state.observed(name).demands == state.observed(state.completed).demands
    )
    return [
        dataclasses.replace(
            awaited_replica(
                state,
                move.slot,
                name,
                replica,
                verdict,
                may_drop_surge=replaces and not state.rollouts[move.slot].without_surge,
                room_is_coming=room_is_coming,
            ),
            room_is_evidence=not blameless,
        )
        for replica in replicas
    ]


def awaited_replica(
    state: ServiceState,
    slot: Slot,
    name: str,
    replica: Replica,
    verdict: Verdict,
    *,
    may_drop_surge: bool,
    room_is_coming: bool = False,
) -> Awaited:
    wait = Wait(state.now, replica.placed_at, replica.lasting_error, replica.started)
    wait = wait._replace(pulling=any(map(is_pulling, replica.pods)))
    cause = replica.cause
    if not replica.placed:
        queued = Queued.EXCUSED if replica.restarting else verdict.queued
        wait = wait._replace(
            standing_still=room_is_coming and not replica.restarting, queued=queued
        )
        cause = verdict.cause if verdict.ahead else cause
        cause = cause or after_failure(None, replica.failure, replica.pods)
    return Awaited(
        (0, slot, replica.index),
        f"replica {replica.index} of {name}",
        wait,
        state.intent.rollout,
        state.timeouts(name),
        cause,
        created_at=max((pod.created_at for pod in replica.pods), default=0.0),
        may_expire=not replica.ready,
        may_drop_surge=may_drop_surge,
        room_is_evidence=False,
    )


def _room_is_coming(state: ServiceState, move: Move, replicas: Sequence[Replica]) -> bool:
    """Our own pods are on their way out, or will be once a replica that is being timed counts."""
    revisions = state.inputs.revisions.values()
    grace_ends = max((each.terminating_until for each in revisions), default=0.0)
    state.wake(grace_ends)
    if grace_ends > state.now or any(each.draining for each in revisions):
        return True
    under_way = any(each.placed and not state.counts(each) for each in replicas)
    if state.rollouts[move.slot].stepping and not state.replicas(move.to_revision):
        old = move.from_revision
        loading = (x for x in state.replicas(old) if x.placed and not (x.ready or x.broken))
        under_way = any(not state.is_overdue(old, each) for each in loading)
    return move.strategy == "HandOver" and under_way


def _blocker(rollout: Rollout, awaited: Sequence[Awaited]) -> Blocker | None:
    """Of the replicas that are not ready, the one whose deadline comes first."""
    timed = {each.key: each for each in rollout.timed}
    unit = min(
        (each for each in awaited if each.may_expire and each.key in timed),
        key=lambda each: to_seconds(timed[each.key].deadline) or math.inf,
        default=None,
    )
    if unit is None:
        return None
    entry = timed[unit.key]
    clock: ClockName = entry.clock or ("schedule" if unit.wait.placed_at is None else "ready")
    reason, message = unit.cause[:2] if unit.cause else (entry.reason, entry.message)
    return Blocker(
        replica=entry.index,
        clock="Ready" if clock == "ready" else "Schedule",
        on_deadline=entry.policy or policy_for(rollout, unit, Deadline(0.0, clock)),
        deadline=entry.deadline,
        expired=bool(entry.reason),
        reason=reason,
        message=message,
    )
