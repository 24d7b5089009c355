"""A KFService's claim in the queue for room, made before its new revision's set has pods.

It claims all the replicas that its next step needs at once. While it waits its turn it has no new
pods, so two rollouts never end up with half of the room each.
"""

from collections import Counter

from controller.api.core.builtin import with_priority
from controller.api.core.demand import Demand, Subject
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.api.grove.template import DEFAULT_SCHEDULER
from controller.api.kfservice.service import KFSERVICE
from controller.api.kfservice.status import Move
from controller.api.rollout import StepWait
from controller.api.times import to_seconds
from controller.kube.objects import Key
from controller.planning.placement.claims import (
    UNJUDGED,
    Claim,
    Holding,
    Needs,
    Owner,
    Purpose,
    Verdict,
)
from controller.planning.placement.levels import NO_TOPOLOGY, resolve
from controller.planning.placement.queue import Queue
from controller.planning.serving import drains
from controller.planning.serving.observed import Replica, place_in_gang
from controller.planning.serving.state import ServiceState
from controller.planning.workload.admitted import like

NOT_QUEUED = Verdict(admitted=True)


def claim_room(state: ServiceState, queue: Queue) -> Verdict:
    """Submits the needs, and takes back the new replicas that have to wait."""
    move = state.moves.get("default")
    claim = _claim(state, move) if move else None
    moves = [each for name in state.moving if (each := _drain_claim(state, name))]
    holdings = (*_holdings(state, move), *(drains.holding_of(state, name) for name in state.moving))
    spare = (pod for own in state.warm.values() for each in own for pod in each.pods if pod.node)
    # Whoever asked for a warm replica's room counts on it from now, before its set has heard.
    freeing = _leaving(state) if state.intent.rollout.keep_previous else ()
    needs = Needs((*filter(None, [claim]), *moves), holdings, tuple(freeing), tuple(spare))
    verdicts = queue.submit(Owner(KFSERVICE.kind, state.inputs.key), needs, state.now)
    drains.supervise_drains(state, moves, verdicts)
    if move is None or claim is None:
        return NOT_QUEUED
    name, verdict = move.to_revision, verdicts[claim.name]
    if _may_wait(state, move) and (verdict.ahead or verdict is UNJUDGED):
        allowed = 0 if verdict.ahead else len(state.observed(name).replicas)
        state.set(name, replicas=min(allowed, state.records[name].replicas))
    return verdict


def _claim(state: ServiceState, move: Move) -> Claim | None:
    """None for a canary or a first revision, which give no room back and so take no turns."""
    rollout, name, inputs = state.rollouts["default"], move.to_revision, state.inputs
    stopped = rollout.frozen or (rollout.overdue and not rollout.waiting_for)
    if move.strategy == "Create" or stopped or not _is_ours_to_place(state, name):
        return None
    unplaced = [each for each in state.replicas(name) if not each.placed]
    unplaced += [Replica(-1)] * state.deferred
    pods = tuple(pod for n, x in enumerate(unplaced) for pod in _unplaced_pods(state, name, x, n))
    if not pods:
        return None
    # The room that an old replica frees is for its successor, whoever else is waiting.
    replaces = move.strategy == "HandOver" and not _may_wait(state, move)
    return Claim(
        name,
        pods,
        Purpose.REPLACEMENT if replaces else Purpose.SURGE,
        "default",
        since=to_seconds(rollout.started_at),
        priority=max(demand.priority for _, demand in pods),
        heir=Owner(POD_CLIQUE_SET.kind, Key(inputs.key.namespace, name)),
    )


def _drain_claim(state: ServiceState, name: str) -> Claim | None:
    surge = drains.next_surge(state, name)
    if surge is None or not _is_ours_to_place(state, name):
        return None
    # The pods that it replaces show what admission adds, such as a toleration.
    running = {place_in_gang(pod)[0]: pod.demand for pod in state.observed(name).pods if pod.node}
    pods = tuple(
        (clique, like(demand, running[clique]) if clique in running else demand)
        for clique, demand in _unplaced_pods(state, name, surge)
    )
    if not pods:
        return None
    return Claim(
        drains.claimant(name),
        pods,
        Purpose.SURGE,
        drains.claimant(name),
        since=state.drains[name].since.timestamp(),
        priority=max(demand.priority for _, demand in pods),
        heir=Owner(POD_CLIQUE_SET.kind, Key(state.inputs.key.namespace, name)),
    )


def _is_ours_to_place(state: ServiceState, name: str) -> bool:
    """A node autoscaler adds room only for pods that it can see."""
    template = state.observed(name).template
    default = template is not None and template.scheduler_name == DEFAULT_SCHEDULER
    return default and not state.inputs.elastic


def _unplaced_pods(
    state: ServiceState, name: str, replica: Replica, number: int = 0
) -> list[tuple[str, Demand]]:
    """`number` tells it from the claim's other replicas."""
    placed = Counter(place_in_gang(pod)[0] for pod in replica.pods if pod.node)
    inputs, revision = state.inputs, state.observed(name)
    topology = resolve(revision.template, inputs.bindings) if revision.template else NO_TOPOLOGY
    pods = []
    for clique in revision.demands:
        demand = with_priority(clique.demand, inputs.priorities.get(clique.priority_class))
        scopes = topology.scopes(f"{inputs.key}/{name}/{number}", *clique.place)
        demand = demand._replace(subject=Subject(inputs.key.namespace, scopes=tuple(scopes)))
        pods += [(clique.name, demand)] * (clique.minimum - placed[clique.name])
    return pods


def _may_wait(state: ServiceState, move: Move) -> bool:
    """Its new revision serves nothing yet, the old one does, and it needs spare room to move."""
    if state.records[move.to_revision].verified or state.records[state.completed].failing:
        return False
    surges_first = move.strategy == "BlueGreen" or state.rollouts["default"].stepping
    return surges_first or state.budget(move.replicas).floor == move.replicas


def _holdings(state: ServiceState, move: Move | None) -> tuple[Holding, ...]:
    """The room of its surge, and of replicas that are on their way out."""
    rollout, pods = state.rollouts["default"], _leaving(state)
    moving = move is not None and move.strategy != "Create"
    if move and moving:
        new = sorted(state.replicas(move.to_revision), key=state.counts)
        new = [each for each in new if any(pod.node for pod in each.pods)]
        if move.strategy == "HandOver":
            old = (name for name in state.default_members if name != move.to_revision)
            placed = len(new) + sum(each.placed for name in old for each in state.replicas(name))
            new = new[: max(0, placed - move.replicas)]
        pods += [pod for replica in new for pod in replica.pods if pod.node]
    if not (pods or moving):
        return ()
    step = rollout.step
    waits_for_a_person = step and (step.inconclusive or step.waits_for is StepWait.PROMOTION)
    stopped = (moving and rollout.frozen) or rollout.overdue is not None or state.routing_is_overdue
    stopped |= bool(waits_for_a_person)
    return (Holding("default", to_seconds(rollout.started_at), tuple(pods), stopped),)


def _leaving(state: ServiceState) -> list[Pod]:
    staying = {
        pod.metadata.uid
        for name in state.records
        for replica in (
            state.replicas_of_set(name) if name in state.active else state.warm.get(name, ())
        )
        for pod in replica.pods
    }
    pods = (pod for revision in state.inputs.revisions.values() for pod in revision.pods)
    return [pod for pod in pods if pod.node and pod.metadata.uid not in staying]
