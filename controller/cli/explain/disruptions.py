"""The part of a report that is about drains, restarts and requests that hold pods up."""

from collections.abc import Iterator

from controller.api import conditions
from controller.api.disruptions import OpenRequests
from controller.api.times import format_duration
from controller.cli.explain.report import WorkloadReport, time_of_day
from controller.cli.page import TextPage, plural
from controller.cli.snapshot import Snapshot, Workload
from controller.planning.rollout.disruptions import where
from controller.planning.workload.evictions import USER_BUDGET

_MOST_LINES = 3


def add_disruptions(report: WorkloadReport, workload: Workload, snapshot: Snapshot) -> None:
    status = workload.status
    report.drains = list(status.drains)
    report.restarts = sorted(status.restarts, key=lambda each: each.at, reverse=True)
    sets = snapshot.sets_behind(workload)
    if waits := [each.status.open_requests for each in sets if each.status.open_requests]:
        report.open_requests = OpenRequests(
            sum(each.pods for each in waits),
            sum(each.requests for each in waits),
            max(each.until for each in waits),
        )
    held = conditions.find(status.conditions, conditions.EVICTIONS_HELD)
    if held and held.reason == USER_BUDGET:
        report.warnings.append(f"Evictions are not held: {held.message}.")


def show_disruptions(page: TextPage, report: WorkloadReport, now: float) -> None:
    for label, lines in (
        ("Nodes", _nodes(report)),
        ("Drain", _drains(report, now)),
        ("Restarts", _restarts(report, now)),
        ("Requests", _requests(report, now)),
    ):
        page.field(label, *_first_few(list(lines)))


def show_room(page: TextPage, report: WorkloadReport) -> None:
    if idle := ", ".join(f"{count} {name}" for name, count in report.idle_accelerators.items()):
        page.field("Idle", f"{idle}, held by pods that can't serve")
    if room := report.room:
        free = f"{room.free} {room.resource} free on the {plural(room.nodes, 'node')} it can use"
        most = f", at most {room.most_on_one_node} on one" if room.free != "0" else ""
        page.field("Room", free + most)
        page.field("Held by", *_first_few([f"{x.name}: {x.amount}" for x in room.holders]))


def _first_few(lines: list[str]) -> list[str]:
    hidden = len(lines) - _MOST_LINES
    return (
        [*lines[:_MOST_LINES], f"and {hidden} more, which -o json lists"] if hidden > 1 else lines
    )


def _nodes(report: WorkloadReport) -> Iterator[str]:
    for node in report.nodes:
        pods = f", with {plural(len(node.pods), 'pod')} of this workload" if node.pods else ""
        yield f"{node.name} is {node.state}{pods}"


def _drains(report: WorkloadReport, now: float) -> Iterator[str]:
    for drain in report.drains:
        doing = ("can't leave " if drain.blocked else "is leaving ") + where(drain)
        text = f"{drain.name} {doing if drain.nodes else 'has left its draining nodes'}"
        text += f", {format_duration(max(0, now - drain.since.timestamp()))} so far"
        told_below = drain.timed and any(x.component == drain.component for x in report.blockers)
        yield text + (f": {drain.waits_for}" if drain.waits_for and not told_below else "")


def _restarts(report: WorkloadReport, now: float) -> Iterator[str]:
    for each in report.restarts:
        ago = format_duration(max(0, now - each.at.timestamp()))
        text = f"{each.name}: {plural(each.count, 'time')}, last {ago} ago"
        if each.recovered_at is None and now < each.not_before.timestamp():
            text += f", backing off until {time_of_day(each.not_before)}"
        yield f"{text}: {each.cause.message}"


def _requests(report: WorkloadReport, now: float) -> Iterator[str]:
    if waits := report.open_requests:
        left = format_duration(max(0, waits.until.timestamp() - now))
        what = plural(waits.requests, "open request") if waits.requests else "routers to let go"
        yield (
            f"Waiting for {what} before it deletes {plural(waits.pods, 'pod')}: "
            f"at most {left} more, until {time_of_day(waits.until)}"
        )
