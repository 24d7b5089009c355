"""An InferenceService as one KFService for each component, to which all of serving applies.

Nothing is remembered here. A canary needs the last revision that had all traffic, and the
KFService has both its name and its ModelSpec.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from controller.api import labels
from controller.api.kfservice.history import StoredModel, source_of
from controller.api.kfservice.service import TARGET, KFService, ModelSpec, ServiceSpec
from controller.api.kfservice.validation import InvalidField, check_routing
from controller.api.kserve.components import Component
from controller.api.kserve.runtime import ServingRuntime
from controller.api.kserve.service import PREDICTOR, TRANSFORMER, InferenceService
from controller.api.kserve.validation import check_component, check_spec
from controller.kube.objects import Json, ObjectMeta
from controller.planning.kserve import annotations
from controller.planning.kserve.models import translate
from controller.planning.serving.revisions import revision_name
from controller.planning.workload.metadata import Copied, Values, Wanted

# A component's fields that make no revision, so that `undo` leaves them as they are.
SETTINGS = (
    *("minReplicas", "maxReplicas", "scaleMetric", "scaleTarget", "containerConcurrency"),
    *("timeout", "canaryTrafficPercent", "labels", "annotations"),
)


@dataclass(frozen=True)
class InferenceInput:
    service: InferenceService
    runtimes: Collection[ServingRuntime] = ()  # its namespace's and the cluster's
    live: Mapping[str, KFService] = field(default_factory=dict)  # by component
    history: Mapping[str, StoredModel] = field(default_factory=dict)  # by revision


class WantedService(NamedTuple):
    name: str
    spec: ServiceSpec
    keys: Wanted
    runtime: ServingRuntime | None


def service_name(service: ObjectMeta, component: str) -> str:
    return f"{service.name}-{component}"


def components_among(service: ObjectMeta, candidates: Iterable[KFService]) -> dict[str, KFService]:
    """Those that it owns, by component, with the predictor first."""
    owned = {
        each.metadata.name: each
        for each in candidates
        if (owner := each.metadata.controller) and owner.uid == service.uid
    }
    names = {each: service_name(service, each) for each in (PREDICTOR, TRANSFORMER)}
    return {component: owned[name] for component, name in names.items() if name in owned}


def wanted_services(inputs: InferenceInput) -> dict[str, WantedService]:
    """By component. Raises InvalidField, and then none of them changes."""
    service, wanted = inputs.service, {}
    if annotations.is_stopped(service.metadata.annotations):
        return {}
    check_spec(service.spec)
    check_routing(service.spec.routing)
    annotations.check(service.metadata.annotations)
    for name, component in service.spec.components.items():
        try:
            wanted[name] = _wanted(inputs, name, component)
        except InvalidField as error:
            raise error.under(f"spec.{name}") from None
    return wanted


def steering(service: ObjectMeta) -> Values:
    """Every component gets these. An abort or a promotion names the revision that it is for."""
    keys = (labels.PAUSED, labels.ABORT, labels.RETRY, labels.PROMOTE)
    return {key: service.annotations.get(key) for key in keys}


def entry(inputs: InferenceInput) -> str:
    """The component that takes the requests. A transformer that is added later must serve first."""
    predictor, transformer = inputs.live.get(PREDICTOR), inputs.live.get(TRANSFORMER)
    if inputs.service.spec.transformer is None:
        return PREDICTOR
    taken = predictor is not None and labels.ENTRY in predictor.metadata.annotations
    serves = transformer is not None and bool(transformer.status.completed_revision)
    return PREDICTOR if taken and not serves else TRANSFORMER


def is_entered(inputs: InferenceInput) -> bool:
    """Whether the routers know the entry, so that no other component need answer to the name."""
    live = inputs.live.get(entry(inputs))
    if live is None or labels.ENTRY not in live.metadata.annotations:
        return False
    return bool(live.status.routing.alias) and live.status.routing_pending_since is None


def content(component: Json) -> Json:
    return {key: each for key, each in component.items() if key not in SETTINGS}


def _wanted(inputs: InferenceInput, name: str, component: Component) -> WantedService:
    metadata, live = inputs.service.metadata, inputs.live.get(name)
    check_component(component)
    model, runtime = translate(metadata, component, inputs.runtimes)
    identity = ObjectMeta(service_name(metadata, name))
    routing = inputs.service.spec.routing
    timeout = component.timeout or routing.timeout_seconds
    routing = replace(routing, timeout_seconds=timeout, models=routing.models_of(metadata.name))
    spec = ServiceSpec(model, rollout=inputs.service.spec.rollout, routing=routing)
    source = content(msgspec.to_builtins(component))
    percent = component.canary_traffic_percent
    rolled_out = live.status.completed_revision if live else ""
    is_canary = percent is not None and percent < 100
    if live and is_canary and rolled_out not in ("", revision_name(identity, model)):
        old, source = _rolled_out(live, inputs.history)
        old = replace(old, min_replicas=model.min_replicas, max_replicas=model.max_replicas)
        spec = replace(spec, default=old, canary=model, canary_traffic_percent=percent)
    held = live is not None and labels.ENTRY in live.metadata.annotations
    own = steering(metadata) | {
        TARGET: annotations.target(metadata.annotations | component.annotations, component),
        labels.SOURCE: msgspec.json.encode(source, order="sorted").decode(),
        labels.ENTRY: "true"
        if name == entry(inputs) or (held and not is_entered(inputs))
        else None,
        labels.DRAINING: None,
    }
    marks: Values = {
        labels.MANAGED_BY: labels.MANAGER,
        labels.INFERENCE_SERVICE: metadata.name,
        labels.INFERENCE_COMPONENT: name,
    }
    keys = Wanted(marks, own).with_copied(_copied(metadata, component, runtime))
    return WantedService(identity.name, spec, keys, runtime)


def _rolled_out(live: KFService, history: Mapping[str, StoredModel]) -> tuple[ModelSpec, Json]:
    revision = live.status.completed_revision
    if revision_name(live.metadata, live.spec.default) == revision:
        return live.spec.default, source_of(live.metadata)
    if stored := history.get(revision):
        return msgspec.convert(stored.model, ModelSpec), stored.source
    problem = f"the stored copy of revision {revision}, which would get the rest, is gone"
    raise InvalidField("canaryTrafficPercent", problem)


def _copied(service: ObjectMeta, component: Component, runtime: ServingRuntime | None) -> Copied:
    def kept(keys: dict[str, str]) -> dict[str, str]:
        return {
            key: value
            for key, value in keys.items()
            if labels.passes_to_children(key) and key not in annotations.ACCELERATORS
        }

    copied = Copied(runtime.spec.labels, runtime.spec.annotations) if runtime else Copied()
    copied = copied.under(service.labels, service.annotations)
    copied = copied.under(component.labels, component.annotations)
    return Copied(kept(copied.labels), kept(copied.annotations))
