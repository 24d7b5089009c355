"""What workloads tell the queue about their need for room, and what it answers."""

from enum import Enum
from typing import NamedTuple

from controller.api.core.demand import Demand
from controller.api.core.pod import Pod
from controller.kube.objects import Key
from controller.planning.diagnosis import Cause, Queued

Selector = tuple[tuple[str, str], ...]  # node labels and their values


class Pin(NamedTuple):
    """What ties a pod to the place that the fit chose for it."""

    selector: Selector = ()
    node: str = ""
    wave: int = 0  # its gate waits until the pods of earlier waves have nodes


class Owner(NamedTuple):
    """A workload that claims room."""

    kind: str
    key: Key


class Purpose(Enum):
    REPLACEMENT = "replacement"  # for a unit that an update deleted; it goes before all others
    SURGE = "surge"
    GROWTH = "growth"  # creation, scale-out or repair


class Claim(NamedTuple):
    """Room for pods that must be placed together."""

    name: str  # unique among its owner's claims
    pods: tuple[tuple[str, Demand], ...]  # PodGroup and demand of each that has no node yet
    purpose: Purpose = Purpose.GROWTH
    component: str = ""
    since: float = 0.0
    priority: int = 0
    single: bool = False  # one pod of a gang that is placed
    released: bool = False  # its gates have begun to lift
    rollback: tuple[Demand, ...] = ()  # room to keep, should the unit have to go back
    placed: tuple[Pod, ...] = ()  # the unit's pods, whose room such a rollback would reuse
    heir: Owner | None = None  # the set that will make the pods, and may use the reservation
    tried: tuple[str, ...] = ()  # nodes on which its earlier tries failed
    awaits: tuple[str, ...] = ()  # nodes that it would rather have, once terminating pods have left


class Holding(NamedTuple):
    """Surge room that an update will give back when it ends."""

    component: str
    since: float
    pods: tuple[Pod, ...]
    stopped: bool = False  # the update is paused or stalled, so no clock will end it


class Needs(NamedTuple):
    """All that one workload asks for, holds, and is about to free."""

    claims: tuple[Claim, ...] = ()
    holdings: tuple[Holding, ...] = ()
    freeing: tuple[Pod, ...] = ()
    spare: tuple[Pod, ...] = ()  # it deletes these as soon as anyone needs their room


class Verdict(NamedTuple):
    admitted: bool = False
    cause: Cause | None = None
    queued: Queued = Queued.NO
    ahead: Owner | None = None  # whose update holds the room
    nodes: tuple[str, ...] = ()  # where the fit put each pod
    pins: tuple[Pin, ...] = ()  # for each pod, or for none


UNJUDGED = Verdict(queued=Queued.UNJUDGED)
