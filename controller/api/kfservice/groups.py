"""The counts of a gang's scaling groups, which change with no new revision."""

from collections.abc import Mapping
from typing import Annotated

from msgspec.structs import replace

from controller.api.grove.template import Template
from controller.api.schema import doc
from controller.kube.objects import Model


class GroupCounts(Model, frozen=True):
    """The counts of a revision's scaling groups, in each of its replicas."""

    revision: Annotated[str, doc("The revision.")]
    replicas: Annotated[dict[str, int], doc("By group: the count that it should have.")] = {}
    named_with: Annotated[
        dict[str, int], doc("By group: the count that went into the revision's name.")
    ] = {}
    scaling: Annotated[bool, doc("Whether an edit of the counts is yet to be carried out.")] = False


def counts_of(template: Template) -> dict[str, int]:
    return {each.name: each.replicas for each in template.pod_clique_scaling_groups}


def with_counts(template: Template, counts: Mapping[str, int]) -> Template:
    groups = template.pod_clique_scaling_groups
    counted = (replace(each, replicas=counts.get(each.name, each.replicas)) for each in groups)
    return replace(template, pod_clique_scaling_groups=tuple(counted))


def counts_that_suit(template: Template, counts: Mapping[str, int]) -> dict[str, int]:
    """Of another revision's counts, those that this template's own limits allow."""
    return {
        each.name: counts[each.name]
        for each in template.pod_clique_scaling_groups
        if counts.get(each.name, 0) >= each.min_available and not each.scale_config
    }
