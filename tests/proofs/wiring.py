"""Connects the controller's real reconcilers to a `Cluster` made of plain data.

They read through caches and write through a `Writer`, so those two are all that is replaced. Every
write is checked against the promises as it is made.
"""

from types import SimpleNamespace

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.core import builtin
from controller.api.core.disruption_budget import DISRUPTION_BUDGET
from controller.api.core.pod import POD
from controller.api.grove import sharing
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.topology import TOPOLOGY_BINDING
from controller.api.times import to_datetime
from controller.kube.errors import Forbidden, NotFound
from controller.kube.watch_events import Added, Deleted, Updated
from controller.reconcilers import cluster as real
from controller.reconcilers.metrics import UpdateMetrics
from controller.reconcilers.pod_events import PodEvents
from controller.reconcilers.refusals import ChildRefusals
from controller.reconcilers.samples import Samples
from tests.proofs import promises
from tests.proofs.cluster import CLIQUE, GROUP, SERVICE, SET, START, Live, UnitId
from tests.proofs.promises import Violation
from tests.proofs.witness import Witness
from tests.sets.manifests import GPU


def _nothing(*_, **__):
    return None


class Cache:
    """An informer with no lag. `Fleet` does the waking."""

    on_installed = staticmethod(_nothing)
    installed = True

    def __init__(self, cluster, resource):
        self._cluster, self.resource = cluster, resource
        self._handlers, self._seen = [], {}

    def subscribe(self, handler):
        self._handlers.append(handler)

    def send_events(self):
        before, self._seen = self._seen, {each.metadata.key: each for each in self.all()}
        for key in {**before, **self._seen}:
            if (old := before.get(key)) is not (new := self._seen.get(key)):
                event = Updated(old, new) if old and new else Added(new) if new else Deleted(old)
                for handler in self._handlers:
                    handler(event)

    def get(self, key):
        return self._cluster.all(self.resource.kind).get(key.name)

    def all(self):
        return self._cluster.all(self.resource.kind).values()

    def add_index(self, keys):
        def get(key):
            return [each for each in self.all() if key in keys(each)]

        return SimpleNamespace(get=get, count=lambda key: len(get(key)))


class PodCache(Cache):
    def get(self, key):
        live = self._cluster.pods.get(key.name) or self._cluster.terminating.get(key.name)
        return live and live.pod

    def all(self):
        both = self._cluster.pods, self._cluster.terminating
        return [live.pod for pods in both for live in pods.values()]


class Caches(real.Cluster):
    """Routers obey at once and have no load, and every dry run passes."""

    def __init__(self, cluster):
        self._cluster, self.settings, self.clock = cluster, real.Settings(), lambda: cluster.now
        self.sets, self.cliques = self.informer(POD_CLIQUE_SET), self.informer(POD_CLIQUE)
        self.groups, self.gangs = self.informer(SCALING_GROUP), self.informer(POD_GANG)
        self.pods, self.services = self.informer(POD), self.informer(builtin.SERVICE)
        self._pods_by_clique_name = self.pods.add_index(real._clique_name)
        self.autoscalers = self.informer(builtin.AUTOSCALER)
        self.revisions = self.informer(builtin.CONTROLLER_REVISION)
        self.priority_classes = self.informer(builtin.PRIORITY_CLASS)
        self.disruption_budgets = self.informer(DISRUPTION_BUDGET)
        self.nodes, self.bindings = self.informer(builtin.NODE), self.informer(TOPOLOGY_BINDING)
        self.resource_claims = self.informer(sharing.RESOURCE_CLAIM)
        self.claim_templates = self.informer(sharing.RESOURCE_CLAIM_TEMPLATE)
        self.compute_domains = self.informer(sharing.COMPUTE_DOMAIN)
        self.schedulers, self.child_refusals = {}, ChildRefusals()
        self.update_metrics, self.events = UpdateMetrics(), []
        self.recorder = SimpleNamespace(normal=self._event, warning=self._event, forget=_nothing)
        self.client = SimpleNamespace(create=self._dry_run, get=self._get)
        self.pod_events = PodEvents(self.client, self.pods)
        self.routers = SimpleNamespace(
            subscribe=_nothing,
            samples=Samples(),
            drained=lambda pod: True,
            have_seen=lambda key, routing: True,
            in_flight=lambda pod: 0,
            warmups=lambda key: {},
            average=lambda *_, **__: 0.0,
            load=lambda key: SimpleNamespace(
                known=True, known_for=self.clock() - START, in_flight=0
            ),
        )
        self.reconcile, self.writer, self._large = {}, None, False

    def informer(self, resource):
        return (PodCache if resource is POD else Cache)(self._cluster, resource)

    def owned(self, resource, owner):
        found = self.informer(resource).all()
        return [each for each in found if _owner_uid(each) == owner.uid]

    def draining_nodes(self):
        return {name: self._cluster.node(name) for name in self._cluster.cordoned}

    on_drain_marks = on_definition = staticmethod(_nothing)

    def budgets_in(self, namespace):
        return list(self.disruption_budgets.all())

    def controller(self, name, reconcile, workers):
        self.reconcile[name] = reconcile
        return SimpleNamespace(enqueue=_nothing, writer=lambda key: self.writer)

    def send_events(self):
        """Only a large set's focus needs them."""
        self._large = self._large or len(self._cluster.pods) > 16
        if self._large:
            for each in (self.cliques, self.groups, self.gangs, self.services, self.pods):
                each.send_events()

    def _event(self, resource, owner, reason, message):
        self.events.append((owner.name, reason))

    async def _dry_run(self, resource, body, *, dry_run, strict):
        assert dry_run

    async def _get(self, resource, key):
        raise NotFound(404, "NotFound", str(key))


class Writer:
    """Of one pass. `written` is called with the kind and the object after each write."""

    def __init__(self, cluster, written):
        self._cluster, self._written = cluster, written
        self.refusals = set()
        self.dead = None  # what every further write raises

    async def create(self, informer, body, *, strict=False):
        cluster, resource = self._cluster, informer.resource
        self._admit(f"create {resource.kind}")
        made = resource.decode(msgspec.json.encode(body))
        if existing := informer.get(made.metadata.key):
            return existing
        uid, born = f"{made.metadata.name}@{cluster.now}", to_datetime(int(cluster.now))
        metadata = replace(made.metadata, uid=uid, creation_timestamp=born, generation=1)
        made = replace(made, metadata=metadata)
        if resource is POD:
            live = _live(cluster, made, body["spec"])
            promises.check_creation(cluster, live)
            if not made.gates:
                promises.check_release(cluster, live)
            cluster.pods[live.name] = live
        else:
            cluster.put(resource.kind, made)
        return self._done("create", resource, made)

    async def patch(self, informer, obj, body, *, kind="merge", guarded=False, strict=False):
        cluster, resource = self._cluster, informer.resource
        self._admit(f"update {resource.kind}")
        current = informer.get(obj.metadata.key)
        if current is None or current.metadata.terminating:
            raise NotFound(404, "NotFound", obj.metadata.name)
        if resource is POD:
            return self._done("update", resource, self._patch_pod(current, body))
        patched = _patched(resource, current, body) if kind == "json" else replace(current, **body)
        if _template_count(patched) != _template_count(current):
            self._forget_scale(current)
        if _order(patched) != _order(current):
            self._swap(resource.kind, patched)
        return self._done("update", resource, cluster.put(resource.kind, patched))

    async def update_status(self, informer, obj, status):
        cluster, resource, name = self._cluster, informer.resource, obj.metadata.name
        self._admit("status")
        current = informer.get(obj.metadata.key)
        saved = cluster.put(resource.kind, replace(current, status=status))
        if resource.kind == SERVICE:
            staying = cluster.routed & {live.set_name for live in cluster.pods.values()}
            cluster.routed = staying | {x.revision for x in status.routing.targets if x.weight}
        if name in cluster.witnesses:
            promises.check_status(cluster, name, current.status, status)
        return self._done("status", resource, saved)

    async def delete(self, informer, obj, *, guarded=False):
        cluster, resource = self._cluster, informer.resource
        self._admit(f"delete {resource.kind}")
        if resource is not POD:
            self._collect(resource.kind, obj)
        elif live := cluster.pods.get(obj.metadata.name):
            promises.check_deletion(cluster, live)
            cluster.delete(live.name)
            cluster.tell(live.unit.owner, Witness.removed, cluster, live)
        self._done("delete", resource, obj)

    def _swap(self, kind, child):
        cluster = self._cluster
        witness = cluster.witnesses[child.metadata.labels[labels.PART_OF]]
        before = witness.parts(cluster)
        cluster.put(kind, child)
        for part, after in zip(before, witness.parts(cluster), strict=True):
            for old, new in zip(part.indices, after.indices, strict=True):
                if old != new:
                    promises.check_swap(cluster, witness, part, before, old, new)
                    for index, retired in ((old, True), (new, False)):
                        pods = part.units[index]
                        cluster.pods |= {x.name: x._replace(retired=retired) for x in pods}

    def _admit(self, write):
        if self.dead:
            raise self.dead
        if write in self._cluster.refused:
            self.refusals.add(write)
            raise Forbidden(403, "Forbidden", "denied by policy")

    def _done(self, verb, resource, obj):
        self._cluster.mid_run = True
        self._written(verb, resource.kind, obj)
        return obj

    def _patch_pod(self, pod, patch):
        merged = {
            name: {
                key: value
                for key, value in (getattr(pod.metadata, name) | changes).items()
                if value is not None
            }
            for name, changes in patch.get("metadata", {}).items()
        }
        live = self._cluster.pods[pod.metadata.name]
        if labels.DRAINING in merged.get("annotations", ()) and not pod.draining:
            promises.check_drain(self._cluster, live)
        gates = () if "spec" in patch else pod.gates
        if pod.gates and not gates:
            promises.check_release(self._cluster, live)
        self._cluster.change(live, metadata=replace(pod.metadata, **merged), gates=gates)
        return self._cluster.pods[live.name].pod

    def _collect(self, kind, obj):
        """Deletes it with all that it owns, as the garbage collector does."""
        cluster, uid = self._cluster, obj.metadata.uid
        if any(_owner_uid(live.pod) == uid for live in cluster.pods.values()):
            raise Violation(f"P6: {obj.metadata.name} was deleted while it had pods")
        cluster.remove(kind, obj.metadata.name)
        if kind in (CLIQUE, GROUP):
            self._forget_scale(obj)
        for kind, objects in list(cluster.objects.items()):
            for each in objects.values():
                if _owner_uid(each) == uid:
                    self._collect(kind, each)

    def _forget_scale(self, child):
        """A `/scale` lasts until the template's count is passed down, or the child goes."""
        owner, name = child.metadata.labels[labels.PART_OF], child.metadata.name
        if owner in self._cluster.witnesses:
            replica, _, component = name.removeprefix(f"{owner}-").partition("-")
            self._cluster.tell(owner, Witness.child_reset, int(replica), component)


def _owner_uid(obj):
    references = obj.metadata.owner_references
    return references[0].uid if references else None


def _template_count(obj):
    return obj.metadata.annotations.get(labels.TEMPLATE_REPLICAS)


def _order(obj):
    return obj.metadata.annotations.get(labels.INDICES)


def _patched(resource, current, operations):
    body = msgspec.json.decode(msgspec.json.encode(current))
    for operation in operations:
        *parents, last = operation["path"].split("/")[1:]
        holder, key = body, last.replace("~1", "/")
        for parent in parents:
            holder = (
                holder[int(parent)] if isinstance(holder, list) else holder.setdefault(parent, {})
            )
        if operation.get("value") is None:
            holder.pop(key, None)
        else:
            holder[key] = operation["value"]
    body["metadata"]["generation"] = current.metadata.generation + 1
    return resource.decode(msgspec.json.encode(body))


def _live(cluster, pod, spec):
    own, container = pod.metadata.labels, spec["containers"][0]
    image, gpus = container["image"], int(container["resources"]["limits"][GPU])
    owner, replica = own[labels.PART_OF], int(own[labels.SET_REPLICA])
    component = own.get(labels.GROUP, own[labels.CLIQUE]).removeprefix(f"{owner}-{replica}-")
    index = int(own.get(labels.GROUP_REPLICA, own[labels.POD_INDEX]))
    unit = UnitId(owner, replica, component, index)
    if service := cluster.all(SET)[owner].metadata.controller:
        (model,) = cluster.workload(service.name).components
        row = f"{image}x{gpus}.{replica if model.grouped else index}"
        unit = UnitId(service.name, 0, model.name, row)
    return Live(unit, own[labels.CLIQUE], image, gpus, "initContainers" in spec, pod)
