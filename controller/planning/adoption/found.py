"""What another operator has left of a workload, and the changes that would make it ours."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from controller.api import labels
from controller.api.grove.revision import PodTemplate
from controller.kube.objects import Json, ObjectMeta, Resource


class Whole(Protocol):
    """An object with all of its fields, which the caches don't keep."""

    @property
    def metadata(self) -> ObjectMeta: ...

    @property
    def body(self) -> Json: ...


# By kind: the objects that carry the workload's label, and all of the namespace's Services.
Found = Mapping[Resource[Any], Sequence[Whole]]


class Change(NamedTuple):
    resource: Resource[Any]
    obj: Whole
    patch: Json  # a merge patch


@dataclass(slots=True)
class Handover:
    """The part of an adoption that depends on who made the pods."""

    pods: list[Whole] = field(default_factory=list)  # ours too, if an attempt was cut short
    # By pod name: the template that it was made from, unless that is no longer known.
    made_from: dict[str, PodTemplate] = field(default_factory=dict)
    services: list[Whole] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    after_pods: list[Change] = field(default_factory=list)
    # These go last, as they are what keeps the set's ordinary pass from running.
    last: list[Change] = field(default_factory=list)
    deletes: list[tuple[Resource[Any], Whole]] = field(default_factory=list)
    is_final: bool = True  # no step is left after these


def is_asked_for(workload: ObjectMeta) -> bool:
    return workload.annotations.get(labels.ADOPT) == "true"


def is_foreign(metadata: ObjectMeta) -> bool:
    return metadata.labels.get(labels.MANAGED_BY) != labels.MANAGER


def is_adopted(pod: ObjectMeta) -> bool:
    """Or made by us. A LeaderWorkerSet's pod may have a `managed-by` of its user's."""
    return labels.UNIT_HASH in pod.labels


def owned_by(owners: Iterable[ObjectMeta], objects: Iterable[Whole]) -> list[Whole]:
    """By UID, so that no label can make a stranger's object the workload's."""
    uids = {each.uid for each in owners}
    return [each for each in objects if (by := each.metadata.controller) and by.uid in uids]


def reowned(obj: Whole, resource: Resource[Any], owner: ObjectMeta) -> Json:
    """The metadata that gives it this controller. Owners that don't control it stay."""
    if (current := obj.metadata.controller) and current.uid == owner.uid:
        return {}
    references = obj.body["metadata"].get("ownerReferences", ())
    others = [each for each in references if not each.get("controller")]
    return {"ownerReferences": [resource.owner_reference(owner), *others]}
