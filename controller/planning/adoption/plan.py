"""Accounts for every pod of another operator, and lists the writes that take them over.

Nothing records how far an adoption has come. Each attempt works that out from the objects, and the
set's ordinary pass does not run until none of them is another's.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from controller.api import labels
from controller.api.core.builtin import SERVICE
from controller.api.core.pod import POD
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, SetSpec, SetStatus
from controller.api.grove.revision import Revision
from controller.api.grove.template import DEFAULT_SCHEDULER
from controller.api.lws.leaderworkerset import leader_worker_set_of
from controller.kube.objects import Json, ObjectMeta, Resource
from controller.planning.adoption.found import (
    Change,
    Found,
    Handover,
    Whole,
    is_adopted,
    is_foreign,
    reowned,
)
from controller.planning.adoption.grove import GroveSet
from controller.planning.adoption.leaderworkerset import StatefulSets
from controller.planning.adoption.slots import Place, places_of
from controller.planning.adoption.templates import differences, edited_in_place
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.writes import Create

_NAMED_PROBLEMS = 5


@dataclass(slots=True)
class Adoption:
    """With a problem there is no write. Otherwise they are made in this order."""

    problems: list[str] = field(default_factory=list)
    pod_count: int = 0
    owners: list[Create] = field(default_factory=list)  # once these exist, it is planned again
    before_pods: list[Change] = field(default_factory=list)
    pods: list[Change] = field(default_factory=list)
    after_pods: list[Change] = field(default_factory=list)
    last: list[Change] = field(default_factory=list)
    deletes: list[tuple[Resource[Any], Whole]] = field(default_factory=list)
    is_final: bool = False

    @property
    def refusal(self) -> str:
        more = len(self.problems) - _NAMED_PROBLEMS
        return "; ".join(self.problems[:_NAMED_PROBLEMS] + [f"and {more} more"] * (more > 0))


def plan_adoption(owner: ObjectMeta, spec: SetSpec, found: Found) -> Adoption:
    """`spec` is valid, and has its defaults."""
    written = leader_worker_set_of(owner)
    theirs = StatefulSets(owner, written, found) if written else GroveSet(owner, spec, found)
    revision, children = Revision.of(spec.template), theirs.children()
    inputs = SetPlanInput(
        owner, spec, revision, SetStatus(), {revision.hash: revision}, children, 0
    )
    places, missing_owners = places_of(inputs)
    handover = theirs.handover(places)
    placed, problems = _account_for(handover, places, spec)
    problems += _services_that_lose_pods(handover, placed, found)
    if problems := handover.problems + problems:
        return Adoption(problems, len(handover.pods))
    if any(place.slot.member.clique not in children.cliques for _, place in placed):
        return Adoption(pod_count=len(placed), owners=missing_owners)

    plan = Adoption([], len(placed), last=handover.last, deletes=handover.deletes)
    plan.is_final = handover.is_final
    for pod, place in placed:
        clique = children.cliques[place.slot.member.clique].metadata
        if metadata := place.keys.changes(pod.metadata) | reowned(pod, POD_CLIQUE, clique):
            plan.pods.append(Change(POD, pod, {"metadata": metadata}))
    for service in (each for each in handover.services if is_foreign(each.metadata)):
        # Pods must keep their DNS names while some have the one label and some the other.
        if labels.MANAGED_BY in _selector(service):
            widened = {"spec": {"selector": {labels.MANAGED_BY: None}}}
            plan.before_pods.append(Change(SERVICE, service, widened))
        ours = {"labels": {labels.MANAGED_BY: labels.MANAGER}}
        patch = {"metadata": ours | reowned(service, POD_CLIQUE_SET, owner)}
        plan.after_pods.append(Change(SERVICE, service, patch))
    plan.after_pods += handover.after_pods
    return plan


def _account_for(
    handover: Handover, places: Mapping[str, Place], spec: SetSpec
) -> tuple[list[tuple[Whole, Place]], list[str]]:
    """Each pod with its place, and what is wrong with those that have none."""
    placed, problems = [], []
    taken: dict[str, str] = {}
    for pod in sorted(handover.pods, key=lambda each: each.metadata.name):
        name, hostname = pod.metadata.name, pod.body["spec"].get("hostname", "")
        if hostname not in places:
            problems.append(f"pod {name} is {hostname}, which is beyond the replicas asked for")
        elif (first := taken.setdefault(hostname, name)) != name:
            problems.append(f"pods {first} and {name} are both {hostname}")
        elif fault := _fault(pod, places[hostname], handover, spec):
            problems.append(f"pod {name} {fault}")
        else:
            placed.append((pod, places[hostname]))
    return placed, problems


def _fault(pod: Whole, place: Place, handover: Handover, spec: SetSpec) -> str:
    present, pod_spec = pod.metadata.labels, pod.body["spec"]
    if is_adopted(pod.metadata):
        same = present[labels.UNIT_HASH] == place.keys.labels[labels.UNIT_HASH]
        return "" if same else "was adopted before the spec was edited; undo the edit for now"
    made_from = handover.made_from.get(pod.metadata.name)
    if made_from is None:
        return "is of an earlier revision, as an update has not finished"
    fields = [*differences(made_from, place.template), *edited_in_place(pod_spec, place.template)]
    if pod_spec.get("schedulerName", DEFAULT_SCHEDULER) != spec.template.scheduler_name:
        fields.append("schedulerName")
    if pod_spec.get("subdomain") != place.subdomain:
        fields.append("subdomain")
    if present.get(labels.GANG, place.slot.unit.gang) != place.slot.unit.gang:
        fields.append(f"labels[{labels.GANG}]")
    return f"differs from the spec in {', '.join(dict.fromkeys(fields))}" if fields else ""


def _services_that_lose_pods(
    handover: Handover, placed: list[tuple[Whole, Place]], found: Found
) -> Iterator[str]:
    """The user's own Services may select on a label that is about to change."""
    taken_over = {each.metadata.uid for each in handover.services}
    for service in (each for each in found[SERVICE] if each.metadata.uid not in taken_over):
        selector = _selector(service)
        lost = {
            key
            for pod, place in placed
            if selector.items() <= pod.metadata.labels.items()
            for key, value in selector.items()
            if place.keys.labels.get(key, value) != value
        }
        if lost:
            yield (
                f"Service {service.metadata.name} would lose its pods, as it selects on "
                f"{', '.join(sorted(lost))}; select on other labels"
            )


def _selector(service: Whole) -> Json:
    return service.body["spec"].get("selector") or {}
