"""Several sets that share one line for room, under a controller that acts only when woken.

A pass runs for a set when its spec, pods or verdicts change, or at a time that it asked for. So a
wake-up that the planner forgets shows as an update that never ends.
"""

from tests.proofs import promises
from tests.proofs.cluster import Cluster
from tests.proofs.passes import (
    claimant,
    fresh_queue,
    node,
    plan_pass,
    refresh_child_statuses,
    writes,
)
from tests.proofs.promises import Violation
from tests.proofs.workloads import TICK

_MAX_PASSES = 400
_MAX_TICKS = 60


class Fleet:
    def __init__(self, nodes, *, lingering=False):
        self.cluster = Cluster(dict(nodes), lingering)
        self.history = []
        self.restart()

    def restart(self):
        self.queue = fresh_queue(self.cluster)
        self.queue.wait_for(map(claimant, self.cluster.sets))
        self.woken = dict.fromkeys(self.cluster.sets)
        self.alarms = {}
        self._seen = self._all_pods()

    def apply(self, owner, workload):
        self.cluster.apply(owner, workload)
        self.woken[owner] = None

    def workload(self, owner):
        return self.cluster.sets[owner].workload

    def resize(self, name, gpus):
        self.cluster.nodes[name] = gpus
        self.queue.capacity.set_node(node(name, gpus))
        self.queue.capacity_changed()

    def run_pass(self, owner, *, crash_after=None):
        cluster = self.cluster
        self._deliver_events()
        self.woken.pop(owner, None)
        refresh_child_statuses(cluster, owner)
        desired, plan = plan_pass(cluster, owner, self.queue)
        planned = writes(cluster, owner, desired, plan)
        self.alarms[owner] = min(plan.wake_at, default=None)
        for _, write in planned[:crash_after]:
            write(cluster)
        cluster.now += 0.002
        if any(kind != "status" for kind, _ in planned):
            self.woken[owner] = None
        if crash_after is not None:
            self.restart()
        self._note()

    def reconcile(self):
        """Passes and reviews, until nobody is woken."""
        for _ in range(_MAX_PASSES):
            self._deliver_events()
            if self.woken:
                self.run_pass(next(iter(self.woken)))
            elif self.queue.needs_review:
                changed = filter(None, self.queue.review(self.cluster.now))
                self.woken |= dict.fromkeys(each.key.name for each in changed)
            else:
                return
        raise Violation("P5: the controller never comes to rest")

    def advance(self):
        """Lets the world do all that it can at this moment. Returns whether it did anything."""
        cluster = self.cluster
        before = self._all_pods()
        cluster.reap()
        for live in list(cluster.pods.values()):
            if cluster.schedulable(live):
                cluster.schedule(live)
            elif cluster.startable(live) and not live.crashed:
                cluster.make_ready(live)
        self._note()
        return before != self._all_pods()

    def pass_time(self, seconds, at_each_alarm=reconcile):
        """Stops at each alarm on the way, as a running controller would."""
        end = self.cluster.now + seconds
        at_each_alarm(self)
        while (alarm := self._next_alarm()) is not None and alarm < end:
            self.cluster.now = max(self.cluster.now, alarm) + 0.01
            at_each_alarm(self)
        self.cluster.now = max(self.cluster.now, end)

    def calm_down(self):
        """Runs until every update has ended, checks P5, and returns how each did."""
        cluster, deadline = self.cluster, self.cluster.now + _MAX_TICKS * TICK
        while cluster.now < deadline:
            for _ in range(_MAX_PASSES):
                self.reconcile()
                if not self.advance():
                    break
            else:
                raise Violation("P5: pods keep coming and going, though no time passes")
            endings = {owner: promises.outcome(cluster, owner) for owner in cluster.sets}
            alarm = self._next_alarm()
            if all(endings.values()) or alarm is None:
                for owner in cluster.sets:
                    promises.check_ending(cluster, owner)
                return endings
            cluster.now = max(cluster.now, alarm) + 0.01
        raise Violation(f"P5: no end after {_MAX_TICKS} ticks")

    def _next_alarm(self):
        alarms = (*self.alarms.values(), self.queue.next_lapse(self.cluster.now))
        return min(filter(None, alarms), default=None)

    def _deliver_events(self):
        now, room, current = self.cluster.now, self.queue.capacity, self._all_pods()
        for uid in {**self._seen, **current}:
            before, live = self._seen.get(uid), current.get(uid)
            if before is not live:
                self.woken[(live or before).unit.owner] = None
                if room.set_pod(live.pod) if live else room.remove_pod(before.pod):
                    self.queue.capacity_changed()
        self._seen = current
        if self.queue.lapsed(now):
            self.queue.capacity_changed()
            self.queue.next_lapse(now)
        for owner, alarm in list(self.alarms.items()):
            if alarm is not None and alarm <= now:
                self.woken[owner] = self.alarms[owner] = None

    def _all_pods(self):
        pods = (*self.cluster.pods.values(), *self.cluster.terminating.values())
        return {live.pod.metadata.uid: live for live in pods}

    def _note(self):
        sketch = self.cluster.sketch()
        if not self.history or self.history[-1][1] != sketch:
            self.history.append((self.cluster.now, sketch))
