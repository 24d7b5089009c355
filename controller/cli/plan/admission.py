"""Asks the API server what it would make of a revision's pods. A dry run stores nothing."""

from collections.abc import Collection

from msgspec.structs import replace

from controller.api.core.pod import POD, Pod
from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import Revision
from controller.api.kfservice.validation import InvalidField
from controller.cli.plan.outcome import ObjectPlan
from controller.kube.client import Client
from controller.kube.errors import ApiError, Forbidden, Invalid, Unavailable
from controller.kube.objects import ObjectMeta
from controller.planning.workload.admitted import as_admitted, as_running
from controller.planning.workload.pods import PodSettings
from controller.planning.workload.trial import TrialPod, trial_pods

_ANY_UID = "00000000-0000-0000-0000-000000000000"


async def admitted_revision(
    client: Client | None, plan: ObjectPlan, owner: ObjectMeta, spec: SetSpec, pods: Collection[Pod]
) -> Revision:
    """Only the cliques that none of `pods` runs are tried, and none without a client.

    Raises InvalidField, with a path in the set, for a pod that no cluster would take.
    """
    revision = as_running(Revision.of(spec.template), pods)
    unknown = sorted(revision.clique_hashes.keys() - revision.admitted.keys())
    if client is None or not unknown:
        return revision
    trials = trial_pods(replace(owner, uid=owner.uid or _ANY_UID), spec, {}, PodSettings())
    demands = {}
    for name in unknown:
        try:
            demands[name] = (await client.create(POD, trials[name].as_made, dry_run=True)).demand
        except (ApiError, Unavailable) as error:
            if isinstance(error, Invalid):
                position = [each.name for each in spec.template.cliques].index(name)
                await _blame_a_field(client, trials[name], f"spec.template.cliques[{position}]")
            _report(plan, error)
            break
    return as_admitted(revision, demands)


async def _blame_a_field(client: Client, trial: TrialPod, clique: str) -> None:
    """Without what we add to a pod, the API server's paths are those that the user wrote."""
    try:
        await client.create(POD, trial.as_written, dry_run=True)
    except (ApiError, Unavailable) as error:
        for field, problem in error.causes if type(error) is Invalid else ():
            if field.startswith("spec."):
                path = f"{clique}.spec.podSpec.{field.removeprefix('spec.')}"
                raise InvalidField(path, problem) from None


def _report(plan: ObjectPlan, error: ApiError | Unavailable) -> None:
    # Only the message tells the caller's lack of a right from a refusal of the pod.
    if isinstance(error, Invalid | Forbidden) and "cannot create resource" not in error.message:
        plan.warnings.append(f"The cluster refuses its pods today: {error}")
    else:
        plan.notes.append(
            "Tolerations and sidecars that admission may add are not counted, because a dry run "
            f"of its pods failed: {error}"
        )
