"""One pass of the real planner over a `Cluster`, in the order of the set's reconciler."""

from functools import lru_cache, partial

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.core.builtin import Node, NodeStatus
from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.api.times import to_datetime
from controller.kube.objects import Key, ObjectMeta
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.claims import Owner
from controller.planning.placement.queue import Queue
from controller.planning.workload.child_status import CliqueWithPods, clique_status, group_status
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.observed import Children
from controller.planning.workload.plan import plan_set
from controller.planning.workload.writes import Stage
from tests.proofs import promises
from tests.proofs.cluster import Live, UnitId
from tests.proofs.promises import Violation
from tests.proofs.workloads import compiled
from tests.sets.manifests import GPU

NAMESPACE = "proof"
CLIQUE, GROUP, GANG = "PodClique", "PodCliqueScalingGroup", "PodGang"
_KINDS = (CLIQUE, GROUP, GANG, "Service")
_MAX_ROUNDS = 20


@lru_cache
def node(name, gpus):
    return Node(ObjectMeta(name), status=NodeStatus({GPU: gpus, "pods": 110}))


def fresh_queue(cluster):
    room = Capacity()
    for name, gpus in cluster.nodes.items():
        room.set_node(node(name, gpus))
    for live in (*cluster.pods.values(), *cluster.terminating.values()):
        room.set_pod(live.pod)
    return Queue(room)


def claimant(owner):
    return Owner("PodCliqueSet", Key(NAMESPACE, owner))


def plan_pass(cluster, owner, queue, status=None):
    return plan_set(_inputs(cluster, owner, queue, status), queue, "waiter")


def plan_alone(cluster, owner):
    """The plan of a controller that has just started, once its line has judged every claim."""
    queue, ruled = fresh_queue(cluster), None
    for _ in range(_MAX_ROUNDS):
        desired, plan = plan_pass(cluster, owner, queue, ruled)
        ruled = desired.inputs.status
        changed = queue.needs_review and any(list(queue.review(cluster.now)))
        if not changed and queue.behind_own_set(claimant(owner)) == desired.inputs.queued:
            plan.wake_at += filter(None, [queue.next_lapse(cluster.now)])
            return desired, plan
    raise Violation("P5: the line and the set keep changing each other's minds")


def writes(cluster, owner, desired, plan):
    """Each as a name and a function of the cluster. Those to pods check the promises."""
    stored = cluster.sets[owner].status
    save = ("status", lambda cluster: cluster.store(owner, status=plan.status))
    early = plan.must_store_first(stored)
    children = plan.children
    creates = [("child", partial(_create_child, owner, each)) for each in children.creates]
    owns_pods = [each.resource.kind in (CLIQUE, GROUP) for each in children.creates]
    patches = {
        stage: [
            ("child", partial(_patch_child, owner, each)) for each in children.patches_at(stage)
        ]
        for stage in Stage
    }
    # Gangs that are given up or terminated go for their own reasons, not for an update's.
    forfeit = {*desired.terminated, *(each.name for each in plan.status.backoffs)}
    doomed = sorted((pod for bundle in plan.removals for pod in bundle), key=lambda pod: pod.ready)
    return [
        *([save] if early else []),
        *patches[Stage.FIRST],
        *(each for each, first in zip(creates, owns_pods, strict=True) if first),
        *(("delete", partial(_delete_pod, pod.metadata.name, forfeit)) for pod in doomed),
        *patches[Stage.BETWEEN],
        *(("create", partial(_create_pod, owner, each.body)) for each in plan.pod_creates),
        *(("patch", partial(_patch_pod, *each)) for each in plan.pod_patches),
        *([] if plan.removals else patches[Stage.LAST]),  # left to the pass that the deletes bring
        *(each for each, first in zip(creates, owns_pods, strict=True) if not first),
        *(("child", partial(_delete_child, owner, each)) for each in children.deletes),
        *([save] if not early and plan.status != stored else []),
    ]


def refresh_child_statuses(cluster, owner):
    """What the children's own reconcilers do. Gang termination goes by it."""
    children = _children(cluster, owner)
    with_pods = [
        CliqueWithPods(each, children.pods[name]) for name, each in children.cliques.items()
    ]
    for each in with_pods:
        _put(cluster, owner, CLIQUE, replace(each.clique, status=clique_status(each, cluster.now)))
    for name, group in children.groups.items():
        own = [each for each in with_pods if each.clique.metadata.labels.get(labels.GROUP) == name]
        _put(cluster, owner, GROUP, replace(group, status=group_status(group, own, cluster.now)))


def _inputs(cluster, owner, queue, status):
    stored = cluster.sets[owner]
    spec, revision = compiled(stored.workload)
    if revision.hash not in stored.revisions:
        cluster.store(owner, revisions=stored.revisions | {revision.hash: revision})
    steering = {labels.PAUSED: "true"} if stored.workload.paused else {}
    if stored.workload.retry:
        steering[labels.RETRY] = str(stored.workload.retry)
    return SetPlanInput(
        ObjectMeta(owner, NAMESPACE, uid=owner, generation=1, annotations=steering),
        spec,
        revision,
        status or stored.status,
        cluster.sets[owner].revisions,
        _children(cluster, owner),
        cluster.now,
        queued=queue.behind_own_set(claimant(owner)),
    )


def _children(cluster, owner):
    cliques, groups, gangs, services = (cluster.sets[owner].children.get(k, {}) for k in _KINDS)
    pods = {name: [] for name in cliques}
    for live in cluster.pods.values():
        if live.unit.owner == owner:
            pods[live.clique].append(live.pod)
    names = cluster.pods.keys() | cluster.terminating.keys()
    return Children(cliques, groups, gangs, pods, services, pod_names=names)


def _put(cluster, owner, kind, child):
    children = cluster.sets[owner].children
    same_kind = children.get(kind, {}) | {child.metadata.name: child}
    cluster.store(owner, children=children | {kind: same_kind})


def _create_child(owner, create, cluster):
    child = create.resource.decode(msgspec.json.encode(create.body))
    _put(cluster, owner, create.resource.kind, child)


def _patch_child(owner, patch, cluster):
    body = msgspec.to_builtins(patch.live)
    for operation in patch.operations:
        *parents, last = operation["path"].split("/")[1:]
        holder, key = body, last.replace("~1", "/")
        for parent in parents:
            holder = holder.setdefault(parent, {})
        if operation.get("value") is None:
            holder.pop(key, None)
        else:
            holder[key] = operation["value"]
    _put(cluster, owner, patch.resource.kind, patch.resource.decode(msgspec.json.encode(body)))


def _delete_child(owner, delete, cluster):
    children, name = cluster.sets[owner].children, delete.live.metadata.name
    kind = delete.resource.kind
    if kind == CLIQUE and any(live.clique == name for live in cluster.pods.values()):
        raise Violation(f"P6: {name} was deleted while it had pods")
    kept = {key: child for key, child in children[kind].items() if key != name}
    cluster.store(owner, children=children | {kind: kept})


def _delete_pod(name, forfeit, cluster):
    if name in cluster.pods:
        unit = cluster.pods[name].unit
        replica = f"{unit.owner}-{unit.replica}"
        if not forfeit & {replica, f"{replica}-{unit.component}-{unit.index}"}:
            promises.check_deletion(cluster, cluster.pods[name])
        cluster.delete(name)


def _create_pod(owner, body, cluster):
    metadata, spec = body["metadata"], body["spec"]
    own, container = metadata["labels"], spec["containers"][0]
    replica = int(own[labels.SET_REPLICA])
    component = own.get(labels.GROUP, own[labels.CLIQUE]).removeprefix(f"{owner}-{replica}-")
    index = int(own.get(labels.GROUP_REPLICA, own[labels.POD_INDEX]))
    gpus = container["resources"]["limits"][GPU]
    pod = Pod(
        ObjectMeta(
            metadata["name"],
            NAMESPACE,
            uid=f"{metadata['name']}@{cluster.now}",
            creation_timestamp=to_datetime(int(cluster.now)),
            labels=own,
            annotations=metadata["annotations"],
        ),
        Demand(((GPU, gpus * 1000), ("pods", 1000))),
        gates=tuple(gate["name"] for gate in spec["schedulingGates"]),
    )
    unit = UnitId(owner, replica, component, index)
    live = Live(unit, own[labels.CLIQUE], container["image"], gpus, "initContainers" in spec, pod)
    promises.check_creation(cluster, live)
    cluster.pods[live.name] = live


def _patch_pod(pod, patch, cluster):
    if live := cluster.pods.get(pod.metadata.name):
        merged = {
            name: {
                key: value
                for key, value in (getattr(pod.metadata, name) | changes).items()
                if value is not None
            }
            for name, changes in patch.get("metadata", {}).items()
        }
        gates = () if "spec" in patch else pod.gates
        cluster.change(live, metadata=replace(pod.metadata, **merged), gates=gates)
