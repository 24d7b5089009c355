"""What a pod requires of the pods around it: affinity, anti-affinity, spread and host ports."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from controller.api.core.selectors import LabelSelector, Requirement
from controller.kube.objects import Model

_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_ANY_ADDRESS = ""


class AffinityTerm(Model, frozen=True):
    topology_key: str | None = None
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] | None = None
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] | None = None
    mismatch_label_keys: tuple[str, ...] | None = None


class PodAffinity(Model, frozen=True):
    required_during_scheduling_ignored_during_execution: tuple[AffinityTerm, ...] | None = None


class SpreadConstraint(AffinityTerm, frozen=True):
    max_skew: int | None = None
    when_unsatisfiable: str | None = None
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


class ContainerPort(Model, frozen=True):
    container_port: int | None = None
    host_port: int | None = None
    protocol: str | None = None
    host_ip: str | None = msgspec.field(default=None, name="hostIP")


class Term(NamedTuple):
    """Some pods, and the node label within whose values they are counted."""

    key: str
    selector: tuple[Requirement, ...] | None  # None selects no pod
    namespaces: tuple[str, ...] = ()
    namespace_selector: tuple[Requirement, ...] | None = None
    same_keys: tuple[str, ...] = ()
    other_keys: tuple[str, ...] = ()

    def of_pod(self, namespace: str, labels: Mapping[str, str]) -> "Term":
        """With all that it takes from its own pod filled in."""
        taken = [
            Requirement(key, operator, (labels[key],))
            for operator, keys in (("In", self.same_keys), ("NotIn", self.other_keys))
            for key in keys
            if key in labels
        ]
        selector = None if self.selector is None else (*self.selector, *taken)
        own = not self.namespaces and self.namespace_selector is None
        namespaces = (namespace,) if own else self.namespaces
        return Term(self.key, selector, namespaces, self.namespace_selector)

    @property
    def decidable(self) -> bool:
        """Of a namespace's labels, only its name is known here."""
        return all(each.key == _NAMESPACE_NAME for each in self.namespace_selector or ())

    def covers(self, namespace: str) -> bool:
        if namespace in self.namespaces or self.namespace_selector is None:
            return namespace in self.namespaces
        own = {_NAMESPACE_NAME: namespace}
        return self.decidable and all(each.holds(own) for each in self.namespace_selector)

    def selects(self, namespace: str, labels: Mapping[str, str]) -> bool:
        if self.selector is None or not self.covers(namespace):
            return False
        return all(each.holds(labels) for each in self.selector)


class Spread(NamedTuple):
    term: Term
    max_skew: int
    min_domains: int
    honors_affinity: bool  # whether only the nodes that the pod selects make up the domains
    honors_taints: bool


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def conflicts(self, other: "HostPort") -> bool:
        overlap = self.address == other.address or _ANY_ADDRESS in (self.address, other.address)
        return overlap and self[:2] == other[:2]


class PeerRules(NamedTuple):
    affinity: tuple[Term, ...] = ()
    anti_affinity: tuple[Term, ...] = ()
    spread: tuple[Spread, ...] = ()
    ports: tuple[HostPort, ...] = ()

    def of_pod(self, namespace: str, labels: Mapping[str, str]) -> "PeerRules":
        return PeerRules(
            tuple(each.of_pod(namespace, labels) for each in self.affinity),
            tuple(each.of_pod(namespace, labels) for each in self.anti_affinity),
            tuple(each._replace(term=each.term.of_pod(namespace, labels)) for each in self.spread),
            self.ports,
        )


NO_RULES = PeerRules()


def required_terms(written: PodAffinity | None) -> tuple[Term, ...]:
    required = written.required_during_scheduling_ignored_during_execution if written else None
    return tuple(map(_term, required or ()))


def hard_spreads(written: Iterable[SpreadConstraint]) -> tuple[Spread, ...]:
    return tuple(
        Spread(
            _term(each),
            each.max_skew or 1,
            each.min_domains or 1,
            each.node_affinity_policy != "Ignore",
            each.node_taints_policy == "Honor",
        )
        for each in written
        if each.when_unsatisfiable == "DoNotSchedule"
    )


def host_ports(written: Iterable[ContainerPort], *, host_network: bool) -> tuple[HostPort, ...]:
    return tuple(
        HostPort(number, each.protocol or "TCP", address)
        for each in written
        if (number := each.host_port or (each.container_port if host_network else None))
        for address in [_ANY_ADDRESS if each.host_ip in (None, "0.0.0.0") else str(each.host_ip)]
    )


def _term(written: AffinityTerm) -> Term:
    return Term(
        written.topology_key or "",
        written.label_selector.requirements if written.label_selector else None,
        written.namespaces or (),
        written.namespace_selector.requirements if written.namespace_selector else None,
        written.match_label_keys or (),
        written.mismatch_label_keys or (),
    )
