"""Writes by hand, on the real API server, what the controller and the kubelets would."""

import asyncio
import secrets

import msgspec

from controller.api import labels
from controller.api.core.pod import POD
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.kfservice.routing import ROUTED_SERVICE, Routing, Target
from controller.local.addresses import free_port
from controller.router.eligibility import SET_OUTLINE
from tests.router.rig import saying

POD_SPEC = {"schedulerName": "nobody", "containers": [{"name": "main", "image": "model:v1"}]}
OURS = {labels.MANAGED_BY: labels.MANAGER, labels.KFSERVICE: "iris"}


def own_loopback_address():
    return "127.200.{}.{}".format(*(1 + secrets.randbelow(250) for _ in range(2)))


def background(rig, coroutine):
    task = asyncio.create_task(coroutine)

    async def stop():
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    rig.push_async_callback(stop)
    return task


class Cluster:
    def __init__(self, client, namespace, rig):
        self.client = client
        self.namespace = namespace
        self.rig = rig
        self.host = f"iris.{namespace}"
        self.port = free_port()
        self._kinds = {}

    async def create(self, resource, name, spec, owner=None, extra_labels=None):
        metadata = {
            "name": name,
            "namespace": self.namespace,
            "labels": OURS | (extra_labels or {}),
        }
        if owner:
            kind = self._kinds[owner.metadata.uid]
            metadata["ownerReferences"] = [kind.owner_reference(owner.metadata)]
        made = await self.client.create(resource, {"metadata": metadata, "spec": spec})
        self._kinds[made.metadata.uid] = resource
        return made

    async def service(self, name="iris"):
        spec = {"default": {"custom": {"container": {"image": "model:v1"}}}}
        return await self.create(ROUTED_SERVICE, name, spec)

    async def set(self, name, owner, cliques=("server",), groups=None):
        template = {
            "cliques": [
                {"name": each, "spec": {"roleName": each, "replicas": 1, "podSpec": POD_SPEC}}
                for each in cliques
            ],
            "podCliqueScalingGroups": [
                {"name": group, "cliqueNames": members} for group, members in (groups or {}).items()
            ],
        }
        return await self.create(SET_OUTLINE, name, {"replicas": 1, "template": template}, owner)

    async def group(self, name, owner, members, replicas):
        spec = {"cliqueNames": members, "replicas": replicas, "minAvailable": 1}
        return await self.create(SCALING_GROUP, name, spec, owner)

    async def clique(self, name, owner, *, replica=0, copy=0):
        spec = {"roleName": "role", "replicas": 1, "minAvailable": 1, "podSpec": POD_SPEC}
        indices = {labels.SET_REPLICA: str(replica), labels.GROUP_REPLICA: str(copy)}
        return await self.create(POD_CLIQUE, name, spec, owner, indices)

    async def pod(self, name, owner, *, ready=True, handler=None, extra_labels=None):
        """A pod with a real server at its address, which by default answers with its name."""
        ip = own_loopback_address()
        await self.rig.pod(handler or saying(name), ip, self.port)
        pod = await self.create(POD, name, POD_SPEC, owner, extra_labels)
        await self.set_status(pod, podIP=ip, podIPs=[{"ip": ip}])
        return await self.set_ready(pod, ready)

    async def set_status(self, pod, **status):
        return await self.client.patch(
            POD, pod.metadata.key, {"status": status}, subresource="status"
        )

    async def set_ready(self, pod, ready):
        return await self.set_status(pod, conditions=[{"type": "Ready", "status": str(ready)}])

    async def drain(self, pod, since="2026-01-01T00:00:00Z"):
        body = {"metadata": {"annotations": {labels.DRAINING: since}}}
        return await self.client.patch(POD, pod.metadata.key, body)

    def target(self, pod_set, weight=100, clique="server", **fields):
        metadata = pod_set.metadata
        return Target(metadata.name, metadata.uid, weight, self.port, clique, **fields)

    async def route(self, service, *targets):
        routing = Routing(targets)
        body = {"status": {"routing": msgspec.to_builtins(routing)}}
        await self.client.patch(ROUTED_SERVICE, service.metadata.key, body, subresource="status")
        return routing

    async def revision(self, service, name):
        """A set of one-pod replicas, and its clique."""
        pod_set = await self.set(name, service)
        return pod_set, await self.clique(f"{name}-0-server", pod_set, replica=0)

    async def simple(self):
        """A service whose one revision, `v1`, has no pod yet. Returns it and the clique."""
        service = await self.service()
        pod_set, clique = await self.revision(service, "v1")
        await self.route(service, self.target(pod_set))
        return service, clique
