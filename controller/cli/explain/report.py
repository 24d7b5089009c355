"""The facts about one workload. With `-o json` these are printed as they are."""

from datetime import datetime
from enum import StrEnum

import msgspec

from controller.api.rollout import Clocks
from controller.planning.changes import FieldChange
from controller.planning.rollout.clocks import elapsed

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

    @property
    def healthy(self) -> bool:
        return self in (
            ShownState.READY,
            ShownState.PENDING,
            ShownState.STARTING,
            ShownState.UPDATING,
            ShownState.PAUSED,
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


class Clock(JsonOutput):
    timeout: str  # the setting that limits it
    elapsed_seconds: int
    deadline: datetime | None  # None while it stands still
    on_deadline: str

    @classmethod
    def of(
        cls, clocks: Clocks, deadline: datetime | None, policy: str, now: float, *, placed: bool
    ) -> "Clock | None":
        watch = clocks.ready if placed else clocks.schedule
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


class Problem(JsonOutput):
    reason: str
    message: str
    at: datetime | None = None


class Suggestion(JsonOutput):
    command: str
    purpose: str


class WorkloadReport(JsonOutput):
    kind: str
    namespace: str
    name: str
    state: ShownState = ShownState.PENDING
    serving: Serving = Serving.NO
    paused: bool = False
    owner: str = ""  # the KFService of which this set is a revision
    url: str = ""
    from_revision: str = ""
    to_revision: str = ""
    started_at: datetime | None = None  # of the rollout under way
    changes: list[FieldChange] = []
    components: list[Component] = []
    traffic: list[Traffic] = []
    blockers: list[WaitingUnit] = []  # the most urgent first
    abort: Problem | None = None
    refusal: Problem | None = None  # why the spec is not in force
    warnings: list[str] = []
    next: str = ""
    suggestions: list[Suggestion] = []

    @property
    def exit_code(self) -> int:
        if self.serving is Serving.NO:
            return NOT_SERVING
        fine = self.state.healthy and self.serving is not Serving.REDUCED
        return 0 if fine else NEEDS_ATTENTION

    @property
    def cause(self) -> Problem | WaitingUnit | None:
        """The one thing to know first."""
        stuck = next((each for each in self.blockers if each.stuck), None)
        return self.refusal or stuck or self.abort


def by_urgency(blockers: list[WaitingUnit]) -> list[WaitingUnit]:
    def urgency(blocker: WaitingUnit) -> tuple[bool, float]:
        deadline = blocker.clock.deadline if blocker.clock else None
        return not blocker.stuck, deadline.timestamp() if deadline else float("inf")

    return sorted(blockers, key=urgency)


def state_of(
    report: WorkloadReport, now: float, *, rolling: bool, rolling_back: bool
) -> ShownState:
    stuck = [each for each in report.blockers if each.stuck]
    waiting = (each.clock for each in stuck if each.clock and each.clock.on_deadline == "Wait")
    lefts = (clock.left(now) for clock in waiting)
    overdue = any(left is not None and left <= 0 for left in lefts)
    if report.refusal:
        return ShownState.INVALID
    if rolling and report.paused and report.from_revision:
        return ShownState.PAUSED
    if rolling_back:
        return ShownState.ROLLBACK_STUCK if overdue else ShownState.ROLLING_BACK
    if rolling and stuck:
        return ShownState.STALLED if overdue else ShownState.STUCK
    if report.abort:
        return ShownState.ABORTED
    if rolling:
        return ShownState.UPDATING if report.from_revision else ShownState.STARTING
    if stuck:
        return ShownState.DEGRADED
    return ShownState.STARTING if report.blockers else ShownState.READY
