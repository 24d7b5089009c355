"""Clusters and installs that differ from the usual: namespace, image, DNS domain and IPv6."""

import os
from functools import partial
from ipaddress import ip_network
from pathlib import Path

import pytest

from controller.api.kfservice.routing import ADMIN_PORT
from controller.cli.installation import cluster_domain_in
from controller.local.control_plane import ControlPlane
from tests.harness import isolation
from tests.harness.audit import POLICY
from tests.harness.objects import is_ready, name
from tests.harness.serving import Served, answers, custom
from tests.harness.world import open_world
from tests.operate.shipped import MANIFESTS
from tests.sets.manifests import clique, pcs, roll_out

IPV6_PODS = ip_network("fd00:10:244::/123")
OVERLAY = """
resources: [{manifests}]
namespace: serving
images: [{{name: tidegate, newName: registry.example.com/tidegate}}]
"""


def pod_of(plane, program, folder=None):
    """A pod of that shipped Deployment. A simulated node doesn't run its command."""
    [deployment] = [
        each
        for each in plane.manifests(folder)
        if (each["kind"], name(each)) == ("Deployment", program)
    ]
    template = deployment["spec"]["template"]
    identity = {"name": f"{program}-0", "namespace": deployment["metadata"]["namespace"]}
    return template | {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | identity,
    }


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("search ai.svc.k8s.corp svc.k8s.corp k8s.corp ec2.internal\nnameserver ::1\n", "k8s.corp"),
        ("nameserver 10.0.0.1\nsearch svc.svc.a. svc.a. a.\n", "a"),
        ("search svc.example.com example.com\n", ""),
        ("", ""),
    ],
)
def test_the_clusters_domain_is_read_from_the_kubelets_search_list(text, domain):
    assert cluster_domain_in(text) == domain


async def test_an_overlay_moves_the_install_with_no_flag(tmp_path, monkeypatch):
    overlay = OVERLAY.format(manifests=os.path.relpath(MANIFESTS, tmp_path))
    (tmp_path / "kustomization.yaml").write_text(overlay)
    with ControlPlane(manifests=tmp_path, audit_policy=POLICY) as plane:
        async with open_world(plane) as world:
            own = await world.create(pod_of(plane, "tidegate-controller", tmp_path))
            for variable in own["spec"]["containers"][0]["env"]:
                field = variable["valueFrom"]["fieldRef"]["fieldPath"].removeprefix("metadata.")
                monkeypatch.setenv(variable["name"], own["metadata"][field])
            await world.nodes.add()
            account = plane.kubeconfig_for("tidegate-controller", "serving")
            domain = "--cluster-domain=k8s.corp"
            await world.controller.start(domain, kubeconfig=account, leader_elect=True)

            roles = [clique("first"), clique("second")]
            ordered = pcs("llm", roles, cliqueStartupType="CliqueStartupTypeInOrder")
            _, second = await roll_out(world, ordered)
            await Served(world).apply(custom("model:v1"))
            alias = await world.until(lambda: world.get("service", "model")["spec"])

            assert await world.read("lease", "tidegate-controller", namespace="serving")
            assert alias["externalName"] == "tidegate-router.serving.svc.k8s.corp"
            [waiter], [main] = second["spec"]["initContainers"], second["spec"]["containers"]
            assert waiter["image"] == "registry.example.com/tidegate:0.1.0"
            service = f"llm-0.{world.namespace}.svc.k8s.corp"
            assert {"name": "GROVE_HEADLESS_SERVICE", "value": service} in main["env"]


@pytest.fixture
async def world_on_ipv6():
    isolation.raise_loopback()
    for address in IPV6_PODS.hosts():
        isolation.add_ipv6_address(address)
    with ControlPlane(audit_policy=POLICY) as plane:
        async with open_world(plane, pod_network=str(IPV6_PODS)) as world:
            await world.nodes.add()
            router = pod_of(plane, "tidegate-router")
            [container] = router["spec"]["containers"]
            # The real router takes this pod's place, so the simulated one must open no port.
            del container["ports"], container["startupProbe"]
            del container["livenessProbe"], container["readinessProbe"]
            await world.create(router)
            key = "pod", name(router)
            await world.until(lambda: is_ready(world.get(*key, namespace="tidegate-system")))
            address = world.get(*key, namespace="tidegate-system")["status"]["podIP"]
            await world.controller.start()  # first, so that it must find the router by its pod
            world.router.url = f"http://[{address}]:8080"
            world.router.admin_url = f"http://[{address}]:{ADMIN_PORT}"
            await world.router.start(*container["args"])
            yield world


@partial(isolation.isolated, skip="" if Path("/proc/net/if_inet6").exists() else "no IPv6 here")
async def test_pods_with_only_ipv6_addresses_serve_and_roll(world_on_ipv6):
    # The router holds its ports on every address here, as it shares this one network.
    port = {"ports": [{"containerPort": 7000}]}
    service = Served(world_on_ipv6)
    await service.apply(custom("model:v1", (0, 1), **port))
    await service.settled()
    async with service.load() as load:
        await service.apply(custom("model:v2", (0, 1), **port))
        await service.settled()
        assert await answers(load, 10) == {"model:v2": 10}
    assert [":" in pod["status"]["podIP"] for pod in service.pods()] == [True]
