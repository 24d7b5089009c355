"""All that users and the world can do to disturb an update, for the search and the histories.

Each kind of move yields its cases for one set or service, as a label and a function of the cluster.
"""

from functools import partial

from tests.proofs.cluster import CLIQUE, DRAINED, GROUP, Cluster

MAX_REPLICAS = 3
REFUSALS = ("create ControllerRevision", "status", "update PodClique", "create PodGang")


def crash(cluster, owner):
    """A second crash of the same pod makes a loop."""
    for unit, pods in cluster.units(owner).items():
        last = max(pods, key=lambda each: each.clique)
        if last.pod.node and not last.crashed:
            yield f"crash {unit}", each_of([last], Cluster.crash)


def lose(cluster, owner):
    for unit, pods in cluster.units(owner).items():
        yield f"lose {unit}", each_of(pods, Cluster.lose)
        if len(pods) > 1:
            last = max(pods, key=lambda each: each.clique)
            yield f"lose a pod of {unit}", each_of([last], Cluster.lose)


def split(cluster, owner):
    for unit, pods in cluster.units(owner).items():
        if len(pods) > 1 and cluster.schedulable(pods[-1]):
            yield f"place a pod of {unit}", each_of(pods[-1:], Cluster.schedule)


def cordon(cluster, owner):
    """The node of any one pod. Later, that same node is opened and cordoned again."""
    if cluster.cordoned:
        yield "uncordon", Cluster.uncordon
    elif DRAINED in cluster.nodes:
        yield "cordon again", Cluster.cordon
    for unit, pods in {} if DRAINED in cluster.nodes else cluster.units(owner).items():
        last = max(pods, key=lambda each: each.clique)
        if last.pod.node:
            yield f"cordon under {unit}", partial(Cluster.cordon_under, live=last)


def evict(cluster, owner):
    for unit, pods in cluster.units(owner).items():
        for live in pods:
            if live.pod.node in cluster.cordoned and cluster.may_evict(live):
                yield f"evict a pod of {unit}", each_of([live], Cluster.lose)


def capacity(cluster, owner):
    step = cluster.workload(owner).components[0].unit_gpus
    for node, gpus in (each for each in cluster.nodes.items() if each[0] != DRAINED):
        for change in sorted({-step, -1, step}):
            resize = partial(Cluster.resize, node=node, gpus=max(0, gpus + change))
            yield f"capacity {change:+}", resize


def scale(cluster, owner):
    """minAvailable comes down with it, or the API server would refuse the edit."""
    workload = cluster.workload(owner)
    for each in workload.components:
        for replicas in (each.replicas - 1, each.replicas + 1):
            if 1 <= replicas <= max(MAX_REPLICAS, each.replicas):
                minimum = min(each.min_available, replicas)
                edited = workload.edit(each.name, replicas=replicas, min_available=minimum)
                yield from _edit(cluster, owner, f"scale {each.name} to {replicas}", edited)


def zero(cluster, owner):
    """The whole set or service, and back."""
    workload = cluster.workload(owner)
    if workload.service:
        edited = workload.edit(replicas=int(not workload.components[0].replicas))
    else:
        edited = workload._replace(replicas=int(not workload.replicas))
    yield from _edit(cluster, owner, "scale to zero or back", edited)


def replicas(cluster, owner):
    workload = cluster.workload(owner)
    for count in () if workload.service else (workload.replicas - 1, workload.replicas + 1):
        if 1 <= count <= MAX_REPLICAS:
            edited = workload._replace(replicas=count)
            yield from _edit(cluster, owner, f"scale the set to {count}", edited)


def child_scale(cluster, owner):
    """`/scale` on a component's child: by one, or to zero and back."""
    for part in cluster.witnesses[owner].parts(cluster):
        component = part.component
        name = f"{owner}-{part.replica}-{component.name}"
        if name in cluster.all(GROUP if component.grouped else CLIQUE):
            counts = {0, part.wanted - 1, part.wanted + 1} if part.wanted else {component.replicas}
            for count in sorted(counts & set(range(MAX_REPLICAS + 1))):
                where = {"owner": owner, "replica": part.replica, "component": component.name}
                yield f"/scale {name} to {count}", partial(Cluster.scale, **where, count=count)


def revert(cluster, owner):
    yield from _edit(cluster, owner, "revert", cluster.workload(owner).edit(image="v1", gpus=1))


def supersede(cluster, owner):
    yield from _edit(cluster, owner, "edit to v3", cluster.workload(owner).edit(image="v3"))


def surge(cluster, owner):
    workload = cluster.workload(owner)
    for each in workload.components:
        new = {"surge": 1, "unavailable": 0} if each.surge == 0 else {"surge": 0, "unavailable": 1}
        label = f"maxSurge {new['surge']} for {each.name}"
        yield from _edit(cluster, owner, label, workload.edit(each.name, **new))


def keep(cluster, owner):
    workload = cluster.workload(owner)
    for each in () if workload.service else workload.components:
        edited = workload.edit(each.name, keeps=not each.keeps)
        yield from _edit(cluster, owner, f"keepSurge on or off for {each.name}", edited)


def at_once(cluster, owner):
    workload = cluster.workload(owner)
    for count in () if workload.replicas < 2 else range(1, workload.replicas + 1):
        edited = workload._replace(at_once=count)
        yield from _edit(cluster, owner, f"maxConcurrentReplicas {count}", edited)


def minimum(cluster, owner):
    workload = cluster.workload(owner)
    for each in () if workload.service else workload.components:
        count = 1 if each.min_available > 1 else each.replicas
        edited = workload.edit(each.name, min_available=count)
        yield from _edit(cluster, owner, f"minAvailable {count} for {each.name}", edited)


def on_delete(cluster, owner):
    workload = cluster.workload(owner)
    if not workload.service:
        edited = workload._replace(on_delete=not workload.on_delete)
        yield from _edit(cluster, owner, "OnDelete on or off", edited)


def invalid(cluster, owner):
    """Only once the controller has stored the spec, so it is plain which one stays in force."""
    witness = cluster.witnesses[owner]
    if witness.written.invalid:
        yield _steer(cluster, owner, "fix the spec", invalid=False)
    elif witness.stored and not cluster.refused:
        yield _steer(cluster, owner, "make the spec invalid", invalid=True)


def pause(cluster, owner):
    paused = cluster.workload(owner).paused
    yield _steer(cluster, owner, "resume" if paused else "pause", paused=not paused)


def abort(cluster, owner):
    workload = cluster.workload(owner)
    if workload.abort != workload.revision:
        yield _steer(cluster, owner, "abort", abort=workload.revision)


def retry(cluster, owner):
    """`tidegate retry` removes the abort annotation. A person with kubectl may not."""
    workload = cluster.workload(owner)
    yield _steer(cluster, owner, "retry", retry=workload.retry + 1, abort=None)
    if workload.abort:
        yield _steer(cluster, owner, "retry by hand", retry=workload.retry + 1)


def refuse(cluster, owner):
    if cluster.refused:
        yield "allow all writes", partial(_refuse, frozenset())
    for write in () if cluster.refused else REFUSALS:
        yield f"refuse {write}", partial(_refuse, frozenset({write}))


WORLD = (crash, lose, split, capacity, refuse)
EDITS = (scale, zero, replicas, child_scale, revert, supersede, surge, minimum, on_delete, invalid)
STEERING = (pause, abort, retry)
ALL = (*WORLD, *EDITS, *STEERING)
DRAINS = (cordon, evict)  # for workloads with `moves`
SPEEDS = (keep, at_once)


def each_of(pods, act):
    def move(cluster):
        for live in pods:
            act(cluster, live)

    return move


def _edit(cluster, owner, label, edited):
    if edited != cluster.workload(owner) and not edited.invalid:
        yield label, partial(Cluster.apply, owner=owner, workload=edited)


def _steer(cluster, owner, label, **changes):
    edited = cluster.workload(owner)._replace(**changes)
    return label, partial(Cluster.apply, owner=owner, workload=edited)


def _refuse(writes, cluster):
    cluster.refused = writes
