"""The Events that a change of status amounts to. Only a status that was written gets any."""

from collections.abc import Iterator

from controller.api.conditions import EVICTIONS_HELD, STALLED, find
from controller.api.failures import POD_FAILED, new_failures
from controller.api.kfservice.status import MODELS_ROUTED, RevisionStatus, ServiceStatus
from controller.api.kfservice.trial import Judgement
from controller.api.rollout import StepWait
from controller.planning.rollout.disruptions import Event, disruption_events
from controller.planning.rollout.report import (
    PROBATION_FAILED,
    PROBATION_PASSED,
    fell_back,
    passed_probation,
)

ABORTED = "RolloutAborted"


def events_between(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    for failure in new_failures(before.failures, after.failures):
        yield Event(POD_FAILED, failure.message, warning=True)
    for message in after.accepted.ignored if after.accepted else ():
        if not (before.accepted and message in before.accepted.ignored):
            yield Event("AnnotationIgnored", message, warning=True)
    yield from _rollout_events(before, after)
    yield from _step_events(before, after)
    yield from disruption_events(before, after)
    yield from _newly_false(before, after)
    for record in after.revisions:
        yield from _revision_events(before.revision(record.name), record)
    yield from _group_events(before, after)
    if (split := _split(after)) and split != _split(before):
        yield Event("TrafficShifted", split)
    known = {each.code for each in before.last_errors}
    for error in after.last_errors:
        if error.code not in known:
            yield Event(error.code, error.description, warning=True)
    stalled, earlier = find(after.conditions, STALLED), find(before.conditions, STALLED)
    is_news = stalled and not (earlier and earlier.reason == stalled.reason)
    if stalled and is_news and not new_aborts(before, after):
        yield Event(stalled.reason, stalled.message, warning=True)


def new_aborts(before: ServiceStatus, after: ServiceStatus) -> list[str]:
    """The reason of each."""
    known = {
        each.name: (each.abort.at, each.abort.reason) for each in before.revisions if each.abort
    }
    aborts = ((each.name, each.abort) for each in after.revisions)
    return [
        abort.reason
        for name, abort in aborts
        if abort and (abort.at, abort.reason) != known.get(name)
    ]


def _newly_false(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    for condition in (EVICTIONS_HELD, MODELS_ROUTED):
        now, was = (find(each.conditions, condition) for each in (after, before))
        if now and now.status == "False" and not (was and was.status == "False"):
            yield Event(now.reason, now.message, warning=True)


def _rollout_events(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    for rollout in after.rollouts:
        earlier, name = before.move(rollout.slot), rollout.to_revision
        if earlier is None or earlier.to_revision != name:
            reason = "RollbackStarted" if rollout.rollback else "RolloutStarted"
            yield Event(reason, f"{rollout.slot} moves to {name} ({rollout.strategy})")
        elif rollout.without_surge and not earlier.without_surge:
            message = f"{name} timed out, and goes on by replacing old replicas"
            yield Event("ContinuingWithoutSurge", message, warning=True)
    returned = after.rollout is not None and after.rollout.moving  # from probation
    if after.completed_revision not in ("", before.completed_revision) and not returned:
        yield Event("RolloutCompleted", f"{after.completed_revision} is the default")
    if passed := passed_probation(before.rollout, after.rollout):
        yield Event(PROBATION_PASSED, passed)
    if message := fell_back(before.rollout, after.rollout):
        yield Event(PROBATION_FAILED, message, warning=True)


def _step_events(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    for trial in after.trials:
        earlier = before.trial(trial.slot)
        is_news = not (earlier and (earlier.id, earlier.verdict) == (trial.id, trial.verdict))
        if is_news and trial.verdict is Judgement.FAILED and not new_aborts(before, after):
            message = f"{trial.revision} is worse than {trial.baseline}: {trial.message}"
            yield Event("RevisionWorse", message, warning=True)
    rollout, was = after.rollout, before.rollout
    if not (rollout and rollout.step and after.accepted):
        return
    step, steps = rollout.step, after.accepted.rollout.steps
    previous = was.step if was and was.started_at == rollout.started_at else None
    if rollout.stepping and (previous is None or previous.index != step.index):
        where = f"step {step.index + 1} of {len(steps)}: {steps[step.index]}"
        yield Event("StepStarted", f"{rollout.target} begins {where}")
    elif previous and previous.waits_for is not step.waits_for is StepWait.PROMOTION:
        message = f"{rollout.target} waits at step {step.index + 1} for `tidegate promote`"
        yield Event("StepPaused", message)


def _revision_events(before: RevisionStatus | None, after: RevisionStatus) -> Iterator[Event]:
    before, name = before or RevisionStatus(after.name), after.name
    if after.abort and after.abort != before.abort:
        yield Event(ABORTED, f"{name}: {after.abort.reason}: {after.abort.message}", warning=True)
    if after.verified and after.failing and not before.failing:
        yield Event("RevisionFailing", f"{name} has no ready replica", warning=True)
    if before.failing and before.verified and after.ready_replicas:
        yield Event("RevisionRecovered", f"{name} is ready again")
    if after.replicas != before.replicas:
        yield Event("Scaled", f"{name} goes from {before.replicas} to {after.replicas} replicas")


def _group_events(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    earlier = {each.revision: each.replicas for each in before.group_counts}
    for each in after.group_counts:
        for group, count in each.replicas.items():
            if (was := earlier.get(each.revision, {}).get(group, count)) != count:
                message = f"{group} of {each.revision} goes from {was} to {count} replicas"
                yield Event("Scaled", message)


def _split(status: ServiceStatus) -> str:
    return ", ".join(
        f"{each.name} gets {each.traffic}%" for each in status.revisions if each.traffic
    )
