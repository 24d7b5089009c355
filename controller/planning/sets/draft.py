"""The first half of a set's plan: its steps, and the room that they need."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from controller.api.builtin import PriorityClass
from controller.api.conditions import INVALID_SPEC, STALLED, find
from controller.api.pod import Pod
from controller.api.podcliqueset import Backoff, SetSpec, SetStatus
from controller.api.revision import Revision
from controller.api.template import DEFAULT_SCHEDULER
from controller.api.times import parse_duration, to_seconds
from controller.kube.objects import ObjectMeta
from controller.planning.placement.claims import Claim, Needs, Purpose
from controller.planning.sets import needs
from controller.planning.sets.batches import Batch, Batching, sort_into_batches
from controller.planning.sets.course import Course, set_course
from controller.planning.sets.gang_scheduler import GangScheduler
from controller.planning.sets.layout import Layout, lay_out
from controller.planning.sets.rollout import Rollout, plan_rollout
from controller.planning.sets.termination import plan_termination
from controller.planning.sets.view import Children, SetView, observe

# Keeps a pass short when a clique scales out by thousands. The rest follow as these are placed.
MAX_LONE_CLAIMS = 256


@dataclass(frozen=True, slots=True)
class PlacementSettings:
    timeout: float = 60.0
    elastic: bool = False
    elastic_timeout: float = 600.0


@dataclass(frozen=True, slots=True)
class Situation:
    """All that a pass knows about its set."""

    owner: ObjectMeta
    spec: SetSpec  # the last valid one, with its defaults
    revision: Revision
    status: SetStatus
    history: Mapping[str, Revision]
    children: Children
    now: float
    invalid: str = ""  # what is wrong with the spec as written
    priorities: Mapping[str, PriorityClass] = field(default_factory=dict)
    in_line: Collection[str] = ()
    placement: PlacementSettings = PlacementSettings()
    scheduler: GangScheduler | None = None  # the one that the spec names, if it is installed
    missing_crd: str = ""  # its PodGroup's, if it is not

    @property
    def places_gangs(self) -> bool:
        """Under any other scheduler, placement is that scheduler's business."""
        return self.spec.template.scheduler_name == DEFAULT_SCHEDULER


@dataclass(slots=True)
class Draft:
    situation: Situation
    course: Course
    view: SetView
    rollout: Rollout
    backoffs: dict[str, Backoff]
    layouts: list[tuple[Layout, Batching]] = field(default_factory=list)
    removals: list[list[Pod]] = field(default_factory=list)
    terminated: list[str] = field(default_factory=list)  # gangs and group replicas
    needs: Needs = field(default_factory=Needs)
    wake_at: list[float] = field(default_factory=list)

    @property
    def progressing(self) -> bool:
        """Whether pods are being replaced under a running clock."""
        status, now = self.situation.status, self.situation.now
        stall = (
            find(status.conditions, STALLED)
            if status.update and not self.course.restarted
            else None
        )
        deadlines = (
            to_seconds(each.deadline)
            for each in (status.update.timed if status.update else ())
            if each.deadline
        )
        # An invalid edit stops nothing, but its reason hides any other.
        stopped = stall is not None and (
            stall.reason != INVALID_SPEC or any(at <= now for at in deadlines)
        )
        return self.rollout.replacing_pods and not self.course.paused and not stopped

    def resting(self, batch: Batch) -> Backoff | None:
        backoff = self.backoffs.get(batch.name)
        return backoff if backoff and self.situation.now < backoff.until.timestamp() else None


def draft_plan(situation: Situation) -> Draft:
    owner, spec, status, now = situation.owner, situation.spec, situation.status, situation.now
    course = set_course(owner, spec, situation.revision, status, situation.history, now)
    if situation.missing_crd or course.stranded:  # nothing new could run, so nothing old may go
        course = replace(course, paused=True)
    view = observe(owner, spec, course, situation.children, now)
    rollout = plan_rollout(view, course, spec, in_line=situation.in_line, now=now)
    fresh_start = course.restarted or status.current_generation_hash != course.revision.hash
    backoffs = {} if fresh_start else {each.name: each for each in status.backoffs}
    draft = Draft(
        situation, course, view, rollout, backoffs, wake_at=view.wake_at + rollout.wake_at
    )
    draft.removals += view.strays
    progressing = draft.progressing
    for replica in rollout.replicas:
        layout = lay_out(replica, course, situation.history, now)
        if not (progressing and replica is rollout.active) and not situation.missing_crd:
            _terminate(layout, draft)
        draft.removals += filter(None, layout.removals)
        draft.layouts.append((layout, sort_into_batches(layout, situation.children)))
    if situation.places_gangs:
        draft.needs = _needs(draft)
    return draft


def _terminate(layout: Layout, draft: Draft) -> None:
    """Takes the pods out of the layout. The next pass finds their seats empty and fills them."""
    situation = draft.situation
    delay = parse_duration(situation.spec.template.termination_delay)
    due = plan_termination(layout.plan.view, situation.children, delay, situation.now)
    draft.wake_at += due.wake_at
    bundles: dict[str, list[Pod]] = {}
    for unit in layout.units if due.whole_replica or due.units else ():
        component = unit.component.view
        if due.whole_replica or (component.name, unit.index) in due.units:
            name = layout.name if due.whole_replica else f"{component.object_name}-{unit.index}"
            bundles.setdefault(name, []).extend(unit.pods)
            unit.pods, unit.seats = [], []
    layout.removals += bundles.values()
    draft.terminated += bundles


def _needs(draft: Draft) -> Needs:
    situation, course, update = draft.situation, draft.course, draft.rollout.update
    claims: list[Claim] = []
    holdings = Needs().holdings
    lone: Counter[str] = Counter()
    for layout, batching in draft.layouts:
        for batch in batching.batches:
            clique = batch.minimum[0].member.template.name
            lone[clique] += batch.lone and batch.purpose is Purpose.GROWTH
            if draft.resting(batch):
                if batch.purpose is Purpose.REPLACEMENT:
                    claims.append(needs.keep_room(batch, course))
            elif _has_claim(batch, draft, lone[clique]):
                claims.append(
                    needs.claim_for(batch, course, update, situation.priorities, situation.now)
                )
        if update and layout.plan is draft.rollout.active:
            claims += needs.rollback_claims(layout, course)
            units = [unit for each, _ in draft.layouts for unit in each.units]
            holdings = needs.holdings(layout, units, update) if draft.progressing else ()
    freeing = tuple(pod for bundle in draft.removals for pod in bundle if pod.node)
    return Needs(tuple(claims), holdings, freeing)


def _has_claim(batch: Batch, draft: Draft, lone_so_far: int) -> bool:
    if not batch.released:
        return (
            not batch.lone or batch.purpose is not Purpose.GROWTH or lone_so_far <= MAX_LONE_CLAIMS
        )
    if batch.purpose is Purpose.REPLACEMENT:
        return True
    # A promise lapses if the pods don't take it up, or one foreign gate could pin a node for good.
    placement = draft.situation.placement
    lapses_at = (
        needs.released_at(batch.minimum)
        + 1
        + (placement.elastic_timeout if placement.elastic else placement.timeout)
    )
    if draft.situation.now < lapses_at:
        draft.wake_at.append(lapses_at)
    return draft.situation.now < lapses_at
