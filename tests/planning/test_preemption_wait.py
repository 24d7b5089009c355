"""How long a gang may stay partly placed while the scheduler preempts for it."""

import pytest

from controller.planning.workload.layout import PodSlot
from controller.planning.workload.needs import placement_deadline
from tests.planning.support import pod

START, TIMEOUT = 1000, 60


@pytest.mark.parametrize(
    ("other", "deadline"),
    [
        ({}, 1061),
        ({"on": "a", "scheduled_at": 1030}, 1061),
        ({"nominated_node": "a"}, 1601),
        ({"on": "a", "scheduled_at": 1200}, 1261),
        ({"on": "a", "scheduled_at": 1590}, 1601),
    ],
    ids=["refused", "bound in time", "preempting", "bound after preempting", "bound at the end"],
)
def test_the_deadline_of_a_gang_with_one_refused_pod(other, deadline):
    slots = [PodSlot(None, None, 0, each) for each in (pod(), pod(**other))]
    assert placement_deadline(slots, START, TIMEOUT) == deadline
