"""A KFService's report. Counts come from its pods, so they hold while the controller is down."""

from collections.abc import Iterator, Mapping

from controller.api import conditions, labels
from controller.api.grove.revision import Revision as Templates
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.kfservice.status import AcceptedSpec, ServiceStatus
from controller.api.rollout import Clocks
from controller.cli.explain.report import (
    Clock,
    Component,
    Problem,
    Serving,
    ShownState,
    Traffic,
    WaitingUnit,
    WorkloadReport,
    by_urgency,
    state_of,
)
from controller.cli.snapshot import Snapshot
from controller.planning.changes import revision_changes
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.rollout.budget import budget_for
from controller.planning.serving.observed import ObservedRevision, Replica

_STARTING = Cause(NOT_READY, "it is starting", expected=True)
_Observed = Mapping[str, ObservedRevision]


def report_service(service: KFService, snapshot: Snapshot, now: float) -> WorkloadReport:
    metadata, status = service.metadata, service.status
    report = WorkloadReport(KFSERVICE.kind, metadata.namespace, metadata.name, url=status.url)
    report.paused = metadata.annotations.get(labels.PAUSED) == "true"
    stalled = conditions.find(status.conditions, conditions.STALLED)
    if stalled and stalled.reason == conditions.INVALID_SPEC:
        report.refusal, report.state = Problem(stalled.reason, stalled.message), ShownState.INVALID
    intent = status.accepted
    if intent is None:
        return report

    observed = snapshot.served_revisions(service)
    _name_revisions(report, status, intent)
    sets = snapshot.sets_of(service)
    if report.from_revision in sets and report.to_revision in sets:
        ends = (sets[name].spec.template for name in (report.from_revision, report.to_revision))
        report.changes = revision_changes(*map(Templates.of, ends))
    report.components = list(_slots(status, intent, observed))
    report.traffic = list(_traffic(status, intent, observed))
    report.serving = _serving(report, status)
    pods = [pod.metadata.name for each in sets.values() for pod in snapshot.pods(each.metadata)]
    report.blockers = by_urgency(list(_blockers(status, intent, observed, now)))
    for blocker in report.blockers:
        blocker.pod = next((name for name in pods if name in blocker.message), "")
    ready = conditions.find(status.conditions, conditions.READY)
    if ready and ready.reason == "ServiceConflict":
        report.warnings.append(ready.message)
    report.state = state_of(
        report,
        now,
        rolling=bool(status.rollouts or status.routing_pending_since),
        rolling_back=any(each.rollback for each in status.rollouts),
    )
    if status.routing_pending_since and report.state is ShownState.STARTING and status.default:
        report.state = ShownState.UPDATING if status.default.traffic else ShownState.STARTING
    return report


def _name_revisions(report: WorkloadReport, status: ServiceStatus, intent: AcceptedSpec) -> None:
    aborted = status.revision(status.aborted_revision)
    report.to_revision = intent.default.revision
    if status.rollouts:
        rollout = status.rollouts[0]
        report.from_revision, report.to_revision = rollout.from_revision, rollout.to_revision
        report.started_at = rollout.started_at
    if aborted and aborted.abort:
        report.abort = Problem(aborted.abort.reason, aborted.abort.message, aborted.abort.at)
        if not status.rollouts or status.rollouts[0].rollback:
            report.from_revision, report.to_revision = status.completed_revision, aborted.name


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
        floor = budget_for(intent.rollout, wanted, 1, without_surge=rollout.without_surge).floor
    slot = Component(
        "default", wanted, floor, sum(_ready(observed, name) for name in old), _ready(observed, new)
    )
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
        rollout = next((each for each in status.rollouts if each.to_revision == record.name), None)
        stored = rollout.blocker if rollout else None
        timed = {each.index: each.clocks for each in rollout.timed} if rollout else {}
        for replica in observed.get(record.name, ObservedRevision()).best(record.replicas):
            if replica.ready:
                continue
            cause, clock = replica.cause, None
            if stored and stored.replica == replica.index:
                clocks = timed.get(replica.index, Clocks())
                placed = stored.clock == "Ready"
                clock = Clock.of(clocks, stored.deadline, stored.on_deadline, now, placed=placed)
                if cause is None and stored.reason:  # what keeps its set from being made
                    cause = Cause(stored.reason, stored.message)
            fell = record.failing or record.lost_replicas > 0
            yield _blocker(record.name, slot, replica, cause or _STARTING, clock, now, fell=fell)


def _blocker(
    revision: str,
    slot: str,
    replica: Replica,
    cause: Cause,
    clock: Clock | None,
    now: float,
    *,
    fell: bool,
) -> WaitingUnit:
    refused = not replica.placed and not cause.expected
    stuck = fell or replica.broken or refused or bool(clock and clock.half_spent(now))
    unit = f"replica {replica.index} of {revision}"
    return WaitingUnit(unit, slot, cause.reason, cause.message, stuck, clock=clock)
