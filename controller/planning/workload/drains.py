"""Moves a set's units off draining nodes: a surge unit, then each unit again at its own index.

Under `keepSurge` the surge unit stays instead, so a move takes one load.

An update that is moving has the surge, and replaces its outdated units on such nodes first. The
others move once it has ended, or while it is paused or held at a partition.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api import labels
from controller.api.disruptions import Displaced, Drain
from controller.api.grove.revision import Revision
from controller.api.times import to_datetime
from controller.planning.diagnosis import Cause
from controller.planning.placement.claims import Holding
from controller.planning.rollout import drains
from controller.planning.rollout.budget import budget_for, timeouts_for
from controller.planning.rollout.deadlines import Awaited
from controller.planning.rollout.steps import Because, Goal, Steps
from controller.planning.workload.awaited import unit_key, wait_of
from controller.planning.workload.components import ComponentPlan
from controller.planning.workload.gates import NOT_WAITING, Waiting
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.observed import ComponentView, SetView, UnitView
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.turns import Turns

# A drain retries an eviction by name, every 5 or 10 s. Until it has found the pod going or gone,
# it would evict a successor of the same name.
_EVICTION_RETRY = 11.0


@dataclass(slots=True)
class Move:
    """One component's drain, in this pass."""

    drain: Drain
    component: ComponentPlan
    awaited: list[int] = field(default_factory=list)
    behind_update: bool = False

    @property
    def claimant(self) -> str:
        """Its name in the queue for room, apart from an update of the same component."""
        return f"drain/{self.drain.name}"

    def wake_times(self, supervised: Drain, inputs: SetPlanInput) -> list[float]:
        """At once if its steps, or what it tells the queue, have changed with the supervision."""
        patience = timeouts_for(self.component.view.settings, ()).schedule
        times = (*drains.deadlines([supervised]), supervised.since.timestamp() + patience)
        stored = next((each for each in inputs.status.drains if each.name == supervised.name), None)
        changed = supervised.without_surge != self.drain.without_surge
        changed |= drains.is_stopped(supervised) != (
            stored is not None and drains.is_stopped(stored)
        )
        return [at for at in times if at > inputs.now] + [inputs.now] * changed


def mark_draining_units(view: SetView, inputs: SetPlanInput) -> None:
    """A unit that is not ready is left to be evicted, and is then repaired like any other."""
    for component in _components(view) if inputs.draining_nodes else ():
        for unit in component.units.values() if component.settings.moves_for_drains else ():
            if unit.ready and unit.replace_because is None and _nodes_of(unit, inputs):
                unit.replace_because = Because.NODE_DRAINING


def plan_moves(turns: Turns, revisions: Revisions, inputs: SetPlanInput) -> dict[str, Move]:
    """By the component's object name. It changes the steps of those that move."""
    stored = {each.name: each for each in inputs.status.drains}
    if not (stored or inputs.draining_nodes):
        return {}
    update, rollout = turns.update, revisions.rollout
    updating = {each.name for each in update.components} if update and not update.creation else ()
    moves, vacancies = {}, drains.MAX_DRAINS - len(stored)
    for component in turns.components:
        view, before = component.view, stored.get(component.view.object_name)
        leaving = [u for u in view.units.values() if u.replace_because is Because.NODE_DRAINING]
        if not (before or (leaving and vacancies > 0)):
            continue
        vacancies -= before is None
        nodes = (node for unit in leaving for node in _nodes_of(unit, inputs))
        drain = drains.follow_nodes(before, view.object_name, view.name, nodes, inputs.now)
        move = Move(drain, component)
        if view.name in updating and not rollout.resting:
            move.behind_update = True
            move.drain = replace(
                drain, surge=(), displaced=_displaced(move, revisions.heading, inputs.now)
            )
        else:
            _step(move, revisions, inputs, shares_surge=view.name in updating)
        component.displaced = {each.index for each in move.drain.displaced}
        if move.drain.nodes or move.drain.displaced or move.drain.surge:
            moves[view.object_name] = move
    return moves


def holding_of(move: Move, layout: Layout, stored: Drain | None) -> Holding:
    surge = (
        u for u in layout.units if u.component is move.component and u.index in move.drain.surge
    )
    pods = tuple(pod for unit in surge for pod in unit.pods if pod.node)
    stopped = stored is not None and drains.is_stopped(stored)
    return Holding(move.claimant, move.drain.since.timestamp(), pods, stopped)


def supervise_move(
    move: Move,
    layout: Layout,
    revisions: Revisions,
    waits: Mapping[PlannedUnit, Waiting],
    causes: Mapping[PlannedUnit, Cause | None],
    now: float,
) -> Drain:
    drain, view = move.drain, move.component.view
    templates = revisions.heading.data.cliques
    timeouts = timeouts_for(view.settings, (templates[name].pod_spec for name in view.clique_names))
    if move.behind_update:
        return drains.behind_rollout(drain, revisions.rollout, timeouts.schedule, now)
    units = [u for u in layout.units if u.component is move.component and u.index in move.awaited]
    awaited = [
        Awaited(
            unit_key(layout, unit),
            unit.name,
            wait_of(unit, drain.since.timestamp(), waits.get(unit, NOT_WAITING), now),
            view.settings,
            timeouts,
            causes[unit],
            created_at=max((pod.created_at for pod in unit.pods), default=now),
            may_expire=not (unit.ready or move.component.steps.remake),
            may_drop_surge=bool(drain.nodes) and not drain.without_surge,
            room_is_evidence=False,
        )
        for unit in sorted(units, key=lambda each: not each.surge)
    ]
    return drains.supervise_drain(drain, awaited, now)


def _step(move: Move, revisions: Revisions, inputs: SetPlanInput, *, shares_surge: bool) -> None:
    """The update's steps still fill gaps. With `shares_surge`, its paused surge units stay."""
    component, drain = move.component, move.drain
    view, update = component.view, component.steps
    if drain.nodes:
        budget = budget_for(
            view.settings, len(view.wanted), view.min_available, without_surge=drain.without_surge
        )
    else:  # the floor is whole again, so that no surge unit goes before its unit is back
        budget = budget_for(view.settings, len(view.wanted), view.min_available)
    goal = Goal(base=view.base, keep_surge=view.settings.keep_surge and _are_alike(view))
    own = drains.plan_drain(view.wanted, component.units, budget, goal)
    # With no status to note it in, a deleted unit could come back on another revision.
    if inputs.unsaved or inputs.cannot_place:
        own = Steps(remake=own.remake, surge=list(drain.surge), awaited=own.awaited)
    theirs = set(update.surge) - set(drain.surge) if shares_surge else set()
    added = [index for index in own.create if index not in view.wanted]
    remove = [index for index in own.remove if index not in theirs]
    remake = {*own.remake, *own.replace, *_half_deleted(move)} - {*update.replace, *remove}
    component.steps = Steps(
        replace=[index for index in update.replace if index not in remove],
        remake=sorted(remake),
        remove=remove,
        create=update.create + added,
        fallback=update.fallback,
        swap=own.swap,
        surge=sorted({*own.surge, *theirs}),
        awaited=update.awaited,
        blocking=update.blocking,
    )
    move.awaited = own.awaited
    move.behind_update = bool(own.awaited) and set(own.awaited) <= theirs  # it has the budget
    surge = tuple(sorted(set(own.surge) - theirs))
    move.drain = replace(
        drain, surge=surge, displaced=_displaced(move, revisions.heading, inputs.now)
    )
    revision_of = {each.index: each.revision for each in move.drain.displaced}
    model = next(
        (u for u in view.units.values() if u.replace_because is Because.NODE_DRAINING), None
    )
    if model:
        new_surge = (index for index in (*added, *own.replace) if index not in view.wanted)
        revision_of |= dict.fromkeys(new_surge, model.label(labels.REVISION))
    for index, revision in revision_of.items():
        component.kept[index] = revisions.to_keep(revision, view.clique_names)


def _are_alike(view: ComponentView) -> bool:
    """A move changes no unit's revision, so it doesn't keep the surge of a paused update."""
    units = (
        unit
        for unit in view.units.values()
        if unit.replace_because is Because.NODE_DRAINING or unit.index not in view.wanted
    )
    return len({unit.label(labels.UNIT_HASH) for unit in units}) <= 1


def _displaced(move: Move, heading: Revision, now: float) -> tuple[Displaced, ...]:
    """Those that the steps take off a draining node, and earlier ones that don't count yet."""
    view, steps = move.component.view, move.component.steps
    counting = {unit.index for unit in move.component.units if unit.available}
    found = {each.index: each for each in move.drain.displaced if each.index not in counting}
    free_at = to_datetime(now + _EVICTION_RETRY) if heading.identity else None
    for index in (*steps.remake, *steps.replace):
        unit = view.units[index]
        if unit.replace_because is Because.NODE_DRAINING:
            revision = heading.hash if index in steps.replace else unit.label(labels.REVISION)
            found[index] = Displaced(index, revision, unit.annotation(labels.ATTEMPT), free_at)
    return tuple(found[index] for index in sorted(found) if index in view.wanted)


def _half_deleted(move: Move) -> Iterator[int]:
    """Group replicas of which some pods were deleted when the controller stopped."""
    for each in move.drain.displaced:
        unit = move.component.view.units.get(each.index)
        if unit and each.attempt and unit.annotation(labels.ATTEMPT) == each.attempt:
            yield from () if unit.ready else (each.index,)


def _components(view: SetView) -> Iterator[ComponentView]:
    return (each for replica in view.replicas for each in replica.components)


def _nodes_of(unit: UnitView, inputs: SetPlanInput) -> list[str]:
    return [pod.node for pod in unit.pods if pod.node in inputs.draining_nodes]
