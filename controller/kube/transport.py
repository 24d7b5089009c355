"""HTTP to the API server: pools, authentication, throttling, retries and request metrics."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

import aiohttp
import structlog
from yarl import URL

from controller.kube.credentials import Credentials
from controller.kube.errors import Unavailable, error_from
from controller.kube.ratelimit import TokenBucket, backoff

if TYPE_CHECKING:
    from controller.kube.metrics import RequestMetrics

_CONNECT_SECONDS = 5.0
_READ_RETRIES = 2
_THROTTLE_RETRIES = 10
_LONGEST_RETRY_AFTER = 30.0
_TRANSPORT_ERRORS = (aiohttp.ClientError, TimeoutError, OSError)

log = structlog.get_logger()


@dataclass(slots=True)
class Request:
    method: str
    path: str
    query: dict[str, str] | None = None
    body: bytes | None = None
    content_type: str = "application/json"
    guard: Callable[[], None] | None = None  # called after every wait, and may raise


class Transport:
    """One connection pool. Watches, Leases and other calls have one each, so none starves."""

    def __init__(
        self,
        credentials: Credentials,
        *,
        user_agent: str,
        connections: int,
        metrics: "RequestMetrics | None" = None,
        bucket: TokenBucket | None = None,
    ) -> None:
        self._credentials = credentials
        self._metrics = metrics
        self._bucket = bucket
        self._host = URL(credentials.server).host_port_subcomponent or ""
        # Requests queue here and not in the pool, so that neither their timeout nor their guard
        # starts before their turn.
        self._slots = asyncio.Semaphore(connections)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=credentials.tls or True),
            # Gzipping a list costs both ends more than sending it does.
            headers={
                "User-Agent": user_agent,
                "Accept": "application/json",
                "Accept-Encoding": "identity",
            },
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def call(self, request: Request, timeout: float) -> bytes:
        """The body of a successful reply. Only a read is repeated after a transport error."""
        failures = 0
        while True:
            try:
                async with self._slots, await self._open(request, timeout) as response:
                    return await response.read()
            except _TRANSPORT_ERRORS as error:
                timed_out = isinstance(error, TimeoutError)
                if request.method != "GET" or timed_out or failures == _READ_RETRIES:
                    raise self._unavailable(error) from error
            await asyncio.sleep(backoff(failures, 0.05, 1.0))
            failures += 1

    async def stream(self, request: Request, timeout: float) -> AsyncGenerator[bytes, None]:
        """Runs of whole lines, of any length, as they arrive. The first is empty: it is open."""
        try:
            async with await self._open(request, timeout) as response:
                yield b""
                partial = b""
                while chunk := await response.content.readany():
                    lines, _, partial = (partial + chunk).rpartition(b"\n")
                    if lines:
                        yield lines
        except _TRANSPORT_ERRORS as error:
            raise self._unavailable(error) from error

    async def _open(self, request: Request, timeout: float) -> aiohttp.ClientResponse:
        """Send until the server takes the request, or refuses it for good."""
        throttled = 0
        refreshed = False
        while True:
            if self._bucket:
                await self._bucket.take()
            if self._credentials.stale:
                await self._credentials.refresh()
            identity = self._credentials.headers
            response = await self._send(request, timeout)
            if response.status < 300:
                return response
            async with response:
                error = error_from(await response.read(), response.status)
            if response.status == 401 and not refreshed:
                refreshed = True
                if self._credentials.headers is identity:
                    await self._credentials.refresh()
                continue
            wait = _retry_after(request, response)
            if wait is None or throttled == _THROTTLE_RETRIES:
                raise error
            throttled += 1
            await asyncio.sleep(wait)

    async def _send(self, request: Request, timeout: float) -> aiohttp.ClientResponse:
        credentials = self._credentials
        target = credentials.server + quote(request.path, safe="/:")
        if request.query:
            target += "?" + urlencode(request.query)
        headers = credentials.headers
        if request.body is not None:
            headers = [*headers, ("Content-Type", request.content_type)]
        if request.guard:
            request.guard()
        started, code = time.monotonic(), "<error>"
        try:
            response = await self._session.request(
                request.method,
                URL(target, encoded=True),
                data=request.body,
                headers=headers,
                timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS),
                allow_redirects=False,
                proxy=credentials.proxy,
                server_hostname=credentials.server_name,
            )
            code = str(response.status)
        finally:
            if self._metrics:
                self._metrics.observe(self._host, request.method, code, time.monotonic() - started)
        for warning in response.headers.getall("Warning", ()):
            log.debug("API server warning", warning=warning, path=request.path)
        return response

    def _unavailable(self, error: BaseException) -> Unavailable:
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = f"its certificate is not trusted ({error.certificate_error})"
        elif isinstance(error, aiohttp.ClientConnectorError):
            refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if refused else str(error.os_error)
        elif isinstance(error, TimeoutError):
            cause = "no answer in time"
        else:
            cause = " ".join(str(error).split()) or type(error).__name__
        return Unavailable(f"cannot reach the API server at {self._credentials.server}: {cause}")


def _retry_after(request: Request, response: aiohttp.ClientResponse) -> float | None:
    """A 429 was not carried out, so anything may be sent again. After a 5xx only a read may."""
    header = response.headers.get("Retry-After", "")
    asked = min(float(header), _LONGEST_RETRY_AFTER) if header.isdecimal() else None
    if response.status == 429:
        return 1.0 if asked is None else asked
    return asked if response.status >= 500 and request.method == "GET" else None
