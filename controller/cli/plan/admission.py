"""Asks the API server what it would make of a revision's pods. A dry run stores nothing."""

from collections.abc import Collection

from msgspec.structs import replace

from controller.api.core.pod import POD, Pod
from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import Revision
from controller.cli.plan.outcome import ObjectPlan
from controller.kube.client import Client
from controller.kube.errors import ApiError, Unavailable
from controller.kube.objects import ObjectMeta
from controller.planning.workload.admitted import as_admitted, as_running
from controller.planning.workload.pods import PodSettings
from controller.planning.workload.trial import trial_pods

_ANY_UID = "00000000-0000-0000-0000-000000000000"


async def admitted_revision(
    client: Client | None, plan: ObjectPlan, owner: ObjectMeta, spec: SetSpec, pods: Collection[Pod]
) -> Revision:
    """Only the cliques that none of `pods` runs are tried, and none without a client."""
    revision = as_running(Revision.of(spec.template), pods)
    unknown = sorted(revision.clique_hashes.keys() - revision.admitted.keys())
    if client is None or not unknown:
        return revision
    trials = trial_pods(replace(owner, uid=owner.uid or _ANY_UID), spec, {}, PodSettings())
    demands = {}
    try:
        for name in unknown:
            demands[name] = (await client.create(POD, trials[name].as_made, dry_run=True)).demand
    except (ApiError, Unavailable) as error:
        plan.notes.append(
            "Tolerations and sidecars that admission may add are not counted, because a dry run "
            f"of its pods failed: {error}"
        )
    return as_admitted(revision, demands)
