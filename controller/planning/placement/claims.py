"""What sets tell the queue about their need for room, and what it answers."""

from enum import Enum
from typing import NamedTuple

from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.planning.diagnosis import Cause


class Purpose(Enum):
    REPLACEMENT = "replacement"  # of an update or a rollback; it goes before all others
    SURGE = "surge"
    GROWTH = "growth"  # creation, scale-out or repair


class Claim(NamedTuple):
    """Room for pods that must be placed together."""

    name: str  # unique within its set
    pods: tuple[tuple[str, Demand], ...]  # PodGroup and demand of each that has no node yet
    purpose: Purpose = Purpose.GROWTH
    component: str = ""
    since: float = 0.0
    priority: int = 0
    single: bool = False  # one pod of a gang that is placed
    released: bool = False  # its gates have begun to lift
    rollback: tuple[Demand, ...] = ()  # room to keep, should the unit have to go back
    placed: tuple[Pod, ...] = ()  # the unit's pods, whose room such a rollback would reuse


class Holding(NamedTuple):
    """Surge room that a progressing update will give back."""

    component: str
    since: float
    pods: tuple[Pod, ...]


class Needs(NamedTuple):
    """All that one set asks for, holds, and is about to free."""

    claims: tuple[Claim, ...] = ()
    holdings: tuple[Holding, ...] = ()
    freeing: tuple[Pod, ...] = ()


class Verdict(NamedTuple):
    admitted: bool = False
    cause: Cause | None = None
    excused: bool = False  # the wait is one in which the schedule clock stands still
    behind_own_set: bool = False
    nodes: tuple[str, ...] = ()  # where the fit put each pod


# The queue has not got to the claim yet.
UNJUDGED = Verdict()
