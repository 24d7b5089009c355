"""The router with a fixed table in place of its watches. Arguments: PORT AFFINITY POD_PORT..."""

import asyncio
import sys

import uvloop

from benchmarks.engine import MODEL
from controller.api.kfservice.routing import Routing, Target
from controller.kube.objects import ObjectMeta
from controller.router.limits import Limits
from controller.router.listener import Listener
from controller.router.proxy import Proxy
from controller.router.table import Backend, Backends, Table

BASE_PATH = "/namespaces/default"


async def serve(port: str, affinity: str, *pod_ports: str) -> None:
    table, service = Table(), ObjectMeta(MODEL, "default")
    routing = Routing((Target("v1", "", 1, 0, ""),), models=(MODEL,), affinity=affinity)
    pods = tuple(Backend(each, "127.0.0.1", int(each)) for each in pod_ports)
    table.set_service(service.key, "", routing, {"v1": Backends(pods)})
    table.catalog.claim(service, routing.models)
    await Listener(Proxy(table, Limits()), "127.0.0.1", int(port)).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
