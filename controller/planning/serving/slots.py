"""Sizes the revisions of the default and canary slots, and ends their rollouts."""

from controller.api.kfservice.status import Slot
from controller.planning.rollout.budget import budget_for
from controller.planning.serving.handover import hand_over
from controller.planning.serving.state import ServiceState


def size_default(state: ServiceState) -> None:
    destination = state.destination
    if not state.completed:
        _start(state, "default", destination)
    elif _hands_over(state):
        hand_over(state)
    elif destination != state.completed:
        _blue_green(state)
    else:
        _settle(state)
    if "default" not in state.rollouts:
        _autoscale(state, state.completed)


def size_canary(state: ServiceState) -> None:
    name = state.canary
    if name and not state.records[name].verified:
        _start(state, "canary", name)
    else:
        state.rollouts.pop("canary", None)
    if name and state.records[name].verified:
        state.set(name, canary_percent=state.intent.canary_traffic_percent)
        if state.records[name].failing:
            state.set(name, replicas=state.scaling(name).bound(1))
        else:
            _autoscale(state, name)
    for other in state.records:
        promoted = other == state.destination and _is_blue_green(state)
        if other != name and not promoted:
            state.set(other, canary_percent=0)


def _autoscale(state: ServiceState, name: str) -> None:
    state.set(name, replicas=state.autoscaled(name, current=state.records[name].replicas))


def _start(state: ServiceState, slot: Slot, name: str) -> None:
    """A revision that replaces nothing starts its minimum, or one replica, to prove itself."""
    goal = state.scaling(name).bound(1)
    paused = slot == "canary" and state.inputs.steering.paused
    if not paused:
        warm = state.ready(name) if state.records[name].verified else 0  # a promoted canary's
        state.set(name, replicas=max(goal, state.scaling(name).bound(warm)))
    if not paused and state.available(name) >= goal:
        state.prove(slot, name)
    elif slot == "default":
        state.roll(slot, "Create", name, replicas=goal, from_revision="")
    else:
        state.roll(slot, "Canary", name, replicas=goal, from_revision=state.completed)


def _settle(state: ServiceState) -> None:
    """After an abort or a revert, the old default gets back the replicas that gave way."""
    if rollout := state.rollouts.pop("default", None):
        name = state.completed
        state.set(name, replicas=state.records[name].replicas + rollout.yielded_replicas)


def _is_blue_green(state: ServiceState) -> bool:
    return "default" in state.rollouts and state.rollouts["default"].strategy == "BlueGreen"


def _hands_over(state: ServiceState) -> bool:
    if any(record.shares_default for record in state.records.values()):
        return True
    if state.destination == state.completed:
        return False
    rollout, settings = state.rollouts.get("default"), state.intent.rollout
    if rollout and rollout.to_revision == state.destination and rollout.without_surge:
        return True
    if settings.max_surge is None or state.inputs.steering.paused:
        return False
    count = max(1, state.records[state.completed].replicas)
    return budget_for(settings, count, 1).surge < count


def _blue_green(state: ServiceState) -> None:
    old, new = state.completed, state.destination
    yielded = _size_outgoing(state)
    goal = state.scaling(new).bound(max(1, state.ready(old)))
    record, paused = state.records[new], state.inputs.steering.paused
    held = 0 if paused else goal
    if record.verified:  # a promoted canary, which has load of its own and keeps its warm pods
        warm = state.scaling(new).bound(state.ready(new))
        held = max(held, warm, state.autoscaled(new, current=record.replicas))
        if paused and state.intent.rollout.max_surge not in (None, "100%"):
            held = min(held, max(1, record.replicas))  # there may be no room for two copies
    elif state.waiting_for:
        held = 0
    elif paused:
        held = record.replicas
    state.set(new, replicas=held)
    old_is_down = not state.ready(old) and (yielded or state.records[old].failing)
    if not paused and state.available(new) >= (1 if old_is_down else goal):
        state.prove("default", new)
        return
    state.roll(
        "default",
        "BlueGreen",
        new,
        from_revision=old,
        replicas=goal,
        yielded_replicas=yielded,
        waiting_for=state.waiting_for,
    )


def _size_outgoing(state: ServiceState) -> int:
    """Autoscales the old default. Returns how many of its broken replicas have given way."""
    old, new = state.completed, state.destination
    record, rollout = state.records[old], state.rollouts.get("default")
    before = rollout.yielded_replicas if rollout else 0
    desired = state.autoscaled(old, current=record.replicas + before)
    yielded = before if rollout and rollout.to_revision == new else 0
    if not state.inputs.steering.paused and any(each.refused for each in state.replicas(new)):
        down = [each for each in state.replicas(old) if each.placed and not each.ready]
        broken = sum(each.broken or state.is_overdue(old, each) for each in down)
        yielded += max(broken, min(record.lost_replicas, len(down)))
    yielded = max(0, min(yielded, desired - state.ready(old)))
    state.set(old, replicas=desired - yielded)
    return yielded
