"""PodCliqueSet: the workload that users write."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

import msgspec

from controller.api.conditions import Conditions, LastErrors, ObservedGeneration, StateName
from controller.api.disruptions import Drains, OpenRequests, Restarts
from controller.api.failures import Failures
from controller.api.grove.progress import Progress, Surge, Tally
from controller.api.grove.template import Count, Template
from controller.api.limits import MAX_CONCURRENT_REPLICAS, MAX_NAME_PARTS
from controller.api.rollout import Abort, Rollout, TimedUnit
from controller.api.schema import Column, Crd, Rule, condition_column, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource

GROVE = "grove.io/v1alpha1"
NAME_TOO_LONG = (
    f"the set's, group's and clique's names may have {MAX_NAME_PARTS} characters together, so "
    "that pod hostnames fit; shorten one"
)
NO_TURNS = "not allowed above 1 when updateStrategy.type is OnDelete"
_Revision = Annotated[str, doc("A revision's hash.")]
_Component = Annotated[str, doc("A standalone clique or a scaling group.")]
_SetReplica = Annotated[int, doc("The set replica.")]
_Unit = Annotated[int, doc("The index of the pod or group replica.")]
_Reason = Annotated[str, doc("The cause, in one CamelCase word.")]
_Message = Annotated[str, doc("The cause, for people.")]


class UpdateStrategy(Model, frozen=True):
    """Who replaces outdated pods, and in how many replicas at once."""

    RULES: ClassVar = [
        Rule(
            "!has(self.maxConcurrentReplicas) || self.maxConcurrentReplicas == 1 || "
            "self.type != 'OnDelete'",
            f"maxConcurrentReplicas is {NO_TURNS}",
        )
    ]

    type: Annotated[
        Literal["RollingRecreate", "OnDelete"],
        doc("With OnDelete, a pod is updated only when it is deleted.", default="RollingRecreate"),
    ] = "RollingRecreate"
    max_concurrent_replicas: Annotated[
        int,
        doc(
            "Set replicas that update at once, each within its own budgets. 1 by default.",
            minimum=1,
            maximum=MAX_CONCURRENT_REPLICAS,
        ),
    ] = 1


class SetSpec(Model, frozen=True):
    """What to run."""

    template: Template
    replicas: Annotated[Count, doc("Copies of the template.", default=0)] = 0
    update_strategy: Annotated[UpdateStrategy, doc(default={})] = UpdateStrategy()

    @property
    def on_delete(self) -> bool:
        return self.update_strategy.type == "OnDelete"


class Accepted(Model, frozen=True):
    """The last valid spec, which runs on while a later one is invalid."""

    revision: Annotated[str, doc("The ControllerRevision that holds its pod templates.")]
    spec: Annotated[Json, doc("The rest of it, with each minAvailable resolved.")]
    mnnvl_group: Annotated[str, doc("The set's annotation grove.io/mnnvl-group.")] = ""


class MemberSize(Model, frozen=True):
    """The counts of a clique that is a member of a scaling group."""

    name: Annotated[str, doc("The clique.")]
    replicas: Annotated[int, doc("Its replicas.")]
    min_available: Annotated[int, doc("Its minAvailable.")]


class ComponentUpdate(Model, frozen=True):
    """What an update has settled about a component that it changes."""

    name: _Component
    joined_at: Annotated[datetime | None, doc("Its place in the queue for room.")] = None
    verified: Annotated[bool, doc("Whether a new unit has counted as ready.")] = msgspec.field(
        default=False, name="proven"
    )
    without_surge: Annotated[bool, doc("Whether ContinueWithoutSurge has applied.")] = False
    replacing: Annotated[
        tuple[int, ...], doc("Units that get the new revision although none has counted yet.")
    ] = ()
    surge_failure: Annotated[str, doc("The reason and message that ended its surge.")] = ""
    had_room: Annotated[
        int | None, doc("The most of its units that were placed at once in this replica's turn.")
    ] = None


class Turn(Model, frozen=True):
    """A set replica that is being updated."""

    replica: _SetReplica
    components: Annotated[tuple[ComponentUpdate, ...], doc("The components it changes.")] = ()


class Update(Model, frozen=True):
    """Whose turn it is in the creation, update or rollback under way."""

    revision: Annotated[str, doc("The revision that units are moving to.")]
    started_at: Annotated[datetime, doc("When it began.")]
    creation: Annotated[bool, doc("Whether it makes the first pods and replaces none.")] = False
    replica: Annotated[int, doc("The set replica whose turn it is.")] = 0
    components: Annotated[tuple[ComponentUpdate, ...], doc("The components it changes.")] = ()
    timed: Annotated[tuple[TimedUnit, ...], doc("The units it waits for.")] = ()
    others: Annotated[tuple[Turn, ...], doc("Further replicas, by maxConcurrentReplicas.")] = ()

    @property
    def turns(self) -> dict[int, dict[str, ComponentUpdate]]:
        """By set replica, and then by component."""
        turns = (Turn(self.replica, self.components), *self.others)
        return {turn.replica: {each.name: each for each in turn.components} for turn in turns}


class Stuck(Model, frozen=True):
    """A unit that can't be placed or is not getting ready."""

    component: _Component
    replica: _SetReplica
    index: _Unit
    reason: _Reason
    message: _Message


class Backoff(Model, frozen=True):
    """A gang that gave its nodes back and will try again."""

    name: Annotated[str, doc("The gang or group replica.")]
    tries: Annotated[int, doc("Failed attempts in a row.")]
    until: Annotated[datetime, doc("When the next attempt may begin.")]
    reason: _Reason
    message: _Message
    nodes: Annotated[tuple[str, ...], doc("Where they were made. The next goes elsewhere.")] = ()


class UpdatingReplica(Model, frozen=True):
    """A set replica that is being updated."""

    replica_index: _SetReplica
    update_started_at: Annotated[datetime | None, doc("When its turn began.")] = None


class SetProgress(Progress, frozen=True):
    """The latest update. It is running while `updateEndedAt` is absent."""

    updated_pod_cliques_count: Annotated[Tally, doc("Standalone cliques that are updated.")] = 0
    total_pod_cliques_count: Annotated[Tally, doc("Standalone cliques.")] = 0
    updated_pod_clique_scaling_groups_count: Annotated[Tally, doc("Groups that are updated.")] = 0
    total_pod_clique_scaling_groups_count: Annotated[Tally, doc("Groups.")] = 0
    updated_units: Annotated[
        int, doc("While it runs, the most new units that were ready at once.")
    ] = 0
    currently_updating: Annotated[tuple[UpdatingReplica, ...], doc("Those with a turn.")] = ()


class SetStatus(Model, frozen=True):
    """What is running, and every decision that must outlive the controller."""

    observed_generation: ObservedGeneration = -1
    state: StateName = ""
    rollout: Rollout | None = None
    conditions: Conditions = ()
    last_errors: LastErrors = ()
    replicas: Annotated[Tally, doc("A copy of spec.replicas.")] = 0
    available_replicas: Annotated[Tally, doc("Replicas that meet every minAvailable.")] = 0
    updated_replicas: Annotated[Tally, doc("Available replicas wholly on the spec's revision.")] = 0
    surge: Surge | None = None
    hpa_pod_selector: Annotated[str, doc("Selects one pod of each replica, for an HPA.")] = ""
    current_generation_hash: Annotated[str, doc("The revision of the last valid spec.")] = ""
    completed_revision: Annotated[str, doc("The last revision that took over.")] = ""
    completed_members: Annotated[
        tuple[MemberSize, ...], doc("The size of a group replica on that revision.")
    ] = ()
    previous_revision: Annotated[str, doc("The revision that completed before that one.")] = ""
    earlier_members: Annotated[
        dict[str, tuple[MemberSize, ...]], doc("Group replicas' sizes on the other ways back.")
    ] = {}
    aborted_revision: Annotated[str, doc("Set while the spec's revision is aborted.")] = ""
    abort: Abort | None = None
    update: Update | None = None
    update_progress: SetProgress | None = None
    stuck: Annotated[tuple[Stuck, ...], doc("One unit for each component and reason.")] = ()
    backoffs: Annotated[tuple[Backoff, ...], doc("Gangs whose placement failed.")] = ()
    failures: Failures = ()
    drains: Drains = ()
    restarts: Restarts = ()
    open_requests: OpenRequests | None = None
    observed_retry: Annotated[str, doc("The last tidegate.io/retry value acted on.")] = ""
    overruled_abort: Annotated[str, doc("A tidegate.io/abort value that has been acted on.")] = ""
    accepted: Accepted | None = None


class PodCliqueSet(Model, frozen=True):
    """Replicas of a multi-pod workload, placed as gangs and updated under a supervisor."""

    RULES: ClassVar = [
        Rule(
            "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
            "metadata.name must start with a letter and have no dots, as it names a Service",
        ),
        Rule(
            "self.spec.template.cliques.all(c, "
            f"size(self.metadata.name) + size(c.name) <= {MAX_NAME_PARTS}) && "
            "(!has(self.spec.template.podCliqueScalingGroups) || "
            "self.spec.template.podCliqueScalingGroups.all(g, g.cliqueNames.all(n, "
            f"size(self.metadata.name) + size(g.name) + size(n) <= {MAX_NAME_PARTS})))",
            NAME_TOO_LONG,
        ),
    ]

    metadata: ObjectMeta
    spec: SetSpec
    status: SetStatus = SetStatus()


POD_CLIQUE_SET = Resource(
    GROVE, "PodCliqueSet", "podcliquesets", msgspec.json.Decoder(PodCliqueSet).decode
)
_PROGRESS = ".status.updateProgress"
CRD = Crd(
    POD_CLIQUE_SET,
    PodCliqueSet,
    "pcs",
    [
        Column("Replicas", "integer", ".spec.replicas"),
        Column("Available", "integer", ".status.availableReplicas"),
        Column("Updated", "integer", ".status.updatedReplicas"),
        Column("PCLQs-Updated", "integer", f"{_PROGRESS}.updatedPodCliquesCount"),
        Column("PCLQs-Total", "integer", f"{_PROGRESS}.totalPodCliquesCount"),
        Column("PCSGs-Updated", "integer", f"{_PROGRESS}.updatedPodCliqueScalingGroupsCount"),
        Column("PCSGs-Total", "integer", f"{_PROGRESS}.totalPodCliqueScalingGroupsCount"),
        condition_column("Ready", "Ready"),
        condition_column("Reason", "Ready", "reason"),
    ],
    scale_selector=".status.hpaPodSelector",
)
