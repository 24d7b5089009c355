"""A set's status: its counts and its conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api import conditions, labels
from controller.api.conditions import Finding
from controller.api.disruptions import Drain
from controller.api.failures import PodFailure
from controller.api.grove.podcliqueset import (
    Backoff,
    SetProgress,
    SetStatus,
    Stuck,
    UpdatingReplica,
)
from controller.api.grove.progress import Surge
from controller.api.limits import MAX_PODS_PER_SET
from controller.api.rollout import Hold, Rollout
from controller.api.times import to_datetime, to_seconds
from controller.kube.objects import ObjectMeta
from controller.planning.diagnosis import Cause
from controller.planning.kinds.podcliqueset import with_rollout
from controller.planning.rollout import disruptions
from controller.planning.rollout.report import (
    DEADLINE_EXCEEDED,
    PROGRESSING,
    State,
    Symptoms,
    progress_due_at,
    report,
    update_in_progress,
)
from controller.planning.workload.awaited import unit_hash
from controller.planning.workload.components import ComponentPlan, ReplicaPlan
from controller.planning.workload.desired import Desired
from controller.planning.workload.gang_scheduler import regrouping_problem
from controller.planning.workload.layout import Layout, PlannedUnit
from controller.planning.workload.metadata import selector

WAITING = "Waiting"
UNKNOWN_SCHEDULER = "UnknownScheduler"
SCHEDULER_TOO_OLD = "SchedulerTooOld"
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
    drains: list[Drain] = field(default_factory=list)
    evictions: Finding | None = None

    def note(self, layout: Layout, unit: PlannedUnit, cause: Cause | None) -> None:
        self.all_ready &= unit.ready and cause is None and all(slot.pod for slot in unit.slots)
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
    rollout: Rollout,
    findings: Findings,
    backoffs: Sequence[Backoff],
    wake_at: list[float],
) -> SetStatus:
    inputs, surge = desired.inputs, findings.surge
    available = [each for each in desired.turns.replicas if each.view.available]
    state, found = report([rollout], _symptoms(desired, rollout, findings))
    found += [availability(desired), _in_progress(desired, rollout), *_gang_scheduling(desired)]
    found += filter(None, [findings.evictions, desired.topology.finding])
    if (due_at := _progress_due_at(desired, rollout)) and due_at > inputs.now:
        wake_at.append(due_at)
    generation = inputs.owner.generation
    return replace(
        with_rollout(inputs, rollout, desired.turns.update),
        observed_generation=generation,
        state=state.value,
        conditions=conditions.stamp(found, inputs.status.conditions, generation, inputs.now),
        replicas=inputs.spec.replicas,
        available_replicas=sum(each.view.weight for each in available),
        updated_replicas=sum(x.view.weight for x in available if _on_spec_revision(x, desired)),
        surge=Surge(
            len(surge), sum(each.placed for each in surge), sum(each.ready for each in surge)
        )
        if surge
        else None,
        hpa_pod_selector=selector(inputs.owner.name, labels.REPRESENTATIVE, "true"),
        update_progress=_progress(desired, rollout),
        stuck=tuple(each for each, _ in findings.stuck.values()),
        backoffs=tuple(backoffs),
        failures=_failures(desired),
        drains=tuple(findings.drains),
        restarts=tuple(each for _, each in sorted(desired.restarts.items())),
    )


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
    return replace(
        status, observed_generation=owner.generation, state=State.REFUSED.value, conditions=stamped
    )


def turn_state(desired: Desired, rollout: Rollout) -> str:
    """What the components whose turn it is should report."""
    if _in_progress(desired, rollout).holds is None:
        return DEADLINE_EXCEEDED
    stopped = rollout.resting or rollout.overdue or desired.lasting_error
    return WAITING if stopped else PROGRESSING


def headline(status: SetStatus) -> tuple[object, ...]:
    """What people and tools wait on, and so is written without delay."""
    states = [(each.type, each.status, each.reason) for each in status.conditions]
    phase = status.rollout and status.rollout.phase
    return (
        status.observed_generation,
        phase,
        status.completed_revision,
        len(status.last_errors),
        states,
    )


def _failures(desired: Desired) -> tuple[PodFailure, ...]:
    """A failure goes once its pod has, and no pod of that revision is wanted in its place."""
    if not desired.failures.records:
        return ()
    live = {pod.metadata.uid for pods in desired.inputs.children.pods.values() for pod in pods}
    wanted = {
        (slot.member.clique, slot.index): unit_hash(slot.unit)
        for layout, _ in desired.layouts
        for slot in layout.slots()
    }
    return tuple(
        each
        for place, each in sorted(desired.failures.records.items())
        if each.uid in live or wanted.get(place) == each.unit_hash
    )


def _total(desired: Desired, count: Callable[[ComponentPlan], int]) -> int:
    replicas = desired.turns.replicas
    return sum(count(each) * one.view.weight for one in replicas for each in one.components)


def _on_spec_revision(replica: ReplicaPlan, desired: Desired) -> bool:
    revision = desired.revisions.spec
    return all(
        unit.label(labels.UNIT_HASH) == revision.unit_hash(each.view.clique_names)
        for each in replica.components
        for unit in each.view.units.values()
        if unit.pods
    )


def _progress(desired: Desired, rollout: Rollout) -> SetProgress | None:
    status, update = desired.inputs.status, desired.turns.update
    progress, now = status.update_progress, to_datetime(int(desired.inputs.now))
    if update and not update.creation:
        moments = (update.started_at, rollout.progress.started_at if rollout.progress else now)
        started, moved = (to_datetime(int(to_seconds(each))) for each in moments)
        turns = tuple(UpdatingReplica(x, update.components[0].joined_at) for x in update.turns)
        progress = SetProgress(
            started, None, moved, updated_units=rollout.most_available, currently_updating=turns
        )
    elif status.current_generation_hash not in ("", rollout.target):
        progress = SetProgress(now, now)
    elif progress:
        ended = progress.update_ended_at or now
        progress = SetProgress(progress.update_started_at, ended, progress.last_progressed_at)
    else:
        return None
    return replace(
        progress,
        updated_pod_cliques_count=_total(desired, lambda x: not (x.view.group or x.outdated)),
        total_pod_cliques_count=_total(desired, lambda x: not x.view.group),
        updated_pod_clique_scaling_groups_count=_total(
            desired, lambda x: bool(x.view.group) and not x.outdated
        ),
        total_pod_clique_scaling_groups_count=_total(desired, lambda x: bool(x.view.group)),
    )


def _symptoms(desired: Desired, rollout: Rollout, findings: Findings) -> Symptoms:
    reconciling = unready = _activity(desired, rollout, findings)
    errors, worst = desired.inputs.status.last_errors, findings.worst
    if errors and (worst is None or worst.expected):
        worst = Cause(errors[0].code, errors[0].description)
    if reconciling and worst and reconciling.reason != disruptions.DRAINING:
        plain = worst.expected or Hold.USER_PAUSE in rollout.holds
        reason = reconciling.reason if plain else worst.reason
        unready = Cause(reason, f"{reconciling.message}: {worst.message}")
    return Symptoms(
        "AllReplicasReady",
        moving=desired.turns.update is not None,
        unready=unready,
        reconciling=reconciling,
        refusal=_refusal(desired),
        lasting_error=desired.lasting_error,
        aborted_units=_total(desired, lambda x: x.outdated_units) if rollout.abort else 0,
        disruption=disruptions.stall(findings.drains, list(desired.restarts.values())),
        draining=disruptions.activity(findings.drains) is not None,
    )


def _refusal(desired: Desired) -> Cause | None:
    if invalid := desired.inputs.invalid or (desired.view.oversized and _OVERSIZED):
        return Cause(conditions.INVALID_SPEC, invalid)
    if desired.inputs.missing_crd:
        ((_, _, reason, message),) = _gang_scheduling(desired)
        return Cause(reason, message)
    return desired.inputs.lack


def _activity(desired: Desired, rollout: Rollout, findings: Findings) -> Cause | None:
    update = desired.turns.update
    if update is None:
        if draining := disruptions.activity(findings.drains):
            return draining
        errors = desired.inputs.status.last_errors
        settled = findings.all_ready and not desired.removals and not errors
        return None if settled else Cause("ReplicasNotReady", "not all pods are as the spec asks")
    if update.creation:
        return Cause("Creating", f"starting revision {update.revision}")
    if Hold.USER_PAUSE in rollout.holds:
        return Cause("Paused", f"the move to revision {update.revision} is paused")
    if Hold.PARTITION in rollout.holds:
        held = f"the move to revision {update.revision} has reached its partition"
        return Cause("Paused", f"{held}; lower that to go on")
    if abort := rollout.abort:
        return Cause("RollingBack", f"returning to revision {update.revision}, as {abort.message}")
    manner = next((f" without surge ({each.cause})" for each in rollout.without_surge), "")
    return Cause("Updating", f"updating to revision {update.revision}{manner}")


def availability(desired: Desired) -> Finding:
    def serves(component: ComponentPlan) -> bool:
        needed = component.view.minimum
        if component.has_turn or component.displaced:  # with no surge, it may dip one below that
            needed = min(needed, max(1, component.budget.floor))
        return component.view.ready_units >= needed

    replicas = desired.turns.replicas
    if any(all(map(serves, each.components)) and any(each.view.pods()) for each in replicas):
        return Finding(conditions.AVAILABLE, True, "MinimumAvailable")
    if not any(each.view.wanted for each in desired.turns.components):
        return Finding(conditions.AVAILABLE, False, "ScaledToZero")
    return Finding(
        conditions.AVAILABLE, False, "MinimumUnavailable", "no replica meets its minAvailable"
    )


def _in_progress(desired: Desired, rollout: Rollout) -> Finding:
    if not desired.turns.replacing_pods:
        return Finding(conditions.UPDATE_IN_PROGRESS, False, "NoActiveUpdate")
    return update_in_progress(_progress_due_at(desired, rollout), desired.inputs.now)


def _progress_due_at(desired: Desired, rollout: Rollout) -> float | None:
    components = desired.turns.active_components
    limits = (limit for each in components if (limit := each.progress_limit))
    return progress_due_at(rollout, min(limits, default=None))


def _gang_scheduling(desired: Desired) -> list[Finding]:
    """Only for a scheduler other than the default."""
    inputs, kind = desired.inputs, conditions.GANG_SCHEDULING
    name = inputs.spec.template.scheduler_name
    if inputs.missing_crd:
        message = f"{name} needs the CRD {inputs.missing_crd}, which is not installed"
        return [Finding(kind, False, "MissingCRD", message)]
    if problem := regrouping_problem(inputs.scheduler, (each for each, _ in desired.layouts)):
        return [Finding(kind, False, SCHEDULER_TOO_OLD, problem)]
    if inputs.scheduler:
        return [Finding(kind, True, "PodGroupsWritten", f"{name} places the gangs")]
    message = f"Tidegate can't drive the scheduler {name}, so placement is not all-or-nothing"
    return [] if inputs.places_gangs else [Finding(kind, False, UNKNOWN_SCHEDULER, message)]
