"""The template of a PodCliqueSet: its cliques and scaling groups."""

from typing import Annotated, ClassVar, Literal

from controller.api.grove.sharing import (
    MOST_SHARED,
    SHARING_LIST,
    GroupSharing,
    NamedClaimTemplate,
    SetSharing,
    Sharing,
)
from controller.api.grove.topology import TopologyConstraint
from controller.api.limits import MAX_CLIQUES, MAX_REPLICAS
from controller.api.rolling_update import NO_BUDGET, Duration, SetRollingUpdate, is_zero
from controller.api.schema import FIXED, Rule, doc
from controller.kube.objects import Json, Model

DEFAULT_SCHEDULER = "default-scheduler"
DNS_LABEL = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"

Name = Annotated[str, doc(pattern=DNS_LABEL, maxLength=63)]
Count = Annotated[int, doc(minimum=0, maximum=MAX_REPLICAS)]
Positive = Annotated[int, doc(minimum=1, maximum=MAX_REPLICAS)]
StartupType = Literal[
    "CliqueStartupTypeAnyOrder", "CliqueStartupTypeInOrder", "CliqueStartupTypeExplicit"
]
RestartPolicy = Literal["None", "RecreateGroupOnPodRestart", "RecreateGroupAfterStart"]
_RESTARTS_WHOLE = (
    "Whether {} is restarted whole when one of its pods is deleted or a container restarts: "
    "never (None, the default), always, or only once all have started. Editing it restarts nothing."
)
UPDATE_BLOCK = doc(
    "Budget and deadlines for updates. Editing it takes effect at once and restarts nothing.",
    rules=[
        Rule(
            "has(self.maxSurge) || has(self.onNodeDrain) && self.onNodeDrain == 'Surge' || "
            f"has(self.keepSurge) && self.keepSurge || !{is_zero('self.maxUnavailable')}",
            NO_BUDGET,
        )
    ],
)
_MIN_AVAILABLE_TOO_HIGH = "minAvailable must not exceed replicas"


# These spell out `has`, since the API server's cost estimate loses a size bound in `orValue`.
def _scheduler_of(pod_spec: str) -> str:
    name = f"{pod_spec}.schedulerName"
    return f"(has({name}) && {name} != '' ? {name} : '{DEFAULT_SCHEDULER}')"


def _same_names(field: str) -> Rule:
    new, old = f"self.{field}", f"oldSelf.{field}"
    return Rule(
        f"(has({new}) ? size({new}) : 0) == (has({old}) ? size({old}) : 0) && "
        f"(!has({new}) || {new}.all(n, {old}.exists(o, o.name == n.name)))",
        f"{field} cannot be added, removed or renamed after creation",
    )


class AutoScaling(Model, frozen=True):
    """Makes a HorizontalPodAutoscaler for the component."""

    RULES: ClassVar = [
        Rule(
            "!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",
            "minReplicas must not exceed maxReplicas",
        )
    ]

    max_replicas: Annotated[Positive, doc("The most replicas.")]
    min_replicas: Annotated[Positive | None, doc("The fewest. `replicas` by default.")] = None
    metrics: Annotated[tuple[Json, ...], doc("autoscaling/v2 MetricSpecs, passed on as is.")] = ()


class CliqueSpec(Model, frozen=True):
    """A number of identical pods."""

    RULES: ClassVar = [
        Rule(
            "!has(self.minAvailable) || self.minAvailable <= "
            "(has(self.replicas) && self.replicas > 0 ? self.replicas : 1)",
            _MIN_AVAILABLE_TOO_HIGH,
        )
    ]

    pod_spec: Annotated[
        Json,
        doc(
            "A core/v1 PodSpec. Changing it starts an update.",
            properties={
                "schedulerName": {
                    "type": "string",
                    "maxLength": 253,
                    "description": "Picks who places the gangs. The same in all cliques.",
                }
            },
            rules=[
                Rule(
                    f"{_scheduler_of('self')} == {_scheduler_of('oldSelf')}",
                    "schedulerName cannot be changed after creation",
                )
            ],
        ),
    ]
    role_name: Annotated[
        str, doc("What the clique does. Unique in the set.", maxLength=63, rules=[FIXED])
    ] = ""
    replicas: Annotated[Count, doc("Pods. 0 or absent means 1.")] = 0
    min_available: Annotated[
        Positive | None,
        doc("Pods that are placed together and must stay ready. `replicas` at creation if absent."),
    ] = None
    starts_after: Annotated[
        tuple[Name, ...],
        doc("Cliques that must be ready first, under the Explicit type.", maxItems=MAX_CLIQUES),
    ] = ()
    auto_scaling_config: AutoScaling | None = None


class CliqueTemplate(Model, frozen=True):
    """One role of the workload, such as frontend, leader or worker."""

    name: Annotated[Name, doc("Part of the names of its PodCliques and pods.")]
    spec: CliqueSpec
    labels: Annotated[dict[str, str], doc("For its pods. Changing them starts an update.")] = {}
    annotations: Annotated[
        dict[str, str], doc("For its pods. Changing them starts an update.")
    ] = {}
    rolling_update: Annotated[SetRollingUpdate | None, UPDATE_BLOCK] = None
    topology_constraint: TopologyConstraint | None = None
    resource_sharing: Annotated[tuple[Sharing, ...], SHARING_LIST] = ()


class GroupTemplate(Model, frozen=True):
    """Cliques that scale and update as one, such as a leader and its workers."""

    RULES: ClassVar = [
        Rule("self.replicas == 0 || self.minAvailable <= self.replicas", _MIN_AVAILABLE_TOO_HIGH)
    ]

    name: Annotated[Name, doc("Part of the names of its children.")]
    clique_names: Annotated[
        tuple[Name, ...], doc("Its members.", minItems=1, maxItems=MAX_CLIQUES, rules=[FIXED])
    ]
    annotations: Annotated[dict[str, str], doc("For the PodCliqueScalingGroup.")] = {}
    replicas: Annotated[Count, doc("Copies of the members. 0 parks the group.", default=1)] = 1
    min_available: Annotated[
        Positive,
        doc("Replicas that must stay ready. At creation, also the base gang's share.", default=1),
    ] = 1
    scale_config: AutoScaling | None = None
    restart_policy: Annotated[RestartPolicy, doc(_RESTARTS_WHOLE.format("a replica"))] = "None"
    rolling_update: Annotated[SetRollingUpdate | None, UPDATE_BLOCK] = None
    topology_constraint: TopologyConstraint | None = None
    resource_sharing: Annotated[tuple[GroupSharing, ...], SHARING_LIST] = ()


class HeadlessService(Model, frozen=True):
    """Settings of the Service that gives a set replica's pods their DNS names."""

    publish_not_ready_addresses: Annotated[
        bool, doc("Whether pods resolve before they are ready.", default=True)
    ] = True


class Template(Model, frozen=True):
    """One replica of the set."""

    RULES: ClassVar = [
        _same_names("cliques"),
        _same_names("podCliqueScalingGroups"),
        Rule(
            "!has(self.podCliqueScalingGroups) || self.podCliqueScalingGroups.all(g, "
            "g.cliqueNames.all(n, self.cliques.exists(c, c.name == n)))",
            "podCliqueScalingGroups[].cliqueNames must name cliques of this template",
        ),
    ]

    cliques: Annotated[
        tuple[CliqueTemplate, ...],
        doc("The roles.", keyed_by="name", minItems=1, maxItems=MAX_CLIQUES),
    ]
    pod_clique_scaling_groups: Annotated[
        tuple[GroupTemplate, ...], doc("The groups.", keyed_by="name", maxItems=MAX_CLIQUES)
    ] = ()
    clique_startup_type: Annotated[
        StartupType,
        doc("In which order cliques start.", default="CliqueStartupTypeAnyOrder", rules=[FIXED]),
    ] = "CliqueStartupTypeAnyOrder"
    priority_class_name: Annotated[
        str, doc("The priority of the gangs. Changing it starts an update.", maxLength=253)
    ] = ""
    headless_service_config: HeadlessService = HeadlessService()
    termination_delay: Annotated[
        Duration,
        doc(
            "How long a gang may stay below minAvailable before it is recreated. 4h by default. "
            "A gang that is still loading for the first time is left alone."
        ),
    ] = "4h"
    restart_policy: Annotated[RestartPolicy, doc(_RESTARTS_WHOLE.format("a set replica"))] = "None"
    topology_constraint: TopologyConstraint | None = None
    resource_claim_templates: Annotated[
        tuple[NamedClaimTemplate, ...],
        doc("For `resourceSharing` to name.", keyed_by="name", maxItems=MOST_SHARED),
    ] = ()
    resource_sharing: Annotated[tuple[SetSharing, ...], SHARING_LIST] = ()

    @property
    def scheduler_name(self) -> str:
        return str(self.cliques[0].spec.pod_spec.get("schedulerName") or DEFAULT_SCHEDULER)

    @property
    def restarts_whole(self) -> bool:
        groups = (each.restart_policy for each in self.pod_clique_scaling_groups)
        return any(each != "None" for each in (self.restart_policy, *groups))

    @property
    def moves_for_drains(self) -> bool:
        parts: tuple[CliqueTemplate | GroupTemplate, ...]
        parts = (*self.cliques, *self.pod_clique_scaling_groups)
        return any(each.rolling_update and each.rolling_update.moves_for_drains for each in parts)

    @property
    def constraints(self) -> list[TopologyConstraint]:
        parts: tuple[Template | GroupTemplate | CliqueTemplate, ...]
        parts = (self, *self.pod_clique_scaling_groups, *self.cliques)
        return [each.topology_constraint for each in parts if each.topology_constraint]

    @property
    def topology_name(self) -> str:
        return next((each.topology_name for each in self.constraints if each.topology_name), "")

    def group_of(self, clique_name: str) -> GroupTemplate | None:
        groups = self.pod_clique_scaling_groups
        return next((group for group in groups if clique_name in group.clique_names), None)
