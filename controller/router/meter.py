"""A revision's counters. They are plain numbers, as every request touches them."""

from bisect import bisect_left
from collections import defaultdict, deque
from functools import cached_property, partial
from typing import Literal

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_GAP_BOUNDS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10)

# What analysis may time. Each is held against the old revision's of the same kind.
Measure = Literal["Reply", "FirstToken", "BetweenTokens", "ReplyPerToken"]


class Histogram:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.sum = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += times
        self.sum += seconds * times


class TokenMeter:
    def __init__(self) -> None:
        self.first = Histogram(LATENCY_BOUNDS)
        self.between = Histogram(_GAP_BOUNDS)
        self.tokens = {"prompt": 0, "cached": 0, "completion": 0}
        self.streams = {"Whole": 0, "Broken": 0, "Abandoned": 0}


class Meter:
    def __init__(self) -> None:
        self.in_flight = 0  # held requests included
        self.held = 0
        self.codes: defaultdict[int, int] = defaultdict(int)
        self.errors: defaultdict[str, int] = defaultdict(int)
        self.latency = Histogram(LATENCY_BOUNDS)
        # Seconds of good replies, with no hold.
        self.recent: defaultdict[Measure, deque[float]] = defaultdict(partial(deque, maxlen=200))
        self.copies: defaultdict[str, int] = defaultdict(int)  # mirrored to it, by outcome
        self._area = 0.0
        self._changed_at = 0.0

    @cached_property
    def of_tokens(self) -> TokenMeter:
        return TokenMeter()

    def change(self, step: int, now: float) -> None:
        self._area += self.in_flight * (now - self._changed_at)
        self._changed_at = now
        self.in_flight += step

    def request_seconds(self, now: float) -> float:
        """Requests in flight, integrated over time: no request is too short to count."""
        return self._area + self.in_flight * (now - self._changed_at)
