"""The size of a group replica goes with its revision.

Counts are not part of a revision, but the pods of a group replica are started for one another. So
when a member's counts are edited together with its pods, a replica gets both or neither.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from controller.api import labels
from controller.api.grove.podclique import PodClique
from controller.api.grove.podcliqueset import MemberSize
from controller.api.grove.revision import Revision
from controller.api.grove.template import CliqueTemplate, Template


def as_made(
    template: CliqueTemplate, child: PodClique | None, completed: Sequence[MemberSize]
) -> CliqueTemplate:
    """With the counts that the member's PodClique was last given."""
    if child is None:
        return as_stable(template, completed)
    given = child.metadata.annotations.get(labels.TEMPLATE_REPLICAS, "")
    replicas = int(given) if given.isdecimal() else child.spec.replicas
    return _with_counts(template, replicas, child.spec.min_available)


def as_stable(template: CliqueTemplate, sizes: Sequence[MemberSize]) -> CliqueTemplate:
    for size in sizes:
        if size.name == template.name:
            return _with_counts(template, size.replicas, size.min_available)
    return template


def completed_members(
    template: Template, revision: Revision, completed: Revision | None, before: Sequence[MemberSize]
) -> tuple[MemberSize, ...]:
    """The member counts that a rollback would restore.

    They follow the spec until the group's pods are edited, and then stay as they were.
    """
    sizes = {each.name: each for each in before}
    for clique in template.cliques:
        group = template.group_of(clique.name)
        members = group.clique_names if group else ()
        if members and completed and completed.unit_hash(members) == revision.unit_hash(members):
            counts = clique.spec.replicas, clique.spec.min_available or 1
            sizes[clique.name] = MemberSize(clique.name, *counts)
    return tuple(sizes.values())


def _with_counts(template: CliqueTemplate, replicas: int, minimum: int | None) -> CliqueTemplate:
    return replace(template, spec=replace(template.spec, replicas=replicas, min_available=minimum))
