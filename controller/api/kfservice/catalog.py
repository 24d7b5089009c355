"""The runtime catalog: a ConfigMap that says how each framework's models are served."""

from typing import TypeVar

import msgspec
import yaml

from controller.api.core.demand import Quantity
from controller.api.core.quantity import parse_milli
from controller.kube.objects import Json, Model, ObjectMeta, Resource

CATALOG_NAME = "tidegate-runtimes"

_Entry = TypeVar("_Entry", bound=Model)


class CatalogError(Exception):
    """The catalog lacks an entry or can't be read. No fault of the KFService that needs it."""


class Runtime(Model, frozen=True, forbid_unknown_fields=True):
    """A framework's server. A version's container fields replace those in `container`."""

    latest: str
    versions: dict[str, Json]
    latest_gpu: str = ""
    container: Json = {}

    def __post_init__(self) -> None:
        for version in (self.latest, self.latest_gpu or self.latest):
            if version not in self.versions:
                raise ValueError(f"{version!r} is not among `versions`")

    def resolve(self, version: str, *, gpu: bool) -> str:
        """The entry of `versions` that a `runtimeVersion` means. It may not exist."""
        if version == "latest-gpu" or (gpu and not version):
            return self.latest_gpu or self.latest
        return self.latest if version in ("", "latest") else version


class Storage(Model, frozen=True, forbid_unknown_fields=True):
    """The init container that downloads a model. Its arguments are the source and the folder."""

    container: Json


class Defaults(Model, frozen=True, forbid_unknown_fields=True):
    resources: dict[str, Quantity] = msgspec.field(
        default_factory=lambda: {"cpu": "1", "memory": "2Gi"}
    )

    def __post_init__(self) -> None:
        for amount in self.resources.values():
            parse_milli(amount)


class Catalog(Model, frozen=True):
    """Entries are parsed when asked for, so that a broken one harms only those who need it."""

    metadata: ObjectMeta
    data: dict[str, str] = {}

    def runtime(self, framework: str) -> Runtime:
        return _entry(self, framework, Runtime)

    def storage(self) -> Storage:
        return _entry(self, "storage", Storage)

    def defaults(self) -> Defaults:
        return _entry(self, "defaults", Defaults) if "defaults" in self.data else Defaults()


def _entry(catalog: Catalog, key: str, shape: type[_Entry]) -> _Entry:
    where = f"ConfigMap {catalog.metadata.key}"
    if not catalog.data:
        raise CatalogError(f"{where} is missing or empty")
    if key not in catalog.data:
        raise CatalogError(f"{where} has no key {key}")
    try:
        return msgspec.convert(yaml.safe_load(catalog.data[key]), shape)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise CatalogError(f"{where}, key {key}: {' '.join(str(error).split())}") from error


CATALOG = Resource("v1", "ConfigMap", "configmaps", msgspec.json.Decoder(Catalog).decode)
