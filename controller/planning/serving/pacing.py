"""Traffic never outruns pods.

A revision's share grows only as far as its ready replicas can carry it, unless the revision that
has that traffic now is failing. Meanwhile it is sized for the share that it is to get.
"""

import math

from msgspec.structs import replace

from controller.api.rollout import AbortKind
from controller.planning.serving.analysis import is_condemned
from controller.planning.serving.autoscaling import replicas_for
from controller.planning.serving.state import ServiceState


def replicas_to_carry(state: ServiceState, name: str, percent: float) -> int:
    """No more than carry that much now. While the load is unknown, just as many."""
    ordered = {each.revision for each in state.inputs.previous.routing.targets if each.weight}
    carriers = (x for x, record in state.records.items() if record.traffic or x in ordered)
    whole: float = sum(each.ready for x in carriers for each in state.observed(x).replicas)
    loads = [each.load for each in state.inputs.revisions.values() if each.uid]
    if loads and all(each.known_for is not None for each in loads):
        load = sum(loads[1:], loads[0])
        whole = min(whole, max(load.stable, load.panic, load.in_flight) / state.intent.target)
    return min(replicas_for(whole * percent / 100, 1), state.scaling(name).maximum)


def pace_canaries(state: ServiceState) -> None:
    """Moves each canary's share toward the spec's, which for a former canary is none."""
    wanted = dict.fromkeys(state.retiring, 0)
    if state.canary and state.records[state.canary].verified:
        wanted[state.canary] = state.intent.canary_traffic_percent
    shares = {name: state.records[name].canary_percent for name in wanted}
    for name in wanted:
        if shares[name] > wanted[name] and _must_let_go(state, name):
            shares[name] = wanted[name]
    if any(shares[name] > wanted[name] for name in wanted):
        _give_back(state, shares, wanted)
    for name in (name for name in wanted if shares[name] < wanted[name]):
        others = sum(shares.values()) - shares[name]
        carried = _grow_for(state, name, wanted[name])
        if state.records[state.completed or state.destination].failing:
            carried = wanted[name]
        shares[name] = max(shares[name], min(carried, 100 - others))
    for name, share in shares.items():
        state.set(name, canary_percent=share)
        if share and name != state.canary:
            needed = max(1, replicas_to_carry(state, name, share))
            state.set(name, replicas=min(state.ready(name), needed))


def follow_replicas_down(state: ServiceState, name: str, count: int) -> None:
    """Lowers a share that steps gave, as the slot's other revisions come to carry it."""
    percent = state.records[name].step_percent
    if name not in (state.destination, state.completed) and is_condemned(state, name):
        state.set(name, step_percent=0)
    elif percent is not None:
        others = sum(state.ready(each) for each in state.default_members if each != name)
        left = math.ceil(100 * max(0, count - others) / count) if count else 0
        state.set(name, step_percent=min(percent, left) if state.ready(name) else 0)


def is_behind(state: ServiceState) -> str:
    """The revision whose replicas a change of the canary's share is waiting for, if any."""
    name, wanted = state.canary, state.intent.canary_traffic_percent
    share = state.records[name].canary_percent if name and state.records[name].verified else wanted
    if state.retiring or share > wanted:
        return state.completed or state.destination
    return name if share < wanted else ""


def _must_let_go(state: ServiceState, name: str) -> bool:
    """A person's abort says that it is failing, in a way that nothing here can see."""
    rollout = state.rollouts.get("canary")
    abort = rollout.abort if rollout and rollout.target == name else None
    vetoed = abort is not None and abort.kind is AbortKind.VETOED
    return vetoed or is_condemned(state, name) or not state.ready(name)


def _give_back(state: ServiceState, shares: dict[str, int], wanted: dict[str, int]) -> None:
    excess = {name: max(0, share - wanted[name]) for name, share in shares.items()}
    has = 100 - sum(shares.values())
    freed = max(0, _grow_for(state, state.completed, has + sum(excess.values())) - has)
    for name in excess:
        given = min(freed, excess[name])
        shares[name], freed = shares[name] - given, freed - given
        if name == state.canary and shares[name] > wanted[name]:  # its room may be what is needed
            needed = state.scaling(name).bound(max(1, replicas_to_carry(state, name, shares[name])))
            state.set(name, replicas=min(state.records[name].replicas, needed))


def _grow_for(state: ServiceState, name: str, percent: int) -> int:
    """Sizes the revision for that share, and returns how much of it it can carry by now."""
    if not name:
        return percent
    move = state.moves.get("default") if name == state.completed else None
    needed = replicas_to_carry(state, name, percent)
    members = state.default_members if move and move.strategy == "HandOver" else [name]
    if move and move.strategy == "HandOver":
        state.moves["default"] = replace(move, replicas=max(move.replicas, needed))
    else:
        state.set(name, replicas=max(state.records[name].replicas, needed))
    ready = sum(map(state.ready, members))
    if ready < needed:
        return percent * ready // needed
    for each in members:  # or the autoscaler would take them away before their load arrives
        state.set(each, routed_at=state.moment)
    return percent
