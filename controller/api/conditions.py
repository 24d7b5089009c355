"""Status conditions, kept the way kubectl, Flux and Helm expect."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

from controller.api.schema import doc
from controller.api.times import to_datetime
from controller.kube.objects import Model

READY = "Ready"
AVAILABLE = "Available"
RECONCILING = "Reconciling"
STALLED = "Stalled"
UPDATE_IN_PROGRESS = "UpdateInProgress"
GANG_SCHEDULING = "GangScheduling"
EVICTIONS_HELD = "EvictionsHeld"
MIN_AVAILABLE_BREACHED = "MinAvailableBreached"

ANALYSIS_FAILED = "AnalysisFailed"
ANALYSIS_INCONCLUSIVE = "AnalysisInconclusive"
INVALID_SPEC = "InvalidSpec"
MANAGED_ELSEWHERE = "ManagedByAnotherOperator"
ADOPTION_REFUSED = "AdoptionRefused"
ROLLBACK_STUCK = "RollbackStuck"
ABORT_REQUESTED = "AbortRequested"
CRASH_LOOPING = "CrashLooping"

MAX_MESSAGE = 2048


class Condition(Model, frozen=True):
    """One aspect of the object's state."""

    type: Annotated[str, doc("What the condition is about.")]
    status: Annotated[str, doc("Whether it holds.", enum=["True", "False", "Unknown"])]
    reason: Annotated[str, doc("The cause, in one CamelCase word.")] = ""
    message: Annotated[str, doc("The cause, for people.")] = ""
    last_transition_time: Annotated[datetime | None, doc("When `status` last changed.")] = None
    observed_generation: Annotated[int, doc("The generation that this describes.")] = 0


class LastError(Model, frozen=True):
    """A write that the API server refuses."""

    code: Annotated[str, doc("What was attempted.")]
    description: Annotated[str, doc("The API server's answer.")]
    subject: Annotated[str, doc("The clique whose pods it keeps from existing, if any.")] = ""
    observed_at: Annotated[datetime | None, doc("When it was first refused.")] = None


LastErrors = Annotated[tuple[LastError, ...], doc("Writes being refused.")]
StateName = Annotated[str, doc("Ready, Updating, Aborted or the like, as in the metrics.")]
Conditions = Annotated[tuple[Condition, ...], doc("The latest observations.", keyed_by="type")]
ObservedGeneration = Annotated[int, doc("The generation that this status describes.")]


class Finding(NamedTuple):
    """A condition without its history. A `holds` of None is Unknown."""

    type: str
    holds: bool | None
    reason: str
    message: str = ""


def find(conditions: Iterable[Condition], condition_type: str) -> Condition | None:
    return next((each for each in conditions if each.type == condition_type), None)


def is_true(conditions: Iterable[Condition], condition_type: str) -> bool:
    return any(each.type == condition_type and each.status == "True" for each in conditions)


def stamp(
    findings: Iterable[Finding], previous: Sequence[Condition], generation: int, now: float
) -> tuple[Condition, ...]:
    """The findings as conditions. A transition time moves only when the status flips."""
    stamped = []
    for finding in findings:
        status = "Unknown" if finding.holds is None else str(finding.holds)
        before = find(previous, finding.type)
        unchanged = before is not None and before.status == status
        since = before.last_transition_time if before and unchanged else to_datetime(int(now))
        message = finding.message[:MAX_MESSAGE]
        stamped.append(Condition(finding.type, status, finding.reason, message, since, generation))
    return tuple(stamped)
