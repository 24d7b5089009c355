"""Lays one container or PodSpec over another, much as a strategic merge patch does."""

from typing import Any

from controller.kube.objects import Json

# Other lists are replaced.
_MERGE_KEYS = {
    "env": "name",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "volumes": "name",
    "imagePullSecrets": "name",
    "resourceClaims": "name",
}
_HANDLERS = frozenset({"exec", "grpc", "httpGet", "sleep", "tcpSocket"})  # a probe may have one


def overlay(base: Json, over: Json) -> Json:
    """`args` are appended. Neither side has been checked, so a value may be of any type."""
    if not _HANDLERS.isdisjoint(over):
        base = {key: each for key, each in base.items() if key in over or key not in _HANDLERS}
    return base | {key: _merged(key, base.get(key), each) for key, each in over.items()}


def without_nulls(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: without_nulls(value) for key, value in node.items() if value is not None}
    return [without_nulls(item) for item in node] if isinstance(node, list) else node


def _merged(field: str, base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return overlay(base, over)
    if not (isinstance(base, list) and isinstance(over, list)):
        return over
    if field == "args":
        return base + over
    key = _MERGE_KEYS.get(field)
    if key is None or not all(isinstance(each, dict) for each in base + over):
        return over
    # In place, as a variable can refer only to those before it.
    replacements = {str(each.get(key)): each for each in over}
    kept = [replacements.pop(str(each.get(key)), each) for each in base]
    return kept + list(replacements.values())
