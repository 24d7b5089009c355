"""KServe's status, from that of the KFServices."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from controller.api.conditions import (
    INVALID_SPEC,
    READY,
    RECONCILING,
    STALLED,
    Finding,
    find,
    is_true,
    stamp,
)
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import CONTAINERS_HEALTHY, ServiceStatus
from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.hosts import outer_host
from controller.api.kserve.runtime import ServingRuntime
from controller.api.kserve.service import PREDICTOR, TRANSFORMER
from controller.api.kserve.status import (
    INGRESS_READY,
    STOPPED,
    Address,
    ComponentStatus,
    FailureInfo,
    InferenceStatus,
    ModelStates,
    ModelStatus,
    Traffic,
)
from controller.planning.diagnosis import Cause
from controller.planning.kinds.inferenceservice import InferenceInput, entry, service_name
from controller.planning.kserve import annotations
from controller.planning.kserve.paths import in_own_terms
from controller.planning.kserve.runtimes import UnusableRuntime
from controller.planning.rollout.disruptions import Event
from controller.planning.rollout.report import PROGRESSING, State


@dataclass
class Outcome:
    """What a pass found, beside the KFServices themselves."""

    domain: str
    cluster_domain: str
    taken_hosts: Container[str] = ()  # those that an older InferenceService answers to
    runtime: ServingRuntime | None = None
    invalid: InvalidField | None = None
    unwritten: Cause | None = None  # why a KFService is not as the spec wants it
    no_service: Cause | None = None  # the same, for the Service NAME


def inference_status(inputs: InferenceInput, outcome: Outcome, now: float) -> InferenceStatus:
    service, metadata = inputs.service, inputs.service.metadata
    if annotations.is_stopped(metadata.annotations):
        said = f"the annotation {annotations.STOP} is true"
        found = [Finding(READY, False, STOPPED, said), Finding(STOPPED, True, STOPPED, said)]
        stamped = stamp(found, service.status.conditions, metadata.generation, now)
        return InferenceStatus(metadata.generation, STOPPED, stamped)
    state, found = _findings(inputs, outcome)
    url, address = _urls(metadata.name, metadata.namespace, outcome) if inputs.live else ("", None)
    owner = outcome.runtime.metadata if outcome.runtime else None
    return InferenceStatus(
        metadata.generation,
        state,
        stamp(found, service.status.conditions, metadata.generation, now),
        url,
        address,
        components={
            name: _component(inputs.live[name], outcome)
            for name in service.spec.components
            if name in inputs.live
        },
        model_status=_model_status(inputs, outcome),
        serving_runtime_name=owner.name if owner and owner.namespace else "",
        cluster_serving_runtime_name=owner.name if owner and not owner.namespace else "",
        ignored=annotations.ignored(service),
    )


def events_between(before: InferenceStatus, after: InferenceStatus) -> Iterator[Event]:
    """The rollout's own Events are on the KFServices."""
    for message in after.ignored:
        if message not in before.ignored:
            yield Event("AnnotationIgnored", message, warning=True)
    ready, was = find(after.conditions, READY), find(before.conditions, READY)
    if ready is None or (was and (was.status, was.reason) == (ready.status, ready.reason)):
        return
    if ready.status == "True":
        yield Event("InferenceServiceReady", f"it serves at {after.url}")
    elif ready.status == "False":
        yield Event(ready.reason, ready.message, warning=ready.reason != STOPPED)


def _findings(inputs: InferenceInput, outcome: Outcome) -> tuple[str, list[Finding]]:
    """As in KServe, a condition is Unknown while it is on its way to being True."""
    names = list(inputs.service.spec.components)
    parts = [*(_readiness(inputs, name) for name in names), _ingress(inputs, outcome)]
    seen = [_current(inputs.live.get(name)) for name in names]
    invalid = Cause(INVALID_SPEC, str(outcome.invalid)) if outcome.invalid else None
    if refusal := invalid or outcome.unwritten:
        state, worst = State.REFUSED.value, Finding(READY, False, *refusal[:2])
        return state, [*parts, worst, worst._replace(type=STALLED, holds=True)]
    stalled = [bool(each and is_true(each.conditions, STALLED)) for each in seen] + [False]
    position = min(
        range(len(parts)), key=lambda at: (not stalled[at], [False, None, True].index(parts[at][1]))
    )
    worst, status = parts[position], [*seen, None][position]
    found = [*parts, worst._replace(type=READY)]
    if stalled[position]:
        found.append(worst._replace(type=STALLED, holds=True))
    elif worst.holds is None:
        found.append(worst._replace(type=RECONCILING, holds=True))
    if status:
        return status.state, found
    served = any(each.status.completed_revision for each in inputs.live.values())
    moving = State.UPDATING if served else State.CREATING
    return (moving if worst.holds is None else State.DEGRADED).value, found


def _current(live: KFService | None) -> ServiceStatus | None:
    seen = live is not None and live.status.observed_generation == live.metadata.generation
    return live.status if live and seen else None


def _readiness(inputs: InferenceInput, name: str) -> Finding:
    kind, status = f"{name.capitalize()}Ready", _current(inputs.live.get(name))
    if status is None or (ready := find(status.conditions, READY)) is None:
        child = service_name(inputs.service.metadata, name)
        return Finding(kind, None, PROGRESSING, f"the KFService {child} has yet to take the spec")
    message = ready.message
    if ready.reason == INVALID_SPEC:
        component = inputs.service.spec.components[name]
        message = in_own_terms(message, name, component, inputs.live[name].spec)
    holds = None if is_true(status.conditions, RECONCILING) else ready.status == "True"
    return Finding(kind, holds, ready.reason, message)


def _ingress(inputs: InferenceInput, outcome: Outcome) -> Finding:
    if outcome.no_service:
        return Finding(INGRESS_READY, False, *outcome.no_service[:2])
    wanted = TRANSFORMER if inputs.service.spec.transformer else PREDICTOR
    if entry(inputs) != wanted:
        message = "requests go straight to the predictor until the transformer has been ready"
        return Finding(INGRESS_READY, None, PROGRESSING, message)
    if [name for name, each in inputs.live.items() if each.status.routing.alias] != [wanted]:
        return Finding(INGRESS_READY, None, PROGRESSING, f"requests are yet to go to the {wanted}")
    return Finding(INGRESS_READY, True, "Serving")


def _urls(name: str, namespace: str, outcome: Outcome) -> tuple[str, Address]:
    """`a-b` in namespace `c` and `a` in `b-c` have the same host. The younger gets a dotted one."""
    host = outer_host(name, namespace, outcome.domain)
    if host in outcome.taken_hosts:
        host = f"{name}.{namespace}.{outcome.domain}"
    return f"http://{host}", Address(f"http://{name}.{namespace}.svc.{outcome.cluster_domain}")


def _latest(status: ServiceStatus) -> str:
    accepted = status.accepted
    return (accepted.canary or accepted.default).revision if accepted else ""


def _component(live: KFService, outcome: Outcome) -> ComponentStatus:
    status, latest = live.status, _latest(live.status)
    record, completed = status.revision(latest), status.completed_revision
    shown = [each for each in status.revisions if each.traffic or each.name == latest]
    traffic = (
        Traffic(
            x.name, x.traffic, x.name == latest, "prev" if x.name == completed != latest else ""
        )
        for x in sorted(shown, key=lambda each: each.name != latest)
    )
    return ComponentStatus(
        *_urls(live.metadata.name, live.metadata.namespace, outcome),
        latest_created_revision=latest,
        latest_ready_revision=latest if record and record.verified else completed,
        latest_rolledout_revision=completed,
        previous_rolledout_revision=status.previous_revision,
        traffic=tuple(traffic),
    )


def _model_status(inputs: InferenceInput, outcome: Outcome) -> ModelStatus:
    live, ready = inputs.live.get(PREDICTOR), _readiness(inputs, PREDICTOR)
    status = live.status if live else ServiceStatus()
    active = _model_state(status, status.completed_revision)
    invalid = outcome.invalid
    if invalid or ready.reason == INVALID_SPEC:
        reason = invalid.reason if isinstance(invalid, UnusableRuntime) else "InvalidPredictorSpec"
        failure = FailureInfo(reason, str(invalid or ready.message))
        return ModelStatus(INVALID_SPEC, ModelStates(active, "FailedToLoad"), failure)
    if _current(live) is None:
        return ModelStatus("InProgress", ModelStates(active, "Pending"))
    target, health = (
        _model_state(status, _latest(status)),
        find(status.conditions, CONTAINERS_HEALTHY),
    )
    sick = health.message if health and health.status == "False" else ""
    if target == "FailedToLoad" or (sick and target == "Loading"):
        failure = FailureInfo("ModelLoadFailed", sick or ready.message)
        return ModelStatus("BlockedByFailedLoad", ModelStates(active, "FailedToLoad"), failure)
    return ModelStatus("InProgress" if status.rollouts else "UpToDate", ModelStates(active, target))


def _model_state(status: ServiceStatus, revision: str) -> str:
    record = status.revision(revision)
    if record is None:
        return "Pending"
    if record.abort or record.failing:
        return "FailedToLoad"
    if record.ready_replicas:
        return "Loaded"
    return "Loading" if record.replicas else "Standby" if record.verified else "Pending"
