"""All that a pass over a set depends on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from controller.api.core.builtin import Node, PriorityClass
from controller.api.grove.podcliqueset import SetSpec, SetStatus
from controller.api.grove.revision import Revision
from controller.api.grove.template import DEFAULT_SCHEDULER
from controller.kube.objects import ObjectMeta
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

    @property
    def places_gangs(self) -> bool:
        """Under any other scheduler, placement is that scheduler's business."""
        return self.spec.template.scheduler_name == DEFAULT_SCHEDULER
