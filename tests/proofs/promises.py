"""The promises, worked out from pods and the user's numbers. Nothing here imports the planner.

Only a delete can break P1, and only a create P2 or P4, so each is checked at every such write.
"""

SURGE = "tidegate.io/surge"
_CAUSES = {"Unschedulable", "GangIncomplete", "BaseGangNotPlaced", "NotReady", "RollbackStuck"}


class Violation(AssertionError):
    """Its message begins with the promise that was broken."""


def floor(component, *, without_surge=False):
    surge, unavailable = component.surge, component.unavailable
    if without_surge:
        surge, unavailable = 0, max(1, unavailable)
    least = min(component.replicas, max(component.replicas - unavailable, component.min_available))
    return least if surge else min(least, component.replicas - 1)


def check_deletion(cluster, live):
    unit, stored = live.unit, cluster.sets[live.unit.owner]
    component = stored.workload.component(unit.component)
    ready = [
        index for index, pods in _siblings(cluster, unit).items() if _is_ready(pods, component)
    ]
    state = _part_in_update(stored.status, unit)
    scaled_in = unit.index >= component.replicas and SURGE not in live.pod.metadata.labels
    if unit.index not in ready or unit.replica >= stored.workload.replicas:
        return
    if scaled_in and state is None:
        return
    least = floor(component, without_surge=state is not None and state.without_surge)
    if len(ready) - 1 < least:
        raise Violation(f"P1: deleting {unit} leaves {len(ready) - 1} ready, floor {least}")


def check_creation(cluster, live):
    unit = live.unit
    component = cluster.sets[unit.owner].workload.component(unit.component)
    units = _siblings(cluster, unit)
    mates = units.get(unit.index, ())
    if any(_seat(each) == _seat(live) for each in mates):
        raise Violation(f"P2: two pods of {live.clique} share the index of {unit}")
    if any(each.image != live.image for each in mates):
        raise Violation(f"P4: {unit} has pods of {mates[0].image} and {live.image}")
    if len(mates) >= _size([live], component):
        raise Violation(f"P4: {unit} is larger than a replica of {live.image} is")
    # Refilling a wanted index is no growth, even while scale-in has yet to remove other units.
    extras = sum(index >= component.replicas for index in {*units, unit.index})
    if not mates and unit.index >= component.replicas and extras > component.surge:
        raise Violation(f"P2: creating {unit} makes {extras} extra, maxSurge {component.surge}")


def outcome(cluster, owner):
    """How the update has ended, by its status. None while it has not."""
    stored = cluster.sets[owner]
    if stored.status.update is None:
        return "rolled back" if stored.status.abort else "complete"
    if _stalled(stored.status):
        return "stalled"
    return "paused" if stored.workload.paused else None


def check_ending(cluster, owner):
    """P5, for a cluster in which nothing more will happen."""
    stored, ending = cluster.sets[owner], outcome(cluster, owner)
    stalled = _stalled(stored.status)
    if ending is None:
        raise Violation(f"P5: {owner} waits, and no clock is running")
    if ending in ("stalled", "rolled back") and not (
        stalled and stalled.reason in _CAUSES and stalled.message
    ):
        raise Violation(f"P5: {owner} is {ending} and names no cause")
    if ending == "stalled":
        _check_stall(cluster, owner, stalled)
    elif ending != "paused":
        _check_settled(cluster, owner, ending)


def _check_stall(cluster, owner, stalled):
    stored = cluster.sets[owner]
    status, components = stored.status, stored.workload.components
    pods = [each for each in cluster.pods.values() if each.unit.owner == owner]
    roomy = max(map(cluster.free, cluster.nodes)) > 8
    if roomy and not status.backoffs and all(each.pod.ready for each in pods):
        raise Violation(f"P5: {owner} is stalled, though all is ready and there is room")
    may_wait = any("Wait" in (each.on_schedule, each.on_ready) for each in components)
    can_return = status.completed_revision not in ("", status.current_generation_hash)
    may_wait |= stalled.reason == "Unschedulable" and any(
        each.image == components[0].image and each.pod.ready for each in pods
    )
    may_wait |= any(not each.pod.node and SURGE not in each.pod.metadata.labels for each in pods)
    if can_return and not may_wait and stalled.reason != "RollbackStuck":
        raise Violation(f"P5: {owner} stalled where its policy is to abort")


def _check_settled(cluster, owner, ending):
    stored = cluster.sets[owner]
    for unit, pods in cluster.units().items():
        if unit.owner != owner:
            continue
        component = stored.workload.component(unit.component)
        image = component.image
        if ending == "rolled back":
            templates = stored.revisions[stored.status.completed_revision].data.cliques
            image = templates[component.roles[0]].pod_spec["containers"][0]["image"]
        extra = unit.index >= component.replicas or unit.replica >= stored.workload.replicas
        if extra or any(each.image != image or SURGE in each.pod.metadata.labels for each in pods):
            raise Violation(f"P5: {owner} is {ending}, but {unit} is left over")
        if len(pods) < _size(pods, component) and not stored.status.stuck:
            raise Violation(f"P4: {unit} is smaller than a replica of {image} is")


def _stalled(status):
    found = (each for each in status.conditions if each.type == "Stalled")
    return next((each for each in found if each.status == "True"), None)


def _siblings(cluster, unit):
    found = {}
    for live in cluster.pods.values():
        if live.unit[:3] == unit[:3]:
            found.setdefault(live.unit.index, []).append(live)
    return found


def _is_ready(pods, component):
    return sum(each.pod.ready for each in pods) == _size(pods, component)


def _size(pods, component):
    return len(component.roles) + (component.grouped and pods[0].image.endswith("+"))


def _seat(live):
    return live.clique, live.pod.metadata.labels["grove.io/podclique-pod-index"]


def _part_in_update(status, unit):
    update = status.update
    if update is None or update.creation or update.replica != unit.replica:
        return None
    return next((each for each in update.components if each.name == unit.component), None)
