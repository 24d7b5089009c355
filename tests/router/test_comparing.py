"""Shares by chance and by caller, what a comparison counts, copies, and held requests."""

import asyncio
import gzip
import json
import random
import time
from collections import Counter
from functools import partial

import pytest
from aiohttp import web

from controller.api.kfservice.routing import REVISION_HEADER, Comparison, Routing, Sample
from controller.api.kfservice.trial import Counts
from controller.router import mirror
from controller.router.alarms import Alarms
from controller.router.predictions import Reply, agree
from controller.router.split import ShuffledSplit, Split
from controller.router.table import Backends
from controller.router.tally import Outbox
from tests.router.rig import IRIS, Gate, saying, target, totals, until


def test_shuffled_shares_are_exact_over_each_hundred_and_no_period_can_follow_them():
    split = ShuffledSplit({"old": 9500, "new": 500}, random.Random(0))
    picks = [split.pick() for _ in range(20_000)]
    assert {picks[start : start + 100].count("new") for start in range(0, 20_000, 100)} == {5}
    assert all(25 < picks[phase::20].count("new") < 80 for phase in range(20))


@pytest.mark.parametrize("weights", [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 9999, "b": 1}])
def test_shuffling_changes_only_the_order_within_each_hundred(weights):
    shuffled, in_turn = ShuffledSplit(weights), Split(weights)
    for _ in range(110):
        assert Counter(shuffled.pick() for _ in range(100)) == Counter(
            in_turn.pick() for _ in range(100)
        )


async def test_alarms_that_share_a_tick_are_cancelled_apart():
    alarms, at, rung = Alarms(), time.monotonic() + 0.01, []
    first, second, third = (partial(rung.append, number) for number in (1, 2, 3))
    alarms.set(at, first).cancel(first)
    alarm, _ = alarms.set(at, first), alarms.set(at, second)
    alarm.cancel(first)
    await until(lambda: rung)
    alarms.set(at, third)
    alarm.cancel(second)
    await until(lambda: rung == [2, 3])


def test_each_reader_gets_every_count_once_however_late_it_asks():
    outbox, label = Outbox(lambda: None), Sample("ns", "iris", "t", 0.5)
    assert outbox.take("early") == outbox.take("late") == ()
    early = ()
    for _ in range(1000):
        outbox.add(label, Counts(1, seconds=0.5), new=True)
        early += outbox.take("early")
    assert totals(early) == totals(outbox.take("late")) == [Counts(1000, seconds=500), Counts()]


def test_a_caller_moves_only_to_the_revision_that_grows():
    on_new = [
        {n for n in range(2000) if Split({"old": 100 - x, "new": x}).pick_for(str(n)) == "new"}
        for x in (5, 25, 50)
    ]
    assert on_new[0] < on_new[1] < on_new[2]
    assert [len(each) for each in on_new] == pytest.approx([100, 500, 1000], rel=0.2)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ({"predictions": [0.5], "took": 1}, {"predictions": [0.5004], "took": 2}, True),
        ({"predictions": [0.5]}, {"predictions": [0.51]}, False),
        ({"predictions": [10000]}, {"predictions": [10001]}, False),
        ({"predictions": [1]}, {"predictions": [1.0]}, True),
        ({"predictions": [1]}, {"predictions": [True]}, False),
        ({"predictions": [1]}, {"predictions": [1, 1]}, False),
        ({"id": "a", "outputs": [{"data": [1]}]}, {"id": "b", "outputs": [{"data": [1]}]}, True),
        ({"id": "a", "label": "cat"}, {"id": "b", "label": "cat"}, True),
        ({"label": "cat"}, {"label": "dog"}, False),
    ],
)
def test_predictions_agree_within_the_tolerance(old, new, same):
    old, new = (json.dumps(each).encode() for each in (old, new))
    assert agree(Reply(old), Reply(gzip.compress(new), "gzip"), 0.001) is same


def test_only_json_is_compared():
    assert agree(Reply(b"<html>"), Reply(b"<html>"), 0) is None
    assert agree(Reply(b"[" * 100_000), Reply(b"1"), 0) is None
    assert agree(Reply(b"1"), Reply(b"<html>"), 0) is False


def replying(status=200, **body):
    async def handle(request):
        await request.read()
        return web.json_response(body, status=status)

    return handle


class Compared:
    def __init__(self, rig):
        self.rig, self._samples = rig, rig.table.outbox.take(self)

    async def route(self, old, new, *, percent=50, copies=0, sticky=""):
        pods = {x: Backends((await self.rig.pod(y),)) for x, y in (("old", old), ("new", new))}
        targets = target("old", 100 - percent), target("new", percent)
        comparison = Comparison("t", "new", "old", True, copies, warmup_requests=0)
        self.rig.table.set_service(
            IRIS, "uid", Routing(targets, "new", (comparison,), sticky), pods
        )
        return self

    def counts(self):
        """The new revision's, and the old one's."""
        self._samples += self.rig.table.outbox.take(self)
        return totals(self._samples)


async def test_only_requests_that_chance_assigned_are_counted(rig):
    compared = await Compared(rig).route(replying(400), replying(500), percent=20)
    for _ in range(100):
        await rig.call()
    await rig.call(host="canary.iris.ns")
    await rig.call(headers={REVISION_HEADER: "new"})
    assert compared.counts() == [Counts(20, failed=20), Counts(80, rejected=80)]


async def test_a_request_that_hangs_counts_as_slow_before_it_ends(rig):
    compared = await Compared(rig).route(saying("old"), gate := Gate())
    for _ in range(20):
        await rig.call(headers={REVISION_HEADER: "old"})
    for _ in range(100):
        rig.later()
    await until(lambda: compared.counts()[0].slow == gate.waiting == 50)
    gate.opened.set()
    await until(lambda: compared.counts()[0].requests == 50)
    assert compared.counts()[0].timed == 50


async def test_a_sticky_caller_stays_on_one_revision_and_counts_once(rig):
    compared = await Compared(rig).route(saying("old"), saying("new"), sticky="X-User")
    seen = {
        user: {(await rig.call(headers={"x-user": f"user {user}"}))[1] for _ in range(5)}
        for user in range(20)
    }
    assert {len(each) for each in seen.values()} == {1} and len(set.union(*seen.values())) == 2
    assert sum(each.requests for each in compared.counts()) == 20


async def test_copies_are_compared_and_callers_get_only_the_old_reply(rig):
    old, new = replying(predictions=[1]), replying(predictions=[2])
    compared = await Compared(rig).route(old, new, percent=0, copies=20)
    replies = {await rig.call("POST", data=b"x") for _ in range(100)}
    assert replies == {(200, '{"predictions": [1]}')}
    await until(lambda: rig.meter("new").copies == {"Differed": 20})
    assert [(x.requests, x.differed) for x in compared.counts()] == [(20, 20), (20, 0)]
    assert not rig.table.busy


async def test_copies_delay_no_caller_and_are_bounded(rig):
    await Compared(rig).route(saying("old"), gate := Gate(), percent=0, copies=100)
    assert await rig.call("POST", data=bytes(1 << 20)) == (200, "old")
    for _ in range(mirror.MAX_COPIES + 3):
        assert await rig.call() == (200, "old")
    await until(lambda: gate.waiting == mirror.MAX_COPIES)
    assert rig.meter("new").copies == {"TooLarge": 1, "TooMany": 3}
    gate.opened.set()
    await until(lambda: not rig.table.services[IRIS].copies)


async def held_for_four_pods(rig, gates):
    pods = [await rig.pod(each) for each in gates]

    def ready(count):
        backends = {"v1": Backends(tuple(pods[:count]), starting=4 - count)}
        rig.table.set_service(IRIS, "uid", Routing((target("v1"),)), backends)

    ready(0)
    calls = [rig.later() for _ in range(4)]
    await until(lambda: rig.meter().held == 4)
    return ready, calls


async def test_held_requests_spread_over_the_pods_that_were_started_for_them(rig):
    gates = [Gate() for _ in range(4)]
    ready, _ = await held_for_four_pods(rig, gates)
    for count in range(1, 5):
        ready(count)
        await until(lambda: gates[count - 1].waiting)
    assert [each.waiting for each in gates] == [1, 1, 1, 1]


async def test_they_wait_neither_for_a_late_pod_nor_beside_a_free_one(rig):
    gates = [Gate(str(number)) for number in range(4)]
    ready, calls = await held_for_four_pods(rig, gates)
    ready(2)
    await until(lambda: gates[0].waiting + gates[1].waiting == 4)
    for each in gates:
        each.opened.set()
    assert Counter(text for _, text in await asyncio.gather(*calls)) == {"0": 2, "1": 2}
