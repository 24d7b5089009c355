"""Carries one gRPC call to a pod and its response back. Messages pass as bytes, unparsed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from controller.api.kfservice.routing import REVISION_HEADER
from controller.router import grpc_status
from controller.router.carrier import CONNECTION_BYTES, Carrier, NeverSent
from controller.router.http2 import Broken, Fields, Refused, Stream
from controller.router.limits import BUFFER_BYTES, STREAM_WINDOW_BYTES, Refusal
from controller.router.table import Endpoint
from controller.router.tally import CLIENT_LEFT
from controller.router.upstream import Unreachable

_REVISION = REVISION_HEADER.lower().encode()
_REWRITTEN = frozenset({_REVISION, b"host", b"grpc-timeout", b"x-forwarded-for"})
_SETTLE_SECONDS = 0.02
_CLOCK_SECONDS = 0.002  # the event loop's clock counts whole milliseconds


class Call(Carrier):
    grpc = True

    def __init__(self, client: Stream) -> None:
        self._client = client
        self._fields = dict(client.headers)
        self.host = self.header(":authority") or self.header("host")
        timeout = grpc_status.parse_timeout(self._fields.get(b"grpc-timeout", b""))
        self.deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
        self._answering = False  # the client has been sent headers
        self._sent: bytearray | None = bytearray()  # the request so far, while it may be refused
        self._copy = b""

    def header(self, name: str) -> str:
        return self._fields.get(name.lower().encode(), b"").decode("utf-8", "surrogateescape")

    @property
    def is_grpc(self) -> bool:
        is_post = self.header(":method") == "POST" and self.header(":path").startswith("/")
        return is_post and self.header("content-type").startswith("application/grpc")

    @property
    def footprint(self) -> int:
        client = self._client
        head = sum(len(name) + len(value) for name, value in client.headers)
        return (
            CONNECTION_BYTES + head + (len(client.unread) if client.ended else STREAM_WINDOW_BYTES)
        )

    @property
    def repeatable(self) -> bool:
        return self._client.ended and len(self._client.unread) <= BUFFER_BYTES

    async def settle(self) -> None:
        """Only a whole request is copied, and its message may come just after its headers."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                await self._client.until(lambda: len(self._client.unread) > BUFFER_BYTES)

    def expect_copy(self) -> None:
        super().expect_copy()
        self._copy = bytes(self._client.unread)

    def fail(self, status: int, message: str) -> None:
        head = () if self._answering else grpc_status.HEAD
        self._client.send_headers([*head, *grpc_status.status_fields(status, message)], end=True)

    async def send(self, endpoint: Endpoint, revision: str, *, reuse: bool, last: bool) -> None:
        head = self._head()
        async with _open(endpoint, head, self.deadline, self._upload, reuse=reuse) as pod:
            try:
                await self._relay(pod, revision)
            except Broken as error:
                if self._client.error:
                    raise
                if isinstance(error, Refused) and self._sent is not None:
                    raise NeverSent from None
                self._require_time_left()
                if self._answering:
                    message = f"a pod of {revision} broke off its answer"
                    raise Refusal(502, "BrokenResponse", message) from None
                message = f"a pod of {revision} took the call and gave no valid answer"
                raise Refusal(502, "NoResponse", message) from None

    async def send_copy(self, endpoint: Endpoint, answer: object) -> tuple[int, None]:
        async def upload(pod: Stream) -> None:
            await pod.write(self._copy, end=True)

        try:
            async with _open(endpoint, self._head(), None, upload, reuse=True) as pod:
                while await pod.read():
                    pass
                return grpc_status.http_code(pod.headers, pod.trailers), None
        except Refused:
            return CLIENT_LEFT, None
        except (Broken, Unreachable):
            return 502, None

    def _head(self) -> Fields:
        fields = self._client.headers
        chain = [value for name, value in fields if name == b"x-forwarded-for"]
        return [
            (b":method", b"POST"),
            (b":scheme", b"http"),
            (b":path", self._fields[b":path"]),
            (b":authority", self.host.encode()),
            *(each for each in fields if each[0][:1] != b":" and each[0] not in _REWRITTEN),
            (b"x-forwarded-for", b", ".join([*chain, self._client.remote.encode()])),
        ]

    async def _upload(self, pod: Stream) -> None:
        client = self._client
        await pod.write(bytes(self._sent or b""))
        while not pod.finished:
            data = await client.read()
            if self._sent is not None:
                self._sent += data
                self._sent = self._sent if len(self._sent) <= STREAM_WINDOW_BYTES else None
            await pod.write(data, end=client.ended and not client.unread)

    async def _relay(self, pod: Stream, revision: str) -> None:
        client = self._client
        await pod.until(lambda: pod.headers)
        self._sent = None
        head = [*(x for x in pod.headers if x[0] != _REVISION), (_REVISION, revision.encode())]
        only_status = pod.ended and not (pod.unread or pod.trailers)
        if not only_status:
            client.send_headers(head)
            self._answering = True
            while data := await pod.read():
                self.code = 200  # if the client leaves now
                await client.write(data)
        self._require_time_left()
        self.code = grpc_status.http_code(pod.headers, pod.trailers)
        if only_status or pod.trailers:
            client.send_headers(pod.trailers or head, end=True)
        else:
            await client.write(b"", end=True)

    def _require_time_left(self) -> None:
        """How a pod ends a call at its caller's deadline says nothing about the pod."""
        if self.deadline and asyncio.get_running_loop().time() >= self.deadline - _CLOCK_SECONDS:
            raise TimeoutError


@asynccontextmanager
async def _open(
    endpoint: Endpoint,
    head: Fields,
    deadline: float | None,
    upload: Callable[[Stream], Awaitable[None]],
    *,
    reuse: bool,
) -> AsyncIterator[Stream]:
    """A pod may answer before it has read the request, so `upload` runs beside the block."""
    pool = endpoint.grpc_pool
    connection = await pool.get(reuse=reuse)
    if deadline is not None:
        left = deadline - asyncio.get_running_loop().time()
        head = [*head, (b"grpc-timeout", grpc_status.format_timeout(left))]
    pod = connection.begin(head)

    async def send() -> None:
        with suppress(Broken):
            await upload(pod)

    sending = asyncio.create_task(send())
    try:
        yield pod
    finally:
        sending.cancel()
        if pod.ended and pod.finished:
            connection.release(pod)
            pool.give_back(connection)
        else:
            connection.abort()  # which cancels the call
