"""What is kept of each model that has been a KFService's default, for `tidegate undo`."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from controller.api import labels
from controller.api.core.builtin import ControllerRevision
from controller.kube.objects import Json, Model, ObjectMeta


class StoredModel(Model, frozen=True):
    """The data of a ControllerRevision that a KFService owns."""

    model: Json  # the ModelSpec
    accelerator: str = ""
    source: Json = {}  # the component of an InferenceService that it was made from

    @classmethod
    def decode(cls, stored: bytes) -> "StoredModel":
        return msgspec.json.decode(stored, type=cls)


def source_of(service: ObjectMeta) -> Json:
    try:
        return msgspec.json.decode(service.annotations.get(labels.SOURCE, "{}"), type=Json)
    except msgspec.DecodeError:
        return {}


def stored_models(records: Iterable[ControllerRevision]) -> dict[str, StoredModel]:
    """By revision."""
    found = {}
    for record in records:
        with suppress(msgspec.DecodeError):
            revision = record.metadata.labels.get(labels.REVISION, "")
            found[revision] = StoredModel.decode(record.encoded)
    return found
