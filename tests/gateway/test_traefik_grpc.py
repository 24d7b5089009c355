"""The GRPCRoute in docs/grpc.md, through real Traefik."""

import re
from collections import Counter

import yaml
from grpc import StatusCode

from controller.local.addresses import free_port
from controller.local.control_plane import SYSTEM_NAMESPACE
from tests.gateway.isolation import ROUTER_HOST, isolated
from tests.harness.grpc_client import GrpcClient, said
from tests.harness.isolation import REPOSITORY
from tests.serving.test_grpc import model


async def append(world, kind, name, path, value):
    edit = [{"op": "add", "path": f"{path}/-", "value": value}]
    await world.patch(kind, name, edit, type="json", namespace=SYSTEM_NAMESPACE)


@isolated
async def test_calls_and_streams_pass_the_router_while_http_goes_direct(world, gateway):
    port = free_port()
    world.router.grpc_address = f"{ROUTER_HOST}:{port}"
    await gateway.start()
    await append(world, "endpointslices", "router", "/ports", {"name": "grpc", "port": port})
    address = gateway.url.removeprefix("http://")
    listener = {"name": "grpc", "protocol": "HTTP", "hostname": "*.grpc.example.com"}
    listener["port"] = int(address.rpartition(":")[2])
    await append(world, "gateways", "public", "/spec/listeners", listener)
    service = await gateway.serve(model("v1"), model("v2"), 20, name="iris")

    text = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/grpc.md").read_text(), re.DOTALL)[
        -1
    ]
    text = text.replace("infra", SYSTEM_NAMESPACE).replace("default", world.namespace)
    route = await world.apply(yaml.safe_load(text))
    with GrpcClient(address, route["spec"]["hostnames"][0]) as caller:

        async def is_routed():
            return (await caller.call()).code() is StatusCode.OK

        await world.until(is_routed)
        await world.until(lambda: set(service.backends().values()) == {80, 20})
        choice = [("tidegate-revision", service.revision("canary"))]
        images = Counter([said(await caller.call(metadata=choice), "image") for _ in range(50)])
        assert images == {"model:v1": 40, "model:v2": 10}
        stream = caller.stream()
        assert [await stream.ask(each) for each in (b"1", b"2")] == [b"1", b"2"]
        assert await stream.end() is StatusCode.OK
