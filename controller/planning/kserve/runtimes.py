"""Chooses what serves a model: a ServingRuntime, a ClusterServingRuntime, or our catalog."""

import re
from collections.abc import Iterable
from typing import Any

from controller.api.kfservice.validation import InvalidField
from controller.api.kserve.components import FormatServer
from controller.api.kserve.runtime import ServingRuntime, SupportedFormat
from controller.api.times import to_seconds
from controller.kube.objects import ObjectMeta

_NO_RUNTIME = "NoSupportingRuntime"

_CATALOG_OF_FORMAT = {
    **{each: each for each in ("sklearn", "xgboost", "tensorflow", "pytorch", "tensorrt")},
    "triton": "tensorrt",
    "onnx": "tensorrt",
}
# KServe installs these, so manifests name them without bringing them along.
_CATALOG_OF_RUNTIME = {
    "kserve-sklearnserver": "sklearn",
    "kserve-xgbserver": "xgboost",
    "kserve-tensorflow-serving": "tensorflow",
    "kserve-tritonserver": "tensorrt",
}
_PLACEHOLDER = re.compile(
    r"\{\{ *(?:\.(?P<field>Name|Namespace)|\.(?P<part>Labels|Annotations)\.(?P<key>\w+)"
    r'|index +\.(?P<indexed>Labels|Annotations) +"(?P<quoted>[^"]*)") *\}\}'
)
_OTHER_ACTION = re.compile(r"\{\{[^{}]{0,200}\}\}")


class UnusableRuntime(InvalidField):
    """`reason` is KServe's word for it. With `absent`, one more runtime could mend it."""

    def __init__(
        self, path: str, problem: str, reason: str = _NO_RUNTIME, *, absent: bool = False
    ) -> None:
        super().__init__(path, problem)
        self.reason, self.absent = reason, absent

    def under(self, parent: str) -> "UnusableRuntime":
        path = f"{parent}.{self.path}"
        return UnusableRuntime(path, self.problem, self.reason, absent=self.absent)


def choose(
    path: str, server: FormatServer, runtimes: Iterable[ServingRuntime]
) -> ServingRuntime | str:
    """Among the namespace's and the cluster's. A string is a framework of the catalog."""
    if server.runtime:
        return _named(f"{path}.runtime", server, runtimes)
    ranked = [
        (_rank(runtime, supported), runtime)
        for runtime in runtimes
        if not (runtime.spec.disabled or runtime.spec.multi_model) and _speaks(runtime, server)
        for supported in _formats(runtime, server)
        if supported.auto_select
    ]
    if ranked:
        return min(ranked, key=lambda each: each[0])[1]
    if framework := _CATALOG_OF_FORMAT.get(server.model_format.name.lower()):
        return framework
    problem = (
        f"no ServingRuntime or ClusterServingRuntime has autoSelect for {_wanted(server)}, "
        f"and the runtime catalog has only {', '.join(_CATALOG_OF_FORMAT)}"
    )
    raise UnusableRuntime(path, problem, absent=True)


def fill(node: Any, service: ObjectMeta, path: str, *, strict: bool) -> Any:
    """Fills in the Go templates that runtimes use. Unless `strict`, other braces are just text."""
    if isinstance(node, dict):
        return {key: fill(each, service, path, strict=strict) for key, each in node.items()}
    if isinstance(node, list):
        return [fill(each, service, path, strict=strict) for each in node]
    if not isinstance(node, str):
        return node
    if strict and (other := _OTHER_ACTION.search(_PLACEHOLDER.sub("", node))):
        problem = f"{other[0]} is not .Name, .Namespace, or a key of .Labels or .Annotations"
        raise InvalidField(path, problem)
    return _PLACEHOLDER.sub(lambda found: _value(found, service, path), node)


def _value(found: re.Match[str], service: ObjectMeta, path: str) -> str:
    if found["field"]:
        return service.name if found["field"] == "Name" else service.namespace
    part, key = (found["part"] or found["indexed"]).lower(), found["key"] or found["quoted"]
    values = service.labels if part == "labels" else service.annotations
    if found["part"] and key not in values:  # Go's `index` gives an empty string
        raise InvalidField(path, f"{found[0]} needs {key} in metadata.{part}")
    return values.get(key, "")


def _named(
    path: str, server: FormatServer, runtimes: Iterable[ServingRuntime]
) -> ServingRuntime | str:
    named = (each for each in runtimes if each.metadata.name == server.runtime)
    runtime = max(named, key=lambda each: each.metadata.namespace, default=None)
    if runtime is None:
        if framework := _CATALOG_OF_RUNTIME.get(server.runtime):
            return framework
        problem = f"there is no ServingRuntime or ClusterServingRuntime named {server.runtime}"
        raise UnusableRuntime(path, problem, "RuntimeNotRecognized", absent=True)
    if runtime.spec.disabled:
        raise UnusableRuntime(path, f"{runtime} is disabled", "RuntimeDisabled")
    if runtime.spec.multi_model:
        raise UnusableRuntime(path, f"{runtime} has multiModel, which Tidegate does not implement")
    if not (_formats(runtime, server) and _speaks(runtime, server)):
        raise UnusableRuntime(path, f"{runtime} does not support {_wanted(server)}")
    return runtime


def _formats(runtime: ServingRuntime, server: FormatServer) -> list[SupportedFormat]:
    wanted = server.model_format
    return [
        each
        for each in runtime.spec.supported_model_formats
        if each.name.lower() == wanted.name.lower() and wanted.version in ("", each.version)
    ]


def _speaks(runtime: ServingRuntime, server: FormatServer) -> bool:
    spoken = runtime.spec.protocol_versions
    return not (spoken and server.protocol_version) or server.protocol_version in spoken


def _rank(runtime: ServingRuntime, supported: SupportedFormat) -> tuple[bool, int, float, str]:
    metadata = runtime.metadata
    age = -to_seconds(metadata.creation_timestamp)
    return not metadata.namespace, -supported.priority, age, metadata.name


def _wanted(server: FormatServer) -> str:
    text = f"the format {server.model_format.name} {server.model_format.version}".rstrip()
    return f"{text} over {server.protocol_version}" if server.protocol_version else text
