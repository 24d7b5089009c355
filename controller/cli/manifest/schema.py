"""Applies a CRD's schema to an object: its defaults, its constraints and its CEL rules."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

import celpy
from celpy.adapter import json_to_cel
from celpy.evaluation import CELEvalError
from jsonschema import Draft4Validator, FormatChecker, ValidationError

from controller.api.core.quantity import parse_milli
from controller.api.grove.template import DNS_LABEL
from controller.api.kfservice.routing_spec import HEADER_NAME, KEY_DIGEST, MODEL_NAME, REQUEST_PATH
from controller.api.schema import RULES_KEY, Crd
from controller.api.times import DURATION_PATTERN
from controller.cli.manifest.builtin_schemas import EMBEDDED, builtin_schema
from controller.kube.objects import Json

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_NAMESPACE = f"^$|{DNS_LABEL}"
_IN_WORDS = {  # types and patterns
    "object": "a mapping",
    "array": "a list",
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    DNS_LABEL: "lower-case letters, digits and inner hyphens",
    _NAMESPACE: "a namespace's name",
    HEADER_NAME: "the name of an HTTP header",
    KEY_DIGEST: "a SHA-256 digest, as 64 lower-case hex digits",
    MODEL_NAME: "printable ASCII with no space",
    REQUEST_PATH: "a path that begins with /, in printable ASCII with no space",
    DURATION_PATTERN: "a duration such as 90s, 10m or 1h30m",
}
_ANCHOR = re.compile(r"(\\.|\[(?:\\.|[^\]])*\])|\$")  # not a `$` that is escaped or in a class
_UNITS = {"Length": " characters", "Items": " items"}
_FORMATS = FormatChecker(())
_FORMATS.checks("quantity", ValueError)(lambda value: parse_milli(str(value)) is not None)
_OPTIONAL = re.compile(r"([\w.]+)\.\?(\w+)\.orValue\(([^()]*)\)")


def check(crd: Crd, body: Json, live: Json | None) -> tuple[Json, list[str]]:
    """The object with its defaults, and its faults as `path: problem`."""
    schema = crd.manifest()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del schema["properties"]["status"]
    fields = builtin_schema("V1ObjectMeta")["properties"] | {
        "name": {"type": "string", "pattern": DNS_LABEL},
        "namespace": {"type": "string", "pattern": _NAMESPACE},
    }
    metadata = {"type": "object", "properties": fields, "required": ["name"]}
    schema["properties"]["metadata"] = metadata
    schema = _json_schema(schema | {"required": ["metadata", "spec"]})
    filled = _with_defaults(schema, {key: each for key, each in body.items() if key != "status"})
    faults: dict[str, str] = {}
    for error in Draft4Validator(schema, format_checker=_FORMATS).iter_errors(filled):
        for path, problem in _explain(error):
            faults.setdefault(path.removeprefix("."), problem)
    # A rule may assume that values have the right shape, so rules run only once they do.
    found = faults.items() or _broken_rules(schema, filled, live, "")
    return filled, [f"{path}: {problem}" if path else problem for path, problem in found]


def _json_schema(schema: Json, field: str = "", parent: str = "") -> Json:
    """Says in plain JSON Schema what the API server takes a CRD's schema to mean."""
    model = EMBEDDED.get(f"{parent}.{field}") or EMBEDDED.get(field)
    if model and _PRESERVE in schema:  # a core type, which the CRD stores unchecked
        schema = builtin_schema(model) | {RULES_KEY: schema.get(RULES_KEY, ())}
    plain = dict(schema)
    if "x-kubernetes-int-or-string" in schema:
        plain["type"] = ["integer", "string"]
    if "pattern" in schema:  # Python's `$` also matches before a final line break, unlike Go's
        plain["pattern"] = _ANCHOR.sub(lambda found: found[1] or r"\Z", schema["pattern"])
    if "items" in schema:
        plain["items"] = _json_schema(schema["items"], field, parent)
    if fields := schema.get("properties"):
        plain["properties"] = {key: _json_schema(each, key, field) for key, each in fields.items()}
        plain.setdefault("additionalProperties", _PRESERVE in schema)
    return plain


def _with_defaults(schema: Json, value: Any) -> Any:
    if isinstance(value, list) and "items" in schema:
        return [_with_defaults(schema["items"], each) for each in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    defaults = {key: each["default"] for key, each in properties.items() if "default" in each}
    return {
        key: _with_defaults(properties.get(key, {}), each)
        for key, each in (defaults | value).items()
    }


def _explain(error: ValidationError) -> list[tuple[str, str]]:
    """Paths and problems. The library's own messages quote whole objects, and in Python."""
    path, keywords = "", iter(error.schema_path)
    for part in error.path:
        path += f".{next(keywords)}" if next(keywords) == "properties" else f"[{part}]"
    rule: Any = error.validator_value
    value: Any = error.instance
    pattern = error.schema.get("pattern") if isinstance(error.schema, dict) else None
    if pattern and rule == "string" and not re.search(pattern, str(value)):  # quotes won't help
        return [(path, _problem("pattern", pattern, value))]
    if error.validator not in ("additionalProperties", "required"):
        return [(path, _problem(str(error.validator), rule, value) or str(error.cause))]
    known = error.schema["properties"] if isinstance(error.schema, dict) else {}
    unknown = {key: get_close_matches(key, known, 1, 0.75) for key in value if key not in known}
    if error.validator == "required":  # a misspelt field is reported once, as unknown
        missing = (key for key in rule if key not in value and [key] not in unknown.values())
        return [(f"{path}.{key}", "is required") for key in missing]
    return [
        (f"{path}.{key}", "unknown field" + (f"; did you mean {close[0]}?" if close else ""))
        for key, close in unknown.items()
    ]


def _problem(keyword: str, rule: Any, value: Any) -> str:
    nested: dict[type, str] = {dict: "a mapping", list: "a list"}
    given = nested.get(type(value)) or json.dumps(value)[:60]
    if keyword == "type":
        wanted = " or ".join(map(_IN_WORDS.__getitem__, [rule] if isinstance(rule, str) else rule))
        quote = rule == "string" and isinstance(value, int | float)
        return f"must be {wanted}, not {given}" + ("; put it in quotes" if quote else "")
    if keyword == "enum":
        return f"must be one of {', '.join(rule)}, not {given}"
    if keyword == "pattern":
        pattern = rule.replace(r"\Z", "$")
        wanted = f"must be {_IN_WORDS.get(pattern, f'like {pattern}')}"
        return wanted if pattern == KEY_DIGEST else f"{wanted}, not {given}"  # it may be a key
    if keyword.startswith("min") and value in ("", []):
        return "must not be empty"
    bound = {"min": "least", "max": "most"}.get(keyword[:3])
    return f"must be at {bound} {rule}{_UNITS.get(keyword[3:], '')}" if bound else ""


def _broken_rules(schema: Json, value: Any, old: Any, path: str) -> Iterator[tuple[str, str]]:
    """CEL rules and unique names in lists. A field's rules run only if those inside it hold."""
    inner: list[tuple[str, str]] = []
    if isinstance(value, dict):
        for key, field in schema.get("properties", {}).items():
            if key in value:
                where = f"{path}.{key}".removeprefix(".")
                inner += _broken_rules(field, value[key], (old or {}).get(key), where)
    elif isinstance(value, list) and "items" in schema:
        [key] = schema.get("x-kubernetes-list-map-keys", [None])
        earlier = {each[key]: each for each in old or () if key}
        for position, each in enumerate(value):
            before = earlier.get(each[key]) if key else None
            inner += _broken_rules(schema["items"], each, before, f"{path}[{position}]")
        uses = Counter(each[key] for each in value if key)
        inner += ((path, f"{n} items have the name {name}") for name, n in uses.items() if n > 1)
    yield from inner
    for rule in () if inner else schema.get(RULES_KEY, ()):
        applies = old is not None or "oldSelf" not in rule["rule"]
        if applies and not _holds(rule["rule"], value, old):
            yield path, rule["message"]


def _holds(rule: str, value: Any, old: Any) -> bool:
    names = {"self": json_to_cel(value), "oldSelf": json_to_cel(old)}
    try:
        return bool(compiled(rule).evaluate(names))
    except CELEvalError:  # the API server also refuses what a rule can't judge
        return False


@cache
def compiled(rule: str) -> Any:
    """The library lacks CEL's optional syntax, so that is spelt out."""
    environment = celpy.Environment()
    plain = _OPTIONAL.sub(r"(has(\1.\2) ? \1.\2 : \3)", rule)
    return environment.program(environment.compile(plain))
