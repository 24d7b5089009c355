"""The stored record of a rollout. It is the same for every kind that users write."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from controller.api.schema import doc
from controller.kube.objects import Model

ClockName = Literal["schedule", "ready"]

_Component = Annotated[str, doc("A standalone clique, a scaling group, or a KFService's slot.")]


class Phase(StrEnum):
    CREATING = "Creating"
    STABLE = "Stable"
    PROGRESSING = "Progressing"
    PROBATION = "Probation"
    ROLLING_BACK = "RollingBack"
    ABORTED = "Aborted"
    ROLLBACK_STUCK = "RollbackStuck"


class Hold(StrEnum):
    """Why a rollout waits. A hold never changes which revision it heads for."""

    USER_PAUSE = "UserPause"
    QUEUED = "Queued"
    MISSING_CRD = "MissingCRD"
    REVISION_LOST = "RevisionLost"
    WRITE_REFUSED = "WriteRefused"
    SCALED_TO_ZERO = "ScaledToZero"
    ON_DELETE = "OnDelete"
    STEP_PAUSE = "StepPause"
    ANALYSIS = "Analysis"
    PARTITION = "Partition"
    MISSING_OBJECT = "MissingObject"


class AbortKind(StrEnum):
    VETOED = "Vetoed"
    TIMED_OUT = "TimedOut"
    CRASHED = "Crashed"
    ANALYSIS_FAILED = "AnalysisFailed"


class Stopwatch(Model, frozen=True):
    """Measures from `startedAt` to `stoppedAt`, or to now while it runs."""

    started_at: Annotated[datetime, doc("The start, moved forward by any time stood still.")]
    stopped_at: Annotated[datetime | None, doc("Set while it stands still.")] = None


class Clocks(Model, frozen=True):
    """How long a unit has kept an update waiting."""

    schedule: Annotated[Stopwatch | None, doc("Time spent waiting to be placed.")] = None
    ready: Annotated[Stopwatch | None, doc("Time since it was first placed.")] = None
    error: Annotated[Stopwatch | None, doc("Time since an image or config error showed.")] = None
    blocked: Annotated[
        Stopwatch | None, doc("Time spent queued behind an update that is paused or stalled.")
    ] = None


class TimedUnit(Model, frozen=True):
    """A unit that the rollout waits for, or has waited for in this step."""

    component: _Component
    index: Annotated[int, doc("The index of the pod, group replica or model replica.")]
    clocks: Clocks
    replica: Annotated[int, doc("The set replica that it is in.")] = 0
    available: Annotated[bool, doc("It counts now, and keeps its clocks in case it fails.")] = False
    deadline: Annotated[datetime | None, doc("Absent while its clocks stand still.")] = None
    clock: Annotated[ClockName | None, doc("The timeout that sets the deadline.")] = None
    policy: Annotated[str, doc("What happens at the deadline.")] = ""
    reason: Annotated[str, doc("Set once it is overdue: the cause, in one CamelCase word.")] = ""
    message: Annotated[str, doc("Set once it is overdue: the cause, for people.")] = ""

    @property
    def key(self) -> tuple[int, str, int]:
        return self.replica, self.component, self.index


class Abort(Model, frozen=True):
    """Why the spec's revision was given up."""

    reason: Annotated[str, doc("The cause, in one CamelCase word.")]
    message: Annotated[str, doc("The cause, for people.")]
    at: Annotated[datetime, doc("When.")]
    settings: Annotated[str, doc("A hash of the settings whose change ends a timeout's abort.")]
    component: _Component = ""
    kind: Annotated[AbortKind | None, doc("By a person, a timeout, a crash loop or analysis.")] = (
        None
    )


class DroppedSurge(Model, frozen=True):
    """A component to which ContinueWithoutSurge has applied."""

    component: _Component
    cause: Annotated[str, doc("The reason and message that ended its surge.")] = ""


class StepWait(StrEnum):
    REPLICAS = "Replicas"
    DURATION = "Duration"
    ANALYSIS = "Analysis"
    PROMOTION = "Promotion"


class StepProgress(Model, frozen=True):
    """How far a KFService's new default is through its steps."""

    index: Annotated[int, doc("Of the step that it is at, from 0.")]
    waits_for: Annotated[StepWait | None, doc("Absent once the steps are over.")] = None
    clock: Annotated[Stopwatch | None, doc("Time for which this step's share has held.")] = None
    promoted: Annotated[bool, doc("A person has released this step's pause.")] = False
    inconclusive: Annotated[bool, doc("analysis.timeout has passed with no verdict.")] = False


class Rollout(Model, frozen=True):
    """Where the move to the spec's revision stands."""

    phase: Annotated[Phase, doc("Its place in the lifecycle.")]
    target: Annotated[str, doc("The spec's revision.")] = ""
    stable: Annotated[str, doc("The revision to return to. It has served.")] = ""
    previous: Annotated[str, doc("The revision that was stable before that one.")] = ""
    holds: Annotated[tuple[Hold, ...], doc("Why it waits.")] = ()
    waiting_for: Annotated[str, doc("The workload whose update holds the room it needs.")] = ""
    abort: Abort | None = None
    started_at: Annotated[datetime | None, doc("When the latest move began.")] = None
    progress: Annotated[Stopwatch | None, doc("Time since `mostAvailable` last rose.")] = None
    most_available: Annotated[int, doc("The most new units that have counted at once.")] = 0
    watched_since: Annotated[
        datetime | None, doc("From when the target's crash loops are evidence against it.")
    ] = None
    stable_watched_since: Annotated[
        datetime | None,
        doc("Set if a new revision cut the stable one's probation short: when that began."),
    ] = None
    probation: Annotated[
        Stopwatch | None, doc("Time that the serving revision has had on probation.")
    ] = None
    probation_ends_at: Annotated[
        datetime | None, doc("Absent at zero replicas, where probation stands still.")
    ] = None
    without_surge: Annotated[
        tuple[DroppedSurge, ...], doc("Components that go on by replacing units in place.")
    ] = ()
    timed: Annotated[tuple[TimedUnit, ...], doc("The clocks of the units that it waits for.")] = ()
    step: StepProgress | None = None

    @property
    def stepping(self) -> bool:
        return self.step is not None and self.step.waits_for is not None

    @property
    def heading(self) -> str:
        """The revision that units are moving to."""
        return self.stable if self.abort else self.target

    @property
    def completed(self) -> str:
        """The last revision that took over. On probation, that is not yet the stable one."""
        return self.target if self.phase is Phase.PROBATION else self.stable

    @property
    def completed_before(self) -> str:
        return self.stable if self.phase is Phase.PROBATION else self.previous

    @property
    def ways_back(self) -> tuple[str, ...]:
        """The revisions that it may yet return to, which must therefore be kept."""
        return (self.stable, self.previous) if self.stable_watched_since else (self.stable,)

    @property
    def moving(self) -> bool:
        return self.phase not in (Phase.STABLE, Phase.PROBATION, Phase.ABORTED)

    @property
    def can_abort(self) -> bool:
        return (
            self.stable not in ("", self.target)
            and self.abort is None
            and Hold.REVISION_LOST not in self.holds
        )

    @property
    def frozen(self) -> bool:
        """No unit is replaced and no deadline's clock runs. Lost pods are still repaired."""
        no_way_back = self.abort is not None and Hold.REVISION_LOST in self.holds
        return no_way_back or any(each in _FREEZING for each in self.holds)

    @property
    def resting(self) -> bool:
        """It replaces no unit until somebody acts."""
        return self.frozen or Hold.PARTITION in self.holds

    @property
    def overdue(self) -> TimedUnit | None:
        return next((each for each in self.timed if each.reason), None)

    def dropped_surge(self, component: str) -> DroppedSurge | None:
        return next((each for each in self.without_surge if each.component == component), None)


_FREEZING = (Hold.USER_PAUSE, Hold.MISSING_CRD, Hold.MISSING_OBJECT, Hold.WRITE_REFUSED)
