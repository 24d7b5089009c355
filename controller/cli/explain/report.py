"""The facts about one workload. With `-o json` these are printed as they are."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

import msgspec

from controller.api.conditions import ANALYSIS_INCONCLUSIVE
from controller.api.disruptions import Drain, OpenRequests, Restart
from controller.api.kfservice.trial import Judgement, Trial
from controller.api.rollout import AbortKind, Clocks, Hold, Phase, StepWait
from controller.planning.changes import FieldChange
from controller.planning.diagnosis import GANG_INCOMPLETE, UNSCHEDULABLE
from controller.planning.rollout.clocks import elapsed, watch_of
from controller.planning.serving.verdicts import what_is_missing

NEEDS_ATTENTION, NOT_SERVING = 3, 4


class ShownState(StrEnum):
    READY = "Ready"
    PENDING = "Pending"
    STARTING = "Starting"
    UPDATING = "Updating"
    PAUSED = "Paused"
    ROLLING_BACK = "RollingBack"
    STUCK = "Stuck"
    STALLED = "Stalled"
    ROLLBACK_STUCK = "RollbackStuck"
    ABORTED = "Aborted"
    DEGRADED = "Degraded"
    INVALID = "Invalid"
    DRAINING = "Draining"
    DRAIN_BLOCKED = "DrainBlocked"
    RESTART_LOOP = "RestartLoop"

    @property
    def healthy(self) -> bool:
        return self in (
            ShownState.READY,
            ShownState.PENDING,
            ShownState.STARTING,
            ShownState.UPDATING,
            ShownState.PAUSED,
            ShownState.DRAINING,
        )


class Serving(StrEnum):
    YES = "yes"
    REDUCED = "reduced"  # below its floor
    IDLE = "idle"  # at zero replicas, as asked
    NO = "no"


class JsonOutput(msgspec.Struct, rename="camel"):
    """Every field is written, so a script can count on it."""


class Component(JsonOutput):
    name: str
    wanted: int
    floor: int
    old_ready: int
    new_ready: int
    surge_pending: int = 0
    surge_placed: int = 0
    surge_ready: int = 0

    @property
    def ready(self) -> int:
        return self.old_ready + self.new_ready


class Traffic(JsonOutput):
    revision: str
    role: str
    percent: int
    requested_percent: int
    ready_replicas: int


class Group(JsonOutput):
    """A scaling group of a KFService's revision, over all of that revision's replicas."""

    revision: str
    name: str
    wanted: int
    ready: int


class Clock(JsonOutput):
    timeout: str  # the setting that limits it
    elapsed_seconds: int
    deadline: datetime | None  # None while it stands still
    on_deadline: str

    @classmethod
    def of(
        cls, clocks: Clocks, deadline: datetime | None, policy: str, now: float, *, placed: bool
    ) -> "Clock | None":
        watch = watch_of(clocks, "ready" if placed else "schedule")
        if watch is None:
            return None
        timeout = "readyTimeout" if placed else "scheduleTimeout"
        return cls(timeout, max(0, round(elapsed(watch, now))), deadline, policy)

    def left(self, now: float) -> float | None:
        return self.deadline.timestamp() - now if self.deadline else None

    def half_spent(self, now: float) -> bool:
        left = self.left(now)
        return left is not None and left <= self.elapsed_seconds


class WaitingUnit(JsonOutput):
    unit: str
    component: str
    reason: str
    message: str
    stuck: bool  # False while it is only starting, or waiting its turn
    pod: str = ""
    clock: Clock | None = None

    @classmethod
    def restarted(cls, unit: str, component: str, counts_at: float) -> "WaitingUnit":
        message = (
            "it is Ready, but a container restarted, so it counts only if it stays up until "
            + time_of_day(datetime.fromtimestamp(counts_at, UTC))
        )
        return cls(unit, component, "Restarted", message, stuck=False)


class Problem(JsonOutput):
    reason: str
    message: str
    at: datetime | None = None


class Probation(JsonOutput):
    revision: str
    returns_to: str
    ends_at: datetime | None  # None at zero replicas, where it stands still


class CurrentStep(JsonOutput):
    number: int  # from 1
    of: int
    share: str
    waits_for: StepWait
    elapsed_seconds: int  # at that share
    duration: str
    inconclusive: bool
    needs_promotion: bool


class Warm(JsonOutput):
    revision: str
    replicas: int
    until: datetime | None  # None until another revision has taken over


class TroubledNode(JsonOutput):
    name: str
    state: Literal["lost", "draining"]
    cordoned: bool  # an autoscaler drains by a taint alone
    pods: list[str]  # the workload's, which are still on it


class Holder(JsonOutput):
    name: str  # NAMESPACE/KIND/NAME
    amount: str


class Room(JsonOutput):
    """The resource that it lacks, on the nodes that its pods may use."""

    resource: str
    nodes: int
    free: str
    most_on_one_node: str
    holders: list[Holder]  # the largest first


class Suggestion(JsonOutput):
    command: str
    purpose: str


class WorkloadReport(JsonOutput):
    kind: str
    namespace: str
    name: str
    part: str = ""  # the component, for an InferenceService that has two
    state: ShownState = ShownState.PENDING
    serving: Serving = Serving.NO
    paused: bool = False
    owner: str = ""  # the KFService of which this set is a revision
    url: str = ""
    models: list[str] = []  # its names at the namespace's OpenAI base URL
    api_keys: int = 0  # how many it accepts
    from_revision: str = ""
    to_revision: str = ""
    started_at: datetime | None = None  # of the rollout under way
    changes: list[FieldChange] = []
    components: list[Component] = []
    traffic: list[Traffic] = []
    groups: list[Group] = []
    blockers: list[WaitingUnit] = []  # the most urgent first
    abort: Problem | None = None
    abort_kind: AbortKind | None = None
    aborted_units: int = 0  # those that still run the aborted revision
    refusal: Problem | None = None  # why the spec is not in force
    refused_writes: list[Problem] = []
    conflict: Problem | None = None  # another object has its Service's or a model's name
    phase: Phase | None = None  # of a KFService, its default's
    holds: list[Hold] = []
    probation: Probation | None = None
    untried: bool = False  # the revision was applied at zero replicas
    waiting_for: str = ""  # NAMESPACE/NAME of the workload that holds the room
    step: CurrentStep | None = None
    trials: list[Trial] = []
    sticky_header: str = ""
    judged: bool = False  # a trial that fails aborts its revision
    warm: list[Warm] = []
    disruption: Problem | None = None  # a blocked drain or a restart loop
    drains: list[Drain] = []
    restarts: list[Restart] = []  # the latest first
    open_requests: OpenRequests | None = None
    nodes: list[TroubledNode] = []
    idle_accelerators: dict[str, int] = {}  # held by pods that can't serve
    room: Room | None = None
    warnings: list[str] = []
    next: str = ""
    suggestions: list[Suggestion] = []

    @property
    def exit_code(self) -> int:
        if self.serving is Serving.NO:
            return NOT_SERVING
        fine = self.state.healthy and self.serving is not Serving.REDUCED
        # Also while a pause holds the rollback.
        fine &= self.abort_kind not in (AbortKind.CRASHED, AbortKind.ANALYSIS_FAILED)
        fine &= not (self.verdict or self.conflict)
        return 0 if fine else NEEDS_ATTENTION

    @property
    def cause(self) -> Problem | WaitingUnit | None:
        """The one thing to know first."""
        stuck = next((each for each in self.blockers if each.stuck), None)
        refused_write = next(iter(self.refused_writes), None)
        first = self.refusal or self.disruption or stuck
        return first or self.abort or self.verdict or refused_write or self.conflict

    @property
    def verdict(self) -> Problem | None:
        """One that is left to a person."""
        for each in self.trials if not self.abort else ():
            if each.verdict is Judgement.FAILED:
                message = f"{each.revision} is worse than {each.baseline}: {each.message}"
                return Problem("RevisionWorse", message)
            if each.slot == "default" and self.step and self.step.inconclusive:
                return Problem(ANALYSIS_INCONCLUSIVE, what_is_missing(each))
        return None

    @property
    def lacks_room(self) -> bool:
        blocked = any(each.blocked for each in self.drains)
        causes = [each.reason for each in self.blockers if each.stuck]
        causes += [self.abort.reason] if self.abort else []
        unplaced = (unit.reason for each in self.drains if blocked for unit in each.timed)
        return not {UNSCHEDULABLE, GANG_INCOMPLETE}.isdisjoint((*causes, *unplaced))


def by_urgency(blockers: list[WaitingUnit]) -> list[WaitingUnit]:
    def urgency(blocker: WaitingUnit) -> tuple[bool, float]:
        deadline = blocker.clock.deadline if blocker.clock else None
        return not blocker.stuck, deadline.timestamp() if deadline else float("inf")

    return sorted(blockers, key=urgency)


def time_of_day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%H:%M:%S} UTC"
