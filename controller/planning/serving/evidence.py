"""Sequential tests on counts of bad replies. They may be read at any time, as often as one likes.

A request goes to the new revision with a known chance `w`. If that revision's rate of bad replies
is `r` times the old one's, a bad reply is its own with chance `w*r / (1 - w + w*r)`, whatever the
load does. So each bad reply multiplies the evidence for each `r` by a likelihood ratio. For a
revision that is no worse, that product ever reaches 1/alpha with chance at most alpha (Ville's
inequality). All evidence is kept as logarithms.
"""

import math
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from controller.api.kfservice.trial import Evidence, Judgement

_HARMS = (1.5, 2.0, 3.0, 5.0, 10.0, 30.0)
_HARMLESS = (0.5, 1.0)
_TOO_HARMFUL = 2.0  # a revision with this ratio passes with chance at most _BETA by each rule
_BETA = 0.05
_EXCESSES = (0.02, 0.1, 0.4, 0.95)  # of the way from a fixed limit to every request
_NEVER = -700.0
_ALMOST_NEVER = 1e-300  # stands for a limit of 0, which one bad reply disproves


def against_old(test: Evidence, share: float, new: int, old: int) -> Evidence:
    """Takes in the bad replies of both revisions."""
    if not (new or old):
        return test

    def gain(ratio: float) -> float:
        return new * math.log(ratio) - (new + old) * math.log(1 - share + share * ratio)

    before = test.no_harm or (0.0,) * len(_HARMLESS)
    no_harm = (x + gain(r) - gain(_TOO_HARMFUL) for x, r in zip(before, _HARMLESS, strict=True))
    return replace(_staked(test, [gain(each) for each in _HARMS]), no_harm=tuple(no_harm))


def against_limit(test: Evidence, limit: float, bad: int, requests: int) -> Evidence:
    """The same for a rate that must not exceed a fixed limit."""
    if not requests:
        return test
    rates = (limit + (1 - limit) * each for each in _EXCESSES)
    return _staked(
        test, [_log_ratio(rate, max(limit, _ALMOST_NEVER), bad, requests) for rate in rates]
    )


def with_recent(before: Evidence, after: Evidence, bad: int, requests: int) -> Evidence:
    """Counts afresh for as long as there is no sign of harm."""
    earlier = before.recent if before.recent and _harm(before) > 0 else (0, 0)
    return replace(after, recent=(earlier[0] + bad, earlier[1] + requests))


def judged(test: Evidence, alpha: float, limit: float, bad: int, requests: int) -> Evidence:
    """It passes if it is not twice as bad as the old one, or is bad less often than `limit`."""
    if test.verdict is Judgement.FAILED or _harm(test) >= -math.log(alpha):
        return replace(test, verdict=Judgement.FAILED)
    relative = _log_mean(test.no_harm)
    # Nearly all of the weight is on a flawless revision, which then needs the fewest requests.
    absolute = _log_sum(
        math.log(weight) + _log_ratio(part * limit, limit, bad, requests)
        for part, weight in ((0.0, 0.96), (0.25, 0.02), (0.5, 0.02))
    )
    # Harm that is nearly proven outweighs a rate that is merely low.
    if max(relative, absolute) >= -math.log(_BETA) > _harm(test):
        return replace(test, verdict=Judgement.PASSED)
    return test


def _staked(test: Evidence, gains: Sequence[float]) -> Evidence:
    """Harm may begin at any time, and a good start must not hide it.

    So each update begins a further test, with a weight of 1/(n(n+1)). These weights sum to 1.
    """
    stakes = test.stakes + 1
    stake = -math.log(stakes * (stakes + 1))
    before = test.harm or (_NEVER,) * len(gains)
    harm = (_log_sum((x, stake)) + gain for x, gain in zip(before, gains, strict=True))
    return replace(test, harm=tuple(max(_NEVER, each) for each in harm), stakes=stakes)


def _harm(test: Evidence) -> float:
    return _log_mean(test.harm)


def _log_ratio(rate: float, null: float, bad: int, requests: int) -> float:
    if bad and not rate:
        return _NEVER
    good = max(0, requests - bad) * math.log((1 - rate) / (1 - null))
    return good + (bad * math.log(rate / null) if bad else 0.0)


def _log_sum(logs: Iterable[float]) -> float:
    values = list(logs)
    top = max(values)
    return top + math.log(sum(math.exp(each - top) for each in values))


def _log_mean(logs: Sequence[float]) -> float:
    return _log_sum(logs) - math.log(len(logs)) if logs else _NEVER
