"""To the commands, a LeaderWorkerSet is its set, with all that the controller will pass down."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from controller.api.conditions import STALLED, find
from controller.api.crds import how_to_enable
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.lws import identity
from controller.api.lws.leaderworkerset import (
    CRD,
    LEADER_WORKER_SET,
    LeaderWorkerSet,
    leader_worker_set_of,
)
from controller.cli.optional import is_enabled
from controller.failure import Failure
from controller.kube.client import Client
from controller.kube.errors import Forbidden, NotFound
from controller.kube.objects import Key
from controller.planning.kinds.leaderworkerset import set_for
from controller.planning.rollout.report import State


async def find_as_set(client: Client, key: Key) -> PodCliqueSet | None:
    try:
        written = await client.get(LEADER_WORKER_SET, key)
    except NotFound:
        return None
    sets = []
    with suppress(NotFound):
        name = identity.set_name(key.name)
        sets.append(await client.get(POD_CLIQUE_SET, Key(key.namespace, name)))
    if not written.status.state and not await is_enabled(client, CRD):
        raise Failure(how_to_enable(CRD))
    return as_set(written, sets)


async def with_their_specs(
    client: Client, namespace: str, sets: Sequence[PodCliqueSet]
) -> list[PodCliqueSet]:
    """The same sets, and one for each LeaderWorkerSet that was refused before it had one."""
    written: Sequence[LeaderWorkerSet] = ()
    with suppress(NotFound, Forbidden):
        written = [x for x in await client.list(LEADER_WORKER_SET, namespace) if x.status.state]
    seen = [as_set(each, sets) for each in written]
    replaced = {each.metadata.uid for each in seen}
    return [*(each for each in sets if each.metadata.uid not in replaced), *seen]


def as_set(written: LeaderWorkerSet, sets: Sequence[PodCliqueSet]) -> PodCliqueSet:
    """`sets` includes its own, if it has one."""
    wanted, status = set_for(written), written.status
    owned = next((each for each in sets if _runs(each, written)), wanted)
    stalled = find(status.conditions, STALLED)
    if status.state == State.REFUSED and stalled:  # its set may know nothing of that
        others = (each for each in owned.status.conditions if each.type != STALLED)
        refused = replace(owned.status, state=status.state, conditions=(stalled, *others))
        owned = replace(owned, status=refused)
    if status.ready_replicas and not owned.status.accepted:  # its pods are another operator's
        owned = replace(owned, status=replace(owned.status, available_replicas=1))
    seen = status.observed_generation == written.metadata.generation
    generation = owned.status.observed_generation + (not seen)
    metadata = replace(
        owned.metadata, annotations=wanted.metadata.annotations, generation=generation
    )
    return PodCliqueSet(metadata, wanted.spec, owned.status)


def _runs(owned: PodCliqueSet, written: LeaderWorkerSet) -> bool:
    owner = leader_worker_set_of(owned.metadata)
    return owner is not None and owner.uid == written.metadata.uid
