"""The writes to a KFService's children."""

from collections.abc import Mapping
from contextlib import suppress

from controller.api.core.builtin import SERVICE
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.kfservice.service import KFSERVICE, ModelSpec
from controller.kube.errors import Forbidden, Foreign, Invalid, NotFound
from controller.kube.objects import Json, Key, ObjectMeta
from controller.kube.writer import Writer
from controller.planning.serving import children, groups
from controller.planning.serving.plan import ServicePlan
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.refusals import RefusedWrites
from controller.reconcilers.serving.volume_claims import warn_of_single_node_claim


class ServiceApplier:
    def __init__(
        self,
        cluster: Cluster,
        writer: Writer,
        service: ObjectMeta,
        refused: RefusedWrites,
        *,
        relabel: bool,
    ) -> None:
        self._cluster, self._writer = cluster, writer
        self._service, self._relabel, self._noting = service, relabel, refused.noting

    async def keep_services(self) -> str:
        """Returns why one of them can't be made, if so."""
        cluster, service = self._cluster, self._service
        owned = {each.metadata.name: each for each in cluster.owned(SERVICE, service)}
        router = children.router_host(
            cluster.settings.namespace, cluster.settings.pods.cluster_domain
        )
        conflict = ""
        for name in children.service_names(service):
            if existing := owned.get(name):
                edits = children.repoint(existing, router) + self._new_labels(existing.metadata)
                if edits:
                    with self._noting("ServiceUpdateFailed"), suppress(NotFound):
                        await self._writer.patch(cluster.services, existing, edits, kind="json")
            else:
                body = children.router_service(service, name, router)
                with self._noting("ServiceCreateFailed"):
                    try:
                        await self._check_name_is_free(name)
                        await self._writer.create(cluster.services, body)
                    except (Forbidden, Foreign, Invalid) as error:
                        conflict = conflict or f"the Service {name} can't be made: {error}"
        return conflict

    async def size_sets(
        self,
        plan: ServicePlan,
        sets: Mapping[str, PodCliqueSet],
        bodies: Mapping[str, Json],
        models: Mapping[str, ModelSpec],
    ) -> None:
        """`models` has the revisions of the spec, if that is valid."""
        informer, spec = self._cluster.sets, plan.status.accepted
        assert spec is not None
        for name, indices in plan.indices.items():
            if owner := sets.get(name):
                edits = children.resize(owner, indices) + self._new_labels(owner.metadata)
                edits += groups.rescale(owner, plan.status)
                if edits := edits + children.follow_settings(owner, spec, models.get(name)):
                    with self._noting("PodCliqueSetUpdateFailed"), suppress(NotFound):
                        await self._writer.patch(informer, owner, edits, kind="json")
            elif name in bodies and not informer.get(Key(self._service.namespace, name)):
                with self._noting("PodCliqueSetCreateFailed"):
                    await self._writer.create(informer, children.sized(bodies[name], len(indices)))
                    self._announce("RevisionCreated", f"made the PodCliqueSet {name}")
                    await warn_of_single_node_claim(self._cluster, self._service, bodies[name])
        for name in plan.delete:
            with self._noting("PodCliqueSetDeleteFailed"):
                await self._writer.delete(informer, sets[name])
                self._announce("RevisionRetired", f"deleted the PodCliqueSet {name}")

    async def _check_name_is_free(self, name: str) -> None:
        """A read, so that waiting for somebody else's Service to go makes no writes."""
        with suppress(NotFound):
            live = await self._cluster.client.get(SERVICE, Key(self._service.namespace, name))
            owner = live.metadata.controller
            if owner is None or owner.uid != self._service.uid:
                raise Foreign(live.metadata)

    def _new_labels(self, child: ObjectMeta) -> list[Json]:
        return children.relabel(self._service, child) if self._relabel else []

    def _announce(self, reason: str, message: str) -> None:
        self._cluster.recorder.normal(KFSERVICE, self._service, reason, message)
