"""The smallest updates that have every step, and how to run one with something going wrong."""

from collections import Counter
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.faults.scope import EVERYTHING
from tests.harness.objects import condition, images, is_ready, label
from tests.harness.serving import by_image, custom, kfservice
from tests.harness.serving_load import SteadyLoad
from tests.sets.manifests import SURGE_ONE, clique, group, pcs

V1, V2 = "model:v1", "model:v2"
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


@dataclass(frozen=True)
class Outcome:
    state: dict
    births: Counter
    writes: int


async def prepare(world, *, routers):
    await world.nodes.add(2)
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
        await lane.apply(scenario.after)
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
