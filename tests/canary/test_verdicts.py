"""The error rates and the speed of the tests, by seeded simulation."""

import math
import random

import pytest
from msgspec.structs import replace

from controller.api.kfservice.rollout import Analysis, Query
from controller.api.kfservice.routing import Sample
from controller.api.kfservice.trial import Counts, Evidence, Judgement, Reading
from controller.kube.objects import Key
from controller.planning.serving import evidence, verdicts
from controller.planning.serving.verdicts import QueryResult
from controller.reconcilers.samples import Samples
from tests.canary.traffic import STEPS, Model, a_trial, is_rejected, outcomes, step

each_share = pytest.mark.parametrize("percent", STEPS)


def test_the_evidence_is_the_likelihood_ratio():
    """Four bad replies of ten at a share of a tenth: 10.21, of which the first stake is half."""
    harm = evidence.against_old(Evidence("failed"), 0.1, 4, 6).harm
    assert sum(map(math.exp, harm)) / len(harm) == pytest.approx(10.21 / 2, abs=0.01)


def test_a_revision_that_is_no_worse_is_rejected_in_at_most_one_rollout_of_a_hundred():
    chance, model = random.Random(0), Model(0.05, 0.05, spread=2)
    assert sum(is_rejected(chance, model, model, 60) for _ in range(200)) <= 2


@each_share
def test_one_that_fails_every_request_is_stopped_within_30(percent):
    for new in (Model(fails=1), Model(rejects=1)):
        found = outcomes(0, 30, percent, Model(0.01, 0.01), new)
        assert all(each.verdict is Judgement.FAILED and each.requests <= 30 for each in found)


@each_share
@pytest.mark.parametrize("spread", [0, 0.5, 1])
def test_one_that_is_ten_times_slower_is_stopped_within_100(percent, spread):
    found = outcomes(0, 30, percent, Model(spread=spread), Model(median=1, spread=spread))
    assert all(each.verdict is Judgement.FAILED and each.requests <= 100 for each in found)


@each_share
@pytest.mark.parametrize("spread", [0, 0.5])
def test_with_no_errors_one_that_is_a_fifth_slower_passes_within_about_300(percent, spread):
    found = outcomes(0, 8, percent, Model(spread=spread), Model(median=0.12, spread=spread))
    assert all(each.verdict is Judgement.PASSED and each.requests <= 320 for each in found)


def test_a_long_good_start_does_not_hide_a_late_failure():
    chance, old = random.Random(0), Model(0.05)
    _, trial = step(chance, 25, old, old, requests=10_000, until_passed=False)
    outcome, trial = step(chance, 25, old, Model(1), requests=100, until_passed=False, trial=trial)
    assert outcome.verdict is Judgement.FAILED and outcome.requests <= 30
    assert verdicts.is_mostly_bad(trial)


def absorbed(trial, analysis, *, new=None, old=None, share=0.1, results=()):
    samples = [Sample("", "", "t", share, "", new, old or Counts())] if new else []
    return verdicts.absorb(trial, samples, results, analysis, 1)


def test_a_failure_gives_the_figures_and_few_requests_give_no_verdict():
    trial = absorbed(a_trial(), Analysis(), new=Counts(40, 12), old=Counts(360, 1))
    assert trial.message == "12 of 40 failed, against 1 of 360"
    assert not verdicts.is_mostly_bad(trial)
    for few in (Counts(2, 1), Counts(100, timed=100)):
        assert absorbed(a_trial(), Analysis(), new=few).verdict is Judgement.PENDING


@pytest.mark.parametrize(
    ("allowed", "differed", "verdict"),
    [(5, 0, "Passed"), (5, 8, "Passed"), (5, 20, "Pending"), (5, 60, "Failed"), (0, 1, "Failed")],
)
def test_predictions_may_differ_only_as_often_as_allowed(allowed, differed, verdict):
    analysis = Analysis(max_disagreement=allowed)
    counts = Counts(500, timed=500, compared=500, differed=differed)
    assert absorbed(a_trial(analysis, mirrored=True), analysis, new=counts).verdict == verdict


@pytest.mark.parametrize(
    ("readings", "verdict"),
    [
        ([(1,)] * 3, "Passed"),
        ([(1,), (9,), (9,), (1,), (9,)], "Pending"),
        ([(1, 9)] * 3, "Failed"),
        ([(-1,)] * 3, "Failed"),
        ([()] * 5, "Pending"),
        ([(math.nan,)] * 5, "Pending"),
        ([(1,), (1,), (1,), (1, math.inf)], "Pending"),
    ],
)
def test_a_query_needs_three_readings_in_a_row(readings, verdict):
    analysis = Analysis(queries=(Query("q", "up", 0, 5),), queries_only=True)
    trial = replace(a_trial(analysis), queries=(Reading("q"),))
    results = [QueryResult("t", "q", each) for each in readings]
    assert absorbed(trial, analysis, results=results).verdict == verdict


def test_a_caller_counts_once_however_many_routers_it_reaches():
    inbox, sample = Samples(), Sample("ns", "iris", "t", 0.1, "alice", Counts(1, 1))
    for router in ("a", "b"):
        inbox.add(sample, router)
    assert inbox.take(Key("ns", "iris"), {"t"}) == [sample]
    inbox.add(sample, "c")
    assert inbox.take(Key("ns", "iris"), {"t"}) == []
