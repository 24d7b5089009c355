"""The pods and owners that Tidegate would make for a set, which the running ones must match."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from controller.api import labels
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.revision import PodTemplate
from controller.api.grove.scalinggroup import SCALING_GROUP
from controller.api.times import to_seconds
from controller.kube.objects import Json
from controller.planning.workload.children import ChildPlanner
from controller.planning.workload.desired import desired_state
from controller.planning.workload.gang_scheduler import Grouping
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import PodSlot
from controller.planning.workload.metadata import Wanted
from controller.planning.workload.pods import PodMaker, PodSettings
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.writes import Create


class Place(NamedTuple):
    """Where a running pod can go."""

    slot: PodSlot
    template: PodTemplate
    keys: Wanted  # ours, without the template's
    subdomain: str


class Places(NamedTuple):
    by_hostname: Mapping[str, Place]
    missing_owners: list[Create]


def places_of(inputs: SetPlanInput) -> Places:
    """`inputs` has no pods. Asking the set's own planner keeps the two from drifting apart."""
    # Pods are stamped with the time. An attempt that resumes must give the rest the same stamps.
    inputs = dataclasses.replace(inputs, now=to_seconds(inputs.owner.creation_timestamp))
    children, places = ChildPlanner(inputs, inputs.revision), {}
    for layout, _ in desired_state(inputs).layouts:
        order = StartupOrder(layout, {})
        maker = PodMaker(inputs.owner, layout, order, (), PodSettings(), None, Grouping())
        children.add_replica(layout, order, {}, Grouping(), "")
        for slot in layout.slots():
            pod = maker.new_pod(slot, gated=False)
            template = inputs.revision.data.cliques[slot.member.template.name]
            keys = _own_keys(pod["metadata"], template)
            places[pod["spec"]["hostname"]] = Place(slot, template, keys, pod["spec"]["subdomain"])
    creates = children.finish().creates
    return Places(places, [x for x in creates if x.resource in (SCALING_GROUP, POD_CLIQUE)])


def _own_keys(metadata: Json, template: PodTemplate) -> Wanted:
    own_labels, annotations = (
        {key: value for key, value in metadata[name].items() if theirs.get(key) != value}
        for name, theirs in (("labels", template.labels), ("annotations", template.annotations))
    )
    shared = template.annotations.get(labels.LEADER_WORKER_SET)
    return Wanted(own_labels, annotations | {labels.LEADER_WORKER_SET: shared})
