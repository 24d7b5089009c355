"""Puts a KFService's refusal in the terms of the InferenceService that it came from."""

import re

from controller.api.kfservice.service import FRAMEWORKS, ServiceSpec
from controller.api.kfservice.validation import STORAGE_URI
from controller.api.kserve.components import Component, server_key
from controller.planning.kserve.models import server_position

_SLOT = re.compile(r"spec\.(default|canary)\b")
_FRAMEWORK = rf"\.(?:{'|'.join(FRAMEWORKS)})"


def in_own_terms(message: str, name: str, component: Component, made: ServiceSpec) -> str:
    """`message` is `path: problem`, and `made` is the spec that the path is in."""
    if not (slot := _SLOT.match(message)):
        return message
    rest, key = message[slot.end() :], server_key(component)
    server = f".{key}" if key else f".containers[{server_position(component)}]"
    uri = f"{server}.storageUri" if key else f"{server}.env[{STORAGE_URI}]"
    model = made.slots.get(slot[1], made.default)
    sidecars = {
        rf"\.pod\.containers\[{position}\]": f".containers[{each.get('name', '')}]"
        for position, each in enumerate(model.pod.get("containers", ()))
    }
    for pattern, ours in {
        rf"\.custom\.container\.env\[{STORAGE_URI}\]|{_FRAMEWORK}\.modelUri": uri,
        rf"\.custom\.container|{_FRAMEWORK}(\.overrides)?": server,
        **sidecars,
        r"\.pod\b": "",
    }.items():
        if found := re.match(pattern, rest):
            return f"spec.{name}{ours}{rest[found.end() :]}"
    return f"spec.{name}{rest}"
