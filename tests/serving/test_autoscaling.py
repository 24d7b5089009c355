import pytest

from controller.planning.serving.autoscaling import TICK_SECONDS, Load, Scaling, autoscale
from controller.planning.serving.observed import ObservedRevision, Replica

NOW = 10_000.0
OPEN = Scaling(minimum=0, maximum=100, target=1, window=60)


def decide(current, stable=0.0, panic=None, *, scaling=OPEN, ready=None, routed=1000, **load):
    """`ready` has the age of each ready replica, and `routed` is an age too."""
    ages = [1000] * current if ready is None else ready
    return autoscale(
        scaling,
        Load(stable, stable if panic is None else panic, **{"known_for": 1000} | load),
        current=current,
        placed=len(ages),
        ready_since=tuple(NOW - age for age in ages),
        routed_at=NOW - routed,
        now=NOW,
    )


@pytest.mark.parametrize(("load", "replicas"), [(0.001, 1), (1, 1), (1.02, 1), (1.2, 2), (6, 6)])
def test_one_replica_for_each_request_in_flight(load, replicas):
    assert decide(1, load).replicas == replicas


def test_the_target_divides_and_the_bounds_hold():
    assert decide(2, 25, scaling=Scaling(0, 100, 10, 60)).replicas == 3
    assert decide(2, 25, scaling=Scaling(0, 4, 1, 60)).replicas == 4
    assert decide(9, 0, scaling=Scaling(0, 4, 1, 60), known_for=None).replicas == 4
    assert decide(0, 0, scaling=Scaling(2, 4, 1, 60)).replicas == 2


def test_with_no_maximum_it_grows_only_a_little_past_what_is_placed():
    def grown(current, placed, load=500, minimum=0):
        scaling = Scaling(minimum, 10_000, 1, 60, unbounded=True)
        return decide(
            current, load, scaling=scaling, ready=[1000] * placed, in_flight=load
        ).replicas

    assert [grown(0, 0), grown(4, 2), grown(6, 2), grown(100, 100)] == [4, 6, 6, 150]
    assert grown(6, 6, load=7) == 7
    assert grown(20, 2) == 20  # pods that lost their nodes are still wanted
    assert grown(0, 0, minimum=9) == 9
    assert decide(2, 50).replicas == 50  # a maximum is the owner's word on how far to go


def test_a_held_request_wakes_a_revision_before_any_average_shows_it():
    assert decide(0, in_flight=1).replicas == 1


def test_a_burst_panics_and_the_peak_holds_for_a_window():
    assert decide(2, 2, 3).replicas == 2
    burst = decide(2, 2, 8)
    assert (burst.replicas, burst.panicked_at) == (8, NOW)
    assert decide(8, 1, panicked_at=NOW - 59).replicas == 8
    calm = decide(8, 1, panicked_at=NOW - 60)
    assert (calm.replicas, calm.panicked_at) == (4, None)  # by half at most


@pytest.mark.parametrize("known_for", [None, 0, 59])
def test_load_that_is_not_known_for_a_whole_window_can_only_grow_it(known_for):
    assert decide(6, 1, known_for=known_for).replicas == 6
    assert decide(6, 9, known_for=known_for).replicas == 9


def test_the_idle_clock_starts_once_ready_and_routed():
    assert decide(1, ready=[]).replicas == 1
    assert decide(1, ready=[50]).recheck_at == NOW + 10
    assert decide(1, routed=40).recheck_at == NOW + 20
    assert decide(1, ready=[60], routed=60).replicas == 0


def test_it_ticks_only_while_a_tick_could_change_something():
    assert decide(1, 0.5).recheck_at == NOW + TICK_SECONDS
    assert decide(0).recheck_at is None
    assert decide(1, ready=[]).recheck_at is None
    assert decide(3, known_for=None).recheck_at is None
    assert decide(2, 9, scaling=Scaling(2, 2, 1, 60)).recheck_at is None


def test_scale_in_drops_unready_replicas_and_then_idle_ones():
    busy, idle = (
        {"placed_at": 1, "ready_since": 1, "in_flight": 1},
        {"placed_at": 1, "ready_since": 1},
    )
    revision = ObservedRevision(
        replicas=(Replica(0), Replica(1, **idle), Replica(2, **idle), Replica(4, **busy))
    )
    kept = [sorted(each.index for each in revision.best(count)) for count in (5, 3, 2, 1)]
    assert kept == [[0, 1, 2, 3, 4], [1, 2, 4], [1, 4], [4]]
