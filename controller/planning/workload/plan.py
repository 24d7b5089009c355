"""One pass over a set: from its input to every write and its new status."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from controller.api import labels
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import POD_CLIQUE_SET, Backoff, SetStatus
from controller.api.grove.validation import parents
from controller.api.rollout import Rollout
from controller.kube.objects import Json
from controller.planning.diagnosis import UNSCHEDULABLE, Cause, Queued
from controller.planning.kinds.podcliqueset import settings_hash, stored_rollout
from controller.planning.placement.claims import UNJUDGED, Owner, Pin, Verdict
from controller.planning.placement.queue import Queue
from controller.planning.rollout.deadlines import has_new_goal, supervise, wake_times
from controller.planning.workload import gates
from controller.planning.workload.awaited import (
    awaited_units,
    unit_key,
    units_that_keep_clocks,
    why_waiting,
)
from controller.planning.workload.batches import Batch, Batching
from controller.planning.workload.children import ChildPlanner
from controller.planning.workload.desired import Desired, desired_state
from controller.planning.workload.discovery import plan_discovery
from controller.planning.workload.drains import supervise_move
from controller.planning.workload.evictions import (
    avoids_needlessly,
    excluding,
    name_salt,
    nodes_to_avoid,
    protect,
)
from controller.planning.workload.failures import avoiding
from controller.planning.workload.fixed_names import wait_for_name
from controller.planning.workload.gang_scheduler import Grouping, group_for_scheduler
from controller.planning.workload.gates import NOT_WAITING, Outcome, Waiting
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.orphans import who_gives_way
from controller.planning.workload.pods import PodMaker, PodSettings
from controller.planning.workload.predecessors import node_to_return_to, prefer
from controller.planning.workload.restarts import why_held
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.status import Findings, build_status, turn_state
from controller.planning.workload.subjects import anchored_pin
from controller.planning.workload.writes import ChildWrites

MAX_POD_CREATES = 512  # in one pass
MAX_BACKOFFS = 256
_LET_THROUGH = Verdict(admitted=True)


@dataclass(frozen=True, slots=True)
class PodCreate:
    clique: str
    template: str
    revision: str
    body: Json
    replaces: bool  # the pod at its index must be gone first
    repair: bool  # it only fills a wanted index, so no refused write of the update holds it up


@dataclass(slots=True)
class SetPlan:
    """Owners are made before pods, and removals go before creates."""

    status: SetStatus
    children: ChildWrites = field(default_factory=ChildWrites)
    removals: list[list[Pod]] = field(default_factory=list)
    overstayers: list[Pod] = field(default_factory=list)  # terminating, and in a successor's way
    pod_creates: list[PodCreate] = field(default_factory=list)
    pod_patches: list[tuple[Pod, Json]] = field(default_factory=list)
    repair_patches: list[tuple[Pod, Json]] = field(default_factory=list)  # some of the above
    wake_at: list[float] = field(default_factory=list)
    ends_clocks: bool = False  # a unit that was being timed is no longer wanted

    def must_store_first(self, stored: SetStatus) -> bool:
        """A decision is written to status before it is acted on, or a crash would lose it."""
        return self.ends_clocks or _decisions(self.status) != _decisions(stored)


def plan_set(inputs: SetPlanInput, queue: Queue, settings: PodSettings) -> tuple[Desired, SetPlan]:
    """One pass. If a deadline changes the goal, the steps are planned again for the new one."""
    owner = Owner(POD_CLIQUE_SET.kind, inputs.owner.key)
    inputs = dataclasses.replace(inputs, queued=queue.behind_own_set(owner))
    while True:
        desired = desired_state(inputs)
        verdicts = queue.submit(owner, desired.needs, inputs.now)
        plan = _Finisher(desired, verdicts, settings).finish(queue)
        if not has_new_goal(desired.rollout, stored_rollout(plan.status)):
            break
        inputs = dataclasses.replace(inputs, status=plan.status)
    if queue.behind_own_set(owner) != inputs.queued:
        plan.wake_at.append(inputs.now)
    return desired, plan


def _decisions(status: SetStatus) -> tuple[object, ...]:
    update = status.update
    turn = update and not update.creation and (update.revision, update.turns)
    ended = [(each.uid, each.reason) for each in status.failures if each.replace_at]
    restarts = [(each.name, each.stamp) for each in status.restarts]
    drains = [(each.name, each.surge, each.displaced, each.without_surge) for each in status.drains]
    return (
        status.abort,
        status.observed_retry,
        status.backoffs,
        ended,
        restarts,
        drains,
        turn or None,
    )


class _Finisher:
    def __init__(
        self, desired: Desired, verdicts: Mapping[str, Verdict], settings: PodSettings
    ) -> None:
        self.desired, self.verdicts, self.settings = desired, verdicts, settings
        self.inputs = desired.inputs
        self.refusals = {each.subject: each.description for each in self.inputs.status.last_errors}
        self.plan = SetPlan(
            self.inputs.status, removals=list(desired.removals), wake_at=list(desired.wake_at)
        )
        self.avoided = desired.failures.avoided_nodes
        self.findings = Findings()
        self.given_up: set[PodSlot] = set()
        self.backoffs: list[Backoff] = []

    def finish(self, queue: Queue) -> SetPlan:
        desired, inputs, plan = self.desired, self.inputs, self.plan
        protection = protect([layout for layout, _ in desired.layouts], inputs)
        self.findings.evictions = protection.finding
        if inputs.places_gangs and not inputs.unsaved:
            self._give_way(queue)
        starts_after = parents(inputs.spec.template)
        makers = [
            self._maker(layout, batching, starts_after) for layout, batching in desired.layouts
        ]
        rollout = desired.rollout
        active = []
        for (layout, batching), maker in zip(desired.layouts, makers, strict=True):
            waits = self._place(batching, maker)
            causes = {
                unit: why_waiting(unit, waits.get(unit, NOT_WAITING), desired.failures)
                for unit in layout.units
            }
            for unit, cause in causes.items():
                self.findings.note(layout, unit, cause)
            self._supervise_moves(layout, waits, causes)
            if layout.plan.has_turn:
                active.append((maker, waits))
        if active or rollout.timed or rollout.waiting_for:
            rollout = self._supervise(active)
        plan.ends_clocks = self._ends_clocks()
        plan.wake_at += wake_times(rollout, inputs.now)
        backoffs = self.backoffs[:MAX_BACKOFFS]
        plan.status = build_status(desired, rollout, self.findings, backoffs, plan.wake_at)
        new_pods: dict[str, list[str]] = {}
        for each in plan.pod_creates:
            new_pods.setdefault(each.clique, []).append(each.body["metadata"]["name"])
        heading, state = desired.revisions.heading, turn_state(desired, rollout)
        children = ChildPlanner(inputs, heading, desired.topology, desired.devices, new_pods)
        for (layout, batching), maker in zip(desired.layouts, makers, strict=True):
            children.add_replica(layout, maker.order, batching.marks, maker.grouping, state)
            if maker.discovery:
                children.add_revision_services(layout, maker.discovery)
        children.add_disruption_budget(protection.budget)
        plan.children = children.finish()
        return plan

    def _give_way(self, queue: Queue) -> None:
        desired, timeout, now = self.desired, self.inputs.placement.patience, self.inputs.now
        for victim, mended in who_gives_way(
            desired.layouts, queue, timeout, now, self.plan.wake_at
        ):
            self.plan.removals.append([slot.pod for slot in victim.slots if slot.pod])
            self.given_up.update(victim.slots)
            message = f"{victim.name} can't be made whole, so it gives its nodes to {mended.name}"
            desired.warnings.append(("GaveWay", message))

    def _supervise_moves(
        self,
        layout: Layout,
        waits: Mapping[PlannedUnit, Waiting],
        causes: Mapping[PlannedUnit, Cause | None],
    ) -> None:
        desired, now = self.desired, self.inputs.now
        for component in layout.plan.components if desired.moves else ():
            if move := desired.moves.get(component.view.object_name):
                drain = supervise_move(move, layout, desired.revisions, waits, causes, now)
                self.findings.drains.append(drain)
                self.plan.wake_at += move.wake_times(drain, self.inputs)

    def _supervise(
        self, active: Sequence[tuple[PodMaker, Mapping[PlannedUnit, Waiting]]]
    ) -> Rollout:
        """Times the units of the set replicas that have a turn. All other clocks end."""
        desired, inputs, update = self.desired, self.inputs, self.desired.turns.update
        revisions, failures, now = desired.revisions, desired.failures, inputs.now
        awaited, kept, ahead = [], set(), set()
        for maker, waits in active:
            assert update is not None
            layout = maker.layout
            awaited += awaited_units(
                layout, update, inputs.status.update, revisions, waits, maker.order, failures, now
            )
            kept |= units_that_keep_clocks(layout)
            ahead |= {each.ahead.key for each in waits.values() if each.ahead} - {inputs.owner.key}
        return supervise(
            desired.rollout,
            awaited,
            kept=kept,
            waiting_for=str(min(ahead)) if ahead else "",
            settings=settings_hash(inputs.spec),
            now=now,
        )

    def _ends_clocks(self) -> bool:
        """Whether a timed unit is being removed.

        Unless that is stored first, a later unit at the same index could inherit its clocks.
        """
        timed = stored_rollout(self.inputs.status).timed
        running = {each.key for each in timed if each.deadline}
        if not (running and self.plan.removals):
            return False
        layouts = (layout for layout, _ in self.desired.layouts)
        return not running <= {unit_key(each, unit) for each in layouts for unit in each.units}

    def _maker(
        self, layout: Layout, batching: Batching, starts_after: Mapping[str, Sequence[str]]
    ) -> PodMaker:
        inputs = self.inputs
        return PodMaker(
            inputs.owner,
            layout,
            StartupOrder(layout, starts_after),
            inputs.children.pod_names,
            self.settings,
            inputs.scheduler,
            group_for_scheduler(layout, batching, inputs.scheduler)
            if inputs.scheduler
            else Grouping(),
            name_salt(inputs),
            self.desired.devices,
            plan_discovery(layout, self.desired.revisions, inputs),
        )

    def _place(self, batching: Batching, maker: PodMaker) -> dict[PlannedUnit, Waiting]:
        waits: dict[PlannedUnit, Waiting] = {}
        opened: dict[PodSlot, str] = {}
        absent = set(self.given_up)
        for slot in maker.layout.slots() if batching.batches else ():
            if slot.pod and avoids_needlessly(slot.pod, self.inputs.draining_nodes):
                self.plan.removals.append([slot.pod])
                absent.add(slot)
        for batch in batching.batches:
            outcome = self._decide(batch, maker)
            for slot, node in outcome.open_slots.items():
                opened[slot] = "" if node in self.avoided else node
                ours = self.inputs.places_gangs
                slot.pin = (
                    outcome.pins.get(slot, Pin()) if ours else anchored_pin(slot, self.inputs)
                )
            for slot in batch.slots:
                if slot.unit not in waits or waits[slot.unit].cause is None:
                    waits[slot.unit] = outcome.waiting
            if batch.scaled:
                waits |= dict.fromkeys(
                    (slot.unit for slot in batch.scaled),
                    gates.waiting_on_base(batch, outcome.waiting),
                )
            # Delete its pods on every pass of a back-off, as the first deletes may have failed.
            if outcome.give_up or self.desired.backing_off(batch):
                # Unplaced scaled gangs go too, or they would use up the base gang's quota.
                slots = batch.slots + [slot for slot in batch.scaled if not slot.unit.placed]
                if pods := [slot.pod for slot in slots if slot.pod]:
                    self.plan.removals.append(pods)
                absent.update(slots)
            if outcome.waiting.queued is Queued.UNJUDGED or self._starves(batch):
                absent.update(slot for slot in batch.scaled if slot.pod is None)
                # A pod that has a predecessor is made now, while that one's node is known.
                single = (slot for slot in batch.minimum if batch.single and not slot.left_node)
                absent.update(slot for slot in single if slot.pod is None)
        self._wait_for_names(batching, waits, absent)
        self._write_pods(maker, opened, absent)
        return waits

    def _wait_for_names(
        self, batching: Batching, waits: dict[PlannedUnit, Waiting], absent: set[PodSlot]
    ) -> None:
        plan = self.plan
        if not (batching.batches and self.desired.revisions.spec.identity):
            return
        doomed = {pod.metadata.name for bundle in plan.removals for pod in bundle}
        displaced = [unit for each in self.desired.moves.values() for unit in each.drain.displaced]
        for slot in (slot for each in batching.batches for slot in (*each.slots, *each.scaled)):
            if wait := wait_for_name(slot, doomed, displaced, self.inputs):
                absent.add(slot)
                plan.wake_at += filter(None, [wait.until])
                plan.overstayers += filter(None, [wait.overstayer])
                waiting = waits[slot.unit]
                if waiting.cause is None or not wait.cause.expected:
                    waits[slot.unit] = waiting._replace(cause=wait.cause)

    def _starves(self, batch: Batch) -> bool:
        """Under a quota, scaled gangs must not take what their base gang still needs."""
        refused = any(
            slot.pod is None and slot.member.template.name in self.refusals
            for slot in batch.minimum
        )
        return not batch.single and (refused or self.desired.backing_off(batch) is not None)

    def _decide(self, batch: Batch, maker: PodMaker) -> Outcome:
        inputs, grouping = self.inputs, maker.grouping
        if inputs.lack:
            return Outcome(Waiting(Cause(UNSCHEDULABLE, inputs.lack.message)))
        if held := why_held(batch.unit, maker.layout.name, self.desired.restarts, inputs):
            self.plan.wake_at.append(held[1])
            return Outcome(Waiting(held[0], Queued.EXCUSED))
        backoff = self.desired.backoffs.get(batch.name)
        if backing_off := self.desired.backing_off(batch):
            self.backoffs.append(backing_off)
            self.plan.wake_at.append(backing_off.until.timestamp())
            return gates.backing_off(backing_off)
        if not inputs.places_gangs:
            verdict, timeout = self._leave_to_scheduler(grouping.judged_as(batch)), None
        else:
            verdict = self.verdicts.get(batch.name, _LET_THROUGH if batch.released else UNJUDGED)
            timeout = inputs.placement.patience
        outcome = gates.decide(
            batch,
            verdict,
            refusals=self.refusals,
            backoff=backoff,
            timeout=timeout,
            now=inputs.now,
        )
        if kept := outcome.give_up or backoff:
            self.backoffs.append(kept)
            if outcome.give_up:
                self.plan.wake_at.append(kept.until.timestamp())
        if outcome.give_up_at is not None and not outcome.give_up:
            self.plan.wake_at.append(outcome.give_up_at)
        return outcome

    def _leave_to_scheduler(self, pod_group: str) -> Verdict:
        if missing := self.inputs.missing_crd:
            return Verdict(False, Cause(UNSCHEDULABLE, f"the CRD {missing} is not installed"))
        live = self.inputs.children.scheduler_groups.get(pod_group)
        if live and live.complaint:
            said = f"the scheduler says of PodGroup {pod_group}: {live.complaint}"
            return Verdict(True, Cause(UNSCHEDULABLE, said))
        return _LET_THROUGH

    def _is_repair(self, slot: PodSlot, maker: PodMaker) -> bool:
        pod_group = maker.grouping.homes.get(slot.unit)
        has_group = pod_group is None or pod_group in self.inputs.children.scheduler_groups
        return has_group and not slot.unit.surge

    def _write_pods(
        self, maker: PodMaker, opened: dict[PodSlot, str], absent: set[PodSlot]
    ) -> None:
        inputs, plan, layout = self.inputs, self.plan, maker.layout
        missing = []
        for slot in layout.slots():
            if slot in absent:
                continue
            if slot.pod is None:
                missing.append(slot)
            elif patch := maker.patch(
                slot, ungate=slot in opened, prefer_node=opened.get(slot, ""), now=inputs.now
            ):
                plan.pod_patches.append((slot.pod, patch))
                if self._is_repair(slot, maker):
                    plan.repair_patches.append((slot.pod, patch))
        # A quota may admit only some of these, so the base gang comes first and surge last.
        missing.sort(
            key=lambda slot: (slot.unit.surge, slot.unit.gang != layout.name, slot not in opened)
        )
        doomed = (pod.metadata.labels for bundle in plan.removals for pod in bundle if missing)
        occupied = {(each.get(labels.CLIQUE), each.get(labels.POD_INDEX)) for each in doomed}
        for slot in missing[: max(0, MAX_POD_CREATES - len(plan.pod_creates))]:
            unit = slot.unit
            assert unit.revision is not None
            body = maker.new_pod(slot, gated=slot not in opened, prefer_node=opened.get(slot, ""))
            if (node := node_to_return_to(slot, inputs)) and node not in self.avoided:
                prefer(body, node)
            if self.avoided:
                body["spec"]["affinity"] = avoiding(body["spec"].get("affinity", {}), self.avoided)
            if draining := nodes_to_avoid(slot, inputs):
                body["spec"]["affinity"] = excluding(body["spec"].get("affinity", {}), draining)
                body["metadata"]["annotations"][labels.AVOIDS] = ",".join(draining)
            replaces = unit.index in (*unit.component.steps.replace, *unit.component.steps.remake)
            replaces |= (slot.member.clique, str(slot.index)) in occupied
            plan.pod_creates.append(
                PodCreate(
                    slot.member.clique,
                    slot.member.template.name,
                    unit.revision.hash,
                    body,
                    replaces,
                    repair=not replaces and self._is_repair(slot, maker),
                )
            )
