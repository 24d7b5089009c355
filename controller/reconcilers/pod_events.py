"""Reads the Events of our pods that wait on a node, or have ended there without a reason.

A large cluster has far more Events than pods, and the API server keeps no watch cache of them. So
they are not watched. A namespace's are listed only while one of our pods waits there.
"""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

import structlog

from controller.api import labels
from controller.api.core.event import POD_EVENT, POD_EVENT_FIELDS, PodEvent
from controller.api.core.pod import Pod, Trouble
from controller.kube.client import Client
from controller.kube.errors import KubeError
from controller.kube.informer import Informer
from controller.kube.objects import Key
from controller.kube.watch_events import Deleted, WatchEvent
from controller.planning.pod_events import needs_events, trouble_in, with_trouble

_SOONEST = 2.0  # a pod that starts within this costs no request
_LATEST = 30.0
_REST_PER_SECOND_READ = 9  # so that reading takes at most a tenth of the time

log = structlog.get_logger()


async def read_troubles(client: Client, namespace: str) -> dict[str, Trouble | None]:
    """By pod UID."""
    by_pod: dict[str, list[PodEvent]] = defaultdict(list)
    for event in await client.list(POD_EVENT, namespace, fields=POD_EVENT_FIELDS):
        by_pod[event.involved_object.uid].append(event)
    return {uid: trouble_in(events) for uid, events in by_pod.items()}


@dataclass(slots=True)
class _Waiting:
    key: Key
    since: float
    due_at: float
    found: Trouble | None = None
    ended: bool = False


@dataclass(slots=True)
class PodEvents:
    client: Client
    pods: Informer[Pod]
    _waiting: dict[str, _Waiting] = field(default_factory=dict)  # by pod UID
    _ended: dict[str, set[str]] = field(default_factory=dict)  # by namespace: UIDs not yet read

    def explained(self, pod: Pod) -> Pod:
        waiting = self._waiting.get(pod.metadata.uid)
        return with_trouble(pod, waiting.found) if waiting else pod

    async def explain_ended(self, namespace: str) -> None:
        """Before a pass, which would record such a pod's end and replace it."""
        while unread := set(self._ended.get(namespace, ())):
            await self._read(namespace)
            self._forget_ended(namespace, unread)

    async def run(self) -> None:
        self.pods.subscribe(self._on_pod)
        while True:
            first = min(self._waiting.values(), key=lambda each: each.due_at, default=None)
            began = time.monotonic()
            if (left := first.due_at - began if first else math.inf) > 0:
                await asyncio.sleep(min(left, _SOONEST))
            elif first:
                await self._read(first.key.namespace)
                rest = (time.monotonic() - began) * _REST_PER_SECOND_READ
                await asyncio.sleep(min(rest, _LATEST))

    def _on_pod(self, event: WatchEvent[Pod]) -> None:
        metadata = event.obj.metadata
        ours = metadata.labels.get(labels.MANAGED_BY) == labels.MANAGER
        if isinstance(event, Deleted) or not (ours and needs_events(event.obj)):
            self._waiting.pop(metadata.uid, None)
            self._forget_ended(metadata.namespace, {metadata.uid})
            return
        now = time.monotonic()
        waiting = self._waiting.setdefault(
            metadata.uid, _Waiting(metadata.key, now, now + _SOONEST)
        )
        if event.obj.finished and not waiting.ended:
            waiting.ended = True
            self._ended.setdefault(metadata.namespace, set()).add(metadata.uid)

    def _forget_ended(self, namespace: str, uids: set[str]) -> None:
        if left := self._ended.pop(namespace, set()) - uids:
            self._ended[namespace] = left

    async def _read(self, namespace: str) -> None:
        try:
            troubles = await read_troubles(self.client, namespace)
        except KubeError as error:
            # What was read before is dropped: an error that has since passed must abort nothing.
            log.warning("cannot list Events", namespace=namespace, error=str(error))
            troubles = {}
        now = time.monotonic()
        for uid, waiting in list(self._waiting.items()):
            if waiting.key.namespace == namespace:
                waiting.due_at = now + min(max(_SOONEST, (now - waiting.since) / 4), _LATEST)
                if waiting.found != troubles.get(uid):
                    waiting.found = troubles.get(uid)
                    self.pods.resync(waiting.key)
