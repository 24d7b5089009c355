"""Builds a revision's pod templates. It happens once, so whatever is filled in stays pinned."""

import copy
import re
from typing import Any
from urllib.parse import urlsplit

import msgspec

from controller.api.core.demand import Quantity
from controller.api.core.overlay import overlay, without_nulls
from controller.api.core.quantity import parse_milli
from controller.api.kfservice.catalog import Catalog
from controller.api.kfservice.ports import is_grpc_port
from controller.api.kfservice.service import (
    ACCELERATOR,
    DEFAULT_PORT,
    Framework,
    Gang,
    ModelSpec,
    PyTorch,
)
from controller.api.kfservice.validation import STORAGE_URI, InvalidField, storage_uri, uses_gpu
from controller.kube.objects import Json, ObjectMeta
from controller.planning.serving.credentials import Credentials, storage_entry
from controller.planning.serving.revisions import MODEL_CLIQUE, accelerator_of

MODEL_FOLDER = "/mnt/models"
_CLAIM_FOLDER = "/mnt/pvc"
_MODEL_VOLUME = "kfserving-provision-location"
_CLAIM_VOLUME = "kfserving-pvc-source"
_DOWNLOADER = "storage-initializer"
# Often, so that a waking pod gets its held requests soon; patient, as a busy server answers late.
_PROBE_TIMING = {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 3}
_GPU_RESOURCE = re.compile(r"nvidia\.com/(gpu(\.shared)?|mig-.+)|amd\.com/gpu")
# What the `restricted` Pod Security level asks for, for a catalog's container that says nothing.
# It names a user because such an image may default to root.
_RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def template_of(
    service: ObjectMeta, model: ModelSpec, catalog: Catalog, credentials: Credentials
) -> Json:
    """A PodCliqueSet template. Raises CatalogError, or InvalidField with a path inside `model`."""
    if model.gang:
        return _gang_template(service, model, model.gang)
    container = _server(service, model, catalog)
    pod: Json = without_nulls(model.pod)
    pod["containers"] = [container, *pod.get("containers", ())]
    _place(pod, service, model)  # first, so that a refusal has the index of the user's own volume
    if model.custom:
        _grant(pod, container, credentials)  # it may read storage by itself
    if uri := storage_uri(model):
        _add_download(pod, service, uri, catalog, credentials)
    spec = {"roleName": MODEL_CLIQUE, "replicas": 1, "minAvailable": 1, "podSpec": pod}
    template: Json = {"cliques": [{"name": MODEL_CLIQUE, "spec": spec}]}
    if model.priority_class_name:
        template["priorityClassName"] = model.priority_class_name
    return template


def port_of(model: ModelSpec, template: Json) -> int:
    if model.gang:
        return model.gang.serve.port
    container = template["cliques"][0]["spec"]["podSpec"]["containers"][0]
    return int(_main_port(container)["containerPort"])


def _main_port(container: Json) -> Json:
    """The one for HTTP, unless it serves only gRPC."""
    ports: list[Json] = container["ports"]
    return min(ports, key=lambda port: is_grpc_port(port.get("name")))


def model_claim(template: Json) -> str:
    """The claim of a `pvc://` URI, if the template has one."""
    for volume in template["cliques"][0]["spec"]["podSpec"].get("volumes") or ():
        if volume.get("name") == _CLAIM_VOLUME:
            return str((volume.get("persistentVolumeClaim") or {}).get("claimName", ""))
    return ""


def _gang_template(service: ObjectMeta, model: ModelSpec, gang: Gang) -> Json:
    template: Json = msgspec.json.decode(msgspec.json.encode(gang.template))
    for clique in template["cliques"]:
        _place(clique["spec"]["podSpec"], service, model)
    if model.priority_class_name:
        template.setdefault("priorityClassName", model.priority_class_name)
    return template


def _server(service: ObjectMeta, model: ModelSpec, catalog: Catalog) -> Json:
    if model.framework:
        container = _runtime(service.name, model.kinds[0], model.framework, catalog)
    else:
        assert model.custom
        container = without_nulls(model.custom.container)
    container.setdefault("name", MODEL_CLIQUE)
    container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    container["ports"] = container.get("ports") or [{"containerPort": DEFAULT_PORT}]
    port = _main_port(container).setdefault("containerPort", DEFAULT_PORT)
    container["resources"] = _with_defaults(
        container.get("resources", {}), catalog.defaults().resources
    )
    if model.custom:
        _add_env(container, {"name": "PORT", "value": str(port)})
    container.setdefault("readinessProbe", {"tcpSocket": {"port": port}} | _PROBE_TIMING)
    return container


def _runtime(name: str, kind: str, framework: Framework, catalog: Catalog) -> Json:
    runtime = catalog.runtime("scikitlearn" if kind == "sklearn" else kind)
    version = runtime.resolve(framework.runtime_version, gpu=uses_gpu(framework))
    if version not in runtime.versions:
        known = ", ".join(["latest", *runtime.versions])
        raise InvalidField(f"{kind}.runtimeVersion", f"the runtime catalog has only {known}")
    model_class = framework.model_class_name if isinstance(framework, PyTorch) else ""
    container: Json = _fill(
        runtime.container | runtime.versions[version],
        {"{name}": framework.model_name or name, "{modelClassName}": model_class},
    )
    container["resources"] = without_nulls(framework.resources) or container.get("resources", {})
    container.setdefault("securityContext", copy.deepcopy(_RESTRICTED))
    if "readinessProbe" in container:
        container["readinessProbe"] = _PROBE_TIMING | container["readinessProbe"]
    container = overlay(container, without_nulls(framework.overrides))
    if container.get("command") == ["tidegate", "serve"] and _has_gpu(container):
        _add_env(container, {"name": "TIDEGATE_GPU", "value": "true"})
    return container


def _has_gpu(container: Json) -> bool:
    limits = container["resources"].get("limits", {})
    return any(_GPU_RESOURCE.fullmatch(name) and parse_milli(limits[name]) for name in limits)


def _is_tensorflow_serving(server: Json) -> bool:
    """Whether it looks for numbered versions in the folder that the download fills."""
    # The API server has yet to check these fields, so they may hold anything.
    parts = (server.get("command"), server.get("args"))
    words = " ".join(str(word) for part in parts if isinstance(part, list) for word in part)
    reads_folder = re.search(rf"--model_base_path={MODEL_FOLDER}/?(\s|$)", words)
    return bool(reads_folder) and "--model_config_file=" not in words


def _with_defaults(given: Json, defaults: dict[str, Quantity]) -> Json:
    """A default request never exceeds a given limit, nor a given request a default limit."""
    requests, limits = dict(given.get("requests", {})), dict(given.get("limits", {}))
    for name, default in defaults.items():
        requests.setdefault(name, min(default, limits.get(name, default), key=parse_milli))
        limits.setdefault(name, max(default, requests[name], key=parse_milli))
    return given | {"requests": requests, "limits": limits}


def _add_download(
    pod: Json, service: ObjectMeta, uri: str, catalog: Catalog, credentials: Credentials
) -> None:
    server = pod["containers"][0]
    downloader: Json = {
        "name": _DOWNLOADER,
        "securityContext": copy.deepcopy(_RESTRICTED),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    } | catalog.storage().container
    _add(pod, "volumes", {"name": _MODEL_VOLUME, "emptyDir": {}})
    mount = {"name": _MODEL_VOLUME, "mountPath": MODEL_FOLDER}
    _add(downloader, "volumeMounts", mount)
    _add(server, "volumeMounts", mount | {"readOnly": True})
    if uri.startswith("pvc://"):
        claim = urlsplit(uri).netloc
        uri = f"file://{_CLAIM_FOLDER}{uri.removeprefix(f'pvc://{claim}')}"
        source = {"claimName": claim, "readOnly": True}
        _add(pod, "volumes", {"name": _CLAIM_VOLUME, "persistentVolumeClaim": source})
        claimed = {"name": _CLAIM_VOLUME, "mountPath": _CLAIM_FOLDER, "readOnly": True}
        _add(downloader, "volumeMounts", claimed)
    if entry := storage_entry(service, uri):
        reference = {"secretKeyRef": entry._asdict()}
        _add_env(downloader, {"name": "STORAGE_CONFIG", "valueFrom": reference})
    downloader["args"] = [uri, MODEL_FOLDER]
    if _is_tensorflow_serving(server):
        _add_env(downloader, {"name": "TIDEGATE_LAYOUT", "value": "tensorflow-serving"})
    _grant(pod, downloader, credentials)
    for variable in server.get("env", ()):
        if variable.get("name") == STORAGE_URI:
            variable["value"] = MODEL_FOLDER
    _add(pod, "initContainers", downloader)


def _grant(pod: Json, container: Json, credentials: Credentials) -> None:
    for variable in credentials.env:
        _add_env(container, variable)
    for mount in credentials.mounts:
        _add(container, "volumeMounts", mount)
    for volume in credentials.volumes:
        _add(pod, "volumes", volume)


def _place(pod: Json, service: ObjectMeta, model: ModelSpec) -> None:
    """Applies the ModelSpec's pod fields. What a gang's own podSpec says comes first."""
    # The Service NAME would otherwise set NAME_PORT, which many servers take for their own.
    pod.setdefault("enableServiceLinks", False)
    for field, value in (
        ("serviceAccountName", model.service_account_name),
        ("priorityClassName", model.priority_class_name),
        ("runtimeClassName", model.runtime_class_name),
        ("affinity", without_nulls(model.affinity)),
    ):
        if value:
            pod.setdefault(field, value)
    if model.termination_grace_period_seconds is not None:
        pod.setdefault("terminationGracePeriodSeconds", model.termination_grace_period_seconds)
    for field, items in (
        ("volumes", model.volumes),
        ("imagePullSecrets", model.image_pull_secrets),
    ):
        own = [each.get("name") for each in pod.get(field) or ()]
        if more := [without_nulls(each) for each in items if each.get("name") not in own]:
            pod[field] = [*(pod.get(field) or ()), *more]
    accelerator = {ACCELERATOR: name} if (name := accelerator_of(service)) else {}
    if selector := accelerator | model.node_selector:
        pod["nodeSelector"] = selector | (pod.get("nodeSelector") or {})
    for toleration in model.tolerations:
        _add(pod, "tolerations", toleration)


def _add_env(container: Json, variable: Json) -> None:
    if all(each.get("name") != variable["name"] for each in container.get("env", ())):
        _add(container, "env", variable)


def _add(owner: Json, field: str, item: Json) -> None:
    items = owner.get(field) or []
    if item not in items:
        owner[field] = [*items, item]


def _fill(node: Any, values: dict[str, str]) -> Any:
    if isinstance(node, dict):
        return {key: _fill(value, values) for key, value in node.items()}
    if isinstance(node, list):
        return [_fill(item, values) for item in node]
    if isinstance(node, str):
        for placeholder, value in values.items():
            node = node.replace(placeholder, value)
    return node
