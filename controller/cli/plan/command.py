"""`tidegate plan`."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Annotated

import typer

from controller.cli import kubectl
from controller.cli.explain.report import JsonOutput
from controller.cli.kubectl import Access, Format
from controller.cli.manifest import documents
from controller.cli.manifest.documents import INVALID, ManifestObject
from controller.cli.page import TextPage, plural, print_json
from controller.cli.plan.drains import plan_drain
from controller.cli.plan.outcome import ObjectPlan
from controller.cli.plan.planner import Planner, workloads_last
from controller.cli.plan.render import add_plan
from controller.cli.snapshot import read_all, read_room
from controller.failure import Failure
from controller.kube.client import Client
from controller.kube.errors import Forbidden


class Plans(JsonOutput):
    items: list[ObjectPlan] = []
    skipped: int = 0  # objects of other kinds
    offline: str = ""  # why no cluster was asked
    drained: list[str] = []  # nodes
    other_pods: int = 0  # those on them that are not Tidegate's, and would start elsewhere

    @property
    def exit_code(self) -> int:
        return min(filter(None, (each.exit_code for each in self.items)), default=0)


def plan(
    filename: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="A file, a folder, or - for stdin. Repeatable."),
    ] = None,
    drain: Annotated[
        list[str] | None,
        typer.Option("--drain", metavar="NODE...", help="Plan a drain of these nodes instead."),
    ] = None,
    more_nodes: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Only validate, and ask no cluster.")
    ] = False,
    output: kubectl.Output = Format.text,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Show what a manifest or a drain would do. Writes nothing; with no cluster, validates.

    Exits with 0 if it is valid and fits, 3 if invalid, and 4 if it or its rollback has no room.
    """
    access = Access(kubeconfig, context, namespace)
    if drain and not (filename or offline):
        nodes = {each.removeprefix("node/"): None for each in (*drain, *(more_nodes or ()))}
        plans = access.run(lambda client: _plan_drain(client, list(nodes)))
    elif filename and not (drain or more_nodes):
        plans = asyncio.run(_plan(_objects_in(filename), access, offline=offline))
    else:
        usage = "give -f before each file, or --drain NODE... without -f and --offline"
        raise Failure(usage, exit_code=2)
    if output is Format.json:
        print_json(plans)
    else:
        _page(plans).show()
    raise typer.Exit(plans.exit_code)


def _objects_in(files: Sequence[str]) -> list[ManifestObject]:
    objects = [document for given in files for document in documents.read(given)]
    if not objects:
        names = ", ".join("standard input" if each == "-" else each for each in files)
        raise Failure(f"there is no object in {names}", INVALID)
    return objects


async def _plan_drain(client: Client, nodes: list[str]) -> Plans:
    try:
        cluster, (workloads, snapshot) = await read_room(client), await read_all(client, "")
    except Forbidden as refusal:
        raise Failure(
            f"--drain reads nodes and the workloads of all namespaces: {refusal}"
        ) from None
    items, other_pods = plan_drain(nodes, workloads, snapshot, cluster, time.time())
    return Plans(items, drained=nodes, other_pods=other_pods)


async def _plan(objects: Sequence[ManifestObject], access: Access, *, offline: bool) -> Plans:
    plans, client = Plans(offline="--offline was given" if offline else ""), None
    async with AsyncExitStack() as stack:
        try:
            client = None if offline else await stack.enter_async_context(access.connect())
        except Failure as failure:
            if access.kubeconfig or access.context:  # a cluster that was named must answer
                raise
            plans.offline = str(failure)
        planner = Planner(client, access.namespace)
        for document in workloads_last(objects):
            if outcomes := await planner.plan(document):
                plans.items += outcomes
            else:
                plans.skipped += 1
    return plans


def _page(plans: Plans) -> TextPage:
    page = TextPage()
    for position, each in enumerate(plans.items, 1):
        add_plan(page, each, f"{position}. " if plans.drained else "")
    page.blank()
    if not plans.items:
        where = f"on {', '.join(plans.drained)}" if plans.drained else "to plan"
        page.paragraph(f"There is no PodCliqueSet or KFService {where}.")
    if plans.other_pods:
        others = plural(plans.other_pods, "pod")
        page.paragraph(f"This allows for {others} of other controllers taking their room first.")
    if plans.skipped:
        page.paragraph(f"Skipped {plural(plans.skipped, 'object')} of other kinds.")
    if plans.offline:
        page.paragraph(f"Validated only, with no cluster: {plans.offline}.")
    return page
