"""The plan for one object. With `-o json` it is printed as it is."""

from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from typing import Protocol

from controller.api.grove.template import Template
from controller.api.rollout import Phase, Rollout
from controller.cli.aborts import what_ends_abort
from controller.cli.explain.report import JsonOutput
from controller.cli.manifest.documents import INVALID
from controller.kube.objects import Json
from controller.planning.changes import FieldChange
from controller.planning.simulation.ledger import ClusterState, Ledger, Lowest, Simulated

NO_ROOM = 4


class Action(StrEnum):
    INVALID = "invalid"
    VALID = "valid"  # all that is known with no cluster
    CREATE = "create"
    UPDATE = "update"  # pods are replaced, or traffic moves to other ones
    ADJUST = "adjust"  # the spec changes, and no pod restarts
    NONE = "none"
    MOVE = "move"  # off draining nodes, through a surge
    EVICT = "evict"  # from draining nodes, with no surge


class Fit(JsonOutput):
    fits: bool
    shortfall: str = ""


class ObjectPlan(JsonOutput):
    source: str
    kind: str
    namespace: str
    name: str
    part: str = ""  # the component, for an InferenceService that has two
    action: Action = Action.VALID
    problems: list[str] = []
    from_revision: str = ""
    to_revision: str = ""
    restarting_changes: list[FieldChange] = []
    other_changes: list[FieldChange] = []
    steps: list[list[str]] = []
    steps_cut_short: bool = False
    loads: int = 0  # in a row, which is the time that it takes in model loads
    peak_extra_accelerators: dict[str, int] = {}
    lowest_capacity: list[Lowest] = []
    fit: Fit | None = None  # None where it was not checked
    rollback_fit: Fit | None = None
    probation_seconds: float | None = None  # None where no revision would be put on probation
    warnings: list[str] = []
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
    stage: Callable[[Ledger], Simulation],
    capacity: ClusterState | None,
) -> None:
    """On today's room. If it would get stuck there, the steps are those it takes given room."""
    played = stage(Ledger(capacity))
    shown = update = played.update()
    if capacity and (update.steps or update.shortfall):
        plan.fit = _fit(update)
        rollback = played.rollback()
        plan.rollback_fit = _fit(rollback) if rollback else None
    if update.shortfall and not update.cut_short:
        shown = stage(Ledger(None)).update()
    plan.steps, plan.steps_cut_short = shown.steps, shown.cut_short
    plan.loads = shown.loads
    plan.peak_extra_accelerators = shown.extra_accelerators
    if shown.steps and plan.action is not Action.CREATE:
        plan.lowest_capacity = shown.lowest
    plan.warnings += [
        f"The update leaves {name} with nothing ready until a new unit has started. "
        "Set maxSurge: 1 and maxUnavailable: 0 to keep it serving."
        for name in shown.outages
    ]
    if shown.cut_short:
        plan.notes.append(
            f"It is too long to simulate in full. This covers its first {len(shown.steps)} steps."
        )


def pod_specs_of(template: Template) -> dict[str, Json]:
    return {f"clique {each.name}": each.spec.pod_spec for each in template.cliques}


def warn_of_missing_probes(
    plan: ObjectPlan, pod_specs: Mapping[str, Json], where: str = ""
) -> None:
    """`pod_specs` is by what the user calls each."""
    unprobed = [
        f"{container.get('name')} in {name}"
        for name, pod_spec in pod_specs.items()
        for container in pod_spec.get("containers") or ()
        if not container.get("readinessProbe")
    ]
    if unprobed:
        plan.warnings.append(
            f"{where}No readinessProbe on container {', '.join(unprobed)}. A container without "
            "one is Ready as soon as it starts, so an update goes on before its model has loaded."
        )


def note_rollouts(
    plan: ObjectPlan, before: Collection[Rollout], after: Collection[Rollout]
) -> None:
    """Says what the manifest does to an abort or a probation."""
    following = {each.target: each for each in after}
    for old in before:
        new = following.get(old.target)
        if old.abort and new and new.abort:
            until = what_ends_abort(new.abort.kind)
            plan.notes.append(f"{old.target} stays aborted until {until}.")
        elif old.abort and new:
            plan.notes.append(f"This ends the abort, so {old.target} is tried again.")
    old, new = next(iter(before)), next(iter(after))
    if old.phase is Phase.PROBATION and new.target != old.target:
        plan.notes.append(
            f"This ends the probation of {old.target}. An abort would return to {new.stable}."
        )


def _fit(simulated: Simulated) -> Fit:
    """What waits while the update still moves is no obstacle yet."""
    stuck = bool(simulated.shortfall) and not simulated.cut_short
    return Fit(not stuck, simulated.shortfall if stuck else "")


def with_steering(written: dict[str, str], live: dict[str, str]) -> dict[str, str]:
    """An apply leaves the annotations that our commands set."""
    return {key: each for key, each in live.items() if key.startswith("tidegate.io/")} | written
