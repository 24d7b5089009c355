"""Runs the step planner over a set: whose turn it is, and how components keep in step."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from controller.api.grove.podcliqueset import ComponentUpdate, SetSpec, Update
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
    active: ReplicaPlan | None = None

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
        _open_update(turns, revisions, stored, now)
    states = {each.name: each for each in turns.update.components} if turns.update else {}
    starts_after = parents(spec.template)
    for plan in replicas:
        for component in plan.components:
            component.has_turn = (
                turns.replacing_pods and plan is turns.active and component.view.name in states
            )
        for component in plan.components:
            goal = _goal(component, plan, rollout, states.get(component.view.name), queued)
            if _waits_on_itself(component.view, starts_after):
                goal = goal._replace(linked_below=component.view.base_replicas)
            goal = goal._replace(
                partition=component.partition, highest_first=revisions.spec.identity is not None
            )
            component.steps = plan_steps(
                component.view.wanted, component.units, component.budget, goal
            )
            if spec.on_delete:
                _finish_deleted_replicas(component)
    if turns.update and turns.active:
        turns.update = _note_replacements(turns.update, turns.active)
    return turns


def _open_update(turns: Turns, revisions: Revisions, stored: Update | None, now: float) -> None:
    """Finds the set replica whose turn it is, and what is known of each component so far."""
    rollout, names = revisions.rollout, concerned(turns.replicas, stored)
    active = _whose_turn(turns.replicas, names, stored, rollout)
    if active is None:
        return
    components = list(wanted_components(turns.replicas))
    same_move = stored is not None and stored.started_at == rollout.started_at
    same_turn = same_move and stored is not None and active.view.index == stored.replica
    before = {each.name: each for each in stored.components} if stored and same_move else {}
    # A replica that takes its turn joins the queue at the back, like any other update.
    queued = same_turn or any(each.surging for each in components)
    known = [each.joined_at for each in before.values() if each.joined_at and queued]
    first = revisions.stable is None and rollout.abort is None
    states = []
    for plan in sorted(active.components, key=lambda each: each.view.name):
        if (name := plan.view.name) in names:
            state = before.get(name, ComponentUpdate(name))
            verified = state.verified or first or not plan.changed
            verified |= any(each.new_available for each in components if each.view.name == name)
            states.append(
                ComponentUpdate(
                    name,
                    known[0] if known else to_datetime(now),
                    verified,
                    replacing=state.replacing if same_turn and not verified else (),
                    had_room=plan.had_room,
                )
            )
    turns.active = active
    turns.update = Update(
        revision=revisions.heading.hash,
        started_at=rollout.started_at or to_datetime(now),
        creation=rollout.phase is Phase.CREATING,
        replica=active.view.index,
        components=tuple(states),
    )


def _whose_turn(
    replicas: list[ReplicaPlan], names: set[str], stored: Update | None, rollout: Rollout
) -> ReplicaPlan | None:
    def parts(replica: ReplicaPlan) -> list[ComponentPlan]:
        return [each for each in replica.components if each.view.name in names]

    replicas = [each for each in replicas if each.view.wanted and parts(each)]
    unfinished = [each for each in replicas if not all(part.finished for part in parts(each))]
    if not unfinished and Hold.SCALED_TO_ZERO not in rollout.holds:
        # No step is left, but the update is paused or one of its components has found no room.
        lacking = untried(replicas)
        unfinished = [
            each
            for each in replicas
            if any(p.roomless and p.view.name in lacking for p in parts(each))
        ] or replicas
    current = next(
        (each for each in unfinished if stored and each.view.index == stored.replica), None
    )
    if current and any(each.in_mid_step for each in parts(current)):
        return current
    # If an updated replica drops below minAvailable, go back and time it before updating the next.
    for replica in unfinished if stored else ():
        if any(each.degraded and each.changed for each in parts(replica)):
            return replica
    # A replica whose turn was interrupted still has its surge. Finish it first, because the
    # others may need that room.
    surging = [each for each in unfinished if any(part.surging for part in parts(each))]
    units = [unit for each in parts(current) for unit in each.units] if current else []
    may_need_room = any(unit.ready and not unit.updated for unit in units)
    if current and (not surging or not may_need_room or any(unit.surge for unit in units)):
        return current
    return min(surging or unfinished, key=_urgency, default=None)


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
        first_surge_index=component.view.base_replicas,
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
        and each.view.name not in queued
    ]
    return _in_step_with(peers, component, goal)


def _in_step_with(peers: list[ComponentPlan], component: ComponentPlan, goal: Goal) -> Goal:
    """Limits version skew. The least updated component is never held, so one can always move."""
    if not peers:
        return goal
    slowest = min(peer.progress for peer in peers)
    unverified = [peer for peer in peers if not peer.new_available and peer.view.wanted]
    return goal._replace(
        max_updated=int(slowest * len(component.view.wanted)) + 1,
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


def _note_replacements(update: Update, active: ReplicaPlan) -> Update:
    """Records the indices that are being replaced, before their old units are deleted.

    Otherwise the next pass would take the gaps for lost units, and fill them on the old revision.
    """
    plans = {each.view.name: each for each in active.components}
    states = []
    for state in update.components:
        plan = plans[state.name]
        on_target = {*plan.steps.create, *plan.steps.replace}
        on_target |= {unit.index for unit in plan.units if unit.updated and not unit.available}
        indices = [index for index in on_target if index in plan.view.wanted]
        states.append(state if state.verified else replace(state, replacing=tuple(sorted(indices))))
    return replace(update, components=tuple(states))
