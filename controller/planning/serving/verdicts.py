"""From the routers' counts and the queries' values to a trial's verdict, and to words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from controller.api.kfservice.rollout import Analysis, Query
from controller.api.kfservice.routing import Sample
from controller.api.kfservice.trial import Counts, Evidence, Judgement, Metric, Reading, Trial
from controller.planning.serving import evidence

FALSE_ALARMS = 0.01  # of a whole rollout
READINGS_IN_A_ROW = 3


class QueryResult(NamedTuple):
    trial: str
    name: str
    values: tuple[float, ...] = ()
    problem: str = ""


class _Metric(NamedTuple):
    name: Metric
    among: str
    low_enough: float  # a rate below this passes, whatever the old revision's is
    verb: str

    def of(self, counts: Counts) -> tuple[int, int]:
        return getattr(counts, self.name), getattr(counts, self.among)


# By the choice of its limit, about a tenth of the old revision's replies are slow.
_METRICS = (
    _Metric("failed", "requests", 0.01, "failed"),
    _Metric("rejected", "requests", 0.01, "got a 4xx"),
    _Metric("slow", "timed", 0.25, "were slow"),
)
_DIFFERED = _Metric("differed", "compared", 0.01, "mirrored predictions differed")
_LAGGED = _Metric("lagged", "paced", 0.25, "were slow between tokens")
_OF_TOKENS = (_LAGGED, _Metric("empty", "requests", 0.01, "had no token"))
_BY_NAME = {each.name: each for each in (*_METRICS, _DIFFERED, *_OF_TOKENS)}
_FEWEST_SHARES = 4  # into which a trial's false alarms are divided
_RARE = 0.05  # of the requests


def new_tests(analysis: Analysis, *, mirrored: bool, tokens: bool = False) -> tuple[Evidence, ...]:
    compares = mirrored and analysis.max_disagreement is not None
    metrics = (*_METRICS, *_OF_TOKENS * tokens, *[_DIFFERED] * compares)
    return () if analysis.queries_only else tuple(Evidence(each.name) for each in metrics)


def is_in_tokens(trial: Trial) -> bool:
    return any(each.metric == _LAGGED.name for each in trial.tests)


def absorb(
    trial: Trial,
    samples: Iterable[Sample],
    results: Iterable[QueryResult],
    analysis: Analysis,
    trials_in_rollout: int,
) -> Trial:
    """A failure is final, and its message keeps the figures of that moment."""
    alpha = FALSE_ALARMS / max(_FEWEST_SHARES, len(trial.tests)) / trials_in_rollout
    for sample in samples:
        if sample.id != trial.id:
            continue
        trial = replace(trial, new=trial.new + sample.new, old=trial.old + sample.old)
        if trial.verdict is not Judgement.FAILED:
            tests = tuple(_tested(each, sample, trial.new, analysis, alpha) for each in trial.tests)
            trial = _concluded(replace(trial, tests=tests), analysis)
    bounds = {each.name: each for each in analysis.queries}
    for result in results:
        if result.trial == trial.id and trial.verdict is not Judgement.FAILED:
            readings = (
                _read(each, result, bounds[each.name]) if each.name == result.name else each
                for each in trial.queries
            )
            trial = _concluded(replace(trial, queries=tuple(readings)), analysis)
    return trial


def is_mostly_bad(trial: Trial) -> bool:
    """Its callers are better off on any other revision, even one that is short of replicas."""
    failed = (each.recent for each in trial.tests if each.verdict is Judgement.FAILED)
    return any(2 * bad >= requests for bad, requests in failed)


def looks_worse(trial: Trial) -> bool:
    """Too few replies for a verdict, but most of them were errors, unlike the old revision's."""
    new, old = (2 * (x.failed + x.rejected) > x.requests for x in (trial.new, trial.old))
    return new and not old


def what_is_missing(trial: Trial) -> str:
    lacks = [_figures(trial, x) for x in _needed(trial) if x.verdict is Judgement.PENDING]
    if lacks and not trial.new.requests:
        lacks = [
            f"it takes requests to both {trial.revision} and {trial.baseline}, through a router"
        ]
    for each in (each for each in trial.queries if each.verdict is Judgement.PENDING):
        lacks.append(f"query {each.name}: {each.problem or 'it needs more readings'}")
    return "; ".join(lacks)


def format_latency(seconds: float) -> str:
    return f"{seconds:.3g}s" if seconds >= 0.9995 else f"{1000 * seconds:.3g}ms"


def _tested(
    test: Evidence, sample: Sample, total: Counts, analysis: Analysis, alpha: float
) -> Evidence:
    metric = _BY_NAME[test.metric]
    bad, requests = metric.of(sample.new)
    low_enough = metric.low_enough
    if metric is _DIFFERED:
        limit = (analysis.max_disagreement or 0) / 100
        after, low_enough = evidence.against_limit(test, limit, bad, requests), limit or low_enough
    else:
        after = evidence.against_old(test, sample.share, bad, metric.of(sample.old)[0])
    after = evidence.with_recent(test, after, bad, requests)
    return evidence.judged(after, alpha, low_enough, *metric.of(total))


def _read(before: Reading, result: QueryResult, query: Query) -> Reading:
    values = result.values
    if result.problem or not values or not all(map(math.isfinite, values)):
        problem = result.problem or ("it is NaN or infinite" if values else "it has no series")
        return Reading(before.name, problem=problem)
    low = -math.inf if query.min is None else query.min
    high = math.inf if query.max is None else query.max
    worst = min(values, key=lambda each: min(each - low, high - each))
    within = low <= worst <= high
    streak = max(0, before.streak) + 1 if within else min(0, before.streak) - 1
    if abs(streak) < READINGS_IN_A_ROW:
        return Reading(before.name, Judgement.PENDING, worst, streak=streak)
    verdict = Judgement.PASSED if within else Judgement.FAILED
    return Reading(before.name, verdict, worst, streak=streak)


def _concluded(trial: Trial, analysis: Analysis) -> Trial:
    if message := "; ".join(_failures(trial, analysis.queries)):
        return replace(trial, verdict=Judgement.FAILED, message=message)
    verdicts = {*(x.verdict for x in _needed(trial)), *(x.verdict for x in trial.queries)}
    passed = verdicts == {Judgement.PASSED}
    return replace(trial, verdict=Judgement.PASSED if passed else Judgement.PENDING)


def _needed(trial: Trial) -> Iterator[Evidence]:
    """Only streams have a first token, and embeddings have no tokens at all.

    So once one test of speed has passed, the other is not waited for if it seldom applies.
    """
    of_speed = [each for each in trial.tests if each.metric in ("slow", _LAGGED.name)]
    one_passed = any(each.verdict is Judgement.PASSED for each in of_speed)
    for test in trial.tests:
        applied = _BY_NAME[test.metric].of(trial.new)[1]
        if not (one_passed and test in of_speed and applied < _RARE * trial.new.requests):
            yield test


def _failures(trial: Trial, queries: Sequence[Query]) -> Iterator[str]:
    yield from (_figures(trial, x) for x in trial.tests if x.verdict is Judgement.FAILED)
    for reading, query in zip(trial.queries, queries, strict=True):
        if reading.verdict is Judgement.FAILED and reading.value is not None:
            above = query.max is not None and reading.value > query.max
            bound = (
                f"above its max of {query.max:g}" if above else f"below its min of {query.min:g}"
            )
            yield f"query {query.name} is {reading.value:.4g}, {bound}"


def _figures(trial: Trial, test: Evidence) -> str:
    metric = _BY_NAME[test.metric]
    text = "{} of {} ".format(*metric.of(trial.new)) + metric.verb
    if metric.name == "slow" and is_in_tokens(trial):
        text += " to begin"
    if metric is not _DIFFERED:
        text += ", against {} of {}".format(*metric.of(trial.old))
    if metric.name == "failed" and trial.new.broken:
        text += f" ({trial.new.broken} broke off after a 200)"
    new, old = (
        x.mean_pace if metric is _LAGGED else x.mean_seconds for x in (trial.new, trial.old)
    )
    if metric.name in ("slow", _LAGGED.name) and new and old:
        text += f" (a mean of {format_latency(new)}, against {format_latency(old)})"
    return text
