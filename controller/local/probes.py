"""A container's HTTP and TCP probes. Other kinds would run a command or need gRPC, and pass."""

import asyncio
import time
from collections.abc import AsyncIterator

import aiohttp

from controller.kube.admin import Address
from controller.kube.objects import Json

# Until a probe first passes it is tried this often, so a start isn't rounded up to its period.
_EAGER_PERIOD = 0.05


class Probe:
    """`kind` is the probe's field in the container. The API server has filled in its defaults."""

    def __init__(self, container: Json, kind: str, address: str) -> None:
        self._container = container
        self._spec = container[kind]
        self._address = address

    async def passes_in_time(self) -> bool:
        """Whether it passes within the time that its thresholds allow."""
        spec = self._spec
        budget = spec["periodSeconds"] * spec["failureThreshold"]
        return await self._first_pass(spec.get("initialDelaySeconds", 0) + budget)

    async def verdicts(self, *, assume_healthy: bool) -> AsyncIterator[bool]:
        """Each change of health."""
        if assume_healthy:
            await asyncio.sleep(self._spec.get("initialDelaySeconds", 0))
        else:
            yield await self._first_pass(float("inf"))
        healthy, streak = True, 0
        while True:
            await asyncio.sleep(self._spec["periodSeconds"])
            streak = streak + 1 if await self._passes() != healthy else 0
            if streak >= self._spec["failureThreshold" if healthy else "successThreshold"]:
                healthy, streak = not healthy, 0
                yield healthy

    async def _first_pass(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        await asyncio.sleep(self._spec.get("initialDelaySeconds", 0))
        while not await self._passes():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_EAGER_PERIOD)
        return True

    async def _passes(self) -> bool:
        try:
            async with asyncio.timeout(self._spec["timeoutSeconds"]):
                if request := self._spec.get("httpGet"):
                    return await self._get(request)
                if target := self._spec.get("tcpSocket"):
                    _, writer = await asyncio.open_connection(self._address, self._port(target))
                    writer.close()
        except (OSError, aiohttp.ClientError, LookupError):
            return False
        return True

    async def _get(self, request: Json) -> bool:
        # Always the pod's own address: a manifest's `host` must not send us elsewhere.
        path = request.get("path", "").removeprefix("/")
        url = f"http://{Address(self._address, self._port(request))}/{path}"
        headers = [(each["name"], each["value"]) for each in request.get("httpHeaders", ())]
        async with aiohttp.request("GET", url, headers=headers, allow_redirects=False) as response:
            return 200 <= response.status < 400

    def _port(self, target: Json) -> int:
        named = {
            each.get("name"): each["containerPort"] for each in self._container.get("ports", ())
        }
        return int(named[target["port"]] if isinstance(target["port"], str) else target["port"])
