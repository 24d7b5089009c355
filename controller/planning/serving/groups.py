"""Scales the groups of a gang in place: which counts each revision gets, and how far it is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import PodCliqueSet
from controller.api.grove.template import GroupTemplate, Template
from controller.api.kfservice.groups import GroupCounts, counts_that_suit
from controller.api.kfservice.status import ServiceStatus
from controller.api.limits import REVISION_HISTORY
from controller.kube.objects import Json
from controller.planning.diagnosis import NOT_READY, Cause, why_unready
from controller.planning.serving.observed import (
    ObservedRevision,
    Replica,
    place_in_gang,
    whole_copies,
)
from controller.planning.serving.revisions import known_counts
from controller.planning.serving.state import ServiceState


class GroupProgress(NamedTuple):
    """One group of a revision, over all of that revision's replicas."""

    name: str
    ready: int
    wanted: int
    cause: Cause | None  # why the two differ


def follow_counts(state: ServiceState) -> None:
    """An outgoing default keeps the counts that it had, but follows edits made meanwhile.

    It is the one that serves during a rollout and after an abort, so it is the one that an edit
    made for the load is meant for.
    """
    observed = state.inputs.revisions.items()
    templates = {name: each.template for name, each in observed if each.uid and each.template}
    before = known_counts(state.inputs.previous, templates)
    wanted = {each.revision: each for each in state.intent.group_counts}
    stable = state.rollouts["default"].stable
    if stable in before and stable in templates and stable not in wanted:
        edits = counts_that_suit(templates[stable], _edits(state, before, wanted))
        wanted[stable] = replace(before[stable], replicas=before[stable].replicas | edits)
    # The latest come last. Retired ones are remembered, so that `undo` finds them by their names.
    retired = [name for name in before if name not in state.records][:-REVISION_HISTORY]
    others = {name: each for name, each in before.items() if name not in (*wanted, *retired)}
    for name, counts in (others | wanted).items():
        earlier = before.get(name, counts)
        edited = earlier.scaling or earlier.replicas != counts.replicas
        behind = edited and any(each.cause for each in progress_of(state.observed(name), counts))
        state.group_counts[name] = replace(counts, scaling=behind)


def _edits(
    state: ServiceState, before: Mapping[str, GroupCounts], wanted: Mapping[str, GroupCounts]
) -> dict[str, int]:
    """Counts that come with another revision are no edit: they may suit only its pods."""
    name, accepted = state.intent.default.revision, state.inputs.previous.accepted
    if not (accepted and accepted.default.revision == name and name in before and name in wanted):
        return {}
    return dict(wanted[name].replicas.items() - before[name].replicas.items())


def shortfalls(state: ServiceState) -> Iterator[tuple[str, Cause]]:
    """Each revision with a group that has yet to reach an edited count, and why."""
    for name, counts in state.group_counts.items():
        if counts.scaling and name in state.active:
            for each in progress_of(state.observed(name), counts):
                if each.cause:
                    text = f"{each.name} of {name} has {each.ready} of {each.wanted} replicas ready"
                    yield name, each.cause._replace(message=f"{text}; {each.cause.message}")


def progress_of(revision: ObservedRevision, counts: GroupCounts) -> Iterator[GroupProgress]:
    """A group with a `scaleConfig` is left out, as its count is its HPA's."""
    template = revision.template
    if template is None or not revision.replicas:
        return
    for group in template.pod_clique_scaling_groups:
        if not group.scale_config:
            count = counts.replicas.get(group.name, group.replicas)
            ready = [_ready_copies(template, group, each) for each in revision.replicas]
            cause = None if {*ready} == {count} else _why_not(revision, group, min(ready) < count)
            yield GroupProgress(group.name, sum(ready), count * len(ready), cause)


def _ready_copies(template: Template, group: GroupTemplate, replica: Replica) -> int:
    return whole_copies(template, group, Counter(place_in_gang(x) for x in replica.pods if x.ready))


def _why_not(revision: ObservedRevision, group: GroupTemplate, short: bool) -> Cause:
    if not short:
        return Cause(NOT_READY, "the rest are being stopped", expected=True)
    for each in revision.stuck:
        if each.component == group.name and each.reason != NOT_READY:
            return Cause(each.reason, each.message)
    own = [pod for pod in revision.pods if group_of(pod) == group.name]
    return why_unready(own) or Cause(NOT_READY, "the rest are being placed", expected=True)


def group_of(pod: Pod) -> str:
    """The template's name for its scaling group."""
    keys = pod.metadata.labels
    prefix = f"{keys.get(labels.PART_OF)}-{keys.get(labels.SET_REPLICA)}-"
    return keys.get(labels.GROUP, "").removeprefix(prefix)


def rescale(owner: PodCliqueSet, status: ServiceStatus) -> list[Json]:
    """The JSON patch that gives a revision's set its counts."""
    name = owner.metadata.name
    counts = next((each.replicas for each in status.group_counts if each.revision == name), {})
    groups = "/spec/template/podCliqueScalingGroups"
    return [
        {"op": "add", "path": f"{groups}/{at}/replicas", "value": count}
        for at, group in enumerate(owner.spec.template.pod_clique_scaling_groups)
        if (count := counts.get(group.name, group.replicas)) != group.replicas
    ]
