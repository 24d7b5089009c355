"""Feeds the queue for room with nodes and pods, and wakes a workload when its verdicts change."""

import asyncio
import time
from collections.abc import Callable

from controller.api.core.builtin import Node
from controller.api.core.pod import Pod
from controller.kube.objects import Key
from controller.kube.watch_events import Deleted, WatchEvent
from controller.planning.diagnosis import Queued
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.claims import Needs, Owner
from controller.planning.placement.queue import Queue
from controller.planning.placement.volumes import BoundVolumes
from controller.reconcilers.cluster import Cluster

_THE_QUEUE = Key("", "queue")
_SLICE = 0.005  # seconds of judging between turns of the event loop
_REST_FACTOR = 3  # reviews of a long queue take at most a quarter of the time


class PlacementReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        volumes = BoundVolumes(cluster.volume_claims.get, cluster.volumes.get)
        self.queue = Queue(Capacity(volumes), elastic=cluster.settings.placement.elastic)
        self.on_verdict: dict[str, Callable[[Key], None]] = {}  # by kind
        self._controller = cluster.controller("placement", self._review, workers=1)
        self._rested_at = 0.0
        cluster.nodes.subscribe(self._on_node)
        cluster.pods.subscribe(self._on_pod)
        cluster.volume_claims.subscribe(lambda event: self._capacity_changed())
        cluster.volumes.subscribe(lambda event: self._capacity_changed())

    async def run(self) -> None:
        await self._controller.run()

    def heard(self, owner: Owner) -> None:
        """After every pass, also one that failed: a broken workload must not hold up the queue."""
        self.queue.heard(owner)
        self._ask_for_review()
        self._ask_to_yield()
        if any(each.queued is Queued.EXCUSED for each in self.queue.verdicts(owner).values()):
            self._controller.enqueue(_THE_QUEUE)  # to time the grace periods that it counts on

    def withdraw(self, owner: Owner) -> None:
        self.queue.submit(owner, Needs(), self._cluster.clock())
        self.heard(owner)

    def _on_node(self, event: WatchEvent[Node]) -> None:
        if isinstance(event, Deleted):
            self.queue.capacity.remove_node(event.obj.metadata.name)
        elif not self.queue.capacity.set_node(event.obj):
            return
        self._capacity_changed()

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        capacity = self.queue.capacity
        if (
            capacity.remove_pod(event.obj)
            if isinstance(event, Deleted)
            else capacity.set_pod(event.obj)
        ):
            self._capacity_changed()

    def _capacity_changed(self) -> None:
        self.queue.capacity_changed()
        self._ask_for_review()

    def _ask_to_yield(self) -> None:
        for owner in self.queue.asked_to_yield():
            self.on_verdict[owner.kind](owner.key)

    def _ask_for_review(self) -> None:
        if self.queue.needs_review:
            self._controller.enqueue(_THE_QUEUE)

    async def _review(self, _: Key) -> float | None:
        if (rest := self._rested_at - time.monotonic()) > 0:
            return rest
        now = self._cluster.clock()
        if self.queue.lapsed(now):
            self.queue.capacity_changed()
        if self.queue.needs_review:
            await self._judge_all(now)
        if self.queue.needs_review:
            return 0.0
        lapse = self.queue.next_lapse(now)
        return None if lapse is None else lapse - now + 0.01

    async def _judge_all(self, now: float) -> None:
        worked, resumed = 0.0, time.monotonic()
        for owner in self.queue.review(now):
            if owner:
                self.on_verdict[owner.kind](owner.key)
            if (spent := time.monotonic() - resumed) > _SLICE:
                await asyncio.sleep(0)
                worked, resumed = worked + spent, time.monotonic()
        self._ask_to_yield()
        finished = time.monotonic()
        self._rested_at = finished + _REST_FACTOR * (worked + finished - resumed)
