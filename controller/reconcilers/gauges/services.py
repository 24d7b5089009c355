"""A KFService's samples. Its components are its slots, and its units are replicas."""

from collections.abc import Mapping, Sequence

from controller.api import labels
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.status import (
    AcceptedSpec,
    Move,
    RevisionStatus,
    ServiceStatus,
    Slot,
)
from controller.planning.kinds.kfservice import stored_rollouts
from controller.planning.serving.observed import serving_of
from controller.planning.serving.state import slot_budget
from controller.planning.workload.summary import ComponentSummary
from controller.reconcilers.gauges.common import (
    PodsOf,
    note_disruptions,
    note_failing,
    note_progress,
    note_refused_writes,
    note_rollouts,
    note_state,
    note_units,
)
from controller.reconcilers.gauges.families import Family, Labelled


def note_service(
    workload: Labelled, status: ServiceStatus, sets: Sequence[PodCliqueSet], pods_of: PodsOf
) -> None:
    targets = {each.to_revision for each in status.rollouts}
    incoming = [each for each in sets if each.metadata.name in targets]
    placed = {each.metadata.name: _placed_replicas(each, pods_of) for each in incoming}
    note_state(workload, status)
    note_disruptions(workload, status)
    note_refused_writes(workload, status.last_errors)
    note_rollouts(workload, list(stored_rollouts(status).values()))
    note_failing(workload, (pod for each in incoming for pod in pods_of(each)))
    if status.rollouts:
        began = min(each.started_at for each in status.rollouts)
        workload.set(Family.UPDATE_START_TIMESTAMP_SECONDS, began.timestamp())
    _note_trials(workload, status)
    if intent := status.accepted:
        _note_traffic(workload, status, intent)
        _note_slot(workload, "default", status, intent, placed)
        if intent.canary and intent.canary.revision != intent.default.revision:
            _note_slot(workload, "canary", status, intent, placed)


def _note_trials(workload: Labelled, status: ServiceStatus) -> None:
    if (step := status.rollout and status.rollout.step) and step.waits_for:
        workload.set(Family.UPDATE_STEP, step.index + 1, waits_for=step.waits_for.value)
    for each in status.trials:
        workload.set(Family.ANALYSIS_VERDICT, 1, revision=each.revision, verdict=each.verdict.value)
    for record in (each for each in status.revisions if each.warm_replicas):
        workload.set(Family.WARM_REPLICAS, record.warm_replicas, revision=record.name)


def _placed_replicas(owner: PodCliqueSet, pods_of: PodsOf) -> int:
    gang = serving_of(owner.metadata.annotations).gang
    placed: dict[str, bool] = {}
    for pod in pods_of(owner):
        replica = pod.metadata.labels.get(labels.SET_REPLICA, "") if gang else pod.metadata.name
        placed[replica] = placed.get(replica, True) and bool(pod.node)
    return sum(placed.values())


def _note_traffic(workload: Labelled, status: ServiceStatus, intent: AcceptedSpec) -> None:
    requested = {intent.default.revision: 100}
    if intent.canary and intent.canary.revision not in requested:
        percent = intent.canary_traffic_percent
        requested = {intent.default.revision: 100 - percent, intent.canary.revision: percent}
    for revision, percent in requested.items():
        workload.set(Family.TRAFFIC_REQUESTED_RATIO, percent / 100, revision=revision)
    for record in status.revisions:
        workload.set(Family.TRAFFIC_ROUTED_RATIO, record.traffic / 100, revision=record.name)


def _note_slot(
    workload: Labelled,
    slot: Slot,
    status: ServiceStatus,
    intent: AcceptedSpec,
    placed: Mapping[str, int],
) -> None:
    component, rollout = workload.component(slot), status.move(slot)
    canary = intent.canary.revision if intent.canary else ""
    newest = canary if slot == "canary" else intent.default.revision
    names = {newest}
    if slot == "default":
        names |= {status.completed_revision}
        names |= {each.name for each in status.revisions if each.shares_default}
    members = [each for each in status.revisions if each.name in names]
    if not members:
        return
    units = _size(members, status.completed_revision, rollout, intent)
    units.new_ready = sum(each.ready_replicas for each in members if each.name == newest)
    units.old_ready = sum(each.ready_replicas for each in members) - units.new_ready
    units.replicas_below_floor = int(units.new_ready + units.old_ready < units.floor)
    if rollout:
        _count_surge(units, members, rollout, placed.get(rollout.to_revision, 0))
        note_progress(component, units.new_ready, rollout.replicas)
    note_units(component, units, updating=rollout is not None)


def _size(
    members: Sequence[RevisionStatus], completed: str, rollout: Move | None, intent: AcceptedSpec
) -> ComponentSummary:
    """Outside a hand-over the floor is the `minReplicas` of the revision that serves."""
    if rollout and rollout.strategy == "HandOver":
        budget = slot_budget(intent, rollout.replicas, without_surge=rollout.without_surge)
        return ComponentSummary(budget.replicas, budget.floor, budget.ceiling)
    serving = next((each for each in members if each.name == completed), members[0])
    floor = serving.min_replicas if serving.verified and not serving.abort else 0
    return ComponentSummary(serving.replicas, floor, sum(each.replicas for each in members))


def _count_surge(
    units: ComponentSummary,
    members: Sequence[RevisionStatus],
    rollout: Move,
    placed: int,
) -> None:
    """Replicas beyond the wanted count are the incoming revision's least advanced ones."""
    surge = sum(each.replicas for each in members) - units.wanted
    incoming = next((each for each in members if each.name == rollout.to_revision), None)
    if incoming and surge > 0:
        unready = min(surge, max(0, incoming.replicas - incoming.ready_replicas))
        units.surge_pending = min(unready, max(0, incoming.replicas - placed))
        units.surge_placed = unready - units.surge_pending
        units.surge_ready = surge - unready
