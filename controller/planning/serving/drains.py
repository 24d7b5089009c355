"""Moves a KFService's replicas off draining nodes.

A replica has no fixed index, so the surge replica simply stays: once it counts, it is worth more
than the one that must move, which then goes as in any scale-in. A moving rollout goes first.
"""

import dataclasses
from collections.abc import Mapping, Sequence

from controller.api.disruptions import Drain
from controller.api.kfservice.status import Slot
from controller.planning.placement.claims import UNJUDGED, Claim, Holding, Verdict
from controller.planning.rollout import drains
from controller.planning.rollout.budget import Budget
from controller.planning.serving.awaited import awaited_replica
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState, slot_budget

_ADMITTED = Verdict(admitted=True)


def plan_drains(state: ServiceState) -> None:
    stored = {each.name: each for each in state.inputs.previous.drains}
    for name in state.active:
        observed = state.observed(name)
        leaving = (each for each in observed.replicas if each.must_move)
        nodes = [node for each in leaving for node in each.draining_nodes]
        nodes += [node for own in observed.moved.values() for node in own]
        if nodes:
            slot = _slot_of(state, name)
            state.drains[name] = drains.follow_nodes(stored.get(name), name, slot, nodes, state.now)
            if not _is_rolling(state, slot):
                state.moving[name] = _step(state, name, slot)


def claimant(name: str) -> str:
    return f"drain/{name}"


def next_surge(state: ServiceState, name: str) -> Replica | None:
    """The surge replica that needs room. They are placed one at a time, and load side by side."""
    return next((each for each in _surge(state, name) if not each.placed), None)


def holding_of(state: ServiceState, name: str) -> Holding:
    """What it will give back is the room of the replicas that have a successor on its way."""
    drain = state.drains[name]
    covered = sum(each.placed for each in _surge(state, name))
    leaving = [each for each in state.replicas_of_set(name) if each.must_move][:covered]
    pods = tuple(pod for each in leaving for pod in each.pods if pod.node)
    stored = next((each for each in state.inputs.previous.drains if each.name == name), None)
    stopped = stored is not None and stored.blocked
    return Holding(claimant(name), drain.since.timestamp(), pods, stopped)


def supervise_drains(
    state: ServiceState, claims: Sequence[Claim], verdicts: Mapping[str, Verdict]
) -> None:
    """A surge replica is made only once it has room, or its pod could take another's."""
    claimed = {each.name for each in claims}
    for name, drain in state.drains.items():
        verdict = verdicts.get(claimant(name), UNJUDGED) if claimant(name) in claimed else _ADMITTED
        state.drains[name] = _supervise(state, drain, verdict)
        surge = next_surge(state, name)
        if surge and not verdict.admitted and surge not in state.observed(name).replicas:
            state.moving[name] = tuple(each for each in state.moving[name] if each is not surge)
        state.wake(drain.since.timestamp() + state.timeouts(name).schedule)
    state.wake(
        min((at for at in drains.deadlines(state.drains.values()) if at > state.now), default=None)
    )


def _slot_of(state: ServiceState, name: str) -> Slot:
    return "canary" if name == state.canary else "default"


def _is_rolling(state: ServiceState, slot: Slot) -> bool:
    move = state.moves.get(slot)
    replaces = move is not None and move.strategy in ("BlueGreen", "HandOver")
    return replaces and not (state.rollouts[slot].frozen or state.rollouts[slot].stepping)


def _surge(state: ServiceState, name: str) -> list[Replica]:
    own = state.moving.get(name, ())
    ordinary = state.records[name].replicas
    by_worth = sorted(own, key=lambda each: (not each.ready, not each.placed, each.index))
    return by_worth[ordinary:]


def _budget(state: ServiceState, name: str, slot: Slot) -> tuple[Budget, list[str]]:
    """The slot's, and the revisions that share it."""
    members = state.default_members if slot == "default" else [name]
    move = state.moves.get(slot)
    count = state.records[state.completed or name if slot == "default" else name].replicas
    if move and move.strategy == "HandOver":
        count = move.replicas
    without_surge = state.drains[name].without_surge
    return slot_budget(state.intent, max(1, count), without_surge=without_surge), members


def _step(state: ServiceState, name: str, slot: Slot) -> tuple[Replica, ...]:
    observed, (budget, members) = state.observed(name), _budget(state, name, slot)
    others = [each for each in members if each != name]
    chosen = [each for each in state.replicas(name) if each in observed.replicas]
    leaving = sorted((each for each in chosen if each.must_move), key=lambda each: each.in_flight)
    spare = [each for each in observed.replicas if each not in chosen and not each.must_move]
    spare.sort(key=lambda each: (not each.ready, not each.placed, each.index))

    # A revision that gets no traffic yet holds up no floor but its own.
    serving = [each for each in others if state.records[each].traffic]
    available = sum(state.counts(r, new=False) for x in serving for r in state.replicas_of_set(x))
    available += sum(state.counts(each, new=False) for each in chosen)
    # At a step each revision needs all that it has for its own share.
    taken = [] if state.rollouts[slot].stepping else leaving[: max(0, available - budget.floor)]
    staying = [each for each in chosen if each not in taken]
    gaps = state.records[name].replicas - len(staying)
    successors = spare[: gaps + min(budget.surge, len(leaving) - len(taken))]

    # A replica that is finishing its requests still counts toward the ceiling.
    running = sum(
        max(len(state.observed(each).replicas), len(state.replicas_of_set(each)))
        + state.observed(each).draining
        for each in others
    )
    room = budget.ceiling - running - len(observed.replicas) - observed.draining
    wanted = max(0, gaps - len(successors))
    one_more = len(successors) + wanted < gaps + len(leaving) - len(taken)
    wanted += one_more and all(each.placed for each in successors[gaps:])
    return (*staying, *successors, *observed.new_replicas(max(0, min(wanted, room))))


def _supervise(state: ServiceState, drain: Drain, verdict: Verdict) -> Drain:
    name, slot = drain.name, _slot_of(state, drain.name)
    patience, surge = state.timeouts(name).schedule, next_surge(state, name)
    if name not in state.moving:
        return drains.behind_rollout(drain, state.rollouts[slot], patience, state.now)
    pending = [each for each in state.moving[name] if not state.counts(each)]
    stuck = any(each.must_move for each in state.moving[name]) and not state.observed(name).moved
    if stuck and not pending and slot in state.moves:
        return drains.behind_rollout(drain, state.rollouts[slot], patience, state.now)
    awaited = [
        awaited_replica(
            state,
            slot,
            name,
            dataclasses.replace(each, cause=verdict.cause or each.cause) if each is surge else each,
            verdict if each is surge else _ADMITTED,
            may_drop_surge=not drain.without_surge and each in _surge(state, name),
        )
        for each in sorted(pending, key=lambda each: each is not surge)
    ]
    return drains.supervise_drain(drain, awaited, state.now)
