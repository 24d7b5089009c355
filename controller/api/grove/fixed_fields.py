"""Checks on what a set is created with for good: topology constraints and shared devices."""

import re
from collections.abc import Iterator, Mapping

from controller.api import labels
from controller.api.core.quantity import parse_milli
from controller.api.grove.sharing import Sharing
from controller.api.grove.template import (
    DEFAULT_SCHEDULER,
    DNS_LABEL,
    CliqueTemplate,
    GroupTemplate,
    Template,
)
from controller.api.grove.topology import KAI_SCHEDULER
from controller.kube.objects import Json, ObjectMeta

TEMPLATE = "spec.template"
NO_GROUP = "none"
_GPU = "nvidia.com/gpu"
_FIXED = "cannot be added, changed or removed after creation"
_LONGEST_NAME = 63
_INDEX = "00000"  # the longest

Part = Template | GroupTemplate | CliqueTemplate


def parts(template: Template) -> Iterator[tuple[str, Part]]:
    """With the path of each, outermost first."""
    yield TEMPLATE, template
    for position, group in enumerate(template.pod_clique_scaling_groups):
        yield f"{TEMPLATE}.podCliqueScalingGroups[{position}]", group
    for position, clique in enumerate(template.cliques):
        yield f"{TEMPLATE}.cliques[{position}]", clique


def wants_gpus(container: Json) -> bool:
    resources = container.get("resources") or {}
    return any(parse_milli((resources.get(x) or {}).get(_GPU, 0)) for x in ("limits", "requests"))


def mnnvl_group(template: Template, clique: CliqueTemplate, of_set: str) -> str:
    """The innermost that is written. Empty if that is `none`."""
    group = template.group_of(clique.name)
    inherited = group.annotations.get(labels.MNNVL_GROUP, of_set) if group else of_set
    value = clique.annotations.get(labels.MNNVL_GROUP, inherited)
    return "" if value == NO_GROUP else value


def problems(metadata: ObjectMeta, template: Template, previous: Template | None) -> Iterator[str]:
    """The pod specs must have passed their own checks."""
    yield from _mnnvl("metadata", metadata.annotations)
    before = {_name(each): _fixed(each) for _, each in parts(previous)} if previous else {}
    for path, part in parts(template):
        yield from _topology(f"{path}.topologyConstraint", part, template)
        for position, sharing in enumerate(part.resource_sharing):
            yield from _sharing(f"{path}.resourceSharing[{position}]", sharing, part, template)
            owner = _longest_owner(metadata.name, part, template)
            if len(claim := f"{owner}-{_INDEX}-{sharing.name}") > _LONGEST_NAME:
                too_long = f"a claim's name, such as {claim}, may have {_LONGEST_NAME} characters"
                yield f"{path}.resourceSharing[{position}].name: {too_long}"
        if not isinstance(part, Template):
            yield from _mnnvl(path, part.annotations)
        if isinstance(part, CliqueTemplate) and _lacks_gpus_for_its_group(part):
            yield f"{path}.annotations[{labels.MNNVL_GROUP}]: the clique asks for no {_GPU}"
        for field, value in _fixed(part).items():
            if before.get(_name(part), {}).get(field, value) != value:
                yield f"{path}.{field}: {_FIXED}"
    if previous and previous.topology_name != template.topology_name:
        yield f"{TEMPLATE}.topologyConstraint.topologyName: {_FIXED}"


def mnnvl_group_of(metadata: ObjectMeta) -> str:
    value = metadata.annotations.get(labels.MNNVL_GROUP, NO_GROUP)
    return "" if value == NO_GROUP else value


def mnnvl_change(metadata: ObjectMeta, accepted: str) -> Iterator[str]:
    if mnnvl_group_of(metadata) != accepted:
        yield f"metadata.annotations[{labels.MNNVL_GROUP}]: {_FIXED}"


def _name(part: Part) -> str:
    return "" if isinstance(part, Template) else part.name


def _fixed(part: Part) -> dict[str, object]:
    constraint = part.topology_constraint
    fields: dict[str, object] = {
        "topologyConstraint": constraint and constraint.levels,
        "resourceSharing": part.resource_sharing,
    }
    if isinstance(part, Template):
        return fields | {"resourceClaimTemplates": part.resource_claim_templates}
    group = part.annotations.get(labels.MNNVL_GROUP, NO_GROUP)
    return fields | {f"annotations[{labels.MNNVL_GROUP}]": group}


def _topology(path: str, part: Part, template: Template) -> Iterator[str]:
    constraint, scheduler = part.topology_constraint, template.scheduler_name
    if constraint is None:
        return
    if scheduler not in (DEFAULT_SCHEDULER, KAI_SCHEDULER):
        yield f"{path}: {scheduler} can't honour it; use {DEFAULT_SCHEDULER} or {KAI_SCHEDULER}"
    if not template.topology_name:
        yield f"{path}.topologyName: name a ClusterTopologyBinding, here or on the template"
    elif constraint.topology_name not in ("", template.topology_name):
        yield f"{path}.topologyName: a set can use only one, here {template.topology_name}"


def _sharing(path: str, sharing: Sharing, part: Part, template: Template) -> Iterator[str]:
    if sharing.namespace and any(x.name == sharing.name for x in template.resource_claim_templates):
        yield f"{path}.namespace: must be empty, as {sharing.name} is one of the set's templates"
    if (chosen := getattr(sharing, "filter", None)) is None:
        return
    groups = getattr(chosen, "child_scaling_group_names", ())
    if not (chosen.child_clique_names or groups):
        yield f"{path}.filter: name at least one child, or leave the filter out"
    cliques = getattr(part, "clique_names", [each.name for each in template.cliques])
    for name in sorted({*chosen.child_clique_names} - {*cliques}):
        yield f"{path}.filter.childCliqueNames: it has no clique {name}"
    for name in sorted({*groups} - {each.name for each in template.pod_clique_scaling_groups}):
        yield f"{path}.filter.childScalingGroupNames: there is no group {name}"


def _longest_owner(set_name: str, part: Part, template: Template) -> str:
    """With one digit for each of its indices, as the claim's own leaves room to spare."""
    if isinstance(part, Template):
        return set_name
    group = template.group_of(part.name)
    return f"{set_name}-0-{group.name}-0-{part.name}" if group else f"{set_name}-0-{part.name}"


def _mnnvl(path: str, annotations: Mapping[str, str]) -> Iterator[str]:
    value = annotations.get(labels.MNNVL_GROUP, NO_GROUP)
    if not re.fullmatch(DNS_LABEL, value) or len(value) > _LONGEST_NAME:
        yield f"{path}.annotations[{labels.MNNVL_GROUP}]: must be a DNS label, or {NO_GROUP}"


def _lacks_gpus_for_its_group(clique: CliqueTemplate) -> bool:
    spec = clique.spec.pod_spec
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    asks = clique.annotations.get(labels.MNNVL_GROUP, NO_GROUP) != NO_GROUP
    return asks and not any(map(wants_gpus, containers))
