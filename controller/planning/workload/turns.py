"""Runs the step planner over a set: whose turn it is, and how components keep in step."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api.grove.podcliqueset import ComponentUpdate, SetSpec, Turn, Update
from controller.api.grove.validation import parents
from controller.api.rollout import Hold, Phase, Rollout
from controller.api.times import to_datetime
from controller.planning.rollout.steps import Because, Goal, plan_steps
from controller.planning.workload.components import (
    ComponentPlan,
    ReplicaPlan,
    concerned,
    untried,
    wanted_components,
)
from controller.planning.workload.observed import ComponentView
from controller.planning.workload.revisions import Revisions


@dataclass(slots=True)
class Turns:
    replicas: list[ReplicaPlan]
    update: Update | None = None  # None if no unit is to be made or replaced for the rollout
    active: list[ReplicaPlan] = field(default_factory=list)  # those that have a turn

    @property
    def components(self) -> list[ComponentPlan]:
        return [each for replica in self.replicas for each in replica.components]

    @property
    def active_components(self) -> list[ComponentPlan]:
        return [each for replica in self.active for each in replica.components]

    @property
    def replacing_pods(self) -> bool:
        return self.update is not None and not self.update.creation


def take_turns(
    replicas: list[ReplicaPlan],
    revisions: Revisions,
    stored: Update | None,
    spec: SetSpec,
    *,
    queued: Collection[str],
    now: float,
) -> Turns:
    """Gives every component its steps."""
    turns, rollout = Turns(replicas), revisions.rollout
    if rollout.moving and not spec.on_delete:
        _open_update(turns, revisions, stored, spec.update_strategy.max_concurrent_replicas, now)
    by_replica = turns.update.turns if turns.update else {}
    shared = next(iter(by_replica.values()), {})
    starts_after = parents(spec.template)
    for plan in replicas:
        states = by_replica.get(plan.view.index, shared)
        for component in plan.components:
            component.has_turn = (
                turns.replacing_pods and plan.has_turn and component.view.name in states
            )
        for component in plan.components:
            goal = _goal(component, plan, rollout, states.get(component.view.name), queued)
            goal = goal._replace(
                base=component.view.base,
                linked=_waits_on_itself(component.view, starts_after),
                partition=component.partition,
                highest_first=revisions.spec.identity is not None,
                keep_surge=component.view.settings.keep_surge,
                first_free=component.view.size if component.view.hidden else 0,
            )
            component.steps = plan_steps(
                component.view.wanted, component.units, component.budget, goal
            )
            if spec.on_delete:
                _finish_deleted_replicas(component)
    if turns.update:
        first, *others = (_noted(each, by_replica[each.view.index]) for each in turns.active)
        turns.update = replace(turns.update, components=first.components, others=tuple(others))
    return turns


def _open_update(
    turns: Turns, revisions: Revisions, stored: Update | None, at_once: int, now: float
) -> None:
    """Finds the set replicas whose turn it is, and what is known of each component so far."""
    rollout, names = revisions.rollout, concerned(turns.replicas, stored)
    creation = rollout.phase is Phase.CREATING
    # After the limit is lowered to 1, the replicas that have begun still finish side by side.
    concurrent = not creation and (at_once > 1 or bool(stored and stored.others))
    unfinished = _unfinished(turns.replicas, names, rollout)
    if concurrent:
        turns.active = _concurrent_turns(unfinished, names, stored, at_once)
    elif unfinished:
        turns.active = [_whose_turn(unfinished, names, stored)]
    if not turns.active:
        return
    components = list(wanted_components(turns.replicas))
    earlier = stored.turns if stored and stored.started_at == rollout.started_at else {}
    before = next(iter(earlier.values()), {})
    # A replica that takes its turn joins the queue at the back, like any other update.
    queued = any(each.view.index in earlier for each in turns.active)
    queued = queued or any(each.surging for each in components)
    known = [each.joined_at for each in before.values() if each.joined_at and queued]
    joined_at = known[0] if known else to_datetime(now)
    first = revisions.stable is None and rollout.abort is None
    verified = {name for name, each in before.items() if each.verified}
    for each in components:
        if each.view.name not in verified and (first or not each.changed or each.new_available):
            verified.add(each.view.name)

    def turn_of(replica: ReplicaPlan) -> Turn:
        own, states = earlier.get(replica.view.index, {}), []
        for plan in sorted(_parts(replica, names), key=lambda each: each.view.name):
            name = plan.view.name
            replacing = own[name].replacing if name in own and name not in verified else ()
            state = ComponentUpdate(name, joined_at, name in verified, replacing=replacing)
            states.append(replace(state, had_room=plan.had_room))
        return Turn(replica.view.index, tuple(states))

    for replica in turns.active:
        replica.has_turn = True
        for component in replica.components:
            component.concurrent = concurrent
    turn, *others = map(turn_of, turns.active)
    turns.update = Update(
        revision=revisions.heading.hash,
        started_at=rollout.started_at or to_datetime(now),
        creation=creation,
        replica=turn.replica,
        components=turn.components,
        others=tuple(others),
    )


def _parts(replica: ReplicaPlan, names: Collection[str]) -> list[ComponentPlan]:
    return [each for each in replica.components if each.view.name in names]


def _unfinished(
    replicas: list[ReplicaPlan], names: set[str], rollout: Rollout
) -> list[ReplicaPlan]:
    replicas = [each for each in replicas if each.view.wanted and _parts(each, names)]
    unfinished = [x for x in replicas if not all(part.finished for part in _parts(x, names))]
    if unfinished or Hold.SCALED_TO_ZERO in rollout.holds:
        return unfinished
    # No step is left, but the update is paused or one of its components has found no room.
    lacking = names & untried(replicas)
    return [x for x in replicas if any(part.roomless for part in _parts(x, lacking))] or replicas


def _whose_turn(
    unfinished: list[ReplicaPlan], names: set[str], stored: Update | None
) -> ReplicaPlan:
    current = next(
        (each for each in unfinished if stored and each.view.index == stored.replica), None
    )
    parts = _parts(current, names) if current else []
    if current and any(each.in_mid_step for each in parts):
        return current
    # If an updated replica drops below minAvailable, go back and time it before updating the next.
    for replica in unfinished if stored else ():
        if _has_degraded(replica, names):
            return replica
    # A replica whose turn was interrupted still has its surge. Finish it first, because the
    # others may need that room.
    surging = [each for each in unfinished if _is_surging(each, names)]
    units = [unit for each in parts for unit in each.units]
    may_need_room = any(unit.ready and not unit.updated for unit in units)
    if current and (not surging or not may_need_room or any(unit.surge for unit in units)):
        return current
    return min(surging or unfinished, key=_urgency)


def _concurrent_turns(
    unfinished: list[ReplicaPlan], names: set[str], stored: Update | None, at_once: int
) -> list[ReplicaPlan]:
    """No replica is interrupted while it has a surge, since the others may wait for that room."""
    current = stored.turns if stored else {}
    chosen: list[ReplicaPlan] = []
    waiting: list[ReplicaPlan] = []
    for replica in unfinished:
        begun = replica.view.index in current and any(
            each.in_mid_step or each.surging for each in _parts(replica, names)
        )
        (chosen if begun else waiting).append(replica)
    # While an updated replica is below minAvailable, it is timed and no further one begins.
    if not (stored and any(_has_degraded(each, names) for each in chosen)):
        if stored and (degraded := [each for each in waiting if _has_degraded(each, names)]):
            chosen.append(degraded[0])
        elif len(chosen) < at_once:
            waiting.sort(
                key=lambda x: (not _is_surging(x, names), x.view.index not in current, _urgency(x))
            )
            chosen += waiting[: at_once - len(chosen)]
    return sorted(chosen, key=lambda each: each.view.index)


def _has_degraded(replica: ReplicaPlan, names: set[str]) -> bool:
    return any(each.degraded and each.changed for each in _parts(replica, names))


def _is_surging(replica: ReplicaPlan, names: set[str]) -> bool:
    return any(each.surging for each in _parts(replica, names))


def _urgency(replica: ReplicaPlan) -> tuple[bool, bool, bool, int]:
    """Replicas that serve nothing are the cheapest to try a revision on. Next, drains wait."""
    scheduled = any(pod.node for pod in replica.view.pods())
    units = (unit for each in replica.components for unit in each.units)
    draining = any(unit.replace_because is Because.NODE_DRAINING for unit in units)
    return scheduled, replica.view.available, not draining, replica.view.index


def _waits_on_itself(view: ComponentView, starts_after: Mapping[str, Sequence[str]]) -> bool:
    """In the base gang, a member starts after its parents in every replica of the group."""
    members = view.clique_names
    return any(name in starts_after for name in members) and any(
        name in before for name in members for before in starts_after.values()
    )


def _goal(
    component: ComponentPlan,
    replica: ReplicaPlan,
    rollout: Rollout,
    state: ComponentUpdate | None,
    queued: Collection[str],
) -> Goal:
    if state is None:
        return Goal(has_turn=False)
    interrupted = component.surging and not component.has_turn  # it keeps its surge meanwhile
    goal = Goal(
        has_turn=component.has_turn or interrupted,
        paused=rollout.frozen or interrupted,
        rolling_back=rollout.abort is not None,
        verified=state.verified,
        replacing=state.replacing if component.has_turn else (),
        roomless=component.roomless,
    )
    if not component.has_turn or rollout.abort:
        return goal
    peers = [
        each
        for each in replica.components
        if each.has_turn
        and each is not component
        and not each.finished
        and each.claimant not in queued
    ]
    return _in_step_with(peers, component, goal)


def _in_step_with(peers: list[ComponentPlan], component: ComponentPlan, goal: Goal) -> Goal:
    """Limits version skew. The least updated component is never held, so one can always move."""
    if not peers:
        return goal
    slowest = min(peer.progress for peer in peers)
    unverified = [peer for peer in peers if not peer.new_available and peer.view.wanted]
    return goal._replace(
        max_updated=int(slowest * component.view.size) + 1 - component.hidden_updated,
        keep_last_old=any(not _must_go_dark(peer) for peer in unverified),
    )


def _must_go_dark(component: ComponentPlan) -> bool:
    """Its floor is 0, so it may have no ready unit at all while it updates."""
    return component.budget.floor == 0


def _finish_deleted_replicas(component: ComponentPlan) -> None:
    """Under OnDelete a deleted pod returns on the target, and so must the rest of its replica."""
    for unit in component.units:
        members = component.view.units[unit.index].members
        lost = any(len(member.pods) < member.minimum for member in members)
        if lost and not unit.updated and unit.index in component.view.wanted:
            component.steps.remake = [each for each in component.steps.remake if each != unit.index]
            component.steps.replace.append(unit.index)


def _noted(active: ReplicaPlan, before: Mapping[str, ComponentUpdate]) -> Turn:
    """Records the indices that are being replaced, before their old units are deleted.

    Otherwise the next pass would take the gaps for lost units, and fill them on the old revision.
    """
    plans = {each.view.name: each for each in active.components}
    states = []
    for state in before.values():
        plan = plans[state.name]
        on_target = {*plan.steps.create, *plan.steps.replace}
        on_target |= {unit.index for unit in plan.units if unit.updated and not unit.available}
        indices = [index for index in on_target if index in plan.view.wanted]
        states.append(state if state.verified else replace(state, replacing=tuple(sorted(indices))))
    return Turn(active.view.index, tuple(states))
