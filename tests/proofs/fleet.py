"""The real reconcilers of sets and services, on one queue for room, acting only when woken.

A pass runs for an object when it, its children or its verdicts change, or at a time that it asked
for. So a wake-up that a planner forgets shows as an update that never ends.
"""

import asyncio
from types import SimpleNamespace

from msgspec.structs import replace

from controller.api import labels
from controller.api.kfservice.service import KFSERVICE
from controller.kube.errors import Forbidden
from controller.kube.objects import Key
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.claims import Needs, Owner
from controller.planning.placement.queue import Queue
from controller.planning.workload.child_status import CliqueWithPods, clique_status, group_status
from controller.reconcilers.serving.reconciler import ServiceReconciler
from controller.reconcilers.sets.reconciler import SetReconciler
from tests.proofs import endings
from tests.proofs.cluster import CLIQUE, GROUP, NAMESPACE, SERVICE, SET, Cluster
from tests.proofs.promises import Violation
from tests.proofs.wiring import Caches, Writer
from tests.proofs.witness import Witness
from tests.proofs.workloads import TICK

_MAX_PASSES = 400
_MAX_TICKS = 60
_PASS_SECONDS = 0.002  # the planner stamps attempts with the time, so no two passes share one
_AT_ONCE = 0.01
_RETRY_SECONDS = 100  # of a refused write: later than the controller's, which saves passes
_run = asyncio.new_event_loop().run_until_complete


class _Died(Exception):
    pass


class Fleet:
    def __init__(self, cluster, *, on_write=None):
        self.cluster, self.history = cluster, []
        self._on_write = on_write
        self.restart()

    @classmethod
    def on(cls, nodes, *, lingering=False):
        return cls(Cluster(dict(nodes), lingering))

    def restart(self):
        """A new controller, which remembers nothing."""
        cluster = self.cluster
        self.queue, self._caches = Queue(Capacity()), Caches(cluster)
        self._nodes, self._pods, self._objects, self._refused = {}, {}, {}, cluster.refused
        placement = SimpleNamespace(
            queue=self.queue,
            on_verdict={},
            heard=self.queue.heard,
            withdraw=lambda owner: self.queue.submit(owner, Needs(), cluster.now),
        )
        sets = SetReconciler(self._caches, placement)
        sets._pacer.wait = lambda key, now: None  # a status that is paced is one that a cut loses
        if cluster.all(SERVICE):
            services = ServiceReconciler(self._caches, placement)
            services.services = self._caches.informer(KFSERVICE)
        statuses = {name: each.status for name, each in cluster.all(SERVICE).items()}
        moving = [name for name, each in statuses.items() if each.rollouts or each.drains]
        self.queue.wait_for(Owner(SERVICE, Key(NAMESPACE, name)) for name in moving)
        self.queue.wait_for(Owner(SET, Key(NAMESPACE, name)) for name in cluster.all(SET))
        self.woken, self.alarms, self._refusals = {}, {}, {}

    def apply(self, owner, workload):
        is_first = workload.service and not self.cluster.all(SERVICE)
        self.cluster.apply(owner, workload)
        if is_first:
            self.restart()

    def workload(self, owner):
        return self.cluster.workload(owner)

    def run_pass(self, name, *, crash_after=None):
        cluster, caches, made = self.cluster, self._caches, []
        self._deliver_events()
        self.woken.pop(name, None)
        if name in cluster.witnesses:
            cluster.tell(name, Witness.before_pass, cluster)
            if cluster.workload(name).termination_delay:
                self.refresh_child_statuses(name)

        def written(verb, kind, obj):
            made.append(verb)
            if verb != "status" or kind == SERVICE:
                self.woken[name] = None
            if self._on_write:
                self._on_write(f"{verb} {obj.metadata.name}")
            if len(made) == crash_after:
                writer.dead = _Died()

        caches.send_events()
        writer = caches.writer = Writer(cluster, written)
        writer.dead = _Died() if crash_after == 0 else None
        reconcile = caches.reconcile[
            "kfservice" if name in cluster.all(SERVICE) else "podcliqueset"
        ]
        try:
            delay = _run(reconcile(Key(NAMESPACE, name)))
        except (_Died, Forbidden):
            delay = _RETRY_SECONDS
        if writer.refusals and delay is not None and delay > _AT_ONCE:
            delay = _RETRY_SECONDS
        self.alarms[name] = None if delay is None else cluster.now + delay
        self._refusals[name] = writer.refusals
        cluster.now += _PASS_SECONDS
        if crash_after is not None:
            self.restart()
        self._note()

    def reconcile(self):
        """Passes and reviews, until nobody is woken."""
        for _ in range(_MAX_PASSES):
            self._deliver_events()
            if self.woken:
                self.run_pass(next(iter(self.woken)))
            elif asked := self.queue.asked_to_yield():
                self.woken |= dict.fromkeys(each.key.name for each in asked)
            elif self.queue.needs_review:
                changed = filter(None, self.queue.review(self.cluster.now))
                self.woken |= dict.fromkeys(each.key.name for each in changed)
            else:
                return self._rest()
        raise Violation("P5: the controller never comes to rest")

    def advance(self):
        """Lets the world do all that it can at this moment. Returns whether it did anything."""
        cluster = self.cluster
        before = self._all_pods()
        cluster.reap()
        for live in list(cluster.pods.values()):
            if cluster.schedulable(live):
                cluster.schedule(live)
            elif cluster.startable(live) and (live.restarts_itself or not live.crashed):
                cluster.make_ready(live)
        self._note()
        return before != self._all_pods()

    def run(self):
        """The controller and the world, until neither has anything to do at this moment."""
        for _ in range(_MAX_PASSES):
            self.reconcile()
            if not self.advance():
                return
        raise Violation("P5: pods keep coming and going, though no time passes")

    def pass_time(self, seconds, at_each_alarm=reconcile):
        """Stops at each alarm on the way, as a running controller would."""
        cluster = self.cluster
        end = cluster.now + seconds
        at_each_alarm(self)
        while (alarm := self.next_alarm()) is not None and alarm < end:
            cluster.wait(max(0, alarm - cluster.now) + 0.01)
            at_each_alarm(self)
        cluster.wait(max(0, end - cluster.now))

    def calm_down(self):
        """Runs until every update has ended, checks P5, and returns how each did."""
        cluster, deadline = self.cluster, self.cluster.now + _MAX_TICKS * TICK
        while True:
            self.run()
            found = {owner: endings.outcome(cluster, owner) for owner in cluster.witnesses}
            alarm = self.next_alarm()
            if all(found.values()) or alarm is None or cluster.now > deadline:
                for owner in cluster.witnesses:
                    endings.check_ending(cluster, owner)
                return found
            cluster.wait(max(0, alarm - cluster.now) + 0.01)

    def next_alarm(self):
        cluster = self.cluster
        alarms = (*self.alarms.values(), self.queue.next_lapse(cluster.now), cluster.next_event())
        return min(filter(None, alarms), default=None)

    def refresh_child_statuses(self, owner):
        """What the children's own reconcilers do. Gang termination goes by it."""
        cluster = self.cluster
        cliques = [
            CliqueWithPods(each, self._caches.live_pods(each))
            for each in cluster.all(CLIQUE).values()
            if each.metadata.labels[labels.PART_OF] == owner
        ]
        for each in cliques:
            cluster.put(CLIQUE, replace(each.clique, status=clique_status(each, cluster.now)))
        for name, group in cluster.all(GROUP).items():
            if group.metadata.labels[labels.PART_OF] == owner:
                own = [x for x in cliques if x.clique.metadata.labels.get(labels.GROUP) == name]
                cluster.put(GROUP, replace(group, status=group_status(group, own, cluster.now)))

    def _rest(self):
        cluster = self.cluster
        cluster.mid_run = False
        for owner in cluster.witnesses:
            cluster.tell(owner, Witness.at_rest, cluster)
            endings.check_rest(cluster, owner)
        for name in (*cluster.all(SET), *cluster.all(SERVICE)):
            events = [reason for subject, reason in self._caches.events if subject == name]
            own_sets = (x for x, each in cluster.all(SET).items() if _is_owned_by(each, name))
            refusals = self._refusals[name].union(
                *(self._refusals[x] - {"status"} for x in own_sets)
            )
            endings.check_refusals(name, cluster.status(name), refusals, events)

    def _deliver_events(self):
        cluster, room = self.cluster, self.queue.capacity
        for name in cluster.nodes:
            node, before = cluster.node(name), self._nodes.get(name)
            if before is not node:
                room.set_node(node)
                self.queue.capacity_changed()
                if before and before.draining != node.draining:
                    self.woken |= dict.fromkeys((*cluster.all(SERVICE), *cluster.all(SET)))
            self._nodes[name] = node
        self._deliver_objects()
        current = self._all_pods()
        for uid in {**self._pods, **current}:
            before, live = self._pods.get(uid), current.get(uid)
            if before is not live:
                self.woken |= dict.fromkeys(
                    ((live or before).set_name, (live or before).unit.owner)
                )
                if room.set_pod(live.pod) if live else room.remove_pod(before.pod):
                    self.queue.capacity_changed()
        self._pods = current
        if self.queue.lapsed(cluster.now):
            self.queue.capacity_changed()
            self.queue.next_lapse(cluster.now)
        for name, alarm in list(self.alarms.items()):
            if alarm is not None and (alarm <= cluster.now or self._refused != cluster.refused):
                self.woken[name] = self.alarms[name] = None
        self._refused = cluster.refused

    def _deliver_objects(self):
        for kind in (SERVICE, SET, CLIQUE, GROUP):
            earlier, current = self._objects.get(kind, {}), self.cluster.all(kind)
            for name in {**earlier, **current} if earlier is not current else ():
                before, after = earlier.get(name), current.get(name)
                metadata = (after or before).metadata
                if not (before and after) or (before.metadata, before.spec) != (
                    metadata,
                    after.spec,
                ):
                    self.woken[metadata.labels.get(labels.PART_OF, name)] = None
                if kind == SET and before is not after and metadata.controller:
                    self.woken[metadata.controller.name] = None
            self._objects[kind] = current

    def _all_pods(self):
        pods = (*self.cluster.pods.values(), *self.cluster.terminating.values())
        return {live.pod.metadata.uid: live for live in pods}

    def _note(self):
        if self._on_write is None:
            sketch = self.cluster.sketch()
            if not self.history or self.history[-1][1] != sketch:
                self.history.append((self.cluster.now, sketch))


def _is_owned_by(child, name):
    return any(each.name == name for each in child.metadata.owner_references)
