"""A set's status: its counts, its conditions, and the decisions that must be stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api import conditions, labels
from controller.api.conditions import Finding
from controller.api.grove.podcliqueset import (
    Backoff,
    SetProgress,
    SetStatus,
    Stuck,
    Update,
    UpdatingReplica,
)
from controller.api.grove.progress import Surge
from controller.api.limits import MAX_PODS_PER_SET
from controller.api.times import to_datetime, to_seconds
from controller.kube.objects import ObjectMeta
from controller.planning.diagnosis import Cause
from controller.planning.rollout.budget import timeouts_for
from controller.planning.workload.desired import Desired
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.metadata import selector
from controller.planning.workload.sizes import completed_members
from controller.planning.workload.turns import ComponentPlan, ReplicaPlan

PROGRESSING = "Progressing"
WAITING = "Waiting"
DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
UNKNOWN_SCHEDULER = "UnknownScheduler"
_OVERSIZED = (
    f"spec.replicas: with its children's /scale the set would pass {MAX_PODS_PER_SET} pods, "
    "so they are not growing; scale them back"
)


@dataclass(slots=True)
class Findings:
    """What the pass saw of units that are not ready."""

    stuck: dict[tuple[str, str], tuple[Stuck, bool]] = field(default_factory=dict)
    all_ready: bool = True
    surge: list[PlannedUnit] = field(default_factory=list)
    stall: Cause | None = None

    def note(self, layout: Layout, unit: PlannedUnit, cause: Cause | None) -> None:
        self.all_ready &= unit.ready and all(slot.pod for slot in unit.slots)
        if unit.surge and unit.pods:
            self.surge.append(unit)
        if cause is None:
            return
        key = unit.component.view.name, cause.reason
        if key not in self.stuck or (self.stuck[key][1] and not cause.expected):
            message = cause.message[: conditions.MAX_MESSAGE]
            stuck = Stuck(key[0], layout.plan.view.index, unit.index, cause.reason, message)
            self.stuck[key] = stuck, cause.expected

    @property
    def worst(self) -> Cause | None:
        """The first cause that is more than a normal wait, else the first of any kind."""
        causes = [
            Cause(each.reason, each.message, expected) for each, expected in self.stuck.values()
        ]
        return min(causes, key=lambda cause: cause.expected, default=None)


def build_status(
    desired: Desired,
    update: Update | None,
    findings: Findings,
    backoffs: Sequence[Backoff],
    wake_at: list[float],
) -> SetStatus:
    inputs, course, replicas = desired.inputs, desired.course, desired.rollout.replicas
    available = [each for each in replicas if each.view.available]
    progress = _progress(desired, update)
    surge, completed = findings.surge, _completed(desired, bool(available))
    before = inputs.status
    unmoved = completed == before.completed_revision
    status = replace(
        before,
        observed_generation=inputs.owner.generation,
        replicas=inputs.spec.replicas,
        available_replicas=len(available),
        updated_replicas=sum(_on_spec_revision(each, desired) for each in available),
        surge=Surge(
            len(surge), sum(each.placed for each in surge), sum(each.ready for each in surge)
        )
        if surge
        else None,
        hpa_pod_selector=selector(inputs.owner.name),
        current_generation_hash=course.revision.hash,
        completed_revision=completed,
        completed_members=completed_members(
            inputs.spec.template,
            course.revision,
            course.revision if completed == course.revision.hash else course.completed,
            course.completed_members,
        ),
        previous_revision=before.previous_revision if unmoved else before.completed_revision,
        aborted_revision=course.revision.hash if course.abort else "",
        abort=course.abort,
        update=update,
        update_progress=progress,
        stuck=tuple(each for each, _ in findings.stuck.values()),
        backoffs=tuple(backoffs),
        observed_retry=course.observed_retry,
        overruled_abort=course.overruled_abort,
    )
    found = [
        *_readiness(desired, findings),
        _availability(desired),
        _in_progress(desired, progress, wake_at),
        *_gang_scheduling(desired),
    ]
    stamped = conditions.stamp(found, status.conditions, inputs.owner.generation, inputs.now)
    return replace(status, conditions=stamped)


def refused_status(
    owner: ObjectMeta, status: SetStatus, reason: str, message: str, now: float
) -> SetStatus:
    """For a set that we can do nothing with."""
    found = [
        Finding(conditions.READY, False, reason, message),
        Finding(conditions.STALLED, True, reason, message),
        Finding(conditions.AVAILABLE, False if reason == conditions.INVALID_SPEC else None, reason),
    ]
    stamped = conditions.stamp(found, status.conditions, owner.generation, now)
    return replace(status, observed_generation=owner.generation, conditions=stamped)


def update_state(status: SetStatus) -> str:
    """What the components whose turn it is should report."""
    progress = conditions.find(status.conditions, conditions.UPDATE_IN_PROGRESS)
    if progress and progress.reason == DEADLINE_EXCEEDED:
        return DEADLINE_EXCEEDED
    reconciling = conditions.is_true(status.conditions, conditions.RECONCILING)
    return PROGRESSING if reconciling and not _was_paused(status) else WAITING


def decisions(status: SetStatus) -> tuple[object, ...]:
    """What must be stored before it is acted on."""
    update = status.update
    course = update and not update.creation and (update.revision, update.replica, update.components)
    return status.abort, status.observed_retry, status.backoffs, course or None


def headline(status: SetStatus) -> tuple[object, ...]:
    """What people and tools wait on, and so is written without delay."""
    states = [(each.type, each.status, each.reason) for each in status.conditions]
    return status.observed_generation, status.completed_revision, len(status.last_errors), states


def _was_paused(status: SetStatus) -> bool:
    reconciling = conditions.find(status.conditions, conditions.RECONCILING)
    return reconciling is not None and reconciling.reason == "Paused"


def _components(desired: Desired) -> Iterator[ComponentPlan]:
    return (each for replica in desired.rollout.replicas for each in replica.components)


def _on_spec_revision(replica: ReplicaPlan, desired: Desired) -> bool:
    revision = desired.course.revision
    return all(
        unit.label(labels.UNIT_HASH) == revision.unit_hash(each.view.clique_names)
        for each in replica.components
        for unit in each.view.units.values()
        if unit.pods
    )


def _completed(desired: Desired, available: bool) -> str:
    """A first revision is worth returning to as soon as it serves, even if some pods never fit."""
    course = desired.course
    first = course.is_first
    tried = not first or any(each.view.wanted for each in _components(desired))
    finished = tried and (desired.rollout.update is None or (first and available))
    if finished and not any(each.outdated for each in _components(desired)):
        return course.target.hash
    return desired.inputs.status.completed_revision


def _progress(desired: Desired, update: Update | None) -> SetProgress | None:
    status, now = desired.inputs.status, to_datetime(int(desired.inputs.now))
    progress = status.update_progress
    if update and not update.creation:
        started = to_datetime(int(to_seconds(update.started_at)))
        if progress is None or progress.update_ended_at or progress.update_started_at != started:
            progress = SetProgress(started, None, started)
        turn = UpdatingReplica(update.replica, update.components[0].joined_at)
        progress = replace(progress, currently_updating=(turn,))
    elif status.current_generation_hash not in ("", desired.course.revision.hash):
        progress = SetProgress(now, now)
    elif progress:
        progress = replace(
            progress, update_ended_at=progress.update_ended_at or now, currently_updating=()
        )
    else:
        return None
    cliques = [each for each in _components(desired) if not each.view.group]
    groups = [each for each in _components(desired) if each.view.group]
    running = progress.update_ended_at is None
    updated = sum(
        unit.updated and unit.available for each in cliques + groups for unit in each.units
    )
    resumed = _was_paused(status) and not desired.course.paused
    moved = running and (resumed or updated > progress.updated_units)
    return replace(
        progress,
        last_progressed_at=now if moved else progress.last_progressed_at,
        updated_units=max(updated, progress.updated_units) if running else 0,
        updated_pod_cliques_count=sum(not each.outdated for each in cliques),
        total_pod_cliques_count=len(cliques),
        updated_pod_clique_scaling_groups_count=sum(not each.outdated for each in groups),
        total_pod_clique_scaling_groups_count=len(groups),
    )


def _readiness(desired: Desired, findings: Findings) -> list[Finding]:
    if stall := _stall(desired, findings):
        reason, message, _ = stall
        return [
            Finding(conditions.READY, False, reason, message),
            Finding(conditions.STALLED, True, reason, message),
        ]
    activity = _activity(desired, findings)
    if activity is None:
        return [Finding(conditions.READY, True, "AllReplicasReady")]
    reason, message, _ = activity
    errors = desired.inputs.status.last_errors
    worst = findings.worst
    if errors and (worst is None or worst.expected):
        worst = Cause(errors[0].code, errors[0].description)
    detail = f"{message}: {worst.message}" if worst else message
    plain = worst is None or worst.expected or desired.course.paused
    return [
        Finding(conditions.READY, False, reason if plain or not worst else worst.reason, detail),
        Finding(conditions.RECONCILING, True, reason, message),
    ]


def _stall(desired: Desired, findings: Findings) -> Cause | None:
    course = desired.course
    if invalid := desired.inputs.invalid or (desired.view.oversized and _OVERSIZED):
        return Cause(conditions.INVALID_SPEC, invalid)
    if desired.inputs.missing_crd:
        ((_, _, reason, message),) = _gang_scheduling(desired)
        return Cause(reason, message)
    if course.stranded:
        lost = f"the ControllerRevision of {desired.inputs.status.completed_revision} is gone"
        return Cause(conditions.ROLLBACK_STUCK, f"{lost}; apply a spec that works")
    if course.abort and desired.rollout.update is None:
        outcome = f"revision {course.revision.hash} was rolled back to {course.target.hash}"
        return Cause(course.abort.reason, f"{outcome}: {course.abort.message}")
    return findings.stall or _lasting_refusal(desired)


def _lasting_refusal(desired: Desired) -> Cause | None:
    """An update whose writes are refused can't move, even if no new unit is there to be timed."""
    active = desired.rollout.active
    if active is None or desired.course.paused:
        return None
    patience = min(timeouts_for(each.view.settings, ()).schedule for each in active.components)
    for error in desired.inputs.status.last_errors:
        if not error.subject and desired.inputs.now >= to_seconds(error.observed_at) + patience:
            return Cause(error.code, error.description)
    return None


def _activity(desired: Desired, findings: Findings) -> Cause | None:
    course, update = desired.course, desired.rollout.update
    if update is None:
        settled = (
            findings.all_ready and not desired.removals and not desired.inputs.status.last_errors
        )
        return None if settled else Cause("ReplicasNotReady", "not all pods are as the spec asks")
    if update.creation:
        return Cause("Creating", f"starting revision {update.revision}")
    if course.paused:
        return Cause("Paused", f"the move to revision {update.revision} is paused")
    if course.abort:
        return Cause(
            "RollingBack", f"returning to revision {update.revision}, as {course.abort.message}"
        )
    failures = (each.surge_failure for each in update.components if each.surge_failure)
    manner = next((f" without surge ({each})" for each in failures), "")
    return Cause("Updating", f"updating to revision {update.revision}{manner}")


def _availability(desired: Desired) -> Finding:
    def serves(component: ComponentPlan) -> bool:
        needed = component.view.minimum
        if component.has_turn:  # with no surge, an update may dip one below minAvailable
            needed = min(needed, max(1, component.budget.floor))
        return component.view.ready_units >= needed

    replicas = desired.rollout.replicas
    if any(all(map(serves, each.components)) and any(each.view.pods()) for each in replicas):
        return Finding(conditions.AVAILABLE, True, "MinimumAvailable")
    if not any(each.view.wanted for each in _components(desired)):
        return Finding(conditions.AVAILABLE, False, "ScaledToZero")
    return Finding(
        conditions.AVAILABLE, False, "MinimumUnavailable", "no replica meets its minAvailable"
    )


def _in_progress(desired: Desired, progress: SetProgress | None, wake_at: list[float]) -> Finding:
    kind, active = conditions.UPDATE_IN_PROGRESS, desired.rollout.active
    if not desired.rollout.replacing_pods or progress is None or active is None:
        return Finding(kind, False, "NoActiveUpdate")
    limits = [limit for each in active.components if (limit := each.progress_limit)]
    if limits and not desired.course.paused:
        due_at = to_seconds(progress.last_progressed_at) + min(limits)
        if desired.inputs.now >= due_at:
            return Finding(kind, None, DEADLINE_EXCEEDED, "no new unit has become ready in time")
        wake_at.append(due_at)
    return Finding(kind, True, PROGRESSING)


def _gang_scheduling(desired: Desired) -> list[Finding]:
    """Only for a scheduler other than the default."""
    inputs, kind = desired.inputs, conditions.GANG_SCHEDULING
    name = inputs.spec.template.scheduler_name
    if inputs.missing_crd:
        message = f"{name} needs the CRD {inputs.missing_crd}, which is not installed"
        return [Finding(kind, False, "MissingCRD", message)]
    if inputs.scheduler:
        return [Finding(kind, True, "PodGroupsWritten", f"{name} places the gangs")]
    message = f"Tidegate can't drive the scheduler {name}, so placement is not all-or-nothing"
    return [] if inputs.places_gangs else [Finding(kind, False, UNKNOWN_SCHEDULER, message)]
