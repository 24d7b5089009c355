"""The hand-over: the autoscaler sizes the default slot, and the update planner divides it.

The planner thinks in one row of indices, while each revision has a row of its own. So every pass
lines the slot's replicas up afresh, and only the counts of its steps are kept.
"""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from controller.api.rolling_update import RollingUpdate
from controller.planning.budget import Budget, budget_for
from controller.planning.serving.draft import Draft
from controller.planning.serving.observed import Replica
from controller.planning.steps import Leeway, Unit, plan_steps

_DEFAULT_SURGE = "100%"


class _Member(NamedTuple):
    revision: str
    replica: Replica


def hand_over(draft: Draft) -> None:
    destination, completed = draft.destination, draft.completed
    rollback = destination == completed
    count = _slot_size(draft)
    earlier = draft.rollouts.get("default")
    without_surge = bool(
        earlier and earlier.without_surge and (rollback or earlier.to_revision == destination)
    )
    for name in draft.default_members:
        if name != completed:
            draft.set(name, shares_default=True)
        if name not in (completed, destination):  # aborted or superseded: its stuck ones go at once
            stays = rollback or draft.observed(name).has_pods
            draft.set(name, replicas=draft.ready(name), shares_default=stays)
    if draft.counted(destination):
        draft.set(destination, proven=True)
    elif draft.waiting_for:
        draft.set(destination, replicas=0)

    _step(draft, budget_for(_settings(draft), count, 1, without_surge=without_surge))

    sources = [name for name in draft.default_members if name != destination]
    emptied = not any(draft.records[name].replicas for name in sources)
    if emptied and draft.counted(destination) >= max(count, 0 if rollback else 1):
        draft.prove("default", destination)
        return
    draft.roll(
        "default",
        "HandOver",
        destination,
        from_revision=sources[0] if sources else "",
        rollback=rollback,
        replicas=count,
        without_surge=without_surge,
        yielded_replicas=0,
        waiting_for=draft.waiting_for,
    )


def _settings(draft: Draft) -> RollingUpdate:
    settings = draft.intent.rollout
    return replace(settings, max_surge=_DEFAULT_SURGE) if settings.max_surge is None else settings


def _slot_size(draft: Draft) -> int:
    """The old bounds hold until the new revision is proven, as it may never be."""
    destination, rollout = draft.destination, draft.rollouts.get("default")
    if rollout and rollout.strategy == "HandOver":
        current = rollout.replicas
    else:
        outgoing = draft.records[draft.completed].replicas
        outgoing += rollout.yielded_replicas if rollout else 0
        current = max(outgoing, draft.ready(destination))
        draft.set(destination, routed_at=draft.moment)  # a promoted canary's load will change
    leader = destination if draft.records[destination].proven else draft.completed
    others = tuple(name for name in draft.default_members if name != leader)
    count = draft.autoscaled(leader, current=current, also=others)
    return count if draft.situation.steering.paused else max(1, count)


def _step(draft: Draft, budget: Budget) -> None:
    destination = draft.destination
    row = _line_up(draft, budget)
    short_of_room = any(each.refused for each in draft.replicas(destination))
    units = [
        Unit(
            index,
            updated=name == destination,
            ready=replica.ready,
            counted=draft.counts(replica) if name == destination else replica.ready,
            placed=replica.placed,
            stand_in=not (short_of_room and _wastes_room(draft, name, replica)),
        )
        for index, (name, replica) in row.items()
    ]
    leeway = Leeway(
        paused=draft.situation.steering.paused or bool(draft.waiting_for),
        rolling_back=destination == draft.completed,
        proven=draft.records[destination].proven,
        replacing=_gaps_for_new(draft, budget, units),
    )
    steps = plan_steps(range(budget.replicas), units, budget, leeway)

    change: Counter[str] = Counter()
    change.subtract(row[index].revision for index in (*steps.remove, *steps.replace))
    room = _room_under_ceiling(draft, budget)
    new = len(steps.create) + len(steps.replace)
    for name, wanted in ((draft.completed, len(steps.stand_in)), (destination, new)):
        change[name] += min(wanted, room)
        room -= min(wanted, room)
    for name, difference in change.items():
        draft.set(name, replicas=draft.records[name].replicas + difference)


def _wastes_room(draft: Draft, name: str, replica: Replica) -> bool:
    return replica.placed and (replica.broken or draft.records[name].lost_replicas > 0)


def _line_up(draft: Draft, budget: Budget) -> dict[int, _Member]:
    """New replicas that count take the first indices, and push old ones out past the last."""

    def place(member: _Member) -> tuple[int, bool, bool, bool]:
        name, replica = member
        if name == draft.destination:
            group = 0 if draft.counts(replica) else 2
            return group, not replica.ready, not replica.placed, False
        # The completed revision stays longest: an abort returns to it.
        return 1, not replica.ready, replica.broken or replica.refused, name != draft.completed

    members = [
        _Member(name, each) for name in draft.default_members for each in draft.replicas(name)
    ]
    members.sort(key=place)
    # An unproven surge stays outside the row, so that scale-out doesn't make it an ordinary unit.
    destination = draft.records[draft.destination]
    on_trial = not destination.proven and any(
        replica.ready and name != destination.name for name, replica in members
    )
    inside = len(members) - (min(budget.surge, destination.replicas) if on_trial else 0)
    outside = enumerate(members[inside:], start=max(inside, budget.replicas))
    return dict(enumerate(members[:inside])) | dict(outside)


def _gaps_for_new(draft: Draft, budget: Budget, units: list[Unit]) -> range:
    """Gaps that the budget opened are the new revision's, even while it is unproven."""
    ordinary = [unit for unit in units if unit.index < budget.replicas]
    allowed = budget.replicas - budget.floor - sum(unit.updated for unit in ordinary)
    return range(len(ordinary), len(ordinary) + (0 if draft.situation.steering.paused else allowed))


def _room_under_ceiling(draft: Draft, budget: Budget) -> int:
    """A replica that is being drained still counts, so its successor starts once it is deleted."""
    running = 0
    for name in draft.default_members:
        observed = draft.observed(name)
        running += max(draft.records[name].replicas, len(observed.replicas)) + observed.draining
    return max(0, budget.ceiling - running)
