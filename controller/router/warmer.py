"""Sends a service's warm-up requests to its new pods, until the controller has the result."""

import asyncio
import time
from collections.abc import Callable, Mapping

import aiohttp
from yarl import URL

from controller.api.kfservice.routing import Routing
from controller.api.kfservice.routing_spec import WarmupRequest
from controller.api.times import to_seconds
from controller.kube.admin import Address

REQUEST_SECONDS = 600.0
_RETRY_SECONDS = (0.25, 10.0)  # at first, and in the end


class Warmer:
    def __init__(self, host: str, changed: Callable[[], None]) -> None:
        self._host, self._changed = host, changed
        self._requests: tuple[WarmupRequest, ...] = ()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.warm_since: dict[str, float] = {}  # by pod UID, in epoch seconds
        self.problems: dict[str, str] = {}  # what is to be reported: "" for a pod that is warm

    def follow(self, routing: Routing, pods: Mapping[str, Address]) -> None:
        """`pods` are those that would be usable but for their warm-up."""
        requests = routing.warmup.requests if routing.warmup else ()
        stored = {each.pod: to_seconds(each.at) for each in routing.warmups if not each.problem}
        own = {uid: at for uid, at in self.warm_since.items() if uid in pods}
        self.warm_since = own | stored
        unsettled = pods.keys() - stored.keys()
        self.problems = {uid: each for uid, each in self.problems.items() if uid in unsettled}
        cold = pods.keys() - self.warm_since.keys()
        for uid in self._tasks.keys() - (cold if requests == self._requests else set()):
            self._tasks.pop(uid).cancel()
        self._requests = requests
        for uid in cold - self._tasks.keys():
            self._tasks[uid] = asyncio.create_task(self._warm(uid, pods[uid]))

    async def _warm(self, uid: str, pod: Address) -> None:
        pause, longest = _RETRY_SECONDS
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True),
            headers={"Host": self._host},
            timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS),
        ) as session:
            for request in self._requests:
                while problem := await _send(session, pod, request):
                    self._note(uid, f"{request.path} {problem}")
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, longest)
        self.warm_since[uid] = time.time()
        del self._tasks[uid]
        self._note(uid, "")

    def _note(self, uid: str, problem: str) -> None:
        if self.problems.get(uid) != problem:
            self.problems[uid] = problem
            self._changed()


async def _send(session: aiohttp.ClientSession, pod: Address, request: WarmupRequest) -> str:
    """What went wrong, in words that stay the same: each change of them is a status write."""
    url = URL(f"http://{pod}{request.path}", encoded=True)
    method = "GET" if request.body is None else "POST"
    try:
        async with session.request(method, url, json=request.body, allow_redirects=False) as reply:
            while await reply.content.readany():
                pass
            return "" if 200 <= reply.status < 300 else f"got a {reply.status}"
    except TimeoutError:
        return f"got no answer within {REQUEST_SECONDS:g}s"
    except (aiohttp.ClientError, OSError):
        return "got no valid answer"
