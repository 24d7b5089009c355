"""Reads what a set owns from the caches."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

from controller.api import labels
from controller.api.core.builtin import AUTOSCALER, SERVICE
from controller.api.core.pod import POD, Pod
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import PodCliqueSet, SetStatus
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.sharing import COMPUTE_DOMAIN, RESOURCE_CLAIM
from controller.kube.objects import HasMetadata, Key, ObjectMeta, Resource
from controller.planning.workload.gang_scheduler import GangScheduler
from controller.planning.workload.observed import Children
from controller.planning.workload.rest import Name
from controller.planning.workload.window import Window
from controller.reconcilers.cluster import Cluster

T = TypeVar("T", bound=HasMetadata)


@dataclass(frozen=True, slots=True)
class _PodNames:
    cluster: Cluster
    namespace: str

    def __contains__(self, name: object) -> bool:
        return self.cluster.pods.get(Key(self.namespace, str(name))) is not None

    def stopping(self, name: str) -> Pod | None:
        pod = self.cluster.pods.get(Key(self.namespace, name))
        return pod if pod and pod.metadata.terminating else None


def observe_children(
    cluster: Cluster, owner: PodCliqueSet, narrow: tuple[Window, set[Name]] | None = None
) -> Children:
    metadata = owner.metadata
    window, shown = narrow or (None, set[Name]())

    def owned(resource: Resource[T], *owners: ObjectMeta) -> dict[str, T]:
        if window is None:
            return _by_name(x for each in owners for x in cluster.owned(resource, each))
        uids, informer = {each.uid for each in owners}, cluster.informer(resource)
        named = sorted(name for kind, name in shown if kind == resource.kind)
        found = filter(None, (informer.get(Key(metadata.namespace, name)) for name in named))
        return _by_name(x for x in found if (by := x.metadata.controller) and by.uid in uids)

    def pods_of(clique: ObjectMeta) -> Collection[Pod]:
        if window and clique.name in window.units:
            return owned(POD, clique).values()
        return cluster.owned(POD, clique)

    groups, gangs = owned(SCALING_GROUP, metadata), owned(POD_GANG, metadata)
    cliques = owned(POD_CLIQUE, metadata, *(each.metadata for each in groups.values()))
    pods = {name: pods_of(each.metadata) for name, each in cliques.items()}
    scheduler, _ = gang_scheduler(cluster, owner)
    pod_groups = (
        [cluster.owned(scheduler.resource, gang.metadata) for gang in gangs.values()]
        if scheduler
        else []
    )
    restarts = owner.spec.template.restarts_whole or owner.status.restarts
    watched = (pod for own in pods.values() if restarts for pod in own)
    return Children(
        cliques=cliques,
        groups=groups,
        gangs=gangs,
        pods={name: cluster.live(own) for name, own in pods.items()},
        services=owned(SERVICE, metadata),
        autoscalers=owned(AUTOSCALER, metadata),
        scheduler_groups=_by_name(each for own in pod_groups for each in own),
        resource_claims=_by_name(cluster.owned(RESOURCE_CLAIM, metadata)),
        compute_domains=_by_name(cluster.owned(COMPUTE_DOMAIN, metadata)),
        terminating=[pod for pod in watched if pod.metadata.terminating],
        disruption_budgets=cluster.budgets_in(metadata.namespace),
        pod_names=(names := _PodNames(cluster, metadata.namespace)),
        stopping=names.stopping,
        window=window,
    )


def gang_scheduler(cluster: Cluster, owner: PodCliqueSet) -> tuple[GangScheduler | None, str]:
    """The set's gang scheduler, or else the name of the CRD that it lacks."""
    scheduler = cluster.schedulers.get(owner.spec.template.scheduler_name)
    if scheduler is None or cluster.informer(scheduler.resource).installed:
        return scheduler, ""
    return None, f"{scheduler.resource.plural}.{scheduler.resource.group}"


def one_of_each_template(children: Children) -> Collection[Pod]:
    """A pod for each clique template of each revision that has any."""
    found = {}
    for own in children.pods.values():
        for pod in own:
            keys = pod.metadata.labels
            found[keys.get(labels.REVISION), keys.get(labels.TEMPLATE_HASH)] = pod
    return found.values()


def revisions_running(pods: Iterable[Pod], status: SetStatus) -> set[str]:
    """Also those that units are about to return on."""
    return {
        *(pod.metadata.labels.get(labels.REVISION, "") for pod in pods),
        *(unit.revision for each in status.drains for unit in each.displaced),
        *(revision for each in status.restarts for revision in each.revisions.values()),
    }


def _by_name(objects: Iterable[T]) -> dict[str, T]:
    return {each.metadata.name: each for each in objects}
