"""One test's share of the cluster. README.md in this folder describes it."""

import asyncio
import inspect
import secrets
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import yaml

from controller.kube.client import connect
from controller.kube.errors import AlreadyExists, KubeError, NotFound
from controller.kube.objects import Key
from controller.local.nodes import simulated_nodes
from controller.local.programs import local_environment
from tests.harness import kinds, report
from tests.harness.audit import AuditLog
from tests.harness.cleanup import Cleanup
from tests.harness.forked import run_tidegate
from tests.harness.mirror import Mirror, version_of
from tests.harness.objects import is_terminating, name
from tests.harness.programs import Controller, Router
from tests.harness.promises import Promises

_NOT_YET = (LookupError, AssertionError)
_LOOK_AGAIN = 0.1  # for predicates that read more than the watches


@asynccontextmanager
async def open_world(plane, *, pod_network=None):
    """Raises AssertionError on the way out if a promise was broken or a program misbehaved."""
    async with AsyncExitStack() as exits:
        client = await exits.enter_async_context(connect(plane.kubeconfig, user_agent="test"))
        connector = aiohttp.TCPConnector(limit=0)
        http = await exits.enter_async_context(aiohttp.ClientSession(connector=connector))
        world = World(plane, client, http)
        exits.push_async_callback(world.mirror.close)
        await world.open()
        exits.push_async_callback(world.cleanup.run)
        world.nodes = await exits.enter_async_context(simulated_nodes(plane, pod_network))
        try:
            yield world
        finally:
            await world.halt()
        if problems := await world.problems():
            raise AssertionError("\n".join(problems) + f"\n\n{report.describe(world)}")


class World:
    def __init__(self, plane, client, http):
        self.control_plane = plane
        self.client = client
        self.http = http
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.nodes = None
        self.mirror = Mirror(client)
        self.cleanup = Cleanup(client, self.mirror, self.namespace)
        self.audit = AuditLog(plane)
        self.promises = Promises(self.mirror, self.audit)
        self.routers = []
        self.controllers = []
        self.router = self.add_router()
        self.controller = self.add_controller()

    @property
    def programs(self):
        return [*self.controllers, *self.routers]

    async def open(self):
        await self.client.create(kinds.NAMESPACE, {"metadata": {"name": self.namespace}})
        account = {"metadata": {"name": "default", "namespace": self.namespace}}
        with suppress(AlreadyExists):  # no pod is admitted until there is one
            await self.client.create(kinds.SERVICE_ACCOUNT, account)
        await asyncio.gather(
            *(
                self.mirror.watch(resource, self.namespace if resource == kinds.EVENT else "")
                for resource in kinds.WATCHED
            )
        )

    async def halt(self):
        for program in self.programs:
            await program.kill()
        await asyncio.to_thread(self.control_plane.revive_all)

    async def problems(self):
        return [
            *await self.promises.problems(),
            *(problem for program in self.programs for problem in program.problems()),
            *(f"RBAC refused {refusal}" for refusal in self.audit.refusals()),
            *(f"the simulated nodes failed: {fault!r}" for fault in self.nodes.faults),
        ]

    def add_router(self):
        self.routers.append(Router(self.control_plane))
        return self.routers[-1]

    def add_controller(self):
        self.controllers.append(Controller(self.control_plane, self.routers))
        return self.controllers[-1]

    async def start(self, nodes=2, gpus=0, routers=0, flags=()):
        while len(self.routers) < routers:
            self.add_router()
        for router in self.routers[:routers]:
            await router.start(wait=False)
        await self.nodes.add(nodes, gpus=gpus)
        await self.controller.start(*flags)
        for router in self.routers[:routers]:
            await router.await_ready()

    def host(self, name):
        return f"{name}.{self.namespace}"

    # Writing

    async def apply(self, manifest):
        if isinstance(manifest, Path):
            manifest = manifest.read_text()
        objects = yaml.safe_load_all(manifest) if isinstance(manifest, str) else [manifest]
        applied = None
        for obj in filter(None, objects):
            resource, key, body = await self._locate(obj)
            write = self.client.patch(resource, key, body, kind="apply", strict=True)
            applied = await self._seen(resource, await write)
        return applied

    async def create(self, obj):
        resource, _, body = await self._locate(obj)
        return await self._seen(resource, await self.client.create(resource, body, strict=True))

    async def patch(self, kind, name, body, *, type="merge", subresource="", namespace=None):
        resource, key = await self._address(kind, name, namespace)
        await self.cleanup.before_write(resource, key)
        write = self.client.patch(resource, key, body, kind=type, subresource=subresource)
        return await self._seen(resource, await write)

    async def scale(self, kind, name, replicas):
        await self.patch(kind, name, {"spec": {"replicas": replicas}}, subresource="scale")

    async def annotate(self, kind, name, annotations):
        return await self.patch(kind, name, {"metadata": {"annotations": annotations}})

    async def delete(self, kind, name, *, grace_period=None, namespace=None):
        resource, key = await self._address(kind, name, namespace)
        await self.cleanup.before_write(resource, key)
        watch = self.mirror.watches.get(resource)
        uid = watch and watch.objects.get(key, {}).get("metadata", {}).get("uid")
        await self.client.delete(resource, key, grace_period=grace_period)

        def is_seen():
            obj = watch.objects.get(key)
            return not obj or obj["metadata"]["uid"] != uid or is_terminating(obj)

        if uid:
            await self.mirror.reach(is_seen)

    async def claim(self, name):
        folder = self.nodes.folder / "claims" / name
        folder.mkdir(parents=True)
        volume, size = f"{self.namespace}-{name}", {"storage": "1Gi"}
        spec = {"accessModes": ["ReadWriteMany"]}
        await self.create(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": volume},
                "spec": {**spec, "capacity": size, "hostPath": {"path": str(folder)}},
            }
        )
        await self.create(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {
                    "name": name,
                    "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
                },
                "spec": {**spec, "resources": {"requests": size}, "volumeName": volume},
            }
        )
        return folder

    async def _address(self, kind, name, namespace):
        resource = await kinds.find(self.control_plane, kind)
        return resource, self._key(resource, name, namespace)

    def _key(self, resource, name, namespace):
        return Key((namespace or self.namespace) if resource.namespaced else "", name)

    async def _locate(self, obj):
        resource = await kinds.of(self.control_plane, obj)
        key = self._key(resource, name(obj), obj["metadata"].get("namespace"))
        await self.cleanup.before_write(resource, key)
        return resource, key, {**obj, "metadata": {**obj["metadata"], "namespace": key.namespace}}

    async def _seen(self, resource, written):
        if watch := self.mirror.watches.get(resource):
            await self.mirror.reach(lambda: watch.version >= version_of(written.body))
        return written.body

    # Reading

    async def watch(self, kind):
        await self.mirror.watch(await kinds.find(self.control_plane, kind))

    def _watch_of(self, kind):
        if watch := self.mirror.watches.get(kinds.known(kind)):
            return watch
        raise ValueError(f"{kind!r} is not watched: use `read`, or `await world.watch({kind!r})`")

    def get(self, kind, name, *, namespace=None):
        watch = self._watch_of(kind)
        return watch.objects.get(self._key(watch.resource, name, namespace), {})

    def list(self, kind, labels=None, *, namespace=None):
        watch = self._watch_of(kind)
        scope = self._key(watch.resource, "", namespace).namespace
        return [
            obj
            for key, obj in sorted(watch.objects.items())
            if key.namespace == scope
            and (labels or {}).items() <= obj["metadata"].get("labels", {}).items()
        ]

    def pods(self, labels=None, *, terminating=False, namespace=None):
        pods = self.list("pod", labels, namespace=namespace)
        pods = [pod for pod in pods if terminating or not is_terminating(pod)]
        return sorted(pods, key=lambda pod: pod["spec"].get("hostname", ""))

    async def read(self, kind, name, *, namespace=None):
        try:
            return (await self.client.get(*await self._address(kind, name, namespace))).body
        except NotFound:
            return {}

    async def read_all(self, kind, *, namespace=None):
        resource, key = await self._address(kind, "", namespace)
        return [each.body for each in await self.client.list(resource, key.namespace)]

    def writes(self):
        return self.audit.writes()

    # Waiting

    async def until(self, predicate, timeout=30):
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            version = self.mirror.version
            value, remark = await _evaluate(predicate)
            if value:
                # So that what made the predicate true can be seen in the other kinds too.
                if self.control_plane.serves_api:
                    with suppress(KubeError):
                        await self.mirror.catch_up()
                return value
            if dead := next((program for program in self.programs if program.died), None):
                raise self._failure(
                    f"the {dead.command} exited while waiting for", predicate, remark
                )
            if time.monotonic() > deadline:
                raise self._failure(f"still not true after {timeout} s", predicate, remark)
            if self.mirror.version == version:
                await self.mirror.next_change(at_most=_LOOK_AGAIN)

    async def next_second(self):
        """Objects' times are cut to the second, so what follows any sooner doesn't seem later."""
        following = int(time.time()) + 1
        await self.until(lambda: time.time() >= following)

    async def holds(self, predicate, seconds):
        __tracebackhide__ = True
        began = time.monotonic()
        while True:
            value, remark = await _evaluate(predicate)
            elapsed = time.monotonic() - began
            if not value:
                raise self._failure(f"no longer true after {elapsed:.1f} s", predicate, remark)
            if elapsed >= seconds:
                return
            await self.mirror.next_change(at_most=_LOOK_AGAIN)

    async def quiet(self, seconds=1, timeout=30):
        __tracebackhide__ = True
        began = last_write = time.monotonic()
        count = len(self.writes())
        while time.monotonic() - last_write < seconds:
            await asyncio.sleep(_LOOK_AGAIN)
            if len(writes := self.writes()) != count:
                count, last_write = len(writes), time.monotonic()
            if last_write - began > timeout:
                latest = "\n".join(map(str, writes[-10:]))
                raise AssertionError(f"the controller still writes after {timeout} s:\n{latest}")

    def _failure(self, what, predicate, remark):
        source = report.source_of(predicate)
        return AssertionError(f"{what}:\n{source}\n{remark}\n\n{report.describe(self)}")

    # Commands

    async def kubectl(self, *arguments, stdin=""):
        command = (f"--namespace={self.namespace}", *arguments)
        return await asyncio.to_thread(self.control_plane.kubectl, *command, stdin=stdin)

    async def tidegate(self, *arguments, stdin=""):
        """The kubeconfig comes from $KUBECONFIG, and its context names the world's namespace."""
        config = yaml.safe_load(self.control_plane.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = self.namespace
        kubeconfig = self.nodes.folder / "kubeconfig"
        if not kubeconfig.exists():
            kubeconfig.write_text(yaml.safe_dump(config))
        env = {**local_environment(), "KUBECONFIG": str(kubeconfig)}
        return await asyncio.to_thread(run_tidegate, *arguments, env=env, stdin=stdin)


async def _evaluate(predicate):
    try:
        value = predicate()
        value = await value if inspect.isawaitable(value) else value
    except _NOT_YET as error:
        return None, f"It raised {type(error).__name__}: {error}"
    return value, f"It gave {value!r}"
