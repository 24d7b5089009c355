"""What Grove's operator leaves: children with our names, under its label and its finalizers."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec

from controller.api import labels, names
from controller.api.core.builtin import AUTOSCALER, SERVICE
from controller.api.core.pod import POD
from controller.api.grove.fixed_fields import parts
from controller.api.grove.podclique import POD_CLIQUE, PodClique
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, SetSpec
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.revision import PodTemplate
from controller.api.grove.scalinggroup import SCALING_GROUP, ScalingGroup
from controller.api.grove.template import Template
from controller.kube.objects import Json, ObjectMeta, Resource
from controller.planning.adoption.found import (
    Change,
    Found,
    Handover,
    Whole,
    is_foreign,
    owned_by,
)
from controller.planning.adoption.slots import Place
from controller.planning.workload.metadata import Values
from controller.planning.workload.observed import Children, index_label

T = TypeVar("T", PodClique, ScalingGroup)

OPERATOR = "grove-operator"
_FINALIZERS = frozenset(
    f"grove.io/{each.kind.lower()}.grove.io" for each in (POD_CLIQUE_SET, POD_CLIQUE, SCALING_GROUP)
)
_GROUP_VARIABLES = "GROVE_PCSG_"  # Grove adds them to the pod spec of a group's PodClique
_TOPOLOGY = "topologyConstraint"


def has_finalizer(metadata: ObjectMeta) -> bool:
    return not _FINALIZERS.isdisjoint(metadata.finalizers)


def without_finalizer(metadata: ObjectMeta) -> Json:
    """The list is replaced whole, so the patch holds only for the version that it was read from."""
    if not has_finalizer(metadata):
        return {}
    others = [each for each in metadata.finalizers if each not in _FINALIZERS]
    return {"finalizers": others, "resourceVersion": metadata.resource_version}


class GroveSet:
    def __init__(self, owner: ObjectMeta, spec: SetSpec, found: Found) -> None:
        self._owner, self._spec, self._found = owner, spec, found
        self._groups = owned_by([owner], found[SCALING_GROUP])
        self._gangs = owned_by([owner], found[POD_GANG])
        self._cliques = owned_by([owner, *(x.metadata for x in self._groups)], found[POD_CLIQUE])
        self._counts = self._template_counts()

    def children(self) -> Children:
        """As they will be once they are ours, and with no pods."""
        cliques = {x.metadata.name: self._counted(x, PodClique) for x in self._cliques}
        groups = {x.metadata.name: self._counted(x, ScalingGroup) for x in self._groups}
        return Children(cliques, groups, {}, {})

    def handover(self, places: Mapping[str, Place]) -> Handover:
        found, owner = self._found, self._owner
        pods = owned_by((each.metadata for each in self._cliques), found[POD])
        result = Handover([each for each in pods if not each.metadata.terminating])
        result.services = owned_by([owner], found[SERVICE])
        result.problems += _shared_devices(self._spec.template)
        cliques = {each.metadata.uid: each for each in self._cliques}
        marks: dict[str, set[str]] = {}
        for pod in result.pods:
            assert pod.metadata.controller is not None
            clique = cliques[pod.metadata.controller.uid]
            hashes = {each.metadata.labels.get(labels.TEMPLATE_HASH) for each in (pod, clique)}
            if len(hashes) == 1:
                result.made_from[pod.metadata.name] = _template_of(clique)
            place = places.get(pod.body["spec"].get("hostname", ""))
            if place and pod.body["spec"].get("nodeName"):
                stamps = (place.keys.annotations.get(x) for x in (labels.EPOCH, labels.ATTEMPT))
                marks.setdefault(place.slot.unit.gang, set()).update(filter(None, stamps))

        others = [(AUTOSCALER, owned_by([owner], found[AUTOSCALER]))]
        others += [
            (resource, owned_by((each.metadata for each in self._gangs), objects))
            for resource, objects in found.items()
            if resource.kind == "PodGroup"
        ]
        for resource, objects in others:
            result.after_pods += [
                _taken(resource, x, {}) for x in objects if is_foreign(x.metadata)
            ]
        for resource, child, annotations in self._children_with_annotations(marks):
            if child.metadata.terminating:
                result.problems.append(f"{resource.kind} {child.metadata.name} is being deleted")
            elif is_foreign(child.metadata) or has_finalizer(child.metadata):
                result.last.append(_taken(resource, child, annotations))
        return result

    def _children_with_annotations(
        self, marks: Mapping[str, set[str]]
    ) -> Iterator[tuple[Resource[Any], Whole, Values]]:
        for gang in self._gangs:
            # Without this mark, a gang that lacks a pod would give up its nodes.
            placed = ",".join(sorted(marks.get(gang.metadata.name, ())))
            yield POD_GANG, gang, {labels.PLACED: placed or None}
        for resource, children in ((SCALING_GROUP, self._groups), (POD_CLIQUE, self._cliques)):
            for child in children:
                count = self._counts.get(child.metadata.name)
                yield resource, child, {labels.TEMPLATE_REPLICAS: count}

    def _template_counts(self) -> dict[str, str]:
        """By child. Noting them as passed down keeps a count that `/scale` or an HPA has set."""
        template, counts = self._spec.template, {}
        in_template = {each.name: each.spec.replicas for each in template.cliques}
        in_template |= {each.name: each.replicas for each in template.pod_clique_scaling_groups}
        for child in (each.metadata for each in (*self._groups, *self._cliques)):
            replica = index_label(child, labels.SET_REPLICA)
            prefix = names.set_replica(self._owner.name, replica)
            if group := child.labels.get(labels.GROUP):
                prefix = f"{group}-{index_label(child, labels.GROUP_REPLICA)}"
            if (name := child.name.removeprefix(f"{prefix}-")) in in_template:
                counts[child.name] = str(in_template[name])
        return counts

    def _counted(self, child: Whole, kind: type[T]) -> T:
        count = self._counts.get(child.metadata.name, "")
        annotations = {labels.TEMPLATE_REPLICAS: count} | child.metadata.annotations
        metadata = child.body["metadata"] | {"annotations": annotations}
        return msgspec.convert({"metadata": metadata, "spec": child.body["spec"]}, kind)


def _taken(resource: Resource[Any], obj: Whole, annotations: Values) -> Change:
    metadata = {"labels": {labels.MANAGED_BY: labels.MANAGER}, "annotations": annotations}
    patch = {"metadata": metadata | without_finalizer(obj.metadata)}
    return Change(resource, obj, patch | (_without_topology(obj) if resource is POD_GANG else {}))


def _without_topology(gang: Whole) -> Json:
    """Our CRD refuses any write to a PodGang that keeps these. The set has the constraints."""
    spec = gang.body["spec"]
    groups = [{k: v for k, v in each.items() if k != _TOPOLOGY} for each in spec["podgroups"]]
    if _TOPOLOGY not in spec and groups == spec["podgroups"]:
        return {}
    return {"spec": {_TOPOLOGY: None, "podgroups": groups}}


def _template_of(clique: Whole) -> PodTemplate:
    def as_written(container: Json) -> Json:
        variables = container.get("env", ())
        theirs = [x for x in variables if not x["name"].startswith(_GROUP_VARIABLES)]
        return container | {"env": theirs}

    pod_spec = dict(clique.body["spec"].get("podSpec", {}))
    for field in ("initContainers", "containers"):
        pod_spec[field] = [as_written(each) for each in pod_spec.get(field, ())]
    return PodTemplate(pod_spec, clique.metadata.labels, clique.metadata.annotations)


def _shared_devices(template: Template) -> Iterator[str]:
    """Grove owns the claims that such pods run on, and nothing here takes those over."""
    for path, part in parts(template):
        if part.resource_sharing:
            yield f"{path}.resourceSharing: pods that share devices can't be adopted"
