"""What a KFService asks for: its revisions, named by content, and what their children inherit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import msgspec

from controller.api import labels
from controller.api.core.quantity import parse_milli
from controller.api.grove.template import Template
from controller.api.hashing import content_hash
from controller.api.kfservice.groups import GroupCounts, counts_of, with_counts
from controller.api.kfservice.knative import ignored_annotations, replica_bounds
from controller.api.kfservice.service import (
    ACCELERATOR_ANNOTATIONS,
    TARGET,
    WINDOW,
    KFService,
    ModelSpec,
)
from controller.api.kfservice.status import AcceptedSpec, ServiceStatus, SlotSpec
from controller.api.limits import MAX_NAME_PARTS
from controller.api.times import parse_duration
from controller.kube.objects import Json, ObjectMeta

MODEL_CLIQUE = "model"  # the only clique of a one-pod model
HASH_LENGTH = 8
_NO_SETS: Mapping[str, Template] = MappingProxyType({})


def intent_of(service: KFService, sets: Mapping[str, Template] = _NO_SETS) -> AcceptedSpec:
    """Only for a spec that has passed validation."""
    spec, annotations = service.spec, service.metadata.annotations
    revisions = slot_revisions(service, sets)
    grouped = {each.revision: each for each in revisions.values() if each.replicas}
    wanted = {
        slot: SlotSpec(revisions[slot].revision, *replica_bounds(annotations, model))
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
        group_counts=tuple(grouped.values()),
    )


def slot_revisions(
    service: KFService, sets: Mapping[str, Template] = _NO_SETS
) -> dict[str, GroupCounts]:
    """Each slot's revision: a known one if only its groups' counts differ, and else a new one.

    Slots that differ in nothing but those counts are still two revisions, so that a canary can
    try another ratio of prefill to decode.
    """
    metadata, spec, accepted = service.metadata, service.spec, service.status.accepted
    known = known_counts(service.status, sets)
    default = accepted.default.revision if accepted else ""
    canary = accepted.canary.revision if accepted and accepted.canary else ""
    if not spec.canary or _content(spec.canary) == _content(spec.default):
        only = _revision_for(service, spec.default, known, (default, canary))
        return dict.fromkeys(spec.slots, only)
    stays = canary != default and canary in known and _runs(known[canary], metadata, spec.canary)
    first = _revision_for(service, spec.default, known, (default, canary), canary if stays else "")
    second = _revision_for(service, spec.canary, known, (canary, default), first.revision)
    return {"default": first, "canary": second}


def known_counts(status: ServiceStatus, sets: Mapping[str, Template]) -> dict[str, GroupCounts]:
    """A set that status doesn't list has never been scaled, so it was named with its counts."""
    stored = {each.revision: each for each in status.group_counts}
    unlisted = ((name, counts_of(sets[name])) for name in sorted(sets.keys() - stored.keys()))
    return {name: GroupCounts(name, own, own) for name, own in unlisted if own} | stored


def with_group_counts(model: ModelSpec, counts: Mapping[str, int]) -> ModelSpec:
    if model.gang is None:
        return model
    gang = msgspec.structs.replace(model.gang, template=with_counts(model.gang.template, counts))
    return msgspec.structs.replace(model, gang=gang)


def _revision_for(
    service: KFService,
    model: ModelSpec,
    known: Mapping[str, GroupCounts],
    last_slots: Sequence[str],
    taken: str = "",
) -> GroupCounts:
    """`last_slots` has the revisions of the spec before, this slot's first."""
    metadata, status = service.metadata, service.status
    counts = counts_of(model.gang.template) if model.gang else {}
    current = [*last_slots, status.completed_revision]

    def preference(each: GroupCounts) -> tuple[bool, bool, int, bool]:
        """One with these very counts, so that a promotion or a revert keeps its pods."""
        record = status.revision(each.revision)
        position = current.index(each.revision) if each.revision in current else len(current)
        exact = each.replicas == counts and each.revision in current
        return exact, exact or not (record and record.abort), -position, record is not None

    others = (each for each in reversed([*known.values()]) if counts and each.revision != taken)
    same = [each for each in others if _runs(each, metadata, model)]
    if same:
        chosen = max(same, key=preference)
        return GroupCounts(chosen.revision, counts, chosen.named_with)
    named_with = counts
    if revision_name(metadata, model) == taken:  # the other slot began with these counts
        named_with = {group: count + 1 for group, count in counts.items()}
    name = revision_name(metadata, with_group_counts(model, named_with))
    return GroupCounts(name, counts, named_with)


def _runs(revision: GroupCounts, service: ObjectMeta, model: ModelSpec) -> bool:
    as_named = with_group_counts(model, revision.named_with)
    return revision.revision == revision_name(service, as_named)


def revision_name(service: ObjectMeta, model: ModelSpec) -> str:
    """For a new revision. The hash covers the service's name, as the prefix may be cut short."""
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
