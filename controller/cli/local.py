"""`tidegate local`: a throwaway cluster on this machine."""

import asyncio
import shlex
import signal
from contextlib import suppress
from typing import Annotated

import typer

from controller.failure import Failure
from controller.kube.process import run
from controller.local import tools
from controller.local.addresses import can_bind
from controller.local.cluster import LocalCluster
from controller.local.control_plane import PACKAGES

local = typer.Typer(no_args_is_help=True, help="Run a throwaway cluster on this machine.")


@local.command()
def up(
    nodes: Annotated[int, typer.Option(min=0, max=5000, help="Simulated nodes.")] = 4,
    gpus: Annotated[int, typer.Option(min=0, max=1024, help="Pretend GPUs on each node.")] = 8,
    racks: Annotated[
        int, typer.Option(min=0, help="Divide the nodes into racks, in the topology `local`.")
    ] = 0,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The router's port; 0 picks a free one.")
    ] = 0,
    controller_flag: Annotated[
        list[str] | None,
        typer.Option(help="Passed on, as in --controller-flag=--capacity=elastic. Repeatable."),
    ] = None,
) -> None:
    """Run Kubernetes' control plane, simulated nodes and Tidegate until Ctrl-C."""
    if racks > nodes:
        raise Failure(f"--racks: {racks} racks need at least as many --nodes", exit_code=2)
    if not can_bind(port):
        raise Failure(f"cannot listen on 127.0.0.1:{port}: choose another --port")
    fetch_kubernetes()
    typer.echo("Starting the cluster...", err=True)

    async def main(stop: asyncio.Event) -> None:
        async with LocalCluster(
            nodes=nodes,
            gpus=gpus,
            racks=racks,
            router_port=port,
            controller_flags=controller_flag or (),
            extra_controllers=["persistentvolume-binder"],
        ) as cluster:
            typer.echo(_directions(cluster, nodes, gpus))
            while not stop.is_set():
                cluster.check()
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), 1)

    run(main)


def fetch_kubernetes() -> None:
    """Says what it downloads. Call it on the main thread, before any event loop."""
    tools.require_supported_platform()
    # Python can't interrupt a download, and the next run redoes one that was cut short.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        for package in PACKAGES:
            if not package.installed:
                typer.echo(
                    f"Fetching {package.name} {package.version} from conda-forge...", err=True
                )
                tools.fetch(package)
    finally:
        signal.signal(signal.SIGINT, handler)


def _directions(cluster: LocalCluster, nodes: int, gpus: int) -> str:
    kubectl = cluster.control_plane.kubectl_path
    return f"""\
The cluster is up. Nodes: {nodes}, with {gpus} GPUs each. Ctrl-C deletes it.

kubeconfig  {cluster.kubeconfig}
kubectl     {kubectl}
router      {cluster.router.url}
gRPC        {cluster.router.grpc_address}
metrics     {cluster.controller.admin_url}/metrics
logs        {cluster.control_plane.folder}
pod logs    {cluster.nodes.folder / "logs"}

In another terminal:

  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}
  export PATH={shlex.quote(str(kubectl.parent))}:"$PATH"
  kubectl get nodes"""
