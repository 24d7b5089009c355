"""Whether a pod may run on a node at all, whatever room it has."""

from collections.abc import Sequence

from controller.api.core.builtin import Node, Taint
from controller.api.core.demand import Constraints, Toleration
from controller.api.core.selectors import NodeSelectorTerm

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def objection(node: Node, constraints: Constraints) -> str | None:
    """What keeps the pod off this node, worded to follow a count of nodes."""
    if unselected := why_not_selected(node, constraints):
        return unselected
    for terms in constraints.volumes:
        if not any(_matches(term, node) for term in terms):
            return "outside the node affinity of its volume"
    return why_not_tolerated(node, constraints)


def why_not_tolerated(node: Node, constraints: Constraints) -> str | None:
    if node.spec.unschedulable and not _tolerated(_CORDON, constraints.tolerations):
        return "cordoned"
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not _tolerated(taint, constraints.tolerations):
            return f"with the taint {taint.key}"
    return None


def why_not_selected(node: Node, constraints: Constraints) -> str | None:
    """The same, but only by the pod's own choice of nodes: taints and cordons don't count."""
    labels = node.metadata.labels
    for key, value in constraints.node_selector:
        if labels.get(key) != value:
            return f"without the label {key}={value}"
    if constraints.affinity and not any(_matches(term, node) for term in constraints.affinity):
        return "outside the node affinity"
    return None


def _tolerated(taint: Taint, tolerations: Sequence[Toleration]) -> bool:
    return any(
        toleration.effect in (None, "", taint.effect)
        and toleration.key in (None, "", taint.key)
        # Operators other than Equal are either Exists or not modelled, and so count as fitting.
        and (
            toleration.operator not in (None, "", "Equal")
            or (toleration.value or "") == taint.value
        )
        for toleration in tolerations
    )


def _matches(term: NodeSelectorTerm, node: Node) -> bool:
    expressions, fields = term.match_expressions or (), term.match_fields or ()
    return (
        bool(expressions or fields)
        and all(each.holds(node.metadata.labels) for each in expressions)
        and all(each.holds({"metadata.name": node.metadata.name}) for each in fields)
    )
