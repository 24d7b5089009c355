"""`tidegate adopt`: check, annotate, and wait until the controller has taken over."""

import asyncio
import time
from typing import Annotated

import typer

from controller.api import conditions, labels
from controller.api.grove.podcliqueset import POD_CLIQUE_SET
from controller.cli import kubectl
from controller.cli.adopt.operators import steps_left
from controller.cli.adopt.workloads import Candidate, find_candidates
from controller.cli.flags import seconds
from controller.cli.kubectl import Access
from controller.cli.page import TextPage, plural, say
from controller.cli.snapshot import get_or_none
from controller.failure import Failure
from controller.kube.client import Client, untyped
from controller.kube.errors import Forbidden

_POLL = 0.25
_SHOWN_PROBLEMS = 10


def adopt(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: all in the namespace.")
    ] = None,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Those of every namespace.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check.")] = False,
    timeout: Annotated[str, typer.Option(help="How long to wait for the controller.")] = "2m",
    namespace: kubectl.Namespace = None,
    context: kubectl.Context = None,
    kubeconfig: kubectl.Kubeconfig = None,
) -> None:
    """Take over the running pods of Grove or LeaderWorkerSet, with no restart."""
    if name is not None and all_namespaces:
        raise Failure("give a NAME or --all-namespaces, not both", exit_code=2)
    patience = seconds("--timeout", timeout)

    async def work(client: Client) -> None:
        scope = "the cluster" if all_namespaces else f"namespace {client.namespace}"
        found = await find_candidates(client, "" if all_namespaces else client.namespace)
        found = [x for x in found if name in (None, x.metadata.name, _reference(x))]
        if name is not None and not found:
            raise Failure(f"{scope} has no workload {name} of another operator")
        if not found:
            say(f"Nothing in {scope} is another operator's.")
            return
        _show(found)
        steps = await _steps_left(client, found)
        passed = [each for each in found if not each.problems]
        if steps and not dry_run:
            raise Failure("nothing was annotated, as the cluster is not ready for it")
        if not dry_run:
            await _take_over(client, passed, patience)
        if refused := len(found) - len(passed):
            raise Failure(f"{plural(refused, 'workload')} can't be adopted")

    Access(kubeconfig, context, namespace).run(work)


def _reference(candidate: Candidate) -> str:
    return f"{candidate.operator.short_name}/{candidate.metadata.name}"


def _title(candidate: Candidate) -> str:
    return f"{_reference(candidate)} in {candidate.metadata.namespace}"


def _show(found: list[Candidate]) -> None:
    page = TextPage()
    for each in found:
        verdict = f"can be adopted, with {plural(each.pod_count, 'pod')}."
        page.paragraph(f"{_title(each)} {'is refused:' if each.problems else verdict}")
        for problem in each.problems[:_SHOWN_PROBLEMS]:
            page.paragraph(problem, first="  - ")
        if (more := len(each.problems) - _SHOWN_PROBLEMS) > 0:
            page.paragraph(f"and {more} more", first="  - ")
    page.show()


async def _steps_left(client: Client, found: list[Candidate]) -> list[str]:
    steps: list[str] = []
    for operator in {each.operator.name: each.operator for each in found}.values():
        try:
            async for step in steps_left(client, operator, time.time()):
                steps.append(step)
        except Forbidden as error:
            steps.append(
                f"Have an administrator run this, or make sure that {operator.name} is stopped and "
                f"set {labels.ADOPT}=true yourself: {error}"
            )
    if steps:
        page = TextPage()
        page.paragraph("First:")
        for step in steps:
            page.verbatim(f"  - {step}")
        page.show()
    return steps


async def _take_over(client: Client, passed: list[Candidate], patience: float) -> None:
    for each in passed:
        metadata = {"uid": each.metadata.uid, "annotations": {labels.ADOPT: "true"}}
        resource = untyped(each.operator.crd.resource)
        await client.patch(resource, each.metadata.key, {"metadata": metadata})
    deadline, late = time.monotonic() + patience, 0
    for each in passed:
        while (why := await _why_not_yet(client, each)) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL)
        say(f"{_title(each)} " + (f"is annotated, but {why}." if why else "is adopted."))
        late += bool(why)
    if late:
        raise Failure(f"{plural(late, 'workload')} had not been adopted by --timeout")


async def _why_not_yet(client: Client, candidate: Candidate) -> str:
    owner = await get_or_none(client, POD_CLIQUE_SET, candidate.set_key)
    if owner and owner.status.accepted:
        return ""
    stalled = conditions.find(owner.status.conditions, conditions.STALLED) if owner else None
    if stalled and stalled.reason != conditions.MANAGED_ELSEWHERE:
        return f"the controller refuses it: {stalled.message}"
    return "the controller has not acted on that; see whether it is running"
