"""Schemas of the core types that our CRDs store unchecked, from the Kubernetes client's models."""

import re
from functools import cache

from kubernetes_asyncio.client import models

from controller.kube.objects import Json

# By the name of the field that holds one or a list of them, after its parent's where need be.
EMBEDDED = {
    "podSpec": "V1PodSpec",
    "leaderTemplate.spec": "V1PodSpec",
    "workerTemplate.spec": "V1PodSpec",
    "volumeClaimTemplates.spec": "V1PersistentVolumeClaimSpec",
    "container": "V1Container",
    "containers": "partial V1Container",
    "initContainers": "V1Container",
    "overrides": "partial V1Container",
    "pod": "partial V1PodSpec",
    "env": "V1EnvVar",
    "envFrom": "V1EnvFromSource",
    "ports": "V1ContainerPort",
    "volumeMounts": "V1VolumeMount",
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), "V1Probe"),
    "resources": "V1ResourceRequirements",
    "tolerations": "V1Toleration",
    "affinity": "V1Affinity",
    "volumes": "V1Volume",
    "imagePullSecrets": "V1LocalObjectReference",
    "metrics": "V2MetricSpec",
}

_SCALARS = {"str": "string", "int": "integer", "bool": "boolean", "float": "number"}
# The models call a quantity a string, but a number will do.
_QUANTITIES = {"limits", "requests", "overhead", "sizeLimit", "divisor", "averageValue"}
_REQUIRED = {"V1PodSpec": ["containers"], "V1Container": ["image"]}


@cache
def builtin_schema(model_name: str) -> Json:
    if model_name.startswith("partial "):  # it is merged over another, which may have the rest
        return builtin_schema(model_name.removeprefix("partial ")) | {"required": []}
    model = getattr(models, model_name)
    properties = {}
    for attribute, kind in model.openapi_types.items():
        key = model.attribute_map[attribute]
        quantity = key in _QUANTITIES or (model_name, key) == ("V2MetricTarget", "value")
        properties[key] = _schema(kind, quantity=quantity)
    return {"type": "object", "properties": properties, "required": _REQUIRED.get(model_name, [])}


def _schema(kind: str, *, quantity: bool) -> Json:
    if inner := re.fullmatch(r"list\[(.+)\]", kind, re.IGNORECASE):
        items = _schema(inner[1], quantity=quantity)
        if inner[1] in ("V1Container", "V1Volume", "V1EnvVar"):
            items = items | {"required": [*items["required"], "name"]}
        return {"type": "array", "items": items}
    if inner := re.fullmatch(r"dict[(\[]str, (.+)[)\]]", kind, re.IGNORECASE):
        return {"type": "object", "additionalProperties": _schema(inner[1], quantity=quantity)}
    if kind in _SCALARS:
        return {"format": "quantity"} if quantity else {"type": _SCALARS[kind]}
    return {} if kind in ("object", "datetime") else builtin_schema(kind)
