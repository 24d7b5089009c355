"""A loopback proxy that makes a real API server misbehave.

    async with fault_proxy(control_plane.kubeconfig_for("tidegate-controller"), tmp_path) as proxy:
        await world.controller.start(kubeconfig=proxy.kubeconfig)
        lag = proxy.lag_watches("pods", seconds=2)
        proxy.lose_reply("pods", verbs="create")
        ...
        lag.lift()

A kind is named by its plural, and "" means every kind. Verbs are RBAC's, separated by spaces.
A fault applies `times` times, or with `times=None` until it is lifted. Discovery is touched
only by `cut_off`. Clients must show the secret in `proxy.kubeconfig`; the proxy then acts as the
identity that it was given.
"""

import asyncio
import json
import secrets
import time
from collections.abc import Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from controller.kube.credentials import load_credentials

WRITES = "create update patch delete"
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_CLUSTER_SCOPED = (
    "nodes",
    "priorityclasses",
    "namespaces",
    "customresourcedefinitions",
    "persistentvolumes",
    "clustertopologybindings",
    "topologies",
)
_EXPIRED = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}


@dataclass
class Call:
    """A request that the proxy received."""

    verb: str
    resource: str
    namespace: str
    name: str
    subresource: str
    query: dict
    body: object
    time: float = field(default_factory=time.monotonic)
    code: int | None = None  # the API server's answer, or None if it has given none

    @property
    def is_write(self):
        return self.verb in WRITES.split() and "dryRun" not in self.query


@dataclass(eq=False)
class Fault:
    act: Callable | None
    resource: str
    verbs: str
    times: int | None
    when: Callable[[Call], bool] | None = None
    seconds: float | None = None
    hits: int = 0
    lifted: asyncio.Event = field(default_factory=asyncio.Event)

    def lift(self):
        self.lifted.set()

    def applies_to(self, call):
        return (
            bool(call.resource)
            and self.resource in ("", call.resource)
            and (not self.verbs or call.verb in self.verbs.split())
            and not self.lifted.is_set()
            and self.hits != self.times
            and (self.when is None or self.when(call))
        )


@dataclass(eq=False)
class _Watch:
    call: Call
    request: web.Request
    silent: bool = False


class FaultProxy:
    def __init__(self, credentials, session, tasks, kubeconfig):
        self.kubeconfig = kubeconfig
        self.calls = []
        self.severed = asyncio.Event()  # set once the client is cut off
        self.secret = secrets.token_hex(16)
        self._credentials = credentials
        self._session = session
        self._tasks = tasks
        self._faults = []
        self._lags = []
        self._watches = set()
        self._refusing = False
        self._only_namespace = ""

    def confine(self, namespace):
        """Lists and watches of the whole cluster show only this namespace's objects."""
        self._only_namespace = namespace

    def seen(self, verbs="", resource=""):
        """The requests so far, with those that the proxy itself answered or dropped."""
        wanted = Fault(None, resource, verbs, None)
        return [call for call in self.calls if wanted.applies_to(call)]

    def writes(self, resource=""):
        """The writes that the API server has answered, in order of arrival; no dry runs."""
        return [call for call in self.seen(resource=resource) if call.is_write and call.code]

    def watching(self, resource=""):
        """How many watches are open."""
        return len(self._watches_of(resource))

    def lag_watches(self, resource="", seconds=None):
        """Deliver events that much later, or with no `seconds` only when the fault is lifted."""
        self._lags.append(lag := Fault(None, resource, "watch", None, seconds=seconds))
        return lag

    def drop_watches(self, resource=""):
        """Break the connections of the open watches, losing any events that are lagging."""
        for watch in self._watches_of(resource):
            self._watches.discard(watch)
            _hang_up(watch.request)

    def half_open_watches(self, resource=""):
        """The open watches deliver nothing more, not even their end. New ones work."""
        watches = self._watches_of(resource)
        for watch in watches:
            watch.silent = True
        return Fault(None, resource, "watch", len(watches), hits=len(watches))

    def expire_watches(self, resource="", *, in_stream=True, times=1):
        """Drop the open watches and answer the next with 410, as an ERROR event or a status."""

        async def act(request, call):
            if in_stream:
                return web.Response(text=json.dumps({"type": "ERROR", "object": _EXPIRED}) + "\n")
            return web.json_response(_EXPIRED, status=410)

        self.drop_watches(resource)
        return self._add(act, resource, "watch", times)

    def throttle(self, resource="", *, verbs="", times=1, retry_after=1):
        return self.fail(resource, status=429, verbs=verbs, times=times, retry_after=retry_after)

    def fail(self, resource="", *, status=503, verbs="", times=1, retry_after=None, when=None):
        """Answer in plain text, as a load balancer does, without asking the API server."""

        async def act(request, call):
            headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
            return web.Response(status=status, text="injected fault", headers=headers)

        return self._add(act, resource, verbs, times, when)

    def stall(self, resource="", *, verbs="", times=None):
        """Sit on requests, and pass them on when the fault is lifted if the client still waits."""

        async def act(request, call):
            await fault.lifted.wait()
            return await self._forward(request, call)

        fault = self._add(act, resource, verbs, times)
        return fault

    def lose_reply(self, resource="", *, verbs=WRITES, times=1, when=None):
        """Let the write happen, and break the connection in place of the reply."""

        async def act(request, call):
            await self._exchange(request, call)
            return _hang_up(request)

        return self._add(act, resource, verbs, times, when)

    def land_late(self, resource="", *, verbs=WRITES, times=1, when=None):
        """Break the connection at once, and make the write only when the fault is lifted."""

        async def land(request, call):
            await fault.lifted.wait()
            await self._exchange(request, call)

        async def act(request, call):
            self._spawn(land(request, call))
            return _hang_up(request)

        fault = self._add(act, resource, verbs, times, when)
        return fault

    def cut_after(self, count, resource="", *, ignore=("leases", "events")):
        """Let `count` more writes happen, then cut off. The last one's reply is lost.

        Writes sent side by side are counted as they arrive, so no later one gets through.
        """

        async def act(request, call):
            if fault.hits < count:
                return await self._forward(request, call)
            self._refusing = True
            try:
                await self._exchange(request, call)
            finally:
                self.cut_off()
            return _hang_up(request)

        def counts(call):
            return call.is_write and call.resource not in ignore

        if count == 0:
            self.cut_off()
        fault = self._add(act, resource, WRITES, count, counts)
        return fault

    def cut_off(self):
        """Break every watch and every new request, until `heal`."""
        self._refusing = True
        self.drop_watches()
        self.severed.set()

    def heal(self):
        """Lift every fault."""
        for fault in (*self._faults, *self._lags):
            fault.lift()
        self._faults, self._lags, self._refusing = [], [], False
        self.severed.clear()

    async def handle(self, request):
        shown = request.headers.get("Authorization", "").encode()
        if not secrets.compare_digest(shown, f"Bearer {self.secret}".encode()):
            return web.Response(status=401, text="Unauthorized")
        self.calls.append(call := _describe(request, await request.read()))
        if self._refusing:
            return _hang_up(request)
        act = self._forward
        if fault := next((each for each in self._faults if each.applies_to(call)), None):
            fault.hits += 1
            act = fault.act
        try:
            return await act(request, call)
        except (aiohttp.ClientError, OSError):  # either side went away: so does the other
            return _hang_up(request)

    def _add(self, act, resource, verbs, times, when=None):
        self._faults.append(fault := Fault(act, resource, verbs, times, when))
        return fault

    def _spawn(self, coroutine):
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)
        return task

    def _watches_of(self, resource):
        return [watch for watch in self._watches if resource in ("", watch.call.resource)]

    async def _forward(self, request, call):
        if call.verb == "watch":
            return await self._relay_watch(request, call)
        return await self._exchange(request, call)

    def _target(self, request, call):
        path = request.raw_path
        everywhere = call.resource and not call.namespace and call.resource not in _CLUSTER_SCOPED
        if everywhere and self._only_namespace:
            within = f"/namespaces/{self._only_namespace}/{call.resource}"
            path = path.replace(f"/{call.resource}", within, 1)
        return URL(self._credentials.server + path, encoded=True)

    async def _open(self, request, call):
        passed = ("Content-Type", "Accept", "User-Agent")
        headers = [(name, request.headers[name]) for name in passed if name in request.headers]
        response = await self._session.request(
            request.method,
            self._target(request, call),
            data=await request.read() or None,
            headers=headers + self._credentials.headers,
            server_hostname=self._credentials.server_name,
        )
        call.code = response.status
        return response

    async def _exchange(self, request, call):
        async def exchange():
            async with await self._open(request, call) as reply:
                body = await reply.read()
                return web.Response(status=reply.status, body=body, headers=_headers(reply))

        # Shielded, so that a write is made and recorded even if its sender dies.
        return await asyncio.shield(self._spawn(exchange()))

    async def _relay_watch(self, request, call):
        async with await self._open(request, call) as reply:
            if self._refusing:
                return _hang_up(request)
            response = web.StreamResponse(status=reply.status, headers=_headers(reply))
            self._watches.add(watch := _Watch(call, request))
            chunks = asyncio.Queue()
            reader = self._spawn(_stamp(reply.content, chunks))
            try:
                await response.prepare(request)
                while True:
                    arrived, chunk = await chunks.get()
                    await self._delay(watch, arrived)
                    if not chunk:
                        return _hang_up(request) if chunk is None else response
                    await response.write(chunk)
            finally:
                self._watches.discard(watch)
                reader.cancel()

    async def _delay(self, watch, arrived):
        for lag in self._lags:
            if lag.applies_to(watch.call):
                lag.hits += 1
                left = None if lag.seconds is None else arrived + lag.seconds - time.monotonic()
                with suppress(TimeoutError):
                    await asyncio.wait_for(lag.lifted.wait(), left)
        if watch.silent:
            await asyncio.Event().wait()  # until the client gives up


@asynccontextmanager
async def fault_proxy(identity: Path, folder: Path):
    """A proxy to the server in the kubeconfig `identity`. Its own kubeconfig goes in `folder`."""
    credentials = await load_credentials(Path(identity))
    connector = aiohttp.TCPConnector(limit=0, ssl=credentials.tls or True)
    tasks = set()
    async with aiohttp.ClientSession(
        connector=connector, timeout=aiohttp.ClientTimeout()
    ) as session:
        path = folder / f"proxy-{secrets.token_hex(4)}.kubeconfig"
        proxy = FaultProxy(credentials, session, tasks, path)
        app = web.Application(client_max_size=2**24)
        app.router.add_route("*", "/{path:.*}", proxy.handle)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            server = f"http://127.0.0.1:{runner.addresses[0][1]}"
            write_kubeconfig(
                path, {"server": server}, {"token": proxy.secret}, credentials.namespace
            )
            yield proxy
        finally:
            proxy.cut_off()
            await runner.cleanup()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


def write_kubeconfig(path, cluster, user, namespace="default"):
    context = {"cluster": "test", "user": "test", "namespace": namespace}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": context}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(document))
    return path


def _describe(request, body):
    parts = request.path.strip("/").split("/")
    parts = parts[2:] if parts[0] == "api" else parts[3:]
    namespace = ""
    if len(parts) > 2 and parts[0] == "namespaces":
        namespace, parts = parts[1], parts[2:]
    resource, name, subresource = [*parts, "", "", ""][:3]
    reading = "watch" if request.query.get("watch") in ("true", "1") else "get" if name else "list"
    verb = _VERBS.get(request.method, reading)
    with suppress(ValueError):
        body = json.loads(body)
    if verb == "create" and not name and isinstance(body, dict):
        name = body.get("metadata", {}).get("name", "")
    return Call(verb, resource, namespace, name, subresource, dict(request.query), body)


def _headers(reply):
    passed = ("Content-Type", "Retry-After", "Warning")
    return [(name, value) for name in passed for value in reply.headers.getall(name, ())]


def _hang_up(request):
    if request.transport:
        request.transport.abort()
    return web.Response()


async def _stamp(content, chunks):
    """Queue each chunk with its time, and then b"" for a clean end or None for a broken one."""
    try:
        while chunk := await content.readany():
            chunks.put_nowait((time.monotonic(), chunk))
    except aiohttp.ClientError:
        chunk = None
    chunks.put_nowait((time.monotonic(), chunk))
