"""Decides which spec a set runs on: the one written if it is valid, else the last that was."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from controller.api.core.builtin import AUTOSCALER
from controller.api.core.pod import POD
from controller.api.grove.podcliqueset import Accepted, PodCliqueSet, SetSpec
from controller.api.grove.revision import Revision, accept, restore, with_defaults
from controller.api.grove.template import AutoScaling, Template
from controller.api.grove.validation import TEMPLATE, problems
from controller.kube.client import Client
from controller.kube.errors import ApiError, Invalid, Unavailable
from controller.kube.objects import Json, ObjectMeta, Resource
from controller.kube.writer import run_all
from controller.planning.workload.children import autoscaler_spec
from controller.planning.workload.gang_scheduler import queue_problem
from controller.planning.workload.pods import trial_pod
from controller.reconcilers.cluster import Cluster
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
    unchecked: str = ""  # why the dry run could not be made; it must be tried again


class Trial(NamedTuple):
    """An object for the API server to check, and where its fields are in the set."""

    resource: Resource[Any]
    body: Json
    spec_path: str
    metadata_path: str


async def validate_spec(
    cluster: Cluster, owner: PodCliqueSet, stored: Accepted | None, history: History
) -> Validation:
    earlier = history.find(owner.metadata, stored.revision) if stored else None
    previous = Valid(restore(stored, earlier), earlier, stored) if stored and earlier else None
    spec = with_defaults(owner.spec, stored)
    if problem := next(problems(owner.metadata, spec, previous.spec if previous else None), None):
        return Validation(previous, problem)
    scheduler = cluster.schedulers.get(spec.template.scheduler_name)
    if scheduler and (problem := queue_problem(scheduler, owner.metadata, spec.template)):
        return Validation(previous, problem)
    revision = Revision.of(spec.template)
    trials = _trials(owner.metadata, spec.template, revision, previous)
    try:
        results = await run_all([partial(_dry_run, cluster.client, trial) for trial in trials])
    except Unavailable as error:
        if previous is None:
            raise
        return Validation(previous, unchecked=str(error))
    if problem := next(filter(None, results), None):
        return Validation(previous, problem)
    return Validation(Valid(spec, revision, accept(spec, revision)))


def _trials(
    owner: ObjectMeta, template: Template, revision: Revision, previous: Valid | None
) -> Iterator[Trial]:
    """Only what changed is tried, so a restart or a scale sends nothing."""
    known = previous.revision.clique_hashes if previous else {}
    for position, clique in enumerate(template.cliques):
        if known.get(clique.name) != revision.clique_hashes[clique.name]:
            path = f"{TEMPLATE}.cliques[{position}]"
            yield Trial(POD, trial_pod(owner, clique), f"{path}.spec.podSpec", path)
    tried = list(_autoscalers(previous.spec.template)) if previous else []
    for path, scaling, replicas in _autoscalers(template):
        if (path, scaling, replicas) not in tried:
            body = {
                "metadata": {"generateName": f"{owner.name}-", "namespace": owner.namespace},
                "spec": autoscaler_spec("PodClique", owner.name, scaling, replicas),
            }
            yield Trial(AUTOSCALER, body, path, path)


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


async def _dry_run(client: Client, trial: Trial) -> str | None:
    try:
        await client.create(trial.resource, trial.body, dry_run=True, strict=True)
    except Invalid as error:
        return _located(error, trial)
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
