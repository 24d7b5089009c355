"""Files to objects. Scalars mean what they mean to kubectl, which is not always YAML 1.1."""

import codecs
import json
import math
import re
import sys
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from controller.failure import Failure

INVALID = 3  # the exit code
_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_VALUES = 1_000_000  # in one document, with its aliases expanded
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ODD_SPACE = re.compile("(?m)(^ *-?|:)[\u00a0\u202f\u3000]")
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"[yYnN]|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
    "int": r"[-+]?(0b[01][01_]*|0x[0-9a-fA-F][0-9a-fA-F_]*|0o?[0-7][0-7_]*|0|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class ManifestObject(NamedTuple):
    source: str
    body: dict[str, Any]


class _Loader(yaml.SafeLoader):
    """No dates and no base 60; `y`, `n` and `1e3` are not strings; a key may appear once."""

    yaml_implicit_resolvers = {
        None: [(_TAG + tag, re.compile(f"({pattern})\\Z")) for tag, pattern in _SCALARS.items()]
    }
    bool_values = yaml.SafeLoader.bool_values | {"y": True, "n": False}

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                if key.value in seen:
                    problem = f"the key {key.value} appears twice (is a --- missing?)"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (LookupError, AttributeError):  # PyYAML trusts a tag, as in `!!bool maybe`
            problem = f"{node.value!r} is not a !!{node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def read(given: str) -> list[ManifestObject]:
    """A file, the manifests directly in a folder, or `-` for standard input."""
    if not given:  # an unset shell variable, which Path would take for the current folder
        raise Failure("-f needs a file, a folder or -", exit_code=2)
    if given == "-":
        if sys.stdin is None:
            raise Failure("cannot read standard input: it is closed")
        return parse("standard input", sys.stdin.buffer.read())
    path = Path(given)
    try:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        chosen = (each for each in files if each is path or each.suffix.lower() in _SUFFIXES)
        return [each for file in chosen for each in parse(str(file), file.read_bytes())]
    except OSError as error:
        raise Failure(f"cannot read {error.filename}: {error.strerror}") from None


def parse(source: str, data: bytes) -> list[ManifestObject]:
    try:
        text = _decode(data)
        values = _json_stream(text) or list(yaml.load_all(text, _Loader))
        plain = [_plain(value, iter(range(_MAX_VALUES))) for value in values]
        return [ManifestObject(source, body) for value in plain for body in _objects(value)]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Failure(f"{source}{line}: {_in_plain_words(error, text)}", INVALID) from None
    except RecursionError:
        raise Failure(f"{source}: it is nested too deeply, or contains itself", INVALID) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise Failure(f"{source}: {' '.join(str(error).split())}", INVALID) from None


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding.upper()}; save the file as UTF-8") from None
    if "\0" in text:
        raise ValueError("it holds NUL bytes; save the file as UTF-8")
    return re.sub("(?m)^\ufeff", "", text)  # files that were joined each bring their own mark


def _json_stream(text: str) -> list[Any]:
    """Empty unless it is JSON, which unlike YAML may have tabs and needs no `---`."""
    decoder, values, rest = json.JSONDecoder(object_pairs_hook=_unique), [], text.strip()
    with suppress(json.JSONDecodeError):
        while rest.startswith(("{", "[")):
            value, end = decoder.raw_decode(rest)
            values.append(value)
            rest = rest[end:].lstrip()
    return [] if rest else values


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key} appears twice")
        mapping[key] = value
    return mapping


def _plain(value: Any, budget: Iterator[int]) -> Any:
    """As the API server would get it: string keys, no null fields, and 3 for 3.0."""
    if next(budget, None) is None:
        raise ValueError(f"its aliases expand to more than {_MAX_VALUES} values")
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else str(key).lower(): _plain(each, budget)
            for key, each in value.items()
            if each is not None
        }
    if isinstance(value, list):
        return [_plain(each, budget) for each in value]
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float) and math.isfinite(value):  # beyond int64, Go reads a float
        return int(value) if value % 1 == 0 and -(2**63) <= value < 2**63 else float(value)
    raise ValueError(f"{value!r} has no JSON form; put it in quotes")


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        value = value["items"]
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)
    elif isinstance(value, dict) and value:
        yield value
    elif value not in (None, {}):
        raise ValueError(f"{str(value)[:40]!r} is not a Kubernetes object")


def _in_plain_words(error: yaml.MarkedYAMLError, text: str) -> str:
    problem = str(error.problem)
    if odd := _ODD_SPACE.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        return f"{problem}; line {line} has a no-break space where a plain one belongs"
    if re.search(r"(?m)^\s*(//|/\*)", text):
        return f"{problem}; neither YAML nor JSON has // or /* comments"
    if "'`'" in problem:
        return "this looks like a Markdown fence; remove it"
    if r"'\t'" in problem:
        return "YAML does not allow a tab here; use spaces"
    if "unhashable key" in problem:
        return "this looks like a {{ template }}; render it first"
    return f"{error.context}, {problem}" if error.context else problem
