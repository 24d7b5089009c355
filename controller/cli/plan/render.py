"""Plans as text."""

from collections.abc import Sequence

from controller.api.times import format_duration
from controller.cli.page import TextPage
from controller.cli.plan.outcome import Action, Fit, ObjectPlan
from controller.planning.changes import FieldChange

_FIRST_STEPS, _LAST_STEPS = 8, 2
_MOST_CHANGES = 12
_MARGIN = 10
_HEADLINES = {
    Action.INVALID: "invalid",
    Action.VALID: "valid",
    Action.CREATE: "would be created",
    Action.UPDATE: "would be updated",
    Action.ADJUST: "would change, with no restart",
    Action.NONE: "no change",
    Action.MOVE: "would move",
    Action.EVICT: "would be evicted",
}


def add_plan(page: TextPage, plan: ObjectPlan, number: str = "") -> None:
    name = "/".join(filter(None, (plan.namespace, plan.name or "(no name)", plan.part)))
    headline = _HEADLINES[plan.action]
    if plan.exit_code and not plan.problems:
        what = "it" if plan.fit and not plan.fit.fits else "its rollback"
        headline += f", but {what} does not fit"
    page.blank()
    title = f"{number}{plan.kind} {name}: {headline}"
    page.paragraph(title, "bold red" if plan.exit_code else "bold")
    if plan.problems:
        page.paragraph(f"in {plan.source}", first="  ")
        for problem in plan.problems:
            page.paragraph(problem, first="  - ")
        return
    if plan.action not in (Action.VALID, Action.NONE) or plan.steps:
        page.blank()
        _details(page, plan)
    page.field("Warning", *plan.warnings, style="yellow")
    page.field("Note", *plan.notes)


def _details(page: TextPage, plan: ObjectPlan) -> None:
    page.field("Revision", " -> ".join(filter(None, (plan.from_revision, plan.to_revision))))
    _changes(page, "New pods", plan.restarting_changes)
    _changes(page, "In place", plan.other_changes)
    if not plan.steps:
        page.field("Room", _fit(plan.fit) if plan.action is Action.MOVE else "")
        return
    _steps(page, plan.steps)
    if plan.loads:
        page.field("Loads", f"{'at least ' * plan.steps_cut_short}{plan.loads} in a row")
    extra = ", ".join(f"{count} {name}" for name, count in plan.peak_extra_accelerators.items())
    drained = plan.action in (Action.MOVE, Action.EVICT)
    if not drained:
        page.field("Peak", f"{extra} more than now" if extra else "no more accelerators than now")
    page.field(
        "Lowest",
        *(
            f"{each.component} has {each.ready} ready of {each.wanted} wanted"
            for each in plan.lowest_capacity
        ),
    )
    page.field("Room" if drained else "Rollout", _fit(plan.fit))
    page.field("Rollback", _fit(plan.rollback_fit))
    page.field("Probation", _probation(plan.probation_seconds))


def _probation(seconds: float | None) -> str:
    if not seconds:
        return "" if seconds is None else "off: once it completes, there is no abort"
    return f"{format_duration(seconds)} after it completes, in which it can still be aborted"


def _fit(fit: Fit | None) -> str:
    if fit is None:
        return ""
    return "fits in the room that is free now" if fit.fits else f"NO ROOM for {fit.shortfall}"


def _changes(page: TextPage, label: str, found: Sequence[FieldChange]) -> None:
    for position, change in enumerate(found[:_MOST_CHANGES]):
        if len(str(change)) <= page.width - _MARGIN:
            page.field("" if position else label, str(change))
        else:
            page.field("" if position else label, f"{change.path}:")
            page.paragraph(change.values, first=" " * (_MARGIN + 2))
    if len(found) > _MOST_CHANGES:
        page.field("", f"and {len(found) - _MOST_CHANGES} more, which -o json lists")


def _steps(page: TextPage, steps: Sequence[Sequence[str]]) -> None:
    hidden = range(_FIRST_STEPS, len(steps) - _LAST_STEPS)
    for position, actions in enumerate(steps):
        if len(hidden) > 1 and position in hidden:
            if position == hidden.start:
                page.field("", f"... {len(hidden)} more steps, which -o json lists")
            continue
        number = f"{position + 1}. "
        more = [f"and {len(actions) - 4} more"] if len(actions) > 5 else []
        for line, action in enumerate([*actions[:4], *more] if more else actions):
            text = (" " * len(number) if line else number) + action
            page.field("" if position or line else "Steps", text)
