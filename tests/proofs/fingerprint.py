"""What makes two states of a cluster the same.

Names and messages are left out, and each time becomes an age in ticks, cut off where no timeout
can tell the difference. That is what makes the space finite. Status is read here as a part of the
state, and decides nothing about what is allowed.
"""

import json
import math

from msgspec.structs import replace

from controller.api import labels
from tests.proofs.cluster import BUDGET, CLIQUE, GANG, GROUP, REVISION, SERVICE, SET
from tests.proofs.workloads import TICK

_SIZING = (labels.TEMPLATE_REPLICAS, labels.INDICES, labels.RETIRED)


def fingerprint(cluster):
    return _Printer(cluster).whole()


class _Printer:
    def __init__(self, cluster):
        self.cluster, self.now = cluster, cluster.now
        workloads = [each.workload for each in cluster.witnesses.values()]
        self.patience = max(each.patience for each in workloads)
        self.probation = max(math.ceil(each.probation / TICK) for each in workloads)
        self.soaks = any(part.min_ready for each in workloads for part in each.components)
        self.marks = {
            mark
            for gang in cluster.all(GANG).values()
            for mark in gang.metadata.annotations.get(labels.PLACED, "").split(",")
        }

    def whole(self):
        cluster = self.cluster
        sizes = frozenset(
            (name, child.spec.replicas, *map(child.metadata.annotations.get, _SIZING))
            for kind in (CLIQUE, GROUP)
            for name, child in cluster.all(kind).items()
            if labels.GROUP not in child.metadata.labels
        )
        leaving = sorted(
            (each.gpus, each.pod.metadata.deletion_timestamp.timestamp() > self.now)
            for each in cluster.terminating.values()
        )
        return (
            (*cluster.nodes.values(), *leaving, cluster.refused, cluster.routed),
            (cluster.cordoned, *(x.spec.min_available for x in cluster.all(BUDGET).values())),
            frozenset(filter(None, map(self.roster, cluster.all(CLIQUE).values()))),
            sizes,
            frozenset(cluster.all(REVISION)),
            frozenset(map(self.pod, cluster.pods.values())),
            frozenset(map(self.set, cluster.all(SET).values())),
            tuple(map(self.service, cluster.all(SERVICE).values())),
            tuple(map(_witness, cluster.witnesses.values())),
            cluster.mid_run and bool(cluster.all(SERVICE)),
        )

    def age(self, then, limit=None, now=None):
        return min(limit or self.patience, round(((now or self.now) - then) / TICK))

    def reading(self, watch, limit=None):
        if watch is None:
            return None
        end = watch.stopped_at and watch.stopped_at.timestamp()
        return self.age(watch.started_at.timestamp(), limit, end), not watch.stopped_at

    def pod(self, live):
        pod, notes, age = live.pod, live.pod.metadata.annotations, self.age
        if pod.ready:
            phase = "ready", self.soaks and age(pod.ready_changed_at, 1), pod.steady_at > self.now
        elif pod.node:
            phase = "placed", live.crashed, age(max(pod.scheduled_at, pod.ready_changed_at))
        else:
            released = age(int(notes.get(labels.RELEASED_AT, pod.created_at)), 1)
            phase = pod.gates, bool(pod.scheduler_message), age(pod.created_at), released
        return (
            live[:4],
            pod.metadata.labels[labels.POD_INDEX],
            phase,
            pod.last_crash and self.crash(live),
            (
                pod.node,
                live.was_cordoned,
                live.lost_a_peer,
                live.retired,
                pod.metadata.labels[labels.GANG],
                labels.PROTECTED in pod.metadata.labels,
            ),
            pod.draining,
            labels.SURGE in pod.metadata.labels,
            notes.get(labels.STAND_IN_FOR),
            labels.MAY_START in notes,
            notes[labels.EPOCH] in self.marks,
            notes.get(labels.ATTEMPT) in self.marks,
        )

    def roster(self, clique):
        if not (text := clique.metadata.annotations.get(labels.ROSTER)):
            return None
        roster, pods = json.loads(text), self.cluster.pods
        enrolled = roster.get("pods", {}).values()
        intact = [x in pods and pods[x].pod.ended_runs == runs for x, _, runs in enrolled]
        return clique.metadata.name, self.is_worn(roster["stamp"]), *intact

    def is_worn(self, stamp):
        notes = (each.pod.metadata.annotations for each in self.cluster.pods.values())
        return any(stamp in (each[labels.EPOCH], each.get(labels.ATTEMPT)) for each in notes)

    def drain(self, drain):
        displaced = [(x.index, x.revision, self.is_worn(x.attempt or "-")) for x in drain.displaced]
        progress = drain.nodes, drain.surge, *displaced, drain.without_surge, drain.blocked
        clocks = tuple(filter(None, map(self.timed, drain.timed)))
        return drain.name, self.age(drain.since.timestamp()), progress, clocks

    def restart(self, restart):
        recovered = restart.recovered_at and self.age(restart.recovered_at.timestamp(), 1)
        waits = restart.not_before.timestamp() > self.now
        return restart.name, min(3, restart.in_a_row), self.is_worn(restart.stamp), waits, recovered

    def crash(self, live):
        crash, owner = live.pod.last_crash, live.unit.owner
        rollout = self.cluster.status(owner).rollout
        watched = rollout.watched_since or rollout.stable_watched_since
        since = watched and watched.timestamp(), self.cluster.witnesses[owner].settled_at
        return crash.count > 1 and tuple(each and crash.started_at > each for each in since)

    def set(self, owner):
        status, update = owner.status, owner.status.update
        turn = update and (
            update.revision,
            update.creation,
            tuple(
                (replica, each.name, each.verified, each.replacing, each.had_room)
                for replica, components in update.turns.items()
                for each in components.values()
            ),
            update.components and self.age(update.components[0].joined_at.timestamp()),
        )
        sized = owner.metadata.controller and (
            owner.spec.replicas,
            owner.spec.template.cliques[0].spec.replicas,
            owner.metadata.annotations.get(labels.VACANT_PODS),
            owner.metadata.annotations.get(labels.VACANT_REPLICAS),
        )
        return (
            owner.metadata.name,
            sized,
            self.shared(owner),
            status.overruled_abort,
            status.accepted and status.accepted.revision,
            turn,
            tuple((each.name, each.until.timestamp() > self.now) for each in status.backoffs),
            tuple(each.reason for each in status.stuck) if sized else (),
        )

    def service(self, owner):
        status = owner.status
        return (
            self.shared(owner),
            status.observed_abort,
            status.accepted,
            tuple(
                (replace(each, routed_at=None, abort=None), self.idle_age(each))
                for each in status.revisions
            ),
            tuple(
                (each.strategy, each.to_revision, each.replicas, each.yielded_replicas)
                for each in status.rollouts
            ),
            tuple((each.revision, each.weight) for each in status.routing.targets),
            bool(status.routing_pending_since),
        )

    def idle_age(self, record):
        idles = record.routed_at and not record.min_replicas
        return idles and self.age(record.routed_at.timestamp(), 1)

    def shared(self, owner):
        status, rollout = owner.status, owner.status.rollout
        return rollout and (
            (rollout.phase, rollout.target, rollout.stable, rollout.holds, rollout.waiting_for),
            rollout.abort and (rollout.abort.kind, rollout.abort.settings),
            bool(rollout.watched_since),
            rollout.stable_watched_since and rollout.previous,
            self.reading(rollout.probation, self.probation),
            tuple(each.component for each in rollout.without_surge),
            tuple(filter(None, map(self.timed, rollout.timed))),
            owner.metadata.annotations.get(labels.RETRY, "") == status.observed_retry,
            tuple((x.code, self.age(x.observed_at.timestamp())) for x in status.last_errors),
            any(each.type == "Stalled" for each in status.conditions),
            (*map(self.drain, status.drains), *map(self.restart, status.restarts)),
        )

    def timed(self, unit):
        clocks = unit.clocks
        readings = tuple(map(self.reading, (clocks.schedule, clocks.ready, clocks.blocked)))
        # A unit that counted at once has nothing to hand on.
        if unit.available and not any(each and each[0] for each in readings):
            return None
        return unit.key, unit.available, readings


def _witness(witness):
    """A retry's number matters only as far as it is new."""
    heard, retry = witness.heard, witness.workload.retry
    return witness._replace(
        written=witness.written._replace(retry=0),
        workload=witness.workload._replace(retry=0),
        heard=heard and (heard[0], heard[1] == retry, heard[2]),
        settled_at=witness.settled_at is not None,
    )
