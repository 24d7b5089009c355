"""The plan for one object. With `-o json` it is printed as it is."""

from collections.abc import Callable
from enum import StrEnum
from typing import Protocol

from controller.cli.explain.report import JsonOutput
from controller.cli.manifest.documents import INVALID
from controller.planning.changes import FieldChange
from controller.planning.simulation.ledger import ClusterState, Lowest, Simulated

NO_ROOM = 4


class Action(StrEnum):
    INVALID = "invalid"
    VALID = "valid"  # all that is known with no cluster
    CREATE = "create"
    UPDATE = "update"  # pods are replaced, or traffic moves to other ones
    ADJUST = "adjust"  # the spec changes, and no pod restarts
    NONE = "none"


class Fit(JsonOutput):
    fits: bool
    shortfall: str = ""


class ObjectPlan(JsonOutput):
    source: str
    kind: str
    namespace: str
    name: str
    action: Action = Action.VALID
    problems: list[str] = []
    from_revision: str = ""
    to_revision: str = ""
    restarting_changes: list[FieldChange] = []
    other_changes: list[FieldChange] = []
    steps: list[list[str]] = []
    steps_cut_short: bool = False
    peak_extra_accelerators: dict[str, int] = {}
    lowest_capacity: list[Lowest] = []
    fit: Fit | None = None  # None where it was not checked
    rollback_fit: Fit | None = None
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        if self.problems:
            return INVALID
        return (
            NO_ROOM if any(not each.fits for each in (self.fit, self.rollback_fit) if each) else 0
        )

    def refuse(self, *problems: str) -> None:
        self.action, self.problems = Action.INVALID, list(problems)


class Simulation(Protocol):
    def update(self) -> Simulated: ...

    def rollback(self) -> Simulated | None: ...


def simulate(
    plan: ObjectPlan,
    stage: Callable[[ClusterState | None], Simulation],
    capacity: ClusterState | None,
) -> None:
    """On today's room. If it would get stuck there, the steps are those it takes given room."""
    played = stage(capacity)
    shown = update = played.update()
    if capacity and (update.steps or update.shortfall):
        plan.fit = _fit(update)
        rollback = played.rollback()
        plan.rollback_fit = _fit(rollback) if rollback else None
    if update.shortfall and not update.cut_short:
        shown = stage(None).update()
    plan.steps, plan.steps_cut_short = shown.steps, shown.cut_short
    plan.peak_extra_accelerators = shown.extra_accelerators
    if shown.steps and plan.action is not Action.CREATE:
        plan.lowest_capacity = shown.lowest
    if shown.cut_short:
        plan.notes.append(
            f"It is too long to simulate in full. This covers its first {len(shown.steps)} steps."
        )


def _fit(simulated: Simulated) -> Fit:
    """What waits while the update still moves is no obstacle yet."""
    stuck = bool(simulated.shortfall) and not simulated.cut_short
    return Fit(not stuck, simulated.shortfall if stuck else "")


def with_steering(written: dict[str, str], live: dict[str, str]) -> dict[str, str]:
    """An apply leaves the annotations that our commands set."""
    return {key: each for key, each in live.items() if key.startswith("tidegate.io/")} | written
