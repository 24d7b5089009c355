"""The Events that a change of status amounts to. Only a status that was written gets any."""

from collections.abc import Iterator
from typing import NamedTuple

from controller.api.conditions import STALLED, find
from controller.api.kfservice.status import RevisionStatus, ServiceStatus

ABORTED = "RolloutAborted"


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


def events_between(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    yield from _rollout_events(before, after)
    for record in after.revisions:
        yield from _revision_events(before.revision(record.name), record)
    if (split := _split(after)) and split != _split(before):
        yield Event("TrafficShifted", split)
    stalled, earlier = find(after.conditions, STALLED), find(before.conditions, STALLED)
    is_news = stalled and not (earlier and earlier.reason == stalled.reason)
    if stalled and is_news and not new_aborts(before, after):
        yield Event(stalled.reason, stalled.message, warning=True)


def new_aborts(before: ServiceStatus, after: ServiceStatus) -> list[str]:
    """The reason of each."""
    known = [record.abort for record in before.revisions]
    return [each.abort.reason for each in after.revisions if each.abort and each.abort not in known]


def _rollout_events(before: ServiceStatus, after: ServiceStatus) -> Iterator[Event]:
    for rollout in after.rollouts:
        earlier, name = before.rollout(rollout.slot), rollout.to_revision
        if earlier is None or earlier.to_revision != name:
            reason = "RollbackStarted" if rollout.rollback else "RolloutStarted"
            yield Event(reason, f"{rollout.slot} moves to {name} ({rollout.strategy})")
        elif rollout.without_surge and not earlier.without_surge:
            message = f"{name} timed out, and goes on by replacing old replicas"
            yield Event("ContinuingWithoutSurge", message, warning=True)
    if after.completed_revision not in ("", before.completed_revision):
        yield Event("RolloutCompleted", f"{after.completed_revision} is the default")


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


def _split(status: ServiceStatus) -> str:
    return ", ".join(
        f"{each.name} gets {each.traffic}%" for each in status.revisions if each.traffic
    )
