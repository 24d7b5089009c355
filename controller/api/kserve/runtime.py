"""ServingRuntime and ClusterServingRuntime: a server's pod, and the model formats that it takes."""

from typing import Annotated

import msgspec

from controller.api.kserve.components import PodFields
from controller.api.kserve.service import FOLDER
from controller.api.schema import UNSUPPORTED, Column, Crd, doc
from controller.kube.objects import Json, Model, ObjectMeta, Resource


class SupportedFormat(Model, frozen=True):
    """A format that the runtime can load."""

    name: Annotated[str, doc("As in an InferenceService's modelFormat.")]
    version: Annotated[str, doc("The same.")] = ""
    auto_select: Annotated[bool, doc("Whether it is chosen without being named.")] = False
    priority: Annotated[int, doc("The highest is chosen.", minimum=1)] = 0


class RuntimeSpec(PodFields, frozen=True, kw_only=True):
    """An edit rolls out to every InferenceService that uses it."""

    containers: Annotated[
        tuple[Json, ...], doc("kserve-container is the server.", minItems=1, maxItems=16)
    ]
    supported_model_formats: Annotated[tuple[SupportedFormat, ...], doc("What it can load.")] = ()
    protocol_versions: Annotated[tuple[str, ...], doc("What it speaks. Any, if absent.")] = ()
    disabled: Annotated[bool, doc("Whether it may not be used.")] = False
    multi_model: Annotated[bool, doc("Such a runtime is never used.")] = False
    labels: Annotated[dict[str, str], doc("For its pods.")] = {}
    annotations: Annotated[dict[str, str], doc("For its pods.")] = {}
    built_in_adapter: Annotated[Json | None, UNSUPPORTED] = None
    grpc_data_endpoint: Annotated[str | None, UNSUPPORTED] = None
    grpc_endpoint: Annotated[str | None, UNSUPPORTED] = None
    http_data_endpoint: Annotated[str | None, UNSUPPORTED] = None
    replicas: Annotated[int | None, UNSUPPORTED] = None
    storage_helper: Annotated[Json | None, UNSUPPORTED] = None
    worker_spec: Annotated[Json | None, UNSUPPORTED] = None


class RuntimeStatus(Model, frozen=True):
    """Empty."""


class ServingRuntime(Model, frozen=True):
    """A model server that InferenceServices can use."""

    metadata: ObjectMeta
    spec: RuntimeSpec
    status: RuntimeStatus = RuntimeStatus()

    def __str__(self) -> str:
        resource = SERVING_RUNTIME if self.metadata.namespace else CLUSTER_SERVING_RUNTIME
        return f"{resource.kind} {self.metadata.name}"


_VERSION = "serving.kserve.io/v1alpha1"
_decode = msgspec.json.Decoder(ServingRuntime).decode
_COLUMNS = [
    Column("Disabled", "boolean", ".spec.disabled"),
    Column("ModelType", "string", ".spec.supportedModelFormats[*].name"),
    Column("Containers", "string", ".spec.containers[*].name"),
]

SERVING_RUNTIME = Resource(_VERSION, "ServingRuntime", "servingruntimes", _decode)
CLUSTER_SERVING_RUNTIME = Resource(
    _VERSION, "ClusterServingRuntime", "clusterservingruntimes", _decode, namespaced=False
)
CRD = Crd(SERVING_RUNTIME, ServingRuntime, "", _COLUMNS, optional_in=FOLDER)
CLUSTER_CRD = Crd(CLUSTER_SERVING_RUNTIME, ServingRuntime, "", _COLUMNS, optional_in=FOLDER)
