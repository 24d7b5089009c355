"""A PodCliqueSet's spec and status, to and from the shared rollout record."""

import msgspec
from msgspec.structs import replace

from controller.api.grove.podcliqueset import MemberSize, SetSpec, SetStatus, Update
from controller.api.grove.revision import Revision
from controller.api.hashing import content_hash
from controller.api.rollout import Hold, Rollout
from controller.planning.kinds.format1 import rollout_of_set
from controller.planning.rollout.lifecycle import Intent, Steering, consumed_abort, follow_intent
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.sizes import completed_members


def stored_rollout(status: SetStatus) -> Rollout:
    return status.rollout or rollout_of_set(status)


def follow_spec(inputs: SetPlanInput) -> Revisions:
    """The stored rollout, once it has taken in the spec and the annotations."""
    status, now = inputs.status, inputs.now
    stored, revision = stored_rollout(status), inputs.revision.hash
    holds = {
        Hold.MISSING_CRD: bool(inputs.missing_crd),
        Hold.MISSING_OBJECT: inputs.lack is not None,
        Hold.WRITE_REFUSED: inputs.unsaved,
        Hold.ON_DELETE: inputs.spec.on_delete,
    }
    steering = Steering.of(inputs.owner.annotations)
    intent = Intent(
        revision,
        settings_hash(inputs.spec),
        steering.unconsumed(status.overruled_abort, status.observed_retry),
        holds=[hold for hold, held in holds.items() if held],
        lost={*stored.ways_back, stored.completed} - {"", revision} - inputs.history.keys(),
    )
    rollout = follow_intent(stored, intent, now)
    return Revisions(rollout, inputs.revision, inputs.history, _member_sizes(status))


def settings_hash(spec: SetSpec) -> str:
    """Stored in aborts, so it must not change for a spec that stays the same."""
    template = spec.template
    cliques = {
        each.name: (each.rolling_update, each.spec.min_available) for each in template.cliques
    }
    groups = {
        each.name: (each.rolling_update, each.min_available)
        for each in template.pod_clique_scaling_groups
    }
    return content_hash(msgspec.to_builtins([cliques, groups]))


def with_rollout(inputs: SetPlanInput, rollout: Rollout, update: Update | None) -> SetStatus:
    """The record, and the documented fields that repeat parts of it."""
    before, steering = inputs.status, Steering.of(inputs.owner.annotations)
    consumed = consumed_abort(
        steering.abort, before.overruled_abort, (stored_rollout(before), rollout)
    )
    completed: Revision | None = inputs.history.get(rollout.completed)
    sizes = _member_sizes(before)
    others = {*rollout.ways_back} - {rollout.completed}
    return replace(
        before,
        rollout=rollout,
        current_generation_hash=rollout.target,
        completed_revision=rollout.completed,
        completed_members=completed_members(
            inputs.spec.template,
            inputs.revision,
            completed,
            sizes.get(rollout.completed, before.completed_members),
        ),
        previous_revision=rollout.completed_before,
        earlier_members={each: sizes[each] for each in sorted(others) if sizes.get(each)},
        aborted_revision=rollout.target if rollout.abort else "",
        abort=rollout.abort,
        update=_with_clocks(update, rollout) if update else None,
        observed_retry=steering.retry or before.observed_retry,
        overruled_abort=steering.abort if consumed else "",
    )


def _member_sizes(status: SetStatus) -> dict[str, tuple[MemberSize, ...]]:
    return status.earlier_members | {status.completed_revision: status.completed_members}


def _with_clocks(update: Update, rollout: Rollout) -> Update:
    causes = {each.component: each.cause for each in rollout.without_surge}
    components = tuple(
        replace(each, without_surge=each.name in causes, surge_failure=causes.get(each.name, ""))
        for each in update.components
    )
    return replace(update, components=components, timed=rollout.timed)
