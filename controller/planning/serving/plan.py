"""One pass over a KFService: from a Situation to its next status and the size of each set.

The status holds every decision, so it is written first. What is done to the sets follows from it
and from what is observed, which lets a pass that was cut short be finished by the next.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from controller.api.conditions import stamp
from controller.api.kfservice import KFService
from controller.api.kfservice_status import ServiceStatus
from controller.api.routing import Routing
from controller.planning.serving import gateway, health, records, slots, traffic
from controller.planning.serving.draft import Draft, Situation
from controller.planning.serving.supervisor import supervise


@dataclass(frozen=True)
class Plan:
    status: ServiceStatus
    indices: Mapping[str, tuple[int, ...]]  # the replicas of each set; missing sets are made
    delete: tuple[str, ...]
    panics: Mapping[str, float]  # for the next pass's `Load.panicked_at`
    stuck: frozenset[tuple[str, str]]  # slots and reasons, for the metrics
    wake_at: float | None


def plan_service(situation: Situation) -> Plan:
    draft = Draft(situation)
    records.follow_spec(draft)
    traffic.confirm_routing(draft)
    records.follow_steering(draft)
    records.follow_health(draft)
    supervise(draft)
    slots.size_default(draft)
    slots.size_canary(draft)
    records.retire_the_rest(draft)
    records.follow_sizes(draft)
    routing = traffic.route(draft)
    gateway.choose_backends(draft, routing)
    status = _status(draft, routing)
    indices, delete = _sets(draft, routing)
    return Plan(status, indices, delete, draft.panics, health.stuck(draft), draft.wake_at)


def never_valid_status(service: KFService, problem: str, now: float) -> ServiceStatus:
    generation = service.metadata.generation
    conditions = stamp(health.never_valid(problem), service.status.conditions, generation, now)
    return ServiceStatus(generation, conditions)


def _status(draft: Draft, routing: Routing) -> ServiceStatus:
    situation = draft.situation
    default, canary = traffic.slots_in_force(draft)
    found = health.findings(
        draft, available=default.ready, routes=gateway.acceptance(draft, routing)
    )
    in_spec = (wanted.revision for wanted in (draft.intent.default, draft.intent.canary) if wanted)
    before = situation.previous
    unmoved = draft.completed == before.completed_revision
    return ServiceStatus(
        observed_generation=situation.generation,
        conditions=stamp(found, before.conditions, situation.generation, draft.now),
        url=situation.url,
        default=default,
        canary=canary,
        completed_revision=draft.completed,
        previous_revision=before.previous_revision if unmoved else before.completed_revision,
        aborted_revision=next((name for name in in_spec if draft.records[name].abort), ""),
        rollouts=tuple(sorted(draft.rollouts.values(), key=lambda each: each.slot != "default")),
        revisions=tuple(draft.records.values()),
        routing=routing,
        routing_pending_since=draft.routing_pending_since,
        direct_backends=draft.direct_backends,
        accepted=draft.intent,
        observed_retry=situation.steering.retry or before.observed_retry,
        observed_abort=draft.observed_abort,
    )


def _sets(draft: Draft, routing: Routing) -> tuple[dict[str, tuple[int, ...]], tuple[str, ...]]:
    named = {target.revision for target in routing.targets}
    active = draft.active
    being_left = {each.revision for each in draft.direct_backends if each.leaving}
    indices, delete = {}, []
    for name, record in draft.records.items():
        observed = draft.observed(name)
        leaving = name not in active or record.remake
        replicas = () if leaving else draft.replicas(name)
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
