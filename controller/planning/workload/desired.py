"""The first half of a set's plan: its steps, and the room that they need."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from controller.api.conditions import INVALID_SPEC, STALLED, find
from controller.api.core.builtin import PriorityClass
from controller.api.core.pod import Pod
from controller.api.grove.podcliqueset import Backoff, SetSpec, SetStatus
from controller.api.grove.revision import Revision
from controller.api.grove.template import DEFAULT_SCHEDULER
from controller.api.times import parse_duration, to_seconds
from controller.kube.objects import ObjectMeta
from controller.planning.placement.claims import Claim, Needs, Purpose
from controller.planning.workload import needs
from controller.planning.workload.batches import Batch, Batching, sort_into_batches
from controller.planning.workload.course import Course, set_course
from controller.planning.workload.gang_scheduler import GangScheduler
from controller.planning.workload.layout import Layout, lay_out
from controller.planning.workload.observed import Children, SetView, observe
from controller.planning.workload.termination import plan_termination
from controller.planning.workload.turns import Turns, plan_turns

# Keeps a pass short when a clique scales out by thousands. The rest follow as these are placed.
MAX_SINGLE_CLAIMS = 256


@dataclass(frozen=True, slots=True)
class PlacementSettings:
    timeout: float = 60.0
    elastic: bool = False
    elastic_timeout: float = 600.0


@dataclass(frozen=True, slots=True)
class SetPlanInput:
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
    queued: Collection[str] = ()
    placement: PlacementSettings = PlacementSettings()
    scheduler: GangScheduler | None = None  # the one that the spec names, if it is installed
    missing_crd: str = ""  # its PodGroup's, if it is not

    @property
    def places_gangs(self) -> bool:
        """Under any other scheduler, placement is that scheduler's business."""
        return self.spec.template.scheduler_name == DEFAULT_SCHEDULER


@dataclass(slots=True)
class Desired:
    inputs: SetPlanInput
    course: Course
    view: SetView
    rollout: Turns
    backoffs: dict[str, Backoff]
    layouts: list[tuple[Layout, Batching]] = field(default_factory=list)
    removals: list[list[Pod]] = field(default_factory=list)
    terminated: list[str] = field(default_factory=list)  # gangs and group replicas
    needs: Needs = field(default_factory=Needs)
    wake_at: list[float] = field(default_factory=list)

    @property
    def progressing(self) -> bool:
        """Whether pods are being replaced under a running clock."""
        status, now = self.inputs.status, self.inputs.now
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

    def backing_off(self, batch: Batch) -> Backoff | None:
        backoff = self.backoffs.get(batch.name)
        return backoff if backoff and self.inputs.now < backoff.until.timestamp() else None


def desired_state(inputs: SetPlanInput) -> Desired:
    owner, spec, status, now = inputs.owner, inputs.spec, inputs.status, inputs.now
    course = set_course(owner, spec, inputs.revision, status, inputs.history, now)
    if inputs.missing_crd or course.stranded:  # nothing new could run, so nothing old may go
        course = replace(course, paused=True)
    view = observe(owner, spec, course, inputs.children, now)
    rollout = plan_turns(view, course, spec, queued=inputs.queued, now=now)
    fresh_start = course.restarted or status.current_generation_hash != course.revision.hash
    backoffs = {} if fresh_start else {each.name: each for each in status.backoffs}
    desired = Desired(
        inputs, course, view, rollout, backoffs, wake_at=view.wake_at + rollout.wake_at
    )
    desired.removals += view.strays
    progressing = desired.progressing
    for replica in rollout.replicas:
        layout = lay_out(replica, course, inputs.history, now)
        if not (progressing and replica is rollout.active) and not inputs.missing_crd:
            _terminate(layout, desired)
        desired.removals += filter(None, layout.removals)
        desired.layouts.append((layout, sort_into_batches(layout, inputs.children)))
    if inputs.places_gangs:
        desired.needs = _needs(desired)
    return desired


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
    desired.terminated += bundles


def _needs(desired: Desired) -> Needs:
    inputs, course, update = desired.inputs, desired.course, desired.rollout.update
    claims: list[Claim] = []
    holdings = Needs().holdings
    single: Counter[str] = Counter()
    for layout, batching in desired.layouts:
        for batch in batching.batches:
            clique = batch.minimum[0].member.template.name
            single[clique] += batch.single and batch.purpose is Purpose.GROWTH
            if desired.backing_off(batch):
                if batch.purpose is Purpose.REPLACEMENT:
                    claims.append(needs.keep_room(batch, course))
            elif _has_claim(batch, desired, single[clique]):
                claims.append(needs.claim_for(batch, course, update, inputs.priorities, inputs.now))
        if update and layout.plan is desired.rollout.active:
            claims += needs.rollback_claims(layout, course)
            units = [unit for each, _ in desired.layouts for unit in each.units]
            holdings = needs.holdings(layout, units, update) if desired.progressing else ()
    freeing = tuple(pod for bundle in desired.removals for pod in bundle if pod.node)
    return Needs(tuple(claims), holdings, freeing)


def _has_claim(batch: Batch, desired: Desired, single_so_far: int) -> bool:
    if not batch.released:
        return (
            not batch.single
            or batch.purpose is not Purpose.GROWTH
            or single_so_far <= MAX_SINGLE_CLAIMS
        )
    if batch.purpose is Purpose.REPLACEMENT:
        return True
    # A reservation that is not taken up lapses, or one foreign gate could pin a node for good.
    placement = desired.inputs.placement
    lapses_at = (
        needs.released_at(batch.minimum)
        + 1
        + (placement.elastic_timeout if placement.elastic else placement.timeout)
    )
    if desired.inputs.now < lapses_at:
        desired.wake_at.append(lapses_at)
    return desired.inputs.now < lapses_at
