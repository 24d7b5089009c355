"""P8: what runs depends on the spec alone, not on earlier specs."""

import copy
import re
from functools import partial

from tests.faults.lanes import open_lanes, share_out
from tests.faults.scenarios import V1, V2, is_complete, one_clique, one_group, prepare
from tests.faults.state import differences
from tests.harness.serving import custom, gang, kfservice
from tests.sets.manifests import clique, group, pcs

# These record the past on purpose.
HISTORY = re.compile(
    r"controllerrevision/|[^:]*\.status\.(updateProgress|previousRevision|rollout\.previous)"
    r"|pod/[^:]*\.env\[TIDEGATE_GANG_SIZE\]"
)


def mixed(image, *, replicas, pods, shards, **metadata):
    cliques = [
        clique("front", image, replicas=pods, minAvailable=1),
        clique("shard", image),
    ]
    built = pcs("llm", cliques, [group("main", ["shard"], replicas=shards)], replicas=replicas)
    return built | {"metadata": built["metadata"] | metadata}


JOURNEYS = {
    "a clique's image": (one_clique(V1), one_clique(V2)),
    "a group's image and size": (one_group(V1, 3), one_group(V2, 2)),
    "everything grows": (
        mixed(V1, replicas=1, pods=1, shards=1),
        mixed(V2, replicas=2, pods=2, shards=2, labels={"team": "search"}),
    ),
    "everything shrinks": (
        mixed(V1, replicas=2, pods=2, shards=2, labels={"team": "search"}),
        mixed(V1, replicas=1, pods=1, shards=1),
    ),
    "a canary is promoted": (kfservice(custom(V1), custom(V2), 50), kfservice(custom(V2, 2))),
    "a model becomes a gang": (
        kfservice(custom(V1), labels={"team": "search"}),
        kfservice(gang(V2), annotations={"note": "big"}),
    ),
}


def with_short_probation(manifest):
    """Until it ends, the earlier revision is remembered on purpose."""
    spec = (manifest := copy.deepcopy(manifest))["spec"]
    if manifest["kind"] == "KFService":
        spec.setdefault("rollout", {})["probation"] = "1s"
        return manifest
    groups = spec["template"].get("podCliqueScalingGroups", [])
    members = {name for each in groups for name in each["cliqueNames"]}
    for each in groups + [c for c in spec["template"]["cliques"] if c["name"] not in members]:
        each.setdefault("rollingUpdate", {})["probation"] = "1s"
    return manifest


async def test_a_then_b_ends_as_a_fresh_b_does(world, tmp_path):
    async def reach(lane, manifest):
        await lane.apply(with_short_probation(manifest))
        await lane.until(lambda: is_complete(lane.get(manifest["kind"], _name(manifest))))

    async def compare(a, b, lane):
        def unlike():
            return [each for each in differences(fresh, lane.state()) if not HISTORY.match(each)]

        await lane.start()
        await reach(lane, b)
        await lane.quiet()
        fresh = lane.state()
        await lane.clear()

        await lane.start()
        await reach(lane, a)
        await reach(lane, b)

        await lane.until(lambda: not unlike(), lambda: "\n".join(unlike()))
        await lane.quiet()

    await prepare(world, routers=False)
    async with open_lanes(world, tmp_path, len(JOURNEYS)) as lanes:
        await share_out(lanes, ((what, partial(compare, *ab)) for what, ab in JOURNEYS.items()))


def _name(manifest):
    return manifest["metadata"]["name"]
