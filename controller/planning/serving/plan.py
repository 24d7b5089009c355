"""One pass over a KFService: from a Situation to its next status and the size of each set.

The status holds every decision, so it is written first. What is done to the sets follows from it
and from what is observed, which lets a pass that was cut short be finished by the next.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from controller.api.conditions import stamp
from controller.api.kfservice.routing import Routing
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import ServiceStatus
from controller.planning.serving import gateway, health, records, slots, traffic
from controller.planning.serving.state import ServicePlanInput, ServiceState
from controller.planning.serving.supervisor import supervise


@dataclass(frozen=True)
class ServicePlan:
    status: ServiceStatus
    indices: Mapping[str, tuple[int, ...]]  # the replicas of each set; missing sets are made
    delete: tuple[str, ...]
    panics: Mapping[str, float]  # for the next pass's `Load.panicked_at`
    stuck: frozenset[tuple[str, str]]  # slots and reasons, for the metrics
    wake_at: float | None


def plan_service(inputs: ServicePlanInput) -> ServicePlan:
    state = ServiceState(inputs)
    records.follow_spec(state)
    traffic.confirm_routing(state)
    records.follow_steering(state)
    records.follow_health(state)
    supervise(state)
    slots.size_default(state)
    slots.size_canary(state)
    records.retire_the_rest(state)
    records.follow_sizes(state)
    routing = traffic.route(state)
    gateway.choose_backends(state, routing)
    status = _status(state, routing)
    indices, delete = _sets(state, routing)
    return ServicePlan(status, indices, delete, state.panics, health.stuck(state), state.wake_at)


def never_valid_status(service: KFService, problem: str, now: float) -> ServiceStatus:
    generation = service.metadata.generation
    conditions = stamp(health.never_valid(problem), service.status.conditions, generation, now)
    return ServiceStatus(generation, conditions)


def _status(state: ServiceState, routing: Routing) -> ServiceStatus:
    inputs = state.inputs
    default, canary = traffic.slots_in_force(state)
    found = health.findings(
        state, available=default.ready, routes=gateway.acceptance(state, routing)
    )
    in_spec = (wanted.revision for wanted in (state.intent.default, state.intent.canary) if wanted)
    before = inputs.previous
    unmoved = state.completed == before.completed_revision
    return ServiceStatus(
        observed_generation=inputs.generation,
        conditions=stamp(found, before.conditions, inputs.generation, state.now),
        url=inputs.url,
        default=default,
        canary=canary,
        completed_revision=state.completed,
        previous_revision=before.previous_revision if unmoved else before.completed_revision,
        aborted_revision=next((name for name in in_spec if state.records[name].abort), ""),
        rollouts=tuple(sorted(state.rollouts.values(), key=lambda each: each.slot != "default")),
        revisions=tuple(state.records.values()),
        routing=routing,
        routing_pending_since=state.routing_pending_since,
        direct_backends=state.direct_backends,
        accepted=state.intent,
        observed_retry=inputs.steering.retry or before.observed_retry,
        observed_abort=state.observed_abort,
    )


def _sets(
    state: ServiceState, routing: Routing
) -> tuple[dict[str, tuple[int, ...]], tuple[str, ...]]:
    named = {target.revision for target in routing.targets}
    active = state.active
    being_left = {each.revision for each in state.direct_backends if each.leaving}
    indices, delete = {}, []
    for name, record in state.records.items():
        observed = state.observed(name)
        leaving = name not in active or record.remake
        replicas = () if leaving else state.replicas(name)
        if not replicas and record.routed and name not in named:
            replicas = observed.replicas  # the routing in force may still send it requests
        if name in being_left and len(replicas) < len(observed.replicas):
            replicas = observed.replicas  # so may a gateway, and it can't hold one
        in_use = record.routed or name in being_left
        if leaving and not (observed.replicas or observed.has_pods or in_use):
            delete += [name] if observed.uid else []
        elif observed.uid or not leaving:
            indices[name] = tuple(sorted(replica.index for replica in replicas))
    return indices, tuple(delete)
