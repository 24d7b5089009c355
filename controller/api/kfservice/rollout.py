"""A KFService's `spec.rollout`: the shared settings, and those that need a router."""

from typing import Annotated, ClassVar, Literal

from controller.api.rolling_update import Duration, RollingUpdate, is_zero
from controller.api.schema import Rule, doc
from controller.kube.objects import Model

MAX_STEPS = 20
MAX_QUERIES = 10


class Step(Model, frozen=True):
    """A share of the requests at which a new default stays for a while."""

    RULES: ClassVar = [
        Rule("has(self.traffic) != has(self.mirror)", "needs exactly one of traffic and mirror")
    ]

    traffic: Annotated[
        int, doc("The percent of requests that the new revision answers.", minimum=1, maximum=99)
    ] = 0
    mirror: Annotated[
        int,
        doc("The percent that it gets a copy of. Its replies are dropped.", minimum=1, maximum=100),
    ] = 0
    duration: Annotated[Duration | None, doc("The least time at this share.")] = None
    pause: Annotated[bool, doc("Whether it also waits for `tidegate promote`.")] = False

    @property
    def percent(self) -> int:
        return self.traffic or self.mirror

    def __str__(self) -> str:
        return f"{self.percent}% {'mirrored' if self.mirror else 'of traffic'}"


class Query(Model, frozen=True):
    """PromQL whose value must stay within a bound."""

    RULES: ClassVar = [
        Rule("has(self.min) || has(self.max)", "needs min or max"),
        Rule("!has(self.min) || !has(self.max) || self.min <= self.max", "min must not exceed max"),
    ]

    name: Annotated[
        str, doc("Its name in status.", pattern="^[A-Za-z][A-Za-z0-9_-]*$", maxLength=63)
    ]
    query: Annotated[
        str,
        doc(
            "An instant query. $namespace, $name, $revision and $stable are filled in.",
            minLength=1,
            maxLength=2048,
        ),
    ]
    min: Annotated[float | None, doc("The lowest value that passes.")] = None
    max: Annotated[float | None, doc("The highest value that passes.")] = None


class Analysis(Model, frozen=True):
    """Compares a new revision's replies with the old one's, and aborts one that is worse."""

    RULES: ClassVar = [
        Rule(
            "!self.?queriesOnly.orValue(false) || has(self.queries) && size(self.queries) > 0",
            "queriesOnly needs queries",
        ),
        Rule(
            "!self.?queriesOnly.orValue(false) || !has(self.maxDisagreement)",
            "maxDisagreement is judged by the routers, which queriesOnly turns off",
        ),
    ]

    timeout: Annotated[
        Duration, doc("How long a step may go without a verdict. 30m by default.")
    ] = "30m"
    on_inconclusive: Annotated[
        Literal["Wait", "Continue", "Abort"], doc("What happens then. Wait by default.")
    ] = "Wait"
    max_slowdown: Annotated[
        float,
        doc("It may take this many times as long as the old one. 1.5.", minimum=1, maximum=1000),
    ] = 1.5
    warmup_requests: Annotated[
        int, doc("A pod's first requests, which are not timed. 5.", minimum=0, maximum=100000)
    ] = 5
    max_disagreement: Annotated[
        float | None,
        doc("The percent of mirrored predictions that may differ.", minimum=0, maximum=99),
    ] = None
    tolerance: Annotated[
        float, doc("Numbers this close, relatively or absolutely, agree. 0.001.", minimum=0)
    ] = 0.001
    queries: Annotated[
        tuple[Query, ...],
        doc("For the controller's --prometheus.", keyed_by="name", maxItems=MAX_QUERIES),
    ] = ()
    interval: Annotated[Duration, doc("How often the queries run. 30s by default.")] = "30s"
    queries_only: Annotated[
        bool, doc("Judge by the queries alone, for traffic that bypasses the routers.")
    ] = False


class ServiceRollout(RollingUpdate, frozen=True):
    """How a new revision takes over, how it is judged, and how long the old one stays."""

    RULES: ClassVar = [
        *RollingUpdate.RULES,
        Rule(
            f"!has(self.steps) || size(self.steps) == 0 || !{is_zero('self.maxSurge')} && "
            "self.?onScheduleTimeout.orValue('') != 'ContinueWithoutSurge' && "
            "self.?onReadyTimeout.orValue('') != 'ContinueWithoutSurge'",
            "steps run both revisions at once, so they allow neither maxSurge: 0 nor "
            "ContinueWithoutSurge",
        ),
    ]

    steps: Annotated[
        tuple[Step, ...], doc("What a new default goes through first.", maxItems=MAX_STEPS)
    ] = ()
    analysis: Analysis | None = None
    keep_previous: Annotated[
        Duration | None,
        doc("How long the previous default stays warm, unless its room is needed."),
    ] = None
