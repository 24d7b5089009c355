"""KFService: a model, its canary, and the traffic between them."""

from typing import Annotated, ClassVar

import msgspec

from controller.api.grove.template import DNS_LABEL, Count, Name, Template
from controller.api.kfservice.rollout import ServiceRollout
from controller.api.kfservice.routing_spec import RoutingSpec
from controller.api.kfservice.status import ServiceStatus
from controller.api.schema import UNSUPPORTED, Column, Crd, Rule, condition_column, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource

FRAMEWORKS = ("tensorflow", "xgboost", "scikitlearn", "sklearn", "pytorch", "tensorrt")
MODEL_KINDS = (*FRAMEWORKS, "custom", "gang")
MAX_NAME = 56  # NAME-canary must be a Service's name
DEFAULT_PORT = 8080
DEFAULT_MODEL_CLASS = "PyTorchModel"

TARGET = "autoscaling.knative.dev/target"
WINDOW = "autoscaling.knative.dev/window"
ACCELERATOR = "cloud.google.com/gke-accelerator"  # an annotation here, and the nodes' label
ACCELERATOR_ANNOTATIONS = (ACCELERATOR, "serving.kubeflow.org/gke-accelerator")

ONE_KIND = f"needs exactly one of {', '.join(MODEL_KINDS)}"
BOUNDS_CROSS = "minReplicas must not exceed maxReplicas"
GANG_BOUNDS = "a gang needs minReplicas, and maxReplicas above 0"
PERCENT_NEEDS_CANARY = "canaryTrafficPercent must be 0 when there is no canary"
BAD_NAME = (
    f"metadata.name must be a DNS-1035 label of at most {MAX_NAME} characters, "
    "and neither be canary nor end in -canary"
)
NAME_PATTERN = f"^[a-z]([-a-z0-9]{{0,{MAX_NAME - 2}}}[a-z0-9])?$"


class Framework(Model, frozen=True):
    """A saved model, served by the runtime that the catalog has for its framework."""

    model_uri: Annotated[
        str,
        doc(
            "Where the model is: s3://, gs://, az://, http(s)://, hf://, pvc://CLAIM/PATH or "
            "file://.",
            minLength=1,
            maxLength=4096,
        ),
    ]
    runtime_version: Annotated[
        str, doc("A version in the runtime catalog. Its latest by default.", maxLength=128)
    ] = ""
    resources: Annotated[
        Json, doc("core/v1 ResourceRequirements. 1 CPU and 2Gi unless they say otherwise.")
    ] = {}
    model_name: Annotated[
        str,
        doc("Its name in URLs. The service's by default.", pattern=DNS_LABEL, maxLength=63),
    ] = ""
    overrides: Annotated[
        Json, doc("core/v1 Container fields to merge over the catalog's. `args` are appended.")
    ] = {}


class PyTorch(Framework, frozen=True):
    """A saved PyTorch model."""

    model_class_name: Annotated[
        str, doc("The class that a state dict is loaded into.", maxLength=253)
    ] = DEFAULT_MODEL_CLASS


class Custom(Model, frozen=True):
    """Any container that speaks HTTP."""

    container: Annotated[
        Json,
        doc(
            "A core/v1 Container, reached on its port, else 8080. A port named grpc or h2c takes "
            "gRPC. With the variable STORAGE_URI, that model is downloaded and the variable names "
            "its folder."
        ),
    ]


class Serve(Model, frozen=True):
    """Where a gang takes requests."""

    clique: Annotated[Name, doc("The clique whose pods serve.")]
    port: Annotated[int, doc("Their port.", minimum=1, maximum=65535)] = DEFAULT_PORT


class Gang(Model, frozen=True):
    """A model that spans pods. One replica is a whole copy of the template."""

    RULES: ClassVar = [
        Rule(
            "self.template.cliques.exists(c, c.name == self.serve.clique)",
            "serve.clique must name a clique of the template",
        )
    ]

    template: Annotated[Template, doc("A PodCliqueSet's template.", mutable=True)]
    serve: Serve


class ModelSpec(Model, frozen=True):
    """A model and how it runs. An edit makes a new revision, unless it only scales."""

    RULES: ClassVar = [
        Rule(
            f"[{', '.join(f'has(self.{kind})' for kind in MODEL_KINDS)}].exists_one(set, set)",
            ONE_KIND,
        ),
        Rule(
            "self.?maxReplicas.orValue(0) == 0 || self.?minReplicas.orValue(0) <= self.maxReplicas",
            BOUNDS_CROSS,
        ),
        Rule(
            "!has(self.gang) || has(self.minReplicas) && self.?maxReplicas.orValue(0) > 0",
            GANG_BOUNDS,
        ),
    ]

    min_replicas: Annotated[
        Count | None, doc("The fewest replicas. 0, the default, lets an idle model stop.")
    ] = None
    max_replicas: Annotated[Count, doc("The most replicas. 0 or absent: no limit.")] = 0
    service_account_name: Annotated[
        str, doc("The pods' identity. Its Secrets hold the storage credentials.", maxLength=253)
    ] = ""
    node_selector: Annotated[dict[str, str], doc("As in a PodSpec.")] = {}
    tolerations: Annotated[tuple[Json, ...], doc("As in a PodSpec.", maxItems=64)] = ()
    priority_class_name: Annotated[str, doc("As in a PodSpec.", maxLength=253)] = ""
    affinity: Annotated[Json, doc("As in a PodSpec.")] = {}
    volumes: Annotated[tuple[Json, ...], doc("For its containers to mount.", maxItems=64)] = ()
    image_pull_secrets: Annotated[tuple[Json, ...], doc("As in a PodSpec.", maxItems=64)] = ()
    runtime_class_name: Annotated[str, doc("As in a PodSpec.", maxLength=253)] = ""
    termination_grace_period_seconds: Annotated[int | None, doc("As in a PodSpec.", minimum=0)] = (
        None
    )
    pod: Annotated[
        Json,
        doc(
            "Any other core/v1 PodSpec fields. Its containers run beside the server, and its "
            "initContainers before the download. Not for a gang."
        ),
    ] = {}
    tensorflow: Annotated[Framework | None, doc("A TensorFlow SavedModel.")] = None
    xgboost: Annotated[Framework | None, doc("A saved XGBoost model.")] = None
    scikitlearn: Annotated[Framework | None, doc("A pickled scikit-learn model.")] = None
    sklearn: Annotated[Framework | None, doc("Another name for scikitlearn.")] = None
    pytorch: PyTorch | None = None
    tensorrt: Annotated[Framework | None, doc("A model repository for Triton.")] = None
    custom: Custom | None = None
    gang: Gang | None = None
    explain: Annotated[Json | None, UNSUPPORTED] = None

    @property
    def kinds(self) -> list[str]:
        """The keys of MODEL_KINDS that are set. A valid spec has one."""
        return [kind for kind in MODEL_KINDS if getattr(self, kind) is not None]

    @property
    def framework(self) -> Framework | None:
        return (
            self.tensorflow
            or self.xgboost
            or self.scikitlearn
            or self.sklearn
            or self.pytorch
            or self.tensorrt
        )


class ServiceSpec(Model, frozen=True):
    """What to serve. Applying an earlier manifest is the rollback."""

    RULES: ClassVar = [
        Rule("has(self.canary) || self.?canaryTrafficPercent.orValue(0) == 0", PERCENT_NEEDS_CANARY)
    ]

    default: Annotated[ModelSpec, doc("The model that gets all traffic but the canary's.")]
    canary: Annotated[
        ModelSpec | None, doc("A second model, with its own address and a share of the traffic.")
    ] = None
    canary_traffic_percent: Annotated[
        int, doc("The canary's share, once it has been ready.", minimum=0, maximum=100)
    ] = 0
    rollout: Annotated[
        ServiceRollout,
        doc(
            "Budget, deadlines and steps for new revisions. maxSurge is 100% by default, which is "
            "blue-green; with less, replicas are handed over a few at a time."
        ),
    ] = ServiceRollout()
    routing: RoutingSpec = RoutingSpec()

    @property
    def slots(self) -> dict[str, ModelSpec]:
        return {"default": self.default} | ({"canary": self.canary} if self.canary else {})


class KFService(Model, frozen=True):
    """An autoscaled model endpoint with blue-green and canary rollouts."""

    RULES: ClassVar = [
        Rule(
            f"self.metadata.name.matches('{NAME_PATTERN}') && self.metadata.name != 'canary' "
            "&& !self.metadata.name.endsWith('-canary')",
            BAD_NAME,
        )
    ]

    metadata: ObjectMeta
    spec: ServiceSpec
    status: ServiceStatus = ServiceStatus()


KFSERVICE = Resource(
    "serving.kubeflow.org/v1alpha1",
    "KFService",
    "kfservices",
    msgspec.json.Decoder(KFService).decode,
)
CRD = Crd(
    KFSERVICE,
    KFService,
    "kfservice",
    [
        Column("URL", "string", ".status.url"),
        Column("Default Traffic", "integer", ".status.default.traffic"),
        Column("Canary Traffic", "integer", ".status.canary.traffic"),
        condition_column("Ready", "Ready"),
        condition_column("Reason", "Ready", "reason"),
        Column("Default", "string", ".status.default.name", wide=True),
        Column("Canary", "string", ".status.canary.name", wide=True),
    ],
)
