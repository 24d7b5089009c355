"""The plan for a drain: what would move, in which order, and whether it fits."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from controller.api.core.builtin import Node
from controller.api.core.pod import Pod
from controller.api.grove.revision import Revision
from controller.api.kfservice.service import KFService
from controller.cli.page import plural
from controller.cli.plan.outcome import Action, Fit, ObjectPlan
from controller.cli.snapshot import Snapshot, Workload, part_of, rollouts_of, written_object
from controller.failure import Failure
from controller.planning.placement.capacity import is_ours
from controller.planning.rollout.lifecycle import Steering
from controller.planning.serving.state import ServicePlanInput
from controller.planning.simulation.ledger import ClusterState, Ledger
from controller.planning.simulation.services import ServiceSimulation, one_replica_of
from controller.planning.simulation.sets import SetSimulation
from controller.planning.workload.admitted import as_running


def plan_drain(
    names: Collection[str],
    workloads: Sequence[Workload],
    snapshot: Snapshot,
    cluster: ClusterState,
    now: float,
) -> tuple[list[ObjectPlan], int]:
    """The workloads that have pods there, in the queue's order, and a count of others' pods."""
    cluster = dataclasses.replace(cluster, nodes=_cordoned(names, cluster.nodes))
    draining = {each.metadata.name: each for each in cluster.nodes if each.draining}
    ledger = Ledger(cluster)
    # An evicted pod is made again at once, and takes its room without asking our queue.
    leaving = [pod for pod in cluster.pods if pod.node in names and _is_evicted(pod)]
    strangers = [x for x in leaving if not is_ours(x)]
    for pod in strangers:
        _place_again(pod, ledger)
    affected = [
        (each, pods)
        for each in workloads
        if (pods := [x for x in snapshot.all_pods(each) if x.node in names and _is_evicted(x)])
    ]
    affected.sort(key=lambda each: _turn(*each))
    plans = []
    for workload, pods in affected:
        resource, written = written_object(workload)
        plan = ObjectPlan("the cluster", resource.kind, *written.key, part_of(workload))
        if _moves(workload):
            _move(plan, workload, snapshot, draining, ledger, now)
        else:
            _evict(plan, pods, ledger)
        plans.append(plan)
    return plans, len(strangers)


def _cordoned(names: Collection[str], nodes: Collection[Node]) -> list[Node]:
    known = [each.metadata.name for each in nodes]
    for name in sorted({*names} - {*known}):
        close = "".join(f"; did you mean {each}?" for each in get_close_matches(name, known, 1))
        raise Failure(f"--drain: the cluster has no node named {name}{close}")
    return [
        replace(each, spec=replace(each.spec, unschedulable=True))
        if each.metadata.name in names
        else each
        for each in nodes
    ]


def _is_evicted(pod: Pod) -> bool:
    """A drain leaves a DaemonSet's pods and static pods, and nothing makes a bare pod again."""
    owner = pod.metadata.controller
    return not (pod.metadata.terminating or owner is None or owner.kind in ("DaemonSet", "Node"))


def _moves(workload: Workload) -> bool:
    if isinstance(workload, KFService):
        accepted = workload.status.accepted
        return accepted is not None and accepted.rollout.moves_for_drains
    return workload.spec.template.moves_for_drains


def _goes_on_without_surge(workload: Workload) -> bool:
    if isinstance(workload, KFService):
        return workload.spec.rollout.on_schedule_timeout == "ContinueWithoutSurge"
    template = workload.spec.template
    blocks = [each.rolling_update for each in template.cliques]
    blocks += [each.rolling_update for each in template.pod_clique_scaling_groups]
    return any(each and each.on_schedule_timeout == "ContinueWithoutSurge" for each in blocks)


def _turn(workload: Workload, pods: Sequence[Pod]) -> tuple[object, ...]:
    priority = max(pod.demand.priority for pod in pods)
    return _moves(workload), -priority, written_object(workload)[0].kind, workload.metadata.key


def _place_again(pod: Pod, ledger: Ledger) -> str:
    """Returns why it doesn't fit."""
    placed = ledger.place({pod.metadata.name: [ledger.new_pod(pod.demand, pod.metadata)]})
    return placed if isinstance(placed, str) else ""


def _evict(plan: ObjectPlan, pods: Sequence[Pod], ledger: Ledger) -> None:
    plan.action = Action.EVICT
    plan.steps = [[f"evict pod {pod.metadata.name} from {pod.node}" for pod in pods]]
    shortfall = next(filter(None, [_place_again(pod, ledger) for pod in pods]), "")
    plan.fit = Fit(not shortfall, shortfall and f"a pod that replaces one: {shortfall}")
    plan.warnings.append(
        "Its pods go before new ones are ready, with their requests. "
        "Set onNodeDrain: Surge to move them first."
    )


def _move(
    plan: ObjectPlan,
    workload: Workload,
    snapshot: Snapshot,
    draining: Mapping[str, Node],
    ledger: Ledger,
    now: float,
) -> None:
    plan.action = Action.MOVE
    rollout = rollouts_of(workload)["default"]
    if rollout.stepping:
        plan.notes.append("It is at a step of a rollout. If that fills maxSurge, it goes first.")
    if (rollout.frozen or rollout.overdue) and not all(each.available for each in rollout.timed):
        state = "paused" if rollout.frozen else "stalled"
        plan.fit = Fit(False, f"a surge, as its {state} update has that; resume, mend or abort it")
        return
    simulation = _simulation(workload, snapshot, draining, ledger, now)
    if simulation is None:
        return
    played = simulation.update()
    plan.steps, plan.steps_cut_short = played.steps, played.cut_short
    plan.lowest_capacity, plan.loads = played.lowest, played.loads
    left = [pod for pod in simulation.pods if pod.node in draining]
    stuck = bool(played.shortfall and left) and not played.cut_short
    plan.fit = Fit(not stuck, played.shortfall if stuck else "")
    if stuck and _goes_on_without_surge(workload):
        plan.lowest_capacity = [replace(x, ready=max(0, x.wanted - 1)) for x in played.lowest]
        plan.warnings.append(
            "After scheduleTimeout, ContinueWithoutSurge would delete one unit with no successor, "
            "and the next only once there is room for that one."
        )
    elif stuck:
        plan.notes.append("The drain would wait, and after scheduleTimeout be DrainBlocked.")
    elif played.shortfall:
        plan.notes.append(
            f"The drain ends, and a surge unit serves until there is room for {played.shortfall}."
        )
    elif left and not played.cut_short:
        plan.warnings.append(
            f"This leaves {plural(len(left), 'pod')} to be evicted: of units that are not ready, "
            "or of components without onNodeDrain: Surge."
        )


def _simulation(
    workload: Workload, snapshot: Snapshot, draining: Mapping[str, Node], ledger: Ledger, now: float
) -> SetSimulation | ServiceSimulation | None:
    if not isinstance(workload, KFService):
        inputs, pods = snapshot.plan_input(workload, now), snapshot.pods(workload.metadata)
        if inputs is None:
            return None
        history = {name: as_running(each, pods) for name, each in inputs.history.items()}
        inputs = dataclasses.replace(
            inputs, history=history, revision=history[inputs.revision.hash], draining_nodes=draining
        )
        return SetSimulation(inputs, ledger)
    status, sets = workload.status, snapshot.sets_of(workload)
    assert status.accepted is not None
    observed = snapshot.served_revisions(workload, draining)
    templates = {
        name: one_replica_of(each.spec.template, gang=observed[name].serving.gang)
        for name, each in sets.items()
    }
    running = {name: snapshot.pods(each.metadata) for name, each in sets.items()}
    admitted = {name: as_running(Revision.of(x), running[name]) for name, x in templates.items()}
    steering = Steering.of(workload.metadata.annotations)
    served = ServicePlanInput(status.accepted, status, observed, now, steering)
    return ServiceSimulation(served, templates, running, admitted, ledger)
