"""The smallest updates that have every step, and how to run one with something going wrong."""

from collections import Counter
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.faults.scope import EVERYTHING
from tests.harness.objects import condition, images, is_ready, label, name
from tests.harness.serving import by_image, custom, kfservice
from tests.harness.serving_load import SteadyLoad
from tests.sets.manifests import SURGE_ONE, clique, group, pcs

V1, V2 = "model:v1", "model:v2"
CORDONED = "cordoned"  # a node's label
HALF_BROKEN = "model:v2-half"  # as pod 1 it never gets ready


def one_clique(image, replicas=2, **settings):
    return pcs("llm", [clique("main", image, replicas=replicas, update=SURGE_ONE | settings)])


def one_group(image, replicas=2):
    members = [clique("leader", image), clique("worker", image)]
    shards = group("main", ["leader", "worker"], replicas=replicas, update=SURGE_ONE)
    return pcs("llm", members, [shards])


def is_rolled_back(obj):
    return condition(obj, "Stalled").get("reason") == "NotReady" and "update" not in obj["status"]


def is_complete(obj):
    if not is_ready(obj):
        return False
    # During probation the previous revision stays listed, with no replicas.
    running = [each for each in obj["status"].get("revisions", ()) if each.get("replicas")]
    return len(running) <= (2 if "canary" in obj["spec"] else 1)


@dataclass(frozen=True)
class Scenario:
    before: dict
    after: dict
    ends_on: str = V2
    is_over: Callable[[dict], bool] = is_complete

    @property
    def serves(self):
        return self.before["kind"] == "KFService"

    def object_in(self, lane):
        return lane.get(self.before["kind"], self.before["metadata"]["name"])

    async def begin(self, lane):
        await lane.apply(self.after)

    def has_ended(self, lane):
        return self.is_over(self.object_in(lane)) and images(lane.list("pod")) == {self.ends_on}


SCENARIOS = {
    "clique_surge": Scenario(one_clique(V1), one_clique(V2)),
    "group_surge": Scenario(one_group(V1), one_group(V2)),
    "abort_and_rollback": Scenario(
        one_clique(V1),
        one_clique(HALF_BROKEN, readyTimeout="15s" if EVERYTHING else "8s"),
        V1,
        is_rolled_back,
    ),
    "canary_promotion": Scenario(
        kfservice(custom(V1, 2), custom(V2), 50), kfservice(custom(V2, 2))
    ),
}


def on_the_cordoned_node(rollout):
    """Lanes share their nodes. So one is cordoned for good, and the worker is drawn to it."""
    drawn = {"matchExpressions": [{"key": CORDONED, "operator": "Exists"}]}
    preferred = [{"weight": 100, "preference": drawn}]
    pod = {
        "tolerations": [{"operator": "Exists"}],
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
        },
    }
    members = [clique("leader", V1), clique("worker", V1, pod=pod)]
    return pcs("llm", members, [group("main", ["leader", "worker"], update=rollout)])


def served_there(rollout):
    cliques = on_the_cordoned_node(None)["spec"]["template"]["cliques"]
    gang = {"template": {"cliques": cliques}, "serve": {"clique": "leader", "port": 8080}}
    return kfservice({"minReplicas": 1, "maxReplicas": 1, "gang": gang}, rollout=rollout)


class Move(Scenario):
    def has_ended(self, lane):
        pods = lane.list("pod")
        nodes = [lane.world.get("node", pod["spec"].get("nodeName", "")) for pod in pods]
        moved = len(pods) == 2 and not any(label(node, CORDONED) for node in nodes)
        return moved and super().has_ended(lane)


class LostWorker(Scenario):
    async def begin(self, lane):
        await lane.world.delete("pod", name(lane.list("pod")[-1]), namespace=lane.namespace)

    def has_ended(self, lane):
        restarts = self.object_in(lane)["status"].get("restarts", ())
        return any("recoveredAt" in each for each in restarts) and super().has_ended(lane)


def restarting():
    manifest = one_group(V1, replicas=1)
    manifest["spec"]["template"]["restartPolicy"] = "RecreateGroupOnPodRestart"
    return manifest


MOVES = SURGE_ONE | {"onNodeDrain": "Surge"}
DISRUPTIONS = {
    "group_drain": Move(on_the_cordoned_node(SURGE_ONE), on_the_cordoned_node(MOVES), V1),
    "service_drain": Move(served_there(SURGE_ONE), served_there(MOVES), V1),
    "group_restart": LostWorker(restarting(), restarting(), V1),
}


def kept_side_by_side(image):
    manifest = one_group(image, replicas=1)
    spec = manifest["spec"]
    spec["template"]["podCliqueScalingGroups"][0]["rollingUpdate"]["keepSurge"] = True
    spec |= {"replicas": 2, "updateStrategy": {"maxConcurrentReplicas": 2}}
    return manifest


FEWEST_LOADS = {"kept_surge": Scenario(kept_side_by_side(V1), kept_side_by_side(V2))}


@dataclass(frozen=True)
class Outcome:
    state: dict
    births: Counter
    writes: int


async def prepare(world, *, routers):
    await world.nodes.add(2)
    await world.nodes.cordon(*await world.nodes.add(1, labels={CORDONED: "yes"}))
    world.nodes.hold(
        lambda pod: (
            images([pod]) == {HALF_BROKEN} and label(pod, "grove.io/podclique-pod-index") == "1"
        )
    )
    if routers:
        await world.router.start()


@asynccontextmanager
async def staged(lane, scenario):
    """Settles the scenario's start. Within the block no request may fail, nor any clock restart."""
    lane.journal.begin()
    await lane.start()
    await lane.apply(scenario.before)
    await lane.until(lambda: is_ready(scenario.object_in(lane)))
    await lane.quiet()
    lane.journal.begin()
    lane.proxy.calls.clear()
    if scenario.serves:
        # Slow replies, so that a pod deleted before its drain ends is likely to have a request.
        url, host = f"{lane.world.router.url}/?delay=0.5", f"model.{lane.namespace}"
        async with SteadyLoad(url, host, clients=2, pause=0, identify=by_image) as load:
            await load.more(2)
            yield
        assert not load.failures
    else:
        yield
    assert lane.journal.clocks, "the update kept no clock"
    assert not lane.journal.restarted_clocks


async def run_without_fault(lane, scenario):
    async with staged(lane, scenario):
        await scenario.begin(lane)
        await lane.until(lambda: scenario.has_ended(lane))
        await lane.quiet()
    outcome = Outcome(lane.state(), lane.journal.births, len(lane.writes()))
    await lane.clear()
    return outcome


async def ends_as(lane, scenario, expected):
    await lane.until(lambda: scenario.has_ended(lane))
    await lane.settles_as(expected.state)
    births = lane.journal.births
    assert births == expected.births, f"it made the pods {births}, not {expected.births}"
