"""LeaderWorkerSet: groups of a leader and its workers, in the API of the project of that name."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

import msgspec

from controller.api.conditions import Conditions, LastErrors, ObservedGeneration, StateName
from controller.api.disruptions import Drains, Restarts
from controller.api.failures import Failures
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.progress import Tally
from controller.api.grove.template import UPDATE_BLOCK, Count, Name, Positive
from controller.api.rolling_update import CountOrPercent, SetRollingUpdate
from controller.api.rollout import Rollout
from controller.api.schema import UNSUPPORTED, Column, Crd, Rule, condition_column, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource

_MOST_CLAIMS = 32
_Retention = Literal["Retain", "Delete"]


class TemplateMeta(Model, frozen=True):
    """What the pods get beside LeaderWorkerSet's own labels and annotations."""

    labels: Annotated[dict[str, str], doc("For the pods.")] = {}
    annotations: Annotated[dict[str, str], doc("For the pods.")] = {}
    name: Annotated[str, doc("Has no effect, as in any pod template.")] = ""
    namespace: Annotated[str, doc("Has no effect, as in any pod template.")] = ""
    creation_timestamp: Annotated[datetime | None, doc("Has no effect.")] = None
    finalizers: Annotated[tuple[str, ...] | None, UNSUPPORTED] = None


class PodTemplateSpec(Model, frozen=True):
    """A pod. Changing it starts an update."""

    spec: Annotated[Json, doc("A core/v1 PodSpec.")]
    metadata: TemplateMeta = TemplateMeta()


class ClaimMeta(Model, frozen=True):
    """What each claim gets."""

    name: Annotated[Name, doc("The volume's name, and the start of each claim's.")]
    labels: Annotated[dict[str, str], doc("For the claims.")] = {}
    annotations: Annotated[dict[str, str], doc("For the claims.")] = {}
    namespace: Annotated[str, doc("Has no effect, as in a StatefulSet.")] = ""
    creation_timestamp: Annotated[datetime | None, doc("Has no effect.")] = None
    finalizers: Annotated[tuple[str, ...] | None, UNSUPPORTED] = None


class ClaimTemplate(Model, frozen=True):
    """A PersistentVolumeClaim for each pod. It replaces a volume of its name."""

    metadata: ClaimMeta
    spec: Annotated[Json, doc("A core/v1 PersistentVolumeClaimSpec.")]
    api_version: Annotated[str, doc("Has no effect.")] = ""
    kind: Annotated[str, doc("Has no effect.")] = ""
    status: Annotated[Json | None, doc("Has no effect.")] = None


class RetentionPolicy(Model, frozen=True):
    """What becomes of the claims. Editing it restarts nothing."""

    when_deleted: Annotated[_Retention, doc("When the LeaderWorkerSet is deleted.")] = "Retain"
    when_scaled: Annotated[_Retention, doc("When their group is no longer wanted.")] = "Retain"


class SubGroupPolicy(Model, frozen=True):
    """Divides each group into subgroups."""

    sub_group_size: Annotated[Positive, doc("Pods in each. It can't be changed.")]
    sub_group_policy_type: Annotated[
        Literal["LeaderWorker", "LeaderExcluded"],
        doc("Whether the leader is in the first subgroup or in none.", default="LeaderWorker"),
    ] = "LeaderWorker"


_SUBGROUP = "self.subGroupPolicy.subGroupSize"


class GroupTemplate(Model, frozen=True):
    """One group."""

    RULES: ClassVar = [
        Rule(
            f"!has(self.subGroupPolicy) || {_SUBGROUP} <= self.size && "
            f"(self.size % {_SUBGROUP} == 0 || (self.size - 1) % {_SUBGROUP} == 0)",
            "subGroupPolicy.subGroupSize must divide size or size - 1",
        ),
        Rule(
            "!has(self.subGroupPolicy) || "
            "self.subGroupPolicy.subGroupPolicyType != 'LeaderExcluded' || "
            f"(self.size - 1) % {_SUBGROUP} == 0",
            "under LeaderExcluded, subGroupPolicy.subGroupSize must divide size - 1",
        ),
        Rule(
            f"(has(self.subGroupPolicy) ? {_SUBGROUP} : 0) == "
            "(has(oldSelf.subGroupPolicy) ? oldSelf.subGroupPolicy.subGroupSize : 0)",
            "subGroupPolicy.subGroupSize cannot be added, changed or removed after creation",
        ),
    ]

    worker_template: PodTemplateSpec
    leader_template: PodTemplateSpec | None = None
    size: Annotated[Positive, doc("Pods in a group, the leader included.", default=1)] = 1
    restart_policy: Annotated[
        Literal["RecreateGroupOnPodRestart", "RecreateGroupAfterStart", "None", "Default"],
        doc(
            "Whether a group is restarted whole when one of its pods is deleted or a container "
            "restarts: always, only once all have started, or never (None or Default).",
            default="RecreateGroupOnPodRestart",
        ),
    ] = "RecreateGroupOnPodRestart"
    sub_group_policy: SubGroupPolicy | None = None
    volume_claim_templates: Annotated[
        tuple[ClaimTemplate, ...], doc("Claims for each pod.", maxItems=_MOST_CLAIMS)
    ] = ()
    persistent_volume_claim_retention_policy: RetentionPolicy = RetentionPolicy()


FIXED_ORDINALS = "not supported, as a LeaderWorkerSet's groups are numbered from 0 with no gap"


class UpdateConfiguration(SetRollingUpdate, frozen=True):
    """A set's `rollingUpdate`, with LeaderWorkerSet's default for `maxUnavailable`."""

    max_unavailable: Annotated[
        CountOrPercent,
        doc("Groups that an update may take out of service, or a percentage of them.", default=1),
    ] = 1
    keep_surge: Annotated[
        bool, doc("Setting it to true is refused.", rules=[Rule("!self", FIXED_ORDINALS)])
    ] = False


class RolloutStrategy(Model, frozen=True):
    """How groups are replaced."""

    type: Annotated[Literal["RollingUpdate"], doc("The only one.", default="RollingUpdate")] = (
        "RollingUpdate"
    )
    rolling_update_configuration: Annotated[UpdateConfiguration, UPDATE_BLOCK, doc(default={})] = (
        UpdateConfiguration()
    )


class NetworkConfig(Model, frozen=True):
    """The pods' DNS names. Changing it starts an update."""

    subdomain_policy: Annotated[
        Literal["Shared", "UniquePerReplica"],
        doc("One headless Service, or one for each group.", default="Shared"),
    ] = "Shared"


class LeaderWorkerSetSpec(Model, frozen=True):
    """What to run."""

    leader_worker_template: GroupTemplate
    replicas: Annotated[Count, doc("Groups.", default=1)] = 1
    rollout_strategy: Annotated[RolloutStrategy, doc(default={})] = RolloutStrategy()
    startup_policy: Annotated[
        Literal["LeaderCreated", "LeaderReady"],
        doc("With LeaderReady, workers start once their leader is ready.", default="LeaderCreated"),
    ] = "LeaderCreated"
    network_config: Annotated[NetworkConfig, doc(default={})] = NetworkConfig()


class LeaderWorkerSetStatus(Model, frozen=True):
    """What is running. No decision is stored here: those are in its PodCliqueSet's status."""

    observed_generation: ObservedGeneration = -1
    state: StateName = ""
    conditions: Conditions = ()
    replicas: Annotated[Tally, doc("Groups that have pods, surge groups included.")] = 0
    ready_replicas: Annotated[Tally, doc("Groups whose pods are all ready.")] = 0
    updated_replicas: Annotated[Tally, doc("Groups on the spec's revision, ready or not.")] = 0
    hpa_pod_selector: Annotated[str, doc("Selects the leaders, for an HPA.")] = ""
    pod_clique_set: Annotated[str, doc("The PodCliqueSet that runs it.")] = ""
    rollout: Rollout | None = None
    last_errors: LastErrors = ()
    failures: Failures = ()
    drains: Drains = ()
    restarts: Restarts = ()


class LeaderWorkerSet(Model, frozen=True):
    """Groups of a leader and its workers, placed as gangs and updated under a supervisor."""

    RULES: ClassVar = [
        Rule(
            "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",
            "metadata.name must start with a letter, have no dots and at most 63 characters, "
            "as it names a Service",
        )
    ]

    metadata: ObjectMeta
    spec: LeaderWorkerSetSpec
    status: LeaderWorkerSetStatus = LeaderWorkerSetStatus()


LEADER_WORKER_SET = Resource(
    "leaderworkerset.x-k8s.io/v1",
    "LeaderWorkerSet",
    "leaderworkersets",
    msgspec.json.Decoder(LeaderWorkerSet).decode,
)
CRD = Crd(
    LEADER_WORKER_SET,
    LeaderWorkerSet,
    "lws",
    [
        Column("Ready", "integer", ".status.readyReplicas"),
        Column("Desired", "integer", ".spec.replicas"),
        Column("Up-to-date", "integer", ".status.updatedReplicas"),
        condition_column("Reason", "Ready", "reason"),
    ],
    scale_selector=".status.hpaPodSelector",
    optional_in="leaderworkerset",
)


def leader_worker_set_of(owned: ObjectMeta) -> ObjectMeta | None:
    """The LeaderWorkerSet that this PodCliqueSet runs, as far as its owner reference tells."""
    owner = owned.controller
    if owner is None or owner.kind != LEADER_WORKER_SET.kind:
        return None
    return ObjectMeta(owner.name, owned.namespace, owner.uid)


def written_as(owned: ObjectMeta) -> tuple[Resource[Any], ObjectMeta]:
    """What people know a PodCliqueSet as: itself, or the LeaderWorkerSet that it runs."""
    owner = leader_worker_set_of(owned)
    return (LEADER_WORKER_SET, owner) if owner else (POD_CLIQUE_SET, owned)
