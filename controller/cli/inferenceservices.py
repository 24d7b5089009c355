"""To the commands, an InferenceService is its KFServices, with all that will be passed down."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.conditions import STALLED, LastError, find
from controller.api.core.builtin import CONTROLLER_REVISION, ControllerRevision
from controller.api.crds import how_to_enable
from controller.api.kfservice.history import stored_models
from controller.api.kfservice.service import KFSERVICE, KFService, ModelSpec, ServiceSpec
from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.runtime import CLUSTER_SERVING_RUNTIME, SERVING_RUNTIME, ServingRuntime
from controller.api.kserve.service import CRD, INFERENCE_SERVICE, InferenceService
from controller.api.kserve.status import INGRESS_READY
from controller.api.rollout import Phase, StepWait
from controller.api.times import to_seconds
from controller.cli.optional import is_enabled
from controller.failure import Failure
from controller.kube.client import Client
from controller.kube.errors import Forbidden, NotFound
from controller.kube.objects import HasMetadata, Key, ObjectMeta
from controller.planning.changes import FieldChange, changes
from controller.planning.kinds.inferenceservice import (
    InferenceInput,
    components_among,
    content,
    service_name,
    steering,
    wanted_services,
)
from controller.planning.kinds.kfservice import stored_rollouts
from controller.planning.kserve import annotations
from controller.planning.rollout.report import State
from controller.planning.serving.revisions import revision_name


class ComponentService(KFService, frozen=True, kw_only=True):
    """A command reads this, and writes to `written`."""

    written: InferenceService
    component: str

    @property
    def part(self) -> str:
        """What follows the InferenceService's name, where that alone could mean two."""
        return self.component if self.written.spec.transformer else ""

    @property
    def under_way(self) -> bool:
        """A new revision is rolling out, or is a canary."""
        rollouts = stored_rollouts(self.status).items()
        return any(not x.abort and (x.moving or slot == "canary") for slot, x in rollouts)


async def find_components(client: Client, key: Key) -> list[ComponentService]:
    try:
        written = await client.get(INFERENCE_SERVICE, key)
    except NotFound:
        return []
    if not written.status.state and not await is_enabled(client, CRD):
        raise Failure(how_to_enable(CRD))
    if annotations.is_stopped(written.metadata.annotations):
        raise Failure(
            f"isvc/{key.name} has no pods while its annotation {annotations.STOP} is true"
        )
    if written.status.observed_generation == written.metadata.generation:
        return as_components(written, await _read_live(client, written.metadata))
    inputs, _ = await read_inputs(client, written)
    specs = {}
    with suppress(InvalidField):
        specs = {name: each.spec for name, each in wanted_services(inputs).items()}
    return [
        replace(each, spec=specs.get(each.component, each.spec))
        for each in as_components(written, list(inputs.live.values()))
    ]


async def other_components(client: Client, workload: HasMetadata) -> list[ComponentService]:
    """Those that share its steering annotations, and have something to steer."""
    if not (isinstance(workload, ComponentService) and workload.part):
        return []
    components = await find_components(client, workload.written.metadata.key)
    return [x for x in components if x.component != workload.component and x.status.accepted]


async def with_their_owners(
    client: Client, namespace: str, services: Sequence[KFService]
) -> list[KFService]:
    """The same KFServices, and one for each component that was refused before it had one."""
    written: Sequence[InferenceService] = ()
    with suppress(NotFound, Forbidden):
        written = [x for x in await client.list(INFERENCE_SERVICE, namespace) if x.status.state]
    running = (x for x in written if not annotations.is_stopped(x.metadata.annotations))
    seen = [component for each in running for component in as_components(each, services)]
    replaced = {each.metadata.uid for each in seen}
    return [*(each for each in services if each.metadata.uid not in replaced), *seen]


async def read_inputs(client: Client, written: InferenceService) -> tuple[InferenceInput, bool]:
    """With whether ClusterServingRuntimes could be read, which takes a right in all namespaces."""
    metadata = written.metadata
    live = components_among(metadata, await _read_live(client, metadata))
    selector = f"{labels.KFSERVICE} in ({','.join(x.metadata.name for x in live.values())})"
    records = (
        await client.list(CONTROLLER_REVISION, metadata.namespace, labels=selector) if live else ()
    )
    runtimes: list[ServingRuntime] = [*await client.list(SERVING_RUNTIME, metadata.namespace)]
    try:
        runtimes += await client.list(CLUSTER_SERVING_RUNTIME)
    except Forbidden:
        return InferenceInput(written, runtimes, live, stored_models(records)), False
    return InferenceInput(written, runtimes, live, stored_models(records)), True


def as_components(
    written: InferenceService, services: Sequence[KFService]
) -> list[ComponentService]:
    """`services` includes its own, if it has any."""
    live = components_among(written.metadata, services)
    return [_as_component(written, name, live.get(name)) for name in written.spec.components]


def latest_changed(components: Sequence[ComponentService]) -> ComponentService:
    """The one that a command means if it names none: under way, else in trouble, else newest."""

    def claim(each: ComponentService) -> tuple[bool, bool, bool, bool, float]:
        rollouts = stored_rollouts(each.status)
        step = rollouts["default"].step
        updates = (x for x in rollouts.values() if x.phase is not Phase.STABLE or x.previous)
        return (
            step is not None and step.waits_for is StepWait.PROMOTION,
            each.under_way,
            each.status.state == State.REFUSED,
            any(x.abort for x in rollouts.values()),
            max((to_seconds(x.started_at) for x in updates), default=0.0),
        )

    return max(components, key=claim)


def written_changes(
    service: ComponentService, records: Sequence[ControllerRevision], old: str, new: str
) -> list[FieldChange]:
    """In the fields that its user wrote. Empty if the change is a runtime's, or is not known."""
    sources = {name: each.source for name, each in stored_models(records).items()}
    written, canary = service.written, service.spec.canary
    seen = written.status.observed_generation == written.metadata.generation
    if canary and seen and written.status.state != State.REFUSED:  # a canary is not stored
        component = msgspec.to_builtins(written.spec.components[service.component])
        sources[revision_name(service.metadata, canary)] = content(component)
    return changes("", sources[old], sources[new]) if sources.keys() >= {old, new} else []


async def _read_live(client: Client, written: ObjectMeta) -> Sequence[KFService]:
    selector = f"{labels.INFERENCE_SERVICE}={written.name}"
    return await client.list(KFSERVICE, written.namespace, labels=selector)


def _as_component(written: InferenceService, name: str, live: KFService | None) -> ComponentService:
    owner, said = written.metadata, written.status
    identity = ObjectMeta(service_name(owner, name), owner.namespace)
    live = live or KFService(identity, ServiceSpec(ModelSpec()))
    own = said.components.get(name)
    is_entry = name == list(written.spec.components)[-1]
    status = replace(live.status, url=said.url if is_entry else own.url if own else "")
    stalled = find(status.conditions, STALLED)
    # The owner's is in the user's terms, and the KFService may know nothing of it.
    refusal = find(said.conditions, STALLED) if said.state == State.REFUSED else None
    elsewhere = tuple(f"spec.{each}." for each in written.spec.components if each != name)
    if refusal and not refusal.message.startswith(elsewhere):
        stalled, status = refusal, replace(status, state=said.state)
    others = (each for each in status.conditions if each.type != STALLED)
    status = replace(status, conditions=(*filter(None, [stalled]), *others))
    if is_entry and (ingress := find(said.conditions, INGRESS_READY)) and ingress.status == "False":
        error = LastError(ingress.reason, ingress.message, observed_at=ingress.last_transition_time)
        status = replace(status, last_errors=(*status.last_errors, error))
    seen = said.observed_generation == owner.generation
    generation = live.metadata.generation if live.metadata.uid else status.observed_generation
    keys = {
        key: each for key, each in (live.metadata.annotations | steering(owner)).items() if each
    }
    metadata = replace(live.metadata, annotations=keys, generation=generation + (not seen))
    return ComponentService(metadata, live.spec, status, written=written, component=name)
