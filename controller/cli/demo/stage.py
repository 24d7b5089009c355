"""What the demo's steps share: the cluster, live progress, and claims that can fail."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from controller.cli.explain.report import WorkloadReport
from controller.cli.kubectl import Access
from controller.cli.page import TextPage, console, printable
from controller.cli.status import Query
from controller.failure import Failure
from controller.kube.objects import Json, Key, Resource
from controller.local.cluster import LocalCluster

NAMESPACE = "default"
_PATIENCE = 120.0
_POLL_SECONDS = 0.25
_MARGIN = "   "


class DemoStage:
    def __init__(self, cluster: LocalCluster) -> None:
        self.cluster = cluster
        self.claims = 0
        self._step = 0

    def begin(self, title: str) -> None:
        self._step += 1
        page = TextPage()
        page.verbatim("")
        page.paragraph(title, "bold", first=f"{self._step}. ")
        page.show()

    def note(self, text: str) -> None:
        page = TextPage()
        page.paragraph(text, first=_MARGIN)
        page.show()

    def claim(self, holds: bool, measured: str) -> None:
        page = TextPage()
        mark, style = ("ok    ", "green") if holds else ("FALSE ", "bold red")
        page.paragraph(measured, style, first=_MARGIN + mark)
        page.show()
        if not holds:
            raise Failure(f"a claim of step {self._step} is false: {measured}")
        self.claims += 1

    async def apply(self, resource: Resource[Any], name: str, spec: Json) -> None:
        body = {"metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec}
        await self.cluster.client.patch(
            resource, Key(NAMESPACE, name), body, kind="apply", strict=True
        )

    async def report(self, name: str) -> WorkloadReport:
        [report] = await Query(Access(), name).read(self.cluster.client)
        return report

    async def show_status(self, name: str) -> None:
        query = Query(Access(), name)
        print(f"\n$ tidegate status {name}", flush=True)
        query.page(await query.read(self.cluster.client), NAMESPACE).show()
        print(flush=True)

    async def until(
        self, name: str, goal: str, reached: Callable[[WorkloadReport], object]
    ) -> WorkloadReport:
        """Shows the workload's progress meanwhile: in place on a terminal, else line by line."""
        give_up_at, shown = time.monotonic() + _PATIENCE, ""
        spinner = Spinner("line")
        with ExitStack() as stack:
            if live := sys.stdout.isatty():
                stack.enter_context(Live(spinner, console=console(), transient=True))
            while not reached(report := await self.report(name)):
                self.cluster.check()
                progress = _progress(report)
                seen = not report.warnings  # or the report is still about the spec before
                if time.monotonic() > give_up_at:
                    self.claim(False, f"{goal} within {_PATIENCE:.0f}s; it is at {progress}")
                if live:
                    spinner.update(text=Text(printable(f" {progress}{_countdown(report)}")))
                elif progress != shown and seen:
                    self.note(f"..    {(shown := progress)}")
                await asyncio.sleep(_POLL_SECONDS)
        return report


def _progress(report: WorkloadReport) -> str:
    if report.traffic:
        counts = [f"{each.name} {each.ready}/{each.wanted} ready" for each in report.components]
    else:
        counts = [
            f"{each.old_ready} old and {each.new_ready} new ready" for each in report.components
        ]
    return f"{report.state}: {', '.join(counts)}"


def _countdown(report: WorkloadReport) -> str:
    lefts = (each.clock.left(time.time()) for each in report.blockers if each.stuck and each.clock)
    left = next(filter(None, lefts), None)
    return "" if left is None else f", {max(0, left):.0f}s to the deadline"
