"""The second half of a set's plan: with the queue's verdicts, every write and the new status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import Backoff, SetStatus
from controller.api.grove.validation import parents
from controller.kube.objects import Json
from controller.planning.diagnosis import UNSCHEDULABLE, Cause
from controller.planning.placement.claims import UNJUDGED, Verdict
from controller.planning.workload import gates, supervisor
from controller.planning.workload.batches import Batch, Batching
from controller.planning.workload.children import ChildPlanner
from controller.planning.workload.desired import Desired
from controller.planning.workload.gang_scheduler import Grouping, group_for_scheduler
from controller.planning.workload.gates import NO_HOLD, Hold, Outcome
from controller.planning.workload.layout import Layout, PlannedUnit, PodSlot
from controller.planning.workload.pods import PodMaker
from controller.planning.workload.startup import StartupOrder
from controller.planning.workload.status import Findings, build_status, update_state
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


@dataclass(slots=True)
class SetPlan:
    """Owners are made before pods, and removals go before births."""

    status: SetStatus
    children: ChildWrites = field(default_factory=ChildWrites)
    removals: list[list[Pod]] = field(default_factory=list)
    pod_creates: list[PodCreate] = field(default_factory=list)
    pod_patches: list[tuple[Pod, Json]] = field(default_factory=list)
    wake_at: list[float] = field(default_factory=list)
    ruling: SetStatus | None = None  # a deadline's policy applies: plan again from this status


def finish_plan(desired: Desired, verdicts: Mapping[str, Verdict], waiter_image: str) -> SetPlan:
    return _Finisher(desired, verdicts, waiter_image).finish()


class _Finisher:
    def __init__(
        self, desired: Desired, verdicts: Mapping[str, Verdict], waiter_image: str
    ) -> None:
        self.desired, self.verdicts, self.waiter_image = desired, verdicts, waiter_image
        self.inputs = desired.inputs
        self.refusals = {each.subject: each.description for each in self.inputs.status.last_errors}
        self.plan = SetPlan(
            self.inputs.status, removals=list(desired.removals), wake_at=list(desired.wake_at)
        )
        self.findings = Findings()
        self.backoffs: list[Backoff] = []

    def finish(self) -> SetPlan:
        desired, inputs, plan = self.desired, self.inputs, self.plan
        course, update, now = desired.course, desired.rollout.update, inputs.now
        starts_after = parents(inputs.spec.template)
        makers = [
            self._maker(layout, batching, starts_after) for layout, batching in desired.layouts
        ]
        supervision = supervisor.Supervision()
        for (layout, batching), maker in zip(desired.layouts, makers, strict=True):
            holds = self._place(batching, maker)
            for unit in layout.units:
                cause = supervisor.why_waiting(unit, holds.get(unit, NO_HOLD))
                self.findings.note(layout, unit, cause)
            if update and layout.plan is desired.rollout.active:
                supervision = supervisor.supervise(layout, update, course, holds, maker.order, now)
                update = replace(update, timed=tuple(supervision.timed))
        plan.wake_at += supervision.wake_at
        self.findings.stall = supervisor.stall(supervision.overdue, course)
        backoffs = self.backoffs[:MAX_BACKOFFS]
        plan.status = build_status(desired, update, self.findings, backoffs, plan.wake_at)
        if supervision.overdue:
            plan.ruling = supervisor.rule(
                supervision.overdue, course, inputs.spec, plan.status, now
            )
        children, state = ChildPlanner(inputs, course.target), update_state(plan.status)
        for (layout, batching), maker in zip(desired.layouts, makers, strict=True):
            children.add_replica(layout, maker.order, batching.marks, maker.grouping, state)
        plan.children = children.finish()
        return plan

    def _maker(
        self, layout: Layout, batching: Batching, starts_after: Mapping[str, Sequence[str]]
    ) -> PodMaker:
        inputs = self.inputs
        return PodMaker(
            inputs.owner,
            layout,
            StartupOrder(layout, starts_after),
            inputs.children.pod_names,
            self.waiter_image,
            inputs.scheduler,
            group_for_scheduler(layout, batching) if inputs.scheduler else Grouping(),
        )

    def _place(self, batching: Batching, maker: PodMaker) -> dict[PlannedUnit, Hold]:
        holds: dict[PlannedUnit, Hold] = {}
        opened: dict[PodSlot, str] = {}
        absent: set[PodSlot] = set()
        for batch in batching.batches:
            outcome = self._decide(batch, maker.grouping)
            opened |= outcome.open_slots
            for slot in batch.slots:
                if slot.unit not in holds or holds[slot.unit].cause is None:
                    holds[slot.unit] = outcome.hold
            if batch.scaled:
                holds |= dict.fromkeys(
                    (slot.unit for slot in batch.scaled),
                    gates.waiting_on_base(batch, outcome.hold),
                )
            # Also while it rests: the deletes may have failed after the back-off was stored.
            if outcome.give_up or self.desired.backing_off(batch):
                # Scaled gangs that only wait go too, or they would keep the base gang's quota.
                slots = batch.slots + [slot for slot in batch.scaled if not slot.unit.placed]
                if pods := [slot.pod for slot in slots if slot.pod]:
                    self.plan.removals.append(pods)
                absent.update(slots)
            if outcome.hold.excused is None or self._starves(batch):
                absent.update(slot for slot in batch.scaled if slot.pod is None)
                absent.update(slot for slot in batch.minimum if slot.pod is None and batch.single)
        self._write_pods(maker, opened, absent)
        return holds

    def _starves(self, batch: Batch) -> bool:
        """Under a quota, scaled gangs must not take what their base gang still needs."""
        refused = any(
            slot.pod is None and slot.member.template.name in self.refusals
            for slot in batch.minimum
        )
        return not batch.single and (refused or self.desired.backing_off(batch) is not None)

    def _decide(self, batch: Batch, grouping: Grouping) -> Outcome:
        inputs, placement = self.inputs, self.inputs.placement
        backoff = self.desired.backoffs.get(batch.name)
        if backing_off := self.desired.backing_off(batch):
            self.backoffs.append(backing_off)
            self.plan.wake_at.append(backing_off.until.timestamp())
            return gates.backing_off(backing_off)
        if not inputs.places_gangs:
            verdict, timeout = self._leave_to_scheduler(grouping.homes.get(batch.unit, "")), None
        else:
            verdict = self.verdicts.get(batch.name, _LET_THROUGH if batch.released else UNJUDGED)
            # New nodes take minutes, and the queue forgets that it counted on them once they fit.
            timeout = placement.elastic_timeout if placement.elastic else placement.timeout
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
        # What a quota admits goes to the base gang first, and to surge last.
        missing.sort(
            key=lambda slot: (slot.unit.surge, slot.unit.gang != layout.name, slot not in opened)
        )
        for slot in missing[: max(0, MAX_POD_CREATES - len(plan.pod_creates))]:
            unit = slot.unit
            assert unit.revision is not None
            body = maker.new_pod(slot, gated=slot not in opened, prefer_node=opened.get(slot, ""))
            replaces = unit.index in unit.component.steps.replace
            plan.pod_creates.append(
                PodCreate(
                    slot.member.clique,
                    slot.member.template.name,
                    unit.revision.hash,
                    body,
                    replaces,
                )
            )
