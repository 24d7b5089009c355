"""Keeps a pod that a router or a gateway may be using until each has let go of it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.disruptions import OpenRequests, Restart
from controller.api.kfservice.service import KFSERVICE
from controller.api.times import parse_duration, to_datetime
from controller.kube.errors import NotFound
from controller.kube.objects import ObjectMeta
from controller.kube.writer import Writer, run_all
from controller.planning.serving.gateway_pods import left_endpoints_at
from controller.planning.workload.restarts import DRAIN_SECONDS, is_ended
from controller.reconcilers.cluster import Cluster

_RECOUNT_SECONDS = 2.0


class RequestDrain:
    def __init__(self, cluster: Cluster, writer: Writer, owner: ObjectMeta) -> None:
        self._cluster, self._writer = cluster, writer
        self._routed = owner.controller is not None and owner.controller.kind == KFSERVICE.kind
        self._timeout = cluster.settings.drain_timeout
        with suppress(KeyError, ValueError):
            self._timeout = parse_duration(owner.annotations[labels.DRAIN_TIMEOUT])
        self.restarts: Sequence[Restart] = ()
        self._waiting: dict[str, tuple[Pod, float]] = {}  # by UID, with when each is given up on

    @property
    def wake_at(self) -> list[float]:
        recount = [self._cluster.clock() + _RECOUNT_SECONDS] if self._waiting else []
        return [at for _, at in self._waiting.values()] + recount

    @property
    def open_requests(self) -> OpenRequests | None:
        if not self._waiting:
            return None
        pods, times = zip(*self._waiting.values(), strict=True)
        requests = sum(map(self._cluster.routers.in_flight, pods))
        return OpenRequests(len(pods), requests, to_datetime(math.ceil(max(times))))

    def ready_to_go(self, bundles: list[list[Pod]]) -> list[Pod]:
        """The pods of each bundle that is wholly drained."""
        drained = (each for each in bundles if all([*map(self._is_drained, each)]))
        return [pod for bundle in drained for pod in bundle]

    async def begin(self, bundles: list[list[Pod]]) -> None:
        pods = (pod for bundle in bundles for pod in bundle if not pod.draining)
        if unmarked := [pod for pod in pods if not self._is_drained(pod)]:
            await run_all([partial(self._mark, pod) for pod in unmarked])

    def _is_drained(self, pod: Pod) -> bool:
        if not (self._routed and pod.ip) or pod.finished:
            return True
        if not pod.draining:
            return False
        timeout = self._timeout
        if is_ended(pod, self.restarts):
            timeout = min(timeout, DRAIN_SECONDS)
        gives_up_at = _began_at(pod) + timeout
        routers_done_at = -math.inf if self._cluster.routers.drained(pod) else gives_up_at
        done_at = max(routers_done_at, self._gateway_done_at(pod, gives_up_at))
        if self._cluster.clock() >= done_at:
            return True
        self._waiting[pod.metadata.uid] = pod, done_at
        return False

    def _gateway_done_at(self, pod: Pod, gives_up_at: float) -> float:
        gateway = self._cluster.settings.gateway
        if gateway is None:
            return -math.inf
        return min(left_endpoints_at(pod), gives_up_at) + gateway.drain_period

    async def _mark(self, pod: Pod) -> None:
        since = to_datetime(self._cluster.clock()).isoformat()
        with suppress(NotFound):
            await self._writer.patch(
                self._cluster.pods, pod, {"metadata": {"annotations": {labels.DRAINING: since}}}
            )


def _began_at(pod: Pod) -> float:
    try:
        return datetime.fromisoformat(pod.metadata.annotations[labels.DRAINING]).timestamp()
    except ValueError:
        return 0.0
