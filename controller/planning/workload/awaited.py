"""Tells the supervisor which of a set's units the update waits for, and how each stands."""

from collections import Counter
from collections.abc import Mapping

from controller.api.failures import PodFailure
from controller.api.grove.podcliqueset import Update
from controller.api.times import to_seconds
from controller.planning.diagnosis import (
    Cause,
    after_failure,
    has_lasting_error,
    has_started,
    is_pulling,
    why_unready,
)
from controller.planning.rollout.budget import timeouts_for
from controller.planning.rollout.clocks import Wait
from controller.planning.rollout.deadlines import Awaited, UnitKey
from controller.planning.workload.failures import FailureLog
from controller.planning.workload.gates import NOT_WAITING, Waiting
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.startup import StartupOrder

# Bounds the status. A unit that is left out is timed once an earlier one counts.
MAX_TIMED_UNITS = 16  # of a component, shared among the set replicas that update at once


def why_waiting(unit: PlannedUnit, waiting: Waiting, failures: FailureLog) -> Cause | None:
    """Of a unit that is ready, only what is wrong with a pod above a member's `minAvailable`."""
    if unit.ready:
        if all(slot.pod and slot.pod.ready for slot in unit.slots):
            return None
        causes = why_unready(unit.pods), waiting.cause
        return next((each for each in causes if each and not each.expected), None)
    cause = (why_unready(unit.pods) if unit.placed else None) or waiting.cause
    return after_failure(cause, last_failure(unit, failures), unit.pods)


def last_failure(unit: PlannedUnit, failures: FailureLog) -> PodFailure | None:
    if not failures.records:
        return None
    failure = failures.latest((slot.member.clique, slot.index) for slot in unit.slots)
    return failure if failure and failure.unit_hash == unit_hash(unit) else None


def unit_hash(unit: PlannedUnit) -> str:
    return unit.revision.unit_hash(unit.component.view.clique_names) if unit.revision else ""


def unit_key(layout: Layout, unit: PlannedUnit) -> UnitKey:
    return layout.plan.view.index, unit.component.view.name, unit.index


def awaited_units(
    layout: Layout,
    update: Update,
    stored: Update | None,
    revisions: Revisions,
    waits: Mapping[PlannedUnit, Waiting],
    order: StartupOrder,
    failures: FailureLog,
    now: float,
) -> list[Awaited]:
    blocking = {
        (each.view.name, index) for each in layout.plan.components for index in each.steps.blocking
    }
    blockers = {unit for unit in layout.units if (unit.component.view.name, unit.index) in blocking}
    known = {each.key for each in revisions.rollout.timed}
    listed = Counter(name for replica, name, _ in known if replica == layout.plan.view.index)
    verified = {each.name for each in update.components if each.verified}
    stepping, awaited = _is_stepping(layout), []
    for unit in _units_to_time(layout, update, known):
        view, waiting = unit.component.view, waits.get(unit, NOT_WAITING)
        # A unit that was left out has no stored clock, so its time starts only now.
        was_full = listed[view.name] >= _share(stored or update)
        left_out = was_full and unit_key(layout, unit) not in known
        not_before = now if left_out else to_seconds(update.components[0].joined_at)
        parents = order.awaited_by(unit) if unit.placed else set()
        still = unit not in blockers or (bool(parents) and parents <= blockers)
        templates = revisions.heading.data.cliques
        pod_specs = (templates[name].pod_spec for name in view.clique_names)
        awaited.append(
            Awaited(
                unit_key(layout, unit),
                unit.name,
                wait_of(unit, not_before, waiting, now)._replace(standing_still=still),
                view.settings,
                timeouts_for(view.settings, pod_specs),
                why_waiting(unit, waiting, failures),
                created_at=max((pod.created_at for pod in unit.pods), default=now),
                may_expire=not (stepping or unit.ready),
                may_drop_surge=unit.surge and bool(unit.component.budget.surge),
                room_is_evidence=_room_is_evidence(unit, revisions, view.name in verified),
            )
        )
    return awaited


def units_that_keep_clocks(layout: Layout) -> set[UnitKey]:
    """Units that count keep their clocks until the next replacement, in case they fail again."""
    return set() if _is_stepping(layout) else {unit_key(layout, each) for each in layout.units}


def _is_stepping(layout: Layout) -> bool:
    return any(each.steps.replace or each.steps.swap for each in layout.plan.components)


def _room_is_evidence(unit: PlannedUnit, revisions: Revisions, verified: bool) -> bool:
    """Whether the revision is to blame if this unit finds no room.

    If the cluster is simply full, an abort is of no use: the rollback would find no room either.
    """
    component = unit.component
    if verified and unit.index in component.displaced:
        return False  # a drain took its room
    same = revisions.same_demands(component.view.clique_names)
    if unit.index in component.roomless:
        return not (verified or same)
    return not (verified and (same or (unit.surge and component.roomless)))


def _share(update: Update) -> int:
    """How many units of one component are timed in each set replica."""
    return max(1, MAX_TIMED_UNITS // (1 + len(update.others)))


def _units_to_time(layout: Layout, update: Update, known: set[UnitKey]) -> list[PlannedUnit]:
    concerned = {each.name for each in update.components}
    chosen: list[PlannedUnit] = []
    for component in layout.plan.components:
        if component.view.name in concerned and component.steps.awaited:
            awaited, blocking = set(component.steps.awaited), set(component.steps.blocking)
            units = [
                each
                for each in layout.units
                if each.component is component and each.index in awaited
            ]
            units.sort(
                key=lambda each: (each.index not in blocking, unit_key(layout, each) not in known)
            )
            chosen += units[: _share(update)]
    return chosen


def wait_of(unit: PlannedUnit, not_before: float, waiting: Waiting, now: float) -> Wait:
    lasting_error = any(map(has_lasting_error, unit.pods))
    # Between a rejected pod and its successor, the rest of a group replica may all have started.
    started = unit.placed and bool(unit.pods) and all(map(has_started, unit.pods))
    pulling = any(map(is_pulling, unit.pods))
    # Pods' timestamps are cut to the second; rounding up never shortens a timeout.
    if not unit.placed:
        created_at = min((pod.created_at for pod in unit.pods if not pod.node), default=now)
        since = max(not_before, created_at + 1)
        return Wait(since, None, lasting_error, started, queued=waiting.queued, pulling=pulling)
    # A unit that was ready and then failed is timed from its failure, not from its placement.
    failed = [
        max(pod.scheduled_at, pod.ready_changed_at) or now  # a rejected pod has no conditions
        for pod in unit.pods
        if pod.node and not pod.ready
    ]
    placed_at = max([min(failed, default=now), *(pod.scheduled_at for pod in unit.pods)])
    return Wait(not_before, placed_at + 1, lasting_error, started, pulling=pulling)
