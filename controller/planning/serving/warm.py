"""`keepPrevious`: replicas that a rollout is done with stay ready, as a quick way back.

They are outside the ceiling, because they go as soon as any pod of ours needs their room.
"""

from collections.abc import Container

from controller.api.times import parse_duration, to_datetime
from controller.planning.serving.observed import Replica
from controller.planning.serving.state import ServiceState


def reclaim(state: ServiceState) -> None:
    """A revision that is wanted again counts its warm replicas as its own."""
    for name in filter(None, (state.destination, state.canary)):
        record = state.records[name]
        if record.warm_replicas or record.warm_until:
            count = record.replicas + record.warm_replicas
            state.set(name, replicas=count, warm_replicas=0, warm_until=None)


def keep_warm(state: ServiceState, wanted_nodes: Container[str]) -> None:
    """`wanted_nodes` are those whose room the queue has promised to others."""
    for name in state.records:
        replicas = _candidates(state, name)
        kept = [x for x in replicas if not any(pod.node in wanted_nodes for pod in x.pods)]
        state.warm[name] = tuple(kept)
        state.set(name, warm_replicas=len(kept))


def _candidates(state: ServiceState, name: str) -> list[Replica]:
    period, rollout = state.intent.rollout.keep_previous, state.rollouts["default"]
    if period is None or name in state.moving or name in (state.destination, state.canary):
        return []
    record, move = state.records[name], state.moves.get("default")
    own = state.replicas(name) if name in state.active else ()
    if name == state.completed and move:
        most = move.replicas - len(own) if move.strategy == "HandOver" else 0
    elif name == rollout.completed_before and name not in state.active:
        taking_over = name == state.inputs.previous.completed_revision
        if taking_over:
            state.set(name, warm_until=to_datetime(int(state.now + parse_duration(period))))
        until = state.records[name].warm_until
        state.wake(until.timestamp() if until else None)
        lasts = until is not None and state.now < until.timestamp()
        most = (len(state.observed(name).replicas) if taking_over else record.warm_replicas) * lasts
    else:
        return []
    # A quota, or a scheduler with its own queue, makes no claim that would ask for the room.
    others = (each for each in state.active if each != name)
    if any(replica.refused for each in others for replica in state.replicas(each)):
        return []
    spare = (x for x in state.observed(name).replicas if x.ready and x not in own)
    return [each for each in spare if not each.must_move][: max(0, most)]
