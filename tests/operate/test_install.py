"""The manual's commands, on a control plane that they are free to take apart."""

import asyncio
import json
import os
import re
from functools import partial

import pytest
import typer
import yaml

from controller.cli.controller import controller
from controller.local.control_plane import SYSTEM_NAMESPACE, ControlPlane, KubectlFailed
from tests.harness.audit import POLICY
from tests.harness.objects import ready_pods, uids
from tests.harness.serving import custom, serve
from tests.harness.world import open_world
from tests.operate import shipped
from tests.operate.shipped import MANIFESTS, ROOT
from tests.sets.manifests import grouped, roll_out

MONITORING_CRDS = [
    ROOT.parent / "shared" / "crds" / f"monitoring.coreos.com_{plural}.yaml"
    for plural in ("podmonitors", "prometheusrules")
]


def block(heading, language):
    """The first code block under that heading of the install page."""
    section = shipped.document("install.md").partition(f"\n## {heading}\n")[2]
    return re.search(rf"```{language}\n(.*?)```", section, re.S)[1]


def run_documented(plane, heading):
    program, *arguments = block(heading, "sh").splitlines()[0].split()
    assert program == "kubectl"
    plane.kubectl(*(ROOT / each if each.startswith("manifests") else each for each in arguments))


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(audit_policy=POLICY, extra_controllers=["clusterrole-aggregation"]) as plane:
        yield plane


@pytest.fixture
def overlay(tmp_path):
    text = block("Your own overlay", "yaml").replace("../tidegate", os.path.relpath(ROOT, tmp_path))
    (tmp_path / "kustomization.yaml").write_text(text)
    return tmp_path


def test_the_crds_are_a_base_of_their_own_and_marked_against_pruning(plane):
    crds = list(yaml.safe_load_all(plane.kubectl("kustomize", MANIFESTS / "crds")))
    assert crds == [
        each for each in plane.manifests() if each["kind"] == "CustomResourceDefinition"
    ]
    assert len(crds) == 6
    for crd in crds:
        assert crd["metadata"]["annotations"] == {
            "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
            "helm.sh/resource-policy": "keep",
            "kustomize.toolkit.fluxcd.io/prune": "disabled",
        }


def test_the_documented_overlay_is_accepted(plane, overlay):
    if not all(path.exists() for path in MONITORING_CRDS):
        pytest.skip("the Prometheus Operator's CRDs are not beside the repository")
    for path in MONITORING_CRDS:
        plane.kubectl("apply", "--server-side", "-f", path)
        plane.kubectl("wait", "--for=condition=Established", "-f", path)

    flags = ("--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors")
    applied = json.loads(plane.kubectl("apply", *flags, "-k", overlay, "-ojson"))["items"]

    by_kind = {each["kind"]: each for each in applied}
    assert by_kind["PrometheusRule"]["spec"] == shipped.rule_file()
    assert by_kind["PodMonitor"]["spec"] == shipped.pod_monitor()["spec"]
    assert shipped.dashboards() == {
        file: json.loads(text)
        for each in applied
        if each["metadata"].get("labels", {}).get("grafana_dashboard") == "1"
        for file, text in each["data"].items()
    }


def test_the_pod_monitor_finds_both_admin_ports(plane):
    spec = shipped.pod_monitor()["spec"]
    [selector], [endpoint] = spec["selector"]["matchExpressions"], spec["podMetricsEndpoints"]
    pods = [each["spec"]["template"] for each in plane.manifests() if each["kind"] == "Deployment"]
    for key in (selector["key"], spec["jobLabel"]):
        assert [pod["metadata"]["labels"][key] for pod in pods] == selector["values"]
    for pod in pods:
        assert endpoint["port"] in [each["name"] for each in pod["spec"]["containers"][0]["ports"]]


def test_the_manual_lists_every_flag_of_the_controller():
    app = typer.Typer(add_completion=False)
    app.command()(controller)
    parameters = typer.main.get_command(app).params
    flags = {(each.secondary_opts or each.opts)[0] for each in parameters}
    assert set(re.findall(r"^\| `(--[a-z-]+)", shipped.document("install.md"), re.M)) >= flags


@pytest.mark.parametrize("role", ["view", "edit"])
async def test_the_built_in_roles_may_read_workloads_and_not_write_them(plane, role):
    async with open_world(plane) as world:
        await world.kubectl("create", "rolebinding", role, f"--clusterrole={role}", "--user=oncall")

        async def may(verb, kind):
            try:
                return await world.kubectl("auth", "can-i", verb, kind, "--as=oncall") == "yes\n"
            except KubectlFailed:
                return False

        for kind in ("kfservices", "podcliquesets", "podcliques", "podcliquescalinggroups"):
            await world.until(partial(may, "list", kind))
        assert not await may("patch", "podcliquesets")
        assert not await may("create", "kfservices")


async def test_uninstalling_and_installing_again_restarts_no_pod(plane):
    async with open_world(plane) as world:
        service = await serve(world, custom("model:v1", replicas=2), nodes=4, gpus=8)
        await roll_out(world, grouped())
        pods = uids(world.pods())
        await asyncio.to_thread(run_documented, plane, "Install")
        for program in world.programs:  # they stand in for the Deployments' pods
            await program.stop()

        await asyncio.to_thread(run_documented, plane, "Uninstall")

        assert not await world.read("namespace", SYSTEM_NAMESPACE)
        assert "tidegate" not in await world.kubectl("get", "clusterroles,clusterrolebindings")
        await world.holds(lambda: uids(ready_pods(world.pods())) == pods, 2)
        assert world.get("pcs", "llm") and service.object

        await asyncio.to_thread(run_documented, plane, "Install")
        for stale in plane.folder.glob(f"{SYSTEM_NAMESPACE}.*.kubeconfig"):
            stale.unlink()
        await world.router.start()
        await world.controller.start()
        await world.quiet()
        assert (await service.call())[0] == 200
        assert uids(ready_pods(world.pods())) == pods
