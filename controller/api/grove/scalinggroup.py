"""PodCliqueScalingGroup: replicas of several cliques that scale and update as one."""

from typing import Annotated

import msgspec

from controller.api.conditions import MIN_AVAILABLE_BREACHED, Conditions, ObservedGeneration
from controller.api.grove.podcliqueset import GROVE
from controller.api.grove.progress import Progress, Surge, Tally
from controller.api.grove.template import Count
from controller.api.schema import Column, Crd, condition_column, doc
from controller.kube.objects import Model, ObjectMeta, Resource


class GroupSpec(Model, frozen=True):
    """Written by the PodCliqueSet. Only `replicas` is for others to change, through /scale."""

    clique_names: Annotated[tuple[str, ...], doc("Its members, as named in the template.")]
    replicas: Annotated[Count, doc("Copies of the members, not counting surge.", default=1)] = 1
    min_available: Annotated[Count, doc("Replicas that must stay ready.", default=1)] = 1

    @property
    def minimum(self) -> int:
        return min(self.min_available, self.replicas)


class GroupProgress(Progress, frozen=True):
    """The latest update. It is running while `updateEndedAt` is absent."""

    pod_clique_set_generation_hash: Annotated[str, doc("The set's target.")] = ""
    updated_pod_cliques_count: Annotated[Tally, doc("Member cliques that are updated.")] = 0
    total_pod_cliques_count: Annotated[Tally, doc("Member cliques.")] = 0


class GroupStatus(Model, frozen=True):
    """Counts of the group's replicas."""

    observed_generation: ObservedGeneration = -1
    conditions: Conditions = ()
    replicas: Annotated[Tally, doc("A copy of spec.replicas.")] = 0
    scheduled_replicas: Annotated[Tally, doc("Replicas whose members are all placed.")] = 0
    available_replicas: Annotated[Tally, doc("Replicas whose members are all ready.")] = 0
    updated_replicas: Annotated[Tally, doc("Available replicas on the target revision.")] = 0
    surge: Surge | None = None
    selector: Annotated[str, doc("Selects the first pod of each replica, for an HPA.")] = ""
    current_pod_clique_set_generation_hash: Annotated[str, doc("Moves once it is updated.")] = ""
    healthy_epoch: Annotated[
        str, doc("The tidegate.io/epoch of its pods when it last met minAvailable.")
    ] = ""
    update_progress: GroupProgress | None = None


class ScalingGroup(Model, frozen=True):
    """Replicas of several cliques that scale and update as one. Made by a PodCliqueSet."""

    metadata: ObjectMeta
    spec: GroupSpec
    status: GroupStatus = GroupStatus()


SCALING_GROUP = Resource(
    GROVE,
    "PodCliqueScalingGroup",
    "podcliquescalinggroups",
    msgspec.json.Decoder(ScalingGroup).decode,
)
CRD = Crd(
    SCALING_GROUP,
    ScalingGroup,
    "pcsg",
    [
        Column("MinAvail", "integer", ".spec.minAvailable"),
        Column("Replicas", "integer", ".status.replicas"),
        Column("Available", "integer", ".status.availableReplicas"),
        Column("Scheduled", "integer", ".status.scheduledReplicas"),
        Column("Updated", "integer", ".status.updatedReplicas"),
        Column("PCLQs-Updated", "integer", ".status.updateProgress.updatedPodCliquesCount"),
        Column("PCLQs-Total", "integer", ".status.updateProgress.totalPodCliquesCount"),
        Column("Surge", "integer", ".status.surge.replicas", wide=True),
        condition_column("MinBreached", MIN_AVAILABLE_BREACHED, wide=True),
    ],
    scale_selector=".status.selector",
)
