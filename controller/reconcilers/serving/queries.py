"""Runs `analysis.queries` for as long as a trial lasts. They go to one server, and nowhere else."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from string import Template

import aiohttp
import msgspec

from controller.api.kfservice.rollout import Analysis, Query
from controller.api.kfservice.trial import Trial
from controller.api.times import parse_duration
from controller.kube.objects import Key
from controller.planning.serving.verdicts import QueryResult

_TIMEOUT_SECONDS = 10
_LEAST_INTERVAL = 1.0
_MAX_REPLY_BYTES = 1 << 20
_MAX_PROBLEM = 200


class _Series(msgspec.Struct):
    value: tuple[float, str]


class _Data(msgspec.Struct, rename="camel"):
    result_type: str
    result: msgspec.Raw


class _Reply(msgspec.Struct):
    data: _Data | None = None
    error: str = ""


class Queries:
    def __init__(self, server: str, on_result: Callable[[Key], None]) -> None:
        self._server, self._on_result = server.rstrip("/"), on_result
        self._polls: dict[Key, dict[str, asyncio.Task[None]]] = {}
        self._results: dict[Key, list[QueryResult]] = defaultdict(list)

    def take(self, service: Key) -> list[QueryResult]:
        return self._results.pop(service, [])

    def follow(self, service: Key, trials: Sequence[Trial], analysis: Analysis | None) -> None:
        """Polls for these trials of the service, and for no other."""
        before, polls = self._polls.pop(service, {}), {}
        for trial in trials if analysis and analysis.queries else ():
            assert analysis is not None
            known = before.pop(trial.id, None)
            polls[trial.id] = known or asyncio.create_task(self._poll(service, trial, analysis))
        for task in before.values():
            task.cancel()
        if polls:
            self._polls[service] = polls
        else:
            self._results.pop(service, None)

    def close(self) -> None:
        for service in list(self._polls):
            self.follow(service, (), None)

    async def _poll(self, service: Key, trial: Trial, analysis: Analysis) -> None:
        # All four are DNS labels, so none can end a string or add to the query.
        names = {"namespace": service.namespace, "name": service.name}
        names |= {"revision": trial.revision, "stable": trial.baseline}
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            while True:
                await asyncio.sleep(max(_LEAST_INTERVAL, parse_duration(analysis.interval)))
                for query in analysis.queries:
                    result = await self._ask(session, trial, query, names)
                    self._results[service].append(result)
                self._on_result(service)

    async def _ask(
        self, session: aiohttp.ClientSession, trial: Trial, query: Query, names: dict[str, str]
    ) -> QueryResult:
        if not self._server:
            return QueryResult(trial.id, query.name, problem="the controller has no --prometheus")
        form = {"query": Template(query.query).safe_substitute(names)}
        try:
            url = f"{self._server}/api/v1/query"
            async with session.post(url, data=form, allow_redirects=False) as response:
                return QueryResult(trial.id, query.name, _values(await _read(response)))
        except (aiohttp.ClientError, TimeoutError):  # their words could show the URL's password
            problem = "Prometheus did not answer"
        except ValueError as error:
            problem = str(error)[:_MAX_PROBLEM]
        return QueryResult(trial.id, query.name, problem=problem)


async def _read(response: aiohttp.ClientResponse) -> _Data:
    body = b""
    async for chunk in response.content.iter_any():
        if len(body := body + chunk) > _MAX_REPLY_BYTES:
            raise ValueError("its result is over 1 MiB; aggregate it")
    try:
        reply = msgspec.json.decode(body, type=_Reply)
    except msgspec.DecodeError:
        reply = _Reply()
    if reply.data is None:
        raise ValueError(reply.error or f"the server answered {response.status}, with no result")
    return reply.data


def _values(data: _Data) -> tuple[float, ...]:
    if data.result_type == "scalar":
        return (float(msgspec.json.decode(data.result, type=tuple[float, str])[1]),)
    if data.result_type != "vector":
        raise ValueError(f"its result is a {data.result_type}, and not a number or a vector")
    series = msgspec.json.decode(data.result, type=list[_Series])
    return tuple(float(each.value[1]) for each in series)
