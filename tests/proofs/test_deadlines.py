"""Deadlines pass when they should, and only then: P5 is easy to keep by aborting too soon."""

import random

import pytest

from controller.api.conditions import find
from tests.proofs.driving import TIMEOUT, all_at_once, finish_slowly, place_all, start, updating
from tests.proofs.fleet import Fleet
from tests.proofs.workloads import Component, Workload


def aborted(fleet):
    return fleet.cluster.status("s0").abort is not None


@pytest.mark.parametrize("grouped", [False, True])
def test_ten_updates_with_room_for_one_surge_all_complete(grouped):
    component = Component(grouped=grouped, replicas=2)
    fleet = updating([Workload((component,))] * 10, spare=component.unit_gpus)
    assert finish_slowly(fleet, fleet.cluster.witnesses) == {"complete"}


def random_workloads(chance, **settings):
    def component(name, after):
        replicas = chance.randint(1, 3)
        budget = chance.choice([(1, 0), (1, 0), (2, 0), (0, 1), (1, 1)])
        counts = replicas, chance.randint(1, replicas), *budget
        return Component(name, chance.random() < 0.5, *counts, after=after, **settings)

    def workload():
        parents = ("", "a", "b") if chance.random() < 0.3 else ("", "", "")
        components = map(component, "abc"[: chance.randint(1, 3)], parents)
        return Workload(tuple(components), chance.randint(1, 2))

    return [workload() for _ in range(chance.randint(1, 3))]


def largest_unit(workloads):
    return max(each.unit_gpus for workload in workloads for each in workload.components)


@pytest.mark.parametrize("seed", range(6))
def test_good_updates_complete_if_there_is_room_for_the_largest_surge_unit(seed):
    chance = random.Random(seed)
    workloads = random_workloads(chance)
    fleet = updating(workloads, spare=largest_unit(workloads), lingering=chance.random() < 0.5)
    assert finish_slowly(fleet, fleet.cluster.witnesses) == {"complete"}, fleet.cluster.describe()


@pytest.mark.parametrize("seed", range(3))
def test_good_updates_complete_on_a_full_cluster_if_they_may_go_without_surge(seed):
    chance = random.Random(seed)
    workloads = random_workloads(chance, on_schedule="ContinueWithoutSurge")
    fleet = updating(workloads, spare=chance.randint(0, 1), lingering=chance.random() < 0.5)
    assert finish_slowly(fleet, fleet.cluster.witnesses) == {"complete"}, fleet.cluster.describe()


@pytest.mark.parametrize("seed", range(3))
def test_updates_that_go_bad_half_way_get_back_in_the_room_that_they_had(seed):
    chance = random.Random(seed)
    workloads = random_workloads(chance)
    fleet = updating(workloads, spare=largest_unit(workloads), lingering=chance.random() < 0.5)
    for _ in range(chance.randint(0, 4)):
        place_all(fleet)
        start(fleet)
    for owner in fleet.cluster.witnesses:
        fleet.apply(owner, fleet.workload(owner).edit(image="bad"))
    assert finish_slowly(fleet, fleet.cluster.witnesses) == {"rolled back"}, (
        fleet.cluster.describe()
    )


@pytest.mark.parametrize(
    "sizes",
    [
        [[(False, 1)], [(True, 1)], [(False, 1)]],  # a later, smaller surge must not starve it
        [[(False, 1), (True, 2)]],  # a component's surge units take turns in the same room
    ],
)
def test_a_large_surge_unit_keeps_its_place_in_line(sizes):
    workloads = [
        Workload(
            tuple(
                Component(name, grouped, surge=surge)
                for name, (grouped, surge) in zip("ab", components, strict=False)
            )
        )
        for components in sizes
    ]
    fleet = updating(workloads, spare=2)
    assert finish_slowly(fleet, fleet.cluster.witnesses) == {"complete"}


@pytest.mark.parametrize("lingering", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_waiting_gang_never_takes_the_room_that_an_update_frees(grouped, lingering):
    component = Component(grouped=grouped, surge=0, unavailable=1)
    fleet = updating([Workload((component,))], spare=0, image="v1", lingering=lingering)
    fleet.apply("rival", Workload((component._replace(replicas=1),)))
    fleet.pass_time(10)
    fleet.apply("s0", fleet.workload("s0").edit(image="v2"))
    assert finish_slowly(fleet, ["s0"]) == {"complete"}


def delete_the_stuck_pods(fleet):
    for live in list(fleet.cluster.pods.values()):
        if not live.pod.ready:
            fleet.cluster.delete(live.name)


def flicker(fleet):
    stuck = [each.name for each in fleet.cluster.pods.values() if not each.pod.ready]
    start(fleet)
    for name in stuck:
        fleet.cluster.crash(fleet.cluster.pods[name])


@pytest.mark.parametrize("meddle", [delete_the_stuck_pods, Fleet.restart, flicker])
@pytest.mark.parametrize(("surge", "spare"), [(1, 0), (1, 2), (0, 0)])
@pytest.mark.parametrize("grouped", [False, True])
def test_meddling_resets_no_clock(grouped, surge, spare, meddle):
    component = Component(grouped=grouped, surge=surge, unavailable=1 - surge, min_ready=10)
    fleet = updating([Workload((component,))], spare=spare)
    fleet.cluster.wait(100)
    for _ in range(4):
        place_all(fleet)
        fleet.pass_time(0.24 * TIMEOUT)
        assert not aborted(fleet)
        if meddle is not flicker or spare or not surge:
            meddle(fleet)
    place_all(fleet)
    fleet.pass_time(0.05 * TIMEOUT)
    assert aborted(fleet)


@pytest.mark.parametrize("replicas", [2, 20])
def test_a_pause_costs_no_unit_any_time(replicas):
    fleet = all_at_once(Component(replicas=replicas))
    fleet.apply("s0", fleet.workload("s0")._replace(paused=True))
    fleet.pass_time(10 * TIMEOUT)
    fleet.apply("s0", fleet.workload("s0")._replace(paused=False))
    fleet.pass_time(10)
    start(fleet, replicas - 1)
    assert finish_slowly(fleet, ["s0"]) == {"complete"}


@pytest.mark.parametrize(("parents", "children"), [(1, 2), (1, 20), (20, 2)])
def test_the_ready_clock_stands_still_behind_a_parent_that_is_being_timed(parents, children):
    first = Component("a", replicas=parents, min_available=parents)
    second = Component("b", replicas=children, after="a")
    fleet = all_at_once(first, second)
    fleet.pass_time(0.8 * TIMEOUT)
    start(fleet)
    fleet.pass_time(0.8 * TIMEOUT)
    start(fleet, children - 1)
    start(fleet)
    assert finish_slowly(fleet, ["s0"]) == {"complete"}


def test_an_update_whose_deletes_are_refused_stalls_and_says_so():
    fleet = updating([Workload((Component(surge=0, unavailable=1),))], spare=0)
    fleet.cluster.refused = frozenset({"delete Pod"})
    stalls = []
    for seconds in (0, TIMEOUT - 5, 10):
        fleet.pass_time(seconds)
        fleet.run_pass("s0")
        stalls.append(find(fleet.cluster.status("s0").conditions, "Stalled"))
    assert [each and each.message for each in stalls] == [None, None, "denied by policy"]


@pytest.mark.parametrize("at_once", [1, 4, 16])
def test_a_ready_clock_counts_from_placement_while_the_controller_was_down(at_once):
    workload = Workload((Component(replicas=1),), replicas=at_once, at_once=at_once)
    fleet = updating([workload], spare=at_once)
    fleet.pass_time(1)
    for live in list(filter(fleet.cluster.schedulable, fleet.cluster.pods.values())):
        fleet.cluster.schedule(live)
    fleet.cluster.wait(0.8 * TIMEOUT)
    fleet.restart()
    fleet.pass_time(0.1 * TIMEOUT)
    assert not aborted(fleet)
    fleet.pass_time(0.2 * TIMEOUT)
    assert aborted(fleet)
