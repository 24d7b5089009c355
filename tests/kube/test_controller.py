import asyncio
import json

import pytest
from prometheus_client import CollectorRegistry

from controller.kube.controller import Controller, Terminal
from controller.kube.errors import Conflict, Unavailable
from controller.kube.logs import configure_logging
from controller.kube.metrics import RuntimeMetrics
from controller.kube.objects import Key
from controller.kube.writer import run_all
from tests.kube.support import MAPS, OURS, config_map, running, until

KEY = Key("ns", "a")


def make(reconcile, client=None):
    metrics = RuntimeMetrics(CollectorRegistry())
    controller = Controller("test", reconcile, workers=4, client=client, metrics=metrics)

    def value(name, **labels):
        labels["controller"] = "test"
        return metrics.registry.get_sample_value(f"controller_runtime_{name}", labels)

    return controller, value


@pytest.mark.looptime
async def test_each_outcome_has_its_requeue_metric_and_log(capsys):
    configure_logging("info")
    conflict = Conflict(409, "Conflict", "stale")
    script = [conflict, Unavailable("down"), KeyError("bug"), "hang", 5.0, Terminal("no")]
    times = []

    async def reconcile(_):
        times.append(round(asyncio.get_running_loop().time() - started, 3))
        outcome = script.pop(0)
        if outcome == "hang":
            await asyncio.Event().wait()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    controller, value = make(reconcile)
    started = asyncio.get_running_loop().time()
    controller.enqueue(KEY)
    async with running(controller.run()):
        await asyncio.sleep(10_000)

    assert times == [0, 0.005, 0.015, 0.035, 600.075, 605.075]
    results = ("success", "requeue", "requeue_after", "error")
    assert [value("reconcile_total", result=result) for result in results] == [0, 1, 1, 4]
    for name in ("reconcile_panics", "reconcile_timeouts", "terminal_reconcile_errors"):
        assert value(f"{name}_total") == 1
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [line["key"] for line in lines] == ["ns/a"] * 4
    assert ["exception" in line for line in lines] == [False, True, False, False]


@pytest.mark.looptime
async def test_an_object_that_is_gone_leaves_no_timer():
    answers = [3600.0, None]

    async def reconcile(_):
        return answers.pop(0)

    controller, _ = make(reconcile)
    async with running(controller.run()):
        for timers in (1, 0):
            controller.enqueue(KEY)
            await asyncio.sleep(1)
            assert controller.queue.timers == timers


@pytest.mark.looptime
async def test_stop_lets_a_pass_end():
    async def reconcile(_):
        controller.stop()
        await asyncio.sleep(5)

    controller, value = make(reconcile)
    controller.enqueue(KEY)
    await asyncio.wait_for(controller.run(), 6)
    assert value("reconcile_total", result="success") == 1


async def test_counting_a_lagging_cache_makes_no_duplicates(
    inform, proxy, proxied, client, namespace
):
    """Every create has a new name, so a single pass over a stale cache would overshoot."""
    maps = await inform()
    serial = iter(range(1000))

    async def reconcile(key):
        def create():
            return controller.writer(key).create(maps, config_map(namespace, f"m{next(serial)}"))

        await run_all([create] * (12 - len(maps.all())))

    def settled():
        idle = not (len(controller.queue) or controller.queue.active or controller.queue.timers)
        return idle and len(maps.all()) >= 12 and not len(controller.expectations)

    controller, _ = make(reconcile, proxied)
    maps.subscribe(lambda _: controller.enqueue(KEY))
    proxy.lag_watches(seconds=0.2)
    lost = proxy.lose_reply(times=None, when=lambda call: call.name in ("m1", "m7"))
    controller.enqueue(KEY)
    async with running(controller.run()):
        await until(settled)
    assert lost.hits == 2
    assert len(await client.list(MAPS, namespace, labels=OURS)) == 12


async def test_a_deferred_pass_comes_back_with_no_subscriber(inform, proxy, proxied, namespace):
    maps = await inform()
    counts = []

    async def reconcile(key):
        counts.append(len(maps.all()))
        if len(counts) == 1:
            await controller.writer(key).create(maps, config_map(namespace, "a"))
            controller.enqueue(key)

    controller, _ = make(reconcile, proxied)
    proxy.lag_watches(seconds=0.2)
    controller.enqueue(KEY)
    async with running(controller.run()):
        await until(lambda: len(counts) == 2)
    assert counts == [0, 1]
