"""Room is judged for pods as admission changes them."""

import pytest

from tests.cli.support import Cli, reader
from tests.harness.objects import name, uids
from tests.harness.serving import Served, kfservice
from tests.sets.manifests import GPU, SURGE_ONE, bound, clique, pcs, pods_of, roll_out, stuck

TAINT = {"key": GPU, "effect": "NoSchedule"}


async def runtime_class(world, **fields):
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "nvidia"}
    return name(await world.apply(head | {"metadata": {"name": world.namespace}} | fields))


@pytest.mark.parametrize("kind", ["set", "service"])
async def test_a_plan_counts_the_toleration_that_admission_adds(world, kind):
    def manifest(image):
        pod = {"runtimeClassName": tolerant}
        if kind == "set":
            return pcs("llm", [clique("main", image, gpus=8, update=SURGE_ONE, pod=pod)])
        template = {"cliques": [clique("main", image, gpus=8, pod=pod)]}
        gang = {"template": template, "serve": {"clique": "main", "port": 8080}}
        return kfservice({"minReplicas": 1, "maxReplicas": 1, "gang": gang}, name="llm")

    async def apply(image):
        if kind == "set":
            return await roll_out(world, manifest(image))
        await world.apply(manifest(image))
        return await Served(world, "llm").settled()

    await world.start(nodes=0, routers=1)
    await world.nodes.add(2, gpus=8, taints=[TAINT])
    toleration = TAINT | {"operator": "Exists"}
    tolerant = await runtime_class(world, scheduling={"tolerations": [toleration]})
    await apply("model:v1")
    before = uids(world.pods())

    plan = await Cli(world).plan(manifest("model:v2"))
    assert plan["fit"]["fits"] and plan["rollbackFit"]["fits"]
    unasked = await (await reader(world)).plan(manifest("model:v2"), code=4)
    assert "admission may add are not counted" in " ".join(unasked["notes"])
    assert uids(world.pods()) == before
    await apply("model:v2")


async def test_a_plan_refuses_an_invalid_pod_and_warns_of_one_that_admission_refuses(world):
    await world.nodes.add()
    cli = Cli(world)
    server = {"name": "main", "image": "model:v1"}
    mounting = server | {"volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}
    for manifest, path in [
        (
            pcs("llm", [clique("a"), clique("b", pod={"containers": [mounting]})]),
            "spec.template.cliques[1].spec.podSpec.containers[0]",
        ),
        (kfservice({"custom": {"container": mounting}}), "spec.default.custom.container"),
    ]:
        plan = await cli.plan(manifest, code=3)
        assert plan["problems"] == [f'{path}.volumeMounts[0].name: Not found: "shm"']

    plan = await cli.plan(kfservice({"custom": {"container": server}, "runtimeClassName": "none"}))
    [warning] = plan["warnings"]
    assert "refuses its pods today" in warning and 'RuntimeClass "none" not found' in warning


async def test_the_room_kept_for_a_rollback_includes_what_admission_added(world):
    await world.start(nodes=0)
    await world.nodes.add(cpu="4")
    heavy = await runtime_class(world, overhead={"podFixed": {"cpu": "3"}})
    await roll_out(world, pcs("llm", [clique("main", pod={"runtimeClassName": heavy})]))

    await world.apply(pcs("llm", [clique("main", "model:v2-never-ready")]))
    await world.until(lambda: stuck(world, "NotReady"))
    hungry = {"name": "main", "image": "model:v1", "resources": {"requests": {"cpu": "3"}}}
    await world.apply(pcs("other", [clique("main", pod={"containers": [hungry]})]))

    await world.until(lambda: "1 free" in stuck(world, "Unschedulable", "other"))
    assert not bound(pods_of(world, "other"))
