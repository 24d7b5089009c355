"""What all reconcilers share: the client, the caches and their indexes, and the settings."""

import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry

from controller.api import labels
from controller.api.core.builtin import (
    AUTOSCALER,
    CONTROLLER_REVISION,
    CUSTOM_RESOURCE_DEFINITION,
    NODE,
    PRIORITY_CLASS,
    SERVICE,
    Node,
)
from controller.api.core.disruption_budget import DISRUPTION_BUDGET, DisruptionBudget
from controller.api.core.pod import POD, Pod
from controller.api.core.volume_claim import PERSISTENT_VOLUME, VOLUME_CLAIM
from controller.api.crds import OPTIONAL_CRDS, is_served
from controller.api.grove.podclique import POD_CLIQUE, PodClique
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.sharing import COMPUTE_DOMAIN, RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE
from controller.api.grove.topology import KAI_TOPOLOGY, TOPOLOGY_BINDING, TopologyBinding
from controller.api.schema import Crd
from controller.backends.schedulers import COSCHEDULER, gang_schedulers
from controller.kube.client import Client
from controller.kube.clock import Clock
from controller.kube.controller import Controller, Reconcile
from controller.kube.informer import Informer
from controller.kube.metrics import RuntimeMetrics
from controller.kube.objects import HasMetadata, Key, ObjectMeta, Resource
from controller.kube.recorder import Recorder
from controller.kube.store import Index
from controller.kube.watch_events import Updated, WatchEvent
from controller.planning.serving.gateway_routes import GatewaySettings
from controller.planning.workload.inputs import DeviceSources, PlacementSettings
from controller.planning.workload.pods import PodSettings
from controller.reconcilers.metrics import UpdateMetrics
from controller.reconcilers.pod_events import PodEvents
from controller.reconcilers.refusals import ChildRefusals
from controller.reconcilers.routers import Routers

T = TypeVar("T", bound=HasMetadata)


@dataclass(frozen=True)
class Settings:
    namespace: str = "tidegate-system"  # of the Lease, the routers and the runtime catalog
    pods: PodSettings = PodSettings()
    domain: str = "example.com"
    routers: Sequence[str] = ()
    coscheduler: str = COSCHEDULER
    drain_timeout: float = 300.0
    placement: PlacementSettings = PlacementSettings()
    gateway: GatewaySettings | None = None
    prometheus: str = ""


class Cluster:
    def __init__(
        self,
        client: Client,
        registry: CollectorRegistry,
        settings: Settings,
        clock: Clock = time.time,
    ) -> None:
        self.client, self.settings, self.clock = client, settings, clock
        self.runtime_metrics = RuntimeMetrics(registry)
        self.update_metrics = UpdateMetrics()
        registry.register(self.update_metrics)
        self.recorder = Recorder(client, "tidegate-controller")
        self.child_refusals = ChildRefusals()
        self._informers: dict[Resource[Any], Informer[Any]] = {}
        self._by_owner: dict[Resource[Any], Index[Any]] = {}

        self.sets = self._watch(POD_CLIQUE_SET)
        # Unfiltered, so that children which another operator manages are seen.
        self.cliques = self._watch(POD_CLIQUE)
        self.groups = self._watch(SCALING_GROUP)
        self.gangs = self._watch(POD_GANG)
        # Everyone's pods, as they all take room.
        self.pods = self._watch(POD)
        self._pods_by_clique_name = self.pods.add_index(_clique_name)
        self.pod_events = PodEvents(client, self.pods)
        self.services = self._watch(SERVICE, labels.MANAGED_SELECTOR)
        self.autoscalers = self._watch(AUTOSCALER, labels.MANAGED_SELECTOR)
        self.revisions = self._watch(CONTROLLER_REVISION, labels.MANAGED_SELECTOR)
        self.nodes = self._watch(NODE)
        self._draining_nodes = self.nodes.add_index(lambda node: [node.draining])
        # Everyone's, as ours must not select a pod that another does.
        self.disruption_budgets = self._watch(DISRUPTION_BUDGET)
        self._budgets_by_namespace = self.disruption_budgets.add_index(_namespace)
        self.priority_classes = self._watch(PRIORITY_CLASS)
        self.volume_claims = self._watch(VOLUME_CLAIM)
        self.volumes = self._watch(PERSISTENT_VOLUME)
        self.bindings = self._watch(TOPOLOGY_BINDING)
        self.kai_topologies = self._watch(KAI_TOPOLOGY, optional=True)
        self.resource_claims = self._watch(RESOURCE_CLAIM, labels.MANAGED_SELECTOR, optional=True)
        self.claim_templates = self._watch(RESOURCE_CLAIM_TEMPLATE, optional=True)
        self.compute_domains = self._watch(COMPUTE_DOMAIN, labels.MANAGED_SELECTOR, optional=True)
        self.schedulers = gang_schedulers(settings.coscheduler)
        for scheduler in self.schedulers.values():
            self._watch(scheduler.resource, labels.MANAGED_SELECTOR, optional=True)
        self._definitions = {
            crd.name: Informer(
                client, CUSTOM_RESOURCE_DEFINITION, fields=f"metadata.name={crd.name}"
            )
            for crd in OPTIONAL_CRDS
        }
        self.routers = Routers(settings.routers, self.pods, settings.namespace)

    @property
    def informers(self) -> Collection[Informer[Any]]:
        return [*self._informers.values(), *self._definitions.values()]

    def serves(self, optional: Crd) -> bool:
        found = self._definitions[optional.name].get(Key("", optional.name))
        return is_served(found.metadata if found else None)

    def on_definition(self, optional: Crd, callback: Callable[[], object]) -> None:
        """Calls back whenever `serves` may have changed."""
        self._definitions[optional.name].subscribe(lambda event: callback())

    def informer(self, resource: Resource[T]) -> Informer[T]:
        return self._informers[resource]

    def owned(self, resource: Resource[T], owner: ObjectMeta) -> Collection[T]:
        """By the owner's UID, so that no label or name can make a stranger's object ours."""
        return self._by_owner[resource].get((owner.namespace, owner.uid))

    def draining_nodes(self) -> dict[str, Node]:
        return {each.metadata.name: each for each in self._draining_nodes.get(True)}

    def bindings_by_name(self) -> dict[str, TopologyBinding]:
        return {each.metadata.name: each for each in self.bindings.all()}

    def node_labels(self, name: str) -> Mapping[str, str]:
        node = self.nodes.get(Key("", name))
        return node.metadata.labels if node else {}

    def device_sources(self) -> DeviceSources:
        installed = self.resource_claims.installed, self.compute_domains.installed
        return DeviceSources(self.claim_templates.get, *installed)

    def on_drain_marks(self, callback: Callable[[], None]) -> None:
        """Calls back when a node begins or ceases to be drained."""

        def on_node(event: WatchEvent[Node]) -> None:
            before = isinstance(event, Updated) and event.old.draining
            if event.obj.draining != before:
                callback()

        self.nodes.subscribe(on_node)

    def budgets_in(self, namespace: str) -> list[DisruptionBudget]:
        return list(self._budgets_by_namespace.get(namespace))

    def live_pods(self, clique: PodClique) -> list[Pod]:
        return self.live(self.owned(POD, clique.metadata))

    def live(self, pods: Iterable[Pod]) -> list[Pod]:
        return [self.pod_events.explained(pod) for pod in pods if not pod.metadata.terminating]

    def cliques_of_set(self, owner: ObjectMeta) -> list[PodClique]:
        owners = (owner, *(group.metadata for group in self.owned(SCALING_GROUP, owner)))
        return [clique for each in owners for clique in self.owned(POD_CLIQUE, each)]

    def pods_of_set(self, owner: ObjectMeta) -> list[Pod]:
        return [pod for clique in self.cliques_of_set(owner) for pod in self.live_pods(clique)]

    def has_predecessors(self, clique: ObjectMeta) -> bool:
        """Whether pods of a deleted PodClique of this name still await the garbage collector."""
        live = self._pods_by_clique_name
        return live.count(clique.key) > live.count((clique.key, clique.uid))

    def clique_of(self, pod: Pod) -> PodClique | None:
        return owner_in(self.cliques, pod.metadata)

    def controller(self, name: str, reconcile: Reconcile, workers: int) -> Controller:
        return Controller(
            name, reconcile, workers=workers, client=self.client, metrics=self.runtime_metrics
        )

    def _watch(
        self, resource: Resource[T], selector: str = "", *, optional: bool = False
    ) -> Informer[T]:
        informer = self._informers[resource] = Informer(
            self.client, resource, labels=selector, optional=optional
        )
        if resource.namespaced:
            self._by_owner[resource] = informer.add_index(_owner)
        return informer


def owner_in(informer: Informer[T], child: ObjectMeta) -> T | None:
    """The child's controlling owner, if it is of the informer's kind."""
    reference = child.controller
    if reference is None or reference.kind != informer.resource.kind:
        return None
    owner = informer.get(Key(child.namespace, reference.name))
    return owner if owner and owner.metadata.uid == reference.uid else None


def is_ours(metadata: ObjectMeta) -> bool:
    return metadata.labels.get(labels.MANAGED_BY) == labels.MANAGER


def _clique_name(pod: Pod) -> Iterable[Hashable]:
    """For a live pod: its PodClique's key, alone and with the UID."""
    owner = pod.metadata.controller
    if owner is None or owner.kind != POD_CLIQUE.kind or pod.metadata.terminating:
        return ()
    key = Key(pod.metadata.namespace, owner.name)
    return key, (key, owner.uid)


def _namespace(obj: HasMetadata) -> Iterable[str]:
    return (obj.metadata.namespace,)


def _owner(obj: HasMetadata) -> Iterable[tuple[str, str]]:
    reference = obj.metadata.controller
    return ((obj.metadata.namespace, reference.uid),) if reference else ()
