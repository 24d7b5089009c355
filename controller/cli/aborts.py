"""What an abort or a retry would do to a workload, worked out from its stored rollouts."""

import time

from controller.api import conditions
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import Slot
from controller.api.kfservice.validation import InvalidField, validate
from controller.api.rollout import AbortKind, Hold, Phase, Rollout
from controller.api.times import to_seconds
from controller.cli.snapshot import Workload, reference_to, rollouts_of
from controller.failure import Failure
from controller.planning.adoption.templates import revision_in_spec
from controller.planning.rollout.events import NewRevision
from controller.planning.rollout.lifecycle import Steering
from controller.planning.rollout.transition import transition
from controller.planning.serving.revisions import intent_of


def what_ends_abort(kind: AbortKind | None) -> str:
    if kind is AbortKind.TIMED_OUT:
        return "you retry, apply a new revision or edit the update settings"
    return "you retry or apply a new revision"


def is_untried(rollout: Rollout) -> bool:
    """Its revision was applied at zero replicas, so no pod has run it."""
    idle = Hold.SCALED_TO_ZERO in rollout.holds
    return idle and rollout.phase is Phase.PROGRESSING and rollout.target != rollout.stable


def rollouts_for_spec(workload: Workload) -> dict[Slot, Rollout]:
    """The stored rollouts, moved on to a spec that the controller has yet to see."""
    stored = rollouts_of(workload)
    seen = workload.status.observed_generation == workload.metadata.generation
    if seen and stored["default"].target:
        return stored
    rollouts: dict[Slot, Rollout] = {}
    now, targets = time.time(), _revisions_in_spec(workload)
    for slot, revision in targets.items():
        rollout = stored.get(slot, Rollout(Phase.STABLE, targets["default"], targets["default"]))
        if rollout.target != revision:
            rollout = transition(rollout, NewRevision(revision), now)
        rollouts[slot] = rollout
    return rollouts


def latest_change(rollouts: dict[Slot, Rollout]) -> Slot:
    """A default that is rolling out comes first. One on probation does if it is the newer."""
    default, canary = rollouts["default"], rollouts.get("canary")
    if canary is None or default.target != default.completed:
        return "default"
    newer = to_seconds(default.started_at) > to_seconds(canary.started_at)
    return "default" if default.phase is Phase.PROBATION and newer else "canary"


def describe_abort(name: str, rollouts: dict[Slot, Rollout], slot: Slot) -> list[str]:
    """Fails if there is nothing to abort."""
    default, rollout = rollouts["default"], rollouts.get(slot)
    if rollout is None:
        raise Failure(f"{name} has no canary")
    if not default.stable:
        raise Failure(f"{name} has no completed revision to return to")
    new, old = rollout.target, rollout.stable
    if new == old and rollout.moving:
        raise Failure(f"{name} is already on its way to {old}, the last that completed")
    if new == old:
        raise Failure(
            f"{name} has no update under way or on probation; `tidegate undo` goes back a revision"
        )
    if rollout.abort:
        lines = [f"{name}: {new} was already aborted. It stays so until a retry or a new revision."]
    elif not rollout.can_abort:
        raise Failure(f"{name} can't return to {old}, whose ControllerRevision is gone")
    elif slot == "canary":
        lines = [f"{name}: aborting the canary {new}. Its traffic returns to the default."]
    else:
        what = f"{new}, which is on probation" if rollout.phase is Phase.PROBATION else new
        lines = [f"{name}: aborting {what}, and returning to {old}."]
    if Hold.ON_DELETE in rollout.holds:
        lines.append(f"Under OnDelete, a pod on {new} runs on until you delete it.")
    for other, each in rollouts.items():
        if other != slot and each.can_abort:
            lines.append(f"The {other} {each.target} stays as it is; --{other} aborts that.")
    return lines


def pending_abort(workload: Workload) -> str:
    """The revision that its annotation names, until the controller has acted on that."""
    requested = _unconsumed(workload).abort
    rollouts = rollouts_for_spec(workload).values() if requested else ()
    return next((x.target for x in rollouts if x.can_abort and x.target == requested), "")


def aborted_revisions(workload: Workload) -> list[str]:
    """What a retry would try again. It takes back a pending abort too."""
    rollouts = rollouts_for_spec(workload) if _unconsumed(workload).abort else rollouts_of(workload)
    pending = pending_abort(workload)
    return [x.target for x in rollouts.values() if x.abort or (pending and x.target == pending)]


def describe_retry(workload: Workload) -> str:
    """Fails if a retry would change nothing."""
    name, rollouts = reference_to(workload), rollouts_of(workload)
    default, aborted = rollouts["default"], aborted_revisions(workload)
    if aborted and Hold.SCALED_TO_ZERO in default.holds:
        return f"{name}: {default.target} will be tried again once it has replicas."
    if aborted:
        return f"{name}: trying {' and '.join(aborted)} again."
    if is_untried(default):
        raise Failure(f"{name} has no replicas, so there is nothing to retry; scale it up")
    if conditions.is_true(workload.status.conditions, conditions.READY):
        raise Failure(f"{name} is ready, so there is nothing to retry")
    # A KFService's retry also remakes the sets that have failed, with or without an update.
    if not (default.moving or isinstance(workload, KFService)):
        raise Failure(f"{name} has no update under way, so there is nothing to retry")
    return f"{name}: trying the update again."


def would_ignore_abort(workload: Workload, revision: str) -> bool:
    """The controller acts on each value of the annotation once, and not along with a retry."""
    rollouts = rollouts_for_spec(workload).values()
    abort = next((each.abort for each in rollouts if each.target == revision), None)
    if abort and _unconsumed(workload).retry:
        return True
    in_force = abort is not None and abort.kind is AbortKind.VETOED
    return _consumed_abort(workload) == revision and not in_force


def _consumed_abort(workload: Workload) -> str:
    if isinstance(workload, PodCliqueSet):
        return workload.status.overruled_abort
    return workload.status.observed_abort


def _unconsumed(workload: Workload) -> Steering:
    steering = Steering.of(workload.metadata.annotations)
    return steering.unconsumed(_consumed_abort(workload), workload.status.observed_retry)


def _revisions_in_spec(workload: Workload) -> dict[Slot, str]:
    if isinstance(workload, PodCliqueSet):
        return {"default": revision_in_spec(workload)}
    try:
        validate(workload)
    except InvalidField as error:
        raise Failure(f"{reference_to(workload)} is invalid: {error}") from None
    intent = intent_of(workload)
    if intent.canary and intent.canary.revision != intent.default.revision:
        return {"default": intent.default.revision, "canary": intent.canary.revision}
    return {"default": intent.default.revision}
