"""Blue-green, pinned and canary rollouts on a real control plane, under load."""

import asyncio

from controller.api import labels
from tests.harness.objects import annotation, images, is_ready, label, name, uids
from tests.harness.serving import answers, custom, gang, serve

V1, V2, V3 = (f"model:v{number}" for number in (1, 2, 3))


def of_image(image):
    return lambda pod: image in images([pod])


async def test_pinned_then_canary_then_promoted_then_rolled_back(world):
    service = await serve(world, custom(V1, 2), flags=["--domain=models.test"])
    assert service.status["url"] == f"http://model.{world.namespace}.models.test"
    default_pods = uids(service.pods())
    async with service.load() as load:
        await service.apply(custom(V1, 2), custom(V2))
        await service.settled()
        assert service.traffic == (100, 0)
        assert service.status["canary"]["url"].startswith("http://model-canary.")
        assert await answers(load, 30) == {V1: 30}
        assert (await service.call(canary=True))[1]["image"] == V2

        await service.apply(custom(V1, (3, 3)), custom(V2), 20, labels={"team": "search"})
        await service.settled()
        assert service.traffic == (80, 20)
        assert abs((await answers(load, 100))[V2] - 20) <= 2
        assert default_pods < uids(service.pods(V1))

        canary_pods = uids(service.pods(V2))
        await service.apply(custom(V2, 2))
        await service.settled()
        assert (service.traffic, images(service.pods())) == ((100, None), {V2})
        assert canary_pods < uids(service.pods())
        assert await answers(load, 30) == {V2: 30}

        await service.apply(custom(V1, 2), custom(V2), 50)
        await service.settled()
        assert abs((await answers(load, 40))[V1] - 20) <= 2
        assert uids(service.pods(V2)) == canary_pods

    assert {each["status"] for each in service.status["conditions"]} == {"True"}
    assert (await world.kubectl("get", "kfservice")).split()[-5:-1] == [
        "50",
        "50",
        "True",
        "Serving",
    ]
    told = {"RevisionCreated", "RolloutStarted", "TrafficShifted", "RolloutCompleted"}
    await world.until(lambda: told <= {event["reason"] for event in world.list("event")})


async def test_a_slow_canary_gets_nothing_and_only_the_specs_revisions_answer(world):
    service = await serve(world, custom(V1))
    loading = world.nodes.hold(of_image(V2))  # its port is open, and answers 503
    async with service.load() as load:
        await service.apply(custom(V1), custom(V2), 50)
        await world.until(lambda: service.pods(V2)[0]["status"]["podIP"])
        early = asyncio.create_task(service.call(canary=True))
        assert await answers(load, 40) == {V1: 40}
        assert (service.traffic, service.status["canary"]["ready"]) == ((100, 0), False)
        assert not early.done()
        assert not is_ready(service.object)

        loading.release()
        await service.settled()
        assert (service.traffic, (await early)[0]) == ((50, 50), 200)

        for image in ("model:v4", V2, "model:v5-never-ready", V3):
            await service.apply(custom(V1), custom(image), 50)
            await world.until(lambda image=image: service.pods(image))
        await service.settled()
        assert set(await answers(load, 40)) == images(service.pods()) == {V1, V3}

        await service.apply(custom(V1))
        await service.settled()
        assert await answers(load, 20) == {V1: 20}
        assert (await service.call(canary=True))[0] == 404


async def test_a_canary_that_fails_gives_its_share_to_default_until_it_is_ready_again(world):
    service = await serve(world, custom(V1), custom(V2), 50)
    crashing = world.nodes.override(of_image(V2), "crash")
    assert "exit code 1" in await service.until("ContainersHealthy", "False")
    async with service.load() as load:
        await world.until(lambda: service.traffic == (100, 0))
        assert await answers(load, 20) == {V1: 20}
        assert (len(service.pods(V2)), service.condition("Available")["status"]) == (1, "True")
        crashing.release()
        await service.settled()
        assert set(await answers(load, 20)) == {V1, V2}


async def test_a_long_request_survives_a_rollout(world):
    service = await serve(world, custom(V1))
    async with service.long_requests() as replies, service.load() as load:
        await service.apply(custom(V2))
        await world.until(lambda: annotation(service.pods(V1)[0], labels.DRAINING))
        assert await answers(load, 50) == {V2: 50}
    assert replies[0]["image"] == V1
    await service.settled()


async def test_a_gang_canary_serves_only_while_its_whole_gang_is_available(world):
    service = await serve(world, gang(V1, 2, gpus=4), nodes=6, gpus=8)
    worker = world.nodes.hold(lambda pod: of_image(V2)(pod) and "worker" in name(pod))
    async with service.load() as load:
        await service.apply(gang(V1, 2, gpus=4), gang(V2, gpus=4), 25)
        await world.until(lambda: any(map(is_ready, service.pods(V2))))  # the leader
        assert (await answers(load, 20), service.traffic) == ({V1: 20}, (100, 0))

        worker.release()
        await service.settled()
        assert abs((await answers(load, 80))[V2] - 20) <= 2
        assert (service.status["default"]["replicas"], service.status["canary"]["replicas"]) == (
            2,
            1,
        )

        first = [pod for pod in service.pods(V1) if label(pod, labels.SET_REPLICA) == "0"]
        short = world.nodes.hold(next(pod for pod in first if "worker" in name(pod)))
        await world.until(lambda: service.status["default"]["replicas"] == 1)
        await load.more(10)
        # The load beside these calls may take all of the canary's turns for a while.
        served, calls = set(), 0
        while calls < 12 or (len(served) < 2 and calls < 200):
            served.add((await service.call())[1]["pod"])
            calls += 1
        assert len(served) == 2
        assert not served & set(map(name, first))
        short.release()

        warm = uids(service.pods(V2))
        await service.apply(gang(V2, 2, gpus=4))
        await service.settled()
        assert (len(service.pods()), await answers(load, 20)) == (6, {V2: 20})
        assert warm < uids(service.pods())


async def test_routers_serve_while_the_controller_is_down_and_it_returns_quietly(world):
    service = await serve(world, custom(V1, 2), custom(V2), 25)
    await world.quiet()
    writes, status = len(world.writes()), service.status
    await world.controller.kill()
    async with service.load() as load:
        assert abs((await answers(load, 80))[V2] - 20) <= 2
        await world.controller.start()
        await world.until(lambda: service.status["trials"] != status["trials"])
    await world.quiet(2)
    # The canary's figures are all that it has to say.
    written = {(each.resource, each.subresource) for each in world.writes()[writes:]}
    assert written == {("kfservices", "status")}
    assert service.status | {"trials": None} == status | {"trials": None}


async def test_a_rollout_survives_the_controller_dying_at_each_step(world):
    service = await serve(world, custom(V1, 2), custom(V2), 20)
    warm = uids(service.pods(V2))
    async with service.load(), service.extremes() as seen:
        await service.apply(custom(V2, 2))
        for reached in (
            lambda: service.status["accepted"].get("canary") is None,
            lambda: (
                service.status["completedRevision"]
                == service.status["accepted"]["default"]["revision"]
            ),
        ):
            await world.until(reached)
            await world.controller.restart()
        await service.settled()
    assert warm < uids(service.pods())
    assert (seen.fewest_ready, seen.most_pods) == (2, 4)


async def test_labels_and_annotations_reach_every_child_with_no_restart(world):
    service = await serve(world, custom(V1), labels={"team": "a", "stage": "dev"})
    pods = uids(service.pods())
    notes = {"note": "hello", "meta.helm.sh/release-name": "r", "argocd.argoproj.io/sync-wave": "1"}
    await service.apply(custom(V1), labels={"team": "b"}, annotations=notes)

    def inherited():
        for kind in ("pcs", "pclq", "podgang", "service", "pod"):
            assert world.list(kind)
            for child in world.list(kind):
                assert (label(child, "team"), label(child, "stage")) == ("b", None), name(child)
                assert label(child, labels.KFSERVICE) == "model"
                assert notes.keys() & child["metadata"]["annotations"].keys() == {"note"}
        return True

    await world.until(inherited)
    assert uids(service.pods()) == pods


async def test_services_lead_to_the_router_and_everything_goes_with_the_kfservice(world):
    service = await serve(world, custom(V1))
    await world.delete("service", "model-canary")
    for alias in ("model", "model-canary"):
        spec = await world.until(lambda alias=alias: world.get("service", alias)["spec"])
        assert spec["externalName"] == "tidegate-router.tidegate-system.svc.cluster.local"

    lost = uids(service.pods())
    await world.delete("pcs", service.status["default"]["name"])
    await world.until(lambda: uids(service.pods()) - lost and is_ready(service.object))
    assert (await service.call())[0] == 200

    await world.delete("kfservice", "model")
    await world.until(lambda: not (world.list("pcs") or world.list("service") or world.pods()), 60)
