"""Every command, on an InferenceService."""

import yaml

from controller.api import labels
from tests.cli.support import Cli, tidegate
from tests.harness.objects import images
from tests.harness.serving import answers
from tests.inferenceservice.support import Inference, containers, isvc, model, runtime

STEPS = {"maxSurge": 1, "steps": [{"traffic": 50, "pause": True}]}


def offline(*manifests, code):
    done = tidegate("plan", "--offline", "-f", "-", stdin=yaml.safe_dump_all(manifests))
    assert done.returncode == code, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def test_plan_validates_with_no_cluster():
    assert "the cluster may have its runtime" in offline(isvc(model("llm")), code=0)
    said = offline(isvc(model("llm")), runtime("engine", "llm"), code=0)
    assert "served by ServingRuntime engine" in said and "Skipped" not in said
    openai = isvc(containers("m"), containers("t"))
    openai["spec"]["routing"] = {"protocol": "OpenAI"}
    wrong = [
        openai,
        isvc(model("llm", storageURI="s3://b/k")),
        isvc(containers("m", logger={})),
        isvc({"sklearn": {"storageUri": "oci://x"}}),
        isvc({"containers": [{"image": "m", "arg": []}]}),
        isvc({"sklearn": {}, "model": {"modelFormat": {"name": "a"}}}),
        runtime("mesh", "a", builtInAdapter={}),
    ]
    said = offline(*wrong, code=3)
    for cause in (
        "routing allows neither protocol: OpenAI nor warmup",
        "spec.predictor.model.storageURI: unknown field",
        "spec.predictor.logger: Tidegate does not implement",
        "spec.predictor.sklearn.storageUri: the scheme must be",
        "spec.predictor.containers[0].arg: unknown field",
        "spec.predictor: needs containers, or exactly one of",
        "spec.builtInAdapter: Tidegate does not implement",
    ):
        assert cause in said


async def test_a_canary_and_steps_are_planned_steered_and_undone(world):
    await world.start(routers=1)
    service, cli = Inference(world), Cli(world)

    def predictor():
        return service.object["spec"]["predictor"]

    assert (await cli.plan(isvc(containers("model:v1"))))["action"] == "create"
    await service.apply(containers("model:v1"))
    await service.settled()
    said = await cli("status", "iris")
    assert f"InferenceService {world.namespace}/iris: Ready" in said
    assert service.status["url"] in said
    assert (await cli.plan(isvc(containers("model:v1"))))["action"] == "none"
    assert (await cli.plan(isvc(containers("model:v1", timeout=9))))["action"] == "adjust"
    held = isvc(containers("model:v1"))
    held["spec"]["routing"] = {"holdTimeout": "20m"}
    assert [each["after"] for each in (await cli.plan(held))["otherChanges"]] == ["20m"]
    canary = containers("model:v2", canaryTrafficPercent=50, maxReplicas=3)
    plan = await cli.plan(isvc(canary))
    assert [each["path"] for each in plan["restartingChanges"]] == [
        "predictor.containers[kserve-container].image"
    ]

    async with service.load(clients=1) as load:
        await service.apply(canary)
        await service.settled()
        assert "is listed once it is promoted" in await cli("history", "iris")
        assert "aborting the canary" in await cli("abort", "isvc/iris")
        await service.until("Ready", "False", "AbortRequested")
        assert labels.ABORT in service.object["metadata"]["annotations"]
        assert "tidegate retry isvc/iris" in await cli("status", "isvc/iris", code=3)
        await cli("retry", "iris-predictor")  # as an alert names it
        await service.settled()
        assert await answers(load, 20) == {"model:v1": 10, "model:v2": 10}
        await cli("undo", "isvc/iris")
        await world.until(lambda: predictor() == containers("model:v1", maxReplicas=3))
        await service.settled()

        await world.patch("isvc", "iris", {"spec": {"predictor": canary}})
        await service.settled()
        await cli("promote", "isvc/iris")
        await world.until(lambda: predictor() == containers("model:v2", maxReplicas=3))
        await service.settled()
        assert await answers(load, 10) == {"model:v2": 10}
        history = await cli("history", "isvc/iris")
        assert "image: model:v1 -> model:v2" in history

        await cli("pause", "isvc/iris")
        change = {"predictor": containers("model:v3"), "rollout": STEPS}
        await world.patch("isvc", "iris", {"spec": change})
        await service.until("Ready", "Unknown", "Paused")
        assert images(service.pods()) == {"model:v2"}
        await cli("resume", "isvc/iris")
        await world.until(lambda: "`tidegate promote`" in service.condition("Ready")["message"])
        assert service.traffic == [(50, True), (50, False)]
        await cli("promote", "isvc/iris")
        await service.settled()
        await cli("undo", "isvc/iris")
        await world.until(lambda: predictor() == containers("model:v2", maxReplicas=3))
        await service.settled()

        unserved = {"containers": None} | model("llm")
        await world.patch("isvc", "iris", {"spec": {"predictor": unserved}})
        await service.until("Stalled", "True", "InvalidSpec")
        await cli("undo", "isvc/iris")
        await world.until(lambda: predictor() == containers("model:v2", maxReplicas=3))

        await world.patch("isvc", "iris", {"spec": {"transformer": containers("front:v1")}})
        await service.settled()
        await world.patch("isvc", "iris", {"spec": {"transformer": containers("front:v2")}})
        await world.until(lambda: "`tidegate promote`" in service.condition("Ready")["message"])
        said = await cli("status", "isvc/iris")
        assert "iris/predictor: Ready" in said and "tidegate promote isvc/iris/transformer" in said
        assert "isvc/iris/transformer Paused" in await cli("status")
        assert "aborting iris-transformer-" in await cli("abort", "isvc/iris")
        await service.until("TransformerReady", "False", "AbortRequested")
        assert await answers(load, 10) == {"front:v1": 10}
        assert "model:v3" in await cli("history", "isvc/iris/predictor")

    await world.apply(isvc(model("llm"), name="lost"))
    await Inference(world, "lost").until("Stalled", "True")
    said = await cli("status", "isvc/lost", code=4)
    assert "spec.predictor.model: no ServingRuntime" in said and "kubectl edit isvc/lost" in said


async def test_a_command_says_what_it_does_to_each_of_two_components(world):
    await world.start(routers=1)
    service, cli = Inference(world), Cli(world)
    await service.apply(containers("model:v1"), containers("front:v1"), rollout=STEPS)
    await service.settled()
    canary = containers("front:v2-never-ready", canaryTrafficPercent=10)
    await service.apply(containers("model:v2"), canary, rollout=STEPS)
    await service.until("PredictorReady", "Unknown", "Paused")
    await world.until(
        lambda: [x["status"]["phase"] for x in service.pods("transformer")] == ["Running"] * 2
    )
    await world.quiet()
    reports = (await cli.json("status", "iris"))["items"]
    assert [[change["path"] for change in each["changes"]] for each in reports] == [
        ["containers[kserve-container].image"]
    ] * 2

    said = await cli("pause", "isvc/iris/predictor")
    assert "isvc/iris is paused" in said and "iris-transformer" not in said
    await world.controller.stop()
    said = await cli("abort", "isvc/iris/predictor")
    assert "aborting iris-predictor-" in said and "`tidegate abort isvc/iris/transformer`" in said
    assert "yet to act on the abort" in await cli("abort", "isvc/iris/transformer", code=1)
    await world.controller.start()
    await service.until("PredictorReady", "False", "AbortRequested")
    assert "left as it is" not in await cli("abort", "isvc/iris/transformer")
    await service.until("TransformerReady", "False", "AbortRequested")

    assert "isvc/iris/transformer is aborted" in await cli("retry", "isvc/iris/predictor", code=1)
    assert labels.RETRY not in service.object["metadata"]["annotations"]
    said = await cli("retry", "iris")
    assert "trying iris-predictor-" in said and "trying iris-transformer-" in said


async def test_analysis_aborts_a_bad_model_and_a_drain_loses_no_request(world):
    await world.start(routers=1)
    service = Inference(world)
    rollout = {"steps": [{"mirror": 100}], "analysis": {}, "onNodeDrain": "Surge"}
    await service.apply(containers("model:v1"), rollout=rollout)
    await service.settled()
    async with service.load() as load:
        await service.apply(containers("model:v2-answers-500"), rollout=rollout)
        await service.until("Stalled", "True", "AnalysisFailed", timeout=60)
        await world.until(lambda: len(service.pods(terminating=True)) == 1)
        node = service.pods()[0]["spec"]["nodeName"]
        said = await Cli(world)("plan", "--drain", node)
        assert f"InferenceService {world.namespace}/iris: would move" in said
        await world.nodes.cordon(node)
        await world.until(lambda: node not in {x["spec"].get("nodeName") for x in service.pods()})
        await load.more(10)
    assert set(load.answered) == {"model:v1"}
