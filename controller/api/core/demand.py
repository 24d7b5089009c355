"""What a pod asks of a node, counted as kube-scheduler counts it."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from controller.api.core.quantity import parse_milli
from controller.kube.objects import Model

Quantity = str | int | float
POD_SLOTS = "pods"


class Resources(Model, frozen=True):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None


class Container(Model, frozen=True):
    resources: Resources | None = None
    restart_policy: str | None = None


class Toleration(Model, frozen=True):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None


class Requirement(Model, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] | None = None

    def holds(self, labels: Mapping[str, str]) -> bool:
        value, values = labels.get(self.key), self.values or ()
        match self.operator:
            case "In" | "NotIn":
                return (value in values) == (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
            case "Gt" | "Lt":
                try:
                    difference = int(value or "") - int(values[0])
                except (ValueError, IndexError):
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        return True


class NodeSelectorTerm(Model, frozen=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class NodeSelector(Model, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] | None = None


class NodeAffinity(Model, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class Affinity(Model, frozen=True):
    node_affinity: NodeAffinity | None = None


class Gate(Model, frozen=True):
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
    scheduling_gates: tuple[Gate, ...] | None = None


class Constraints(NamedTuple):
    node_selector: tuple[tuple[str, str], ...] = ()
    affinity: tuple[NodeSelectorTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()


class Demand(NamedTuple):
    requests: tuple[tuple[str, int], ...]  # in thousandths, sorted, with one pod slot
    constraints: Constraints = Constraints()
    priority: int = 0
    preempts: bool = True


def demand_of(spec: SchedulingSpec) -> Demand:
    """Raises ValueError for a quantity that is not one."""
    node_affinity = spec.affinity.node_affinity if spec.affinity else None
    required = node_affinity and node_affinity.required_during_scheduling_ignored_during_execution
    constraints = Constraints(
        tuple(sorted((spec.node_selector or {}).items())),
        (required.node_selector_terms or ()) if required else (),
        spec.tolerations or (),
    )
    requests = tuple(sorted(_pod_requests(spec).items()))
    preempts = spec.preemption_policy != "Never"
    return _shared(Demand(requests, constraints, spec.priority or 0, preempts))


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
