"""One pass over a KFService: validate its spec, observe, plan, store the decisions, then act."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from controller.api.conditions import LastError
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.kfservice.catalog import CATALOG, CATALOG_NAME, Catalog
from controller.api.kfservice.service import KFSERVICE, KFService, ModelSpec
from controller.api.kfservice.status import AcceptedSpec, ServiceStatus
from controller.api.kfservice.trial import Trial
from controller.api.kserve.hosts import alias_of, outer_hosts
from controller.backends.gateway.backend import GatewayBackend
from controller.backends.gateway.sync import GatewayRefusals, GatewaySync
from controller.kube.errors import Forbidden, Invalid, NotFound
from controller.kube.informer import Informer
from controller.kube.objects import Key, ObjectMeta
from controller.kube.watch_events import Added, WatchEvent
from controller.kube.writer import Writer
from controller.planning.diagnosis import UNSCHEDULABLE, Cause
from controller.planning.placement.claims import Owner
from controller.planning.rollout.lifecycle import Steering
from controller.planning.serving.children import service_names
from controller.planning.serving.events import events_between, new_aborts
from controller.planning.serving.observed import ObservedRevision, unmade_revision
from controller.planning.serving.plan import never_valid_status, plan_service
from controller.planning.serving.state import ServicePlanInput
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.metrics import PassResult
from controller.reconcilers.placement import PlacementReconciler
from controller.reconcilers.refusals import RefusedWrites, announcing_refusal, retry_delays
from controller.reconcilers.serving.apply import ServiceApplier
from controller.reconcilers.serving.history import remember_default
from controller.reconcilers.serving.models import ModelClaims
from controller.reconcilers.serving.observe import Observer
from controller.reconcilers.serving.queries import Queries
from controller.reconcilers.serving.validation import ServiceValidation, validate_spec

# We may not watch Secrets, nor other people's Services, so what waits for one has to ask again.
_MISSING_OBJECT_SECONDS = 3.0
_TAKEN_NAME_SECONDS = 10.0


@dataclass(slots=True)
class ServiceMemory:
    """Saves work between passes. All of it can be lost."""

    uid: str
    errors: tuple[LastError, ...]
    basis: object = None  # what `validation` was reached on
    validation: ServiceValidation = field(default_factory=lambda: ServiceValidation(None))
    validation_expires_at: float = math.inf
    conflict: str = ""
    conflict_expires_at: float = 0.0
    panics: Mapping[str, float] = field(default_factory=dict)
    trials: Sequence[Trial] | None = None  # status has them too, a few seconds older
    refusals: GatewayRefusals = field(default_factory=GatewayRefusals)


class ServiceReconciler:
    def __init__(self, cluster: Cluster, placement: PlacementReconciler) -> None:
        self._cluster, self._placement = cluster, placement
        self._memories: dict[Key, ServiceMemory] = {}
        self._controller = cluster.controller("kfservice", self._reconcile, workers=16)
        self._observer = Observer(cluster, self._controller.enqueue)
        self._catalog_key = Key(cluster.settings.namespace, CATALOG_NAME)
        self.services = Informer(cluster.client, KFSERVICE)
        self._catalogs = Informer(
            cluster.client,
            CATALOG,
            namespace=self._catalog_key.namespace,
            fields=f"metadata.name={CATALOG_NAME}",
        )
        self.informers: list[Informer[Any]] = [self.services, self._catalogs]
        placement.on_verdict[KFSERVICE.kind] = self._controller.enqueue
        self._queries = Queries(cluster.settings.prometheus, self._controller.enqueue)
        self._claims = ModelClaims(self.services, self._controller.enqueue)
        self.services.subscribe(self._on_service)
        self._catalogs.subscribe(self._on_catalog)
        cluster.on_drain_marks(self._enqueue_those_that_move)
        self._gateway: GatewaySync | None = None
        if gateway := cluster.settings.gateway:
            domain, namespace = cluster.settings.domain, cluster.settings.namespace
            backend = GatewayBackend(cluster.client, gateway, domain, namespace)
            self._gateway = GatewaySync(
                cluster, gateway, backend, self.services, self._controller.enqueue
            )
            self.informers += self._gateway.informers

    async def run(self) -> None:
        moving = (each.metadata.key for each in self.services.all() if _is_moving(each.status))
        self._placement.queue.wait_for(map(_claimant, moving))
        with closing(self._queries):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._controller.run())
                if self._gateway:
                    tasks.create_task(self._gateway.grants.run())

    def _on_service(self, event: WatchEvent[KFService]) -> None:
        initial = isinstance(event, Added) and event.initial
        self._controller.enqueue(event.obj.metadata.key, low_priority=initial)

    def _enqueue_those_that_move(self) -> None:
        for each in self.services.all():
            if each.status.accepted and each.status.accepted.rollout.moves_for_drains:
                self._controller.enqueue(each.metadata.key)

    def _on_catalog(self, event: WatchEvent[Catalog]) -> None:
        for key, memory in self._memories.items():
            if memory.validation.invalid or memory.validation.obstacles:
                self._controller.enqueue(key)

    async def _reconcile(self, key: Key) -> float | None:
        service, memory = self.services.get(key), self._memories.get(key)
        if service is None or service.metadata.terminating:
            self._forget(key)
            return None
        if memory is None or memory.uid != service.metadata.uid:
            self._forget(key)
            memory = self._memories[key] = ServiceMemory(
                service.metadata.uid, service.status.last_errors
            )
        try:
            wake_at = await self._pass(service, memory, self._controller.writer(key))
        except NotFound:
            return None  # it was deleted under us, and that event is on its way
        finally:
            self._placement.heard(_claimant(key))
        wake_at = min(wake_at, memory.validation_expires_at)
        if memory.conflict:
            wake_at = min(wake_at, memory.conflict_expires_at)
        return None if wake_at == math.inf else max(0.001, wake_at - self._cluster.clock())

    async def _pass(self, service: KFService, memory: ServiceMemory, writer: Writer) -> float:
        cluster, metadata = self._cluster, service.metadata
        validation = await self._validate(service, memory)
        intent = validation.intent or service.status.accepted
        if intent is None:
            status = never_valid_status(service, validation.invalid, cluster.clock())
            await self._save(service, status, writer)
            return math.inf

        refused = RefusedWrites()
        applier = ServiceApplier(cluster, writer, metadata, refused, relabel=not validation.invalid)
        if cluster.clock() >= memory.conflict_expires_at:
            memory.conflict = await applier.keep_services()
            if memory.conflict:
                memory.conflict_expires_at = cluster.clock() + _TAKEN_NAME_SECONDS
        if memory.conflict:
            refused.note("ServiceCreateFailed", memory.conflict)
        sets = self._sets(metadata)
        for error in (error for each in sets.values() for error in each.status.last_errors):
            refused.note(error.code, error.description, error.subject)
        plan = plan_service(self._inputs(service, intent, sets, memory), self._placement.queue)
        self._placement.heard(_claimant(metadata.key))
        memory.panics, memory.trials = plan.panics, plan.trials
        self._queries.follow(metadata.key, plan.open_trials, intent.rollout.analysis)
        try:
            await self._save(service, plan.status, writer)
        except (Forbidden, Invalid):
            # It can't use room, and what it reserved could be that of a lost pod of its own.
            self._placement.withdraw(_claimant(metadata.key))
            raise
        cluster.update_metrics.report(KFSERVICE.kind, metadata.key, PassResult(plan.stuck))
        await applier.size_sets(plan, sets, validation.bodies, _models(service, validation.intent))
        if validation.intent:
            default = intent.default.revision
            keep = plan.status.completed_revision, plan.status.previous_revision
            await remember_default(cluster, writer, service, default, keep, refused)
        retry_at = math.inf
        if self._gateway:
            with refused.noting("GatewayUpdateFailed"):
                retry_at = await self._gateway.apply(
                    writer,
                    metadata,
                    plan.status,
                    sets,
                    memory.refusals,
                    relabel=not validation.invalid,
                )
        now, before = cluster.clock(), memory.errors
        memory.errors = refused.as_errors(before, now)
        retries = (now + delay for delay in retry_delays(before, memory.errors, now))
        return min(retry_at, plan.wake_at or math.inf, *retries)

    async def _validate(self, service: KFService, memory: ServiceMemory) -> ServiceValidation:
        metadata, now = service.metadata, self._cluster.clock()
        catalog = self._catalogs.get(self._catalog_key) or Catalog(
            ObjectMeta(name=CATALOG_NAME, namespace=self._catalog_key.namespace)
        )
        aborted = {record.name for record in service.status.revisions if record.abort}
        sets = {name: each.spec.template for name, each in self._sets(metadata).items()}
        need_no_set = aborted | sets.keys()
        version = catalog.metadata.resource_version
        basis = metadata.generation, metadata.labels, metadata.annotations, need_no_set, version
        if basis != memory.basis or now >= memory.validation_expires_at:
            validation = await validate_spec(self._cluster, service, sets, need_no_set, catalog)
            memory.basis, memory.validation = basis, validation
            lifetime = _MISSING_OBJECT_SECONDS if validation.obstacles else math.inf
            memory.validation_expires_at = now + lifetime
        return memory.validation

    def _sets(self, service: ObjectMeta) -> dict[str, PodCliqueSet]:
        owned = self._cluster.owned(POD_CLIQUE_SET, service)
        return {each.metadata.name: each for each in owned if not each.metadata.terminating}

    def _inputs(
        self,
        service: KFService,
        intent: AcceptedSpec,
        sets: dict[str, PodCliqueSet],
        memory: ServiceMemory,
    ) -> ServicePlanInput:
        cluster, metadata = self._cluster, service.metadata
        compared = {each.id for each in service.status.routing.comparisons}
        unmade = {name: unmade_revision(body) for name, body in memory.validation.bodies.items()}
        unmade |= {
            name: ObservedRevision(obstacle=Cause(UNSCHEDULABLE, message))
            for name, message in memory.validation.obstacles.items()
        }
        url, canary_url = (
            f"http://{name}.{metadata.namespace}.{cluster.settings.domain}"
            for name in service_names(metadata)
        )
        return ServicePlanInput(
            intent=intent,
            previous=service.status,
            revisions=unmade | self._observer.revisions(sets, intent, memory.panics),
            now=cluster.clock(),
            steering=Steering.of(metadata.annotations),
            routing_obeyed=cluster.routers.have_seen(metadata.key, service.status.routing),
            routing_timeout=cluster.settings.drain_timeout,
            key=metadata.key,
            priorities={each.metadata.name: each for each in cluster.priority_classes.all()},
            bindings=cluster.bindings_by_name(),
            elastic=cluster.settings.placement.elastic,
            errors=memory.errors,
            generation=metadata.generation,
            invalid=memory.validation.invalid,
            conflict=memory.conflict,
            url=url,
            canary_url=canary_url,
            alias=alias_of(metadata),
            hosts=outer_hosts(metadata, cluster.settings.domain),
            gateway=self._gateway.observe(service, memory.refusals) if self._gateway else None,
            trials=memory.trials,
            samples=cluster.routers.samples.take(metadata.key, compared),
            results=self._queries.take(metadata.key),
            warmups=cluster.routers.warmups(metadata.key),
            taken_models=self._claims.taken(metadata, intent.routing.models_of(metadata.name)),
        )

    async def _save(self, service: KFService, status: ServiceStatus, writer: Writer) -> None:
        if status == service.status:
            return
        cluster, metadata = self._cluster, service.metadata
        with announcing_refusal(cluster.recorder, KFSERVICE, metadata):
            await writer.update_status(self.services, service, status)
        for event in events_between(service.status, status):
            record = cluster.recorder.warning if event.warning else cluster.recorder.normal
            record(KFSERVICE, metadata, event.reason, event.message)
        for reason in new_aborts(service.status, status):
            cluster.update_metrics.count_abort(KFSERVICE.kind, metadata.key, reason)

    def _forget(self, key: Key) -> None:
        if self._memories.pop(key, None):
            self._cluster.recorder.forget(KFSERVICE, key)
        self._queries.follow(key, (), None)
        self._cluster.routers.samples.take(key, set())
        self._cluster.update_metrics.forget(KFSERVICE.kind, key)
        self._placement.withdraw(_claimant(key))


def _is_moving(status: ServiceStatus) -> bool:
    return bool(status.rollouts or status.drains)


def _models(service: KFService, intent: AcceptedSpec | None) -> dict[str, ModelSpec]:
    """By revision. If both slots have the same, the default's settings apply."""
    if intent is None:
        return {}
    canary = service.spec.canary
    models = {intent.canary.revision: canary} if intent.canary and canary else {}
    return models | {intent.default.revision: service.spec.default}


def _claimant(key: Key) -> Owner:
    return Owner(KFSERVICE.kind, key)
