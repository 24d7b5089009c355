"""The real HPA controller on a scaling group and on a set, whose replicas have several pods."""

import ssl
from datetime import UTC, datetime

import pytest
from aiohttp import web

from controller.api.core.pod import POD
from controller.local.addresses import free_port
from controller.local.control_plane import ControlPlane
from tests.harness.audit import POLICY
from tests.harness.objects import is_ready, is_true, label
from tests.harness.world import open_world
from tests.sets.manifests import (
    SURGE_ONE,
    clique,
    group,
    pcs,
    pods_of,
    roll_out,
    running,
    surge_pods,
    until_ready,
)

METRICS = "metrics.k8s.io/v1beta1"
TARGET = 100  # the load that one replica is meant to carry
HPAS = ("grouped", "whole")


class HastyPlane(ControlPlane):
    def _flags(self, program):
        often = ["--horizontal-pod-autoscaler-sync-period=200ms"]
        return super()._flags(program) + often * (program == "kube-controller-manager")


@pytest.fixture(scope="module")
def plane():
    with HastyPlane(audit_policy=POLICY, extra_controllers=["horizontalpodautoscaling"]) as plane:
        yield plane


@pytest.fixture
async def world(plane):
    async with open_world(plane) as world:
        yield world


class MetricsApi:
    """Each workload's load is spread over its ready replicas, and every pod shows its replica's."""

    def __init__(self, world):
        self.world, self.load = world, 0

    async def discovery(self, _):
        pods = {"name": "pods", "namespaced": True, "kind": "PodMetrics", "verbs": ["list"]}
        listing = {"kind": "APIResourceList", "groupVersion": METRICS, "resources": [pods]}
        return web.json_response(listing | {"apiVersion": "v1"})

    async def pods(self, request):
        selector = request.query["labelSelector"]
        selected = await self.world.client.list(POD, self.world.namespace, labels=selector)
        items = [self._sample(pod) for pod in selected if pod.ready]
        return web.json_response({"apiVersion": METRICS, "kind": "PodMetricsList", "items": items})

    def _sample(self, pod):
        owner = pod.metadata.labels["app.kubernetes.io/part-of"]
        key = "podcliquescalinggroup" if owner == "grouped" else "podcliqueset"
        ready = filter(is_ready, pods_of(self.world, owner))
        replicas = {label(each, f"grove.io/{key}-replica-index") for each in ready}
        usage = {"memory": str(self.load // max(1, len(replicas)))}
        return {
            "metadata": {"name": pod.metadata.name, "namespace": pod.metadata.namespace},
            "timestamp": datetime.now(UTC).isoformat(),
            "window": "1s",
            "containers": [{"name": "main", "usage": usage}],
        }


@pytest.fixture
async def metrics(world, plane):
    api, app, port = MetricsApi(world), web.Application(), free_port()
    app.router.add_get(f"/apis/{METRICS}", api.discovery)
    app.router.add_get(f"/apis/{METRICS}/namespaces/{world.namespace}/pods", api.pods)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.folder / "server.crt", plane.folder / "server.key")
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}}
    await world.apply(service | {"spec": {"type": "ExternalName", "externalName": "localhost"}})
    await world.apply(
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": "v1beta1.metrics.k8s.io"},
            "spec": {
                "group": "metrics.k8s.io",
                "version": "v1beta1",
                "service": {"namespace": world.namespace, "name": "metrics", "port": port},
                "insecureSkipTLSVerify": True,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            },
        }
    )
    yield api
    await runner.cleanup()


def autoscaler(name, kind, target):
    average = {"type": "AverageValue", "averageValue": str(TARGET)}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "grove.io/v1alpha1", "kind": kind, "name": target},
            "maxReplicas": 8,
            "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": average}}],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": 1}},
        },
    }


def grouped(image):
    members = [clique("leader", image), clique("worker", image, replicas=2)]
    main = group("main", ["leader", "worker"], replicas=2, update=SURGE_ONE)
    return pcs("grouped", members, [main])


def whole(image):
    front = clique("front", image, replicas=2, update=SURGE_ONE)
    return pcs("whole", [front, clique("cache")], replicas=2)


async def test_it_settles_on_the_replicas_that_the_load_needs(world, metrics):
    def counts():
        targets = world.get("pcsg", "grouped-0-main"), world.get("pcs", "whole")
        return [each["spec"]["replicas"] for each in targets]

    def first_replacement(pod):
        index = label(pod, "grove.io/podcliquescalinggroup-replica-index")
        return (
            running("model:v2")(pod)
            and (index or label(pod, "grove.io/podclique-pod-index")) == "0"
        )

    await world.start(nodes=1)
    for manifest in (grouped, whole):
        await roll_out(world, manifest("model:v1"))
    metrics.load = 150
    await world.apply(autoscaler("grouped", "PodCliqueScalingGroup", "grouped-0-main"))
    await world.apply(autoscaler("whole", "PodCliqueSet", "whole"))
    await world.until(
        lambda: all(is_true(world.get("hpa", each), "ScalingActive") for each in HPAS), timeout=60
    )
    await world.holds(lambda: counts() == [2, 2], 1)

    # In mid-update a surge unit serves in place of unit 0, and the count must not move.
    held = world.nodes.hold(first_replacement)
    for manifest in (grouped, whole):
        await world.apply(manifest("model:v2"))
    await world.until(lambda: sum(map(first_replacement, world.pods())) == 4)
    await world.holds(lambda: counts() == [2, 2], 2)
    assert all(surge_pods(world, each) for each in HPAS)
    held.release()
    for each in HPAS:
        await until_ready(world, each)

    for metrics.load, needed in [(270, 3), (80, 1)]:
        await world.until(lambda: counts() == [needed] * 2)
        await world.holds(lambda: counts() == [needed] * 2, 1)
