"""The pods that a dry run tries, made by the code that makes the real ones."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from controller.api import labels
from controller.api.grove.podclique import POD_CLIQUE
from controller.api.grove.podcliqueset import SetSpec, SetStatus
from controller.api.grove.revision import Revision
from controller.api.grove.validation import parents
from controller.kube.objects import Json, ObjectMeta
from controller.planning.workload.desired import desired_state
from controller.planning.workload.gang_scheduler import GangScheduler, Grouping, group_for_scheduler
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import slot_name
from controller.planning.workload.observed import Children
from controller.planning.workload.pods import PodMaker, PodSettings
from controller.planning.workload.startup import StartupOrder


class TrialPod(NamedTuple):
    """Both have a real pod's name, labels, annotations and owner."""

    as_written: Json  # nothing is added to the spec, so that errors name the user's own paths
    as_made: Json  # what a policy would see


def trial_pods(
    owner: ObjectMeta,
    spec: SetSpec,
    schedulers: Mapping[str, GangScheduler],
    settings: PodSettings,
) -> dict[str, TrialPod]:
    """The first pod of each clique, by the clique's name. `spec` has passed `problems`."""
    scheduler = schedulers.get(spec.template.scheduler_name)
    passed_down = {key: text for key, text in owner.annotations.items() if key == labels.INHERITED}
    owner = replace(owner, annotations=passed_down)  # neither paused nor with vacant indices
    revision = Revision.of(spec.template)
    history, nothing = {revision.hash: revision}, Children({}, {}, {}, {})
    inputs = SetPlanInput(
        owner, _one_of_each(spec), revision, SetStatus(), history, nothing, 0.0, scheduler=scheduler
    )
    [(layout, batching)] = desired_state(inputs).layouts
    order = StartupOrder(layout, parents(spec.template))
    grouping = group_for_scheduler(layout, batching, scheduler) if scheduler else Grouping()
    maker = PodMaker(owner, layout, order, (), settings, scheduler, grouping)
    written = {clique.name: clique.spec.pod_spec for clique in spec.template.cliques}
    trials = {}
    for slot in layout.slots():
        pod, clique = maker.new_pod(slot, gated=True), slot.member.template.name
        pod["metadata"]["name"] = slot_name(slot, owner, ())  # a LeaderWorkerSet's may be in use
        # The PodClique may not exist yet. Admission doesn't look its UID up, so the set's will do.
        parent = replace(owner, name=slot.member.clique)
        pod["metadata"]["ownerReferences"] = [POD_CLIQUE.owner_reference(parent)]
        trials[clique] = TrialPod(pod | {"spec": written[clique]}, pod)
    return trials


def _one_of_each(spec: SetSpec) -> SetSpec:
    template = spec.template
    cliques = tuple(
        replace(each, spec=replace(each.spec, replicas=1, min_available=1))
        for each in template.cliques
    )
    groups = tuple(
        replace(each, replicas=1, min_available=1) for each in template.pod_clique_scaling_groups
    )
    template = replace(template, cliques=cliques, pod_clique_scaling_groups=groups)
    return replace(spec, replicas=1, template=template)
