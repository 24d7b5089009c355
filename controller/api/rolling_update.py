"""The budget and deadlines of an update, for both kinds that users write."""

from typing import Annotated, ClassVar, Literal

from controller.api.schema import Rule, doc
from controller.api.times import DURATION_PATTERN
from controller.kube.objects import Model

Policy = Literal["Abort", "ContinueWithoutSurge", "Wait"]
Duration = Annotated[
    str,
    doc(
        pattern=DURATION_PATTERN,
        maxLength=32,
        rules=[Rule("self.matches('[1-9]')", "must be longer than zero")],
    ),
]
_COUNT_OR_PERCENT = doc(
    rules=[
        Rule(
            "type(self) == int ? self >= 0 && self <= 100000 : "
            "self.matches('^(0|[1-9][0-9]?|100)%$')",
            "must be a count from 0 to 100000, or a percentage from 0% to 100%",
        )
    ],
    maxLength=8,
)
CountOrPercent = Annotated[int | str | None, _COUNT_OR_PERCENT]
NO_BUDGET = "maxSurge and maxUnavailable are both 0, so nothing could be replaced; set one to 1"


def is_zero(field: str) -> str:
    """CEL for a count or percentage that is written as zero."""
    return f"(has({field}) && (type({field}) == int ? {field} == 0 : {field} == '0%'))"


class RollingUpdate(Model, frozen=True):
    """How far an update may go at once, how long it may wait, and what happens then."""

    RULES: ClassVar = [
        Rule(f"!({is_zero('self.maxSurge')} && {is_zero('self.maxUnavailable')})", NO_BUDGET)
    ]

    max_surge: Annotated[
        CountOrPercent, doc("Extra units during an update: a count, or a percentage rounded up.")
    ] = None
    max_unavailable: Annotated[
        CountOrPercent,
        doc(
            "Units that an update may take out of service: a count, or a percentage rounded down. "
            "0 with a surge, else 1."
        ),
    ] = None
    min_ready_seconds: Annotated[
        int, doc("A new unit counts once it has been ready this long.", minimum=0, maximum=86400)
    ] = 0
    schedule_timeout: Annotated[
        Duration | None, doc("Time for a new unit to be placed. 10m by default.")
    ] = None
    ready_timeout: Annotated[
        Duration | None,
        doc(
            "Time from placed to ready. By default 30m, or the startup probe's budget plus 10m if "
            "longer. At most 5m for an error that loading time can't cure."
        ),
    ] = None
    on_schedule_timeout: Annotated[
        Policy, doc("What happens when scheduleTimeout passes. Abort by default.")
    ] = "Abort"
    on_ready_timeout: Annotated[
        Policy, doc("What happens when readyTimeout passes. Abort by default.")
    ] = "Abort"
    progress_deadline: Annotated[
        Duration | None,
        doc("After this long with no progress, UpdateInProgress turns Unknown. It only reports."),
    ] = None
    probation: Annotated[
        int | str | None,
        doc(
            "For this long after an update completes, a crash loop or an abort still returns to "
            "the previous revision. 10m by default; 0 turns it off.",
            maxLength=32,
            rules=[
                Rule(
                    "type(self) == int ? self == 0 : "
                    f"self == '0' || self.matches(r'{DURATION_PATTERN}')",
                    "must be a duration such as 90s or 10m, or 0",
                )
            ],
        ),
    ] = None
    on_node_drain: Annotated[
        Literal["Ignore", "Surge"],
        doc(
            "Surge replaces a unit before its node is drained, and holds its eviction meanwhile. "
            "An omitted maxSurge is then at least 1. Ignore by default."
        ),
    ] = "Ignore"

    @property
    def moves_for_drains(self) -> bool:
        return self.on_node_drain == "Surge"

    @property
    def default_surge(self) -> int:
        return int(self.moves_for_drains)


class SetRollingUpdate(RollingUpdate, frozen=True):
    """How far an update may go at once, where it stops, how long it may wait, and what then."""

    partition: Annotated[
        int,
        doc(
            "Units below this index stay on their revision, and the update waits until it is 0.",
            minimum=0,
            maximum=2**31 - 1,
        ),
    ] = 0
    keep_surge: Annotated[
        bool,
        doc(
            "A surge unit stays in place of an old one, which saves loading the model once more. "
            "Indices then have gaps. An omitted maxSurge is then 1."
        ),
    ] = False

    @property
    def default_surge(self) -> int:
        return int(self.moves_for_drains or self.keep_surge)
