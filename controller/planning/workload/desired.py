"""What a set should have after this pass, and the room that this needs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

from controller.api.core.pod import Pod
from controller.api.disruptions import Restart
from controller.api.grove.podcliqueset import Backoff
from controller.api.rollout import Rollout
from controller.api.times import parse_duration
from controller.planning.diagnosis import Cause
from controller.planning.kinds.podcliqueset import follow_spec, stored_rollout
from controller.planning.placement.claims import Claim, Holding, Needs, Purpose
from controller.planning.placement.levels import Topology, resolve
from controller.planning.rollout.budget import timeouts_for
from controller.planning.rollout.deadlines import has_new_goal
from controller.planning.rollout.lifecycle import follow_facts
from controller.planning.rollout.report import lasting_error
from controller.planning.workload import needs
from controller.planning.workload.batches import Batch, Batching, sort_into_batches
from controller.planning.workload.components import assess, facts_of
from controller.planning.workload.devices import Devices, devices_of
from controller.planning.workload.drains import Move, holding_of, mark_draining_units, plan_moves
from controller.planning.workload.failures import FailureLog, log_failures
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, lay_out
from controller.planning.workload.observed import SetView, observe
from controller.planning.workload.predecessors import node_to_return_to
from controller.planning.workload.restarts import find_restarts, follow_restarts, keep_revisions
from controller.planning.workload.revisions import Revisions
from controller.planning.workload.subjects import name_subjects, rollback_subjects
from controller.planning.workload.termination import plan_termination
from controller.planning.workload.turns import Turns, take_turns
from controller.planning.workload.window import TooNarrow

# Keeps a pass short when a clique scales out by thousands. The rest follow as these are placed.
MAX_SINGLE_CLAIMS = 256


@dataclass(slots=True)
class Desired:
    inputs: SetPlanInput
    revisions: Revisions
    view: SetView
    turns: Turns
    backoffs: dict[str, Backoff]
    failures: FailureLog
    topology: Topology
    devices: Devices | None
    moves: dict[str, Move] = field(default_factory=dict)
    restarts: dict[str, Restart] = field(default_factory=dict)
    layouts: list[tuple[Layout, Batching]] = field(default_factory=list)
    removals: list[list[Pod]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)  # Events that status won't imply
    needs: Needs = field(default_factory=Needs)
    wake_at: list[float] = field(default_factory=list)

    @property
    def rollout(self) -> Rollout:
        return self.revisions.rollout

    @property
    def lasting_error(self) -> Cause | None:
        if not self.turns.active:
            return None
        components, inputs = self.turns.active_components, self.inputs
        patience = min(timeouts_for(each.view.settings, ()).schedule for each in components)
        return lasting_error(self.rollout, inputs.status.last_errors, patience, inputs.now)

    @property
    def progressing(self) -> bool:
        """Whether pods are being replaced under a running clock."""
        stopped = self.rollout.resting or self.rollout.overdue or self.lasting_error
        return self.turns.replacing_pods and not stopped

    def backing_off(self, batch: Batch) -> Backoff | None:
        backoff = self.backoffs.get(batch.name)
        return backoff if backoff and self.inputs.now < backoff.until.timestamp() else None


def desired_state(inputs: SetPlanInput) -> Desired:
    owner, spec, status, now = inputs.owner, inputs.spec, inputs.status, inputs.now
    topology, devices = resolve(spec.template, inputs.bindings), devices_of(inputs)
    if lack := topology.problem or (devices.problem if devices else None):
        inputs = replace(inputs, lack=lack)
    revisions = follow_spec(inputs)
    failures = log_failures(status.failures, inputs.children.pods, now)
    view = observe(owner, spec, revisions, inputs.children, failures, now)
    restarts = find_restarts(view, revisions, inputs)
    mark_draining_units(view, inputs)
    while True:
        replicas, before = assess(view, revisions, status.update, now), revisions.rollout
        rollout = follow_facts(before, facts_of(replicas, revisions, status.update, now), now)
        revisions = replace(revisions, rollout=rollout)
        # The units were compared with the old heading and the old way back.
        if not has_new_goal(before, rollout) and rollout.stable in (before.stable, before.target):
            break
    turns = take_turns(replicas, revisions, status.update, spec, queued=inputs.queued, now=now)
    same_move = rollout.started_at == stored_rollout(status).started_at
    backoffs = {each.name: each for each in status.backoffs if same_move}
    desired = Desired(inputs, revisions, view, turns, backoffs, failures, topology, devices)
    desired.wake_at = view.wake_at
    desired.removals += view.strays
    desired.moves = plan_moves(turns, revisions, inputs)
    progressing = desired.progressing
    for replica in turns.replicas:
        keep_revisions(replica, restarts, revisions)
        layout = lay_out(replica, revisions, now)
        replacing = progressing and replica.has_turn
        if not (replacing or inputs.cannot_place or any(x.displaced for x in replica.components)):
            _terminate(layout, desired)
        desired.removals += filter(None, layout.removals)
        batching = sort_into_batches(layout, inputs.children)
        name_subjects(layout, batching, inputs, topology)
        desired.layouts.append((layout, batching))
    layouts = [layout for layout, _ in desired.layouts]
    desired.restarts = follow_restarts(restarts, layouts, now, desired.wake_at)
    if _concerns_the_hidden(desired):
        raise TooNarrow
    if inputs.places_gangs and not lack:
        desired.needs = _needs(desired)
    return desired


def _concerns_the_hidden(desired: Desired) -> bool:
    window = desired.inputs.children.window
    if window is None:
        return False
    bases = (x.name == layout.name for layout, own in desired.layouts for x in own.batches)
    return (
        window.heading != desired.revisions.heading.hash
        or desired.view.oversized
        or bool(window.units and (any(bases) or not desired.moves.keys().isdisjoint(window.units)))
    )


def _terminate(layout: Layout, desired: Desired) -> None:
    """Takes the pods out of the layout. The next pass finds their slots empty and fills them."""
    inputs = desired.inputs
    delay = parse_duration(inputs.spec.template.termination_delay)
    due = plan_termination(layout.plan.view, inputs.children, delay, inputs.now)
    desired.wake_at += due.wake_at
    bundles: dict[str, list[Pod]] = {}
    for unit in layout.units if due.whole_replica or due.units else ():
        component = unit.component.view
        if due.whole_replica or (component.name, unit.index) in due.units:
            name = layout.name if due.whole_replica else f"{component.object_name}-{unit.index}"
            bundles.setdefault(name, []).extend(unit.pods)
            unit.pods, unit.slots = [], []
    layout.removals += bundles.values()
    for name in bundles:
        message = f"recreating {name}, which stayed below minAvailable past terminationDelay"
        desired.warnings.append(("GangTerminated", message))


def _needs(desired: Desired) -> Needs:
    inputs, revisions, update = desired.inputs, desired.revisions, desired.turns.update
    claims: list[Claim] = []
    holdings: list[Holding] = []
    stored = {each.name: each for each in inputs.status.drains}
    single: Counter[str] = Counter()
    for layout, batching in desired.layouts:
        way_back = partial(
            rollback_subjects, layout=layout, inputs=inputs, topology=desired.topology
        )
        for batch in batching.batches:
            clique = batch.minimum[0].member.template.name
            single[clique] += batch.single and batch.purpose is Purpose.GROWTH
            if desired.backing_off(batch):
                if batch.purpose is Purpose.REPLACEMENT:
                    claims.append(needs.keep_room(batch, revisions, way_back))
            elif _has_claim(batch, desired, single[clique]):
                claim = needs.claim_for(
                    batch, revisions, update, inputs.priorities, inputs.now, way_back
                )
                if backoff := desired.backoffs.get(batch.name):
                    claim = claim._replace(tried=backoff.nodes)
                if batch.unit.surge and batch.unit.component.view.settings.keep_surge:
                    # The old units serve meanwhile, so it loses nothing by waiting for these.
                    nodes = (node_to_return_to(slot, inputs) for slot in batch.minimum)
                    claim = claim._replace(awaits=tuple(filter(None, nodes)))
                claims.append(_for_drain(claim, batch, desired))
        for component in layout.plan.components if desired.moves else ():
            move = desired.moves.get(component.view.object_name)
            if move and not move.behind_update:
                holdings.append(holding_of(move, layout, stored.get(move.drain.name)))
        if update and layout.plan.has_turn:
            claims += needs.rollback_claims(layout, revisions, way_back)
            first = layout.plan is desired.turns.active[0]
            others = (each for each, _ in desired.layouts if not each.plan.has_turn)
            units = [unit for each in (layout, *(others if first else ())) for unit in each.units]
            holdings += needs.holdings(layout, units, update, stopped=not desired.progressing)
    freeing = tuple(pod for bundle in desired.removals for pod in bundle if pod.node)
    return Needs(tuple(claims), tuple(holdings), freeing)


def _for_drain(claim: Claim, batch: Batch, desired: Desired) -> Claim:
    """A drain has its own place in the queue."""
    move = desired.moves.get(batch.unit.component.view.object_name)
    if move is None or move.behind_update or claim.purpose is Purpose.GROWTH:
        return claim
    return claim._replace(component=move.claimant, since=move.drain.since.timestamp())


def _has_claim(batch: Batch, desired: Desired, single_so_far: int) -> bool:
    if not batch.released:
        return (
            not batch.single
            or batch.purpose is not Purpose.GROWTH
            or single_so_far <= MAX_SINGLE_CLAIMS
        )
    if batch.purpose is Purpose.REPLACEMENT or batch.scoped:  # the rest of it needs its pins
        return True
    # If the pods stay unbound, say behind another controller's gate, their reservation lapses.
    # Otherwise they could keep a node empty for good.
    timeout = desired.inputs.placement.patience
    lapses_at = needs.placement_deadline(batch.minimum, needs.released_at(batch.minimum), timeout)
    if desired.inputs.now < lapses_at:
        desired.wake_at.append(lapses_at)
    return desired.inputs.now < lapses_at
