"""Watches a new default for crash loops, and brings the previous one back if it is given up."""

from controller.api.kfservice.status import Move
from controller.api.rollout import Abort, Rollout
from controller.planning.rollout.crashes import crash_abort, stable_on_probation
from controller.planning.serving.state import ServiceState


def watch_for_crashes(state: ServiceState) -> None:
    rollout, move = state.rollouts["default"], state.moves.get("default")
    planned = sum(state.records[name].replicas for name in state.default_members)
    wanted = move.replicas if move else planned
    crash = _crash(state, rollout, wanted, planned) if rollout.watched_since else None
    stable_crash, judged = None, stable_on_probation(rollout, state.now)
    if judged and judged.target in state.records and state.observed(judged.stable).uid:
        if move is None or move.strategy != "HandOver":
            wanted = state.records[judged.target].replicas
        stable_crash = _crash(state, judged, wanted, wanted)
    if crash or stable_crash:
        state.follow("default", crash=crash, stable_crash=stable_crash)


def return_from_probation(state: ServiceState, stored: Rollout) -> None:
    """The revision that had taken over hands its replicas back, as in any hand-over."""
    if state.completed == stored.completed or state.completed not in {*stored.ways_back} - {""}:
        return
    move = state.moves.get("default")
    in_hand_over = move is not None and move.strategy == "HandOver"
    replicas = move.replicas if move and in_hand_over else state.records[stored.completed].replicas
    state.set(stored.completed, shares_default=True)
    state.set(state.completed, verified=True, routed_at=state.moment)
    state.moves["default"] = Move(
        "default", "HandOver", state.destination, state.moment, replicas=replicas
    )


def _crash(state: ServiceState, rollout: Rollout, wanted: int, planned: int) -> Abort | None:
    return crash_abort(
        rollout,
        "default",
        (each.pods for each in state.replicas(rollout.target) if each.placed),
        settings=state.intent.rollout,
        budget=state.budget(wanted),
        planned=planned,
        now=state.now,
    )
