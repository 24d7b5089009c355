"""The part of a report that both kinds take from their stored rollouts."""

from controller.api import conditions
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.rollout import Phase
from controller.cli.aborts import is_untried
from controller.cli.explain.report import Probation, Problem, ShownState, WorkloadReport
from controller.cli.snapshot import Workload, rollouts_of
from controller.planning.diagnosis import NOT_READY, Cause
from controller.planning.rollout import disruptions
from controller.planning.rollout.report import State, Symptoms
from controller.planning.rollout.report import report as state_and_conditions

# The command line's names for these are older than the controller's, and scripts rely on them.
_SHOWN_AS = {
    State.CREATING: ShownState.STARTING,
    State.OVERDUE: ShownState.STALLED,
    State.REFUSED: ShownState.INVALID,
}


def add_rollout(report: WorkloadReport, workload: Workload) -> None:
    """Call it once the report has its blockers, as the state depends on them."""
    rollouts = rollouts_of(workload).values()
    main = next(iter(rollouts))
    report.phase, report.holds = main.phase, list(main.holds)
    report.untried, report.waiting_for = is_untried(main), main.waiting_for
    if main.phase is Phase.PROBATION:
        report.probation = Probation(main.target, main.stable, main.probation_ends_at)
    if abort := next((each.abort for each in rollouts if each.abort), None):
        report.abort = Problem(abort.reason, abort.message, abort.at)
        report.abort_kind = abort.kind
    report.refused_writes = [
        Problem(each.code, each.description, each.observed_at)
        for each in workload.status.last_errors
    ]
    symptoms = _symptoms(report, workload)
    if symptoms.refusal:
        report.refusal = Problem(symptoms.refusal.reason, symptoms.refusal.message)
    if symptoms.disruption:
        report.disruption = Problem(symptoms.disruption.reason, symptoms.disruption.message)
    if main.target or symptoms.refusal:
        state, findings = state_and_conditions(list(rollouts), symptoms)
        # A status from before the record says only in its conditions that a rollback is stuck.
        stuck = findings[0].reason == conditions.ROLLBACK_STUCK
        report.state = ShownState.ROLLBACK_STUCK if stuck else _shown(state, report)


def _symptoms(report: WorkloadReport, workload: Workload) -> Symptoms:
    """Units are judged by their pods, so one that fails shows while the controller is down."""
    if isinstance(workload, PodCliqueSet):
        moving = workload.status.update is not None
    else:
        shifting = workload.status.routing_pending_since or workload.status.state == State.UPDATING
        moving = bool(workload.status.rollouts or shifting)
    status = workload.status
    stalled = conditions.find(status.conditions, conditions.STALLED)
    cause = Cause(stalled.reason, stalled.message) if stalled else None
    refused = status.state == State.REFUSED or (cause and cause.reason == conditions.INVALID_SPEC)
    draining = disruptions.activity(status.drains) is not None
    unsettled = moving or draining or report.blockers or report.refused_writes
    return Symptoms(
        "",
        moving,
        unready=Cause(NOT_READY, "") if unsettled else None,
        refusal=cause if refused else None,
        lasting_error=cause,  # any stall that the record does not account for
        disruption=disruptions.stall(status.drains, status.restarts),
        draining=draining,
    )


def _shown(state: State, report: WorkloadReport) -> ShownState:
    """The controller's state, split by whether a unit is in trouble or only starting."""
    troubled = report.refused_writes or any(each.stuck for each in report.blockers)
    if state in (State.CREATING, State.UPDATING) and troubled:
        return ShownState.STUCK
    if state is State.DEGRADED and not troubled:
        return ShownState.STARTING
    return _SHOWN_AS.get(state) or ShownState(state.value)
