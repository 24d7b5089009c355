"""Turns a predictor or a transformer into a KFService's ModelSpec."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from controller.api.core.overlay import overlay, without_nulls
from controller.api.kfservice.service import ACCELERATOR, DEFAULT_PORT, ModelSpec
from controller.api.kfservice.validation import STORAGE_CONFIG, STORAGE_URI, InvalidField
from controller.api.kserve.components import (
    AllPodFields,
    Component,
    ContainerFields,
    FormatServer,
    PodFields,
    Server,
    Transformer,
    server_key,
)
from controller.api.kserve.runtime import ServingRuntime
from controller.api.kserve.service import PREDICTOR
from controller.api.kserve.validation import unimplemented
from controller.kube.objects import Json, Model, ObjectMeta
from controller.planning.kserve import annotations, runtimes

SERVER = "kserve-container"
_COLLOCATED = "transformer-container"
_IN_MODEL_SPEC = frozenset(ModelSpec.__struct_encode_fields__)
_PARAMETERS = ("type", "bucket", "endpoint_url", "region", "anonymous", "verify_ssl")


class Translation(NamedTuple):
    model: ModelSpec
    runtime: ServingRuntime | None = None


def translate(
    service: ObjectMeta, component: Component, available: Iterable[ServingRuntime]
) -> Translation:
    """Raises InvalidField with a path inside the component."""
    own = without_nulls(list(component.containers))
    pod, runtime = _fields(component, AllPodFields), None
    if not (key := server_key(component)):
        container = own.pop(server_position(component)) | {"name": SERVER}
        if isinstance(component, Transformer):
            container = _calling_the_predictor(container, service)
        served: Json = {"custom": {"container": container}}
    else:
        server = _with_format(key, getattr(component, key))
        chosen = runtimes.choose(key, server, available)
        if any(each.get("name") == SERVER for each in own):
            raise InvalidField("containers", f"{SERVER} is the server, whose fields go in {key}")
        if isinstance(chosen, str):
            served = {chosen: _from_catalog(key, server, service)}
        else:
            container, sidecars = _from_runtime(key, server, service, chosen)
            served, own = {"custom": {"container": container}}, _by_name(sidecars, own)
            pod, runtime = overlay(_fields(chosen.spec, PodFields), pod), chosen
    if any(each.get("name") == _COLLOCATED for each in own):
        problem = f"Tidegate does not implement a {_COLLOCATED}; move it to spec.transformer"
        raise InvalidField("containers", problem)
    pod |= {"containers": own} if own else {}
    said = service.annotations | component.annotations
    return Translation(msgspec.convert(served | _around(pod, component, said), ModelSpec), runtime)


def server_position(component: Component) -> int:
    names = [each.get("name") for each in component.containers]
    return names.index(SERVER) if SERVER in names else 0


def _around(pod: Json, component: Component, said: Mapping[str, str]) -> Json:
    # Not left as an annotation, which would also rename the revision that a canary returns to.
    if accelerator := annotations.accelerator(said):
        pod = overlay({"nodeSelector": {ACCELERATOR: accelerator}}, pod)
    minimum, maximum = annotations.bounds(said, component)
    return {key: each for key, each in pod.items() if key in _IN_MODEL_SPEC} | {
        "pod": {key: each for key, each in pod.items() if key not in _IN_MODEL_SPEC},
        "minReplicas": minimum,
        "maxReplicas": maximum,
    }


def _with_format(key: str, server: Server) -> FormatServer:
    """A framework's key is short for `model` with that format."""
    given = {"modelFormat": {"name": key}} | _fields(server, type(server))
    return msgspec.convert(given, FormatServer)


def _from_catalog(key: str, server: FormatServer, service: ObjectMeta) -> Json:
    if not (uri := _uri(key, server)):
        raise InvalidField(f"{key}.storageUri", "is required, as the runtime catalog serves it")
    overrides = runtimes.fill(_fields(server, ContainerFields), service, key, strict=False)
    return {
        "modelUri": uri,
        "modelName": service.name,
        "runtimeVersion": server.runtime_version,
        "resources": overrides.pop("resources", {}),
        "overrides": overrides | {"name": SERVER},
    }


def _from_runtime(
    key: str, server: FormatServer, service: ObjectMeta, runtime: ServingRuntime
) -> tuple[Json, list[Json]]:
    """The server, and the runtime's other containers."""
    for field in unimplemented(runtime.spec):
        raise runtimes.UnusableRuntime(
            key, f"{runtime} has {field}, which Tidegate does not implement"
        )
    containers = without_nulls(list(runtime.spec.containers))
    containers = runtimes.fill(containers, service, f"{key} with {runtime}", strict=True)
    base = next((each for each in containers if each.get("name") == SERVER), None)
    if base is None:
        raise runtimes.UnusableRuntime(key, f"{runtime} has no container named {SERVER}")
    containers.remove(base)
    if server.runtime_version and isinstance(image := base.get("image"), str):
        repository = re.sub(r"(:[^:/@]*)?(@.*)?$", "", image, count=1)
        base["image"] = f"{repository}:{server.runtime_version}"
    own = runtimes.fill(_fields(server, ContainerFields), service, key, strict=False)
    container = overlay(base, own)
    if uri := _uri(key, server):
        container = overlay(container, {"env": [{"name": STORAGE_URI, "value": uri}]})
    return container, containers


def _by_name(theirs: list[Json], own: list[Json]) -> list[Json]:
    """A container of the predictor's is merged over the runtime's of the same name."""
    merged = {str(each.get("name")): each for each in theirs}
    more = [each for each in own if str(each.get("name")) not in merged]
    for each in own:
        if (name := str(each.get("name"))) in merged:
            merged[name] = overlay(merged[name], each)
    return [*merged.values(), *more]


def _uri(key: str, server: Server) -> str:
    if (storage := server.storage) is None:
        return server.storage_uri
    for name in storage.parameters:
        if name not in _PARAMETERS:
            problem = f"only {', '.join(_PARAMETERS)} may be given here; keys go in the Secret"
            raise InvalidField(f"{key}.storage.parameters[{name}]", problem)
    path, parameters = storage.path, storage.parameters
    if server.storage_uri:
        if path or not server.storage_uri.startswith("s3://"):
            problem = "beside storage, it must begin with s3://, and storage may have no path"
            raise InvalidField(f"{key}.storageUri", problem)
        bucket, _, path = server.storage_uri.removeprefix("s3://").partition("/")
        parameters = parameters | {"bucket": bucket}
    query = f"?{urlencode(sorted(parameters.items()))}" if parameters else ""
    return f"{STORAGE_CONFIG}://{storage.key or 'default'}/{quote(path.lstrip('/'))}{query}"


def _calling_the_predictor(container: Json, service: ObjectMeta) -> Json:
    """Adds the flags that a transformer built on KServe's SDK reads."""
    match container.get("ports"):
        case [{"containerPort": int(port)}, *_]:
            pass
        case _:
            port = DEFAULT_PORT
    flags = {
        "--model_name": service.name,
        "--predictor_host": f"{service.name}-{PREDICTOR}.{service.namespace}",
        "--http_port": str(port),
    }
    lists = [each for part in ("command", "args") if isinstance(each := container.get(part), list)]
    given = {str(word).partition("=")[0] for each in lists for word in each}
    more = [word for flag, value in flags.items() if flag not in given for word in (flag, value)]
    if not isinstance(container.get("args", []), list):
        return container  # the dry run of its pod names the fault
    return overlay(container, {"args": more})


def _fields(value: Model, shape: type[Model]) -> Json:
    """Those of `shape` that are set."""
    given: Json = without_nulls(msgspec.json.decode(msgspec.json.encode(value)))
    keys = shape.__struct_encode_fields__
    return {key: each for key, each in given.items() if key in keys and each not in ([], {})}
