"""The plan for a KFService."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.grove.podcliqueset import SetSpec
from controller.api.grove.revision import with_defaults
from controller.api.grove.template import Template
from controller.api.kfservice.catalog import Catalog, CatalogError
from controller.api.kfservice.knative import ignored_annotations
from controller.api.kfservice.routing import ROUTED_SERVICE, model_holders, seniority
from controller.api.kfservice.service import KFService, ModelSpec
from controller.api.kfservice.status import ServiceStatus
from controller.api.kfservice.validation import InvalidField, check_inherited, validate
from controller.cli.plan.admission import admitted_revision
from controller.cli.plan.outcome import (
    Action,
    ObjectPlan,
    note_rollouts,
    pod_specs_of,
    simulate,
    warn_of_missing_probes,
    with_steering,
)
from controller.cli.snapshot import Snapshot
from controller.kube.client import Client
from controller.kube.objects import ObjectMeta
from controller.planning.changes import FieldChange, changes
from controller.planning.kinds.kfservice import stored_rollouts
from controller.planning.placement.capacity import Capacity
from controller.planning.placement.queue import Queue
from controller.planning.rollout.budget import probation_for
from controller.planning.rollout.lifecycle import Steering
from controller.planning.serving.children import encode_inherited, revision_set
from controller.planning.serving.credentials import Credentials
from controller.planning.serving.plan import plan_service
from controller.planning.serving.refusals import blame, check_counts, check_set
from controller.planning.serving.revisions import (
    accelerator_of,
    intent_of,
    known_counts,
    slot_revisions,
    without_restart_policies,
)
from controller.planning.serving.state import ServicePlanInput
from controller.planning.serving.templates import template_of
from controller.planning.simulation.groups import ScalingSimulation
from controller.planning.simulation.ledger import ClusterState
from controller.planning.simulation.services import one_replica_of


def check_service(
    plan: ObjectPlan, written: KFService, catalog: Catalog, known: dict[str, Template]
) -> dict[str, Template]:
    """Returns one replica's template for each revision. Those `known` keep what they pinned."""
    templates = dict(known)
    try:
        validate(written)
        check_inherited(encode_inherited(written.metadata))
        plan.warnings += [f"{each}." for each in ignored_annotations(written)]
        revisions = _revisions(written, known)
        for slot, name in revisions.items():
            templates[name] = _template(written, slot, name, catalog, templates.get(name))
            warn_of_missing_probes(plan, pod_specs_of(templates[name]), f"spec.{slot}: ")
        plan.to_revision = revisions["default"]
    except (InvalidField, CatalogError) as error:
        plan.refuse(str(error))
    return templates


async def plan_service_change(
    client: Client,
    plan: ObjectPlan,
    written: KFService,
    live: KFService | None,
    snapshot: Snapshot,
    catalog: Catalog,
    capacity: ClusterState | None,
    now: float,
) -> None:
    sets = snapshot.sets_of(live) if live else {}
    observed = snapshot.served_revisions(live) if live else {}
    known = {
        name: one_replica_of(each.spec.template, gang=observed[name].serving.gang)
        for name, each in sets.items()
    }
    status = live.status if live else ServiceStatus()
    written = replace(written, status=status)  # which says what it scales in place
    templates = check_service(plan, written, catalog, known)
    if plan.problems:
        return
    await _warn_of_shared_models(client, plan, written, live)
    annotations = with_steering(
        written.metadata.annotations, live.metadata.annotations if live else {}
    )
    intent = intent_of(written, known)
    inputs = ServicePlanInput(intent, status, observed, now, Steering.of(annotations))
    plan.action = Action.CREATE
    if live and status.accepted:
        _compare(plan, written, live, inputs, known)
    pods = {name: snapshot.pods(each.metadata) for name, each in sets.items()}
    passed_down = {labels.INHERITED: encode_inherited(written.metadata)}
    slots = written.spec.slots
    wanted = {name: slot for slot, name in _revisions(written, known).items()}
    admitted = {}
    for name, template in templates.items():
        try:
            admitted[name] = await admitted_revision(
                client if capacity and name in wanted else None,
                plan,
                ObjectMeta(name, plan.namespace, annotations=passed_down),
                with_defaults(SetSpec(template), None),
                pods.get(name, ()),
            )
        except InvalidField as error:
            fault = blame(slots[wanted[name]], error.path, error.problem)
            own = isinstance(fault, InvalidField)
            plan.refuse(f"spec.{wanted[name]}.{fault}" if own else str(fault))
            return
    resumed = dataclasses.replace(inputs, steering=inputs.steering._replace(paused=False))
    simulate(plan, partial(ScalingSimulation, resumed, templates, pods, admitted), capacity)


async def _warn_of_shared_models(
    client: Client, plan: ObjectPlan, written: KFService, live: KFService | None
) -> None:
    models = written.spec.routing.models_of(written.metadata.name)
    if not models:
        return
    holders = model_holders(
        (each.metadata, each.status.routing.models)
        for each in await client.list(ROUTED_SERVICE, plan.namespace)
        if each.metadata.name != written.metadata.name
    )
    for model in filter(holders.__contains__, models):
        other = holders[model]
        if live and seniority(live.metadata) < seniority(other):
            result = f"This one is older, so {other.name} gets none of its requests."
        else:
            result = "That one is older, so it gets the requests, and this one is not Ready."
        plan.warnings.append(f"KFService {other.name} claims the model {model} too. {result}")


def _revisions(service: KFService, sets: dict[str, Template]) -> dict[str, str]:
    return {slot: each.revision for slot, each in slot_revisions(service, sets).items()}


def _template(
    service: KFService, slot: str, name: str, catalog: Catalog, pinned: Template | None
) -> Template:
    model = service.spec.slots[slot]
    try:
        if pinned:
            check_counts(model, name)
            return pinned
        template = template_of(service.metadata, model, catalog, Credentials())
        check_set(model, revision_set(service.metadata, name, model, template))
    except InvalidField as error:
        raise error.under(f"spec.{slot}") from None
    return msgspec.convert(template, Template)


def _compare(
    plan: ObjectPlan,
    written: KFService,
    live: KFService,
    inputs: ServicePlanInput,
    sets: dict[str, Template],
) -> None:
    intent, status = inputs.intent, inputs.previous
    named, wanted = _revisions(live, sets), _revisions(written, sets)
    for slot, model in written.spec.slots.items():
        old, name = live.spec.slots.get(slot), wanted[slot]
        if name not in named.values():
            plan.restarting_changes += changes(
                slot, _content(old or live.spec.default), _content(model)
            )
        elif named.get(slot) != name:
            plan.other_changes.append(FieldChange(slot, named.get(slot), name))
        if old:
            plan.other_changes += [
                each
                for each in changes(slot, _in_place(old), _in_place(model))
                if None not in (each.before, each.after)
            ]
    if live.spec.canary and not written.spec.canary:
        plan.other_changes.append(FieldChange("canary", named["canary"], None))
    accelerators = (accelerator_of(each.metadata) or None for each in (live, written))
    plan.restarting_changes += changes("accelerator", *accelerators)
    plan.other_changes += changes("", _settings(live), _settings(written))
    planned = plan_service(inputs, Queue(Capacity())).status
    plan.other_changes += _scaled_groups(status, planned, wanted, sets)

    after = stored_rollouts(planned)
    moves = status.completed_revision not in ("", intent.default.revision)
    plan.from_revision = status.completed_revision if moves else ""
    if plan.restarting_changes or (moves and plan.other_changes and not after["default"].abort):
        plan.action = Action.UPDATE
    else:
        plan.action = Action.ADJUST if plan.other_changes else Action.NONE
    note_rollouts(plan, stored_rollouts(status).values(), after.values())
    if moves and after["default"].can_abort:
        plan.probation_seconds = probation_for(intent.rollout)
    if moves and intent.rollout.analysis and not intent.rollout.steps:
        plan.notes.append("With no steps, analysis judges only while both revisions have traffic.")
    analysis, mirrors = intent.rollout.analysis, any(x.mirror for x in intent.rollout.steps)
    if analysis and analysis.max_disagreement is not None and not mirrors:
        plan.notes.append("With no mirror step, maxDisagreement has no predictions to judge.")
    if inputs.steering.paused:
        plan.notes.append("It is paused, so a rollout waits for `tidegate resume`.")


def _scaled_groups(
    before: ServiceStatus, after: ServiceStatus, slots: dict[str, str], sets: dict[str, Template]
) -> Iterator[FieldChange]:
    """Under its slot or, for an outgoing default, under its revision."""
    earlier = known_counts(before, sets)
    for each in after.group_counts:
        owner = next((slot for slot in slots if slots[slot] == each.revision), each.revision)
        for group, count in each.replicas.items():
            if (was := earlier.get(each.revision, each).replicas[group]) != count:
                yield FieldChange(f"{owner}.{group}.replicas", was, count)


def _content(model: ModelSpec) -> ModelSpec:
    return replace(without_restart_policies(model), min_replicas=None, max_replicas=0)


def _in_place(model: ModelSpec) -> dict[str, object]:
    fields: dict[str, object] = {
        "minReplicas": model.min_replicas or 0,
        "maxReplicas": model.max_replicas,
    }
    if model.gang:
        template = model.gang.template
        fields["restartPolicy"] = template.restart_policy
        for group in template.pod_clique_scaling_groups:
            fields[f"{group.name}.restartPolicy"] = group.restart_policy
    return fields


def _settings(service: KFService) -> dict[str, object]:
    annotations = service.metadata.annotations.items()
    return {
        "canaryTrafficPercent": service.spec.canary_traffic_percent,
        "rollout": service.spec.rollout,
        "routing": service.spec.routing,
        **{key: value for key, value in annotations if key.startswith("autoscaling.")},
    }
