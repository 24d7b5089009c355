"""Two ways to slow down: a token bucket for requests, and a back-off for failures."""

import asyncio


class TokenBucket:
    """Lets `burst` callers through at once and `rate` a second after that, in arrival order."""

    def __init__(self, rate: float, burst: int) -> None:
        self._rate = rate
        self._burst = burst
        self._tokens = float(burst)
        self._counted_at: float | None = None

    def try_take(self, now: float) -> bool:
        self._refill(now)
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    async def take(self) -> None:
        self._refill(asyncio.get_running_loop().time())
        self._tokens -= 1  # the debt is the caller's place in line
        if self._tokens < 0:
            try:
                await asyncio.sleep(-self._tokens / self._rate)
            except asyncio.CancelledError:
                self._tokens += 1
                raise

    def _refill(self, now: float) -> None:
        if self._counted_at is not None:
            earned = (now - self._counted_at) * self._rate
            self._tokens = min(self._burst, self._tokens + earned)
        self._counted_at = now


def backoff(failures: int, first: float, cap: float) -> float:
    """The wait after `failures` earlier failures. The exponent is clamped, or it would overflow."""
    return min(cap, first * 2.0 ** min(failures, 60))
