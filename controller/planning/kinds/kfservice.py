"""A KFService's spec and status, to and from the shared rollout record. Each slot has one.

A canary never takes over, so it stays on probation: a person can abort it at any time.
"""

import msgspec

from controller.api.hashing import content_hash
from controller.api.kfservice.status import AcceptedSpec, ServiceStatus, Slot
from controller.api.rollout import AbortKind, Phase, Rollout
from controller.planning.kinds.format1 import rollouts_of_service
from controller.planning.rollout import events
from controller.planning.rollout.lifecycle import Intent, Steering, consumed_abort, follow_intent
from controller.planning.rollout.transition import transition
from controller.planning.serving.state import ServicePlanInput, ServiceState


def stored_rollouts(status: ServiceStatus) -> dict[Slot, Rollout]:
    default, canary = status.rollout, status.canary_rollout
    if default is None:
        return rollouts_of_service(
            status, settings_hash(status.accepted) if status.accepted else ""
        )
    return {"default": default, "canary": canary} if canary else {"default": default}


def settings_hash(spec: AcceptedSpec) -> str:
    """Stored in aborts, so it must not change for a spec that stays the same."""
    return content_hash(msgspec.to_builtins(spec.rollout))


def requests(inputs: ServicePlanInput) -> Steering:
    """Those not yet acted on."""
    previous = inputs.previous
    fresh = inputs.steering.unconsumed(previous.observed_abort, previous.observed_retry)
    return fresh._replace(abort=_revision_named(fresh.abort, inputs.intent))


def observed_abort(state: ServiceState) -> str:
    inputs = state.inputs
    requested, observed = inputs.steering.abort, inputs.previous.observed_abort
    rollouts = (*stored_rollouts(inputs.previous).values(), *state.rollouts.values())
    consumed = consumed_abort(_revision_named(requested, inputs.intent), "", rollouts)
    return requested if consumed or requested == observed else ""


def follow_spec(state: ServiceState) -> None:
    intent, stored, steering = state.intent, dict(state.rollouts), requests(state.inputs)
    default, canary = intent.default.revision, intent.canary.revision if intent.canary else ""
    # A first revision is no update, so it can't be paused.
    paused = steering.paused and bool(stored["default"].stable)
    _follow(state, "default", default, steering._replace(paused=paused), stored)
    stable = state.rollouts["default"].stable
    if stable not in ("", default, canary) and not state.observed(stable).uid:
        lost = events.StableLost()
        state.rollouts["default"] = transition(state.rollouts["default"], lost, state.now)
    if canary in ("", default):
        state.rollouts.pop("canary", None)
        return
    if "canary" not in stored or stored["canary"].target != canary:
        state.rollouts["canary"] = Rollout(Phase.STABLE, default, default)
    if canary in state.default_members:  # it still carries the default slot's traffic
        steering = steering._replace(abort="")
    _follow(state, "canary", canary, steering, stored)


def _follow(
    state: ServiceState, slot: Slot, revision: str, steering: Steering, stored: dict[Slot, Rollout]
) -> None:
    before, now = state.rollouts[slot], state.now
    gone = slot == "default" and before.stable and not state.observed(before.stable).uid
    # Only a person's abort outlasts the loss of the way back.
    vetoed = before.abort is not None and before.abort.kind is AbortKind.VETOED
    stuck = gone and vetoed and before.target == revision and not steering.retry
    intent = Intent(
        revision, settings_hash(state.intent), steering, lost=[before.stable] if stuck else []
    )
    rollout = follow_intent(before, intent, now)
    for other in stored.values() if before.target != revision and not steering.retry else ():
        if other.target == revision and other.abort:  # an abort follows its revision to any slot
            rollout = transition(rollout, events.GivenUp(other.abort), now)
    state.rollouts[slot] = rollout


def _revision_named(text: str, spec: AcceptedSpec) -> str:
    """The abort annotation may give a revision's name or only its hash."""
    names = (each.revision for each in (spec.default, spec.canary) if each)
    return next((name for name in names if text and text == name.rpartition("-")[2]), text)
