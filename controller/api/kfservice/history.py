"""What is kept of each model that has been a KFService's default, for `tidegate undo`."""

import msgspec

from controller.kube.objects import Json, Model


class StoredModel(Model, frozen=True):
    """The data of a ControllerRevision that a KFService owns."""

    model: Json  # the ModelSpec
    accelerator: str = ""

    @classmethod
    def decode(cls, stored: bytes) -> "StoredModel":
        return msgspec.json.decode(stored, type=cls)
