"""Steps, analysis, mirroring and warm replicas, with real routers and simulated pods."""

import asyncio
import json
from collections import Counter

import pytest
import yaml

from controller.kube.errors import Invalid
from tests.cli.support import EXAMPLES
from tests.disruption.support import events
from tests.harness.objects import ready_pods, uids
from tests.harness.serving import Served, answers, by_image, custom, gang, serve
from tests.harness.serving_load import SteadyLoad
from tests.operate.prometheus import Prometheus
from tests.sets.manifests import clique, pcs, roll_out

V1 = "model:v1-replies-after-20ms"


def at(service, index, waits_for):
    step = service.status["rollout"].get("step", {})
    return (step.get("index"), step.get("waitsFor")) == (index, waits_for)


def any_load(world, service, **options):
    """Its requests may fail."""
    return SteadyLoad(f"{world.router.url}/", service.host(), identify=by_image, **options)


async def said(world, *arguments, exit_code=0):
    done = await world.tidegate(*arguments)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    ("word", "figures", "limit"),
    [
        ("answers-500", "failed", 30),
        ("answers-400", "got a 4xx", 30),
        ("replies-after-200ms", "were slow", 100),
    ],
)
async def test_a_ready_but_bad_revision_is_rejected_with_the_figures(world, word, figures, limit):
    rollout = {"steps": [{"traffic": 10}, {"traffic": 50}], "analysis": {}}
    service, bad = await serve(world, custom(V1, 2), rollout=rollout), f"model:v2-{word}"
    before = uids(service.pods())

    async with any_load(world, service, pause=0.01) as load:
        await load.more(30)
        await service.apply(custom(bad, 2), rollout=rollout)
        message = await service.until("Stalled", "True", "AnalysisFailed")
        await world.until(lambda: not service.pods(bad, terminating=True))

    assert "at 10% of traffic, " in message and f"{figures}, against " in message
    print(f"\n{word}: {len(load.failures) + load.answers[bad]} requests reached it; {message}")
    assert 0 < len(load.failures) + load.answers[bad] <= limit
    assert uids(service.pods()) == before
    assert "MEAN LATENCY" in await said(world, "status", "model", exit_code=3)


async def test_gangs_go_through_their_steps_with_one_spare_replica_and_two_restarts(world):
    steps = [{"mirror": 100}, {"traffic": 50, "pause": True}]
    rollout, v2 = {"maxSurge": 1, "steps": steps, "analysis": {}}, "model:v2-replies-after-22ms"
    service = await serve(world, gang(V1, 2, 8), nodes=9, gpus=8, routers=2, rollout=rollout)

    async with service.load(clients=8, pause=0) as load, service.extremes() as seen:
        spec = (await service.apply(gang(v2, 2, 8), rollout=rollout))["spec"]
        await world.until(lambda: at(service, 0, "Analysis"))
        assert "has no pause" in await said(world, "promote", "model", exit_code=1)
        await world.until(lambda: at(service, 1, "Analysis"), 60)
        await world.controller.restart()
        await world.routers[1].restart()
        await world.until(lambda: at(service, 1, "Promotion"), 60)
        assert len(service.pods(v2)) == len(service.pods(V1)) == 3
        assert (await answers(load, 200))[v2] == pytest.approx(100, abs=25)
        screen = await said(world, "status", "model")
        assert "2 of 2: 50% of traffic" in screen and "tidegate promote" in screen

        await said(world, "promote", "model")
        await service.settled()
        assert await answers(load, 20) == {v2: 20}

    assert (seen.fewest_ready, seen.most_pods) == (6, 9)
    assert service.object["spec"] == spec
    await world.until(lambda: len(events(world, "StepStarted")) == 2)


async def test_a_mirrored_model_that_predicts_otherwise_never_answers_a_caller(world):
    rollout = {"steps": [{"mirror": 50}], "analysis": {"maxDisagreement": 5}}
    service = await serve(world, custom("model:v1-predicts-1"), rollout=rollout)

    async with service.load(json={"instances": ["a-secret"]}) as load:
        await service.apply(custom("model:v2-predicts-2"), rollout=rollout)
        message = await service.until("Stalled", "True", "AnalysisFailed")

    assert "mirrored predictions differed" in message
    assert set(load.answered) == {"model:v1-predicts-1"}
    assert "a-secret" not in json.dumps(service.object) + world.router.log()


async def test_with_no_analysis_a_worse_canary_stays_and_promote_refuses_it(world):
    service = await serve(world, custom(V1), custom("model:v2-answers-500"), 20)
    async with any_load(world, service):
        await world.until(lambda: service.status["trials"][0]["verdict"] == "Failed")

    screen = await said(world, "status", "model", exit_code=3)
    assert "RevisionWorse" in screen and "abort --canary" in screen and "promote" not in screen
    assert "--force promotes it" in await said(world, "promote", "model", exit_code=1)
    assert service.traffic == (80, 20)
    await world.until(lambda: events(world, "RevisionWorse"))
    await said(world, "promote", "model", "--force")


async def test_with_no_traffic_it_waits_and_says_why_until_it_is_forced(world):
    queries = [{"name": "quality", "query": "up", "min": 1}]
    analysis = {"timeout": "2s", "interval": "1s", "queries": queries}
    rollout = {"steps": [{"traffic": 10}], "analysis": analysis}
    service = await serve(world, custom(V1), rollout=rollout)
    await service.apply(custom("model:v2"), rollout=rollout)

    await service.until("Stalled", "True", "AnalysisInconclusive")
    await world.until(lambda: service.status["trials"][0]["queries"][0]["problem"])
    screen = await said(world, "status", "model", exit_code=3)
    assert "takes requests to both" in screen and "has no --prometheus" in screen

    await said(world, "promote", "model", "--force")
    await service.settled()


async def test_a_sticky_caller_never_goes_back_as_the_share_grows(world):
    service = await serve(world, custom("model:v1"), routers=2)

    async def callers_of_the_canary(percent, router):
        manifest = await service.apply(custom("model:v1"), custom("model:v2"), percent)
        routing = {"spec": {"routing": {"stickyHeader": "X-User"}}}
        await world.patch("kfservice", manifest["metadata"]["name"], routing)
        await service.settled()
        found = set()
        for user in map(str, range(60)):
            headers = {"Host": service.host(), "X-User": user}
            async with world.http.get(router.url, headers=headers) as response:
                found |= {user} if (await response.json())["image"] == "model:v2" else set()
        return found

    few = await callers_of_the_canary(30, world.routers[0])
    assert few == await callers_of_the_canary(30, world.routers[1])
    assert set() < few < await callers_of_the_canary(80, world.routers[0])


async def test_a_warm_revision_is_back_with_no_start_and_yields_to_any_other_pod(world):
    rollout = {"maxSurge": 1, "keepPrevious": "10m"}
    service = await serve(world, custom("model:v1", 2, 8), nodes=4, gpus=8, rollout=rollout)
    old = uids(service.pods())

    async def roll_to(image):
        await service.apply(custom(image, 2, 8), rollout=rollout)
        await service.until("Ready", "True")
        assert await answers(load, 20) == {image: 20}
        assert old <= uids(ready_pods(service.pods()))

    async with service.load() as load:
        await roll_to("model:v2")
        assert "Warm 2 replicas of" in await said(world, "status", "model")
        await said(world, "abort", "model")
        await service.until("Stalled", "True", "AbortRequested")
        await world.until(lambda: uids(service.pods(terminating=True)) == old)
        await roll_to("model:v3")

        await roll_out(world, pcs("other", [clique("main", replicas=2, gpus=4)]))
        await world.quiet()
        assert len(service.pods("model:v1")) == 1 and len(service.pods("model:v3")) == 2


async def test_dropping_a_busy_canary_never_crowds_the_defaults_one_pod(world):
    default, canary = custom("model:v1-ready-after-2s", (1, 6)), custom("model:v2", 6)
    service = await serve(world, default, canary, 95)
    async with service.load("/?delay=0.2", clients=6, pause=0) as load:
        await load.more(60)
        await service.apply(default)
        await service.until("Reconciling", "True", "ShiftingTraffic")
        assert service.traffic[0] <= 17 * len(
            ready_pods(service.pods(default["custom"]["container"]["image"]))
        )
        await service.settled()
        assert len(ready_pods(service.pods())) >= 5


async def test_requests_that_wake_a_service_spread_over_the_pods_that_they_start(world):
    short = {"annotations": {"autoscaling.knative.dev/window": "6s"}}
    service = await serve(world, custom("model:v1-ready-after-4s", (0, 4)), **short)
    await world.until(lambda: not service.pods(terminating=True))

    replies = await asyncio.gather(*(service.call("/?delay=5") for _ in range(4)))

    assert list(Counter(body["pod"] for _, body in replies).values()) == [1] * 4


async def test_plan_lists_the_examples_steps_and_bad_settings_are_refused_by_name(world):
    manifest = yaml.safe_load((EXAMPLES / "kfservice-steps.yaml").read_text())
    await world.start(nodes=1, routers=1)
    await world.apply(manifest)
    await Served(world, "ranker").settled()
    manifest["spec"]["default"]["custom"]["container"]["image"] += "2"

    done = await world.tidegate("plan", "-f", "-", "-o", "json", stdin=json.dumps(manifest))
    steps = [action for step in json.loads(done.stdout)["items"][0]["steps"] for action in step]
    assert [each for each in steps if each.startswith("stay")] == [
        "stay at 20% mirrored until 2m have passed and analysis has passed",
        "stay at 5% of traffic until analysis has passed",
        "stay at 25% of traffic until 10m have passed and analysis has passed",
        "stay at 50% of traffic until analysis has passed and you promote it",
    ]
    assert steps[-1].startswith("send 100%")

    for rollout, complaint in (
        ({"steps": [{"duration": "1m"}]}, "exactly one of traffic and mirror"),
        ({"steps": [{"traffic": 100}]}, r"steps\[0\].traffic"),
        ({"steps": [{"traffic": 5}], "maxSurge": 0}, "neither maxSurge: 0"),
        ({"analysis": {"queries": [{"name": "q", "query": "up"}]}}, "needs min or max"),
        ({"analysis": {"queriesOnly": True}}, "queriesOnly needs queries"),
    ):
        manifest["spec"]["rollout"] = rollout
        with pytest.raises(Invalid, match=complaint):
            await world.apply(manifest)
        offline = await world.tidegate("plan", "--offline", "-f", "-", stdin=json.dumps(manifest))
        assert offline.returncode == 3 and "spec.rollout" in offline.stdout


@pytest.mark.heavy
async def test_queries_are_judged_on_a_real_prometheus(world, tmp_path):
    prometheus = Prometheus(tmp_path)
    await world.start(nodes=1, routers=1, flags=[f"--prometheus={prometheus.url}"])
    await asyncio.to_thread(prometheus.start, world.programs)
    pods = 'tidegate_router_usable_pods{namespace="$namespace", revision="$revision"}'
    cases = {
        "good": (pods, {"min": 1}),
        "bad": (pods, {"max": 0.5}),
        "empty": ("no_such_metric", {"max": 1}),
        "nan": ("0 / 0", {"max": 1}),
        "broken": ("sum(", {"max": 1}),
    }
    services = {name: Served(world, name) for name in cases}

    def problem(name):
        return services[name].status["trials"][0]["queries"][0]["problem"]

    try:
        for name, (query, bound) in cases.items():
            queries = [{"name": name, "query": query, **bound}]
            analysis = {"queriesOnly": True, "interval": "1s", "timeout": "8s", "queries": queries}
            rollout = {"steps": [{"traffic": 10}], "analysis": analysis}
            await services[name].apply(custom("model:v1"), rollout=rollout)
            await services[name].settled()
            await services[name].apply(custom("model:v2"), rollout=rollout)
        await services["good"].settled()
        message = await services["bad"].until("Stalled", "True", "AnalysisFailed")
        assert "query bad is 1, above its max of 0.5" in message
        for name, words in (("empty", "no series"), ("nan", "NaN"), ("broken", "parse error")):
            await services[name].until("Stalled", "True", "AnalysisInconclusive")
            assert words in await world.until(lambda: problem(name))
    finally:
        prometheus.stop()
