"""PodDisruptionBudgets, cut down to which pods they select and how many must stay."""

from collections.abc import Mapping

import msgspec

from controller.api.core.demand import Requirement
from controller.kube.objects import Model, ObjectMeta, Resource


class LabelSelector(Model, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Requirement, ...] | None = None

    def matches(self, labels: Mapping[str, str]) -> bool:
        equal = (self.match_labels or {}).items() <= labels.items()
        return equal and all(each.holds(labels) for each in self.match_expressions or ())


class BudgetSpec(Model, frozen=True):
    selector: LabelSelector | None = None  # None selects no pod, and an empty one selects all
    min_available: int | str | None = None
    unhealthy_pod_eviction_policy: str | None = None


class DisruptionBudget(Model, frozen=True):
    metadata: ObjectMeta
    spec: BudgetSpec = BudgetSpec()


DISRUPTION_BUDGET = Resource(
    "policy/v1",
    "PodDisruptionBudget",
    "poddisruptionbudgets",
    msgspec.json.Decoder(DisruptionBudget).decode,
)
