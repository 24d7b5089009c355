"""A namespace's OpenAI base URL: which service has each model, and what the router says itself."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from controller.api.kfservice.routing import model_holders
from controller.api.times import to_seconds
from controller.kube.objects import Json, Key, ObjectMeta
from controller.router.limits import Refusal

PREFIX = "/namespaces/"
_PATH = re.compile(rf"{PREFIX}([-a-z0-9]{{1,63}})(/v1/.*)")
_MODELS = re.compile(r"/v1/models(?:/([^?]*))?(?:\?.*)?")
_SHOWN = 256  # characters of a caller's model name
_CODES = {"UnknownModel": "model_not_found", "Unauthorized": "invalid_api_key"}


class Catalog:
    """Of two services that claim one model, the older has it."""

    def __init__(self) -> None:
        self._claims: dict[str, dict[str, tuple[ObjectMeta, tuple[str, ...]]]] = {}
        self._holders: dict[str, dict[str, ObjectMeta]] = {}

    def claim(self, service: ObjectMeta, models: tuple[str, ...]) -> None:
        if not models:
            self.release(service.key)
            return
        claims = self._claims.setdefault(service.namespace, {})
        claims[service.name] = service, models
        self._holders[service.namespace] = model_holders(claims.values())

    def release(self, service: Key) -> None:
        claims = self._claims.get(service.namespace, {})
        if claims.pop(service.name, None):
            self._holders[service.namespace] = model_holders(claims.values())
            if not claims:
                del self._claims[service.namespace], self._holders[service.namespace]

    def holders(self, namespace: str) -> Mapping[str, ObjectMeta]:
        return self._holders.get(namespace, {})

    def taken_from(self, service: Key, models: tuple[str, ...]) -> int:
        holders = self.holders(service.namespace)
        return sum(each in holders and holders[each].key != service for each in models)


class Path(NamedTuple):
    namespace: str
    rest: str  # what a pod is asked for


def parse_path(target: str) -> Path:
    if match := _PATH.fullmatch(target):
        return Path(*match.groups())
    raise Refusal(404, "UnknownPath", f"the base URL is {PREFIX}NAMESPACE/v1")


def describe_models(path: Path, models: Mapping[str, ObjectMeta]) -> Json:
    """The answer to a GET."""
    match = _MODELS.fullmatch(path.rest)
    if match is None:
        raise only_posts()

    def entry(name: str) -> Json:
        created = int(to_seconds(models[name].creation_timestamp))
        return {"id": name, "object": "model", "created": created, "owned_by": models[name].name}

    if not match[1]:
        return {"object": "list", "data": [entry(name) for name in sorted(models)]}
    if (name := unquote(match[1])) not in models:
        raise unknown_model(path, name)
    return entry(name)


def only_posts() -> Refusal:
    message = "apart from GET /v1/models, a request here must be a POST whose JSON names a model"
    return Refusal(404, "UnknownPath", message)


def unknown_model(path: Path, name: str) -> Refusal:
    message = f"the model {name[:_SHOWN]!a} does not exist in namespace {path.namespace}"
    return Refusal(404, "UnknownModel", message)


def error_body(refusal: Refusal) -> Json:
    return {
        "error": {
            "message": str(refusal),
            "type": "server_error" if refusal.code >= 500 else "invalid_request_error",
            "param": "model" if refusal.reason == "UnknownModel" else None,
            "code": _CODES.get(refusal.reason, refusal.reason),
        }
    }
