"""Words for why a gang does not fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from controller.api.core.demand import Demand, Scope, is_accelerator
from controller.api.core.peer_rules import NO_RULES
from controller.api.core.quantity import format_milli
from controller.planning.diagnosis import GANG_INCOMPLETE, UNSCHEDULABLE, Cause
from controller.planning.placement.capacity import Amounts, Capacity, add
from controller.planning.placement.eligibility import objection
from controller.planning.placement.fit import FreeCapacity
from controller.planning.placement.topology import Packer, main_resource, place, within

_UNLISTED = "which no node that it selects lists as allocatable"


def explain(view: FreeCapacity, groups: Mapping[str, Sequence[Demand]]) -> Cause:
    """The cause for PodGroups that `view` can't hold together."""
    everyone = [demand for demands in groups.values() for demand in demands]
    if tied := _why_not_together(view, everyone):
        return Cause(UNSCHEDULABLE, tied)
    short = [name for name, demands in groups.items() if view.fit(demands) is None]
    if 0 < len(short) < len(groups):
        shortfall = _shortfall(view, groups[short[0]])
        return Cause(GANG_INCOMPLETE, f"PodGroup {short[0]} is short: it {shortfall}")
    name = short[0] if short else _first_left_out(view, groups)
    return Cause(UNSCHEDULABLE, f"{_shortfall(view, everyone)}; PodGroup {name} is short")


def left_to_scheduler(capacity: Capacity, demands: Sequence[Demand]) -> Cause | None:
    """For pods that fit as far as the nodes tell. None if the nodes list all that they need."""
    name = min((name for each in demands for name in capacity.unlisted(each)), default=None)
    if name is None:
        return None
    amount = format_milli(name, sum(dict(each.requests).get(name, 0) for each in demands))
    message = f"needs {amount} {name}, {_UNLISTED}; left to the scheduler"
    return Cause(UNSCHEDULABLE, message, expected=True)


def _why_not_together(view: FreeCapacity, demands: Sequence[Demand]) -> str:
    """Empty if it is the room on the nodes that is short, and no domain is required."""
    packer, narrowed = Packer(view, demands, ()), list(demands)
    required = [each for each in packer.packs if each.scope.required]
    for scope, members in required:
        own, keys = [narrowed[position] for position in members], scope.levels[-1]
        if shortfall := _shortfall_in_domain(view, packer, scope, own):
            return shortfall
        for position in members:
            narrowed[position] = within(narrowed[position], packer.anchor(scope, keys) or ())
    if view.fit(demands) is None:
        return ""
    name, amount = main_resource(demands)
    needs = f"needs {format_milli(name, amount)} {name}"
    whole = next((x.scope for x in required if len(x.members) == len(demands)), None)
    is_implied = whole is not None and not whole.name  # by their affinity, which is thus said
    rules = [each.rules for each in packer.peers.traits]
    repel = any(each.anti_affinity for each in rules)
    named = {
        "pod affinity": any(each.affinity for each in rules) and not (is_implied and repel),
        "pod anti-affinity": repel,
        "other pods' anti-affinity": not repel and any(x.barred for x in packer.peers.traits),
        "topology spread": any(each.spread for each in rules),
        "host ports": any(each.ports for each in rules),
    }
    causes = " and ".join(text for text, applies in named.items() if applies)
    lawless = list(map(_without_peers, demands))
    if required and (not causes or (len(required) > 1 and place(view, lawless) is None)):
        noun = required[-1].scope.domain
        return f"{needs}; each part fits in one {noun}, but not all of them at once"
    needs += f" in one {whole.domain}" if whole else ""
    return f"{needs}; the nodes that have room are ruled out by {causes}" if causes else ""


def _without_peers(demand: Demand) -> Demand:
    """With no labels, other pods' rules don't apply to it either."""
    who = demand.subject
    return demand._replace(rules=NO_RULES, subject=replace(who, labels=None) if who else None)


def _shortfall_in_domain(
    view: FreeCapacity, packer: Packer, scope: Scope, demands: Sequence[Demand]
) -> str:
    keys, (name, amount) = scope.levels[-1], main_resource(demands)
    offers, anchor = packer.offers(keys, demands), packer.anchor(scope, keys)
    offers = [each for each in offers if anchor in (None, each.selector)]
    roomy = (each.selector for each in offers if each.free >= amount)
    if any(view.fit([within(x, each) for x in demands]) is not None for each in roomy):
        return ""
    best = max(offers, key=lambda each: each.free, default=None)
    free = f"{format_milli(name, best.free if best else 0)} free"
    free += ", but on no nodes that its pods fit" if best and best.free >= amount else ""
    needs = f"needs {format_milli(name, amount)} {name}"
    if anchor:
        return (
            f"{needs} in {scope.domain} {anchor[0][1]}, where its other pods are; that has {free}"
        )
    if best:
        return f"{needs} in one {scope.domain}; the best, {best.selector[0][1]}, has {free}"
    if all(view.capacity.eligible(each.constraints) for each in demands):
        return f"{needs} in one {scope.domain}; no node that may take it has the label {keys[0]}"
    return ""


def _first_left_out(view: FreeCapacity, groups: Mapping[str, Sequence[Demand]]) -> str:
    so_far: list[Demand] = []
    *earlier, last = groups
    for name in earlier:
        so_far += groups[name]
        if view.fit(so_far) is None:
            return name
    return last


def _shortfall(view: FreeCapacity, demands: Sequence[Demand]) -> str:
    shapes = list(dict.fromkeys(each.room for each in demands))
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
