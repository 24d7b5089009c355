"""Starts updates in a `Fleet` of one node, and moves them on at a chosen pace."""

from tests.proofs.endings import outcome
from tests.proofs.fleet import Fleet
from tests.proofs.workloads import TICK, Workload

NODE = "node"
TIMEOUT = 500  # of a set whose patience is 1


def updating(workloads, *, spare, image="v2", lingering=False, **changes):
    fleet = Fleet.on({NODE: 1000}, lingering=lingering)
    for number, workload in enumerate(workloads):
        fleet.apply(f"s{number}", workload)
    fleet.calm_down()
    fleet.pass_time(TICK)
    fleet.reconcile()
    fleet.cluster.nodes[NODE] -= fleet.cluster.free(NODE) - spare
    for owner in fleet.cluster.witnesses:
        fleet.apply(owner, fleet.workload(owner).edit(image=image, **changes))
    return fleet


def place_all(fleet):
    cluster = fleet.cluster
    while True:
        fleet.reconcile()
        waiting = [each for each in cluster.pods.values() if cluster.schedulable(each)]
        if not waiting and not cluster.terminating:
            return
        cluster.reap()
        for live in waiting:
            cluster.schedule(live)


def start(fleet, limit=None):
    for live in list(filter(fleet.cluster.startable, fleet.cluster.pods.values()))[:limit]:
        fleet.cluster.make_ready(live)
    fleet.reconcile()


def finish_slowly(fleet, owners):
    """Each pod takes most of its readyTimeout, so a second turn in line outlasts any clock."""
    for _ in range(200):
        place_all(fleet)
        endings = {outcome(fleet.cluster, owner) for owner in owners}
        if None not in endings:
            return endings
        fleet.pass_time(0.8 * TIMEOUT, place_all)
        start(fleet)
    raise AssertionError(fleet.cluster.describe())


def all_at_once(*components):
    """An update of a set that is wholly broken, so that every unit is replaced together."""
    fleet = updating([Workload(components)], spare=0)
    for live in list(fleet.cluster.pods.values()):
        fleet.cluster.crash(live)
    place_all(fleet)
    return fleet
