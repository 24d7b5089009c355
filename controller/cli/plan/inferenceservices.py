"""The plans for an InferenceService: one for each component, in the fields that its user wrote."""

import dataclasses
from collections.abc import Awaitable, Callable, Sequence

import msgspec
from msgspec.structs import replace

from controller.api.kfservice.service import KFService
from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.runtime import ServingRuntime
from controller.api.kserve.service import InferenceService
from controller.cli.inferenceservices import read_inputs
from controller.cli.plan.outcome import Action, ObjectPlan, with_steering
from controller.kube.client import Client
from controller.kube.objects import Json, ObjectMeta
from controller.planning.changes import changes
from controller.planning.kinds.inferenceservice import (
    SETTINGS,
    InferenceInput,
    WantedService,
    content,
    wanted_services,
)
from controller.planning.kserve import annotations
from controller.planning.kserve.paths import in_own_terms
from controller.planning.kserve.runtimes import UnusableRuntime
from controller.planning.serving.revisions import revision_name

Judge = Callable[[ObjectPlan, KFService, KFService | None], Awaitable[None]]


async def plan_components(
    client: Client | None,
    plan: ObjectPlan,
    written: InferenceService,
    live: InferenceService | None,
    runtimes: Sequence[ServingRuntime],
    judge: Judge,
) -> list[ObjectPlan]:
    """`runtimes` are those in the same manifests, which would be applied along with it."""
    inputs, sees_all = InferenceInput(written), False
    if live:
        keys = with_steering(written.metadata.annotations, live.metadata.annotations)
        metadata = replace(written.metadata, uid=live.metadata.uid, annotations=keys)
        written = replace(written, metadata=metadata)
    if client:
        inputs, sees_all = await read_inputs(client, written)
    given = (x for x in runtimes if x.metadata.namespace in ("", written.metadata.namespace))
    known = {
        (each.metadata.namespace, each.metadata.name): each for each in (*inputs.runtimes, *given)
    }
    inputs = dataclasses.replace(inputs, runtimes=list(known.values()))
    plan.warnings += [f"{each}." for each in annotations.ignored(written)]
    if client and not sees_all:
        plan.notes.append("ClusterServingRuntimes can't be read, so none is counted.")
    try:
        wanted = wanted_services(inputs)
    except InvalidField as error:
        if isinstance(error, UnusableRuntime) and error.absent and not sees_all:
            plan.warnings.append(
                f"Not checked further, as the cluster may have its runtime: {error}."
            )
        else:
            plan.refuse(str(error))
        return [plan]
    if not wanted:
        plan.action = Action.UPDATE if inputs.live else Action.NONE
        plan.warnings.append(f"With {annotations.STOP}, it has no pods and answers no request.")
        return [plan]
    plans: list[ObjectPlan] = []
    for name, each in wanted.items():
        own = ObjectPlan(plan.source, plan.kind, plan.namespace, plan.name) if plans else plan
        own.part = name if len(wanted) > 1 else ""
        await judge(own, _as_written(each, plan.namespace), inputs.live.get(name))
        _in_own_terms(own, name, each, written, live)
        plans.append(own)
    for name in inputs.live.keys() - wanted.keys():
        plan.action = Action.INVALID if plan.problems else Action.UPDATE
        plan.notes.append(f"The {name} is drained and deleted, and requests go to the predictor.")
    return plans


def _as_written(wanted: WantedService, namespace: str) -> KFService:
    return KFService(ObjectMeta(wanted.name, namespace, **wanted.keys.for_create()), wanted.spec)


def _in_own_terms(
    plan: ObjectPlan,
    name: str,
    wanted: WantedService,
    written: InferenceService,
    live: InferenceService | None,
) -> None:
    component = written.spec.components[name]
    plan.problems = [in_own_terms(each, name, component, wanted.spec) for each in plan.problems]
    plan.warnings = [in_own_terms(each, name, component, wanted.spec) for each in plan.warnings]
    if wanted.runtime:
        plan.notes.append(f"It is served by {wanted.runtime}.")
    percent = component.canary_traffic_percent
    if wanted.spec.canary and not plan.problems:
        ends = (revision_name(ObjectMeta(wanted.name), x) for x in wanted.spec.slots.values())
        plan.from_revision, plan.to_revision = ends
        plan.notes.append(f"It gets {percent}%, and the last revision that had 100% gets the rest.")
    elif plan.action is Action.CREATE and percent not in (None, 100):
        plan.notes.append("With no earlier revision, it gets all traffic despite its percent.")
    if live is None or plan.problems or name not in live.spec.components:
        return
    before, after = (msgspec.to_builtins(x.spec.components[name]) for x in (live, written))
    own = changes(name, content(before), content(after))
    # Otherwise the change is its runtime's, and the KFService's terms are the only ones.
    if own or not plan.restarting_changes:
        in_place = [] if plan.restarting_changes else own
        plan.restarting_changes = own if plan.restarting_changes else []
        plan.other_changes = in_place + changes("", _settings(live, name), _settings(written, name))
    if plan.action is Action.NONE and plan.other_changes:
        plan.action = Action.ADJUST


def _settings(service: InferenceService, name: str) -> Json:
    component = msgspec.to_builtins(service.spec.components[name])
    annotations = service.metadata.annotations.items()
    return {
        name: {key: component[key] for key in SETTINGS if key in component},
        "rollout": service.spec.rollout,
        "routing": service.spec.routing,
        **{key: value for key, value in annotations if key.startswith("autoscaling.")},
    }
