"""One pass over a LeaderWorkerSet: keep its set and its claims as the spec asks, and report."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from controller.api.conditions import INVALID_SPEC, LastError
from controller.api.core.pod import POD, Pod
from controller.api.core.volume_claim import VOLUME_CLAIM, VolumeClaim
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, PodCliqueSet
from controller.api.lws import identity, leaderworkerset
from controller.api.lws.leaderworkerset import (
    LEADER_WORKER_SET,
    LeaderWorkerSet,
    LeaderWorkerSetStatus,
)
from controller.api.lws.validation import problems
from controller.kube.errors import Foreign, Invalid, NotFound
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Json, Key
from controller.kube.watch_events import WatchEvent
from controller.kube.writer import Writer
from controller.planning.adoption.found import is_adopted
from controller.planning.diagnosis import Cause
from controller.planning.kinds.leaderworkerset import in_own_terms, metadata_for, set_for
from controller.planning.leaderworkerset.claims import plan_claims
from controller.planning.leaderworkerset.status import build_status
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.pacing import Pacer
from controller.reconcilers.refusals import RefusedWrites, announcing_refusal, retry_delays

NAME_TAKEN = "NameTaken"
_OWN_ERRORS = (POD_CLIQUE_SET.kind, VOLUME_CLAIM.kind)  # how their codes begin
_DEBOUNCE = 0.02  # a burst of pod events makes one pass


class LeaderWorkerSetReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._pacer = cluster, Pacer()
        self._written = Informer(cluster.client, LEADER_WORKER_SET, optional=True)
        self._by_set = self._written.add_index(_set_key)
        self._claims = cluster.volume_claims
        self._claims_by_name = self._claims.add_index(_named_in)
        self._pods_by_name = cluster.pods.add_index(_unadopted_in)
        self._controller = cluster.controller("leaderworkerset", self._reconcile, workers=8)

    @property
    def informers(self) -> list[Informer[Any]]:
        return [self._written]

    async def run(self) -> None:
        cluster = self._cluster
        self._written.subscribe(lambda event: self._controller.enqueue(event.obj.metadata.key))
        self._claims.subscribe(self._on_labelled)
        cluster.pods.subscribe(self._on_labelled)
        cluster.sets.subscribe(self._on_set)
        cluster.on_definition(leaderworkerset.CRD, self._enqueue_all)
        await self._controller.run()

    def _enqueue_all(self) -> None:
        for each in self._written.all():
            self._controller.enqueue(each.metadata.key)

    def _on_labelled(self, event: WatchEvent[Pod] | WatchEvent[VolumeClaim]) -> None:
        for key in _named_in(event.obj):
            self._controller.enqueue_after(key, _DEBOUNCE)

    def _on_set(self, event: WatchEvent[PodCliqueSet]) -> None:
        """By name, so that one whose name was taken hears when it is free."""
        for each in self._by_set.get(event.obj.metadata.key):
            self._controller.enqueue(each.metadata.key)

    async def _reconcile(self, key: Key) -> float | None:
        written = self._written.get(key)
        if written is None or written.metadata.terminating:
            self._pacer.forget(key)
            self._cluster.recorder.forget(LEADER_WORKER_SET, key)
        elif self._cluster.serves(leaderworkerset.CRD):
            with suppress(NotFound):  # it was deleted under us, and that event is on its way
                return await self._pass(written, self._controller.writer(key))
        return None

    async def _pass(self, written: LeaderWorkerSet, writer: Writer) -> float | None:
        cluster, refused, before = self._cluster, RefusedWrites(), written.status
        owned = next(iter(cluster.owned(POD_CLIQUE_SET, written.metadata)), None)
        refusal = next((Cause(INVALID_SPEC, each) for each in problems(written)), None)
        with refused.noting(f"PodCliqueSet{'Update' if owned else 'Create'}Failed"):
            try:
                owned = await self._keep_set(written, owned, writer, valid=refusal is None)
            except Invalid as error:
                refusal = Cause(INVALID_SPEC, in_own_terms(str(error), written))
            except Foreign:
                name = identity.set_name(written.metadata.name)
                refusal = Cause(NAME_TAKEN, f"it needs the name of the PodCliqueSet {name}")
        cliques = cluster.cliques_of_set(owned.metadata) if owned else ()
        pods = [pod for each in cliques for pod in cluster.owned(POD, each.metadata)]
        # Until its set has run, the pods and their claims may be another operator's.
        if not (owned and owned.status.accepted):
            theirs = self._pods_by_name.get(written.metadata.key)
            pods = list({pod.metadata.uid: pod for pod in (*pods, *theirs)}.values())
        elif refusal is None:
            await self._keep_claims(written, pods, writer, refused)

        now = cluster.clock()
        earlier = [each for each in before.last_errors if each.code.startswith(_OWN_ERRORS)]
        errors = refused.as_errors(earlier, now)
        live = (pod for pod in pods if not pod.metadata.terminating)
        status = build_status(written, owned, live, refusal, errors, now)
        waits = retry_delays(earlier, errors, now)
        if status != before:
            if _headline(status) == _headline(before) and (
                wait := self._pacer.wait(written.metadata.key, now)
            ):
                return min([wait, *waits])
            with announcing_refusal(cluster.recorder, LEADER_WORKER_SET, written.metadata):
                await writer.update_status(self._written, written, status)
            self._announce(written, refusal, errors)
        self._pacer.forget(written.metadata.key)
        return min(waits, default=None)

    async def _keep_set(
        self, written: LeaderWorkerSet, owned: PodCliqueSet | None, writer: Writer, *, valid: bool
    ) -> PodCliqueSet | None:
        """While the spec is invalid the last one runs on, and can still be steered."""
        sets, metadata = self._cluster.sets, metadata_for(written)
        if owned is None:
            if not valid:
                return None
            if taken := sets.get(metadata.key):
                raise Foreign(taken.metadata)
            owners = [LEADER_WORKER_SET.owner_reference(written.metadata)]
            body = msgspec.to_builtins(set_for(written))
            body["metadata"]["ownerReferences"] = owners
            return await writer.create(sets, body, strict=True)
        wanted = {
            "/spec": (owned.spec, set_for(written).spec if valid else owned.spec),
            "/metadata/labels": (owned.metadata.labels, metadata.labels),
            "/metadata/annotations": (owned.metadata.annotations, metadata.annotations),
        }
        operations = [
            {"op": "add", "path": path, "value": value}
            for path, (live, value) in wanted.items()
            if live != value
        ]
        if not operations:
            return owned
        return await writer.patch(sets, owned, operations, kind="json", strict=True)

    async def _keep_claims(
        self, written: LeaderWorkerSet, pods: list[Pod], writer: Writer, refused: RefusedWrites
    ) -> None:
        writes = plan_claims(written, pods, self._claims_by_name.get(written.metadata.key))
        with refused.noting("PersistentVolumeClaimCreateFailed"):
            for body in writes.creates:
                await self._create_claim(body, writer)
        with refused.noting("PersistentVolumeClaimUpdateFailed"):
            for claim, owners in writes.owners:
                change = {"metadata": {"ownerReferences": owners}}
                await writer.patch(self._claims, claim, change, guarded=True)
        with refused.noting("PersistentVolumeClaimDeleteFailed"):
            for claim in writes.deletes:
                await writer.delete(self._claims, claim)

    async def _create_claim(self, body: Json, writer: Writer) -> None:
        """A claim that was made beforehand is used as it is, and gets our label."""
        metadata = body["metadata"]
        if (claim := self._claims.get(Key(metadata["namespace"], metadata["name"]))) is None:
            await writer.create(self._claims, body, strict=True)
        else:
            label = {identity.NAME: metadata["labels"][identity.NAME]}
            await writer.patch(self._claims, claim, {"metadata": {"labels": label}})

    def _announce(
        self, written: LeaderWorkerSet, refusal: Cause | None, errors: Iterable[LastError]
    ) -> None:
        """All other Events come from its set's passes."""
        said = {(each.reason, each.message) for each in written.status.conditions}
        said |= {(each.code, each.description) for each in written.status.last_errors}
        news = {(each.code, each.description) for each in errors}
        for reason, message in (news | ({refusal[:2]} if refusal else set())) - said:
            self._cluster.recorder.warning(LEADER_WORKER_SET, written.metadata, reason, message)


def _headline(status: LeaderWorkerSetStatus) -> tuple[object, ...]:
    """What people and tools wait on, and so is written without delay."""
    states = [(each.type, each.status, each.reason) for each in status.conditions]
    return status.observed_generation, status.state, len(status.last_errors), states


def _set_key(written: LeaderWorkerSet) -> Iterable[Key]:
    return (Key(written.metadata.namespace, identity.set_name(written.metadata.name)),)


def _named_in(child: HasMetadata) -> Iterable[Key]:
    name = child.metadata.labels.get(identity.NAME)
    return (Key(child.metadata.namespace, name),) if name else ()


def _unadopted_in(pod: Pod) -> Iterable[Key]:
    return () if is_adopted(pod.metadata) else _named_in(pod)
