"""Holds each slot's new revision against the serving default, and gives up one that is worse."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from controller.api.conditions import ANALYSIS_FAILED
from controller.api.hashing import content_hash
from controller.api.kfservice.rollout import Analysis, Step
from controller.api.kfservice.routing import Comparison
from controller.api.kfservice.status import Slot
from controller.api.kfservice.trial import Judgement, Reading, Trial
from controller.api.rollout import AbortKind
from controller.api.times import to_seconds
from controller.planning.kinds.kfservice import settings_hash
from controller.planning.rollout import events
from controller.planning.rollout.lifecycle import abort_now
from controller.planning.rollout.transition import transition
from controller.planning.serving import verdicts
from controller.planning.serving.state import ServiceState

_SAVE_SECONDS = (2.0, 60.0)  # between writes of figures alone: at first, and in the end
_SAVE_SHARE = 0.1  # of the trial's age


def judge(state: ServiceState) -> None:
    inputs, settings = state.inputs, state.intent.rollout
    for slot in list(state.trials):
        if (trial := current_trial(state, slot)) is None:
            continue
        # One on the way to each step's share, one at it, and one for the rest of the move.
        count = 2 * len(settings.steps) + 1 if slot == "default" else 1
        analysis = settings.analysis or Analysis()
        after = verdicts.absorb(trial, inputs.samples, inputs.results, analysis, count)
        state.trials[slot] = after
        if settings.analysis and after.verdict is Judgement.FAILED:
            step = current_step(state) if slot == "default" else None
            message = f"at {step}, {after.message}" if step else after.message
            give_up(state, slot, AbortKind.ANALYSIS_FAILED, ANALYSIS_FAILED, message)


def give_up(state: ServiceState, slot: Slot, kind: AbortKind, reason: str, message: str) -> None:
    settings = settings_hash(state.intent)
    abort = abort_now(kind, reason, message, state.now, settings=settings, component=slot)
    state.rollouts[slot] = transition(state.rollouts[slot], events.GivenUp(abort), state.now)


def current_step(state: ServiceState) -> Step | None:
    rollout, steps = state.rollouts["default"], state.intent.rollout.steps
    at_one = rollout.step and rollout.stepping and rollout.step.index < len(steps)
    return steps[rollout.step.index] if rollout.step and at_one else None


def current_trial(state: ServiceState, slot: Slot) -> Trial | None:
    trial = state.trials.get(slot)
    return trial if trial and trial.id == _identity(state, slot) else None


def is_condemned(state: ServiceState, name: str) -> bool:
    """Its traffic should leave at once, whether or not another revision is ready for that much."""
    own = (each for each in state.trials.values() if each.revision == name)
    return state.records[name].failing or any(map(verdicts.is_mostly_bad, own))


def open_trials(state: ServiceState) -> None:
    """A trial that failed stays for as long as its revision is aborted or has traffic."""
    analysis, step = state.intent.rollout.analysis or Analysis(), current_step(state)
    slots: tuple[Slot, ...] = ("default", "canary")
    for slot in slots:
        trial, identity = state.trials.get(slot), _identity(state, slot)
        if identity and not current_trial(state, slot):
            mirrored = slot == "default" and step is not None and bool(step.mirror)
            state.trials[slot] = Trial(
                slot,
                identity,
                state.rollouts[slot].target,
                state.completed,
                state.moment,
                state.moment,
                tests=verdicts.new_tests(analysis, mirrored=mirrored, tokens=_in_tokens(state)),
                queries=tuple(Reading(each.name) for each in analysis.queries),
            )
        elif trial and not identity:
            record = state.records.get(trial.revision)
            relevant = record and (record.abort or record.canary_percent or record.shares_default)
            if not (relevant and trial.verdict is Judgement.FAILED):
                del state.trials[slot]


def comparisons(state: ServiceState, mirror: int) -> Iterator[Comparison]:
    analysis = state.intent.rollout.analysis
    settings = analysis or Analysis()
    for slot in sorted(state.trials):
        trial = current_trial(state, slot)
        copies = mirror if slot == "default" else 0
        if trial and (copies or trial.tests):
            yield Comparison(
                trial.id,
                trial.revision,
                trial.baseline,
                analysis is not None,
                copies,
                settings.max_slowdown,
                settings.warmup_requests,
                settings.tolerance,
            )


def needs_the_routers(state: ServiceState) -> bool:
    """Only they count and copy requests, and keep a caller on one revision."""
    analysis, step = state.intent.rollout.analysis, current_step(state)
    on_trial = any(current_trial(state, slot) for slot in state.trials)
    judged = analysis is not None and not analysis.queries_only
    return on_trial and bool(judged or state.intent.routing.sticky_header or (step and step.mirror))


def to_store(state: ServiceState, *, status_changes: bool) -> tuple[Trial, ...]:
    """Figures alone are written ever less often, so that a busy canary is no load on etcd."""
    stored = state.inputs.previous.trials
    latest = [state.trials[slot] for slot in sorted(state.trials)]
    if _without_times(latest) == _without_times(stored):
        return stored
    if not status_changes and _outcomes(latest) == _outcomes(stored):
        first, last = _SAVE_SECONDS
        age = state.now - max(to_seconds(each.started_at) for each in stored)
        due = min(to_seconds(x.updated_at) for x in stored) + min(
            max(first, _SAVE_SHARE * age), last
        )
        if state.now < due:
            state.wake(due)
            return stored
    return tuple(replace(each, updated_at=state.moment) for each in latest)


def _without_times(trials: Sequence[Trial]) -> list[Trial]:
    return [replace(each, updated_at=each.started_at) for each in trials]


def _outcomes(trials: Sequence[Trial]) -> list[tuple[str, Judgement]]:
    return [(each.id, each.verdict) for each in trials]


def _in_tokens(state: ServiceState) -> bool:
    return state.intent.routing.protocol == "OpenAI"


def _identity(state: ServiceState, slot: Slot) -> str:
    """Empty if the slot has nothing on trial. What changes it starts the evidence afresh."""
    rollout = state.rollouts.get(slot)
    if rollout is None or rollout.abort or state.completed in ("", rollout.target):
        return ""
    record = state.records[rollout.target]
    serves = record.shares_default if slot == "default" else rollout.target == state.canary
    if not (serves and record.verified):
        return ""
    stage = rollout.step and [rollout.step.index, rollout.step.clock is not None]
    settings = state.intent.rollout.analysis, slot == "default" and current_step(state)
    basis = [rollout.target, state.completed, rollout.started_at, stage, settings]
    routing = state.intent.routing
    basis += [routing.sticky_header, *[routing.affinity] * _in_tokens(state)]
    return content_hash(msgspec.to_builtins(basis))
