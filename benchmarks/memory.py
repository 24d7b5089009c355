"""The controller's memory in a cluster of Kubernetes' largest supported size.

An API server on this machine could not hold that. So one set of 10 pods and one node are recorded
from a real one, and copies of their watch events are fed to a controller's caches.
"""

import asyncio
import json
import os
import re
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from subprocess import PIPE

from prometheus_client import CollectorRegistry

from benchmarks.results import Row, bound
from benchmarks.rig import open_rig, peak_resident_mib
from benchmarks.workloads import PODS_PER_SET, TIDEGATE
from controller.kube.client import connect
from controller.reconcilers.cluster import Settings
from controller.reconcilers.manager import Manager

PODS, NODES = 150_000, 5000
_NAME = "recorded"
_KINDS = "nodes,podcliquesets,podcliques,podgangs,services,controllerrevisions,pods"


async def memory(pairs: int) -> AsyncIterator[Row]:
    async with open_rig(nodes=1) as rig:
        async with rig.tidegate():
            await TIDEGATE.roll_out(rig, [_NAME], "model:v1")
            await rig.quiet()
        plane = rig.cluster.control_plane
        recorded = await asyncio.to_thread(plane.kubectl, "get", _KINDS, "-o", "json")
        fed = await asyncio.create_subprocess_exec(
            sys.executable, "-m", __name__, plane.kubeconfig, stdin=PIPE, stdout=PIPE
        )
        resident = float((await fed.communicate(recorded.encode()))[0])
    work = f"Memory with {PODS:,} pods, their sets and {NODES:,} nodes in the caches"
    yield bound(work, [resident], " MiB", at_most=1024)


async def _feed(kubeconfig: Path, recorded: str) -> None:
    lines: dict[str, str] = {}
    for each in json.loads(recorded)["items"]:
        if each["kind"] == "Node" or each["metadata"]["name"].startswith(_NAME):
            event = json.dumps({"type": "ADDED", "object": each})
            lines[each["kind"]] = lines.get(each["kind"], "") + event + "\n"
    async with connect(kubeconfig) as client:
        cluster = Manager(client, CollectorRegistry(), Settings(), lease=None)._cluster
        for informer in (each for each in cluster.informers if each.resource.kind in lines):
            text = re.sub(r'("uid": ")\w{8}', r"\1SERIAL", lines[informer.resource.kind])
            for number in range(NODES if informer is cluster.nodes else PODS // PODS_PER_SET):
                copy = text.replace(_NAME, f"set{number}").replace("SERIAL", f"{number:08x}")
                await informer._apply_lines(
                    copy.replace("node-0", f"node-{number % NODES}").encode()
                )
        assert (len(cluster.pods.all()), len(cluster.nodes.all())) == (PODS, NODES)
        print(peak_resident_mib(os.getpid()))


if __name__ == "__main__":
    asyncio.run(_feed(Path(sys.argv[1]), sys.stdin.read()))
