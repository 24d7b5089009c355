"""Reads workloads and their children with get and list alone, not through the controller."""

import asyncio
import dataclasses
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from controller.api import labels
from controller.api.core.builtin import (
    CONTROLLER_REVISION,
    NODE,
    PRIORITY_CLASS,
    ControllerRevision,
    Node,
)
from controller.api.core.pod import POD, Pod, Trouble
from controller.api.core.volume_claim import PERSISTENT_VOLUME, VOLUME_CLAIM
from controller.api.crds import OPTIONAL_CRDS, how_to_enable
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.grove.revision import Revision, restore
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.topology import TOPOLOGY_BINDING
from controller.api.kfservice.service import KFSERVICE, KFService
from controller.api.kfservice.status import Slot
from controller.api.kserve.hosts import inference_service_of
from controller.api.kserve.service import INFERENCE_SERVICE
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import LEADER_WORKER_SET, leader_worker_set_of, written_as
from controller.api.rollout import Rollout
from controller.cli.inferenceservices import (
    ComponentService,
    find_components,
    latest_changed,
    with_their_owners,
)
from controller.cli.leaderworkersets import find_as_set, with_their_specs
from controller.cli.optional import is_enabled
from controller.failure import Failure
from controller.kube.client import Client
from controller.kube.errors import Forbidden, NotFound
from controller.kube.objects import HasMetadata, Key, ObjectMeta, Resource
from controller.planning.kinds.kfservice import stored_rollouts
from controller.planning.kinds.podcliqueset import stored_rollout
from controller.planning.placement.volumes import BoundVolumes
from controller.planning.pod_events import needs_events, with_trouble
from controller.planning.serving.autoscaling import Load
from controller.planning.serving.observed import ObservedRevision, observe_revision
from controller.planning.simulation.ledger import ClusterState
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.observed import Children
from controller.reconcilers.pod_events import read_troubles

T = TypeVar("T", bound=HasMetadata)
Workload = PodCliqueSet | KFService

ROOM_NEEDS = "that takes the right to list nodes, priorityclasses and the pods of all namespaces."
_HOLDING_ROOM = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
_KINDS: dict[str, Resource[Any]] = {
    **dict.fromkeys(("pcs", "podcliqueset", "podcliquesets"), POD_CLIQUE_SET),
    **dict.fromkeys(("kfservice", "kfservices"), KFSERVICE),
    **dict.fromkeys(("lws", "leaderworkerset", "leaderworkersets"), LEADER_WORKER_SET),
    **dict.fromkeys(("isvc", "inferenceservice", "inferenceservices"), INFERENCE_SERVICE),
}
_OPTIONAL = {crd.resource: crd for crd in OPTIONAL_CRDS}


def written_object(workload: Workload) -> tuple[Resource[Any], ObjectMeta]:
    """What its user wrote, and so what a command names and annotates."""
    if isinstance(workload, ComponentService):
        return INFERENCE_SERVICE, workload.written.metadata
    if isinstance(workload, KFService):
        return KFSERVICE, workload.metadata
    return written_as(workload.metadata)


def reference(kind: str, name: str) -> str:
    """As both kubectl and our commands take it."""
    return f"{next(short for short, each in _KINDS.items() if each.kind == kind)}/{name}"


def part_of(workload: Workload) -> str:
    return workload.part if isinstance(workload, ComponentService) else ""


def with_part(name: str, part: str) -> str:
    """With a part, only our commands take it."""
    return f"{name}/{part}" if part else name


def reference_to(workload: Workload) -> str:
    resource, metadata = written_object(workload)
    return with_part(reference(resource.kind, metadata.name), part_of(workload))


def serving_owner(workload: Workload) -> str:
    """The KFService of which this set is a revision, if any."""
    owner = workload.metadata.controller
    return owner.name if owner and owner.kind == KFSERVICE.kind else ""


def rollouts_of(workload: Workload) -> dict[Slot, Rollout]:
    """As the controller last stored them. A set's one rollout stands under `default`."""
    if isinstance(workload, KFService):
        return stored_rollouts(workload.status)
    return {"default": stored_rollout(workload.status)}


def is_paused(workload: Workload) -> bool:
    return workload.metadata.annotations.get(labels.PAUSED) == "true"


def nodes_being_left(workload: Workload) -> dict[str, Node]:
    """The draining nodes that its status names, so that no right to read nodes is needed."""
    names = (name for each in workload.status.drains for name in each.nodes)
    return {name: Node(ObjectMeta(name)) for name in names}


async def read_room(client: Client) -> ClusterState:
    nodes = await client.list(NODE)
    priorities = {each.metadata.name: each for each in await client.list(PRIORITY_CLASS)}
    pods, bindings, volumes = await client.list(POD, fields=_HOLDING_ROOM), None, None
    with suppress(Forbidden, NotFound):
        bindings = {each.metadata.name: each for each in await client.list(TOPOLOGY_BINDING)}
    with suppress(Forbidden):
        claims = await client.list(VOLUME_CLAIM)
        volumes = BoundVolumes.of(claims, await client.list(PERSISTENT_VOLUME))
    return ClusterState(nodes, pods, priorities, bindings, volumes)


async def get_or_none(client: Client, resource: Resource[T], key: Key) -> T | None:
    try:
        return await client.get(resource, key)
    except NotFound:
        return None


async def find(client: Client, given: str) -> Workload:
    """Of an InferenceService's components, the one that changed last."""
    found = await find_all(client, given)
    components = [each for each in found if isinstance(each, ComponentService)]
    return latest_changed(components) if components else found[0]


async def find_all(client: Client, given: str) -> Sequence[Workload]:
    """One workload, unless it is an InferenceService and `given` names none of its components."""
    kind, name, part = [*given.split("/", 2), ""][:3] if "/" in given else ("", given, "")
    resource = _KINDS.get(kind.lower().partition(".")[0])
    if "/" in given and (resource is None or (part and resource is not INFERENCE_SERVICE)):
        raise Failure(f"{given}: the kind must be pcs, lws, kfservice or isvc")
    resources: list[Resource[Any]] = [resource] if resource else [POD_CLIQUE_SET, KFSERVICE]
    key = Key(client.namespace, name)
    found = [x for each in resources if (x := await _get(client, each, key))]
    for optional in () if found or resource else _OPTIONAL:
        with suppress(Forbidden):
            found += filter(None, [await _get(client, optional, key)])
    if len(found) > 1:
        choices = " or ".join(reference(written_object(x[0])[0].kind, name) for x in found)
        raise Failure(f"two kinds have the name {name}: say {choices}")
    if not found:
        if resource in _OPTIONAL and not await is_enabled(client, _OPTIONAL[resource]):
            raise Failure(how_to_enable(_OPTIONAL[resource]))
        await client.require(*resources)
        kinds = " or ".join(each.kind for each in resources)
        raise Failure(f"namespace {key.namespace} has no {kinds} named {name}")
    named = [x for x in found[0] if not part or x.metadata.name == f"{name}-{part}"]
    if not named:
        raise Failure(f"isvc/{name} has no {part}")
    return named


async def _get(client: Client, resource: Resource[Any], key: Key) -> Sequence[Workload]:
    if resource is INFERENCE_SERVICE:
        return await find_components(client, key)
    if resource is LEADER_WORKER_SET:
        return list(filter(None, [await find_as_set(client, key)]))
    found: Workload | None = await get_or_none(client, resource, key)
    if found is None:
        return []
    if owner := leader_worker_set_of(found.metadata):
        return [await find_as_set(client, owner.key) or found]
    components: Sequence[Workload] = []
    if name := inference_service_of(found.metadata):
        with suppress(Forbidden):
            components = await find_components(client, Key(key.namespace, name))
    return [each for each in components if each.metadata.uid == found.metadata.uid] or [found]


async def find_own(client: Client, given: str) -> Workload:
    """For a change. An owner would undo one made to its child."""
    workload = await find(client, given)
    if owner := serving_owner(workload):
        raise Failure(f"{given} is a revision of a KFService: use kfservice/{owner}")
    if owner := inference_service_of(written_object(workload)[1]):
        raise Failure(f"{given} is a component of an InferenceService: use isvc/{owner}")
    return workload


@dataclass(frozen=True)
class Snapshot:
    _owned: dict[tuple[str, str], list[Any]]  # by kind and owner's UID

    def owned(self, resource: Resource[T], owner: ObjectMeta) -> list[T]:
        return self._owned.get((resource.kind, owner.uid), [])

    def children(self, owner: ObjectMeta) -> Children:
        groups = self.owned(SCALING_GROUP, owner)
        parents = (owner, *(group.metadata for group in groups))
        cliques = [clique for parent in parents for clique in self.owned(POD_CLIQUE, parent)]
        return Children(
            cliques={each.metadata.name: each for each in cliques},
            groups={each.metadata.name: each for each in groups},
            gangs={},
            pods={each.metadata.name: self._live_pods(each.metadata) for each in cliques},
        )

    def pods(self, owner: ObjectMeta) -> list[Pod]:
        return [pod for pods in self.children(owner).pods.values() for pod in pods]

    def stored_revisions(self, owner: ObjectMeta) -> list[ControllerRevision]:
        """Oldest first."""
        return sorted(self.owned(CONTROLLER_REVISION, owner), key=lambda each: each.revision)

    def history(self, owner: ObjectMeta) -> dict[str, Revision]:
        revisions = []
        for stored in self.stored_revisions(owner):
            with suppress(msgspec.DecodeError):
                revisions.append(Revision.decode(stored.encoded))
        return {each.hash: each for each in revisions}

    def plan_input(self, owner: PodCliqueSet, now: float) -> SetPlanInput | None:
        """On the last spec that the controller accepted. None if there is none."""
        history, accepted = self.history(owner.metadata), owner.status.accepted
        revision = history.get(accepted.revision) if accepted else None
        if accepted is None or revision is None:
            return None
        spec, children = restore(accepted, revision), self.children(owner.metadata)
        inputs = SetPlanInput(owner.metadata, spec, revision, owner.status, history, children, now)
        return dataclasses.replace(inputs, draining_nodes=nodes_being_left(owner))

    def sets_of(self, service: KFService) -> dict[str, PodCliqueSet]:
        owned = self.owned(POD_CLIQUE_SET, service.metadata)
        return {each.metadata.name: each for each in owned if not each.metadata.terminating}

    def served_revisions(
        self, service: KFService, draining: Container[str] = ()
    ) -> dict[str, ObservedRevision]:
        nodes = draining or nodes_being_left(service)
        return {
            name: observe_revision(owner, self.pods(owner.metadata), {}, Load(), nodes)
            for name, owner in self.sets_of(service).items()
        }

    def sets_behind(self, workload: Workload) -> list[PodCliqueSet]:
        if isinstance(workload, KFService):
            return list(self.sets_of(workload).values())
        return [workload]

    def all_pods(self, workload: Workload) -> list[Pod]:
        """Terminating ones too."""
        sets = self.sets_behind(workload)
        cliques = (x for each in sets for x in self.children(each.metadata).cliques.values())
        return [pod for clique in cliques for pod in self.owned(POD, clique.metadata)]

    def _live_pods(self, clique: ObjectMeta) -> list[Pod]:
        return [pod for pod in self.owned(POD, clique) if not pod.metadata.terminating]


async def read_one(client: Client, workload: Workload) -> Snapshot:
    namespace, name = workload.metadata.key
    if owner := leader_worker_set_of(workload.metadata):
        own = f"{identity.NAME}={owner.name}"
        return await _read(client, namespace, f"{labels.PART_OF}={name}", [], pods=own)
    if isinstance(workload, PodCliqueSet):
        return await _read(client, namespace, f"{labels.PART_OF}={name}", [])
    selector = f"{labels.KFSERVICE}={name}"
    sets = await client.list(POD_CLIQUE_SET, namespace, labels=selector)
    return await _read(client, namespace, selector, sets)


async def read_all(client: Client, namespace: str) -> tuple[list[Workload], Snapshot]:
    """What people wrote, so not the sets of KFServices. An empty namespace is all of them."""
    try:
        sets = await client.list(POD_CLIQUE_SET, namespace)
        services = await client.list(KFSERVICE, namespace)
    except NotFound:
        await client.require(POD_CLIQUE_SET, KFSERVICE)
        raise
    own = [each for each in sets if not serving_owner(each)]
    workloads: list[Workload] = [
        *await with_their_owners(client, namespace, services),
        *await with_their_specs(client, namespace, own),
    ]
    snapshot = await _read(client, namespace, labels.MANAGED_SELECTOR, sets, pods=labels.CLIQUE)
    return workloads, snapshot


async def _read(
    client: Client, namespace: str, selector: str, sets: Sequence[PodCliqueSet], *, pods: str = ""
) -> Snapshot:
    """`pods` is a selector for those alone, as a LeaderWorkerSet's keep their user's labels."""
    resources: list[Resource[Any]] = [SCALING_GROUP, POD_CLIQUE, POD, CONTROLLER_REVISION]
    lists: Iterable[Sequence[HasMetadata]] = await asyncio.gather(
        *(
            client.list(each, namespace, labels=(each is POD and pods) or selector)
            for each in resources
        )
    )
    owned: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for resource, objects in zip([POD_CLIQUE_SET, *resources], [sets, *lists], strict=True):
        for each in objects:
            if owner := each.metadata.controller:
                owned[resource.kind, owner.uid].append(each)
    await _explain_pods(client, [own for (kind, _), own in owned.items() if kind == POD.kind])
    return Snapshot(dict(owned))


async def _explain_pods(client: Client, by_owner: Sequence[list[Pod]]) -> None:
    """Adds what their Events say to the pods that wait on a node, if the user may read those."""
    troubles: dict[str, Trouble | None] = {}
    waiting = (pod for pods in by_owner for pod in pods if needs_events(pod))
    for namespace in {pod.metadata.namespace for pod in waiting}:
        with suppress(Forbidden):
            troubles |= await read_troubles(client, namespace)
    for pods in by_owner:
        pods[:] = [with_trouble(pod, troubles.get(pod.metadata.uid)) for pod in pods]
