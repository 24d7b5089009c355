"""Typed calls to the API server."""

import builtins
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec
import structlog

from controller.failure import Failure
from controller.kube.credentials import load_credentials
from controller.kube.errors import (
    ApiError,
    Forbidden,
    Gone,
    Invalid,
    KubeError,
    NotFound,
    Undecodable,
)
from controller.kube.logs import configure_logging
from controller.kube.objects import Bare, HasMetadata, Json, Key, Model, ObjectMeta, Resource
from controller.kube.ratelimit import TokenBucket
from controller.kube.transport import Request, Transport

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

T = TypeVar("T", bound=HasMetadata)
PatchKind = Literal["merge", "json", "strategic", "apply"]

PAGE_SIZE = 500
_TIMEOUT = 30.0
_WATCH_MARGIN = 5.0
_CONNECTIONS = 64
_LIST_ATTEMPTS = 3
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}

_encode = msgspec.json.Encoder().encode
_decode_bare = msgspec.json.Decoder(Bare).decode


class ListMeta(Model, frozen=True):
    resource_version: str = ""
    continue_token: str = msgspec.field(default="", name="continue")


class Page(Model, frozen=True):
    """One page of a list, with its objects still unparsed."""

    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


class _Named(Model, frozen=True):
    name: str


class _Discovery(Model, frozen=True):
    resources: tuple[_Named, ...] = ()


_decode_page = msgspec.json.Decoder(Page).decode
_decode_discovery = msgspec.json.Decoder(_Discovery).decode


@dataclass(frozen=True)
class Document:
    """A whole object, for tools and tests."""

    metadata: ObjectMeta
    body: Json


def decode_bare(raw: bytes | msgspec.Raw) -> Bare:
    return _parsed(_decode_bare, raw, "object metadata")


def untyped(resource: Resource[Any]) -> Resource[Document]:
    def decode(raw: bytes | msgspec.Raw) -> Document:
        return Document(decode_bare(raw).metadata, msgspec.json.decode(raw))

    return Resource(
        resource.api_version, resource.kind, resource.plural, decode, resource.namespaced
    )


@dataclass(frozen=True)
class _Pools:
    calls: Transport
    watches: Transport
    leases: Transport


class Client:
    """Made by `connect`. Bodies may hold msgspec Structs. Errors are those of errors.py."""

    def __init__(
        self, pools: _Pools, namespace: str, manager: str, timeout: float = _TIMEOUT
    ) -> None:
        self.namespace = namespace
        self.write_guard: Callable[[], None] | None = None
        self._pools = pools
        self._manager = manager
        self._timeout = timeout

    def for_leases(self, timeout: float) -> "Client":
        """A client with its own connections, which no rate limit or write guard holds up."""
        pools = _Pools(self._pools.leases, self._pools.watches, self._pools.leases)
        return Client(pools, self.namespace, self._manager, timeout)

    async def get(self, resource: Resource[T], key: Key) -> T:
        return _decoded(resource, await self._read(_object_path(resource, key)))

    async def list(
        self, resource: Resource[T], namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> builtins.list[T]:
        attempt = 1
        while True:
            try:
                return [
                    _decoded(resource, item.copy())
                    async for page in self.pages(resource, namespace, labels=labels, fields=fields)
                    for item in page.items or ()
                ]
            except Gone:  # the page token expired
                if attempt == _LIST_ATTEMPTS:
                    raise
                attempt += 1

    async def pages(
        self, resource: Resource[Any], namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        """A consistent list: it names no resourceVersion, so it is never behind our own writes."""
        query = _selectors(labels, fields) | {"limit": str(PAGE_SIZE)}
        while True:
            page = _parsed(_decode_page, await self._read(resource.path(namespace), query), "list")
            yield page
            if not page.metadata.continue_token:
                return
            query["continue"] = page.metadata.continue_token

    def watch(
        self,
        resource: Resource[Any],
        namespace: str = "",
        *,
        version: str,
        seconds: int,
        labels: str = "",
        fields: str = "",
    ) -> AsyncGenerator[bytes, None]:
        """Runs of event lines for `seconds`. We time it too: a half-open socket never ends."""
        query = _selectors(labels, fields) | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        request = Request("GET", resource.path(namespace), query)
        return self._pools.watches.stream(request, seconds + min(seconds, _WATCH_MARGIN))

    async def create(
        self, resource: Resource[T], body: Json, *, dry_run: bool = False, strict: bool = False
    ) -> T:
        query = _validation(strict) | ({"dryRun": "All"} if dry_run else {})
        path = resource.path(self.key_of(resource, body).namespace)
        return _decoded(resource, await self._write("POST", path, query, _typed(resource, body)))

    async def patch(
        self,
        resource: Resource[T],
        key: Key,
        body: Any,
        *,
        kind: PatchKind = "merge",
        subresource: str = "",
        strict: bool = False,
    ) -> T:
        """An apply takes over conflicting fields, and creates the object if there is none."""
        query = _validation(strict)
        if kind == "apply":
            query |= {"fieldManager": self._manager, "force": "true"}
            body = _typed(resource, body)
        path = _object_path(resource, key, subresource)
        return _decoded(resource, await self._write("PATCH", path, query, body, _PATCH_TYPES[kind]))

    async def replace(self, resource: Resource[T], body: Json, *, subresource: str = "") -> T:
        path = _object_path(resource, self.key_of(resource, body), subresource)
        return _decoded(resource, await self._write("PUT", path, None, _typed(resource, body)))

    async def delete(
        self,
        resource: Resource[Any],
        key: Key,
        *,
        uid: str = "",
        resource_version: str = "",
        grace_period: int | None = None,
        orphan: bool = False,
    ) -> None:
        """An object that is already gone counts as deleted."""
        wanted = {"uid": uid, "resourceVersion": resource_version}
        options: Json = {
            "preconditions": {name: value for name, value in wanted.items() if value},
            "propagationPolicy": "Orphan" if orphan else "Background",
        }
        if grace_period is not None:
            options["gracePeriodSeconds"] = grace_period
        try:
            await self._write("DELETE", _object_path(resource, key), None, options)
        except NotFound:
            return

    async def serves(self, resource: Resource[Any]) -> bool:
        try:
            reply = await self._read(resource.path().rpartition("/")[0])
        except NotFound:
            return False
        return _Named(resource.plural) in _parsed(_decode_discovery, reply, "discovery").resources

    async def require(self, *resources: Resource[Any]) -> None:
        try:
            missing = [resource for resource in resources if not await self.serves(resource)]
        except KubeError as error:
            raise Failure(f"cannot tell which kinds the cluster serves: {error}") from error
        if missing:
            names = ", ".join(f"{each.plural}.{each.group}".rstrip(".") for each in missing)
            raise Failure(
                f"the cluster lacks the CRDs {names}: "
                "install them with `kubectl apply --server-side -k manifests/`"
            )

    def key_of(self, resource: Resource[Any], body: Json) -> Key:
        """The object that a body names, in the client's namespace if it gives none."""
        metadata = metadata_of(body)
        namespace = (metadata.get("namespace") or self.namespace) if resource.namespaced else ""
        return Key(namespace, metadata.get("name", ""))

    async def _read(self, path: str, query: dict[str, str] | None = None) -> bytes:
        return await self._pools.calls.call(Request("GET", path, query), self._timeout)

    async def _write(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None,
        body: Any,
        content_type: str = "application/json",
    ) -> bytes:
        request = Request(method, path, query, _encode(body), content_type, self.write_guard)
        return await self._pools.calls.call(request, self._timeout)


@asynccontextmanager
async def connect(
    kubeconfig: Path | None,
    *,
    context: str | None = None,
    qps: float = 0.0,
    burst: int = 0,
    user_agent: str = "tidegate",
    registry: "CollectorRegistry | None" = None,
) -> AsyncIterator[Client]:
    """A client whose server has answered. A `qps` of 0 is no limit; `burst` defaults to 2 x qps."""
    if not 0 <= qps < math.inf or burst < 0:
        raise Failure("the API rate limit and its burst must be 0 or more")
    if not structlog.is_configured():  # its default prints debug lines into a command's output
        configure_logging("warning")
    credentials = await load_credentials(kubeconfig, context)
    metrics = None
    if registry is not None:
        from controller.kube.metrics import RequestMetrics

        metrics = RequestMetrics(registry)
    async with AsyncExitStack() as stack:

        def pool(bucket: TokenBucket | None = None) -> Transport:
            transport = Transport(
                credentials,
                user_agent=user_agent,
                connections=_CONNECTIONS,
                metrics=metrics,
                bucket=bucket,
            )
            stack.push_async_callback(transport.close)
            return transport

        limit = TokenBucket(qps, burst or math.ceil(2 * qps)) if qps else None
        pools = _Pools(calls=pool(limit), watches=pool(), leases=pool())
        await _greet(pools.calls, credentials.server)
        yield Client(pools, credentials.namespace, manager=user_agent.partition("/")[0])


async def _greet(transport: Transport, server: str) -> None:
    try:
        _decode_discovery(await transport.call(Request("GET", "/api"), timeout=10.0))
    except ApiError as error:
        refused = error.status == 401 or isinstance(error, Forbidden)
        problem = "refused the credentials" if refused else f"answered {error.status}"
        raise Failure(f"the API server at {server} {problem}: {error}") from error
    except KubeError as error:
        raise Failure(str(error)) from error
    except ValueError as error:
        raise Failure(f"{server} does not answer as a Kubernetes API server: {error}") from error


def metadata_of(body: Json) -> Json:
    metadata = body.get("metadata") or {}
    return metadata if isinstance(metadata, dict) else msgspec.to_builtins(metadata)


def _object_path(resource: Resource[Any], key: Key, subresource: str = "") -> str:
    # With no name, a delete would address the whole collection.
    if not key.name or any("/" in part or part in (".", "..") for part in key):
        raise Invalid(400, "BadRequest", f"{str(key)!r} is not the name of a {resource.kind}")
    return resource.path(key.namespace, key.name, subresource)


def _typed(resource: Resource[Any], body: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, **body}


def _selectors(labels: str, fields: str) -> dict[str, str]:
    given = {"labelSelector": labels, "fieldSelector": fields}
    return {name: selector for name, selector in given.items() if selector}


def _validation(strict: bool) -> dict[str, str]:
    return {"fieldValidation": "Strict"} if strict else {}


def _decoded(resource: Resource[T], raw: bytes | msgspec.Raw) -> T:
    return _parsed(resource.decode, raw, resource.kind)


_Parsed = TypeVar("_Parsed")


def _parsed(decode: Callable[[Any], _Parsed], raw: bytes | msgspec.Raw, what: str) -> _Parsed:
    try:
        return decode(raw)
    except (msgspec.DecodeError, ValueError) as error:
        raise Undecodable(f"cannot decode the API server's {what}: {error}") from error
