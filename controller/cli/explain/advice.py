"""What happens next if nobody acts, and the commands that help."""

from collections.abc import Collection, Iterator

from controller.api.conditions import INVALID_SPEC
from controller.api.core.builtin import Node
from controller.api.kfservice.service import KFService
from controller.api.kfservice.trial import Judgement
from controller.api.rollout import Hold, Phase, StepWait
from controller.api.times import format_duration
from controller.cli.aborts import latest_change, what_ends_abort
from controller.cli.explain.disruptions import add_disruptions
from controller.cli.explain.nodes import add_nodes
from controller.cli.explain.report import (
    Serving,
    ShownState,
    Suggestion,
    WaitingUnit,
    WorkloadReport,
)
from controller.cli.explain.rollout import add_rollout
from controller.cli.explain.services import report_service
from controller.cli.explain.sets import report_set
from controller.cli.explain.trials import after_step
from controller.cli.inferenceservices import ComponentService, written_changes
from controller.cli.kubectl import Access
from controller.cli.snapshot import Snapshot, Workload, is_paused, reference, rollouts_of, with_part
from controller.planning.diagnosis import GANG_INCOMPLETE, NOT_READY, UNSCHEDULABLE
from controller.planning.serving.state import slot_budget

# Allows for a busy controller, and for this machine's clock being a little ahead.
_LATE_SECONDS = 15
_FOR_ALL_COMPONENTS = ("pause", "resume", "retry")


def explain(
    workload: Workload, snapshot: Snapshot, access: Access, now: float, nodes: Collection[Node] = ()
) -> WorkloadReport:
    if isinstance(workload, KFService):
        report = report_service(workload, snapshot, now)
    else:
        report = report_set(workload, snapshot, now)
    if isinstance(workload, ComponentService) and report.changes:
        records = snapshot.stored_revisions(workload.metadata)
        own = written_changes(workload, records, report.from_revision, report.to_revision)
        report.changes = own or report.changes
    report.paused = is_paused(workload)
    add_disruptions(report, workload, snapshot)
    add_rollout(report, workload)
    add_nodes(report, snapshot.all_pods(workload), nodes)
    if workload.status.observed_generation != workload.metadata.generation:
        report.warnings.append(
            "The controller has not seen the latest spec, so this is about the one before."
            if report.to_revision
            else "The controller has not seen it yet."
        )
        report.state = ShownState.PENDING if report.state is ShownState.READY else report.state
    if report.paused and not report.started_at and report.state is not ShownState.PAUSED:
        report.warnings.append("It is paused, so the next update will wait for a resume.")
    if Hold.ON_DELETE in report.holds and report.from_revision and not report.abort:
        report.warnings.append("Under OnDelete, a pod is updated only when you delete it.")
    report.warnings += [f"A write is refused: {each.message}" for each in report.refused_writes]
    if any(_is_late(each, now) for each in report.blockers):
        report.warnings.append("A deadline passed and nothing happened. Is the controller running?")
    report.next = _next(report, now)
    report.suggestions = list(_suggestions(report, workload, access))
    return report


def _is_late(blocker: WaitingUnit, now: float) -> bool:
    clock = blocker.clock
    left = clock.left(now) if clock and clock.on_deadline != "Wait" else None
    return left is not None and left < -_LATE_SECONDS


def _next(report: WorkloadReport, now: float) -> str:
    old, new = report.from_revision, report.to_revision
    if report.step and not (report.paused or report.refusal or report.disruption):
        return _at_deadline(report, now) or after_step(report)
    match report.state:
        case ShownState.INVALID:
            runs = new or report.serving is Serving.YES
            running = "What is running stays as it is" if runs else "Nothing starts"
            in_spec = report.refusal and report.refusal.reason == INVALID_SPEC
            return f"{running} until {'the spec' if in_spec else 'that'} is fixed."
        case ShownState.PENDING:
            return "Nothing changes until the controller sees the spec."
        case ShownState.PAUSED:
            return _while_paused(report)
        case ShownState.ABORTED:
            return _after_abort(report)
        case ShownState.RESTART_LOOP:
            return "It is restarted again after each failure, with a longer back-off each time."
        case ShownState.DRAIN_BLOCKED:
            return "It serves on where it is, and the drain waits. It moves once the cause is gone."
        case ShownState.DRAINING:
            return _at_deadline(report, now) or "Each old unit goes once its successor is ready."
        case ShownState.DEGRADED if not report.refused_writes:
            return "No update is under way, so no deadline applies. It recovers with its pods."
        case ShownState.ROLLING_BACK:
            return f"Updated units return to {old}, within the same budget."
        case ShownState.READY:
            untried = f"{new} is tried once there are replicas. If it fails, {old} comes back."
            return untried if report.untried else ""
    return _at_deadline(report, now) or _without_deadline(report)


def _while_paused(report: WorkloadReport) -> str:
    if Hold.PARTITION in report.holds and not report.paused:
        return f"Units below the partition stay on {report.from_revision} until you lower it."
    what = "The rollback" if report.abort else "The update"
    return f"{what} and its clocks stand still until you resume it."


def _after_abort(report: WorkloadReport) -> str:
    old, until = report.from_revision, what_ends_abort(report.abort_kind)
    if Hold.ON_DELETE in report.holds and report.aborted_units:
        return (
            f"Under OnDelete, a unit returns to {old} only when you delete its pod. "
            f"The abort lasts until {until}."
        )
    return f"It stays on {old} until {until}."


def _without_deadline(report: WorkloadReport) -> str:
    if report.refused_writes:
        return "The controller keeps trying the write, and goes on once it is accepted."
    if Hold.REVISION_LOST in report.holds and report.abort:
        return f"{report.from_revision} can't be made again, so it waits for a spec that works."
    heading = report.from_revision if report.phase is Phase.ROLLBACK_STUCK else report.to_revision
    return f"It goes on until {heading} is ready." if heading else ""


def _at_deadline(report: WorkloadReport, now: float) -> str:
    clock = next((each.clock for each in report.blockers if each.clock), None)
    left = clock.left(now) if clock else None
    if clock is None or left is None:
        return "It waits its turn, and its clock stands still meanwhile." if clock else ""
    if clock.on_deadline == "Wait" and left <= 0:
        return "It waits, and goes on by itself if the cause goes away."
    then = "is started again" if report.serving is Serving.NO else "stays in service"
    outcome = {
        "Abort": f"{report.to_revision} is aborted and {report.from_revision} {then}",
        "ContinueWithoutSurge": "the surge is dropped and units are replaced in place, which "
        "lowers capacity",
    }.get(clock.on_deadline, "it is reported as Stalled and goes on waiting")
    if left <= 0:
        return f"The deadline has passed: as soon as the controller acts, {outcome}."
    until = "placed" if clock.timeout == "scheduleTimeout" else "ready"
    return f"Unless it is {until} within {format_duration(left)}, {outcome}."


def _suggestions(
    report: WorkloadReport, workload: Workload, access: Access
) -> Iterator[Suggestion]:
    target, state = reference(report.kind, report.name), report.state
    flags, rollouts = access.flags(report.namespace), rollouts_of(workload)

    def ours(verb: str, purpose: str) -> Suggestion:
        part = "" if verb in _FOR_ALL_COMPONENTS else report.part
        return Suggestion(f"tidegate {verb} {with_part(target, part)} {flags}", purpose)

    if report.owner:
        yield Suggestion(f"tidegate status kfservice/{report.owner} {flags}", "see its KFService")
        return
    if report.paused:
        yield ours("resume", "go on")
    yield from (ours(*each) for each in _verbs_for_trials(report, has_canary="canary" in rollouts))
    if report.refusal and report.refusal.reason == INVALID_SPEC:
        yield Suggestion(f"kubectl edit {target} {flags}", "fix the field")
    yield from _inspections(report, access)
    yield from _ways_out_of_a_drain(report, access)
    if isinstance(workload, KFService) and _would_fit_one_at_a_time(report, workload):
        patch = '{"spec":{"rollout":{"maxSurge":1}}}'
        command = f"kubectl patch {target} --type merge -p '{patch}' {flags}"
        yield Suggestion(command, "set maxSurge: 1, which needs room for only one more replica")
    # Going back costs a start of every pod, and mends no node.
    blames_nodes = report.lacks_room or report.drains or any(each.pods for each in report.nodes)
    for slot, rollout in rollouts.items():
        # A canary that serves can be aborted too, but `undo` is the way to remove it.
        if rollout.can_abort and (rollout.moving or (slot == "default" and not blames_nodes)):
            verb = f"abort --{slot}" if len(rollouts) > 1 else "abort"
            yield ours(verb, "go back now")
    clocks = [each.clock for each in report.blockers if each.clock]
    stands_still = clocks and not any(each.deadline for each in clocks)
    under_way = state in (ShownState.UPDATING, ShownState.STUCK) and report.from_revision
    if under_way and not stands_still:
        yield ours("pause", "stop the clock")
    if report.abort:
        yield ours("retry", "try again")
        yield ours("undo", "put the spec back")
    if state is ShownState.READY and latest_change(rollouts) == "canary":
        yield ours("undo", "remove the canary")


def _verbs_for_trials(report: WorkloadReport, *, has_canary: bool) -> Iterator[tuple[str, str]]:
    worse = {each.slot for each in report.trials if each.verdict is Judgement.FAILED}
    if "canary" in worse and not report.abort:
        yield "abort --canary", "take its traffic away"
    elif report.state is ShownState.READY and has_canary:
        yield "promote", "make the canary the default"
    if report.step and "default" not in worse:
        if report.step.waits_for is StepWait.PROMOTION:
            yield "promote", "end this step"
        elif report.step.inconclusive:
            yield "promote --force", "go on with no verdict"


def _would_fit_one_at_a_time(report: WorkloadReport, service: KFService) -> bool:
    """Whether a blue-green of several replicas is stuck for room, or was aborted for it."""
    accepted, rollout = service.status.accepted, rollouts_of(service)["default"]
    if accepted is None or rollout.without_surge:
        return False
    count = report.components[0].wanted
    reasons = {
        each.reason for each in report.blockers if each.stuck and each.component == "default"
    }
    move = service.status.move("default")
    if not (move and move.strategy == "BlueGreen"):
        reasons = {rollout.abort.reason} if rollout.abort else set()
    blue_green = slot_budget(accepted, count, without_surge=False).surge >= count > 1
    return blue_green and not reasons.isdisjoint((UNSCHEDULABLE, GANG_INCOMPLETE))


def _inspections(report: WorkloadReport, access: Access) -> Iterator[Suggestion]:
    flags = access.flags(report.namespace)
    if report.waiting_for:
        namespace, _, name = report.waiting_for.partition("/")
        yield Suggestion(f"tidegate status {name} {access.flags(namespace)}", "see the one ahead")
    if stranded := [pod for each in report.nodes if each.state == "lost" for pod in each.pods]:
        lost = " ".join(each.name for each in report.nodes if each.state == "lost" and each.pods)
        yield Suggestion(
            f"kubectl delete node {lost} {access.flags()}".strip(), "if it is gone for good"
        )
    stuck = (each for each in report.blockers if each.stuck and each.pod not in stranded)
    blocker = next(stuck, None)
    if blocker and blocker.reason == NOT_READY and blocker.pod:
        yield Suggestion(f"kubectl describe pod {blocker.pod} {flags}", "see its events")
        yield Suggestion(f"kubectl logs {blocker.pod} --all-containers {flags}", "read its logs")


def _ways_out_of_a_drain(report: WorkloadReport, access: Access) -> Iterator[Suggestion]:
    if not (blocked := [each for each in report.drains if each.blocked]):
        emptied = [each.name for each in report.nodes if each.cordoned and not each.pods]
        if emptied and report.drains:
            command = f"kubectl uncordon {' '.join(emptied)} {access.flags()}".strip()
            yield Suggestion(command, "give the room back, once the work is done")
        return
    nodes = {name for each in blocked for name in each.nodes}
    if cordoned := sorted(nodes - {each.name for each in report.nodes if not each.cordoned}):
        command = f"kubectl uncordon {' '.join(cordoned)} {access.flags()}".strip()
        yield Suggestion(command, "call off the drain")
    if report.lacks_room and not any(each.without_surge for each in blocked):
        target, flags = reference(report.kind, report.name), access.flags(report.namespace)
        purpose = "set onScheduleTimeout: ContinueWithoutSurge, and run one unit short"
        yield Suggestion(f"kubectl edit {target} {flags}", purpose)
