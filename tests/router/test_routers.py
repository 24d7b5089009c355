"""The controller's `Routers`, following real routers over their admin ports."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry

from controller.api import labels
from controller.api.core.pod import POD
from controller.api.kfservice.routing import ADMIN_PORT, REPORTS_PATH, ROUTER_NAME, Routing
from controller.kube.admin import serve_admin
from controller.kube.informer import Informer
from controller.kube.objects import Key
from controller.reconcilers.routers import Routers, _History
from controller.router.discovery import Discovery
from controller.router.reports import Reports
from tests.router.cluster import background
from tests.router.rig import Gate, Rig, saying, until

OF_V1 = {labels.PART_OF: "v1"}


class Router:
    """A router in this process, whose watches can be stopped."""

    async def start(self, cluster, address=("127.0.0.1", 0)):
        self.rig = await (await cluster.rig.enter_async_context(Rig())).start()
        self.discovery = Discovery(cluster.client, self.rig.table)
        self.watching = background(self.rig, self.discovery.run())
        reports = Reports(self.rig.table, self.discovery.synced, self.discovery.catch_up)
        self.admin = await self.rig.enter_async_context(AsyncExitStack())
        routes = [web.get(REPORTS_PATH, reports.stream)]
        checks = {"live": lambda: None, "ready": lambda: None}
        admin = serve_admin(address, CollectorRegistry(), routes=routes, **checks)
        self.address = str(await self.admin.enter_async_context(admin))
        self.admin.callback(reports.close)
        await self.discovery.synced.wait()
        return self


async def follow(cluster, *addresses):
    pods = Informer(cluster.client, POD, namespace=cluster.namespace)
    routers = Routers(addresses, pods, cluster.namespace)
    routers.drains, routers.demands = [], []
    routers.subscribe(on_drain=routers.drains.append, on_demand=routers.demands.append)
    background(cluster.rig, pods.run())
    background(cluster.rig, routers.run())
    await pods.synced.wait()
    return routers


async def test_a_drain_ends_when_every_router_has_seen_it_and_is_done(cluster):
    _, clique = await cluster.simple()
    gate = Gate()
    pod = await cluster.pod("a", clique, handler=gate, extra_labels=OF_V1)
    busy, lagging = await Router().start(cluster), await Router().start(cluster)
    routers = await follow(cluster, busy.address, lagging.address)
    revision = Key(cluster.namespace, "v1")
    await until(lambda: routers.load(revision).known)
    assert not routers.drained(pod)

    call = busy.rig.later(host=cluster.host)
    await until(lambda: routers.in_flight(pod) == 1)
    lagging.watching.cancel()
    pod = await cluster.drain(pod)
    await until(lambda: pod.metadata.uid in busy.rig.table.draining)
    assert not routers.drained(pod)

    gate.opened.set()
    assert await call == (200, "late")
    await until(lambda: routers.busy_pods() == {})
    assert not routers.drained(pod) and not routers.drains

    background(lagging.rig, lagging.discovery.run())
    await until(lambda: routers.drains)
    assert routers.drained(pod) and routers.drains == [revision]


async def test_a_drain_is_announced_again_after_a_new_router_has_held_it_up(cluster):
    pod = await cluster.drain(await cluster.pod("a", None, extra_labels=OF_V1))
    routers = await follow(cluster, (await Router().start(cluster)).address)
    await until(lambda: routers.drains)

    # It joins before the set's reconciler has acted on the announcement, and reports nothing.
    joined = await cluster.pod("router", None, ready=False, extra_labels={labels.NAME: ROUTER_NAME})
    await cluster.rig.pod(saying("no report"), joined.ip, ADMIN_PORT)
    await until(lambda: not routers.drained(pod))
    routers.drains.clear()
    await cluster.client.delete(POD, joined.metadata.key)
    await until(lambda: routers.drains and routers.drained(pod))


async def test_a_request_in_flight_holds_a_drain_even_once_the_pod_is_gone(cluster):
    _, clique = await cluster.simple()
    gate = Gate()
    pod = await cluster.pod("a", clique, handler=gate)
    router = await Router().start(cluster)
    routers = await follow(cluster, router.address)
    router.rig.later(host=cluster.host)
    await until(lambda: routers.in_flight(pod))
    pod = await cluster.drain(pod)
    await until(lambda: pod.metadata.uid in router.rig.table.draining)
    await cluster.client.delete(POD, pod.metadata.key)
    await until(lambda: pod.metadata.uid not in router.rig.table.draining)
    assert not routers.drained(pod)
    gate.opened.set()
    await until(lambda: routers.drained(pod))


async def test_an_earlier_drain_of_the_same_pod_does_not_count(cluster):
    pod = await cluster.drain(await cluster.pod("a", None))
    router = await Router().start(cluster)
    routers = await follow(cluster, router.address)
    await until(lambda: routers.drained(pod))
    router.watching.cancel()
    await cluster.drain(pod, None)
    assert not routers.drained(await cluster.drain(pod, "2026-02-02T00:00:00Z"))


async def test_no_router_or_a_refusing_one_holds_no_drain_but_a_silent_one_does(cluster, rig):
    pod = await cluster.drain(await cluster.pod("a", None))
    revision = Key(cluster.namespace, "v1")
    nobody = await follow(cluster)
    assert nobody.drained(pod) and not nobody.load(revision).known

    refusing = f"127.0.0.1:{rig.dead_pod().port}"
    unheard = Routers([refusing], nobody._pods, cluster.namespace)
    assert not unheard.drained(pod)
    background(rig, unheard.run())
    await until(lambda: unheard.drained(pod))

    gate = Gate()
    router = await Router().start(cluster)
    silent = await follow(cluster, router.address, f"127.0.0.1:{(await rig.pod(gate)).port}")
    await until(lambda: gate.waiting and router.rig.table.listeners)
    assert not silent.drained(pod) and not silent.load(revision).known


async def test_router_pods_are_followed_until_they_are_gone(cluster):
    service, _ = await cluster.simple()
    revision = Key(cluster.namespace, "v1")
    routers = await follow(cluster)
    pod = await cluster.pod("router", None, ready=False, extra_labels={labels.NAME: ROUTER_NAME})
    router = await Router().start(cluster, (pod.ip, ADMIN_PORT))
    router.rig.later(host=cluster.host)
    await until(lambda: routers.load(revision).held == 1)
    assert routers.load(revision).known and service.metadata.key in routers.demands

    await cluster.client.delete(POD, pod.metadata.key)
    await until(lambda: not routers.load(revision).known)
    assert routers.load(revision).held == 0


async def test_load_is_summed_over_routers_and_short_requests_count(cluster):
    service, clique = await cluster.simple()
    revision = Key(cluster.namespace, "v1")
    one, two = await Router().start(cluster), await Router().start(cluster)
    routers = await follow(cluster, one.address, two.address)
    await until(lambda: routers.load(revision).known)
    assert routers.average(revision, 60) == 0

    routers.demands.clear()
    calls = [each.rig.later(host=cluster.host) for each in (one, one, two)]
    await until(lambda: routers.load(revision).held == 3)
    assert routers.load(revision).in_flight == 3 and routers.load(revision).idle_for == 0
    assert service.metadata.key in routers.demands

    await cluster.pod("a", clique)
    await asyncio.gather(*calls)
    await until(lambda: routers.load(revision).idle_for > 1.2)
    before = routers.load(revision).request_seconds
    await one.rig.call(host=cluster.host)
    await until(lambda: routers.load(revision).request_seconds > before)
    assert routers.average(revision, 60) > 0


async def test_a_routing_is_seen_once_every_live_router_has_it(cluster):
    service = await cluster.service()
    pod_set, _ = await cluster.revision(service, "v1")
    key = service.metadata.key
    current, lagging = await Router().start(cluster), await Router().start(cluster)
    routers = await follow(cluster, current.address, lagging.address)
    await until(lambda: routers.have_seen(key, Routing()))

    lagging.watching.cancel()
    routing = await cluster.route(service, cluster.target(pod_set))
    await until(lambda: not routers.have_seen(key, Routing()))
    assert not routers.have_seen(key, routing)

    routers.demands.clear()
    await lagging.admin.aclose()
    await until(lambda: routers.have_seen(key, routing))
    assert key in routers.demands


@pytest.mark.parametrize(
    ("busy_seconds", "now", "window", "average"),
    [
        (range(1, 121), 120.5, 60, 4),
        (range(1, 6), 5, 60, 4),  # young load is averaged over its own age
        (range(1, 61), 90.5, 60, 2),
        (range(1, 61), 67, 6, 0),
        ([1, 1000], 1000, 60, 4),
    ],
)
def test_the_average_covers_its_window(busy_seconds, now, window, average):
    history = _History(Key("team", "model"))
    for second in busy_seconds:
        history.add(4.0, second)
    assert history.average(window, now) == pytest.approx(average, rel=0.02)


def test_a_recurring_burst_is_averaged_over_the_whole_panic_window():
    history = _History(Key("team", "model"))
    for second in (0, 20):
        history.add(4, second)
    assert history.average(6, 20, quiet=60) == pytest.approx(4 / 6)
