"""The steps with gangs: a surge that works, one with no room, one never ready, and a drain."""

import asyncio
from collections import Counter

import aiohttp

from controller.api import labels
from controller.api.core.pod import POD, Pod
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.cli.demo.stage import NAMESPACE, DemoStage
from controller.cli.explain.report import ShownState, WorkloadReport
from controller.kube.informer import Informer
from controller.kube.objects import Json
from controller.planning.diagnosis import NOT_READY, UNSCHEDULABLE

NAME = "llm"
REPLICAS = 3
_ROLES = {"leader": 1, "worker": 2}
_PODS = sum(_ROLES.values())  # of a replica; each fills a node
_GPUS = 8
_PORT = 8080
_SHORT_TIMEOUT = "10s"
# The words in a tag tell the simulated nodes how the image behaves.
_V1, _V2, _V3, _V4 = "llm:v1", "llm:v2-ready-after-1s", "llm:v3", "llm:v4-never-ready"


class Witness:
    """Counts whole ready replicas at every pod event, by itself."""

    def __init__(self, pods: Informer[Pod]) -> None:
        self._pods = pods
        self.fewest = self.most = 0
        pods.subscribe(lambda _: self._count())

    @property
    def pods(self) -> list[Pod]:
        return [pod for pod in self._pods.all() if not pod.metadata.terminating]

    def mark(self) -> None:
        self.fewest = self.most = self.ready

    @property
    def ready(self) -> int:
        by_replica = Counter(_replica(pod) for pod in self.pods if pod.ready)
        return sum(count == _PODS for count in by_replica.values())

    def settled(self) -> bool:
        return len(self._pods.all()) == REPLICAS * _PODS and self.ready == REPLICAS

    def held(self) -> bool:
        return all(labels.PROTECTED in pod.metadata.labels for pod in self.pods)

    def _count(self) -> None:
        self.fewest = min(self.fewest, self.ready)
        self.most = max(self.most, len({_replica(pod) for pod in self.pods}))


async def play(stage: DemoStage) -> None:
    pods = Informer(
        stage.cluster.client, POD, namespace=NAMESPACE, labels=f"{labels.PART_OF}={NAME}"
    )
    witness = Witness(pods)
    watching = asyncio.create_task(pods.run())
    try:
        await pods.synced.wait()
        nodes = await _surge(stage, witness)
        await _no_room(stage, witness, nodes)
        await _never_ready(stage, witness)
        await _drain(stage, witness)
    finally:
        watching.cancel()
        await asyncio.wait([watching])


async def _surge(stage: DemoStage, witness: Witness) -> list[str]:
    stage.begin("Update a multi-node model with one surge replica")
    nodes = await stage.cluster.nodes.add((REPLICAS + 1) * _PODS, gpus=_GPUS)
    stage.note(
        f"{REPLICAS} replicas of a leader and {_ROLES['worker']} workers, on {len(nodes)} nodes of "
        f"{_GPUS} GPUs: room for one more replica. maxSurge is 1 and maxUnavailable 0."
    )
    await stage.apply(POD_CLIQUE_SET, NAME, _spec(_V1))
    await stage.until(
        NAME, "v1 is ready", lambda it: it.state is ShownState.READY and witness.settled()
    )
    witness.mark()
    await stage.apply(POD_CLIQUE_SET, NAME, _spec(_V2))
    await stage.until(
        NAME, "v2 is ready", lambda it: it.state is ShownState.READY and witness.settled()
    )
    stage.claim(
        (witness.fewest, witness.most) == (REPLICAS, REPLICAS + 1),
        f"the fewest ready replicas seen was {witness.fewest}; at most {witness.most} existed",
    )
    await _claim_v2_answers(stage, witness)
    return nodes


async def _no_room(stage: DemoStage, witness: Witness, nodes: list[str]) -> None:
    stage.begin("Update again with the spare nodes gone")
    spare = set(nodes) - {pod.node for pod in witness.pods}
    await stage.cluster.nodes.remove(*spare)
    stage.note(f"Removed {len(spare)} idle nodes. scheduleTimeout is {_SHORT_TIMEOUT}.")
    await _abort(stage, witness, _spec(_V3, scheduleTimeout=_SHORT_TIMEOUT), UNSCHEDULABLE)


async def _never_ready(stage: DemoStage, witness: Witness) -> None:
    stage.begin("Ship an image that never gets ready")
    await stage.cluster.nodes.add(_PODS, gpus=_GPUS)
    stage.note(f"The spare nodes are back. readyTimeout is {_SHORT_TIMEOUT}.")
    await _abort(stage, witness, _spec(_V4, readyTimeout=_SHORT_TIMEOUT), NOT_READY)


async def _drain(stage: DemoStage, witness: Witness) -> None:
    stage.begin("Drain a node under a running replica")
    await stage.apply(POD_CLIQUE_SET, NAME, _spec(_V2, onNodeDrain="Surge"))
    await stage.until(
        NAME, "v2 is back", lambda it: it.state is ShownState.READY and witness.held()
    )
    node, kubectl = witness.pods[0].node, stage.cluster.control_plane.kubectl
    stage.note(f"The spec is back on v2, with onNodeDrain: Surge. Running kubectl drain {node}.")
    witness.mark()
    draining = asyncio.create_task(asyncio.to_thread(kubectl, "drain", node, "--timeout=100s"))
    await stage.until(NAME, "the drain ends", lambda _: draining.done())
    left = sum(pod.node == node for pod in witness.pods)
    stage.claim(
        not (draining.exception() or left) and witness.fewest == REPLICAS,
        f"kubectl drain ended with {left} pods on the node; the fewest ready replicas was "
        f"{witness.fewest}",
    )
    await stage.cluster.nodes.uncordon(node)
    await stage.until(
        NAME, "it is ready", lambda it: it.state is ShownState.READY and witness.settled()
    )
    await _claim_v2_answers(stage, witness)


async def _abort(stage: DemoStage, witness: Witness, spec: Json, reason: str) -> None:
    before = {pod.metadata.uid for pod in witness.pods}
    earlier = (await stage.report(NAME)).to_revision
    witness.mark()
    await stage.apply(POD_CLIQUE_SET, NAME, spec)

    def is_stuck(report: WorkloadReport) -> bool:
        timed = any(each.stuck and each.clock for each in report.blockers)
        return report.to_revision != earlier and (timed or report.abort is not None)

    await stage.until(NAME, "status names the cause", is_stuck)
    if reason == UNSCHEDULABLE:
        await stage.show_status(NAME)
    report = await stage.until(
        NAME, "it is aborted", lambda it: it.state is ShownState.ABORTED and witness.settled()
    )
    assert report.abort is not None
    stage.claim(
        report.abort.reason == reason, f"aborted, {report.abort.reason}: {report.abort.message}"
    )
    kept = before & {pod.metadata.uid for pod in witness.pods}
    stage.claim(
        kept == before and witness.fewest == REPLICAS,
        f"{len(kept)} of {len(before)} old pods untouched; the fewest ready replicas was "
        f"{witness.fewest}",
    )
    await _claim_v2_answers(stage, witness)
    metric = "tidegate_update_aborts_total"
    aborts = await stage.cluster.controller.metric(metric, name=NAME, reason=reason) or 0
    stage.claim(aborts == 1, f'/metrics: {metric}{{reason="{reason}"}} {aborts:g}')


async def _claim_v2_answers(stage: DemoStage, witness: Witness) -> None:
    leaders = [pod for pod in witness.pods if pod.metadata.labels[labels.CLIQUE].endswith("leader")]
    answered = [await _image_of(pod) for pod in leaders].count(_V2)
    stage.claim(answered == REPLICAS, f"{answered} of {REPLICAS} leaders answer over HTTP as v2")


async def _image_of(pod: Pod) -> str:
    url, timeout = f"http://{pod.ip}:{_PORT}/", aiohttp.ClientTimeout(total=10)
    try:
        async with aiohttp.request("GET", url, timeout=timeout, raise_for_status=True) as response:
            return str((await response.json())["image"])
    except (aiohttp.ClientError, TimeoutError):
        return ""


def _replica(pod: Pod) -> str:
    return pod.metadata.labels[labels.GROUP_REPLICA]


def _spec(image: str, **settings: str) -> Json:
    container = {
        "name": "server",
        "image": image,
        "ports": [{"containerPort": _PORT}],
        "resources": {"limits": {"nvidia.com/gpu": _GPUS}},
    }
    cliques = [
        {"name": role, "spec": {"replicas": count, "podSpec": {"containers": [container]}}}
        for role, count in _ROLES.items()
    ]
    group = {
        "name": "model",
        "cliqueNames": list(_ROLES),
        "replicas": REPLICAS,
        "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0, **settings},
    }
    return {"replicas": 1, "template": {"cliques": cliques, "podCliqueScalingGroups": [group]}}
