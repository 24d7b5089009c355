"""Sends Kubernetes Events in the background. Recording one never waits and never fails."""

import asyncio
import random
import time
from datetime import UTC, datetime
from typing import Any

import structlog

from controller.kube.client import Client, decode_bare
from controller.kube.clock import Clock
from controller.kube.correlator import Correlator, Occurrence, Series, Subject
from controller.kube.errors import AlreadyExists, KubeError, NotFound, Unavailable
from controller.kube.objects import Json, Key, ObjectMeta, Resource

EVENT = Resource("v1", "Event", "events", decode_bare)

_BACKLOG = 1000
_TRIES = 12
_RETRY_SECONDS = 10.0
_LONGEST_MESSAGE = 1024

log = structlog.get_logger()


class Recorder:
    def __init__(self, client: Client, component: str, *, clock: Clock = time.time) -> None:
        self._client = client
        self._component = component
        self._clock = clock
        self._correlator = Correlator()
        self._backlog: asyncio.Queue[Occurrence | Subject] = asyncio.Queue()

    def normal(
        self, resource: Resource[Any], metadata: ObjectMeta, reason: str, message: str
    ) -> None:
        self._record(resource, metadata, "Normal", reason, message)

    def warning(
        self, resource: Resource[Any], metadata: ObjectMeta, reason: str, message: str
    ) -> None:
        self._record(resource, metadata, "Warning", reason, message)

    def forget(self, resource: Resource[Any], key: Key) -> None:
        """The object is gone. This waits its turn, behind the object's last Events."""
        self._backlog.put_nowait(Subject(resource.api_version, resource.kind, *key, uid=""))

    async def run(self) -> None:
        while True:
            item = await self._backlog.get()
            if isinstance(item, Subject):
                self._correlator.forget(item)
            elif series := self._correlator.observe(item):
                await self._deliver(item, series)

    def _record(
        self, resource: Resource[Any], metadata: ObjectMeta, kind: str, reason: str, message: str
    ) -> None:
        subject = Subject(resource.api_version, resource.kind, *metadata.key, metadata.uid)
        event = Occurrence(subject, kind, reason, message[:_LONGEST_MESSAGE], self._clock())
        if self._backlog.qsize() < _BACKLOG:  # only Events are dropped, never a `forget`
            self._backlog.put_nowait(event)
        else:
            log.debug("dropped an Event: too many are waiting", reason=reason)

    async def _deliver(self, event: Occurrence, series: Series) -> None:
        for attempt in range(1, _TRIES + 1):
            try:
                await self._send(event, series)
                return
            except KubeError as error:
                if not isinstance(error, Unavailable) or attempt == _TRIES:
                    log.warning("dropped an Event", reason=event.reason, error=str(error))
                    return
            # The first wait is random, so that clients don't all return to the server at once.
            await asyncio.sleep(_RETRY_SECONDS * (random.random() if attempt == 1 else 1))

    async def _send(self, event: Occurrence, series: Series) -> None:
        namespace = event.subject.namespace or "default"
        latest = {
            "count": series.count,
            "message": series.message,
            "lastTimestamp": _timestamp(event.time),
        }
        if series.name and series.count > 1:
            try:
                await self._client.patch(EVENT, Key(namespace, series.name), latest)
                return
            except NotFound:
                pass  # it has expired, or never arrived
        if not series.name:
            series.name = f"{event.subject.name[:230].rstrip('.-')}.{time.time_ns():x}"
        try:
            await self._client.create(EVENT, self._body(event, series, namespace) | latest)
        except AlreadyExists:  # an earlier try landed, and only its reply was lost
            return

    def _body(self, event: Occurrence, series: Series, namespace: str) -> Json:
        subject = event.subject
        return {
            "metadata": {"name": series.name, "namespace": namespace},
            "involvedObject": {
                "apiVersion": subject.api_version,
                "kind": subject.kind,
                "namespace": subject.namespace,
                "name": subject.name,
                "uid": subject.uid,
            },
            "type": event.type,
            "reason": event.reason,
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": _timestamp(series.first_time),
        }


def _timestamp(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
