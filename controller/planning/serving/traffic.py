"""The split that is wanted, and the split that is in force.

`status.routing` is an order to whatever carries the traffic. Until that is known to be obeyed,
status goes on showing the earlier split, and every revision that either of them names is kept.
"""

from controller.api.kfservice.routing import Routing, Target
from controller.api.kfservice.status import SlotStatus
from controller.api.times import parse_duration, to_seconds
from controller.planning.serving import analysis, canary_steps, warmup
from controller.planning.serving.state import ServiceState


def confirm_routing(state: ServiceState) -> None:
    inputs = state.inputs
    if state.routing_pending_since is None:
        return
    if inputs.gateway and not inputs.gateway.acceptance.holds:
        return  # never given up on, as its old routes may still be in force
    if not (inputs.routing_obeyed or state.routing_is_overdue):
        return
    state.routing_pending_since = None
    weights = {target.revision: target.weight for target in inputs.previous.routing.targets}
    total = sum(weights.values()) or 1
    for name, record in state.records.items():
        traffic = round(100 * weights.get(name, 0) / total)
        if traffic > record.traffic:  # its past load says little about what comes now
            state.set(name, routed_at=state.moment)
        state.set(name, routed=name in weights, traffic=traffic)


def route(state: ServiceState) -> Routing:
    weights = _weights(state)
    wanted = state.intent.canary
    canary = wanted.revision if wanted and wanted.revision in state.active else ""
    names = [name for name in dict.fromkeys((*weights, canary)) if _can_be_named(state, name)]
    lead = _lead(state)
    targets = []
    for name in names:
        weight = weights.get(name, 0)
        falls_back = weight and name != lead and lead in names
        targets.append(_target(state, name, weight, lead if falls_back else ""))
        state.set(name, routed=True)
    # A canary whose set is still to be made is named too, so that its requests are held.
    compared = analysis.comparisons(state, canary_steps.mirror_percent(state))
    spec = state.intent.routing
    waiting = (x for x in state.records if x not in names and state.observed(x).replicas)
    routing = Routing(
        tuple(targets),
        canary,
        tuple(compared),
        sticky_header=spec.sticky_header,
        timeout_seconds=spec.timeout_seconds,
        alias=state.inputs.alias,
        hosts=state.inputs.hosts,
        models=spec.models_of(state.inputs.key.name),
        affinity=spec.affinity,
        api_keys=spec.api_keys,
        hold_seconds=parse_duration(spec.hold_timeout) if spec.hold_timeout else 0.0,
        warmup=spec.warmup,
        warming=tuple(_target(state, name) for name in waiting) if spec.warmup else (),
        warmups=warmup.results(state.inputs),
    )
    if routing.digest != state.inputs.previous.routing.digest:
        state.routing_pending_since = state.routing_pending_since or state.moment
    if state.routing_pending_since:
        state.wake(to_seconds(state.routing_pending_since) + state.inputs.routing_timeout)
    return routing


def slots_in_force(state: ServiceState) -> tuple[SlotStatus, SlotStatus | None]:
    inputs = state.inputs
    default, canary = state.completed or state.destination, _shown_as_canary(state)
    share = state.records[canary].traffic if canary and canary not in _sharing(state) else 0
    rest = 100 - share if any(record.traffic for record in state.records.values()) else 0
    before = inputs.previous
    if state.routing_pending_since and before.default:
        default, rest = before.default.name, before.default.traffic
        if before.canary and before.canary.traffic:
            canary, share = before.canary.name, before.canary.traffic
        else:
            share = 0
    replicas = sum(map(state.ready, _sharing(state)))
    default_slot = SlotStatus(default, bool(replicas) or is_serving(state, default), replicas, rest)
    if not canary:
        return default_slot, None
    replicas = state.ready(canary) if canary in state.records else 0
    url = inputs.canary_url if state.intent.canary else ""
    return default_slot, SlotStatus(canary, is_serving(state, canary), replicas, share, url)


def is_serving(state: ServiceState, name: str) -> bool:
    """It has a ready replica, or is at zero or waking with no sign of trouble."""
    record = state.records.get(name)
    if record is None or not state.observed(name).uid:
        return False
    if state.ready(name):
        return True
    move = state.moves.get("default")
    gave_way = move and (move.strategy == "HandOver" or move.yielded_replicas)
    return record.verified and not record.failing and not (gave_way and name in _sharing(state))


def _target(state: ServiceState, name: str, weight: int = 0, fallback: str = "") -> Target:
    revision = state.observed(name)
    serving = revision.serving
    return Target(name, revision.uid, weight, serving.port, serving.clique, serving.gang, fallback)


def _weights(state: ServiceState) -> dict[str, int]:
    """Canaries take their percent, and the default slot's revisions share the rest."""
    left, percents = 100, {}
    for name in dict.fromkeys((state.destination, state.canary, *state.retiring)):
        record = state.records.get(name)
        if record and record.canary_percent and not record.failing and _can_be_named(state, name):
            percents[name] = min(left, record.canary_percent)
            left -= percents[name]
    parts = _parts_of_default(state)
    total = sum(parts.values())
    shares = {name: left * part for name, part in parts.items()}
    return shares | {name: percent * total for name, percent in percents.items()}


def _parts_of_default(state: ServiceState) -> dict[str, int]:
    """Revisions share by their ready replicas, apart from those that steps have given a percent."""
    lead, sharing = _lead(state), _sharing(state)
    percents = {name: state.records[name].step_percent for name in sharing if name != lead}
    fixed = {name: each for name, each in percents.items() if each is not None}
    parts = {name: n for name in sharing if name not in fixed and (n := state.ready(name))}
    if len(parts) < 2:
        parts = {lead: 1}
    if not fixed:
        return parts
    # One that is only mirrored to has no weight, and must be a target all the same.
    fixed = {name: each for name, each in fixed.items() if state.ready(name)}
    total, left = sum(parts.values()), max(0, 100 - sum(fixed.values()))
    return {x: left * n for x, n in parts.items()} | {x: n * total for x, n in fixed.items()}


def _sharing(state: ServiceState) -> list[str]:
    """The revisions that may carry the default slot's traffic now."""
    if not state.completed:
        return [state.destination]
    members = state.default_members
    return [n for n in members if n == state.completed or state.records[n].shares_default]


def _lead(state: ServiceState) -> str:
    """The one among them that is best placed to take a request, or to hold it."""

    def fitness(name: str) -> tuple[bool, ...]:
        ready, wanted = state.ready(name), state.records[name].replicas
        # One that is held to a share takes it all only if the old default is down.
        free = state.records[name].step_percent is None or state.records[state.completed].failing
        return _can_be_named(state, name), free, ready > 0, wanted > 0, name == state.completed

    return max(_sharing(state), key=fitness)


def _can_be_named(state: ServiceState, name: str) -> bool:
    return bool(state.observed(name).uid) and not state.records[name].remake


def _shown_as_canary(state: ServiceState) -> str:
    """A promoted canary shows as one for as long as it keeps its share."""
    if state.intent.canary:
        return state.intent.canary.revision
    if state.retiring:
        return state.retiring[0]
    return state.destination if state.records[state.destination].canary_percent else ""
