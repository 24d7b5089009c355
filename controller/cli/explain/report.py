"""The facts about one workload. With `-o json` these are printed as they are."""

from datetime import datetime
from enum import StrEnum

import msgspec

from controller.api.rollout import Clocks
from controller.planning.changes import Change
from controller.planning.rollout.clocks import elapsed

NEEDS_ATTENTION, NOT_SERVING = 3, 4


class State(StrEnum):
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
        return self in (State.READY, State.PENDING, State.STARTING, State.UPDATING, State.PAUSED)


class Serving(StrEnum):
    YES = "yes"
    REDUCED = "reduced"  # below its floor
    IDLE = "idle"  # at zero replicas, as asked
    NO = "no"


class Facts(msgspec.Struct, rename="camel"):
    """Every field is written, so a script can count on it."""


class Component(Facts):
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


class Traffic(Facts):
    revision: str
    role: str
    percent: int
    requested_percent: int
    ready_replicas: int


class Clock(Facts):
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


class Blocker(Facts):
    unit: str
    component: str
    reason: str
    message: str
    stuck: bool  # False while it is only starting, or waiting its turn
    pod: str = ""
    clock: Clock | None = None


class Problem(Facts):
    reason: str
    message: str
    at: datetime | None = None


class Suggestion(Facts):
    command: str
    purpose: str


class Report(Facts):
    kind: str
    namespace: str
    name: str
    state: State = State.PENDING
    serving: Serving = Serving.NO
    paused: bool = False
    owner: str = ""  # the KFService of which this set is a revision
    url: str = ""
    from_revision: str = ""
    to_revision: str = ""
    started_at: datetime | None = None  # of the rollout under way
    changes: list[Change] = []
    components: list[Component] = []
    traffic: list[Traffic] = []
    blockers: list[Blocker] = []  # the most urgent first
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
    def cause(self) -> Problem | Blocker | None:
        """The one thing to know first."""
        stuck = next((each for each in self.blockers if each.stuck), None)
        return self.refusal or stuck or self.abort


def by_urgency(blockers: list[Blocker]) -> list[Blocker]:
    def urgency(blocker: Blocker) -> tuple[bool, float]:
        deadline = blocker.clock.deadline if blocker.clock else None
        return not blocker.stuck, deadline.timestamp() if deadline else float("inf")

    return sorted(blockers, key=urgency)


def state_of(report: Report, now: float, *, rolling: bool, rolling_back: bool) -> State:
    stuck = [each for each in report.blockers if each.stuck]
    waiting = (each.clock for each in stuck if each.clock and each.clock.on_deadline == "Wait")
    lefts = (clock.left(now) for clock in waiting)
    overdue = any(left is not None and left <= 0 for left in lefts)
    if report.refusal:
        return State.INVALID
    if rolling and report.paused and report.from_revision:
        return State.PAUSED
    if rolling_back:
        return State.ROLLBACK_STUCK if overdue else State.ROLLING_BACK
    if rolling and stuck:
        return State.STALLED if overdue else State.STUCK
    if report.abort:
        return State.ABORTED
    if rolling:
        return State.UPDATING if report.from_revision else State.STARTING
    if stuck:
        return State.DEGRADED
    return State.STARTING if report.blockers else State.READY
