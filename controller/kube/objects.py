"""What all Kubernetes objects have in common. Free of I/O, so pure code may import it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

Json = dict[str, Any]


class Model(msgspec.Struct, rename="camel", omit_defaults=True, frozen=True):
    """Base of every decoded type. Fields that a type doesn't declare are skipped unparsed."""


class Key(NamedTuple):
    """Names an object of a known kind. The namespace of a cluster-scoped object is empty."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class OwnerReference(Model, frozen=True, gc=False):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class ObjectMeta(Model, frozen=True, gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def terminating(self) -> bool:
        return self.deletion_timestamp is not None

    @property
    def controller(self) -> OwnerReference | None:
        for reference in self.owner_references:
            if reference.controller:
                return reference
        return None


class HasMetadata(Protocol):
    @property
    def metadata(self) -> ObjectMeta: ...


class Bare(Model, frozen=True):
    """An object of which only the metadata matters."""

    metadata: ObjectMeta


T_co = TypeVar("T_co", bound=HasMetadata, covariant=True)


@dataclass(frozen=True)
class Resource(Generic[T_co]):
    """A kind's address on the API server, and how to turn its JSON into what we keep of it."""

    api_version: str
    kind: str
    plural: str
    decode: Callable[[bytes | msgspec.Raw], T_co] = field(compare=False, repr=False)
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = "apis" if self.group else "api"
        scope = f"namespaces/{namespace}" if namespace and self.namespaced else ""
        parts = (root, self.api_version, scope, self.plural, name, subresource)
        return "/" + "/".join(part for part in parts if part)

    def owner_reference(self, owner: ObjectMeta) -> Json:
        return {
            "apiVersion": self.api_version,
            "kind": self.kind,
            "name": owner.name,
            "uid": owner.uid,
            "controller": True,
            "blockOwnerDeletion": True,
        }
