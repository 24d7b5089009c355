"""A Gateway that is absent, silent or unwilling, and objects that others have changed."""

from controller.api import labels
from controller.api.kfservice.routing import ROUTER_NAME
from controller.local.control_plane import SYSTEM_NAMESPACE
from tests.gateway.isolation import isolated
from tests.gateway.rig import DRAIN_PERIOD, Exposed
from tests.harness.objects import annotation, condition, images, is_ready, name, uids
from tests.harness.serving import answers, custom, kfservice

V1, V2 = "model:v1", "model:v2"


@isolated
async def test_each_obstacle_is_named_and_clears_without_a_restart(world, gateway):
    await gateway.start_tidegate()
    service = Exposed(gateway)
    await service.apply(custom(V1))
    message = await service.until("RoutesAccepted", "False", "MissingCRD")
    assert "httproutes.gateway.networking.k8s.io" in message
    await service.until("Ready", "False", "MissingCRD")

    await gateway.install_crds()
    assert "tidegate-system/public" in await service.until("RoutesAccepted", "Unknown", "Pending")

    await gateway.admit_routes_from("Same")
    await gateway.start_traefik()
    assert "NotAllowedByListeners" in await service.until("Ready", "False", "RouteRefused")
    assert service.traffic == (0, None)

    await gateway.admit_routes_from("All")
    await service.routed(default=100)
    assert service.traffic == (100, None)
    await service.reached()

    route = world.get("httproutes", "model")
    await world.patch("httproutes", "model", {"spec": {"hostnames": ["else.models.test"]}})
    await world.until(lambda: world.get("httproutes", "model")["spec"] == route["spec"])
    await world.delete("httproutes", "model")
    await world.until(lambda: world.get("httproutes", "model")["spec"] == route["spec"])

    theirs = await world.create(
        {**route, "metadata": {"name": "taken"}, "spec": {"hostnames": ["theirs.test"]}}
    )
    taken = Exposed(gateway, "taken")
    await taken.apply(custom(V2))
    assert "has no owner" in await taken.until("Ready", "False", "RouteNotWritten")
    assert world.get("httproutes", "taken")["spec"] == theirs["spec"]
    await world.delete("httproutes", "taken")
    await taken.routed(default=100)

    await world.delete("kfservice", "model")
    await world.until(lambda: not service.services() and not world.get("httproutes", "model"), 60)


@isolated
async def test_the_old_revision_stays_until_the_gateway_accepts_the_new_route(world, gateway):
    await gateway.start()
    service = await gateway.serve(custom(V1, 2))
    await service.routed(default=100)
    old, old_pods = service.revision("default"), service.pods()

    def is_untouched():
        assert (service.revision("default"), service.traffic) == (old, (100, None))
        serving = [pod for pod in service.pods() if not annotation(pod, labels.DRAINING)]
        assert uids(serving) >= uids(old_pods)
        assert service.endpoints() >= set(map(name, old_pods))
        return old in service.services() and not is_ready(service.object)

    gateway.freeze()
    await service.apply(custom(V2, 2))
    await world.until(lambda: old not in service.backends())
    await world.controller.restart()
    await world.holds(is_untouched, 2 * DRAIN_PERIOD)

    gateway.thaw()
    await service.routed(default=100)
    assert (await service.get())[1]["image"] == V2
    assert not service.pods(V1)

    old, old_pods = service.revision("default"), service.pods()
    await gateway.admit_routes_from("Same")
    await service.until("RoutesAccepted", "False", "RouteRefused")
    await service.apply(custom(V1, 2))
    await world.until(lambda: old not in service.backends())
    await world.holds(is_untouched, 2 * DRAIN_PERIOD)


@isolated
async def test_a_revision_that_cannot_be_reached_directly_is_routed_around(world, gateway):
    await gateway.start()
    service = await gateway.serve(custom(V1, (1, 2)))
    metadata = {"name": service.revision("default")}
    spec = {"ports": [{"port": 80}]}
    await world.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    await service.apply(custom(V1))
    await world.until(lambda: "has no owner" in service.condition("RoutesAccepted")["message"])
    assert service.backends() == {ROUTER_NAME: 100}
    await world.delete("service", metadata["name"])

    await service.apply(custom(V1), custom(V2), 50)
    await service.routed(default=50, canary=50)
    assert "message" not in service.condition("RoutesAccepted")
    crash = world.nodes.override(lambda pod: V2 in images([pod]), "crash")
    await world.until(lambda: service.traffic == (100, 0))

    async def has_switched():  # no status tells when the proxy has
        return {(await service.get())[0] for _ in range(20)} == {200}

    await world.until(has_switched)
    async with service.load() as load:
        assert await answers(load, 30) == {V1: 30}
        crash.release()
        await service.routed(default=50, canary=50)
        assert set(await answers(load, 30)) == {V1, V2}


@isolated
async def test_more_than_sixteen_namespaces_reach_the_router(world, gateway):
    await gateway.start()
    spaces = [f"team-{number}" for number in range(18)]
    for space in spaces:
        await world.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space}})
        await world.apply(kfservice(custom(V1, (0, 1)), namespace=space))

    def accepted():
        found = (world.get("kfservice", "model", namespace=space) for space in spaces)
        return all(condition(each, "RoutesAccepted").get("status") == "True" for each in found)

    def granted():
        grants = world.list("referencegrants", namespace=SYSTEM_NAMESPACE)
        assert {to["name"] for each in grants for to in each["spec"]["to"]} == {ROUTER_NAME}
        return {source["namespace"] for each in grants for source in each["spec"]["from"]}

    await world.until(accepted, 120)
    assert granted() == set(spaces)
    await world.delete("referencegrants", "tidegate-router-from-team-1", namespace=SYSTEM_NAMESPACE)
    await world.delete("kfservice", "model", namespace=spaces[0])
    await world.until(lambda: granted() == set(spaces[1:]))
