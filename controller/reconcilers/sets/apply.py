"""Carries out a set's plan: children, then removals, then new pods, then patches to pods."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from controller.api.core.pod import Pod
from controller.api.disruptions import OpenRequests
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.sharing import COMPUTE_DOMAIN, RESOURCE_CLAIM
from controller.kube.errors import NotFound
from controller.kube.objects import HasMetadata, Json, ObjectMeta, Resource
from controller.kube.writer import Writer, run_all
from controller.planning.workload import dns
from controller.planning.workload.observed import Children
from controller.planning.workload.plan import PodCreate, SetPlan
from controller.planning.workload.writes import ChildWrites, Create, Delete, Patch, Stage
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.refusals import RefusedWrites
from controller.reconcilers.sets.drain import RequestDrain

T = TypeVar("T")

_LARGEST_BATCH = 32


class SetApplier:
    def __init__(
        self,
        cluster: Cluster,
        writer: Writer,
        owner: ObjectMeta,
        children: Children,
        leaving: Collection[Pod],
        refused: RefusedWrites,
    ) -> None:
        """`leaving` has the set's terminating pods that are still in DNS."""
        self._cluster, self._writer, self._owner = cluster, writer, owner
        self._existing: dict[Resource[Any], Mapping[str, HasMetadata]] = {
            SCALING_GROUP: children.groups,
            POD_CLIQUE: children.cliques,
            POD_GANG: children.gangs,
        }
        self._made: dict[tuple[Resource[Any], str], ObjectMeta] = {}
        self._leaving = leaving
        self._drain = RequestDrain(cluster, writer, owner)
        self._refused, self._noting = refused, refused.noting

    @property
    def wake_at(self) -> list[float]:
        return self._drain.wake_at

    @property
    def open_requests(self) -> OpenRequests | None:
        return self._drain.open_requests

    async def apply(self, plan: SetPlan) -> None:
        self._drain.restarts = plan.status.restarts
        await self._withdraw(self._leaving)
        with self._noting("PodDeleteFailed"):
            delete = partial(self._writer.delete, self._cluster.pods, force=True)
            await _each(delete, plan.overstayers)
        await self._prepare(plan)
        await self._carry_out(plan)

    async def _prepare(self, plan: SetPlan) -> None:
        """The writes that pods can't do without, owners before the owned."""
        children = plan.children
        await _each(self._patch, children.patches_at(Stage.FIRST))
        for resource in _needed_by_pods(children):
            await _each(
                self._create, [each for each in children.creates if each.resource is resource]
            )

    async def _carry_out(self, plan: SetPlan) -> None:
        if self._refused.any_of("PodGroup"):
            # The scheduler would place new pods one by one, or evict a gang that is short.
            await self._create_pods([each for each in plan.pod_creates if each.repair])
            await _each(self._patch_pod, plan.repair_patches)
            return
        all_removed = await self._remove(plan.removals, has_successors=bool(plan.pod_creates))
        if all_removed:
            await _each(self._patch, plan.children.patches_at(Stage.BETWEEN))
        await self._create_pods(
            [each for each in plan.pod_creates if all_removed or not each.replaces]
        )
        await _each(self._patch_pod, plan.pod_patches)
        children, made = plan.children, _needed_by_pods(plan.children)
        # Deletes bring another pass. Until then the API server is left to other sets' deletes.
        if not (plan.removals and all_removed):
            await _each(self._patch, children.patches_at(Stage.LAST))
        await _each(self._create, [each for each in children.creates if each.resource not in made])
        await _each(self._delete, children.deletes)

    async def _delete(self, delete: Delete) -> None:
        with self._noting(f"{delete.resource.kind}DeleteFailed"):
            await self._writer.delete(self._cluster.informer(delete.resource), delete.live)

    async def _create(self, create: Create) -> None:
        resource, metadata = create.resource, create.body["metadata"]
        kind = POD_GANG if create.gang else SCALING_GROUP if create.group else POD_CLIQUE_SET
        owner = (
            self._owner
            if kind is POD_CLIQUE_SET
            else self._usable(kind, create.gang or create.group)
        )
        if owner is None:
            return
        metadata["ownerReferences"] = [kind.owner_reference(owner)]
        with self._noting(f"{resource.kind}CreateFailed", create.template):
            created = await self._writer.create(
                self._cluster.informer(resource), create.body, strict=True
            )
            self._made[resource, metadata["name"]] = created.metadata

    def _usable(self, kind: Resource[Any], name: str) -> ObjectMeta | None:
        """An owner to give a new object."""
        existing = self._existing[kind].get(name)
        found = existing.metadata if existing else self._made.get((kind, name))
        return None if found is None or found.terminating else found

    async def _patch(self, patch: Patch) -> None:
        informer = self._cluster.informer(patch.resource)
        with self._noting(f"{patch.resource.kind}UpdateFailed"), suppress(NotFound):
            await self._writer.patch(
                informer, patch.live, patch.operations, kind="json", strict=True
            )

    async def _remove(self, bundles: list[list[Pod]], *, has_successors: bool) -> bool:
        doomed = self._drain.ready_to_go(bundles)
        with self._noting("PodUpdateFailed"):
            await self._drain.begin(bundles)
        # A pod that goes because it is not ready must still be so: those go first, and guarded.
        with self._noting("PodDeleteFailed"):
            for ready in (False, True):
                delete = partial(self._writer.delete, self._cluster.pods, guarded=not ready)
                await _each(delete, [pod for pod in doomed if pod.ready == ready])
            if has_successors:  # or else the next pass does it, after other sets' deletes
                await self._withdraw(doomed)
            return len(doomed) == sum(map(len, bundles))
        return False

    async def _withdraw(self, deleted: Collection[Pod]) -> None:
        """Takes them out of DNS, before any new pod can have or look up their names."""
        published = filter(dns.may_be_published, deleted)
        await _each(self._patch_pod, [(pod, dns.WITHDRAWAL) for pod in published])

    async def _create_pods(self, pod_creates: list[PodCreate]) -> None:
        """In batches of 1, 2, 4 and so on, so that a quota's refusal costs few requests."""
        refused: set[tuple[str, str]] = set()

        async def create(creation: PodCreate) -> None:
            clique = self._usable(POD_CLIQUE, creation.clique)
            if clique is None or self._cluster.has_predecessors(clique):
                return
            creation.body["metadata"]["ownerReferences"] = [POD_CLIQUE.owner_reference(clique)]
            with self._noting("PodCreateFailed", creation.template):
                await self._writer.create(self._cluster.pods, creation.body, strict=True)
                return
            refused.add((creation.template, creation.revision))

        if self._refused.any_of("PodDeleteFailed"):  # more pods could pass the ceiling
            pod_creates = [each for each in pod_creates if each.repair]
        size = 1
        while pod_creates:
            await _each(create, pod_creates[:size])
            pod_creates = [
                each for each in pod_creates[size:] if (each.template, each.revision) not in refused
            ]
            size = 1 if refused else min(2 * size, _LARGEST_BATCH)

    async def _patch_pod(self, change: tuple[Pod, Json]) -> None:
        with self._noting("PodUpdateFailed"), suppress(NotFound):
            await self._writer.patch(self._cluster.pods, *change, kind="strategic")


def _needed_by_pods(children: ChildWrites) -> list[Resource[Any]]:
    pod_groups = [each.resource for each in children.creates if each.gang]
    return [
        RESOURCE_CLAIM,
        COMPUTE_DOMAIN,
        SCALING_GROUP,
        POD_CLIQUE,
        *([POD_GANG, pod_groups[0]] if pod_groups else []),
    ]


async def _each(act: Callable[[T], Awaitable[object]], items: Sequence[T]) -> None:
    if items:
        await run_all([partial(act, item) for item in items])
