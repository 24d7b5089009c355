"""A service's `spec.routing`."""

from typing import Annotated, ClassVar, Literal

from controller.api.rolling_update import Duration
from controller.api.schema import Rule, doc
from controller.kube.objects import Json, Model

MAX_TIMEOUT_SECONDS = 86_400
MAX_WARMUP_BYTES = 64 << 10  # of all bodies together, as status holds two copies
HEADER_NAME = "^[A-Za-z0-9!#$%&'*+.^_`|~-]+$"
KEY_DIGEST = "^[0-9a-f]{64}$"
MODEL_NAME = "^[!-~]+$"
REQUEST_PATH = "^/[!-~]*$"

Affinity = Literal["LeastBusy", "Prefix"]

_IS_OPENAI = "self.?protocol.orValue('') == 'OpenAI'"


class WarmupRequest(Model, frozen=True):
    """A request that a new pod must answer with a 2xx."""

    path: Annotated[str, doc("With any query.", pattern=REQUEST_PATH, maxLength=2048)]
    body: Annotated[Json | None, doc("JSON to POST. Without it, the request is a GET.")] = None


class Warmup(Model, frozen=True):
    """How a pod that has become ready is eased into traffic."""

    requests: Annotated[
        tuple[WarmupRequest, ...], doc("Sent in order, before any caller's.", maxItems=16)
    ] = ()
    slow_start: Annotated[
        Duration, doc("How long its share then takes to grow to the others'. 30s by default.")
    ] = "30s"


class RoutingSpec(Model, frozen=True):
    """How the routers treat its requests. Editing it makes no new revision."""

    RULES: ClassVar = [
        Rule(f"!has(self.models) || {_IS_OPENAI}", "models needs protocol: OpenAI"),
        Rule(
            f"self.?affinity.orValue('') != 'Prefix' || {_IS_OPENAI}",
            "affinity: Prefix needs protocol: OpenAI",
        ),
    ]

    sticky_header: Annotated[
        str,
        doc(
            "Requests with the same value in this header go to the same revision.",
            pattern=HEADER_NAME,
            maxLength=128,
        ),
    ] = ""
    timeout_seconds: Annotated[
        int,
        doc(
            "The most that a request may take, waiting included. 0: no limit.",
            minimum=0,
            maximum=MAX_TIMEOUT_SECONDS,
        ),
    ] = 0
    protocol: Annotated[
        Literal["HTTP", "OpenAI"],
        doc("With OpenAI, it is served at its namespace's base URL, and measured in tokens."),
    ] = "HTTP"
    models: Annotated[
        tuple[Annotated[str, doc(pattern=MODEL_NAME, maxLength=256)], ...],
        doc("The values of `model` that lead to it. Its own name by default.", maxItems=64),
    ] = ()
    affinity: Annotated[
        Affinity, doc("Prefix keeps a conversation on one pod. LeastBusy by default.")
    ] = "LeastBusy"
    warmup: Warmup | None = None
    api_keys: Annotated[
        tuple[Annotated[str, doc(pattern=KEY_DIGEST, maxLength=64)], ...],
        doc(
            "SHA-256 digests, in hex, of the bearer keys that callers need one of.",
            minItems=1,  # a list that was emptied must not open the service to all
            maxItems=256,
        ),
    ] = ()
    hold_timeout: Annotated[
        Duration | None, doc("How long a request waits for a pod. The router's flag by default.")
    ] = None
    drain_timeout: Annotated[
        Duration | None,
        doc("How long a pod's requests may delay its deletion. The controller's flag by default."),
    ] = None

    def models_of(self, name: str) -> tuple[str, ...]:
        """For a service with this name."""
        return tuple(dict.fromkeys(self.models or [name])) if self.protocol == "OpenAI" else ()

    @property
    def needs_the_routers(self) -> bool:
        """Whether a gateway that went straight to the pods would skip something that it asks."""
        timeouts = self.timeout_seconds or self.drain_timeout
        return bool(timeouts or self.api_keys or self.warmup or self.protocol == "OpenAI")
