"""Takes a new default through `spec.rollout.steps`: a hand-over that stops at given shares."""

import dataclasses
import math
from typing import NamedTuple

from msgspec.structs import replace

from controller.api.conditions import ANALYSIS_INCONCLUSIVE
from controller.api.kfservice.rollout import Step
from controller.api.kfservice.trial import Judgement
from controller.api.rollout import AbortKind, Phase, StepProgress, StepWait, Stopwatch
from controller.api.times import parse_duration
from controller.planning.rollout import events
from controller.planning.rollout.clocks import elapsed
from controller.planning.rollout.transition import transition
from controller.planning.serving import analysis, pacing, verdicts
from controller.planning.serving.handover import room_under_ceiling, slot_size
from controller.planning.serving.state import ServicePlanInput, ServiceState


class Promotion(NamedTuple):
    """The annotation's value. One of another form releases whichever step is the current one."""

    revision: str
    number: int  # of the step, from 1
    force: bool = False

    def annotation(self, stamp: str) -> str:
        return f"{self.revision}/{self.number}/{stamp}{'/force' if self.force else ''}"

    @classmethod
    def of(cls, text: str, current: "Promotion") -> "Promotion":
        revision, number, *rest = [*text.split("/"), ""]
        if not (number.isascii() and number.isdecimal() and len(number) < 4):
            return current
        return cls(revision, int(number), "force" in rest)


def with_steps_held(inputs: ServicePlanInput) -> ServicePlanInput:
    """Under a pause, an edit of the steps waits for the resume, as it would move traffic."""
    rollout, accepted = inputs.previous.rollout, inputs.previous.accepted
    if not (inputs.steering.paused and rollout and rollout.stepping and accepted):
        return inputs
    settings = replace(inputs.intent.rollout, steps=accepted.rollout.steps)
    return dataclasses.replace(inputs, intent=replace(inputs.intent, rollout=settings))


def observed_promote(state: ServiceState) -> str:
    """Under a pause it is not used up, so that the resume finds it."""
    waits = state.paused and state.rollouts["default"].stepping
    return (
        "" if waits else state.inputs.steering.promote
    ) or state.inputs.previous.observed_promote


def advance(state: ServiceState) -> None:
    """Before the revisions are sized, so that they are sized for the step that this leads to."""
    rollout = state.rollouts["default"]
    if rollout.phase is not Phase.PROGRESSING or rollout.target == state.completed:
        return
    if rollout.step is None and state.intent.rollout.steps and state.completed:
        _go_to(state, _first_step(state))
    elif rollout.step and rollout.stepping:
        step = analysis.current_step(state)
        if step is None or (_has_nothing_to_spare(state) and not state.paused):
            _go_to(state, len(state.intent.rollout.steps))
        else:
            _follow(state, step, _promoted(state, rollout.step))


def size_for_step(state: ServiceState, step: Step) -> None:
    """Each revision grows toward its part, and shrinks as far as the others make up for it."""
    old, new = state.completed, state.destination
    count = max(1, slot_size(state))
    budget = state.budget(count)
    if not state.records[new].shares_default:  # a promoted canary brings its share along
        state.set(new, shares_default=True, step_percent=state.records[new].canary_percent)
    if state.available(new):
        state.set(new, verified=True)
    parts = dict.fromkeys(state.default_members, 0)
    if state.paused and not state.records[new].replicas:
        parts[old] = count
    else:
        parts[old], parts[new] = _part(count, 100 - step.traffic), _new_part(state, step, count)
    for name in state.default_members:
        carried = sum(_carrying(state, step, x) for x in state.default_members if x != name)
        have = state.records[name].replicas if name in (old, new) else state.ready(name)
        needed = count - carried if name != new or state.records[new].step_percent else 0
        state.set(name, replicas=min(have, max(parts[name], needed)))
    room = room_under_ceiling(state, budget)
    for name in (old, new):
        wanted = max(0, parts[name] - state.records[name].replicas)
        state.set(name, replicas=state.records[name].replicas + min(wanted, room))
        room -= min(wanted, room)
    _share_traffic(state, step, count)
    state.follow("default", at_floor=sum(map(state.available, parts)) >= budget.floor)
    state.roll("default", "HandOver", from_revision=old, replicas=count)


def mirror_percent(state: ServiceState) -> int:
    step, move = analysis.current_step(state), state.moves.get("default")
    return _carried(state, step, move.replicas) if step and step.mirror and move else 0


def describe(state: ServiceState) -> str:
    """With no figure that moves, as each change of a condition's message is a write."""
    progress, step = state.rollouts["default"].step, analysis.current_step(state)
    assert progress is not None and step is not None
    waits = {
        StepWait.REPLICAS: "its replicas",
        StepWait.DURATION: f"{step.duration} to pass",
        StepWait.ANALYSIS: "a verdict",
        StepWait.PROMOTION: "`tidegate promote`",
    }
    where = f"step {progress.index + 1} of {len(state.intent.rollout.steps)}, {step}"
    what = "`tidegate resume`" if state.paused else waits[progress.waits_for or StepWait.REPLICAS]
    return f"{state.destination} is at {where}, and waits for {what}"


def _first_step(state: ServiceState) -> int:
    """The previous revision has been through it all. A canary has earned the share that it has."""
    rollout, steps = state.rollouts["default"], state.intent.rollout.steps
    record = state.records[rollout.target]
    if rollout.target == rollout.previous or _has_nothing_to_spare(state):
        return len(steps)
    earned = record.traffic if record.canary_percent or record.shares_default else 0
    return next((i for i, x in enumerate(steps) if not earned or x.traffic > earned), len(steps))


def _has_nothing_to_spare(state: ServiceState) -> bool:
    """The old revision is down, so steps would only keep requests from the one that works."""
    return state.records[state.completed].failing and state.available(state.destination) > 0


def _go_to(state: ServiceState, index: int) -> None:
    more = index < len(state.intent.rollout.steps)
    _note(state, StepProgress(index, StepWait.REPLICAS if more else None))
    if not more:
        state.set(state.destination, step_percent=None)


def _note(state: ServiceState, progress: StepProgress) -> None:
    stepped = events.Stepped(progress)
    state.rollouts["default"] = transition(state.rollouts["default"], stepped, state.now)


def _promoted(state: ServiceState, progress: StepProgress) -> tuple[StepProgress, bool]:
    """With whether the rest of the step is to be skipped."""
    text, current = state.inputs.steering.promote, Promotion(state.destination, progress.index + 1)
    if text in ("", state.inputs.previous.observed_promote):
        return progress, False
    asked = Promotion.of(text, current)
    if asked[:2] != current[:2]:
        return progress, False
    return replace(progress, promoted=True), asked.force


def _follow(state: ServiceState, step: Step, asked: tuple[StepProgress, bool]) -> None:
    progress, forced = asked
    in_force = _is_in_force(state, step)
    if progress.clock is None and in_force:
        progress = replace(progress, clock=Stopwatch(state.moment))
    _note(state, progress)  # so that the trial is the one that goes with this clock
    spent = elapsed(progress.clock, state.now) if progress.clock else 0.0
    duration = parse_duration(step.duration) if step.duration else 0.0
    settings, trial = state.intent.rollout.analysis, analysis.current_trial(state, "default")
    lacks_verdict = settings is not None and not (trial and trial.verdict is Judgement.PASSED)
    timeout = max(duration, parse_duration(settings.timeout)) if settings else math.inf
    policy = settings.on_inconclusive if settings and lacks_verdict and spent >= timeout else ""
    if policy == "Continue" and trial and verdicts.looks_worse(trial):
        policy = "Wait"
    if policy == "Abort":
        missing = f": {verdicts.what_is_missing(trial)}" if trial else ""
        message = f"at {step} there was no verdict in time{missing}"
        analysis.give_up(state, "default", AbortKind.TIMED_OUT, ANALYSIS_INCONCLUSIVE, message)
        return
    waits = (
        (StepWait.REPLICAS, not in_force),
        (StepWait.DURATION, spent < duration),
        (StepWait.ANALYSIS, lacks_verdict and policy != "Continue"),
        (StepWait.PROMOTION, step.pause and not progress.promoted),
        (progress.waits_for, state.paused),
    )
    waits_for = next((wait for wait, holds in waits if holds), None)
    if (forced and not state.paused) or waits_for is None:
        _go_to(state, progress.index + 1)
        return
    _note(state, replace(progress, waits_for=waits_for, inconclusive=policy == "Wait"))
    for limit in (duration, timeout) if progress.clock and not state.paused else ():
        state.wake(state.now + limit - spent if limit < math.inf else None)


def _is_in_force(state: ServiceState, step: Step) -> bool:
    """The routers obey the share that the last pass ordered, and that was the step's own."""
    move, record = state.moves.get("default"), state.records[state.destination]
    if move is None or state.routing_pending_since or not record.verified:
        return False
    enough = state.available(record.name) >= _new_part(state, step, move.replicas)
    return enough and record.step_percent == step.traffic


def _part(count: int, percent: int) -> int:
    return max(1, -(-count * percent // 100))


def _new_part(state: ServiceState, step: Step, count: int) -> int:
    """Copies are extra load, so only the surge can take them."""
    most = state.budget(count).surge if step.mirror else state.scaling(state.destination).maximum
    return max(1, min(_part(count, step.percent), most))


def _carrying(state: ServiceState, step: Step, name: str) -> int:
    is_new = name == state.destination
    if is_new and step.mirror:
        return 0
    return sum(state.counts(each, new=is_new) for each in state.replicas(name))


def _carried(state: ServiceState, step: Step, count: int) -> int:
    """As much of the step's percent as the new revision has replicas for."""
    available = state.available(state.destination)
    if available >= _new_part(state, step, count):
        return step.percent
    return min(step.percent, 100 * available // count)


def _share_traffic(state: ServiceState, step: Step, count: int) -> None:
    new = state.destination
    record = state.records[new]
    before, percent = record.step_percent or 0, _carried(state, step, count) if step.traffic else 0
    if before > step.traffic:  # the old revision must first grow to take it back
        pacing.follow_replicas_down(state, new, count)
        percent = max(percent, state.records[new].step_percent or 0)
    elif state.ready(new) and not record.lost_replicas:  # a scale-out takes no share away
        percent = max(percent, before)
    state.set(new, step_percent=percent)
    for name in state.default_members:
        if name not in (new, state.completed):
            pacing.follow_replicas_down(state, name, count)
            state.set(name, shares_default=state.observed(name).has_pods)
