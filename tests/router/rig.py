"""A proxy on loopback with a table that the test fills, and real servers to stand behind it."""

import asyncio
import socket
from contextlib import AsyncExitStack

import aiohttp
from aiohttp import web

from controller.api.kfservice.routing import Routing, Target
from controller.api.kfservice.trial import Counts
from controller.kube.objects import Key
from controller.router.limits import Limits
from controller.router.listener import Listener
from controller.router.proxy import Proxy
from controller.router.table import Backend, Backends, Table

HOST = "iris.ns.example.com"
IRIS = Key("ns", "iris")


async def until(predicate, timeout=20):
    async with asyncio.timeout(timeout):
        while not (value := predicate()):
            await asyncio.sleep(0.005)
    return value


def target(revision, weight=100, **fields):
    return Target(revision, f"uid-{revision}", weight, 8080, "server", **fields)


def totals(samples):
    """The new revision's counts, and the old one's."""
    return [sum((x.new for x in samples), Counts()), sum((x.old for x in samples), Counts())]


def saying(text):
    async def handle(request):
        await request.read()
        return web.Response(text=text)

    return handle


class Gate:
    """A handler whose requests wait until it is opened."""

    def __init__(self, text="late"):
        self.text = text
        self.waiting = 0
        self.opened = asyncio.Event()

    async def __call__(self, request):
        self.waiting += 1
        try:
            await self.opened.wait()
        finally:
            self.waiting -= 1
        return web.Response(text=self.text)


class Rig(AsyncExitStack):
    async def start(self, **limits):
        self.table = Table()
        self.proxy = Proxy(self.table, Limits(**limits))
        self.listener = Listener(self.proxy, "127.0.0.1", 0)
        await self.listener.start()
        self.push_async_callback(self.listener.stop)
        self.url = f"http://127.0.0.1:{self.listener.port}"
        self.http = await self.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), auto_decompress=False)
        )
        return self

    async def pod(self, handler, host="127.0.0.1", port=0):
        server = web.Server(handler, handler_cancellation=True, auto_decompress=False)
        runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        site = web.TCPSite(runner, host, port)
        await site.start()
        return Backend(f"pod-{site.port}", host, site.port)

    async def raw_pod(self, converse):
        """A pod that is `converse(reader, writer)`, and closes the connection after it."""
        tasks = set()

        async def serve(reader, writer):
            try:
                await converse(reader, writer)
            except (asyncio.IncompleteReadError, ConnectionError):
                pass
            finally:
                writer.close()

        server = await asyncio.start_server(
            lambda *streams: tasks.add(asyncio.create_task(serve(*streams))), "127.0.0.1", 0
        )
        self.callback(server.close)
        self.callback(lambda: [task.cancel() for task in tasks])
        port = server.sockets[0].getsockname()[1]
        return Backend(f"pod-{port}", "127.0.0.1", port)

    def dead_pod(self):
        """Its port is ours but isn't listening, so it refuses connections."""
        holder = self.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        return Backend("dead", *holder.getsockname())

    def route(self, *targets, canary="", failing=(), key=IRIS, **pods):
        """`pods` maps a revision to its usable pods."""
        backends = {
            each.revision: Backends(tuple(pods.get(each.revision, ())), each.revision in failing)
            for each in targets
        }
        self.table.set_service(key, "uid", Routing(targets, canary), backends)

    def serve(self, *pods):
        self.route(target("v1"), v1=pods)

    def meter(self, revision="v1"):
        return self.table.services[IRIS].revisions[revision].meter

    def open(self, method="GET", path="/", host=HOST, headers=None, **options):
        headers = {"Host": host, **(headers or {})}
        return self.http.request(method, self.url + path, headers=headers, **options)

    async def call(self, *args, **options):
        async with self.open(*args, **options) as response:
            return response.status, await response.text()

    def later(self, *args, **options):
        task = asyncio.create_task(self.call(*args, **options))
        self.callback(task.cancel)
        return task

    async def connect(self, data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.listener.port)
        self.callback(writer.transport.abort)
        writer.write(data)
        return reader, writer

    async def raw(self, data):
        """Sends bytes, and returns all that comes back until the router closes."""
        reader, _ = await self.connect(data)
        async with asyncio.timeout(20):
            return await reader.read()
