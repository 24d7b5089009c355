"""What is measured of an answer, how a cut one ends, and what analysis makes of both."""

import asyncio
import random
from contextlib import suppress

import aiohttp
import pytest
from msgspec.structs import replace

from controller.api.kfservice.rollout import Analysis
from controller.api.kfservice.routing import Comparison, Sample
from controller.api.kfservice.trial import Counts, Judgement
from controller.planning.serving import verdicts
from controller.router.answers import Answer
from controller.router.metrics import RouterMetrics
from tests.canary.traffic import a_trial
from tests.router.engine import CHAT, DONE, Engine, chat, event, publish, token
from tests.router.rig import target, until

STREAM = {"Content-Type": "text/event-stream; charset=utf-8"}
ERROR = event(error={"message": "out of memory"})
DELTA = event(type="response.output_text.delta", delta="a")
COMPLETED = event(type="response.completed", response={"usage": {"output_tokens": 7}})


@pytest.mark.parametrize(
    ("stream", "tokens", "ending"),
    [
        (token("") + token() * 2 + b": ping\n\n" + DONE, 2, "whole"),
        ((token() + DONE).replace(b"\n", b"\r\n").replace(b"data: ", b"data:"), 1, "whole"),
        (event(choices=[{"text": "a"}], usage={"completion_tokens": 5}) + DONE.strip(), 5, "whole"),
        (event(choices=[{"delta": {"tool_calls": [{}]}}]) + b"data: {]\n\n" + DONE, 1, "whole"),
        (DELTA + COMPLETED, 7, "whole"),
        (DELTA, 1, "cut"),
        (token("data: [DONE]"), 1, "cut"),
        (token() + DONE[:9], 1, "cut"),
        (token() + ERROR + DONE, 1, "errored"),
    ],
)
def test_a_stream_reads_the_same_however_it_is_cut_into_packets(stream, tokens, ending):
    for size in (1, 2, 7, 50, len(stream)):
        answer = Answer(0.0)
        answer.begin(200, STREAM)
        for start in range(0, len(stream), size):
            answer.feed(stream[start : start + size])
        answer.end()
        found = "errored" if answer.errored else "cut" if answer.cut else "whole"
        assert (answer.tokens, found) == (tokens, ending)


def scrape(rig):
    return {
        (
            sample.name.removeprefix("tidegate_router_"),
            *list(sample.labels.values())[3:],
        ): sample.value
        for family in RouterMetrics(rig.table).collect()
        for sample in family.samples
    }


async def test_tokens_are_timed_from_the_first_text_and_counted(rig):
    publish(rig, [await rig.pod(Engine(tokens=4, first=0.1, between=0.02))])
    for stream in (True, False):
        assert (await rig.call("POST", CHAT, json=chat("hi", stream=stream)))[0] == 200
    found = scrape(rig)
    assert found["time_to_first_token_seconds_count",] == 1
    assert found["time_to_first_token_seconds_sum",] >= 0.09
    assert 1 <= found["time_between_tokens_seconds_count",] <= 3
    assert [found["tokens_total", x] for x in ("prompt", "cached", "completion")] == [20, 8, 8]
    assert found["streams_total", "Whole"] == 1


async def test_a_stream_that_stops_short_is_cut_and_one_that_says_why_is_passed_on(rig):
    publish(rig, [await rig.pod(engine := Engine(ending=ERROR + DONE))])
    status, text = await rig.call("POST", CHAT, json=chat("hi", stream=True))
    assert status == 200 and text.encode().endswith(ERROR + DONE)
    engine.ending = b""
    with suppress(aiohttp.ClientPayloadError):
        # If it came in one packet, there is still time for a status.
        assert (await rig.call("POST", CHAT, json=chat("hi", stream=True)))[0] == 502
    assert (rig.meter().codes, rig.meter().of_tokens.streams["Broken"]) == ({502: 2}, 2)


@pytest.mark.parametrize("whole", [True, False])
async def test_an_http_10_client_can_tell_a_cut_response_from_a_whole_one(rig, whole):
    may_end = asyncio.Event()

    async def converse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")
        await may_end.wait()
        writer.write(b"4\r\nrest\r\n0\r\n\r\n" * whole)

    rig.serve(await rig.raw_pod(converse))
    reader, _ = await rig.connect(b"GET / HTTP/1.0\r\nHost: iris.ns\r\n\r\n")
    await reader.readuntil(b"part")
    may_end.set()
    if whole:
        assert await reader.read() == b"rest"
    else:
        with pytest.raises(ConnectionResetError):
            await reader.read()


class Judged:
    """The router's counts, as the controller would take them in."""

    async def route(self, rig, new, *, mirror=0, **routing):
        self.rig = rig
        rig.table.outbox.take(self)
        pods = {
            "old": [await rig.pod(Engine(first=0.03, between=0.03))],
            "new": [await rig.pod(new)],
        }
        targets = target("old", 50), target("new", 0 if mirror else 50)
        comparison = Comparison("t", "new", "old", True, mirror, warmup_requests=0)
        publish(rig, pods, targets=targets, comparisons=(comparison,), **routing)
        self.trial = replace(
            a_trial(), tests=verdicts.new_tests(Analysis(), mirrored=False, tokens=True)
        )
        return self

    async def send(self, count, *more, **fields):
        async def one():
            with suppress(aiohttp.ClientPayloadError):
                body = chat(str(random.random()), *more, **fields)
                await self.rig.call("POST", CHAT, json=body)

        await asyncio.gather(*(one() for _ in range(count)))
        await until(lambda: not self.rig.table.busy)
        samples = self.rig.table.outbox.take(self)
        self.trial = verdicts.absorb(self.trial, samples, (), Analysis(), 1)

    def far_slower(self, measure):
        """Than the old revision has been, however busy the machine is."""
        return 0.02 + 3 * max(self.rig.meter("old").recent[measure], default=0)


@pytest.mark.parametrize(
    ("fault", "stream", "mirror", "words"),
    [
        ({"first": "FirstToken"}, True, 0, "were slow to begin"),
        ({"between": "BetweenTokens"}, True, 0, "were slow between tokens"),
        ({"between": "ReplyPerToken"}, False, 0, "were slow between tokens"),
        ({"tokens": 0}, True, 0, "had no token"),
        ({"ending": b""}, True, 0, "broke off after a 200"),
        ({"ending": b""}, True, 100, "broke off after a 200"),
    ],
)
async def test_a_worse_revision_is_rejected_for_what_is_worse(rig, fault, stream, mirror, words):
    judged = await Judged().route(rig, engine := Engine(tokens=2), mirror=mirror)
    for _ in range(20):
        for name, value in fault.items():
            setattr(engine, name, judged.far_slower(value) if isinstance(value, str) else value)
        await judged.send(40, stream=stream)
        if judged.trial.verdict is Judgement.FAILED:
            break
    assert words in judged.trial.message


async def test_a_longer_answer_is_not_a_slower_one(rig):
    judged = await Judged().route(rig, Engine(tokens=100, between=0.005))
    for _ in range(4):
        await judged.send(40, stream=True)
    new, old = judged.trial.new, judged.trial.old
    assert (new.tokens, old.tokens) == (100 * new.answers, 3 * old.answers) and new.paced >= 20
    assert judged.trial.verdict is not Judgement.FAILED


async def test_a_later_turn_is_not_timed_to_its_first_token_as_only_one_side_has_its_prefix(rig):
    judged = await Judged().route(rig, Engine(), affinity="Prefix")
    for _ in range(3):
        await judged.send(60, "answer", "more", stream=True)
    assert judged.trial.new.paced > 0 == judged.trial.new.measured + judged.trial.new.timed


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        (Counts(400, timed=400, paced=400), Judgement.PASSED),
        (Counts(400, paced=400), Judgement.PASSED),  # no streams
        (Counts(400, timed=400), Judgement.PASSED),  # embeddings
        (Counts(400, timed=400, paced=40, lagged=15), Judgement.PENDING),
        (Counts(400), Judgement.PENDING),
    ],
)
def test_a_pass_waits_for_each_test_of_speed_that_applies(counts, verdict):
    trial = replace(a_trial(), tests=verdicts.new_tests(Analysis(), mirrored=False, tokens=True))
    sample = Sample("", "", "t", 0.5, "", counts, counts)
    assert verdicts.absorb(trial, [sample], (), Analysis(), 1).verdict is verdict
