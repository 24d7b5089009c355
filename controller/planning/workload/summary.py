"""A component's units in the few numbers that metrics and `tidegate status` show."""

from dataclasses import dataclass

from controller.api import labels
from controller.planning.workload.desired import Desired


@dataclass(slots=True)
class ComponentSummary:
    """Summed over the set's replicas. New and old are with respect to the spec's revision."""

    wanted: int = 0
    floor: int = 0
    ceiling: int = 0
    old_ready: int = 0
    new_ready: int = 0
    new: int = 0  # wanted units on the spec's revision, ready or not
    surge_pending: int = 0
    surge_placed: int = 0  # and not ready
    surge_ready: int = 0
    replicas_below_floor: int = 0
    progress_limit: float | None = None  # seconds from the last progress, while that is timed


def summarize(desired: Desired) -> dict[str, ComponentSummary]:
    summaries: dict[str, ComponentSummary] = {}
    for replica in desired.turns.replicas:
        weight = replica.view.weight
        for component in replica.components:
            view, budget = component.view, component.whole_budget
            summary = summaries.setdefault(view.name, ComponentSummary())
            summary.wanted += budget.replicas * weight
            summary.floor += budget.floor * weight
            summary.ceiling += budget.ceiling * weight
            summary.replicas_below_floor += view.ready_units < component.budget.floor
            if component.progress_limit and not desired.revisions.rollout.frozen:
                summary.progress_limit = component.progress_limit
            newest = desired.revisions.spec.unit_hash(view.clique_names)
            hidden_new = view.hidden_by_hash.get(newest, 0)
            summary.new += hidden_new
            summary.new_ready += hidden_new
            summary.old_ready += view.hidden - hidden_new
            for unit in view.units.values():
                new = unit.label(labels.UNIT_HASH) == newest
                summary.new_ready += (unit.ready and new) * weight
                summary.old_ready += (unit.ready and not new) * weight
                summary.new += (new and unit.index in view.wanted) * weight
                if unit.label(labels.SURGE):
                    summary.surge_pending += not unit.placed
                    summary.surge_placed += unit.placed and not unit.ready
                    summary.surge_ready += unit.ready
    return summaries
