"""`tidegate demo`."""

import asyncio
import time
from importlib.util import find_spec

from controller.api.times import format_duration
from controller.cli.demo import canary, gangs
from controller.cli.demo.stage import DemoStage
from controller.cli.local import fetch_kubernetes
from controller.cli.page import say
from controller.failure import Failure
from controller.kube.process import run
from controller.local.cluster import LocalCluster


def demo() -> None:
    """Canary a model, surge a gang, abort bad updates and drain a node, on a throwaway cluster."""
    if find_spec("sklearn") is None:
        raise Failure("the demo needs scikit-learn: install it with `pip install scikit-learn`")
    fetch_kubernetes()
    run(_until_stopped)


async def _until_stopped(stop: asyncio.Event) -> None:
    show, stopped = asyncio.create_task(_show()), asyncio.create_task(stop.wait())
    await asyncio.wait([show, stopped], return_when=asyncio.FIRST_COMPLETED)
    stopped.cancel()
    if show.cancel():
        await asyncio.wait([show])
        raise Failure("interrupted; the cluster is deleted", exit_code=130)
    show.result()


async def _show() -> None:
    began = time.monotonic()
    say(
        "Starting a real Kubernetes control plane with Tidegate. Nodes and GPUs are simulated. "
        "Ctrl-C deletes it all."
    )
    async with LocalCluster(nodes=1) as cluster:
        stage = DemoStage(cluster)
        await canary.play(stage)
        await gangs.play(stage)
    print()
    took = format_duration(time.monotonic() - began)
    say(f"All {stage.claims} claims held, in {took}. The cluster is deleted.")
