"""The second half of a set's plan: with the line's verdicts, every write and the new status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api.pod import Pod
from controller.api.podcliqueset import Backoff, SetStatus
from controller.api.validation import parents
from controller.kube.objects import Json
from controller.planning.diagnosis import UNSCHEDULABLE, Cause
from controller.planning.placement.claims import UNJUDGED, Verdict
from controller.planning.sets import gates, supervisor
from controller.planning.sets.batches import Batch, Batching
from controller.planning.sets.children import ChildPlanner
from controller.planning.sets.draft import Draft
from controller.planning.sets.gang_scheduler import Grouping, group_for_scheduler
from controller.planning.sets.gates import NO_HOLD, Hold, Outcome
from controller.planning.sets.layout import Layout, PlannedUnit, Seat
from controller.planning.sets.pods import PodMaker
from controller.planning.sets.startup import StartupOrder
from controller.planning.sets.status import Findings, build_status, update_state
from controller.planning.sets.writes import ChildWrites

MAX_BIRTHS = 512  # in one pass
MAX_BACKOFFS = 256
_LET_THROUGH = Verdict(admitted=True)


@dataclass(frozen=True, slots=True)
class Birth:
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
    births: list[Birth] = field(default_factory=list)
    pod_patches: list[tuple[Pod, Json]] = field(default_factory=list)
    wake_at: list[float] = field(default_factory=list)
    ruling: SetStatus | None = None  # a deadline's policy applies: plan again from this status


def finish_plan(draft: Draft, verdicts: Mapping[str, Verdict], waiter_image: str) -> SetPlan:
    return _Finisher(draft, verdicts, waiter_image).finish()


class _Finisher:
    def __init__(self, draft: Draft, verdicts: Mapping[str, Verdict], waiter_image: str) -> None:
        self.draft, self.verdicts, self.waiter_image = draft, verdicts, waiter_image
        self.situation = draft.situation
        self.refusals = {
            each.subject: each.description for each in self.situation.status.last_errors
        }
        self.plan = SetPlan(
            self.situation.status, removals=list(draft.removals), wake_at=list(draft.wake_at)
        )
        self.findings = Findings()
        self.backoffs: list[Backoff] = []

    def finish(self) -> SetPlan:
        draft, situation, plan = self.draft, self.situation, self.plan
        course, update, now = draft.course, draft.rollout.update, situation.now
        starts_after = parents(situation.spec.template)
        makers = [self._maker(layout, batching, starts_after) for layout, batching in draft.layouts]
        supervision = supervisor.Supervision()
        for (layout, batching), maker in zip(draft.layouts, makers, strict=True):
            holds = self._place(batching, maker)
            for unit in layout.units:
                cause = supervisor.why_waiting(unit, holds.get(unit, NO_HOLD))
                self.findings.note(layout, unit, cause)
            if update and layout.plan is draft.rollout.active:
                supervision = supervisor.supervise(layout, update, course, holds, maker.order, now)
                update = replace(update, timed=tuple(supervision.timed))
        plan.wake_at += supervision.wake_at
        self.findings.stall = supervisor.stall(supervision.overdue, course)
        backoffs = self.backoffs[:MAX_BACKOFFS]
        plan.status = build_status(draft, update, self.findings, backoffs, plan.wake_at)
        if supervision.overdue:
            plan.ruling = supervisor.rule(
                supervision.overdue, course, situation.spec, plan.status, now
            )
        children, state = ChildPlanner(situation, course.target), update_state(plan.status)
        for (layout, batching), maker in zip(draft.layouts, makers, strict=True):
            children.add_replica(layout, maker.order, batching.marks, maker.grouping, state)
        plan.children = children.finish()
        return plan

    def _maker(
        self, layout: Layout, batching: Batching, starts_after: Mapping[str, Sequence[str]]
    ) -> PodMaker:
        situation = self.situation
        return PodMaker(
            situation.owner,
            layout,
            StartupOrder(layout, starts_after),
            situation.children.pod_names,
            self.waiter_image,
            situation.scheduler,
            group_for_scheduler(layout, batching) if situation.scheduler else Grouping(),
        )

    def _place(self, batching: Batching, maker: PodMaker) -> dict[PlannedUnit, Hold]:
        holds: dict[PlannedUnit, Hold] = {}
        opened: dict[Seat, str] = {}
        absent: set[Seat] = set()
        for batch in batching.batches:
            outcome = self._decide(batch, maker.grouping)
            opened |= outcome.open_seats
            for seat in batch.seats:
                if seat.unit not in holds or holds[seat.unit].cause is None:
                    holds[seat.unit] = outcome.hold
            if batch.dependants:
                holds |= dict.fromkeys(
                    (seat.unit for seat in batch.dependants),
                    gates.waiting_on_base(batch, outcome.hold),
                )
            # Also while it rests: the deletes may have failed after the back-off was stored.
            if outcome.give_up or self.draft.resting(batch):
                # Scaled gangs that only wait go too, or they would keep the base gang's quota.
                seats = batch.seats + [seat for seat in batch.dependants if not seat.unit.placed]
                if pods := [seat.pod for seat in seats if seat.pod]:
                    self.plan.removals.append(pods)
                absent.update(seats)
            if outcome.hold.excused is None or self._starves(batch):
                absent.update(seat for seat in batch.dependants if seat.pod is None)
                absent.update(seat for seat in batch.minimum if seat.pod is None and batch.lone)
        self._write_pods(maker, opened, absent)
        return holds

    def _starves(self, batch: Batch) -> bool:
        """Under a quota, scaled gangs must not take what their base gang still needs."""
        refused = any(
            seat.pod is None and seat.member.template.name in self.refusals
            for seat in batch.minimum
        )
        return not batch.lone and (refused or self.draft.resting(batch) is not None)

    def _decide(self, batch: Batch, grouping: Grouping) -> Outcome:
        situation, placement = self.situation, self.situation.placement
        backoff = self.draft.backoffs.get(batch.name)
        if resting := self.draft.resting(batch):
            self.backoffs.append(resting)
            self.plan.wake_at.append(resting.until.timestamp())
            return gates.resting(resting)
        if not situation.places_gangs:
            verdict, timeout = self._leave_to_scheduler(grouping.homes.get(batch.unit, "")), None
        else:
            verdict = self.verdicts.get(batch.name, _LET_THROUGH if batch.released else UNJUDGED)
            # New nodes take minutes, and the line forgets that it counted on them once they fit.
            timeout = placement.elastic_timeout if placement.elastic else placement.timeout
        outcome = gates.decide(
            batch,
            verdict,
            refusals=self.refusals,
            backoff=backoff,
            timeout=timeout,
            now=situation.now,
        )
        if kept := outcome.give_up or backoff:
            self.backoffs.append(kept)
            if outcome.give_up:
                self.plan.wake_at.append(kept.until.timestamp())
        if outcome.give_up_at is not None and not outcome.give_up:
            self.plan.wake_at.append(outcome.give_up_at)
        return outcome

    def _leave_to_scheduler(self, pod_group: str) -> Verdict:
        if missing := self.situation.missing_crd:
            return Verdict(False, Cause(UNSCHEDULABLE, f"the CRD {missing} is not installed"))
        live = self.situation.children.scheduler_groups.get(pod_group)
        if live and live.complaint:
            said = f"the scheduler says of PodGroup {pod_group}: {live.complaint}"
            return Verdict(True, Cause(UNSCHEDULABLE, said))
        return _LET_THROUGH

    def _write_pods(self, maker: PodMaker, opened: dict[Seat, str], absent: set[Seat]) -> None:
        situation, plan, layout = self.situation, self.plan, maker.layout
        unborn = []
        for seat in layout.seats():
            if seat in absent:
                continue
            if seat.pod is None:
                unborn.append(seat)
            elif patch := maker.patch(
                seat, ungate=seat in opened, prefer_node=opened.get(seat, ""), now=situation.now
            ):
                plan.pod_patches.append((seat.pod, patch))
        # What a quota admits goes to the base gang first, and to surge last.
        unborn.sort(
            key=lambda seat: (seat.unit.surge, seat.unit.gang != layout.name, seat not in opened)
        )
        for seat in unborn[: max(0, MAX_BIRTHS - len(plan.births))]:
            unit = seat.unit
            assert unit.revision is not None
            body = maker.new_pod(seat, gated=seat not in opened, prefer_node=opened.get(seat, ""))
            replaces = unit.index in unit.component.steps.replace
            plan.births.append(
                Birth(
                    seat.member.clique,
                    seat.member.template.name,
                    unit.revision.hash,
                    body,
                    replaces,
                )
            )
