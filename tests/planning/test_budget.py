"""From a `rollingUpdate` block to numbers."""

import pytest

from controller.api.rolling_update import RollingUpdate
from controller.planning.rollout.budget import budget_for, timeouts_for


@pytest.mark.parametrize(
    ("surge", "unavailable", "replicas", "minimum", "ceiling", "floor", "batch"),
    [
        (None, None, 3, 1, 3, 2, 1),
        (1, None, 3, 1, 4, 3, 1),
        (1, 1, 3, 1, 4, 2, 2),
        (1, 2, 3, 3, 4, 3, 3),  # minAvailable outranks maxUnavailable
        (0, 2, 3, 3, 3, 2, 2),  # but with no surge one unit must be able to go
        (0, 1, 1, 1, 1, 0, 1),
        (1, 0, 2, 5, 3, 2, 1),  # minAvailable never counts for more than replicas
        ("25%", "25%", 10, 1, 13, 8, 5),
        ("1%", 0, 1, 1, 2, 1, 1),
        ("0%", "10%", 5, 1, 5, 4, 1),  # both round to 0
        ("100%", None, 7, 1, 14, 7, 7),
        ("7%", 0, 100, 1, 107, 100, 7),  # 0.07 * 100 is above 7 in floating point
        (0, "29%", 100, 1, 100, 71, 29),  # and 0.29 * 100 is below 29
        (0, 9, 3, 1, 3, 1, 9),
        (0, 1, 0, 1, 0, 0, 1),
    ],
)
def test_budget(surge, unavailable, replicas, minimum, ceiling, floor, batch):
    budget = budget_for(RollingUpdate(surge, unavailable), replicas, minimum)
    assert (budget.ceiling, budget.floor, budget.batch) == (ceiling, floor, batch)


@pytest.mark.parametrize(("unavailable", "floor"), [(0, 3), (2, 2)])
def test_without_surge_at_least_one_unit_may_go(unavailable, floor):
    budget = budget_for(RollingUpdate(2, unavailable), 4, 1, without_surge=True)
    assert (budget.surge, budget.floor) == (0, floor)


def probed(field="containers", **probe):
    return {field: [{"name": "main", "startupProbe": {"exec": {}, **probe}}]}


@pytest.mark.parametrize(
    ("pod_specs", "ready"),
    [
        ([{"containers": [{}], "initContainers": None}], 1800),
        ([probed()], 1800),
        ([probed(failureThreshold=360)], 4200),
        ([probed(), probed("initContainers", initialDelaySeconds=2000, periodSeconds=1)], 2603),
    ],
)
def test_the_default_ready_timeout_outlasts_the_startup_probe(pod_specs, ready):
    assert timeouts_for(RollingUpdate(), pod_specs) == (600, ready)


def test_written_timeouts_win_and_cap_the_time_for_a_lasting_error():
    settings = RollingUpdate(schedule_timeout="1h", ready_timeout="90s")
    timeouts = timeouts_for(settings, [probed(failureThreshold=360)])
    assert (*timeouts, timeouts.error) == (3600, 90, 90)
    assert timeouts_for(RollingUpdate(), []).error == 300
