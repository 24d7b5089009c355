"""Which nodes can mount the volumes that claims are bound to."""

from collections.abc import Callable, Iterable

from controller.api.core.demand import Demand
from controller.api.core.selectors import NodeSelectorTerm
from controller.api.core.volume_claim import PersistentVolume, VolumeClaim
from controller.kube.objects import Key

Claims = Callable[[Key], VolumeClaim | None]
Volumes = Callable[[Key], PersistentVolume | None]


class BoundVolumes:
    def __init__(self, claims: Claims, volumes: Volumes) -> None:
        self._claims, self._volumes = claims, volumes

    @classmethod
    def of(
        cls, claims: Iterable[VolumeClaim], volumes: Iterable[PersistentVolume]
    ) -> "BoundVolumes":
        return cls(
            {x.metadata.key: x for x in claims}.get, {x.metadata.key: x for x in volumes}.get
        )

    def applied_to(self, demand: Demand) -> Demand:
        """A claim that is missing or not yet bound is left to the scheduler."""
        if not (demand.volume_claims and demand.subject):
            return demand
        keys = (Key(demand.subject.namespace, name) for name in demand.volume_claims)
        volumes = tuple(filter(None, map(self._affinity_of, keys)))
        return demand._replace(constraints=demand.constraints._replace(volumes=volumes))

    def _affinity_of(self, key: Key) -> tuple[NodeSelectorTerm, ...]:
        claim = self._claims(key)
        volume = self._volumes(Key("", claim.spec.volume_name)) if claim else None
        return (volume.spec.node_affinity.required.node_selector_terms or ()) if volume else ()
