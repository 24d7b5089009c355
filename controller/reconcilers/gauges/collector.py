"""Walks the caches once for each scrape. A standby's are empty, so only the leader has series."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from controller.api.conditions import READY, find
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.kserve.service import INFERENCE_SERVICE, InferenceService
from controller.api.lws.leaderworkerset import written_as
from controller.kube.informer import Informer
from controller.kube.objects import Key
from controller.planning.placement.bookings import Entry
from controller.planning.placement.queue import Queue
from controller.planning.rollout.report import State
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.gauges.families import Family, Labelled, Sheet
from controller.reconcilers.gauges.services import note_service
from controller.reconcilers.gauges.sets import note_set

IN_LINE = "InLine"


class WorkloadGauges(Collector):
    """A workload is what a user wrote: a revision's set counts as part of its KFService."""

    def __init__(
        self,
        cluster: Cluster,
        services: Informer[KFService],
        inference: Informer[InferenceService],
        queue: Queue,
    ) -> None:
        self._inference = inference
        self._cluster, self._services, self._queue = cluster, services, queue

    def collect(self) -> Iterable[Metric]:
        sheet, kind = Sheet(), POD_CLIQUE_SET.kind
        for owner in self._cluster.sets.all():
            key = owner.metadata.key
            if not owner.metadata.terminating and _service_of(owner) is None:
                components = self._cluster.update_metrics.components(kind, key)
                note_set(sheet.about(*_workload_of(owner)), owner, components, self._pods_of)
        for service in self._services.all():
            metadata = service.metadata
            if not metadata.terminating:
                workload = sheet.about(KFSERVICE.kind, metadata.key)
                sets = tuple(self._cluster.owned(POD_CLIQUE_SET, metadata))
                note_service(workload, service.status, sets, self._pods_of)
        for each in self._inference.all():
            _note_refusal(sheet.about(INFERENCE_SERVICE.kind, each.metadata.key), each)
        for identity, entries in self._waiting().items():
            _note_waiting(sheet.about(*identity), entries)
        return sheet.families()

    def _waiting(self) -> dict[tuple[str, Key], list[Entry]]:
        waiting: dict[tuple[str, Key], list[Entry]] = defaultdict(list)
        for entry in self._queue.waiting():
            kind, key = entry.owner
            if kind == KFSERVICE.kind:
                # With nobody ahead its set makes the pods, and those are counted.
                waiting[kind, key] += [entry] if entry.verdict.ahead else []
            elif entry.claim.pods and (owner := self._cluster.sets.get(key)):
                waiting[_workload_of(owner)].append(entry)
        return waiting

    def _pods_of(self, owner: PodCliqueSet) -> list[Pod]:
        cliques = self._cluster.cliques_of_set(owner.metadata)
        return [pod for clique in cliques for pod in self._cluster.live_pods(clique)]


def _note_refusal(workload: Labelled, service: InferenceService) -> None:
    """Its KFServices show all else, but may know nothing of a spec that was not passed down."""
    if service.status.state == State.REFUSED and (ready := find(service.status.conditions, READY)):
        workload.set(Family.WORKLOAD_STATE, 1, state=service.status.state, reason=ready.reason)


def _workload_of(owner: PodCliqueSet) -> tuple[str, Key]:
    if service := _service_of(owner):
        return KFSERVICE.kind, service
    resource, metadata = written_as(owner.metadata)
    return resource.kind, metadata.key


def _service_of(owner: PodCliqueSet) -> Key | None:
    reference = owner.metadata.controller
    owned = reference is not None and reference.kind == KFSERVICE.kind
    return Key(owner.metadata.namespace, reference.name) if reference and owned else None


def _note_waiting(workload: Labelled, entries: Iterable[Entry]) -> None:
    gangs: Counter[str] = Counter()
    needed: Counter[str] = Counter()
    for entry in entries:
        cause = entry.verdict.cause
        gangs[IN_LINE if cause is None or cause.expected else cause.reason] += 1
        for _, demand in entry.claim.pods:
            # Only extended resources, which is what device plugins offer, have a domain.
            needed.update({name: milli for name, milli in demand.requests if "/" in name})
    for reason, count in gangs.items():
        workload.set(Family.GANGS_WAITING, count, reason=reason)
    for resource, milli in needed.items():
        workload.set(Family.GANGS_WAITING_ACCELERATORS, milli / 1000, resource=resource)
