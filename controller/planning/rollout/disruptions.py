"""What people see of drains and group restarts: a state, a cause and Events."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from controller.api.disruptions import Drain, Restart
from controller.planning.diagnosis import Cause
from controller.planning.rollout.drains import is_stopped

DRAINING = "Draining"
DRAIN_BLOCKED = "DrainBlocked"
RESTART_LOOP = "RestartLoop"
LOOP_LENGTH = 3  # restarts in a row


class Disrupted(Protocol):
    """Either kind's status."""

    @property
    def drains(self) -> Sequence[Drain]: ...
    @property
    def restarts(self) -> Sequence[Restart]: ...


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


def is_looping(restart: Restart) -> bool:
    return restart.in_a_row >= LOOP_LENGTH and restart.recovered_at is None


def stall(drains: Sequence[Drain], restarts: Sequence[Restart]) -> Cause | None:
    for each in filter(is_looping, restarts):
        times = f"has been restarted {each.in_a_row} times in a row"
        return Cause(RESTART_LOOP, f"{each.name} {times}: {each.cause.message}")
    for drain in (each for each in drains if each.blocked):
        return Cause(DRAIN_BLOCKED, f"{drain.name} can't leave {where(drain)}: {drain.waits_for}")
    return None


def activity(drains: Sequence[Drain]) -> Cause | None:
    """None for a move that is over but for a unit that finds no room to return to its index."""
    for each in drains:
        if each.nodes or (each.timed and not is_stopped(each)):
            doing = f"is leaving {where(each)}" if each.nodes else "has left its draining nodes"
            waiting = f"; it waits for {each.waits_for}" if each.timed else ""
            return Cause(DRAINING, f"{each.name} {doing}{waiting}", expected=True)
    return None


def where(drain: Drain) -> str:
    return f"node{'s' if len(drain.nodes) > 1 else ''} {', '.join(drain.nodes)}"


def disruption_events(before: Disrupted, after: Disrupted) -> Iterator[Event]:
    earlier = {each.name: each for each in before.drains if each.nodes}
    current = {each.name: each for each in after.drains if each.nodes}
    for name, drain in current.items():
        if name not in earlier:
            yield Event("DrainStarted", f"moving {name} off {where(drain)}")
        elif drain.without_surge and not earlier[name].without_surge:
            message = f"the surge of {name} timed out; moving units off {where(drain)} without it"
            yield Event("ContinuingWithoutSurge", message, warning=True)
    for name in sorted(earlier.keys() - current.keys()):
        yield Event("DrainEnded", f"{name} no longer holds up a drain of {where(earlier[name])}")
    known = {(each.name, each.stamp) for each in before.restarts}
    for each in after.restarts:
        if (each.name, each.stamp) not in known:
            message = f"restarting {each.name} whole: {each.cause.message}"
            yield Event("GroupRestarted", message, warning=True)
