"""The parts of an InferenceService's spec. All of KServe's fields are declared."""

from typing import Annotated, ClassVar, Literal

from msgspec import field

from controller.api.grove.template import Count
from controller.api.kfservice.routing_spec import MAX_TIMEOUT_SECONDS
from controller.api.kfservice.service import BOUNDS_CROSS
from controller.api.schema import UNSUPPORTED, Rule, doc
from controller.kube.objects import Json, Model

SERVER_KEYS = (
    *("model", "sklearn", "xgboost", "tensorflow", "pytorch", "triton"),
    *("onnx", "huggingface", "pmml", "lightgbm", "paddle"),
)
_KEYS_SET = f"[{', '.join(f'has(self.{key})' for key in SERVER_KEYS)}]"

ONE_SERVER = f"needs containers, or exactly one of {', '.join(SERVER_KEYS)}"
ONLY_CONCURRENCY = "Tidegate scales only on concurrency"
NO_CAP = "Tidegate does not cap a pod's requests; use scaleTarget"

_IN_CONTAINER = doc("As in a Container.")
_IN_POD = doc("As in a PodSpec.")
_Objects = tuple[Json, ...]


class ContainerFields(Model, frozen=True):
    """Merged over the runtime's container."""

    image: Annotated[str, _IN_CONTAINER] = ""
    command: Annotated[tuple[str, ...], _IN_CONTAINER] = ()
    args: Annotated[tuple[str, ...], doc("Added after the runtime's.")] = ()
    working_dir: Annotated[str, _IN_CONTAINER] = ""
    ports: Annotated[_Objects, _IN_CONTAINER] = ()
    env: Annotated[_Objects, _IN_CONTAINER] = ()
    env_from: Annotated[_Objects, _IN_CONTAINER] = ()
    resources: Annotated[Json, _IN_CONTAINER] = {}
    resize_policy: Annotated[_Objects, _IN_CONTAINER] = ()
    volume_mounts: Annotated[_Objects, _IN_CONTAINER] = ()
    volume_devices: Annotated[_Objects, _IN_CONTAINER] = ()
    liveness_probe: Annotated[Json, _IN_CONTAINER] = {}
    readiness_probe: Annotated[Json, _IN_CONTAINER] = {}
    startup_probe: Annotated[Json, _IN_CONTAINER] = {}
    lifecycle: Annotated[Json, _IN_CONTAINER] = {}
    termination_message_path: Annotated[str, _IN_CONTAINER] = ""
    termination_message_policy: Annotated[str, _IN_CONTAINER] = ""
    image_pull_policy: Annotated[str, _IN_CONTAINER] = ""
    security_context: Annotated[Json, _IN_CONTAINER] = {}
    stdin: Annotated[bool, _IN_CONTAINER] = False
    stdin_once: Annotated[bool, _IN_CONTAINER] = False
    tty: Annotated[bool, _IN_CONTAINER] = False


class Storage(Model, frozen=True):
    """A model in the store that an entry of the Secret storage-config describes."""

    key: Annotated[
        str, doc("The entry. `default` by default.", pattern="^[-._a-zA-Z0-9]*$", maxLength=253)
    ] = ""
    path: Annotated[str, doc("The model's place in the bucket.", maxLength=2048)] = ""
    parameters: Annotated[dict[str, str], doc("Values that replace the entry's.")] = {}
    schema_path: Annotated[str | None, UNSUPPORTED] = None


class Server(ContainerFields, frozen=True):
    """A saved model of this format."""

    name: Annotated[str, doc("The container is always named kserve-container.")] = ""
    storage_uri: Annotated[str, doc("What appears at /mnt/models.", maxLength=4096)] = ""
    storage: Storage | None = None
    runtime_version: Annotated[
        str, doc("The tag of a runtime's image, or a version in the catalog.", maxLength=128)
    ] = ""
    protocol_version: Annotated[
        Literal["v1", "v2", "grpc-v1", "grpc-v2"] | None, doc("What the runtime must speak.")
    ] = None
    restart_policy: Annotated[str | None, UNSUPPORTED] = None
    restart_policy_rules: Annotated[_Objects | None, UNSUPPORTED] = None
    confidential: Annotated[Json | None, UNSUPPORTED] = None


class ModelFormat(Model, frozen=True):
    """What saved the model."""

    name: Annotated[str, doc("Such as sklearn.", minLength=1, maxLength=253)]
    version: Annotated[str, doc("The runtime must list this version.", maxLength=128)] = ""


class FormatServer(Server, frozen=True, kw_only=True):
    """A saved model, and the runtime that serves it."""

    model_format: ModelFormat
    runtime: Annotated[
        str, doc("A ServingRuntime or ClusterServingRuntime. By default the format chooses one.")
    ] = ""


class PodFields(Model, frozen=True):
    """Those that a runtime may have too."""

    node_selector: Annotated[dict[str, str], _IN_POD] = {}
    affinity: Annotated[Json, _IN_POD] = {}
    tolerations: Annotated[_Objects, _IN_POD] = ()
    volumes: Annotated[_Objects, _IN_POD] = ()
    image_pull_secrets: Annotated[_Objects, _IN_POD] = ()
    resource_claims: Annotated[_Objects, _IN_POD] = ()
    scheduler_name: Annotated[str, _IN_POD] = ""
    host_ipc: Annotated[bool | None, _IN_POD] = field(default=None, name="hostIPC")


class AllPodFields(PodFields, frozen=True):
    """Those that reach the pods as they are."""

    service_account_name: Annotated[str, _IN_POD] = ""
    automount_service_account_token: Annotated[bool | None, _IN_POD] = None
    priority_class_name: Annotated[str, _IN_POD] = ""
    runtime_class_name: Annotated[str, _IN_POD] = ""
    termination_grace_period_seconds: Annotated[int | None, _IN_POD] = None
    init_containers: Annotated[_Objects, doc("They run before the download.")] = ()
    security_context: Annotated[Json, _IN_POD] = {}
    topology_spread_constraints: Annotated[_Objects, _IN_POD] = ()
    readiness_gates: Annotated[_Objects, _IN_POD] = ()
    host_aliases: Annotated[_Objects, _IN_POD] = ()
    dns_config: Annotated[Json, _IN_POD] = {}
    dns_policy: Annotated[str, _IN_POD] = ""
    enable_service_links: Annotated[bool | None, _IN_POD] = None
    share_process_namespace: Annotated[bool | None, _IN_POD] = None
    host_network: Annotated[bool | None, _IN_POD] = None
    host_pid: Annotated[bool | None, _IN_POD] = field(default=None, name="hostPID")
    host_users: Annotated[bool | None, _IN_POD] = None
    os: Annotated[Json, _IN_POD] = {}


class Component(AllPodFields, frozen=True):
    """Pods that take requests. Editing their containers or pod fields makes a new revision."""

    RULES: ClassVar = [
        Rule(
            "self.?maxReplicas.orValue(0) == 0 || self.?minReplicas.orValue(1) <= self.maxReplicas",
            BOUNDS_CROSS,
        )
    ]

    containers: Annotated[
        _Objects, doc("kserve-container, or else the first, takes the requests.", maxItems=16)
    ] = ()
    min_replicas: Annotated[
        Count | None, doc("The fewest replicas. 1 by default; 0 lets an idle model stop.")
    ] = None
    max_replicas: Annotated[Count, doc("The most replicas.")] = 0
    scale_metric: Annotated[
        str,
        doc(
            "Only concurrency.",
            maxLength=63,
            rules=[Rule("self == 'concurrency'", ONLY_CONCURRENCY)],
        ),
    ] = ""
    scale_target: Annotated[
        int | None, doc("Requests in flight for each replica. 100 by default.", minimum=1)
    ] = None
    container_concurrency: Annotated[
        int,
        doc(
            "Only 0, which is no cap.",
            rules=[Rule("self == 0", NO_CAP)],
        ),
    ] = 0
    timeout: Annotated[
        int,
        doc(
            "The seconds that a request may take. 0: no limit.",
            minimum=0,
            maximum=MAX_TIMEOUT_SECONDS,
        ),
    ] = 0
    canary_traffic_percent: Annotated[
        int | None,
        doc(
            "This spec's share. The rest goes to the last revision that had all traffic.",
            minimum=0,
            maximum=100,
        ),
    ] = None
    labels: Annotated[dict[str, str], doc("For its pods.")] = {}
    annotations: Annotated[dict[str, str], doc("For its pods.")] = {}

    auto_scaling: Annotated[Json | None, UNSUPPORTED] = None
    scale_metric_type: Annotated[str | None, UNSUPPORTED] = None
    deployment_strategy: Annotated[Json | None, UNSUPPORTED] = None
    logger: Annotated[Json | None, UNSUPPORTED] = None
    batcher: Annotated[Json | None, UNSUPPORTED] = None
    storage_uris: Annotated[_Objects | None, UNSUPPORTED] = None
    active_deadline_seconds: Annotated[int | None, UNSUPPORTED] = None
    ephemeral_containers: Annotated[_Objects | None, UNSUPPORTED] = None
    hostname: Annotated[str | None, UNSUPPORTED] = None
    hostname_override: Annotated[str | None, UNSUPPORTED] = None
    subdomain: Annotated[str | None, UNSUPPORTED] = None
    set_hostname_as_fqdn: Annotated[bool | None, UNSUPPORTED] = field(
        default=None, name="setHostnameAsFQDN"
    )
    node_name: Annotated[str | None, UNSUPPORTED] = None
    overhead: Annotated[Json | None, UNSUPPORTED] = None
    resources: Annotated[Json | None, UNSUPPORTED] = None
    preemption_policy: Annotated[str | None, UNSUPPORTED] = None
    priority: Annotated[int | None, UNSUPPORTED] = None
    restart_policy: Annotated[str | None, UNSUPPORTED] = None
    scheduling_gates: Annotated[_Objects | None, UNSUPPORTED] = None
    scheduling_group: Annotated[Json | None, UNSUPPORTED] = None
    service_account: Annotated[str | None, UNSUPPORTED] = None


class Transformer(Component, frozen=True):
    """Containers that take the requests, and call the predictor."""

    RULES: ClassVar = [
        *Component.RULES,
        Rule("has(self.containers) && size(self.containers) > 0", "needs containers"),
    ]


class Predictor(Component, frozen=True):
    """The model, and the pods that serve it."""

    RULES: ClassVar = [
        *Component.RULES,
        Rule(
            f"{_KEYS_SET}.exists_one(set, set) || !{_KEYS_SET}.exists(set, set) && "
            "has(self.containers) && size(self.containers) > 0",
            ONE_SERVER,
        ),
    ]

    model: FormatServer | None = None
    sklearn: Server | None = None
    xgboost: Server | None = None
    tensorflow: Server | None = None
    pytorch: Server | None = None
    triton: Server | None = None
    onnx: Server | None = None
    huggingface: Server | None = None
    pmml: Server | None = None
    lightgbm: Server | None = None
    paddle: Server | None = None
    name: Annotated[str | None, UNSUPPORTED] = None
    storage_container_name: Annotated[str | None, UNSUPPORTED] = None
    worker_spec: Annotated[Json | None, UNSUPPORTED] = None


def server_key(component: Component) -> str:
    """`model` or a framework's key. Empty if `containers` has the server."""
    return next((key for key in SERVER_KEYS if getattr(component, key, None)), "")
