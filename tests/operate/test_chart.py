"""The chart, under the real Helm."""

import asyncio
import json
import re
import subprocess
import tomllib

import pytest
import yaml

from controller.local import tools
from controller.local.control_plane import DEPLOYMENT_CONTROLLERS, SYSTEM_NAMESPACE, ControlPlane
from tests.harness.audit import POLICY
from tests.harness.objects import name, ready_pods, uids
from tests.harness.world import open_world
from tests.leaderworkerset.support import leader_worker_set
from tests.operate.shipped import ROOT
from tests.operate.test_install import block, run_documented
from tests.sets.manifests import grouped, roll_out

HELM = tools.Package("kubernetes-helm", "4.2.0")
CHART = ROOT / "chart"
MONITORING = {"monitoring": {"podMonitor": True, "alerts": True, "dashboards": True}}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(audit_policy=POLICY, extra_controllers=DEPLOYMENT_CONTROLLERS) as plane:
        yield plane


@pytest.fixture
def helm(plane, tmp_path):
    def run(*arguments, values=None):
        command = [tools.fetch(HELM) / "helm", f"--kubeconfig={plane.kubeconfig}", *arguments]
        done = subprocess.run(
            [*command, *["--values=-"] * bool(values)],
            input=json.dumps(values),
            capture_output=True,
            text=True,
            cwd=ROOT,
            env={"HOME": str(tmp_path)},
        )
        if done.returncode:
            raise ValueError(done.stderr)
        return done.stdout

    return run


def by_name(text):
    return {(each["kind"], name(each)): each for each in yaml.safe_load_all(text) if each}


def test_it_installs_what_kustomize_does_also_once_packaged(helm, plane, tmp_path):
    (tmp_path / "checkout").symlink_to(ROOT)
    parts = [f"checkout/manifests/components/{x}" for x in ("pod-monitor", "alerts", "dashboards")]
    overlay = {"namespace": "other", "resources": ["checkout/manifests"], "components": parts}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    expected = by_name(plane.kubectl("kustomize", tmp_path))
    del expected["Namespace", "other"]

    helm("package", CHART, "--destination", tmp_path)
    for chart in (CHART, *tmp_path.glob("*.tgz")):
        assert by_name(helm("template", chart, "--namespace=other", values=MONITORING)) == expected


def test_an_optional_api_adds_what_its_folder_has(helm, plane):
    plain = by_name(helm("template", CHART, "--namespace", SYSTEM_NAMESPACE))
    for api in yaml.safe_load((CHART / "values.yaml").read_text())["apis"]:
        expected = by_name(plane.kubectl("kustomize", ROOT / "manifests" / api.lower()))
        for (kind, _), each in expected.items():
            if kind == "CustomResourceDefinition":
                each["metadata"]["labels"] = {"tidegate.io/served": "true"}
        values = {"apis": {api: True}, "namespace": SYSTEM_NAMESPACE}
        assert by_name(helm("template", CHART, values=values)) == plain | expected


def test_its_values_reach_the_objects_and_name_the_images_that_make_builds(helm):
    placement = {"nodeSelector": {"pool": "cpu"}, "tolerations": [{"operator": "Exists"}]}
    resources = {"limits": {"memory": "2Gi"}}
    values = {
        "namespace": "ml",
        "image": {"registry": "example.com:5000/ml/", "pullSecrets": ["pull"]},
        "controller": {"flags": ["--capacity=elastic"], "resources": resources, **placement},
        "router": {"replicas": 5},
        "crds": {"enabled": False},
        "networkPolicies": {"enabled": False},
        "monitoring": {"alerts": True, "labels": {"release": "kps"}},
    }
    text = helm("template", CHART, values=values)
    objects = by_name(text)

    pod = objects["Deployment", "tidegate-controller"]["spec"]["template"]["spec"]
    assert pod.items() >= (placement | {"imagePullSecrets": [{"name": "pull"}]}).items()
    assert pod["containers"][0]["args"] == ["--listen=*:8081", "--capacity=elastic"]
    assert pod["containers"][0]["resources"] == resources
    assert objects["Deployment", "tidegate-router"]["spec"]["replicas"] == 5
    assert objects["PrometheusRule", "tidegate"]["metadata"]["labels"]["release"] == "kps"
    assert {"CustomResourceDefinition", "NetworkPolicy"}.isdisjoint(kind for kind, _ in objects)
    assert SYSTEM_NAMESPACE not in text

    make = ["make", "--dry-run", "images", "REGISTRY=example.com:5000/ml"]
    built = re.findall(r"--tag (\S+)", subprocess.check_output(make, cwd=ROOT, text=True))
    assert set(re.findall(r"[\w.:/]*tidegate[a-z-]*:\d[\w.]*", text)) == set(built)


def test_it_has_the_projects_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"controler": {}}, "controler"),
        ({"router": {"replicas": "two"}}, "replicas"),
        ({"image": {"registry": "https://example.com"}}, "registry"),
    ],
)
def test_a_mistaken_value_is_refused_by_name(helm, values, field):
    with pytest.raises(ValueError, match=field):
        helm("template", CHART, values=values)


async def test_it_takes_over_from_kustomize_and_an_uninstall_keeps_the_workloads(helm, plane):
    """The Deployments' pods are simulated, so a process beside them is the real controller."""
    install = block("With Helm", "sh").split()[1:]

    async def ready_routers():
        found = await world.read("deployment", "tidegate-router", namespace=SYSTEM_NAMESPACE)
        return found.get("status", {}).get("readyReplicas", 0)

    async with open_world(plane) as world:
        await world.start(nodes=4, gpus=8)
        pods = uids(await roll_out(world, grouped()))
        await world.controller.stop()
        await asyncio.to_thread(run_documented, plane, "Install")

        await asyncio.to_thread(helm, *install, "--take-ownership", "--force-conflicts")
        await asyncio.to_thread(helm, *install, "--force-conflicts", "--set=router.replicas=3")
        assert await ready_routers() == 3

        await asyncio.to_thread(helm, "uninstall", "tidegate", "-n", SYSTEM_NAMESPACE)
        assert "tidegate" not in await world.kubectl("get", "clusterroles,clusterrolebindings")
        await world.holds(lambda: uids(ready_pods(world.pods())) == pods, 1)
        assert world.get("pcs", "llm")

        await asyncio.to_thread(helm, *install, "--set=apis.leaderWorkerSet=true")
        assert await ready_routers() == 2
        plane.kubeconfig_for("tidegate-controller").unlink()  # its token went with the account
        await world.controller.start()
        await world.apply(leader_worker_set(gpus=0))
        await world.kubectl("wait", "lws/chat", "--for=condition=Available", "--timeout=60s")
