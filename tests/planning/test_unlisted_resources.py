"""Resources that no node has in `allocatable`, as with DRA or a scheduler extender."""

import pytest

from controller.api.core.builtin import Taint
from controller.api.core.demand import Constraints
from controller.api.core.pod import Pod
from controller.kube.objects import Key, ObjectMeta
from controller.planning.placement.claims import Claim, Needs, Owner
from controller.planning.placement.queue import Queue
from controller.planning.simulation.ledger import ClusterState, Ledger
from tests.planning.support import GPU, demand, node, pod, room_of

SHARE = "example.com/gpumem"


def ask(queue, owner, *demands):
    claim = Claim("gang", tuple(("main", each) for each in demands))
    return queue.submit(Owner("PodCliqueSet", Key("", owner)), Needs((claim,)), 0)["gang"]


def with_share(asked, resource=SHARE):
    return asked._replace(requests=(*asked.requests, (resource, 3000)))


@pytest.mark.parametrize("resource", [SHARE, "deviceclass.resource.kubernetes.io/gpu"])
def test_it_is_left_to_the_scheduler_and_the_rest_is_still_reserved(resource):
    queue, half = Queue(room_of([node("a")])), with_share(demand(4), resource)

    first, second = ask(queue, "first", half, half), ask(queue, "second", half)

    assert first.admitted and first.cause.expected
    assert f"needs 6 {resource}, which no node that it selects lists" in first.cause.message
    assert not second.admitted and f"needs 4 {GPU}, 0 free" in second.cause.message


def test_only_the_nodes_that_the_pod_selects_are_asked():
    nodes = [node("plug-in"), node("dra", gpus=0, labelled={"pool": "dra"})]
    queue = Queue(room_of(nodes, [pod("plug-in", 8)]))
    in_pool = Constraints(node_selector=(("pool", "dra"),))

    assert not ask(queue, "anywhere", demand(1)).admitted
    assert ask(queue, "picky", demand(1, constraints=in_pool)).admitted


@pytest.mark.parametrize(
    "closed", [{"unschedulable": True}, {"taints": (Taint("gpu", effect="NoSchedule"),)}]
)
def test_a_resource_on_closed_nodes_is_lacking(closed):
    queue = Queue(room_of([node("cpu", gpus=0), node("gpu", **closed)]))
    assert not ask(queue, "llm", demand(1)).admitted


def test_it_is_counted_while_some_node_lists_it():
    room = room_of([node("cpu", gpus=0)])
    assert room.unlisted(demand(8)) == (GPU,)
    room.set_node(node("gpu", gpus=1))
    assert room.unlisted(demand(8)) == ()
    room.remove_node("gpu")
    assert room.unlisted(demand(8)) == (GPU,)


def test_a_pool_at_zero_nodes_still_gets_one_gang_at_a_time():
    queue = Queue(room_of([node("cpu", gpus=0)]), elastic=True)
    assert [ask(queue, owner, demand(8)).admitted for owner in "ab"] == [True, False]


def test_a_plan_counts_on_it_only_if_a_pod_has_got_it():
    def place(*running):
        ledger = Ledger(ClusterState([node("a", gpus=0)], running, {}))
        return ledger.place({"main": [Pod(ObjectMeta("new"), demand(8))]})

    assert place().startswith(f"needs 8 {GPU}, which no node that it selects lists")
    assert [each.node for each in place(pod("a", 8))] == ["a"]
