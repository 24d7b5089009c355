"""Sizes the revisions of the default and canary slots, and ends their rollouts."""

from controller.api.kfservice_status import Slot
from controller.planning.budget import budget_for
from controller.planning.serving.draft import Draft
from controller.planning.serving.handover import hand_over


def size_default(draft: Draft) -> None:
    destination = draft.destination
    if not draft.completed:
        _start(draft, "default", destination)
    elif _hands_over(draft):
        hand_over(draft)
    elif destination != draft.completed:
        _blue_green(draft)
    else:
        _settle(draft)
    if "default" not in draft.rollouts:
        _autoscale(draft, draft.completed)


def size_canary(draft: Draft) -> None:
    name = draft.canary
    if name and not draft.records[name].proven:
        _start(draft, "canary", name)
    else:
        draft.rollouts.pop("canary", None)
    if name and draft.records[name].proven:
        draft.set(name, canary_percent=draft.intent.canary_traffic_percent)
        if draft.records[name].failing:
            draft.set(name, replicas=draft.scaling(name).bound(1))
        else:
            _autoscale(draft, name)
    for other in draft.records:
        promoted = other == draft.destination and _is_blue_green(draft)
        if other != name and not promoted:
            draft.set(other, canary_percent=0)


def _autoscale(draft: Draft, name: str) -> None:
    draft.set(name, replicas=draft.autoscaled(name, current=draft.records[name].replicas))


def _start(draft: Draft, slot: Slot, name: str) -> None:
    """A revision that replaces nothing starts its minimum, or one replica, to prove itself."""
    goal = draft.scaling(name).bound(1)
    paused = slot == "canary" and draft.situation.steering.paused
    if not paused:
        warm = draft.ready(name) if draft.records[name].proven else 0  # a promoted canary's
        draft.set(name, replicas=max(goal, draft.scaling(name).bound(warm)))
    if not paused and draft.counted(name) >= goal:
        draft.prove(slot, name)
    elif slot == "default":
        draft.roll(slot, "Create", name, replicas=goal, from_revision="")
    else:
        draft.roll(slot, "Canary", name, replicas=goal, from_revision=draft.completed)


def _settle(draft: Draft) -> None:
    """After an abort or a revert, the old default gets back the replicas that gave way."""
    if rollout := draft.rollouts.pop("default", None):
        name = draft.completed
        draft.set(name, replicas=draft.records[name].replicas + rollout.yielded_replicas)


def _is_blue_green(draft: Draft) -> bool:
    return "default" in draft.rollouts and draft.rollouts["default"].strategy == "BlueGreen"


def _hands_over(draft: Draft) -> bool:
    if any(record.shares_default for record in draft.records.values()):
        return True
    if draft.destination == draft.completed:
        return False
    rollout, settings = draft.rollouts.get("default"), draft.intent.rollout
    if rollout and rollout.to_revision == draft.destination and rollout.without_surge:
        return True
    if settings.max_surge is None or draft.situation.steering.paused:
        return False
    count = max(1, draft.records[draft.completed].replicas)
    return budget_for(settings, count, 1).surge < count


def _blue_green(draft: Draft) -> None:
    old, new = draft.completed, draft.destination
    yielded = _size_outgoing(draft)
    goal = draft.scaling(new).bound(max(1, draft.ready(old)))
    record, paused = draft.records[new], draft.situation.steering.paused
    held = 0 if paused else goal
    if record.proven:  # a promoted canary, which has load of its own and keeps its warm pods
        warm = draft.scaling(new).bound(draft.ready(new))
        held = max(held, warm, draft.autoscaled(new, current=record.replicas))
        if paused and draft.intent.rollout.max_surge not in (None, "100%"):
            held = min(held, max(1, record.replicas))  # there may be no room for two copies
    elif draft.waiting_for:
        held = 0
    elif paused:
        held = record.replicas
    draft.set(new, replicas=held)
    old_is_down = not draft.ready(old) and (yielded or draft.records[old].failing)
    if not paused and draft.counted(new) >= (1 if old_is_down else goal):
        draft.prove("default", new)
        return
    draft.roll(
        "default",
        "BlueGreen",
        new,
        from_revision=old,
        replicas=goal,
        yielded_replicas=yielded,
        waiting_for=draft.waiting_for,
    )


def _size_outgoing(draft: Draft) -> int:
    """Autoscales the old default. Returns how many of its broken replicas have given way."""
    old, new = draft.completed, draft.destination
    record, rollout = draft.records[old], draft.rollouts.get("default")
    before = rollout.yielded_replicas if rollout else 0
    desired = draft.autoscaled(old, current=record.replicas + before)
    yielded = before if rollout and rollout.to_revision == new else 0
    if not draft.situation.steering.paused and any(each.refused for each in draft.replicas(new)):
        down = [each for each in draft.replicas(old) if each.placed and not each.ready]
        broken = sum(each.broken or draft.is_overdue(old, each) for each in down)
        yielded += max(broken, min(record.lost_replicas, len(down)))
    yielded = max(0, min(yielded, desired - draft.ready(old)))
    draft.set(old, replicas=desired - yielded)
    return yielded
