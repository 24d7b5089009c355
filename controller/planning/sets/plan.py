"""The second half of a set's plan: with the line's verdicts, every write and the new status."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller.api.pod import Pod
from controller.api.podcliqueset import Backoff, SetStatus
from controller.api.validation import parents
from controller.kube.objects import Json
from controller.planning.placement.claims import UNJUDGED, Verdict
from controller.planning.sets import gates, supervisor
from controller.planning.sets.batches import Batch, Batching
from controller.planning.sets.children import ChildPlanner, ChildWrites
from controller.planning.sets.draft import Draft
from controller.planning.sets.gates import Hold, Outcome
from controller.planning.sets.layout import Layout, PlannedUnit, Seat
from controller.planning.sets.pods import PodMaker
from controller.planning.sets.startup import StartupOrder
from controller.planning.sets.status import Findings, build_status, update_state

MAX_BIRTHS = 512  # in one pass
MAX_BACKOFFS = 256


@dataclass(frozen=True, slots=True)
class Birth:
    clique: str
    template: str
    revision: str
    body: Json
    replaces: bool  # the pod at its index must be gone first


@dataclass(slots=True)
class SetPlan:
    """Carried out in the order of its fields."""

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
        orders = [StartupOrder(layout, starts_after) for layout, _ in draft.layouts]
        overdue: list[supervisor.Overdue] = []
        for (layout, batching), order in zip(draft.layouts, orders, strict=True):
            holds = self._place(layout, batching, order)
            for unit in layout.units:
                self.findings.note(
                    layout, unit, supervisor.why_waiting(unit, holds.get(unit, Hold()))
                )
            if update and layout.plan is draft.rollout.active:
                supervision = supervisor.supervise(layout, update, course, holds, order, now)
                update, overdue = (
                    replace(update, timed=tuple(supervision.timed)),
                    supervision.overdue,
                )
                plan.wake_at += supervision.wake_at
        self.findings.stall = supervisor.stall(overdue, course)
        plan.status = build_status(
            draft, update, self.findings, self.backoffs[:MAX_BACKOFFS], plan.wake_at
        )
        if overdue:
            plan.ruling = supervisor.rule(overdue, course, situation.spec, plan.status, now)
        children = ChildPlanner(situation.owner, situation.spec, course.target, situation.children)
        state = update_state(plan.status)
        for (layout, batching), order in zip(draft.layouts, orders, strict=True):
            children.add_replica(layout, order, batching.marks, state)
        plan.children = children.finish()
        return plan

    def _place(
        self, layout: Layout, batching: Batching, order: StartupOrder
    ) -> dict[PlannedUnit, Hold]:
        holds: dict[PlannedUnit, Hold] = {}
        opened: dict[Seat, str] = {}
        absent: set[Seat] = set()
        for batch in batching.batches:
            outcome = self._decide(batch)
            opened |= outcome.open_seats
            for seat in batch.seats:
                if seat.unit not in holds or holds[seat.unit].cause is None:
                    holds[seat.unit] = outcome.hold
            if batch.dependants:
                holds |= dict.fromkeys(
                    (seat.unit for seat in batch.dependants),
                    gates.waiting_on_base(batch, outcome.hold),
                )
            if outcome.give_up:
                # Scaled gangs that only wait go too, or they would keep the base gang's quota.
                idle = [seat for seat in batch.dependants if not seat.unit.placed]
                self.plan.removals.append([seat.pod for seat in batch.seats + idle if seat.pod])
                absent.update(idle)
            if outcome.give_up or self.draft.resting(batch):
                absent.update(batch.seats)
            if outcome.hold.excused is None or self._starves(batch):
                absent.update(seat for seat in batch.dependants if seat.pod is None)
                absent.update(seat for seat in batch.minimum if seat.pod is None and batch.lone)
        self._write_pods(layout, order, opened, absent)
        return holds

    def _starves(self, batch: Batch) -> bool:
        """Under a quota, scaled gangs must not take what their base gang still needs."""
        refused = any(
            seat.pod is None and seat.member.template.name in self.refusals
            for seat in batch.minimum
        )
        return not batch.lone and (refused or self.draft.resting(batch) is not None)

    def _decide(self, batch: Batch) -> Outcome:
        situation, placement = self.situation, self.situation.placement
        backoff = self.draft.backoffs.get(batch.name)
        if resting := self.draft.resting(batch):
            self.backoffs.append(resting)
            self.plan.wake_at.append(resting.until.timestamp())
            return gates.resting(resting)
        verdict, timeout = Verdict(admitted=True), None
        if situation.places_gangs:
            verdict = self.verdicts.get(batch.name, verdict if batch.released else UNJUDGED)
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

    def _write_pods(
        self, layout: Layout, order: StartupOrder, opened: dict[Seat, str], absent: set[Seat]
    ) -> None:
        situation, plan = self.situation, self.plan
        maker = PodMaker(
            situation.owner, layout, order, situation.children.pod_names, self.waiter_image
        )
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
