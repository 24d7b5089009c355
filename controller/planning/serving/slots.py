"""Sizes the revisions of the default and canary slots."""

from controller.api.kfservice.status import Slot
from controller.planning.serving import analysis, canary_steps, pacing
from controller.planning.serving.handover import hand_over
from controller.planning.serving.state import ServiceState


def size_default(state: ServiceState) -> None:
    if not state.completed:
        _start(state, "default")
    elif step := analysis.current_step(state):
        canary_steps.size_for_step(state, step)
    elif _hands_over(state):
        hand_over(state)
    elif state.destination != state.completed:
        _blue_green(state)
    else:
        _settle(state)
    if "default" not in state.moves:
        _autoscale(state, state.completed)


def size_canary(state: ServiceState) -> None:
    name, rollout = state.canary, state.rollouts.get("canary")
    if name and not state.records[name].verified:
        _start(state, "canary")
    else:
        state.moves.pop("canary", None)
        if rollout and (name or rollout.abort):
            state.follow("canary", complete=True)
    if name and state.records[name].verified:
        if state.records[name].failing:
            state.set(name, replicas=state.scaling(name).bound(1))
        else:
            _autoscale(state, name)
    for other in state.default_members:
        if not (other == state.destination and _is_blue_green(state)):
            state.set(other, canary_percent=0)
    pacing.pace_canaries(state)


def _autoscale(state: ServiceState, name: str) -> None:
    state.set(name, replicas=state.autoscaled(name, current=state.records[name].replicas))


def _start(state: ServiceState, slot: Slot) -> None:
    """A revision that replaces nothing is tried on its minimum, or on one replica."""
    name = state.rollouts[slot].target
    goal = state.scaling(name).bound(1)
    if slot == "default" or not state.rollouts[slot].frozen:
        warm = state.ready(name) if state.records[name].verified else 0  # a promoted canary's
        state.set(name, replicas=max(goal, state.scaling(name).bound(warm)))
    complete = state.available(name) >= goal
    if state.follow(slot, complete=complete, outdated=slot == "canary"):
        state.take_over(slot)
    elif slot == "default":
        state.roll(slot, "Create", replicas=goal)
    else:
        state.roll(slot, "Canary", replicas=goal, from_revision=state.completed)


def _settle(state: ServiceState) -> None:
    """After an abort or a revert, the old default gets back the replicas that gave way."""
    if move := state.moves.pop("default", None):
        name = state.completed
        state.set(name, replicas=state.records[name].replicas + move.yielded_replicas)
    state.follow("default", complete=True)


def _is_blue_green(state: ServiceState) -> bool:
    return "default" in state.moves and state.moves["default"].strategy == "BlueGreen"


def _hands_over(state: ServiceState) -> bool:
    if any(record.shares_default for record in state.records.values()):
        return True
    new = state.destination
    if new == state.completed:
        return False
    if state.rollouts["default"].without_surge:
        return True
    if state.paused:
        return False
    # A promoted canary has earned the room of the replicas that it can stand in for.
    if state.records[new].verified and state.available(new) and _is_short_of_room(state):
        return True
    count = max(1, state.records[state.completed].replicas)
    return state.budget(count).surge < count


def _is_short_of_room(state: ServiceState) -> bool:
    return any(each.refused for each in state.replicas(state.destination))


def _blue_green(state: ServiceState) -> None:
    old, new = state.completed, state.destination
    yielded = _size_outgoing(state)
    goal = state.scaling(new).bound(max(1, state.ready(old)))
    record, paused = state.records[new], state.paused
    if record.canary_percent:  # the old default has only been carrying the rest
        share = 100 - state.intent.canary_traffic_percent
        goal = max(goal, pacing.replicas_to_carry(state, new, share))
    held = 0 if paused else goal
    if record.verified:  # a promoted canary, which has load of its own and keeps its warm pods
        warm = state.scaling(new).bound(state.ready(new))
        held = max(held, warm, state.autoscaled(new, current=record.replicas))
        if paused and state.intent.rollout.max_surge not in (None, "100%"):
            held = min(held, max(1, record.replicas))  # there may be no room for two copies
    elif paused:
        held = record.replicas
    state.set(new, replicas=held)
    old_is_down = not state.ready(old) and (yielded or state.records[old].failing)
    if state.follow("default", complete=state.available(new) >= (1 if old_is_down else goal)):
        state.take_over("default")
    else:
        state.roll(
            "default", "BlueGreen", from_revision=old, replicas=goal, yielded_replicas=yielded
        )


def _size_outgoing(state: ServiceState) -> int:
    """Autoscales the old default. Returns how many of its broken replicas have given way."""
    old, new = state.completed, state.destination
    record, move = state.records[old], state.moves.get("default")
    before = move.yielded_replicas if move else 0
    desired = state.autoscaled(old, current=record.replicas + before)
    yielded = before if move and move.to_revision == new else 0
    if not state.paused and _is_short_of_room(state):
        down = [each for each in state.replicas(old) if each.placed and not each.ready]
        broken = sum(each.broken or state.is_overdue(old, each) for each in down)
        yielded += max(broken, min(record.lost_replicas, len(down)))
    yielded = max(0, min(yielded, desired - state.ready(old)))
    state.set(old, replicas=desired - yielded)
    return yielded
