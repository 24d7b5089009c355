"""Writes made for a reconciled key, each recorded so that the key's next pass will see it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import msgspec

from controller.kube.client import Client, PatchKind, metadata_of
from controller.kube.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Foreign,
    Invalid,
    NotFound,
    NotLeader,
)
from controller.kube.expectations import Expectations
from controller.kube.informer import Informer
from controller.kube.objects import HasMetadata, Json, Key, ObjectMeta

__all__ = ["Foreign", "Writer", "run_all"]

T = TypeVar("T", bound=HasMetadata)
R = TypeVar("R")


class Writer:
    def __init__(self, client: Client, expectations: Expectations, key: Key) -> None:
        self._client = client
        self._expectations = expectations
        self._key = key

    async def create(self, informer: Informer[T], body: Json, *, strict: bool = False) -> T:
        """Create it, or return the one that its owner already has. Raises Foreign for another's."""
        target = self._client.key_of(informer.resource, body)
        if not target.name:  # with a generated name, a lost reply would lead to a duplicate
            raise ValueError(f"a {informer.resource.kind} to create needs metadata.name")
        with self._doubting(informer, target):
            try:
                created = await self._client.create(informer.resource, body, strict=strict)
            except AlreadyExists:
                created = await self._existing(informer, target, _controller_uid(body))
        return self._expect(informer, created)

    async def patch(
        self,
        informer: Informer[T],
        obj: T,
        body: Any,
        *,
        kind: PatchKind = "merge",
        guarded: bool = False,
        strict: bool = False,
    ) -> T:
        """Conflict if the name is now another object's or, when `guarded`, if it has changed."""
        body = _with_preconditions(body, obj.metadata, kind, guarded=guarded)
        with self._doubting(informer, obj.metadata.key):
            patched = await self._client.patch(
                informer.resource, obj.metadata.key, body, kind=kind, strict=strict
            )
        return self._expect(informer, patched)

    async def update_status(self, informer: Informer[T], obj: T, status: Any) -> T:
        """Replace the whole status. Conflict if the object has changed in any way."""
        resource, metadata = informer.resource, obj.metadata
        with self._doubting(informer, metadata.key):
            if "." in resource.group and not resource.group.endswith(".k8s.io"):
                # The server keeps metadata that we leave out, but strikes it from the managedFields
                # of whoever applied it, who then can't remove it.
                body: Any = {"metadata": metadata, "status": status}
                updated = await self._client.replace(resource, body, subresource="status")
            else:  # a built-in kind takes its metadata from a PUT, and we keep only part of it
                operation = {"op": "add", "path": "/status", "value": status}
                body = _with_preconditions([operation], metadata, "json", guarded=True)
                updated = await self._client.patch(
                    resource, metadata.key, body, kind="json", subresource="status"
                )
        return self._expect(informer, updated)

    async def delete(
        self, informer: Informer[T], obj: T, *, guarded: bool = False, force: bool = False
    ) -> None:
        metadata = obj.metadata
        with self._doubting(informer, metadata.key):
            await self._client.delete(
                informer.resource,
                metadata.key,
                uid=metadata.uid,
                resource_version=metadata.resource_version if guarded else "",
                grace_period=0 if force else None,
            )
        self._expectations.expect_deletion(self._key, informer, metadata)

    async def _existing(self, informer: Informer[T], target: Key, owner_uid: str) -> T:
        try:
            live = await self._client.get(informer.resource, target)
        except NotFound as error:
            raise Conflict(409, "Conflict", f"{target} went away while being created") from error
        owner = live.metadata.controller
        if (owner.uid if owner else "") != owner_uid:
            raise Foreign(live.metadata)
        return live

    def _expect(self, informer: Informer[T], obj: T) -> T:
        self._expectations.expect_version(self._key, informer, obj.metadata)
        return obj

    @contextmanager
    def _doubting(self, informer: Informer[T], target: Key) -> Iterator[None]:
        """Distrust the cached target after any error but a plain refusal, cancellation included."""
        try:
            yield
        except BaseException as error:
            # This is how the server words a patch whose UID precondition failed.
            replaced = isinstance(error, Invalid) and any(
                cause.field == "metadata.uid" for cause in error.causes
            )
            stale = replaced or isinstance(error, Conflict | NotFound)
            if stale or not isinstance(error, ApiError | Foreign | NotLeader):
                self._expectations.doubt(self._key, informer, target)
            if replaced:
                raise Conflict(409, "Conflict", f"{target} is now another object") from error
            raise


def _with_preconditions(body: Any, metadata: ObjectMeta, kind: PatchKind, *, guarded: bool) -> Any:
    required = {"uid": metadata.uid}
    if guarded:
        required["resourceVersion"] = metadata.resource_version
    if kind == "json":
        # Not `test`, whose failure can't be told from that of a malformed patch.
        checks = [
            {"op": "replace", "path": f"/metadata/{name}", "value": value}
            for name, value in required.items()
        ]
        return [*body, *checks]
    if kind == "apply":
        required |= {"name": metadata.name, "namespace": metadata.namespace}
    fields = body if isinstance(body, dict) else msgspec.to_builtins(body)
    return {**fields, "metadata": metadata_of(fields) | required}


def _controller_uid(body: Json) -> str:
    references = msgspec.to_builtins(metadata_of(body).get("ownerReferences") or ())
    return next((str(each["uid"]) for each in references if each.get("controller")), "")


async def run_all(calls: Iterable[Callable[[], Awaitable[R]]], limit: int = 16) -> list[R]:
    """Run `limit` at a time. A failure stops new calls, and is raised once the rest have ended."""
    queued = list(calls)
    if len(queued) == 1:
        return [await queued[0]()]
    remaining = enumerate(queued)
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}

    async def work(position: int, call: Callable[[], Awaitable[R]]) -> None:
        while True:
            try:
                results[position] = await call()
            except Exception as error:
                errors[position] = error
            if errors or (following := next(remaining, None)) is None:
                return
            position, call = following

    async with asyncio.TaskGroup() as tasks:
        for position, call in islice(remaining, limit):
            tasks.create_task(work(position, call))
    if errors:
        raise errors[min(errors)]
    return [results[position] for position in range(len(queued))]
