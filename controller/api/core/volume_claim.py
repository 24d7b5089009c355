"""PersistentVolumeClaims and their volumes, cut down to who may mount one, and where."""

import msgspec

from controller.api.core.selectors import NodeSelector
from controller.kube.objects import Model, ObjectMeta, Resource


class _Access(Model, frozen=True):
    access_modes: tuple[str, ...] = ()
    volume_name: str = ""


class VolumeClaim(Model, frozen=True):
    metadata: ObjectMeta
    spec: _Access = _Access()
    status: _Access = _Access()

    @property
    def access_modes(self) -> tuple[str, ...]:
        """A bound claim has its volume's modes, which may be more than it asked for."""
        return self.status.access_modes or self.spec.access_modes


VOLUME_CLAIM = Resource(
    "v1",
    "PersistentVolumeClaim",
    "persistentvolumeclaims",
    msgspec.json.Decoder(VolumeClaim).decode,
)


class _Affinity(Model, frozen=True):
    required: NodeSelector = NodeSelector()


class _VolumeSpec(Model, frozen=True):
    node_affinity: _Affinity = _Affinity()


class PersistentVolume(Model, frozen=True):
    metadata: ObjectMeta
    spec: _VolumeSpec = _VolumeSpec()


PERSISTENT_VOLUME = Resource(
    "v1",
    "PersistentVolume",
    "persistentvolumes",
    msgspec.json.Decoder(PersistentVolume).decode,
    namespaced=False,
)
