"""Decides which spec a set runs on: the one written if it is valid, else the last that was."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec

from controller.api.core.builtin import AUTOSCALER
from controller.api.grove.fixed_fields import mnnvl_change, mnnvl_group_of
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, Accepted, PodCliqueSet, SetSpec
from controller.api.grove.revision import Revision, accept, restore, with_defaults
from controller.api.grove.sharing import RESOURCE_CLAIM
from controller.api.grove.template import AutoScaling, Template
from controller.api.grove.validation import TEMPLATE, problems
from controller.kube.errors import ApiError, Denied, Invalid, Unavailable
from controller.kube.objects import Json, ObjectMeta
from controller.kube.writer import run_all
from controller.planning.workload.children import autoscaler_spec
from controller.planning.workload.gang_scheduler import queue_problem
from controller.planning.workload.metadata import Wanted, common_labels, inherited
from controller.planning.workload.trial import trial_pods
from controller.reconcilers.cluster import Cluster
from controller.reconcilers.dry_run import try_pod
from controller.reconcilers.sets.history import History


@dataclass(frozen=True, slots=True)
class Valid:
    spec: SetSpec
    revision: Revision
    accepted: Accepted


@dataclass(frozen=True, slots=True)
class Validation:
    valid: Valid | None  # None if no spec ever was
    problem: str = ""
    held: str = ""  # what in the cluster keeps an edit from its dry run, to be tried again


class Trial(NamedTuple):
    """A dry run of one object, and where its fields are in the set."""

    send: Callable[[], Awaitable[object]]
    spec_path: str
    metadata_path: str


class Refusal(NamedTuple):
    text: str
    denied: bool  # by a policy, which is the cluster's state and not the spec's fault


async def validate_spec(
    cluster: Cluster, owner: PodCliqueSet, stored: Accepted | None, history: History
) -> Validation:
    earlier = history.find(owner.metadata, stored.revision) if stored else None
    previous = Valid(restore(stored, earlier), earlier, stored) if stored and earlier else None
    spec = with_defaults(owner.spec, stored)
    if problem := next(problems(owner.metadata, spec, previous.spec if previous else None), None):
        return Validation(previous, problem)
    mnnvl = mnnvl_group_of(owner.metadata)
    if stored and (problem := next(mnnvl_change(owner.metadata, stored.mnnvl_group), None)):
        return Validation(previous, problem)
    scheduler = cluster.schedulers.get(spec.template.scheduler_name)
    if scheduler and (problem := queue_problem(scheduler, owner.metadata, spec.template)):
        return Validation(previous, problem)
    revision = Revision.of(spec.template)
    trials = _trials(cluster, owner.metadata, spec, revision, previous)
    try:
        results = await run_all([partial(_dry_run, trial) for trial in trials])
    except Unavailable as error:
        if previous is None:
            raise
        return Validation(previous, held=str(error))
    refusals = [each for each in results if each]
    if fault := next((each for each in refusals if not each.denied), None):
        return Validation(previous, fault.text)
    # No pod is given up for one that a policy won't let in. A new set has none to lose: it goes
    # ahead, and reports the denial when it creates its pods.
    if refusals and previous:
        return Validation(previous, held=refusals[0].text)
    return Validation(Valid(spec, revision, accept(spec, revision, mnnvl)))


def _trials(
    cluster: Cluster, owner: ObjectMeta, spec: SetSpec, revision: Revision, previous: Valid | None
) -> Iterator[Trial]:
    """Only what changed is tried, so a restart or a scale sends nothing."""
    client, template = cluster.client, spec.template
    known = previous.revision.clique_hashes if previous else {}
    changed = known != revision.clique_hashes
    pods = trial_pods(owner, spec, cluster.schedulers, cluster.settings.pods) if changed else {}
    for position, clique in enumerate(template.cliques):
        if known.get(clique.name) != revision.clique_hashes[clique.name]:
            path = f"{TEMPLATE}.cliques[{position}]"
            yield Trial(partial(try_pod, client, pods[clique.name]), f"{path}.spec.podSpec", path)
    for position, each in enumerate(() if previous else template.resource_claim_templates):
        path = f"{TEMPLATE}.resourceClaimTemplates[{position}].templateSpec"
        named = {"generateName": f"{owner.name}-", "namespace": owner.namespace}
        keys = msgspec.to_builtins(each.template_spec.metadata)
        claim = {"metadata": named | keys, "spec": each.template_spec.spec}
        send = partial(client.create, RESOURCE_CLAIM, claim, dry_run=True, strict=True)
        yield Trial(send, f"{path}.spec", f"{path}.metadata")
    tried = list(_autoscalers(previous.spec.template)) if previous else []
    for path, scaling, replicas in _autoscalers(template):
        if (path, scaling, replicas) not in tried:
            body = {
                "metadata": _autoscaler_metadata(owner),
                "spec": autoscaler_spec("PodClique", owner.name, scaling, replicas),
            }
            send = partial(client.create, AUTOSCALER, body, dry_run=True, strict=True)
            yield Trial(send, path, path)


def _autoscaler_metadata(owner: ObjectMeta) -> Json:
    keys = Wanted(common_labels(owner, "pcs-hpa", owner.name, None)).with_copied(inherited(owner))
    return {
        "generateName": f"{owner.name}-",
        "namespace": owner.namespace,
        "ownerReferences": [POD_CLIQUE_SET.owner_reference(owner)],
        **keys.for_create(),
    }


def _autoscalers(template: Template) -> Iterator[tuple[str, AutoScaling, int]]:
    for position, clique in enumerate(template.cliques):
        if scaling := clique.spec.auto_scaling_config:
            yield (
                f"{TEMPLATE}.cliques[{position}].spec.autoScalingConfig",
                scaling,
                clique.spec.replicas,
            )
    for position, group in enumerate(template.pod_clique_scaling_groups):
        if scaling := group.scale_config:
            yield (
                f"{TEMPLATE}.podCliqueScalingGroups[{position}].scaleConfig",
                scaling,
                group.replicas,
            )


async def _dry_run(trial: Trial) -> Refusal | None:
    try:
        await trial.send()
    except Denied as error:
        return Refusal(f"{trial.metadata_path}: {error}", denied=True)
    except Invalid as error:
        return Refusal(_located(error, trial), denied=False)
    except ApiError:
        pass  # a quota or a missing ServiceAccount is the cluster's state, not the spec's fault
    return None


def _located(error: Invalid, trial: Trial) -> str:
    def in_set(field: str) -> str:
        root, _, rest = field.partition(".")
        prefix = trial.metadata_path if root == "metadata" else trial.spec_path
        return f"{prefix}.{rest}" if rest else prefix

    if unknown := error.unknown_fields:
        return "; ".join(f"{in_set(field)}: unknown field" for field in unknown)
    if causes := sorted(
        f"{in_set(each.field)}: {each.message}" for each in error.causes if each.field
    ):
        return "; ".join(causes)
    return f"{trial.spec_path}: {error.message}"
