"""The work queue, the token bucket and batches, on virtual time."""

import asyncio
from functools import partial

import pytest
from prometheus_client import CollectorRegistry

from controller.kube.metrics import QueueMetrics, RuntimeMetrics
from controller.kube.objects import Key
from controller.kube.queue import WorkQueue
from controller.kube.ratelimit import TokenBucket, backoff
from controller.kube.writer import run_all

pytestmark = pytest.mark.looptime
A, B, C = (Key("ns", name) for name in "abc")


@pytest.fixture
def registry():
    return CollectorRegistry()


@pytest.fixture
def queue(registry):
    return WorkQueue(QueueMetrics(RuntimeMetrics(registry), "test"))


def now():
    return asyncio.get_running_loop().time()


async def drain(queue, seconds=100):
    """Each key that comes up in that time, and when."""
    started, passes = now(), []
    try:
        async with asyncio.timeout(seconds):
            while key := await queue.get():
                passes.append((key.name, round(now() - started, 3)))
                queue.done(key)
    except TimeoutError:
        pass
    return passes


async def test_adds_collapse_and_keep_their_order(queue):
    for key in (A, B, A, C, B):
        queue.add(key)
    assert await drain(queue) == [("a", 0), ("b", 0), ("c", 0)]


async def test_adds_during_a_pass_give_one_more_pass_after_it(queue):
    queue.add(A)
    held = await queue.get()
    for _ in range(3):
        queue.add(A)
    assert await drain(queue) == []
    queue.done(held)
    assert await drain(queue) == [("a", 0)]


async def test_the_higher_priority_wins(queue):
    for key in (A, B):
        queue.add(key, low_priority=True)
    queue.add(C)
    queue.add(C, low_priority=True)
    queue.add(B)
    assert await drain(queue) == [("c", 0), ("b", 0), ("a", 0)]


async def test_a_retry_keeps_its_low_priority(queue):
    queue.add(A, low_priority=True)
    await queue.get()
    queue.retry(A)
    queue.done(A)
    await asyncio.sleep(1)
    queue.add(B)
    assert await drain(queue) == [("b", 0), ("a", 0)]


async def test_delayed_adds_keep_the_earliest_on_one_timer(queue):
    for seconds in (30, 10, 20):
        queue.add_after(A, seconds)
    assert (queue.timers, len(queue)) == (1, 0)
    assert await drain(queue) == [("a", 10)]
    assert queue.timers == 0


async def test_a_pass_replaces_its_own_deadline_but_not_anothers(queue):
    queue.plan(A, 5)
    queue.plan(A, 50)
    queue.add_after(A, 20)
    queue.plan(B, 5)
    queue.plan(B, None)
    queue.add_after(C, 7)
    queue.plan(C, None)
    assert queue.timers == 2
    assert await drain(queue) == [("c", 7), ("a", 20), ("a", 50)]


async def test_back_off_doubles_to_a_cap_and_a_success_resets_it(queue):
    waits = [queue.retry(A) for _ in range(2000)]
    assert (waits[:3], waits[-1]) == ([0.005, 0.01, 0.02], 30)
    queue.plan(A, None)
    assert queue.retry(A) == 0.005
    assert backoff(10**9, 1, 7) == 7


async def test_back_off_delays_neither_an_event_nor_a_deadline(queue):
    for _ in range(20):
        queue.retry(A)
    await drain(queue)
    queue.retry(A)
    queue.add(A)
    assert await drain(queue) == [("a", 0), ("a", 30)]

    queue._failures[B] = 20
    queue.add_after(B, 3)
    queue.retry(B)
    assert (await drain(queue))[0] == ("b", 3)


async def test_a_cancelled_worker_takes_no_key_with_it(queue):
    first, second = asyncio.create_task(queue.get()), asyncio.create_task(queue.get())
    await asyncio.sleep(1)
    queue.add(A)
    first.cancel()
    assert await asyncio.wait_for(second, 1) == A


async def test_shutting_down_wakes_every_worker_and_refuses_keys(queue):
    workers = asyncio.gather(*(queue.get() for _ in range(3)))
    queue.add_after(A, 5)
    await asyncio.sleep(1)
    queue.shut_down()
    queue.add(B)
    queue.add_after(C, 1)
    assert await workers == [None] * 3
    assert (len(queue), queue.timers) == (0, 0)


async def test_metrics(queue, registry):
    def value(name, **labels):
        labels |= {"name": "test", "controller": "test"}
        return registry.get_sample_value(f"workqueue_{name}", labels)

    for key in (A, A, B):
        queue.add(key)
    queue.add(C, low_priority=True)
    await asyncio.sleep(2)
    await queue.get()
    await asyncio.sleep(3)
    assert (value("adds_total"), value("retries_total")) == (3, 0)
    assert (value("depth", priority="0"), value("depth", priority="-100")) == (1, 1)
    assert value("queue_duration_seconds_sum") == 2
    assert value("unfinished_work_seconds") == value("longest_running_processor_seconds") == 3


async def test_the_bucket_gives_a_burst_and_then_its_rate():
    bucket = TokenBucket(rate=2, burst=3)

    async def taken(started):
        await bucket.take()
        return now() - started

    for _ in range(2):
        assert await asyncio.gather(*(taken(now()) for _ in range(6))) == [0, 0, 0, 0.5, 1, 1.5]
        await asyncio.sleep(1000)


async def test_a_failure_stops_new_calls_and_waits_for_those_under_way():
    finished = []

    async def call(number):
        await asyncio.sleep(1 + number)
        finished.append(number)
        if number >= 3:
            raise KeyError(number)

    with pytest.raises(KeyError, match="3"):
        await run_all((partial(call, number) for number in range(20)), limit=2)
    assert finished == list(range(5))
