"""What a KFService asks for: its revisions, named by content, and what their children inherit."""

from contextlib import suppress
from typing import Any

import msgspec

from controller.api import labels
from controller.api.core.quantity import parse_milli
from controller.api.grove.template import Template
from controller.api.hashing import content_hash
from controller.api.kfservice.knative import ignored_annotations, replica_bounds
from controller.api.kfservice.service import (
    ACCELERATOR_ANNOTATIONS,
    TARGET,
    WINDOW,
    KFService,
    ModelSpec,
)
from controller.api.kfservice.status import AcceptedSpec, SlotSpec
from controller.api.limits import MAX_NAME_PARTS
from controller.api.times import parse_duration
from controller.kube.objects import Json, ObjectMeta

MODEL_CLIQUE = "model"  # the only clique of a one-pod model
HASH_LENGTH = 8


def intent_of(service: KFService) -> AcceptedSpec:
    """Only for a spec that has passed validation."""
    spec, annotations = service.spec, service.metadata.annotations
    wanted = {
        slot: SlotSpec(revision_name(service.metadata, model), *replica_bounds(annotations, model))
        for slot, model in spec.slots.items()
    }
    return AcceptedSpec(
        default=wanted["default"],
        canary=wanted.get("canary"),
        canary_traffic_percent=spec.canary_traffic_percent,
        rollout=spec.rollout,
        target=float(annotations.get(TARGET, "1")),
        window_seconds=parse_duration(annotations.get(WINDOW, "60s")),
        routing=spec.routing,
        ignored=ignored_annotations(service),
    )


def revision_name(service: ObjectMeta, model: ModelSpec) -> str:
    """The hash covers the service's name too, as the prefix may be cut short."""
    digest = content_hash([service.name, accelerator_of(service), _content(model)], HASH_LENGTH)
    room = _name_room(model.gang.template) if model.gang else MAX_NAME_PARTS - len(MODEL_CLIQUE)
    prefix = service.name[: max(1, room - HASH_LENGTH - 1)].rstrip("-")
    return f"{prefix}-{digest}"


def _name_room(template: Template) -> int:
    """The longest name that a set with this template may have."""
    lengths = (
        len(clique.name) + (len(group.name) if (group := template.group_of(clique.name)) else 0)
        for clique in template.cliques
    )
    return MAX_NAME_PARTS - max(lengths)


def accelerator_of(service: ObjectMeta) -> str:
    return next(filter(None, map(service.annotations.get, ACCELERATOR_ANNOTATIONS)), "")


def inherited_by_children(service: ObjectMeta) -> dict[str, dict[str, str]]:
    def kept(keys: dict[str, str]) -> dict[str, str]:
        return {
            key: value
            for key, value in sorted(keys.items())
            if labels.passes_to_children(key) and key not in ACCELERATOR_ANNOTATIONS
        }

    return {
        "labels": kept(service.labels) | {labels.KFSERVICE: service.name},
        "annotations": kept(service.annotations),
    }


def without_restart_policies(model: ModelSpec) -> ModelSpec:
    """They are passed down to the revision's set as it runs."""
    if model.gang is None:
        return model
    template, replace = model.gang.template, msgspec.structs.replace
    groups = (replace(each, restart_policy="None") for each in template.pod_clique_scaling_groups)
    template = replace(template, restart_policy="None", pod_clique_scaling_groups=tuple(groups))
    return replace(model, gang=replace(model.gang, template=template))


def _content(model: ModelSpec) -> Json:
    """Fields at their default are left out, so a field that is added later renames nothing."""
    bare = msgspec.structs.replace(
        without_restart_policies(model),
        min_replicas=None,
        max_replicas=0,
        sklearn=None,
        scikitlearn=model.scikitlearn or model.sklearn,
    )
    content: Json = _canonical(msgspec.json.decode(msgspec.json.encode(bare)))
    return content


def _canonical(node: object, key: str = "") -> Any:
    """`cpu: 1`, `cpu: "1"` and `cpu: 1000m` are the same content."""
    if isinstance(node, list):
        return [_canonical(item) for item in node]
    if not isinstance(node, dict):
        return node
    if key in ("requests", "limits"):
        with suppress(ValueError, TypeError):
            return {name: parse_milli(amount) for name, amount in node.items()}
    return {name: _canonical(value, name) for name, value in node.items()}
