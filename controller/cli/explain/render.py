"""Reports as text: one in full on a screen, or many in a table."""

from collections.abc import Sequence

from controller.api.times import format_duration
from controller.cli.explain.disruptions import show_disruptions, show_room
from controller.cli.explain.report import (
    Clock,
    Component,
    Group,
    Serving,
    ShownState,
    Suggestion,
    Traffic,
    WaitingUnit,
    WorkloadReport,
    time_of_day,
)
from controller.cli.explain.trials import show_steps, show_trials
from controller.cli.page import TextPage, plural
from controller.cli.snapshot import reference, with_part
from controller.planning.changes import summary

_MOST_BLOCKERS = 2


def in_full(reports: Sequence[WorkloadReport], now: float) -> TextPage:
    page = TextPage()
    for report in reports:
        page.blank()
        _add_report(page, report, now)
    return page


def _add_report(page: TextPage, report: WorkloadReport, now: float) -> None:
    cause = report.cause
    reason = f" ({cause.reason})" if cause and cause.reason != report.state else ""
    style = "bold red" if report.exit_code else "bold green"
    name = with_part(report.name, report.part)
    title = f"{report.kind} {report.namespace}/{name}: {report.state}{reason}"
    page.paragraph(title, style)
    page.blank()
    page.field("Warning", *report.warnings, style="yellow")
    page.field("Serving", _serving(report))
    page.field("Address", report.url)
    if report.models:
        base_url = f"/namespaces/{report.namespace}/v1"
        page.field("Models", f"{', '.join(report.models)}, at the router's {base_url}")
    if report.api_keys:
        page.field("Access", f"only with a bearer key ({report.api_keys} accepted)")
    page.field("Revision", _revisions(report, now), summary(report.changes))
    page.field("Probation", _probation(report, now))
    show_steps(page, report)
    page.field("Traffic", *map(_share, report.traffic))
    page.field("Groups", *_groups(report.groups))
    if report.components:
        page.blank()
        page.table(
            ("COMPONENT", "WANTED", "FLOOR", "OLD READY", "NEW READY", "SURGE"),
            [
                (each.name, each.wanted, each.floor, each.old_ready, each.new_ready, _surge(each))
                for each in report.components
            ],
        )
    page.blank()
    show_trials(page, report)
    if report.refusal:
        page.field("Refused", report.refusal.message)
    if report.abort and report.abort.at:
        ago = format_duration(now - report.abort.at.timestamp())
        page.field("Aborted", f"{ago} ago: {report.abort.message}")
    if report.waiting_for:
        page.field("Queued", f"behind {report.waiting_for}, whose update holds the room")
    show_disruptions(page, report, now)
    _blockers(page, report.blockers, now)
    show_room(page, report)
    page.field("Next", report.next)
    _suggestions(page, report.suggestions)


def in_brief(reports: Sequence[WorkloadReport], now: float, *, namespaces: bool) -> TextPage:
    def name(report: WorkloadReport) -> str:
        prefix = f"{report.namespace} " if namespaces else ""
        return prefix + with_part(reference(report.kind, report.name), report.part)

    page = TextPage()
    page.table(
        (
            "NAMESPACE NAME" if namespaces else "NAME",
            "STATE",
            "SERVING",
            "READY",
            "NEW",
            "DEADLINE",
        ),
        [
            (
                name(report),
                report.state,
                report.serving,
                _fraction(report.components, "ready"),
                _fraction(report.components, "new_ready") if report.from_revision else "-",
                _deadline(report.blockers, now),
            )
            for report in reports
        ],
    )
    for report in reports:
        if cause := report.cause:
            page.blank()
            page.paragraph(f"{name(report)}: {cause.reason}: {cause.message}", rest="  ")
        elif report.waiting_for:
            page.blank()
            page.paragraph(f"{name(report)}: queued behind {report.waiting_for}", rest="  ")
    for warning in dict.fromkeys(each for report in reports for each in report.warnings):
        concerned = [name(report) for report in reports if warning in report.warnings]
        subject = "Warning" if len(concerned) == len(reports) else ", ".join(concerned)
        page.blank()
        page.paragraph(f"{subject}: {warning}", "yellow", rest="  ")
    return page


def _serving(report: WorkloadReport) -> str:
    counts = ", ".join(
        f"{each.name} has {each.ready} ready of {each.wanted} wanted"
        for each in report.components
        if each.wanted or each.ready
    )
    if report.serving is Serving.IDLE:
        return "Idle: a request wakes it" if report.traffic else "Idle: it is scaled to zero"
    word = {Serving.YES: "Yes", Serving.REDUCED: "Yes, but below its floor", Serving.NO: "NO"}
    return word[report.serving] + (f": {counts}" if counts else "")


def _revisions(report: WorkloadReport, now: float) -> str:
    text = " -> ".join(filter(None, (report.from_revision, report.to_revision)))
    if report.state is ShownState.ABORTED and report.aborted_units:
        return f"{text}, aborted, but it still runs in {plural(report.aborted_units, 'unit')}"
    if report.state is ShownState.ABORTED:
        return f"{text}, rolled back"
    if report.untried:
        return f"{text}, untried: it has yet to serve"
    if report.started_at is None:
        return text
    what = "rolling back for" if report.abort else "under way for"
    return f"{text}, {what} {format_duration(now - report.started_at.timestamp())}"


def _probation(report: WorkloadReport, now: float) -> str:
    if report.probation is None:
        return ""
    until, ends_at = "Stands still at zero replicas", report.probation.ends_at
    if ends_at:
        left = format_duration(max(0, ends_at.timestamp() - now))
        until = f"{left} left, until {time_of_day(ends_at)}"
    return f"{until}. A crash loop or an abort returns it to {report.probation.returns_to}."


def _share(traffic: Traffic) -> str:
    asked = traffic.requested_percent
    note = "" if asked == traffic.percent else f"; the spec asks for {asked}%"
    return f"{traffic.percent}% to {traffic.revision} ({traffic.role}{note})"


def _groups(groups: Sequence[Group]) -> list[str]:
    counts: dict[str, list[str]] = {}
    for each in groups:
        counts.setdefault(each.revision, []).append(f"{each.name} {each.ready}/{each.wanted}")
    return [f"{', '.join(own)} ready in {revision}" for revision, own in counts.items()]


def _surge(component: Component) -> str:
    counts = (
        (component.surge_pending, "not placed"),
        (component.surge_placed, "not ready"),
        (component.surge_ready, "ready"),
    )
    return ", ".join(f"{count} {state}" for count, state in counts if count) or "-"


def _blockers(page: TextPage, blockers: Sequence[WaitingUnit], now: float) -> None:
    """Units that wait for the same reason are told of once."""
    alike: dict[tuple[str, str], list[WaitingUnit]] = {}
    for each in blockers:
        alike.setdefault((each.component, each.reason), []).append(each)
    groups = list(alike.values())
    for first, *others in groups[:_MOST_BLOCKERS]:
        unit = first.unit + (f", and {len(others)} more" if others else "")
        cause = f"{first.reason}: {first.message}" if first.stuck else first.message
        page.field("Stuck" if first.stuck else "Waiting", unit, cause)
        if first.clock:
            page.field("Clock", _clock(first.clock, now))
    if hidden := sum(map(len, groups[_MOST_BLOCKERS:])):
        page.field("", f"-o json lists {plural(hidden, 'more unit')}.")


def _clock(clock: Clock, now: float) -> str:
    spent, left = format_duration(clock.elapsed_seconds), clock.left(now)
    if clock.deadline is None or left is None:
        return f"{clock.timeout} stands still at {spent}"
    at = time_of_day(clock.deadline)
    if left <= 0:
        return f"{clock.timeout} ran out {format_duration(-left)} ago, at {at}"
    return f"{spent} of {clock.timeout} used; {format_duration(left)} left, until {at}"


def _suggestions(page: TextPage, suggestions: Sequence[Suggestion]) -> None:
    if not suggestions:
        return
    page.blank()
    page.verbatim("You can", "bold")
    margin = max(len(each.purpose) for each in suggestions) + 2
    beside = all(2 + margin + len(each.command) <= page.width for each in suggestions)
    for each in suggestions:
        if beside:
            page.verbatim(f"  {each.purpose.ljust(margin)}{each.command}")
        else:
            page.verbatim(f"  {each.purpose}:")
            page.verbatim(f"    {each.command}")


def _fraction(components: Sequence[Component], count: str) -> str:
    have = sum(getattr(each, count) for each in components)
    return f"{have}/{sum(each.wanted for each in components)}"


def _deadline(blockers: Sequence[WaitingUnit], now: float) -> str:
    timed = [
        (left, each.clock) for each in blockers if each.clock and (left := each.clock.left(now))
    ]
    if not timed:
        return "-"
    left, clock = min(timed, key=lambda each: each[0])
    action = {"Abort": "abort", "Wait": "stall"}.get(clock.on_deadline, "no surge")
    return f"{action} in {format_duration(left)}" if left > 0 else "passed"
