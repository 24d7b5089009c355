"""Turns what people ask for, and what the units show, into events for the state machine.

A pass follows the intent first, because the facts are about the revision that it leads to.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from controller.api import labels
from controller.api.conditions import ABORT_REQUESTED
from controller.api.rollout import Abort, AbortKind, Hold, Phase, Rollout
from controller.api.times import to_datetime
from controller.planning.rollout import events as e
from controller.planning.rollout.transition import transition

# The other holds come from the facts and from the queue.
_HOLDS_OF_INTENT = (
    Hold.USER_PAUSE,
    Hold.MISSING_CRD,
    Hold.MISSING_OBJECT,
    Hold.WRITE_REFUSED,
    Hold.ON_DELETE,
)


class Steering(NamedTuple):
    """The annotations with which people steer."""

    paused: bool = False
    abort: str = ""
    retry: str = ""
    promote: str = ""

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> "Steering":
        paused = annotations.get(labels.PAUSED) == "true"
        requests = (annotations.get(x, "") for x in (labels.ABORT, labels.RETRY, labels.PROMOTE))
        return cls(paused, *requests)

    def unconsumed(self, observed_abort: str, observed_retry: str) -> "Steering":
        """An annotation outlives its request, so each value is acted on once."""
        return self._replace(
            abort="" if self.abort == observed_abort else self.abort,
            retry="" if self.retry == observed_retry else self.retry,
        )


@dataclass(frozen=True, slots=True)
class Intent:
    """What the spec and its annotations ask for."""

    revision: str
    settings: str  # a hash of all that could let a revision that timed out succeed
    steering: Steering  # less what has been consumed
    holds: Collection[Hold] = ()
    lost: Collection[str] = ()  # revisions that can't be made for now


@dataclass(frozen=True, slots=True)
class Facts:
    """What the units show of the revision that the rollout heads for."""

    probation: float  # the seconds that the spec allows
    idle: bool = False  # the spec wants no unit on which it could be tried
    outdated: bool = False
    serving: bool = False
    available: int = 0
    at_floor: bool = False
    complete: bool = False
    at_partition: bool = False  # all that is left to do lies below a partition
    crash: Abort | None = None
    stable_crash: Abort | None = None


def follow_intent(rollout: Rollout, intent: Intent, now: float) -> Rollout:
    steering = intent.steering
    # One request can't both end an abort and renew it.
    vetoed = steering.abort == intent.revision and not (steering.retry and rollout.abort)
    if intent.revision != rollout.target:
        rollout = transition(rollout, e.NewRevision(intent.revision), now)
    elif steering.retry:
        rollout = transition(rollout, e.Retried(), now)
    elif rollout.abort and rollout.abort.settings != intent.settings:
        rollout = transition(rollout, e.SettingsEdited(), now)
    wanted = {*intent.holds, *([Hold.USER_PAUSE] if steering.paused else [])}
    holds = {hold: hold in wanted for hold in _HOLDS_OF_INTENT}
    holds[Hold.REVISION_LOST] = rollout.stable in intent.lost
    rollout = _fold(rollout, _hold_changes(rollout, holds), now)
    if vetoed:
        message = f"the {labels.ABORT} annotation named {intent.revision}"
        veto = abort_now(AbortKind.VETOED, ABORT_REQUESTED, message, now, settings=intent.settings)
        rollout = transition(rollout, e.GivenUp(veto), now)
    return rollout


def follow_facts(rollout: Rollout, facts: Facts, now: float) -> Rollout:
    holds = {Hold.SCALED_TO_ZERO: facts.idle, Hold.PARTITION: facts.at_partition}
    rollout = _fold(rollout, _hold_changes(rollout, holds), now)
    if facts.stable_crash:
        fallen_back = transition(rollout, e.StableCrashed(facts.stable_crash.message), now)
        if fallen_back.stable != rollout.stable:
            return fallen_back
    if facts.crash and rollout.can_abort:
        # The other facts are about the revision that is given up.
        return transition(rollout, e.GivenUp(facts.crash), now)
    return _fold(rollout, _observations(facts), now)


def consumed_abort(requested: str, observed: str, rollouts: Iterable[Rollout]) -> bool:
    """Whether the abort annotation has had its effect, or has come too late to have one."""
    return requested == observed or any(
        requested == each.target and (each.abort is not None or each.phase is Phase.STABLE)
        for each in rollouts
    )


def abort_now(
    kind: AbortKind, reason: str, message: str, now: float, *, settings: str, component: str = ""
) -> Abort:
    return Abort(reason, message, to_datetime(int(now)), settings, component, kind)


def _observations(facts: Facts) -> Iterator[e.Event]:
    if facts.outdated:
        yield e.Drifted()
    if facts.serving:
        yield e.Served()
    if facts.available:
        yield e.Progressed(facts.available)
    if facts.available and facts.at_floor:
        yield e.Verified()
    if facts.complete:
        yield e.Completed()
    yield e.ProbationTimed(facts.probation)


def _hold_changes(rollout: Rollout, holds: Mapping[Hold, bool]) -> list[e.Event]:
    changed = (hold for hold, held in holds.items() if held != (hold in rollout.holds))
    return [e.Held(hold) if holds[hold] else e.Released(hold) for hold in changed]


def _fold(rollout: Rollout, events: Iterable[e.Event], now: float) -> Rollout:
    for event in events:
        rollout = transition(rollout, event, now)
    return rollout
