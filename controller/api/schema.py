"""Turns the typed resources into CustomResourceDefinitions.

A field is described with `Annotated[T, doc(...)]`. A struct may carry CEL rules in a `RULES`
class variable. A `dict[str, Any]` is stored as written and checked by the controller instead.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from controller.api import labels
from controller.kube.objects import Json, Resource

RULES_KEY = "x-kubernetes-validations"
_PRESERVE = "x-kubernetes-preserve-unknown-fields"
# Losing a CRD deletes every workload of its kind, so GitOps tools must never prune one.
_KEEP = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


class Rule(NamedTuple):
    """A CEL expression that must hold, and what `kubectl apply` says when it doesn't."""

    rule: str
    message: str


FIXED = Rule("self == oldSelf", "cannot be changed after creation")


def doc(
    description: str = "",
    *,
    rules: Sequence[Rule] = (),
    keyed_by: str = "",
    mutable: bool = False,
    **keywords: Any,
) -> msgspec.Meta:
    """Describes a field. `keywords` are OpenAPI's own, such as `minimum` or `default`.

    `keyed_by` makes a list a map. `mutable` drops the rules against change from all below.
    """
    if rules:
        keywords[RULES_KEY] = [rule._asdict() for rule in rules]
    if keyed_by:
        keywords |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [keyed_by]}
    if description:
        keywords["description"] = description
    return msgspec.Meta(extra_json_schema=keywords, extra={"mutable": True} if mutable else None)


NOT_IMPLEMENTED = "Tidegate does not implement this field; remove it"
# Such a field is declared so that it is refused by name. Undeclared, it could be dropped unseen.
UNSUPPORTED = doc(
    "Not implemented. Setting it is refused.",
    rules=[Rule("false", NOT_IMPLEMENTED)],
)


class Column(NamedTuple):
    name: str
    type: str
    path: str
    wide: bool = False


def condition_column(
    name: str, condition: str, field: str = "status", *, wide: bool = False
) -> Column:
    return Column(name, "string", f'.status.conditions[?(@.type=="{condition}")].{field}', wide)


@dataclass(frozen=True)
class Crd:
    resource: Resource[Any]
    type: type[msgspec.Struct]
    short_name: str
    columns: Sequence[Column] = ()
    scale_selector: str = ""  # JSON path of the selector; enables /scale
    # The folder in `manifests` of a kind that another project also defines. Tidegate serves such a
    # kind only while its CRD is labelled as ours.
    optional_in: str = ""

    @property
    def name(self) -> str:
        return f"{self.resource.plural}.{self.resource.group}"

    def manifest(self) -> Json:
        subresources: Json = {"status": {}}
        if self.scale_selector:
            subresources["scale"] = {
                "specReplicasPath": ".spec.replicas",
                "statusReplicasPath": ".status.replicas",
                "labelSelectorPath": self.scale_selector,
            }
        columns = [*self.columns, Column("Age", "date", ".metadata.creationTimestamp")]
        version = {
            "name": self.resource.api_version.rpartition("/")[2],
            "served": True,
            "storage": True,
            "subresources": subresources,
            "additionalPrinterColumns": [
                {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})
                for name, kind, path, wide in columns
            ],
            "schema": {"openAPIV3Schema": self._root_schema()},
        }
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name, "annotations": dict(_KEEP)}
            | ({"labels": {labels.MANAGED_BY: labels.MANAGER}} if self.optional_in else {}),
            "spec": {
                "group": self.resource.group,
                "scope": "Namespaced" if self.resource.namespaced else "Cluster",
                "names": {
                    "kind": self.resource.kind,
                    "listKind": f"{self.resource.kind}List",
                    "plural": self.resource.plural,
                    "singular": self.resource.kind.lower(),
                    "shortNames": [self.short_name] if self.short_name else [],
                    "categories": ["tidegate"],
                },
                "versions": [version],
            },
        }

    def _root_schema(self) -> Json:
        root = schema_of(self.type)
        root["properties"] |= {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": _string(253)}},
        }
        root["required"] = ["spec"]
        status = root["properties"]["status"]
        if "observedGeneration" in status["properties"]:
            # Without it, kstatus takes an object that no controller has seen for a healthy one.
            status["default"] = {"observedGeneration": -1}
        return root


def schema_of(annotation: Any) -> Json:
    """The structural OpenAPI schema of a type."""
    return _schema(inspect.type_info(annotation))


def _string(max_length: int) -> Json:
    return {"type": "string", "maxLength": max_length}


_SCALARS: dict[type[inspect.Type], Json] = {
    inspect.AnyType: {_PRESERVE: True},
    inspect.BoolType: {"type": "boolean"},
    inspect.DateTimeType: {"type": "string", "format": "date-time"},
    inspect.FloatType: {"type": "number"},
    inspect.IntType: {"type": "integer"},
    inspect.StrType: {"type": "string"},
}


def _schema(info: inspect.Type) -> Json:
    match info:
        case inspect.Metadata():
            return _annotated(info)
        case inspect.UnionType():
            options = [each for each in info.types if not isinstance(each, inspect.NoneType)]
            if len(options) == 1:
                return _schema(options[0])
            return {"x-kubernetes-int-or-string": True}
        case inspect.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case inspect.EnumType():
            return {"type": "string", "enum": [each.value for each in info.cls]}
        case inspect.ListType() | inspect.VarTupleType():
            return {"type": "array", "items": _schema(info.item_type)}
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object", _PRESERVE: True}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(info.value_type)}
        case inspect.StructType():
            return _struct(info)
    return dict(_SCALARS[type(info)])


def _annotated(info: inspect.Metadata) -> Json:
    schema = _schema(info.type)
    keywords = copy.deepcopy(info.extra_json_schema or {})
    rules = [*schema.get(RULES_KEY, ()), *keywords.get(RULES_KEY, ())]
    schema |= keywords | ({RULES_KEY: rules} if rules else {})
    if info.extra and info.extra.get("mutable"):
        _allow_changes(schema)
    return schema


def _struct(info: inspect.StructType) -> Json:
    schema: Json = {"type": "object"}
    if info.cls.__doc__:
        schema["description"] = " ".join(info.cls.__doc__.split())
    schema["properties"] = {field.encode_name: _schema(field.type) for field in info.fields}
    if required := [field.encode_name for field in info.fields if field.required]:
        schema["required"] = required
    if rules := getattr(info.cls, "RULES", ()):
        schema[RULES_KEY] = [rule._asdict() for rule in rules]
    return schema


def _allow_changes(schema: Json) -> None:
    if kept := [rule for rule in schema.pop(RULES_KEY, ()) if "oldSelf" not in rule["rule"]]:
        schema[RULES_KEY] = kept
    for child in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        _allow_changes(child)
