"""What is known of a new revision's replies, beside the old one's over the same time."""

import operator
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from msgspec.structs import astuple

from controller.api.schema import doc
from controller.kube.objects import Model


class Judgement(StrEnum):
    PENDING = "Pending"
    PASSED = "Passed"
    FAILED = "Failed"


class Counts(Model, frozen=True):
    """One revision's requests. With a sticky header, only each caller's first."""

    requests: Annotated[int, doc("Those that ended.")] = 0
    failed: Annotated[int, doc("With a 5xx or a broken reply.")] = 0
    rejected: Annotated[int, doc("With a 4xx.")] = 0
    timed: Annotated[int, doc("Those that were held against the latency limit.")] = 0
    slow: Annotated[int, doc("Those of them that passed it.")] = 0
    measured: Annotated[int, doc("Good replies, less those of a warm-up or a cold start.")] = 0
    seconds: Annotated[float, doc("Their time in all: for a token stream, to its first.")] = 0.0
    compared: Annotated[int, doc("Mirrored JSON replies that were compared.")] = 0
    differed: Annotated[int, doc("Those of them that differed.")] = 0
    broken: Annotated[int, doc("Of the failed, token streams that broke after a 200.")] = 0
    answers: Annotated[int, doc("Whole replies that were measured in tokens.")] = 0
    empty: Annotated[int, doc("Those of them that had none.")] = 0
    tokens: Annotated[int, doc("The tokens that they had in all.")] = 0
    paced: Annotated[int, doc("Replies whose time between tokens was held against a limit.")] = 0
    lagged: Annotated[int, doc("Those of them that passed it.")] = 0
    pace_seconds: Annotated[float, doc("The sum of each one's time between tokens.")] = 0.0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(operator.add, astuple(self), astuple(other)))

    @property
    def mean_seconds(self) -> float | None:
        return self.seconds / self.measured if self.measured else None

    @property
    def mean_pace(self) -> float | None:
        return self.pace_seconds / self.paced if self.paced else None


Metric = Literal["failed", "rejected", "slow", "differed", "lagged", "empty"]


class Evidence(Model, frozen=True):
    """The running state of one sequential test."""

    metric: Annotated[Metric, doc("What it counts.")]
    verdict: Annotated[Judgement, doc("Failed is final.")] = Judgement.PENDING
    harm: Annotated[tuple[float, ...], doc("Log evidence for each degree of harm.")] = ()
    stakes: Annotated[int, doc("The moments from which harm has been looked for.")] = 0
    no_harm: Annotated[tuple[float, ...], doc("Log evidence against twice the rate.")] = ()
    recent: Annotated[
        tuple[int, ...], doc("Bad and all requests of the new one, since harm began to show.")
    ] = ()


class Reading(Model, frozen=True):
    """The latest result of a query."""

    name: Annotated[str, doc("The query's.")]
    verdict: Annotated[Judgement, doc("After three readings in a row.")] = Judgement.PENDING
    value: Annotated[float | None, doc("Of several series, the worst.")] = None
    problem: Annotated[str, doc("Why there is no value.")] = ""
    streak: Annotated[int, doc("Readings in a row within the bound; if negative, outside it.")] = 0


class Trial(Model, frozen=True):
    """A comparison of two revisions. Each step has its own."""

    slot: Annotated[Literal["default", "canary"], doc("The new revision's slot.")]
    id: Annotated[str, doc("The routers label their counts with it.")]
    revision: Annotated[str, doc("The new revision.")]
    baseline: Annotated[str, doc("The old one.")]
    started_at: Annotated[datetime, doc("When it began.")]
    updated_at: Annotated[datetime, doc("As of when these figures are.")]
    verdict: Annotated[Judgement, doc("Of all tests and queries together.")] = Judgement.PENDING
    message: Annotated[str, doc("If it failed, the figures.")] = ""
    new: Counts = Counts()
    old: Counts = Counts()
    tests: Annotated[tuple[Evidence, ...], doc("On the routers' counts.")] = ()
    queries: Annotated[tuple[Reading, ...], doc("Those of spec.rollout.analysis.")] = ()
