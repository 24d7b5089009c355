"""The promises that are checked when the controller is at rest, and when an update has ended."""

from tests.proofs.promises import Violation
from tests.proofs.units import counts, is_looping, is_placed, is_ready, is_surge, size
from tests.proofs.workloads import name_of

_CAUSES = {"Unschedulable", "GangIncomplete", "BaseGangNotPlaced", "NotReady", "RollbackStuck"}
_CAUSES |= {"AbortRequested", "CrashLooping", "DrainBlocked", "RestartLoop"}
_AMPLE = 8  # GPUs on one node: more than any unit needs


def check_rest(cluster, owner):
    witness, status = cluster.witnesses[owner], cluster.status(owner)
    parts = witness.parts(cluster)
    if (
        witness.workload.service
        and len(parts[0].units) > witness.bounds.most + witness.bounds.surge
    ):
        raise Violation(f"P2: {owner} has {len(parts[0].units)} replicas")
    if not cluster.refused:
        _check_disruptions(cluster, parts)
    if "status" in cluster.refused:
        return
    if witness.written.invalid != (_stall(status)[0] == "InvalidSpec"):
        raise Violation(f"P5: the status of {owner} is wrong on whether its spec is valid")
    if witness.veto == "binding" and not status.rollout.abort:
        raise Violation(f"P9: a person aborted {owner}, to no effect")
    if _fails_probation(cluster, witness, parts) and not status.rollout.abort:
        raise Violation(f"P9: every unit of {owner} crash-loops on probation, and it stays")


def check_refusals(name, status, refusals, events):
    """P11, for the last pass over an object before the controller came to rest."""
    if "status" in refusals:
        if "StatusUpdateFailed" not in events:
            raise Violation(f"P11: no Event says that the status of {name} is refused")
        return
    codes = {f"{kind}{verb.title()}Failed" for verb, kind in map(str.split, refusals)}
    if codes != (shown := {each.code for each in status.last_errors}):
        raise Violation(f"P11: {name} has {codes} refused, and its status shows {shown}")


def outcome(cluster, owner):
    """How the status says that the update has ended. None if that can't be the end yet."""
    witness, status = cluster.witnesses[owner], cluster.status(owner)
    workload, parts = witness.workload, witness.parts(cluster)
    if _lacks_pods(cluster, witness, parts):
        return None
    if "status" in cluster.refused:
        return "refused"
    if witness.written.invalid:
        return "invalid"
    if status.drains and not status.rollout.moving:
        return _drain_outcome(cluster, status, parts)
    if status.rollout.phase in ("Stable", "Probation", "Aborted"):
        return "rolled back" if status.rollout.abort else "complete"
    if workload.on_delete:
        return "on delete"
    if _stall(status)[0]:
        return None if _nothing_is_wrong(cluster, parts) else "stalled"
    if workload.paused:
        return "paused"
    changed = [each for each in parts if witness.is_new(each.component.version)] or parts
    return None if workload.service or any(each.wanted for each in changed) else "at zero"


def check_ending(cluster, owner):
    """P5, for a cluster in which nothing more need happen."""
    witness, ending = cluster.witnesses[owner], outcome(cluster, owner)
    reason, message = _stall(cluster.status(owner))
    if ending is None:
        if unit := _lacks_pods(cluster, witness, witness.parts(cluster)):
            raise Violation(f"{'P11' if cluster.refused else 'P5'}: {unit} is never repaired")
        if reason:
            raise Violation(f"P5: {owner} is stalled, though all is ready and there is room")
        raise Violation(f"P5: {owner} waits, and no clock is running")
    named = reason in _CAUSES or (cluster.refused and reason.endswith("Failed"))
    if ending in ("stalled", "rolled back") and not (named and message):
        raise Violation(f"P5: {owner} is {ending} and names no cause")
    if ending == "stalled" and reason not in ("DrainBlocked", "RestartLoop"):
        _check_stall(cluster, witness, reason)
    if ending in ("complete", "rolled back") and not cluster.refused:
        _check_settled(cluster, witness, ending)
    if ending == "on delete" and "was rolled back" in message:
        parts = witness.parts(cluster)
        if any(each.new() and witness.is_new(each.component.version) for each in parts):
            raise Violation(f"P5: {owner} says that it was rolled back, while the revision runs")


def _check_disruptions(cluster, parts):
    for part in parts:
        for pods in part.units.values():
            unit, serves = pods[0].unit, is_ready(pods, part.component)
            if any(each.lost_a_peer == "must" and not each.pod.draining for each in pods):
                raise Violation(f"Restart: a pod of {unit} failed, and its peers stay")
            evictable = [cluster.may_evict(each) for each in pods]
            if serves and part.component.moves and any(evictable) and not pods[0].pod.draining:
                raise Violation(f"P1: {unit} serves, and a pod of it can be evicted")
            if not (serves or all(evictable)):
                raise Violation(f"Drain: {unit} is down, and still holds up an eviction")


def _drain_outcome(cluster, status, parts):
    """A move may rest only for want of room, or on a unit that is not ready."""
    units = [(part, pods) for part in parts for pods in part.units.values()]
    room = sum(max(0, cluster.free(node)) for node in cluster.nodes)
    has_room = all(room >= part.component.unit_gpus for part in parts)
    if has_room and all(is_ready(pods, part.component) for part, pods in units):
        return None
    on_node = any(
        each.pod.node in cluster.cordoned and each.pod.ready for _, x in units for each in x
    )
    if not on_node:
        return "moved"
    return "blocked" if any(each.blocked for each in status.drains) and _stall(status)[0] else None


def _stall(status):
    found = (each for each in status.conditions if (each.type, each.status) == ("Stalled", "True"))
    return next(((each.reason, each.message) for each in found), ("", ""))


def _fails_probation(cluster, witness, parts):
    if witness.settled_at is None or not witness.can_return or cluster.refused:
        return False
    return any(
        witness.is_new(part.component.version)
        and 0 < part.wanted == len(part.units) == len(part.new())
        and all(
            is_placed(pods, part.component)
            and all(each.pod.ready or each.pod.last_crash for each in pods)
            and is_looping(pods, cluster.now, since=witness.settled_at)
            for pods in part.new()
        )
        for part in parts
    )


def _lacks_pods(cluster, witness, parts):
    """Names a wanted unit that has no pods, though there is a revision to make them from."""
    stored = cluster.all("ControllerRevision").values()
    can_make = {each.metadata.labels["tidegate.io/revision"] for each in stored}
    trusted = {name_of(witness.owner, witness.workload, each) for each in witness.trusted}
    if trusted and not can_make & trusted and not witness.workload.service:
        return None
    for part in parts:
        if witness.workload.service:
            wanted = min(part.wanted, witness.bounds.floor)
            present = len(part.units)
        else:
            wanted, present = part.wanted, sum(map(part.is_wanted, part.units))
        if present < wanted:
            return f"a unit of {witness.owner}/{part.replica}/{part.component.name}"
    return None


def _nothing_is_wrong(cluster, parts):
    return (
        max(map(cluster.free, cluster.nodes)) > _AMPLE
        and not cluster.refused
        and all(len(part.units) >= part.wanted for part in parts)
        and all(
            counts(pods, part.component, cluster.now)
            for part in parts
            for pods in part.units.values()
        )
    )


def _check_stall(cluster, witness, reason):
    parts = witness.parts(cluster)
    if not witness.can_return or cluster.status(witness.owner).rollout.abort:
        return
    policies = [(each.on_schedule, each.on_ready) for each in witness.workload.components]
    if reason == "NotReady":
        may_wait = any(on_ready == "Wait" for _, on_ready in policies)
    else:  # lack of room says nothing against a revision that fits, or a unit that never did
        had_room = all(
            sum(is_placed(pods, part.component) for pods in part.units.values()) >= part.wanted
            for part in parts
        )
        may_wait = witness.tried or not had_room or len(cluster.witnesses) > 1 or cluster.refused
        may_wait = may_wait or witness.cordoned_for is not None  # a drain took a unit's room
        may_wait = may_wait or any(on_schedule == "Wait" for on_schedule, _ in policies)
    if not may_wait:
        raise Violation(f"P5: {witness.owner} stalled where its policy is to abort")


def _check_base_gang(cluster, witness, part):
    """Whatever their indices, a group's first replicas are in it, and no others."""
    if witness.workload.service or not (part.component.grouped and part.units):
        return
    child = cluster.child(witness.owner, part.replica, part.component)
    size = int(child.metadata.annotations["tidegate.io/base-replicas"])
    for position, index in enumerate(part.indices):
        gangs = {x.pod.metadata.labels["grove.io/podgang"] for x in part.units.get(index, ())}
        if any((each == f"{witness.owner}-{part.replica}") != (position < size) for each in gangs):
            raise Violation(f"P3: replica {index} of {part.component.name} is in {gangs}")


def _check_settled(cluster, witness, ending):
    workload, parts = witness.workload, witness.parts(cluster)
    allowed = witness.trusted - {workload.revision} if ending == "rolled back" else set()
    running = {pods[0].version for part in parts for pods in part.units.values()}
    if not any(running <= revision for revision in allowed or {workload.revision}):
        raise Violation(f"P5: {witness.owner} is {ending}, but runs {sorted(running)}")
    for part in parts:
        _check_base_gang(cluster, witness, part)
        wanted = [pods for index, pods in part.units.items() if part.is_wanted(index)]
        has_one = not part.wanted or any(
            counts(each, part.component, cluster.now) for each in wanted
        )
        for index, pods in part.units.items():
            last_resort = not has_one and is_ready(pods, part.component)
            if (is_surge(pods) or not part.is_wanted(index)) and not last_resort:
                raise Violation(f"P5: {witness.owner} is {ending}, but {pods[0].unit} is left over")
            stays = any(each.pod.node in cluster.cordoned for each in pods)
            if stays and part.component.moves and is_ready(pods, part.component):
                raise Violation(f"Drain: {pods[0].unit} never leaves its cordoned node")
            if len(pods) < size(pods, part.component):
                raise Violation(f"P4: {pods[0].unit} is smaller than a replica of its revision is")
    kept = {unit.replica for unit in cluster.units(witness.owner)} - set(range(workload.replicas))
    all_count = all(counts(x, p.component, cluster.now) for p in parts for x in p.units.values())
    if len(kept) > (not all_count):
        raise Violation(f"P5: {witness.owner} is {ending}, but set replicas {kept} are left over")
