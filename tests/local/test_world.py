"""The harness fails the tests that it should, and leaves nothing behind."""

import json

import pytest

from controller.kube.client import connect
from controller.kube.errors import Forbidden
from controller.local.control_plane import SYSTEM_NAMESPACE
from controller.local.documents import SECRET
from tests.harness.world import open_world
from tests.local.pods import pod, ready_pod


async def test_the_next_world_finds_an_empty_cluster(control_plane):
    catalog = {"name": "tidegate-runtimes", "namespace": SYSTEM_NAMESPACE}
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 5}
    async with open_world(control_plane) as world:
        before = (await world.read("configmap", **catalog))["data"]
        await world.patch("configmap", body={"data": {"defaults": None, "new": "x"}}, **catalog)
        await world.apply({**priority, "metadata": {"name": "urgent"}})
        await world.nodes.add()
        world.nodes.override("p", "stuck")
        await ready_pod(world, pod())
        await world.patch("pod", "p", {"metadata": {"finalizers": ["example.com/keep"]}})
        first = world.namespace
    async with open_world(control_plane) as world:
        assert world.list("node") == []
        assert world.list("pod", namespace=first) == []
        assert await world.read("priorityclass", "urgent") == {}
        assert (await world.read("configmap", **catalog))["data"] == before


async def test_a_timeout_shows_the_predicate_and_the_cluster(world):
    await world.create(pod("waiting"))
    with pytest.raises(AssertionError) as failure:
        await world.until(lambda: world.get("pod", "waiting")["spec"]["nodeName"], timeout=0.1)
    for part in ('["spec"]["nodeName"]', "KeyError", "nodes: none", "Pod waiting model:v1 unbound"):
        assert part in str(failure.value)
    with pytest.raises(AssertionError, match="no longer true"):
        await world.holds(lambda: not world.pods(), 1)


async def test_an_rbac_refusal_fails_the_test(control_plane):
    with pytest.raises(AssertionError, match=r"RBAC refused .*tidegate-router.*secrets"):
        async with (
            open_world(control_plane) as world,
            connect(control_plane.kubeconfig_for("tidegate-router")) as router,
        ):
            with pytest.raises(Forbidden):
                await router.list(SECRET, world.namespace)
            await world.until(world.audit.refusals)


@pytest.mark.parametrize("as_json", [True, False])
async def test_a_traceback_fails_the_test_unless_it_is_tolerated(control_plane, as_json):
    traceback = "Traceback (most recent call last):\n  File x\nValueError: odd\n"
    log = json.dumps({"event": "failed", "exception": traceback}) + "\n" if as_json else traceback
    with pytest.raises(
        AssertionError, match=r"(?s)^the router logged 1 traceback.*ValueError: odd"
    ):
        async with open_world(control_plane) as world:
            world.controller.tolerate("ValueError: odd")
            world.router.tolerate("KeyError")
            for program in world.programs:
                program.log_file.write_text(log)


async def test_programs_can_be_restarted_frozen_and_stopped(world):
    await world.start(nodes=0, routers=1)
    for program in world.programs:
        first = program.pid
        await program.restart()
        program.freeze()
        program.thaw()
        assert program.pid != first
        assert await program.metrics()
        assert await program.metric("no_such_metric") is None
    await world.quiet(0.3)
    assert [await program.stop() for program in world.programs] == [0, 0]
