"""Selectors of nodes and of pods, as they are written."""

from collections.abc import Mapping

from controller.kube.objects import Model


class Requirement(Model, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] | None = None

    def holds(self, labels: Mapping[str, str]) -> bool:
        value, values = labels.get(self.key), self.values or ()
        match self.operator:
            case "In" | "NotIn":
                return (value in values) == (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
            case "Gt" | "Lt":
                try:
                    difference = int(value or "") - int(values[0])
                except (ValueError, IndexError):
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        return True


class NodeSelectorTerm(Model, frozen=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class NodeSelector(Model, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] | None = None


class LabelSelector(Model, frozen=True):
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Requirement, ...] | None = None

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        equal = sorted((self.match_labels or {}).items())
        return *(Requirement(k, "In", (v,)) for k, v in equal), *(self.match_expressions or ())

    def matches(self, labels: Mapping[str, str]) -> bool:
        equal = (self.match_labels or {}).items() <= labels.items()
        return equal and all(each.holds(labels) for each in self.match_expressions or ())
