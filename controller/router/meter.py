"""A revision's counters. They are plain numbers, as every request touches them."""

from bisect import bisect_left
from collections import defaultdict, deque

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Meter:
    def __init__(self) -> None:
        self.in_flight = 0  # held requests included
        self.held = 0
        self.codes: defaultdict[int, int] = defaultdict(int)
        self.errors: defaultdict[str, int] = defaultdict(int)
        self.latency_counts = [0] * (len(LATENCY_BOUNDS) + 1)
        self.latency_sum = 0.0
        self.recent: deque[float] = deque(maxlen=200)  # seconds of good replies, with no hold
        self.copies: defaultdict[str, int] = defaultdict(int)  # mirrored to it, by outcome
        self._area = 0.0
        self._changed_at = 0.0

    def change(self, step: int, now: float) -> None:
        self._area += self.in_flight * (now - self._changed_at)
        self._changed_at = now
        self.in_flight += step

    def request_seconds(self, now: float) -> float:
        """Requests in flight, integrated over time: no request is too short to count."""
        return self._area + self.in_flight * (now - self._changed_at)

    def record(self, code: int, seconds: float) -> None:
        self.codes[code] += 1
        self.latency_counts[bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.latency_sum += seconds
