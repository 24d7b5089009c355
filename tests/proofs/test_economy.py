"""Work that a pass must not leave for the API server, or for the garbage collector."""

import gc

import pytest

from controller.api import labels
from controller.planning.workload.layout import PlannedUnit
from tests.proofs.cluster import GANG
from tests.proofs.driving import NODE, place_all, start, updating
from tests.proofs.fleet import Fleet
from tests.proofs.space import a_set, component


def placed(workload):
    fleet = Fleet.on({NODE: 100})
    fleet.apply("s0", workload)
    place_all(fleet)
    return fleet


def representatives(fleet):
    pods = fleet.cluster.pods.values()
    return [each.unit.index for each in pods if labels.REPRESENTATIVE in each.pod.metadata.labels]


@pytest.mark.parametrize("grouped", [False, True])
def test_a_gang_is_made_with_its_pod_references(grouped):
    cluster = placed(a_set(component(3, grouped=grouped), replicas=2)).cluster
    groups = (each for gang in cluster.all(GANG).values() for each in gang.spec.podgroups)
    assert sorted(pod.name for each in groups for pod in each.pod_references) == sorted(
        cluster.pods
    )


def test_the_pod_that_an_hpa_reads_moves_only_once_the_set_has_served():
    fleet = placed(a_set(component(3, minimum=2)))
    first, second, third = sorted(fleet.cluster.pods.values(), key=lambda each: each.unit.index)
    seen = []
    for live in (third, second, first):
        fleet.cluster.make_ready(fleet.cluster.pods[live.name])
        fleet.pass_time(1)
        seen.append(representatives(fleet))
    assert seen == [[0], [1], [0]]


def test_a_pass_frees_its_units_with_no_collection():
    def units():
        return sum(type(each) is PlannedUnit for each in gc.get_objects())

    fleet = updating([a_set(component(10))], spare=1)
    place_all(fleet)
    gc.collect()
    gc.disable()
    try:
        before = units()
        start(fleet)
        assert units() - before < 10  # a pass lays out all ten
    finally:
        gc.enable()
