"""The health checks, run by a real Lua on objects whose status the controller wrote."""

import json

import pytest
from lupa import lua51

from tests.harness.objects import images, is_ready
from tests.harness.serving import custom, kfservice
from tests.operate.shipped import MANIFESTS
from tests.sets.manifests import SURGE_ONE, standalone

# Argo CD runs Lua 5.1, and by default withholds these.
CLOSED_LIBRARIES = ("string", "math", "io", "os", "coroutine", "debug")


async def installed_scripts(world):
    await world.kubectl("create", "configmap", "argocd-cm", "--from-literal=url=kept")
    patch = MANIFESTS / "argocd" / "health-checks.yaml"
    patched = await world.kubectl("patch", "cm", "argocd-cm", f"--patch-file={patch}", "-ojson")
    settings = json.loads(patched)["data"]
    assert settings.pop("url") == "kept"
    return settings


def assess(scripts, obj):
    group = obj["apiVersion"].partition("/")[0]
    lua = lua51.LuaRuntime()
    lua.execute('getmetatable("").__index = nil')
    for library in CLOSED_LIBRARIES:
        lua.globals()[library] = None
    lua.globals().obj = lua.table_from(obj, recursive=True)
    health = lua.execute(scripts[f"resource.customizations.health.{group}_{obj['kind']}"])
    return health.status, health.message


def a_set(image, **settings):
    return standalone(image, name="model", replicas=1, update=SURGE_ONE | settings)


def a_service(image, **settings):
    return kfservice(custom(image, gpus=8), rollout=settings)


@pytest.mark.parametrize(("kind", "make"), [("pcs", a_set), ("kfservice", a_service)])
async def test_health_follows_an_update_that_is_paused_aborted_and_fixed(world, kind, make):
    scripts = await installed_scripts(world)

    async def becomes(status, saying=""):
        def matches():
            found, message = assess(scripts, world.get(kind, "model"))
            assert found == status and saying in message, message
            return True

        await world.until(matches)

    assert assess(scripts, await world.apply(make("model:v1")))[0] == "Progressing"
    await world.start(nodes=2, gpus=8, routers=int(kind == "kfservice"))
    await becomes("Healthy")
    assert is_ready(world.get(kind, "model"))

    world.nodes.hold(lambda pod: images([pod]) == {"model:v2"})
    unobserved = await world.apply(make("model:v2"))
    assert assess(scripts, unobserved) == (
        "Progressing",
        "Waiting for Tidegate to observe the spec",
    )
    await becomes("Progressing", "is starting")

    await world.annotate(kind, "model", {"tidegate.io/paused": "true"})
    await becomes("Suspended", "Paused")

    await world.annotate(kind, "model", {"tidegate.io/paused": None})
    await world.apply(make("model:v2", readyTimeout="1s"))
    await becomes("Degraded", "NotReady")

    assert assess(scripts, await world.apply(make("model:v3")))[0] == "Progressing"
    await becomes("Healthy")
