"""Takes each object of a manifest from its schema check to its plan."""

import dataclasses
import time
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import msgspec
import yaml

from controller.api.crds import COMPANION_CRDS, OPTIONAL_CRDS, how_to_enable
from controller.api.grove import podcliqueset, topology
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.grove.topology import TopologyBinding
from controller.api.kfservice import service as kfservice
from controller.api.kfservice.catalog import CATALOG, CATALOG_NAME, Catalog
from controller.api.kfservice.service import KFService
from controller.api.kserve.runtime import ServingRuntime
from controller.api.kserve.service import InferenceService
from controller.api.lws.leaderworkerset import LeaderWorkerSet
from controller.api.lws.validation import problems as lws_problems
from controller.api.schema import Crd
from controller.cli.installation import system_namespace
from controller.cli.leaderworkersets import find_as_set
from controller.cli.manifest import schema
from controller.cli.manifest.documents import ManifestObject
from controller.cli.optional import is_enabled
from controller.cli.plan.inferenceservices import plan_components
from controller.cli.plan.outcome import ObjectPlan
from controller.cli.plan.services import check_service, plan_service_change
from controller.cli.plan.sets import as_leader_worker_set, check_set, plan_set_change
from controller.cli.snapshot import ROOM_NEEDS, Snapshot, Workload, get_or_none, read_one, read_room
from controller.kube.client import Client, untyped
from controller.kube.errors import Forbidden
from controller.kube.objects import Json, Key
from controller.local.control_plane import manifests_folder
from controller.planning.kinds.leaderworkerset import set_for
from controller.planning.simulation.ledger import ClusterState

_REFERRED_TO = (*COMPANION_CRDS, topology.CRD)  # by workloads, and so planned before those
_CRDS = {
    crd.resource.kind: crd
    for crd in (podcliqueset.CRD, kfservice.CRD, *OPTIONAL_CRDS, *_REFERRED_TO)
}
_CHILD_KINDS = ("PodClique", "PodCliqueScalingGroup")


class Planner:
    """With no client it only validates. It sends nothing but get, list and dry runs."""

    def __init__(self, client: Client | None, namespace: str | None) -> None:
        self._client, self._namespace = client, namespace
        self._capacity: ClusterState | None = None
        self._capacity_note = ""
        self._runtimes: list[ServingRuntime] = []  # those that it has planned
        self._bindings: dict[str, TopologyBinding] = {}  # likewise

    async def plan(self, document: ManifestObject) -> list[ObjectPlan]:
        """Empty for another kind of object, and two for an InferenceService with a transformer."""
        body = document.body
        metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
        default = self._client.namespace if self._client else self._namespace or ""
        key = Key(str(metadata.get("namespace") or default), str(metadata.get("name", "")))
        crd = _CRDS.get(str(body.get("kind")))
        if crd and not crd.resource.namespaced:
            key = Key("", key.name)
        plan = ObjectPlan(document.source, str(body.get("kind", "Object")), *key)
        if problem := _identity_problem(body):
            plan.refuse(problem)
        elif crd is None:
            return []
        elif self._namespace and key.namespace not in ("", self._namespace):
            plan.refuse(f"metadata.namespace: it is not {self._namespace}, which -n asks for")
        elif (read := await self._read(plan, crd, body, key)) is not None:
            return await self._judge(plan, *read)
        return [plan]

    async def _read(
        self, plan: ObjectPlan, crd: Crd, body: Json, key: Key
    ) -> tuple[Any, Any] | None:
        """The object as written and as it is in the cluster, unless its schema refuses it."""
        filled, faults = schema.check(crd, body, None)
        live = None
        if self._client and crd.optional_in and not await is_enabled(self._client, crd):
            faults.insert(0, f"kind: {how_to_enable(crd)}")
        if self._client and not faults and crd not in COMPANION_CRDS:
            await self._client.require(crd.resource)
            if stored := await get_or_none(self._client, untyped(crd.resource), key):
                filled, faults = schema.check(crd, _keeping_scale(body, stored.body), stored.body)
                live = crd.resource.decode(msgspec.json.encode(stored.body))
        if faults:
            plan.refuse(*faults)
            return None
        keys = {part: filled["metadata"].get(part, {}) for part in ("labels", "annotations")}
        namespace = key.namespace or ("default" if crd.resource.namespaced else "")
        filled["metadata"] = {"namespace": namespace, "name": key.name} | keys
        return crd.resource.decode(msgspec.json.encode(filled)), live

    async def _judge(self, plan: ObjectPlan, written: Any, live: Any) -> list[ObjectPlan]:
        if isinstance(written, InferenceService):
            known = self._runtimes
            return await plan_components(
                self._client, plan, written, live, known, self._judge_workload
            )
        if isinstance(written, ServingRuntime):
            self._runtimes.append(written)
            plan.notes.append("A change rolls out to every InferenceService that uses it.")
        elif isinstance(written, TopologyBinding):
            self._bindings[written.metadata.name] = written
        elif isinstance(written, LeaderWorkerSet):
            await self._judge_as_set(plan, written, live)
        else:
            await self._judge_workload(plan, written, live)
        return [plan]

    async def _judge_as_set(
        self, plan: ObjectPlan, written: LeaderWorkerSet, live: LeaderWorkerSet | None
    ) -> None:
        if found := list(lws_problems(written)):
            return plan.refuse(*found)
        owned = (
            await find_as_set(self._client, live.metadata.key) if self._client and live else None
        )
        await self._judge_workload(plan, set_for(written), owned)
        as_leader_worker_set(plan, written, live)
        return None

    async def _judge_workload(
        self, plan: ObjectPlan, written: Workload, live: Workload | None
    ) -> None:
        if self._client:
            await self._against_cluster(self._client, plan, written, live)
        elif isinstance(written, PodCliqueSet):
            check_set(plan, written, None)
        else:
            check_service(plan, written, self._shipped_catalog, {})

    async def _against_cluster(
        self, client: Client, plan: ObjectPlan, written: Workload, live: Workload | None
    ) -> None:
        snapshot = await read_one(client, live) if live else Snapshot({})
        await self._read_capacity(client)
        if isinstance(written, PodCliqueSet):
            assert not isinstance(live, KFService)
            await plan_set_change(
                client, plan, written, live, snapshot, self._capacity, time.time()
            )
        else:
            assert not isinstance(live, PodCliqueSet)
            catalog = await self._catalog(client, plan)
            await plan_service_change(
                client, plan, written, live, snapshot, catalog, self._capacity, time.time()
            )
        if self._capacity_note and plan.steps:
            plan.notes.append(self._capacity_note)

    async def _read_capacity(self, client: Client) -> None:
        if self._capacity or self._capacity_note:
            return
        try:
            room = await read_room(client)
        except Forbidden:
            self._capacity_note = f"Room was not checked: {ROOM_NEEDS}"
            return
        bindings = None if room.bindings is None else {**room.bindings, **self._bindings}
        self._capacity = dataclasses.replace(room, bindings=bindings)

    async def _catalog(self, client: Client, plan: ObjectPlan) -> Catalog:
        try:
            catalog = await get_or_none(client, CATALOG, Key(system_namespace(), CATALOG_NAME))
        except Forbidden:
            catalog = None
        if catalog is None:
            plan.notes.append("The runtime catalog can't be read, so the shipped one is used.")
        return catalog or self._shipped_catalog

    @cached_property
    def _shipped_catalog(self) -> Catalog:
        text = (manifests_folder() / "base" / "runtimes.yaml").read_text()
        return msgspec.convert(yaml.safe_load(text), Catalog)


def workloads_last(documents: Sequence[ManifestObject]) -> list[ManifestObject]:
    """One may use a runtime or a topology binding that comes later in the files."""
    kinds = [crd.resource.kind for crd in _REFERRED_TO]
    return sorted(documents, key=lambda each: each.body.get("kind") not in kinds)


def _identity_problem(body: Json) -> str:
    """A misspelt kind or version must not pass for somebody else's object."""
    for field in ("kind", "apiVersion"):
        if not isinstance(body.get(field), str):
            return f"{field}: is required"
    kind, version = body["kind"], body["apiVersion"]
    if not (kind.isascii() and kind.isalnum()):
        return f"kind: must be ASCII letters and digits, not {kind!a}"
    if kind in _CRDS:
        expected = _CRDS[kind].resource.api_version
        return "" if version == expected else f"apiVersion: must be {expected}, not {version}"
    ours = {
        name.lower(): name for name, crd in _CRDS.items() if crd.resource.api_version == version
    }
    close = get_close_matches(kind.lower(), ours, 1) if kind not in _CHILD_KINDS else []
    return f"kind: {version} has no {kind}; did you mean {ours[close[0]]}?" if close else ""


def _keeping_scale(body: Json, live: Json) -> Json:
    """A manifest that leaves `replicas` out leaves it to whoever scales the set."""
    scale = {"replicas": live["spec"]["replicas"]} if "replicas" in live["spec"] else {}
    return body | {"spec": scale | body["spec"]}
