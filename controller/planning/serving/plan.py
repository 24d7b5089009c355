"""One pass over a KFService: from its input to its next status and the size of each set.

The status holds every decision, so it is written first. What is done to the sets follows from it
and from what is observed, which lets a pass that was cut short be finished by the next.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from controller.api.conditions import stamp
from controller.api.kfservice.routing import Routing
from controller.api.kfservice.service import KFService
from controller.api.kfservice.status import ServiceStatus
from controller.api.kfservice.trial import Trial
from controller.planning.kinds import kfservice
from controller.planning.placement.queue import Queue
from controller.planning.rollout.deadlines import has_new_goal, wake_times
from controller.planning.rollout.report import State
from controller.planning.serving import (
    analysis,
    canary_steps,
    drains,
    gateway,
    groups,
    health,
    probation,
    records,
    slots,
    traffic,
    warm,
    warmup,
)
from controller.planning.serving.awaited import supervise_move
from controller.planning.serving.needs import NOT_QUEUED, claim_room
from controller.planning.serving.state import ServicePlanInput, ServiceState


@dataclass(frozen=True)
class ServicePlan:
    status: ServiceStatus
    indices: Mapping[str, tuple[int, ...]]  # the replicas of each set; missing sets are made
    delete: tuple[str, ...]
    panics: Mapping[str, float]  # for the next pass's `Load.panicked_at`
    stuck: frozenset[tuple[str, str]]  # slots and reasons, for the metrics
    wake_at: float | None
    trials: tuple[Trial, ...] = ()  # for the next pass
    open_trials: tuple[Trial, ...] = ()  # those of them that still take evidence


def plan_service(inputs: ServicePlanInput, queue: Queue) -> ServicePlan:
    inputs = warmup.with_warmups(canary_steps.with_steps_held(inputs))
    state = ServiceState(inputs, kfservice.stored_rollouts(inputs.previous))
    stored = state.rollouts["default"]
    records.follow_sets(state)
    kfservice.follow_spec(state)
    probation.watch_for_crashes(state)
    probation.return_from_probation(state, stored)
    records.follow_bounds(state)
    groups.follow_counts(state)
    traffic.confirm_routing(state)
    if kfservice.requests(inputs).retry:
        records.remake_failed_sets(state)
    records.follow_health(state)
    analysis.judge(state)
    canary_steps.advance(state)
    state = _sized(state, queue)
    records.follow_aborts(state)
    analysis.open_trials(state)
    records.retire_the_rest(state)
    records.follow_sizes(state)
    routing = traffic.route(state)
    gateway.choose_backends(state, routing)
    status = _status(state, routing)
    trials = analysis.to_store(state, status_changes=status != inputs.previous)
    still_open = filter(None, (analysis.current_trial(state, slot) for slot in state.trials))
    return ServicePlan(
        replace(status, trials=trials),
        *_sets(state, routing),
        state.panics,
        health.stuck(state),
        state.wake_at,
        tuple(state.trials.values()),
        tuple(still_open),
    )


def never_valid_status(service: KFService, problem: str, now: float) -> ServiceStatus:
    generation = service.metadata.generation
    conditions = stamp(health.never_valid(problem), service.status.conditions, generation, now)
    return ServiceStatus(generation, State.REFUSED.value, conditions=conditions)


def _sized(state: ServiceState, queue: Queue) -> ServiceState:
    """If a deadline changes a slot's goal, the revisions are sized again for the new one."""
    while True:
        sized = state.copy()
        warm.reclaim(sized)
        slots.size_default(sized)
        slots.size_canary(sized)
        drains.plan_drains(sized)
        warm.keep_warm(sized, queue.wanted_nodes())
        verdict = claim_room(sized, queue)
        before = dict(sized.rollouts)
        for slot, move in list(sized.moves.items()):
            supervise_move(sized, move, verdict if slot == "default" else NOT_QUEUED)
        changed = {s: each for s, each in sized.rollouts.items() if has_new_goal(before[s], each)}
        if not changed:
            break
        state.rollouts |= changed
    for rollout in sized.rollouts.values():
        sized.wake(min(wake_times(rollout, state.now), default=None))
    return sized


def _status(state: ServiceState, routing: Routing) -> ServiceStatus:
    inputs, before, rollout = state.inputs, state.inputs.previous, state.rollouts["default"]
    default, canary = traffic.slots_in_force(state)
    routes = gateway.acceptance(state, routing)
    name, found = health.findings(state, available=default.ready, routes=routes)
    return ServiceStatus(
        state=name.value,
        rollout=rollout,
        canary_rollout=state.rollouts.get("canary"),
        last_errors=inputs.errors,
        observed_generation=inputs.generation,
        conditions=stamp(found, before.conditions, inputs.generation, state.now),
        url=inputs.url,
        default=default,
        canary=canary,
        completed_revision=rollout.completed,
        previous_revision=rollout.completed_before,
        aborted_revision=next((each.target for each in state.rollouts.values() if each.abort), ""),
        rollouts=tuple(sorted(state.moves.values(), key=lambda each: each.slot != "default")),
        revisions=tuple(state.records.values()),
        group_counts=tuple(state.group_counts.values()),
        routing=routing,
        routing_pending_since=state.routing_pending_since,
        direct_backends=state.direct_backends,
        accepted=state.intent,
        observed_retry=inputs.steering.retry or before.observed_retry,
        observed_abort=kfservice.observed_abort(state),
        observed_promote=canary_steps.observed_promote(state),
        trials=before.trials,
        failures=tuple(each for name in state.records for each in state.observed(name).failures),
        drains=tuple(state.drains.values()),
        restarts=state.restarts,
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
        replicas = state.warm.get(name, ()) if leaving else state.replicas_of_set(name)
        if not replicas and record.routed and name not in named:
            replicas = observed.replicas  # the routing in force may still send it requests
        if name in being_left and len(replicas) < len(observed.replicas):
            replicas = observed.replicas  # so may a gateway, and it can't hold one
        in_use = record.routed or name in being_left or name in state.kept
        if leaving and not (observed.replicas or observed.has_pods or in_use):
            delete += [name] if observed.uid else []
        elif observed.uid or not leaving:
            indices[name] = tuple(sorted(replica.index for replica in replicas))
    return indices, tuple(delete)
