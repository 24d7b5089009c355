"""Holds the eviction of ready units with a PodDisruptionBudget, until they have been moved.

A budget counts pods, so any slack in it could be spent on the wrong pod of the wrong gang. Ours
has none: it selects just the ready pods of ready units, by a label, and asks for all of them. A
pod leaves its node when Tidegate deletes it, or when its unit is down and it loses the label.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from controller.api import conditions, labels
from controller.api.conditions import Finding
from controller.api.core.builtin import Node
from controller.api.core.demand import Constraints
from controller.api.core.disruption_budget import BudgetSpec, DisruptionBudget
from controller.api.core.pod import Pod
from controller.api.core.selectors import LabelSelector
from controller.api.lws import identity
from controller.kube.objects import Json, ObjectMeta
from controller.planning.placement.eligibility import objection
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.window import TooNarrow

USER_BUDGET = "UserBudget"
_MAX_AVOIDED_NODES = 32
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@dataclass(frozen=True, slots=True)
class Protection:
    budget: BudgetSpec | None = None
    finding: Finding | None = None


def budget_name(owner: ObjectMeta) -> str:
    return f"{owner.name}-drain"


def is_owned(budget: DisruptionBudget, owner: ObjectMeta) -> bool:
    reference = budget.metadata.controller
    return reference is not None and reference.uid == owner.uid


def holds_evictions(inputs: SetPlanInput) -> bool:
    return _for_service(inputs) or inputs.spec.template.moves_for_drains


def name_salt(inputs: SetPlanInput) -> str:
    """A drain retries its evictions by name, so no new pod may have that of one it waits for."""
    return ",".join(sorted(inputs.draining_nodes)) if holds_evictions(inputs) else ""


def protect(layouts: Sequence[Layout], inputs: SetPlanInput) -> Protection:
    """Marks the slots whose pods are to have the label."""
    if not holds_evictions(inputs):
        return Protection()
    owner, kind = inputs.owner, conditions.EVICTIONS_HELD
    slots = [(each, slot) for each in layouts for slot in each.slots() if _moves(slot.unit, inputs)]
    if theirs := next(_users_budgets([slot for _, slot in slots], inputs), None):
        if inputs.children.window and inputs.children.window.protected:
            raise TooNarrow
        message = (
            f"the PodDisruptionBudget {theirs} selects its pods, and with two every eviction would "
            "fail, so Tidegate makes none; units still move when their node is cordoned"
        )
        return Protection(None, Finding(kind, False, USER_BUDGET, message))
    # A KFService's unit is a whole set replica.
    down = [each for each in layouts if _for_service(inputs) and not each.plan.view.available]
    for layout, slot in slots:
        serving = slot.unit.ready and not any(layout is each for each in down)
        slot.protected = serving and slot.pod is not None and slot.pod.ready
    shared = inputs.revision.identity
    selector = {identity.NAME: shared.name} if shared else {labels.PART_OF: owner.name}
    selector[labels.PROTECTED] = "true"
    count = _pods_to_keep([slot.pod for _, slot in slots if slot.pod and slot.protected], inputs)
    message = f"the PodDisruptionBudget {budget_name(owner)} holds them until a unit has moved"
    budget = BudgetSpec(LabelSelector(selector), count, "AlwaysAllow")
    return Protection(budget, Finding(kind, True, "BudgetWritten", message))


def nodes_to_avoid(slot: PodSlot, inputs: SetPlanInput) -> list[str]:
    """Draining nodes that would take its new pod, as it tolerates their marks."""
    if not (inputs.draining_nodes and slot.unit.revision and _moves(slot.unit, inputs)):
        return []
    constraints = slot.unit.revision.pod_demand(slot.member.template.name).constraints
    return _tolerated(inputs.draining_nodes, constraints)[:_MAX_AVOIDED_NODES]


def excluding(affinity: Json, nodes: Sequence[str]) -> Json:
    node_affinity = affinity.get("nodeAffinity") or {}
    terms = (node_affinity.get(_REQUIRED) or {}).get("nodeSelectorTerms") or [{}]
    # A field requirement takes a single value.
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    terms = [term | {"matchFields": [*term.get("matchFields", ()), *others]} for term in terms]
    return affinity | {"nodeAffinity": node_affinity | {_REQUIRED: {"nodeSelectorTerms": terms}}}


def avoids_needlessly(pod: Pod, draining: Mapping[str, Node]) -> bool:
    """It still waits, and is kept off a node that is open again. Only a new pod can use that."""
    avoided = "" if pod.node else pod.metadata.annotations.get(labels.AVOIDS, "")
    return bool(avoided) and not set(avoided.split(",")) <= draining.keys()


def _for_service(inputs: SetPlanInput) -> bool:
    return inputs.owner.annotations.get(labels.HOLD_EVICTIONS) == "true"


def _moves(unit: PlannedUnit, inputs: SetPlanInput) -> bool:
    return unit.component.view.settings.moves_for_drains or _for_service(inputs)


def _tolerated(nodes: Mapping[str, Node], constraints: Constraints) -> list[str]:
    return sorted(name for name, node in nodes.items() if objection(node, constraints) is None)


def _users_budgets(slots: Sequence[PodSlot], inputs: SetPlanInput) -> Iterator[str]:
    pods = [slot.pod.metadata.labels for slot in slots if slot.pod]
    for budget in sorted(inputs.children.disruption_budgets, key=lambda each: each.metadata.name):
        ours = budget.metadata.labels.get(labels.MANAGED_BY) == labels.MANAGER
        if not ours and budget.spec.selector and any(map(budget.spec.selector.matches, pods)):
            yield budget.metadata.name


def _pods_to_keep(protected: Sequence[Pod], inputs: SetPlanInput) -> int:
    """The count rises before a pod gets the label, and falls only after one has lost it.

    The disruption controller watches pods and budgets apart, and could hear of the lower count
    first. So that waits too while an eviction may be asking.
    """
    pods = (pod for own in inputs.children.pods.values() for pod in own)
    labelled = [pod for pod in pods if labels.PROTECTED in pod.metadata.labels]
    count = len({pod.metadata.uid for pod in (*labelled, *protected)})
    count += inputs.children.window.protected if inputs.children.window else 0
    if any(pod.node in inputs.draining_nodes for pod in labelled):
        own = (each for each in inputs.children.disruption_budgets if is_owned(each, inputs.owner))
        counts = (each.spec.min_available for each in own)
        count = max([count, *(each for each in counts if isinstance(each, int))])
    return count
