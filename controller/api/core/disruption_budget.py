"""PodDisruptionBudgets, cut down to which pods they select and how many must stay."""

import msgspec

from controller.api.core.selectors import LabelSelector
from controller.kube.objects import Model, ObjectMeta, Resource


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
