"""The closed set of things that can happen to a rollout."""

from dataclasses import dataclass

from controller.api.rollout import Abort, DroppedSurge, Hold, StepProgress, TimedUnit


@dataclass(frozen=True, slots=True)
class NewRevision:
    revision: str


@dataclass(frozen=True, slots=True)
class Retried:
    """A person asked for another try."""


@dataclass(frozen=True, slots=True)
class SettingsEdited:
    """The budget or the deadlines differ from those at the time of the abort."""


@dataclass(frozen=True, slots=True)
class GivenUp:
    abort: Abort


@dataclass(frozen=True, slots=True)
class Held:
    hold: Hold


@dataclass(frozen=True, slots=True)
class Released:
    hold: Hold


@dataclass(frozen=True, slots=True)
class Served:
    """Every unit is on the target, and enough of them are ready to take requests."""


@dataclass(frozen=True, slots=True)
class Progressed:
    available: int


@dataclass(frozen=True, slots=True)
class Verified:
    """A new unit counts while every component is at its floor."""


@dataclass(frozen=True, slots=True)
class Drifted:
    """A unit runs another revision than the one that the rollout heads for."""


@dataclass(frozen=True, slots=True)
class Completed:
    """Every unit that has room counts on the revision that the rollout heads for."""


@dataclass(frozen=True, slots=True)
class ProbationTimed:
    allowed: float


@dataclass(frozen=True, slots=True)
class StableLost:
    """Nothing is left from which the stable revision could be made."""


@dataclass(frozen=True, slots=True)
class StableCrashed:
    """The stable revision is crash-looping, and had not finished its probation."""

    message: str


@dataclass(frozen=True, slots=True)
class Timed:
    units: tuple[TimedUnit, ...]
    waiting_for: str


@dataclass(frozen=True, slots=True)
class SurgeDropped:
    dropped: DroppedSurge


@dataclass(frozen=True, slots=True)
class Stepped:
    step: StepProgress


Request = NewRevision | Retried | SettingsEdited | GivenUp | StableLost | StableCrashed
Observation = Served | Progressed | Verified | Drifted | Completed | ProbationTimed
Wait = Held | Released | Timed | SurgeDropped | Stepped
Event = Request | Observation | Wait
