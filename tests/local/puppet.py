"""A set's children, made by hand under the controller's identity, to try the promise watcher."""

from controller.kube.objects import Key
from controller.local.documents import POD
from tests.harness import kinds
from tests.harness.objects import is_ready

CLIQUE = "s-0-web"
GROUP = "s-0-g"
MEMBERS = ("leader", "worker")


def _pod_spec(role, version):
    return {"containers": [{"name": "main", "image": f"{role}:{version}"}]}


def _clique(role, version, **spec):
    return {"name": role, "spec": {"roleName": role, "podSpec": _pod_spec(role, version), **spec}}


def pod_clique_set(version, *, replicas=1, min_available=1, delay="4h", **rolling_update):
    """A clique `web` of 3 pods, and a group `g` of 3 replicas of a leader and a worker."""
    block = {"rollingUpdate": rolling_update} if rolling_update else {}
    web = {**_clique("web", version, replicas=3, minAvailable=min_available), **block}
    group = {"name": "g", "cliqueNames": list(MEMBERS), "replicas": 3, **block}
    template = {
        "cliques": [web, *(_clique(role, version, replicas=1) for role in MEMBERS)],
        "podCliqueScalingGroups": [group],
        "terminationDelay": delay,
    }
    return {
        "apiVersion": kinds.GROVE,
        "kind": "PodCliqueSet",
        "metadata": {"name": "s"},
        "spec": {"replicas": replicas, "template": template},
    }


class Puppet:
    def __init__(self, world, client):
        self._world = world
        self._client = client

    async def apply(self, version, *, acknowledge=True, **options):
        applied = await self._world.apply(pod_clique_set(version, **options))
        if acknowledge:
            await self.set_status(observedGeneration=applied["metadata"]["generation"])

    async def set_status(self, **status):
        await self._world.patch("pcs", "s", {"status": status}, subresource="status")

    async def running(self, component, **options):
        """Three ready units on v1, and a set that asks for v2."""
        await self.apply("v1", **options)
        for index in range(3):
            await self.add(component, index, "v1")
        await self.apply("v2", **options)
        self._world.promises.mark()

    async def add(self, component, index, version):
        if component == CLIQUE:
            await self.add_pod("web", index, version)
        else:
            for role in MEMBERS:
                await self.add_pod(role, index, version)

    async def add_pod(self, role, unit, version, *, unit_hash=None, bound=True):
        labels = {
            "grove.io/podcliqueset-replica-index": "0",
            "grove.io/podclique": CLIQUE,
            "grove.io/podclique-pod-index": str(unit),
            "grove.io/podgang": "s-0",
            "tidegate.io/unit-hash": unit_hash or version,
        }
        owner = self._world.get("pcs", "s")
        spec = {"replicas": 3, "minAvailable": 1}
        if role != "web":
            owner = await self._child(kinds.GROUP, GROUP, owner, {**spec, "cliqueNames": MEMBERS})
            spec = {"replicas": 1, "minAvailable": 1}
            labels |= {
                "grove.io/podcliquescalinggroup": GROUP,
                "grove.io/podcliquescalinggroup-replica-index": str(unit),
                "grove.io/podclique": f"{GROUP}-{unit}-{role}",
                "grove.io/podclique-pod-index": "0",
            }
        clique = labels["grove.io/podclique"]
        owner = await self._child(kinds.CLIQUE, clique, owner, spec, {"grove.io/podgang": "s-0"})
        metadata = {**self._metadata(owner, labels), "generateName": f"{clique}-"}
        node = {"nodeName": "node-0"} if bound else {"schedulingGates": [{"name": "test/gate"}]}
        body = {"metadata": metadata, "spec": {**_pod_spec(role, version), **node}}
        name = (await self._client.create(POD, body)).metadata.name
        starts = bound and "never-ready" not in version
        await self._world.until(
            lambda: (is_ready if starts else bool)(self._world.get("pod", name))
        )

    def pods(self, component, index):
        if component == CLIQUE:
            labels = {"grove.io/podclique": CLIQUE, "grove.io/podclique-pod-index": str(index)}
            return self._world.pods(labels)
        return self._world.pods({"grove.io/podcliquescalinggroup-replica-index": str(index)})

    async def delete(self, component, index):
        for pod in self.pods(component, index):
            await self._client.delete(POD, Key(self._world.namespace, pod["metadata"]["name"]))
        await self._world.until(lambda: not self.pods(component, index))

    async def _child(self, resource, name, owner, spec, labels=None):
        if existing := self._world.get(resource.kind, name):
            return existing
        metadata = {**self._metadata(owner, labels or {}), "name": name}
        identity = {"apiVersion": resource.api_version, "kind": resource.kind}
        return await self._world.create({**identity, "metadata": metadata, "spec": spec})

    def _metadata(self, owner, labels):
        reference = {
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": owner["metadata"]["name"],
            "uid": owner["metadata"]["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
        return {
            "namespace": self._world.namespace,
            "labels": labels,
            "ownerReferences": [reference],
        }
