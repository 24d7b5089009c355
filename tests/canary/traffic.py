"""Seeded requests through the router's split and latency limit into the planner's tests.

`python -m tests.canary.traffic` prints the table in docs/canary.md.
"""

import math
import random
import statistics
from collections import deque
from typing import NamedTuple

from controller.api.kfservice.rollout import Analysis
from controller.api.kfservice.routing import Comparison, Sample
from controller.api.kfservice.trial import Counts, Judgement, Trial
from controller.api.times import to_datetime
from controller.kube.objects import Key
from controller.planning.serving import verdicts
from controller.router.split import ShuffledSplit
from controller.router.tally import Outbox, Tally

STEPS = (5, 25, 50)


class Model(NamedTuple):
    fails: float = 0.0
    rejects: float = 0.0
    median: float = 0.1  # seconds
    spread: float = 0.5  # of the logarithm


class Outcome(NamedTuple):
    verdict: Judgement
    requests: int  # to the new revision


def a_trial(analysis=None, *, mirrored=False):
    tests = verdicts.new_tests(analysis or Analysis(), mirrored=mirrored)
    return Trial("default", "t", "new", "old", to_datetime(0), to_datetime(0), tests=tests)


def step(chance, percent, old, new, *, requests, until_passed=True, trial=None, trials=7):
    """Counts are read whenever the new revision gives a bad reply, and every 20 requests."""
    split = ShuffledSplit({"new": percent, "old": 100 - percent}, chance)
    tally = Tally(Key("", ""), Comparison("t", "new", "old"), Outbox(lambda: None))
    recent = deque((_latency(chance, old) for _ in range(200)), maxlen=200)
    trial, counts, sent = trial or a_trial(), {"new": [0] * 5, "old": [0] * 5}, 0
    for number in range(1, 10**9):
        side = split.pick()
        model, draw, row = new if side == "new" else old, chance.random(), counts[side]
        sent += side == "new"
        row[0] += 1
        if draw < model.fails + model.rejects:
            row[1 if draw < model.fails else 2] += 1
        else:
            seconds = _latency(chance, model)
            row[3] += 1
            row[4] += seconds > tally.limit(recent, new=side == "new")
            recent.extend([seconds] * (side == "old"))
        if number % 20 == 0 or (side == "new" and (row[1] or row[2] or row[4])):
            sample = Sample("", "", "t", percent / 100, "", *(Counts(*x) for x in counts.values()))
            trial = verdicts.absorb(trial, [sample], (), Analysis(), trials)
            counts = {"new": [0] * 5, "old": [0] * 5}
            passed = until_passed and trial.verdict is Judgement.PASSED
            if passed or trial.verdict is Judgement.FAILED or sent >= requests:
                return Outcome(trial.verdict, sent), trial
    raise AssertionError


def is_rejected(chance, old, new, requests):
    """A whole rollout, in which each step goes on being judged after it has passed."""
    outcomes = (step(chance, x, old, new, requests=requests, until_passed=False) for x in STEPS)
    return any(outcome.verdict is Judgement.FAILED for outcome, _ in outcomes)


def outcomes(seed, runs, percent, old, new):
    chance = random.Random(seed)
    return [step(chance, percent, old, new, requests=5000)[0] for _ in range(runs)]


def _latency(chance, model):
    return model.median * math.exp(chance.gauss(0, model.spread))


def main():
    flaky = Model(0.02, 0.02, spread=1.5)
    for name, old, runs in (("clean", Model(), 1000), ("errors, wide latency", flaky, 200)):
        chance = random.Random(1)
        rejected = sum(is_rejected(chance, old, old, 500) for _ in range(runs))
        print(f"the same as an old one with {name}: {rejected} of {runs} rollouts rejected")
    for name, old, new in (
        ("the same, no errors", Model(), Model()),
        ("20% slower", Model(), Model(median=0.12)),
        ("the same, 2% errors", Model(0.02), Model(0.02)),
        ("fails every request", Model(0.01), Model(1)),
        ("fails 10%, against 1%", Model(0.01), Model(0.1)),
        ("ten times slower", Model(), Model(median=1)),
    ):
        for percent in STEPS:
            found = outcomes(1, 50, percent, old, new)
            passed, failed = (sum(x.verdict == y for x in found) for y in ("Passed", "Failed"))
            counts = [each.requests for each in found]
            middle = statistics.median(counts)
            print(f"{name}, {percent}%: {passed} pass, {failed} fail; {middle:.0f}, {max(counts)}")


if __name__ == "__main__":
    main()
