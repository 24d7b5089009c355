"""A real Prometheus scrapes one run of real rollouts, which all of these tests then look at."""

import asyncio
import re
import time
from types import SimpleNamespace

import pytest

from tests.harness.serving import Served, custom, kfservice
from tests.harness.world import open_world
from tests.operate import shipped
from tests.operate.prometheus import Prometheus, promtool
from tests.sets.manifests import (
    SURGE_ONE,
    clique,
    grouped,
    pcs,
    pods_of,
    roll_out,
    stalled,
    until_ready,
)

pytestmark = pytest.mark.heavy

UNSCHEDULED = "TidegateUpdateStuckUnscheduled"
UNREADY = "TidegateUpdateStuckUnready"
ABORTED = "TidegateUpdateAborted"


@pytest.fixture(scope="module")
def run(control_plane, tmp_path_factory):
    prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"))
    seen = SimpleNamespace(prometheus=prometheus, alerts={}, pages={})
    try:
        asyncio.run(play(control_plane, seen))
        yield seen
    finally:
        prometheus.stop()


async def play(control_plane, seen):
    prometheus = seen.prometheus
    async with open_world(control_plane) as world:
        seen.namespace = world.namespace
        await world.router.start()
        await world.nodes.add(2, gpus=8)
        await world.controller.start(leader_elect=True)
        await world.add_controller().start(leader_elect=True)
        await asyncio.to_thread(prometheus.start, world.programs)
        await world.until(lambda: len(prometheus.query("up == 1")) == 3, timeout=60)
        seen.began = time.time()
        async with asyncio.TaskGroup() as parts:
            of_services = serve_a_canary, stream_tokens
            for part in (stick_then_finish, abort, lose_capacity, block, loop, *of_services):
                parts.create_task(part(world, seen))
        seen.ended = time.time()


async def scraped(world, seen, query):
    await world.until(lambda: seen.prometheus.query(query), timeout=60)


async def fires(world, seen, alert, name):
    seen.alerts[alert] = await world.until(lambda: seen.prometheus.firing(alert, name), timeout=60)


async def stick_then_finish(world, seen):
    # Short timeouts come only after creation, or a slow one would raise the awaited alert.
    await roll_out(world, grouped(replicas=2))
    update = SURGE_ONE | {"scheduleTimeout": "4s", "onScheduleTimeout": "Wait"}
    await world.apply(grouped("model:v2-ready-after-1s", replicas=2, update=update))
    await fires(world, seen, UNSCHEDULED, "llm")
    await scraped(world, seen, 'ALERTS{alertname="TidegateGangWaiting", name="llm"}')
    for program in (world.controller, world.router):
        async with world.http.get(f"{program.admin_url}/metrics") as response:
            seen.pages[f"{program.command} mid-update"] = await response.text()
    await world.nodes.add(1, gpus=8)
    await until_ready(world)
    # The run may end right after this, and a range query needs the series at one of its steps.
    await scraped(world, seen, 'tidegate_probation_end_timestamp_seconds{name="llm"} offset 2s')
    await world.until(lambda: not seen.prometheus.firing(UNSCHEDULED, "llm"))


async def abort(world, seen):
    def manifest(image, policy):
        update = SURGE_ONE | {"readyTimeout": "3s", "onReadyTimeout": policy}
        return pcs("broken", [clique("main", image, update=update)])

    await roll_out(world, pcs("broken", [clique("main", "model:v1", update=SURGE_ONE)]))
    await world.apply(manifest("model:v2-crash", "Wait"))
    await fires(world, seen, UNREADY, "broken")
    await world.apply(manifest("model:v2-crash", "Abort"))
    await world.until(lambda: stalled(world, "broken"))
    await fires(world, seen, ABORTED, "broken")
    await scraped(world, seen, 'increase(tidegate_update_aborts_total{name="broken"}[5m]) > 0')


async def lose_capacity(world, seen):
    await roll_out(world, pcs("frail", [clique("main", replicas=3, minAvailable=1)]))
    for pod in pods_of(world, "frail"):
        world.nodes.hold(pod)
    await scraped(world, seen, 'tidegate_workload_serving{name="frail"} == 0')
    await scraped(world, seen, 'tidegate_component_below_floor{name="frail"}')


async def block(world, seen):
    pool, update = {"pool": "own"}, {"onNodeDrain": "Surge"}
    taint = {"key": "own", "effect": "NoSchedule"}
    (node,) = await world.nodes.add(1, labels=pool, taints=[taint])
    pod = {"nodeSelector": pool, "tolerations": [taint | {"operator": "Exists"}]}
    await roll_out(world, pcs("pinned", [clique("main", update=update, pod=pod)]))
    update["scheduleTimeout"] = "3s"
    await roll_out(world, pcs("pinned", [clique("main", update=update, pod=pod)]))
    await world.nodes.cordon(node)
    await fires(world, seen, "TidegateDrainBlocked", "pinned")
    await scraped(world, seen, 'tidegate_evictions_held{name="pinned"} == 1')


async def loop(world, seen):
    manifest = pcs("looping", [clique("main")], restartPolicy="RecreateGroupOnPodRestart")
    await roll_out(world, manifest)
    world.nodes.override(lambda pod: pod["metadata"]["name"].startswith("looping"), "crash")
    await fires(world, seen, "TidegateRestartLoop", "looping")
    await scraped(world, seen, 'tidegate_group_restarts{name="looping"} offset 2s')


async def stream_tokens(world, seen):
    manifest = kfservice(custom("model:v1"), name="chat")
    manifest["spec"]["routing"] = {"protocol": "OpenAI", "warmup": {}}
    await world.apply(manifest)
    await Served(world, "chat").settled()
    url = f"{world.router.url}/namespaces/{world.namespace}/v1/chat/completions?stream=3"

    async def counted():
        async with world.http.post(url, json={"model": "chat", "stream": True}) as reply:
            await reply.read()
        return seen.prometheus.query("rate(tidegate_router_tokens_total[5s] offset 2s) > 0")

    await world.until(counted, timeout=60)


async def serve_a_canary(world, seen):
    service = Served(world)
    await service.apply(custom("model:v1"))
    await service.settled()
    async with service.load(pause=0.05):
        assert (await service.call(canary=True))[0] == 404
        await service.apply(custom("model:v1"), custom("model:v2-ready-after-2s"), 25)
        await service.settled()
        assert (await service.call("/?status=500"))[0] == 500
        await scraped(world, seen, "count(rate(tidegate_router_requests_total[5s]) > 0) >= 2")
        await scraped(world, seen, "rate(tidegate_router_errors_total[5s])")
        rollout = {"steps": [{"mirror": 100, "pause": True}], "keepPrevious": "10m"}
        await service.apply(custom("model:v3"), rollout=rollout)
        await scraped(world, seen, "rate(tidegate_router_mirrored_requests_total[5s]) > 0")
        await scraped(world, seen, 'tidegate_update_step{waits_for="Promotion"} offset 2s')
        await world.annotate("kfservice", "model", {"tidegate.io/promote": "yes"})
        await scraped(world, seen, "tidegate_warm_replicas offset 2s")
    async with world.http.get(f"{world.router.admin_url}/metrics") as response:
        seen.pages["router under load"] = await response.text()


def test_promtool_accepts_the_metrics(run):
    assert "tidegate_gangs_waiting{" in run.pages["controller mid-update"]
    assert "tidegate_router_errors_total{" in run.pages["router under load"]
    for page in run.pages.values():
        promtool("check", "metrics", stdin=page)


def test_the_stuck_alert_fires_and_clears(run):
    alert = run.alerts[UNSCHEDULED]
    assert alert["labels"] == {
        "alertname": UNSCHEDULED,
        "severity": "warning",
        "kind": "PodCliqueSet",
        "namespace": run.namespace,
        "name": "llm",
        "component": "main",
        "action": "Wait",
    }
    assert f"tidegate status llm -n {run.namespace}" in alert["annotations"]["description"]
    assert not run.prometheus.history(f'ALERTS{{alertname="{UNSCHEDULED}"}}', *[run.ended + 3] * 2)


def test_only_the_troubled_updates_raised_alerts(run):
    fired = run.prometheus.query('max_over_time(ALERTS{alertname=~"TidegateUpdate.*"}[1h])')
    assert {(each["metric"]["alertname"], each["metric"].get("name")) for each in fired} == {
        (UNSCHEDULED, "llm"),
        (UNREADY, "broken"),
        (ABORTED, "broken"),
    }
    assert run.alerts[ABORTED]["labels"]["reason"] == "NotReady"


def test_the_alerts_that_take_minutes_had_begun_to_count(run):
    """The rule tests feed them made-up series. This shows that the real ones match too."""
    pending = run.prometheus.query('max_over_time(ALERTS{alertstate="pending"}[1h])')
    assert {(each["metric"]["alertname"], each["metric"].get("name")) for each in pending} >= {
        ("TidegateNotServing", "frail"),
        ("TidegateGangWaiting", "llm"),
    }


def expand(query, namespace=".+", name=".+"):
    for variable, value in (("__rate_interval", "5s"), ("namespace", namespace), ("name", name)):
        query = query.replace(f"${variable}", value)
    return query


@pytest.mark.parametrize("file", shipped.dashboards())
def test_every_panel_has_data(run, file):
    queries = [
        (panel["title"], target["expr"])
        for panel in shipped.dashboards()[file]["panels"]
        for target in panel.get("targets", ())
    ]
    assert queries
    empty = [
        title
        for title, query in queries
        # A panel that falls back to zero must have counted something as well.
        for expanded in [expand(re.sub(r" or (0 \* max\(.*|vector\(0\))$", "", query))]
        if not run.prometheus.history(expanded, run.began, run.ended)
        or not run.prometheus.history(expand(query), run.began, run.ended)
    ]
    assert not empty


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("tidegate-rollouts.json", {"llm", "broken", "frail", "model", "pinned", "looping"}),
        ("tidegate-traffic.json", {"model"}),
        ("tidegate-operator.json", {"podcliqueset", "kfservice"}),
    ],
)
def test_the_variables_offer_what_was_scraped(run, file, names):
    def offered(variable, **chosen):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        return run.prometheus.api(f"label/{label}/values", **{"match[]": expand(series, **chosen)})

    _, namespaces, by_name = shipped.dashboards()[file]["templating"]["list"]
    [namespace] = offered(namespaces)
    assert namespace == ("tidegate-system" if "operator" in file else run.namespace)
    assert names <= set(offered(by_name, namespace=namespace))
    assert not offered(by_name, namespace="elsewhere")


def test_no_series_names_a_pod(run):
    assert not {"pod", "node", "uid"} & set(run.prometheus.api("labels"))
