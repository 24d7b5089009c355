"""InferenceService: a predictor, and perhaps a transformer in front of it."""

from typing import Annotated, ClassVar

import msgspec

from controller.api.kfservice.rollout import ServiceRollout
from controller.api.kfservice.routing_spec import RoutingSpec
from controller.api.kfservice.service import MAX_NAME
from controller.api.kserve.components import Component, Predictor, Transformer
from controller.api.kserve.status import InferenceStatus
from controller.api.schema import UNSUPPORTED, Column, Crd, Rule, condition_column, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource

FOLDER = "inferenceservice"
PREDICTOR = "predictor"
TRANSFORMER = "transformer"

_ROOM = {each: MAX_NAME - len(f"-{each}") for each in (PREDICTOR, TRANSFORMER)}


class InferenceSpec(Model, frozen=True):
    """What to serve."""

    RULES: ClassVar = [
        Rule(
            "!has(self.transformer) || !has(self.routing) || "
            "self.routing.?protocol.orValue('') != 'OpenAI' && !has(self.routing.warmup)",
            "a transformer and its predictor take different requests, so with a transformer "
            "routing allows neither protocol: OpenAI nor warmup",
        )
    ]

    predictor: Predictor
    transformer: Transformer | None = None
    rollout: Annotated[
        ServiceRollout,
        doc("Tidegate's budget, deadlines, steps and analysis, for each component's revisions."),
    ] = ServiceRollout()
    routing: Annotated[
        RoutingSpec, doc("How Tidegate's routers treat each component's requests.")
    ] = RoutingSpec()
    explainer: Annotated[Json | None, UNSUPPORTED] = None
    canary: Annotated[tuple[Json, ...] | None, UNSUPPORTED] = None
    tracing: Annotated[Json | None, UNSUPPORTED] = None

    @property
    def components(self) -> dict[str, Component]:
        more = {TRANSFORMER: self.transformer} if self.transformer else {}
        return {PREDICTOR: self.predictor, **more}


class InferenceService(Model, frozen=True):
    """KServe's model endpoint. Each of its components runs as a KFService."""

    RULES: ClassVar = [
        Rule(
            "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$') && "
            "size(self.metadata.name) <= "
            f"(has(self.spec.transformer) ? {_ROOM[TRANSFORMER]} : {_ROOM[PREDICTOR]})",
            f"metadata.name must be a DNS-1035 label of at most {_ROOM[PREDICTOR]} characters, "
            f"or {_ROOM[TRANSFORMER]} with a transformer",
        )
    ]

    metadata: ObjectMeta
    spec: InferenceSpec
    status: InferenceStatus = InferenceStatus()


def _share(test: str) -> str:
    return f".status.components.predictor.traffic[?(@.{test})].percent"


INFERENCE_SERVICE = Resource(
    "serving.kserve.io/v1beta1",
    "InferenceService",
    "inferenceservices",
    msgspec.json.Decoder(InferenceService).decode,
)
CRD = Crd(
    INFERENCE_SERVICE,
    InferenceService,
    "isvc",
    [
        Column("URL", "string", ".status.url"),
        condition_column("Ready", "Ready"),
        Column("Prev", "integer", _share('tag=="prev"')),
        Column("Latest", "integer", _share("latestRevision==true")),
        condition_column("Reason", "Ready", "reason"),
        Column(
            "LatestReadyRevision",
            "string",
            ".status.components.predictor.latestReadyRevision",
            wide=True,
        ),
    ],
    optional_in=FOLDER,
)
