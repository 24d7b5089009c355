"""What the supervisor does when a unit's time is up."""

import pytest

from controller.api.rolling_update import RollingUpdate
from controller.api.rollout import Phase, Rollout
from controller.planning.diagnosis import Queued
from controller.planning.rollout.budget import Timeouts
from controller.planning.rollout.clocks import Wait
from controller.planning.rollout.deadlines import Awaited, supervise

UPDATING = Rollout(Phase.PROGRESSING, "v2", "v1")
UNPLACED, PLACED = Wait(since=0), Wait(since=0, placed_at=0)


def after(*moments, **settings):
    """Each moment is a time, how the one unit stands, and whether it is ready."""
    rollout, timeouts = UPDATING, Timeouts(schedule=100, ready=100)
    for now, wait, ready in moments:
        written = RollingUpdate(**settings)
        unit = Awaited(
            (0, "main", 0), "it", wait, written, timeouts, None, 0, not ready, False, True
        )
        rollout = supervise(rollout, [unit], kept=(), waiting_for="", settings="", now=now)
    return rollout


@pytest.mark.parametrize(("wait", "phase"), [(UNPLACED, "Progressing"), (PLACED, "RollingBack")])
def test_each_clock_has_its_own_policy(wait, phase):
    assert after((101, wait, False), on_schedule_timeout="Wait").phase == phase


def test_time_behind_a_paused_update_stalls_and_leaves_the_schedule_clock_unspent():
    blocked = UNPLACED._replace(queued=Queued.BLOCKED)
    behind = (0, blocked, False), (500, blocked, False)
    assert (after(*behind).overdue.policy, after(*behind).abort) == ("Wait", None)
    assert after(*behind, (501, UNPLACED, False)).timed[0].deadline.timestamp() == 601


def test_an_overdue_unit_stays_so_while_it_is_ready_between_crashes():
    assert after((101, PLACED, True), on_ready_timeout="Wait").overdue is None
    assert after((101, PLACED, False), (110, PLACED, True), on_ready_timeout="Wait").overdue
