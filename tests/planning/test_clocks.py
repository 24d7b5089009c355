"""The supervisor's stopwatches."""

from hypothesis import given
from hypothesis import strategies as st

from controller.api.rollout import Clocks
from controller.planning.rollout.budget import Timeouts
from controller.planning.rollout.clocks import Wait, advance, elapsed, halt, next_deadline
from tests.planning.support import seeded

TIMEOUTS = Timeouts(schedule=600, ready=1800)
UNPLACED, PLACED = Wait(since=1000), Wait(since=1000, placed_at=1100)


def after(*waits):
    clocks = Clocks()
    for now, wait in waits:
        clocks = advance(clocks, wait, now)
    return clocks


def deadline(clocks, lasting_error=False):
    found = next_deadline(clocks, TIMEOUTS, lasting_error=lasting_error)
    return found and (found.at, found.clock)


def test_clocks_start_from_the_clusters_timestamps_and_not_from_the_pass():
    assert deadline(after((1500, UNPLACED))) == (1600, "schedule")
    assert deadline(after((1500, PLACED))) == (2900, "ready")


def test_a_timestamp_from_the_future_starts_a_clock_now():
    assert deadline(after((900, UNPLACED))) == (1500, "schedule")
    assert deadline(after((900, PLACED))) == (2700, "ready")


def test_losing_a_placed_pod_resumes_one_clock_and_leaves_the_other_running():
    clocks = after((1000, UNPLACED), (1100, PLACED), (2000, Wait(since=2000)))
    assert deadline(clocks) == (2500, "schedule")
    assert deadline(advance(clocks, Wait(2000, placed_at=2010), 2010)) == (2900, "ready")


def test_a_lasting_error_is_timed_across_pulls_until_the_container_starts():
    failing = PLACED._replace(lasting_error=True)
    clocks = after((1200, failing), (1300, PLACED))
    assert deadline(clocks) == (2900, "ready")
    assert deadline(advance(clocks, failing, 1400), lasting_error=True) == (1500, "ready")
    assert advance(clocks, PLACED._replace(started=True), 1400).error is None


def test_halted_clocks_have_no_deadline_and_resume_where_they_stopped():
    clocks = halt(after((1000, UNPLACED)), 1200)
    assert deadline(clocks) is None
    assert deadline(advance(clocks, UNPLACED, 9000)) == (9400, "schedule")


@seeded
@given(st.lists(st.tuples(st.integers(0, 500), st.booleans(), st.booleans()), max_size=12))
def test_the_clocks_add_up_the_time_that_counts_and_an_unchanged_wait_writes_nothing(periods):
    now, unplaced_for, since_placed, was_placed = 1000, 0, 0, False
    clocks = advance(Clocks(), UNPLACED, now)
    for seconds, placed, still in periods:
        wait = Wait(now, now if placed else None, standing_still=still)
        clocks = advance(clocks, wait, now)
        now, was_placed = now + seconds, was_placed or placed
        assert advance(clocks, wait, now) == clocks
        unplaced_for += seconds * (not still and not placed)
        since_placed += seconds * (not still and was_placed)
    assert elapsed(clocks.schedule, now) == unplaced_for
    assert (elapsed(clocks.ready, now) if clocks.ready else 0) == since_placed
