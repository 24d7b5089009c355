"""What happens next if nobody acts, and the commands that help."""

from collections.abc import Iterator

from controller.api.kfservice.service import KFService
from controller.api.times import format_duration
from controller.cli.explain.report import ShownState, Suggestion, WaitingUnit, WorkloadReport
from controller.cli.explain.services import report_service
from controller.cli.explain.sets import report_set
from controller.cli.snapshot import Snapshot, Workload, reference
from controller.planning.diagnosis import NOT_READY

# Allows for a busy controller, and for this machine's clock being a little ahead.
_LATE_SECONDS = 15


def explain(workload: Workload, snapshot: Snapshot, flags: str, now: float) -> WorkloadReport:
    """`flags` take a suggested command to the workload's cluster and namespace."""
    if isinstance(workload, KFService):
        report = report_service(workload, snapshot, now)
    else:
        report = report_set(workload, snapshot, now)
    if workload.status.observed_generation != workload.metadata.generation:
        report.warnings.append(
            "The controller has not seen the latest spec, so this is about the one before."
            if report.to_revision
            else "The controller has not seen it yet."
        )
        report.state = ShownState.PENDING if report.state is ShownState.READY else report.state
    if report.paused and report.state is not ShownState.PAUSED:
        report.warnings.append("It is paused, so the next update will wait for a resume.")
    if any(_is_late(each, now) for each in report.blockers):
        report.warnings.append("A deadline passed and nothing happened. Is the controller running?")
    report.next = _next(report, now)
    report.suggestions = list(_suggestions(report, flags, workload.status.completed_revision))
    return report


def _is_late(blocker: WaitingUnit, now: float) -> bool:
    clock = blocker.clock
    left = clock.left(now) if clock and clock.on_deadline != "Wait" else None
    return left is not None and left < -_LATE_SECONDS


def _next(report: WorkloadReport, now: float) -> str:
    old, new = report.from_revision, report.to_revision
    match report.state:
        case ShownState.INVALID:
            running = "What is running stays as it is" if new else "Nothing starts"
            return f"{running} until the spec is fixed."
        case ShownState.PENDING:
            return "Nothing changes until the controller sees the spec."
        case ShownState.PAUSED:
            what = "The rollback" if report.abort else "The update"
            return f"{what} and its clocks stand still until you resume it."
        case ShownState.ABORTED:
            return f"It stays on {old} until you retry, or change the pods or the update settings."
        case ShownState.DEGRADED:
            return "No update is under way, so no deadline applies. It recovers with its pods."
        case ShownState.ROLLING_BACK:
            return f"Updated units return to {old}, within the same budget."
        case ShownState.READY:
            return ""
    return _at_deadline(report, now) or (f"It goes on until {new} is ready." if new else "")


def _at_deadline(report: WorkloadReport, now: float) -> str:
    clock = next((each.clock for each in report.blockers if each.clock), None)
    left = clock.left(now) if clock else None
    if clock is None or left is None:
        return "It waits its turn, and its clock stands still meanwhile." if clock else ""
    if clock.on_deadline == "Wait" and left <= 0:
        return "It waits, and goes on by itself if the cause goes away."
    outcome = {
        "Abort": f"{report.to_revision} is aborted and {report.from_revision} stays in service",
        "ContinueWithoutSurge": "the surge is dropped and units are replaced in place, which "
        "lowers capacity",
    }.get(clock.on_deadline, "it is reported as Stalled and goes on waiting")
    if left <= 0:
        return f"The deadline has passed: as soon as the controller acts, {outcome}."
    until = "placed" if clock.timeout == "scheduleTimeout" else "ready"
    return f"Unless it is {until} within {format_duration(left)}, {outcome}."


def _suggestions(report: WorkloadReport, flags: str, completed: str) -> Iterator[Suggestion]:
    target, state = reference(report.kind, report.name), report.state

    def ours(verb: str, purpose: str) -> Suggestion:
        return Suggestion(f"tidegate {verb} {target} {flags}", purpose)

    if report.owner:
        yield Suggestion(f"tidegate status kfservice/{report.owner} {flags}", "see its KFService")
        return
    if report.paused:
        yield ours("resume", "go on")
    if state is ShownState.INVALID:
        yield Suggestion(f"kubectl edit {target} {flags}", "fix the field")
    yield from _inspections(report, flags)
    under_way = state in (
        ShownState.UPDATING,
        ShownState.STUCK,
        ShownState.STALLED,
        ShownState.PAUSED,
    )
    if under_way and report.from_revision and not report.abort:
        if completed not in ("", report.to_revision):  # an abort leads only there
            yield ours("abort", "go back now")
        if state in (ShownState.UPDATING, ShownState.STUCK):
            yield ours("pause", "stop the clock")
    if report.abort:
        yield ours("retry", "try again")
        yield ours("undo", "put the spec back")
    if state is ShownState.READY and any(each.role == "canary" for each in report.traffic):
        yield ours("promote", "make the canary the default")
        yield ours("undo", "remove the canary")


def _inspections(report: WorkloadReport, flags: str) -> Iterator[Suggestion]:
    blocker = next((each for each in report.blockers if each.stuck), None)
    if blocker is None:
        return
    if blocker.reason == NOT_READY and blocker.pod:
        yield Suggestion(f"kubectl describe pod {blocker.pod} {flags}", "see its events")
        yield Suggestion(f"kubectl logs {blocker.pod} --all-containers {flags}", "read its logs")
    elif blocker.reason != NOT_READY:
        yield Suggestion(f"kubectl describe nodes {flags}", "see what holds the room")
