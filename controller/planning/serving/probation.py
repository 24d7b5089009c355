"""Watches a new default for crash loops, and brings the previous one back if it is given up."""

from controller.api.kfservice.status import Move
from controller.api.rollout import Phase, Rollout
from controller.planning.rollout.crashes import crash_abort
from controller.planning.serving.state import ServiceState


def watch_for_crashes(state: ServiceState) -> None:
    rollout, move = state.rollouts["default"], state.moves.get("default")
    if rollout.watched_since is None:
        return
    planned = sum(state.records[name].replicas for name in state.default_members)
    crash = crash_abort(
        rollout,
        "default",
        (each.pods for each in state.replicas(rollout.target) if each.placed),
        settings=state.intent.rollout,
        budget=state.budget(move.replicas if move else planned),
        planned=planned,
        now=state.now,
    )
    if crash:
        state.follow("default", crash=crash)


def return_from_probation(state: ServiceState, stored: Rollout) -> None:
    """The revision that had taken over hands its replicas back, as in any hand-over."""
    if stored.phase is not Phase.PROBATION or state.completed != stored.stable:
        return
    replicas = state.records[stored.target].replicas
    state.set(stored.target, shares_default=True)
    state.set(stored.stable, verified=True, routed_at=state.moment)
    state.moves["default"] = Move(
        "default", "HandOver", state.destination, state.moment, replicas=replicas
    )
