"""A KFService's report. Counts come from its pods, so they hold while the controller is down."""

from collections.abc import Iterator, Mapping

from controller.api import conditions
from controller.api.grove.revision import Revision as Templates
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import MODELS_ROUTED, AcceptedSpec, Move, ServiceStatus
from controller.api.rollout import Clocks
from controller.cli.explain.nodes import accelerators_of
from controller.cli.explain.report import (
    Clock,
    Component,
    Group,
    Problem,
    Serving,
    Traffic,
    WaitingUnit,
    WorkloadReport,
    by_urgency,
)
from controller.cli.explain.trials import add_trials
from controller.cli.inferenceservices import ComponentService
from controller.cli.snapshot import Snapshot, part_of, written_object
from controller.planning.changes import revision_changes
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.kinds.kfservice import stored_rollouts
from controller.planning.serving.groups import progress_of
from controller.planning.serving.observed import ObservedRevision, Replica
from controller.planning.serving.state import slot_budget
from controller.planning.serving.warmup import with_cold_replicas

_STARTING = Cause(NOT_READY, "it is starting", expected=True)
_Observed = Mapping[str, ObservedRevision]


def report_service(service: KFService, snapshot: Snapshot, now: float) -> WorkloadReport:
    (resource, written), status = written_object(service), service.status
    report = WorkloadReport(resource.kind, *written.key, part_of(service), url=status.url)
    if isinstance(service, ComponentService):
        report.warnings += [f"{each}." for each in service.written.status.ignored]
    intent = status.accepted
    if intent is None:
        return report

    report.warnings += [f"{each}." for each in intent.ignored]
    observed = snapshot.served_revisions(service)
    if status.routing.warmup:
        observed = with_cold_replicas(observed, status.routing.warmups)
    report.models, report.api_keys = list(status.routing.models), len(status.routing.api_keys)
    _name_revisions(report, status)
    sets = snapshot.sets_of(service)
    if report.from_revision in sets and report.to_revision in sets:
        ends = (sets[name].spec.template for name in (report.from_revision, report.to_revision))
        report.changes = revision_changes(*map(Templates.of, ends))
    report.components = list(_slots(status, intent, observed))
    report.traffic = list(_traffic(status, intent, observed))
    add_trials(report, status, now)
    for each in report.traffic if report.step else ():
        each.requested_percent = each.percent  # the step's line says what is asked
    report.serving = _serving(report, status)
    pods = [pod.metadata.name for each in sets.values() for pod in snapshot.pods(each.metadata)]
    report.blockers = list(_blockers(status, intent, observed, now))
    _add_groups(report, status, intent, observed)
    report.blockers = by_urgency(report.blockers)
    for blocker in report.blockers:
        blocker.pod = next((name for name in pods if name in blocker.message), "")
    stuck = {each.unit for each in report.blockers if each.stuck}
    report.idle_accelerators = accelerators_of(
        pod
        for name, revision in observed.items()
        for replica in revision.replicas
        if _unit_name(replica, name) in stuck
        for pod in replica.pods
    )
    ready = conditions.find(status.conditions, conditions.READY)
    models = conditions.find(status.conditions, MODELS_ROUTED)
    for condition, reason in ((ready, "ServiceConflict"), (models, "ModelNameTaken")):
        if condition and condition.reason == reason:
            report.warnings.append(condition.message)
            report.conflict = report.conflict or Problem(reason, condition.message)
    # A blue-green's aborted revision serves until the routers have the new split.
    still_routed = (each for each in report.traffic if each.percent)
    report.aborted_units = sum(
        each.ready_replicas for each in still_routed if each.revision == status.aborted_revision
    )
    return report


def _name_revisions(report: WorkloadReport, status: ServiceStatus) -> None:
    """Those of the slot that is aborted, else of the one that is moving."""
    rollouts, move = stored_rollouts(status), next(iter(status.rollouts), None)
    report.to_revision = rollouts["default"].target
    if move:
        report.from_revision, report.to_revision = move.from_revision, move.to_revision
        report.started_at = move.started_at
    if aborted := next((each for each in rollouts.values() if each.abort), None):
        report.from_revision, report.to_revision = status.completed_revision, aborted.target


def _ready(observed: _Observed, name: str) -> int:
    return sum(each.ready for each in observed.get(name, ObservedRevision()).replicas)


def _wanted(status: ServiceStatus, name: str) -> int:
    record = status.revision(name)
    return record.replicas if record else 0


def _slots(status: ServiceStatus, intent: AcceptedSpec, observed: _Observed) -> Iterator[Component]:
    new, rollout = intent.default.revision, status.move("default")
    sharing = {each.name for each in status.revisions if each.shares_default}
    old = (sharing | {status.completed_revision}) - {new, ""}
    wanted = _wanted(status, status.completed_revision or new)
    floor = min(wanted, intent.default.min_replicas)
    if rollout and rollout.strategy == "HandOver":
        wanted = rollout.replicas
        floor = slot_budget(intent, wanted, without_surge=rollout.without_surge).floor
    warm = {each.name: each.warm_replicas for each in status.revisions}
    old_ready = sum(max(0, _ready(observed, name) - warm.get(name, 0)) for name in old)
    slot = Component("default", wanted, floor, old_ready, _ready(observed, new))
    if old:
        extra = sum(_wanted(status, name) for name in (*old, new)) - wanted
        newest_first = sorted(
            observed.get(new, ObservedRevision()).replicas, key=lambda each: each.ready
        )
        for replica in newest_first[: max(0, extra)]:
            slot.surge_pending += not replica.placed
            slot.surge_placed += replica.placed and not replica.ready
            slot.surge_ready += replica.ready
    yield slot
    if intent.canary and intent.canary.revision != new:
        name = intent.canary.revision
        yield Component("canary", _wanted(status, name), 0, 0, _ready(observed, name))


def _traffic(status: ServiceStatus, intent: AcceptedSpec, observed: _Observed) -> Iterator[Traffic]:
    canary = intent.canary.revision if intent.canary else ""
    requested = {canary: intent.canary_traffic_percent}
    default = intent.default.revision
    requested[default] = requested.get(default, 0) + 100 - intent.canary_traffic_percent
    for record in sorted(status.revisions, key=lambda each: -each.traffic):
        name = record.name
        role = "default" if name == default else "canary" if name == canary else "previous"
        if role != "previous" or record.traffic:
            yield Traffic(
                name, role, record.traffic, requested.get(name, 0), _ready(observed, name)
            )


def _serving(report: WorkloadReport, status: ServiceStatus) -> Serving:
    routed = [each for each in report.traffic if each.percent]
    if any(each.ready_replicas for each in routed):
        default = report.components[0]
        dark = any(
            not each.ready_replicas
            and (record := status.revision(each.revision))
            and record.failing
            for each in routed
        )
        return Serving.REDUCED if dark or default.ready < default.floor else Serving.YES
    wakes = conditions.is_true(status.conditions, conditions.AVAILABLE)
    were_ready = any(each.ready_replicas and each.traffic for each in status.revisions)
    return Serving.IDLE if wakes and not were_ready else Serving.NO


def _blockers(
    status: ServiceStatus, intent: AcceptedSpec, observed: _Observed, now: float
) -> Iterator[WaitingUnit]:
    canary = intent.canary.revision if intent.canary else ""
    for record in status.revisions:
        slot = "canary" if record.name == canary else "default"
        move = next((each for each in status.rollouts if each.to_revision == record.name), None)
        replicas = observed.get(record.name, ObservedRevision()).best(record.replicas)
        if move and move.waiting_for and not replicas:
            replicas = (Replica(0),)  # its first replica is not made until it has its turn
        for replica in replicas:
            unit = _unit_name(replica, record.name)
            if not replica.ready:
                cause, clock = _cause_and_clock(replica, move, now)
                refused = not replica.placed and not cause.expected
                stuck = record.failing or record.lost_replicas > 0 or replica.broken or refused
                stuck = stuck or bool(clock and clock.half_spent(now))
                yield WaitingUnit(unit, slot, cause.reason, cause.message, stuck, clock=clock)
            elif move and now < replica.counts_at(0):
                yield WaitingUnit.restarted(unit, slot, replica.counts_at(0))


def _add_groups(
    report: WorkloadReport, status: ServiceStatus, intent: AcceptedSpec, observed: _Observed
) -> None:
    for counts in status.group_counts:
        name = counts.revision
        is_canary = intent.canary and intent.canary.revision == name != intent.default.revision
        revision = observed.get(name, ObservedRevision())
        for group, ready, wanted, cause in progress_of(revision, counts):
            report.groups.append(Group(name, group, wanted, ready))
            if cause and counts.scaling:
                unit, slot = f"group {group} of {name}", "canary" if is_canary else "default"
                report.blockers.append(
                    WaitingUnit(unit, slot, cause.reason, cause.message, stuck=not cause.expected)
                )


def _unit_name(replica: Replica, revision: str) -> str:
    return f"replica {replica.index} of {revision}"


def _cause_and_clock(replica: Replica, move: Move | None, now: float) -> tuple[Cause, Clock | None]:
    stored = move.blocker if move else None
    if move is None or stored is None or stored.replica != replica.index:
        return replica.cause or _STARTING, None
    clocks = next((each.clocks for each in move.timed if each.index == replica.index), Clocks())
    placed = stored.clock == "Ready"
    clock = Clock.of(clocks, stored.deadline, stored.on_deadline, now, placed=placed)
    # Only the controller knows whom it is queued behind, or what keeps its set from being made.
    queued = bool(move.waiting_for) and not placed
    if stored.reason and (queued or replica.cause is None):
        return Cause(stored.reason, stored.message, expected=queued), clock
    return replica.cause or _STARTING, clock
