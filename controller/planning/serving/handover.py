"""The hand-over: the autoscaler sizes the default slot, and the update planner divides it.

The planner thinks in one row of indices, while each revision has a row of its own. So every pass
lines the slot's replicas up afresh, and only the counts of its steps are kept.
"""

from collections import Counter
from typing import NamedTuple

from controller.planning.rollout.budget import Budget
from controller.planning.rollout.steps import Goal, Unit, plan_steps
from controller.planning.serving import pacing
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState


class _Member(NamedTuple):
    revision: str
    replica: Replica


def hand_over(state: ServiceState) -> None:
    destination, completed = state.destination, state.completed
    rollback = destination == completed
    count = slot_size(state)
    for name in state.default_members:
        if name != completed:
            state.set(name, shares_default=True)
        if name not in (completed, destination):  # aborted or superseded: its stuck ones go at once
            stays = rollback or state.observed(name).has_pods
            state.set(name, replicas=state.ready(name), shares_default=stays)
    if state.available(destination):
        state.set(destination, verified=True)

    budget = state.budget(count)
    at_floor = sum(map(state.available, state.default_members)) >= budget.floor
    _step(state, budget)
    for name in state.default_members:
        pacing.follow_replicas_down(state, name, count)

    sources = [name for name in state.default_members if name != destination]
    emptied = not any(state.records[name].replicas for name in sources)
    complete = emptied and state.available(destination) >= max(count, 0 if rollback else 1)
    if state.follow("default", complete=complete, at_floor=at_floor):
        state.take_over("default")
    else:
        source = sources[0] if sources else ""
        state.roll("default", "HandOver", from_revision=source, rollback=rollback, replicas=count)


def slot_size(state: ServiceState) -> int:
    """The old bounds hold until a new replica has counted, as none ever may."""
    destination, move = state.destination, state.moves.get("default")
    if move and move.strategy == "HandOver":
        current = move.replicas
    else:
        outgoing = state.records[state.completed].replicas
        outgoing += move.yielded_replicas if move else 0
        current = max(outgoing, state.ready(destination))
        state.set(destination, routed_at=state.moment)  # a promoted canary's load will change
    leader = destination if state.records[destination].verified else state.completed
    if state.records[destination].step_percent == 0:  # its only load is copies of the other's
        leader = state.completed
    others = tuple(
        name
        for name in state.default_members
        if name != leader and state.records[name].step_percent != 0
    )
    count = state.autoscaled(leader, current=current, also=others)
    return count if state.paused else max(1, count)


def _step(state: ServiceState, budget: Budget) -> None:
    destination = state.destination
    row = _line_up(state, budget)
    short_of_room = any(each.refused for each in state.replicas(destination))
    units = [
        Unit(
            index,
            updated=name == destination,
            ready=replica.ready,
            available=state.counts(replica, new=name == destination),
            placed=replica.placed,
            fallback=not (short_of_room and _wastes_room(state, name, replica)),
        )
        for index, (name, replica) in row.items()
    ]
    # No replica is given up for a revision whose set can't be made.
    held = state.paused or state.observed(destination).obstacle is not None
    goal = Goal(
        paused=held,
        rolling_back=destination == state.completed,
        verified=state.records[destination].verified,
        replacing=() if held else _gaps_for_new(budget, units),
    )
    steps = plan_steps(range(budget.replicas), units, budget, goal)

    change: Counter[str] = Counter()
    change.subtract(row[index].revision for index in (*steps.remove, *steps.replace))
    room = room_under_ceiling(state, budget)
    new = len(steps.create) + len(steps.replace)
    for name, wanted in ((state.completed, len(steps.fallback)), (destination, new)):
        change[name] += min(wanted, room)
        if name == destination:
            state.deferred = max(0, wanted - room)
        room -= min(wanted, room)
    for name, difference in change.items():
        state.set(name, replicas=state.records[name].replicas + difference)


def _wastes_room(state: ServiceState, name: str, replica: Replica) -> bool:
    return replica.placed and (replica.broken or state.records[name].lost_replicas > 0)


def _line_up(state: ServiceState, budget: Budget) -> dict[int, _Member]:
    """New replicas that count take the first indices, and push old ones out past the last."""

    def place(member: _Member) -> tuple[int, bool, bool, bool]:
        name, replica = member
        if name == state.destination:
            group = 0 if state.counts(replica) else 2
            return group, not replica.ready, not replica.placed, False
        # The completed revision stays longest: an abort returns to it.
        shaky = (
            not state.counts(replica, new=False)
            if replica.ready
            else replica.broken or replica.refused
        )
        return 1, not replica.ready, shaky, name != state.completed

    members = [
        _Member(name, each) for name in state.default_members for each in state.replicas(name)
    ]
    members.sort(key=place)
    # Until one counts, the surge stays outside the row, or scale-out would make it ordinary.
    destination = state.records[state.destination]
    on_trial = not destination.verified and any(
        replica.ready and name != destination.name for name, replica in members
    )
    inside = len(members) - (min(budget.surge, destination.replicas) if on_trial else 0)
    outside = enumerate(members[inside:], start=max(inside, budget.replicas))
    return dict(enumerate(members[:inside])) | dict(outside)


def _gaps_for_new(budget: Budget, units: list[Unit]) -> range:
    """Gaps that the budget opened are the new revision's, even before one has counted."""
    ordinary = [unit for unit in units if unit.index < budget.replicas]
    allowed = budget.replicas - budget.floor - sum(unit.updated for unit in ordinary)
    return range(len(ordinary), len(ordinary) + allowed)


def room_under_ceiling(state: ServiceState, budget: Budget) -> int:
    """A replica that is being drained still counts, so its successor starts once it is deleted."""
    return max(0, budget.ceiling - sum(map(state.running, state.default_members)))
