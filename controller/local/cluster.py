"""A whole local cluster: the control plane, simulated nodes, a router and the controller."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from controller.api.grove.topology import TOPOLOGY_BINDING
from controller.failure import Failure
from controller.kube.client import Client, connect
from controller.kube.objects import Json
from controller.local.control_plane import ControlPlane
from controller.local.devices import publish_devices
from controller.local.nodes import Nodes, simulated_nodes
from controller.local.programs import Controller, Router
from controller.local.racks import BINDING, RACK, rack_sizes


class LocalCluster:
    """An async context manager. The nodes run on the caller's event loop, so don't block it.

    With `tidegate=False` the controller and the router are left for the caller to start.
    """

    client: Client
    nodes: Nodes

    def __init__(
        self,
        *,
        nodes: int = 0,
        gpus: int = 0,
        racks: int = 0,
        tidegate: bool = True,
        router_port: int = 0,
        controller_flags: Sequence[str] = (),
        extra_controllers: Sequence[str] = (),
        audit_policy: Json | None = None,
    ) -> None:
        self.control_plane = ControlPlane(
            extra_controllers=extra_controllers, audit_policy=audit_policy
        )
        self.router = Router(self.control_plane, router_port)
        self.controller = Controller(self.control_plane, [self.router])
        self._first_nodes = nodes, gpus, racks
        self._tidegate = tidegate
        self._controller_flags = controller_flags
        self._exits = AsyncExitStack()

    @property
    def kubeconfig(self) -> Path:
        return self.control_plane.kubeconfig

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            exits.callback(self.control_plane.stop)
            await self._start_control_plane()
            self.client = await exits.enter_async_context(connect(self.kubeconfig))
            self.nodes = await exits.enter_async_context(simulated_nodes(self.control_plane))
            await self._add_nodes(*self._first_nodes)
            exits.push_async_callback(self.router.kill)
            exits.push_async_callback(self.controller.kill)
            if self._tidegate:
                await self.router.start(wait=False)
                await self.controller.start(*self._controller_flags, wait=False)
                await self.router.await_ready()
                await self.controller.await_ready()
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return await asyncio.to_thread(self.control_plane.kubectl, *arguments, stdin=stdin)

    def check(self) -> None:
        """Fails if a part has stopped by itself."""
        self.control_plane.check()
        self.router.check()
        self.controller.check()
        if self.nodes.faults:
            raise Failure(f"the simulated nodes failed: {self.nodes.faults[0]!r}")

    async def _add_nodes(self, count: int, gpus: int, racks: int) -> None:
        for rack, size in rack_sizes(count, racks).items():
            await self.nodes.add(size, gpus=gpus, labels={RACK: rack})
        if racks:
            await self.client.create(TOPOLOGY_BINDING, BINDING)
        else:
            await self.nodes.add(count, gpus=gpus)
        if gpus:
            await publish_devices(self.client, gpus)

    async def _start_control_plane(self) -> None:
        starting = asyncio.ensure_future(asyncio.to_thread(self.control_plane.start))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            # A thread can't be cancelled, and it must not start programs after we have cleaned up.
            await asyncio.gather(starting, return_exceptions=True)
            raise
