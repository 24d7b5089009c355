"""Events and abort counts for what a status write has just made true."""

from collections.abc import Iterator

from controller.api import conditions
from controller.api.failures import POD_FAILED, new_failures
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, SetStatus
from controller.api.kfservice.service import KFSERVICE
from controller.api.lws.leaderworkerset import written_as
from controller.api.rollout import Phase
from controller.kube.objects import ObjectMeta
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.rollout.disruptions import disruption_events
from controller.planning.rollout.report import (
    PROBATION_FAILED,
    PROBATION_PASSED,
    fell_back,
    passed_probation,
)
from controller.planning.workload.evictions import USER_BUDGET
from controller.planning.workload.status import SCHEDULER_TOO_OLD, UNKNOWN_SCHEDULER
from controller.reconcilers.cluster import Cluster

_WORTH_A_WARNING = (UNKNOWN_SCHEDULER, SCHEDULER_TOO_OLD, USER_BUDGET)


def warn(cluster: Cluster, owner: ObjectMeta, reason: str, message: str) -> None:
    """Also on the set's KFService, whose status implies no such Event."""
    cluster.recorder.warning(*written_as(owner), reason, message)
    if (parent := owner.controller) and parent.kind == KFSERVICE.kind:
        service = ObjectMeta(parent.name, owner.namespace, uid=parent.uid)
        cluster.recorder.warning(KFSERVICE, service, reason, message)


def announce(cluster: Cluster, owner: ObjectMeta, before: SetStatus, after: SetStatus) -> None:
    for reason, message in _news(before, after):
        cluster.recorder.normal(*written_as(owner), reason, message)
    for reason, message in _warnings(before, after):
        cluster.recorder.warning(*written_as(owner), reason, message)
    for event in disruption_events(before, after):
        record = cluster.recorder.warning if event.warning else cluster.recorder.normal
        record(*written_as(owner), event.reason, event.message)
    if after.abort and _is_new_abort(before, after):
        cluster.update_metrics.count_abort(POD_CLIQUE_SET.kind, owner.key, after.abort.reason)


def _target(status: SetStatus) -> str:
    return status.update.revision if status.update and not status.update.creation else ""


def _without_surge(status: SetStatus) -> set[str]:
    return {each.component for each in stored_rollout(status).without_surge}


def _is_new_abort(before: SetStatus, after: SetStatus) -> bool:
    def identity(status: SetStatus) -> object:
        return status.abort and (status.aborted_revision, status.abort.at, status.abort.reason)

    return after.abort is not None and identity(after) != identity(before)


def _news(before: SetStatus, after: SetStatus) -> Iterator[tuple[str, str]]:
    if _target(after) and _target(after) != _target(before) and not after.abort:
        yield "UpdateStarted", f"updating to revision {_target(after)}"
    was, rollout = stored_rollout(before), stored_rollout(after)
    if was.moving and was.phase is not Phase.CREATING and not rollout.moving:
        reason = "RolledBack" if after.abort else "UpdateCompleted"
        yield reason, f"all units are on revision {rollout.completed}"
    if passed := passed_probation(was, rollout):
        yield PROBATION_PASSED, passed


def _warnings(before: SetStatus, after: SetStatus) -> Iterator[tuple[str, str]]:
    for failure in new_failures(before.failures, after.failures):
        yield POD_FAILED, failure.message
    if after.abort and _is_new_abort(before, after):
        yield "UpdateAborted", f"aborted revision {after.aborted_revision}: {after.abort.message}"
    if message := fell_back(before.rollout, after.rollout):
        yield PROBATION_FAILED, message
    for name in sorted(_without_surge(after) - _without_surge(before)):
        yield "ContinuingWithoutSurge", f"the surge of {name} timed out; replacing units in place"
    tries = {each.name: each.tries for each in before.backoffs}
    for each in after.backoffs:
        if each.tries > tries.get(each.name, 0):
            yield (
                "GangReleased",
                f"{each.name} gave its nodes back and will try again: {each.message}",
            )
    was, stalled = (
        conditions.find(each.conditions, conditions.STALLED) for each in (before, after)
    )
    said_at_abort = after.abort and stalled and stalled.reason == after.abort.reason
    if stalled and not said_at_abort and (was is None or was.reason != stalled.reason):
        yield stalled.reason, stalled.message
    known_reasons = {each.reason for each in before.conditions}
    for found in after.conditions:
        if found.reason in _WORTH_A_WARNING and found.reason not in known_reasons:
            yield found.reason, found.message
    known = {(each.code, each.subject) for each in before.last_errors}
    for error in after.last_errors:
        if (error.code, error.subject) not in known:
            yield error.code, error.description
