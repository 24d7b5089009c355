"""Tells whether a set's pods are another operator's, and carries out their adoption."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from controller.api import labels
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet, SetSpec
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.lws.leaderworkerset import leader_worker_set_of, written_as
from controller.kube.client import untyped
from controller.kube.errors import NotFound
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, ObjectMeta, Resource
from controller.kube.writer import Writer, run_all
from controller.planning.adoption import grove, leaderworkerset
from controller.planning.adoption.found import Change, is_adopted
from controller.planning.adoption.plan import Adoption, plan_adoption
from controller.planning.workload.plan import SetPlan
from controller.planning.workload.writes import ChildWrites
from controller.reconcilers.adoption.read import is_held_by_stateful_sets, read_found
from controller.reconcilers.cluster import Cluster, is_ours
from controller.reconcilers.refusals import RefusedWrites
from controller.reconcilers.sets.apply import SetApplier
from controller.reconcilers.sets.observe import gang_scheduler, observe_children

# The EndpointSlice controller watches pods and Services apart, and must hear of each step in turn.
_HEAD_START = 1.0


class Adopter:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        kinds: list[Informer[Any]] = [cluster.cliques, cluster.groups, cluster.gangs]
        self._foreign = [
            each.add_index(lambda x: () if is_ours(x.metadata) else (x.metadata.namespace,))
            for each in kinds
        ]

    async def other_operator(self, owner: PodCliqueSet) -> str | None:
        cluster, metadata = self._cluster, owner.metadata
        has_foreign = any(each.get(metadata.namespace) for each in self._foreign)
        for child in self._children(metadata) if has_foreign else ():
            manager = child.metadata.labels.get(labels.MANAGED_BY, labels.MANAGER)
            if manager != labels.MANAGER:
                return manager
        if owner.status.accepted:  # it has had an ordinary pass
            return None
        if written := leader_worker_set_of(metadata):
            held = await is_held_by_stateful_sets(cluster.client, written)
            return leaderworkerset.OPERATOR if held else None
        pods = (pod.metadata for pod in cluster.pods_of_set(metadata))
        if grove.has_finalizer(metadata) or not all(map(is_adopted, pods)):
            return grove.OPERATOR
        return None

    async def plan(self, owner: PodCliqueSet, spec: SetSpec) -> Adoption:
        name = owner.metadata.name
        pods = (x for x in self._cluster.pods_of_set(owner.metadata) if not is_adopted(x.metadata))
        owned = [*self._children(owner.metadata), *pods]
        if unseen := [x.metadata for x in owned if x.metadata.labels.get(labels.PART_OF) != name]:
            return Adoption([f"{x.name} lacks the label {labels.PART_OF}={name}" for x in unseen])
        scheduler, _ = gang_scheduler(self._cluster, owner)
        pod_groups = [scheduler.resource] if scheduler else []
        found = await read_found(self._cluster.client, owner.metadata, pod_groups)
        return plan_adoption(owner.metadata, spec, found)

    async def carry_out(self, owner: PodCliqueSet, plan: Adoption, writer: Writer) -> None:
        client = self._cluster.client
        if plan.owners:
            children = observe_children(self._cluster, owner)
            refused = RefusedWrites()
            applier = SetApplier(self._cluster, writer, owner.metadata, children, (), refused)
            await applier.apply(SetPlan(owner.status, ChildWrites(plan.owners)))
            plan.problems += [each.description for each in refused.as_errors((), 0)]
            return
        # No cache has these Services yet, so there is no write to wait for.
        for resource, obj, patch in plan.before_pods:
            guard = {"metadata": {"uid": obj.metadata.uid}}
            await client.patch(untyped(resource), obj.metadata.key, patch | guard)
        if plan.pods and plan.after_pods:
            await asyncio.sleep(_HEAD_START)
        await self._patch_all(writer, plan.pods)
        if plan.pod_count and plan.after_pods:
            await asyncio.sleep(_HEAD_START)
        await self._patch_all(writer, plan.after_pods)
        await self._patch_all(writer, plan.last)
        for resource, obj in plan.deletes:
            orphan = resource is leaderworkerset.STATEFUL_SET
            await client.delete(resource, obj.metadata.key, uid=obj.metadata.uid, orphan=orphan)
        await self._release(writer, POD_CLIQUE_SET, owner)
        if plan.is_final:
            message = f"took over {plan.pod_count} running pods"
            self._cluster.recorder.normal(*written_as(owner.metadata), "Adopted", message)

    async def let_go(self, owner: PodCliqueSet, writer: Writer) -> None:
        """For a set that is deleted before it is adopted, as nobody else would ever free it."""
        cluster = self._cluster
        for clique in cluster.cliques_of_set(owner.metadata):
            await self._release(writer, POD_CLIQUE, clique)
        for group in list(cluster.owned(SCALING_GROUP, owner.metadata)):
            await self._release(writer, SCALING_GROUP, group)
        await self._release(writer, POD_CLIQUE_SET, owner)

    def _children(self, owner: ObjectMeta) -> list[HasMetadata]:
        cluster = self._cluster
        groups, gangs = cluster.owned(SCALING_GROUP, owner), cluster.owned(POD_GANG, owner)
        return [*cluster.cliques_of_set(owner), *groups, *gangs]

    async def _release(self, writer: Writer, resource: Resource[Any], obj: HasMetadata) -> None:
        if metadata := grove.without_finalizer(obj.metadata):
            with suppress(NotFound):
                await writer.patch(self._cluster.informer(resource), obj, {"metadata": metadata})

    async def _patch_all(self, writer: Writer, changes: Sequence[Change]) -> None:
        async def patch(change: Change) -> None:
            with suppress(NotFound):
                informer = self._cluster.informer(change.resource)
                await writer.patch(informer, change.obj, change.patch)

        if changes:
            await run_all([partial(patch, each) for each in changes])
