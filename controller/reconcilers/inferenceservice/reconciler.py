"""One pass over an InferenceService: write its KFServices, then report what they say."""

import dataclasses
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from controller.api import labels
from controller.api.core.builtin import CONTROLLER_REVISION
from controller.api.kfservice.history import stored_models
from controller.api.kfservice.routing import seniority
from controller.api.kfservice.service import KFService
from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.hosts import inference_service_of
from controller.api.kserve.runtime import CLUSTER_SERVING_RUNTIME, SERVING_RUNTIME
from controller.api.kserve.service import CRD, INFERENCE_SERVICE, PREDICTOR, InferenceService
from controller.api.kserve.status import InferenceStatus
from controller.kube.errors import Forbidden, Foreign, Invalid, NotFound
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Key
from controller.kube.watch_events import Added, Updated, WatchEvent
from controller.kube.writer import Writer
from controller.planning.diagnosis import Cause
from controller.planning.kinds.inferenceservice import (
    InferenceInput,
    components_among,
    is_entered,
    wanted_services,
)
from controller.planning.kserve.status import Outcome, events_between, inference_status
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.inferenceservice.apply import InferenceApplier
from controller.reconcilers.refusals import announcing_refusal

# Nothing tells us when a name is free, a refusal is lifted, or the last request has ended.
_REFUSED_SECONDS = 5.0
_DRAINING_SECONDS = 0.5
_REFUSALS = (Forbidden, Foreign, Invalid)


class InferenceReconciler:
    def __init__(self, cluster: Cluster, services: Informer[KFService]) -> None:
        self._cluster, self._services = cluster, services
        self._controller = cluster.controller("inferenceservice", self._reconcile, workers=8)
        self.owners = Informer(cluster.client, INFERENCE_SERVICE, optional=True)
        # Not optional: with these taken for empty, every model would move to the catalog.
        self._runtimes = Informer(cluster.client, SERVING_RUNTIME)
        self._shared_runtimes = Informer(cluster.client, CLUSTER_SERVING_RUNTIME)
        self.informers: list[Informer[Any]] = [self.owners, self._runtimes, self._shared_runtimes]
        self._runtimes_in = self._runtimes.add_index(lambda each: [each.metadata.namespace])
        self._of_owner = services.add_index(_owner_key)
        self._at_host = services.add_index(lambda each: each.status.routing.hosts)

    async def run(self) -> None:
        self.owners.subscribe(self._on_owner)
        for runtimes in (self._runtimes, self._shared_runtimes):
            runtimes.subscribe(lambda event: self._enqueue_all(event.obj.metadata.namespace))
        self._services.subscribe(self._on_kfservice)
        self._cluster.services.subscribe(lambda event: self._enqueue_owner(event.obj))
        self._cluster.on_definition(CRD, self._enqueue_all)
        await self._controller.run()

    def _on_owner(self, event: WatchEvent[InferenceService]) -> None:
        initial = isinstance(event, Added) and event.initial
        self._controller.enqueue(event.obj.metadata.key, low_priority=initial)

    def _enqueue_all(self, namespace: str = "") -> None:
        for each in self.owners.all():
            if namespace in ("", each.metadata.namespace):
                self._controller.enqueue(each.metadata.key, low_priority=True)

    def _on_kfservice(self, event: WatchEvent[KFService]) -> None:
        versions = [event.obj, *([event.old] if isinstance(event, Updated) else [])]
        hosts = {host for each in versions for host in each.status.routing.hosts}
        for each in (*versions, *(rival for host in hosts for rival in self._at_host.get(host))):
            self._enqueue_owner(each)
        if self.owners.get(event.obj.metadata.key):
            self._controller.enqueue(event.obj.metadata.key)

    def _enqueue_owner(self, child: HasMetadata) -> None:
        for key in _owner_key(child):
            self._controller.enqueue(key)

    async def _reconcile(self, key: Key) -> float | None:
        service = self.owners.get(key)
        if service is None or service.metadata.terminating:
            self._cluster.recorder.forget(INFERENCE_SERVICE, key)
        elif self._cluster.serves(CRD):
            with suppress(NotFound):  # it or a child was deleted, and that event is on its way
                return await self._pass(service, self._controller.writer(key))
        return None

    async def _pass(self, service: InferenceService, writer: Writer) -> float | None:
        cluster, metadata, inputs = self._cluster, service.metadata, self._inputs(service)
        applier = InferenceApplier(cluster, writer, self._services, metadata)
        settings, live = cluster.settings, dict(inputs.live)
        outcome = Outcome(settings.domain, settings.pods.cluster_domain, self._taken(inputs))
        try:
            wanted = wanted_services(inputs)
        except InvalidField as error:
            wanted, outcome.invalid = {}, error
        outcome.runtime = wanted[PREDICTOR].runtime if wanted else None
        for name in dict.fromkeys((*wanted, *inputs.live)):
            try:
                if name in wanted:
                    live[name] = await applier.keep(wanted[name], live.get(name))
                elif outcome.invalid or (wanted and not is_entered(inputs)):
                    live[name] = await applier.steer(live[name])
                elif not wanted or await applier.drain(live[name]):
                    await applier.delete(live.pop(name))
            except _REFUSALS as error:
                message = f"the KFService of the {name} can't be written: {error}"
                outcome.unwritten = outcome.unwritten or Cause("KFServiceRefused", message)
        if problem := await self._keep_address(metadata.key, applier):
            outcome.no_service = Cause("ServiceConflict", problem)
        status = inference_status(dataclasses.replace(inputs, live=live), outcome, cluster.clock())
        await self._save(service, status, writer)
        if wanted and any(labels.DRAINING in each.metadata.annotations for each in live.values()):
            return _DRAINING_SECONDS
        return _REFUSED_SECONDS if outcome.unwritten or outcome.no_service else None

    async def _keep_address(self, key: Key, applier: InferenceApplier) -> str:
        """Returns why NAME.NAMESPACE does not lead to it, if so."""
        if self._services.get(key):
            return f"the KFService {key.name} has the same name, and gets the requests for it"
        try:
            await applier.keep_service()
        except _REFUSALS as error:
            return f"the Service {key.name} can't be written: {error}"
        return ""

    def _inputs(self, service: InferenceService) -> InferenceInput:
        metadata = service.metadata
        live = components_among(metadata, self._of_owner.get(metadata.key))
        records = (
            record
            for each in live.values()
            for record in self._cluster.owned(CONTROLLER_REVISION, each.metadata)
        )
        runtimes = (*self._runtimes_in.get(metadata.namespace), *self._shared_runtimes.all())
        return InferenceInput(service, runtimes, live, stored_models(records))

    def _taken(self, inputs: InferenceInput) -> set[str]:
        """The hosts for which the routers choose another InferenceService's KFService."""
        ours = {each.metadata.uid for each in inputs.live.values()}
        return {
            host
            for each in inputs.live.values()
            for host in each.status.routing.hosts
            if min((x.metadata for x in self._at_host.get(host)), key=seniority).uid not in ours
        }

    async def _save(
        self, service: InferenceService, status: InferenceStatus, writer: Writer
    ) -> None:
        if status == service.status:
            return
        recorder, metadata = self._cluster.recorder, service.metadata
        with announcing_refusal(recorder, INFERENCE_SERVICE, metadata):
            await writer.update_status(self.owners, service, status)
        for event in events_between(service.status, status):
            record = recorder.warning if event.warning else recorder.normal
            record(INFERENCE_SERVICE, metadata, event.reason, event.message)


def _owner_key(child: HasMetadata) -> Iterable[Key]:
    name = inference_service_of(child.metadata)
    return (Key(child.metadata.namespace, name),) if name else ()
