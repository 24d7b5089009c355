"""A revision: the part of a set's spec whose change replaces pods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from controller.api.core.demand import Demand, SchedulingSpec, demand_of
from controller.api.grove.podcliqueset import Accepted, SetSpec
from controller.api.grove.template import CliqueTemplate, Template
from controller.api.hashing import content_hash
from controller.api.lws.identity import LEADER, WORKER, Identity, identity_in
from controller.kube.objects import Json, Model


class PodTemplate(Model, frozen=True):
    pod_spec: Json
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class RevisionData(Model, frozen=True):
    """What a ControllerRevision stores. The hashes are taken over exactly this JSON."""

    cliques: dict[str, PodTemplate]
    priority_class_name: str = ""


@dataclass(frozen=True)
class Revision:
    hash: str
    data: RevisionData
    # By clique: what a pod asks for once admission has changed it, where that is known.
    admitted: Mapping[str, Demand] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, template: Template) -> "Revision":
        cliques = {
            each.name: PodTemplate(without_nulls(each.spec.pod_spec), each.labels, each.annotations)
            for each in template.cliques
        }
        return cls._hashed(RevisionData(cliques, template.priority_class_name))

    @classmethod
    def decode(cls, stored: bytes) -> "Revision":
        return cls._hashed(msgspec.json.decode(stored, type=RevisionData))

    @classmethod
    def _hashed(cls, data: RevisionData) -> "Revision":
        return cls(content_hash(msgspec.to_builtins(data)), data)

    @cached_property
    def clique_hashes(self) -> dict[str, str]:
        return {
            name: content_hash([msgspec.to_builtins(template), self.data.priority_class_name])
            for name, template in self.data.cliques.items()
        }

    @cached_property
    def demands(self) -> dict[str, Demand]:
        return {
            name: demand_of(msgspec.convert(template.pod_spec, SchedulingSpec))
            for name, template in self.data.cliques.items()
        }

    @cached_property
    def _group_hashes(self) -> dict[tuple[str, ...], str]:
        return {}

    @cached_property
    def identity(self) -> Identity | None:
        """Set if its pods are a LeaderWorkerSet's."""
        cliques = self.data.cliques
        return identity_in(cliques[LEADER].annotations) if {*cliques} == {LEADER, WORKER} else None

    def pod_demand(self, clique: str) -> Demand:
        """As admitted where that is known, and else as written."""
        return self.admitted.get(clique) or self.demands[clique]

    def unit_hash(self, cliques: Sequence[str]) -> str:
        """The hash of a standalone clique, or of a group with these members."""
        if len(cliques) == 1:
            return self.clique_hashes[cliques[0]]
        key = tuple(cliques)
        if key not in self._group_hashes:
            self._group_hashes[key] = content_hash([self.clique_hashes[name] for name in key])
        return self._group_hashes[key]

    def applied_to(self, template: Template) -> Template:
        cliques = [_with_pods(each, self.data.cliques[each.name]) for each in template.cliques]
        priority = self.data.priority_class_name
        return replace(template, cliques=tuple(cliques), priority_class_name=priority)


def with_defaults(spec: SetSpec, previous: Accepted | None) -> SetSpec:
    """Fills in each clique's counts. An omitted `minAvailable` keeps the value it first got."""
    before = _skeleton(previous).template.cliques if previous else ()
    resolved = {each.name: each.spec.min_available for each in before}
    cliques = []
    for clique in spec.template.cliques:
        # A LeaderWorkerSet of size 1 has no workers, and may get some later.
        replicas = clique.spec.replicas or int(identity_in(clique.annotations) is None)
        minimum = clique.spec.min_available or resolved.get(clique.name) or replicas or 1
        counts = replace(clique.spec, replicas=replicas, min_available=minimum)
        cliques.append(replace(clique, spec=counts))
    return replace(spec, template=replace(spec.template, cliques=tuple(cliques)))


def accept(spec: SetSpec, revision: Revision, mnnvl_group: str = "") -> Accepted:
    cliques = tuple(_with_pods(each, PodTemplate({})) for each in spec.template.cliques)
    skeleton = replace(spec, template=replace(spec.template, cliques=cliques))
    # Through JSON, so that it equals itself when it is read back from status.
    return Accepted(revision.hash, msgspec.json.decode(msgspec.json.encode(skeleton)), mnnvl_group)


def restore(accepted: Accepted, revision: Revision) -> SetSpec:
    skeleton = _skeleton(accepted)
    return replace(skeleton, template=revision.applied_to(skeleton.template))


def _skeleton(accepted: Accepted) -> SetSpec:
    return msgspec.convert(accepted.spec, SetSpec)


def _with_pods(clique: CliqueTemplate, pods: PodTemplate) -> CliqueTemplate:
    spec = replace(clique.spec, pod_spec=pods.pod_spec)
    return replace(clique, spec=spec, labels=pods.labels, annotations=pods.annotations)


def without_nulls(value: Any) -> Any:
    """Client-side apply drops nulls and server-side apply keeps them; the pod is the same."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [without_nulls(each) for each in value]
    return value
