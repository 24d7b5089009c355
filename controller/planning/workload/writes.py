"""Compares a set's children, pods aside, with what is wanted, and lists the writes between."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from controller.api import labels
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.kube.objects import HasMetadata, Json, ObjectMeta, Resource
from controller.planning.workload.metadata import Values, Wanted


@dataclass(frozen=True, slots=True)
class Create:
    resource: Resource[Any]
    body: Json  # all but the owner reference
    group: str = ""  # the scaling group that owns it, if the set doesn't
    template: str = ""  # the clique whose pods can't exist without it
    gang: str = ""  # the PodGang that owns it, if it is a scheduler's PodGroup


class Stage(Enum):
    """When a patch is made, with respect to the pass's writes to pods."""

    FIRST = auto()
    BETWEEN = auto()  # after the old pods are deleted, and before the new ones are made
    LAST = auto()  # it only mirrors what the pods are about to be


@dataclass(frozen=True, slots=True)
class Patch:
    resource: Resource[Any]
    live: HasMetadata
    operations: list[Json]  # a JSON patch, since a merge can't remove a key from a pod spec
    stage: Stage


@dataclass(frozen=True, slots=True)
class Delete:
    resource: Resource[Any]
    live: HasMetadata


@dataclass(slots=True)
class ChildWrites:
    creates: list[Create] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    deletes: list[Delete] = field(default_factory=list)

    def patches_at(self, stage: Stage) -> list[Patch]:
        return [each for each in self.patches if each.stage is stage]


class Differ:
    """Say what is wanted with `want`. Whatever is never named is deleted."""

    def __init__(
        self, namespace: str, live: Mapping[Resource[Any], Mapping[str, HasMetadata]]
    ) -> None:
        self._namespace = namespace
        self._unwanted = {resource: dict(objects) for resource, objects in live.items()}
        self._writes = ChildWrites()

    def want(
        self,
        resource: Resource[Any],
        name: str,
        wanted: Wanted,
        fields: Json,
        stage: Stage = Stage.FIRST,
        /,
        **relations: str,
    ) -> None:
        """`fields` are those of the spec that must be written. `relations` are `Create`'s."""
        live = self._unwanted[resource].pop(name, None)
        if live is None:
            metadata = {"name": name, "namespace": self._namespace, **wanted.for_create()}
            spec = {key: value for key, value in fields.items() if value is not None}
            self._writes.creates.append(
                Create(resource, {"metadata": metadata, "spec": spec}, **relations)
            )
        elif (changes := wanted.changes(live.metadata)) or fields:
            operations = _metadata_operations(live.metadata, changes)
            operations += [_add(f"/spec/{key}", value) for key, value in fields.items()]
            mirrors = resource in (POD_CLIQUE, SCALING_GROUP) and fields.keys() <= {"podSpec"}
            if mirrors:
                noted = changes.get("annotations", {}).keys() & {labels.ROSTER, labels.LEFT_NODES}
                stage = Stage.FIRST if noted else Stage.LAST
            self._writes.patches.append(Patch(resource, live, operations, stage))

    def want_by_hash(
        self,
        resource: Resource[Any],
        name: str,
        wanted: Wanted,
        spec: Json,
        digest: str,
        **relations: str,
    ) -> None:
        """For kinds whose spec other controllers add to. A hash shows whether our part changed."""
        live = self._unwanted[resource].get(name)
        current = live is not None and live.metadata.annotations.get(labels.SPEC_HASH) == digest
        wanted.annotations[labels.SPEC_HASH] = digest
        self.want(resource, name, wanted, {} if current else spec, **relations)

    def leave(self, resource: Resource[Any], name: str) -> None:
        """Neither makes, changes nor deletes it."""
        self._unwanted[resource].pop(name, None)

    def finish(self, in_use: Mapping[Resource[Any], Container[str]]) -> ChildWrites:
        for resource, unwanted in self._unwanted.items():
            self._writes.deletes += [
                Delete(resource, live)
                for name, live in unwanted.items()
                if not live.metadata.terminating and name not in in_use.get(resource, ())
            ]
        return self._writes


def _add(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}


def _metadata_operations(live: ObjectMeta, changes: dict[str, Values]) -> list[Json]:
    operations = []
    for name, values in changes.items():
        if not getattr(live, name):
            operations.append(_add(f"/metadata/{name}", {}))
        for key, value in values.items():
            path = f"/metadata/{name}/" + key.replace("~", "~0").replace("/", "~1")
            operations.append(
                {"op": "remove", "path": path} if value is None else _add(path, value)
            )
    return operations
