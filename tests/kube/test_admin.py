"""The admin port, the logs and the process wrapper."""

import asyncio
import json
import logging
import os
import signal
from types import SimpleNamespace

import aiohttp
import pytest
import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily

from controller.failure import Failure
from controller.kube import process
from controller.kube.admin import parse_address, serve_admin
from controller.kube.logs import configure_logging
from controller.kube.metrics import RuntimeMetrics
from tests.kube.support import MAPS


def test_addresses():
    assert parse_address("127.0.0.1:8081") == ("127.0.0.1", 8081)
    assert str(parse_address("[::1]:0")) == "[::1]:0"
    for text in (
        "",
        "8081",
        ":8081",
        "a:",
        "a:b",
        "a:65536",
        "a:-1",
        "::1:80",
        "http://a:80",
        "a:²",
    ):
        with pytest.raises(Failure, match="HOST:PORT"):
            parse_address(text)


async def test_the_admin_port_serves_probes_metrics_and_extra_routes():
    async def extra(_):
        return web.Response(text="extra")

    async def get(path):
        async with http.get(f"http://{address}{path}") as reply:
            return reply.status, await reply.text()

    registry = CollectorRegistry()
    RuntimeMetrics(registry).watch(SimpleNamespace(resource=MAPS, last_contact=t) for t in (5, 9))
    checks = {"live": lambda: None, "ready": lambda: "pods are not synced"}
    async with (
        serve_admin("127.0.0.1:0", registry, routes=[web.get("/x", extra)], **checks) as address,
        aiohttp.ClientSession() as http,
    ):
        assert await get("/healthz") == (200, "ok\n")
        assert await get("/readyz") == (503, "pods are not synced\n")
        assert await get("/x") == (200, "extra")
        _, text = await get("/metrics")
        assert "\nprocess_resident_memory_bytes " in text
        assert 'last_contact_timestamp_seconds{resource="configmaps"} 5.0\n' in text

        with pytest.raises(Failure, match=f"cannot listen on {address}: address already in use"):
            async with serve_admin(address, registry, **checks):
                pass


def test_our_logs_and_those_of_libraries_are_json(capsys):
    configure_logging("info")
    structlog.get_logger().debug("hidden")
    structlog.get_logger().info("odd values", kind=MAPS, text="\udcff")
    logging.getLogger("library").warning("from %s", "elsewhere")
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [line["level"] for line in lines] == ["info", "warning"]
    assert lines[1]["event"] == "from elsewhere"
    with pytest.raises(Failure, match="unknown log level"):
        configure_logging("loud")


def test_a_signal_asks_to_stop_and_a_second_insists():
    stopped = []

    async def main(stop):
        os.kill(os.getpid(), signal.SIGTERM)
        stopped.append(await stop.wait())
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(20)

    with pytest.raises(Failure, match="stopped before"):
        process.run(main)
    assert stopped == [True]


def test_a_failure_is_taken_out_of_nested_groups():
    async def main(_):
        raise ExceptionGroup("outer", [ExceptionGroup("inner", [Failure("one line")])])

    with pytest.raises(Failure, match="one line"):
        process.run(main)


async def test_other_tasks_get_turns_while_a_scrape_is_formatted():
    formatted = []

    class Samples(list):
        def __iter__(self):
            formatted.append("family")
            asyncio.get_running_loop().call_soon(formatted.append, "turn")
            return super().__iter__()

    families = [GaugeMetricFamily(name, "help", value=1) for name in ("one", "two")]
    for family in families:
        family.samples = Samples(family.samples)

    class Fixed:
        def collect(self):
            return families

    registry = CollectorRegistry()
    registry.register(Fixed())
    async with (
        serve_admin("127.0.0.1:0", registry, live=lambda: None, ready=lambda: None) as address,
        aiohttp.request("GET", f"http://{address}/metrics") as reply,
    ):
        assert "\ntwo 1.0\n" in await reply.text()
    assert formatted[-4:] == ["family", "turn", "family", "turn"]
