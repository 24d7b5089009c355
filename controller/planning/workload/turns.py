"""Runs the update planner over a set: whose turn it is, and how components keep in step."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from msgspec.structs import replace

from controller.api import labels
from controller.api.grove.podcliqueset import ComponentUpdate, SetSpec, Update
from controller.api.grove.validation import parents
from controller.api.times import parse_duration, to_datetime
from controller.planning.rollout.budget import Budget, budget_for
from controller.planning.rollout.steps import Goal, Steps, Unit, is_done, plan_steps
from controller.planning.workload.course import Course
from controller.planning.workload.observed import ComponentView, ReplicaView, SetView, UnitView


@dataclass(slots=True)
class ComponentPlan:
    view: ComponentView
    target_hash: str
    units: list[Unit]
    budget: Budget
    has_turn: bool = False
    steps: Steps = field(default_factory=Steps)

    @property
    def outdated(self) -> bool:
        return not all(unit.updated for unit in self.units)

    @property
    def done(self) -> bool:
        return is_done(self.view.wanted, self.units)

    @property
    def surging(self) -> bool:
        return any(unit.surge for unit in self.units)

    @property
    def degraded(self) -> bool:
        """Wholly updated, and below `minAvailable` with pods that fail."""
        view = self.view
        pods = (pod for unit in view.units.values() for pod in unit.pods)
        short = not self.outdated and view.ready_units < view.minimum
        return short and any(pod.node and not pod.healthy for pod in pods)

    @property
    def has_new_ready(self) -> bool:
        return any(unit.updated and unit.available for unit in self.units)

    @property
    def progress_limit(self) -> float | None:
        """Its `progressDeadline` while that applies, and a second for the cut timestamp."""
        limit = self.view.settings.progress_deadline
        return parse_duration(limit) + 1 if limit and self.has_turn and not self.done else None

    @property
    def progress(self) -> Fraction:
        wanted = self.view.wanted
        begun = sum(unit.updated and unit.index in wanted for unit in self.units)
        return Fraction(begun, len(wanted)) if wanted else Fraction(1)


@dataclass(slots=True)
class ReplicaPlan:
    view: ReplicaView
    components: list[ComponentPlan]


@dataclass(slots=True)
class Turns:
    replicas: list[ReplicaPlan]
    update: Update | None  # None once it is complete; its `timed` is the supervisor's to renew
    active: ReplicaPlan | None
    wake_at: list[float]

    @property
    def replacing_pods(self) -> bool:
        return self.update is not None and not self.update.creation


def plan_turns(
    view: SetView, course: Course, spec: SetSpec, *, queued: Collection[str], now: float
) -> Turns:
    """`queued` names the components that wait for room which another of this set holds."""
    states = {each.name: each for each in course.update.components} if course.update else {}
    rollout = Turns([], None, None, [])
    for replica in view.replicas:
        components = [
            _assess(each, course, states.get(each.name), now, rollout.wake_at)
            for each in replica.components
        ]
        rollout.replicas.append(ReplicaPlan(replica, components))
    if not spec.on_delete:
        _open_update(rollout, course, now)
    states = {each.name: each for each in rollout.update.components} if rollout.update else {}
    starts_after = parents(spec.template)
    for plan in rollout.replicas:
        for component in plan.components:
            component.has_turn = (
                rollout.replacing_pods and plan is rollout.active and component.view.name in states
            )
        for component in plan.components:
            goal = _goal(component, plan, course, states.get(component.view.name), queued)
            if _waits_on_itself(component.view, starts_after):
                goal = goal._replace(linked_below=component.view.base_replicas)
            component.steps = plan_steps(
                component.view.wanted, component.units, component.budget, goal
            )
            if spec.on_delete:
                _finish_deleted_replicas(component)
    if rollout.update and rollout.active:
        rollout.update = _note_replacements(rollout.update, rollout.active)
    return rollout


def _assess(
    view: ComponentView,
    course: Course,
    state: ComponentUpdate | None,
    now: float,
    wake_at: list[float],
) -> ComponentPlan:
    target = course.target.unit_hash(view.clique_names)
    # Timestamps on pods are cut to the second, so one more makes sure of the full time.
    soak = view.settings.min_ready_seconds and view.settings.min_ready_seconds + 1
    units = []
    for unit in view.units.values():
        if unit.vacant:
            continue
        updated = not unit.pods or unit.label(labels.UNIT_HASH) == target
        available = unit.ready
        if soak and updated and unit.ready_since is not None and now < unit.ready_since + soak:
            available = False
            wake_at.append(unit.ready_since + soak)
        surge, fallback = _is_surge(unit), not updated and unit.is_fallback_for(target)
        units.append(Unit(unit.index, updated, unit.ready, available, unit.placed, surge, fallback))
    without_surge = state is not None and state.without_surge
    budget = budget_for(
        view.settings, len(view.wanted), view.min_available, without_surge=without_surge
    )
    return ComponentPlan(view, target, units, budget)


def _is_surge(unit: UnitView) -> bool:
    return unit.label(labels.SURGE) == "true"


def _open_update(rollout: Turns, course: Course, now: float) -> None:
    """Finds the components that the update concerns, and the set replica whose turn it is."""
    stored = course.update
    components = [each for replica in rollout.replicas for each in replica.components]
    outdated = {each.view.name for each in components if each.outdated}
    concerned = outdated | {each.name for each in (stored.components if stored else ())}
    concerned |= {each.view.name for each in components if _changed(each, course)}
    unfinished = [
        replica
        for replica in rollout.replicas
        if not all(each.done for each in replica.components if each.view.name in concerned)
    ]
    if not unfinished:
        return
    active = rollout.active = _whose_turn(unfinished, concerned, course)
    current = stored is not None and active.view.index == stored.replica
    before = {each.name: each for each in stored.components} if stored else {}
    # A replica that takes its turn joins the queue at the back, like any other update.
    queued = current or any(each.surging for each in components)
    known = [each.joined_at for each in before.values() if each.joined_at and queued]
    joined_at = known[0] if known else to_datetime(now)
    states = []
    for name in sorted(concerned):
        state = before.get(name, ComponentUpdate(name))
        verified = state.verified or any(
            each.has_new_ready or course.is_first or not _changed(each, course)
            for each in components
            if each.view.name == name
        )
        replacing = state.replacing if current and not verified else ()
        states.append(replace(state, joined_at=joined_at, verified=verified, replacing=replacing))
    creation = not outdated and (stored.creation if stored else course.completed is None)
    rollout.update = Update(
        revision=course.target.hash,
        started_at=stored.started_at if stored else to_datetime(now),
        creation=creation,
        replica=active.view.index,
        components=tuple(states),
        timed=stored.timed if stored and current else (),
    )


def _changed(component: ComponentPlan, course: Course) -> bool:
    if course.completed is None:
        return True
    return course.completed.unit_hash(component.view.clique_names) != component.target_hash


def _whose_turn(unfinished: list[ReplicaPlan], concerned: set[str], course: Course) -> ReplicaPlan:
    """Between two steps, the turn goes back to a replica that has fallen on the new revision."""

    def parts(replica: ReplicaPlan) -> list[ComponentPlan]:
        return [each for each in replica.components if each.view.name in concerned]

    stored = course.update
    current = next(
        (each for each in unfinished if stored and each.view.index == stored.replica), None
    )
    units = [unit for each in parts(current) for unit in each.units] if current else []
    if current and any(unit.updated and not unit.available for unit in units):
        return current
    for replica in unfinished if stored else ():
        if any(each.degraded and _changed(each, course) for each in parts(replica)):
            return replica
    # One that was interrupted holds the room for a surge, which the others would wait for.
    surging = [each for each in unfinished if any(part.surging for part in parts(each))]
    may_need_room = any(unit.ready and not unit.updated for unit in units)
    if current and (not surging or not may_need_room or any(unit.surge for unit in units)):
        return current
    return min(surging or unfinished, key=_urgency)


def _urgency(replica: ReplicaPlan) -> tuple[bool, bool, int]:
    """Replicas that serve nothing are the cheapest to try a revision on."""
    scheduled = any(pod.node for pod in replica.view.pods())
    return scheduled, replica.view.available, replica.view.index


def _waits_on_itself(view: ComponentView, starts_after: Mapping[str, Sequence[str]]) -> bool:
    """In the base gang, a member starts after its parents in every replica of the group."""
    members = view.clique_names
    return any(name in starts_after for name in members) and any(
        name in before for name in members for before in starts_after.values()
    )


def _goal(
    component: ComponentPlan,
    replica: ReplicaPlan,
    course: Course,
    state: ComponentUpdate | None,
    queued: Collection[str],
) -> Goal:
    if state is None:
        return Goal(has_turn=False)
    interrupted = component.surging and not component.has_turn  # it keeps its surge meanwhile
    goal = Goal(
        has_turn=component.has_turn or interrupted,
        paused=course.paused or interrupted,
        rolling_back=course.abort is not None,
        verified=state.verified,
        replacing=state.replacing if component.has_turn else (),
        first_surge_index=component.view.base_replicas,
    )
    if not component.has_turn or course.abort:
        return goal
    peers = [
        each
        for each in replica.components
        if each.has_turn
        and each is not component
        and not each.done
        and each.view.name not in queued
    ]
    return _in_step_with(peers, component, goal)


def _in_step_with(peers: list[ComponentPlan], component: ComponentPlan, goal: Goal) -> Goal:
    """Limits version skew. The least updated component is never held, so one can always move."""
    if not peers:
        return goal
    slowest = min(peer.progress for peer in peers)
    unverified = [peer for peer in peers if not peer.has_new_ready and peer.view.wanted]
    return goal._replace(
        max_updated=int(slowest * len(component.view.wanted)) + 1,
        keep_last_old=any(not _must_go_dark(peer) for peer in unverified),
    )


def _must_go_dark(component: ComponentPlan) -> bool:
    """Its budget allows no new unit beside its last old one."""
    return component.budget.floor == 0


def _finish_deleted_replicas(component: ComponentPlan) -> None:
    """Under OnDelete a deleted pod returns on the target, and so must the rest of its replica."""
    for unit in component.units:
        members = component.view.units[unit.index].members
        lost = any(len(member.pods) < member.minimum for member in members)
        if lost and not unit.updated and unit.index in component.view.wanted:
            component.steps.replace.append(unit.index)


def _note_replacements(update: Update, active: ReplicaPlan) -> Update:
    """Stored before the old units go, so their gaps are not mistaken for lost units."""
    plans = {each.view.name: each for each in active.components}
    states = []
    for state in update.components:
        plan = plans[state.name]
        indices = [index for index in plan.steps.awaited if index in plan.view.wanted]
        states.append(state if state.verified else replace(state, replacing=tuple(sorted(indices))))
    return replace(update, components=tuple(states))
