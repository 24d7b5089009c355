"""Steady, bounded load on a served model, counting the failures and who answered.

async with SteadyLoad(f"{router.url}/v1/models/iris:predict", host, json=body) as load:
    await load.more(50)
    ...  # roll something out
    load.mark()
    await load.more(200)
assert not load.failures
assert load.share("iris-5f2c") == pytest.approx(0.2, abs=0.02)
"""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass

import aiohttp

from controller.api.kfservice.routing import REVISION_HEADER


@dataclass(frozen=True)
class Failed:
    at: float  # time.time(), to compare with logs
    status: int | None  # None if there was no complete response
    detail: str


def by_revision(headers, body):
    """Names the revision that the router chose. A gateway's direct backends don't say."""
    return headers.get(REVISION_HEADER, "")


class SteadyLoad:
    """`clients` callers, each pausing for `pause` seconds between requests and never retrying.

    A request is a POST if `json` is given, else a GET. `identify(headers, body)` says who answered.
    It stops after `limit` requests or on leaving the block, which waits for those in flight.
    """

    def __init__(
        self,
        url,
        host,
        *,
        json=None,
        headers=None,
        clients=2,
        pause=0.02,
        limit=50_000,
        timeout=60,
        identify=by_revision,
    ):
        self._request = {
            "method": "GET" if json is None else "POST",
            "url": url,
            "json": json,
            "headers": {"Host": host, **(headers or {})},
            "allow_redirects": False,
        }
        self._clients = clients
        self._pause = pause
        self._limit = limit
        self._timeout = timeout
        self._identify = identify
        self._stopping = False
        self._marked_at = 0
        self.sent = 0
        self.answered = []  # who answered, for every success in order
        self.failures = []
        self.slowest = 0.0

    async def __aenter__(self):
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=self._timeout),
        )
        # aiohttp would quietly resend a GET whose connection broke, hiding a lost request.
        self._session._retry_connection = False
        self._tasks = [asyncio.create_task(self._call()) for _ in range(self._clients)]
        return self

    async def __aexit__(self, kind, error, traceback):
        self._stopping = True
        try:
            if kind is None:
                await asyncio.gather(*self._tasks)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)
            await self._session.close()

    @property
    def finished(self):
        return len(self.answered) + len(self.failures)

    @property
    def answers(self):
        """Successes since `mark`, by who answered."""
        return Counter(self.answered[self._marked_at :])

    def mark(self):
        """`answers` and `share` count from here. Failures are never forgotten."""
        self._marked_at = len(self.answered)

    def share(self, who):
        answers = self.answers
        assert answers, "nothing has been answered"
        return answers[who] / answers.total()

    async def more(self, count, timeout=60):
        """Waits until `count` further requests have ended, well or badly."""
        goal = self.finished + count
        assert goal <= self._limit, f"the load stops at {self._limit} requests"
        async with asyncio.timeout(timeout):
            while self.finished < goal:
                for task in self._tasks:
                    if task.done():
                        task.result()
                await asyncio.sleep(0.01)

    async def _call(self):
        while not self._stopping and self.sent < self._limit:
            self.sent += 1
            began = time.monotonic()
            try:
                async with self._session.request(**self._request) as response:
                    body = await response.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                self.failures.append(Failed(time.time(), None, repr(error)))
            else:
                if 200 <= response.status < 300:
                    self.answered.append(self._identify(response.headers, body))
                else:
                    detail = body[:300].decode(errors="replace")
                    self.failures.append(Failed(time.time(), response.status, detail))
            self.slowest = max(self.slowest, time.monotonic() - began)
            await asyncio.sleep(self._pause)
