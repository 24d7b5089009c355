"""A PodCliqueSet's report. Counts come from its pods, so they hold while the controller is down."""

from collections.abc import Iterator

from controller.api import conditions, labels
from controller.api.core.pod import Pod
from controller.api.failures import PodFailure
from controller.api.grove.podcliqueset import PodCliqueSet, SetStatus
from controller.api.lws.leaderworkerset import written_as
from controller.api.rollout import Rollout
from controller.cli.explain.nodes import accelerators_of
from controller.cli.explain.report import (
    Clock,
    Component,
    Serving,
    WaitingUnit,
    WorkloadReport,
    by_urgency,
)
from controller.cli.snapshot import Snapshot, serving_owner
from controller.planning.changes import revision_changes
from controller.planning.diagnosis import (
    NOT_READY,
    UNSCHEDULABLE,
    Cause,
    after_failure,
    has_started,
    why_unplaced,
    why_unready,
)
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.rollout.budget import READY_TIMEOUT
from controller.planning.rollout.disruptions import DRAINING
from controller.planning.workload.awaited import last_failure
from controller.planning.workload.desired import Desired, desired_state
from controller.planning.workload.layout import PlannedUnit
from controller.planning.workload.status import availability
from controller.planning.workload.summary import summarize

_NOT_PLACED_YET = Cause(UNSCHEDULABLE, "it has not been placed yet", expected=True)
_NORMAL_WAITS = ("Creating", "Updating", "RollingBack", "ReplicasNotReady", NOT_READY, DRAINING)


def report_set(owner: PodCliqueSet, snapshot: Snapshot, now: float) -> WorkloadReport:
    metadata, status = owner.metadata, owner.status
    resource, written = written_as(metadata)
    report = WorkloadReport(resource.kind, *written.key)
    report.owner = serving_owner(owner)
    inputs = snapshot.plan_input(owner, now)
    if inputs is None:
        # The snapshot may lack another operator's pods.
        if status.available_replicas or any(pod.ready for pod in snapshot.pods(metadata)):
            report.serving = Serving.YES
        return report

    desired, rollout = desired_state(inputs), stored_rollout(status)
    report.from_revision, report.to_revision = _earlier_revision(desired, rollout), rollout.target
    if {report.from_revision, report.to_revision} <= inputs.history.keys():
        ends = (inputs.history[name] for name in (report.from_revision, report.to_revision))
        report.changes = revision_changes(*ends)
    report.started_at = status.update.started_at if status.update else None
    _count(report, desired)
    if inputs.revision.hash != rollout.target:  # its revision could not be stored, so none is new
        for each in report.components:
            each.old_ready, each.new_ready = each.ready, 0
    if rollout.abort:
        components = (each for replica in desired.turns.replicas for each in replica.components)
        report.aborted_units = sum(not unit.updated for each in components for unit in each.units)
    waiting = list(_blockers(desired, status, now))
    report.blockers = by_urgency([blocker for blocker, _ in waiting])
    stuck = {unit for blocker, unit in waiting if blocker.stuck}
    report.idle_accelerators = accelerators_of(_idle_pods(desired, stuck))
    return report


def _idle_pods(desired: Desired, stuck: set[PlannedUnit]) -> Iterator[Pod]:
    """Those of stuck units, and all of a set replica that one of them keeps from serving."""
    for layout, _ in desired.layouts:
        down = [unit for unit in layout.units if unit in stuck and not unit.view.ready]
        for unit in down if layout.plan.view.available or not down else layout.units:
            yield from unit.pods


def _earlier_revision(desired: Desired, rollout: Rollout) -> str:
    """The stable one, or after an undo, the one that pods are coming back from."""
    if not (rollout.stable and (rollout.moving or rollout.abort)):
        return ""
    pods = (pod for each in desired.view.replicas for pod in each.pods())
    running = (pod.metadata.labels.get(labels.REVISION, "") for pod in pods)
    return next((each for each in (rollout.stable, *running) if each != rollout.target), "")


def _count(report: WorkloadReport, desired: Desired) -> None:
    summaries = summarize(desired)
    report.components = [
        Component(
            name,
            each.wanted,
            each.floor,
            each.old_ready,
            each.new_ready,
            each.surge_pending,
            each.surge_placed,
            each.surge_ready,
        )
        for name, each in summaries.items()
    ]
    if availability(desired).holds:
        short = any(each.replicas_below_floor for each in summaries.values())
        report.serving = Serving.REDUCED if short else Serving.YES
    elif not any(each.wanted for each in summaries.values()):
        report.serving = Serving.IDLE


def _blockers(
    desired: Desired, status: SetStatus, now: float
) -> Iterator[tuple[WaitingUnit, PlannedUnit]]:
    moving = (unit for each in status.drains if each.nodes for unit in each.timed)
    timed = {each.key: each for each in (*moving, *stored_rollout(status).timed)}
    for layout, _ in desired.layouts:
        for unit in layout.units:
            view = unit.component.view
            noun = f"{'surge ' if unit.surge else ''}{'replica' if view.group else 'pod'}"
            name = f"{noun} {unit.index} of {view.object_name}"
            awaited = status.update and unit.index in unit.component.steps.awaited
            if awaited and unit.view.ready and now < unit.view.steady_at:
                yield WaitingUnit.restarted(name, view.name, unit.view.steady_at), unit
            # A unit that the next step would replace is not yet in anyone's way.
            if unit.view.pods and not unit.pods:
                continue
            if unit.view.ready:
                yield from ((x, unit) for x in _short_of_pods(unit, layout.plan.view.index, status))
                continue
            entry = timed.get((layout.plan.view.index, view.name, unit.index))
            clock = None
            if entry:
                clock = Clock.of(
                    entry.clocks, entry.deadline, entry.policy, now, placed=unit.placed
                )
            cause = _cause(
                unit, layout.plan.view.index, status, last_failure(unit, desired.failures)
            )
            named = (pod.metadata.name for pod in unit.pods if pod.metadata.name in cause.message)
            stuck, pod = _is_stuck(unit, cause, clock, now), next(named, "")
            yield WaitingUnit(name, view.name, *cause[:2], stuck, pod, clock), unit


def _short_of_pods(unit: PlannedUnit, replica: int, status: SetStatus) -> Iterator[WaitingUnit]:
    """A group replica serves without its pods above `minAvailable`, but one of those is stuck."""
    component = unit.component.view.name
    if all(slot.pod and slot.pod.ready for slot in unit.slots):
        return
    for each in status.stuck:
        if (each.component, each.replica, each.index) == (component, replica, unit.index):
            named = (pod.metadata.name for pod in unit.pods if pod.metadata.name in each.message)
            name = f"a pod above minAvailable in {unit.name}"
            yield WaitingUnit(name, component, each.reason, each.message, True, next(named, ""))


def _cause(unit: PlannedUnit, replica: int, status: SetStatus, failure: PodFailure | None) -> Cause:
    """Pods say why they are not ready. Only the controller knows why it holds one back."""
    if unit.placed:
        cause = after_failure(why_unready(unit.pods), failure, unit.pods)
        return cause or Cause(NOT_READY, "it is starting", expected=True)
    stored = [
        each
        for each in status.stuck
        if each.component == unit.component.view.name
        and (each.reason != NOT_READY or (each.replica, each.index) == (replica, unit.index))
    ]
    stored.sort(key=lambda each: (each.replica, each.index) != (replica, unit.index))
    if not stored:
        return why_unplaced(unit.pods) or _NOT_PLACED_YET
    # Ready takes a unit's reason only if that is more than a normal wait.
    ready = conditions.find(status.conditions, conditions.READY)
    normal = ready is not None and ready.reason in _NORMAL_WAITS
    return Cause(stored[0].reason, stored[0].message, expected=normal)


def _is_stuck(unit: PlannedUnit, cause: Cause, clock: Clock | None, now: float) -> bool:
    if clock and clock.half_spent(now):
        return True
    if not (cause.expected and unit.placed):
        return not cause.expected
    on_trial = unit.index in unit.component.steps.awaited and unit.component.has_turn
    return not (on_trial or clock) and any(_loads_for_too_long(pod, now) for pod in unit.pods)


def _loads_for_too_long(pod: Pod, now: float) -> bool:
    """With no clock to go by, a pod that has never passed its probe is stuck after a while."""
    return not pod.ready and has_started(pod) and now >= pod.scheduled_at + READY_TIMEOUT / 2
