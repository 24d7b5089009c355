"""Applies a CRD's schema to an object: its defaults, its constraints and its CEL rules."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

from controller.api.core.quantity import parse_milli
from controller.api.grove.template import DNS_LABEL
from controller.api.schema import RULES_KEY, Crd
from controller.api.times import DURATION_PATTERN
from controller.cli.manifest.builtin_schemas import (
    EMBEDDED,
    INT_OR_STRING,
    QUANTITY,
    builtin_schema,
)
from controller.kube.objects import Json

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "a string"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    INT_OR_STRING: ((int, str), "a whole number or a string"),
}
_LIMITS: dict[type, tuple[str, str, str]] = {
    str: ("minLength", "maxLength", " characters"),
    list: ("minItems", "maxItems", " items"),
}
_PATTERNS = {
    DNS_LABEL: "lower-case letters, digits and inner hyphens",
    f"({DNS_LABEL})?": "a namespace's name",
    DURATION_PATTERN: "a duration such as 90s, 10m or 1h30m",
}
_OPTIONAL = re.compile(r"(\w+)\.\?(\w+)\.orValue\(([^()]*)\)")


def check(crd: Crd, body: Json, live: Json | None) -> tuple[Json, list[str]]:
    """The object with its defaults, and its faults as `path: problem`."""
    schema = crd.manifest()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del schema["properties"]["status"]
    label = {"type": "string", "pattern": DNS_LABEL}
    fields = builtin_schema("V1ObjectMeta")["properties"] | {"name": label}
    fields["namespace"] = label | {"pattern": f"({DNS_LABEL})?"}
    schema["properties"]["metadata"] = {
        "type": "object",
        "properties": fields,
        "required": ["name"],
    }
    schema["required"] = ["metadata", "spec"]
    filled = _with_defaults(schema, {key: each for key, each in body.items() if key != "status"})
    return filled, list(_faults(schema, filled, live, ""))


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


def _faults(schema: Json, value: Any, old: Any, path: str) -> Iterator[str]:
    """A rule is run only on a value that has the right shape, as it may assume so."""
    if problem := _type_problem(schema, value) or _value_problem(schema, value):
        yield f"{path}: {problem}"
        return
    if isinstance(value, dict):
        inner = list(_in_mapping(schema, value, old if isinstance(old, dict) else {}, path))
    elif isinstance(value, list):
        inner = list(_in_list(schema, value, old if isinstance(old, list) else [], path))
    else:
        inner = []
    yield from inner
    for rule in () if inner else schema.get(RULES_KEY, ()):
        if (old is not None or "oldSelf" not in rule["rule"]) and not _holds(
            rule["rule"], value, old
        ):
            yield f"{path}: {rule['message']}" if path else rule["message"]


def _in_mapping(schema: Json, value: Json, old: Json, path: str) -> Iterator[str]:
    properties = schema.get("properties", {})
    prefix = f"{path}." if path else ""
    meant = []
    for key, each in value.items():
        if key in properties:
            yield from _faults(_completed(key, properties[key]), each, old.get(key), prefix + key)
        elif "additionalProperties" in schema:
            yield from _faults(schema["additionalProperties"], each, None, f"{path}[{key}]")
        elif "properties" in schema and _PRESERVE not in schema:
            close = get_close_matches(key, properties, 1, 0.75)
            meant += close
            yield f"{prefix}{key}: unknown field" + (f"; did you mean {close[0]}?" if close else "")
    for key in schema.get("required", ()):
        if key not in value and key not in meant:
            yield f"{prefix}{key}: is required"


def _in_list(schema: Json, value: list[Any], old: list[Any], path: str) -> Iterator[str]:
    def identity(item: Any) -> str:
        keys = schema.get("x-kubernetes-list-map-keys", ()) if isinstance(item, dict) else ()
        return " ".join(str(item[key]) for key in keys if key in item)

    earlier = {name: each for each in old if (name := identity(each))}
    for position, each in enumerate(value):
        before = earlier.get(identity(each))
        yield from _faults(schema.get("items", {}), each, before, f"{path}[{position}]")
    for name, uses in Counter(filter(None, map(identity, value))).items():
        if uses > 1:
            yield f"{path}: {uses} items have the name {name}"


def _completed(key: str, schema: Json) -> Json:
    """Where the CRD stores a core type as written, that type's own schema."""
    if key not in EMBEDDED:
        return schema
    if "items" in schema:
        return schema | {"items": _completed(key, schema["items"])}
    if _PRESERVE not in schema:
        return schema
    return builtin_schema(EMBEDDED[key]) | {RULES_KEY: schema.get(RULES_KEY, ())}


def _type_problem(schema: Json, value: Any) -> str:
    kind = INT_OR_STRING if INT_OR_STRING in schema else schema.get("type")
    if kind is None or type(value) in _TYPES[kind][0]:
        return ""
    scalar = isinstance(value, bool | int | float)
    hint = "; put it in quotes" if kind == "string" and scalar else ""
    return f"must be {_TYPES[kind][1]}, not {_brief(value)}{hint}"


def _value_problem(schema: Json, value: Any) -> str:
    if QUANTITY in schema:
        try:
            parse_milli(str(value))
        except ValueError as error:
            return str(error)
    if "enum" in schema and value not in schema["enum"]:
        return f"must be one of {', '.join(schema['enum'])}, not {_brief(value)}"
    if (pattern := schema.get("pattern")) and not re.fullmatch(pattern, value):
        return f"must be {_PATTERNS.get(pattern, f'like {pattern}')}, not {_brief(value)}"
    if type(value) is int and abs(value) >= 2**63:
        return "is too large"
    low, high, unit = _LIMITS.get(type(value), ("minimum", "maximum", ""))
    size = len(value) if unit else value
    if low in schema and size < schema[low]:
        return "must not be empty" if unit and not size else f"must be at least {schema[low]}{unit}"
    if high in schema and size > schema[high]:
        return f"must be at most {schema[high]}{unit}"
    return ""


def _brief(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return json.dumps(value)[:60]


def _holds(rule: str, value: Any, old: Any) -> bool:
    from celpy.adapter import json_to_cel
    from celpy.evaluation import CELEvalError

    names = {"self": json_to_cel(value), "oldSelf": json_to_cel(old)}
    try:
        return bool(compiled(rule).evaluate(names))
    except CELEvalError:  # the API server also refuses what a rule can't judge
        return False


@cache
def compiled(rule: str) -> Any:
    """The library lacks CEL's optional syntax, so that is spelt out."""
    import celpy

    environment = celpy.Environment()
    plain = _OPTIONAL.sub(r"(has(\1.\2) ? \1.\2 : \3)", rule)
    return environment.program(environment.compile(plain))
