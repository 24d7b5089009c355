"""The promises, checked at each write against what the witness saw. Nothing imports the planner.

Only a delete or a drain can break P1, and only a create P2 or P4. A status is never believed:
each that is written is checked, like any other write.
"""

from fractions import Fraction

from tests.proofs.units import counts, is_placed, is_ready, is_surge, size
from tests.proofs.witness import SLACK
from tests.proofs.workloads import name_of


class Violation(AssertionError):
    """Its message begins with the promise that was broken."""


def check_deletion(cluster, live):
    unit, witness = live.unit, cluster.witnesses[live.unit.owner]
    if witness.workload.service:
        if live.pod.ready and not live.pod.draining:
            raise Violation(f"P6: {unit} was deleted, and not drained first")
        return
    parts = witness.parts(cluster)
    part = _part_of(unit, parts)
    if part is None:
        _check_scale_in_of_set(cluster, witness, unit, parts)
        return
    pods, component = part.units[unit.index], part.component
    if not is_ready(pods, component) or _is_forfeit(witness, unit.replica) or live.lost_a_peer:
        return
    _check_floor(cluster, witness, part, unit)
    if part.is_wanted(unit.index):
        _check_replacement(witness, part, parts, live)


def check_swap(cluster, witness, part, parts, old, new):
    """The unit at `new` is kept in place of the one at `old`, whose deletion is checked too."""
    component, successor = part.component, part.units.get(new)
    if not component.keeps:
        raise Violation(f"Keep: {component.name} changes its indices without keepSurge")
    if not (successor and counts(successor, component, cluster.now, soak=False)):
        raise Violation(f"P1: unit {new} of {component.name} is kept before it counts")
    live, version = part.units[old][0], successor[0].version
    if version != live.version and witness.workload.paused:
        raise Violation(f"P9: {live.unit} is given up for another revision during a pause")
    if version != live.version and witness.veto == "binding" and witness.is_new(version):
        raise Violation(f"P9: {successor[0].unit} is kept, though a person aborted it")
    if is_ready(part.units[old], component):
        _check_replacement(witness, part, parts, live)


def _check_replacement(witness, part, parts, live):
    must_move = part.component.moves and live.was_cordoned
    if not (witness.evidence or must_move):
        if live.version == part.component.version:
            raise Violation(
                f"P10: {live.unit} is on the spec's revision, and nothing speaks against it"
            )
        _check_skew(witness, part, parts, live.unit)


def check_drain(cluster, live):
    """A service's floor. A revision that is given up before it gets requests is no loss."""
    witness = cluster.witnesses[live.unit.owner]
    (part,) = witness.parts(cluster)
    pods = part.units.get(live.unit.index)
    if not pods or not is_ready(pods, part.component) or witness.overtaken or live.lost_a_peer:
        return
    left = sum(is_ready(each, part.component) for each in part.units.values()) - 1
    if left < witness.bounds.floor and live.set_name in cluster.routed:
        raise Violation(
            f"P1: draining {live.unit} leaves {left} ready, floor {witness.bounds.floor}"
        )


def check_creation(cluster, live):
    unit, witness = live.unit, cluster.witnesses[live.unit.owner]
    part = _part_of(unit, witness.parts(cluster))
    if part is None:  # a set replica that outstays a scale-in is still repaired
        return
    mates, component = part.units.get(unit.index, ()), part.component
    if any(_slot(each) == _slot(live) for each in mates):
        raise Violation(f"P2: two pods of {live.clique} share the index of {unit}")
    if any(each.version != live.version for each in mates):
        raise Violation(f"P4: {unit} has pods of {mates[0].image} and {live.image}")
    if len(mates) >= size([live], component):
        raise Violation(f"P4: {unit} is larger than a replica of {live.image} is")
    if mates or witness.workload.service:
        return
    # Refilling a wanted index is no growth, even while scale-in has yet to remove other units.
    extras = sum(not part.is_wanted(index) for index in {*part.units, unit.index})
    if not part.is_wanted(unit.index) and extras > component.surge:
        raise Violation(f"P2: creating {unit} makes {extras} extra, maxSurge {component.surge}")
    if not part.is_wanted(unit.index):
        child = cluster.child(unit.owner, unit.replica, component)
        base = int(child.metadata.annotations.get("tidegate.io/base-replicas", 0))
        if unit.index >= max(part.wanted, base) + component.surge:
            raise Violation(f"P2: the index of {unit} is above the ceiling")
    if witness.is_new(live.version) and witness.established:
        if witness.veto == "binding":
            raise Violation(f"P9: {unit} is made on {live.image}, though a person aborted it")
        if live.version != component.version and live.version not in (witness.arrived or ()):
            raise Violation(f"P9: {unit} falls back on {live.image}, which has not earned trust")


def check_release(cluster, live):
    """A pod is let through to the scheduler."""
    stopping = (
        each
        for each in cluster.terminating.values()
        if each.pod.metadata.deletion_timestamp.timestamp() > cluster.now
    )
    for each in () if cluster.refused else (*cluster.pods.values(), *stopping):
        if each.unit == live.unit and each.lost_a_peer == "must":
            raise Violation(f"Restart: a new pod of {live.unit} may start beside {each.name}")


def check_status(cluster, owner, before, after):
    witness = cluster.witnesses[owner]
    if after.rollout is None:
        return
    trusted = {name_of(owner, witness.workload, each) for each in witness.trusted}
    arrived = witness.arrived and name_of(owner, witness.workload, witness.arrived)
    if after.rollout.stable not in ("", *trusted):
        raise Violation(f"P9: {owner} would return to a revision that has not earned trust")
    if after.completed_revision not in ("", arrived, *trusted):
        raise Violation(f"P9: {owner} says that an update is complete, which it can't be")
    abort = after.rollout.abort
    if witness.veto == "binding" and not abort:
        raise Violation(f"P9: a person's abort of {owner} ended with no retry or new revision")
    is_new = abort and abort != (before.rollout and before.rollout.abort)
    if is_new and abort.kind not in witness.evidence:
        raise Violation(f"P10: {owner} was aborted unfairly: {abort.message}")


def _check_floor(cluster, witness, part, unit):
    component, pods, now = part.component, part.units[unit.index], cluster.now
    others = [each for each in part.units.values() if each is not pods]
    left = sum(is_ready(each, component) for each in others)
    if not part.is_wanted(unit.index):
        if part.wanted and not left:
            raise Violation(f"P1: deleting {unit}, which is beyond the count, leaves nothing ready")
        # A scale-in is the user's doing, and waits only where an update is under way.
        is_updating = len({each[0].version for each in part.units.values()}) > 1
        has_turn = witness.workload.replicas == 1 and not witness.workload.on_delete
        stands_in = is_surge(pods) or pods[0].retired
        if not (stands_in or (is_updating and has_turn and not witness.evidence)):
            return

    def counting(pods):
        soak = pods[0].version == component.version and not witness.evidence
        return counts(pods, component, now, soak=soak)

    if counts(pods, component, now):
        left = sum(map(counting, others))
    if left < witness.floor(part):
        raise Violation(
            f"P1: deleting {unit} leaves {left} that count, floor {witness.floor(part)}"
        )


def _check_scale_in_of_set(cluster, witness, unit, parts):
    """The last set replica that serves is not dropped for one that doesn't."""
    workload, ready = witness.workload, {}
    for each, pods in cluster.units(witness.owner).items():
        if counts(pods, workload.component(each.component), cluster.now, soak=False):
            ready.setdefault(each.replica, []).append(each.component)
    serving = {
        replica
        for replica, names in ready.items()
        if all(names.count(each.name) >= each.min_available for each in workload.components)
    }
    if serving == {unit.replica} and parts and not witness.overrides:
        anything = any(is_ready(pods, p.component) for p in parts for pods in p.units.values())
        if not anything and not _is_forfeit(witness, unit.replica):
            raise Violation(f"P1: deleting {unit}, which is beyond the count, leaves nothing ready")


def _check_skew(witness, part, parts, unit):
    """Components keep in step, unless one of them is waiting for room."""
    for peer in parts:
        if peer.replica != part.replica or peer is part or not peer.wanted:
            continue
        placed = sum(is_placed(pods, peer.component) for pods in peer.units.values())
        lacks_room = placed < len({*peer.indices, *peer.units})
        if lacks_room or not witness.is_new(peer.component.version):
            continue
        if _begun(part) + 1 > int(Fraction(_begun(peer), peer.wanted) * part.wanted) + 1:
            raise Violation(f"Skew: {unit} is replaced too far ahead of {peer.component.name}")
        old = [pods for pods in part.units.values() if pods not in part.new()]
        is_last = sum(is_ready(pods, part.component) for pods in old) == 1
        has_new = any(is_ready(pods, peer.component) for pods in peer.new())
        if is_last and not has_new and witness.floor(peer):
            raise Violation(
                f"Skew: {unit} was the last old one, and {peer.component.name} has no new"
            )


def _begun(part):
    return sum(part.is_wanted(pods[0].unit.index) for pods in part.new())


def _is_forfeit(witness, replica):
    """A gang gives its nodes back if it is never placed whole, or stays broken too long."""
    short_for = dict(witness.short_for).get(replica, 0)
    terminated = short_for and short_for >= witness.workload.termination_delay - SLACK
    return terminated or (
        replica not in witness.placed_whole and replica < witness.workload.replicas
    )


def _part_of(unit, parts):
    return next((each for each in parts if (each.replica, each.component.name) == unit[1:3]), None)


def _slot(live):
    return live.clique, live.pod.metadata.labels["grove.io/podclique-pod-index"]
