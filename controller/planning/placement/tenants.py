"""The pods that have nodes, indexed for the rules that pods have about one another."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from controller.api.core.peer_rules import Term
from controller.api.core.pod import Pod

K = TypeVar("K")

_MANY = ""  # stands for the namespace of a term that has a namespace selector


class Tenants:
    def __init__(self) -> None:
        self._by_namespace: dict[str, dict[str, Pod]] = {}
        # By the namespace that a term is about, then by term: the pods that have it.
        self._repelling: dict[str, dict[Term, dict[str, Pod]]] = {}

    def set(self, pod: Pod, before: Pod | None) -> None:
        if before:
            self.remove(before)
        self._by_namespace.setdefault(pod.metadata.namespace, {})[pod.metadata.uid] = pod
        for namespace, term in _anti_affinity(pod):
            self._repelling.setdefault(namespace, {}).setdefault(term, {})[pod.metadata.uid] = pod

    def remove(self, pod: Pod) -> None:
        _drop(self._by_namespace, pod.metadata.namespace, pod)
        for namespace, term in _anti_affinity(pod):
            _drop(self._repelling[namespace], term, pod)
            if not self._repelling[namespace]:
                del self._repelling[namespace]

    def selected_by(self, term: Term) -> Iterator[Pod]:
        for namespace in filter(term.covers, self._by_namespace):
            pods = self._by_namespace[namespace].values()
            yield from (pod for pod in pods if term.selects(namespace, pod.metadata.labels))

    def repelling(self, namespace: str) -> Iterator[tuple[Term, Collection[Pod]]]:
        """The anti-affinity terms that may select a pod of this namespace, and who has each."""
        for where in {namespace, _MANY}:
            for term, pods in self._repelling.get(where, {}).items():
                yield term, pods.values()


def _anti_affinity(pod: Pod) -> set[tuple[str, Term]]:
    metadata = pod.metadata
    terms = (x.of_pod(metadata.namespace, metadata.labels) for x in pod.demand.rules.anti_affinity)
    return {
        (namespace, term)
        for term in terms
        for namespace in (term.namespaces if term.namespace_selector is None else (_MANY,))
    }


def _drop(index: dict[K, dict[str, Pod]], key: K, pod: Pod) -> None:
    del index[key][pod.metadata.uid]
    if not index[key]:
        del index[key]
