"""What a pod asks of a node, counted as kube-scheduler counts it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from controller.api.core.peer_rules import (
    NO_RULES,
    ContainerPort,
    PeerRules,
    PodAffinity,
    SpreadConstraint,
    hard_spreads,
    host_ports,
    required_terms,
)
from controller.api.core.quantity import parse_milli
from controller.api.core.selectors import NodeSelector, NodeSelectorTerm, Requirement
from controller.kube.objects import Model

Quantity = str | int | float
POD_SLOTS = "pods"


class Resources(Model, frozen=True):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


class Container(Model, frozen=True):
    resources: Resources | None = None
    restart_policy: str | None = None
    ports: tuple[ContainerPort, ...] | None = None


class Toleration(Model, frozen=True):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None


class NodeAffinity(Model, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class Affinity(Model, frozen=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class ClaimSource(Model, frozen=True):
    claim_name: str | None = None


class Volume(Model, frozen=True):
    persistent_volume_claim: ClaimSource | None = None


class Named(Model, frozen=True):
    name: str = ""


class SchedulingSpec(Model, frozen=True):
    """The fields of a PodSpec that decide where it can run. Templates may hold nulls."""

    containers: tuple[Container, ...] | None = None
    init_containers: tuple[Container, ...] | None = None
    resources: Resources | None = None
    overhead: dict[str, Quantity] | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] | None = None
    priority: int | None = None
    preemption_policy: str | None = None
    node_name: str | None = None
    scheduling_gates: tuple[Named, ...] | None = None
    topology_spread_constraints: tuple[SpreadConstraint, ...] | None = None
    host_network: bool | None = None
    volumes: tuple[Volume, ...] | None = None
    resource_claims: tuple[Named, ...] | None = None


class Constraints(NamedTuple):
    node_selector: tuple[tuple[str, str], ...] = ()
    affinity: tuple[NodeSelectorTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[tuple[NodeSelectorTerm, ...], ...] = ()  # the node affinity of each


class Scope(NamedTuple):
    """Pods that belong in one topology domain, such as the pods of a group replica in a rack."""

    name: str  # the same for all of them, and unique in the cluster
    # Each is the node labels that they would share, best first. The last is what is required, and
    # is empty if nothing is.
    levels: tuple[tuple[str, ...], ...]
    domain: str  # what to call the required level
    of_one_unit: bool = False  # within a group replica, so that no surge unit joins it
    anchors: tuple[str, ...] = ()  # nodes that some of them are on
    # Pods that will follow, the most first. A domain that has room for these too is chosen first.
    later: tuple[tuple["Demand", ...], ...] = ()

    @property
    def required(self) -> bool:
        return bool(self.levels[-1])


@dataclass(frozen=True, slots=True)
class Subject:
    """Who a pod that is to be placed is to other pods."""

    namespace: str
    labels: Mapping[str, str] | None = field(default=None, hash=False)  # None if not yet known
    scopes: tuple[Scope, ...] = ()  # outermost first


class Demand(NamedTuple):
    requests: tuple[tuple[str, int], ...]  # in thousandths, sorted, with one pod slot
    constraints: Constraints = Constraints()
    priority: int = 0
    preempts: bool = True
    rules: PeerRules = NO_RULES
    volume_claims: tuple[str, ...] = ()
    has_devices: bool = False  # through DRA, so that only the scheduler knows where it can run
    subject: Subject | None = None

    @property
    def room(self) -> "Demand":
        """What it asks of a node alone. Pods that are alike in this are equal."""
        return Demand(self.requests, self.constraints, self.priority, self.preempts)

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.subject.scopes if self.subject else ()


def demand_of(spec: SchedulingSpec, *, pinned: bool = False) -> Demand:
    """Raises ValueError for a quantity that is not one.

    Of a pod that has a node, it keeps what holds for a successor or bears on other pods. That
    leaves out the node to which we have `pinned` it.
    """
    node_affinity = spec.affinity.node_affinity if spec.affinity else None
    required = node_affinity and node_affinity.required_during_scheduling_ignored_during_execution
    terms = (required.node_selector_terms or ()) if required else ()
    constraints = Constraints(
        tuple(sorted((spec.node_selector or {}).items())),
        _unpinned(terms, spec.node_name) if pinned and spec.node_name else terms,
        spec.tolerations or (),
    )
    requests = tuple(sorted(_pod_requests(spec).items()))
    preempts = spec.preemption_policy != "Never"
    sources = (each.persistent_volume_claim for each in spec.volumes or () if not spec.node_name)
    claims = tuple(each.claim_name for each in sources if each and each.claim_name)
    rest = _peer_rules(spec), claims, bool(spec.resource_claims)
    return _shared(Demand(requests, constraints, spec.priority or 0, preempts, *rest))


def only_node(name: str) -> Requirement:
    return Requirement("metadata.name", "In", (name,))


def _unpinned(terms: tuple[NodeSelectorTerm, ...], node: str) -> tuple[NodeSelectorTerm, ...]:
    pin = only_node(node)
    rest = (
        NodeSelectorTerm(
            term.match_expressions, tuple(x for x in term.match_fields or () if x != pin) or None
        )
        for term in terms
    )
    return tuple(term for term in rest if term.match_expressions or term.match_fields)


def _peer_rules(spec: SchedulingSpec) -> PeerRules:
    sidecars = (each for each in spec.init_containers or () if each.restart_policy == "Always")
    written = [port for each in (*(spec.containers or ()), *sidecars) for port in each.ports or ()]
    if not (written or spec.affinity or spec.topology_spread_constraints):
        return NO_RULES
    affinity, ports = spec.affinity, host_ports(written, host_network=bool(spec.host_network))
    repelled = required_terms(affinity.pod_anti_affinity if affinity else None)
    if spec.node_name:
        return PeerRules((), repelled, (), ports)
    attracted = required_terms(affinity.pod_affinity if affinity else None)
    return PeerRules(
        attracted, repelled, hard_spreads(spec.topology_spread_constraints or ()), ports
    )


def is_accelerator(resource: str) -> bool:
    """Extended resources carry their vendor's domain."""
    return "/" in resource and "kubernetes.io/" not in resource


@lru_cache(maxsize=4096)
def _shared(demand: Demand) -> Demand:
    """Thousands of pods have the same demand; keep one copy."""
    return demand


def _pod_requests(spec: SchedulingSpec) -> Counter[str]:
    sidecars: Counter[str] = Counter()
    init_peak: Counter[str] = Counter()
    for container in spec.init_containers or ():
        if container.restart_policy == "Always":
            sidecars += _requests(container.resources)
        else:
            init_peak |= sidecars + _requests(container.resources)
    total = sidecars
    for container in spec.containers or ():
        total += _requests(container.resources)
    total |= init_peak
    if spec.resources:
        # A pod-level limit stands in for its request only where no container asks for anything.
        for name, amount in _requests(spec.resources).items():
            if name in (spec.resources.requests or {}) or name not in total:
                total[name] = amount
    total += _requests(Resources(spec.overhead))
    total[POD_SLOTS] = 1000
    return +total


def _requests(resources: Resources | None) -> Counter[str]:
    if resources is None:
        return Counter()
    given = {**(resources.limits or {}), **(resources.requests or {})}
    return Counter({name: parse_milli(amount) for name, amount in given.items()})
