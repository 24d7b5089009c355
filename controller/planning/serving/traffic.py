"""The split that is wanted, and the split that is in force.

`status.routing` is an order to whatever carries the traffic. Until that is known to be obeyed,
status goes on showing the earlier split, and every revision that either of them names is kept.
"""

from controller.api.kfservice_status import SlotStatus
from controller.api.routing import Routing, Target
from controller.api.times import to_seconds
from controller.planning.serving.draft import Draft


def confirm_routing(draft: Draft) -> None:
    situation = draft.situation
    if draft.routing_pending_since is None:
        return
    if situation.gateway and not situation.gateway.acceptance.holds:
        return  # never given up on, as its old routes may still be in force
    give_up_at = to_seconds(draft.routing_pending_since) + situation.routing_timeout
    if not situation.routing_obeyed and draft.now < give_up_at:
        return
    draft.routing_pending_since = None
    weights = {target.revision: target.weight for target in situation.previous.routing.targets}
    total = sum(weights.values()) or 1
    for name, record in draft.records.items():
        traffic = round(100 * weights.get(name, 0) / total)
        if traffic > record.traffic:  # its past load says little about what comes now
            draft.set(name, routed_at=draft.moment)
        draft.set(name, routed=name in weights, traffic=traffic)


def route(draft: Draft) -> Routing:
    weights = _weights(draft)
    wanted = draft.intent.canary
    canary = wanted.revision if wanted and wanted.revision in draft.active else ""
    names = [name for name in dict.fromkeys((*weights, canary)) if _can_be_named(draft, name)]
    lead = _lead(draft)
    targets = []
    for name in names:
        revision, weight = draft.observed(name), weights.get(name, 0)
        falls_back = weight and name != lead and lead in names
        serving = revision.serving
        fallback = lead if falls_back else ""
        targets.append(
            Target(name, revision.uid, weight, serving.port, serving.clique, serving.gang, fallback)
        )
        draft.set(name, routed=True)
    # A canary whose set is still to be made is named too, so that its requests are held.
    routing = Routing(tuple(targets), canary)
    if routing != draft.situation.previous.routing:
        draft.routing_pending_since = draft.routing_pending_since or draft.moment
    if draft.routing_pending_since:
        draft.wake(to_seconds(draft.routing_pending_since) + draft.situation.routing_timeout)
    return routing


def slots_in_force(draft: Draft) -> tuple[SlotStatus, SlotStatus | None]:
    situation = draft.situation
    default, canary = draft.completed or draft.destination, _shown_as_canary(draft)
    share = draft.records[canary].traffic if canary and canary not in _sharing(draft) else 0
    rest = 100 - share if any(record.traffic for record in draft.records.values()) else 0
    before = situation.previous
    if draft.routing_pending_since and before.default:
        default, rest = before.default.name, before.default.traffic
        if before.canary and before.canary.traffic:
            canary, share = before.canary.name, before.canary.traffic
        else:
            share = 0
    replicas = sum(map(draft.ready, _sharing(draft)))
    default_slot = SlotStatus(default, bool(replicas) or is_serving(draft, default), replicas, rest)
    if not canary:
        return default_slot, None
    replicas = draft.ready(canary) if canary in draft.records else 0
    url = situation.canary_url if draft.intent.canary else ""
    return default_slot, SlotStatus(canary, is_serving(draft, canary), replicas, share, url)


def is_serving(draft: Draft, name: str) -> bool:
    """It has a ready replica, or is at zero or waking with no sign of trouble."""
    record = draft.records.get(name)
    if record is None or not draft.observed(name).uid:
        return False
    if draft.ready(name):
        return True
    rollout = draft.rollouts.get("default")
    gave_way = rollout and (rollout.strategy == "HandOver" or rollout.yielded_replicas)
    return record.proven and not record.failing and not (gave_way and name in _sharing(draft))


def _weights(draft: Draft) -> dict[str, int]:
    """Canaries take their percent, and the default slot's revisions share the rest."""
    left, percents = 100, {}
    for name in dict.fromkeys((draft.destination, draft.canary)):
        record = draft.records.get(name)
        if record and record.canary_percent and not record.failing and _can_be_named(draft, name):
            percents[name] = min(left, record.canary_percent)
            left -= percents[name]
    parts = {name: ready for name in _sharing(draft) if (ready := draft.ready(name))}
    if len(parts) < 2:
        parts = {_lead(draft): 1}
    total = sum(parts.values())
    shares = {name: left * part for name, part in parts.items()}
    return shares | {name: percent * total for name, percent in percents.items()}


def _sharing(draft: Draft) -> list[str]:
    """The revisions that may carry the default slot's traffic now."""
    if not draft.completed:
        return [draft.destination]
    members = draft.default_members
    return [n for n in members if n == draft.completed or draft.records[n].shares_default]


def _lead(draft: Draft) -> str:
    """The one among them that is best placed to take a request, or to hold it."""

    def fitness(name: str) -> tuple[bool, ...]:
        ready, wanted = draft.ready(name), draft.records[name].replicas
        return _can_be_named(draft, name), ready > 0, wanted > 0, name == draft.completed

    return max(_sharing(draft), key=fitness)


def _can_be_named(draft: Draft, name: str) -> bool:
    return bool(draft.observed(name).uid) and not draft.records[name].remake


def _shown_as_canary(draft: Draft) -> str:
    """A promoted canary shows as one for as long as it keeps its share."""
    if draft.intent.canary:
        return draft.intent.canary.revision
    return draft.destination if draft.records[draft.destination].canary_percent else ""
