"""`spec.routing`, from the manifest to the routers and back into status."""

import asyncio

import pytest

from controller.api import labels
from controller.kube.errors import Invalid
from tests.canary.test_end_to_end import said
from tests.cli.support import Cli
from tests.disruption.support import events
from tests.harness.objects import annotation, uids
from tests.harness.serving import Served, answers, custom, gang, kfservice
from tests.router.engine import CHAT, digest

OPENAI = {"protocol": "OpenAI"}


async def apply(world, model, routing, name="model", **options):
    manifest = kfservice(model, name=name, **options)
    manifest["spec"]["routing"] = routing
    await world.apply(manifest)
    return Served(world, name)


async def ask(world, model, key=""):
    """The status, and the image of the pod that answered."""
    url = f"{world.router.url}/namespaces/{world.namespace}{CHAT}"
    headers = {"Authorization": f"Bearer {key}"}
    async with world.http.post(url, json={"model": model}, headers=headers) as reply:
        return reply.status, (await reply.json()).get("image")


@pytest.mark.parametrize(
    ("routing", "words"),
    [
        ({"affinity": "Prefix"}, "affinity: Prefix needs protocol: OpenAI"),
        ({"models": ["a"]}, "models needs protocol: OpenAI"),
        ({"apiKeys": ["sk-not-a-digest"]}, r"spec.routing.apiKeys\[0\]"),
        ({"apiKeys": []}, "spec.routing.apiKeys"),
        ({"holdTimeout": "0s"}, "spec.routing.holdTimeout"),
        ({"warmup": {"requests": [{"path": "/a b"}]}}, r"requests\[0\].path"),
    ],
)
async def test_the_api_server_refuses_by_name(world, routing, words):
    with pytest.raises(Invalid, match=words):
        await apply(world, custom("model:v1"), routing)


async def test_models_and_keys_are_in_force_once_ready_and_a_double_claim_is_reported(world):
    await world.start(routers=1)
    first = await apply(world, custom("first:v1"), OPENAI, "first")
    await first.settled()
    before = uids(first.pods())
    routing = OPENAI | {"models": ["first", "org/own"], "apiKeys": [digest("k")]}
    analysed = {"canary": custom("second:v2"), "percent": 0, "rollout": {"analysis": {}}}
    second = await apply(world, custom("second:v1"), routing, "second", **analysed)

    message = await second.until("Ready", "False", "ModelNameTaken")
    assert "the model first go to the older KFService first" in message
    await world.until(lambda: events(world, "ModelNameTaken"))
    assert await world.router.metric("tidegate_router_taken_models", name="second") == 1
    assert await ask(world, "first", "k") == (200, "first:v1")
    assert await ask(world, "org/own") == (401, None)
    assert "(ModelNameTaken)" in await said(world, "status", "second", exit_code=3)
    for name, result in (("first", "second gets none"), ("third", "this one is not Ready")):
        manifest = kfservice(custom("first:v1"), name=name)
        manifest["spec"]["routing"] = OPENAI | {"models": ["org/own", "free"]}
        [warning] = (await Cli(world).plan(manifest))["warnings"]
        assert "second claims the model org/own too" in warning and result in warning

    await apply(world, custom("first:v1"), OPENAI | {"models": ["renamed"]}, "first")
    await first.settled()
    await second.settled()
    assert await ask(world, "first", "k") == (200, "second:v1")
    assert uids(first.pods()) == before
    assert "lagged" in [each["metric"] for each in second.status["trials"][0]["tests"]]
    screen = await said(world, "status", "second")
    assert f"first, org/own, at the router's /namespaces/{world.namespace}/v1" in screen


@pytest.mark.parametrize("shape", [custom, gang])
async def test_a_revision_that_fails_its_warm_up_replaces_nothing(world, shape):
    routing = {"warmup": {"requests": [{"path": "/warm", "body": {"n": 1, "none": None}}]}}
    await world.start(routers=1)
    service = await apply(world, shape("model:v1"), {})
    await service.settled()
    before = uids(service.pods())

    async with service.load() as load:
        await apply(world, shape("model:v2-answers-500"), routing)
        await world.until(lambda: "/warm got a 500" in service.condition("Ready")["message"])
        assert await world.router.metric("tidegate_router_cold_pods") == 1
        await apply(world, shape("model:v2-answers-500"), routing, rollout={"readyTimeout": "1s"})
        assert "fails its warm-up" in await service.until("Stalled", "True", "NotReady")
        assert uids(service.pods("model:v1")) == before

        await apply(world, shape("model:v3"), routing)
        await service.settled()
        assert await answers(load, 10) == {"model:v3": 10}
    await world.until(lambda: len(service.status["routing"]["warmups"]) == 1)
    await world.quiet()


async def test_a_drain_ends_at_the_services_own_timeout(world):
    await world.start(routers=1)  # whose controller would wait for five minutes
    service = await apply(world, custom("model:v1"), {"drainTimeout": "1s"})
    await service.settled()
    await world.until(lambda: annotation(world.list("pcs")[0], labels.DRAIN_TIMEOUT))
    endless = asyncio.create_task(service.call("/?delay=600"))
    await world.until(lambda: world.router.metric("tidegate_router_requests_in_flight"))
    await apply(world, custom("model:v2"), {"drainTimeout": "1s"})
    await service.settled()
    assert (await endless)[0] == 502
