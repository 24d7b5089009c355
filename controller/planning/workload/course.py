"""Where a set is heading: the spec's revision, or back from it after an abort."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.grove.podcliqueset import (
    Abort,
    ComponentUpdate,
    MemberSize,
    SetSpec,
    SetStatus,
    Update,
)
from controller.api.grove.revision import Revision
from controller.api.hashing import content_hash
from controller.api.times import to_datetime
from controller.kube.objects import ObjectMeta

ABORT_REQUESTED = "AbortRequested"


@dataclass(frozen=True, slots=True)
class Course:
    revision: Revision  # the spec's
    completed: Revision | None
    completed_members: tuple[MemberSize, ...]
    abort: Abort | None
    paused: bool
    update: Update | None  # as stored, or started afresh if the target changed
    restarted: bool  # whether it was
    observed_retry: str
    overruled_abort: str

    @property
    def target(self) -> Revision:
        return self.completed if self.abort and self.completed else self.revision

    @property
    def is_first(self) -> bool:
        return self.completed is None and self.abort is None

    @property
    def stranded(self) -> bool:
        """Aborted, and the ControllerRevision to return to has been deleted."""
        return self.completed is None and self.abort is not None

    @property
    def may_abort(self) -> bool:
        return self.completed is not None and self.completed.hash != self.target.hash


def abort_settings(spec: SetSpec) -> str:
    """A hash of all that could make an aborted revision work this time."""
    template = spec.template
    cliques = {
        each.name: (each.rolling_update, each.spec.min_available) for each in template.cliques
    }
    groups = {
        each.name: (each.rolling_update, each.min_available)
        for each in template.pod_clique_scaling_groups
    }
    return content_hash(msgspec.to_builtins([cliques, groups]))


def set_course(
    owner: ObjectMeta,
    spec: SetSpec,
    revision: Revision,
    status: SetStatus,
    history: Mapping[str, Revision],
    now: float,
) -> Course:
    completed = history.get(status.completed_revision)
    retry = owner.annotations.get(labels.RETRY, status.observed_retry)
    retried = retry != status.observed_retry
    requested = owner.annotations.get(labels.ABORT, "")
    # A request is good once: not after its abort has ended, nor after its revision completed.
    spent = requested in (status.overruled_abort, status.completed_revision)

    abort = status.abort
    if abort and (
        retried
        or status.aborted_revision != revision.hash
        or abort.settings != abort_settings(spec)
    ):
        abort, spent = None, spent or requested == status.aborted_revision
    if not abort and not spent and requested == revision.hash and completed:
        message = f"revision {revision.hash} was aborted with the {labels.ABORT} annotation"
        abort = Abort(ABORT_REQUESTED, message, to_datetime(int(now)), abort_settings(spec))

    target = completed if abort and completed else revision
    update = status.update
    restarted = update is not None and (retried or update.revision != target.hash)
    if update and restarted:
        update = _restart(update, target, now, rolling_back=abort is not None)
    paused = owner.annotations.get(labels.PAUSED) == "true"
    overruled = requested if spent else ""
    return Course(
        revision,
        completed,
        status.completed_members,
        abort,
        paused,
        update,
        restarted,
        retry,
        overruled,
    )


def _restart(update: Update, target: Revision, now: float, *, rolling_back: bool) -> Update:
    """Clocks and proofs belong to a target. Units in flight are still seen through."""
    components = tuple(
        ComponentUpdate(
            each.name, without_surge=each.without_surge, surge_failure=each.surge_failure
        )
        if rolling_back
        else ComponentUpdate(each.name)
        for each in update.components
    )
    creation = update.creation and update.revision == target.hash
    return replace(
        update,
        revision=target.hash,
        started_at=to_datetime(now),
        creation=creation,
        components=components,
        timed=(),
    )
