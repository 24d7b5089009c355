"""Reads what a set owns from the caches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from controller.api import labels
from controller.api.core.builtin import AUTOSCALER, SERVICE
from controller.api.core.pod import POD, Pod
from controller.api.grove.podcliqueset import PodCliqueSet, SetStatus
from controller.api.grove.podgang import POD_GANG
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.grove.sharing import COMPUTE_DOMAIN, RESOURCE_CLAIM
from controller.kube.objects import HasMetadata, Key
from controller.planning.workload.gang_scheduler import GangScheduler
from controller.planning.workload.observed import Children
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


def observe_children(cluster: Cluster, owner: PodCliqueSet) -> Children:
    metadata = owner.metadata
    cliques = _by_name(cluster.cliques_of_set(metadata))
    gangs = _by_name(cluster.owned(POD_GANG, metadata))
    scheduler, _ = gang_scheduler(cluster, owner)
    pod_groups = (
        [cluster.owned(scheduler.resource, gang.metadata) for gang in gangs.values()]
        if scheduler
        else []
    )
    restarts = owner.spec.template.restarts_whole or owner.status.restarts
    watched = (
        pod for each in cliques.values() if restarts for pod in cluster.owned(POD, each.metadata)
    )
    return Children(
        cliques=cliques,
        groups=_by_name(cluster.owned(SCALING_GROUP, metadata)),
        gangs=gangs,
        pods={name: cluster.live_pods(each) for name, each in cliques.items()},
        services=_by_name(cluster.owned(SERVICE, metadata)),
        autoscalers=_by_name(cluster.owned(AUTOSCALER, metadata)),
        scheduler_groups=_by_name(each for owned in pod_groups for each in owned),
        resource_claims=_by_name(cluster.owned(RESOURCE_CLAIM, metadata)),
        compute_domains=_by_name(cluster.owned(COMPUTE_DOMAIN, metadata)),
        terminating=[pod for pod in watched if pod.metadata.terminating],
        disruption_budgets=cluster.budgets_in(metadata.namespace),
        pod_names=(names := _PodNames(cluster, metadata.namespace)),
        stopping=names.stopping,
    )


def gang_scheduler(cluster: Cluster, owner: PodCliqueSet) -> tuple[GangScheduler | None, str]:
    """The set's gang scheduler, or else the name of the CRD that it lacks."""
    scheduler = cluster.schedulers.get(owner.spec.template.scheduler_name)
    if scheduler is None or cluster.informer(scheduler.resource).installed:
        return scheduler, ""
    return None, f"{scheduler.resource.plural}.{scheduler.resource.group}"


def revisions_running(children: Children, status: SetStatus) -> set[str]:
    """Also those that units are about to return on."""
    pods = (pod for own in children.pods.values() for pod in own)
    return {
        *(pod.metadata.labels.get(labels.REVISION, "") for pod in pods),
        *(unit.revision for each in status.drains for unit in each.displaced),
        *(revision for each in status.restarts for revision in each.revisions.values()),
    }


def other_manager(children: Children) -> str | None:
    managers = (
        child.metadata.labels.get(labels.MANAGED_BY, labels.MANAGER)
        for kind in (children.cliques, children.groups, children.gangs)
        for child in kind.values()
    )
    return next((manager for manager in managers if manager != labels.MANAGER), None)


def _by_name(objects: Iterable[T]) -> dict[str, T]:
    return {each.metadata.name: each for each in objects}
