"""`tidegate plan`."""

import asyncio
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
from controller.cli.plan.outcome import ObjectPlan
from controller.cli.plan.planner import Planner
from controller.cli.plan.render import add_plan
from controller.failure import Failure


class Plans(JsonOutput):
    items: list[ObjectPlan] = []
    skipped: int = 0  # objects of other kinds
    offline: str = ""  # why no cluster was asked

    @property
    def exit_code(self) -> int:
        return min(filter(None, (each.exit_code for each in self.items)), default=0)


def plan(
    filename: Annotated[
        list[str],
        typer.Option("--filename", "-f", help="A file, a folder, or - for stdin. Repeatable."),
    ],
    offline: Annotated[
        bool, typer.Option("--offline", help="Only validate, and ask no cluster.")
    ] = False,
    output: kubectl.Output = Format.text,
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Show what applying a manifest would do. Writes nothing; with no cluster, validates.

    Exits with 0 if it is valid and fits, 3 if invalid, and 4 if it or its rollback has no room.
    """
    objects = [document for given in filename for document in documents.read(given)]
    if not objects:
        names = ", ".join("standard input" if each == "-" else each for each in filename)
        raise Failure(f"there is no object in {names}", INVALID)
    plans = asyncio.run(_plan(objects, Access(kubeconfig, context, namespace), offline=offline))
    if output is Format.json:
        print_json(plans)
    else:
        _page(plans).show()
    raise typer.Exit(plans.exit_code)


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
        for document in objects:
            if outcome := await planner.plan(document):
                plans.items.append(outcome)
            else:
                plans.skipped += 1
    return plans


def _page(plans: Plans) -> TextPage:
    page = TextPage()
    for each in plans.items:
        add_plan(page, each)
    page.blank()
    if not plans.items:
        page.paragraph("There is no PodCliqueSet or KFService to plan.")
    if plans.skipped:
        page.paragraph(f"Skipped {plural(plans.skipped, 'object')} of other kinds.")
    if plans.offline:
        page.paragraph(f"Validated only, with no cluster: {plans.offline}.")
    return page
