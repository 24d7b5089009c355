import asyncio
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from controller.failure import Failure
from controller.kube.client import connect
from controller.kube.errors import Conflict, NotLeader
from controller.kube.leader import LEASE, LeaderElector, Lease, LeaseSpec
from controller.kube.objects import Key, ObjectMeta
from tests.kube.support import MAPS, OURS, config_map, running, until

QUICK = {"lease": 3, "renew": 2, "retry": 0.1}


class Candidate:
    def __init__(self, client, namespace, identity, **options):
        self.registry = CollectorRegistry()
        self.elector = LeaderElector(
            client, namespace, "lock", identity, registry=self.registry, **options
        )
        self.began = self.ended = None

    async def lead(self):
        loop = asyncio.get_running_loop()
        self.began = loop.time()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.25)  # workers take a moment to stop
            self.ended = loop.time()

    def run(self):
        return self.elector.run(self.lead)

    @property
    def gauge(self):
        return self.registry.get_sample_value("leader_election_master_status", {"name": "lock"})


class Slot:
    """One compare-and-swap cell: enough to time the election, which a server's clock can't be."""

    def __init__(self, spec):
        self.lease = Lease(ObjectMeta(resource_version="1"), spec)
        self.hanging = False

    def candidate(self, identity):
        client = SimpleNamespace(for_leases=lambda timeout: self)
        return Candidate(client, "ns", identity, clock=asyncio.get_running_loop().time)

    async def get(self, *_):
        if self.hanging:
            await asyncio.Event().wait()
        return self.lease

    async def pages(self, *_, **__):
        """Never answers, which leaves the candidates to their polling."""
        yield await asyncio.Event().wait()

    async def replace(self, _, body):
        if body["metadata"] != (await self.get()).metadata:
            raise Conflict(409, "Conflict", "")
        version = str(int(self.lease.metadata.resource_version) + 1)
        self.lease = Lease(ObjectMeta(resource_version=version), body["spec"])
        return self.lease


@pytest.mark.looptime
@pytest.mark.parametrize("renewed", ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
async def test_a_dead_holder_is_waited_out_on_our_own_clock(renewed):
    started = asyncio.get_running_loop().time()
    candidate = Slot(LeaseSpec("dead", 15, renewed, renewed)).candidate("a")
    async with running(candidate.run()):
        await asyncio.sleep(60)
    assert 15 <= candidate.began - started <= 15.1


@pytest.mark.looptime
async def test_a_holder_that_renews_is_never_displaced():
    slot = Slot(LeaseSpec())
    first, second = slot.candidate("a"), slot.candidate("b")
    async with running(first.run(), second.run()):
        await asyncio.sleep(600)
        assert (first.gauge, first.ended, second.gauge, second.began) == (1, None, 0, None)


@pytest.mark.looptime
async def test_a_hung_server_ends_the_term_at_the_renew_deadline():
    slot = Slot(LeaseSpec())
    candidate = slot.candidate("a")
    asyncio.get_running_loop().call_later(5, setattr, slot, "hanging", True)
    with pytest.raises(Failure, match="lost the Lease"):
        await candidate.run()
    assert candidate.ended - candidate.began == pytest.approx(4 + 10 + 0.25)


def test_timings_that_cannot_work_are_refused():
    for timings in ({"lease": 10}, {"retry": 9}, {"retry": 0}):
        with pytest.raises(Failure, match="leader election needs"):
            Candidate(None, "ns", "a", **timings)


async def test_a_clean_stop_hands_over_after_the_work_has_ended(client, proxied, namespace):
    first = Candidate(client, namespace, "a", lease=600, renew=60, retry=0.05)
    second = Candidate(proxied, namespace, "b", **QUICK)
    async with AsyncExitStack() as later:
        async with running(first.run()):
            await until(lambda: first.began)
            await later.enter_async_context(running(second.run()))
            await client.create(MAPS, config_map(namespace, "by-leader"))
            with pytest.raises(NotLeader):
                await proxied.create(MAPS, config_map(namespace, "by-standby"))
        await until(lambda: second.began)
        spec = (await client.get(LEASE, Key(namespace, "lock"))).spec
    assert first.ended <= second.began
    assert (spec.holder_identity, spec.lease_transitions) == ("b", 1)


async def test_a_standby_hears_of_a_release_between_its_polls(proxy, proxied, client, namespace):
    seldom = {"lease": 3600, "renew": 3000, "retry": 2000}
    first = Candidate(client, namespace, "a", **seldom)
    second = Candidate(proxied, namespace, "b", **seldom)
    async with AsyncExitStack() as later:
        async with running(first.run()):
            await until(lambda: first.began)
            await later.enter_async_context(running(second.run()))
            await until(lambda: proxy.watching("leases"))
        await until(lambda: second.began)
        await until(lambda: not proxy.watching("leases"))
    assert first.ended <= second.began


async def test_a_leader_that_is_cut_off_stops_before_the_next_starts(
    proxy, proxied, client, namespace
):
    first = Candidate(proxied, namespace, "a", **QUICK)
    second = Candidate(client, namespace, "b", **QUICK)
    term = asyncio.create_task(first.run())
    await until(lambda: first.began)
    async with running(second.run()):
        proxy.cut_off()
        with pytest.raises(Failure, match="lost the Lease"):
            await term
        await until(lambda: second.began)
    assert first.ended < second.began


async def test_a_thawed_leader_writes_nothing(control_plane, namespace):
    frozen = 0

    async def lead():
        nonlocal frozen
        frozen = 11
        with pytest.raises(NotLeader):
            await client.create(MAPS, config_map(namespace, "late"))
        await asyncio.Event().wait()

    async with connect(control_plane.kubeconfig) as client:
        clock = lambda: time.monotonic() + frozen  # noqa: E731
        with pytest.raises(Failure, match="lost the Lease"):
            await Candidate(client, namespace, "a", clock=clock).elector.run(lead)
        assert await client.list(MAPS, namespace, labels=OURS) == []


async def test_a_leader_rides_out_lost_replies_and_a_deleted_lease(
    proxy, proxied, client, namespace
):
    candidate = Candidate(proxied, namespace, "a", **QUICK)
    async with running(candidate.run()):
        await until(lambda: candidate.began)
        proxy.lose_reply("leases", times=2)
        await until(lambda: len(proxy.writes()) > 6)
        await client.delete(LEASE, Key(namespace, "lock"))
        (lease,) = await until(lambda: client.list(LEASE, namespace))
        assert (lease.spec.holder_identity, candidate.ended) == ("a", None)


async def test_an_error_in_the_work_is_raised_and_frees_the_lease(client, namespace):
    async def lead():
        raise KeyError("bug")

    with pytest.raises(KeyError):
        await Candidate(client, namespace, "a").elector.run(lead)
    assert (await client.get(LEASE, Key(namespace, "lock"))).spec.holder_identity == ""
