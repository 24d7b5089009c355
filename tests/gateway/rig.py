"""Real Traefik in front of a world, for tests that are `@isolated`."""

import asyncio
import signal
from contextlib import asynccontextmanager

from controller.api import labels
from controller.api.kfservice.routing import ROUTER_NAME
from controller.api.labels import ENDPOINT_OF
from controller.local.addresses import free_port
from controller.local.children import Child
from controller.local.control_plane import SYSTEM_NAMESPACE
from tests.gateway.isolation import CRDS, ROUTER_HOST, TRAEFIK
from tests.harness.objects import name
from tests.harness.serving import Served, by_image
from tests.harness.serving_load import SteadyLoad

DOMAIN = "models.test"
DRAIN_PERIOD = 3  # Traefik applies a change up to 2 s after it has accepted it
_API = "gateway.networking.k8s.io/v1"


class Gateway:
    def __init__(self, world):
        self.world = world
        self._port = free_port()
        self._traefik = None
        self.url = f"http://127.0.0.1:{self._port}"

    async def start(self, **nodes):
        await self.start_tidegate(**nodes)
        await self.install_crds()
        await self.admit_routes_from("All")
        await self.start_traefik()

    async def start_tidegate(self, nodes=2, gpus=0):
        world, port = self.world, free_port()
        world.router.address = f"{ROUTER_HOST}:{port}"
        world.router.url = f"http://{world.router.address}"
        flags = (
            f"--gateway={SYSTEM_NAMESPACE}/public",
            f"--gateway-drain-period={DRAIN_PERIOD}s",
            f"--domain={DOMAIN}",
        )
        await world.start(nodes=nodes, gpus=gpus, routers=1, flags=flags)
        # The router is a process here, so no selector finds it.
        of_service = {"kubernetes.io/service-name": ROUTER_NAME}
        await world.apply(
            {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": {"name": "router", "namespace": SYSTEM_NAMESPACE, "labels": of_service},
                "addressType": "IPv4",
                "ports": [{"name": "http", "port": port}],
                "endpoints": [{"addresses": [ROUTER_HOST], "conditions": {"ready": True}}],
            }
        )

    async def install_crds(self):
        await self.world.kubectl("apply", "--server-side", "-f", str(CRDS))
        await self.world.until(self._are_crds_served)
        for kind in ("httproutes", "referencegrants", "endpointslices"):
            await self.world.watch(kind)

    async def _are_crds_served(self):
        served = await self.world.kubectl("api-resources", "-oname")
        return served.count(".gateway.networking.k8s.io") == len(list(CRDS.glob("*.yaml")))

    async def admit_routes_from(self, namespaces):
        await self.world.apply(
            {
                "apiVersion": _API,
                "kind": "GatewayClass",
                "metadata": {"name": "traefik"},
                "spec": {"controllerName": "traefik.io/gateway-controller"},
            }
        )
        listener = {
            "name": "web",
            "protocol": "HTTP",
            "port": self._port,
            "hostname": f"*.{DOMAIN}",
            "allowedRoutes": {"namespaces": {"from": namespaces}},
        }
        await self.world.apply(
            {
                "apiVersion": _API,
                "kind": "Gateway",
                "metadata": {"name": "public", "namespace": SYSTEM_NAMESPACE},
                "spec": {"gatewayClassName": "traefik", "listeners": [listener]},
            }
        )

    async def start_traefik(self):
        plane = self.world.control_plane
        command = (
            TRAEFIK.prefix / "bin" / "traefik",
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            f"--entrypoints.web.address=127.0.0.1:{self._port}",
            "--providers.kubernetesgateway",
            "--log.nocolor",
        )
        env = {"KUBECONFIG": str(plane.administrator_kubeconfig("traefik"))}
        self._traefik = Child(command, plane.folder / "traefik.log", env=env, cwd=plane.folder)
        await self.world.until(self._listens, 60)

    async def _listens(self):
        assert self._traefik.running, self._traefik.output()
        try:
            _, writer = await asyncio.open_connection("127.0.0.1", self._port)
        except ConnectionRefusedError:
            return False
        writer.close()
        return True

    def freeze(self):
        self._traefik.send(signal.SIGSTOP)

    def thaw(self):
        self._traefik.send(signal.SIGCONT)

    def stop(self):
        if self._traefik:
            self._traefik.kill()
            print(self._traefik.output()[-2000:])

    async def serve(self, *model, name="model", **options):
        service = Exposed(self, name)
        await service.apply(*model, **options)
        await service.settled()
        await service.reached()
        return service


class Exposed(Served):
    """A KFService whose `get` and `load` go through the Gateway."""

    def __init__(self, gateway, name="model"):
        super().__init__(gateway.world, name)
        self._gateway = gateway

    def host(self, *, canary=False):
        return f"{super().host(canary=canary)}.{DOMAIN}"

    def revision(self, slot):
        return self.status[slot]["name"]

    def backends(self, *, canary=False):
        route = self.world.get("httproutes", self.name + ("-canary" if canary else ""))
        [rule] = route["spec"]["rules"]
        return {each["name"]: each["weight"] for each in rule["backendRefs"]}

    def endpoints(self):
        slices = self.world.list("endpointslices")
        return {each["targetRef"]["name"] for one in slices for each in one["endpoints"] or ()}

    def services(self):
        """Those that select a revision's pods."""
        owned = self.world.list("service", {labels.KFSERVICE: self.name})
        return {name(each) for each in owned if ENDPOINT_OF in each["spec"].get("selector", ())}

    async def get(self, path="/", *, canary=False, headers=None):
        headers = {"Host": self.host(canary=canary), **(headers or {})}
        async with self.world.http.get(self._gateway.url + path, headers=headers) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.text())

    async def reached(self):
        async def answers():
            return (await self.get())[0] == 200

        await self.world.until(answers)

    async def routed(self, **weights):
        """Waits until the shared route has these weights, by slot or `router`, and is in force."""

        def is_accepted():
            wanted = {
                ROUTER_NAME if slot == "router" else self.revision(slot): weight
                for slot, weight in weights.items()
            }
            assert self.backends() == wanted
            return self.condition("RoutesAccepted")["status"] == "True"

        await self.settled()
        await self.world.until(is_accepted)
        await asyncio.sleep(DRAIN_PERIOD)  # nothing tells when the proxy has switched

    @asynccontextmanager
    async def load(self, path="/", *, canary=False, identify=by_image, **options):
        url, host = self._gateway.url + path, self.host(canary=canary)
        async with SteadyLoad(url, host, identify=identify, **options) as load:
            yield load
        assert not load.failures
        print(f"{len(load.answered)} requests, none failed")
