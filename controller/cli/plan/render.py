"""Forecasts as text."""

from collections.abc import Sequence

from controller.cli.page import Page
from controller.cli.plan.outcome import Action, Fit, ObjectPlan
from controller.planning.changes import Change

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
}


def add_forecast(page: Page, forecast: ObjectPlan) -> None:
    name = "/".join(filter(None, (forecast.namespace, forecast.name or "(no name)")))
    headline = _HEADLINES[forecast.action]
    if forecast.exit_code and not forecast.problems:
        what = "it" if forecast.fit and not forecast.fit.fits else "its rollback"
        headline += f", but {what} does not fit"
    page.blank()
    page.paragraph(
        f"{forecast.kind} {name}: {headline}", "bold red" if forecast.exit_code else "bold"
    )
    if forecast.problems:
        page.paragraph(f"in {forecast.source}", first="  ")
        for problem in forecast.problems:
            page.paragraph(problem, first="  - ")
        return
    if forecast.action not in (Action.VALID, Action.NONE) or forecast.steps:
        page.blank()
        _details(page, forecast)
    page.field("Note", *forecast.notes)


def _details(page: Page, forecast: ObjectPlan) -> None:
    page.field(
        "Revision", " -> ".join(filter(None, (forecast.from_revision, forecast.to_revision)))
    )
    _changes(page, "New pods", forecast.restarting_changes)
    _changes(page, "In place", forecast.other_changes)
    if not forecast.steps:
        return
    _steps(page, forecast.steps)
    extra = ", ".join(f"{count} {name}" for name, count in forecast.peak_extra_accelerators.items())
    page.field("Peak", f"{extra} more than now" if extra else "no more accelerators than now")
    page.field(
        "Lowest",
        *(
            f"{each.component} has {each.ready} ready of {each.wanted} wanted"
            for each in forecast.lowest_capacity
        ),
    )
    page.field("Rollout", _fit(forecast.fit))
    page.field("Rollback", _fit(forecast.rollback_fit))


def _fit(fit: Fit | None) -> str:
    if fit is None:
        return ""
    return "fits in the room that is free now" if fit.fits else f"NO ROOM for {fit.shortfall}"


def _changes(page: Page, label: str, found: Sequence[Change]) -> None:
    for position, change in enumerate(found[:_MOST_CHANGES]):
        if len(str(change)) <= page.width - _MARGIN:
            page.field("" if position else label, str(change))
        else:
            page.field("" if position else label, f"{change.path}:")
            page.paragraph(change.values, first=" " * (_MARGIN + 2))
    if len(found) > _MOST_CHANGES:
        page.field("", f"and {len(found) - _MOST_CHANGES} more, which -o json lists")


def _steps(page: Page, steps: Sequence[Sequence[str]]) -> None:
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
