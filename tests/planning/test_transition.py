"""`transition` does what the table in docs/rollouts.md says, and keeps the record's invariants."""

import math
import random
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import pytest

from controller.api.rollout import (
    AbortKind,
    Clocks,
    DroppedSurge,
    Hold,
    Phase,
    Rollout,
    StepProgress,
    StepWait,
    TimedUnit,
)
from controller.planning.rollout import events as e
from controller.planning.rollout.lifecycle import abort_now
from controller.planning.rollout.transition import UNSEEN, transition

PAGE = (Path(__file__).parents[2] / "docs" / "rollouts.md").read_text()
EVENTS = {each.__name__ for each in get_args(e.Event)}
AFTER_AN_ABORT = {Phase.ROLLING_BACK, Phase.ROLLBACK_STUCK, Phase.ABORTED}
FREEZING = {Hold.USER_PAUSE, Hold.MISSING_CRD, Hold.MISSING_OBJECT, Hold.WRITE_REFUSED}


class Step(NamedTuple):
    before: Rollout
    event: e.Event
    now: float
    after: Rollout


class Row(NamedTuple):
    phases: frozenset[Phase]
    events: frozenset[str]
    condition: str
    to: str
    stable: str


def is_lost(rollout):
    return Hold.REVISION_LOST in rollout.holds


def is_stuck(rollout):
    return is_lost(rollout) or any(each.reason for each in rollout.timed)


def has_way_back(rollout):
    return rollout.stable not in ("", rollout.target) and not is_lost(rollout)


def time_is_up(step):
    watch = step.before.probation
    end = watch.stopped_at.timestamp() if watch.stopped_at else step.now
    return end - watch.started_at.timestamp() >= step.event.allowed


# The words of the table's "If" column.
CONDITIONS = {
    "": lambda step: True,
    "nothing has served": lambda step: not step.before.stable,
    "no person has aborted it": lambda step: (
        not step.before.abort or step.before.abort.kind is not AbortKind.VETOED
    ),
    "it can fall back": lambda step: (
        step.before.stable_watched_since
        and (step.before.previous != step.before.target or step.before.phase is Phase.PROGRESSING)
    ),
    "the target is the stable revision, whose probation was cut short": lambda step: (
        step.before.target == step.before.stable and step.before.stable_watched_since
    ),
    "a timeout caused the abort": lambda step: step.before.abort.kind is AbortKind.TIMED_OUT,
    "there is a way back": lambda step: has_way_back(step.before),
    "the stable revision is lost": lambda step: is_lost(step.before),
    "the stable revision is not lost": lambda step: not is_lost(step.before),
    "the target is the stable revision": lambda step: step.before.target == step.before.stable,
    "it is scaled to zero": lambda step: Hold.SCALED_TO_ZERO in step.before.holds,
    "a hold freezes it": lambda step: bool(FREEZING & set(step.before.holds)),
    "its time is up": time_is_up,
    "a unit is now overdue, or the stable revision lost": lambda step: is_stuck(step.after),
    "neither is so any more": lambda step: not is_stuck(step.after),
}


def table(header):
    lines = PAGE.partition(f"\n{header}\n")[2].partition("\n\n")[0].splitlines()[1:]
    assert lines, f"docs/rollouts.md has no table with the header {header}"
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def names(cell):
    return frozenset(re.findall(r"`(\w+)`", cell))


ROWS = [
    Row(frozenset(Phase if start == "any" else map(Phase, names(start))), names(events), *rest)
    for start, events, *rest in table("| From | Event | If | To | Stable becomes |")
]


def any_event(chance, rollout, now):
    others = [each for each in ("v1", "v2", "v3") if each != rollout.target]
    new = e.NewRevision(chance.choice(others))
    if not rollout.target:  # the first pass always begins with the spec's revision
        return new
    unit = TimedUnit("worker", 0, Clocks(), reason=chance.choice(["", "NotReady"]))
    abort = abort_now(chance.choice(list(AbortKind)), "Why", "why", now, settings="")
    derived = (Hold.QUEUED, Hold.STEP_PAUSE, Hold.ANALYSIS)
    hold = chance.choice([each for each in Hold if each not in derived])
    weights = {
        new: 12 if rollout.phase is Phase.PROBATION else 2,
        e.Retried(): 1,
        e.SettingsEdited(): 1,
        e.GivenUp(abort): 4,
        e.StableLost(): 0.5,
        e.StableCrashed("why"): 8 if rollout.phase is Phase.ROLLBACK_STUCK else 1,
        e.Stepped(StepProgress(0, chance.choice([None, *StepWait]))): 1,
        e.Served(): 1,
        e.Progressed(chance.randint(1, 3)): 1,
        e.Verified(): 1,
        e.Drifted(): 1,
        e.Completed(): 4,
        e.ProbationTimed(chance.choice([0, 30, 600, math.inf])): 1,
        e.Held(hold): 2,
        e.Released(chance.choice(rollout.holds or [hold])): 4,
        e.Timed((unit,), chance.choice(["", "other/workload"])): 3,
        e.SurgeDropped(DroppedSurge("worker")): 1,
    }
    return chance.choices(list(weights), list(weights.values()))[0]


@cache
def histories():
    """Events come in any order, also those that no pass would send in that phase."""
    found = []
    for seed in range(500):
        chance, rollout, now, history = random.Random(seed), UNSEEN, 1_000_000.0, []
        for _ in range(60):
            now += chance.choice([0, 1, 30])
            event = any_event(chance, rollout, now)
            history.append(Step(rollout, event, now, transition(rollout, event, now)))
            rollout = history[-1].after
        found.append(history)
    return found


def steps():
    return (step for history in histories() for step in history)


def case_of(step):
    return step.before.phase, type(step.event).__name__


@cache
def steps_by_row():
    """Each step under the first row that matches it, or under None."""
    found = {row: [] for row in (*ROWS, None)}
    for step in steps():
        phase, event = case_of(step)
        named = (row for row in ROWS if phase in row.phases and event in row.events)
        found[next((row for row in named if CONDITIONS[row.condition](step)), None)].append(step)
    return found


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{min(row.events)} {row.condition}".strip())
def test_each_row_of_the_table_holds(row):
    matching = steps_by_row()[row]
    assert {type(step.event).__name__ for step in matching} == row.events
    assert row.phases == set(Phase) or {step.before.phase for step in matching} == row.phases
    for step in matching:
        before = step.before
        phase = before.phase if row.to == "the same" else Phase(row.to.strip("`"))
        stable = {
            "": before.stable,
            "none": "",
            "the target": before.target,
            "the old target": before.target,
            "the previous one": before.previous,
        }[row.stable]
        assert (step.after.phase, step.after.stable) == (phase, stable), step


def test_what_no_row_names_changes_neither_the_phase_nor_the_stable_revision():
    assert set(map(case_of, steps())) == {(phase, event) for phase in Phase for event in EVENTS}
    for step in steps_by_row()[None]:
        before, after = step.before, step.after
        assert (after.phase, after.stable) == (before.phase, before.stable), step


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("| Phase | Meaning |", set(Phase)),
        ("| Event | What happened |", EVENTS),
        ("| In `status.rollout.holds` | Why | Freezes |", set(Hold)),
        ("| `abort.kind` | Cause | `abort.reason` | Ends on |", set(AbortKind)),
    ],
)
def test_the_page_explains_every_name(header, expected):
    assert {name for first, *_ in table(header) for name in names(first)} == expected


def test_every_arrow_in_the_diagram_can_be_taken():
    arrows = re.findall(r"^ +(\w+) --> (\w+): (.+)$", PAGE, re.MULTILINE)
    drawn = {(start, event, end) for start, end, events in arrows for event in events.split(", ")}
    assert drawn
    assert drawn <= {(*case_of(step), step.after.phase) for step in steps()}


def test_only_a_revision_that_has_served_becomes_stable():
    for history in histories():
        served = set()
        for before, event, _, after in history:
            holds = set(before.holds)
            # A first revision is no update, so a pause doesn't keep it from completing.
            held = Hold.SCALED_TO_ZERO in holds or (holds & FREEZING and before.stable)
            completed = isinstance(event, e.Completed) and not held and not before.abort
            if completed or (isinstance(event, e.Served) and not before.stable):
                served.add(before.target)
            assert after.stable in {"", *served}, (before, event)
            assert after.phase is not Phase.PROBATION or after.target in served, (before, event)


def test_an_abort_ends_only_as_its_kind_allows():
    ended_by = {kind: set() for kind in AbortKind}
    for before, event, _, after in steps():
        if before.abort and not after.abort:
            ended_by[before.abort.kind].add(type(event))
        elif before.abort and before.abort.kind is AbortKind.VETOED:
            assert (after.abort.kind, after.abort.at) == (AbortKind.VETOED, before.abort.at)
    # With the stable revision gone for good, the aborted one is all that could still serve.
    always = {e.NewRevision, e.Retried, e.StableLost}
    assert ended_by == {
        AbortKind.VETOED: {e.NewRevision, e.Retried},
        AbortKind.CRASHED: always,
        AbortKind.ANALYSIS_FAILED: always,
        AbortKind.TIMED_OUT: always | {e.SettingsEdited},
    }


def test_the_fields_agree_with_the_phase():
    for step in steps():
        after, phase = step.after, step.after.phase
        assert (after.abort is not None) == (phase in AFTER_AN_ABORT), step
        resumed = phase is Phase.ABORTED and after.stable_watched_since is not None
        assert (after.probation is not None) == (phase is Phase.PROBATION or resumed), step
        assert (Hold.QUEUED in after.holds) == bool(after.waiting_for), step
        if phase in (*AFTER_AN_ABORT, Phase.PROBATION):
            assert after.stable not in ("", after.target), step
        if phase is Phase.STABLE:
            assert after.stable == after.target, step
        if phase in (Phase.STABLE, Phase.PROBATION, Phase.ABORTED):
            assert not (after.timed or after.waiting_for or after.progress), step


def test_the_progress_clock_stands_still_while_frozen():
    frozen = [step for step in steps() if FREEZING & set(step.after.holds) and step.after.progress]
    assert frozen
    for step in frozen:
        assert step.after.progress.stopped_at is not None, step
