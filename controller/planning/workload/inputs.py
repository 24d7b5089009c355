"""All that a pass over a set depends on."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from controller.api.core.builtin import Node, PriorityClass
from controller.api.grove.podcliqueset import SetSpec, SetStatus
from controller.api.grove.revision import Revision
from controller.api.grove.sharing import ResourceClaimTemplate
from controller.api.grove.template import DEFAULT_SCHEDULER
from controller.kube.objects import Key, ObjectMeta
from controller.planning.diagnosis import Cause
from controller.planning.placement.levels import Bindings
from controller.planning.workload.gang_scheduler import GangScheduler
from controller.planning.workload.observed import Children


@dataclass(frozen=True, slots=True)
class PlacementSettings:
    timeout: float = 60.0
    elastic: bool = False
    elastic_timeout: float = 600.0

    @property
    def patience(self) -> float:
        """With a node autoscaler every gang gets the longer timeout.

        New nodes take minutes, and nothing records which gangs were waiting for one.
        """
        return self.elastic_timeout if self.elastic else self.timeout


@dataclass(frozen=True, slots=True)
class DeviceSources:
    """What the cluster offers for `resourceSharing` and `grove.io/mnnvl-group`."""

    claim_template: Callable[[Key], ResourceClaimTemplate | None]
    has_claims: bool
    has_compute_domains: bool


@dataclass(frozen=True, slots=True)
class SetPlanInput:
    owner: ObjectMeta
    spec: SetSpec  # the last valid one, with its defaults
    revision: Revision
    status: SetStatus
    history: Mapping[str, Revision]
    children: Children
    now: float
    invalid: str = ""  # what is wrong with the spec as written
    priorities: Mapping[str, PriorityClass] = field(default_factory=dict)
    queued: Collection[str] = ()  # components that wait for room which another of them holds
    placement: PlacementSettings = PlacementSettings()
    scheduler: GangScheduler | None = None  # the one that the spec names, if it is installed
    missing_crd: str = ""  # its PodGroup's, if it is not
    draining_nodes: Mapping[str, Node] = field(default_factory=dict)
    unsaved: bool = False  # its revision or its status can't be stored, so nothing is replaced
    # Where one of these two is None it is not known, and the set is planned without it.
    bindings: Bindings | None = None
    device_sources: DeviceSources | None = None
    node_labels: Callable[[str], Mapping[str, str]] = lambda node: {}
    lack: Cause | None = None  # an object that its new pods need; `desired_state` fills it in

    @property
    def cannot_place(self) -> bool:
        """No new pod would get a node, so no old one is given up for one."""
        return bool(self.missing_crd or self.lack)

    @property
    def places_gangs(self) -> bool:
        """Under any other scheduler, placement is that scheduler's business."""
        return self.spec.template.scheduler_name == DEFAULT_SCHEDULER
