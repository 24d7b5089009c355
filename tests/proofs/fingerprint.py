"""What makes two states of a one-set cluster the same.

Names and messages are left out, and each time becomes an age in ticks, cut off where no timeout
can tell the difference. That is what makes the space finite.
"""

from controller.api import labels
from tests.proofs.passes import CLIQUE, GANG, GROUP
from tests.proofs.workloads import TICK


def fingerprint(cluster):
    (stored,) = cluster.sets.values()
    workload, children = stored.workload, stored.children
    marks = {
        mark
        for gang in children.get(GANG, {}).values()
        for mark in gang.metadata.annotations.get(labels.PLACED, "").split(",")
    }
    soaks = any(each.min_ready for each in workload.components)

    def age(then, limit=workload.patience, now=cluster.now):
        return min(limit, round((now - then) / TICK))

    pods = frozenset(_pod(each, marks, age, soaks) for each in cluster.pods.values())
    sizes = frozenset(
        (name, child.spec.replicas)
        for kind in (CLIQUE, GROUP)
        for name, child in children.get(kind, {}).items()
        if labels.GROUP not in child.metadata.labels
    )
    leaving = sorted(
        (each.gpus, each.pod.metadata.deletion_timestamp.timestamp() > cluster.now)
        for each in cluster.terminating.values()
    )
    room = *cluster.nodes.values(), *leaving
    aged = {
        each.unit[2:]
        for each in cluster.pods.values()
        if not each.pod.ready and age(each.pod.created_at)
    }
    clocks = _clocks(stored.status.update, aged, age, cluster.now)
    return workload, room, sizes, pods, clocks, _status(stored.status, age, cluster.now)


def _pod(live, marks, age, soaks):
    pod, notes = live.pod, live.pod.metadata.annotations
    if pod.ready:
        phase = "ready", soaks and age(pod.ready_changed_at, 1)
    elif pod.node:
        phase = "placed", live.crashed, age(max(pod.scheduled_at, pod.ready_changed_at))
    else:
        released = age(int(notes.get(labels.RELEASED_AT, pod.created_at)), 1)
        phase = pod.gates, bool(pod.scheduler_message), age(pod.created_at), released
    return (
        live[:4],
        phase,
        labels.SURGE in pod.metadata.labels,
        notes.get(labels.STAND_IN_FOR),
        labels.MAY_START in notes,
        notes[labels.EPOCH] in marks,
        notes.get(labels.ATTEMPT) in marks,
    )


def _clocks(update, aged, age, now):
    """A clock that reads zero is as good as none, unless its unit's pods would start it later."""
    readings = []
    for unit in update.timed if update else ():
        for name in ("schedule", "ready"):
            if watch := getattr(unit.clocks, name):
                end = watch.stopped_at.timestamp() if watch.stopped_at else now
                ticks = age(watch.started_at.timestamp(), now=end)
                if ticks or (unit.component, unit.index) in aged:
                    readings.append((unit.component, unit.index, name, ticks, not watch.stopped_at))
    return tuple(readings)


def _status(status, age, now):
    update = status.update and (
        status.update.revision,
        status.update.creation,
        status.update.replica,
        tuple(
            (
                each.name,
                each.verified,
                each.without_surge,
                each.replacing,
                each.had_room,
                each.joined_at and age(each.joined_at.timestamp()),
            )
            for each in status.update.components
        ),
    )
    return (
        status.rollout and (status.rollout.phase, status.rollout.stable, status.rollout.holds),
        status.current_generation_hash,
        status.completed_revision,
        status.aborted_revision,
        status.observed_retry,
        update,
        tuple((each.name, each.until.timestamp() > now) for each in status.backoffs),
        any(each.type == "Stalled" for each in status.conditions),
    )
