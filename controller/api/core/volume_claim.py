"""PersistentVolumeClaims, cut down to who may mount one."""

import msgspec

from controller.kube.objects import Model, ObjectMeta, Resource


class _Access(Model, frozen=True):
    access_modes: tuple[str, ...] = ()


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
