"""`tidegate status`."""

import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Annotated

import msgspec
import typer
from rich.live import Live

from controller.api.core.builtin import NODE, Node
from controller.api.core.pod import Pod
from controller.cli import kubectl
from controller.cli.explain import render
from controller.cli.explain.advice import explain
from controller.cli.explain.lease import controller_warning
from controller.cli.explain.nodes import add_room
from controller.cli.explain.report import WorkloadReport
from controller.cli.kubectl import Access, Format
from controller.cli.page import TextPage, console, print_json, printable
from controller.cli.snapshot import ROOM_NEEDS, find_all, read_all, read_one, read_room
from controller.failure import Failure
from controller.kube.client import Client
from controller.kube.errors import Forbidden, Unavailable

_WATCH_SECONDS = 2.0


@dataclass
class Query:
    access: Access
    name: str | None = None
    everywhere: bool = False
    exit_code: int = 1  # of the latest reading
    read_at: float = 0.0

    async def read(self, client: Client) -> list[WorkloadReport]:
        """The worst first."""
        if self.name is None:
            workloads, snapshot = await read_all(
                client, "" if self.everywhere else client.namespace
            )
            snapshots = [snapshot] * len(workloads)
        else:
            workloads = list(await find_all(client, self.name))
            snapshots = [await read_one(client, each) for each in workloads]
        nodes: Sequence[Node] = []
        with suppress(Forbidden):
            nodes = await client.list(NODE)
        now = self.read_at = time.time()
        reports = []
        for workload, snapshot in zip(workloads, snapshots, strict=True):
            reports.append(explain(workload, snapshot, self.access, now, nodes))
            if self.name is not None and reports[-1].lacks_room:
                await _add_room(client, reports[-1], snapshot.all_pods(workload))
        if warning := await controller_warning(client, now):
            for report in reports:
                report.warnings.insert(0, warning)
        self.exit_code = max((each.exit_code for each in reports), default=0)
        return sorted(reports, key=lambda each: (-each.exit_code, each.namespace, each.name))

    def page(self, reports: list[WorkloadReport], namespace: str) -> TextPage:
        if self.name is not None:
            return render.in_full(reports, self.read_at)
        if reports:
            return render.in_brief(reports, self.read_at, namespaces=self.everywhere)
        page = TextPage()
        where = "The cluster" if self.everywhere else f"Namespace {namespace}"
        page.paragraph(f"{where} has no PodCliqueSet or KFService.")
        return page

    def document(self, reports: list[WorkloadReport]) -> object:
        return {"items": reports} if self.name is None or len(reports) > 1 else reports[0]


async def _add_room(client: Client, report: WorkloadReport, pods: Sequence[Pod]) -> None:
    try:
        add_room(report, pods, await read_room(client))
    except Forbidden:
        report.warnings.append(f"Who holds the room is not shown: {ROOM_NEEDS}")


def status(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="NAME or KIND/NAME. Default: all."),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow it until Ctrl-C.")] = False,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="List every namespace.")
    ] = False,
    output: kubectl.Output = Format.text,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Show what is rolling out, what is stuck, and what happens next.

    Exits with 0 if all is well, 3 if something needs attention, and 4 if something is not serving.
    """
    if name is not None and all_namespaces:
        raise Failure("a NAME needs its namespace: use -n instead of -A", exit_code=2)
    query = Query(Access(kubeconfig, context, namespace), name, all_namespaces)

    async def once(client: Client) -> None:
        reports = await query.read(client)
        if output is Format.json:
            print_json(query.document(reports))
        else:
            query.page(reports, client.namespace).show()

    if watch:
        with suppress(KeyboardInterrupt):
            query.access.run(lambda client: _watch(client, query, output))
    else:
        query.access.run(once)
    raise typer.Exit(query.exit_code)


async def _watch(client: Client, query: Query, output: Format) -> None:
    """Redraws a terminal. Anything else gets each new state once."""
    shown: object = None
    with ExitStack() as stack:
        redraws = output is Format.text and sys.stdout.isatty()
        live = stack.enter_context(Live(console=console(), auto_refresh=False)) if redraws else None
        while True:
            try:
                reports = await query.read(client)
            except Unavailable as error:
                query.exit_code = 1
                print(f"tidegate: {printable(str(error))}; trying again", file=sys.stderr)
            else:
                if live:
                    live.update(query.page(reports, client.namespace).text, refresh=True)
                elif shown != (shown := [_without_time(each) for each in reports]):
                    _append(query, reports, client.namespace, output)
            await asyncio.sleep(_WATCH_SECONDS)


def _append(query: Query, reports: list[WorkloadReport], namespace: str, output: Format) -> None:
    if output is Format.json:
        print_json(query.document(reports), indent=None)
    else:
        print(time.strftime("--- %H:%M:%S UTC", time.gmtime()), flush=True)
        query.page(reports, namespace).show()


def _without_time(report: WorkloadReport) -> object:
    blockers = [(each.unit, each.message, each.stuck) for each in report.blockers]
    bare = msgspec.structs.replace(report, blockers=[], next="", warnings=[], room=None)
    return bare, blockers, len(report.warnings)
