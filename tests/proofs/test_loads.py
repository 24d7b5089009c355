"""How many model loads in a row an update or a drain takes, with the real reconcilers."""

import pytest

from controller.api import labels
from tests.proofs.driving import NODE, finish_slowly, place_all, start, updating
from tests.proofs.endings import check_ending, outcome
from tests.proofs.space import a_service, a_set, component
from tests.proofs.workloads import TICK

both_kinds = pytest.mark.parametrize("grouped", [False, True])


def loads_in_a_row(fleet, ending="complete"):
    loads = 0
    while place_all(fleet) or any(map(fleet.cluster.startable, fleet.cluster.pods.values())):
        start(fleet)
        loads += 1
    assert outcome(fleet.cluster, "s0") == ending
    check_ending(fleet.cluster, "s0")
    return loads


def indices(fleet):
    return sorted(unit.index for unit in fleet.cluster.units())


def begun(fleet):
    return {each.unit.replica for each in fleet.cluster.pods.values() if each.image != "v1"}


def edit(fleet, **changes):
    fleet.apply("s0", fleet.workload("s0").edit(**changes))


@both_kinds
@pytest.mark.parametrize(
    ("workload", "spare", "loads"),
    [
        (a_set(component(3)), 1, 4),
        (a_set(component(1, keeps=True)), 1, 1),
        (a_set(component(3, keeps=True)), 1, 3),
        (a_set(component(5, (2, 0), keeps=True)), 2, 3),
        (a_set(component(4, (3, 0), keeps=True)), 2, 2),
        (a_set(component(4, (1, 1), keeps=True)), 1, 2),
        (a_set(component(1, keeps=True), replicas=3), 3, 3),
        (a_set(component(1, keeps=True), replicas=5, at_once=2), 2, 3),
        (a_set(component(1, keeps=True), replicas=4, at_once=4), 2, 2),
        (a_set(component(2, keeps=True), replicas=2, at_once=2), 2, 2),
        (a_set(component(1, (0, 1)), replicas=4, at_once=2), 0, 2),
    ],
)
def test_an_update_and_its_rollback_take_the_fewest(workload, spare, loads, grouped):
    fleet = updating([workload.edit(grouped=grouped)], spare=spare * (1 + grouped))
    assert loads_in_a_row(fleet) == loads
    updated = fleet.workload("s0")
    fleet.apply("s0", updated._replace(abort=updated.revision))
    assert loads_in_a_row(fleet, "rolled back") == loads


@both_kinds
@pytest.mark.parametrize(
    ("workload", "loads"),
    [(a_set(component(2)), 2), (a_set(component(2, keeps=True)), 1), (a_service(2), 1)],
)
def test_a_drained_unit(workload, loads, grouped):
    fleet = updating([workload.edit(grouped=grouped, moves=True)], spare=4, image="v1")
    fleet.cluster.cordon_under(next(iter(fleet.cluster.pods.values())))
    fleet.restart()  # no real pod changes its node
    assert loads_in_a_row(fleet) == loads


@both_kinds
def test_indices_stay_below_the_ceiling_and_scaling_goes_by_position(grouped):
    fleet = updating([a_set(component(3, grouped=grouped, keeps=True))], spare=4)
    seen = []
    for image in ("v2", "v3", "v4", "v5", "v6"):
        edit(fleet, image=image)
        loads_in_a_row(fleet)
        seen.append(indices(fleet))
    assert seen == [[0, 1, 3], [0, 2, 3], [1, 2, 3], [0, 1, 2], [0, 1, 3]]
    for replicas, expected in ((4, [0, 1, 2, 3]), (2, [0, 3]), (1, [3]), (3, [0, 1, 3])):
        edit(fleet, replicas=replicas)
        loads_in_a_row(fleet)
        assert indices(fleet) == expected

    edit(fleet, keeps=False, image="v7")
    assert (loads_in_a_row(fleet), indices(fleet)) == (4, [0, 1, 3])


def test_a_base_gang_with_gaps_is_made_again_whole():
    workload = a_set(component(3, grouped=True, minimum=2, keeps=True))
    fleet = updating([workload], spare=2)
    loads_in_a_row(fleet)
    for live in list(fleet.cluster.pods.values()):
        fleet.cluster.lose(live)
    fleet.cluster.resize(NODE, 3)
    place_all(fleet)
    assert not any(each.pod.node for each in fleet.cluster.pods.values())
    fleet.cluster.resize(NODE, 4)
    place_all(fleet)
    assert {x.unit.index for x in fleet.cluster.pods.values() if x.pod.node} == {3, 0}


def test_a_paused_updates_surge_is_not_kept_for_a_drained_old_unit():
    fleet = updating([a_set(component(2, keeps=True, moves=True))], spare=2)
    place_all(fleet)
    fleet.apply("s0", fleet.workload("s0")._replace(paused=True))
    start(fleet)
    fleet.cluster.cordon_under(next(x for x in fleet.cluster.pods.values() if x.image == "v1"))
    fleet.restart()  # no real pod changes its node
    fleet.run()
    running = sorted((x.unit.index, x.image, x.pod.node) for x in fleet.cluster.pods.values())
    assert running == [(0, "v1", NODE), (1, "v1", NODE), (2, "v2", NODE)]


def test_replicas_that_share_one_spare_unit_wait_with_their_clocks_stopped():
    workload = a_set(component(1, name="a"), component(1, name="b"), replicas=3, at_once=3)
    for keeps in (False, True):
        fleet = updating([workload.edit(keeps=keeps)], spare=1)
        assert finish_slowly(fleet, ["s0"]) == {"complete"}


def test_a_lowered_limit_lets_those_that_have_begun_finish():
    fleet = updating([a_set(component(1, keeps=True), replicas=4, at_once=2)], spare=4)
    place_all(fleet)
    fleet.apply("s0", fleet.workload("s0")._replace(at_once=1))
    place_all(fleet)
    updating_now = fleet.cluster.status("s0").update_progress.currently_updating
    assert begun(fleet) == {each.replica_index for each in updating_now} == {0, 1}
    assert loads_in_a_row(fleet) == 3


def test_no_further_replica_begins_while_an_updated_one_is_down():
    fleet = updating([a_set(component(1, keeps=True), replicas=5, at_once=2)], spare=4)
    place_all(fleet)
    start(fleet)
    place_all(fleet)
    fleet.cluster.crash(next(x for x in fleet.cluster.pods.values() if x.unit.replica == 0))
    for live in list(fleet.cluster.pods.values()):
        if not live.crashed and fleet.cluster.startable(live):
            fleet.cluster.make_ready(live)
    place_all(fleet)
    assert begun(fleet) == {0, 1, 2, 3}
    fleet.pass_time(TICK)
    assert fleet.cluster.status("s0").rollout.abort.reason == "NotReady"


def test_only_a_ready_predecessors_node_is_preferred():
    fleet = updating([a_set(component(2, (0, 1)))], spare=0)
    fleet.cluster.crash(next(x for x in fleet.cluster.pods.values() if x.unit.index == 0))
    loads_in_a_row(fleet)
    notes = {x.unit.index: x.pod.metadata.annotations for x in fleet.cluster.pods.values()}
    assert {index: each.get(labels.PREFERS) for index, each in notes.items()} == {0: None, 1: NODE}
