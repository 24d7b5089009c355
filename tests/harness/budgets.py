"""What a PodCliqueSet's spec allows, worked out afresh and with no product code."""

import itertools
import re
from typing import NamedTuple

INDICES = "tidegate.io/indices"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


class Budget(NamedTuple):
    floor: int
    ceiling: int
    minimum: int
    wanted: frozenset  # the indices of units that are not surge


def _amount(value, replicas, *, round_up):
    if not isinstance(value, str):
        return value
    whole, remainder = divmod(int(value.removesuffix("%")) * replicas, 100)
    return whole + (round_up and remainder > 0)


def first_indices(count, vacant=""):
    skipped = {int(each) for each in re.findall(r"\d+", vacant)}
    free = (index for index in itertools.count() if index not in skipped)
    return frozenset(itertools.islice(free, count))


def in_order(order, count):
    """The first indices by the annotation INDICES, such as `3,0-1`, and then the free ones."""
    runs = [[int(end) for end in run.split("-")] for run in order.split(",") if run]
    listed = [index for run in runs for index in range(run[0], run[-1] + 1)]
    return (*listed, *(index for index in range(count) if index not in listed))[:count]


def budget(rolling_update, replicas, min_available, *, without_surge=False, vacant="", order=""):
    default = int(
        rolling_update.get("onNodeDrain") == "Surge" or rolling_update.get("keepSurge", 0)
    )
    surge = _amount(rolling_update.get("maxSurge", default), replicas, round_up=True)
    unavailable = _amount(rolling_update.get("maxUnavailable", 0), replicas, round_up=False)
    surging = surge > 0 and not without_surge
    if not surging:
        unavailable = max(unavailable, 1)
    floor = min(replicas, max(replicas - unavailable, min_available))
    if not surging:
        floor = min(floor, replicas - 1)
    minimum = min(min_available, replicas)
    wanted = frozenset(in_order(order, replicas)) if order else first_indices(replicas, vacant)
    return Budget(max(floor, 0), replicas + surge, minimum, wanted)


def termination_delay(template):
    parts = re.findall(r"([\d.]+)([a-zµ]+)", template.get("terminationDelay", "4h"))
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def clique_entry(template, name):
    return next((each for each in template["cliques"] if each["name"] == name), None)


def group_entry(template, name):
    groups = template.get("podCliqueScalingGroups", ())
    return next((each for each in groups if each["name"] == name), None)


def images_of(pod_spec):
    containers = [*(pod_spec.get("initContainers") or ()), *(pod_spec.get("containers") or ())]
    added = ("tidegate-wait", "grove-initc")
    return tuple(each.get("image") for each in containers if each.get("name") not in added)
