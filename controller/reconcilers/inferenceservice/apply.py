"""The writes to an InferenceService's children."""

from contextlib import suppress
from datetime import datetime

import msgspec

from controller.api import labels
from controller.api.core.builtin import SERVICE
from controller.api.kfservice.service import KFService
from controller.api.kserve.service import INFERENCE_SERVICE
from controller.api.times import parse_duration, to_datetime
from controller.kube.errors import Foreign, NotFound
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Json, Key, ObjectMeta
from controller.kube.writer import Writer
from controller.planning.kinds.inferenceservice import WantedService, steering
from controller.planning.serving import children
from controller.planning.workload.metadata import Values, Wanted
from controller.reconcilers.cluster import Cluster


class InferenceApplier:
    def __init__(
        self, cluster: Cluster, writer: Writer, services: Informer[KFService], owner: ObjectMeta
    ) -> None:
        self._cluster, self._writer, self._services, self._owner = cluster, writer, services, owner

    async def keep(self, wanted: WantedService, live: KFService | None) -> KFService:
        if live is None:
            self._refuse_if_taken(self._services.get(Key(self._owner.namespace, wanted.name)))
            body = {"metadata": self._metadata(wanted.name, wanted.keys), "spec": wanted.spec}
            made = await self._writer.create(self._services, body)
            self._announce("KFServiceCreated", f"made the KFService {wanted.name}")
            return made
        edits = _key_edits(live.metadata, wanted.keys)
        if live.spec != wanted.spec:
            edits.append({"op": "add", "path": "/spec", "value": msgspec.to_builtins(wanted.spec)})
        return await self._edit(live, edits)

    async def steer(self, live: KFService) -> KFService:
        """A pause or an abort must get through while the spec does not."""
        return await self._annotate(live, steering(self._owner))

    async def drain(self, live: KFService) -> bool:
        """Takes the InferenceService's name from it. Returns whether it may go now."""
        now, since = self._cluster.clock(), live.metadata.annotations.get(labels.DRAINING, "")
        try:
            began = datetime.fromisoformat(since).timestamp()
        except ValueError:
            mark = to_datetime(now).isoformat()
            await self._annotate(live, {labels.ENTRY: None, labels.DRAINING: mark})
            return False
        status, routers = live.status, self._cluster.routers
        loads = (routers.load(Key(self._owner.namespace, each.name)) for each in status.revisions)
        routed = status.routing.alias or status.routing_pending_since
        busy = routed or any(each.in_flight for each in loads)
        own = live.spec.routing.drain_timeout
        timeout = parse_duration(own) if own else self._cluster.settings.drain_timeout
        return not busy or now >= began + timeout

    async def delete(self, live: KFService) -> None:
        await self._writer.delete(self._services, live)
        self._announce("KFServiceDeleted", f"deleted the KFService {live.metadata.name}")

    async def keep_service(self) -> None:
        """Each KFService makes its own. This is the one with the InferenceService's name."""
        cluster, owner, settings = self._cluster, self._owner, self._cluster.settings
        router = children.router_host(settings.namespace, settings.pods.cluster_domain)
        if existing := next(iter(cluster.owned(SERVICE, owner)), None):
            if edits := children.repoint(existing, router):
                await self._writer.patch(cluster.services, existing, edits, kind="json")
            return
        with suppress(NotFound):  # a read, so that waiting for another's Service makes no writes
            self._refuse_if_taken(await cluster.client.get(SERVICE, owner.key))
        keys = Wanted({labels.MANAGED_BY: labels.MANAGER, labels.INFERENCE_SERVICE: owner.name})
        body = {"metadata": self._metadata(owner.name, keys), "spec": children.alias_spec(router)}
        await self._writer.create(cluster.services, body)

    async def _annotate(self, live: KFService, values: Values) -> KFService:
        record = {labels.COPIED_KEYS: live.metadata.annotations.get(labels.COPIED_KEYS)}
        return await self._edit(live, _key_edits(live.metadata, Wanted({}, values | record)))

    async def _edit(self, live: KFService, edits: list[Json]) -> KFService:
        """Guarded, as which model is the default follows from the status that was read."""
        if not edits:
            return live
        return await self._writer.patch(self._services, live, edits, kind="json", guarded=True)

    def _refuse_if_taken(self, existing: HasMetadata | None) -> None:
        owner = existing.metadata.controller if existing else None
        if existing and (owner is None or owner.uid != self._owner.uid):
            raise Foreign(existing.metadata)

    def _metadata(self, name: str, keys: Wanted) -> Json:
        owners = [INFERENCE_SERVICE.owner_reference(self._owner)]
        identity = {"name": name, "namespace": self._owner.namespace, "ownerReferences": owners}
        return identity | keys.for_create()

    def _announce(self, reason: str, message: str) -> None:
        self._cluster.recorder.normal(INFERENCE_SERVICE, self._owner, reason, message)


def _key_edits(live: ObjectMeta, keys: Wanted) -> list[Json]:
    """As a JSON patch, since a merge patch could not replace the spec in the same write."""
    edits = []
    for part, changes in keys.changes(live).items():
        merged = getattr(live, part) | changes
        value = {key: each for key, each in merged.items() if each is not None}
        edits.append({"op": "add", "path": f"/metadata/{part}", "value": value})
    return edits
