"""The checks on a KFService that its CRD can't make. A dry run of its pods finds the rest."""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from controller.api.core.demand import Resources
from controller.api.core.quantity import parse_milli
from controller.api.kfservice.ports import is_grpc_port
from controller.api.kfservice.routing_spec import MAX_WARMUP_BYTES, RoutingSpec
from controller.api.kfservice.service import TARGET, WINDOW, Framework, Gang, KFService, ModelSpec
from controller.api.limits import MAX_PODS_PER_SET
from controller.api.times import parse_duration
from controller.kube.objects import Json, Model

STORAGE_URI = "STORAGE_URI"
STORAGE_CONFIG = "storage-config"  # a Secret of KServe's, and the scheme of a URI that uses it
SCHEMES = ("s3", "gs", "az", "abfs", "abfss", "http", "https", "hf", "pvc", "file", STORAGE_CONFIG)
WINDOW_SECONDS = (6, 3600)
_GPU = "nvidia.com/gpu"
_OBJECT_NAME = r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?"
_MAX_INHERITED_BYTES = 100_000  # children hold them twice, and annotations end at 256 KiB

_Shape = TypeVar("_Shape", bound=Model)


class InvalidField(Exception):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}")
        self.path, self.problem = path, problem

    def under(self, parent: str) -> "InvalidField":
        return InvalidField(f"{parent}.{self.path}", self.problem)


class _Port(Model, frozen=True):
    container_port: int
    name: str | None = None
    protocol: str | None = None


class _Variable(Model, frozen=True):
    name: str
    value: str | None = None


class _Container(Model, frozen=True):
    """The fields of a server's container that we read or add to."""

    ports: tuple[_Port, ...] | None = None
    env: tuple[_Variable, ...] | None = None
    volume_mounts: tuple[Json, ...] | None = None


class _CustomContainer(_Container, frozen=True, kw_only=True):
    image: str


class _Pod(Model, frozen=True):
    containers: tuple[Json, ...] | None = None
    init_containers: tuple[Json, ...] | None = None


class _GangPod(Model, frozen=True):
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Json, ...] | None = None
    volumes: tuple[Json, ...] | None = None
    image_pull_secrets: tuple[Json, ...] | None = None


def validate(service: KFService) -> None:
    """Raises InvalidField for the first fault."""
    annotations = service.metadata.annotations
    _check_annotation(annotations, TARGET, _check_target)
    _check_annotation(annotations, WINDOW, _check_window)
    check_routing(service.spec.routing)
    for slot, model in service.spec.slots.items():
        try:
            _check_model(model, has_target=TARGET in annotations)
        except InvalidField as error:
            raise error.under(f"spec.{slot}") from None


def check_routing(routing: RoutingSpec) -> None:
    bodies = [each.body for each in routing.warmup.requests] if routing.warmup else []
    if len(msgspec.json.encode(bodies)) > MAX_WARMUP_BYTES:
        problem = f"their bodies may have {MAX_WARMUP_BYTES} bytes together"
        raise InvalidField("spec.routing.warmup.requests", problem)


def check_inherited(encoded: str) -> None:
    if len(encoded) > _MAX_INHERITED_BYTES:
        problem = f"those that children inherit may have {_MAX_INHERITED_BYTES} bytes"
        raise InvalidField("metadata.annotations", problem)


def storage_uri(model: ModelSpec) -> str:
    """What to download before the server starts, if anything."""
    if model.framework:
        return model.framework.model_uri
    variables = (model.custom.container.get("env") or ()) if model.custom else ()
    return next((each.get("value") or "" for each in variables if each["name"] == STORAGE_URI), "")


def uses_gpu(framework: Framework) -> bool:
    return parse_milli((framework.resources.get("limits") or {}).get(_GPU, 0)) > 0


def _check_annotation(annotations: dict[str, str], key: str, check: Callable[[str], None]) -> None:
    try:
        if key in annotations:
            check(annotations[key])
    except ValueError as error:
        raise InvalidField(f"metadata.annotations[{key}]", str(error)) from None


def _check_target(text: str) -> None:
    if not (re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) and float(text) >= 0.01):
        raise ValueError(f"{text!r} is not a number of requests, from 0.01 up")


def _check_window(text: str) -> None:
    shortest, longest = WINDOW_SECONDS
    if not shortest <= parse_duration(text) <= longest:
        raise ValueError(f"{text!r} is not between 6s and 1h")


def _check_model(model: ModelSpec, *, has_target: bool) -> None:
    if not re.fullmatch(_OBJECT_NAME, model.service_account_name or "default"):
        raise InvalidField("serviceAccountName", "must be a lower-case DNS subdomain")
    _check_pod(model)
    if model.framework:
        _check_framework(model.kinds[0], model.framework)
    elif model.custom:
        _check_container("custom.container", model.custom.container, _CustomContainer)
        if uri := storage_uri(model):
            _check_uri(f"custom.container.env[{STORAGE_URI}]", uri)
    elif model.gang:
        _check_gang(model.gang, model.max_replicas)
        if model.min_replicas != model.max_replicas and not has_target:
            problem = f"a gang that autoscales needs the annotation {TARGET}"
            raise InvalidField("maxReplicas", problem)


def _check_pod(model: ModelSpec) -> None:
    if model.gang and model.pod:
        raise InvalidField("pod", "a gang's pod fields go in its template")
    for field in model.pod.keys() & set(ModelSpec.__struct_encode_fields__):
        raise InvalidField(f"pod.{field}", "goes beside pod, and not in it")
    _convert("pod", model.pod, _Pod)


def _check_framework(kind: str, framework: Framework) -> None:
    if "resources" in framework.overrides:
        raise InvalidField(f"{kind}.overrides.resources", "goes beside overrides, and not in it")
    _check_container(f"{kind}.overrides", framework.overrides, _Container)
    _check_uri(f"{kind}.modelUri", framework.model_uri)
    _check_resources(f"{kind}.resources", framework.resources)
    version = framework.runtime_version
    is_upstream = kind == "tensorflow" and re.match(r"latest|[0-9]", version)
    if is_upstream and version.endswith("-gpu") != uses_gpu(framework):
        problem = f"a -gpu version and {_GPU} in resources.limits go together"
        raise InvalidField(f"{kind}.runtimeVersion", problem)


def _check_uri(path: str, uri: str) -> None:
    scheme, has_scheme, _ = uri.partition("://")
    if not has_scheme:
        return
    if scheme not in SCHEMES:
        raise InvalidField(path, f"the scheme must be one of {', '.join(SCHEMES)}")
    try:
        host = urlsplit(uri).netloc
    except ValueError as error:
        raise InvalidField(path, str(error)) from None
    if scheme != "file" and not host:
        raise InvalidField(path, f"a bucket, claim or host must follow {scheme}://")


def _check_container(path: str, container: Json, shape: type[_Container]) -> None:
    parsed = _convert(path, container, shape)
    ports = parsed.ports or ()
    kinds = {is_grpc_port(port.name) for port in ports}
    if len(ports) > len(kinds) or any(port.protocol not in (None, "TCP") for port in ports):
        message = "list only the TCP port that takes requests, and one named grpc or h2c for gRPC"
        raise InvalidField(f"{path}.ports", message)
    for variable in parsed.env or ():
        if variable.name == STORAGE_URI and not variable.value:
            raise InvalidField(f"{path}.env[{STORAGE_URI}]", "needs a literal value")
    if (resources := container.get("resources")) is not None:
        _check_resources(f"{path}.resources", resources)


def _check_resources(path: str, given: object) -> None:
    resources = _convert(path, given, Resources)
    for part, amounts in (("requests", resources.requests), ("limits", resources.limits)):
        for name, amount in (amounts or {}).items():
            try:
                parse_milli(amount)
            except ValueError as error:
                raise InvalidField(f"{path}.{part}[{name}]", str(error)) from None


def _check_gang(gang: Gang, max_replicas: int) -> None:
    if gang.template.moves_for_drains:
        problem = "set onNodeDrain in spec.rollout, and not in a rollingUpdate of the template"
        raise InvalidField("gang.template", problem)
    for position, parked in enumerate(gang.template.pod_clique_scaling_groups):
        if not parked.replicas:
            path = f"gang.template.podCliqueScalingGroups[{position}].replicas"
            raise InvalidField(path, "must be at least 1, as a gang serves only when it is whole")
    pods = 0
    for position, clique in enumerate(gang.template.cliques):
        _convert(f"gang.template.cliques[{position}].spec.podSpec", clique.spec.pod_spec, _GangPod)
        group = gang.template.group_of(clique.name)
        pods += max(1, clique.spec.replicas) * (group.replicas if group else 1)
    if pods * max_replicas > MAX_PODS_PER_SET:
        problem = f"{max_replicas} replicas of {pods} pods are more than {MAX_PODS_PER_SET} pods"
        raise InvalidField("maxReplicas", problem)


def _convert(path: str, given: object, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).partition(" - at `$")
        raise InvalidField(path + inner.rstrip("`"), problem) from None
