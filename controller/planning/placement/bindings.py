"""Keeps KAI's Topology in line with a ClusterTopologyBinding, and says whether it is."""

from typing import NamedTuple

from controller.api import conditions, labels
from controller.api.conditions import Finding
from controller.api.grove.topology import (
    KAI_SCHEDULER,
    TOPOLOGY_BINDING,
    BindingStatus,
    KaiTopology,
    SchedulerStatus,
    TopologyBinding,
)
from controller.kube.objects import Json

DRIFT = "SchedulerTopologyDrift"


class BindingPlan(NamedTuple):
    status: BindingStatus
    create: Json | None = None
    delete: KaiTopology | None = None  # its levels can't be edited


def topology_name(binding: TopologyBinding) -> str:
    return binding.reference_for(KAI_SCHEDULER) or binding.metadata.name


def plan_binding(
    binding: TopologyBinding, live: KaiTopology | None, refusal: str, now: float, *, has_kai: bool
) -> BindingPlan:
    """`refusal` is the API server's answer to the last such write, if it refused."""
    metadata, keys = binding.metadata, [each.key for each in binding.spec.levels]
    writes = has_kai and not binding.reference_for(KAI_SCHEDULER)
    statuses = [
        SchedulerStatus(name, each.topology_reference, False, 0, f"Tidegate can't read {name}'s")
        for each in binding.spec.scheduler_topology_bindings
        if (name := each.scheduler_name) != KAI_SCHEDULER
    ]
    theirs = [each.node_label for each in live.spec.levels] if live else None
    if writes or binding.reference_for(KAI_SCHEDULER):
        found = f"has the levels {', '.join(theirs)}" if theirs else "does not exist"
        name, generation = topology_name(binding), live.metadata.generation if live else 0
        message = "" if theirs == keys else refusal or f"the Topology {name} {found}"
        statuses.append(SchedulerStatus(KAI_SCHEDULER, name, not message, generation, message))
    drift = "; ".join(each.message for each in statuses if each.message)
    finding = Finding(DRIFT, bool(drift), "Drift" if drift else "InSync", drift)
    stamped = conditions.stamp([finding], binding.status.conditions, metadata.generation, now)
    status = BindingStatus(metadata.generation, stamped, tuple(statuses))
    if writes and live is None:
        own = {
            "name": metadata.name,
            "labels": {labels.MANAGED_BY: labels.MANAGER},
            "ownerReferences": [TOPOLOGY_BINDING.owner_reference(metadata)],
        }
        levels = [{"nodeLabel": key} for key in keys]
        return BindingPlan(status, create={"metadata": own, "spec": {"levels": levels}})
    owner = live.metadata.controller if live else None
    stale = writes and theirs != keys and owner is not None and owner.uid == metadata.uid
    return BindingPlan(status, delete=live if stale else None)
