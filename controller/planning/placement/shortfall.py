"""Words for why a gang does not fit."""

from collections import Counter
from collections.abc import Mapping, Sequence

from controller.api.core.demand import Demand, is_accelerator
from controller.api.core.quantity import format_milli
from controller.planning.diagnosis import GANG_INCOMPLETE, UNSCHEDULABLE, Cause
from controller.planning.placement.capacity import Amounts, Capacity, add
from controller.planning.placement.eligibility import objection
from controller.planning.placement.fit import FreeCapacity

_UNLISTED = "which no node that it selects lists as allocatable"


def explain(view: FreeCapacity, groups: Mapping[str, Sequence[Demand]]) -> Cause:
    """The cause for PodGroups that `view` can't hold together."""
    everyone = [demand for demands in groups.values() for demand in demands]
    short = [name for name, demands in groups.items() if view.fit(demands) is None]
    if 0 < len(short) < len(groups):
        shortfall = _shortfall(view, groups[short[0]])
        return Cause(GANG_INCOMPLETE, f"PodGroup {short[0]} is short: it {shortfall}")
    name = short[0] if short else _first_left_out(view, groups)
    return Cause(UNSCHEDULABLE, f"{_shortfall(view, everyone)}; PodGroup {name} is short")


def left_to_scheduler(capacity: Capacity, demands: Sequence[Demand]) -> Cause | None:
    """For pods that fit as far as the nodes tell. None if the nodes list all that they need."""
    name = min((name for each in set(demands) for name in capacity.unlisted(each)), default=None)
    if name is None:
        return None
    amount = format_milli(name, sum(dict(each.requests).get(name, 0) for each in demands))
    message = f"needs {amount} {name}, {_UNLISTED}; left to the scheduler"
    return Cause(UNSCHEDULABLE, message, expected=True)


def _first_left_out(view: FreeCapacity, groups: Mapping[str, Sequence[Demand]]) -> str:
    so_far: list[Demand] = []
    *earlier, last = groups
    for name in earlier:
        so_far += groups[name]
        if view.fit(so_far) is None:
            return name
    return last


def _shortfall(view: FreeCapacity, demands: Sequence[Demand]) -> str:
    shapes = list(dict.fromkeys(demands))
    needed: Amounts = {}
    for demand in demands:
        add(needed, demand.requests)
    resources = sorted(needed, key=lambda name: not is_accelerator(name))
    for demand in shapes:
        if not view.capacity.eligible(demand.constraints):
            wants = f"{format_milli(resources[0], needed[resources[0]])} {resources[0]}"
            return f"needs {wants}, 0 free: {_why_no_node(view, demand)}"
    pools = [view.capacity.eligible(each) for each in {demand.constraints for demand in shapes}]
    nodes = pools[0] if len(pools) == 1 else set().union(*pools)
    for name in resources:
        amounts = [amount for each in nodes if (amount := view.free(each).get(name, 0)) > 0]
        largest = max(dict(demand.requests).get(name, 0) for demand in shapes)
        if sum(amounts) < needed[name]:
            if any(name in view.capacity.unlisted(demand) for demand in shapes):
                return f"needs {format_milli(name, needed[name])} {name}, {_UNLISTED}"
            have = format_milli(name, sum(amounts))
            return f"needs {format_milli(name, needed[name])} {name}, {have} free"
        if max(amounts) < largest:
            most = format_milli(name, max(amounts))
            return f"needs {format_milli(name, largest)} {name} on one node, at most {most} free"
    name = resources[0]
    return f"needs {format_milli(name, needed[name])} {name}, but the free room is too scattered"


def _why_no_node(view: FreeCapacity, demand: Demand) -> str:
    nodes = [entry.node for entry in view.capacity.nodes.values() if entry.node]
    objections = Counter(objection(node, demand.constraints) for node in nodes)
    counted = ", ".join(f"{count} {text}" for text, count in objections.most_common(3))
    return f"no node may take it ({counted})" if nodes else "the cluster has no nodes"
