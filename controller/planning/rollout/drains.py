"""Moves off draining nodes, with an update's arithmetic and clocks. Nothing is ever aborted."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from controller.api.disruptions import Drain
from controller.api.rollout import Phase, Rollout
from controller.api.times import to_datetime, to_seconds
from controller.planning.diagnosis import Queued
from controller.planning.rollout.budget import Budget
from controller.planning.rollout.deadlines import Awaited, time_unit
from controller.planning.rollout.steps import Because, Goal, Steps, Unit, plan_steps

MAX_TIMED = 4  # these three bound the status
MAX_DRAINS = 64
_MAX_NODES = 8
_NO_WAY_BACK = Rollout(Phase.STABLE)


def follow_nodes(
    before: Drain | None, name: str, component: str, nodes: Iterable[str], now: float
) -> Drain:
    """A further node's drain starts afresh, also if units have yet to return from the last."""
    names = tuple(sorted(set(nodes))[:_MAX_NODES])
    drain = before or Drain(name, component, to_datetime(now))
    if names and not drain.nodes:
        drain = replace(drain, since=to_datetime(now), without_surge=False, timed=())
    return replace(drain, nodes=names, waits_for="", blocked=False)


def plan_drain(wanted: Sequence[int], units: Iterable[Unit], budget: Budget, goal: Goal) -> Steps:
    """As for an update in which just the units on draining nodes are outdated."""
    levelled = (
        dataclasses.replace(
            unit, updated=unit.replace_because is not Because.NODE_DRAINING, discredited=False
        )
        for unit in units
    )
    return plan_steps(wanted, levelled, budget, goal)


def supervise_drain(drain: Drain, awaited: Sequence[Awaited], now: float) -> Drain:
    """At a deadline the surge is dropped if the settings allow that. Otherwise it waits."""
    stored = {each.key: each for each in drain.timed}
    timed, waits_for = [], ""
    for unit in awaited[:MAX_TIMED]:
        before = stored.get(unit.key)
        if unit.wait.queued is Queued.UNJUDGED:  # the queue answers in a moment
            timed += [before] if before else []
        else:
            timed.append(time_unit(_NO_WAY_BACK, unit, before, now))
        waits_for = waits_for or unit.name + (f": {unit.cause.message}" if unit.cause else "")
    overdue = next((each for each in timed if each.reason), None)
    if overdue and overdue.policy == "ContinueWithoutSurge":
        return replace(drain, without_surge=True, timed=())
    waits_for = overdue.message if overdue else waits_for
    blocked = bool(overdue and drain.nodes)
    return replace(drain, timed=tuple(timed), waits_for=waits_for, blocked=blocked)


def behind_rollout(drain: Drain, rollout: Rollout, patience: float, now: float) -> Drain:
    """The rollout has the surge. One that is moving ends by its own deadlines."""
    stopped = bool(rollout.frozen or rollout.overdue or rollout.stepping)
    state = "is paused" if rollout.frozen else "is stalled" if rollout.overdue else "goes first"
    blocked = stopped and bool(drain.nodes) and now >= drain.since.timestamp() + patience
    return replace(drain, timed=(), waits_for=f"the update {state}", blocked=blocked)


def is_stopped(drain: Drain) -> bool:
    """No clock will end it, so whoever needs its surge's room can't count on that."""
    return any(
        unit.reason or (not drain.nodes and unit.clocks.ready is None) for unit in drain.timed
    )


def deadlines(drains: Collection[Drain]) -> list[float]:
    return [to_seconds(unit.deadline) for each in drains for unit in each.timed if unit.deadline]
