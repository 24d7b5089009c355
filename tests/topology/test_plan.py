"""What `plan` foresees for gangs that must stay in one rack."""

import json

import msgspec
import pytest

from controller.api.core.builtin import Node, NodeStatus
from controller.api.grove.podcliqueset import SetSpec, SetStatus
from controller.api.grove.revision import Revision, with_defaults
from controller.api.grove.topology import TopologyBinding
from controller.kube.objects import ObjectMeta
from controller.local.racks import BINDING, RACK
from controller.planning.kinds.leaderworkerset import set_for
from controller.planning.simulation.ledger import ClusterState, Ledger
from controller.planning.simulation.sets import SetSimulation
from controller.planning.workload.inputs import SetPlanInput
from controller.planning.workload.observed import Children
from tests.leaderworkerset.support import PREFIX, decoded, leader_worker_set
from tests.sets.manifests import GPU, clique, group, pcs

IN_A_RACK = {"topologyName": "local", "pack": {"required": "rack"}}
BINDINGS = {"local": msgspec.convert(BINDING, TopologyBinding)}


def shortfall(owner, spec, *racks, bindings=BINDINGS):
    """Of creating it, in racks that have these numbers of 8-GPU nodes."""
    room = NodeStatus({GPU: 8, "pods": 110})
    nodes = [
        Node(ObjectMeta(f"node-{rack}-{n}", labels={RACK: f"r{rack}"}), status=room)
        for rack, size in enumerate(racks)
        for n in range(size)
    ]
    spec = with_defaults(spec, None)
    revision, empty = Revision.of(spec.template), Children({}, {}, {}, {})
    start = SetPlanInput(owner, spec, revision, SetStatus(), {revision.hash: revision}, empty, 1e9)
    return SetSimulation(start, Ledger(ClusterState(nodes, [], {}, bindings))).update().shortfall


def as_set(manifest):
    return ObjectMeta("llm", "ml"), msgspec.convert(manifest["spec"], SetSpec)


@pytest.mark.parametrize(
    "manifest",
    [
        pcs("llm", [clique(name, gpus=8) for name in "abc"], topologyConstraint=IN_A_RACK),
        pcs("llm", [clique("a", replicas=3, gpus=8) | {"topologyConstraint": IN_A_RACK}]),
        pcs(
            "llm",
            [clique("a", gpus=8)],
            [group("main", ["a"], replicas=3, minAvailable=3)],
            topologyConstraint=IN_A_RACK,
        ),
    ],
)
def test_a_base_gang_is_placed_whole(manifest):
    assert shortfall(*as_set(manifest), 1, 3, 2) == ""
    assert shortfall(*as_set(manifest), 1, 2) == (
        f"gang llm-0: needs 24 {GPU} in one rack; the best, r1, has 16 free"
    )


def test_a_missing_binding_is_named():
    manifest = pcs("llm", [clique("a")], topologyConstraint=IN_A_RACK)
    said = shortfall(*as_set(manifest), 1, bindings={})
    assert said.startswith("any new pod: there is no ClusterTopologyBinding local")


def test_a_group_that_finds_every_rack_taken_by_another_says_so():
    manifest = leader_worker_set(replicas=3, gpus=1)
    manifest["metadata"]["annotations"] = {PREFIX + "exclusive-topology": RACK}
    owned = set_for(decoded(manifest))
    assert shortfall(owned.metadata, owned.spec, 1, 1, 1) == ""
    said = shortfall(owned.metadata, owned.spec, 1, 1)
    assert said.endswith(
        f"needs 2 {GPU} in one rack; the nodes that have room are ruled out by pod anti-affinity"
    )


async def test_a_binding_in_the_files_counts_as_applied(world):
    await world.nodes.add(1, labels={RACK: "r0"})
    items = [pcs("llm", [clique("a")], topologyConstraint=IN_A_RACK), BINDING]
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    done = await world.tidegate("plan", "-f", "-", stdin=listing)
    assert done.returncode == 0 and "Rollout   fits" in done.stdout
