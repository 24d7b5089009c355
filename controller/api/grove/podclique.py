"""PodClique: the pods of one role in one replica."""

from typing import Annotated

import msgspec

from controller.api.conditions import MIN_AVAILABLE_BREACHED, Conditions, ObservedGeneration
from controller.api.grove.podcliqueset import GROVE
from controller.api.grove.progress import Progress, Surge, Tally
from controller.api.grove.template import AutoScaling, Count
from controller.api.schema import Column, Crd, condition_column, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource


class PodCliqueSpec(Model, frozen=True):
    """Written by the PodCliqueSet. Only `replicas` is for others to change, through /scale."""

    replicas: Annotated[Count, doc("Pods, not counting surge.", default=0)] = 0
    min_available: Annotated[Count, doc("Pods that must stay ready.")] = 1
    role_name: Annotated[str, doc("What the clique does.")] = ""
    starts_after: Annotated[tuple[str, ...], doc("PodCliques that must be ready first.")] = ()
    auto_scaling_config: AutoScaling | None = None

    @property
    def minimum(self) -> int:
        return min(self.min_available, self.replicas)


class CliqueProgress(Progress, frozen=True):
    """The latest update. It is running while `updateEndedAt` is absent."""

    pod_template_hash: Annotated[str, doc("The clique's target.")] = ""
    pod_clique_set_generation_hash: Annotated[str, doc("The set's target.")] = ""


class PodCliqueStatus(Model, frozen=True):
    """Counts of the clique's pods. Terminating pods are not counted."""

    observed_generation: ObservedGeneration = -1
    conditions: Conditions = ()
    replicas: Annotated[Tally, doc("Pods, not counting surge.")] = 0
    ready_replicas: Annotated[Tally, doc("Those that are ready.")] = 0
    scheduled_replicas: Annotated[Tally, doc("Those that have a node.")] = 0
    schedule_gated_replicas: Annotated[Tally, doc("Those behind a scheduling gate.")] = 0
    updated_replicas: Annotated[Tally, doc("Those on the target template.")] = 0
    surge: Surge | None = None
    hpa_pod_selector: Annotated[str, doc("Selects its pods. Unset in a scaling group.")] = ""
    current_pod_template_hash: Annotated[str, doc("Moves once all pods are updated.")] = ""
    current_pod_clique_set_generation_hash: Annotated[str, doc("The same, for the set.")] = ""
    update_progress: CliqueProgress | None = None


class PodClique(Model, frozen=True):
    """As cached: without the pod template, which is read from the set's revisions instead."""

    metadata: ObjectMeta
    spec: PodCliqueSpec
    status: PodCliqueStatus = PodCliqueStatus()


class _StoredSpec(PodCliqueSpec, frozen=True):
    __doc__ = PodCliqueSpec.__doc__

    pod_spec: Annotated[Json, doc("The core/v1 PodSpec that its pods are moving to.")] = {}


class _Stored(Model, frozen=True):
    """The pods of one role in one replica. Made by a PodCliqueSet."""

    spec: _StoredSpec
    status: PodCliqueStatus = PodCliqueStatus()


POD_CLIQUE = Resource(GROVE, "PodClique", "podcliques", msgspec.json.Decoder(PodClique).decode)
CRD = Crd(
    POD_CLIQUE,
    _Stored,
    "pclq",
    [
        Column("MinAvail", "integer", ".spec.minAvailable"),
        Column("Replicas", "integer", ".status.replicas"),
        Column("Ready", "integer", ".status.readyReplicas"),
        Column("Scheduled", "integer", ".status.scheduledReplicas"),
        Column("Updated", "integer", ".status.updatedReplicas"),
        Column("Surge", "integer", ".status.surge.replicas", wide=True),
        Column("Gated", "integer", ".status.scheduleGatedReplicas", wide=True),
        condition_column("MinBreached", MIN_AVAILABLE_BREACHED, wide=True),
    ],
    scale_selector=".status.hpaPodSelector",
)
