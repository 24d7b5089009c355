"""An InferenceService's life on a real control plane, under load."""

import asyncio

import pytest

from controller.api import labels
from controller.kube.errors import Invalid
from tests.harness.objects import images, is_ready, label, name, uids
from tests.harness.serving import answers, custom, kfservice
from tests.harness.serving_load import SteadyLoad
from tests.inferenceservice.support import Inference, containers, isvc, model, runtime


async def image_at(world, host, path="/"):
    async with world.http.get(world.router.url + path, headers={"Host": host}) as response:
        return (await response.json()).get("image", response.status)


def reasons(world, kind="InferenceService"):
    return [x["reason"] for x in world.list("event") if x["involvedObject"]["kind"] == kind]


async def test_a_canary_has_kserves_meaning_and_a_transformer_comes_and_goes(world):
    await world.start(routers=1)
    service, namespace = Inference(world), world.namespace
    await service.apply(containers("model:v1", canaryTrafficPercent=10))
    await service.settled()
    first = service.predictor["latestRolledoutRevision"]
    assert service.traffic == [(100, True)]
    assert service.status["url"] == f"http://iris-{namespace}.example.com"
    assert service.status["address"]["url"] == f"http://iris.{namespace}.svc.cluster.local"
    assert service.status["modelStatus"] == {
        "transitionStatus": "UpToDate",
        "states": {"activeModelState": "Loaded", "targetModelState": "Loaded"},
    }
    assert {each["status"] for each in service.status["conditions"]} == {"True"}
    assert {"iris", "iris-predictor"} <= {name(each) for each in world.list("service")}
    for each in (service.status["address"], service.predictor, service.predictor["address"]):
        assert await image_at(world, each["url"].removeprefix("http://")) == "model:v1"
    old_pods = uids(service.pods())

    async with service.load(clients=1, pause=0.002) as load:
        await service.apply(containers("model:v2", canaryTrafficPercent=20))
        await service.settled()
        assert await answers(load, 100) == {"model:v1": 80, "model:v2": 20}
        assert service.traffic == [(20, True), (80, False)]
        row = (await world.kubectl("get", "isvc", "iris", "--no-headers")).split()
        assert row[2:5] == ["True", "80", "20"]

        await world.controller.restart()  # the history is in the cluster
        await service.apply(containers("model:v3", canaryTrafficPercent=0))
        await service.settled()
        assert await answers(load, 20) == {"model:v1": 20}
        assert service.predictor["latestRolledoutRevision"] == first
        assert old_pods < uids(service.pods())

        warm = uids(service.pods()) - old_pods
        await service.apply(containers("model:v3"))
        await service.settled()
        assert (await answers(load, 10), uids(service.pods())) == ({"model:v3": 10}, warm)
        assert service.predictor["previousRolledoutRevision"] == first

        held = world.nodes.hold(lambda pod: label(pod, "component") == "transformer")
        await service.apply(containers("model:v3"), containers("transformer:v1"))
        assert "straight to the predictor" in await service.until("IngressReady", "Unknown")
        await world.until(lambda: service.pods("transformer"))
        assert await answers(load, 10) == {"model:v3": 10}
        held.release()
        await service.settled()
        assert await answers(load, 10) == {"transformer:v1": 10}
        [pod] = service.pods("transformer")
        args = pod["spec"]["containers"][0]["args"]
        assert await image_at(world, args[args.index("--predictor_host") + 1]) == "model:v3"

        slow = asyncio.create_task(image_at(world, service.host(), "/?delay=3"))
        await load.more(10)
        await service.apply(containers("model:v3", timeout=1))
        assert await slow == "transformer:v1"
        await world.until(lambda: not world.get("kfservice", "iris-transformer"))
        await service.settled()
        assert (await answers(load, 10), uids(service.pods())) == ({"model:v3": 10}, warm)
        assert await image_at(world, service.host(), "/?delay=5") == 504

    await world.until(lambda: not service.pods("transformer", terminating=True))
    await world.quiet()
    writes = len(world.writes())
    await world.controller.restart()
    await world.quiet()
    assert world.writes()[writes:] == []
    await world.annotate("isvc", "iris", {"serving.kserve.io/stop": "true"})
    await service.until("Stopped", "True")
    await world.until(lambda: not service.pods())


async def test_bad_specs_are_named_and_what_runs_goes_on(world):
    for manifest, cause in [
        (isvc(containers("m", logger={"mode": "all"})), "spec.predictor.logger.*not implement"),
        (isvc(containers("m", scaleMetric="cpu")), "scaleMetric.*only on concurrency"),
        (isvc(containers("m", containerConcurrency=2)), "containerConcurrency.*use scaleTarget"),
        (isvc({"sklearn": {}, "xgboost": {}}), "exactly one of model, sklearn"),
        (isvc({}), "needs containers"),
        (isvc(containers("m"), containers("t"), name="n" * 45), "44 with a transformer"),
        (runtime("r", "a", workerSpec={}), "spec.workerSpec.*not implement"),
    ]:
        with pytest.raises(Invalid, match=cause):
            await world.apply(manifest)

    await world.start(routers=1)
    service, warned = Inference(world), {"serving.kserve.io/enable-tag-routing": "true"}
    await service.apply(model("llm"), annotations=warned)
    assert "spec.predictor.model: no ServingRuntime" in await service.until("Stalled", "True")
    assert service.status["modelStatus"]["lastFailureInfo"]["reason"] == "NoSupportingRuntime"
    state = {"kind": "InferenceService", "name": "iris", "state": "Refused"}
    assert await world.controller.metric("tidegate_workload_state", **state) == 1
    await world.apply(runtime(world.namespace, "llm", cluster=True, container={"image": "all:v1"}))
    await service.settled()
    assert service.status["clusterServingRuntimeName"] == world.namespace
    assert await world.controller.metric("tidegate_workload_state", **state) is None
    await world.until(lambda: {"AnnotationIgnored", "InvalidSpec"} <= set(reasons(world)))

    async with service.load() as load:
        await world.apply(runtime("own", "llm"))
        await world.until(lambda: images(service.pods(terminating=True)) == {"own:v1"})
        await service.settled()
        pods = uids(service.pods())
        for predictor, field in [
            (model("llm", runtime="absent"), "model.runtime"),
            (model("llm", env=[{"name": "A", "valeu": "b"}]), "model.env[0].valeu"),
            (model("llm") | {"dnsPolicy": "Maybe"}, "dnsPolicy"),
            (model("llm") | {"containers": [{"name": "log"}]}, "containers[log].image"),
        ]:
            await service.apply(predictor)
            message = await service.until("Stalled", "True", "InvalidSpec")
            assert message.startswith(f"spec.predictor.{field}"), message
            assert service.status["modelStatus"]["transitionStatus"] == "InvalidSpec"

        # The last spec that was passed down is invalid, and must not be what gets the rest.
        await service.apply(model("llm", image="own:v2-crash") | {"canaryTrafficPercent": 50})
        await world.until(
            lambda: service.status["modelStatus"]["transitionStatus"] == "BlockedByFailedLoad"
        )
        assert service.status["modelStatus"]["states"]["activeModelState"] == "Loaded"
        assert await answers(load, 10) == {"own:v1": 10}
        await service.apply(model("llm"))
        await service.settled()

        await world.patch(
            "kfservice", "iris-predictor", {"spec": {"routing": {"stickyHeader": "a"}}}
        )
        await world.until(
            lambda: not world.get("kfservice", "iris-predictor")["spec"].get("routing")
        )
        await world.apply(kfservice(custom("other:v1"), name="iris"))
        assert "KFService iris has the same name" in await service.until("IngressReady", "False")
        await world.delete("kfservice", "iris")
        await service.settled()
    assert uids(service.pods()) == pods

    crd = "inferenceservices.serving.kserve.io"
    await world.patch("crd", crd, {"metadata": {"labels": {labels.MANAGED_BY: "kserve"}}})
    await world.quiet()
    await service.apply(model("llm", image="own:v3"))
    await world.holds(lambda: uids(service.pods()) == pods, 1)
    await world.patch("crd", crd, {"metadata": {"labels": {labels.MANAGED_BY: labels.MANAGER}}})
    await service.settled()
    await world.delete("isvc", "iris")
    await world.until(lambda: not (world.pods() or world.list("kfservice")))


async def test_two_that_spell_one_host_each_get_a_url_of_their_own(world):
    await world.start(routers=1)
    other = f"b-{world.namespace}"
    await world.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}})
    older = Inference(world, "a-b")
    await older.apply(containers("older:v1"))
    await older.settled()
    await world.next_second()
    async with SteadyLoad(
        world.router.url, older.host(), identify=lambda _, body: b"older" in body
    ) as load:
        await world.apply(isvc(containers("younger:v1"), name="a", namespace=other))
        await world.until(lambda: is_ready(world.get("isvc", "a", namespace=other)))
        url = world.get("isvc", "a", namespace=other)["status"]["url"]
        assert url == f"http://a.{other}.example.com"
        assert await image_at(world, url.removeprefix("http://")) == "younger:v1"
        await load.more(10)
    assert set(load.answered) == {True}
